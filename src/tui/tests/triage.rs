//! The default view: bars of time spent, sizes, and severity.

use ratatui::style::Color;

use super::{TestScreen, column_names, setup};
use crate::{
    model::{TIME_SPENT_EVENTS, script},
    registry::KernelStat,
    session::SCREEN_VIEW,
    source::Tick,
};

fn screen(columns: &[&str]) -> TestScreen {
    let mut setup = setup(columns);
    setup.view = Some(SCREEN_VIEW.to_owned());
    setup.time_spent = TIME_SPENT_EVENTS.map(script::quantity).into();
    TestScreen::new(setup)
}

/// A tick of tasks with these shares of it in each of `TIME_SPENT_EVENTS`.
fn spending(tasks: &[(&str, [f64; 6])]) -> Tick {
    let mut tick = Tick::scripted(1, &TIME_SPENT_EVENTS);
    for (pid, (name, shares)) in (1..).zip(tasks) {
        let mut times = shares.map(|share| share * 1e9).to_vec();
        // It has blocked so often.
        times.push(if name.contains("pool") { 2.0 } else { 100.0 });
        tick = tick.with_task(script::task(pid, name), 0, shares[0] + shares[1], &times);
    }
    tick
}

/// The colour in which a text ends.
fn colour_of(screen: &TestScreen, text: &str) -> Color {
    let all = screen.text();
    let (y, line) = (all.lines().enumerate().find(|(_, it)| it.contains(text))).unwrap();
    let x = line[..line.find(text).unwrap() + text.len()]
        .chars()
        .count()
        - 1;
    screen.buffer[(x as u16, y as u16)].fg
}

#[test]
fn throttled_time_is_not_shown_as_a_wait_for_a_cpu_too() {
    let mut screen = screen(&["cpu-percent"]);
    screen.resize(100, 24).ticks([spending(&[
        ("limited", [0.2, 0.0, 0.8, 0.7, 0.0, 0.0]),
        ("writer", [0.0, 0.1, 0.0, 0.0, 0.6, 0.2]),
        ("pool", [0.1, 0.0, 0.0, 0.0, 0.0, 3.0]),
    ])]);
    assert!(screen.line("limited").contains(" ▆▆•××××××× "));
    assert!(screen.line("writer").contains(" ▄≡≡≡≡≡≡○○ "));
    assert!(screen.line("pool").contains(" ▆ ") && !screen.line("total").contains('○'));
    let words = screen.line("× throttled 70%");
    assert!(
        words.contains("limited to 2.5 CPU in postgresql"),
        "{words}"
    );
}

#[test]
fn the_bars_cost_nothing_in_other_views_and_skip_idle_workers_unless_a_column_has_them() {
    let mut screen = screen(&["cpu-percent"]);
    let demand = screen.app.demand();
    assert!(demand.has(KernelStat::FutexWait) && demand.skips_long_futex_waits);
    screen
        .app
        .state
        .columns
        .put(script::quantity("futex-wait"), None);
    assert!(!screen.app.demand().skips_long_futex_waits);
    screen.app.state.columns.view = None;
    assert!(!screen.app.demand().has(KernelStat::IoWait));
}

#[test]
fn a_long_wait_stands_out_from_a_short_one_also_on_the_selected_row() {
    let mut screen = screen(&["run-wait-percent"]);
    let waits = [("a", 0.89), ("b", 0.2), ("c", 0.0002)];
    screen.ticks([spending(
        &waits.map(|(name, wait)| (name, [0.1, 0.0, wait, 0.0, 0.0, 0.0])),
    )]);
    let theme = screen.app.state.theme();
    assert_eq!(Some(colour_of(&screen, " !89.0 %")), theme.bad.fg);
    assert_eq!(Some(colour_of(&screen, " 20.0 %")), theme.warning.fg);
    assert_eq!(colour_of(&screen, " 0.02 %"), Color::Reset);
}

#[test]
fn a_poor_ratio_is_no_alarm_in_a_task_that_barely_ran() {
    let mut screen = screen(&["cpu-percent", "ipc"]);
    screen.ticks([Tick::scripted(1, &["instructions", "cycles"])
        .with_task(script::task(1, "busy"), 0, 0.9, &[3e8, 1e9])
        .with_task(script::task(2, "quiet"), 0, 0.02, &[3e7, 1e8])]);
    assert!(screen.line("busy").contains(" !0.30 "));
    assert!(screen.line("quiet").contains(" 0.30 "));
}

#[test]
fn sleepers_are_collected_only_while_they_are_sorted_by_size_searched_for_or_summed() {
    let mut screen = screen(&["cpu-percent", "rss"]);
    let mut after = |keys| screen.press(keys).app.demand().idle_tasks;
    assert!(!after(""));
    for (asking, leaving) in [("M", "P"), ("/x\n", "\x1b"), ("g", "gg")] {
        assert!(after(asking), "{asking}");
        assert!(!after(leaving), "{leaving}");
    }
}

#[test]
fn m_ranks_a_sleeper_first_and_a_row_that_lingers_keeps_its_size() {
    let (small, large) = (script::process(1, "small"), script::process(2, "large"));
    let tick = |second, tasks: &[(&_, f64)]| {
        let mut tick = Tick::scripted(second, &["rss"]);
        for &(process, busy) in tasks {
            let process: &crate::source::Process = process;
            tick = tick.with_task(
                script::thread(process.pid, process.clone()),
                0,
                busy,
                &[0.0],
            );
        }
        tick.with_sizes(&[(&small, 1000), (&large, 9000)], true)
    };
    let mut screen = screen(&["cpu-percent", "rss"]);
    screen.ticks([tick(1, &[(&small, 0.5), (&large, 0.0)])]);
    assert_eq!(screen.names(), ["small"]);
    assert_eq!(screen.press("M").names(), ["large", "small"]);
    screen.press("P").ticks([tick(2, &[(&large, 0.5)])]);
    assert!(screen.line("small").contains(" 1.00 kB "));
}

#[test]
fn d_ranks_a_writer_first_however_little_it_ran_and_then_a_reader() {
    let mut screen = screen(&["cpu-percent", "write-bytes", "read-bytes"]);
    screen.ticks([Tick::scripted(1, &["write-bytes", "read-bytes"])
        .with_task(script::task(1, "busy"), 0, 0.9, &[0.0, 0.0])
        .with_task(script::task(2, "reader"), 0, 0.002, &[0.0, 4096.0])
        .with_task(script::task(3, "writer"), 0, 0.001, &[4096.0, 0.0])]);
    for first in ["writer", "reader", "writer"] {
        // The selection does not follow its task down the new order.
        assert_eq!(screen.press("jD").names()[0], first);
        assert_eq!(screen.app.state.table.rows.cursor().at, 0);
    }
}

#[test]
fn d_skips_what_cannot_be_counted_and_says_that_cpus_have_no_disk() {
    let mut screen = screen(&["cpu-percent", "io-wait-percent"]);
    assert!(screen.press("D").text().contains("io%▼"));
    for keys in ["3D", "3M"] {
        assert!(screen.press(keys).text().contains("no memory or disk"));
    }
}

#[test]
fn the_columns_scroll_back_when_the_order_does() {
    let columns = [
        "cpu-percent",
        "rss",
        "page-faults",
        "context-switches",
        "cpu-migrations",
        "write-bytes",
    ];
    for keys in ["x", "3", "cjjjjj \n"] {
        let mut screen = screen(&columns);
        screen.resize(80, 24).ticks([spending(&[])]);
        assert!(screen.press("D").app.state.columns.first_shown > 0);
        assert_eq!(screen.press(keys).app.state.columns.first_shown, 0);
    }
}

#[test]
fn a_marked_figure_does_not_touch_the_bar() {
    let mut screen = screen(&["cpu-percent", "io-wait-percent"]);
    screen
        .resize(62, 24)
        .ticks([spending(&[("hung", [0.0, 0.0, 0.0, 0.0, 1.0, 0.0])])]);
    assert!(
        screen.line("hung").contains("≡ !100.0 %"),
        "{}",
        screen.text()
    );
}

#[test]
fn d_goes_on_to_a_task_that_hangs_where_waits_are_counted() {
    let mut screen = screen(&[
        "cpu-percent",
        "write-bytes",
        "read-bytes",
        "io-wait-percent",
    ]);
    screen.ticks([spending(&[
        ("busy", [0.9, 0.0, 0.0, 0.0, 0.1, 0.0]),
        ("hung", [0.0, 0.0, 0.0, 0.0, 1.0, 0.0]),
    ])]);
    assert_eq!(screen.press("DDD").names(), ["hung", "busy"]);
    assert!(screen.text().contains("io%▼"));
    assert!(screen.press("D").text().contains("write/s▼"));
}

#[test]
fn p_adds_its_column_to_a_view_that_lacks_it() {
    let mut screen = screen(&["page-faults"]);
    assert_eq!(
        column_names(screen.press("P")),
        ["page-faults", "cpu-percent"]
    );
    assert!(screen.text().contains("CPU%▼"));
    assert!(
        screen
            .press("M")
            .text()
            .contains("rss: this CPU does not count it")
    );
}
