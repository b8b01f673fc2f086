//! From a process on screen to its functions, callers, lines, flame graph and calls.

use super::{program, start};
use crate::support::{can_count_own_tasks, can_probe, pmtop, pty::Pty, require};

#[test]
fn f_leads_from_a_process_to_its_functions_their_callers_and_a_flame_graph() {
    require!(can_count_own_tasks(), "perf events");
    let running = start(program(), "calls 120");
    let pid = running.pid().to_string();
    let mut screen = Pty::spawn(
        pmtop().args(["-d", "0.2", "--by", "process", "-p", &pid]),
        120,
        30,
    );
    screen
        .see("1 row")
        .press("f")
        .see("FUNCTION")
        .see("leaf")
        .see("sampled");
    screen
        .press("=2 * page-faults")
        .see("page-faults")
        .press("\r")
        .see("2 * page-faults")
        .press("P");
    screen
        .press("\r")
        .see("called from")
        .see("often")
        .see("seldom")
        .see("spin.h:");
    screen
        .press("d")
        .see("FUNCTION")
        .press("F")
        .see("flame graph of CPU time")
        .see("main");
    screen.press("/seldom\r").see("seldom: ");
    screen.press("q");
    assert!(screen.exit().success() && screen.is_restored());
}

#[test]
fn c_makes_a_functions_calls_a_column() {
    require!(can_probe(), "uprobes");
    let folder = tempfile::tempdir().unwrap();
    // A probe slows every process that runs its file.
    let own = folder.path().join("probed");
    crate::support::compile_to("functions", "", &own);
    let running = start(&own, "calls 120");
    let pid = running.pid().to_string();
    let mut screen = Pty::spawn(
        pmtop().args(["-d", "0.2", "--by", "function", "-p", &pid]),
        160,
        30,
    );
    screen.see("leaf").press("C").see("leaf calls/s");
    screen.until("a rate of calls", |screen| {
        let text = screen.text();
        text.lines()
            .any(|it| it.starts_with("│ leaf ") && it.contains(" k±"))
            .then_some(())
    });
}

#[test]
fn the_calls_of_overloads_are_counted_together() {
    require!(can_probe(), "uprobes");
    let folder = tempfile::tempdir().unwrap();
    let own = folder.path().join("probed");
    crate::support::compile_to("functions", "", &own);
    let running = start(&own, "overloads 120");
    let pid = running.pid().to_string();
    let words = [
        "-d",
        "1",
        "-e",
        "cpu-percent",
        "--by",
        "function",
        "-p",
        &pid,
    ];
    let mut screen = Pty::spawn(pmtop().args(words), 160, 30);
    screen.until("seconds enough to sample both", |screen| {
        let text = screen.text();
        (3..=10).find(|it| text.contains(&format!("last {it}")))
    });
    screen.see("work").press("C").see("work calls/s");
    screen.until("200 calls a second", |screen| {
        let text = screen.text();
        let line = text.lines().find(|it| it.starts_with("│ work "))?;
        let rate = line.split('±').nth(1)?.trim().parse::<f64>().ok()?;
        (180.0..220.0).contains(&rate).then_some(())
    });
}
