//! RAPL domains under `/sys/class/powercap`.

use std::collections::BTreeSet;

use crate::{
    machine::EnergyZone,
    source::linux::{
        Roots,
        roots::{names, parsed, text},
    },
};

pub(super) fn zones(roots: &Roots, is_amd: bool) -> Vec<EnergyZone> {
    let class = roots.sys.join("class/powercap");
    let zone = |folder: String| {
        // This leaves out `intel-rapl-mmio`, which repeats the package.
        let top = folder.strip_prefix("intel-rapl:")?.split(':').next()?;
        let name = text(class.join(&folder).join("name"))?;
        let event = match name.as_str() {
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
        let socket = package
            .split('-')
            .nth(1)
            .and_then(|number| number.parse().ok());
        Some(EnergyZone {
            event: event.to_owned(),
            socket: socket.unwrap_or(0),
            counter: class.join(&folder).join("energy_uj"),
            wraps_at: parsed(class.join(&folder).join("max_energy_range_uj"))?,
        })
    };
    let mut zones: Vec<EnergyZone> = names(&class).into_iter().filter_map(zone).collect();
    if is_amd {
        // Some kernels have a zone for each die, and all of them read the package's register.
        let mut seen = BTreeSet::new();
        zones.retain(|zone| seen.insert((zone.socket, zone.event.clone())));
    }
    zones
}
