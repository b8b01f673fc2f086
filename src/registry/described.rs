//! A machine that is known only by its CPU id, for `--cpuid`.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use super::{
    Availability, Encoding, Event,
    family::{self, Family, FamilyPmu},
    generic::{self, Code},
};
use crate::{
    machine::{Alias, CpuId, EnergyZone, Machine, Pmu, PmuKind},
    problem::Problem,
};

/// The kernel numbers these PMUs at boot, so the numbers here are arbitrary.
const FIRST_DYNAMIC_TYPE: u32 = 8;

/// The machine as `cpus/` describes its kind. As an `Availability`, it says whether that CPU has
/// what an event needs.
#[derive(Debug)]
pub(crate) struct Described {
    pub machine: Machine,
    /// The generic events that Linux maps on each core PMU.
    generic: BTreeMap<String, &'static [String]>,
}

impl Described {
    /// None if not even the CPU's maker is known. An x86 is taken to have SMT on.
    pub fn new(id: &CpuId) -> Option<Self> {
        let matching = family::ALL.iter().filter(|family| family.serves(id));
        let core_types: BTreeSet<_> = matching
            .filter_map(|family| family.header.pmu.as_deref())
            .collect();
        let mut names: Vec<_> = core_types.into_iter().rev().collect();
        names.sort_by_key(|name| (*name != "cpu_core", *name == "cpu_lowpower"));
        let is_arm = matches!(id, CpuId::Arm { .. });
        if names.is_empty() {
            names.push(if is_arm { "armv8_pmuv3_0" } else { "cpu" });
        }
        let mut pmus: Vec<Pmu> = Vec::new();
        let mut generic = BTreeMap::new();
        let mut energy_zones = Vec::new();
        for core in names {
            let family = family::of(id, core)?;
            for (name, description) in family.lineage().flat_map(Family::pmus) {
                let (name, kind) = match name {
                    "cpu" => (core, PmuKind::Core),
                    "msr" => ("msr", PmuKind::Free),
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
            let energy = family.lineage().flat_map(|family| &family.header.powercap);
            energy_zones.extend(energy.map(|event| EnergyZone {
                event: event.clone(),
                socket: 0,
                counter: PathBuf::new(),
                wraps_at: u64::MAX,
            }));
            let mut lists = family.lineage().map(|family| &family.header.generic[..]);
            generic.insert(
                core.to_owned(),
                lists.find(|list| !list.is_empty()).unwrap_or_default(),
            );
        }
        let machine = Machine {
            cpu_id: Some(id.clone()),
            cache_line_bytes: Some(64),
            smt: !is_arm,
            pmus,
            energy_zones,
            ..Machine::default()
        };
        Some(Self { machine, generic })
    }

    /// What the files of `cpus/` call its core types.
    pub fn families(&self) -> Vec<&'static str> {
        let types = family::core_types(&self.machine).into_iter();
        types
            .filter_map(|(pmu, id)| Some(family::of(id, pmu)?.header.name.as_str()))
            .collect()
    }
}

fn pmu(name: &str, type_id: u32, kind: PmuKind, description: &FamilyPmu) -> Pmu {
    let alias = |(name, terms): (&String, &String)| {
        let alias = Alias {
            terms: terms.clone(),
            scale: description.scale,
            unit: description.unit.clone(),
            ..Alias::default()
        };
        (name.clone(), alias)
    };
    Pmu {
        formats: description.formats.clone(),
        aliases: description.aliases.iter().map(alias).collect(),
        caps: description.caps.clone(),
        ..Pmu::bare(name, type_id, kind)
    }
}

impl Availability for Described {
    fn of(&self, event: &Event) -> Result<(), Problem> {
        if let Some(problem) = event.lack() {
            return Err(problem.clone());
        }
        let is_mapped = |encoding: &Encoding| {
            let config = encoding.config & u64::from(u32::MAX);
            let code = match encoding.type_id {
                Encoding::TYPE_HARDWARE => Code::Hardware(config),
                Encoding::TYPE_CACHE => Code::Cache(config),
                _ => return true,
            };
            let mut names = self
                .generic
                .get(&encoding.pmu)
                .into_iter()
                .copied()
                .flatten();
            names.any(|name| generic::find(name).is_some_and(|generic| generic.code == code))
        };
        match event.encodings() {
            encodings if encodings.is_empty() || encodings.iter().any(is_mapped) => Ok(()),
            _ => Err(Problem::UnmappedGenericEvent),
        }
    }
}
