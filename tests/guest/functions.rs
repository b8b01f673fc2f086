//! Samples by function on each PMU driver and kernel.

use crate::{
    model,
    support::{as_user, assert_within, guest_only, json_lines, rows, set_paranoid, sh, sum, value},
};

/// Linux 6.1 gives one sample of the program's start a period of 800 faults, so the tick is long.
const WATCH: &str = "pmtop --format json --by function -d 1.2 -n 1";

#[test]
fn faults_and_instructions_go_to_their_functions_for_root_and_a_user() {
    guest_only!();
    set_paranoid(2);
    let script = format!("{WATCH} -e page-faults,instructions,ipc -- functions alternate 99");
    for script in [as_user(&script), script] {
        let ticks = json_lines(&script);
        let all = ticks[0]["total"]["counts"]["page-faults"].as_f64().unwrap();
        assert_within(
            sum(&rows(&ticks, "function", "faulting"), "page-faults"),
            all,
            5.0,
        );
        // The emulated Arm core reports an overflow only at the next fault, to perf as well.
        if model::is_arm() {
            continue;
        }
        let spinning = rows(&ticks, "function", "spinning");
        // It retires 20,000 instructions for each fault.
        assert_within(sum(&spinning, "instructions"), 20_000.0 * all, 15.0);
        assert_within(value(&spinning[0], "ipc"), model::ipc(), 25.0);
    }
}

#[test]
fn the_whole_machine_has_stacks_of_instructions() {
    guest_only!();
    let folded =
        sh("functions calls 99 & pmtop --format folded -e instructions -d 0.3 -n 1; kill $!");
    assert!(folded.contains(";main;often;leaf "), "{folded}");
}
