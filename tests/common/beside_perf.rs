//! Hardware counts held against `perf stat`. It runs on any host that has a PMU, and in the guests.

use std::{path::Path, process::Command};

use serde_json::Value;

/// The loop retires two instructions a round.
const ROUNDS: u64 = 200_000_000;

/// A count of perf's, summed over core types. None if perf cannot count the event.
pub fn perf_count(event: &str, command: &Command) -> Option<f64> {
    let mut perf = Command::new("perf");
    perf.args(["stat", "--no-scale", "-x,", "-e", event]);
    let perf = perf.arg(command.get_program()).args(command.get_args());
    let report = String::from_utf8(perf.output().ok()?.stderr).ok()?;
    let counts = report
        .lines()
        .filter_map(|line| line.split(',').next()?.parse::<f64>().ok());
    counts.reduce(|sum, count| sum + count)
}

/// The JSON objects that pmtop prints with these flags while it runs `command`.
fn reports(pmtop: &dyn Fn() -> Command, flags: &str, command: &Command) -> Vec<Value> {
    let mut pmtop = pmtop();
    pmtop.args(flags.split(' ')).arg("--");
    let pmtop = pmtop.arg(command.get_program()).args(command.get_args());
    let output = pmtop.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let objects = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    objects.map(Result::unwrap).collect()
}

/// `stat` and the live table must count a loop as perf does. `load` is `tests/workloads/load.c`.
pub fn assert_counts_agree(pmtop: &dyn Fn() -> Command, load: &Path) {
    let mut spin = Command::new(load);
    spin.args(["spin", &ROUNDS.to_string()]);
    // Retired events repeat from run to run. Cycles vary with the core and its neighbours.
    for (event, known, factor) in [
        ("instructions:u", Some(2 * ROUNDS), 1.01),
        ("cycles:u", None, 4.0),
    ] {
        let perfs = perf_count(event, &spin).unwrap_or_else(|| panic!("perf lacks {event}"));
        let stat = reports(pmtop, &format!("stat --format json -o - -e {event}"), &spin);
        let ticks = reports(pmtop, &format!("--format json -d 0.2 -e {event}"), &spin);
        let in_tick = |tick: &Value| tick["total"]["counts"][event].as_f64().unwrap();
        let counts = [
            stat[0]["values"][event].as_f64().unwrap(),
            ticks.iter().map(in_tick).sum(),
        ];
        for count in counts {
            for expected in [perfs].into_iter().chain(known.map(|known| known as f64)) {
                let is_close = count < expected * factor && expected < count * factor;
                assert!(is_close, "{event}: {count} against {expected}");
            }
        }
    }
}
