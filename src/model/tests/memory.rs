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
