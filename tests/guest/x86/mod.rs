//! Tests of Intel's and AMD's drivers. `tests/guest/run` says which guest each module gets.

mod adl;
mod explain;
mod functions;
mod implied;
mod isolated;
mod many_cpus;
mod outputs;
mod profiles;
mod skx;
mod spr;
mod views;
mod zen4;

use std::fs;

use crate::support::sh;

fn set_watchdog(on: bool) {
    fs::write("/proc/sys/kernel/nmi_watchdog", u8::from(on).to_string()).unwrap();
}

/// Has the kernel multiplex after as many instructions as it would with no `--shift`. Otherwise its
/// own work between two groups would take a visible part of their time.
fn slow_down_multiplexing() {
    let milliseconds = 4e9 / crate::model::instructions_per_second();
    sh(&format!(
        "for pmu in /sys/bus/event_source/devices/cpu*; do echo {milliseconds} > $pmu/perf_event_mux_interval_ms; done"
    ));
}

/// How often a command calls a function of the kernel.
fn kernel_calls(function: &str, command: &str) -> u64 {
    let probes = "/sys/kernel/tracing/kprobe_events";
    let report = sh(&format!(
        "echo 'p:counted {function}' >> {probes}
         perf stat -x, -o /tmp/calls -e kprobes:counted {command} > /dev/null || exit
         echo -:counted >> {probes}; grep kprobes /tmp/calls"
    ));
    report.split(',').next().unwrap().parse().unwrap()
}
