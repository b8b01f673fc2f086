//! Picks from the kernel's BTF the few types that an object uses, as `bpftool gen min_core_btf` does.
//!
//! aya-obj parses every type before it relocates anything, which for a whole kernel takes several
//! times the time and the memory of all the rest of pmtop's start.

use std::ffi::CStr;

use aya_obj::btf::BtfKind;
use rustc_hash::FxHashMap;

const MAGIC_AND_VERSION: [u8; 4] = {
    let [first, second] = 0xeb9f_u16.to_ne_bytes();
    [first, second, 1, 0]
};
const HEADER_BYTES: u32 = 24;

/// BTF in its binary form, with the place of each type.
pub(super) struct RawBtf<'a> {
    types: &'a [u8],
    strings: &'a [u8],
    /// The offset of each type, from id 1 on, and then that of their end.
    offsets: Vec<u32>,
}

/// The words of one type: its name, its kind and length, a size or a type, and then its items.
#[derive(Clone, Copy)]
struct RawType<'a>(&'a [u8]);

/// What a word of a type holds.
#[derive(Clone, Copy)]
enum Word {
    Name,
    Type,
    Number,
}

fn word(bytes: &[u8], index: usize) -> Option<u32> {
    let bytes = bytes.get(index * 4..)?.first_chunk()?;
    Some(u32::from_ne_bytes(*bytes))
}

impl RawType<'_> {
    fn kind(self) -> Option<BtfKind> {
        BtfKind::try_from(word(self.0, 1)? >> 24 & 0x7f).ok()
    }

    /// The words of each item, and the number of items.
    fn items(self) -> Option<(&'static [Word], usize)> {
        use Word::{Name, Number, Type};
        let count = (word(self.0, 1)? & 0xff_ffff) as usize;
        Some(match self.kind()? {
            BtfKind::Int | BtfKind::Var | BtfKind::DeclTag => (&[Number], 1),
            BtfKind::Array => (&[Type, Type, Number], 1),
            BtfKind::Struct | BtfKind::Union => (&[Name, Type, Number], count),
            BtfKind::Enum => (&[Name, Number], count),
            BtfKind::Enum64 => (&[Name, Number, Number], count),
            BtfKind::FuncProto => (&[Name, Type], count),
            BtfKind::DataSec => (&[Type, Number, Number], count),
            _ => (&[], 0),
        })
    }

    /// Whether it only qualifies or renames the type in its third word.
    fn is_alias(self) -> bool {
        use BtfKind::{Const, Restrict, TypeTag, Typedef, Volatile};
        matches!(
            self.kind(),
            Some(Typedef | Volatile | Const | Restrict | TypeTag)
        )
    }
}

impl<'a> RawBtf<'a> {
    /// It leaves out the types from the first of an unknown kind on.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let body = bytes.get(word(bytes, 1)? as usize..)?;
        let section = |index| {
            let rest = body.get(word(bytes, index)? as usize..)?;
            rest.get(..word(bytes, index + 1)? as usize)
        };
        let (types, strings) = (section(2)?, section(4)?);
        let (mut offsets, mut end) = (vec![0], 0);
        while let Some((item, count)) = RawType(&types[end..]).items() {
            end += 4 * (3 + item.len() * count);
            if end > types.len() {
                return None;
            }
            offsets.push(end as u32);
        }
        Some(Self {
            types,
            strings,
            offsets,
        })
    }

    fn get(&self, id: u32) -> Option<RawType<'a>> {
        let [start, end] = self
            .offsets
            .get(id.checked_sub(1)? as usize..)?
            .first_chunk()?;
        Some(RawType(&self.types[*start as usize..*end as usize]))
    }

    fn string(&self, offset: u32) -> Option<&'a CStr> {
        CStr::from_bytes_until_nul(self.strings.get(offset as usize..)?).ok()
    }

    /// The id and the name of each type that has a name and one of these kinds.
    pub fn named(&self, kinds: &[BtfKind]) -> impl Iterator<Item = (u32, &'a [u8])> {
        (1..self.offsets.len() as u32).filter_map(|id| {
            let raw = self.get(id)?;
            raw.kind().filter(|kind| kinds.contains(kind))?;
            let name = self.string(word(raw.0, 0)?)?.to_bytes();
            (!name.is_empty()).then_some((id, name))
        })
    }

    /// BTF of these types and of all that they contain. Every pointer in it points to `void`.
    pub fn excerpt(&self, mut ids: Vec<u32>) -> Option<Vec<u8>> {
        let mut new_ids: FxHashMap<u32, u32> = ids.iter().copied().zip(1..).collect();
        new_ids.insert(0, 0);
        let (mut words, mut strings) = (Vec::new(), vec![0]);
        let mut next = 0;
        while let Some(&id) = ids.get(next) {
            next += 1;
            let raw = self.get(id)?;
            let (item, count) = raw.items()?;
            let third = if raw.is_alias() {
                Word::Type
            } else {
                Word::Number
            };
            let meanings = [&[Word::Name, Word::Number, third], &*item.repeat(count)].concat();
            for (index, meaning) in meanings.into_iter().enumerate() {
                let value = word(raw.0, index)?;
                words.push(match meaning {
                    Word::Name if value != 0 => {
                        let offset = strings.len() as u32;
                        strings.extend(self.string(value)?.to_bytes_with_nul());
                        offset
                    }
                    Word::Type => *new_ids.entry(value).or_insert_with(|| {
                        ids.push(value);
                        ids.len() as u32
                    }),
                    Word::Number if index == 2 && raw.kind()? == BtfKind::Ptr => 0,
                    Word::Name | Word::Number => value,
                });
            }
        }
        let type_bytes = 4 * words.len() as u32;
        let header = [
            HEADER_BYTES,
            0,
            type_bytes,
            type_bytes,
            strings.len() as u32,
        ];
        let (header, words) = (bytemuck::bytes_of(&header), bytemuck::cast_slice(&words));
        Some([&MAGIC_AND_VERSION, header, words, &strings].concat())
    }
}

#[cfg(test)]
mod tests {
    use aya_obj::btf::Btf;
    use object::Endianness;

    use super::*;

    /// `int`, `struct other {}`, `struct other *`, `struct outer { int number; struct other *other; }`
    fn four_types() -> Vec<u8> {
        let info = |kind: BtfKind, items: u32| (kind as u32) << 24 | items;
        let strings = b"\0int\0other\0outer\0number\0";
        let types: [&[u32]; 4] = [
            &[1, info(BtfKind::Int, 0), 4, 32],
            &[5, info(BtfKind::Struct, 0), 0],
            &[0, info(BtfKind::Ptr, 0), 2],
            &[11, info(BtfKind::Struct, 2), 16, 17, 1, 0, 5, 3, 64],
        ];
        let types = types.concat();
        let bytes = 4 * types.len() as u32;
        let header = [HEADER_BYTES, 0, bytes, bytes, strings.len() as u32];
        let words = [&header[..], &types].concat();
        [&MAGIC_AND_VERSION, bytemuck::cast_slice(&words), strings].concat()
    }

    #[test]
    fn an_excerpt_has_a_types_members_but_not_what_they_point_to() {
        let whole = four_types();
        let excerpt = RawBtf::parse(&whole).unwrap().excerpt(vec![4]).unwrap();
        let parsed = Btf::parse(&excerpt, Endianness::default()).unwrap();
        let id_of = |name, kind| parsed.id_by_type_name_kind(name, kind).ok();
        assert_eq!(id_of("outer", BtfKind::Struct), Some(1));
        assert_eq!(id_of("int", BtfKind::Int), Some(2));
        assert_eq!(id_of("other", BtfKind::Struct), None);
    }

    #[test]
    fn btf_that_is_cut_short_is_refused() {
        let whole = four_types();
        for length in 0..whole.len() {
            assert!(RawBtf::parse(&whole[..length]).is_none(), "{length}");
        }
    }
}
