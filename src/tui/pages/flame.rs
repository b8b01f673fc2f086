//! A flame graph of the sort column's event, with callers above their callees.

use std::sync::Arc;

use ratatui::{layout::Rect, style::Modifier};

use super::{
    function::{FunctionPage, count_calls},
    page::{HELP_AND_QUIT, Page, Placement, Response},
    prompt::PromptPage,
};
use crate::{
    model::{CallTree, function_mentions},
    registry::Unit,
    report::number,
    source::{Demand, Function, SampleDetail},
    tui::{
        canvas::{Canvas, cut_bottom, inside, padded},
        keymap::{Action, KeyMode},
        state::{Click, InputLine, RecentStacks, ScreenState},
        widgets::{footer::Hint, phrase},
    },
};

/// The functions from the outermost frame to some other.
type CallPath = Vec<Arc<Function>>;

/// The flame graph of the main table's tasks.
#[derive(Default)]
pub(super) struct FlamePage {
    recent: RecentStacks,
    tree: CallTree,
    /// The frame that has the whole width.
    zoom: CallPath,
    /// It begins with `zoom`.
    selected: CallPath,
    /// The frames that are at least a cell wide, each caller before its callees.
    frames: Vec<FlameFrame>,
}

/// One frame's place in the graph.
struct FlameFrame {
    path: CallPath,
    left: u16,
    width: u16,
    count: f64,
}

impl FlamePage {
    /// Adds a frame that reaches from `left` for `width` cells, and its callees.
    fn lay_out(
        frames: &mut Vec<FlameFrame>,
        path: &mut CallPath,
        tree: &CallTree,
        mut left: f64,
        width: f64,
    ) {
        let (first, end) = (left.round() as u16, (left + width).round() as u16);
        if end == first {
            return;
        }
        frames.push(FlameFrame {
            path: path.clone(),
            left: first,
            width: end - first,
            count: tree.count,
        });
        for (function, callee) in &tree.callees {
            let part = width * callee.count / tree.count;
            path.push(function.clone());
            Self::lay_out(frames, path, callee, left, part);
            path.pop();
            left += part;
        }
    }

    fn frame(&self, path: &[Arc<Function>]) -> Option<&FlameFrame> {
        self.frames.iter().find(|it| it.path == path)
    }

    /// The frame next to the selected one.
    fn neighbour(&self, direction: Action) -> Option<&FlameFrame> {
        let (path, left) = (&self.selected, self.frame(&self.selected)?.left);
        let mut level = self.frames.iter().filter(|it| it.path.len() == path.len());
        match direction {
            Action::Up => self.frame(path.split_last()?.1),
            Action::Left => level.rfind(|it| it.left < left),
            Action::Right => level.find(|it| it.left > left),
            _ => {
                let callees = self
                    .frames
                    .iter()
                    .filter(|it| it.path.len() == path.len() + 1 && it.path.starts_with(path));
                callees.max_by_key(|it| it.width)
            }
        }
    }

    fn share(&self, count: f64) -> String {
        number::figure(count / self.tree.count, &Unit::Ratio)
    }

    fn draw_frames(&self, search: &str, canvas: &mut Canvas, area: Rect) {
        let theme = canvas.theme;
        let depth = |path: &CallPath| path.len() - self.zoom.len();
        // The selected frame's callees stay in sight.
        let hidden = (depth(&self.selected) + usize::from(area.height / 3) + 1)
            .saturating_sub(area.height.into());
        for (at, frame) in self.frames.iter().enumerate() {
            let Some(line) = depth(&frame.path).checked_sub(hidden) else {
                continue;
            };
            let function = frame.path.last();
            let style = match function {
                _ if frame.path == self.selected => theme.heading,
                Some(it) if !search.is_empty() && function_mentions(it, search) => theme.warning,
                Some(_) if !search.is_empty() => theme.dim,
                Some(it) if it.is_in_kernel() => theme.kernel,
                Some(_) | None => theme.user,
            };
            let style = style.add_modifier(Modifier::REVERSED);
            let mut pen = canvas.line(area, line);
            let start = pen.skip(frame.left).position();
            let label = function.map_or("all".into(), |it| it.label());
            // The last cell parts it from the next.
            let cells = (frame.width - 1).max(1);
            pen.clipped(if cells < 3 { "" } else { &label }, cells, style);
            let rest = cells.saturating_sub(pen.position().x - start.x);
            pen.repeat(' ', rest, style)
                .zone_from(start, Click::Line(at));
        }
    }

    fn draw_selection(&self, canvas: &mut Canvas, area: Rect) {
        let Some(frame) = self.frame(&self.selected) else {
            return;
        };
        let mut pen = canvas.line(area, 0);
        let style = pen.theme.heading;
        pen.text(&self.share(frame.count), style).skip(2);
        match frame.path.last() {
            Some(function) => pen.plain(&function.label()).skip(2).dim(&function.object),
            None => pen.plain("all"),
        };
    }
}

impl Page for FlamePage {
    fn placement(&self) -> Placement {
        Placement::Tall
    }

    fn key_mode(&self) -> KeyMode {
        KeyMode::Table
    }

    fn hints(&self, _: &ScreenState) -> Vec<Hint> {
        let mut hints = vec![
            (Action::Back, "back"),
            (Action::Up, ""),
            (Action::Down, "move"),
            (Action::Open, "zoom"),
            (Action::Filter, "search"),
            (Action::SortLeft, ""),
            (Action::SortRight, "event"),
            (Action::Details, "details"),
            (Action::Pause, "pause"),
        ];
        hints.extend(HELP_AND_QUIT);
        hints
    }

    fn act(&mut self, action: Action, state: &mut ScreenState) -> Response {
        match (action, self.selected.last()) {
            (Action::Up | Action::Down | Action::Left | Action::Right, _) => {
                if let Some(frame) = self.neighbour(action) {
                    self.selected = frame.path.clone();
                } else if action == Action::Up && self.zoom.pop().is_some() {
                    self.selected.pop();
                }
            }
            (Action::Open, _) => self.zoom = self.selected.clone(),
            (Action::Back, _) if !state.table.filter.text().is_empty() => {
                state.table.filter = InputLine::default()
            }
            (Action::Back, _) if !self.zoom.is_empty() => self.zoom.clear(),
            (Action::Back | Action::FlameGraph, _) => return Response::Close,
            (Action::Filter, _) => return Response::dialogue(PromptPage::Filter),
            (Action::Details, Some(function)) => {
                return Response::Enter(Box::new(FunctionPage::new(function.clone())));
            }
            (Action::CountCalls, Some(function)) => count_calls(function, state),
            _ => return Response::Ignored,
        }
        Response::Done
    }

    fn settle(&mut self, state: &mut ScreenState, area: Rect) {
        if self.recent.update(state) {
            self.tree = CallTree::of(&self.recent.stacks);
        }
        self.frames.clear();
        if self.tree.count <= 0.0 {
            return;
        }
        while self.tree.at(&self.zoom).is_none() {
            self.zoom.pop();
        }
        if let Some(tree) = self.tree.at(&self.zoom) {
            let width = inside(area).width.into();
            Self::lay_out(&mut self.frames, &mut self.zoom.clone(), tree, 0.0, width);
        }
        while self.selected.len() > self.zoom.len() && self.frame(&self.selected).is_none() {
            self.selected.pop();
        }
    }

    fn draw(&self, state: &ScreenState, canvas: &mut Canvas, area: Rect) {
        let theme = canvas.theme;
        let subject = state
            .table
            .path()
            .last()
            .map_or(String::new(), |it| format!(" in {it}"));
        let mut inner = canvas.frame(
            area,
            &format!("flame graph of {}{subject}", self.recent.event),
        );
        if self.frames.is_empty() {
            return canvas.paragraph(&mut padded(inner), &self.recent.why_empty(state), theme.dim);
        }
        self.draw_selection(canvas, padded(cut_bottom(&mut inner, 1)));
        let search = state.table.filter.text().trim().to_lowercase();
        self.draw_frames(&search, canvas, inner);
        let mut pen = canvas.bottom_edge(area);
        pen.label(
            &format!("last {}, sampled", phrase::duration(self.recent.seconds)),
            theme.dim,
        );
        if !search.is_empty() {
            let found = self.share(self.tree.count_of(&|it| function_mentions(it, &search)));
            pen.skip(1)
                .label(&format!("{search}: {found}"), theme.warning);
        }
    }

    fn click(&mut self, position: usize, _: &mut ScreenState) {
        if let Some(frame) = self.frames.get(position) {
            if frame.path == self.selected {
                self.zoom = frame.path.clone();
            }
            self.selected = frame.path.clone();
        }
    }

    fn add_to_demand(&self, demand: &mut Demand) {
        demand.raise_detail(SampleDetail::Callers);
    }
}
