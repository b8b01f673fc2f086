//! The screen's state, pages and widgets do no I/O and read no clock.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crossterm::event::{Event, KeyCode};

use super::scene;
use crate::tui::state::{Effect, ScreenSubject};

/// The ways to the operating system. A `NameRegistry` reads files as it resolves names, and an
/// `Availability` opens events.
const FORBIDDEN: [&str; 18] = [
    "NameRegistry",
    "Availability",
    "NameLookup",
    "Source",
    "Backend",
    "Terminal",
    "Instant",
    "now",
    "elapsed",
    "system",
    "fs",
    "io",
    "env",
    "net",
    "files",
    "rustix",
    "libc",
    "spawn",
];

fn rust_files(path: &Path) -> Vec<PathBuf> {
    if !path.is_dir() {
        return vec![path.to_owned()];
    }
    let entries = fs::read_dir(path).unwrap();
    entries
        .flat_map(|entry| rust_files(&entry.unwrap().path()))
        .collect()
}

/// Whether code uses a word as a type, a module, or a function that it calls.
fn names(code: &str, word: &str) -> bool {
    code.match_indices(word).any(|(at, _)| {
        let (before, after) = (&code[..at], &code[at + word.len()..]);
        let is_whole = !before.ends_with(is_in_word) && !after.starts_with(is_in_word);
        let is_item = before.ends_with("::") || after.starts_with("::") || after.starts_with('(');
        is_whole && (is_item || word.starts_with(char::is_uppercase))
    })
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

#[test]
fn the_check_tells_a_use_from_a_mere_word() {
    assert!(names("use std::{fs::File};", "fs") && names("SystemTime::now()", "now"));
    assert!(names("registry: NameRegistry,", "NameRegistry"));
    assert!(!names("let now = ratio::of(x);", "now") && !names("ratio::of(x)", "io"));
}

#[test]
fn no_page_or_widget_names_a_way_to_do_io() {
    let tui = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/tui");
    let parts = [
        "app.rs",
        "canvas.rs",
        "keymap.rs",
        "layout.rs",
        "pages",
        "state",
        "widgets",
    ];
    for path in parts.iter().flat_map(|part| rust_files(&tui.join(part))) {
        let text = fs::read_to_string(&path).unwrap();
        for line in text.lines().filter(|it| !it.trim_start().starts_with("//")) {
            for word in FORBIDDEN {
                assert!(!names(line, word), "{}: {line}", path.display());
            }
        }
    }
}

#[test]
fn a_key_that_needs_names_asks_for_a_lookup() {
    for key in ['5', '=', 'e', 'c', 'v'] {
        let mut screen = scene::server(ScreenSubject::Machine);
        screen.app.handle(Event::Key(KeyCode::Char(key).into()));
        let effect = screen.app.next_effect();
        assert!(
            matches!(effect, Some(Effect::Lookup(_))),
            "{key}: {effect:?}"
        );
    }
}
