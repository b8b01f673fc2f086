//! Says on standard error what cannot be counted and why, each thing once.

use std::fmt::Display;

use super::{Session, warn};
use crate::{
    problem::{Problem, ProblemSet},
    registry::Quantity,
    source::Tick,
    text::printable,
};

const MAX_NOTICES: usize = 100;

/// The problems that have been reported so far.
pub(crate) struct Notices {
    reported: Vec<Problem>,
}

impl Notices {
    /// Reports what is known before the first tick.
    pub fn start(session: &Session) -> Self {
        session.warnings.iter().for_each(warn);
        let mut problems = ProblemSet::default();
        for input in session.columns.iter().flat_map(|column| &column.inputs) {
            if let Some(problem) = input.event.missing_reason() {
                problems.add(&input.name, problem);
            } else if let Err(problem) = session.availability.of(&input.event) {
                problems.add(&input.name, &problem);
            }
        }
        for problem in &session.missing {
            problems.add_general(problem);
        }
        let mut notices = Self {
            reported: Vec::new(),
        };
        notices.report_new(&problems);
        notices
    }

    pub fn after(&mut self, tick: &Tick, columns: &[Quantity]) {
        let mut problems = ProblemSet::default();
        for input in columns.iter().flat_map(|column| &column.inputs) {
            let counted = tick
                .events
                .iter()
                .find(|it| it.event.key == input.event.key);
            if let Some(problem) = counted.and_then(|counted| counted.problem.as_ref()) {
                problems.add(&input.name, problem);
            }
        }
        self.report_new(&problems);
        for warning in &tick.status.warnings {
            if !self.reported.iter().any(|it| warning.is_same_warning(it)) {
                self.report(warning, warning);
            }
        }
    }

    fn report_new(&mut self, problems: &ProblemSet) {
        for affected in problems.as_slice() {
            if !self.reported.iter().any(|it| affected.problem.is_same(it)) {
                self.report(&affected.problem, affected);
            }
        }
    }

    fn report(&mut self, problem: &Problem, line: impl Display) {
        if self.reported.len() < MAX_NOTICES {
            self.reported.push(problem.clone());
            warn(printable(&line.to_string()));
        }
    }
}
