//! The PMUs under `/sys/bus/event_source/devices`.

use std::{collections::BTreeMap, path::Path};

use super::topology::midr;
use crate::{
    machine::{Alias, CpuSet, Pmu, PmuKind},
    source::linux::roots::{Roots, names, parsed, text},
};

/// PMUs of which only the type is needed. Looking for more would slow every start.
const TYPE_ONLY: [&str; 3] = ["breakpoint", "software", "tracepoint"];
/// The suffixes of the files in `events/` that describe another file's event.
const ATTRIBUTE_SUFFIXES: [&str; 4] = [".scale", ".unit", ".per-pkg", ".snapshot"];

pub(super) fn read(roots: &Roots) -> Vec<Pmu> {
    let devices = roots.sys.join("bus/event_source/devices");
    (names(&devices).into_iter())
        .filter_map(|name| read_pmu(roots, &devices.join(&name), name))
        .collect()
}

fn read_pmu(roots: &Roots, folder: &Path, name: String) -> Option<Pmu> {
    let type_id = parsed(folder.join("type"))?;
    if TYPE_ONLY.contains(&name.as_str()) {
        return Some(Pmu::bare(&name, type_id, PmuKind::Software));
    }
    let core_cpus = parsed::<CpuSet>(folder.join("cpus"));
    let first_core = core_cpus.as_ref().and_then(|cpus| cpus.iter().next());
    let (kind, cpus) = if core_cpus.is_some() || name == "cpu" {
        (PmuKind::Core, core_cpus)
    } else if let Some(readers) = parsed(folder.join("cpumask")) {
        (PmuKind::Package, Some(readers))
    } else {
        (PmuKind::Software, None)
    };
    Some(Pmu {
        type_id,
        kind,
        cpu_id: first_core.and_then(|cpu| midr(roots, cpu)),
        cpus,
        formats: files(&folder.join("format")),
        aliases: aliases(&files(&folder.join("events"))),
        caps: files(&folder.join("caps")),
        general_counters: None,
        name,
    })
}

/// The text of each file in a folder, by its name.
fn files(folder: &Path) -> BTreeMap<String, String> {
    (names(folder).into_iter())
        .filter_map(|name| text(folder.join(&name)).map(|text| (name, text)))
        .collect()
}

fn aliases(files: &BTreeMap<String, String>) -> BTreeMap<String, Alias> {
    let mut aliases = BTreeMap::new();
    for (name, terms) in files {
        if ATTRIBUTE_SUFFIXES.iter().any(|it| name.ends_with(it)) {
            continue;
        }
        let [scale, unit, per_package, snapshot] =
            ATTRIBUTE_SUFFIXES.map(|suffix| files.get(&format!("{name}{suffix}")));
        let alias = Alias {
            terms: terms.clone(),
            scale: scale.and_then(|scale| scale.parse().ok()),
            unit: unit.cloned(),
            per_package: per_package.is_some_and(|flag| flag != "0"),
            snapshot: snapshot.is_some_and(|flag| flag != "0"),
        };
        aliases.insert(name.clone(), alias);
    }
    aliases
}
