//! Three loops that Sapphire Rapids counts at different rates share two CPUs, and each must get its
//! own counts, whoever else is counting.

use serde_json::Value;

use crate::{
    model,
    support::{guest_only, json_lines, notes, rows, value},
};

pub const PROFILES: [(&str, f64); 3] = [("stalled", 0.8), ("efficient", 2.5), ("branchy", 1.0)];
const MULTIPLEXED: &str = "ipc,l1-mpki,l2-mpki,l3-mpki,mflops,vector-share,dTLB-mpki";
/// For perf: a command that tells that counting has begun, and then waits to be told to end.
const TIMER: &str = "sh -c 'touch /tmp/ready; until [ -e /tmp/done ]; do sleep 0.1; done'";

/// pmtop with the collector that the guest's command line names, as in `collector=switches`.
fn pmtop() -> String {
    format!("pmtop --collector {}", std::env::var("collector").unwrap())
}

/// When a rival starts, relative to pmtop.
#[derive(Clone, Copy, PartialEq)]
enum Start {
    Before,
    After,
}

/// Ticks of the process table beside a rival, which makes `/tmp/ready` once it counts.
fn beside(rival: &str, start: Start, events: &str) -> Vec<Value> {
    let pmtop = format!(
        "{} --format json -d 0.5 -e {events} > /tmp/ticks & pmtop=$!",
        pmtop()
    );
    let rival =
        format!("({rival}) > /dev/null 2>&1 & until [ -e /tmp/ready ]; do sleep 0.05; done");
    let (first, second) = match start {
        Start::Before => (rival, pmtop),
        Start::After => (pmtop + "; sleep 0.2", rival),
    };
    let mut ticks = json_lines(&format!(
        "rm -f /tmp/ready /tmp/done /tmp/ticks
         for name in stalled efficient branchy; do
             cp $(which profiles) /tmp/$name; /tmp/$name $name 999999 & loops=\"$loops $!\"
         done
         {first}
         {second}
         touch /tmp/ticks; enough=$(($(wc -l < /tmp/ticks) + 3))
         until [ $(wc -l < /tmp/ticks) -ge $enough ]; do sleep 0.2; done
         head -n $enough /tmp/ticks
         touch /tmp/done; kill -KILL $pmtop $loops; wait"
    ));
    ticks.split_off(ticks.len() - 3)
}

fn second_pmtop(events: &str) -> String {
    format!("{} -b -e {events} & sleep 0.2; {TIMER}; kill $!", pmtop())
}

#[track_caller]
fn assert_each_has_its_ipc(ticks: &[Value]) {
    let coverage = |row: &Value| row["coverage"]["ipc"].as_f64().unwrap_or(1.0);
    for (name, ipc) in PROFILES {
        let rows = rows(ticks, "name", name);
        assert_eq!(rows.len(), ticks.len(), "{name} in {ticks:?}");
        // pmtop notices a rival at the end of the tick in which that starts, and a task's share of
        // one short tick is partly chance. So the first may have to say that it has no count.
        let is_first_unknown = notes(&rows[0], "ipc") == ["not-counted"];
        for row in &rows[usize::from(is_first_unknown)..] {
            // In a few milliseconds on the counters, the kernel's own work has a visible part.
            let tolerance = if coverage(row) < 0.1 { 0.1 } else { 0.02 };
            let error = (value(row, "ipc") / ipc - 1.0).abs();
            assert!(error <= tolerance, "the IPC should be {ipc} in {row}");
        }
        assert!(rows[1..].iter().any(|row| coverage(row) > 0.05), "{rows:?}");
    }
}

#[test]
fn each_process_has_its_own_exact_ipc() {
    guest_only!();
    let ticks = beside(TIMER, Start::Before, "ipc");
    assert_each_has_its_ipc(&ticks);
    assert_eq!(notes(&rows(&ticks, "name", "branchy")[0], "ipc"), [""; 0]);
}

#[test]
fn while_multiplexing() {
    guest_only!();
    let ticks = beside(TIMER, Start::Before, MULTIPLEXED);
    assert_each_has_its_ipc(&ticks);
    assert_eq!(
        notes(&rows(&ticks, "name", "branchy")[0], "ipc"),
        ["estimated"]
    );
}

#[test]
fn tasks_that_take_turns_on_a_cpu_each_meet_every_group() {
    guest_only!();
    for loops in 2..=4 {
        let ticks = json_lines(&format!(
            "for n in $(seq {loops}); do taskset 1 load spin 99000000000 & loops=\"$loops $!\"; done
             taskset 2 {} --format json -n 1 -d 2 -e {MULTIPLEXED}; kill $loops",
            pmtop()
        ));
        let rows = rows(&ticks, "name", "load");
        assert_eq!(rows.len(), loops);
        for row in rows {
            for column in MULTIPLEXED.split(',') {
                assert!(row["coverage"][column].as_f64() > Some(0.2), "{row}");
            }
        }
    }
}

/// perf's flag for a group that leaves no room for another.
fn all_counters() -> String {
    format!("-e '{{{}}}'", model::list(&model::largest_group()))
}

#[test]
fn tasks_that_take_turns_on_a_cpu_each_meet_a_lone_group_beside_perf_stat() {
    guest_only!();
    let ticks = json_lines(&format!(
        "for n in 1 2; do taskset 1 load spin 99000000000 & loops=\"$loops $!\"; done
         taskset 2 perf stat -a {} -o /dev/null {} --format json -n 3 -d 1 -e ipc; kill $loops",
        all_counters(),
        pmtop()
    ));
    // The rival may be noticed only at the end of the first tick.
    let rows = rows(&ticks[1..], "name", "load");
    assert_eq!(rows.len(), 4);
    for row in rows {
        assert!(row["coverage"]["ipc"].as_f64() > Some(0.2), "{row}");
    }
}

#[test]
fn beside_perf_stat() {
    guest_only!();
    let all_counters = all_counters();
    for (flags, start, events) in [
        ("", Start::Before, "ipc,cache-miss-ratio"),
        ("", Start::After, MULTIPLEXED),
        (&all_counters, Start::Before, MULTIPLEXED),
        (&all_counters, Start::After, "ipc,cache-miss-ratio"),
    ] {
        assert_each_has_its_ipc(&beside(
            &format!("perf stat -a {flags} {TIMER}"),
            start,
            events,
        ));
    }
}

#[test]
fn beside_a_second_pmtop() {
    guest_only!();
    for start in [Start::Before, Start::After] {
        for events in ["ipc", MULTIPLEXED] {
            assert_each_has_its_ipc(&beside(&second_pmtop(events), start, events));
        }
    }
}

#[test]
fn beside_samples_on_another_clock() {
    guest_only!();
    let perf = format!(
        "perf record -a -c 1 -e cs -k CLOCK_REALTIME --synth no -B -N -o /dev/null {TIMER}"
    );
    let ticks = beside(&perf, Start::After, &format!("{MULTIPLEXED},cpu-percent"));
    assert_each_has_its_ipc(&ticks);
    for tick in ticks.chunks(1) {
        let unattributed = rows(tick, "kind", "unattributed");
        let lost: f64 = unattributed
            .iter()
            .map(|row| value(row, "cpu-percent"))
            .sum();
        assert!(lost < 5.0, "{tick:?}");
    }
}

#[test]
fn beside_samples_in_another_pid_namespace() {
    guest_only!();
    let contained = format!("unshare -pf --mount-proc pmtop -b -n 3 -e cs & sleep 0.3; {TIMER}");
    let ticks = beside(&contained, Start::After, "ipc");
    let version = std::fs::read_to_string("/proc/version").unwrap();
    if ticks[0]["collector"] == "bpf" || version.contains(" 6.1.") {
        return assert_each_has_its_ipc(&ticks);
    }
    for tick in ticks.chunks(1) {
        assert!(
            tick[0]["warnings"].to_string().contains("PID namespace"),
            "{tick:?}"
        );
        assert_eq!(
            rows(tick, "kind", "unattributed"),
            tick[0]["rows"].as_array().unwrap()[..]
        );
    }
}
