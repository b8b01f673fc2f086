//! Keeps other people's text from acting on a terminal.

use std::{borrow::Cow, ffi::OsString, os::unix::ffi::OsStringExt};

/// Bytes that are no UTF-8 stand for themselves as private-use characters, from this one on.
const FIRST_BYTE_CHARACTER: u32 = 0x10_fe00;

/// A path as text that is the same only for the same bytes. `bytes_of` undoes it.
pub(crate) fn lossless(bytes: &[u8]) -> String {
    let of_byte = |byte: &u8| char::from_u32(FIRST_BYTE_CHARACTER + u32::from(*byte));
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match byte_of(character) {
                Some(_) => text.extend(character.to_string().as_bytes().iter().filter_map(of_byte)),
                None => text.push(character),
            }
        }
        text.extend(chunk.invalid().iter().filter_map(of_byte));
    }
    text
}

/// The bytes of a path that `lossless` has made text.
pub(crate) fn bytes_of(text: &str) -> OsString {
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match byte_of(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    OsString::from_vec(bytes)
}

fn byte_of(character: char) -> Option<u8> {
    u8::try_from((character as u32).checked_sub(FIRST_BYTE_CHARACTER)?).ok()
}

/// `text` with control, joining and direction-changing characters written as visible escapes.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    if is_plain(text) || !text.chars().any(acts_on_terminals) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for character in text.chars() {
        match character as u32 {
            _ if !acts_on_terminals(character) => shown.push(character),
            code @ ..0x100 => shown.push_str(&format!("\\x{code:02x}")),
            code => shown.push_str(&format!("\\u{{{code:x}}}")),
        }
    }
    Cow::Owned(shown)
}

/// Whether text is printable ASCII, as nearly all is. Each of its bytes then takes one cell.
pub(crate) fn is_plain(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}

/// As `printable`, for text that identifies something: a backslash that would read as one of its
/// escapes is escaped too.
pub(crate) fn distinct(text: &str) -> Cow<'_, str> {
    if !text.contains('\\') {
        return printable(text);
    }
    let mut parts = text.split('\\');
    let mut shown = printable(parts.next().unwrap_or_default()).into_owned();
    for part in parts {
        let code = part
            .strip_prefix('x')
            .and_then(|rest| u8::from_str_radix(rest.get(..2)?, 16).ok());
        let is_ambiguous = part.starts_with("u{")
            || code.is_some_and(|code| code == b'\\' || acts_on_terminals(code.into()));
        shown.push_str(if is_ambiguous { "\\x5c" } else { "\\" });
        shown.push_str(&printable(part));
    }
    Cow::Owned(shown)
}

/// Text from a file as one printable line, with single spaces between its words.
pub(crate) fn one_line(text: &str) -> String {
    let words: Vec<_> = text.split_whitespace().collect();
    printable(&words.join(" ")).into_owned()
}

fn acts_on_terminals(character: char) -> bool {
    if character.is_ascii() {
        return character.is_ascii_control();
    }
    let changes_direction = matches!(
        character,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
    );
    // The zero-width joiner and Unicode's prepended marks draw the next character into their cell.
    let joins_the_next = matches!(
        character,
        '\u{200d}' | '\u{600}'
            ..='\u{605}'
                | '\u{6dd}'
                | '\u{70f}'
                | '\u{890}'
                | '\u{891}'
                | '\u{8e2}'
                | '\u{d4e}'
                | '\u{110bd}'
                | '\u{110cd}'
    );
    character.is_control() || changes_direction || joins_the_next || byte_of(character).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_become_visible() {
        assert_eq!(printable("\x1b[2J\n"), "\\x1b[2J\\x0a");
        assert_eq!(printable("a\u{9b}\u{202e}"), "a\\x9b\\u{202e}");
        assert_eq!(printable("naïve 名前"), "naïve 名前");
    }

    #[test]
    fn a_joiner_cannot_reach_the_next_cell() {
        assert_eq!(printable("a\u{200d}"), "a\\u{200d}");
    }

    #[test]
    fn different_bytes_stay_different_and_can_be_had_back() {
        let names: [&[u8]; 8] = [
            b"a\x1b",
            br"a\x1b",
            br"a\x5cx1b",
            b"a\xff",
            b"a\xfe",
            "a\u{10feff}".as_bytes(),
            br"a\u{10feff}",
            "a\u{fffd}".as_bytes(),
        ];
        let shown = names.map(|name| distinct(&lossless(name)).into_owned());
        assert_eq!(std::collections::BTreeSet::from(shown).len(), names.len());
        for name in names {
            assert_eq!(bytes_of(&lossless(name)).into_vec(), name);
        }
    }

    #[test]
    fn systemds_own_escapes_stay_as_they_are() {
        assert_eq!(distinct(r"a\x2db.service"), r"a\x2db.service");
    }
}
