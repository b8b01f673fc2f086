//! Single values of a metrics file, and faults that point at them.

use toml::{Spanned, de::DeValue};

use crate::{formula::Diagnostic, registry::similar::closest, text::one_line};

pub(super) const MAX_LABEL_CHARS: usize = 64;

pub(super) type TomlItem<'a> = Spanned<DeValue<'a>>;

/// What is wrong at a byte offset of the file.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct FileFault {
    pub offset: usize,
    pub message: String,
}

/// Where a string's text starts, and whether it stands there with no escapes.
#[derive(Clone, Copy)]
pub(super) struct StringPosition {
    start: usize,
    is_verbatim: bool,
}

impl FileFault {
    pub fn new(offset: usize, message: impl Into<String>) -> Self {
        Self {
            offset,
            message: message.into(),
        }
    }

    pub fn at<T>(item: &Spanned<T>, message: impl Into<String>) -> Self {
        Self::new(item.span().start, message)
    }

    pub fn in_entry(self, name: &str) -> Self {
        Self::new(self.offset, format!("in {name}: {}", self.message))
    }
}

impl StringPosition {
    pub fn of(item: &TomlItem<'_>, source: &str) -> Self {
        let written = source.get(item.span()).unwrap_or_default();
        let inside = item
            .get_ref()
            .as_str()
            .and_then(|text| written.get(1..)?.find(text));
        Self {
            start: item.span().start + inside.map_or(0, |at| at + 1),
            is_verbatim: inside.is_some(),
        }
    }

    /// A fault in the formula at this position, which belongs to the entry `name`.
    pub fn fault(self, name: &str, diagnostic: &Diagnostic) -> FileFault {
        let within = if self.is_verbatim {
            diagnostic.span.start
        } else {
            0
        };
        FileFault::new(self.start + within, diagnostic.to_string()).in_entry(name)
    }
}

pub(super) fn unknown_key(key: &str, known: &[&str]) -> String {
    match closest(key, known.iter().copied()).first() {
        Some(meant) => format!("unknown key `{key}`; did you mean {meant}?"),
        None => format!(
            "unknown key `{key}`; the keys are {}, and a name with a dot needs quotes",
            known.join(", ")
        ),
    }
}

pub(super) fn expected(what: &str, item: &TomlItem<'_>) -> FileFault {
    FileFault::at(
        item,
        format!("expected {what}, not this {}", item.get_ref().type_str()),
    )
}

pub(super) fn string<'a>(item: &'a TomlItem<'_>) -> Result<&'a str, FileFault> {
    item.get_ref()
        .as_str()
        .ok_or_else(|| expected("text in double quotes", item))
}

pub(super) fn flag(item: &TomlItem<'_>) -> Result<bool, FileFault> {
    item.get_ref()
        .as_bool()
        .ok_or_else(|| expected("true or false", item))
}

pub(super) fn number(item: &TomlItem<'_>) -> Result<f64, FileFault> {
    let number = match item.get_ref() {
        DeValue::Float(float) => float.as_str().parse().ok(),
        DeValue::Integer(integer) => i64::from_str_radix(integer.as_str(), integer.radix())
            .ok()
            .map(|whole| whole as f64),
        _ => None,
    };
    number
        .filter(|number| number.is_finite())
        .ok_or_else(|| expected("a finite number", item))
}

pub(super) fn short_line(item: &TomlItem<'_>) -> Result<String, FileFault> {
    let text = string(item)?;
    if text.chars().count() > MAX_LABEL_CHARS {
        return Err(FileFault::at(
            item,
            format!("this may have {MAX_LABEL_CHARS} characters at most"),
        ));
    }
    Ok(one_line(text))
}
