//! `rss` in each kind of row.

use crate::{
    model::{By, Grouping, History, Table, script},
    source::Tick,
    value::{Absence, Note, Value},
};

/// Two processes called `db`: one of 100 bytes with two threads that run, and one of 30 that sleeps.
fn tick(is_complete: bool) -> Tick {
    let (busy, asleep) = (script::process(1, "db"), script::process(5, "db"));
    let mut tick = Tick::scripted(1, &["rss"]).with_cpu(0, 1.0, &[0.0]);
    for (tid, cpu) in [(1, 0), (1, 1), (2, 0)] {
        tick = tick.with_task(script::thread(tid, busy.clone()), cpu, 0.1, &[0.0]);
    }
    if !is_complete {
        return tick.with_sizes(&[(&busy, 100)], false);
    }
    tick.with_task(script::thread(5, asleep.clone()), 0, 0.0, &[0.0])
        .with_sizes(&[(&busy, 100), (&asleep, 30)], true)
}

fn table(tick: &Tick, by: By) -> Table {
    Table::roll_up(tick, &Grouping::by(by), &script::machine())
}

fn sizes(table: &Table) -> Vec<Value> {
    let rss = script::quantity("rss");
    table.rows.iter().map(|it| table.value(it, &rss)).collect()
}

#[test]
fn threads_share_a_size_and_a_group_counts_each_process_once() {
    let tick = tick(true);
    let of = |by| sizes(&table(&tick, by));
    assert_eq!(of(By::Thread), [100.0, 100.0, 30.0].map(Value::exact));
    assert_eq!(of(By::Process), [100.0, 30.0].map(Value::exact));
    assert_eq!(of(By::Name), [Value::exact(130.0)]);
    assert_eq!(of(By::Cpu), [Value::Absent(Absence::Unsupported)]);
}

#[test]
fn a_size_does_not_make_a_process_one_that_ran() {
    let table = table(&tick(true), By::Process);
    assert!(table.rows[0].ran() && !table.rows[1].ran());
}

#[test]
fn a_group_whose_sleepers_were_not_read_has_a_lower_bound() {
    let partial = Value::exact(100.0).noted(Note::Partial);
    assert_eq!(sizes(&table(&tick(false), By::Name)), [partial]);
}

#[test]
fn history_keeps_the_sizes_of_sleepers() {
    let mut history = History::new(&script::machine());
    let number = history.push(&tick(true));
    let table = history.table(number, &Grouping::by(By::Name)).unwrap();
    assert_eq!(sizes(&table), [Value::exact(130.0)]);
}

#[test]
fn watched_processes_have_a_total_and_the_machine_has_none() {
    let mut tick = tick(true);
    let total = |tick: &Tick| table(tick, By::Thread).total.counts[0];
    assert_eq!(total(&tick), Value::Absent(Absence::Unsupported));
    tick.cpus.clear();
    assert_eq!(total(&tick), Value::exact(130.0));
}

#[test]
fn totals_have_the_sizes_of_processes_that_never_ran() {
    let mut totals = crate::model::RunningTotals::new(&script::machine());
    totals.add(&tick(true));
    let table = totals.table(&Grouping::by(By::Process)).unwrap();
    assert_eq!(sizes(&table), [100.0, 30.0].map(Value::exact));
}

#[test]
fn a_group_s_history_has_a_gap_where_its_sleepers_were_not_read() {
    let mut history = History::new(&script::machine());
    history.push(&tick(false));
    history.push(&tick(true));
    let (mut series, key) = (
        crate::model::ColumnSeries::default(),
        crate::model::RowKey::Name("db".into()),
    );
    series.update(
        &history,
        0..2,
        &Grouping::by(By::Name),
        &script::quantity("rss"),
        [&key],
    );
    assert_eq!(
        Vec::from_iter(series.get(&key).iter().map(|it| it.number())),
        [None, Some(130.0)]
    );
}

#[test]
fn a_process_outlives_its_main_thread() {
    let process = script::process(1, "db");
    let mut main = script::thread(1, process.clone());
    if let crate::source::Owner::Thread(thread) = &mut main {
        std::sync::Arc::make_mut(thread).has_ended = true;
    }
    let alone = Tick::scripted(1, &[]).with_task(main, 0, 0.1, &[]);
    assert!(table(&alone, By::Process).rows[0].has_ended);
    let with_other = alone.with_task(script::thread(2, process), 0, 0.0, &[]);
    assert!(!table(&with_other, By::Process).rows[0].has_ended);
}
