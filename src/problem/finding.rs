//! One line of the doctor's report.

use super::Problem;

/// One thing that the doctor looked at, and what it found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Finding {
    /// A fixed word, on which scripts rely.
    pub name: &'static str,
    pub verdict: Verdict,
}

/// The outcome of one of the doctor's checks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// Neither good nor bad.
    Fact(String),
    /// Tried, and it works.
    Works(String),
    Lacking(Problem),
}

impl Finding {
    pub fn fact(name: &'static str, detail: impl Into<String>) -> Self {
        Self {
            name,
            verdict: Verdict::Fact(detail.into()),
        }
    }

    pub fn tried(name: &'static str, outcome: Result<String, Problem>) -> Self {
        Self {
            name,
            verdict: outcome.map_or_else(Verdict::Lacking, Verdict::Works),
        }
    }
}
