//! Processes nested under their parents.

use std::sync::Arc;

use super::{counting_faults, function_key};
use crate::{
    model::script,
    source::{Owner, Tick},
};

/// A tick of these processes, each with its id, its parent's and its page faults.
fn family(members: &[(u32, u32, f64)]) -> Tick {
    let mut tick = Tick::scripted(1, &["page-faults"]);
    for &(pid, ppid, faults) in members {
        let mut process = script::process(pid, &format!("p{pid}"));
        process.invocation.ppid = Some(ppid);
        let busy = faults / 1000.0;
        tick = tick.with_task(Owner::Process(Arc::new(process)), 0, busy, &[faults]);
    }
    tick
}

#[test]
fn a_tree_has_sleeping_ancestors_and_a_folded_row_sums_its_descendants() {
    let members = [
        (1, 0, 0.0),
        (2, 1, 5.0),
        (3, 1, 1.0),
        (4, 3, 20.0),
        (5, 3, 300.0),
        (6, 1, 0.0),
    ];
    let mut screen = counting_faults();
    function_key(screen.ticks([family(&members)]), 5);
    assert_eq!(screen.names(), ["p1", "p3", "p5", "p4", "p2"]);
    assert!(screen.line("p4").contains("│└ p4 20"));
    assert!(screen.press("↓z").line("p3").contains("├ +2 p3 321"));
    assert!(screen.press("↑z").line("p1").contains("+5 p1 326"));
    assert_eq!(screen.press("z").names(), ["p1", "p3", "p2"]);
    assert_eq!(
        function_key(&mut screen, 5).names()[..4],
        ["p5", "p4", "p2", "p3"]
    );
}

#[test]
fn processes_that_claim_to_be_each_others_parents_all_keep_their_rows() {
    let mut screen = counting_faults();
    screen.ticks([family(&[(1, 2, 3.0), (2, 1, 2.0), (3, 3, 1.0)])]);
    assert_eq!(function_key(&mut screen, 5).names().len(), 3);
    assert!(screen.press("z").line("+1").contains(" 5"));
}
