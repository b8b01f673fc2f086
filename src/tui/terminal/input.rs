//! Turns the terminal's bytes into keys, clicks and pastes. Pure.
//!
//! crossterm's reader is not used, since it keeps all that follows the start of a paste, Ctrl-C
//! included, until an end that may never come.

use crossterm::event::{Event, MouseEventKind};

use crate::formula::MAX_LENGTH;

const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
const ESCAPE: u8 = 0x1b;
const CTRL_C: u8 = 0x03;
/// No key or click has a longer sequence.
const MAX_SEQUENCE_BYTES: usize = 64;
/// Nobody types this many characters between two reads.
const MIN_BURST_BYTES: usize = 32;

/// One thing that the user did.
#[derive(Debug, PartialEq)]
pub(crate) enum TerminalInput {
    Event(Event),
    /// Printable text that came all at once, as a paste does from a terminal that marks none.
    Burst(String),
}

/// The state between two reads.
#[derive(Debug, Default)]
pub(crate) struct InputDecoder {
    /// An incomplete sequence.
    sequence: Vec<u8>,
    /// The paste so far. Of one that no line could hold, the middle is dropped.
    paste: Option<Vec<u8>>,
}

impl InputDecoder {
    /// Takes the bytes of one read.
    pub fn decode(&mut self, mut bytes: &[u8]) -> Vec<TerminalInput> {
        let mut inputs = Vec::new();
        while let [byte, rest @ ..] = bytes {
            if self.paste.is_none() && self.sequence.is_empty() {
                let text = printable_start(bytes);
                if text.len() >= MIN_BURST_BYTES {
                    inputs.push(TerminalInput::Burst(text.to_owned()));
                    bytes = &bytes[text.len()..];
                    continue;
                }
            }
            inputs.extend(self.push(*byte, rest.is_empty()).map(TerminalInput::Event));
            bytes = rest;
        }
        inputs
    }

    fn push(&mut self, byte: u8, is_last: bool) -> Option<Event> {
        if let Some(paste) = &mut self.paste {
            // A Ctrl-C that ends a read was typed, and not pasted.
            if byte != CTRL_C || !(is_last || paste.len() > MAX_LENGTH) {
                paste.push(byte);
                if let Some(text) = paste.strip_suffix(PASTE_END) {
                    let text = String::from_utf8_lossy(text).into_owned();
                    self.paste = None;
                    return Some(Event::Paste(text));
                }
                if paste.len() > MAX_LENGTH + 2 * PASTE_END.len() {
                    paste.remove(MAX_LENGTH + 1);
                }
                return None;
            }
            self.paste = None;
        }
        if byte == CTRL_C {
            self.sequence.clear();
        }
        self.sequence.push(byte);
        if self.sequence == PASTE_START {
            self.sequence.clear();
            self.paste = Some(Vec::new());
            return None;
        }
        if self.sequence == [ESCAPE] && !is_last {
            return None;
        }
        let parsed = terminput::Event::parse_from(&self.sequence);
        if !matches!(parsed, Ok(None)) || self.sequence.len() > MAX_SEQUENCE_BYTES {
            self.sequence.clear();
        }
        match terminput_crossterm::to_crossterm(parsed.ok()??).ok()? {
            Event::Mouse(mouse) if matches!(mouse.kind, MouseEventKind::Up(_)) => None,
            event => Some(event),
        }
    }
}

/// The printable characters with which the bytes start.
fn printable_start(bytes: &[u8]) -> &str {
    let length = bytes.iter().take_while(|it| !it.is_ascii_control()).count();
    (bytes[..length].utf8_chunks().next()).map_or("", |chunk| chunk.valid())
}

#[cfg(test)]
mod tests {
    use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn decoded(reads: &[&[u8]]) -> Vec<TerminalInput> {
        let mut decoder = InputDecoder::default();
        reads
            .iter()
            .flat_map(|bytes| decoder.decode(bytes))
            .collect()
    }

    fn key(code: KeyCode, modifiers: KeyModifiers) -> TerminalInput {
        TerminalInput::Event(Event::Key(KeyEvent::new(code, modifiers)))
    }

    fn ctrl_c() -> TerminalInput {
        key(KeyCode::Char('c'), KeyModifiers::CONTROL)
    }

    #[test]
    fn sequences_and_characters_may_be_split_between_reads() {
        let none = KeyModifiers::NONE;
        let expected = [
            key(KeyCode::Up, none),
            key(KeyCode::Char('é'), none),
            key(KeyCode::Esc, none),
        ];
        assert_eq!(decoded(&[b"\x1b[", b"A\xc3", b"\xa9\x1b"]), expected);
    }

    #[test]
    fn a_paste_is_one_event_whatever_it_holds() {
        let paste = TerminalInput::Event(Event::Paste("q\x03\r".to_owned()));
        assert_eq!(decoded(&[b"\x1b[200~q\x03\r\x1b[2", b"01~"]), [paste]);
    }

    #[test]
    fn ctrl_c_ends_a_paste_that_has_no_end() {
        assert_eq!(decoded(&[b"\x1b[200~abc", b"\x03"]), [ctrl_c()]);
        let flood = vec![b'a'; 2 * MAX_LENGTH];
        assert_eq!(decoded(&[PASTE_START, &flood, b"a\x03a"])[0], ctrl_c());
    }

    #[test]
    fn a_long_paste_is_cut_but_stays_too_long_for_a_line() {
        let flood = vec![b'a'; 2 * MAX_LENGTH];
        let [TerminalInput::Event(Event::Paste(text))] =
            &decoded(&[PASTE_START, &flood, PASTE_END])[..]
        else {
            panic!()
        };
        assert!((MAX_LENGTH + 1..MAX_LENGTH + 20).contains(&text.len()));
    }

    #[test]
    fn a_paste_without_marks_is_one_burst() {
        let text = "cycles + ".repeat(400);
        let enter = key(KeyCode::Enter, KeyModifiers::NONE);
        assert_eq!(
            decoded(&[format!("{text}\r").as_bytes()]),
            [TerminalInput::Burst(text), enter]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn ctrl_c_works_after_any_bytes(
            tail in prop::collection::vec(prop::sample::select(&b"\x1b[<;:019MmuR~ !\xc3\xf0"[..]), 0..12),
        ) {
            let inputs = decoded(&[&[b"\x1b[", &tail[..]].concat(), b"\x03"]);
            prop_assert_eq!(inputs.last(), Some(&ctrl_c()));
        }
    }
}
