//! Questions about text that may not parse yet.

use super::{
    Function, RESERVED, Span,
    diagnostic::{boundary, shortened},
    lexer::closing_quote,
    names::{continues_name, starts_name},
};

const LONGEST_NAME: usize = 128;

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
pub(crate) fn check_name(name: &str) -> Result<(), String> {
    let is_well_formed = name.starts_with(starts_name)
        && !name.ends_with('-')
        && name.chars().all(|c| continues_name(c) || c == '-');
    if name.is_empty() {
        Err("the metric needs a name, as in NAME = FORMULA".into())
    } else if name.len() > LONGEST_NAME {
        Err(format!("a name may be {LONGEST_NAME} bytes long at most"))
    } else if RESERVED.contains(&name) || Function::named(name).is_some() {
        Err(format!("{name} is a reserved word; choose another name"))
    } else if !is_well_formed {
        Err(format!(
            "{} cannot be a name: start with a letter, and go on with letters, digits and - _ . :",
            shortened(name)
        ))
    } else {
        Ok(())
    }
}

/// The name that the cursor, a byte offset, is in or just after; without its quotes.
pub(crate) fn name_at(text: &str, cursor: usize) -> Option<Span> {
    let cursor = boundary(text, cursor);
    let mut at = 0;
    while let Some(next) = text[at..].chars().next().filter(|_| at <= cursor) {
        let after = at + next.len_utf8();
        let until = |ends: &dyn Fn(char) -> bool| {
            let length = text[after..].find(ends);
            length.map_or(text.len(), |length| after + length)
        };
        let (name, end) = if let Some(closing) = closing_quote(next) {
            let end = until(&|character| character == closing);
            (Some(after..end), (end + closing.len_utf8()).min(text.len()))
        } else if starts_name(next) {
            let end = until(&|character| !continues_name(character) && character != '-');
            (Some(at..end), end)
        } else if next.is_ascii_digit() {
            (None, until(&|character| !continues_name(character)))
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
