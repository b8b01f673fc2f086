//! The characters of a name, and when it needs quotes.

use std::borrow::Cow;

pub(super) fn starts_name(character: char) -> bool {
    character.is_alphabetic() || character == '_'
}

pub(super) fn continues_name(character: char) -> bool {
    starts_name(character) || character.is_ascii_digit() || matches!(character, '.' | ':')
}

/// `name` as it must be written to mean only itself.
pub(super) fn quoted(name: &str) -> Cow<'_, str> {
    if name.starts_with(starts_name) && name.chars().all(continues_name) {
        Cow::Borrowed(name)
    } else if name.contains('\'') {
        Cow::Owned(format!("`{name}`"))
    } else {
        Cow::Owned(format!("'{name}'"))
    }
}

/// The character that ends a name which `opening` begins to quote.
pub(super) fn closing_quote(opening: char) -> Option<char> {
    match opening {
        '\'' | '`' => Some(opening),
        '‘' => Some('’'),
        _ => None,
    }
}
