//! Energy, uncore and hybrid PMUs through the real binary. A PMU whose `type` is 1 is served by the
//! kernel's software events, where event 0 counts nanoseconds.

use crate::support::{
    assert_within, can_count_cpus,
    namespace::{can_unshare, unshared},
    require,
    ticks::{Json, rows, ticks},
};

/// Two sockets of one CPU each, and a function `pmu NAME FILE CPUS`.
const MACHINE: &str = r#"
    cpus=/sys/devices/system/cpu; blank $cpus; put $cpus/online 0-1
    for cpu in 0 1; do put $cpus/cpu$cpu/topology/physical_package_id $cpu; done
    blank /sys/bus/event_source/devices; cd /sys/bus/event_source/devices; put software/type 1
    pmu() { put $1/type 1; put $1/format/event config:0-7; put $1/$2 $3; }
    energy() { pmu power cpumask $1; put power/events/energy-pkg event=0
        put power/events/energy-pkg.scale $2; put power/events/energy-pkg.unit Joules; }"#;

fn can_pretend() -> bool {
    can_count_cpus()
        && can_unshare()
        && std::path::Path::new("/sys/devices/system/cpu/cpu1").exists()
}

fn tick(setup: &str, flags: &str) -> Json {
    let script = format!("{MACHINE}\n{setup}\n$PMTOP --format json -n 2 -d 1 {flags}");
    ticks(&mut unshared("-m", &script)).remove(1)
}

#[track_caller]
fn value(row: &Json, column: &str) -> f64 {
    row["values"][column]
        .as_f64()
        .unwrap_or_else(|| panic!("{row}"))
}

#[test]
fn power_is_in_the_total_and_never_in_a_tasks_row() {
    require!(can_pretend(), "root and two CPUs");
    let machine = tick("energy 0 2.5e-8", "-C 0 -e watts-pkg");
    assert_within(value(&machine["total"], "watts-pkg"), 25.0, 2.0);
    assert!(
        rows(&machine)
            .iter()
            .all(|row| row["notes"]["watts-pkg"][0] == "unsupported"),
        "{machine}"
    );

    let beside = tick("energy 0,1 2.5e-8", "-e watts-pkg -- sleep 3");
    assert_within(value(&beside["total"], "watts-pkg"), 50.0, 2.0);
    assert_eq!(beside["total"]["notes"]["watts-pkg"][0], "machine-wide");
}

#[test]
fn each_socket_is_read_once_on_the_cpu_of_its_mask() {
    require!(can_pretend(), "root and two CPUs");
    let sockets = tick("energy 0,1 1e-8", "--by socket -e watts-pkg");
    assert_eq!(rows(&sockets).len(), 2);
    rows(&sockets)
        .iter()
        .for_each(|row| assert_within(value(row, "watts-pkg"), 10.0, 2.0));
    assert_within(value(&sockets["total"], "watts-pkg"), 20.0, 2.0);

    let one_socket = tick(
        "put $cpus/cpu1/topology/physical_package_id 0; energy 1 1e-8",
        "--by socket -e watts-pkg",
    );
    assert_within(value(&one_socket["total"], "watts-pkg"), 10.0, 2.0);
}

#[test]
fn uncore_instances_are_summed() {
    require!(can_pretend(), "root and two CPUs");
    let controllers = "for pmu in uncore_imc_0 uncore_imc_1 uncore_imc_free_running_0; do
        pmu $pmu cpumask 0,1; put $pmu/events/cas_count_read event=0; put $pmu/events/cas_count_read.scale 1e-6; done";
    let sockets = tick(controllers, "--by socket -e uncore_imc/cas_count_read/");
    rows(&sockets)
        .iter()
        .for_each(|row| assert_within(value(row, "uncore_imc/cas_count_read/"), 2000.0, 2.0));
    assert_within(
        value(&sockets["total"], "uncore_imc/cas_count_read/"),
        4000.0,
        2.0,
    );
}

#[test]
fn energy_from_powercap_survives_a_wraparound() {
    require!(can_pretend(), "root and two CPUs");
    let script = format!(
        "{MACHINE}
        put $cpus/online 0; blank /sys/class; zone=/sys/class/powercap/intel-rapl:0
        put $zone/name package-0; put $zone/max_energy_range_uj 262143000000; put $zone/energy_uj 262138000000
        $PMTOP --format json -n 3 -d 0.3 --by socket -e energy-pkg | {{ read first; put $zone/energy_uj 20000000; cat; }}"
    );
    let ticks = ticks(&mut unshared("-m", &script));
    assert_eq!(
        ticks
            .iter()
            .map(|tick| tick["total"]["counts"]["energy-pkg"].as_f64().unwrap())
            .sum::<f64>(),
        25.0
    );
}

#[test]
fn each_core_type_counts_on_its_own_cpus() {
    require!(can_pretend(), "root and two CPUs");
    let hybrid = "pmu cpu_core cpus 0; pmu cpu_atom cpus 1; put cpu_core/events/big event=0
        put cpu_core/events/both event=0; put cpu_atom/events/both event=0; put cpu_atom/events/both.scale 0.5";
    let cpus = tick(hybrid, "--by cpu -e both,big,cpu_core/big/");
    let [core, atom] = rows(&cpus) else {
        panic!("{cpus}")
    };
    assert_within(value(core, "both"), 1e9, 2.0);
    assert_within(value(atom, "both"), 5e8, 2.0);
    assert_eq!(
        (value(atom, "cpu_core/big/"), &atom["notes"]["big"][0]),
        (0.0, &Json::from("unsupported"))
    );

    let processes = tick(hybrid, "-e both");
    assert_within(
        rows(&processes).iter().map(|row| value(row, "both")).sum(),
        1.5e9,
        2.0,
    );
}
