//! The details of one row.

use ratatui::layout::Rect;

use super::{App, Cursor, Rows, Traces};
use crate::{
    model::{BaselineLevel, Identity, Row, Table},
    tui::{
        keymap::Action,
        layout::{DetailsLayout, TableLayout},
    },
};

pub(crate) struct Details {
    pub identity: Identity,
    pub traces: Traces,
    /// With a baseline, one for each column.
    pub references: Vec<Option<BaselineLevel>>,
    /// The threads or processes behind the row.
    pub tasks: Option<Rows>,
    /// Among the lines of charts.
    pub page: Cursor,
}

impl Details {
    pub fn forget(&mut self) {
        self.traces.forget();
        self.tasks.iter_mut().for_each(Rows::forget);
    }

    /// The row's counts on screen, which are zeros if it did not run.
    pub fn row(&self, table: &Table) -> Row {
        Row {
            identity: self.identity.clone(),
            ..table.counts_of(&self.traces.key)
        }
    }
}

impl App {
    pub(super) fn open_details(&mut self, row: Row) {
        self.details = Some(Details {
            tasks: self.rows.grouping.drill_down(&row.key).map(Rows::new),
            identity: row.identity,
            traces: Traces::new(self.rows.grouping.clone(), row.key),
            references: Vec::new(),
            page: Cursor::default(),
        });
    }

    pub(super) fn settle_details(&mut self, body: Rect) {
        let Some(mut details) = self.details.take() else {
            return;
        };
        let layout = DetailsLayout::of(self, &details, body);
        let lines_of_charts = self.columns.len().div_ceil(layout.across);
        details.page.fit_page(lines_of_charts, layout.down);
        let shown = &self.columns[layout.shown(details.page.at, self.columns.len())];
        (details.traces).update(&self.timeline, shown, layout.chart_ticks());
        if let Some(tasks) = &mut details.tasks {
            let layout = TableLayout::of(self, tasks, layout.tasks);
            let traced = (&self.columns[self.traced_column()], layout.sparkline);
            tasks.fit(&self.timeline, layout.lines, traced);
        }
        details.references = match (&mut self.baseline, &self.rows.table) {
            (Some(baseline), Some(table)) if !table.cumulative => {
                let row = details.row(table);
                (baseline.levels(&self.rows.grouping, &row, &self.columns)).to_vec()
            }
            _ => Vec::new(),
        };
        self.details = Some(details);
    }

    /// Says whether it took the action.
    pub(super) fn act_in_details(&mut self, action: Action) -> bool {
        let Some(details) = &mut self.details else {
            return false;
        };
        match action {
            Action::Back | Action::Open | Action::Details => self.details = None,
            Action::Focus => {
                let identity = details.identity.clone();
                self.focus(&identity);
            }
            _ => return details.page.act(action),
        }
        true
    }
}
