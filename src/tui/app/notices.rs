//! What is missing or doubtful, and how to get it.

use super::App;
use crate::problem::{Affected, ProblemSet};

/// One entry of the list of notices.
pub(crate) struct Notice {
    pub headline: String,
    pub remedy: Option<String>,
}

impl App {
    /// Each cause once. What bears on the figures on screen comes before what is left out.
    pub(in crate::tui) fn notices(&self) -> Vec<Notice> {
        let mut problems = ProblemSet::default();
        if let Some(table) = &self.rows.table {
            for warning in &table.status.warnings {
                problems.add_general(warning);
            }
            let columns = self.columns.iter().map(|column| table.column(column));
            for (input, problem) in columns.flat_map(|column| column.problems()) {
                problems.add(&input.name, problem);
            }
        }
        for problem in &self.missing {
            problems.add_general(problem);
        }
        let warnings = self.warnings.iter().map(|warning| Notice {
            headline: warning.clone(),
            remedy: None,
        });
        let problems = problems
            .as_slice()
            .iter()
            .map(|affected: &Affected| Notice {
                headline: affected.headline(),
                remedy: affected.problem.remedy(),
            });
        warnings.chain(problems).collect()
    }
}
