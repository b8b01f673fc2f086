//! A line of text that is being typed.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use tui_input::{Input, InputRequest};

use crate::formula::{MAX_LENGTH, Span};

#[derive(Clone, Debug, Default)]
pub(crate) struct Line(Input);

impl Line {
    pub fn new(text: impl Into<String>) -> Self {
        Self(Input::new(text.into()))
    }

    pub fn text(&self) -> &str {
        self.0.value()
    }

    /// In bytes.
    pub fn cursor(&self) -> usize {
        let at = self.text().char_indices().nth(self.0.cursor());
        at.map_or(self.text().len(), |(at, _)| at)
    }

    pub fn takes_with_alt(key: KeyCode) -> bool {
        use KeyCode::{Backspace, Char, Left, Right};
        matches!(key, Char('b' | 'f') | Left | Right | Backspace)
    }

    /// Takes the keys that a shell's line editor takes.
    pub fn press(&mut self, key: KeyEvent) {
        let control = key.modifiers.contains(KeyModifiers::CONTROL);
        let alt = key.modifiers.contains(KeyModifiers::ALT);
        self.0.handle(match key.code {
            KeyCode::Char(letter) if control => match letter {
                'a' => InputRequest::GoToStart,
                'e' => InputRequest::GoToEnd,
                'b' => InputRequest::GoToPrevChar,
                'f' => InputRequest::GoToNextChar,
                'h' => InputRequest::DeletePrevChar,
                'd' => InputRequest::DeleteNextChar,
                'w' => InputRequest::DeletePrevWord,
                'u' => InputRequest::DeleteFromStart,
                'k' => InputRequest::DeleteTillEnd,
                _ => return,
            },
            KeyCode::Char('b') if alt => InputRequest::GoToPrevWord,
            KeyCode::Char('f') if alt => InputRequest::GoToNextWord,
            KeyCode::Char(_) if self.text().len() > MAX_LENGTH => return,
            KeyCode::Char(character) => InputRequest::InsertChar(character),
            KeyCode::Left if control || alt => InputRequest::GoToPrevWord,
            KeyCode::Right if control || alt => InputRequest::GoToNextWord,
            KeyCode::Backspace if alt => InputRequest::DeletePrevWord,
            KeyCode::Left => InputRequest::GoToPrevChar,
            KeyCode::Right => InputRequest::GoToNextChar,
            KeyCode::Home => InputRequest::GoToStart,
            KeyCode::End => InputRequest::GoToEnd,
            KeyCode::Backspace => InputRequest::DeletePrevChar,
            KeyCode::Delete => InputRequest::DeleteNextChar,
            _ => return,
        });
    }

    /// Line breaks become spaces. Text that would not fit is refused whole, since half a formula
    /// could pass for another.
    pub fn paste(&mut self, text: &str) -> Result<(), String> {
        if self.text().len() + text.len() > MAX_LENGTH {
            let limit = MAX_LENGTH >> 10;
            return Err(format!("nothing was pasted: a line holds {limit} KiB"));
        }
        let text = text.trim_end_matches(['\r', '\n']).replace("\r\n", " ");
        let cursor = self.cursor();
        self.replace(cursor..cursor, &text.replace(['\r', '\n', '\t'], " "));
        Ok(())
    }

    /// Leaves the cursor after the new text.
    pub fn replace(&mut self, span: Span, new: &str) {
        let (Some(before), Some(after)) =
            (self.text().get(..span.start), self.text().get(span.end..))
        else {
            return;
        };
        let cursor = before.chars().count() + new.chars().count();
        self.0 = Input::new([before, new, after].concat()).with_cursor(cursor);
    }
}
