//! The page of `w`, on a process that waits for storage.

use super::{TestScreen, column_names, setup};
use crate::{
    model::script,
    registry::NameRegistry,
    source::{Demand, Tick},
    tui::lookup::NameLookup,
};

fn writing(second: u64) -> Tick {
    let events = [
        "user-time",
        "system-time",
        "run-wait",
        "throttled-time",
        "io-wait",
        "futex-wait",
        "page-faults",
    ];
    let io = if second < 12 { 0.2e9 } else { 0.6e9 };
    let counts = [0.25e9, 0.05e9, 0.0, 0.0, io, 0.0, 9.0];
    Tick::scripted(second, &events).with_task(script::task(1, "journal"), 0, 0.3, &counts)
}

fn why() -> TestScreen {
    let mut screen = TestScreen::new(setup(&["page-faults"]));
    screen.lookup = NameLookup::new(
        NameRegistry::new(Default::default()),
        Box::new(script::Anything),
    );
    screen
        .resize(100, 30)
        .ticks((1..=21).map(writing))
        .press("w");
    screen
}

#[test]
fn it_has_the_last_ten_seconds_and_each_nodes_history() {
    let screen = why();
    assert_eq!(
        screen.line("waits for storage"),
        "journal 1 waits for storage 60% of its time."
    );
    let line = screen.line("I/O  ");
    assert!(
        line.contains("60%") && line.contains("▂▂▂▂▂▂▂▂▂▂▂▃▃▃▃▃▃▃▃▃▃"),
        "{line}"
    );
    assert!(screen.line("try ").contains("Sync less often"));
    insta::assert_snapshot!(screen.text());
}

#[test]
fn a_branch_folds_and_enter_makes_a_node_a_column() {
    let mut screen = why();
    screen.press("\n");
    assert_eq!(column_names(&screen), ["page-faults", "io-wait-percent"]);
    assert!(screen.text().contains("system calls"));
    // From I/O up to the last part of the kernel's time, to its parent, and that shut.
    screen.press("↑↑↑↑←←");
    assert!(!screen.text().contains("system calls") && screen.line("+ kernel").contains("5%"));
    assert!(screen.press("→").text().contains("system calls"));
}

#[test]
fn it_samples_only_while_it_is_open() {
    let mut screen = why();
    let is_sampled = |demand: Demand| demand.profile.is_some_and(|it| it.only == Some(1));
    assert!(is_sampled(screen.app.demand()));
    assert!(screen.press("\x1b").app.demand().profile.is_none());
}
