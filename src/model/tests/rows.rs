//! Roll-up, values, filters and order within one tick.

use std::time::Duration;

use super::*;
use crate::source::{Throttling, TotalCounts};

const TOTAL: &RowKey = &RowKey::TOTAL;

#[test]
fn ended_childrens_modes_are_estimated_and_not_in_their_bar() {
    let children = Owner::EndedChildren(process(1, "make").into());
    let key = RowKey::of_owner(&children);
    let tick = Tick::scripted(1, &["user-time", "system-time"])
        .with_task(task(1, "make"), 0, 0.5, &[1e8, 4e8])
        .with_task(children, 0, 0.9, &[9e8, 0.0]);
    let table = table(&tick, By::Process);
    for (key, is_estimated) in [(&key, true), (TOTAL, true), (&pid(1), false)] {
        let value = value(&table, key, "user-time");
        assert_eq!(value.has(Note::Estimated), is_estimated, "{key:?}");
    }
    let bar = table.time_spent(table.row(&key).unwrap());
    assert_eq!(bar[0], (Activity::Running, Value::exact(0.9)));
}

#[test]
fn a_total_divides_the_sums() {
    let tick = Tick::scripted(1, &["major-faults", "page-faults"])
        .with_task(task(1, "a"), 0, 0.1, &[100.0, 100.0])
        .with_task(task(2, "a"), 0, 0.1, &[10.0, 1000.0]);
    let ratio = "'major-faults' / 'page-faults'";
    assert_eq!(number(&table(&tick, By::Process), TOTAL, ratio), 0.1);
    let names = table(&tick, By::Name);
    assert_eq!(number(&names, &RowKey::Name("a".into()), ratio), 0.1);
    assert!(matches!(
        names.rows[0].identity,
        Identity::Name { processes: 2, .. }
    ));
}

#[test]
fn a_task_on_two_cpus_has_their_sum_over_the_measured_interval() {
    let mut tick = Tick::scripted(1, &["task-clock"])
        .with_task(task(1, "a"), 0, 0.03, &[30e6])
        .with_task(task(1, "a"), 1, 0.03, &[30e6]);
    tick.seconds = 0.5;
    for by in [By::Process, By::Thread] {
        let table = table(&tick, by);
        let (row, clock) = (&table.rows[0], quantity("task-clock"));
        assert_eq!(
            (table.rows.len(), row.busy_seconds),
            (1, Value::exact(0.06))
        );
        assert_eq!(table.column(&clock).count(row), Value::exact(60e6));
        assert_eq!(table.value(row, &clock), Value::exact(120e6));
    }
}

#[test]
fn few_instructions_for_a_busy_second_are_suspect() {
    let mut tick = Tick::scripted(1, &["instructions", "cycles", "instructions:u"])
        .with_task(task(1, "virtual"), 0, 1.0, &[395.0, 3e9, 395.0])
        .with_task(task(2, "brief"), 0, 0.09, &[395.0, 3e9, 0.0])
        .with_task(task(3, "in the kernel"), 0, 1.0, &[395.0, 3e9, 0.0]);
    tick.tasks[2].counts[0] = Value::exact(395.0).noted(Note::UserOnly);
    let table = table(&tick, By::Process);
    let suspect = |id, column| value(&table, &pid(id), column).has(Note::Suspect);
    assert!(suspect(1, "instructions") && suspect(1, "instructions-per-cycle"));
    assert!(!suspect(1, "cycles") && !suspect(1, "instructions:u"));
    assert!(!suspect(2, "instructions") && !suspect(3, "instructions"));
}

#[test]
fn a_division_by_zero_is_undefined() {
    let tick = Tick::scripted(1, &["page-faults", "task-clock"]);
    let tick = tick.with_task(task(1, "asleep"), 0, 0.0, &[0.0, 0.0]);
    let table = table(&tick, By::Process);
    let sleeping = value(&table, &pid(1), "'page-faults' / 'task-clock'");
    assert_eq!(sleeping, Value::Absent(Absence::Undefined));
}

#[test]
fn a_metric_of_a_lacking_event_is_absent_with_that_event_s_problem() {
    let no_pmu = crate::registry::NameRegistry::new(Default::default());
    let metric = no_pmu.column("'page-faults' / cycles").unwrap();
    let mut tick = Tick::scripted(1, &["page-faults", "cycles"]);
    let events = std::sync::Arc::get_mut(&mut tick.events).unwrap();
    events[1].idle_value = UNSUPPORTED;
    events[1].problem = Some(crate::problem::Problem::NoCorePmu { in_vm: true });
    let table = table(&tick, By::Process);
    assert_eq!(table.value(&table.total, &metric), UNSUPPORTED);
    assert_eq!(table.column(&metric).problems()[0].0.name, "cycles");
}

#[test]
fn energy_belongs_to_no_row_finer_than_a_socket() {
    let watched = Tick::scripted(1, &["energy-pkg"])
        .with_task(task(1, "a"), 0, 1.0, &[0.0])
        .with_socket(0, &[10.0])
        .with_socket(1, &[10.0]);
    let tick = (0..8).fold(watched.clone(), |tick, id| tick.with_cpu(id, 1.0, &[0.0]));
    let watts = |tick, by, key| value(&table(tick, by), &key, "watts-pkg");
    assert_eq!(watts(&tick, By::Cpu, RowKey::TOTAL), Value::exact(20.0));
    assert_eq!(
        watts(&tick, By::Socket, RowKey::Socket(1)),
        Value::exact(10.0)
    );
    assert_eq!(watts(&tick, By::Cpu, RowKey::Cpu(0)), UNSUPPORTED);
    assert_eq!(watts(&tick, By::Process, pid(1)), UNSUPPORTED);
    let beside = Value::exact(20.0).noted(Note::MachineWide);
    assert_eq!(watts(&watched, By::Thread, RowKey::TOTAL), beside);
}

/// CPUs 0, 2, 3 and 8, each with its number as its count of context switches.
fn sparse_cpus() -> Tick {
    let events = Tick::scripted(1, &["cs"]);
    [0, 2, 3, 8]
        .into_iter()
        .fold(events, |tick, id| tick.with_cpu(id, 0.5, &[f64::from(id)]))
}

fn keys(by: By) -> Vec<RowKey> {
    let rows = table(&sparse_cpus(), by).rows;
    rows.into_iter().map(|row| row.key).collect()
}

#[test]
fn sparse_cpus_keep_their_numbers() {
    assert_eq!(keys(By::Cpu), [0, 2, 3, 8].map(RowKey::Cpu));
    assert_eq!(keys(By::Node), [0, 2].map(RowKey::Node));
}

#[test]
fn cores_are_told_apart_by_socket() {
    let tick = sparse_cpus();
    assert_eq!(keys(By::Core).len(), 3);
    let (cores, core) = (table(&tick, By::Core), RowKey::Core { socket: 0, core: 1 });
    assert_eq!(number(&cores, &core, "cs"), 5.0);
    assert_eq!(number(&cores, &core, "cpus"), 2.0);
    assert_eq!(number(&cores, TOTAL, "cpus"), 4.0);
}

#[test]
fn an_offline_cpu_is_not_counted() {
    let cores = table(&sparse_cpus(), By::Core);
    assert_eq!(cores.counts_of(&RowKey::Cpu(1)).counts[0], NOT_COUNTED);
}

#[test]
fn the_total_is_the_cpus_or_else_the_tasks_unless_the_source_knows_better() {
    let mut tick = Tick::scripted(1, &["cs", "run-wait"])
        .with_cpu(0, 0.5, &[9.0, 0.0])
        .with_task(task(1, "a"), 0, 0.5, &[5.0, 70.0])
        .with_task(Owner::Idle, 0, 0.0, &[3.0, 0.0]);
    tick.cpus[0].counts[1] = UNSUPPORTED;
    tick.tasks[1].counts[1] = UNSUPPORTED;
    let totals = |tick: &Tick| table(tick, By::Process).total.counts.to_vec();
    assert_eq!(totals(&tick), [9.0, 70.0].map(Value::exact));
    tick.total = Some(TotalCounts {
        busy_seconds: Value::ZERO,
        counts: [Value::ZERO; 2].into(),
    });
    assert_eq!(totals(&tick), [Value::ZERO; 2]);
}

#[test]
fn strict_withholds_estimates_also_those_that_a_sum_makes() {
    let mut tick = Tick::scripted(1, &["cycles"])
        .with_task(thread(1, process(1, "a")), 0, 0.75, &[3e9])
        .with_task(thread(2, process(1, "a")), 0, 0.25, &[0.0]);
    tick.tasks[1].counts[0] = NOT_COUNTED;
    tick.tasks[0].counts[0] = Value::Number(3e9, Quality::estimated(0.5));
    let estimate = Value::Number(4e9, Quality::estimated(0.375));
    assert_eq!(
        value(&table(&tick, By::Process), &pid(1), "cycles"),
        estimate
    );
    let grouping = Grouping {
        strict: true,
        ..Grouping::default()
    };
    let strict = Table::roll_up(&tick, &grouping, &machine());
    for key in [&pid(1), TOTAL] {
        assert_eq!(
            value(&strict, key, "cycles"),
            Value::Absent(Absence::Multiplexed)
        );
    }
}

fn pods() -> Tick {
    let mut tick = Tick::scripted(1, &["cs", "throttled-time"])
        .with_cpu(0, 0.5, &[3.0, 0.0])
        .with_cpu(1, 0.5, &[12.0, 0.0])
        .with_task(task_in(1, "/pods/a/web"), 0, 0.25, &[1.0, 0.0])
        .with_task(task_in(2, "/pods/a/log"), 0, 0.25, &[2.0, 0.0])
        .with_task(task_in(3, "/pods/b/db"), 1, 0.25, &[4.0, 0.0])
        .with_task(task_in(4, "/podsy"), 1, 0.25, &[8.0, 0.0]);
    for (cgroup, time) in [("/pods/a/web", 5), ("/pods/a/log", 6), ("/pods/b", 7)] {
        tick.throttling.push(Throttling {
            cgroup: cgroup.into(),
            time: Some(Duration::from_nanos(time)),
            limit: None,
        });
    }
    tick
}

#[test]
fn cgroups_roll_up_to_a_depth_within_a_subtree_with_their_throttling() {
    let cgroup = |path: &str| RowKey::Cgroup(path.into());
    let leaves = table(&pods(), By::Cgroup);
    for (path, time) in [("/pods/a/web", 5.0), ("/pods/b/db", 7.0), ("/podsy", 0.0)] {
        assert_eq!(number(&leaves, &cgroup(path), "throttled-time"), time);
    }
    let grouping = Grouping {
        cgroup: Some("/pods".to_owned()),
        depth: Some(1),
        ..Grouping::by(By::Cgroup)
    };
    let pods = Table::roll_up(&pods(), &grouping, &machine());
    assert_eq!(pods.rows.len(), 2);
    assert_eq!(number(&pods, &cgroup("/pods/a"), "cs"), 3.0);
    assert_eq!(number(&pods, &cgroup("/pods/a"), "throttled-time"), 11.0);
    assert_eq!(number(&pods, TOTAL, "cs"), 7.0);
}

#[test]
fn drilling_down_lists_the_tasks_behind_a_row() {
    let behind = |grouping: Grouping, row| -> Vec<_> {
        let table = Table::roll_up(&pods(), &grouping.drill_down(&row).unwrap(), &machine());
        assert_eq!(number(&table, TOTAL, "cs"), 15.0);
        (table
            .rows
            .iter()
            .map(|row| row.identity.process().unwrap().pid))
        .collect()
    };
    let depth = Grouping {
        depth: Some(1),
        ..Grouping::by(By::Cgroup)
    };
    assert_eq!(behind(depth, RowKey::Cgroup("/pods".into())), [1, 2, 3]);
    assert_eq!(behind(Grouping::by(By::Cpu), RowKey::Cpu(1)), [3, 4]);
    let core = RowKey::Core { socket: 0, core: 0 };
    assert_eq!(behind(Grouping::by(By::Core), core), [1, 2, 3, 4]);
    assert_eq!(behind(Grouping::by(By::Process), pid(2)), [2]);
}

fn pids(table: &Table, filter: &Filter, ascending: bool, column: &str) -> Vec<u32> {
    let by = SortBy::Column(0);
    let order = table.select(filter, Sort { by, ascending }, &[quantity(column)]);
    (order
        .iter()
        .map(|at| table.rows[*at].identity.process().unwrap().pid))
    .collect()
}

#[test]
fn undefined_values_sort_last_both_ways() {
    let events = Tick::scripted(1, &["major-faults", "page-faults"]);
    let tick = (1..=100).rev().fold(events, |tick, id| {
        let counts = [[0.0, 0.0], [1.0, 2.0], [1.0, 4.0]][id as usize % 3];
        tick.with_task(task(id, "a"), 0, 0.01, &counts)
    });
    let table = table(&tick, By::Process);
    let of = |rest| (1..=100).filter(move |id| id % 3 == rest);
    for (ascending, [first, second]) in [(false, [1, 2]), (true, [2, 1])] {
        let expected: Vec<_> = of(first).chain(of(second)).chain(of(0)).collect();
        let ratio = "'major-faults' / 'page-faults'";
        assert_eq!(pids(&table, &Filter::default(), ascending, ratio), expected);
    }
}

#[test]
fn a_row_has_to_pass_every_condition_of_the_filter() {
    let tick = Tick::scripted(1, &["cs"])
        .with_task(task(1, "Postgres"), 0, 0.5, &[3.0])
        .with_task(task(12, "cron"), 0, 0.001, &[2.0])
        .with_task(task(3, "asleep"), 0, 0.0, &[0.0]);
    let shown = |text: &str, min_cpu, idle| {
        let text = text.to_owned();
        let filter = Filter {
            text,
            min_cpu,
            idle,
            ..Filter::default()
        };
        pids(&table(&tick, By::Process), &filter, false, "cs")
    };
    assert_eq!(shown("", None, false), [1, 12]);
    assert_eq!(shown("app", None, true), [1, 12, 3]);
    assert_eq!(shown("", Some(1.0), true), [1]);
    assert_eq!(shown("pOST", None, false), [1]);
    assert_eq!(shown("1", None, false), [1]);
}
