//! Symbols' names as their languages write them.

use cpp_demangle::{DemangleOptions, Symbol};

/// A longer name is cut short.
pub(super) const MAX_NAME_BYTES: usize = 1024;

/// A name without Rust's hash or C++'s parameters, so that it stays the same in the next build.
pub(crate) fn demangled(symbol: &str) -> String {
    let mut name = CappedName::default();
    // Either fails once the name is full.
    if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        let _ = std::fmt::write(&mut name, format_args!("{rust:#}"));
    } else if symbol.starts_with("_Z")
        && let Ok((cpp, _)) = Symbol::with_tail(symbol.as_bytes())
    {
        let options = DemangleOptions::new().no_params().no_return_type();
        let _ = cpp.structured_demangle(&mut name, &options);
    }
    if name.0.is_empty() {
        return symbol[..symbol.floor_char_boundary(MAX_NAME_BYTES)].to_owned();
    }
    name.0
}

/// Text that stops growing. Back references can make a short symbol expand without end.
#[derive(Default)]
struct CappedName(String);

impl std::fmt::Write for CappedName {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        if self.0.len() + text.len() > MAX_NAME_BYTES {
            self.0.push('…');
            return Err(std::fmt::Error);
        }
        self.0.push_str(text);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_as_c_filt_gives_them_without_parameters_and_hashes() {
        for (symbol, name) in [
            ("_ZN5store5Table6lookupEPKcm", "store::Table::lookup"),
            ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
            ("_RNvCs1234_7mycrate3run", "mycrate::run"),
            ("dictFind", "dictFind"),
            ("_Zbroken", "_Zbroken"),
        ] {
            assert_eq!(demangled(symbol), name);
        }
    }
}
