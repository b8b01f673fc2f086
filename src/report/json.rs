//! JSON that is also safe to show on a terminal.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::{Serializer, ser::Formatter};

use crate::text::printable;

/// The `schema` of every JSON report. It changes only when a key changes its meaning.
pub(super) const SCHEMA: u64 = 1;

/// Writes a value as one compact line.
pub(crate) fn write_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    value.serialize(&mut Serializer::with_formatter(&mut *out, Escaping))?;
    out.write_all(b"\n")
}

/// A formatter that also escapes what JSON lets through: DEL, the C1 controls, and the marks that
/// change the direction of text.
struct Escaping;

impl Formatter for Escaping {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        if printable(text) == text {
            return out.write_all(text.as_bytes());
        }
        for character in text.chars() {
            let alone = character.to_string();
            if printable(&alone) == alone {
                out.write_all(alone.as_bytes())?;
            } else {
                write!(out, "\\u{:04x}", u32::from(character))?;
            }
        }
        Ok(())
    }
}
