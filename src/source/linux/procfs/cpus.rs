//! The kernel's accounting per CPU, from `/proc/stat` and `/proc/schedstat`.

use std::collections::BTreeMap;

use super::{
    counters::{ProcCounters, ProcField, ProcFields},
    stat::from_clock_ticks,
};
use crate::source::linux::{
    clock,
    roots::{PolledFile, Roots, field},
};

/// The accounting of each CPU, and of the machine.
#[derive(Clone, Debug, Default)]
pub(crate) struct MachineCounters {
    pub cpus: BTreeMap<u32, ProcCounters>,
    /// The part of each CPU's idle time in which a task waited for storage.
    pub io_wait: BTreeMap<u32, u64>,
    /// What is kept only for the machine as a whole: switches and faults.
    pub machine: ProcCounters,
}

impl MachineCounters {
    pub fn cpu(&self, cpu: u32) -> ProcCounters {
        self.cpus.get(&cpu).copied().unwrap_or_default()
    }
}

/// A reader of the CPUs' accounting, which keeps its files open between ticks.
#[derive(Debug)]
pub(crate) struct CpuAccounting {
    stat: PolledFile,
    schedstat: PolledFile,
    vmstat: PolledFile,
    last: MachineCounters,
    idle: BTreeMap<u32, IdleClock>,
}

impl CpuAccounting {
    /// Opens the files that have the wanted fields, and takes a first reading.
    pub fn start(roots: &Roots, wanted: ProcFields) -> Self {
        let mut accounting = Self {
            stat: PolledFile::open(roots.proc.join("stat")),
            schedstat: PolledFile::default(),
            vmstat: PolledFile::default(),
            last: MachineCounters::default(),
            idle: BTreeMap::new(),
        };
        if wanted.intersects(ProcFields::RUN_WAIT) {
            accounting.schedstat = PolledFile::open_list(roots.proc.join("schedstat"));
        }
        if wanted.intersects(ProcFields::FAULTS) {
            accounting.vmstat = PolledFile::open_list(roots.proc.join("vmstat"));
        }
        accounting.read_delta();
        accounting
    }

    /// The changes since the last call.
    pub fn read_delta(&mut self) -> MachineCounters {
        let mut now = MachineCounters::default();
        let idle = add_stat(&mut now, self.stat.read());
        let time = clock::monotonic();
        add_schedstat(&mut now, self.schedstat.read());
        add_vmstat(&mut now, self.vmstat.read());
        let mut change = MachineCounters {
            machine: now.machine.since(&self.last.machine),
            ..MachineCounters::default()
        };
        for (&cpu, total) in &now.io_wait {
            let last = self.last.io_wait.get(&cpu).unwrap_or(total);
            change.io_wait.insert(cpu, total.saturating_sub(*last));
        }
        for (&cpu, totals) in &now.cpus {
            let mut delta = totals.since(&self.last.cpu(cpu));
            if let Some(&idle) = idle.get(&cpu) {
                let clock = self.idle.entry(cpu).or_insert(IdleClock {
                    time,
                    idle,
                    excess: 0,
                });
                if let Some(busy) = clock.busy(time, idle, &delta) {
                    delta[ProcField::Runtime] = Some(busy);
                }
            }
            change.cpus.insert(cpu, delta);
        }
        self.last = now;
        change
    }
}

/// A CPU's idle time at the last reading, from which its busy time is worked out.
///
/// The kernel samples user and system time at each timer interrupt, which a task that wakes by the
/// timer can dodge for ever. Idle time it measures, so busy time is taken as the rest.
#[derive(Debug)]
struct IdleClock {
    time: u64,
    idle: u64,
    /// Idle time comes in steps. This much exceeded the last interval, and goes into the next.
    excess: u64,
}

impl IdleClock {
    /// The busy time since the last call. None where the kernel's times do not add up to the
    /// interval, as in a sandbox that makes them up.
    fn busy(&mut self, time: u64, idle: u64, change: &ProcCounters) -> Option<u64> {
        let elapsed = time.saturating_sub(std::mem::replace(&mut self.time, time));
        let idled = idle.saturating_sub(std::mem::replace(&mut self.idle, idle));
        let accounted = idled + change[ProcField::Runtime]? + change[ProcField::StealTime]?;
        if accounted.abs_diff(elapsed) > elapsed / 2 + 2 * from_clock_ticks(1) {
            return None;
        }
        let idled = idled + self.excess;
        self.excess = idled.saturating_sub(elapsed).min(from_clock_ticks(1));
        Some(elapsed.saturating_sub(idled))
    }
}

/// The numbers on each line that starts with `cpuN`.
fn cpu_lines(text: &str) -> impl Iterator<Item = (u32, Vec<u64>)> {
    text.lines().filter_map(|line| {
        let (cpu, figures) = line.strip_prefix("cpu")?.split_once(' ')?;
        Some((
            cpu.parse().ok()?,
            figures
                .split(' ')
                .map_while(|figure| figure.parse().ok())
                .collect(),
        ))
    })
}

/// Adds what `/proc/stat` has, and returns each CPU's idle time.
fn add_stat(counters: &mut MachineCounters, stat: &str) -> BTreeMap<u32, u64> {
    let mut idle_times = BTreeMap::new();
    for (cpu, figures) in cpu_lines(stat) {
        let [
            user,
            nice,
            system,
            idle,
            waiting,
            interrupts,
            soft_interrupts,
            steal,
            ..,
        ] = figures[..]
        else {
            continue;
        };
        let (user, system) = (user + nice, system + interrupts + soft_interrupts);
        idle_times.insert(cpu, from_clock_ticks(idle + waiting));
        counters.io_wait.insert(cpu, from_clock_ticks(waiting));
        let cpu = counters.cpus.entry(cpu).or_default();
        cpu[ProcField::UserTime] = Some(from_clock_ticks(user));
        cpu[ProcField::SystemTime] = Some(from_clock_ticks(system));
        cpu[ProcField::Runtime] = Some(from_clock_ticks(user + system));
        cpu[ProcField::StealTime] = Some(from_clock_ticks(steal));
    }
    counters.machine[ProcField::Switches] = stat
        .lines()
        .find_map(|line| line.strip_prefix("ctxt ")?.parse().ok());
    idle_times
}

fn add_schedstat(counters: &mut MachineCounters, schedstat: &str) {
    const RUN_DELAY: usize = 7;
    for (cpu, figures) in cpu_lines(schedstat) {
        counters.cpus.entry(cpu).or_default()[ProcField::RunWait] = figures.get(RUN_DELAY).copied();
    }
}

fn add_vmstat(counters: &mut MachineCounters, vmstat: &str) {
    let [all, major] = ["pgfault", "pgmajfault"].map(|key| field(vmstat, key)?.parse::<u64>().ok());
    if let (Some(all), Some(major)) = (all, major) {
        (counters.machine).set_faults(all.saturating_sub(major), major);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::linux::testing::machines::Tree;

    #[test]
    fn a_task_that_dodges_the_timer_still_makes_its_cpu_busy() {
        const MS: u64 = 1_000_000;
        let mut unseen = ProcCounters::ZERO;
        unseen[ProcField::StealTime] = Some(0);
        let mut clock = IdleClock {
            time: 0,
            idle: 0,
            excess: 0,
        };
        assert_eq!(clock.busy(1000 * MS, 950 * MS, &unseen), Some(50 * MS));
        assert_eq!(clock.busy(1995 * MS, 1950 * MS, &unseen), Some(0));
        assert_eq!(clock.busy(3000 * MS, 2940 * MS, &unseen), Some(10 * MS));
        // A /proc/stat that stands still says nothing.
        assert_eq!(clock.busy(4000 * MS, 2940 * MS, &unseen), None);
    }

    #[test]
    fn busy_steal_and_waiting_time_are_taken_per_cpu() {
        let tree = Tree::empty();
        tree.write(
            "proc/stat",
            "cpu  9 9 9 9 9 9 9 9 0 0\ncpu3 10 0 10 500 7 0 0 1 0 0\nctxt 100",
        );
        tree.write(
            "proc/schedstat",
            "version 15\ncpu3 0 0 0 0 0 0 900 1000 5\ndomain0 3 0 0",
        );
        let mut accounting = CpuAccounting::start(&tree.roots(), ProcFields::RUN_WAIT);
        tree.write(
            "proc/stat",
            "cpu  9 9 9 9 9 9 9 9 0 0\ncpu3 40 10 15 530 9 2 3 21 0 0\nctxt 175",
        );
        tree.write("proc/schedstat", "version 15\ncpu3 0 0 0 0 0 0 990 5000 9");
        let change = accounting.read_delta();
        let milliseconds =
            |field: ProcField| change.cpu(3)[field].map(|nanoseconds| nanoseconds / 1_000_000);
        assert_eq!(milliseconds(ProcField::Runtime), Some(500));
        assert_eq!(milliseconds(ProcField::SystemTime), Some(100));
        assert_eq!(milliseconds(ProcField::StealTime), Some(200));
        assert_eq!(change.cpu(3)[ProcField::RunWait], Some(4000));
        assert_eq!(change.machine[ProcField::Switches], Some(75));
    }
}
