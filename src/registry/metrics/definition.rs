//! Named formulas: those of `metrics.toml`, and those that users add.

use super::{
    recipe::Calculation,
    unit::{Better, Kind, Unit},
};

/// An entry of `[events]` or `[metrics]`, or the like from `-m` or the library. `docs/metrics.md`
/// describes the keys.
#[derive(Clone)]
pub(crate) struct Definition {
    pub name: String,
    pub kind: Kind,
    pub body: Body,
    pub label: Option<String>,
    pub description: String,
    pub topic: Option<String>,
    pub unit: Option<Unit>,
    pub better: Option<Better>,
    pub warn: Option<f64>,
    pub needs_kernel_mode: bool,
    /// It came from a file, so the next run has it too.
    pub is_saved: bool,
}

/// How a definition gets its value.
#[derive(Clone)]
pub(crate) enum Body {
    /// A formula. An event's may also be one name in any spelling, with no quotes.
    Formula(String),
    /// Each CPU's file in `cpus/` gives the formula.
    PerCpu,
    /// The names of its inputs, and Rust code over their values.
    Native(Vec<String>, Calculation),
}

impl Definition {
    pub fn new(name: &str, kind: Kind, body: Body) -> Self {
        Self {
            name: name.to_owned(),
            // A preset is a count under whichever heading a user defines it.
            kind: if name.starts_with("PAPI_") {
                Kind::Event
            } else {
                kind
            },
            body,
            label: None,
            description: String::new(),
            topic: None,
            unit: None,
            better: None,
            warn: None,
            needs_kernel_mode: false,
            is_saved: false,
        }
    }
}
