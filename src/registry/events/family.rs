//! The files of `cpus/`: the events that built-in metrics need on each family of CPUs.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock, OnceLock},
};

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::{
    arm, cpu_pattern,
    kernel::{self, Version},
    table::{EventTable, TableEvent, TableMetric, counter_mask},
    terms,
};
use crate::{
    machine::{CpuId, Machine, Pmu},
    registry::similar::fold,
};

/// Each file's name without `.toml`, and its text. The build script lists them.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/cpus.rs"));

/// A file's keys before its first table: all that is read of the files for other CPUs.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct FamilyHeader {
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

/// A file's tables, which are parsed only for the CPU at hand.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct FamilyContents {
    pub events: BTreeMap<String, FamilyEvent>,
    /// The event to count for a generic one, in place of Linux's choice. An empty one withdraws it.
    pub overrides: BTreeMap<String, String>,
    /// Formulas for the `per-cpu` events of `metrics.toml`. An empty one withdraws an inherited
    /// one.
    pub counts: BTreeMap<String, String>,
    /// The same, where they differ with SMT on.
    #[serde(rename = "counts-with-smt")]
    pub counts_with_smt: BTreeMap<String, String>,
    /// The PMUs as Linux describes them, for `--cpuid`. A key may name several, with spaces
    /// between.
    pub pmus: BTreeMap<String, FamilyPmu>,
}

/// An entry of `[events]`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct FamilyEvent {
    pub terms: String,
    pub about: String,
    pub counters: Option<String>,
    pub pmu: Option<String>,
}

/// An entry of `[pmus]`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct FamilyPmu {
    pub formats: BTreeMap<String, String>,
    pub aliases: BTreeMap<String, String>,
    pub caps: BTreeMap<String, String>,
    /// The scale of every alias.
    pub scale: Option<f64>,
    pub unit: Option<String>,
}

/// One file of `cpus/`: a family of CPUs, or what several families share.
#[derive(Debug)]
pub(crate) struct Family {
    pub file: &'static str,
    pub header: FamilyHeader,
    body: &'static str,
    contents: OnceLock<FamilyContents>,
}

/// Every file.
pub(crate) static ALL: LazyLock<Vec<Family>> = LazyLock::new(|| {
    let files = FILES.iter();
    files.map(|(file, text)| Family::new(file, text)).collect()
});

/// Cannot fail in a release: the files are compiled in, and a test parses them all.
fn parse<T: Default + serde::de::DeserializeOwned>(file: &str, text: &str) -> T {
    toml::from_str(text).unwrap_or_else(|error| {
        debug_assert!(false, "cpus/{file}.toml: {error}");
        T::default()
    })
}

impl Family {
    fn new(file: &'static str, text: &'static str) -> Self {
        let (header, body) = text.split_at(text.find("\n[").unwrap_or(text.len()));
        Self {
            file,
            header: parse(file, header),
            body,
            contents: OnceLock::new(),
        }
    }

    pub fn contents(&self) -> &FamilyContents {
        self.contents.get_or_init(|| parse(self.file, self.body))
    }

    /// Each PMU that this file describes, by name.
    pub fn pmus(&self) -> impl Iterator<Item = (&str, &FamilyPmu)> {
        let groups = self.contents().pmus.iter();
        groups.flat_map(|(names, pmu)| names.split(' ').map(move |name| (name, pmu)))
    }

    /// Whether one of its patterns matches this CPU.
    pub fn serves(&self, id: &CpuId) -> bool {
        self.header
            .cpus
            .iter()
            .any(|pattern| cpu_pattern::matches(pattern, id))
    }

    /// This file, then those that it extends, then its uncore's.
    pub fn with_ancestors(&'static self) -> impl Iterator<Item = &'static Self> {
        let cores =
            std::iter::successors(Some(self), |child| named(child.header.extends.as_deref()?));
        // The limit ends a circle of files that extend each other.
        let cores = cores.take(ALL.len());
        let uncore = cores.clone().find_map(|core| core.header.uncore.as_deref());
        cores.chain(uncore.and_then(named))
    }

    /// Whether it is for this core type. Apple's cores must be named, since Arm's codes are not
    /// theirs.
    fn is_for_core_type(&self, core_type: &str) -> bool {
        match &self.header.pmu {
            Some(own) => own == core_type,
            None => !arm::is_apple_pmu(core_type),
        }
    }

    /// The first version of Linux that has a PMU on these CPUs, where a file says.
    pub fn since(&'static self, pmu: &str) -> Option<Version> {
        let mut entries = self.with_ancestors().flat_map(|file| &file.header.since);
        let (_, version) = entries.find(|(start, _)| pmu.starts_with(*start))?;
        kernel::version(version)
    }
}

/// The file with this name, less its `.toml`.
pub(crate) fn named(file: &str) -> Option<&'static Family> {
    ALL.iter().find(|family| family.file == file)
}

/// The most specific file for a core type, which `core_type` names.
pub(crate) fn of(id: &CpuId, core_type: &str) -> Option<&'static Family> {
    ALL.iter()
        .filter(|family| family.is_for_core_type(core_type) && family.serves(id))
        .max_by_key(|family| family.with_ancestors().count())
}

/// The core type that a PMU counts on. A hybrid CPU with only its P-cores on calls its PMU `cpu`;
/// so does a kernel that cannot tell the types apart, and then no type's codes are safe.
pub(crate) fn core_type<'a>(machine: &Machine, pmu: &'a str) -> &'a str {
    if pmu == "cpu" && !kernel::has_generic_driver(machine) {
        "cpu_core"
    } else {
        pmu
    }
}

/// Each core PMU's name and model; `cpu` where there is none, so that names still resolve.
pub(crate) fn core_types(machine: &Machine) -> Vec<(&str, &CpuId)> {
    let mut types = Vec::new();
    for pmu in machine.core_pmus() {
        if let Some(id) = pmu.cpu_id.as_ref().or(machine.cpu_id.as_ref()) {
            types.push((pmu.name.as_str(), id));
        }
    }
    if types.is_empty() {
        types.extend(machine.cpu_id.as_ref().map(|id| ("cpu", id)));
    }
    types
}

/// The built-in events and formulas of every core type of a machine.
pub(crate) fn table(machine: &Machine) -> EventTable {
    let mut table = EventTable::default();
    for (pmu, id) in core_types(machine) {
        if let Some(family) = of(id, core_type(machine, pmu)) {
            add_events(&mut table, family, pmu);
            add_formulas(&mut table, family, pmu, machine);
        }
    }
    table
}

fn add_events(table: &mut EventTable, family: &'static Family, pmu: &str) {
    let topic: Arc<str> = family.header.name.as_str().into();
    let mut lacking = Vec::new();
    for file in family.with_ancestors() {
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

fn add_formulas(table: &mut EventTable, family: &'static Family, pmu: &str, machine: &Machine) {
    let mut counts = BTreeMap::new();
    for contents in family.with_ancestors().map(Family::contents) {
        if machine.smt {
            for (name, formula) in &contents.counts_with_smt {
                counts.entry(name).or_insert(formula);
            }
        }
        for (name, formula) in &contents.counts {
            counts.entry(name).or_insert(formula);
        }
        for (name, event) in &contents.overrides {
            table.overrides.add(formula_entry(name, pmu, event.clone()));
        }
    }
    let slots = machine.pmu(pmu).and_then(slots_per_cycle);
    for (name, formula) in counts {
        let formula = match slots {
            Some(slots) => formula.replace("#slots", &slots.to_string()),
            None => formula.clone(),
        };
        if !formula.is_empty() && !formula.contains("#slots") {
            table.metrics.add(formula_entry(name, pmu, formula));
        }
    }
}

fn formula_entry(name: &str, pmu: &str, formula: String) -> TableMetric {
    TableMetric {
        name: name.to_owned(),
        pmu: pmu.to_owned(),
        formula,
        ..TableMetric::default()
    }
}

/// The width of the pipeline, where an Arm core reports it. Virtual machines often report 0.
pub(crate) fn slots_per_cycle(pmu: &Pmu) -> Option<u64> {
    terms::number(pmu.caps.get("slots")?).filter(|slots| *slots > 0)
}

/// The name of some family that has an event.
pub(crate) fn having(event: &str) -> Option<&'static str> {
    static OWNERS: LazyLock<FxHashMap<String, &'static str>> = LazyLock::new(|| {
        let mut owners = FxHashMap::default();
        for family in ALL.iter() {
            for name in family.contents().events.keys() {
                owners.insert(fold(name), family.header.name.as_str());
            }
        }
        owners
    });
    // The pieces of a hyphenated name are asked for too, and are not worth reading every file for.
    if !event.contains(['.', '_']) {
        return None;
    }
    OWNERS.get(&fold(event)).copied()
}
