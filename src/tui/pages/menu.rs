//! A short list of which the user picks one item: an order, or a user.

use std::{collections::BTreeSet, sync::Arc};

use ratatui::layout::Rect;

use super::page::{Page, Placement, Response};
use crate::{
    model::{Sort, SortBy},
    tui::{
        canvas::{Canvas, inside, padded},
        keymap::{Action, KeyMode},
        state::{Click, Cursor, ScreenState},
        widgets::footer::Hint,
    },
};

/// The dialogue of F6 and `u`.
pub(super) struct MenuPage {
    title: &'static str,
    items: Vec<(String, MenuChoice)>,
    cursor: Cursor,
}

/// What an item stands for.
#[derive(Clone, PartialEq)]
enum MenuChoice {
    Order(SortBy),
    /// None is every user.
    User(Option<Arc<str>>),
}

impl MenuPage {
    pub fn of_orders(state: &ScreenState) -> Self {
        let by = state.table.by();
        let orders = state.columns.orders(by).into_iter();
        let items = orders.map(|(heading, order)| (heading, MenuChoice::Order(order)));
        let current = MenuChoice::Order(state.columns.sort(by).by);
        Self::new("sort by", items.collect(), &current)
    }

    /// Offers the users who have a row, whatever the filter hides.
    pub fn of_users(state: &ScreenState) -> Self {
        let rows = state.counts().into_iter().flat_map(|table| &table.rows);
        let mut users: BTreeSet<_> = rows.filter_map(|row| row.identity.user()).collect();
        users.extend(state.table.user.as_deref());
        let mut items = vec![("all users".to_owned(), MenuChoice::User(None))];
        for user in users {
            items.push((user.to_owned(), MenuChoice::User(Some(user.into()))));
        }
        let current = MenuChoice::User(state.table.user.clone());
        Self::new("show the rows of", items, &current)
    }

    fn new(title: &'static str, items: Vec<(String, MenuChoice)>, current: &MenuChoice) -> Self {
        let mut cursor = Cursor::default();
        cursor.at = items.iter().position(|(_, it)| it == current).unwrap_or(0);
        Self {
            title,
            items,
            cursor,
        }
    }

    fn choose(&self, state: &mut ScreenState) {
        match &self.items[self.cursor.at].1 {
            MenuChoice::Order(order) => state.sort_by(Sort::natural(*order)),
            MenuChoice::User(user) => state.table.user.clone_from(user),
        }
    }
}

impl Page for MenuPage {
    fn placement(&self) -> Placement {
        Placement::Body
    }

    fn key_mode(&self) -> KeyMode {
        KeyMode::Table
    }

    fn hints(&self, _: &ScreenState) -> Vec<Hint> {
        vec![
            (Action::Up, ""),
            (Action::Down, "move"),
            (Action::Open, "choose"),
            (Action::Back, "cancel"),
        ]
    }

    fn act(&mut self, action: Action, state: &mut ScreenState) -> Response {
        if action == Action::Open {
            self.choose(state);
        }
        Response::close_unless(self.cursor.act(action))
    }

    fn settle(&mut self, _: &mut ScreenState, area: Rect) {
        self.cursor
            .fit(self.items.len(), inside(area).height.into());
    }

    fn draw(&self, _: &ScreenState, canvas: &mut Canvas, area: Rect) {
        let inner = canvas.frame(area, self.title);
        for (at, line) in self.cursor.visible().zip(inner.rows()) {
            canvas.line(padded(line), 0).plain(&self.items[at].0);
            if at == self.cursor.at {
                canvas.zones.push((line, Click::Act(Action::Open)));
                canvas.highlight(line, canvas.theme.selected);
            } else {
                canvas.zones.push((line, Click::Line(at)));
            }
        }
        canvas.scrollbar(inner, self.cursor.visible().start, self.items.len());
    }

    fn click(&mut self, position: usize, _: &mut ScreenState) {
        // The click may be on a frame from before the menu opened.
        self.cursor.at = position.min(self.items.len() - 1);
    }
}
