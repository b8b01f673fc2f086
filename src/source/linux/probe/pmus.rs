//! The PMUs under `/sys/bus/event_source/devices`.

use std::{collections::BTreeMap, path::Path};

use super::topology::midr;
use crate::{
    machine::{Alias, CpuSet, Pmu, PmuKind},
    source::linux::{
        Roots,
        roots::{names, parsed, text},
    },
};

/// Nothing else of these is used, and looking for it would slow every start.
const TYPE_ALONE: [&str; 3] = ["breakpoint", "software", "tracepoint"];

pub(super) fn read(roots: &Roots) -> Vec<Pmu> {
    let devices = roots.sys.join("bus/event_source/devices");
    let read_one = |name: String| {
        let folder = devices.join(&name);
        if TYPE_ALONE.contains(&name.as_str()) {
            return Some(Pmu::bare(
                &name,
                parsed(folder.join("type"))?,
                PmuKind::Free,
            ));
        }
        let core_cpus = parsed::<CpuSet>(folder.join("cpus"));
        let (kind, cpus) = match parsed::<CpuSet>(folder.join("cpumask")) {
            _ if core_cpus.is_some() || name == "cpu" => (PmuKind::Core, core_cpus),
            Some(readers) => (PmuKind::Package, Some(readers)),
            None => (PmuKind::Free, None),
        };
        let first_core = cpus
            .as_ref()
            .filter(|_| kind == PmuKind::Core)
            .and_then(|cpus| cpus.iter().next());
        Some(Pmu {
            type_id: parsed(folder.join("type"))?,
            kind,
            cpu_id: first_core.and_then(|cpu| midr(roots, cpu)),
            cpus,
            formats: files(&folder.join("format")),
            aliases: aliases(&files(&folder.join("events"))),
            caps: files(&folder.join("caps")),
            general_counters: None,
            name,
        })
    };
    names(&devices).into_iter().filter_map(read_one).collect()
}

fn files(folder: &Path) -> BTreeMap<String, String> {
    let with_text = |name: String| text(folder.join(&name)).map(|text| (name, text));
    names(folder).into_iter().filter_map(with_text).collect()
}

fn aliases(files: &BTreeMap<String, String>) -> BTreeMap<String, Alias> {
    let describes_another = |name: &str| {
        [".scale", ".unit", ".per-pkg", ".snapshot"]
            .iter()
            .any(|suffix| name.ends_with(suffix))
    };
    let alias = |(name, terms): (&String, &String)| {
        let beside = |suffix: &str| files.get(&format!("{name}.{suffix}"));
        let alias = Alias {
            terms: terms.clone(),
            scale: beside("scale").and_then(|scale| scale.parse().ok()),
            unit: beside("unit").cloned(),
            per_package: beside("per-pkg").is_some_and(|flag| flag != "0"),
            snapshot: beside("snapshot").is_some_and(|flag| flag != "0"),
        };
        (name.clone(), alias)
    };
    files
        .iter()
        .filter(|(name, _)| !describes_another(name))
        .map(alias)
        .collect()
}
