//! A function's details: its callers, its callees and its hottest source lines.

use std::sync::Arc;

use ratatui::{
    layout::{Constraint, Layout, Rect},
    style::Style,
};

use super::page::{HELP_AND_QUIT, Page, Placement, Response};
use crate::{
    model::FunctionCalls,
    registry::Unit,
    report::number,
    source::{Demand, Function, SampleDetail},
    tui::{
        canvas::{Canvas, cut_top, inside, padded, width},
        keymap::{Action, KeyMode},
        state::{Click, Cursor, LookupQuery, RecentStacks, ScreenState},
        widgets::{footer::Hint, phrase},
    },
};

const BAR_WIDTH: u16 = 10;

/// The details of one function. Enter goes on to the selected caller or callee.
pub(super) struct FunctionPage {
    function: Arc<Function>,
    recent: RecentStacks,
    calls: FunctionCalls,
    /// It moves through the callers, and then the callees.
    cursor: Cursor,
}

/// A function's uprobes, with those of the overloads that were sampled after it was named.
fn all_uprobes(function: &Function, state: &ScreenState) -> Vec<String> {
    const TICKS: usize = 10;
    let mut uprobes = function.uprobes.clone();
    let (timeline, grouping) = (&state.timeline, &state.table.rows.grouping);
    for number in timeline.recent(TICKS) {
        let Some(profile) = timeline
            .history()
            .tick(number, grouping)
            .and_then(|it| it.profile)
        else {
            continue;
        };
        for frame in profile.stacks.iter().flat_map(|it| &it.stack.frames) {
            if **frame == *function && frame.uprobes.starts_with(&uprobes) {
                uprobes.clone_from(&frame.uprobes);
            }
        }
    }
    uprobes
}

/// Adds a function's calls as a column.
pub(super) fn count_calls(function: &Function, state: &mut ScreenState) {
    let (name, unit) = match &all_uprobes(function, state)[..] {
        [] if state.run.is_replay() => {
            return state.show_error("a recording has only the events that were counted");
        }
        [] => {
            return state.show_error(
                "calls can be counted only for a named function in a program or library on disk",
            );
        }
        [event] => (event.clone(), "calls"),
        overloads => (
            format!("('{}') / seconds", overloads.join("' + '")),
            "calls/s",
        ),
    };
    state.ask(LookupQuery::Column {
        name,
        label: format!("{} {unit}", function.label()),
    });
}

impl FunctionPage {
    pub fn new(function: Arc<Function>) -> Self {
        Self {
            function,
            recent: RecentStacks::default(),
            calls: FunctionCalls::default(),
            cursor: Cursor::default(),
        }
    }

    fn selected(&self) -> Option<&Arc<Function>> {
        let mut all = self.calls.callers.iter().chain(&self.calls.callees);
        all.nth(self.cursor.at).map(|(function, _)| function)
    }

    fn draw_title(&self, state: &ScreenState, canvas: &mut Canvas, area: Rect) {
        let mut pen = canvas.line(area, 0);
        let style = pen.theme.tab;
        pen.label(&self.function.label(), style)
            .skip(1)
            .dim(&self.function.object);
        let mut pen = canvas.line(area, 1);
        if self.calls.all == 0.0 {
            pen.dim(&self.recent.why_empty(state));
            return;
        }
        let [own, inclusive] =
            [self.calls.own, self.calls.inclusive].map(|it| percent(it / self.calls.all));
        let (event, duration) = (&self.recent.event, phrase::duration(self.recent.seconds));
        pen.plain(&format!(
            "{own} of {event} in itself, {inclusive} with its callees"
        ))
        .dim(&format!(" · last {duration} · sampled"));
    }

    /// Draws callers or callees, of which the first has this position under the cursor.
    fn draw_functions(
        &self,
        list: &[(Arc<Function>, f64)],
        first: usize,
        canvas: &mut Canvas,
        area: Rect,
    ) {
        let selected = self
            .cursor
            .at
            .checked_sub(first)
            .filter(|at| *at < list.len());
        let hidden = (selected.unwrap_or(0) + 1).saturating_sub(area.height.into());
        for ((at, (function, count)), line) in list.iter().enumerate().skip(hidden).zip(area.rows())
        {
            draw_share(
                canvas,
                line,
                count / self.calls.inclusive,
                &function.label(),
                &function.object,
            );
            canvas.zones.push((line, Click::Line(first + at)));
            if Some(at) == selected {
                canvas.highlight(line, canvas.theme.selected);
            }
        }
    }

    fn draw_lines(&self, canvas: &mut Canvas, area: Rect) {
        if self.calls.lines.is_empty() && self.calls.own > 0.0 {
            let why = if self.function.is_in_kernel() {
                "The kernel's source lines are not read."
            } else if self.recent.has_lines {
                "It has no line table. Build it with -g, or install its -dbgsym or -debuginfo package."
            } else {
                "These samples have no lines."
            };
            canvas.paragraph(&mut padded(area), why, canvas.theme.dim);
        }
        for ((place, count), line) in self.calls.lines.iter().zip(area.rows()) {
            let (folder, file) = place.rsplit_once('/').unwrap_or(("", place));
            draw_share(canvas, line, count / self.calls.own, file, folder);
        }
    }
}

fn percent(share: f64) -> String {
    number::figure(share, &Unit::Ratio)
}

fn draw_share(canvas: &mut Canvas, line: Rect, share: f64, name: &str, place: &str) {
    let theme = canvas.theme;
    let mut pen = canvas.line(padded(line), 0);
    pen.right(&percent(share), 7, Style::new()).skip(1);
    if pen.room() > width(name) + BAR_WIDTH || line.width >= 70 {
        let filled = ((share * f64::from(BAR_WIDTH)).round() as u16).min(BAR_WIDTH);
        pen.repeat('▄', filled, theme.graph(1.0))
            .skip(BAR_WIDTH - filled + 1);
    }
    pen.plain(name).skip(2).dim(place);
}

impl Page for FunctionPage {
    fn placement(&self) -> Placement {
        Placement::Tall
    }

    fn key_mode(&self) -> KeyMode {
        KeyMode::Table
    }

    fn hints(&self, _: &ScreenState) -> Vec<Hint> {
        let mut hints = vec![
            (Action::Back, "back"),
            (Action::Open, "go to it"),
            (Action::SortLeft, ""),
            (Action::SortRight, "event"),
            (Action::CountCalls, "count calls"),
            (Action::Pause, "pause"),
        ];
        hints.extend(HELP_AND_QUIT);
        hints
    }

    fn act(&mut self, action: Action, state: &mut ScreenState) -> Response {
        match (action, self.selected()) {
            (Action::Back | Action::Details, _) => Response::Close,
            (Action::Open, Some(next)) => Response::Enter(Box::new(Self::new(next.clone()))),
            (Action::CountCalls, _) => {
                count_calls(&self.function, state);
                Response::Done
            }
            _ => Response::done_if(self.cursor.act(action)),
        }
    }

    fn settle(&mut self, state: &mut ScreenState, area: Rect) {
        if self.recent.update(state) {
            self.calls = FunctionCalls::of(&self.function, &self.recent.stacks);
        }
        let length = self.calls.callers.len() + self.calls.callees.len();
        self.cursor.fit(length, (area.height / 2).into());
    }

    fn draw(&self, state: &ScreenState, canvas: &mut Canvas, mut area: Rect) {
        self.draw_title(state, canvas, padded(cut_top(&mut area, 2)));
        let [functions, lines] = Layout::vertical([Constraint::Fill(1); 2]).areas(area);
        let [callers, callees] = Layout::horizontal([Constraint::Fill(1); 2]).areas(functions);
        canvas.frame(callers, "called from");
        self.draw_functions(&self.calls.callers, 0, canvas, inside(callers));
        canvas.frame(callees, "calls");
        self.draw_functions(
            &self.calls.callees,
            self.calls.callers.len(),
            canvas,
            inside(callees),
        );
        canvas.frame(lines, "its own lines");
        self.draw_lines(canvas, inside(lines));
    }

    fn click(&mut self, position: usize, _: &mut ScreenState) {
        self.cursor.at = position;
    }

    fn add_to_demand(&self, demand: &mut Demand) {
        demand.raise_detail(SampleDetail::Line);
    }
}
