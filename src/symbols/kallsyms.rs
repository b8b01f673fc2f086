//! The kernel's functions, from `/proc/kallsyms`.

use std::io::BufRead;

use super::table::{SymbolBinding, SymbolEntry, SymbolTable};

/// The file gives no sizes, and no function is longer.
const MAX_FUNCTION_BYTES: u32 = 256 << 10;

/// The functions of the kernel and its modules.
#[derive(Debug, Default)]
pub(crate) struct KernelSymbols(SymbolTable);

impl KernelSymbols {
    pub fn read(mut lines: impl BufRead) -> Self {
        let (mut entries, mut names, mut line) = (Vec::new(), Vec::new(), String::new());
        while lines.read_line(&mut line).is_ok_and(|length| length > 0) {
            if let Some((start, binding, name)) = parse(line.trim_end()) {
                entries.push(SymbolEntry {
                    start,
                    size: 0,
                    name: names.len() as u32,
                    binding,
                });
                names.extend(name.bytes().chain([0]));
            }
            line.clear();
        }
        Self(SymbolTable::new(entries, names, MAX_FUNCTION_BYTES))
    }

    /// Whether the kernel has hidden its addresses from this user.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The start and name of the function at an address, and its module, such as `[ext4]`.
    pub fn find(&self, address: u64) -> Option<(u64, &str, Option<&str>)> {
        let (start, name) = self.0.find(address)?;
        let mut parts = str::from_utf8(name).ok()?.split('\t');
        Some((start, parts.next()?, parts.next()))
    }
}

fn parse(line: &str) -> Option<(u64, SymbolBinding, &str)> {
    let (address, rest) = line.split_once(' ')?;
    let (binding, name) = match rest.split_once(' ')? {
        // The padding before a function.
        (_, name) if name.starts_with("__pfx_") => return None,
        ("T", name) => (SymbolBinding::Global, name),
        ("t", name) => (SymbolBinding::Local, name),
        ("W" | "w", name) => (SymbolBinding::Weak, name),
        _ => return None,
    };
    let start = u64::from_str_radix(address, 16).ok()?;
    (start != 0).then_some((start, binding, name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_has_the_best_name_of_the_function_before_it() {
        let text = "f100 t __do_read\nf100 T do_read\nf180 D data\nf200 t ext4_open\t[ext4]\n";
        let symbols = KernelSymbols::read(text.as_bytes());
        assert_eq!(symbols.find(0xf0ff), None);
        assert_eq!(symbols.find(0xf1f0), Some((0xf100, "do_read", None)));
        assert_eq!(
            symbols.find(0xf201),
            Some((0xf200, "ext4_open", Some("[ext4]")))
        );
        assert!(KernelSymbols::read("0000 T hidden\n".as_bytes()).is_empty());
    }
}
