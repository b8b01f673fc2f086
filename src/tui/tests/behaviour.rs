//! What keys do, and what they must leave alone.

use std::sync::Arc;

use crossterm::event::{Event, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};

use super::{
    TestScreen, column_names, counting_faults, faults, function_key, headings, scene, setup,
};
use crate::{
    model::script::{self, task},
    source::{Owner, Process, Tick},
    tui::state::{Effect, Playback, ScreenSubject},
    value::Note,
};

fn selected(screen: &TestScreen) -> String {
    screen
        .app
        .state
        .table
        .rows
        .selected()
        .unwrap()
        .identity
        .name()
        .into()
}

fn mouse(screen: &mut TestScreen, kind: MouseEventKind, on: &str) {
    let text = screen.text();
    let place = |(row, line): (u16, &str)| Some((line[..line.find(on)?].chars().count(), row));
    let (column, row) = (0..).zip(text.lines()).filter_map(place).last().unwrap();
    screen.send(Event::Mouse(MouseEvent {
        kind,
        column: column as u16,
        row,
        modifiers: KeyModifiers::NONE,
    }));
}

#[test]
fn the_selection_stays_on_its_task_as_rows_reorder() {
    let mut screen = counting_faults();
    screen.ticks([faults(1, &[10.0, 30.0, 20.0])]).press("↓");
    assert_eq!(selected(&screen), "c");
    screen.ticks([faults(2, &[10.0, 30.0, 99.0])]);
    assert_eq!(screen.names(), ["c", "b", "a"]);
    assert_eq!(selected(&screen), "c");
}

#[test]
fn the_selected_task_keeps_its_row_while_it_sleeps() {
    let mut screen = counting_faults();
    screen.ticks([faults(1, &[10.0, 30.0, 20.0])]).press("↓");
    screen.ticks((3..100).map(|second| faults(second, &[10.0])));
    assert_eq!(screen.names(), ["a", "c"]);
    assert!(screen.line(" c ").starts_with("│ 3 app c 0 "));
    assert_eq!(selected(screen.press("\x1b")), "a");
}

#[test]
fn undefined_rows_sort_last_both_ways() {
    let tick = |second| {
        let events = Tick::scripted(second, &["major-faults", "page-faults"]);
        (1..=100).fold(events, |tick, pid| {
            let counts = match pid {
                7 => [1.0, 2.0],
                _ if pid % 10 == 0 => [1.0, 4.0],
                _ => [0.0, 0.0],
            };
            tick.with_task(task(pid, &pid.to_string()), 0, 0.5, &counts)
        })
    };
    let mut screen = TestScreen::new(setup(&["major-faults / page-faults"]));
    let tens = (1..=10).map(|tens| tens * 10);
    let undefined = (1..=100).filter(|pid| *pid != 7 && pid % 10 != 0);
    let order = |screen: &TestScreen| -> Vec<u32> {
        screen
            .names()
            .iter()
            .map(|it| it.parse().unwrap())
            .collect()
    };
    let descending = [7].into_iter().chain(tens.clone()).chain(undefined.clone());
    assert_eq!(
        order(screen.ticks([tick(1)])),
        descending.collect::<Vec<_>>()
    );
    let ascending: Vec<_> = tens.chain([7]).chain(undefined).collect();
    assert_eq!(order(screen.press("I").ticks([tick(2)])), ascending);
}

#[test]
fn sorting_by_a_ratio_hides_nearly_idle_rows() {
    let mut screen = scene::server(ScreenSubject::Machine);
    let has_sshd = |screen: &TestScreen| screen.names().contains(&"sshd".to_owned());
    assert!(has_sshd(screen.press(">")));
    assert!(!has_sshd(screen.press(">")));
    screen.line("hiding rows under 1% CPU");
    assert_eq!(screen.press("m").names()[0], "sshd");
}

#[test]
fn a_short_tick_weighs_little_in_the_mean() {
    let mut burst = faults(1, &[1000.0]);
    burst.seconds = 0.25;
    let mut screen = counting_faults();
    screen.ticks([burst, faults(2, &[0.0])]).press("\n");
    screen.line("min 0 mean 800 max 4.00 k");
}

#[test]
fn a_baseline_of_one_tick_gives_no_verdict() {
    let mut screen = counting_faults();
    screen.ticks([faults(1, &[100.0, 0.0])]).press("b");
    screen.ticks([faults(2, &[101.0, 7.0])]);
    let line = screen.line("+1.0%");
    assert!(!line.contains(['✗', '≈']), "{line}");
}

#[test]
fn a_change_from_zero_has_no_percentage() {
    let mut screen = counting_faults();
    screen.ticks([faults(1, &[100.0, 0.0])]).press("b");
    screen.ticks([faults(2, &[101.0, 7.0])]);
    assert!(screen.line("from 0").contains(" b 7 from 0"));
}

#[test]
fn only_what_is_shown_is_demanded() {
    let mut screen = scene::server(ScreenSubject::Machine);
    let mut after = |keys| {
        let demand = screen.press(keys).app.demand();
        (demand.tasks, demand.cgroups, demand.idle_tasks)
    };
    assert_eq!(after(""), (true, false, false));
    assert_eq!(after("3"), (false, false, false));
    assert_eq!(after("\n"), (true, false, false));
    assert_eq!(after("\x1b"), (false, false, false));
    assert_eq!(after("4"), (true, true, false));
    assert_eq!(after("1i"), (true, false, true));
}

#[test]
fn enter_on_a_cpu_or_core_lists_the_tasks_that_ran_there() {
    let mut screen = scene::server(ScreenSubject::Machine);
    assert_eq!(screen.press("3↓↓↓↓\n").names(), ["nginx"]);
    assert_eq!(selected(screen.press("\x1b")), "cpu 4");
    assert_eq!(screen.press("g↓\n").names(), ["cc1plus", "cc1plus"]);
    assert_eq!(screen.press("1p").names().len(), 2);
    screen.line("in postgres 4412");
}

#[test]
fn a_pause_holds_its_tick_while_more_arrive_than_are_kept() {
    let mut screen = counting_faults();
    let tick = |second| faults(second, &[second as f64]);
    screen.ticks((1..=5).map(tick)).press(" ");
    screen.ticks((6..=900).map(tick));
    assert!(screen.line(" a ").contains("a 5 "));
    assert!(screen.press("[[").line(" a ").contains("a 3 "));
    screen.line("paused, 897 ticks back");
    assert!(screen.press(" ").line(" a ").contains("a 900 "));
    // 900 * 901 / 2
    assert!(screen.press("t").line(" a ").contains("a 405 k "));
}

#[test]
fn each_verdict_has_a_sign_as_well_as_a_colour() {
    let mut setup = setup(&["page-faults / seconds"]);
    setup.columns[0].better = Some(crate::registry::Better::Lower);
    setup.columns[0].warn = Some(140.0);
    let mut screen = TestScreen::new(setup);
    screen.ticks((1..=10).map(|second| faults(second, &[95.0 + (second % 2) as f64 * 10.0; 3])));
    screen
        .press("b")
        .ticks((11..14).map(|second| faults(second, &[50.0, 150.0, 104.0])));
    let theme = screen.app.state.theme().clone();
    for (cells, sign, style) in [
        ("a 50 -50.0% ✓", "✓", theme.good),
        ("b !150 +50.0% ✗", "✗", theme.bad),
        ("c 104 +4.0% ≈", "≈", theme.dim),
    ] {
        assert!(screen.words().contains(cells), "{}", screen.text());
        screen.press(if sign == "✗" { "↓" } else { "\x1b" });
        let mut cells = screen.buffer.content.iter();
        assert!(cells.any(|cell| cell.symbol() == sign && Some(cell.fg) == style.fg));
    }
}

#[test]
fn a_click_on_a_heading_sorts_by_it() {
    let click = MouseEventKind::Down(MouseButton::Left);
    let mut screen = scene::server(ScreenSubject::Machine);
    mouse(&mut screen, click, "faults/s");
    assert_eq!(screen.names()[0], "cc1plus");
    mouse(&mut screen, click, "faults/s▼");
    assert_eq!(screen.names()[..2], ["sshd", "nginx"]);
}

#[test]
fn the_mouse_moves_the_selection() {
    let click = MouseEventKind::Down(MouseButton::Left);
    let mut screen = scene::server(ScreenSubject::Machine);
    screen.press(">>>>I");
    mouse(&mut screen, click, "nginx");
    assert_eq!(selected(&screen), "nginx");
    mouse(&mut screen, MouseEventKind::ScrollUp, "nginx");
    assert_eq!(selected(&screen), "sshd");
}

#[test]
fn a_click_on_a_tab_shows_it() {
    let click = MouseEventKind::Down(MouseButton::Left);
    let mut screen = scene::server(ScreenSubject::Machine);
    mouse(&mut screen, click, "Cgroups");
    screen.line("postgresql.service");
}

#[test]
fn columns_scroll_sideways() {
    let mut screen = scene::server(ScreenSubject::Machine);
    assert!(!headings(screen.resize(60, 24)).contains("GHz"));
    assert!(headings(screen.press(&"→".repeat(20))).contains("GHz"));
}

#[test]
fn the_columns_scroll_to_the_sort_column() {
    let mut screen = scene::server(ScreenSubject::Machine);
    screen.resize(60, 24).press(&"→".repeat(20));
    assert!(headings(screen.press(">")).contains("instr/s▼"));
}

#[test]
fn the_sort_stays_with_a_column_that_the_chooser_moves() {
    let mut screen = TestScreen::new(setup(&["cycles", "page-faults", "instructions"]));
    screen.press("c>↓ \n");
    assert_eq!(column_names(&screen), ["page-faults", "cycles"]);
    screen.line("cycles/s▼");
}

#[test]
fn stepping_in_a_replay_stops_at_its_ends() {
    let mut screen = scene::empty(ScreenSubject::Recording);
    screen.app.state.run.playback = Some(Playback::at_start(50));
    screen.press(&format!("[}}]{}", "}".repeat(10)));
    let positions = screen
        .effects
        .into_iter()
        .filter_map(|effect| match effect {
            Effect::Seek(playback) if !playback.playing => Some(playback.position),
            Effect::Survey(_) => None,
            other => panic!("{other:?}"),
        });
    let expected = [0, 5, 6, 11, 16, 21, 26, 31, 36, 41, 46, 49, 49];
    assert_eq!(positions.collect::<Vec<_>>(), expected);
}

#[test]
fn a_reused_pid_gets_a_fresh_history() {
    let mut screen = counting_faults();
    screen.ticks((1..=5).map(|second| faults(second, &[60.0])));
    let mut newcomer = script::process(1, "newcomer");
    newcomer.started = script::at(6);
    let tick = Tick::scripted(6, &["page-faults"]);
    screen.ticks([tick.with_task(script::thread(1, newcomer), 0, 0.5, &[60.0])]);
    assert!(screen.line("newcomer").ends_with("newcomer 60 ▅ │"));
    assert!(screen.line(" a ").ends_with("a 0 ▅▅▅▅▅▁ │"));
}

#[test]
fn a_row_that_stopped_running_has_not_got_better() {
    let mut screen = counting_faults();
    screen.ticks((1..=4).map(|second| faults(second, &[100.0, 100.0])));
    screen.press("b").ticks([faults(5, &[50.0])]);
    assert!(screen.line(" a ").contains("-50.0%"));
    assert!(screen.words().contains(" b 0 ▅"), "{}", screen.text());
}

#[test]
fn the_mean_since_the_marked_change_is_compared_and_both_moments_are_charted() {
    let mut screen = counting_faults();
    let ticks = |seconds: std::ops::Range<u64>, count: f64| {
        seconds.map(move |it| faults(it, &[count + (it % 2) as f64 * 20.0]))
    };
    screen
        .ticks(ticks(1..11, 90.0))
        .press("b")
        .ticks(ticks(11..15, 990.0));
    screen.press("B").ticks(ticks(15..21, 190.0));
    // The last tick has 190, and a rate is neither better nor worse.
    assert!(
        screen.words().contains(" a 190 +100.0% ≠"),
        "{}",
        screen.text()
    );
    assert!(screen.words().contains("a before 100 │ │ a after 200"));
    assert!(screen.text().contains("b   B      "));
    assert!(screen.press("\n").line("┊").matches('┊').count() == 2);
}

/// An unchanged program whose level wanders, as on a busy machine.
#[test]
fn an_unchanged_program_seldom_gets_a_verdict() {
    let (mut seed, mut level, mut verdicts) = (1u64, 0.0, 0);
    for _ in 0..40 {
        let mut screen = counting_faults();
        screen.resize(100, 14);
        for second in 1..=25 {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            level = 0.6 * level + (seed >> 40) as f64 / (1 << 24) as f64 - 0.5;
            screen.ticks([faults(second, &[(1000.0 + 200.0 * level).round()])]);
            if second == 10 {
                screen.press("b");
            }
            verdicts += usize::from(screen.text().contains("% ≠"));
        }
    }
    assert!(verdicts <= 40 * 15 / 20, "{verdicts}");
}

#[test]
fn the_table_does_not_scroll_to_a_column_that_has_gone() {
    let mut screen = scene::server(ScreenSubject::Machine);
    // In a row's details: sort by the last column, and remove it and two more.
    screen.press("\n<<<<xxx\n");
    assert!(screen.line(" rows ╯").ends_with("─ 5 rows ╯"));
}

#[test]
fn f6_offers_every_order_and_p_returns_to_the_busiest() {
    let mut screen = scene::server(ScreenSubject::Machine);
    function_key(&mut screen, 6);
    assert!(screen.line("sort by").starts_with('╭'));
    screen.press("↓↓\n");
    assert!(headings(&screen).contains("IPC▼"));
    function_key(&mut screen, 6).press("↑\x1b");
    assert!(headings(&screen).contains("IPC▼"));
    assert!(headings(screen.press("P")).contains("CPU%▼"));
}

#[test]
fn h_goes_to_threads_and_back() {
    let mut screen = scene::server(ScreenSubject::Machine);
    assert!(screen.press("H").names().contains(&"wal writer".to_owned()));
    assert_eq!(screen.press("H").names().len(), 6);
}

#[test]
fn u_keeps_one_users_rows_until_esc() {
    let of_root = Owner::Process(Arc::new(Process {
        user: Some("root".into()),
        ..script::process(9, "cron")
    }));
    let mut screen = counting_faults();
    screen.ticks([faults(1, &[30.0, 20.0]).with_task(of_root, 0, 0.5, &[1.0])]);
    assert_eq!(screen.press("u↓↓\n").names(), ["cron"]);
    screen.line("user: root");
    assert_eq!(screen.press("\x1b").names(), ["a", "b", "cron"]);
}

#[test]
fn a_key_with_no_binding_says_so() {
    let mut screen = counting_faults();
    screen.press("y").line("y does nothing");
    function_key(&mut screen, 9).line("neither kills nor renices");
}

#[test]
fn a_dismissed_notice_stays_away_but_can_be_looked_up() {
    let mut screen = scene::empty(ScreenSubject::Machine);
    screen.ticks([scene::crowded(1)]).line("paranoid");
    screen.press("n").ticks([scene::crowded(2)]);
    assert!(!screen.text().contains("paranoid"));
    screen.press("!").line("paranoid");
}

#[test]
fn a_narrow_notice_gives_up_its_cause_before_its_remedy() {
    let mut screen = scene::empty(ScreenSubject::Machine);
    screen.ticks([scene::crowded(1)]).resize(50, 24);
    screen.line("; run as root");
}

#[test]
fn a_filter_is_still_there_after_a_look_at_the_threads() {
    let mut screen = scene::server(ScreenSubject::Machine);
    assert_eq!(screen.press("/postg\n\np\x1b").names(), ["postgres"]);
    screen.line("filter: postg");
}

#[test]
fn the_selected_task_stays_in_its_place_when_it_ends_and_says_so() {
    let mut last = faults(2, &[30.0, 20.0, 10.0, 5.0]);
    if let Owner::Thread(thread) = &mut last.tasks[1].owner {
        Arc::make_mut(thread).has_ended = true;
    }
    let mut later = faults(3, &[30.0, 20.0, 10.0, 5.0]);
    later.tasks.remove(1);
    let mut screen = counting_faults();
    screen.ticks([faults(1, &[30.0, 20.0, 10.0, 5.0])]);
    screen.press("↓").ticks([last, later]);
    assert_eq!(screen.names(), ["a", "b", "c", "d"]);
    assert_eq!(selected(&screen), "b");
    assert!(screen.line(" b ").contains(" b ended 0"));
}

#[test]
fn a_narrow_baseline_shows_before_now_and_the_change() {
    let mut screen = scene::server(ScreenSubject::Machine);
    screen
        .resize(100, 30)
        .press("b")
        .ticks((31..34).map(scene::tick));
    let ipc = |line: String| line.split(' ').nth(7).unwrap().parse::<f64>().unwrap();
    // The scene's database has an IPC between 0.8 and 1.1, and then half as much again.
    let (before, now) = (
        screen.line("postgres before"),
        screen.line("postgres after"),
    );
    let (before, now) = (ipc(before), ipc(now));
    assert!((0.8..1.1).contains(&before) && (1.2..1.65).contains(&now));
    assert!(screen.line("4412").contains("% ✓"));
}

#[test]
fn totals_do_not_stand_beside_the_peak_of_a_rate() {
    let mut screen = counting_faults();
    screen.ticks([faults(1, &[30.0])]).line("peak 30");
    assert!(!screen.press("t").text().contains("peak"));
}

#[test]
fn views_of_which_only_the_cpu_share_can_be_counted_are_skipped() {
    let mut screen = scene::server(ScreenSubject::Machine);
    for _ in 0..12 {
        assert_ne!(column_names(screen.press("v")), ["cpu-percent"]);
    }
}

#[test]
fn every_mark_is_explained_at_80_columns() {
    let mut tick = faults(1, &[3.0, 2.0, 1.0]);
    for (task, note) in tick
        .tasks
        .iter_mut()
        .zip([Note::Partial, Note::FromProc, Note::Suspect])
    {
        task.counts[0] = task.counts[0].noted(note);
    }
    let mut screen = counting_faults();
    let legend = screen.ticks([tick]).resize(80, 24).line("3 rows");
    for words in ["≥ partial", "? suspect", "* from /proc"] {
        assert!(legend.contains(words), "{legend}");
    }
}
