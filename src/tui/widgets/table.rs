//! A table: headings, the total, and the rows on screen with their sparklines.

use std::borrow::Cow;

use ratatui::{
    layout::Rect,
    style::{Modifier, Style},
};

use super::{
    activities,
    bars::{Scale, levels, mark_moments, sparkline},
    cell, selection_line,
    severity::ValueSeverity,
    status_line::CellLegend,
    table_layout::{CHANGE_WIDTH, CellContent, TableLayout, TableRole},
};
use crate::{
    model::{Align, By, CellComparison, Column, IdField, Identity, Row, SortBy, Table, TreeLine},
    registry::Quantity,
    report::{field, marks::ENDED, number},
    tui::{
        canvas::{Canvas, Pen, cut_bottom, cut_top, inside, padded, width},
        state::{Click, RowLevels, RowList, ScreenState, ScreenSubject},
    },
    value::{Absence, Value},
};

/// What a table is drawn from.
pub(crate) struct TableWidget<'a> {
    pub state: &'a ScreenState,
    pub rows: &'a RowList,
    pub layout: &'a TableLayout,
    pub levels: &'a RowLevels,
}

impl TableWidget<'_> {
    /// Fills a frame with the table, and returns the marks that its cells have.
    pub fn draw(&self, canvas: &mut Canvas, frame: Rect) -> CellLegend {
        let theme = canvas.theme;
        let mut legend = CellLegend::default();
        let mut area = inside(frame);
        self.write_headings(&mut canvas.line(cut_top(&mut area, 1), 0));
        let Some(table) = &self.rows.table else {
            let has_ended = self.state.run.ending.is_some();
            let text =
                if self.rows.grouping.by == By::Function && self.state.timeline.shown().is_some() {
                    self.why_no_functions()
                } else if has_ended {
                    "no ticks"
                } else {
                    "waiting for the first tick…"
                };
            canvas.line(padded(area), 1).dim(text);
            return legend;
        };
        let quantities = self.state.columns.all();
        let columns: Vec<_> = self
            .layout
            .columns
            .iter()
            .map(|(at, _)| table.column(&quantities[*at]))
            .collect();
        let is_main = self.layout.role == TableRole::Main;
        if is_main {
            let mut pen = canvas.line(cut_top(&mut area, 1), 0);
            self.write_row(
                &mut pen,
                &table.total,
                None,
                &columns,
                theme.heading,
                &mut legend,
            );
            mark_moments(pen.skip(1), &self.state.moments(), self.layout.sparkline);
        }
        let selection = cut_bottom(&mut area, self.layout.selection_lines);
        selection_line::draw(self.state, canvas, selection);
        let comparison = cut_bottom(&mut area, self.layout.comparison_lines);
        self.draw_comparison(canvas, comparison, &columns);
        if self.rows.len() == 0 {
            canvas.paragraph(&mut padded(area), self.why_empty(table), theme.dim);
        }

        let rows = self.rows.visible();
        let series: Vec<_> = rows
            .map(|(position, row)| match self.rows.is_folded(position) {
                true => Vec::new(),
                false => levels(self.rows.series.get(&row.key)),
            })
            .collect();
        let scale = Scale::of(&series.concat());
        for (((position, row), series), line) in self.rows.visible().zip(&series).zip(area.rows()) {
            let is_faint = row.key.is_special() || !(row.ran() || table.by.is_topology());
            let style = if is_faint { theme.dim } else { Style::new() };
            let mut pen = canvas.line(line, 0);
            let nesting = self.rows.tree_line(position);
            self.write_row(&mut pen, row, nesting, &columns, style, &mut legend);
            sparkline(pen.skip(1), series, self.layout.sparkline, scale);
            if self.layout.command > 0
                && let Some(command) = command_of(&row.identity)
            {
                pen.skip(2)
                    .clipped(&command, self.layout.command - 2, theme.dim);
            }
            if is_main {
                canvas.zones.push((line, Click::Line(position)));
            }
            if is_main && position == self.rows.cursor().at {
                // Only a tint leaves figures and bars their own colours.
                let is_tint = theme.selected.fg.is_none() && theme.selected.bg.is_some();
                let width = if is_tint {
                    line.width
                } else {
                    self.layout.fields_width().min(line.width)
                };
                canvas.highlight(Rect { width, ..line }, theme.selected);
            }
        }
        if is_main {
            canvas.scrollbar(area, self.rows.cursor().visible().start, self.rows.len());
        }
        legend
    }

    /// Draws the selected row's means in the baseline, and since the change.
    fn draw_comparison(&self, canvas: &mut Canvas, area: Rect, columns: &[Column<'_>]) {
        let Some(row) = self.rows.selected() else {
            return;
        };
        let theme = canvas.theme;
        let room = self.layout.fields_width();
        let change = self.layout.content.change_width();
        for (line, when) in area.rows().zip(["before", "after"]) {
            let mut pen = canvas.line(line, 0);
            let name = format!("{} {when}", row.identity.name());
            pen.skip(1).right(&name, room - 1, theme.accent).skip(1);
            for ((at, cells), column) in self.layout.columns.iter().zip(columns) {
                let CellComparison { before, after } = self.compared(row, *at).unwrap_or_default();
                let value = match if when == "before" { before } else { after } {
                    Some(level) => Value::exact(level.mean),
                    None => Value::Absent(Absence::Undefined),
                };
                cell::value(
                    &mut pen,
                    value,
                    column.quantity,
                    ValueSeverity::Normal,
                    cells - change,
                    Style::new(),
                );
                pen.skip(change);
            }
        }
    }

    /// A row's levels in column `at`.
    fn compared(&self, row: &Row, at: usize) -> Option<CellComparison> {
        self.levels.get(&row.key)?.get(at).copied()
    }

    fn why_no_functions(&self) -> &'static str {
        if self.state.run.is_replay() {
            "This tick has no functions of these tasks. They are stored by record --by function."
        } else if self.state.run.ending.is_some() || self.state.timeline.is_paused() {
            "Functions are sampled only while they are shown, and the tasks run."
        } else {
            "waiting for the first samples…"
        }
    }

    fn why_empty(&self, table: &Table) -> &'static str {
        let state = self.state;
        if table.rows.is_empty() {
            if state.run.is_replay() {
                return "This tick of the recording has no such rows.";
            }
            if table.by.is_topology() && state.run.subject != ScreenSubject::Machine {
                return "CPUs have rows when the whole machine is watched: run pmtop without a process or command.";
            }
            if table.by == By::Cgroup && state.run.ending.is_some() {
                return "Cgroups are read only while they are shown. Press r to run the command again.";
            }
        } else if !state.table.filter.text().is_empty() || state.table.user.is_some() {
            return "No row matches the filter. Esc clears it.";
        } else if state.min_cpu().is_some() {
            return "Every row is nearly idle. Press m to show them.";
        }
        "Nothing ran in this tick."
    }

    fn write_headings(&self, pen: &mut Pen) {
        pen.skip(1);
        for (field, cells) in &self.layout.fields {
            let order = self.rows.grouping.by.sort_key(*field);
            let (arrow, style) = self.heading_look(order);
            let start = pen.position();
            write_aligned(
                pen,
                *field,
                &format!("{}{arrow}", field.heading()),
                *cells,
                style,
            );
            if let Some(order) = order {
                pen.zone_from(start, Click::Sort(order));
            }
        }
        let quantities = self.state.columns.all();
        for (at, cells) in &self.layout.columns {
            let order = SortBy::Column(*at);
            let (arrow, style) = self.heading_look(Some(order));
            let heading = number::heading(&quantities[*at], self.rows.is_cumulative());
            pen.clickable(Click::Sort(order), |pen| {
                pen.skip(1)
                    .right(&heading, cells - 2, style)
                    .symbol(arrow, style)
            });
            if let Some(cells) = self.layout.bar_after(*at) {
                pen.skip(1)
                    .left("TIME SPENT", cells + 1, self.heading_look(None).1);
            }
        }
        let charted = number::heading(&quantities[self.state.charted_column()], false);
        let titles = [format!("{charted} history"), "history".to_owned()];
        let room = self.layout.sparkline;
        let title = titles.iter().find(|title| title.len() <= room.into());
        let (_, style) = self.heading_look(None);
        pen.skip(1)
            .right(title.map_or("", String::as_str), room, style);
        if self.layout.command > 0 {
            pen.skip(2).text("ARGUMENTS", style);
        }
    }

    /// The arrow and the style of a heading that stands for an order, or for none.
    fn heading_look(&self, order: Option<SortBy>) -> (char, Style) {
        let theme = self.state.theme();
        let sort = self.state.columns.sort(self.rows.grouping.by);
        if order != Some(sort.by) {
            (' ', theme.dim.add_modifier(Modifier::BOLD))
        } else if sort.ascending {
            ('▲', theme.accent)
        } else {
            ('▼', theme.accent)
        }
    }

    fn write_row(
        &self,
        pen: &mut Pen,
        row: &Row,
        nesting: Option<&TreeLine>,
        columns: &[Column<'_>],
        usual: Style,
        legend: &mut CellLegend,
    ) {
        let label = self.rows.grouping.by.kind().label;
        let mut name = label_text(label, &row.identity);
        if let Some(line) = nesting {
            name = line.around(&name).into();
        }
        pen.skip(1);
        for (id, cells) in &self.layout.fields {
            if *id == label && row.has_ended && !row.ran() {
                let room = cells.saturating_sub(width(ENDED.0) + 2);
                pen.left(&name, room, usual)
                    .skip(1)
                    .text(ENDED.0, self.state.theme().warning);
            } else if *id == label {
                write_aligned(pen, *id, &name, cells - 1, usual);
            } else {
                write_aligned(
                    pen,
                    *id,
                    &field::text(*id, &row.identity),
                    cells - 1,
                    pen.theme.dim,
                );
            }
            pen.skip(1);
        }
        let Some(table) = &self.rows.table else {
            return;
        };
        for (&(at, cells), column) in self.layout.columns.iter().zip(columns) {
            let (value, quantity) = (column.value(row), column.quantity);
            let severity = ValueSeverity::of(value, quantity, row, table);
            let usual = if column.has_few_samples(row) {
                pen.theme.dim
            } else {
                usual
            };
            let cells = cells - self.layout.content.change_width();
            let change = self.change(row, at, value, quantity);
            match (self.layout.content, &change) {
                _ if row.has_ended && is_gone_with_task(value, quantity) => {
                    legend.has_ended = true;
                    pen.right(ENDED.0, cells - 1, pen.theme.dim).skip(1);
                }
                (CellContent::Changes, Some((change, style))) => {
                    legend.add(value, ValueSeverity::Normal);
                    cell::mark(pen.right(change, cells - 1, *style), value);
                }
                _ => {
                    legend.add(value, severity);
                    cell::value(pen, value, quantity, severity, cells, usual);
                }
            }
            if self.layout.content == CellContent::Both {
                let (change, style) = change.unwrap_or_default();
                pen.right(&change, CHANGE_WIDTH, style);
            }
            if let Some(cells) = self.layout.bar_after(at) {
                activities::bar(pen.skip(1), &table.time_spent(row), cells, ' ');
                pen.skip(1);
            }
        }
    }

    /// The change of a row's mean in column `at` against the baseline, as text with its style.
    fn change(
        &self,
        row: &Row,
        at: usize,
        value: Value,
        quantity: &Quantity,
    ) -> Option<(String, Style)> {
        // A process that has ended has not got better.
        if !row.ran() || value.number().is_none() {
            return None;
        }
        let theme = self.state.theme();
        let compared = self.compared(row, at)?;
        match compared.before {
            Some(_) => cell::change(theme, compared, quantity),
            None => Some(("new  ".to_owned(), theme.dim)),
        }
    }
}

/// Whether a value is what the kernel leaves of a task that has exited.
fn is_gone_with_task(value: Value, quantity: &Quantity) -> bool {
    value.absence() == Some(Absence::NotCounted)
        || (quantity.uses_memory_size() && value == Value::ZERO)
}

fn write_aligned(pen: &mut Pen, field: IdField, text: &str, cells: u16, style: Style) {
    match field.align() {
        Align::Left => pen.left(text, cells, style),
        Align::Right => pen.right(text, cells, style),
    };
}

/// The text of the field that names a row.
fn label_text(label: IdField, identity: &Identity) -> Cow<'_, str> {
    if let Some(special) = identity.special_label() {
        special
    } else if let Some(function) = identity.function() {
        function.label()
    } else if let Some(processes @ 2..) = identity.process_count() {
        format!("{} ×{processes}", identity.name()).into()
    } else {
        field::text(label, identity)
    }
}

/// A process's command line, less the program if its label has that already.
fn command_of(identity: &Identity) -> Option<String> {
    let process = identity.process()?;
    let mut arguments = process.invocation.command.as_ref()?.arguments().peekable();
    let program = process.label().split(' ').next();
    arguments.next_if(|first| first.rsplit('/').next() == program);
    Some(Vec::from_iter(arguments).join(" "))
}
