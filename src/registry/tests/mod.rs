//! The registry as its callers see it, on machines that are plain values.

mod formulas;

use std::sync::Arc;

use super::*;
use crate::{machine::Problem, value::Value};

/// Counts everything that is not known to be missing.
struct Anything;

impl Availability for Anything {
    fn of(&self, _: &Event) -> Result<(), Problem> {
        Ok(())
    }
}

fn bare() -> Registry {
    Registry::new(Arc::default())
}

fn context() -> Context {
    Context {
        seconds: 2.0,
        busy_seconds: Value::exact(0.5),
        cpus: 8.0,
        cache_line_bytes: Some(64),
        calls: None,
    }
}

/// Panics if the quantity asks for an event that has no count here.
#[track_caller]
fn value(quantity: &Quantity, counts: &[(&str, f64)]) -> Value {
    let count = |index: usize| {
        let key = &*quantity.inputs[index].event.key;
        let found = counts.iter().find(|(name, _)| *name == key);
        Value::exact(
            found
                .unwrap_or_else(|| panic!("{} needs {key}", quantity.name))
                .1,
        )
    };
    quantity.evaluate(&count, &context())
}

fn keys(quantity: &Quantity) -> Vec<&str> {
    quantity
        .inputs
        .iter()
        .map(|input| &*input.event.key)
        .collect()
}
