//! One line of the doctor's report.

use super::Problem;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Finding {
    /// Scripts rely on it.
    pub name: &'static str,
    pub verdict: Verdict,
}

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
