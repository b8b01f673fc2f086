//! What a tick costs on a machine far larger than any at hand.

use std::{hint::black_box, time::Instant};

use super::*;
use crate::machine::Cpu;

const EVENTS: [&str; 8] = [
    "instructions",
    "cycles",
    "cache-misses",
    "cache-references",
    "page-faults",
    "context-switches",
    "run-wait",
    "task-clock",
];

fn busy_machine(tasks: u32) -> Tick {
    let counts = |seed: u32| [3, 5, 7, 11, 13, 17, 19, 23].map(|n| f64::from(seed * n % 100_003));
    let mut tick = Tick::scripted(1, &EVENTS);
    tick.online_cpus = 512;
    for id in 0..512 {
        tick = tick.with_cpu(id, 0.9, &counts(id));
        tick.cpus[id as usize].cpu = Cpu {
            id,
            core: id / 2 % 64,
            socket: id / 128,
            node: id / 64,
        };
    }
    (0..tasks).fold(tick, |tick, tid| {
        let owner = thread(tid, process(tid / 4, "worker"));
        tick.with_task(owner, tid % 512, 0.004, &counts(tid))
    })
}

/// `cargo test --release --lib cost_of_a_tick -- --ignored --nocapture`
#[test]
#[ignore = "a benchmark, which prints its times"]
fn cost_of_a_tick_on_512_cpus() {
    let names = [
        "instructions-per-cycle",
        "cpu-percent",
        "cache-miss-ratio",
        "page-faults",
    ];
    let columns = names.map(quantity);
    let (machine, grouping) = (machine(), Grouping::by(By::Thread));
    println!("threads that ran   ms a tick   ns a thread");
    for tasks in [1_000, 10_000, 100_000] {
        let tick = busy_machine(tasks);
        let (mut history, mut totals) = (History::new(&machine), RunningTotals::new(&machine));
        let mut trails = ColumnSeries::default();
        let one_tick = |_| {
            let start = Instant::now();
            let number = history.push(&tick);
            totals.add(&tick);
            let table = Table::roll_up(&tick, &grouping, &machine);
            let order = table.select(&Filter::default(), Sort::usual(grouping.by), &columns);
            let on_screen = || order.iter().take(50).map(|at| &table.rows[*at]);
            for column in columns.iter().map(|column| table.column(column)) {
                on_screen().for_each(|row| _ = black_box(column.value(row)));
            }
            let keys = on_screen().map(|row| &row.key);
            trails.update(
                &history,
                history.ending_at(number, 30),
                &grouping,
                &columns[0],
                keys,
            );
            assert_eq!(order.len(), tasks as usize);
            start.elapsed().as_secs_f64()
        };
        let best = (0..9).map(one_tick).fold(f64::MAX, f64::min);
        println!(
            "{tasks:>16} {:>11.2} {:>13.0}",
            best * 1e3,
            best * 1e9 / f64::from(tasks)
        );
    }
}
