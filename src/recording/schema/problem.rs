//! A problem as a recording stores it: its words, and not its variant.

use serde::{Deserialize, Serialize};

use super::count::StoredAbsence;
use crate::problem::Problem;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct StoredProblem {
    absence: StoredAbsence,
    cause: String,
    remedy: Option<String>,
}

impl From<&Problem> for StoredProblem {
    fn from(problem: &Problem) -> Self {
        Self {
            absence: problem.absence().into(),
            cause: problem.cause(),
            remedy: problem.remedy(),
        }
    }
}

impl From<StoredProblem> for Problem {
    fn from(stored: StoredProblem) -> Self {
        Self::Recorded {
            absence: stored.absence.into(),
            cause: stored.cause,
            remedy: stored.remedy,
        }
    }
}
