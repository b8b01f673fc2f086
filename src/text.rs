//! Keeps other people's text from acting on a terminal.

use std::borrow::Cow;

/// `text` with control and direction-changing characters written as visible escapes.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    if !text.chars().any(acts_on_terminals) {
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

/// Text from a file as one printable line, with single spaces between its words.
pub(crate) fn one_line(text: &str) -> String {
    let words: Vec<_> = text.split_whitespace().collect();
    printable(&words.join(" ")).into_owned()
}

fn acts_on_terminals(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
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
}
