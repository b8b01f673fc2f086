//! A marked range of a recording: who was on top in it, and who changed most.

use std::{ops::Range, time::Duration};

use ratatui::{
    layout::{Constraint, Layout, Rect},
    style::Style,
};

use super::page::{HELP_AND_QUIT, Page, Placement, Response};
use crate::{
    model::{Change, Filter, Grouping, Identity, MeasuredMean, Row, Sort, SortBy, Table, is_rate},
    registry::Quantity,
    report::number,
    tui::{
        canvas::{Canvas, cut_top, padded},
        keymap::{Action, KeyMode},
        state::{Effect, RangeProgress, RangeSums, ScreenState},
        widgets::{ValueSeverity, cell, footer::Hint, phrase},
    },
    value::{Absence, Value},
};

const FIGURE_WIDTH: u16 = 12;
const MAX_NAME_WIDTH: u16 = 48;

/// The page that the second `a` opens.
pub(super) struct RangePage {
    ticks: Range<usize>,
    /// What the sums were asked for.
    grouping: Option<Grouping>,
    on_top: Vec<RangeLine>,
    changed: Vec<RangeLine>,
}

/// One row's values in the range and beside it.
struct RangeLine {
    name: String,
    within: Value,
    beside: Value,
}

impl RangeLine {
    fn of(row: &Row, sums: &RangeSums, quantity: &Quantity) -> Self {
        let value_in = |table: &Table| table.value(&table.counts_or_zeros(&row.key), quantity);
        Self {
            name: name_of(&row.identity),
            within: value_in(&sums.range),
            beside: sums
                .beside
                .as_ref()
                .map_or(Value::Absent(Absence::Undefined), value_in),
        }
    }

    fn change(&self) -> Option<Change> {
        let [beside, within] =
            [self.beside, self.within].map(|it| it.number().map(MeasuredMean::single));
        Some(Change::between(beside?, within?))
    }
}

impl RangePage {
    pub fn open(ticks: Range<usize>, state: &mut ScreenState) -> Self {
        state.incident.marked = Some(ticks.clone());
        Self {
            ticks,
            grouping: None,
            on_top: Vec::new(),
            changed: Vec::new(),
        }
    }

    /// Where the ticks lie that the range is compared with.
    fn side(&self) -> &'static str {
        if self.ticks.start == 0 {
            "after"
        } else {
            "before"
        }
    }

    /// Finds the first rows of both lists.
    fn rank(&mut self, sums: &RangeSums, state: &ScreenState, most: usize) {
        let (columns, at) = (state.columns.all(), state.charted_column());
        let filter = Filter {
            idle: false,
            ..state.table.row_filter(&state.timeline, &state.columns)
        };
        let sort = Some(state.columns.sort(sums.range.by)).filter(|it| it.by == SortBy::Column(at));
        let sort = sort.unwrap_or(Sort::natural(SortBy::Column(at)));
        let rows_of = |table| ranked(table, &filter, sort, columns);
        let line = |row| RangeLine::of(row, sums, &columns[at]);
        let within = rows_of(&sums.range);
        self.on_top = [&sums.range.total]
            .into_iter()
            .chain(within.iter().copied())
            .take(most)
            .map(line)
            .collect();
        let mut gone = sums.beside.as_ref().map(rows_of).unwrap_or_default();
        gone.retain(|row| sums.range.row(&row.key).is_none_or(|it| !it.ran()));
        let size = |line: &RangeLine| line.change().map_or(0.0, |it| it.difference.abs());
        self.changed = within
            .into_iter()
            .chain(gone)
            .map(line)
            .filter(|it| size(it) > 0.0)
            .collect();
        self.changed.sort_by(|a, b| size(b).total_cmp(&size(a)));
        self.changed.truncate(most);
    }

    fn draw_list(
        &self,
        lines: &[RangeLine],
        sums: &RangeSums,
        quantity: &Quantity,
        canvas: &mut Canvas,
        area: Rect,
    ) {
        let theme = canvas.theme;
        let mut area = padded(area);
        let has_total = is_rate(quantity);
        let figures = FIGURE_WIDTH * (3 + u16::from(has_total));
        let name_width = area.width.saturating_sub(figures).min(MAX_NAME_WIDTH);
        let mut pen = canvas.line(cut_top(&mut area, 1), 0);
        pen.skip(name_width);
        let beside = format!("{} ", self.side());
        let headings = ["in range ", &beside, "change ", "total "];
        for heading in &headings[..3 + usize::from(has_total)] {
            pen.right(heading, FIGURE_WIDTH, theme.dim);
        }
        for (line, place) in lines.iter().zip(area.rows()) {
            let mut pen = canvas.line(place, 0);
            let figure = |pen: &mut _, value| {
                cell::value(
                    pen,
                    value,
                    quantity,
                    ValueSeverity::Normal,
                    FIGURE_WIDTH,
                    Style::new(),
                );
            };
            pen.left(&line.name, name_width, Style::new());
            figure(&mut pen, line.within);
            figure(&mut pen, line.beside);
            let change = line
                .change()
                .map(|it| number::change(it, number::ChangeFormat::Short));
            pen.right(&change.unwrap_or_default(), FIGURE_WIDTH - 1, theme.accent)
                .skip(1);
            if has_total {
                figure(&mut pen, line.within.map(|rate| rate * sums.range.seconds));
            }
        }
    }
}

impl Page for RangePage {
    fn placement(&self) -> Placement {
        Placement::Tall
    }

    fn key_mode(&self) -> KeyMode {
        KeyMode::Table
    }

    fn hints(&self, _: &ScreenState) -> Vec<Hint> {
        let mut hints = vec![
            (Action::Back, "back"),
            (Action::SortLeft, ""),
            (Action::SortRight, "column"),
            (Action::NewFormula, "formula"),
        ];
        hints.extend(HELP_AND_QUIT);
        hints
    }

    fn act(&mut self, action: Action, state: &mut ScreenState) -> Response {
        if !matches!(action, Action::Back | Action::MarkRange) {
            return Response::Ignored;
        }
        state.incident.marked = None;
        Response::Close
    }

    fn settle(&mut self, state: &mut ScreenState, area: Rect) {
        let grouping = state.table.rows.grouping.clone();
        if self.grouping.replace(grouping.clone()).as_ref() != Some(&grouping) {
            state.incident.sums = RangeProgress::Starting;
            state.request(Effect::SumRange(self.ticks.clone(), grouping));
        }
        if let RangeProgress::Done(Some(sums)) = &state.incident.sums {
            self.rank(sums, state, area.height.into());
        }
    }

    fn draw(&self, state: &ScreenState, canvas: &mut Canvas, mut area: Rect) {
        let sums = match &state.incident.sums {
            RangeProgress::Done(Some(sums)) => sums,
            unfinished => {
                let text = match unfinished {
                    RangeProgress::Percent(percent) => format!("reading the range: {percent}%"),
                    RangeProgress::Starting => "reading the range…".to_owned(),
                    RangeProgress::Done(_) => {
                        "The range has no totals for these rows. Those of a tab have them."
                            .to_owned()
                    }
                };
                let inner = canvas.frame(area, "range");
                canvas.line(padded(inner), 0).dim(&text);
                return;
            }
        };
        let (range, quantity) = (&sums.range, &state.columns.all()[state.charted_column()]);
        let length = Duration::try_from_secs_f64(range.seconds).unwrap_or_default();
        let start = range.time.checked_sub(length).unwrap_or(range.time);
        let [start, end] = [start, range.time].map(|it| state.run.local_time(it, "%H:%M:%S"));
        let mut about = format!("{start} to {end} · {}", phrase::duration(range.seconds));
        if let Some(beside) = &sums.beside {
            let side = self.side();
            about += &format!(
                " · compared with the {} {side} it",
                phrase::duration(beside.seconds)
            );
        }
        let mut pen = canvas.line(padded(cut_top(&mut area, 1)), 0);
        pen.label("range", pen.theme.tab).skip(1).dim(&about);

        let heading = number::heading(quantity, false);
        let [upper, lower] = Layout::vertical([Constraint::Fill(1); 2]).areas(area);
        for (title, lines, area) in [
            ("on top", &self.on_top, upper),
            ("changed most", &self.changed, lower),
        ] {
            let inner = canvas.frame(area, &format!("{title}: {heading}"));
            self.draw_list(lines, sums, quantity, canvas, inner);
        }
    }
}

fn ranked<'a>(table: &'a Table, filter: &Filter, sort: Sort, columns: &[Quantity]) -> Vec<&'a Row> {
    let order = table.select(filter, sort, columns);
    order.into_iter().map(|at| &table.rows[at]).collect()
}

fn name_of(identity: &Identity) -> String {
    match (identity.special_label(), identity.task()) {
        (Some(label), _) => label.into(),
        (None, Some((_, tid))) => format!("{} {tid}", identity.label()),
        (None, None) => identity.name().into(),
    }
}
