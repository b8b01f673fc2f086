//! The gzip members of a compressed recording. Each header says how long its member is, and how many
//! ticks it holds, so that a reader can find a tick without inflating those before it.

use std::{fs::File, os::unix::fs::FileExt};

/// gzip's ten bytes with the flag for an extra field, that field's length, and the id and length of
/// its one subfield.
const SIGNATURE: [u8; 16] = *b"\x1f\x8b\x08\x04\0\0\0\0\0\x03\x15\0PT\x11\0";
const FIELD_BYTES: usize = 17;
const SEARCH_BYTES: usize = 1 << 20;

/// What a member's header says of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct BlockHeader {
    /// The length of the whole member. It is 0 while more may be added.
    pub bytes: u32,
    pub ticks: u32,
    /// The end of its first tick.
    pub time_ns: u64,
    /// It has a header or columns, which a reader needs wherever it starts.
    pub has_definitions: bool,
}

impl BlockHeader {
    pub const BYTES: usize = SIGNATURE.len() + FIELD_BYTES;

    pub fn to_bytes(self) -> Vec<u8> {
        let (bytes, ticks) = (self.bytes.to_le_bytes(), self.ticks.to_le_bytes());
        let flags = [u8::from(self.has_definitions)];
        [
            &SIGNATURE[..],
            &bytes,
            &ticks,
            &self.time_ns.to_le_bytes(),
            &flags,
        ]
        .concat()
    }

    /// The header at an offset, if there is one.
    pub fn read_at(file: &File, offset: u64) -> Option<Self> {
        let mut bytes = [0; Self::BYTES];
        file.read_exact_at(&mut bytes, offset).ok()?;
        Self::of_field(bytes.strip_prefix(&SIGNATURE)?)
    }

    /// The header with this extra field, if it is a recording's.
    pub fn of_extra(extra: &[u8]) -> Option<Self> {
        Self::of_field(extra.strip_prefix(&SIGNATURE[12..])?)
    }

    fn of_field(field: &[u8]) -> Option<Self> {
        let (bytes, rest) = field.split_first_chunk()?;
        let (ticks, rest) = rest.split_first_chunk()?;
        let (time_ns, flags) = rest.split_first_chunk()?;
        Some(Self {
            bytes: u32::from_le_bytes(*bytes),
            ticks: u32::from_le_bytes(*ticks),
            time_ns: u64::from_le_bytes(*time_ns),
            has_definitions: flags.first()? & 1 == 1,
        })
    }

    /// The offset of the first header at or after an offset.
    pub fn find(file: &File, mut offset: u64) -> Option<u64> {
        let mut bytes = vec![0; SEARCH_BYTES];
        loop {
            let length = file.read_at(&mut bytes, offset).ok()?;
            if let Some(at) = memchr::memmem::find(&bytes[..length], &SIGNATURE) {
                return Some(offset + at as u64);
            } else if length <= SIGNATURE.len() {
                return None;
            }
            offset += (length - SIGNATURE.len()) as u64;
        }
    }
}
