//! Finds an event's name in the built-in tables, in sysfs or in a vendor's tables.

use super::{
    Encoding, Registry, arm_lacks, family, kernel,
    lookup::{Refusal, Scope},
    pmus::stem,
    table::Table,
    terms::{self, Term},
};
use crate::{
    machine::{Pmu, PmuKind},
    problem::Problem,
};

/// Names that sysfs has on some machines only. They resolve everywhere, as missing if need be.
const WELL_KNOWN: &[(&str, &str)] = &[
    ("tsc", "Ticks of the time-stamp counter, at a constant rate"),
    ("aperf", "Cycles at the actual frequency while not halted"),
    ("mperf", "Cycles at the nominal frequency while not halted"),
    ("pperf", "Cycles that the core considers productive"),
    (
        "irperf",
        "Instructions retired, from a register that needs no counter",
    ),
    (
        "smi",
        "System management interrupts, during which the firmware has the CPU",
    ),
    (
        "slots",
        "Issue slots: cycles times the width of the pipeline",
    ),
    (
        "topdown-retiring",
        "Issue slots used by operations that retired",
    ),
    ("topdown-bad-spec", "Issue slots lost to wrong speculation"),
    (
        "topdown-fe-bound",
        "Issue slots that the front end left empty",
    ),
    (
        "topdown-be-bound",
        "Issue slots that the back end could not accept",
    ),
    (
        "topdown-heavy-ops",
        "Retiring slots of instructions with several operations",
    ),
    (
        "topdown-br-mispredict",
        "Issue slots lost to mispredicted branches",
    ),
    (
        "topdown-fetch-lat",
        "Issue slots lost to the latency of fetching",
    ),
    (
        "topdown-mem-bound",
        "Issue slots lost while waiting for memory",
    ),
    ("mem-loads", "Loads slower than the threshold ldlat"),
    ("mem-stores", "Stores retired"),
    ("cycles-t", "Cycles inside hardware transactions"),
    (
        "cycles-ct",
        "Cycles inside hardware transactions that committed",
    ),
    ("tx-start", "Hardware transactions started"),
    ("el-start", "Lock elisions started"),
    ("cas_count_read", "Data read by the memory controllers"),
    ("cas_count_write", "Data written by the memory controllers"),
    ("data_read", "Data read by the memory controllers"),
    ("data_reads", "Data read by the memory controller"),
    ("data_write", "Data written by the memory controllers"),
    ("data_writes", "Data written by the memory controller"),
    ("energy-core", "Energy used by each core"),
];

pub(super) fn well_known(name: &str) -> Option<&'static str> {
    let known = WELL_KNOWN
        .iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(name));
    let idle = name
        .ends_with("-residency")
        .then_some("Time-stamp ticks spent in an idle state");
    known.map(|(_, description)| *description).or(idle)
}

/// An event as a table or sysfs gives it for one PMU.
#[derive(Clone, Copy)]
pub(super) struct Listing<'a> {
    pmu: &'a Pmu,
    terms: &'a str,
    counters: Option<u64>,
    scale: Option<f64>,
    pub unit: Option<&'a str>,
    snapshot: bool,
    once_per_package: bool,
}

/// The name in its source's spelling, and where it can be counted or why nowhere.
type Found<'a> = (String, Result<Vec<Listing<'a>>, Problem>);

impl<'a> Listing<'a> {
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

    pub fn encode(&self, more: &[Term<'_>]) -> Result<Encoding, String> {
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
        let all: Vec<_> = terms::split(self.terms)
            .chain(more.iter().copied())
            .collect();
        terms::apply(pmu, &all, &mut encoding).map(|()| encoding)
    }
}

impl Registry {
    /// Asks the built-in tables, sysfs, the vendor's tables, and last what other CPUs have.
    pub(super) fn find<'a>(
        &'a self,
        name: &str,
        among: &[&'a Pmu],
        anywhere: bool,
        scope: &Scope,
    ) -> Result<Option<Found<'a>>, Refusal> {
        let in_table = |table: &'a Table| self.in_table(table, name, among, anywhere);
        let mut built_in = in_table(self.family());
        if let Some((_, listings)) = &mut built_in {
            let others = self.on_other_core_types(name, among, scope);
            match listings {
                Ok(listings) => listings.extend(others),
                Err(_) if !others.is_empty() => *listings = Ok(others),
                Err(_) => {}
            }
        }
        if matches!(built_in, Some((_, Ok(_)))) {
            return Ok(built_in);
        }
        let lacking = |problem: Problem| {
            let problem = match self.machine.core_pmus().next() {
                None if anywhere => self.no_such_pmu("cpu"),
                _ => problem,
            };
            (name.to_ascii_lowercase(), Err(problem))
        };
        Ok(in_sysfs(name, among)?
            .or(built_in)
            .or_else(|| in_table(self.vendor()))
            .or_else(|| {
                // Vendors have metrics with some of these names.
                well_known(name)
                    .filter(|_| self.vendor().metrics.find(name).is_empty())
                    .map(|_| lacking(Problem::NoSuchEvent(name.to_owned())))
            })
            .or_else(|| {
                let family = family::having(name)?;
                Some(lacking(Problem::EventOfOtherCpu {
                    family: family.to_string(),
                }))
            }))
    }

    /// The vendor's listings of a built-in core event, on the core types whose files leave it out.
    fn on_other_core_types<'a>(
        &'a self,
        name: &str,
        among: &[&'a Pmu],
        scope: &Scope,
    ) -> Vec<Listing<'a>> {
        let built_in = self.family().events.find(name);
        let mut others = among.to_vec();
        others.retain(|pmu| {
            pmu.kind == PmuKind::Core
                && scope.pmu.as_ref().is_none_or(|own| *own == pmu.name)
                && built_in.iter().all(|event| event.pmu != pmu.name)
        });
        // The vendor's tables are slow to read.
        if others.is_empty() || !built_in.iter().all(|event| self.is_core_pmu(&event.pmu)) {
            return Vec::new();
        }
        match self.in_table(self.vendor(), name, &others, false) {
            Some((_, Ok(listings))) => listings,
            _ => Vec::new(),
        }
    }

    fn in_table<'a>(
        &'a self,
        table: &'a Table,
        name: &str,
        among: &[&'a Pmu],
        anywhere: bool,
    ) -> Option<Found<'a>> {
        let events = table.events.find(name);
        let first = events.first()?;
        let mut listings = Vec::new();
        let mut problem = None;
        for event in &events {
            let pmus = self.pmus_named(&event.pmu);
            for &pmu in pmus
                .iter()
                .filter(|pmu| among.iter().any(|one| one.name == pmu.name))
            {
                let listing = Listing {
                    terms: &event.terms,
                    counters: event.counters,
                    scale: event.scale,
                    unit: event.unit.as_deref(),
                    ..Listing::bare(pmu)
                };
                match self.objection_to(&listing) {
                    None => listings.push(listing),
                    objection => problem = objection,
                }
            }
        }
        let listings = match problem {
            _ if !listings.is_empty() => Ok(listings),
            Some(problem) => Err(problem),
            None if anywhere => Err(self.no_such_pmu(&first.pmu)),
            None => Err(Problem::EventOfOtherPmu {
                pmu: first.pmu.to_string(),
            }),
        };
        Some((first.name.to_ascii_lowercase(), listings))
    }

    /// Why a table's event would not count truly on this machine.
    fn objection_to(&self, listing: &Listing<'_>) -> Option<Problem> {
        match listing.encode(&[]) {
            Err(why) => Some(Problem::BadDefinition(why)),
            Ok(encoding) if arm_lacks(&self.machine, &encoding) => Some(Problem::NotImplemented),
            Ok(_) if listing.counters.is_some() && kernel::has_generic_driver(&self.machine) => {
                Some(Problem::GenericDriver)
            }
            Ok(_) => None,
        }
    }

    /// The encoding of a built-in event on one PMU, if it can count there.
    pub(super) fn built_in_encoding(&self, name: &str, pmu: &Pmu) -> Option<Encoding> {
        let (_, listings) = self.in_table(self.family(), name, &[pmu], false)?;
        listings.ok()?.first()?.encode(&[]).ok()
    }
}

/// A core PMU's alias keeps its bare name; any other's is spelt with its PMU.
pub(super) fn in_sysfs<'a>(name: &str, among: &[&'a Pmu]) -> Result<Option<Found<'a>>, Refusal> {
    let mut spellings = Vec::new();
    let mut listings = Vec::new();
    for &pmu in among {
        let found = pmu
            .aliases
            .iter()
            .find(|(alias, _)| alias.eq_ignore_ascii_case(name));
        let Some((name, alias)) = found else { continue };
        spellings.push(alias_name(pmu, name));
        listings.push(Listing {
            terms: &alias.terms,
            scale: alias.scale,
            unit: alias.unit.as_deref(),
            snapshot: alias.snapshot,
            once_per_package: alias.per_package,
            ..Listing::bare(pmu)
        });
    }
    spellings.sort();
    spellings.dedup();
    if spellings.len() > 1 {
        return Err(format!("several PMUs have it; write {}", spellings.join(" or ")).into());
    }
    Ok(spellings.pop().map(|name| (name, Ok(listings))))
}

pub(super) fn alias_name(pmu: &Pmu, alias: &str) -> String {
    match pmu.kind {
        PmuKind::Core => alias.to_owned(),
        _ => format!("{}/{alias}/", stem(&pmu.name)),
    }
}
