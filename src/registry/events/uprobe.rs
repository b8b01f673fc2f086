//! Finds the place of a uprobe: the offset of a function in an ELF file.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use object::{Object, ObjectSegment, ObjectSymbol, ReadCache, SymbolFlags, SymbolKind, elf};

use crate::registry::similar::closest;

/// Why a function cannot be probed. Binaries and functions are named as the user wrote them.
#[derive(Debug, thiserror::Error)]
pub(crate) enum UprobeError {
    #[error("cannot open {0}: {1}")]
    Open(String, io::Error),
    #[error("{0} is not a regular file")]
    NotAFile(String),
    #[error("{0} is not an ELF program or library")]
    NotElf(String),
    #[error("{binary} has no function `{function}`; {}", advice(.similar))]
    NoSuchFunction {
        binary: String,
        function: String,
        similar: Option<String>,
    },
    #[error("{binary} has {count} different functions named `{function}`")]
    Ambiguous {
        binary: String,
        function: String,
        count: usize,
    },
    #[error("`{function}` only chooses an implementation when {binary} is loaded; name that one")]
    Ifunc { binary: String, function: String },
    #[error("`{function}` is in no loaded part of {binary}")]
    NotLoaded { binary: String, function: String },
}

fn advice(similar: &Option<String>) -> String {
    match similar {
        Some(name) => format!("did you mean {name}?"),
        None => "it may be stripped or inlined".to_owned(),
    }
}

/// Commands that are compared. A uprobe in a file that one of them names means, for each of the
/// others, the file that it names in the same place.
#[derive(Clone, Debug, Default)]
pub(crate) struct Builds {
    /// Each command's words.
    pub commands: Vec<Vec<String>>,
    /// The index of the command whose events are being resolved.
    pub current: usize,
}

impl Builds {
    /// The current command's build of a file, which is given by its path or its bare name.
    pub(super) fn own<'a>(&'a self, binary: &'a str) -> &'a str {
        let Some(own) = self.commands.get(self.current) else {
            return binary;
        };
        let wanted = full_path(binary).ok();
        let is_meant = |word: &String| {
            Path::new(word).file_name() == Some(binary.as_ref())
                || (wanted.is_some() && full_path(word).ok() == wanted)
        };
        let commands = [own].into_iter().chain(&self.commands);
        let place = commands
            .filter_map(|it| it.iter().position(is_meant))
            .next();
        match place.and_then(|at| own.get(at)) {
            Some(word) if full_path(word).is_ok() => word,
            _ => binary,
        }
    }
}

/// The full path of a program or library, and the offset of a function in that file.
pub(super) fn locate(binary: &str, function: &str) -> Result<(PathBuf, u64), UprobeError> {
    let (binary, function) = (binary.to_owned(), function.to_owned());
    let path = full_path(&binary).map_err(|error| UprobeError::Open(binary.clone(), error))?;
    if !path.is_file() {
        return Err(UprobeError::NotAFile(binary));
    }
    let file = File::open(&path).map_err(|error| UprobeError::Open(binary.clone(), error))?;
    let cache = ReadCache::new(file);
    let Ok(elf) = object::File::parse(&cache) else {
        return Err(UprobeError::NotElf(binary));
    };
    let mut found: Vec<_> = functions(&elf)
        .filter(|symbol| symbol.name() == Ok(&function))
        .collect();
    found.sort_by_key(ObjectSymbol::address);
    found.dedup_by_key(|symbol| symbol.address());
    match &found[..] {
        [] => Err(UprobeError::NoSuchFunction {
            similar: similar_function(&elf, &function),
            binary,
            function,
        }),
        [symbol] if is_ifunc(symbol) => Err(UprobeError::Ifunc { binary, function }),
        [symbol] => match file_offset(&elf, symbol.address()) {
            Some(offset) => Ok((path, offset)),
            None => Err(UprobeError::NotLoaded { binary, function }),
        },
        several => Err(UprobeError::Ambiguous {
            binary,
            function,
            count: several.len(),
        }),
    }
}

/// A name that is not in the current folder is looked up in `PATH`.
fn full_path(name: &str) -> io::Result<PathBuf> {
    if !Path::new(name).exists()
        && let Ok(program) = which::which(name)
    {
        return fs::canonicalize(program);
    }
    fs::canonicalize(name)
}

/// The functions that a file defines, in its static and its dynamic symbol table.
fn functions<'data: 'file, 'file, O: Object<'data>>(
    elf: &'file O,
) -> impl Iterator<Item = O::Symbol<'file>> {
    let symbols = elf.symbols().chain(elf.dynamic_symbols());
    symbols.filter(|symbol| symbol.kind() == SymbolKind::Text && !symbol.is_undefined())
}

/// The function that the user probably meant: a near miss, or the mangled form of the name.
fn similar_function<'data>(elf: &impl Object<'data>, function: &str) -> Option<String> {
    let names: Vec<_> = functions(elf)
        .filter_map(|symbol| symbol.name().ok())
        .collect();
    if let Some(near) = closest(function, names.iter().copied()).first() {
        return Some((*near).to_owned());
    }
    let mangled = format!("{}{function}", function.len());
    let mut names = names.into_iter();
    let found = names.find(|name| name.starts_with('_') && name.contains(&mangled))?;
    Some(found.to_owned())
}

fn is_ifunc<'data>(symbol: &impl ObjectSymbol<'data>) -> bool {
    matches!(symbol.flags(), SymbolFlags::Elf { st_info, .. } if st_info & 0xf == elf::STT_GNU_IFUNC)
}

fn file_offset<'data>(elf: &impl Object<'data>, address: u64) -> Option<u64> {
    elf.segments().find_map(|segment| {
        let (start, size) = segment.file_range();
        let within = address.checked_sub(segment.address())?;
        if within < size {
            start.checked_add(within)
        } else {
            None
        }
    })
}
