//! The language as a whole: text in, a value or a diagnostic out.

mod language;
mod perf;
mod properties;

use super::*;
use crate::value::{Absence, Value};

const UNDEFINED: Value = Value::Absent(Absence::Undefined);
const UNSUPPORTED: Value = Value::Absent(Absence::Unsupported);

/// Names with values.
struct FakeNames(Vec<(&'static str, Value)>);

impl FakeNames {
    fn exactly(counts: &[(&'static str, f64)]) -> Self {
        let exact = |&(name, count)| (name, Value::exact(count));
        Self(counts.iter().map(exact).collect())
    }

    fn get(&self, name: &str) -> Value {
        let found = self.0.iter().find(|(known, _)| *known == name);
        found.map_or(UNSUPPORTED, |(_, value)| *value)
    }

    fn evaluate(&self, expr: &Expr) -> Value {
        let program = Program::compile(expr);
        program.evaluate(&|index| self.get(&program.names()[index]))
    }
}

impl KnownNames for FakeNames {
    fn knows(&self, name: &str) -> bool {
        self.0.iter().any(|(known, _)| *known == name)
    }

    fn suggestions(&self, name: &str) -> Vec<String> {
        lookup::similar(name, self.0.iter().map(|(known, _)| *known))
    }

    fn completes(&self, prefix: &str) -> bool {
        self.0.iter().any(|(known, _)| known.starts_with(prefix))
    }
}

/// A two-socket machine with SMT, revision r0p3 of a Neoverse N2, that has only `cycles`.
struct FakeFacts;

impl PerfFacts for FakeFacts {
    fn literal(&self, name: &str) -> Option<f64> {
        match name {
            "smt_on" | "core_wide" => Some(1.0),
            "has_pmem" | "target_cpu" => Some(0.0),
            "num_packages" | "num_dies" => Some(2.0),
            "num_cores" | "num_cpus_online" | "slots" | "system_tsc_freq" => Some(8.0),
            _ => None,
        }
    }

    fn has_event(&self, event: &str) -> bool {
        event == "cycles"
    }

    fn source_count(&self, _: &str) -> f64 {
        6.0
    }

    fn is_cpu(&self, id: &str) -> bool {
        id == "0x410fd493"
    }
}
