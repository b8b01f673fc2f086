//! Works out, once before each frame, what the frame needs.

use super::{App, Overlay, Tab};
use crate::{
    model::{By, Filter, Grouping, Identity, Row},
    registry::Quantity,
    tui::{
        layout::{Areas, TableLayout},
        panels,
    },
};

impl App {
    pub fn settle(&mut self) {
        if std::mem::take(&mut self.stale) {
            self.arrange();
        }
        let areas = Areas::of(self);
        let tiles = self.tiles(areas.tiles.width);
        let tiles: Vec<_> = tiles.into_iter().cloned().collect();
        let ticks = areas.tiles.width / tiles.len().max(1) as u16;
        self.totals.update(&self.timeline, &tiles, ticks);

        let lines = usize::from(areas.body.height.saturating_sub(2));
        match &self.overlay {
            Overlay::Help(_) | Overlay::Notices(_) => {
                let length = panels::page_length(self, areas.body);
                if let Overlay::Help(page) | Overlay::Notices(page) = &mut self.overlay {
                    page.fit_page(length, lines);
                }
            }
            Overlay::Chooser(_) => {
                if let Overlay::Chooser(chooser) = &mut self.overlay {
                    chooser.cursor.fit(chooser.items.len(), lines);
                }
            }
            _ if self.details.is_some() => self.settle_details(areas.body),
            _ if self.tab == Tab::Events => self.settle_browser(areas.body),
            _ if self.tab == Tab::Output => {
                let most = self.output.lines.len().saturating_sub(lines);
                self.output_scroll = self.output_scroll.min(most);
            }
            _ => self.settle_table(&areas),
        }
    }

    fn arrange(&mut self) {
        let filter = Filter {
            text: self.filter.text().to_owned(),
            min_cpu: self.min_cpu(),
            idle: self.shows_idle,
        };
        let sort = self.sort();
        (self.rows).arrange(&self.timeline, &filter, sort, &self.columns);
        if let Some(tasks) = self.details.as_mut().and_then(|open| open.tasks.as_mut()) {
            let filter = Filter::default();
            tasks.arrange(&self.timeline, &filter, self.task_sort, &self.columns);
        }
        self.cpus.clear();
        if let Some(table) = self.timeline.table_of_tick(&Grouping::by(By::Cpu)) {
            let share = |row: &Row| {
                let busy = row.busy_seconds.number().unwrap_or(f64::NAN);
                match row.identity {
                    Identity::Cpu(cpu) => Some((cpu.id, (busy / table.seconds) as f32)),
                    _ => None,
                }
            };
            self.cpus.extend(table.rows.iter().filter_map(share));
            self.cpus.sort_unstable_by_key(|(id, _)| *id);
        }
    }

    fn settle_table(&mut self, areas: &Areas) {
        let layout = |app: &Self| TableLayout::of(app, &app.rows, areas.body);
        self.first_column = self.first_column.min(self.columns.len() - 1);
        if let Some(column) = self.reveal.take() {
            self.first_column = self.first_column.min(column);
            while self.first_column < column && !layout(self).shows(column) {
                self.first_column += 1;
            }
        }
        // Scrolling stops where the last column comes into sight.
        while self.first_column > 0 {
            self.first_column -= 1;
            if !layout(self).shows(self.columns.len() - 1) {
                self.first_column += 1;
                break;
            }
        }
        let layout = layout(self);
        let traced = (&self.columns[self.traced_column()], layout.sparkline);
        self.rows.fit(&self.timeline, layout.lines, traced);
        let baseline = self.baseline.as_mut();
        let baseline = baseline.filter(|_| !self.timeline.shows_totals);
        self.rows.compare(baseline, &self.columns);
    }

    /// The totals that the header has room for: the first columns that have any, and the power.
    pub(in crate::tui) fn tiles(&self, width: u16) -> Vec<&Quantity> {
        const LEAST_WIDTH: u16 = 25;
        let has_total = |quantity: &&Quantity| {
            self.rows.table.as_ref().is_none_or(|table| {
                let column = table.column(quantity);
                column.problems().is_empty() || column.value(&table.total).number().is_some()
            })
        };
        let room = usize::from(width / LEAST_WIDTH);
        let mut tiles: Vec<_> = self.columns.iter().filter(has_total).take(room).collect();
        if let Some(power) = self.power.as_ref().filter(|_| room > 1)
            && tiles.iter().all(|tile| tile.name != power.name)
        {
            tiles.truncate(room - 1);
            tiles.push(power);
        }
        tiles
    }
}
