//! Source lines, from a file's DWARF.

use std::{fs::File, sync::Arc};

use addr2line::{
    Context,
    gimli::{Dwarf, EndianArcSlice, NativeEndian, SectionId},
};

use super::elf::{section, with_elf};

/// The sections in which a line is looked up.
const SECTIONS: [SectionId; 10] = [
    SectionId::DebugAbbrev,
    SectionId::DebugAddr,
    SectionId::DebugAranges,
    SectionId::DebugInfo,
    SectionId::DebugLine,
    SectionId::DebugLineStr,
    SectionId::DebugRanges,
    SectionId::DebugRngLists,
    SectionId::DebugStr,
    SectionId::DebugStrOffsets,
];

/// The line table of one program or library.
pub(crate) struct SourceLines(Context<EndianArcSlice<NativeEndian>>);

impl SourceLines {
    /// None if the file was built without `-g`.
    pub fn read(file: &File) -> Option<Self> {
        let dwarf = with_elf(file, |elf| {
            let load = |id: SectionId| -> Result<_, ()> {
                let found = SECTIONS.contains(&id).then(|| section(elf, id.name()));
                let bytes = found.flatten().map(|(_, bytes)| bytes);
                if id == SectionId::DebugLine && bytes.is_none() {
                    return Err(());
                }
                Ok(EndianArcSlice::new(
                    Arc::from(bytes.unwrap_or_default()),
                    NativeEndian,
                ))
            };
            Dwarf::load(load).ok()
        })?;
        Context::from_dwarf(dwarf).ok().map(Self)
    }

    /// `FILE:LINE` for one of the file's own addresses.
    pub fn find(&self, address: u64) -> Option<String> {
        const MAX_PATH_BYTES: usize = 4096;
        let location = self.0.find_location(address).ok()??;
        let file = location.file.filter(|it| it.len() <= MAX_PATH_BYTES)?;
        Some(format!("{file}:{}", location.line?))
    }
}
