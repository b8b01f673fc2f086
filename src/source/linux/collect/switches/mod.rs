//! Every task on the machine, with descriptors that grow only with the CPUs: each CPU's counters
//! are sampled, with `PERF_SAMPLE_READ`, whenever a task leaves it.

mod attribution;
mod cpu;
mod rotation;
mod rows;

use std::{
    cmp::Reverse,
    collections::BinaryHeap,
    thread,
    time::{Duration, Instant},
};

use rustix::io::Errno;

use self::{cpu::SampledCpu, rotation::Rotation, rows::CpuInput};
use super::{
    collector::{Collected, ReopenReason, Serviced, TickCollector},
    cpu::CpuCollector,
    dither::Dither,
};
use crate::{
    plan::GroupKind,
    problem::{Problem, Uncovered},
    source::{
        CountedEvent, Demand, UnattributedOwner,
        linux::{
            clock,
            open::OpenPlan,
            perf::ring::RingOptions,
            roots::{Roots, parsed},
            tasks::{SEED_BUDGET, TaskTable},
            wakeups::Wakeups,
        },
    },
    value::{Absence, Value},
};

/// The memory that all ring buffers share, within the two limits for each that follow.
const ALL_RINGS_BYTES: usize = 32 << 20;
const MAX_RING_BYTES: usize = 1 << 20;
const MIN_PREFERRED_RING_BYTES: usize = 256 << 10;
/// Below this a ring buffer would overflow at any real load.
const MIN_RING_BYTES: usize = 16 << 10;
/// The one-shot clock samples within microseconds, unless a hypervisor has preempted its CPU.
const ONESHOT_TIMEOUT: Duration = Duration::from_millis(50);
/// The most checkpoints a second, which is several in each of the kernel's multiplexing intervals.
const MAX_CHECKPOINT_RATE: u64 = 2000;

/// The collector of the process table.
pub(super) struct SwitchCollector {
    cpus: Vec<SampledCpu>,
    /// The CPUs' accounting, and the groups that cannot be sampled.
    unsampled: CpuCollector,
    tasks: TaskTable,
    with_idle_tasks: bool,
    is_sharing: bool,
    /// None unless hardware events are multiplexed.
    rotation: Option<Rotation>,
    dither: Dither,
    lost_records: u64,
}

impl SwitchCollector {
    /// `is_sharing` says that another program uses the hardware counters. Hardware events then stay
    /// out of group 0, which the kernel would otherwise multiplex along with them.
    pub fn open(plan: &OpenPlan, demand: &Demand, is_sharing: bool) -> Result<Self, Problem> {
        let cpus = open_cpus(plan, demand.cgroups, is_sharing).map_err(cannot_sample)?;
        let mut tasks = TaskTable::for_samples(&plan.host.roots, demand.cgroups);
        let budget = if demand.idle_tasks {
            Duration::MAX
        } else {
            SEED_BUDGET
        };
        tasks.seed_from_proc(plan.resolver.proc_fields(), budget);
        let groups = cpus.iter().map(SampledCpu::hardware_groups).max();
        Ok(Self {
            rotation: Rotation::among(groups.unwrap_or(0)),
            cpus,
            unsampled: CpuCollector::open(plan, Some(GroupKind::Standalone)),
            tasks,
            with_idle_tasks: demand.idle_tasks,
            is_sharing,
            dither: Dither::new(),
            lost_records: 0,
        })
    }

    /// Applies every record up to now. Names and births must be applied in the order in which they
    /// happened, whichever CPU saw them, so the ring buffers are merged by time.
    fn drain(&mut self) {
        let now = clock::raw();
        let mut oldest = BinaryHeap::new();
        for (index, cpu) in self.cpus.iter_mut().enumerate() {
            if let Some(time) = cpu.ring.peek().filter(|time| *time <= now) {
                oldest.push(Reverse((time, index)));
            }
        }
        while let Some(Reverse((_, index))) = oldest.pop() {
            let until = oldest.peek().map_or(now, |Reverse((time, _))| *time);
            let cpu = &mut self.cpus[index];
            while cpu.ring.peek().is_some_and(|time| time <= until) {
                self.lost_records += cpu.apply_record(&mut self.tasks);
            }
            if let Some(time) = cpu.ring.peek().filter(|time| *time <= now) {
                oldest.push(Reverse((time, index)));
            }
        }
    }

    /// Ends the tick on every CPU, and finds out who was running at that moment.
    fn end_tick(&mut self) {
        self.cpus.iter_mut().for_each(SampledCpu::read_groups);
        self.drain();
        self.cpus.iter_mut().for_each(SampledCpu::name_current_task);
        let armed = Instant::now();
        let mut pause = Duration::from_micros(100);
        while self.cpus.iter().any(SampledCpu::awaits_sample) && armed.elapsed() < ONESHOT_TIMEOUT {
            thread::sleep(pause);
            pause *= 2;
            self.drain();
        }
    }
}

impl TickCollector for SwitchCollector {
    fn start(&mut self, plan: &OpenPlan) {
        self.unsampled.start(plan);
        self.cpus.iter_mut().for_each(SampledCpu::start);
        if let Some(rotation) = &mut self.rotation {
            rotation.begin_slice(Duration::ZERO);
        }
    }

    fn collect(&mut self, plan: &OpenPlan) -> Collected {
        self.end_tick();
        let inputs: Vec<CpuInput<'_>> = (self.cpus.iter_mut())
            .zip(self.unsampled.read_deltas(plan))
            .map(|(cpu, unsampled)| CpuInput {
                tick: cpu.finish_tick(plan.machine().access.pid_namespace),
                groups: &cpu.groups,
                is_sharing: self.is_sharing,
                unsampled,
            })
            .collect();
        let ran = rows::tasks_that_ran(&inputs);
        let mut collected = rows::collect(plan, &inputs, &ran, &mut self.tasks);
        if self.lost_records > 0 {
            let lost = std::mem::take(&mut self.lost_records);
            collected.unattributed = UnattributedOwner::AnyTask;
            collected.warnings.insert(0, Problem::LostSamples(lost));
            self.tasks.resync_after_loss(|key| ran.contains_key(&key));
            if self.with_idle_tasks {
                (self.tasks).seed_from_proc(plan.resolver.proc_fields(), Duration::MAX);
            }
        }
        if self.with_idle_tasks {
            collected.add_idle(plan, self.tasks.idle_threads(|key| ran.contains_key(&key)));
        }
        self.tasks.next_tick();
        if !self.with_idle_tasks {
            self.tasks.evict_idle(false);
        }
        if self.unsampled.reopen == Some(ReopenReason::CpusChanged)
            || self.cpus.iter().any(|cpu| cpu.is_stopped)
        {
            collected.reopen = Some(ReopenReason::CpusChanged);
        }
        collected
    }

    fn wakeups(&self, interval: Duration) -> Wakeups<'_> {
        let mut wakeups = Wakeups {
            descriptors: self.cpus.iter().map(|cpu| cpu.ring.descriptor()).collect(),
            deadline: self.rotation.as_ref().map(|it| it.slice_ends(interval)),
        };
        self.dither.add_to(&mut wakeups, &self.cpus);
        wakeups
    }

    fn service(&mut self, interval: Duration) -> Serviced {
        let now = Instant::now();
        if let Some(rotation) = &mut self.rotation
            && rotation.slice_ends(interval) <= now
        {
            self.cpus.iter_mut().for_each(SampledCpu::rotate);
            rotation.begin_slice(now.elapsed());
        }
        self.dither.service(&mut self.cpus);
        self.drain();
        Serviced::Continue
    }
}

/// Gives the events of standalone groups the reason why they have counts for CPUs and none for tasks.
pub(super) fn explain_unsampled(plan: &OpenPlan, events: &mut [CountedEvent]) {
    let standalone = (plan.layout.groups.iter()).filter(|it| it.kind == GroupKind::Standalone);
    let counters: Vec<_> = standalone.flat_map(|group| &group.members).collect();
    for (counted, mapping) in events.iter_mut().zip(&plan.resolver.mappings) {
        if mapping.parts.iter().any(|(id, _)| counters.contains(&id)) {
            counted.idle_value = Value::Absent(Absence::Unsupported);
            counted.problem = Some(Problem::CannotBeSampled);
        }
    }
}

/// Opens every CPU, and does with less where the kernel refuses.
fn open_cpus(
    plan: &OpenPlan,
    with_cgroup: bool,
    is_sharing: bool,
) -> Result<Vec<SampledCpu>, Errno> {
    // Each group can add a `context-switches` and a clock, and each CPU has the one-shot clock.
    let descriptors_each = plan.layout.counters.len() + 2 * plan.layout.groups.len() + 1;
    (plan.host.calls).reserve_descriptors(plan.cpus.len() * descriptors_each);
    let share = ALL_RINGS_BYTES / plan.cpus.len().max(1);
    let mut options = RingOptions {
        bytes: 1
            << share
                .clamp(MIN_PREFERRED_RING_BYTES, MAX_RING_BYTES)
                .ilog2(),
        with_cgroup,
        checkpoint_period: is_sharing.then(|| checkpoint_period(&plan.host.roots)),
    };
    let mut separate = is_sharing;
    loop {
        let opened = (plan.cpus.iter()).map(|cpu| SampledCpu::open(plan, *cpu, options, separate));
        match opened.collect() {
            // The allowance of locked memory is used up.
            Err(Errno::PERM | Errno::NOMEM) if options.bytes > MIN_RING_BYTES => options.bytes /= 2,
            // Kernels before 5.7 lack `PERF_SAMPLE_CGROUP`.
            Err(Errno::INVAL) if options.with_cgroup => options.with_cgroup = false,
            Err(Errno::INVAL) if !separate => separate = true,
            outcome => return outcome,
        }
    }
}

/// The nanoseconds between checkpoints, at a rate that the kernel will not throttle.
fn checkpoint_period(roots: &Roots) -> u64 {
    let rate = match parsed::<u64>(roots.proc.join("sys/kernel/perf_event_max_sample_rate")) {
        Some(allowed) => (allowed / 4).clamp(1, MAX_CHECKPOINT_RATE),
        None => MAX_CHECKPOINT_RATE,
    };
    1_000_000_000 / rate
}

fn cannot_sample(errno: Errno) -> Problem {
    match errno {
        Errno::MFILE | Errno::NFILE => Problem::OutOfDescriptors(Uncovered::Cpus),
        Errno::PERM | Errno::NOMEM => Problem::OutOfLockedMemory,
        _ => Problem::SamplingRefused(errno),
    }
}
