//! A row's details: a chart for each column with the counts behind it, and the row's tasks.

use std::ops::Range;

use ratatui::layout::{Constraint, Layout, Rect};

use super::page::{HELP_AND_QUIT, Page, Placement, Response};
use crate::{
    model::{CellComparison, Filter, Grouping, Identity, Row, SpecialRow, Summary, Table},
    registry::{Quantity, Unit},
    report::{marks, number},
    source::Demand,
    tui::{
        canvas::{Canvas, cut_bottom, cut_right, equal_part, padded, width, wrap},
        keymap::{Action, KeyMode},
        state::{Cursor, RowLevels, RowList, RowSeries, ScreenState},
        widgets::{
            TableLayout, TableRole, TableWidget, ValueSeverity, axis_chart, cell, footer::Hint,
            levels, phrase, task_facts,
        },
    },
    value::Value,
};

const NO_BREAK_SPACE: &str = "\u{a0}";
const MIN_CHART_WIDTH: u16 = 40;
/// The least height of a chart, with its frame and axis but without its breakdown.
const MIN_CHART_HEIGHT: u16 = 7;
const MAX_CHARTS_ACROSS: usize = 4;
const HEADING_WIDTH: u16 = 9;

/// The details of one row of the main table.
pub(super) struct DetailsPage {
    identity: Identity,
    series: RowSeries,
    /// With a baseline, the row's levels in each column.
    levels: Vec<CellComparison>,
    /// The threads or processes that make up the row.
    tasks: Option<RowList>,
    /// The scroll position among the lines of charts.
    scroll: Cursor,
    /// The lines that say who the task is, each with its heading.
    facts: Vec<(&'static str, String)>,
    /// The indices of the columns that get a chart.
    charted: Vec<usize>,
    layout: DetailsLayout,
}

/// A title, facts, a grid of charts, and under them the row's tasks.
#[derive(Default)]
struct DetailsLayout {
    title: Rect,
    facts: Rect,
    charts: Rect,
    tasks: Rect,
    /// The number of charts side by side, and of lines of charts on screen.
    across: usize,
    down: usize,
    /// The number of lines under each chart that say how its value came about.
    breakdown_lines: u16,
}

impl DetailsLayout {
    /// The area of the chart with this index among those on screen.
    fn chart(&self, index: usize) -> Rect {
        let (top, height) = equal_part(self.charts.height, self.down, index / self.across);
        let (left, width) = equal_part(self.charts.width, self.across, index % self.across);
        Rect::new(self.charts.x + left, self.charts.y + top, width, height)
    }
}

impl DetailsPage {
    /// `grouping` is that of the table that the row is in.
    pub fn new(row: Row, grouping: &Grouping) -> Self {
        Self {
            tasks: grouping.drill_down(&row.key).map(RowList::new),
            identity: row.identity,
            series: RowSeries::new(grouping.clone(), row.key),
            levels: Vec::new(),
            scroll: Cursor::default(),
            facts: Vec::new(),
            charted: Vec::new(),
            layout: DetailsLayout::default(),
        }
    }

    /// The row's counts in a table, which are zeros if it did not run.
    fn row(&self, table: &Table) -> Row {
        match table.row(&self.series.key) {
            Some(row) => row.clone(),
            None => table.unlisted_row(&self.series.key, self.identity.clone()),
        }
    }

    /// Takes the task's latest description, and asks for its status once in each tick.
    fn update_facts(&mut self, state: &mut ScreenState, area: Rect) {
        self.facts.clear();
        if let Some(row) = state.counts().and_then(|it| it.row(&self.series.key)) {
            self.identity = row.identity.clone();
        }
        let Some((process, tid)) = self.identity.task() else {
            return;
        };
        state.inspect(process, tid);
        let room = padded(area).width.saturating_sub(HEADING_WIDTH);
        let mut facts = task_facts::of(process, state.inspected.as_ref());
        if state.inspected.is_none() && !state.run.is_replay() {
            facts.push(("now", "ended, or hidden from this user".to_owned()));
        }
        let max_lines = usize::from(area.height / 12).max(1);
        for (mut heading, text) in facts {
            let mut lines = wrap(&text, room);
            // The last line takes all the rest, and is cut short when it is drawn.
            let rest = lines.split_off(lines.len().min(max_lines).saturating_sub(1));
            lines.push(rest.join(" "));
            for line in lines {
                self.facts.push((std::mem::take(&mut heading), line));
            }
        }
    }

    /// Leaves out the charts that have only zeros, and names those among the facts.
    fn choose_charts(&mut self, state: &ScreenState) {
        let columns = state.columns.all();
        let is_flat = |at: &usize| {
            let values = self.series.of(&columns[*at]);
            values.contains(&Value::ZERO)
                && values
                    .iter()
                    .all(|it| it.number().is_none() || *it == Value::ZERO)
        };
        let (mut flat, mut charted): (Vec<_>, Vec<_>) = (0..columns.len()).partition(is_flat);
        if charted.is_empty() {
            charted.push(flat.remove(0));
        }
        self.charted = charted;
        if !flat.is_empty() {
            let headings =
                Vec::from_iter(flat.iter().map(|at| number::heading(&columns[*at], false)));
            self.facts.push(("all zero", headings.join(", ")));
        }
    }

    fn lay_out(&self, state: &ScreenState, area: Rect) -> DetailsLayout {
        let fact_lines = (self.facts.len() as u16).min(area.height / 3);
        let height = area.height.saturating_sub(1 + fact_lines);
        let task_lines = match &self.tasks {
            Some(tasks) if height >= 16 => {
                // The frame and the headings take three lines.
                let wanted = u16::try_from(tasks.len().max(1) + 3).unwrap_or(u16::MAX);
                wanted.min(height / 3)
            }
            _ => 0,
        };
        let parts = [
            Constraint::Length(1),
            Constraint::Length(fact_lines),
            Constraint::Fill(1),
            Constraint::Length(task_lines),
        ];
        let [title, facts, charts, tasks] = Layout::vertical(parts).areas(area);

        let columns = Vec::from_iter(self.charted.iter().map(|at| &state.columns.all()[*at]));
        let max_across = usize::from(charts.width / MIN_CHART_WIDTH).clamp(1, MAX_CHARTS_ACROSS);
        let across = columns.len().div_ceil(columns.len().div_ceil(max_across));
        let text_width = (charts.width / across as u16).saturating_sub(4);
        let lines = columns
            .iter()
            .map(|it| self.breakdown(state, it, text_width).len() as u16);
        let breakdown_lines = lines.max().unwrap_or(0).min(charts.height / 3);
        let fitting = usize::from(charts.height / (breakdown_lines + MIN_CHART_HEIGHT));
        let down = fitting.clamp(1, columns.len().div_ceil(across));
        DetailsLayout {
            title,
            facts,
            charts,
            tasks,
            across,
            down,
            breakdown_lines,
        }
    }

    /// The part of `charted` that is on screen.
    fn shown_charts(&self) -> Range<usize> {
        let columns = self.charted.len();
        let first = self.scroll.at * self.layout.across;
        let end = first + self.layout.down * self.layout.across;
        first.min(columns)..end.min(columns)
    }

    fn draw_title(&self, state: &ScreenState, canvas: &mut Canvas) {
        let (columns, shown) = (self.charted.len(), self.shown_charts());
        let mut area = padded(self.layout.title);
        if shown.len() < columns {
            let extent = format!(" charts {}-{} of {columns} ↑↓", shown.start + 1, shown.end);
            canvas
                .line(cut_right(&mut area, width(&extent)), 0)
                .plain(&extent);
        }
        let mut pen = canvas.line(area, 0);
        let name = match self.identity.thread() {
            Some(_) => self.identity.name(),
            None => self.identity.label(),
        };
        pen.label(&name, pen.theme.tab)
            .skip(1)
            .dim(&subtitle(state, &self.identity).join(" · "));
        for ((heading, text), line) in self.facts.iter().zip(padded(self.layout.facts).rows()) {
            let mut pen = canvas.line(line, 0);
            pen.left(heading, HEADING_WIDTH, pen.theme.dim).plain(text);
        }
    }

    fn draw_chart(&self, state: &ScreenState, column: usize, canvas: &mut Canvas, area: Rect) {
        let quantity = &state.columns.all()[column];
        let mut inner = canvas.frame(area, &number::heading(quantity, false));
        self.draw_value(state, column, canvas, area);
        let below = padded(cut_bottom(&mut inner, self.layout.breakdown_lines));
        for (line, text) in self
            .breakdown(state, quantity, below.width)
            .iter()
            .enumerate()
        {
            canvas.line(below, line).dim(text);
        }

        let (timeline, values) = (&state.timeline, self.series.of(quantity));
        // The frame and the value axis take the rest of a chart's width.
        let ticks = self.layout.chart(0).width.saturating_sub(11).max(1);
        let values = &values[values.len().saturating_sub(ticks.into())..];
        inner.width = inner.width.saturating_sub(1);
        axis_chart(
            canvas,
            inner,
            &levels(values),
            &state.moments(),
            &|level| number::figure(level.into(), &quantity.unit),
            &|ticks| match ticks {
                0 => "now".to_owned(),
                _ => format!("-{}", phrase::duration(timeline.seconds_back(ticks))),
            },
        );
        let lengths = timeline
            .recent(values.len())
            .map(|tick| timeline.history().seconds(tick));
        if let Some(Summary {
            minimum,
            mean,
            maximum,
            ..
        }) = Summary::of(values, lengths)
        {
            let mut pen = canvas.bottom_edge(area);
            for (name, number) in [(" min ", minimum), (" mean ", mean), (" max ", maximum)] {
                pen.dim(name).plain(&number::figure(number, &quantity.unit));
            }
            pen.plain(" ");
        }
    }

    /// Writes a column's value, and its change against the baseline, on its chart's top edge.
    fn draw_value(&self, state: &ScreenState, column: usize, canvas: &mut Canvas, area: Rect) {
        let Some(table) = state.counts() else {
            return;
        };
        let (theme, quantity) = (canvas.theme, &state.columns.all()[column]);
        let row = self.row(table);
        let value = table.value(&row, quantity);
        let severity = ValueSeverity::of(value, quantity, &row, table);
        let total = if table.cumulative { "in total " } else { "" };
        let figure = format!("{total}{}", cell::marked(value, quantity));
        let compared = self.levels.get(column).filter(|_| row.ran());
        let change = compared.and_then(|it| cell::change(theme, *it, quantity));
        let change_width = change.as_ref().map_or(0, |(text, _)| width(text) + 1);
        let mut pen = canvas.top_edge(area);
        pen.leave(width(&figure) + 2 + change_width)
            .label(&figure, cell::style(theme, value, severity, theme.heading));
        if let Some((text, style)) = change {
            pen.text(&text, style).plain(" ");
        }
    }

    /// The formula and the counts that went into it, in lines of at most `room` cells.
    fn breakdown(&self, state: &ScreenState, quantity: &Quantity, room: u16) -> Vec<String> {
        let Some(table) = state.counts() else {
            return Vec::new();
        };
        let breakdown = table.column(quantity).breakdown(&self.row(table));
        let mut counts = Vec::new();
        for (input, count) in &breakdown.inputs {
            let unit = Unit::from(&input.event.unit);
            counts.push(format!(
                "{} {}",
                input.name,
                count_text(*count, &unit, room)
            ));
        }
        if quantity.uses_busy_seconds() {
            let busy = breakdown.context.busy_seconds.map(|seconds| seconds * 1e9);
            counts.push(format!(
                "busy {}",
                count_text(busy, &Unit::Nanoseconds, room)
            ));
        }
        let seconds = number::figure(breakdown.context.seconds * 1e9, &Unit::Nanoseconds);
        counts.push(format!("over {seconds}"));

        let mut lines = Vec::new();
        if let Some(formula) = phrase::formula_of_metric(quantity) {
            lines = wrap(&formula, room);
        }
        // Lines break between the counts, and never between a name and its figure.
        for count in &mut counts {
            *count = count.replace(' ', NO_BREAK_SPACE);
        }
        for line in wrap(&counts.join(", "), room) {
            lines.push(line.replace(NO_BREAK_SPACE, " "));
        }
        lines
    }
}

impl Page for DetailsPage {
    fn placement(&self) -> Placement {
        Placement::Tall
    }

    fn key_mode(&self) -> KeyMode {
        KeyMode::Table
    }

    fn hints(&self, _: &ScreenState) -> Vec<Hint> {
        let mut hints = vec![
            (Action::Back, "back"),
            (Action::Focus, "focus"),
            (Action::Functions, "functions"),
            (Action::Down, "more charts"),
            (Action::Pause, "pause"),
            (Action::Baseline, "baseline"),
            (Action::Totals, "totals"),
        ];
        hints.extend(HELP_AND_QUIT);
        hints
    }

    fn act(&mut self, action: Action, state: &mut ScreenState) -> Response {
        match action {
            Action::Back | Action::Open | Action::Details => Response::Close,
            Action::Functions => {
                state
                    .table
                    .show_functions(Some((&self.series.key, &self.identity)));
                Response::Close
            }
            Action::Focus => match state.table.focus(&self.identity) {
                Ok(()) => Response::Close,
                Err(refusal) => {
                    state.show_error(refusal);
                    Response::Done
                }
            },
            _ => Response::done_if(self.scroll.act(action)),
        }
    }

    fn settle(&mut self, state: &mut ScreenState, area: Rect) {
        self.update_facts(state, area);
        let columns = state.columns.all();
        if let Some(tasks) = &mut self.tasks {
            tasks.arrange(&state.timeline, &state.columns, Filter::default());
        }
        // As many ticks as the widest chart can show.
        self.series.update(&state.timeline, columns, area.width);
        self.choose_charts(state);
        self.layout = self.lay_out(state, area);
        let lines_of_charts = self.charted.len().div_ceil(self.layout.across);
        self.scroll.fit_page(lines_of_charts, self.layout.down);
        if let Some(tasks) = &mut self.tasks {
            let layout = TableLayout::new(state, tasks, TableRole::Parts, self.layout.tasks);
            let charted = &columns[state.charted_column()];
            tasks.fit(&state.timeline, layout.lines, charted, layout.sparkline);
        }
        let rows = Vec::from_iter(state.counts().map(|table| self.row(table)));
        self.levels = state
            .compare(&rows)
            .into_values()
            .next()
            .unwrap_or_default();
    }

    fn draw(&self, state: &ScreenState, canvas: &mut Canvas, _: Rect) {
        self.draw_title(state, canvas);
        for (index, column) in self.charted[self.shown_charts()].iter().enumerate() {
            self.draw_chart(state, *column, canvas, self.layout.chart(index));
        }
        let area = self.layout.tasks;
        if let Some(rows) = &self.tasks
            && area.height > 0
        {
            canvas.frame(
                area,
                &format!("{} ({})", rows.grouping.by.kind().plural, rows.len()),
            );
            let layout = &TableLayout::new(state, rows, TableRole::Parts, area);
            let levels = &RowLevels::default();
            TableWidget {
                state,
                rows,
                layout,
                levels,
            }
            .draw(canvas, area);
        }
    }

    fn add_to_demand(&self, demand: &mut Demand) {
        if let Some(tasks) = &self.tasks {
            tasks.grouping.add_to_demand(demand);
        }
    }
}

/// What the title says about a row, after its name.
fn subtitle(state: &ScreenState, identity: &Identity) -> Vec<String> {
    let mut facts = Vec::new();
    match identity {
        Identity::Thread(thread) => facts.push(format!(
            "thread {} of {}",
            thread.tid,
            thread.process.label()
        )),
        Identity::Cgroup(path) => facts.push(path.to_string()),
        Identity::Cpu(cpu) => facts.push(format!(
            "core {} · socket {} · node {}",
            cpu.core, cpu.socket, cpu.node
        )),
        Identity::EndedChildren(parent) => facts.push(format!(
            "what the children of PID {} did between the last tick and their end",
            parent.pid
        )),
        Identity::Special(row) => facts.push(meaning(*row).to_owned()),
        Identity::Process(_)
        | Identity::Name { .. }
        | Identity::Core { .. }
        | Identity::Socket(_)
        | Identity::Function(_)
        | Identity::Node(_) => {}
    }
    if let Some(process) = identity.process() {
        facts.push(format!("PID {}", process.pid));
        facts.extend(process.user.as_deref().map(str::to_owned));
        facts.push(
            state
                .run
                .local_time(process.started, "started %b %-d %H:%M:%S"),
        );
    }
    facts
}

fn meaning(row: SpecialRow) -> &'static str {
    match row {
        SpecialRow::Idle => "the idle loop, and the interrupts that it served",
        SpecialRow::Unattributed => "counts whose task is not known for certain",
        SpecialRow::ShortLived => "threads and children that got no row",
        SpecialRow::Total => "all rows together",
    }
}

/// A count with its mark and coverage. It has every digit if a line has `room` for that.
fn count_text(value: Value, unit: &Unit, room: u16) -> String {
    let mut text = match value.number() {
        Some(count) if *unit == Unit::None && room >= 60 => {
            marks::with_bound(value, number::grouped(count, 0))
        }
        _ => number::cell(value, unit),
    };
    text.extend(marks::mark(value));
    if let Some(share) = value.multiplexed_coverage() {
        text += &format!(" ({:.0}% counted)", marks::percent_covered(share));
    }
    text
}
