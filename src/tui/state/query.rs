//! Questions about events and metrics, and their answers.
//!
//! Resolving a name can read vendors' tables, tracefs or a binary, and only `perf_event_open` tells
//! whether an event can be counted. So pages ask, through `Effect::Lookup`.

use std::sync::Arc;

use crate::{
    formula::{Diagnostic, TextSpan},
    problem::Problem,
    registry::{NodeTree, Presentation, Quantity, Selection},
    source::CounterUse,
};

/// A question that needs the registry or a trial open.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum LookupQuery {
    /// Which entries of the catalogue match these words?
    Search(String),
    /// What are these entries of the catalogue, and can they be counted?
    Entries(Vec<usize>),
    /// Is this `[NAME =] FORMULA [; KEY = VALUE]...` right, and what would it cost?
    Formula {
        text: String,
        /// The offset at which to complete a name, if completions are wanted.
        complete_at: Option<usize>,
        /// The index of the column that is being edited.
        replaces: Option<usize>,
    },
    /// Define a metric for the rest of this run.
    Define {
        name: String,
        formula: String,
        presentation: Presentation,
    },
    /// What is this name, which a key adds as a column under this label?
    Column { name: String, label: String },
    /// Which is the first of these names that is a column, or could be one, to sort by?
    SortColumn(Vec<&'static str>),
    /// By which nodes can a row be explained?
    Tree,
    /// What else could the column chooser offer?
    OtherColumns,
    /// Which view that can be counted lies `step` on from this one?
    View { from: Option<String>, step: isize },
}

/// The answer to the `LookupQuery` of the same name.
#[derive(Debug)]
pub(crate) enum LookupAnswer {
    Search {
        /// Indices into the catalogue, the best match first.
        matches: Vec<usize>,
        catalogue_size: usize,
        /// What was wrong with the vendors' tables.
        warnings: Vec<String>,
    },
    Entries(Vec<(usize, CatalogueLine)>),
    Formula(Box<FormulaCheck>),
    Define(Result<(Box<Quantity>, Redefined), String>),
    /// The quantity, or why it cannot be counted.
    Column(Result<Box<Quantity>, String>),
    /// The quantity, or why the first name cannot be counted.
    SortColumn(Result<Box<Quantity>, String>),
    Tree(Arc<NodeTree>),
    OtherColumns(Vec<Quantity>),
    View(Option<(String, Selection)>),
}

/// An event or metric, with whether it can be counted here.
#[derive(Clone, Debug)]
pub(crate) struct CheckedQuantity {
    pub quantity: Quantity,
    /// Why it cannot be counted.
    pub problem: Option<Problem>,
}

/// An entry of the catalogue of events and metrics.
#[derive(Clone, Debug)]
pub(crate) struct CatalogueLine {
    pub name: String,
    /// What the name stands for, unless it does not resolve, as a vendor's broken metric does not.
    pub checked: Option<CheckedQuantity>,
}

/// What is known of the text in the formula editor.
#[derive(Clone, Debug)]
pub(crate) struct FormulaCheck {
    /// The formula or its fault, whose span is in the text.
    pub verdict: Result<CheckedQuantity, Diagnostic>,
    /// What the name that is being defined stands for now, unless it is the edited column's.
    pub redefines: Option<Quantity>,
    /// Whether the user has already defined the name that is being defined.
    pub is_users_own: bool,
    /// The hardware counters in use without the formula, and with it.
    pub cost: Option<(CounterUse, CounterUse)>,
    pub completions: Completions,
}

/// Names that could stand in a span of a formula, the likeliest first.
#[derive(Clone, Debug, Default)]
pub(crate) struct Completions {
    pub span: TextSpan,
    pub candidates: Vec<CheckedQuantity>,
}

/// The columns, resolved again.
#[derive(Clone, Debug)]
pub(crate) struct Redefined {
    pub columns: Vec<Quantity>,
    /// Why one of them no longer resolves. It then stays as it was.
    pub fault: Option<String>,
}

impl CheckedQuantity {
    /// The quantity, if it can be counted.
    pub fn available(&self) -> Option<&Quantity> {
        if self.problem.is_some() {
            return None;
        }
        Some(&self.quantity)
    }
}
