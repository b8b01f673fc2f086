//! What only the BPF collector can show, on each kernel and architecture.

use crate::support::{assert_within, guest_only, json_lines, rows, sum, value};

#[test]
fn waits_on_a_futex_and_in_state_d_are_told_from_sleep() {
    guest_only!();
    for way in ["--by thread", "-p $!"] {
        let ticks = json_lines(&format!(
            "waits mixed & echo $!; pmtop --format json -n 1 --view waits {way}; kill $!"
        ));
        let row = &rows(&ticks[1..], "tid", ticks[0].clone())[0];
        assert_within(value(row, "futex-wait-percent"), 30.0, 10.0);
        assert_within(value(row, "io-wait-percent"), 20.0, 15.0);
    }
}

#[test]
fn without_a_hook_on_wakeups_a_wait_still_ends_when_its_task_is_woken() {
    guest_only!();
    let reports =
        json_lines("waits late & sleep 0.1; pmtop explain --format json -d 1.5 -p $!; kill $!");
    for wait in ["futex-wait", "run-queue"] {
        assert_within(value(&reports[0]["rows"][0], wait), 0.3, 20.0);
    }
}

#[test]
fn a_task_that_is_stuck_in_state_d_has_a_row() {
    guest_only!();
    let ticks =
        json_lines("waits stuck & sleep 0.1; pmtop --format json -n 1 --view waits; kill $!");
    let row = &rows(&ticks, "name", "waits")[0];
    assert_within(value(row, "io-wait-percent"), 100.0, 0.1);
}

#[test]
fn every_child_of_a_command_has_a_row_with_its_instructions() {
    guest_only!();
    let ticks = json_lines(
        "pmtop --format json -d 60 --by process -e instructions:u -- \
         sh -c 'for n in $(seq 20); do load spin 2000000 & done; wait'",
    );
    assert_eq!(ticks[0]["collector"], "bpf");
    let children = rows(&ticks, "name", "load");
    assert_eq!(children.len(), 20);
    for child in children.chunks(1) {
        assert_within(sum(child, "instructions:u"), 4e6, 2.0);
    }
}

#[test]
fn a_futex_wait_goes_on_after_a_stop_and_a_sleep_does_not_become_one() {
    guest_only!();
    let ticks = json_lines(
        "waits locked & both=$!; sleep 99 & both=\"$both $!\"; sleep 0.1
         kill -STOP $both; sleep 0.1; kill -CONT $both; sleep 0.1
         pmtop --format json -n 1 --view waits; kill $both",
    );
    let row = &rows(&ticks, "name", "waits")[0];
    assert_within(value(row, "futex-wait-percent"), 100.0, 0.1);
    assert!(rows(&ticks, "name", "sleep").is_empty(), "{ticks:?}");
}

#[test]
fn a_process_under_a_cpu_limit_is_throttled_for_the_rest_of_its_time_and_has_its_size() {
    guest_only!();
    let ticks = json_lines(
        "cd /sys/fs/cgroup; echo +cpu > cgroup.subtree_control; mkdir limited
         echo '2000 100000' > limited/cpu.max; trouble spinner & echo $! > limited/cgroup.procs
         sleep 0.3; pmtop --format json -n 1 -d 2 --view triage -e throttled-percent
         awk '{ print $2 * 4096 }' /proc/$!/statm; kill -9 $!; wait; rmdir limited",
    );
    let row = &rows(&ticks[..1], "name", "trouble")[0];
    assert_within(value(row, "throttled-percent"), 98.0, 6.0);
    assert_within(value(row, "rss"), ticks[1].as_f64().unwrap(), 0.0);
    assert_within(value(row, "write-bytes"), 0.0, 0.0);
}
