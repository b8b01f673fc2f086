//! A table of symbols, sorted by address.

use std::{cmp::Reverse, ffi::CStr};

/// How a symbol is bound. Of several at one address, the first in this order gives the name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SymbolBinding {
    Global,
    Local,
    Weak,
}

/// One function's addresses.
#[derive(Clone, Copy, Debug)]
pub(super) struct SymbolEntry {
    pub start: u64,
    /// 0 if it is not known.
    pub size: u32,
    /// The offset of its name among the table's.
    pub name: u32,
    pub binding: SymbolBinding,
}

/// Functions' addresses and raw names.
#[derive(Debug, Default)]
pub(super) struct SymbolTable {
    entries: Vec<SymbolEntry>,
    /// Each ends with a zero.
    names: Vec<u8>,
}

impl SymbolTable {
    /// A symbol of no known size reaches to the next, for at most `max_assumed_size` bytes.
    pub fn new(mut entries: Vec<SymbolEntry>, names: Vec<u8>, max_assumed_size: u32) -> Self {
        let mut table = Self {
            entries: Vec::new(),
            names,
        };
        entries.sort_unstable_by_key(|it| it.start);
        for aliases in entries.chunk_by(|a, b| a.start == b.start) {
            let best = aliases.iter().min_by_key(|it| match aliases {
                [_] => None,
                _ => Some(table.rank(it)),
            });
            table.entries.extend(best);
        }
        for entry in table.entries.iter_mut().filter(|it| it.size == 0) {
            entry.size = max_assumed_size;
        }
        table
    }

    /// The order in which perf prefers the names of one address.
    fn rank(&self, entry: &SymbolEntry) -> (bool, SymbolBinding, usize, Reverse<usize>) {
        let name = self.name(entry);
        let underscores = name.iter().take_while(|byte| **byte == b'_').count();
        (
            entry.size == 0,
            entry.binding,
            underscores,
            Reverse(name.len()),
        )
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The start and the name of the function that holds an address.
    pub fn find(&self, address: u64) -> Option<(u64, &[u8])> {
        let after = self.entries.partition_point(|it| it.start <= address);
        let entry = &self.entries[after.checked_sub(1)?];
        let name = self.name(entry);
        (address - entry.start < entry.size.into() && !name.is_empty())
            .then_some((entry.start, name))
    }

    fn name(&self, entry: &SymbolEntry) -> &[u8] {
        const MAX_SYMBOL_BYTES: usize = 16 << 10;
        let rest = self.names.get(entry.name as usize..).unwrap_or_default();
        let rest = &rest[..rest.len().min(MAX_SYMBOL_BYTES)];
        CStr::from_bytes_until_nul(rest).map_or(rest, CStr::to_bytes)
    }
}
