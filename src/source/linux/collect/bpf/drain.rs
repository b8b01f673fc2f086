//! Takes the sums out of the kernel's maps, at the end of a tick and often enough within one.

use std::time::{Duration, Instant};

use bytemuck::Zeroable;
use rustix::io::Errno;

use super::{
    counters::CpuCounters,
    hooks::Hooks,
    queued::QueuedTasks,
    sums::{CpuSums, SummedTasks, TickSpan},
    waits::WaitTotals,
};
use crate::source::linux::bpf::programs::layout::{CpuTotals, unpadded};
use crate::source::linux::{procfs::TaskIds, tasks::TaskTable, wakeups::Wakeups};

/// The longest time between two drains. The programs ask for one sooner while a map fills fast.
const MAX_PERIOD: Duration = Duration::from_millis(1500);

/// What has been drained since the tick began.
pub(super) struct Drain {
    hooks: Hooks,
    /// The number of counters on each CPU.
    counters: usize,
    epoch: u16,
    /// Each CPU's totals when the tick began, and at the latest drain.
    began: Vec<CpuTotals>,
    latest: Vec<CpuTotals>,
    pub tasks: SummedTasks,
    pub waits: WaitTotals,
    pub queued: QueuedTasks,
    /// When the next drain is due, at the latest.
    due: Instant,
}

impl Drain {
    pub fn new(hooks: Hooks, cpus: usize, counters: usize, waits: WaitTotals) -> Self {
        Self {
            hooks,
            counters,
            epoch: 0,
            began: vec![CpuTotals::zeroed(); cpus],
            latest: vec![CpuTotals::zeroed(); cpus],
            tasks: SummedTasks::default(),
            waits,
            queued: QueuedTasks::default(),
            due: Instant::now() + MAX_PERIOD,
        }
    }

    pub fn add_to<'a>(&'a self, wakeups: &mut Wakeups<'a>) {
        wakeups
            .descriptors
            .push(self.hooks.drain_requests.descriptor());
        wakeups.no_later_than(self.due);
    }

    pub fn is_due(&self) -> bool {
        self.hooks.drain_requests.has_record() || Instant::now() >= self.due
    }

    /// Flushes every CPU, and takes what is complete then. A CPU that fails is marked as stopped.
    pub fn run(&mut self, cpus: &mut [CpuCounters], table: &mut TaskTable) {
        self.flush(cpus);
        self.take_flushed(cpus, table);
    }

    /// The same, and reads the counters' times. Both interrupt each CPU, and one that is idle has to
    /// wake only once if they come together.
    pub fn end_interval(&mut self, cpus: &mut [CpuCounters], table: &mut TaskTable) {
        self.flush(cpus);
        cpus.iter_mut().for_each(CpuCounters::read_times);
        self.take_flushed(cpus, table);
    }

    fn flush(&mut self, cpus: &mut [CpuCounters]) {
        self.hooks.drain_requests.clear();
        self.due = Instant::now() + MAX_PERIOD;
        self.epoch = self.epoch.wrapping_add(1);
        for cpu in cpus.iter_mut() {
            let flushed = self.hooks.flush.run(&[self.epoch.into()], Some(cpu.cpu.id));
            cpu.is_stopped |= flushed.is_err();
        }
    }

    fn take_flushed(&mut self, cpus: &mut [CpuCounters], table: &mut TaskTable) {
        for (cpu, totals) in cpus.iter_mut().zip(&mut self.latest) {
            cpu.is_stopped |= self.hooks.flushed.get(&cpu.cpu.id, totals).is_err();
        }
        if self.read_maps(table).is_err() {
            cpus.iter_mut().for_each(|cpu| cpu.is_stopped = true);
        }
    }

    pub fn times_waits(&self) -> bool {
        self.hooks.times_waits
    }

    fn read_maps(&mut self, table: &mut TaskTable) -> Result<(), Errno> {
        let now = self.now();
        if self.times_waits() {
            let hooks = &self.hooks;
            (hooks.waits)
                .retain(|key, raw| self.waits.update(key, &hooks.as_of(key, *raw, now), now))?;
        }
        self.queued.found.clear();
        self.hooks.queued.retain(|key, wait| {
            let (pid, tid) = (key.pid, key.tid);
            self.queued.found.insert(TaskIds { pid, tid }, *wait);
            false
        })?;
        self.hooks.tasks.retain(|key, entry| {
            if key.epoch != self.epoch {
                self.tasks.add(key, entry, self.counters);
            }
            key.epoch == self.epoch
        })?;
        if table.has_cgroups() {
            self.hooks.new_cgroups.retain(|id, path| {
                // It is empty for a moment, while the hook fills it in.
                let path = unpadded(path);
                if !path.is_empty() {
                    table.add_cgroup(*id, path);
                }
                path.is_empty()
            })?;
        }
        Ok(())
    }

    /// When the last CPU was flushed.
    fn now(&self) -> u64 {
        latest_moment(&self.latest)
    }

    /// Ends the tick at the latest drain. Returns how each CPU's totals have changed in it.
    pub fn finish_tick(&mut self) -> (TickSpan, Vec<CpuSums>) {
        let tick = TickSpan {
            end: self.now(),
            length: self.now().saturating_sub(latest_moment(&self.began)),
        };
        let totals = self.began.iter().zip(&self.latest);
        let sums = totals.map(|(began, latest)| CpuSums::between(began, latest, self.counters));
        let sums = sums.collect();
        self.began.copy_from_slice(&self.latest);
        (tick, sums)
    }
}

fn latest_moment(cpus: &[CpuTotals]) -> u64 {
    cpus.iter().map(|it| it.reading.time).max().unwrap_or(0)
}
