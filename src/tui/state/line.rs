//! A line of text that is being typed.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use tui_input::{Input, InputRequest, backend::crossterm::to_input_request};

use crate::formula::{MAX_LENGTH, TextSpan};

/// Input for the line that has the keyboard.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Typed<'a> {
    Key(KeyEvent),
    Paste(&'a str),
}

/// A line of text with a cursor, edited with the keys of a shell's line editor.
#[derive(Clone, Debug, Default)]
pub(crate) struct InputLine(Input);

impl InputLine {
    pub fn new(text: impl Into<String>) -> Self {
        Self(Input::new(text.into()))
    }

    pub fn text(&self) -> &str {
        self.0.value()
    }

    /// The cursor's offset in the text, in bytes.
    pub fn cursor(&self) -> usize {
        let at = self.text().char_indices().nth(self.0.cursor());
        at.map_or(self.text().len(), |(at, _)| at)
    }

    /// Whether this key, with Alt, edits a line.
    pub fn takes_with_alt(key: KeyCode) -> bool {
        use KeyCode::{Backspace, Char, Left, Right};
        matches!(key, Char('b' | 'f') | Left | Right | Backspace)
    }

    /// Applies a key or a paste. It fails, and changes nothing, if a paste does not fit.
    pub fn edit(&mut self, typed: Typed<'_>) -> Result<(), String> {
        match typed {
            Typed::Key(key) => {
                self.press(key);
                Ok(())
            }
            Typed::Paste(text) => self.paste(text),
        }
    }

    fn press(&mut self, key: KeyEvent) {
        let Some(request) = request(key) else {
            return;
        };
        let adds_text = matches!(request, InputRequest::InsertChar(_) | InputRequest::Yank);
        if !adds_text || self.text().len() <= MAX_LENGTH {
            self.0.handle(request);
        }
    }

    /// Line breaks become spaces. Text that would not fit is refused whole, since half a formula
    /// could pass for another.
    fn paste(&mut self, text: &str) -> Result<(), String> {
        if self.text().len() + text.len() > MAX_LENGTH {
            let limit = MAX_LENGTH >> 10;
            return Err(format!("nothing was pasted: a line holds {limit} KiB"));
        }
        let text = text.trim_end_matches(['\r', '\n']).replace("\r\n", " ");
        let cursor = self.cursor();
        self.replace(cursor..cursor, &text.replace(['\r', '\n', '\t'], " "));
        Ok(())
    }

    /// Replaces a span of the text, and leaves the cursor after the new text.
    pub fn replace(&mut self, span: TextSpan, new: &str) {
        let (Some(before), Some(after)) =
            (self.text().get(..span.start), self.text().get(span.end..))
        else {
            return;
        };
        let cursor = before.chars().count() + new.chars().count();
        self.0 = Input::new([before, new, after].concat()).with_cursor(cursor);
    }
}

/// The edit that a key asks for: tui-input's, except where that differs from readline's.
fn request(key: KeyEvent) -> Option<InputRequest> {
    match (key.modifiers, key.code) {
        (KeyModifiers::CONTROL, KeyCode::Char('u')) => Some(InputRequest::DeleteFromStart),
        (KeyModifiers::CONTROL, KeyCode::Char('d')) => Some(InputRequest::DeleteNextChar),
        // tui-input expects Meta here, which terminals send as Alt.
        (KeyModifiers::ALT, KeyCode::Char('b') | KeyCode::Left) => Some(InputRequest::GoToPrevWord),
        (KeyModifiers::ALT, KeyCode::Char('f') | KeyCode::Right) => {
            Some(InputRequest::GoToNextWord)
        }
        _ => to_input_request(&Event::Key(key)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_edit_as_in_readline() {
        let (control, alt) = (KeyModifiers::CONTROL, KeyModifiers::ALT);
        for (keys, expected) in [
            (&[(control, 'w')][..], "one two "),
            (&[(alt, 'b'), (control, 'u')], "three"),
            (&[(alt, 'b'), (control, 'k')], "one two "),
            (&[(control, 'a'), (control, 'd')], "ne two three"),
        ] {
            let mut line = InputLine::new("one two three");
            for (modifiers, letter) in keys {
                line.press(KeyEvent::new(KeyCode::Char(*letter), *modifiers));
            }
            assert_eq!(line.text(), expected, "{keys:?}");
        }
    }
}
