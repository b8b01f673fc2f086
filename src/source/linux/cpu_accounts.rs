//! The kernel's accounting per CPU, from `/proc/stat` and `/proc/schedstat`.

use std::{collections::BTreeMap, fs::File, os::unix::fs::FileExt};

use super::{
    Roots,
    accounting::{Accounts, ProcField, Wanted},
    clock,
    proc::from_clock_ticks,
    roots::field,
};

#[derive(Clone, Debug, Default)]
pub(super) struct MachineAccounts {
    pub cpus: BTreeMap<u32, Accounts>,
    /// What is kept only for the machine as a whole: switches and faults.
    pub whole: Accounts,
}

impl MachineAccounts {
    pub fn cpu(&self, cpu: u32) -> Accounts {
        self.cpus.get(&cpu).copied().unwrap_or_default()
    }
}

#[derive(Debug)]
pub(super) struct CpuAccounting {
    stat: Option<File>,
    schedstat: Option<File>,
    vmstat: Option<File>,
    buffer: Vec<u8>,
    last: MachineAccounts,
    idle: BTreeMap<u32, IdleClock>,
}

impl CpuAccounting {
    pub fn start(roots: &Roots, wanted: Wanted) -> Self {
        let open = |name: &str, needed: bool| {
            needed
                .then(|| File::open(roots.proc.join(name)).ok())
                .flatten()
        };
        let faults = [
            ProcField::Faults,
            ProcField::MinorFaults,
            ProcField::MajorFaults,
        ];
        let mut accounting = Self {
            stat: open("stat", true),
            schedstat: open("schedstat", wanted.any_of(&[ProcField::RunWait])),
            vmstat: open("vmstat", wanted.any_of(&faults)),
            buffer: Vec::new(),
            last: MachineAccounts::default(),
            idle: BTreeMap::new(),
        };
        accounting.take();
        accounting
    }

    /// The changes since the last call.
    pub fn take(&mut self) -> MachineAccounts {
        let mut now = MachineAccounts::default();
        let idle = add_stat(&mut now, read(self.stat.as_ref(), &mut self.buffer));
        let time = clock::monotonic();
        add_schedstat(&mut now, read(self.schedstat.as_ref(), &mut self.buffer));
        let vmstat = read(self.vmstat.as_ref(), &mut self.buffer);
        let number = |key: &str| field(vmstat, key)?.parse::<u64>().ok();
        if let Some((all, major)) = number("pgfault").zip(number("pgmajfault")) {
            now.whole.set_faults(all.saturating_sub(major), major);
        }
        let mut change = MachineAccounts {
            cpus: now
                .cpus
                .iter()
                .map(|(cpu, now)| (*cpu, now.since(&self.last.cpu(*cpu))))
                .collect(),
            whole: now.whole.since(&self.last.whole),
        };
        for (cpu, accounts) in &mut change.cpus {
            let Some(&idle) = idle.get(cpu) else { continue };
            let clock = self.idle.entry(*cpu).or_insert(IdleClock {
                time,
                idle,
                owed: 0,
            });
            let sampled = accounts[ProcField::Runtime];
            accounts[ProcField::Runtime] = clock.busy(time, idle, accounts).or(sampled);
        }
        self.last = now;
        change
    }
}

/// The kernel finds user and system time by looking at each timer interrupt, which a task that wakes
/// by the timer can dodge for ever. It measures idle time, so busy time is taken as the rest.
#[derive(Debug)]
struct IdleClock {
    time: u64,
    idle: u64,
    /// Idle time comes in steps, and what one step gave too much is taken from the next interval.
    owed: u64,
}

impl IdleClock {
    /// None where the figures do not add up to the interval, as in a sandbox that makes them up.
    fn busy(&mut self, time: u64, idle: u64, change: &Accounts) -> Option<u64> {
        let elapsed = time.saturating_sub(std::mem::replace(&mut self.time, time));
        let idled = idle.saturating_sub(std::mem::replace(&mut self.idle, idle));
        let accounted = idled + change[ProcField::Runtime]? + change[ProcField::StealTime]?;
        if accounted.abs_diff(elapsed) > elapsed / 2 + 2 * from_clock_ticks(1) {
            return None;
        }
        let idled = idled + self.owed;
        self.owed = idled.saturating_sub(elapsed).min(from_clock_ticks(1));
        Some(elapsed.saturating_sub(idled))
    }
}

fn read<'a>(file: Option<&File>, buffer: &'a mut Vec<u8>) -> &'a str {
    let mut length = 0;
    while let Some(file) = file {
        buffer.resize(buffer.len().max(length + 8192), 0);
        match file.read_at(&mut buffer[length..], length as u64) {
            Ok(0) | Err(_) => break,
            Ok(more) => length += more,
        }
    }
    str::from_utf8(&buffer[..length]).unwrap_or_default()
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

/// Gives each CPU's idle time.
fn add_stat(accounts: &mut MachineAccounts, stat: &str) -> BTreeMap<u32, u64> {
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
        let cpu = accounts.cpus.entry(cpu).or_default();
        cpu[ProcField::UserTime] = Some(from_clock_ticks(user));
        cpu[ProcField::SystemTime] = Some(from_clock_ticks(system));
        cpu[ProcField::Runtime] = Some(from_clock_ticks(user + system));
        cpu[ProcField::StealTime] = Some(from_clock_ticks(steal));
    }
    accounts.whole[ProcField::Switches] = stat
        .lines()
        .find_map(|line| line.strip_prefix("ctxt ")?.parse().ok());
    idle_times
}

fn add_schedstat(accounts: &mut MachineAccounts, schedstat: &str) {
    const RUN_DELAY: usize = 7;
    for (cpu, figures) in cpu_lines(schedstat) {
        accounts.cpus.entry(cpu).or_default()[ProcField::RunWait] = figures.get(RUN_DELAY).copied();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::linux::fixtures::Tree;

    #[test]
    fn a_task_that_dodges_the_timer_still_makes_its_cpu_busy() {
        const MS: u64 = 1_000_000;
        let mut unseen = Accounts::ZERO;
        unseen[ProcField::StealTime] = Some(0);
        let mut clock = IdleClock {
            time: 0,
            idle: 0,
            owed: 0,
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
        let mut accounting =
            CpuAccounting::start(&tree.roots(), Wanted::default().and(ProcField::RunWait));
        tree.write(
            "proc/stat",
            "cpu  9 9 9 9 9 9 9 9 0 0\ncpu3 40 10 15 530 9 2 3 21 0 0\nctxt 175",
        );
        tree.write("proc/schedstat", "version 15\ncpu3 0 0 0 0 0 0 990 5000 9");
        let change = accounting.take();
        let milliseconds =
            |field: ProcField| change.cpu(3)[field].map(|nanoseconds| nanoseconds / 1_000_000);
        assert_eq!(milliseconds(ProcField::Runtime), Some(500));
        assert_eq!(milliseconds(ProcField::SystemTime), Some(100));
        assert_eq!(milliseconds(ProcField::StealTime), Some(200));
        assert_eq!(change.cpu(3)[ProcField::RunWait], Some(4000));
        assert_eq!(change.whole[ProcField::Switches], Some(75));
    }
}
