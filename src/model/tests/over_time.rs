//! History, series, running totals and the baseline, over several ticks.

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::source::Process;

fn born(second: u64, id: u32, name: &str) -> Owner {
    let started = at(second);
    thread(
        id,
        Process {
            started,
            ..process(id, name)
        },
    )
}

fn history(ticks: impl IntoIterator<Item = Tick>) -> History {
    let mut history = History::new(&machine());
    ticks.into_iter().for_each(|tick| _ = history.push(&tick));
    history
}

fn series(history: &History, key: &RowKey, column: &str) -> Vec<Value> {
    let mut cache = ColumnSeries::default();
    cache.update(
        history,
        history.kept(),
        &Grouping::default(),
        &quantity(column),
        [key],
    );
    cache.get(key).to_vec()
}

fn faults(second: u64, owner: Owner, count: f64) -> Tick {
    Tick::scripted(second, &["page-faults"]).with_task(owner, 0, 0.5, &[count])
}

#[test]
fn a_reused_pid_is_a_new_row_with_a_fresh_history() {
    let history = history([
        faults(1, task(7, "old"), 10.0),
        faults(2, task(8, "other"), 20.0),
        faults(4, born(3, 7, "new"), 30.0),
    ]);
    let series = |key| series(&history, &key, "faults");
    assert_eq!(series(pid(7)), [10.0, 0.0, 0.0].map(Value::exact));
    let reused = RowKey::Process(TaskIdentity {
        id: 7,
        started: at(3),
    });
    assert_eq!(
        series(reused),
        [NOT_COUNTED, NOT_COUNTED, Value::exact(30.0)]
    );
}

#[test]
fn a_new_formula_has_a_past_but_what_was_not_looked_for_has_none() {
    let cpus_only = Tick::scripted(2, &["page-faults"]).with_cpu(0, 0.5, &[9.0]);
    let history = history([faults(1, task(7, "a"), 10.0), cpus_only]);
    let series = |text| series(&history, &pid(7), text);
    assert_eq!(
        series("faults / busy_seconds"),
        [Value::exact(20.0), NOT_COUNTED]
    );
    assert_eq!(series("cs"), [NOT_COUNTED; 2]);
}

#[test]
fn ticks_without_cgroups_are_a_gap_and_not_unattributed() {
    let history = history([
        faults(1, task(7, "a"), 10.0),
        faults(2, task_in(7, "/web"), 20.0),
    ]);
    let (web, unattributed) = (
        RowKey::Cgroup("/web".into()),
        RowKey::Special(SpecialRow::Unattributed),
    );
    let (grouping, faults) = (Grouping::by(By::Cgroup), quantity("faults"));
    let mut cache = ColumnSeries::default();
    cache.update(
        &history,
        history.kept(),
        &grouping,
        &faults,
        [&web, &unattributed],
    );
    assert_eq!(cache.get(&web), [NOT_COUNTED, Value::exact(20.0)]);
    assert_eq!(cache.get(&unattributed), [NOT_COUNTED, Value::ZERO]);
}

#[test]
fn history_forgets_its_oldest_ticks_to_keep_its_budget() {
    let crowded = (0..1000).fold(Tick::scripted(9, &["cs"]), |tick, id| {
        tick.with_task(task(id, "a"), 0, 0.001, &[1.0])
    });
    let mut history = History::with_budget(&machine(), 200_000);
    (0..50).for_each(|_| _ = history.push(&crowded));
    let kept = history.kept();
    assert!(
        kept.end == 50 && (3..=6).contains(&kept.clone().count()),
        "{kept:?}"
    );
    assert!(history.table(0, &Grouping::default()).is_none());
    assert_eq!(history.ending_at(49, 2), 48..50);
}

#[test]
fn history_forgets_a_burst_of_tasks_long_before_it_is_full() {
    let quiet = Tick::scripted(9, &["cs"]);
    let burst = (0..1000).fold(quiet.clone(), |tick, id| {
        tick.with_task(task(id, "a"), 0, 0.001, &[1.0])
    });
    let mut history = History::with_budget(&machine(), 1 << 20);
    history.push(&burst);
    (0..45).for_each(|_| _ = history.push(&quiet));
    assert_eq!(history.kept(), 0..46);
    (0..50).for_each(|_| _ = history.push(&quiet));
    assert_eq!(history.kept(), 1..96);
}

fn any_value() -> impl Strategy<Value = Value> {
    prop_oneof![
        any::<u64>().prop_map(|count| Value::exact(count as f64)),
        (-1e12..1e12).prop_map(Value::exact),
        (0..9u64, 0..9u64).prop_map(|(count, running)| Value::scaled(count as f64, 8, running)),
        Just(Value::exact(3.0).noted(Note::UserOnly)),
        Just(UNSUPPORTED),
    ]
}

fn any_tick() -> impl Strategy<Value = Tick> {
    let events = Tick::scripted(1, &["cs", "faults"]);
    let task_counts = (0..6u32, 0..2u32, [any_value(), any_value()]);
    prop::collection::vec(task_counts, 0..12).prop_map(move |tasks| {
        let mut tick = (0..2).fold(events.clone(), |tick, id| {
            tick.with_cpu(id, 0.5, &[1.0, 2.0])
        });
        for (tid, cpu, counts) in tasks {
            tick = tick.with_task(thread(tid, process(tid / 2, "a")), cpu, 0.125, &[]);
            tick.tasks.last_mut().unwrap().counts = counts.into();
        }
        tick
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_past_reads_as_it_did_live(
        ticks in prop::collection::vec(any_tick(), 1..6),
        looks in prop::collection::vec((0..7u64, 0..5usize, prop::collection::vec(0..3u32, 0..3)), 8),
        within in prop::option::of(Just(RowKey::Cpu(1))),
    ) {
        let (history, column) = (history(ticks.clone()), quantity("cs"));
        let grouping = Grouping { within, ..Grouping::default() };
        let live: Vec<_> = ticks.iter().map(|it| Table::roll_up(it, &grouping, &machine())).collect();
        for (number, live) in (0..).zip(&live) {
            prop_assert_eq!(&history.table(number, &grouping).unwrap().rows, &live.rows);
        }
        let mut cache = ColumnSeries::default();
        for (last, width, pids) in looks {
            let ticks = history.ending_at(last, width);
            let keys: Vec<_> = pids.into_iter().map(pid).collect();
            cache.update(&history, ticks.clone(), &grouping, &column, &keys);
            for key in &keys {
                let tables = ticks.clone().map(|number| &live[number as usize]);
                let expected: Vec<_> = tables.map(|it| it.value(&it.counts_of(key), &column)).collect();
                prop_assert_eq!(cache.get(key), expected);
            }
        }
    }
}

#[test]
fn an_event_added_later_has_a_total_once_it_covers_most_of_the_time() {
    let mut totals = RunningTotals::new(&machine());
    totals.add(&faults(1, task(7, "a"), 10.0));
    let later = |second| {
        Tick::scripted(second, &["cs", "page-faults"]).with_task(task(7, "a"), 1, 0.5, &[4.0, 20.0])
    };
    totals.add(&later(2));
    let table = totals.table(&Grouping::default()).unwrap();
    for key in [pid(7), RowKey::TOTAL] {
        assert_eq!(value(&table, &key, "page-faults"), Value::exact(30.0));
        assert_eq!(value(&table, &key, "cpu-percent"), Value::exact(50.0));
        assert_eq!(value(&table, &key, "cs").remarks(), ["not-counted"]);
    }
    totals.add(&later(3));
    totals.add(&later(4));
    let table = totals.table(&Grouping::default()).unwrap();
    for key in [pid(7), RowKey::TOTAL] {
        assert_eq!(
            value(&table, &key, "cs"),
            Value::Number(16.0, Quality::estimated(0.75))
        );
    }
}

#[test]
fn totals_still_add_up_after_folding_a_fork_storm() {
    let mut totals = RunningTotals::with_budget(&machine(), 50_000);
    let events = Tick::scripted(0, &["page-faults"]);
    for second in 1..=50 {
        let mut tick = events.clone().with_task(task(1, "make"), 0, 0.5, &[1.0]);
        tick.time = at(second);
        for child in 0..100 {
            let child = born(second, second as u32 * 100 + child, "cc");
            tick = tick.with_task(child, 0, 0.001, &[3.0]);
        }
        totals.add(&tick);
    }
    let table = totals.table(&Grouping::default()).unwrap();
    assert!(table.rows.len() < 150, "{}", table.rows.len());
    assert_eq!(value(&table, &pid(1), "page-faults"), Value::exact(50.0));
    let sum: f64 = table
        .rows
        .iter()
        .filter_map(|row| row.counts[0].number())
        .sum();
    assert_eq!(
        (sum, number(&table, &RowKey::TOTAL, "faults")),
        (15_050.0, 15_050.0)
    );
}

#[test]
fn folding_leaves_a_process_with_a_busy_thread_whole() {
    let mut totals = RunningTotals::with_budget(&machine(), 50_000);
    let mut tick = Tick::scripted(1, &["page-faults"])
        .with_task(task(1, "db"), 0, 0.5, &[10.0])
        .with_task(thread(2, process(1, "db")), 0, 0.0001, &[90.0]);
    for child in 100..1100 {
        tick = tick.with_task(task(child, "cc"), 0, 0.001, &[3.0]);
    }
    totals.add(&tick);
    let table = totals.table(&Grouping::default()).unwrap();
    assert!(table.rows.len() < 150, "{}", table.rows.len());
    assert_eq!(value(&table, &pid(1), "page-faults"), Value::exact(100.0));
}

#[test]
fn a_baseline_follows_a_program_across_a_restart() {
    let before = (1..).zip([90.0, 100.0, 110.0]);
    let history = history(before.map(|(second, count)| faults(second, task(7, "db"), count)));
    let mut baseline = TickBaseline::capture(&history, history.kept()).unwrap();
    let columns = [quantity("faults"), quantity("2 * faults"), quantity("cs")];
    for by in [By::Process, By::Thread] {
        let mut before = |owner| {
            let now = table(&faults(9, owner, 50.0), by);
            let compared = baseline.compare(
                (&history, 0..0),
                (&now, &Grouping::by(by)),
                &[&now.rows[0]],
                &columns,
            );
            let levels = compared[&now.rows[0].key].iter().map(|it| it.before);
            Vec::from_iter(levels.map(|it| it.map(|it| (it.mean, it.deviation.unwrap().round()))))
        };
        assert_eq!(
            before(born(8, 9, "db")),
            [Some((100.0, 10.0)), Some((200.0, 20.0)), None]
        );
        assert_eq!(before(born(8, 10, "stranger")), [None; 3]);
    }
}

#[test]
fn a_programs_start_up_is_no_part_of_its_mean_since_the_change() {
    let before = (1..).zip([90.0, 100.0, 110.0]);
    let before = before.map(|(second, count)| faults(second, task(7, "db"), count));
    let after = (9..).zip([5000.0, 49.0, 50.0, 51.0]);
    let after = after.map(|(second, count)| faults(second, born(8, 9, "db"), count));
    let history = history(before.chain(after));
    let mut baseline = TickBaseline::capture(&history, 0..3).unwrap();
    let (grouping, columns) = (Grouping::by(By::Process), [quantity("faults")]);
    let now = history.table(6, &grouping).unwrap();
    let mut mean_of = |row: &Row, has_restarted| {
        baseline.mark_change(baseline.taken(), has_restarted);
        let ticks = (&history, history.kept());
        let compared = baseline.compare(ticks, (&now, &grouping), &[row], &columns);
        compared[&row.key][0].after.unwrap().mean
    };
    assert_eq!(mean_of(&now.rows[0], false), 50.0);
    assert_eq!(mean_of(&now.total, true), 50.0);
    assert_eq!(mean_of(&now.total, false), 5150.0 / 4.0);
}

#[test]
fn a_survey_keeps_the_one_high_tick_of_a_long_recording() {
    let (columns, length) = ([quantity("faults")], 5000);
    let named = Filter {
        text: "cron".to_owned(),
        ..Filter::default()
    };
    let (mut all, mut found) = (Survey::new(length, 1), Survey::new(length, 1));
    for position in 0..length {
        let mut tick = faults(
            position as u64 + 1,
            task(7, "db"),
            if position == 1234 { 900.0 } else { 10.0 },
        );
        if (4000..4003).contains(&position) {
            tick = tick.with_task(task(8, "cron"), 0, 0.1, &[position as f64 - 3950.0]);
        }
        for (survey, filter) in [(&mut all, &Filter::default()), (&mut found, &named)] {
            survey.add(position, &table(&tick, By::Process), filter, &columns);
            survey.read += 1;
        }
    }
    let peak = |position, value| Peak { position, value };
    assert_eq!(all.peaks(0)[..2], [peak(1234, 900.0), peak(4002, 62.0)]);
    assert_eq!(found.peaks(0), [peak(4002, 52.0)]);
    let seen = found.sightings.unwrap();
    assert_eq!((seen.ticks, seen.first, seen.last), (3, at(4001), at(4003)));
}
