//! Sapphire Rapids: what fits on its counters, and what trying that costs the machine.

use super::{kernel_calls, set_watchdog};
use crate::{
    model,
    support::{assert_within, guest_only, json_lines, notes, rows, sh, stat, value},
};

#[test]
fn generic_cache_events_are_exact_on_the_four_counters_that_have_them() {
    guest_only!();
    let ticks =
        json_lines("load spin 99000000000 & pmtop --format json -n 1 -p $! --view tlb; kill $!");
    let row = &rows(&ticks, "name", "load")[0];
    for column in ["dTLB-mpki", "dTLB-miss-ratio", "iTLB-mpki"] {
        assert_eq!(notes(row, column), [""; 0], "{row}");
    }
}

#[test]
fn four_offcore_events_and_three_others_make_two_groups() {
    guest_only!();
    let responses = [0x10001, 0x10002, 0x10004, 0x10008];
    let offcore = responses.map(|it| format!("cpu/event=0x2a,umask=1,offcore_rsp={it:#x}/"));
    let events = format!("{},cycles,instructions,branches", offcore.join(","));
    let report = stat(&format!("-e {events} -- load spin 50000000"));
    for (event, response) in offcore.iter().zip(responses) {
        assert_within(
            value(&report, event),
            1e8 * model::rate("", 0xb7 | response << 16),
            3.0,
        );
        assert_within(report["coverage"][event].as_f64().unwrap(), 0.5, 10.0);
    }
}

#[test]
fn the_top_down_group_agrees_with_the_general_counters() {
    guest_only!();
    let report =
        stat("-e retiring -m \"share='topdown-retiring'/slots\" -- profiles efficient 100");
    assert_within(value(&report, "retiring"), 0.7, 2.0);
    assert_within(value(&report, "share"), 0.7, 2.0);
}

#[test]
fn pebs_buffers_are_allocated_once() {
    guest_only!();
    set_watchdog(false);
    let commands = [
        "pmtop list",
        "pmtop -b -n 1 -d 0.1 --view flops",
        "pmtop stat -o - -- true",
    ];
    let allocations = commands.map(|command| kernel_calls("reserve_ds_buffers", command));
    set_watchdog(true);
    assert_eq!(allocations, [1; 3]);
}

#[test]
fn list_does_not_patch_the_kernel_for_each_tracepoint() {
    guest_only!();
    assert!(sh("pmtop list sched:").contains("sched:sched_switch"));
    let patches = kernel_calls("arch_jump_label_transform_apply", "pmtop list");
    assert!(patches < 20, "{patches}");
}

/// The guest's rate for this event is 0.
#[test]
fn an_event_that_never_leaves_zero_is_suspect_in_a_virtual_machine() {
    guest_only!();
    let events = "-e r20c4,branches";
    let mut figures = vec![
        stat(&format!("{events} -- load spin 1000000")),
        stat(&format!("--region {events} -- marked spin 1000000"))["regions"][0].take(),
    ];
    for way in ["", "-p $!"] {
        let script = format!(
            "load spin 99000000000 & pmtop --format json -n 1 -d 0.2 {events} {way}; kill $!"
        );
        figures.extend(rows(&json_lines(&script), "name", "load"));
    }
    assert_eq!(figures.len(), 4);
    for figures in figures {
        assert_eq!(
            (value(&figures, "r20c4"), notes(&figures, "r20c4")),
            (0.0, vec!["suspect"])
        );
        assert_eq!(notes(&figures, "branches"), [""; 0]);
    }
}

#[test]
fn a_driver_that_cannot_count_guests_is_asked_not_to() {
    guest_only!();
    let pmtop = "LD_PRELOAD=/usr/local/bin/libhost_only.so pmtop";
    let reports = json_lines(&format!(
        "{pmtop} stat --format json -o - -e ipc -- load spin 10000000
         {pmtop} stat --format json -o - -e ipc --region -- marked spin 10000000"
    ));
    for report in &reports {
        assert_within(value(report, "ipc"), 0.8, 1.0);
        assert!(
            report["warnings"].to_string().contains("virtual machines"),
            "{report}"
        );
    }
    let ticks = json_lines(&format!(
        "load spin 99000000000 & {pmtop} --format json -n 1 -d 0.5 --view flops; kill $!"
    ));
    assert_within(
        value(&rows(&ticks, "name", "load")[0], "instructions-per-cycle"),
        0.8,
        1.0,
    );
}

#[test]
fn each_task_has_its_own_part_of_the_top_down_group() {
    guest_only!();
    let ticks = json_lines(
        "for name in stalled efficient; do
             cp $(which profiles) /tmp/$name; taskset 1 /tmp/$name $name 999999 & loops=\"$loops $!\"
         done
         pmtop --format json -n 2 -d 0.5 -m \"share='topdown-retiring'/slots\" -e retiring; kill $loops",
    );
    for name in ["stalled", "efficient"] {
        let row = &rows(&ticks, "name", name)[1];
        assert_within(value(row, "share"), value(row, "retiring"), 4.0);
    }
    assert_within(
        value(&rows(&ticks, "name", "efficient")[1], "share"),
        0.7,
        2.0,
    );
}
