//! Events that watch an address or a place in code: breakpoints, uprobes and tracepoints.

use std::{
    env,
    fs::{self, File},
    path::{Path, PathBuf},
};

use object::{Object, ObjectSegment, ObjectSymbol, ReadCache, SymbolFlags, SymbolKind, elf};

use super::{Encoding, Probe, catalogue::closest, terms};
use crate::{machine::PmuKind, problem::Problem};

/// The kernel's list of tracepoints, which takes privilege and I/O to read.
pub(crate) trait Tracepoints: Send + Sync {
    /// None if the kernel has no such tracepoint.
    fn id(&self, system: &str, name: &str) -> Result<Option<u64>, Problem>;

    /// Each as `system:name`.
    fn names(&self) -> Result<Vec<String>, Problem>;
}

const READ: u32 = 1;
const WRITE: u32 = 2;
const EXECUTE: u32 = 4;

/// From `ADDRESS[/LENGTH][:ACCESS]`, with perf's defaults.
pub(super) fn breakpoint(text: &str) -> Result<Encoding, String> {
    let (place, access) = text.split_once(':').unwrap_or((text, "rw"));
    let access = match access {
        "r" => READ,
        "w" => WRITE,
        "rw" | "wr" => READ | WRITE,
        "x" => EXECUTE,
        other => return Err(format!("`{other}` is no kind of access; use r, w, rw or x")),
    };
    let (address, length) = match place.split_once('/') {
        Some((address, length)) => (address, Some(length)),
        None => (place, None),
    };
    let address = terms::number(address)
        .ok_or("write mem:ADDRESS[/LENGTH][:ACCESS], such as mem:0x601040/8:w")?;
    let length = match length.map(terms::number) {
        None if access == EXECUTE && cfg!(target_arch = "x86_64") => 8,
        None if access == EXECUTE => 4,
        None => 1 << address.trailing_zeros().min(2),
        Some(Some(length @ (1 | 2 | 4 | 8))) => length,
        Some(_) => return Err("a breakpoint's length is 1, 2, 4 or 8 bytes".to_owned()),
    };
    if access != EXECUTE && address % length != 0 {
        return Err(format!(
            "{address:#x} is not a multiple of the length, {length}"
        ));
    }
    Ok(Encoding {
        config1: address,
        config2: length,
        probe: Some(Probe::Breakpoint { access }),
        ..Encoding::new("breakpoint", PmuKind::Free, Encoding::TYPE_BREAKPOINT, 0)
    })
}

/// The full path of a program or library, and the offset of a function in it.
pub(super) fn locate(binary: &str, function: &str) -> Result<(PathBuf, u64), String> {
    let path = find_program(binary).map_err(|error| format!("cannot open {binary}: {error}"))?;
    if !path.is_file() {
        return Err(format!("{binary} is not a regular file"));
    }
    let file = File::open(&path).map_err(|error| format!("cannot open {binary}: {error}"))?;
    let cache = ReadCache::new(file);
    let elf = object::File::parse(&cache)
        .map_err(|_| format!("{binary} is not an ELF program or library"))?;
    let functions = || {
        let symbols = elf.symbols().chain(elf.dynamic_symbols());
        symbols.filter(|symbol| symbol.kind() == SymbolKind::Text && !symbol.is_undefined())
    };
    let mut found: Vec<_> = functions()
        .filter(|symbol| symbol.name() == Ok(function))
        .collect();
    found.sort_by_key(ObjectSymbol::address);
    found.dedup_by_key(|symbol| symbol.address());
    let symbol = match &found[..] {
        [symbol] => symbol,
        [] => {
            let names: Vec<_> = functions()
                .filter_map(|symbol| symbol.name().ok())
                .collect();
            let mangled = names.iter().find(|name| {
                name.starts_with('_') && name.contains(&format!("{}{function}", function.len()))
            });
            let advice = match closest(function, names.iter().copied()).first().or(mangled) {
                Some(name) => format!("did you mean {name}?"),
                None => "it may be stripped or inlined".to_owned(),
            };
            return Err(format!("{binary} has no function `{function}`; {advice}"));
        }
        several => {
            let count = several.len();
            return Err(format!(
                "{binary} has {count} different functions named `{function}`"
            ));
        }
    };
    if matches!(symbol.flags(), SymbolFlags::Elf { st_info, .. } if st_info & 0xf == elf::STT_GNU_IFUNC)
    {
        return Err(format!(
            "`{function}` only chooses an implementation when {binary} is loaded; name that one"
        ));
    }
    let offset = elf.segments().find_map(|segment| {
        let (start, size) = segment.file_range();
        let within = symbol.address().checked_sub(segment.address())?;
        start.checked_add(within).filter(|_| within < size)
    });
    let offset = offset.ok_or_else(|| format!("`{function}` is in no loaded part of {binary}"))?;
    Ok((path, offset))
}

/// A name with no slash that is not in the current folder is sought as a shell would seek it.
fn find_program(name: &str) -> std::io::Result<PathBuf> {
    let on_path = || {
        let folders = env::var_os("PATH").filter(|_| !name.contains('/'))?;
        env::split_paths(&folders)
            .map(|folder| folder.join(name))
            .find(|path| path.is_file())
    };
    match Path::new(name).exists() {
        true => fs::canonicalize(name),
        false => fs::canonicalize(on_path().unwrap_or_else(|| name.into())),
    }
}
