//! What every page has to provide.

use ratatui::layout::Rect;

use crate::{
    registry::Quantity,
    source::Demand,
    tui::{
        canvas::Canvas,
        keymap::{Action, KeyMode},
        state::{LookupAnswer, ScreenState, Tab, Typed},
        widgets::footer::Hint,
    },
};

/// The hints with which those of every page but a dialogue end.
pub(super) const HELP_AND_QUIT: [Hint; 2] = [(Action::Help, "help"), (Action::Quit, "quit")];

/// The hints of a dialogue that is only read.
pub(super) const SCROLL_AND_BACK: [Hint; 3] = [
    (Action::Up, ""),
    (Action::Down, "scroll"),
    (Action::Back, "back"),
];

/// A part of the screen that can have the keyboard: a tab's body, a page entered from it, or a
/// dialogue. It does no I/O, and asks for that with `ScreenState::request`.
pub(crate) trait Page {
    /// Where the page is drawn.
    fn placement(&self) -> Placement;

    /// The bindings that hold while it has the keyboard.
    fn key_mode(&self) -> KeyMode;

    /// The keys to show in the footer, the most needed first.
    fn hints(&self, state: &ScreenState) -> Vec<Hint>;

    /// Responds to a key.
    fn act(&mut self, action: Action, state: &mut ScreenState) -> Response;

    /// Works out what `draw` needs, after any input, tick or change of size.
    fn settle(&mut self, state: &mut ScreenState, area: Rect);

    fn draw(&self, state: &ScreenState, canvas: &mut Canvas, area: Rect);

    /// Responds to a click on a zone that it drew as `Click::Line`.
    fn click(&mut self, _position: usize, _state: &mut ScreenState) {}

    /// Whether the mouse wheel acts as the arrow keys do.
    fn scrolls_with_wheel(&self) -> bool {
        true
    }

    /// Learns that a letter or a paste is coming, so that it can change to `KeyMode::Typing`.
    fn start_typing(&mut self) {}

    /// Gives a paste, or a key that has no binding, to its line of text.
    fn edit(&mut self, _typed: Typed<'_>, _state: &mut ScreenState) -> Result<(), String> {
        Ok(())
    }

    /// Takes the answer to what it asked with `ScreenState::ask`, and ignores any other.
    fn answer(&mut self, _answer: &LookupAnswer, _state: &mut ScreenState) -> Response {
        Response::Ignored
    }

    /// Adds what it needs collected, beyond what the main table does.
    fn add_to_demand(&self, _demand: &mut Demand) {}

    /// A quantity that it shows although it is no column, and that has to be counted for it.
    fn preview(&self) -> Option<&Quantity> {
        None
    }
}

/// Where a page is drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Placement {
    /// In the body, under the totals and the CPUs.
    Body,
    /// In the body, which takes the room of the totals and the CPUs.
    Tall,
    /// In the body, which also takes the line of the first notice.
    Full,
    /// Under the body, which stays in sight.
    Below,
    /// In the footer, unless that has a message.
    Footer,
}

/// What the screen does after a page has had a key or an answer.
pub(crate) enum Response {
    Done,
    /// The page has no use for it. Unless the page is a dialogue, the common keys get it next.
    Ignored,
    /// Close the dialogue, or else the page that was entered last.
    Close,
    /// Show this page in place of the current one, until it closes or the tab changes.
    Enter(Box<dyn Page>),
    /// Open this page as the dialogue, in place of any other.
    Dialogue(Box<dyn Page>),
    ChooseTab(Tab),
    /// Go so many tabs on.
    ShiftTab(isize),
}

impl Placement {
    pub fn is_in_body(self) -> bool {
        match self {
            Self::Body | Self::Tall | Self::Full => true,
            Self::Below | Self::Footer => false,
        }
    }
}

impl Response {
    /// `Done` if the page used the action, and otherwise `Ignored`.
    pub fn done_if(is_used: bool) -> Self {
        if is_used { Self::Done } else { Self::Ignored }
    }

    /// `Done` if the page used the action, and otherwise `Close`.
    pub fn close_unless(is_used: bool) -> Self {
        if is_used { Self::Done } else { Self::Close }
    }

    pub fn dialogue(page: impl Page + 'static) -> Self {
        Self::Dialogue(Box::new(page))
    }

    pub fn is_ignored(&self) -> bool {
        matches!(self, Self::Ignored)
    }
}
