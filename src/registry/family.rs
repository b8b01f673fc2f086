//! The files of `cpus/`: the events that built-in metrics need on each family of CPUs.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock, OnceLock},
};

use regex_lite::Regex;
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::{
    arm,
    kernel::{self, Version},
    table::{Table, TableEvent, TableMetric, counter_mask, fold},
    terms,
};
use crate::machine::{CpuId, Machine, Pmu};

/// Each file's name without `.toml`, and its text. The build script lists them.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/cpus.rs"));

/// A file's keys before its first table: all that is read of the files for other CPUs.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Header {
    pub name: String,
    /// Patterns as in perf's `mapfile.csv`.
    pub cpus: Vec<String>,
    /// The core type, on a hybrid CPU.
    pub pmu: Option<String>,
    /// The file whose entries hold where this one has none.
    pub extends: Option<String>,
    /// The file of an uncore that several kinds of core share. It comes after those extended.
    pub uncore: Option<String>,
    /// Events of the files that it extends which its CPUs do not have.
    pub lacks: Vec<String>,
    /// An event that its predecessor lacks, where an older perf gives it the predecessor's table.
    #[serde(rename = "new-event")]
    pub new_event: Option<String>,
    /// The first version of Linux with the PMUs whose names begin with the key.
    pub since: BTreeMap<String, String>,
    /// An id that the file serves, for the manual and the tests.
    pub example: Option<String>,
    /// The generic events that Linux maps on it, for `--cpuid`.
    pub generic: Vec<String>,
    /// The energy events that Linux has through powercap alone, for `--cpuid`.
    pub powercap: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Contents {
    pub events: BTreeMap<String, FamilyEvent>,
    /// The event to count for a generic one, in place of Linux's choice. An empty one withdraws it.
    pub overrides: BTreeMap<String, String>,
    /// Formulas for the `per-cpu` events of `metrics.toml`. An empty one withdraws an inherited one.
    pub counts: BTreeMap<String, String>,
    /// The same, where they differ with SMT on.
    #[serde(rename = "counts-with-smt")]
    pub counts_with_smt: BTreeMap<String, String>,
    /// The PMUs as Linux describes them, for `--cpuid`. A key may name several, with spaces between.
    pub pmus: BTreeMap<String, FamilyPmu>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct FamilyEvent {
    pub terms: String,
    pub about: String,
    pub counters: Option<String>,
    pub pmu: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct FamilyPmu {
    pub formats: BTreeMap<String, String>,
    pub aliases: BTreeMap<String, String>,
    pub caps: BTreeMap<String, String>,
    /// Of every alias.
    pub scale: Option<f64>,
    pub unit: Option<String>,
}

#[derive(Debug)]
pub(super) struct Family {
    pub file: &'static str,
    pub header: Header,
    body: &'static str,
    contents: OnceLock<Contents>,
}

pub(super) static ALL: LazyLock<Vec<Family>> = LazyLock::new(|| {
    let read = |&(file, text): &(&'static str, &'static str)| {
        let (header, body) = text.split_at(text.find("\n[").unwrap_or(text.len()));
        Family {
            file,
            header: parse(file, header),
            body,
            contents: OnceLock::new(),
        }
    };
    FILES.iter().map(read).collect()
});

/// The files are compiled in, and a test reads them all.
fn parse<T: Default + serde::de::DeserializeOwned>(file: &str, text: &str) -> T {
    toml::from_str(text).unwrap_or_else(|error| {
        debug_assert!(false, "cpus/{file}.toml: {error}");
        T::default()
    })
}

impl Family {
    pub fn contents(&self) -> &Contents {
        self.contents.get_or_init(|| parse(self.file, self.body))
    }

    /// Each PMU that this file describes, by name.
    pub fn pmus(&self) -> impl Iterator<Item = (&str, &FamilyPmu)> {
        let groups = self.contents().pmus.iter();
        groups.flat_map(|(names, pmu)| names.split(' ').map(move |name| (name, pmu)))
    }

    pub fn serves(&self, id: &CpuId) -> bool {
        self.header.cpus.iter().any(|pattern| matches(pattern, id))
    }

    /// This file, then those that it extends, then its uncore's.
    pub fn lineage(&'static self) -> impl Iterator<Item = &'static Self> {
        let parent = |child: &&Self| named(child.header.extends.as_deref()?);
        let cores = std::iter::successors(Some(self), parent).take(ALL.len());
        let uncore = cores.clone().find_map(|core| core.header.uncore.as_deref());
        cores.chain(uncore.and_then(named))
    }

    /// The first version of Linux that has a PMU on these CPUs, where a file says.
    pub fn since(&'static self, pmu: &str) -> Option<Version> {
        let mut entries = self.lineage().flat_map(|file| &file.header.since);
        let (_, version) = entries.find(|(start, _)| pmu.starts_with(*start))?;
        kernel::version(version)
    }
}

/// The file with this name, less its `.toml`.
pub(super) fn named(file: &str) -> Option<&'static Family> {
    ALL.iter().find(|family| family.file == file)
}

/// The most specific file for a core type, which `core_type` names.
pub(super) fn of(id: &CpuId, core_type: &str) -> Option<&'static Family> {
    let serves = |family: &&Family| match &family.header.pmu {
        Some(own) => own == core_type && family.serves(id),
        None => !arm::is_apple_pmu(core_type) && family.serves(id),
    };
    ALL.iter()
        .filter(serves)
        .max_by_key(|family| family.lineage().count())
}

/// The core type that a PMU counts on. A hybrid CPU with only its P-cores on calls its PMU `cpu`;
/// so does a kernel that cannot tell the types apart, and then no type's codes are safe.
pub(super) fn core_type<'a>(machine: &Machine, pmu: &'a str) -> &'a str {
    if pmu == "cpu" && !kernel::has_generic_driver(machine) {
        "cpu_core"
    } else {
        pmu
    }
}

/// Each core PMU's name and model; `cpu` where there is none, so that names still resolve.
pub(super) fn core_types(machine: &Machine) -> Vec<(&str, &CpuId)> {
    let mut types: Vec<_> = machine
        .core_pmus()
        .filter_map(|pmu| {
            Some((
                pmu.name.as_str(),
                pmu.cpu_id.as_ref().or(machine.cpu_id.as_ref())?,
            ))
        })
        .collect();
    if types.is_empty() {
        types.extend(machine.cpu_id.as_ref().map(|id| ("cpu", id)));
    }
    types
}

pub(super) fn table(machine: &Machine) -> Table {
    let mut table = Table::default();
    for (pmu, id) in core_types(machine) {
        if let Some(family) = of(id, core_type(machine, pmu)) {
            add_events(&mut table, family, pmu);
            add_formulas(&mut table, family, pmu, machine);
        }
    }
    table
}

fn add_events(table: &mut Table, family: &'static Family, pmu: &str) {
    let topic: Arc<str> = family.header.name.as_str().into();
    let mut lacking = Vec::new();
    for file in family.lineage() {
        for (name, event) in &file.contents().events {
            if lacking.contains(&name) {
                continue;
            }
            table.events.add(TableEvent {
                name: name.clone(),
                pmu: event.pmu.as_deref().unwrap_or(pmu).to_owned(),
                terms: event.terms.clone(),
                counters: event.counters.as_deref().and_then(counter_mask),
                topic: topic.clone(),
                description: event.about.clone(),
                ..TableEvent::default()
            });
        }
        lacking.extend(&file.header.lacks);
    }
}

fn add_formulas(table: &mut Table, family: &'static Family, pmu: &str, machine: &Machine) {
    let entry = |name: &str, formula: String| TableMetric {
        name: name.to_owned(),
        pmu: pmu.to_owned(),
        formula,
        ..TableMetric::default()
    };
    let mut counts = BTreeMap::new();
    for contents in family.lineage().map(Family::contents) {
        let with_smt = contents.counts_with_smt.iter().filter(|_| machine.smt);
        for (name, formula) in with_smt.chain(&contents.counts) {
            counts.entry(name).or_insert(formula);
        }
        for (name, event) in &contents.overrides {
            table.overrides.add(entry(name, event.clone()));
        }
    }
    let slots = machine.pmu(pmu).and_then(slots_per_cycle);
    for (name, formula) in counts {
        let formula = match slots {
            Some(slots) => formula.replace("#slots", &slots.to_string()),
            None => formula.clone(),
        };
        if !formula.is_empty() && !formula.contains("#slots") {
            table.metrics.add(entry(name, formula));
        }
    }
}

/// The width of the pipeline, where an Arm core reports it. Virtual machines often report 0.
pub(super) fn slots_per_cycle(pmu: &Pmu) -> Option<u64> {
    terms::number(pmu.caps.get("slots")?).filter(|slots| *slots > 0)
}

/// The name of some family that has an event.
pub(super) fn having(event: &str) -> Option<&'static str> {
    static OWNERS: LazyLock<FxHashMap<String, &'static str>> = LazyLock::new(|| {
        let events = |family: &'static Family| {
            family
                .contents()
                .events
                .keys()
                .map(|name| (fold(name), family.header.name.as_str()))
        };
        ALL.iter().flat_map(events).collect()
    });
    // The pieces of a hyphenated name are asked for too, and are not worth reading every file for.
    event
        .contains(['.', '_'])
        .then(|| OWNERS.get(&fold(event)).copied())
        .flatten()
}

/// Whether a pattern of perf's `mapfile.csv` matches.
///
/// An x86 pattern is a regular expression, with or without the stepping. An Arm pattern is a
/// MIDR, whose variant and revision are the lowest that match.
pub(super) fn matches(pattern: &str, id: &CpuId) -> bool {
    const VARIANT_AND_REVISION: u64 = 0x00f0_000f;
    // Compiling costs far more than seeing that the pattern's plain beginning rules it out.
    let plain = pattern
        .find(|c: char| !c.is_ascii_alphanumeric() && c != '-')
        .unwrap_or(pattern.len());
    let has_choice = pattern
        .split('(')
        .next()
        .is_some_and(|outside| outside.contains('|'));
    let beginning = if has_choice {
        ""
    } else {
        &pattern[..plain.saturating_sub(1)]
    };
    let is_match = |text: &str| {
        text.get(..beginning.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(beginning))
            && Regex::new(&format!("(?i)^(?:{pattern})$")).is_ok_and(|regex| regex.is_match(text))
    };
    match (id, pattern.parse()) {
        (CpuId::Arm { midr }, Ok(CpuId::Arm { midr: lowest })) => {
            (midr ^ lowest) & !VARIANT_AND_REVISION == 0
                && midr & VARIANT_AND_REVISION >= lowest & VARIANT_AND_REVISION
        }
        (CpuId::Arm { .. }, _) => is_match(&id.to_string()),
        (
            CpuId::X86 {
                vendor,
                family,
                model,
                stepping,
            },
            _,
        ) => {
            let unstepped = format!("{vendor}-{family}-{model:X}");
            is_match(&unstepped) || is_match(&format!("{unstepped}-{:X}", stepping.unwrap_or(0)))
        }
    }
}
