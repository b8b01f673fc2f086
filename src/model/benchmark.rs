//! The work of one tick on a very large machine, for `benches/scale.rs` to time.

use std::hint::black_box;

use super::{
    filter::Filter, grouping::Grouping, history::History, kind::By, order::Sort, script,
    series::ColumnSeries, table::Table, totals::RunningTotals,
};
use crate::{
    machine::{Cpu, Machine},
    registry::Quantity,
    source::Tick,
};

const CPUS: u32 = 512;
const ROWS_ON_SCREEN: usize = 50;
const SPARKLINE_TICKS: usize = 30;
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
const COLUMNS: [&str; 4] = [
    "instructions-per-cycle",
    "cpu-percent",
    "cache-miss-ratio",
    "page-faults",
];

/// What the screen keeps of a machine of 512 CPUs, and a tick of that machine.
#[derive(Debug)]
pub struct LargeMachine {
    machine: Machine,
    tick: Tick,
    columns: [Quantity; 4],
    history: History,
    totals: RunningTotals,
    series: ColumnSeries,
}

impl LargeMachine {
    /// A machine on which so many threads run in each tick.
    pub fn new(threads: u32) -> Self {
        let machine = script::machine();
        Self {
            tick: busy_tick(threads),
            columns: COLUMNS.map(script::quantity),
            history: History::new(&machine),
            totals: RunningTotals::new(&machine),
            series: ColumnSeries::default(),
            machine,
        }
    }

    /// Does all that the Threads tab does with a tick before it draws, and returns its row count.
    pub fn add_tick(&mut self) -> usize {
        let grouping = Grouping::by(By::Thread);
        let number = self.history.push(&self.tick);
        self.totals.add(&self.tick);
        let table = Table::roll_up(&self.tick, &grouping, &self.machine);
        let order = table.select(&Filter::default(), Sort::usual(grouping.by), &self.columns);
        let on_screen = order.iter().take(ROWS_ON_SCREEN).map(|at| &table.rows[*at]);
        for quantity in &self.columns {
            let column = table.column(quantity);
            for row in on_screen.clone() {
                black_box(column.value(row));
            }
        }
        let ticks = self.history.ending_at(number, SPARKLINE_TICKS);
        let keys = on_screen.map(|row| &row.key);
        self.series
            .update(&self.history, ticks, &grouping, &self.columns[0], keys);
        order.len()
    }
}

fn busy_tick(threads: u32) -> Tick {
    let mut tick = Tick::scripted(1, &EVENTS);
    tick.online_cpus = CPUS;
    for id in 0..CPUS {
        tick = tick.with_cpu(id, 0.9, &counts(id));
        tick.cpus[id as usize].cpu = Cpu {
            id,
            core: id / 2 % 64,
            socket: id / 128,
            node: id / 64,
        };
    }
    for tid in 0..threads {
        let owner = script::thread(tid, script::process(tid / 4, "worker"));
        tick = tick.with_task(owner, tid % CPUS, 0.004, &counts(tid));
    }
    tick
}

/// Counts that differ from task to task, so that sorting has work to do.
fn counts(seed: u32) -> [f64; 8] {
    [3, 5, 7, 11, 13, 17, 19, 23].map(|factor| f64::from(seed * factor % 100_003))
}
