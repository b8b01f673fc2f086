//! How a metric is shown, as the editor takes it after a formula: `; label = MPKI; better = lower`.

use super::{
    file_items::MAX_LABEL_CHARS,
    quantity::Quantity,
    unit::{Better, Unit},
};
use crate::{formula::Diagnostic, text::one_line};

const KEYS: [&str; 3] = ["label", "unit", "better"];

/// The keys of a definition that were given. The others stay as they are.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Presentation {
    pub label: Option<String>,
    pub unit: Option<Unit>,
    pub better: Option<Better>,
}

impl Presentation {
    /// Takes a line apart at its first semicolon outside quotes. A fault's span is in `line`.
    pub fn split(line: &str) -> Result<(&str, Self), Diagnostic> {
        let mut presentation = Self::default();
        let mut is_quoted = false;
        let end = line.find(|character| {
            is_quoted ^= matches!(character, '\'' | '`');
            character == ';' && !is_quoted
        });
        let Some(end) = end else {
            return Ok((line, presentation));
        };
        let mut start = end + 1;
        for part in line[start..].split(';') {
            if !part.trim().is_empty() {
                presentation
                    .set(part)
                    .map_err(|fault| fault.shifted(start))?;
            }
            start += part.len() + 1;
        }
        Ok((line[..end].trim_end(), presentation))
    }

    /// Takes one `KEY = VALUE`.
    fn set(&mut self, part: &str) -> Result<(), Diagnostic> {
        let span = part.len() - part.trim_start().len()..part.trim_end().len();
        let (key, value) = part.split_once('=').unwrap_or((part, ""));
        let key = key.trim().to_ascii_lowercase();
        let value = one_line(value.trim().trim_matches(['"', '\'']));
        let keys = "after ; comes label = TEXT, unit = WORD or better = higher or lower";
        if !KEYS.iter().any(|known| known.starts_with(&key)) {
            return Err(Diagnostic::error(span, keys));
        }
        if value.chars().count() > MAX_LABEL_CHARS {
            let limit = format!("this may have {MAX_LABEL_CHARS} characters at most");
            return Err(Diagnostic::error(span, limit));
        }
        match (key.as_str(), Better::named(&value)) {
            _ if value.is_empty() => return Err(Diagnostic::hint(span, keys)),
            ("label", _) => self.label = Some(value),
            ("unit", _) => self.unit = Some(Unit::named(&value)),
            ("better", Some(better)) => self.better = Some(better),
            ("better", None) => return Err(Diagnostic::hint(span, "better is higher or lower")),
            _ => return Err(Diagnostic::error(span, keys)),
        }
        Ok(())
    }

    /// The same, with a quantity's own for the keys that were not given.
    pub fn or_of(self, quantity: &Quantity) -> Self {
        Self {
            label: self.label.or_else(|| Some(quantity.label.clone())),
            unit: self.unit.or_else(|| Some(quantity.unit.clone())),
            better: self.better.or(quantity.better),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_taken_as_people_type_them() {
        let expected = Presentation {
            label: Some("per switch".to_owned()),
            unit: Some(Unit::Percent),
            better: Some(Better::Lower),
        };
        for line in [
            "x = 'a;b' / 2; label = per switch; unit = %; better = lower",
            "x = 'a;b' / 2 ;Better=LOWER;;unit='%';label=\"per  switch\";",
        ] {
            let split = Presentation::split(line).unwrap();
            assert_eq!(split, ("x = 'a;b' / 2", expected.clone()));
        }
    }

    #[test]
    fn a_fault_is_marked_where_it_stands() {
        for wrong in ["colour = red", "better = more", "lab = x", "unit ="] {
            let line = format!("x = 1; label = é;  {wrong} ");
            let fault = Presentation::split(&line).unwrap_err();
            assert_eq!(&line[fault.span], wrong);
        }
    }
}
