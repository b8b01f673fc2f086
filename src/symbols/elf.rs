//! The functions and sections of an ELF file.

use std::{fs::File, ops::Range};

use object::{
    Endianness, FileKind, Object, ObjectSection, ObjectSegment, ReadCache, ReadRef, SectionIndex,
    elf::{self, FileHeader32, FileHeader64},
    read::elf::{ElfFile, FileHeader, Sym},
};

use super::table::{SymbolBinding, SymbolEntry, SymbolTable};

/// The largest table or section that is read, also once it is decompressed.
const MAX_SECTION_BYTES: u64 = 256 << 20;
/// How far a function that was written without a size is taken to reach.
const MAX_ASSUMED_SIZE: u32 = 4096;

/// What turns an offset in a program or library into a function.
#[derive(Debug, Default)]
pub(crate) struct ElfSymbols {
    /// The offsets of each loaded segment, with the address of its start.
    segments: Vec<(Range<u64>, u64)>,
    table: SymbolTable,
    /// It has only the names that it exports.
    pub is_stripped: bool,
}

/// A file of which no huge part is read, whatever its headers say.
#[derive(Clone, Copy)]
pub(super) struct BoundedFile<'a>(&'a ReadCache<&'a File>);

impl<'a> ReadRef<'a> for BoundedFile<'a> {
    fn len(self) -> Result<u64, ()> {
        self.0.len()
    }

    fn read_bytes_at(self, offset: u64, size: u64) -> Result<&'a [u8], ()> {
        if size > MAX_SECTION_BYTES {
            return Err(());
        }
        self.0.read_bytes_at(offset, size)
    }

    fn read_bytes_at_until(self, range: Range<u64>, delimiter: u8) -> Result<&'a [u8], ()> {
        self.0.read_bytes_at_until(range, delimiter)
    }
}

/// Gives the parsed file to `read`, unless it is no ELF file.
pub(super) fn with_elf<T>(
    file: &File,
    read: impl for<'a> FnOnce(&object::File<'a, BoundedFile<'a>>) -> Option<T>,
) -> Option<T> {
    let cache = ReadCache::new(file);
    read(&object::File::parse(BoundedFile(&cache)).ok()?)
}

/// A section's addresses and its bytes, decompressed.
pub(super) fn section<'a>(
    elf: &object::File<'a, BoundedFile<'a>>,
    name: &str,
) -> Option<(Range<u64>, Vec<u8>)> {
    let section = elf.section_by_name(name)?;
    let data = section.compressed_data().ok()?;
    if data.uncompressed_size > MAX_SECTION_BYTES {
        return None;
    }
    let end = section.address().checked_add(section.size())?;
    Some((section.address()..end, data.decompress().ok()?.into_owned()))
}

/// The id by which a file's separate debug file is found.
pub(crate) fn build_id(file: &File) -> Option<Vec<u8>> {
    with_elf(file, |elf| Some(elf.build_id().ok()??.to_vec()))
}

impl ElfSymbols {
    /// Takes the names from `debug`, the file's separate debug file, if that has any.
    pub fn read(file: &File, debug: Option<&File>) -> Option<Self> {
        let segments = with_elf(file, |elf| {
            let segments = elf.segments().filter_map(|segment| {
                let (start, size) = segment.file_range();
                Some((start..start.checked_add(size)?, segment.address()))
            });
            Some(segments.collect())
        })?;
        let mut files = debug.into_iter().chain([file]);
        let whole = files.find_map(|file| functions(file, elf::SHT_SYMTAB));
        Some(Self {
            segments,
            is_stripped: whole.is_none(),
            table: whole
                .or_else(|| functions(file, elf::SHT_DYNSYM))
                .unwrap_or_default(),
        })
    }

    /// The address that the file itself gives to one of its offsets.
    pub fn address_of(&self, offset: u64) -> Option<u64> {
        let (offsets, start) = self.segments.iter().find(|(it, _)| it.contains(&offset))?;
        start.checked_add(offset - offsets.start)
    }

    /// The start and the raw name of the function at such an address.
    pub fn find(&self, address: u64) -> Option<(u64, &[u8])> {
        self.table.find(address)
    }
}

/// The functions in the file's table of this type, if there are any.
fn functions(file: &File, kind: u32) -> Option<SymbolTable> {
    let cache = ReadCache::new(file);
    let data = BoundedFile(&cache);
    match FileKind::parse(data).ok()? {
        FileKind::Elf64 => functions_of::<FileHeader64<Endianness>>(data, kind),
        _ => functions_of::<FileHeader32<Endianness>>(data, kind),
    }
}

/// Reads all names at once. The portable interface would make a system call for each.
fn functions_of<Header: FileHeader>(data: BoundedFile<'_>, kind: u32) -> Option<SymbolTable> {
    let elf = ElfFile::<Header, _>::parse(data).ok()?;
    let endian = elf.endian();
    let table = match kind {
        elf::SHT_SYMTAB => elf.elf_symbol_table(),
        _ => elf.elf_dynamic_symbol_table(),
    };
    let mut entries = Vec::new();
    for symbol in table.symbols() {
        if matches!(symbol.st_type(), elf::STT_FUNC | elf::STT_GNU_IFUNC)
            && !symbol.is_undefined(endian)
        {
            let start: u64 = symbol.st_value(endian).into();
            let mut size: u64 = symbol.st_size(endian).into();
            let section = SectionIndex(symbol.st_shndx(endian).into());
            // `_init` has no size, and must not take the PLT that follows its section.
            if size == 0
                && let Ok(section) = elf.section_by_index(section)
            {
                let end = section.address().saturating_add(section.size());
                size = end.saturating_sub(start).min(MAX_ASSUMED_SIZE.into());
            }
            entries.push(SymbolEntry {
                start,
                size: u32::try_from(size).unwrap_or(0),
                name: symbol.st_name(endian),
                binding: match symbol.st_bind() {
                    elf::STB_LOCAL => SymbolBinding::Local,
                    elf::STB_WEAK => SymbolBinding::Weak,
                    _ => SymbolBinding::Global,
                },
            });
        }
    }
    let names = elf
        .section_by_index(table.string_section())
        .ok()?
        .data()
        .ok()?;
    (!entries.is_empty()).then(|| SymbolTable::new(entries, names.to_vec(), MAX_ASSUMED_SIZE))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use super::*;

    #[test]
    fn a_file_with_any_header_byte_changed_is_read_or_passed_over() {
        let bytes = std::fs::read("/bin/sh").unwrap();
        let file = tempfile::tempfile().unwrap();
        file.write_all_at(&bytes, 0).unwrap();
        let whole = ElfSymbols::read(&file, None).unwrap();
        assert_eq!(whole.address_of(u64::MAX), None);
        assert!(whole.address_of(0).is_some());
        // As a huge file with a hole would, this lets any size pass for true.
        file.set_len(1 << 40).unwrap();
        let mut refused = 0;
        let sections = bytes.len() - 2048..bytes.len();
        for at in (0..512).chain(sections).step_by(3) {
            file.write_all_at(&[0xf1], at as u64).unwrap();
            refused += usize::from(ElfSymbols::read(&file, None).is_none());
            file.write_all_at(&bytes[at..=at], at as u64).unwrap();
        }
        assert!(refused > 0);
    }
}
