//! RAPL domains under `/sys/class/powercap`.

use std::{collections::BTreeSet, path::Path};

use crate::{
    machine::EnergyZone,
    source::linux::roots::{Roots, names, parsed, text},
};

pub(super) fn zones(roots: &Roots, is_amd: bool) -> Vec<EnergyZone> {
    let class = roots.sys.join("class/powercap");
    let mut zones: Vec<EnergyZone> = (names(&class).iter())
        .filter_map(|folder| zone(&class, folder, is_amd))
        .collect();
    if is_amd {
        // Some kernels have a zone for each die, and all of them read the package's register.
        let mut seen = BTreeSet::new();
        zones.retain(|zone| seen.insert((zone.socket, zone.event.clone())));
    }
    zones
}

fn zone(class: &Path, folder: &str, is_amd: bool) -> Option<EnergyZone> {
    // This leaves out `intel-rapl-mmio`, which repeats the package.
    let top = folder.strip_prefix("intel-rapl:")?.split(':').next()?;
    let folder = class.join(folder);
    let event = match text(folder.join("name"))?.as_str() {
        // AMD's register is of the one core that reads it.
        "core" if !is_amd => "energy-cores",
        "uncore" => "energy-gpu",
        "dram" => "energy-ram",
        "psys" => "energy-psys",
        name if name.starts_with("package-") => "energy-pkg",
        _ => return None,
    };
    // `package-1`, or `package-1-die-0`.
    let package = text(class.join(format!("intel-rapl:{top}/name")))?;
    let socket = package.split('-').nth(1).and_then(|it| it.parse().ok());
    Some(EnergyZone {
        event: event.to_owned(),
        socket: socket.unwrap_or(0),
        counter: folder.join("energy_uj"),
        wraps_at: parsed(folder.join("max_energy_range_uj"))?,
    })
}
