//! What `pmtop compare` found, whatever the format.

use crate::report::stat::{StatReport, baseline::Baseline};

/// The reports of two or more commands, of which the later are compared with the first.
pub(crate) struct CompareReport {
    pub commands: Vec<StatReport>,
    /// The first command's report.
    pub baseline: Baseline,
    /// Doubts about the figures, each with its remedy.
    pub warnings: Vec<String>,
    /// Each `--fail-if` that a command did not pass, and why.
    pub failures: Vec<String>,
}
