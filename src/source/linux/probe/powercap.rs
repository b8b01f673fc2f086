//! RAPL domains under `/sys/class/powercap`.

use crate::{
    machine::EnergyZone,
    source::linux::{
        Roots,
        roots::{names, parsed, text},
    },
};

pub(super) fn zones(roots: &Roots) -> Vec<EnergyZone> {
    let class = roots.sys.join("class/powercap");
    let zone = |folder: String| {
        // This leaves out `intel-rapl-mmio`, which repeats the package.
        let top = folder.strip_prefix("intel-rapl:")?.split(':').next()?;
        let name = text(class.join(&folder).join("name"))?;
        let event = match name.as_str() {
            "core" => "energy-cores",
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
    names(&class).into_iter().filter_map(zone).collect()
}
