//! The kernel's accounting per CPU, from `/proc/stat` and `/proc/schedstat`.

use std::{collections::BTreeMap, fs::File, os::unix::fs::FileExt};

use super::{
    Roots,
    accounting::{Accounts, ProcField, Wanted},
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
        };
        accounting.take();
        accounting
    }

    /// The changes since the last call.
    pub fn take(&mut self) -> MachineAccounts {
        let mut now = MachineAccounts::default();
        add_stat(&mut now, read(self.stat.as_ref(), &mut self.buffer));
        add_schedstat(&mut now, read(self.schedstat.as_ref(), &mut self.buffer));
        let vmstat = read(self.vmstat.as_ref(), &mut self.buffer);
        let number = |key: &str| field(vmstat, key)?.parse::<u64>().ok();
        if let Some((all, major)) = number("pgfault").zip(number("pgmajfault")) {
            now.whole.set_faults(all.saturating_sub(major), major);
        }
        let change = MachineAccounts {
            cpus: now
                .cpus
                .iter()
                .map(|(cpu, now)| (*cpu, now.since(&self.last.cpu(*cpu))))
                .collect(),
            whole: now.whole.since(&self.last.whole),
        };
        self.last = now;
        change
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

fn add_stat(accounts: &mut MachineAccounts, stat: &str) {
    for (cpu, figures) in cpu_lines(stat) {
        let [
            user,
            nice,
            system,
            _idle,
            _waiting,
            interrupts,
            soft_interrupts,
            steal,
            ..,
        ] = figures[..]
        else {
            continue;
        };
        let (user, system) = (user + nice, system + interrupts + soft_interrupts);
        let cpu = accounts.cpus.entry(cpu).or_default();
        cpu[ProcField::UserTime] = Some(from_clock_ticks(user));
        cpu[ProcField::SystemTime] = Some(from_clock_ticks(system));
        cpu[ProcField::Runtime] = Some(from_clock_ticks(user + system));
        cpu[ProcField::StealTime] = Some(from_clock_ticks(steal));
    }
    accounts.whole[ProcField::Switches] = stat
        .lines()
        .find_map(|line| line.strip_prefix("ctxt ")?.parse().ok());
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
