//! Samples of where tasks run, beside whichever collector counts them.
//!
//! | File | Job |
//! |---|---|
//! | `samplers` | Opens each event for sampling on its own, on CPUs or on threads |
//! | `settings` | Chooses an event's rate and precision, and the size of its ring buffer |
//! | `records` | Decodes what their ring buffers hold |
//! | `spaces` | Keeps each process's mappings |
//! | `files`, `objects` | Open other users' files safely, and keep their symbols |
//! | `kernel`, `stacks` | Turn a sample's addresses into functions |
//! | `worker` | Does all that on a thread of its own, so that a slow file delays no counter |

mod files;
mod kernel;
mod objects;
mod records;
mod samplers;
mod settings;
mod spaces;
mod stacks;
mod worker;

use std::{
    sync::{Arc, mpsc},
    time::Duration,
};

use rustc_hash::{FxHashMap, FxHashSet};

use self::{
    samplers::{SampledTasks, Samplers},
    worker::{NamedSamples, ProfileRequest, WorkerHandle},
};
use super::{open::OpenPlan, procfs::TaskIds};
use crate::{
    problem::{Problem, ProfileProblem},
    source::{Demand, Owner, Profile, StackSamples, Target, Tick},
};

/// A tick waits no longer than this for its samples' names.
const NAMING_TIMEOUT: Duration = Duration::from_millis(2500);

/// The handle of the thread that takes samples. Dropping it ends that thread.
#[derive(Debug, Default)]
pub(super) struct Profiler {
    worker: Option<WorkerHandle>,
    /// Whose samples are those of a task that has no row; none if they are not wanted.
    rest: Option<Owner>,
}

impl Profiler {
    /// Frees the hardware counters for the trials of a new plan. The symbols stay.
    pub fn pause(&mut self) {
        let (done, paused) = mpsc::channel();
        if self.send(ProfileRequest::Pause(done)) {
            let _ = paused.recv_timeout(NAMING_TIMEOUT);
        }
    }

    /// Samples the plan's events from now on, if that is demanded. `watched` are the processes
    /// that the target has so far, and `from_exec` says that they have yet to reach their exec.
    pub fn start(
        &mut self,
        plan: &OpenPlan,
        target: &Target,
        demand: &Demand,
        watched: Vec<u32>,
        from_exec: bool,
    ) {
        let Some(profile) = demand.profile else {
            self.worker = None;
            return;
        };
        let tasks = match (profile.only, target) {
            (Some(pid), _) => SampledTasks::One(pid),
            (None, Target::Cpus(_) | Target::Named(_) | Target::CallingThread) => SampledTasks::Any,
            (None, Target::Processes(_) | Target::Child(_)) => SampledTasks::Watched {
                pids: watched,
                from_exec,
            },
        };
        let samplers = Samplers::open(plan, tasks, profile, demand.sampled.as_deref());
        self.rest = match target {
            Target::Cpus(_) => Some(Owner::Unattributed),
            Target::Named(_) => None,
            _ => Some(Owner::ShortLived),
        };
        if self.worker.is_none() {
            self.worker = WorkerHandle::spawn(plan.host.clone()).ok();
        }
        self.send(ProfileRequest::Sample(Box::new(samplers)));
    }

    /// Gives a tick the samples that were taken since the last.
    pub fn add_to(&mut self, tick: &mut Tick) {
        if self.worker.is_none() {
            return;
        }
        let ran = tick
            .tasks
            .iter()
            .filter(|it| it.busy_seconds.number() != Some(0.0));
        let pids = ran.filter_map(|it| Some(it.owner.process()?.pid)).collect();
        let (reply, answer) = mpsc::channel();
        self.send(ProfileRequest::FinishTick { pids, reply });
        match answer.recv_timeout(NAMING_TIMEOUT) {
            Ok(named) => self.join(named, tick),
            Err(_) => (tick.status.warnings).push(Problem::Profile(ProfileProblem::Slow)),
        }
    }

    /// Says whether the thread has got the request.
    fn send(&self, request: ProfileRequest) -> bool {
        self.worker.as_ref().is_some_and(|it| it.send(request))
    }

    /// Gives each sample the owner that its task has in the tick.
    fn join(&self, named: NamedSamples, tick: &mut Tick) {
        let sampled = FxHashSet::from_iter(named.stacks.keys().map(|it| it.task.pid));
        let mut owners = FxHashMap::default();
        for task in &tick.tasks {
            let Some(process) = task.owner.process().filter(|it| sampled.contains(&it.pid)) else {
                continue;
            };
            let pid = process.pid;
            owners.insert(TaskIds { pid, tid: 0 }, Owner::Process(process.clone()));
            if let Owner::Thread(thread) = &task.owner {
                owners.insert(
                    TaskIds {
                        pid,
                        tid: thread.tid,
                    },
                    task.owner.clone(),
                );
            }
        }
        let mut profile = Profile {
            stacks: Vec::with_capacity(named.stacks.len()),
            ..named.profile
        };
        for (place, weight) in named.stacks {
            let of_process = TaskIds {
                tid: 0,
                ..place.task
            };
            let owner = owners.get(&place.task).or_else(|| owners.get(&of_process));
            if let Some(owner) = owner.or(self.rest.as_ref()) {
                profile.stacks.push(StackSamples {
                    owner: owner.clone(),
                    cpu: place.cpu,
                    event: place.event,
                    stack: place.stack,
                    weight,
                });
            }
        }
        tick.profile = Some(Arc::new(profile));
        // They bear on the rows on screen, and so come first.
        tick.status.warnings.splice(..0, named.problems);
    }
}
