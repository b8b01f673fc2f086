//! Questions about text that may not parse yet.

use super::{
    diagnostic::{Diagnostic, TextSpan, boundary, shortened},
    expr::FormulaFunction,
    names::{closing_quote, continues_name, starts_name},
    reserved::ReservedWord,
};

const MAX_NAME_BYTES: usize = 128;

/// Why a metric or a view cannot have a name. The message may quote the user's text.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum BadName {
    #[error("the metric needs a name, as in NAME = FORMULA")]
    Empty,
    #[error("a name may be {MAX_NAME_BYTES} bytes long at most")]
    TooLong,
    #[error("{0} is a reserved word; choose another name")]
    Reserved(String),
    #[error("{} cannot be a name: start with a letter, and go on with letters, digits and - _ . :", shortened(.0))]
    Malformed(String),
}

/// The name is no part of the formula, so the span is empty.
impl From<BadName> for Diagnostic {
    fn from(error: BadName) -> Self {
        Self::error(0..0, error.to_string())
    }
}

/// Takes `NAME = FORMULA` or a bare formula apart: the name, and where the formula starts.
///
/// The name is not checked, so that [`check_name`] can say what is wrong with it.
pub(crate) fn split_definition(text: &str) -> (Option<&str>, usize) {
    let Some((before, after)) = text.split_once('=') else {
        return (None, 0);
    };
    let name = before.trim();
    let unquoted = ['\'', '`']
        .into_iter()
        .find_map(|quote| name.strip_prefix(quote)?.strip_suffix(quote));
    let name = unquoted.unwrap_or(name);
    if after.starts_with('=') || name.contains(['<', '>', '!', '\'', '`', '(']) {
        return (None, 0);
    }
    (Some(name), text.len() - after.trim_start().len())
}

/// Whether a metric may be called `name`, and if not, why.
pub(crate) fn check_name(name: &str) -> Result<(), BadName> {
    let is_well_formed = name.starts_with(starts_name)
        && !name.ends_with('-')
        && name.chars().all(|c| continues_name(c) || c == '-');
    if name.is_empty() {
        Err(BadName::Empty)
    } else if name.len() > MAX_NAME_BYTES {
        Err(BadName::TooLong)
    } else if ReservedWord::named(name).is_some() || FormulaFunction::named(name).is_some() {
        Err(BadName::Reserved(name.to_owned()))
    } else if !is_well_formed {
        Err(BadName::Malformed(name.to_owned()))
    } else {
        Ok(())
    }
}

/// The name that the cursor, a byte offset, is in or just after; without its quotes.
pub(crate) fn name_at(text: &str, cursor: usize) -> Option<TextSpan> {
    let cursor = boundary(text, cursor);
    let mut at = 0;
    while at <= cursor
        && let Some(next) = text[at..].chars().next()
    {
        let after = at + next.len_utf8();
        let (name, end) = if let Some(closing) = closing_quote(next) {
            let end = find_or_end(text, after, |character| character == closing);
            (Some(after..end), (end + closing.len_utf8()).min(text.len()))
        } else if starts_name(next) {
            let end = find_or_end(text, after, |character| {
                !continues_name(character) && character != '-'
            });
            (Some(at..end), end)
        } else if next.is_ascii_digit() {
            (
                None,
                find_or_end(text, after, |character| !continues_name(character)),
            )
        } else {
            (None, after)
        };
        if let Some(name) = name.filter(|name| (name.start..=name.end).contains(&cursor)) {
            return Some(name);
        }
        at = end;
    }
    None
}

/// The offset of the first character from `start` on that matches, or else the text's length.
fn find_or_end(text: &str, start: usize, matches: impl Fn(char) -> bool) -> usize {
    match text[start..].find(matches) {
        Some(length) => start + length,
        None => text.len(),
    }
}
