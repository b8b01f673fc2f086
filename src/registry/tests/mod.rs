//! The registry as its callers see it, on machines that are plain values.

mod apple;
mod arm;
mod catalogue;
mod families;
mod files;
mod formulas;
mod fuzz;
mod hybrid;
mod import;
mod kernels;
mod latencies;
mod names;
mod papi;
mod shipped;
mod tables;
mod top_down;
mod vendor_data;

use std::{path::PathBuf, sync::Arc};

use super::{
    events::{
        cpu_pattern, family, generic,
        table::{self, EventTable},
    },
    metrics::{
        built_in::{BUILT_IN_TEXT, built_in},
        definition::Body,
        recipe::Calculation,
    },
    *,
};
use crate::{problem::Problem, skip::vendor_data, value::Value};

/// Counts everything that is not known to be missing.
struct Anything;

impl Availability for Anything {
    fn of(&self, _: &Event) -> Result<(), Problem> {
        Ok(())
    }
}

impl NameRegistry {
    fn family(&self) -> &EventTable {
        self.names.tables().family()
    }

    fn vendor(&self) -> &EventTable {
        self.names.tables().vendor()
    }

    fn view(&self, name: &str, availability: &dyn Availability) -> Option<Vec<Quantity>> {
        Some(self.select(name, availability)?.quantities)
    }
}

fn bare() -> NameRegistry {
    NameRegistry::new(Arc::default())
}

fn described(id: &str) -> SyntheticMachine {
    SyntheticMachine::new(&id.parse().unwrap()).unwrap()
}

fn for_cpu(id: &str) -> NameRegistry {
    NameRegistry::new(Arc::new(described(id).machine))
}

#[track_caller]
fn encoding(registry: &NameRegistry, name: &str) -> Encoding {
    let quantity = registry
        .quantity(name)
        .unwrap_or_else(|why| panic!("{why}"));
    match quantity.event().unwrap().encodings() {
        [only] => only.clone(),
        _ => panic!("{name} is {:?}", quantity.event()),
    }
}

#[track_caller]
fn refusal(registry: &NameRegistry, name: &str) -> String {
    registry.quantity(name).unwrap_err().to_string()
}

#[track_caller]
fn lack(registry: &NameRegistry, name: &str) -> String {
    let quantity = registry
        .quantity(name)
        .unwrap_or_else(|why| panic!("{why}"));
    quantity.availability(&Anything).unwrap_err().to_string()
}

#[track_caller]
fn assert_close(found: Value, expected: f64, what: &str) {
    let found = found
        .number()
        .unwrap_or_else(|| panic!("{what} is {found:?}"));
    assert!(
        (found - expected).abs() <= expected.abs() * 1e-9,
        "{what}: {found} is not {expected}"
    );
}

const SKYLAKE_SERVER: &str = "GenuineIntel-6-55-4";
const GRANITE_RAPIDS: &str = "GenuineIntel-6-AD-1";
const ALDER_LAKE: &str = "GenuineIntel-6-97-2";
const SIERRA_FOREST: &str = "GenuineIntel-6-AF-3";
const METEOR_LAKE: &str = "GenuineIntel-6-AA-4";
const LUNAR_LAKE: &str = "GenuineIntel-6-BD-1";
const ARROW_LAKE_H: &str = "GenuineIntel-6-C5-2";
const ZEN_6: &str = "AuthenticAMD-26-50-0";
const NEOVERSE_V1: &str = "0x411fd401";
const NEOVERSE_V3AE: &str = "0x410fd830";
const NEOVERSE_N3: &str = "0x410fd8e0";
const AMPERE_ONE: &str = "0xc00fac30";
const APPLE_M1: &str = "0x611f0221";
const ZEN_4: &str = "AuthenticAMD-25-11-1";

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
