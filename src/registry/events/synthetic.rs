//! A machine that is known only by its CPU id, for `--cpuid`.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use super::{
    encoding::Encoding,
    event::{Availability, Event},
    family::{self, Family, FamilyPmu},
    generic::{self, GenericCode},
};
use crate::{
    machine::{Alias, CpuId, EnergyZone, Machine, Pmu, PmuKind},
    problem::Problem,
};

/// The kernel numbers these PMUs at boot, so the numbers here are arbitrary.
const FIRST_DYNAMIC_TYPE: u32 = 8;

/// A machine made up from what `cpus/` says of its CPU. As an `Availability`, it says whether that
/// CPU has what an event needs.
#[derive(Debug)]
pub(crate) struct SyntheticMachine {
    pub machine: Machine,
    /// The generic events that Linux maps on each core PMU.
    generic: BTreeMap<String, &'static [String]>,
}

impl SyntheticMachine {
    /// The machine of a CPU id; none if not even its maker is known. An x86 is taken to have SMT
    /// on.
    pub fn new(id: &CpuId) -> Option<Self> {
        let mut pmus: Vec<Pmu> = Vec::new();
        let mut generic = BTreeMap::new();
        let mut energy_zones = Vec::new();
        for core in core_pmu_names(id) {
            let family = family::of(id, core)?;
            for (name, description) in family.with_ancestors().flat_map(Family::pmus) {
                let (name, kind) = match name {
                    "cpu" => (core, PmuKind::Core),
                    "msr" => ("msr", PmuKind::Software),
                    other => (other, PmuKind::Package),
                };
                let type_id = match name {
                    "cpu" | "cpu_core" => Encoding::TYPE_RAW,
                    _ => FIRST_DYNAMIC_TYPE + pmus.len() as u32,
                };
                if !pmus.iter().any(|pmu| pmu.name == name) {
                    pmus.push(pmu(name, type_id, kind, description));
                }
            }
            let energy = family
                .with_ancestors()
                .flat_map(|family| &family.header.powercap);
            energy_zones.extend(energy.map(|event| EnergyZone {
                event: event.clone(),
                socket: 0,
                counter: PathBuf::new(),
                wraps_at: u64::MAX,
            }));
            let mut lists = family
                .with_ancestors()
                .map(|family| &family.header.generic[..]);
            generic.insert(
                core.to_owned(),
                lists.find(|list| !list.is_empty()).unwrap_or_default(),
            );
        }
        let machine = Machine {
            cpu_id: Some(id.clone()),
            cache_line_bytes: Some(64),
            smt: matches!(id, CpuId::X86 { .. }),
            pmus,
            energy_zones,
            ..Machine::default()
        };
        Some(Self { machine, generic })
    }

    /// Whether the kernel has a code for this encoding. It lacks one only for some generic events.
    fn is_mapped(&self, encoding: &Encoding) -> bool {
        let config = encoding.config & u64::from(u32::MAX);
        let code = match encoding.type_id {
            Encoding::TYPE_HARDWARE => GenericCode::Hardware(config),
            Encoding::TYPE_CACHE => GenericCode::Cache(config),
            _ => return true,
        };
        let names = self.generic.get(&encoding.pmu).copied().unwrap_or_default();
        names
            .iter()
            .any(|name| generic::find(name).is_some_and(|generic| generic.code == code))
    }

    /// What the files of `cpus/` call its core types.
    pub fn families(&self) -> Vec<&'static str> {
        let types = family::core_types(&self.machine).into_iter();
        types
            .filter_map(|(pmu, id)| Some(family::of(id, pmu)?.header.name.as_str()))
            .collect()
    }
}

/// The names that the kernel gives to the core PMUs of a CPU, the fastest cores first.
fn core_pmu_names(id: &CpuId) -> Vec<&'static str> {
    let families = family::ALL.iter().filter(|family| family.serves(id));
    let core_types: BTreeSet<_> = families
        .filter_map(|family| family.header.pmu.as_deref())
        .collect();
    let mut names: Vec<_> = core_types.into_iter().rev().collect();
    names.sort_by_key(|name| (*name != "cpu_core", *name == "cpu_lowpower"));
    if names.is_empty() {
        names.push(match id {
            CpuId::Arm { .. } => "armv8_pmuv3_0",
            CpuId::X86 { .. } => "cpu",
        });
    }
    names
}

fn pmu(name: &str, type_id: u32, kind: PmuKind, description: &FamilyPmu) -> Pmu {
    let mut pmu = Pmu {
        formats: description.formats.clone(),
        caps: description.caps.clone(),
        ..Pmu::bare(name, type_id, kind)
    };
    for (name, terms) in &description.aliases {
        let alias = Alias {
            terms: terms.clone(),
            scale: description.scale,
            unit: description.unit.clone(),
            ..Alias::default()
        };
        pmu.aliases.insert(name.clone(), alias);
    }
    pmu
}

impl Availability for SyntheticMachine {
    fn of(&self, event: &Event) -> Result<(), Problem> {
        if let Some(problem) = event.missing_reason() {
            return Err(problem.clone());
        }
        let encodings = event.encodings();
        if encodings.is_empty() || encodings.iter().any(|encoding| self.is_mapped(encoding)) {
            Ok(())
        } else {
            Err(Problem::UnmappedGenericEvent)
        }
    }
}
