//! Alder Lake, with a P-core as CPU 0 and an E-core as CPU 1.

use crate::support::{assert_within, guest_only, json_lines, notes, rows, stat, value};

/// 100 million instructions on each core type.
const ON_BOTH: &str = "sh -c 'taskset 1 load spin 50000000; taskset 2 load spin 50000000'";

#[test]
fn each_core_types_top_down_event_counts() {
    guest_only!();
    let report = stat(&format!("-e topdown-retiring -- {ON_BOTH}"));
    assert_within(value(&report, "topdown-retiring"), 1.125e8 + 1e8, 3.0);
}

#[test]
fn a_task_on_both_core_types_has_the_exact_sum() {
    guest_only!();
    let report = stat(&format!("-e cycles,ipc,retiring -- {ON_BOTH}"));
    assert_within(value(&report, "cycles"), 1.25e8 + 2e8, 3.0);
    assert_within(value(&report, "ipc"), 2.0 / 3.25, 1.0);
    assert_within(
        value(&report, "retiring"),
        (1.125 + 1.0) / (7.5 + 10.0),
        1.0,
    );
    assert_eq!(report["notes"], serde_json::json!({}));
}

#[test]
fn a_process_that_moves_between_them_has_one_row() {
    guest_only!();
    for way in ["", "-p $spinner"] {
        let ticks = json_lines(&format!(
            "taskset 1 load spin 99000000000 & spinner=$!
             while sleep 0.5; do taskset -p $((++turn % 2 + 1)) $spinner > /dev/null; done & mover=$!
             pmtop --format json -n 1 -d 2 -e ipc {way}; kill $mover $spinner"
        ));
        let row = &rows(&ticks, "name", "load")[0];
        assert_within(value(row, "ipc"), 2.0 / 3.25, 8.0);
        assert_eq!(notes(row, "ipc"), [""; 0]);
    }
}
