//! The one table of keys, from which dispatch, the help page and the footer read. A test holds the
//! manual against it.

use std::fmt;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

/// What a key or a click asks for. Each page gives it a meaning, or ignores it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Up,
    Down,
    PageUp,
    PageDown,
    First,
    Last,
    Left,
    Right,
    ChooseTab,
    NextTab,
    PreviousTab,
    Open,
    Details,
    Focus,
    Why,
    Functions,
    FlameGraph,
    CountCalls,
    Back,
    Filter,
    SortLeft,
    SortRight,
    SortMenu,
    SortByCpu,
    SortByMemory,
    SortByDisk,
    Invert,
    ChooseUser,
    ToggleThreads,
    ToggleTree,
    Fold,
    Group,
    ShowIdle,
    HideQuiet,
    NewFormula,
    EditColumn,
    RemoveColumn,
    ChooseColumns,
    NextView,
    PreviousView,
    SaveView,
    Pause,
    StepBack,
    StepForward,
    JumpBack,
    JumpForward,
    Faster,
    Slower,
    Totals,
    Baseline,
    MarkChange,
    Rerun,
    Record,
    GoToTime,
    NextPeak,
    Search,
    MarkRange,
    Notices,
    DismissNotice,
    NextTheme,
    Help,
    Redraw,
    Suspend,
    Quit,
    Accept,
    Save,
    Complete,
    Toggle,
    MoveUp,
    MoveDown,
}

/// The set of bindings that is in force, which depends on the page that has the keyboard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum KeyMode {
    Table,
    /// A line of text. Keys that are not bound edit it.
    Typing,
    Chooser,
}

/// A key as a binding names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Key {
    Char(char),
    Ctrl(char),
    Code(KeyCode),
    Digit,
}

/// An action with its keys, of which hints name the first.
pub(crate) struct Binding {
    pub keys: &'static [Key],
    pub action: Action,
    pub help: &'static str,
}

/// Bindings that stand under one heading of the help, and hold in the same modes.
pub(crate) struct Section {
    pub title: &'static str,
    modes: &'static [KeyMode],
    pub bindings: &'static [Binding],
}

const fn bind(keys: &'static [Key], action: Action, help: &'static str) -> Binding {
    Binding { keys, action, help }
}

#[rustfmt::skip]
pub(crate) const SECTIONS: &[Section] = {
    use {Action as A, Key::*, KeyCode as K, KeyMode::*};
    &[
        Section { title: "Rows", modes: &[Table], bindings: &[
            bind(&[Code(K::Enter)], A::Open, "details, or the tasks that ran there"),
            bind(&[Char('d')], A::Details, "details of any row"),
            bind(&[Char('p')], A::Focus, "focus on the process's threads"),
            bind(&[Char('w')], A::Why, "why: what limits the row"),
            bind(&[Char('f')], A::Functions, "the functions in which the row runs"),
            bind(&[Char('F')], A::FlameGraph, "their flame graph"),
            bind(&[Char('C')], A::CountCalls, "add the function's calls as a column"),
            bind(&[Char('/'), Code(K::F(3)), Code(K::F(4))], A::Filter, "filter the rows"),
            bind(&[Char('u')], A::ChooseUser, "show one user's rows"),
            bind(&[Char('H')], A::ToggleThreads, "threads or processes"),
            bind(&[Code(K::F(5))], A::ToggleTree, "nest processes under their parents"),
            bind(&[Char('z')], A::Fold, "fold a branch into its sum, or unfold it"),
            bind(&[Char('<'), Char(',')], A::SortLeft, "sort by the column to the left"),
            bind(&[Char('>'), Char('.')], A::SortRight, "sort by the column to the right"),
            bind(&[Code(K::F(6))], A::SortMenu, "choose what to sort by"),
            bind(&[Char('P')], A::SortByCpu, "sort by CPU%"),
            bind(&[Char('M')], A::SortByMemory, "sort by memory, also those asleep"),
            bind(&[Char('D')], A::SortByDisk, "sort by disk writes, reads or waits"),
            bind(&[Char('I')], A::Invert, "invert the order"),
            bind(&[Char('g')], A::Group, "group by name, label, core or depth"),
            bind(&[Char('i')], A::ShowIdle, "show tasks that did not run"),
            bind(&[Char('m')], A::HideQuiet, "hide nearly idle rows"),
        ] },
        Section { title: "Columns", modes: &[Table], bindings: &[
            bind(&[Char('=')], A::NewFormula, "add a column from a formula"),
            bind(&[Char('e')], A::EditColumn, "edit the sort column"),
            bind(&[Char('x'), Code(K::Delete)], A::RemoveColumn, "remove the sort column"),
            bind(&[Char('c'), Code(K::F(2))], A::ChooseColumns, "choose and order the columns"),
            bind(&[Char('v')], A::NextView, "next view"),
            bind(&[Char('V')], A::PreviousView, "previous view"),
            bind(&[Char('S')], A::SaveView, "save the columns as a view"),
        ] },
        Section { title: "Time", modes: &[Table], bindings: &[
            bind(&[Char('b')], A::Baseline, "take a baseline, or drop it"),
            bind(&[Char('B')], A::MarkChange, "mark the change: compare from now on"),
            bind(&[Char('t')], A::Totals, "totals or rates"),
            bind(&[Char(' '), Char('Z')], A::Pause, "pause or go on"),
            bind(&[Char('[')], A::StepBack, "one tick back"),
            bind(&[Char(']')], A::StepForward, "one tick forward"),
            bind(&[Char('{')], A::JumpBack, "a tenth of the way back"),
            bind(&[Char('}')], A::JumpForward, "a tenth of the way forward"),
            bind(&[Char('+')], A::Faster, "shorter tick, or faster replay"),
            bind(&[Char('-')], A::Slower, "longer tick, or slower replay"),
            bind(&[Char('r')], A::Rerun, "run the command again"),
            bind(&[Char('R')], A::Record, "start or stop a recording"),
        ] },
        Section { title: "In a recording", modes: &[Table], bindings: &[
            bind(&[Char('@')], A::GoToTime, "go to a time"),
            bind(&[Char('^')], A::NextPeak, "go to the sort column's next peak"),
            bind(&[Char('s')], A::Search, "search every tick for a process"),
            bind(&[Char('a')], A::MarkRange, "mark the ends of a range, and sum it"),
        ] },
        Section { title: "Moving", modes: &[Table, Chooser], bindings: &[
            bind(&[Code(K::Up), Char('k')], A::Up, "up"),
            bind(&[Code(K::Down), Char('j')], A::Down, "down"),
            bind(&[Code(K::Home)], A::First, "to the top"),
            bind(&[Code(K::End), Char('G')], A::Last, "to the bottom"),
            bind(&[Code(K::Left)], A::Left, "scroll the columns left"),
            bind(&[Code(K::Right)], A::Right, "scroll the columns right"),
            bind(&[Digit], A::ChooseTab, "choose a tab"),
            bind(&[Code(K::Tab)], A::NextTab, "next tab"),
            bind(&[Code(K::BackTab)], A::PreviousTab, "previous tab"),
        ] },
        Section { title: "Typing a formula or search", modes: &[Typing], bindings: &[
            bind(&[Code(K::Enter), Ctrl('j')], A::Accept, "accept"),
            bind(&[Ctrl('s')], A::Save, "accept the formula and save it"),
            bind(&[Code(K::Tab)], A::Complete, "complete the name"),
            bind(&[Code(K::Up), Ctrl('p')], A::Up, "previous name, or earlier formula"),
            bind(&[Code(K::Down), Ctrl('n')], A::Down, "next name, or later formula"),
        ] },
        Section { title: "Choosing columns", modes: &[Chooser], bindings: &[
            bind(&[Char(' ')], A::Toggle, "show or hide the column"),
            bind(&[Char('<'), Code(K::F(7))], A::MoveUp, "move it earlier"),
            bind(&[Char('>'), Code(K::F(8))], A::MoveDown, "move it later"),
            bind(&[Char('S')], A::SaveView, "save the columns as a view"),
            bind(&[Code(K::Enter), Char('c'), Char('q')], A::Accept, "done"),
        ] },
        Section { title: "pmtop", modes: &[Table], bindings: &[
            bind(&[Char('?'), Code(K::F(1)), Char('h')], A::Help, "this help"),
            bind(&[Char('!')], A::Notices, "what is missing, and the remedies"),
            bind(&[Char('n')], A::DismissNotice, "dismiss the notice"),
            bind(&[Char('T')], A::NextTheme, "next theme"),
            bind(&[Char('q'), Code(K::F(10))], A::Quit, "quit"),
        ] },
        Section { title: "At any time", modes: &[Table, Typing, Chooser], bindings: &[
            bind(&[Code(K::Esc)], A::Back, "go back, or cancel"),
            bind(&[Code(K::PageUp)], A::PageUp, "a page up"),
            bind(&[Code(K::PageDown)], A::PageDown, "a page down"),
            bind(&[Ctrl('l')], A::Redraw, "draw the screen afresh"),
            bind(&[Ctrl('z')], A::Suspend, "suspend"),
            bind(&[Ctrl('c')], A::Quit, "quit"),
        ] },
    ]
};

fn bindings(mode: KeyMode) -> impl Iterator<Item = &'static Binding> {
    let sections = SECTIONS.iter().filter(move |s| s.modes.contains(&mode));
    sections.flat_map(|section| section.bindings)
}

/// The action that a key press is bound to.
pub(crate) fn action(mode: KeyMode, pressed: KeyEvent) -> Option<Action> {
    let binding = bindings(mode).find(|it| it.keys.iter().any(|key| key.matches(pressed)))?;
    Some(binding.action)
}

/// The key that hints name for an action.
pub(crate) fn key_for(mode: KeyMode, action: Action) -> Option<Key> {
    let binding = bindings(mode).find(|binding| binding.action == action)?;
    binding.keys.first().copied()
}

/// What to tell a user who has pressed a key with no binding.
pub(crate) fn unbound(mode: KeyMode, pressed: KeyEvent) -> String {
    let key = match pressed.code {
        KeyCode::Char(letter) if pressed.modifiers.contains(KeyModifiers::CONTROL) => {
            Key::Ctrl(letter)
        }
        KeyCode::Char(character) => Key::Char(character),
        code => Key::Code(code),
    };
    match (mode, key) {
        (KeyMode::Table, Key::Code(KeyCode::F(7..=9))) => {
            format!("{key} does nothing: pmtop neither kills nor renices")
        }
        (KeyMode::Table, _) => format!("{key} does nothing; ? lists the keys"),
        (KeyMode::Typing | KeyMode::Chooser, _) => format!("{key} does nothing here"),
    }
}

impl Key {
    fn matches(self, pressed: KeyEvent) -> bool {
        let control = pressed.modifiers.contains(KeyModifiers::CONTROL);
        let typed = pressed.code.as_char();
        match self {
            Self::Char(bound) => !control && typed == Some(bound),
            Self::Ctrl(bound) => control && typed == Some(bound),
            Self::Digit => !control && typed.is_some_and(|typed| typed.is_ascii_digit()),
            Self::Code(code) => code == pressed.code,
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Char(' ') => out.write_str("Space"),
            Self::Char(character) => write!(out, "{character}"),
            Self::Ctrl(letter) => write!(out, "Ctrl-{}", letter.to_ascii_uppercase()),
            Self::Digit => out.write_str("1-6"),
            Self::Code(KeyCode::Up) => out.write_str("↑"),
            Self::Code(KeyCode::Down) => out.write_str("↓"),
            Self::Code(KeyCode::Left) => out.write_str("←"),
            Self::Code(KeyCode::Right) => out.write_str("→"),
            Self::Code(KeyCode::PageUp) => out.write_str("PgUp"),
            Self::Code(KeyCode::PageDown) => out.write_str("PgDn"),
            Self::Code(KeyCode::BackTab) => out.write_str("Shift-Tab"),
            Self::Code(code) => write!(out, "{code}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_has_two_meanings() {
        for mode in [KeyMode::Table, KeyMode::Typing, KeyMode::Chooser] {
            let keys: Vec<_> = bindings(mode).flat_map(|binding| binding.keys).collect();
            for (index, key) in keys.iter().enumerate() {
                assert!(!keys[..index].contains(key), "{key} in {mode:?}");
            }
        }
    }

    #[test]
    fn the_manual_lists_every_binding() {
        let mut table = String::new();
        for section in SECTIONS {
            table += &format!("| **{}** | |\n", section.title);
            for binding in section.bindings {
                let keys: Vec<_> = binding.keys.iter().map(|key| format!("`{key}`")).collect();
                table += &format!("| {} | {} |\n", keys.join(" "), binding.help);
            }
        }
        let manual = include_str!("../../docs/screen.md");
        assert!(manual.contains(&table), "docs/screen.md lacks:\n{table}");
    }
}
