//! The column chooser: a list to tick and to put in order.

use super::{App, Checked, Cursor, Line, Names, Overlay, Question};
use crate::{
    registry::{Kind, Quantity},
    tui::keymap::Action,
};

/// A vendor's further metrics are found on the Events tab.
const MOST_METRICS: usize = 200;

pub(crate) struct Chooser {
    /// Each with whether it is a column.
    pub items: Vec<(Quantity, bool)>,
    pub cursor: Cursor,
}

impl Chooser {
    /// The columns, then the other views' columns and the metrics that can be counted.
    pub fn new(names: &Names, columns: &[Quantity]) -> Self {
        let registry = &names.registry;
        let views = registry.views().iter();
        let in_views = views.flat_map(|view| view.columns.iter().chain(&view.without_pmu));
        let entries = registry.entries().iter();
        let metrics = entries.filter(|entry| entry.kind == Kind::Metric);
        let mut items: Vec<_> = columns.iter().map(|shown| (shown.clone(), true)).collect();
        for name in in_views.chain(metrics.take(MOST_METRICS).map(|entry| &entry.name)) {
            if items.iter().all(|(known, _)| known.name != *name) {
                let quantity = names.check(name).and_then(Checked::available);
                items.extend(quantity.map(|quantity| (quantity, false)));
            }
        }
        let cursor = Cursor::default();
        Self { items, cursor }
    }
}

impl App {
    pub(super) fn act_in_chooser(&mut self, action: Action) {
        let Overlay::Chooser(Chooser { items, cursor }) = &mut self.overlay else {
            return;
        };
        let at = cursor.at;
        match action {
            Action::Toggle if items[at].1 && self.columns.len() == 1 => {
                return self.complain("the last column stays; add another first");
            }
            Action::Toggle => items[at].1 ^= true,
            Action::MoveUp | Action::MoveDown => {
                let earlier = action == Action::MoveUp;
                cursor.act(if earlier { Action::Up } else { Action::Down });
                items.swap(at, cursor.at);
            }
            Action::SaveView => {
                return self.overlay = Overlay::Prompt(Question::ViewName, Line::default());
            }
            Action::Accept | Action::Back => return self.overlay = Overlay::None,
            _ => {
                cursor.act(action);
                return;
            }
        }
        let shown = items.iter().filter(|(_, is_shown)| *is_shown);
        let columns = shown.map(|(quantity, _)| quantity.clone()).collect();
        self.set_columns(columns);
    }
}
