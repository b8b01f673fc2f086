//! Zen 4, with two CPUs.

use crate::support::{assert_within, guest_only, json_lines, notes, rows, sh, try_sh, value};

#[test]
fn the_flops_event_is_planned_as_a_pair_of_counters() {
    guest_only!();
    for flags in ["--view flops", "-p $! -e mflops,instructions"] {
        let ticks = json_lines(&format!(
            "load spin 99000000000 & pmtop --format json -n 2 -d 0.3 {flags}; kill $!"
        ));
        assert!(
            !ticks[1]["warnings"].to_string().contains("another program"),
            "{ticks:?}"
        );
        if flags.starts_with("-p") {
            assert_eq!(notes(&rows(&ticks, "name", "load")[1], "mflops"), [""; 0]);
        }
    }
}

#[test]
fn powercaps_zone_of_one_core_is_not_the_cores_power() {
    guest_only!();
    sh("rmmod rapl; insmod /modules/intel_rapl_common.ko; insmod /modules/intel_rapl_msr.ko");
    let zones = sh("cat /sys/class/powercap/intel-rapl:*/name");
    let ticks = json_lines("pmtop --format json -n 1 --by socket -e watts-pkg,watts-cores");
    try_sh("rmmod intel_rapl_msr intel_rapl_common; insmod /modules/rapl.ko");
    assert_eq!(zones, "package-0\ncore\n");
    assert_within(value(&ticks[0]["total"], "watts-pkg"), 100.0, 1.0);
    assert_eq!(notes(&ticks[0]["total"], "watts-cores"), ["unsupported"]);
}
