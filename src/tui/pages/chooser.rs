//! The column chooser: a list to tick and to put in order.

use ratatui::{layout::Rect, style::Style};

use super::{
    page::{Page, Placement, Response},
    prompt::PromptPage,
};
use crate::{
    registry::Quantity,
    report::number,
    tui::{
        canvas::{Canvas, inside, padded},
        keymap::{Action, KeyMode},
        state::{Click, Cursor, ScreenState},
        widgets::footer::Hint,
    },
};

/// The dialogue that shows, hides and orders the columns. Each change applies at once.
pub(super) struct ChooserPage {
    /// Each quantity with whether it is a column.
    items: Vec<(Quantity, bool)>,
    cursor: Cursor,
}

impl ChooserPage {
    pub fn new(columns: &[Quantity], others: &[Quantity]) -> Self {
        let columns = columns.iter().map(|it| (it.clone(), true));
        let others = others.iter().map(|it| (it.clone(), false));
        Self {
            items: columns.chain(others).collect(),
            cursor: Cursor::default(),
        }
    }

    fn toggle(&mut self, state: &mut ScreenState) {
        let (_, is_shown) = &mut self.items[self.cursor.at];
        if *is_shown && let Err(refusal) = state.columns.check_removal() {
            return state.show_error(refusal);
        }
        *is_shown = !*is_shown;
        self.apply(state);
    }

    /// Moves the highlighted item along with the cursor.
    fn move_item(&mut self, direction: Action, state: &mut ScreenState) {
        let from = self.cursor.at;
        self.cursor.act(direction);
        self.items.swap(from, self.cursor.at);
        self.apply(state);
    }

    fn apply(&self, state: &mut ScreenState) {
        let shown = self.items.iter().filter(|(_, is_shown)| *is_shown);
        state
            .columns
            .set(shown.map(|(quantity, _)| quantity.clone()).collect());
    }
}

impl Page for ChooserPage {
    fn placement(&self) -> Placement {
        Placement::Body
    }

    fn key_mode(&self) -> KeyMode {
        KeyMode::Chooser
    }

    fn hints(&self, _: &ScreenState) -> Vec<Hint> {
        vec![
            (Action::Toggle, "show or hide"),
            (Action::MoveUp, ""),
            (Action::MoveDown, "move"),
            (Action::SaveView, "save as a view"),
            (Action::Accept, "done"),
        ]
    }

    fn act(&mut self, action: Action, state: &mut ScreenState) -> Response {
        match action {
            Action::Toggle => self.toggle(state),
            Action::MoveUp => self.move_item(Action::Up, state),
            Action::MoveDown => self.move_item(Action::Down, state),
            Action::SaveView => return Response::dialogue(PromptPage::view_name()),
            Action::Accept | Action::Back => return Response::Close,
            _ => return Response::done_if(self.cursor.act(action)),
        }
        Response::Done
    }

    fn settle(&mut self, _: &mut ScreenState, area: Rect) {
        self.cursor
            .fit(self.items.len(), inside(area).height.into());
    }

    fn draw(&self, _: &ScreenState, canvas: &mut Canvas, area: Rect) {
        let theme = canvas.theme;
        let inner = canvas.frame(area, "columns");
        for (at, line) in self.cursor.visible().zip(inner.rows()) {
            let (quantity, is_shown) = &self.items[at];
            let mut pen = canvas.line(padded(line), 0);
            if *is_shown {
                pen.text("[x] ", theme.accent);
            } else {
                pen.dim("[ ] ");
            }
            pen.left(&number::heading(quantity, false), 13, theme.heading)
                .skip(1)
                .left(&quantity.name, 26, Style::new())
                .skip(1)
                .dim(&quantity.description);
            canvas.zones.push((line, Click::Line(at)));
            if at == self.cursor.at {
                canvas.highlight(line, theme.selected);
            }
        }
        canvas.scrollbar(inner, self.cursor.visible().start, self.items.len());
        canvas
            .bottom_edge(area)
            .label("the Events tab has every other name", theme.dim);
    }

    fn click(&mut self, position: usize, state: &mut ScreenState) {
        // The click may be on a frame from before the chooser opened.
        if position < self.items.len() {
            self.cursor.at = position;
            self.toggle(state);
        }
    }
}
