//! An event on one PMU, before it is encoded.

use super::{
    encoding::Encoding,
    pmus::stem,
    table::TableEvent,
    terms::{self, Term, TermError},
};
use crate::machine::{Alias, Pmu, PmuKind};

/// An event as a table or sysfs describes it for one PMU.
#[derive(Clone, Copy)]
pub(super) struct PmuEvent<'a> {
    pmu: &'a Pmu,
    terms: &'a str,
    pub counters: Option<u64>,
    scale: Option<f64>,
    pub unit: Option<&'a str>,
    snapshot: bool,
    once_per_package: bool,
}

impl<'a> PmuEvent<'a> {
    /// An event with no terms but those that the user adds.
    pub fn bare(pmu: &'a Pmu) -> Self {
        Self {
            pmu,
            terms: "",
            counters: None,
            scale: None,
            unit: None,
            snapshot: false,
            once_per_package: false,
        }
    }

    pub fn from_table(pmu: &'a Pmu, event: &'a TableEvent) -> Self {
        Self {
            terms: &event.terms,
            counters: event.counters,
            scale: event.scale,
            unit: event.unit.as_deref(),
            ..Self::bare(pmu)
        }
    }

    pub fn from_sysfs(pmu: &'a Pmu, alias: &'a Alias) -> Self {
        Self {
            terms: &alias.terms,
            scale: alias.scale,
            unit: alias.unit.as_deref(),
            snapshot: alias.snapshot,
            once_per_package: alias.per_package,
            ..Self::bare(pmu)
        }
    }

    /// Its encoding, with the `extra` terms on top of its own.
    pub fn encode(&self, extra: &[Term<'_>]) -> Result<Encoding, TermError> {
        let pmu = self.pmu;
        let kind = if self.once_per_package {
            PmuKind::Package
        } else {
            pmu.kind
        };
        let mut encoding = Encoding {
            scale: self.scale.unwrap_or(1.0),
            snapshot: self.snapshot,
            counters: self.counters,
            once_per_package: self.once_per_package,
            ..Encoding::new(&pmu.name, kind, pmu.type_id, 0)
        };
        let mut all: Vec<_> = terms::split(self.terms).collect();
        all.extend_from_slice(extra);
        terms::apply(pmu, &all, &mut encoding)?;
        Ok(encoding)
    }
}

/// The canonical name of an event in sysfs: bare on a core PMU, and otherwise `PMU/NAME/`.
pub(crate) fn alias_name(pmu: &Pmu, alias: &str) -> String {
    match pmu.kind {
        PmuKind::Core => alias.to_owned(),
        PmuKind::Software | PmuKind::Package => format!("{}/{alias}/", stem(&pmu.name)),
    }
}
