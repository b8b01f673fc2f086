//! A row's explanation over the recent ticks.

use std::{collections::VecDeque, sync::Arc};

use super::timeline::{Timeline, TimelineRevision};
use crate::{
    explain::{ExplainedRow, Explanation, RowEvidence, Window},
    machine::Machine,
    model::Grouping,
    registry::NodeTree,
    value::Value,
};

/// The seconds that an explanation covers, so that its figures hold still.
const WINDOW_SECONDS: f64 = 10.0;

/// The evidence of each tick on a chart, and the explanation of the latest ones.
pub(crate) struct RecentExplanation {
    pub tree: Arc<NodeTree>,
    pub window: Window,
    /// None before the first tick.
    pub explanation: Option<Explanation>,
    row: ExplainedRow,
    /// It has the row's tasks.
    grouping: Grouping,
    machine: Arc<Machine>,
    ticks: VecDeque<ExplainedTick>,
    revision: Option<TimelineRevision>,
    epoch: u64,
}

/// What one tick says of the row.
struct ExplainedTick {
    number: u64,
    window: Window,
    evidence: RowEvidence,
    /// Each node's share in this tick alone.
    shares: Vec<Value>,
}

impl RecentExplanation {
    pub fn new(
        tree: Arc<NodeTree>,
        row: ExplainedRow,
        grouping: Grouping,
        machine: Arc<Machine>,
    ) -> Self {
        Self {
            tree,
            window: Window::default(),
            explanation: None,
            row,
            grouping,
            machine,
            ticks: VecDeque::new(),
            revision: None,
            epoch: 0,
        }
    }

    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    /// Takes in so many ticks up to the one on screen.
    pub fn update(&mut self, timeline: &Timeline, ticks: usize) {
        if self.revision.replace(timeline.revision()) == self.revision {
            return;
        }
        let mut known = std::mem::take(&mut self.ticks);
        if std::mem::replace(&mut self.epoch, timeline.epoch()) != self.epoch {
            known.clear();
        }
        for number in timeline.recent(ticks) {
            let tick = known
                .iter()
                .position(|it| it.number == number)
                .and_then(|at| known.remove(at));
            self.ticks
                .extend(tick.or_else(|| self.explain_tick(timeline, number)));
        }
        let mut seconds = 0.0;
        let latest = self.ticks.iter().rev().take_while(|tick| {
            let is_first = seconds == 0.0;
            seconds += tick.window.seconds;
            is_first || seconds - tick.window.seconds / 2.0 <= WINDOW_SECONDS
        });
        let (mut window, mut evidence) = (Window::default(), RowEvidence::default());
        for tick in Vec::from_iter(latest).into_iter().rev() {
            window.add(&tick.window);
            evidence.add(&tick.evidence);
        }
        self.explanation = (window.seconds > 0.0).then(|| self.explain(&evidence, &window));
        self.window = window;
    }

    fn explain(&self, evidence: &RowEvidence, window: &Window) -> Explanation {
        Explanation::new(
            self.row.clone(),
            evidence,
            window,
            &self.tree,
            &self.machine,
        )
    }

    /// None for a tick that has not counted what the row's tasks did.
    fn explain_tick(&self, timeline: &Timeline, number: u64) -> Option<ExplainedTick> {
        let history = timeline.history();
        let tick = history.tick(number, &self.grouping)?;
        let window = Window::of(&tick, &self.tree);
        let evidence = RowEvidence::of(
            &self.grouping.part_of(&tick),
            &tick,
            &self.tree,
            &self.machine,
        );
        Some(ExplainedTick {
            number,
            shares: self.explain(&evidence, &window).shares,
            window,
            evidence,
        })
    }

    /// A node's share in each tick, the oldest first.
    pub fn series(&self, node: usize) -> Vec<Value> {
        self.ticks.iter().map(|it| it.shares[node]).collect()
    }
}
