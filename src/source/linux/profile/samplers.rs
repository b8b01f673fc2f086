//! Opens each event for sampling on its own.
//!
//! A leader that read its group at each sample would give every function the same ratios. And each
//! event has a ring buffer of its own on each CPU, since Linux 6.12 can give a sample another's id.

use std::{collections::BTreeMap, os::fd::AsRawFd, time::Duration};

use perf_event::{Builder, Clock, Counter, SampleFlag, Sampler};
use perf_event_open_sys::ioctls;
use rustix::io::Errno;

use super::records::RawRecord;
use crate::{
    machine::PmuKind,
    plan::software,
    problem::{Problem, ProfileProblem},
    registry::{Encoding, Mode},
    source::{
        Profile, SampleDetail, SampledEvent,
        linux::{
            clock,
            host::Host,
            open::{OpenPlan, errors},
            perf::{
                Attach, CounterGroup, Group,
                ring::{checked, copy_words},
            },
            procfs::{ProcessTree, Procfs, TaskIds},
            roots::parsed,
        },
    },
    symbols::USER_REGISTERS,
    value::Absence,
};

/// Samples a second on one busy CPU: of the clock, of all other events together, and of one of them.
/// None is a round number, with which a program's own period could fall into step.
const CLOCK_RATE: u64 = 251;
const RATE_OF_EVENTS: u64 = 2999;
const MAX_RATE: u64 = 1499;
/// The same for each event where samples have stacks, and for all CPUs together.
const RATE_WITH_STACKS: u64 = 199;
const MAX_RATE_OF_MACHINE: u64 = 32_000;
const MIN_RATE: u64 = 19;

/// How much of a user stack is copied.
const STACK_BYTES: u32 = 16 << 10;
/// The most events that are opened on threads.
const MAX_DESCRIPTORS: usize = 4096;
/// So many new tasks in a tick distort the samples of events on threads.
const MIN_BIRTHS_FOR_NOTICE: u64 = 5;
const MIN_RING_BYTES: usize = 32 << 10;

/// Whose samples are wanted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum SampledTasks {
    Any,
    One(u32),
    /// These processes and their descendants.
    Watched {
        pids: Vec<u32>,
        from_exec: bool,
    },
}

/// Every event that is sampled, with its ring buffers.
pub(super) struct Samplers {
    host: Host,
    tasks: SampledTasks,
    detail: SampleDetail,
    events: Vec<SampledEvent>,
    /// Why some event has no samples.
    refusals: Vec<Problem>,
    /// For each event, whether its samples are put down to the user code that entered the kernel.
    is_caused_by_caller: Vec<bool>,
    streams: Vec<SampleStream>,
    /// The events on CPUs. It is empty if they are on threads.
    on_cpus: Vec<Group>,
    /// The events on threads, by their process. Its descendants' last only as long as these.
    on_threads: BTreeMap<u32, Vec<Group>>,
    /// For each process that is sampled, the one whose events it has inherited.
    covered: BTreeMap<u32, u32>,
    /// Some process that this user may sample has got no events.
    is_out_of_descriptors: bool,
    lacks_some: bool,
    /// The threads and processes that have begun in this tick.
    births: u64,
}

/// One encoding on one CPU.
struct SampleStream {
    event: usize,
    cpu: u32,
    settings: SampleSettings,
    /// It is mapped from an event that never counts, and so outlives any task.
    ring: Sampler,
}

/// What an event is opened with.
#[derive(Clone, Debug)]
struct SampleSettings {
    encoding: Encoding,
    rate: u64,
    precision: u64,
    has_stack: bool,
    /// It also reports mappings, execs and forks.
    tracks_tasks: bool,
}

impl Samplers {
    pub fn open(plan: &OpenPlan, tasks: SampledTasks, detail: SampleDetail) -> Self {
        let mut samplers = Self {
            host: plan.host.clone(),
            tasks,
            detail,
            events: Vec::new(),
            refusals: Vec::new(),
            is_caused_by_caller: Vec::new(),
            streams: Vec::new(),
            on_cpus: Vec::new(),
            on_threads: BTreeMap::new(),
            covered: BTreeMap::new(),
            is_out_of_descriptors: false,
            lacks_some: false,
            births: 0,
        };
        let clock = [Encoding::software(software::CPU_CLOCK)];
        let mut wanted = vec![("cpu-clock".into(), &clock[..])];
        for event in plan.resolver.mappings.iter().map(|it| &it.event) {
            let encodings = event.encodings();
            if !encodings.iter().all(software::is_clock)
                && !event.is_per_package()
                && !event.is_gauge()
            {
                wanted.push((event.key.clone(), encodings));
            }
        }
        let rates = rates(&plan.host, wanted.len(), plan.cpus.len(), detail);
        for (key, encodings) in wanted {
            let rate = rates[samplers.events.len().min(1)];
            let mut event = SampledEvent {
                key,
                absence: None,
                is_user_only: false,
            };
            let streams = samplers.streams.len();
            if let Err(problem) = samplers.add_streams(&mut event, encodings, &plan.cpus, rate) {
                samplers.streams.truncate(streams);
                event.absence = Some(problem.absence());
                samplers.refusals.push(Problem::Unsampled {
                    event: event.key.to_string(),
                    problem: Box::new(problem),
                });
            }
            samplers.events.push(event);
            (samplers.is_caused_by_caller).push(encodings.iter().any(happens_only_in_kernel));
        }
        samplers.attach();
        samplers
    }

    fn add_streams(
        &mut self,
        event: &mut SampledEvent,
        encodings: &[Encoding],
        cpus: &[u32],
        rate: u64,
    ) -> Result<(), Problem> {
        for encoding in encodings {
            let pmu = self
                .host
                .machine
                .core_pmus()
                .find(|it| it.name == encoding.pmu);
            let of_pmu = pmu.and_then(|it| it.cpus.clone());
            let mut cpus = cpus.to_vec();
            cpus.retain(|cpu| of_pmu.as_ref().is_none_or(|it| it.contains(*cpu)));
            let Some(&first) = cpus.first() else {
                continue;
            };
            let settings = SampleSettings {
                encoding: encoding.clone(),
                rate,
                precision: if encoding.kind == PmuKind::Core { 3 } else { 0 },
                has_stack: self.detail > SampleDetail::Function,
                tracks_tasks: self.events.len() == Profile::CLOCK,
            };
            let settings = settings.accepted(first).map_err(|errno| match errno {
                Errno::INVAL | Errno::OPNOTSUPP => Problem::Profile(ProfileProblem::CannotSample),
                _ => errors::explain(&self.host, encoding, Attach::CallingThread, errno),
            })?;
            event.is_user_only |= settings.encoding.mode != encoding.mode;
            self.host.calls.reserve_descriptors(2 * cpus.len());
            for cpu in cpus {
                self.streams.push(SampleStream {
                    event: self.events.len(),
                    cpu,
                    ring: open_ring(cpu, settings.ring_bytes(self.drain_period()))?,
                    settings: settings.clone(),
                });
            }
        }
        Ok(())
    }

    /// Prefers events on CPUs. A new thread's own begin with a fresh period, so that one that lives
    /// briefly gets no sample of the clock, and too many of its first events.
    fn attach(&mut self) {
        let procfs = Procfs::new(&self.host.roots);
        let (mut pids, from_exec) = match &self.tasks {
            SampledTasks::Any => (Vec::new(), false),
            SampledTasks::One(pid) => (vec![*pid], false),
            SampledTasks::Watched {
                pids,
                from_exec: true,
            } => (pids.clone(), true),
            SampledTasks::Watched { pids, .. } => {
                let mut tree = ProcessTree::of(pids.iter().copied());
                tree.refresh(&procfs);
                (tree.members().iter().copied().collect(), false)
            }
        };
        let is_any = self.tasks == SampledTasks::Any;
        let opened = (self.streams.iter()).map(|it| it.open(Attach::Cpu(it.cpu)));
        self.on_cpus = opened.collect::<Result<_, _>>().unwrap_or_default();
        if self.is_on_cpus() {
            self.covered.extend(pids.iter().map(|pid| (*pid, *pid)));
            return;
        }
        if is_any {
            pids = procfs.pids();
            pids.reverse();
        }
        self.cover(&pids, from_exec);
    }

    /// Opens events on the threads of those of these processes that have none, if this user may.
    fn cover(&mut self, pids: &[u32], from_exec: bool) {
        let procfs = Procfs::new(&self.host.roots);
        let access = &self.host.machine.access;
        let is_any = self.tasks == SampledTasks::Any;
        for &pid in pids {
            if self.covered.contains_key(&pid) || (is_any && procfs.uid(pid) != Some(access.uid)) {
                continue;
            }
            match self.open_on_threads(procfs.threads(pid).collect(), from_exec) {
                Ok(groups) => {
                    self.on_threads.insert(pid, groups);
                    self.covered.insert(pid, pid);
                }
                Err(errno) => {
                    self.lacks_some = true;
                    self.is_out_of_descriptors |= errno == Errno::MFILE;
                }
            }
        }
    }

    fn open_on_threads(&self, threads: Vec<TaskIds>, from_exec: bool) -> Result<Vec<Group>, Errno> {
        let wanted = threads.len() * self.streams.len();
        let open: usize = self.on_threads.values().map(Vec::len).sum();
        if open + wanted > MAX_DESCRIPTORS || self.host.calls.reserve_descriptors(wanted) < wanted {
            return Err(Errno::MFILE);
        }
        let mut groups = Vec::new();
        for TaskIds { tid, .. } in threads {
            for stream in &self.streams {
                let inherit = true;
                match stream.open(Attach::Task {
                    tid,
                    inherit,
                    from_exec,
                }) {
                    Ok(group) => groups.push(group),
                    Err(Errno::SRCH) => break,
                    Err(errno) => return Err(errno),
                }
            }
        }
        Ok(groups)
    }

    pub fn is_on_cpus(&self) -> bool {
        !self.on_cpus.is_empty()
    }

    pub fn detail(&self) -> SampleDetail {
        self.detail
    }

    pub fn is_caused_by_caller(&self, event: usize) -> bool {
        self.is_caused_by_caller[event]
    }

    pub fn wants(&self, pid: u32) -> bool {
        match self.tasks {
            SampledTasks::One(only) => pid == only,
            SampledTasks::Watched { .. } if self.is_on_cpus() => self.covered.contains_key(&pid),
            // The idle task has no functions worth a row.
            SampledTasks::Any | SampledTasks::Watched { .. } => pid != 0,
        }
    }

    /// How often the ring buffers have to be drained.
    pub fn drain_period(&self) -> Duration {
        match self.detail {
            SampleDetail::Function => Duration::from_millis(250),
            SampleDetail::Callers | SampleDetail::Line => Duration::from_millis(40),
        }
    }

    pub fn drain(&mut self, records: &mut Vec<RawRecord>) {
        for stream in &mut self.streams {
            while let Some(record) = stream.ring.next_record() {
                let mut words = Vec::with_capacity(record.len() / 8);
                copy_words(record.data(), &mut words);
                records.push(RawRecord {
                    kind: record.ty(),
                    misc: record.misc(),
                    words,
                    event: stream.event,
                    cpu: stream.cpu,
                    has_stack: stream.settings.has_stack,
                });
            }
        }
    }

    pub fn note_fork(&mut self, child: u32, parent: u32) {
        self.births += 1;
        if let Some(&root) = self.covered.get(&parent) {
            self.covered.insert(child, root);
        }
    }

    /// Describes the tick that ends, in which these processes ran, and covers them from now on.
    pub fn finish_tick(&mut self, ran: &[u32], problems: &mut Vec<Problem>) -> Profile {
        let covered = match &self.tasks {
            SampledTasks::One(pid) if self.is_on_cpus() || !self.lacks_some => Some(vec![*pid]),
            _ if self.is_on_cpus() => None,
            SampledTasks::Watched { .. } if !self.lacks_some => None,
            _ => Some(self.covered.keys().copied().collect()),
        };
        problems.extend_from_slice(&self.refusals);
        let clock = &self.events[Profile::CLOCK];
        let has_many_births = std::mem::take(&mut self.births) >= MIN_BIRTHS_FOR_NOTICE;
        for (applies, problem) in [
            (
                has_many_births && !self.is_on_cpus(),
                ProfileProblem::BriefTasks,
            ),
            (self.is_out_of_descriptors, ProfileProblem::TooManyThreads),
            (clock.is_user_only, ProfileProblem::UserOnly),
            (
                self.lacks_some && !self.is_out_of_descriptors,
                ProfileProblem::ForeignTasks,
            ),
            (
                self.tasks == SampledTasks::Any && !self.is_on_cpus(),
                ProfileProblem::ForeignTasks,
            ),
        ] {
            let problem = Problem::Profile(problem);
            if applies && clock.absence.is_none() && !problems.contains(&problem) {
                problems.push(problem);
            }
        }
        let mut events = self.events.clone();
        if covered.as_ref().is_some_and(Vec::is_empty) && self.lacks_some {
            for event in &mut events {
                event.absence.get_or_insert(Absence::PermissionDenied);
            }
        }
        self.covered
            .retain(|pid, _| clock::process_runtime(*pid).is_some());
        if self.tasks == SampledTasks::Any && !self.is_on_cpus() {
            let roots = rustc_hash::FxHashSet::from_iter(self.covered.values());
            self.on_threads.retain(|pid, _| roots.contains(pid));
            self.cover(ran, false);
        }
        Profile {
            events,
            stacks: Vec::new(),
            covered,
            only: if let SampledTasks::One(pid) = self.tasks {
                Some(pid)
            } else {
                None
            },
            detail: self.detail,
        }
    }
}

impl SampleStream {
    /// Opens and starts its event on a thread or on its CPU.
    fn open(&self, attach: Attach) -> Result<Group, Errno> {
        let mut group = self.settings.open(attach, self.cpu)?;
        for event in group.descriptors() {
            // SAFETY: the request takes a descriptor by value, and both are open perf events.
            checked(unsafe { ioctls::SET_OUTPUT(event, self.ring.as_raw_fd()) })?;
        }
        if !matches!(
            attach,
            Attach::Task {
                from_exec: true,
                ..
            }
        ) {
            group.enable().map_err(|_| Errno::IO)?;
        }
        Ok(group)
    }
}

impl SampleSettings {
    /// These settings, with as much precision and as many modes as the kernel allows.
    fn accepted(mut self, cpu: u32) -> Result<Self, Errno> {
        loop {
            let may_fall_back =
                self.encoding.mode == Mode::Both && !happens_only_in_kernel(&self.encoding);
            match self.open(Attach::CallingThread, cpu) {
                Ok(_) => return Ok(self),
                Err(Errno::ACCESS | Errno::PERM) if may_fall_back => {
                    self.encoding.mode = Mode::User
                }
                Err(_) if self.precision > 0 => self.precision -= 1,
                Err(errno) => return Err(errno),
            }
        }
    }

    fn open(&self, attach: Attach, cpu: u32) -> Result<Group, Errno> {
        let group = Group::open(&[&self.encoding], attach, |_, builder| {
            on_cpu(builder, cpu);
            // The kernel adapts the period to the rate, and each sample says what it was.
            builder
                .sample(SampleFlag::IP | SampleFlag::TID | SampleFlag::TIME | SampleFlag::PERIOD);
            builder.sample_frequency(self.rate).sample_id_all(true);
            builder.attrs_mut().set_precise_ip(self.precision);
            if USER_REGISTERS != 0 {
                builder
                    .sample(SampleFlag::REGS_USER)
                    .sample_regs_user(USER_REGISTERS);
            }
            if self.has_stack {
                builder
                    .sample(SampleFlag::CALLCHAIN)
                    .exclude_callchain_user(true);
            }
            if self.has_stack && USER_REGISTERS != 0 {
                builder
                    .sample(SampleFlag::STACK_USER)
                    .sample_stack_user(STACK_BYTES);
            }
            if self.tracks_tasks {
                builder
                    .mmap(true)
                    .mmap2(true)
                    .comm(true)
                    .comm_exec(true)
                    .task(true);
                builder.exclude_idle(true);
            }
        });
        group.map_err(|error| error.errno)
    }

    /// Room for the samples of several drains, and for a burst of mappings.
    fn ring_bytes(&self, drain_period: Duration) -> usize {
        let each = if self.has_stack {
            STACK_BYTES + 512
        } else {
            80
        };
        let bytes =
            (self.rate as f64 * drain_period.as_secs_f64() * 4.0 * f64::from(each)) as usize;
        let least = if self.tracks_tasks {
            4 * MIN_RING_BYTES
        } else {
            2 * MIN_RING_BYTES
        };
        bytes.next_power_of_two().max(least)
    }
}

/// The samples a second of the clock, and of each other event.
fn rates(host: &Host, events: usize, cpus: usize, detail: SampleDetail) -> [u64; 2] {
    let others = events.saturating_sub(1).max(1) as u64;
    let mut rates = [CLOCK_RATE, (RATE_OF_EVENTS / others).min(MAX_RATE)];
    let mut of_machine = MAX_RATE_OF_MACHINE;
    if detail > SampleDetail::Function {
        (rates, of_machine) = ([RATE_WITH_STACKS; 2], MAX_RATE_OF_MACHINE / 8);
    }
    let allowed = parsed(
        host.roots
            .proc
            .join("sys/kernel/perf_event_max_sample_rate"),
    );
    let share = (of_machine / (events * cpus).max(1) as u64).max(MIN_RATE) | 1;
    rates.map(|rate| rate.min(share).min(allowed.unwrap_or(MAX_RATE)))
}

/// Whether all of an event's samples would name the same place in the kernel.
fn happens_only_in_kernel(encoding: &Encoding) -> bool {
    let events = [
        software::CONTEXT_SWITCHES,
        software::MIGRATIONS,
        software::CGROUP_SWITCHES,
    ];
    encoding.type_id == Encoding::TYPE_TRACEPOINT
        || events.iter().any(|it| software::is(encoding, *it))
}

/// An event and its ring buffer must have the same CPU and clock.
fn on_cpu(builder: &mut Builder<'_>, cpu: u32) {
    builder.one_cpu(cpu as usize).clockid(Clock::MONOTONIC_RAW);
}

/// A ring buffer of so many bytes, or of fewer if no more may be locked.
fn open_ring(cpu: u32, mut bytes: usize) -> Result<Sampler, Problem> {
    let dummy = Encoding {
        mode: Mode::User,
        ..Encoding::software(software::DUMMY)
    };
    while bytes >= MIN_RING_BYTES {
        let group = Group::open(&[&dummy], Attach::CallingThread, |_, builder| {
            on_cpu(builder, cpu)
        });
        let counter: Counter = group
            .map_err(|it| Problem::SamplingRefused(it.errno))?
            .into_leader();
        if let Ok(ring) = counter.sampled(bytes) {
            return Ok(ring);
        }
        bytes /= 2;
    }
    Err(Problem::OutOfLockedMemory)
}
