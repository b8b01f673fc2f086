//! Why a name is no event.

use super::{
    breakpoint::BreakpointError, syntax::SyntaxError, terms::TermError, uprobe::UprobeError,
};

/// Why a name does not resolve. An event that is known, but that this machine lacks, is no error:
/// it resolves to `Counting::Missing`.
#[derive(Debug, thiserror::Error)]
pub(crate) enum NameError {
    /// Nothing has this name, and there is no more to say.
    #[error("unknown event or metric")]
    Unknown,
    #[error(transparent)]
    Syntax(#[from] SyntaxError),
    #[error(transparent)]
    Term(#[from] TermError),
    #[error(transparent)]
    Breakpoint(#[from] BreakpointError),
    #[error(transparent)]
    Uprobe(#[from] UprobeError),
    #[error("several PMUs have it; write {}", .0.join(" or "))]
    Ambiguous(Vec<String>),
    #[error("there is no PMU or event named `{0}`")]
    NoSuchPmu(String),
    #[error("name an event or give terms between the slashes")]
    NoTerms,
    #[error("the {pmu} PMU has no event or term `{name}`")]
    NotOnPmu { pmu: String, name: String },
    #[error("this kernel has no such tracepoint")]
    NoSuchTracepoint,
    #[error("its USR and OS bits contradict the modifier")]
    ContradictoryMode,
}
