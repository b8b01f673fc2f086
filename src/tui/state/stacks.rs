//! The recent stacks that a page shows, weighted by the sort column's event.

use super::{screen::ScreenState, timeline::TimelineRevision};
use crate::{
    model::{WeightedStack, sampled_input},
    source::SampleDetail,
};

/// The stacks of the main table's tasks.
#[derive(Default)]
pub(crate) struct RecentStacks {
    pub stacks: Vec<WeightedStack>,
    /// What they are weighted by.
    pub event: String,
    /// The time that they cover. It is 0 until samples have callers.
    pub seconds: f64,
    pub has_lines: bool,
    revision: Option<TimelineRevision>,
}

impl RecentStacks {
    /// Says whether they have changed.
    pub fn update(&mut self, state: &ScreenState) -> bool {
        let input = sampled_input(&state.columns.all()[state.charted_column()]);
        let event = input.map_or("CPU time", |it| &it.name);
        let revision = Some(state.timeline.revision());
        if self.revision == revision && self.event == event {
            return false;
        }
        *self = Self {
            event: event.to_owned(),
            revision,
            ..Self::default()
        };
        if let Some(sums) = state
            .timeline
            .functions(&state.table.rows.grouping, SampleDetail::Callers)
        {
            self.stacks = sums.stacks(input.map(|it| &*it.event));
            self.seconds = sums.seconds();
            self.has_lines = sums.detail() == Some(SampleDetail::Line);
        }
        true
    }

    /// What to show while there are none.
    pub fn why_empty(&self, state: &ScreenState) -> String {
        if self.seconds > 0.0 {
            format!(
                "No sample of {} so far. < and > choose another column.",
                self.event
            )
        } else if state.run.is_replay() {
            "This tick has no callers. They are stored by record --by function --stacks.".to_owned()
        } else if state.run.ending.is_some() || state.timeline.is_paused() {
            "Callers are sampled only while they are shown, and the tasks run.".to_owned()
        } else {
            "waiting for the first stacks…".to_owned()
        }
    }
}
