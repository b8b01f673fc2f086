//! What is known of a whole recording, to find an incident in it: its peaks, and a marked range.

use std::ops::Range;

use crate::{
    model::{Filter, Grouping, Survey, Table},
    registry::Quantity,
};

/// What a survey of a recording is to look at.
#[derive(Clone, Debug)]
pub(crate) struct SurveyQuestion {
    pub grouping: Grouping,
    pub filter: Filter,
    pub columns: Vec<Quantity>,
}

/// The sums of a marked range of ticks.
#[derive(Debug)]
pub(crate) struct RangeSums {
    /// The counts of the range, as rates.
    pub range: Table,
    /// Those of as many ticks before it, or else after it, as far as there are any.
    pub beside: Option<Table>,
}

/// How far the summing of a range has come.
#[derive(Debug, Default)]
pub(crate) enum RangeProgress {
    #[default]
    Starting,
    Percent(usize),
    /// None if its ticks have no such rows.
    Done(Option<Box<RangeSums>>),
}

/// The state of the search for an incident.
#[derive(Default)]
pub(crate) struct IncidentSearch {
    /// The answer to the last `Effect::Survey`, as far as it has come.
    pub survey: Option<Survey>,
    /// What that was asked for, with the revision of the columns.
    pub(super) asked: Option<(Grouping, Filter, u64)>,
    /// The user has searched, and is taken to the peak once the survey is complete.
    pub awaits_peak: bool,
    /// The ticks that are marked. While it is empty, only its start has been.
    pub marked: Option<Range<usize>>,
    /// The answer to the last `Effect::SumRange`.
    pub sums: RangeProgress,
}

impl PartialEq for SurveyQuestion {
    fn eq(&self, other: &Self) -> bool {
        let names = |it: &Self| Vec::from_iter(it.columns.iter().map(|it| it.name.clone()));
        (&self.grouping, &self.filter, names(self))
            == (&other.grouping, &other.filter, names(other))
    }
}
