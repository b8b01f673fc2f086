//! The thread that drains the samplers' ring buffers, and names what they hold.

use std::{
    io::{self, PipeReader, PipeWriter, Read, Write},
    mem,
    os::fd::AsFd,
    sync::{
        Arc,
        mpsc::{self, Receiver, Sender},
    },
    thread,
    time::{Duration, Instant},
};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    records::{ProfileRecord, RawRecord},
    samplers::Samplers,
    spaces::{AddressSpaces, CodeMapping, MappedCode},
    stacks::StackNamer,
};
use crate::{
    problem::{Problem, ProfileProblem},
    source::{
        CallStack, Profile, SampleWeight,
        linux::{
            clock,
            host::Host,
            procfs::TaskIds,
            wakeups::{self, Wakeups},
        },
    },
};

/// An object whose unnamed code has this share of the clock's samples gets a notice.
const MIN_SHARE_FOR_NOTICE: f64 = 0.1;

/// What the thread is asked to do.
pub(super) enum ProfileRequest {
    /// Take samples from these, in place of any others.
    Sample(Box<Samplers>),
    /// Close the samplers, and then drop this.
    Pause(Sender<()>),
    /// Hand over the samples since the last tick, in which these processes ran.
    FinishTick {
        pids: Vec<u32>,
        reply: Sender<NamedSamples>,
    },
}

/// What samples have in common that are summed.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct SamplePlace {
    pub task: TaskIds,
    pub cpu: u32,
    pub event: usize,
    pub stack: Arc<CallStack>,
}

/// One tick's samples, before they have owners.
pub(super) struct NamedSamples {
    /// It has no stacks yet.
    pub profile: Profile,
    pub stacks: FxHashMap<SamplePlace, SampleWeight>,
    pub problems: Vec<Problem>,
}

struct ProfileWorker {
    namer: StackNamer,
    /// The records that were too new to be put in order at the last drain.
    pending: Vec<RawRecord>,
    /// The stacks of this tick, which its samples share.
    known: FxHashSet<Arc<CallStack>>,
    stacks: FxHashMap<SamplePlace, SampleWeight>,
    lost: u64,
    is_first_tick: bool,
}

/// The way to the thread, which ends when this is dropped.
#[derive(Debug)]
pub(super) struct WorkerHandle {
    requests: Sender<ProfileRequest>,
    /// It gets a byte for each request, since the thread sleeps in `poll`.
    wake: PipeWriter,
}

impl WorkerHandle {
    pub fn spawn(host: Host) -> io::Result<Self> {
        let (requests, received) = mpsc::channel();
        let (woken, wake) = io::pipe()?;
        let thread = thread::Builder::new().name("profile".into());
        thread.spawn(move || run(&host, &received, woken))?;
        Ok(Self { requests, wake })
    }

    /// Says whether the thread has got the request.
    pub fn send(&self, request: ProfileRequest) -> bool {
        self.requests.send(request).is_ok() && (&self.wake).write_all(&[0]).is_ok()
    }
}

fn run(host: &Host, requests: &Receiver<ProfileRequest>, mut woken: PipeReader) -> io::Result<()> {
    let mut worker = ProfileWorker {
        namer: StackNamer::new(&host.roots),
        pending: Vec::new(),
        known: FxHashSet::default(),
        stacks: FxHashMap::default(),
        lost: 0,
        is_first_tick: true,
    };
    let mut samplers: Option<Box<Samplers>> = None;
    loop {
        let wakeups = samplers.as_ref().map(|it| Wakeups {
            descriptors: it.descriptors(),
            deadline: Some(Instant::now() + it.drain_period()),
        });
        let mut request = None;
        if wakeups::wait(&wakeups.unwrap_or_default(), Some(woken.as_fd()))? {
            woken.read_exact(&mut [0])?;
            request = requests.recv().ok();
        }
        match (request, &mut samplers) {
            (Some(ProfileRequest::Sample(new)), _) => {
                worker.restart();
                worker.namer.kernel.are_names_optional = new.are_kernel_names_optional;
                samplers = Some(new);
            }
            (Some(ProfileRequest::Pause(done)), _) => {
                samplers = None;
                drop(done);
            }
            (Some(ProfileRequest::FinishTick { pids, reply }), Some(samplers)) => {
                let _ = reply.send(worker.finish_tick(samplers, &pids));
            }
            (None, Some(samplers)) => worker.drain(samplers),
            (_, None) => {}
        }
    }
}

impl ProfileWorker {
    /// Forgets all that the last samplers have told, since records may have been missed.
    fn restart(&mut self) {
        self.namer.spaces = AddressSpaces::default();
        self.pending.clear();
        self.is_first_tick = true;
        self.stacks.clear();
    }

    fn drain(&mut self, samplers: &mut Samplers) {
        // A later record may depend on one that goes to a ring buffer after that was read.
        let until = clock::raw();
        let mut records = mem::take(&mut self.pending);
        samplers.drain(&mut records);
        records.sort_by_key(RawRecord::time);
        // A time namespace sets the two clocks apart.
        let is_far = records
            .last()
            .is_some_and(|it| it.time() > until + 1_000_000_000);
        if !is_far {
            self.pending = records.split_off(records.partition_point(|it| it.time() <= until));
        }
        self.namer.drain += 1;
        for raw in records {
            if let Some(record) = raw.decode() {
                self.handle(record, &raw, samplers);
            }
        }
    }

    fn handle(&mut self, record: ProfileRecord<'_>, raw: &RawRecord, samplers: &mut Samplers) {
        let spaces = &mut self.namer.spaces;
        match record {
            ProfileRecord::Sample(sample) if samplers.wants(sample.pid) => {
                let from_caller = samplers.is_caused_by_caller(raw.event);
                let stack = self.namer.stack(&sample, samplers.detail(), from_caller);
                let place = SamplePlace {
                    task: sample.task(),
                    cpu: raw.cpu,
                    event: raw.event,
                    stack: self.share(stack),
                };
                *self.stacks.entry(place).or_default() += SampleWeight::of_period(sample.period);
            }
            ProfileRecord::Sample(_) => {}
            ProfileRecord::Mapped { pid, .. } | ProfileRecord::Exec(pid)
                if !samplers.wants(pid) => {}
            ProfileRecord::Mapped {
                pid,
                start,
                length,
                offset,
                inode,
                path,
            } => {
                let addresses = start..start.saturating_add(length);
                let mut mapping = CodeMapping::new(addresses, offset, MappedCode::of(&path, inode));
                let age = Duration::from_nanos(clock::raw().saturating_sub(raw.time()));
                mapping.seen_at -= age.min(Duration::from_secs(10));
                spaces.of(pid).insert(mapping);
            }
            ProfileRecord::Exec(pid) => spaces.exec(pid),
            ProfileRecord::Fork { child, parent } => {
                samplers.note_fork(child, parent);
                if child != parent && samplers.wants(child) {
                    spaces.fork(child, parent);
                }
            }
            ProfileRecord::Lost(records) => {
                // An event's first periods are so short that its first samples stand for next to nothing.
                if raw.event == Profile::CLOCK || !self.is_first_tick {
                    self.lost += records;
                }
                if raw.event == Profile::CLOCK {
                    // Mappings may be among them.
                    spaces.mark_outdated();
                }
            }
        }
    }

    fn share(&mut self, stack: CallStack) -> Arc<CallStack> {
        if let Some(known) = self.known.get(&stack) {
            return known.clone();
        }
        let stack = Arc::new(stack);
        self.known.insert(stack.clone());
        stack
    }

    fn finish_tick(&mut self, samplers: &mut Samplers, ran: &[u32]) -> NamedSamples {
        self.drain(samplers);
        self.known.clear();
        self.namer.spaces.forget_ended();
        let mut problems = self.missing_names();
        self.is_first_tick = false;
        let kept: u64 = self.stacks.values().map(|it| it.samples).sum();
        let has_lost_most = mem::take(&mut self.lost) > kept;
        if has_lost_most {
            problems.push(Problem::Profile(ProfileProblem::Lost));
        }
        let mut profile = samplers.finish_tick(ran, &mut problems);
        profile.is_uneven |= has_lost_most;
        NamedSamples {
            profile,
            stacks: mem::take(&mut self.stacks),
            problems,
        }
    }

    /// Why the objects in which much time has no function lack their names.
    fn missing_names(&mut self) -> Vec<Problem> {
        let (mut all, mut unnamed) = (0, FxHashMap::<&str, u64>::default());
        for (place, weight) in self
            .stacks
            .iter()
            .filter(|(it, _)| it.event == Profile::CLOCK)
        {
            all += weight.samples;
            let function = &place.stack.frames[0];
            if function.name.is_none() && place.task.pid != std::process::id() {
                *unnamed.entry(&function.object).or_default() += weight.samples;
            }
        }
        let mut problems = Vec::new();
        for (object, why) in self.namer.missing.drain() {
            let samples = unnamed.get(&*object).copied().unwrap_or(0);
            if samples >= 5 && samples as f64 >= MIN_SHARE_FOR_NOTICE * all as f64 {
                problems.push(Problem::Profile(ProfileProblem::NoNames(
                    object.to_string(),
                    why,
                )));
            }
        }
        problems
    }
}
