//! Who had the CPUs for which a row waited.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    registry::KernelStat,
    source::{Owner, TaskCounts, Tick},
};

/// A neighbour is named only if it had this share of the time of them all.
const MIN_SHARE: f64 = 0.1;
const MAX_NAMED: usize = 3;

/// The busy time of other tasks, on the CPUs where a row has waited.
#[derive(Clone, Debug, Default)]
pub(super) struct Neighbours {
    by_label: FxHashMap<Arc<str>, Neighbour>,
    /// The row's own, where it had more threads than CPUs.
    own_seconds: f64,
}

/// The processes of one label.
#[derive(Clone, Copy, Debug)]
struct Neighbour {
    /// None if there are several.
    pid: Option<u32>,
    seconds: f64,
}

/// A thread's id, or that of a process whose threads are not told apart.
fn task_id(owner: &Owner) -> Option<u32> {
    match owner {
        Owner::Thread(thread) => Some(thread.tid),
        owner => Some(owner.process()?.pid),
    }
}

fn busy(task: &TaskCounts) -> f64 {
    task.busy_seconds.number().unwrap_or(0.0)
}

impl Neighbours {
    /// `part` has the row's tasks, and `whole` is the tick that they are from.
    pub fn of(part: &Tick, whole: &Tick) -> Self {
        let all = match &whole.status.neighbours {
            Some(neighbours) => neighbours,
            None => &whole.tasks[..],
        };
        let at = part.index_of(KernelStat::RunWait);
        let has_waited = |task: &&TaskCounts| {
            at.is_some_and(|at| task.counts[at].number() > Some(0.01 * part.seconds * 1e9))
        };
        let own = FxHashSet::from_iter(part.tasks.iter().filter_map(|it| task_id(&it.owner)));
        let is_own = |task: &TaskCounts| task_id(&task.owner).is_some_and(|id| own.contains(&id));
        let waiters = part.tasks.iter().filter(has_waited);
        let mut cpus = FxHashSet::from_iter(waiters.clone().filter_map(|it| it.cpu));
        if cpus.is_empty() {
            cpus.extend(
                all.iter()
                    .filter(|it| is_own(it) && busy(it) > 0.0)
                    .filter_map(|it| it.cpu),
            );
        }
        let mut neighbours = Self::default();
        let room = if cpus.is_empty() {
            part.online_cpus as usize
        } else {
            cpus.len()
        };
        if FxHashSet::from_iter(waiters.map(|it| task_id(&it.owner))).len() > room {
            neighbours.own_seconds = part.tasks.iter().map(busy).sum();
        }
        for task in all.iter().filter(|it| busy(it) > 0.0 && !is_own(it)) {
            if task
                .cpu
                .is_some_and(|cpu| !cpus.is_empty() && !cpus.contains(&cpu))
            {
                continue;
            }
            let (label, pid) = match (&task.owner, task.owner.process()) {
                (_, Some(process)) => (process.label().clone(), Some(process.pid)),
                (Owner::EndedChildren(parent), None) if !own.contains(&parent.pid) => {
                    (format!("{}'s children", parent.label()).into(), None)
                }
                (_, None) => continue,
            };
            neighbours.add_one(
                label,
                Neighbour {
                    pid,
                    seconds: busy(task),
                },
            );
        }
        neighbours
    }

    fn add_one(&mut self, label: Arc<str>, more: Neighbour) {
        let known = self.by_label.entry(label).or_insert(Neighbour {
            seconds: 0.0,
            ..more
        });
        known.seconds += more.seconds;
        known.pid.take_if(|pid| Some(*pid) != more.pid);
    }

    pub fn add(&mut self, other: &Self) {
        self.own_seconds += other.own_seconds;
        for (label, neighbour) in &other.by_label {
            self.add_one(label.clone(), *neighbour);
        }
    }

    /// Counts those with this label as the row's own, since the row now has all of that label.
    pub fn take_as_own(&mut self, label: &str) {
        self.own_seconds += self.by_label.remove(label).map_or(0.0, |it| it.seconds);
    }

    /// The names of those that had most, unless they are too little to account for so long a wait.
    pub fn largest(&self, waited_seconds: f64) -> Vec<String> {
        let mut named = vec![("its own other tasks".to_owned(), self.own_seconds)];
        for (label, Neighbour { pid, seconds }) in &self.by_label {
            named.push((
                pid.map_or_else(|| label.to_string(), |pid| format!("{label} {pid}")),
                *seconds,
            ));
        }
        let all: f64 = named.iter().map(|(_, seconds)| seconds).sum();
        named.retain(|(_, seconds)| *seconds > MIN_SHARE * all.max(waited_seconds));
        named.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        named
            .into_iter()
            .take(MAX_NAMED)
            .map(|(name, _)| name)
            .collect()
    }
}
