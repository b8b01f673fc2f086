//! Why a row is slow: its findings, and the tree of time and of the pipeline that they come from.

use ratatui::{layout::Rect, style::Style};
use rustc_hash::FxHashMap;

use super::page::{HELP_AND_QUIT, Page, Placement, Response};
use crate::{
    explain::{ExplainedRow, Explanation, RowFinding, Schedule, percent},
    model::{By, Grouping, Identity, RowKey, SpecialRow},
    report::{explain::phrases, marks},
    source::{Demand, EventSet},
    tui::{
        canvas::{Canvas, Pen, cut_bottom, cut_left, cut_top, padded, width, wrap},
        keymap::{Action, KeyMode},
        state::{Click, Cursor, LookupAnswer, LookupQuery, RecentExplanation, ScreenState},
        widgets::{Scale, cell, footer::Hint, levels, phrase, sparkline},
    },
};

/// Until each wanted node has had a turn, ticks are no longer than this.
const MAX_TICK_OF_DESCENT: std::time::Duration = std::time::Duration::from_millis(300);
const CHARTED_TICKS: usize = 60;
const HEADING_WIDTH: u16 = 10;
const BAR_WIDTH: u16 = 20;
/// The lines under the tree, where the screen is tall enough and where it is not.
const DETAIL_LINES: (u16, u16) = (9, 5);

/// The page of `w`.
pub(super) struct WhyPage {
    row: ExplainedRow,
    grouping: Grouping,
    /// None until the tree has been looked up.
    recent: Option<RecentExplanation>,
    schedule: Schedule,
    /// The events of time, which the table may lack.
    time_events: Vec<EventSet>,
    /// The nodes that the user has unfolded or folded. The others are unfolded if they pass.
    chosen: FxHashMap<usize, bool>,
    /// The nodes on the lines of the tree.
    lines: Vec<usize>,
    cursor: Cursor,
    /// The node that the user has selected. Until then it is the first finding.
    selected: Option<usize>,
}

impl WhyPage {
    /// The page for the table's selected row. For a function, or none, that is all the table's tasks.
    pub fn open(state: &mut ScreenState) -> Self {
        let rows = &state.table.rows;
        let selected = rows
            .selected()
            .and_then(|row| Some((row, By::of(&row.key)?)));
        let selected = selected.filter(|(row, by)| *by != By::Function && !row.key.is_special());
        let (row, within) = match selected {
            Some((row, by)) => (
                ExplainedRow::new(by, row.identity.clone()),
                Some(row.key.clone()),
            ),
            None => {
                let total = ExplainedRow::new(By::Process, Identity::Special(SpecialRow::Total));
                let name = state
                    .table
                    .path()
                    .last()
                    .map_or("Everything", |it| it)
                    .to_owned();
                (ExplainedRow { name, ..total }, rows.grouping.within.clone())
            }
        };
        let grouping = Grouping {
            by: By::Thread,
            within,
            ..rows.grouping.clone()
        };
        state.ask(LookupQuery::Tree);
        Self {
            row,
            grouping,
            recent: None,
            schedule: Schedule::default(),
            time_events: state
                .columns
                .time_spent
                .iter()
                .map(|it| it.events())
                .collect(),
            chosen: FxHashMap::default(),
            lines: Vec::new(),
            cursor: Cursor::default(),
            selected: None,
        }
    }

    fn shown(&self) -> Option<(&RecentExplanation, &Explanation)> {
        let recent = self.recent.as_ref()?;
        Some((recent, recent.explanation.as_ref()?))
    }

    fn is_unfolded(&self, node: usize) -> bool {
        let passes = self.shown().is_some_and(|(_, it)| it.passes[node]);
        self.chosen.get(&node).copied().unwrap_or(passes)
    }

    /// Folds or unfolds the selected node. To fold one with nothing to fold goes to its parent.
    fn set_unfolded(&mut self, node: usize, is_unfolded: bool) {
        let Some(recent) = &self.recent else {
            return;
        };
        let has_children = recent.tree.children(Some(node)).next().is_some();
        self.selected = Some(node);
        let can_fold = has_children && self.is_unfolded(node);
        if !is_unfolded && !can_fold {
            self.selected = recent.tree.nodes[node].parent.or(self.selected);
        } else if has_children {
            self.chosen.insert(node, is_unfolded);
        }
    }

    fn add_column(&self, node: usize, state: &mut ScreenState) {
        match self.recent.as_ref().and_then(|it| it.tree.column(node)) {
            Some(quantity) => {
                state.columns.put(quantity.clone(), None);
                state.show_message(format!(
                    "added the column {}; Esc goes back to the table",
                    quantity.name
                ));
            }
            None => state.show_error("no metric shows this node"),
        }
    }

    /// The areas of the first finding's sentence, of the tree's frame, and of the details.
    fn areas(&self, mut area: Rect) -> [Rect; 3] {
        let sentence = cut_top(&mut area, 2);
        let lines = if area.height >= 28 {
            DETAIL_LINES.0
        } else {
            DETAIL_LINES.1
        };
        let lines = lines.min(area.height / 2);
        let spare = area.height.saturating_sub(self.lines.len() as u16 + 2);
        let details = cut_bottom(&mut area, lines.max(spare));
        [padded(sentence), area, padded(details)]
    }

    fn write_node(&self, pen: &mut Pen, at: usize, labels: u16) {
        let Some((recent, explanation)) = self.shown() else {
            return;
        };
        let (theme, tree, share) = (pen.theme, &recent.tree, explanation.shares[at]);
        let is_finding = explanation.findings.iter().any(|it| it.node == at);
        let sign = match (tree.children(Some(at)).next(), self.is_unfolded(at)) {
            (None, _) => ' ',
            (Some(_), true) => '-',
            (Some(_), false) => '+',
        };
        let style = if is_finding { theme.bad } else { Style::new() };
        let indent = 2 * (tree.with_ancestors(at).count() as u16 - 1);
        pen.skip(1 + indent).symbol(sign, theme.dim).skip(1);
        pen.left(&tree.nodes[at].label, labels.saturating_sub(indent), style);
        let is_faint = share.number().is_none_or(|it| it < 0.005);
        cell::mark(
            pen.right(
                &phrases::share(share),
                8,
                if is_faint { theme.dim } else { style },
            ),
            share,
        );
        let cells = BAR_WIDTH.min(pen.room() / 3);
        let filled =
            (share.number().unwrap_or(0.0).clamp(0.0, 1.0) * f64::from(cells)).round() as u16;
        pen.skip(1).repeat(
            '▄',
            filled,
            if is_finding {
                theme.bad
            } else {
                theme.graph(1.0)
            },
        );
        pen.skip(1)
            .symbol(if is_finding { '←' } else { ' ' }, style)
            .skip(cells - filled + 1);
        let cells = pen.room().saturating_sub(1).min(CHARTED_TICKS as u16);
        sparkline(pen, &levels(&recent.series(at)), cells, Scale::UNIT);
    }

    /// The selected node's finding, or else the largest under it.
    fn finding(&self, node: usize) -> Option<&RowFinding> {
        let (recent, explanation) = self.shown()?;
        let mut findings = explanation.findings.iter();
        findings.find(|it| {
            recent
                .tree
                .with_ancestors(it.node)
                .any(|above| above == node)
        })
    }

    /// What stands under the tree, with its headings.
    fn details(&self) -> Vec<(&'static str, String)> {
        let (Some((recent, explanation)), Some(&at)) =
            (self.shown(), self.lines.get(self.cursor.at))
        else {
            return Vec::new();
        };
        let mut parts = Vec::new();
        if let Some(finding) = self.finding(at) {
            if finding.summary != explanation.summary {
                parts.push(("finding", finding.summary.clone()));
            }
            parts.extend(phrases::parts(finding, &recent.tree));
        } else {
            let node = &recent.tree.nodes[at];
            parts.extend(phrases::functions(&explanation.hottest).map(|it| ("runs in", it)));
            parts.extend(node.threshold.map(|it| {
                (
                    "finding",
                    format!("{} is one above {}", node.label, percent(it)),
                )
            }));
            let column = recent.tree.column(at);
            parts.extend(column.map(|it| ("column", format!("{}: {}", it.name, it.description))));
        }
        parts.extend(
            recent
                .window
                .unseen(&recent.tree)
                .into_iter()
                .map(|it| ("not seen", it)),
        );
        parts
    }

    fn draw_edge(&self, recent: &RecentExplanation, explanation: &Explanation, pen: &mut Pen) {
        let mut words = vec![format!("last {}", phrase::duration(recent.window.seconds))];
        if explanation.threads >= 1.05 {
            words.push(format!(
                "time is that of {:.1} active threads",
                explanation.threads
            ));
        }
        let mut legend = marks::MarkLegend::default();
        self.lines
            .iter()
            .for_each(|at| legend.add(explanation.shares[*at]));
        words.extend(legend.marks(marks::LegendLength::Brief, |it| format!("counted {it}%")));
        pen.label(&words.join(" · "), pen.theme.dim);
    }
}

impl Page for WhyPage {
    fn placement(&self) -> Placement {
        Placement::Full
    }

    fn key_mode(&self) -> KeyMode {
        KeyMode::Table
    }

    fn hints(&self, _: &ScreenState) -> Vec<Hint> {
        let mut hints = vec![
            (Action::Back, "back"),
            (Action::Left, "fold"),
            (Action::Right, "unfold"),
            (Action::Open, "add as a column"),
            (Action::Pause, "pause"),
        ];
        hints.extend(HELP_AND_QUIT);
        hints
    }

    fn act(&mut self, action: Action, state: &mut ScreenState) -> Response {
        match (action, self.lines.get(self.cursor.at).copied()) {
            (Action::Back | Action::Why, _) => return Response::Close,
            (Action::Open, Some(node)) => self.add_column(node, state),
            (Action::Left, Some(node)) => self.set_unfolded(node, false),
            (Action::Right, Some(node)) => self.set_unfolded(node, true),
            (Action::Fold, Some(node)) => self.set_unfolded(node, !self.is_unfolded(node)),
            _ if self.cursor.act(action) => self.selected = self.lines.get(self.cursor.at).copied(),
            _ => return Response::Ignored,
        }
        Response::Done
    }

    fn settle(&mut self, state: &mut ScreenState, area: Rect) {
        let Some(recent) = &mut self.recent else {
            return;
        };
        recent.update(&state.timeline, CHARTED_TICKS);
        let tree = recent.tree.clone();
        let mut schedule = Schedule::new(&tree);
        let mut first_finding = None;
        if let Some((_, explanation)) = self.shown() {
            schedule.add(&tree, explanation, &|at| self.is_unfolded(at));
            first_finding = explanation.findings.first().map(|it| it.node);
        }
        self.schedule = schedule;
        self.lines = tree.in_order(&|at| self.is_unfolded(at));
        // A node that has been folded away leaves the selection to the nearest above it.
        let wanted = self.selected.or(first_finding).unwrap_or(0);
        let line = tree
            .with_ancestors(wanted)
            .find_map(|node| self.lines.iter().position(|it| *it == node));
        self.cursor.at = line.unwrap_or(0);
        let [_, frame, _] = self.areas(area);
        self.cursor
            .fit(self.lines.len(), frame.height.saturating_sub(2).into());
    }

    fn draw(&self, state: &ScreenState, canvas: &mut Canvas, area: Rect) {
        let [mut sentence, frame, mut details] = self.areas(area);
        let inside = canvas.frame(frame, &format!("why: {}", self.row.name));
        let Some((recent, explanation)) = self.shown() else {
            let why = if state.run.is_replay() {
                "This tick has no counts of these tasks."
            } else {
                "waiting for the first tick…"
            };
            return canvas.paragraph(&mut sentence, why, canvas.theme.dim);
        };
        canvas.paragraph(&mut sentence, &explanation.summary, canvas.theme.heading);
        self.draw_edge(recent, explanation, &mut canvas.bottom_edge(frame));

        let tree = &recent.tree;
        let widths = self
            .lines
            .iter()
            .map(|at| width(&tree.nodes[*at].label) + 2 * tree.with_ancestors(*at).count() as u16);
        let labels = widths.max().unwrap_or(0).max(18).min(inside.width / 2);
        for (position, line) in self.cursor.visible().zip(inside.rows()) {
            self.write_node(&mut canvas.line(line, 0), self.lines[position], labels);
            canvas.zones.push((line, Click::Line(position)));
            if position == self.cursor.at {
                let width = (labels + 3).min(line.width);
                canvas.highlight(Rect { width, ..line }, canvas.theme.selected);
            }
        }
        canvas.scrollbar(inside, self.cursor.visible().start, self.lines.len());

        for (heading, text) in self.details() {
            let lines = wrap(&text, details.width.saturating_sub(HEADING_WIDTH)).len();
            let mut part = cut_top(&mut details, lines as u16);
            canvas
                .line(cut_left(&mut part, HEADING_WIDTH), 0)
                .dim(heading);
            canvas.paragraph(&mut part, &text, Style::new());
        }
    }

    fn click(&mut self, position: usize, _: &mut ScreenState) {
        self.selected = self.lines.get(position).copied();
    }

    fn answer(&mut self, answer: &LookupAnswer, state: &mut ScreenState) -> Response {
        let LookupAnswer::Tree(tree) = answer else {
            return Response::Ignored;
        };
        let machine = state.run.machine.clone();
        self.recent = Some(RecentExplanation::new(
            tree.clone(),
            self.row.clone(),
            self.grouping.clone(),
            machine,
        ));
        Response::Done
    }

    fn add_to_demand(&self, demand: &mut Demand) {
        let Some(recent) = &self.recent else {
            return;
        };
        demand.event_sets.extend_from_slice(&self.time_events);
        let only = match &self.grouping.within {
            Some(RowKey::Process(process)) => Some(process.id),
            _ => None,
        };
        (self.schedule).add_to_demand(demand, only, &recent.tree, &recent.window, recent.machine());
        if !self.schedule.has_seen_all(&recent.window) {
            demand.interval = demand.interval.min(MAX_TICK_OF_DESCENT);
        }
    }
}
