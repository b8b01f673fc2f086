//! Describes a machine from its `/sys` and `/proc`: what it has, and what this process may do.

mod access;
#[cfg(test)]
mod encoding_tests;
#[cfg(test)]
mod placement_tests;
mod pmus;
mod powercap;
mod topology;

pub(crate) use self::topology::{OnlineCpus, online_cpus};
use super::roots::{Roots, parsed};
use crate::machine::{CpuId, Machine};

/// All that files can tell of the machine. How many counters its PMUs have takes a trial.
pub(crate) fn describe(roots: &Roots) -> Machine {
    let names = rustix::system::uname();
    let cpus = topology::cpus(roots);
    let processor = topology::processor(roots, &cpus);
    let is_amd = processor.id.as_ref().is_some_and(CpuId::is_amd);
    let mut machine = Machine {
        hostname: names.nodename().to_string_lossy().into_owned(),
        kernel: format!(
            "{} {}",
            names.release().to_string_lossy(),
            names.version().to_string_lossy()
        ),
        cpu_id: processor.id,
        cpu_model: processor.model,
        isolated: topology::isolated_cpus(roots),
        cache_line_bytes: topology::cache_line_bytes(roots),
        smt: parsed(roots.sys.join("devices/system/cpu/smt/active")) == Some(1),
        hypervisor: processor.hypervisor,
        tsc_hertz: processor.tsc_hertz,
        pmus: pmus::read(roots),
        energy_zones: powercap::zones(roots, is_amd),
        nmi_watchdog: parsed(roots.proc.join("sys/kernel/nmi_watchdog")) == Some(1),
        access: access::read(roots),
        cpus,
    };
    // Some kernels offer AMD's package register once for each die.
    if is_amd && let Some(power) = machine.pmus.iter_mut().find(|pmu| pmu.name == "power") {
        for alias in power.aliases.values_mut() {
            alias.per_package = true;
        }
    }
    machine
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        machine::{Cpu, PmuKind},
        source::linux::testing::machines::{self, Tree},
    };

    fn kinds(machine: &Machine) -> Vec<(&str, PmuKind, Option<String>)> {
        let pmus = machine.pmus.iter();
        pmus.map(|pmu| {
            (
                pmu.name.as_str(),
                pmu.kind,
                pmu.cpus.as_ref().map(ToString::to_string),
            )
        })
        .collect()
    }

    #[test]
    fn a_two_socket_server_has_its_places_and_package_pmus() {
        let machine = machines::intel_server().machine();
        assert_eq!(
            machine.cpu_id.as_ref().unwrap().to_string(),
            "GenuineIntel-6-6A-6"
        );
        assert_eq!(
            machine.cpu(7),
            Some(Cpu {
                id: 7,
                core: 1,
                socket: 1,
                node: 1
            })
        );
        assert!(kinds(&machine).contains(&("uncore_imc_1", PmuKind::Package, Some("0,4".into()))));
        assert!(kinds(&machine).contains(&("cpu", PmuKind::Core, None)));
        assert!(kinds(&machine).contains(&("msr", PmuKind::Software, None)));
        let power = &machine.pmu("power").unwrap().aliases;
        assert_eq!(
            power.keys().collect::<Vec<_>>(),
            ["energy-pkg", "energy-ram"]
        );
        assert_eq!(power["energy-pkg"].scale, Some(0.5f64.powi(32)));
        assert_eq!(power["energy-pkg"].unit.as_deref(), Some("Joules"));
    }

    #[test]
    fn each_core_type_has_its_own_pmu() {
        let machine = machines::hybrid_laptop().machine();
        assert!(kinds(&machine).contains(&("cpu_core", PmuKind::Core, Some("0-7".into()))));
        assert!(kinds(&machine).contains(&("cpu_atom", PmuKind::Core, Some("8-19".into()))));
        let phone = machines::arm_big_little().machine();
        let models: Vec<String> = phone
            .core_pmus()
            .map(|pmu| pmu.cpu_id.as_ref().unwrap().to_string())
            .collect();
        assert_eq!(models, ["0x00000000412fd050", "0x00000000414fd0b0"]);
    }

    #[test]
    fn sparse_cpus_keep_their_numbers() {
        let tree = Tree::x86("GenuineIntel", 6, 0x55, 32, 1);
        tree.write("sys/devices/system/cpu/online", "0,2-3,8");
        tree.write("sys/devices/system/cpu/isolated", "3");
        tree.write("sys/devices/system/cpu/nohz_full", "(null)");
        let machine = tree.machine();
        assert_eq!(
            machine.cpus.iter().map(|cpu| cpu.id).collect::<Vec<_>>(),
            [0, 2, 3, 8]
        );
        assert_eq!(machine.isolated.to_string(), "3");
    }

    #[test]
    fn cores_that_share_an_id_are_told_apart_by_their_siblings() {
        let cores = |siblings: [&str; 4]| {
            let tree = Tree::x86("GenuineIntel", 6, 0x55, 4, 1);
            for (cpu, list) in siblings.iter().enumerate() {
                let file = format!("sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list");
                tree.write(&file, list);
            }
            let cpus = tree.machine().cpus;
            cpus.iter().map(|cpu| cpu.core).collect::<Vec<_>>()
        };
        assert_eq!(cores(["0-1", "0-1", "2-3", "2-3"]), [0, 0, 1, 1]);
        assert_eq!(cores(["0", "1", "2-3", "2-3"]), [0, 1, 2, 2]);
    }

    #[test]
    fn nuls_after_an_events_terms_are_ignored() {
        let tree = machines::hybrid_laptop();
        let file = "sys/bus/event_source/devices/cpu_atom/events/topdown-retiring";
        tree.write(file, "event=0xc2,umask=0x0\n\0\0\0");
        let machine = tree.machine();
        let alias = &machine.pmu("cpu_atom").unwrap().aliases["topdown-retiring"];
        assert_eq!(alias.terms, "event=0xc2,umask=0x0");
    }

    #[test]
    fn cap_perfmon_is_known_to_be_missing_from_an_old_kernel() {
        for (last, predates) in [("37", true), ("40", false)] {
            let tree = Tree::empty();
            tree.write("proc/sys/kernel/cap_last_cap", last);
            assert_eq!(tree.machine().access.predates_cap_perfmon, predates);
        }
    }

    #[test]
    fn powercap_zones_get_the_power_pmus_names_and_their_sockets() {
        let tree = Tree::x86("GenuineIntel", 6, 0x55, 4, 2);
        for (zone, name) in [
            ("intel-rapl:0", "package-0"),
            ("intel-rapl:1", "package-1"),
            ("intel-rapl:1:0", "dram"),
            ("intel-rapl-mmio:0", "package-0"),
        ] {
            tree.write(&format!("sys/class/powercap/{zone}/name"), name);
            tree.write(
                &format!("sys/class/powercap/{zone}/max_energy_range_uj"),
                "1000",
            );
        }
        let zones = tree.machine().energy_zones;
        let found: Vec<_> = zones
            .iter()
            .map(|zone| (zone.event.as_str(), zone.socket))
            .collect();
        assert_eq!(
            found,
            [("energy-pkg", 0), ("energy-pkg", 1), ("energy-ram", 1)]
        );
    }
}
