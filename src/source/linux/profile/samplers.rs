//! Opens each event for sampling on its own.
//!
//! A leader that read its group at each sample would give every function the same ratios. And each
//! event has a ring buffer of its own on each CPU, since Linux 6.12 can give a sample another's id.

use std::{
    collections::BTreeMap,
    os::fd::{AsRawFd, BorrowedFd},
    sync::Arc,
    time::Duration,
};

use perf_event::Sampler;
use perf_event_open_sys::ioctls;
use rustix::io::Errno;

use super::{
    records::RawRecord,
    settings::{SampleSettings, happens_only_in_kernel, open_ring, rates},
};
use crate::{
    machine::PmuKind,
    plan::software,
    problem::{Problem, ProfileProblem},
    registry::Encoding,
    source::{
        Profile, ProfileDemand, SampleDetail, SampledEvent,
        linux::{
            clock,
            host::Host,
            open::{OpenPlan, errors},
            perf::{
                Attach, CounterGroup, Group, descriptor,
                ring::{checked, copy_words},
            },
            procfs::{ProcessTree, Procfs, TaskIds},
        },
    },
    value::Absence,
};

/// The most events that are opened on threads.
const MAX_DESCRIPTORS: usize = 4096;
/// So many new tasks in a tick distort the samples of events on threads.
const MIN_BIRTHS_FOR_NOTICE: u64 = 5;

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
    /// As it was demanded.
    pub are_kernel_names_optional: bool,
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
    /// For each process whose samples are kept, the ancestor that was first known.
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

impl Samplers {
    /// `only` are the keys of the events to sample beside the clock, unless all are.
    pub fn open(
        plan: &OpenPlan,
        tasks: SampledTasks,
        demand: ProfileDemand,
        only: Option<&[Arc<str>]>,
    ) -> Self {
        let detail = demand.detail;
        let mut samplers = Self {
            are_kernel_names_optional: demand.are_kernel_names_optional,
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
                && only.is_none_or(|keys| keys.contains(&event.key))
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

    /// Each is readable once its ring buffer is half full.
    pub fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        self.streams.iter().map(|it| descriptor(&it.ring)).collect()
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
        let is_uneven = has_many_births && !self.is_on_cpus();
        for (applies, problem) in [
            (is_uneven, ProfileProblem::BriefTasks),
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
        if matches!(self.tasks, SampledTasks::Watched { .. }) && self.is_on_cpus() {
            // The record of a fork may have been lost.
            self.covered.extend(ran.iter().map(|pid| (*pid, *pid)));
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
            is_uneven,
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
