//! What the screen asks the runtime to do, since it does no I/O itself.

use std::{ops::Range, sync::Arc, time::SystemTime};

use super::{incident::SurveyQuestion, query::LookupQuery, run::Playback};
use crate::{model::Grouping, source::Process};

/// A request for I/O. The runtime takes each from `App::next_effect`, and carries it out.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Effect {
    Quit,
    Suspend,
    Redraw,
    Rerun,
    /// Go to this position in the recording, and play from there or not.
    Seek(Playback),
    /// Go to the first tick that ends at or after this time, and pause there.
    SeekTime(SystemTime),
    /// Read the whole recording, for `IncidentSearch::survey`.
    Survey(SurveyQuestion),
    /// Sum these ticks of the recording, for `IncidentSearch::sums`.
    SumRange(Range<usize>, Grouping),
    /// Ask the `NameLookup`, and give what it says to `App::answer` before the next input or frame.
    Lookup(LookupQuery),
    /// Put the status of this thread of the process in `ScreenState::inspected`.
    Inspect(Arc<Process>, u32),
    SaveMetric {
        name: String,
        formula: String,
    },
    /// Start the next run without this column, if it is one that was saved.
    UnsaveColumn(String),
    SaveView {
        name: String,
        columns: Vec<String>,
    },
    StartRecording {
        path: String,
    },
    StopRecording,
}
