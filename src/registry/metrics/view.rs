//! Named sets of columns.

/// A named set of columns, as `--view` chooses it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct View {
    pub name: String,
    pub description: String,
    /// Names, or formulas.
    pub columns: Vec<String>,
    /// The columns to show instead, where none that needs a hardware counter can be counted.
    pub without_pmu: Vec<String>,
}
