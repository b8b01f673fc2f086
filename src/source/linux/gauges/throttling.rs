//! Reads for how long CPU limits have held cgroups back, and estimates each task's part in that.

use std::{path::Path, sync::Arc, time::SystemTime};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    registry::KernelStat,
    source::{
        Owner, Process, TaskCounts, Throttling, Tick,
        linux::{
            procfs::{
                Procfs,
                cgroups::{Membership, Throttles},
            },
            read_schedule::ReadSchedule,
            roots::Roots,
        },
    },
    value::{Absence, Note, Value},
};

/// A task that ran and waited for less of a tick than this has its cgroup not looked up.
const MIN_SHARE_OF_TICK: f64 = 0.002;
/// One that waited for less than this is hardly throttled, and has it looked up only now and then.
const MIN_SHARE_OF_WAITING: f64 = 0.01;

/// A reader of `throttled-time`.
#[derive(Debug)]
pub(super) struct ThrottlingReader {
    procfs: Procfs,
    throttles: Throttles,
    /// Those of the processes that mattered in the last tick, by their ids and starts.
    known: FxHashMap<(u32, SystemTime), KnownCgroup>,
    tick: u64,
}

/// A process's cgroup as of some tick.
#[derive(Debug, Default)]
struct KnownCgroup {
    cgroup: RowCgroup,
    read_in: u64,
    reads: ReadSchedule,
}

/// What a row of a tick has done, in nanoseconds.
#[derive(Clone, Copy, Debug, Default)]
struct CpuDemand {
    busy: f64,
    run_wait: f64,
    cpu: Option<u32>,
    /// Its thread's or process's id. A thread has a row for each CPU that it ran on.
    task: Option<u32>,
}

/// Where a row of a tick ran.
#[derive(Clone, Debug, Default)]
enum RowCgroup {
    In(Arc<str>),
    /// It wanted too little CPU time for a limit to matter.
    Negligible,
    #[default]
    Unknown,
}

impl ThrottlingReader {
    pub fn start(roots: &Roots, sees_all_tasks: bool) -> Self {
        Self {
            procfs: Procfs::new(roots),
            throttles: Throttles::start(roots, sees_all_tasks),
            known: FxHashMap::default(),
            tick: 0,
        }
    }

    pub fn add_to(&mut self, tick: &mut Tick) {
        let Some(at) = tick.index_of(KernelStat::ThrottledTime) else {
            return;
        };
        let run_wait = tick.index_of(KernelStat::RunWait);
        let demands = Vec::from_iter(tick.tasks.iter().map(|it| CpuDemand::of(it, run_wait)));
        let cgroups = self.cgroups_of(tick, &demands, run_wait.is_some());
        tick.throttling = (self.throttles).read_delta(cgroups.iter().filter_map(|it| it.path()));
        let times = times_of_rows(&tick.throttling, &cgroups, &demands, tick.online_cpus);
        for (task, time) in tick.tasks.iter_mut().zip(times) {
            if !matches!(task.owner, Owner::Idle | Owner::Unattributed) {
                task.counts[at] = time;
            }
        }
    }

    /// Each row's cgroup. `has_waits` says whether the rows' waits for a CPU are counted.
    fn cgroups_of(
        &mut self,
        tick: &Tick,
        demands: &[CpuDemand],
        has_waits: bool,
    ) -> Vec<RowCgroup> {
        self.tick += 1;
        let length = tick.seconds * 1e9;
        let mut earlier = std::mem::take(&mut self.known);
        let mut cgroups = Vec::with_capacity(demands.len());
        for (task, demand) in tick.tasks.iter().zip(demands) {
            let matters = demand.busy + demand.run_wait >= MIN_SHARE_OF_TICK * length;
            cgroups.push(match (task.owner.cgroup(), task.owner.process()) {
                (Some(cgroup), _) => RowCgroup::In(cgroup.clone()),
                _ if !matters => RowCgroup::Negligible,
                (None, Some(process)) => {
                    let key = (process.pid, process.started);
                    let known = self.known.entry(key);
                    let known = known.or_insert_with(|| earlier.remove(&key).unwrap_or_default());
                    let may_be_held =
                        !has_waits || demand.run_wait >= MIN_SHARE_OF_WAITING * length;
                    if known.read_in < self.tick && (known.reads.take(self.tick) || may_be_held) {
                        (known.cgroup, known.read_in) = (look_up(&self.procfs, process), self.tick);
                    }
                    known.cgroup.clone()
                }
                (None, None) => RowCgroup::Unknown,
            });
        }
        cgroups
    }
}

/// A process that has ended is taken to have run where its parent does.
fn look_up(procfs: &Procfs, process: &Process) -> RowCgroup {
    let of = |pid| Membership::of(procfs, pid, || Some(pid));
    match of(process.pid).or_else(|| of(process.invocation.ppid?)) {
        Some(membership) => RowCgroup::In(membership.shown),
        None => RowCgroup::Unknown,
    }
}

impl CpuDemand {
    fn of(task: &TaskCounts, run_wait: Option<usize>) -> Self {
        let run_wait = run_wait.and_then(|at| task.counts[at].number());
        Self {
            busy: task.busy_seconds.number().unwrap_or(0.0) * 1e9,
            run_wait: run_wait.unwrap_or(0.0),
            cpu: task.cpu,
            task: match &task.owner {
                Owner::Thread(thread) => Some(thread.tid),
                owner => owner.process().map(|it| it.pid),
            },
        }
    }
}

impl RowCgroup {
    fn path(&self) -> Option<&str> {
        match self {
            Self::In(path) => Some(path),
            Self::Negligible | Self::Unknown => None,
        }
    }
}

/// Each row's `throttled-time`, which is the most that any limit above it gives.
fn times_of_rows(
    limits: &[Throttling],
    cgroups: &[RowCgroup],
    demands: &[CpuDemand],
    online_cpus: u32,
) -> Vec<Value> {
    let mut times = vec![Value::ZERO; cgroups.len()];
    for limit in limits {
        let held = match limit.time {
            Some(time) if time.is_zero() => continue,
            time => time.map(|it| it.as_nanos() as f64),
        };
        let is_under = |at: &usize| {
            let path = cgroups[*at].path();
            path.is_some_and(|it| Path::new(it).starts_with(&*limit.cgroup))
        };
        let rows = Vec::from_iter((0..cgroups.len()).filter(is_under));
        let under = Vec::from_iter(rows.iter().map(|at| demands[*at]));
        let parts = parts_of(held.unwrap_or(0.0), &under, online_cpus);
        for (at, part) in rows.into_iter().zip(parts) {
            if held.is_none() {
                // A limit that is known was read, and then its time is unknown for all beneath it.
                if cgroups[at].path() == Some(&limit.cgroup) || limit.limit.is_some() {
                    times[at] = Value::Absent(Absence::NotCounted);
                }
            } else if Some(part) > times[at].number() {
                times[at] = Value::exact(part.round()).noted(Note::Estimated);
            }
        }
        for (time, cgroup) in times.iter_mut().zip(cgroups) {
            if held.is_some() && matches!(cgroup, RowCgroup::Unknown) {
                *time = Value::Absent(Absence::NotCounted);
            }
        }
    }
    times
}

/// Each row's part in the time for which a limit has `held` them back, summed over their CPUs.
fn parts_of(held: f64, rows: &[CpuDemand], online_cpus: u32) -> Vec<f64> {
    let mut waits = FxHashMap::<Option<u32>, f64>::default();
    for row in rows {
        *waits.entry(row.task).or_default() += row.run_wait;
    }
    // Most kernels count that time as each task's wait for a CPU.
    if waits.values().sum::<f64>() < held / 2.0 {
        let busy: f64 = rows.iter().map(|it| it.busy).sum();
        return rows
            .iter()
            .map(|it| held * it.busy / busy.max(1.0))
            .collect();
    }
    let cpus: Option<FxHashSet<u32>> = rows.iter().map(|it| it.cpu).collect();
    let cpus = cpus.map_or(online_cpus as usize, |it| it.len()).max(1);
    let waiters = waits
        .values()
        .filter(|wait| **wait >= held / cpus as f64 / 2.0);
    // All CPUs are stopped at the same moments, and only those count that have a task to hold.
    let stopped = held / waiters.count().clamp(1, cpus) as f64;
    (rows
        .iter()
        .map(|it| it.run_wait * (stopped / waits[&it.task].max(1.0)).min(1.0)))
    .collect()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::{model::script, source::linux::testing::machines::Tree};

    /// The times of rows in these cgroups with these busy times and waits, if `/a` was held for 900.
    fn times(rows: &[(&str, f64, f64)]) -> Vec<Option<f64>> {
        let limit = Throttling {
            cgroup: "/a".into(),
            time: Some(Duration::from_nanos(900)),
            limit: None,
        };
        let (mut cgroups, mut demands) = (Vec::new(), Vec::new());
        for &(path, busy, run_wait) in rows {
            cgroups.push(match path {
                "" => RowCgroup::Unknown,
                path => RowCgroup::In(path.into()),
            });
            let task = Some(demands.len() as u32);
            demands.push(CpuDemand {
                busy,
                run_wait,
                cpu: None,
                task,
            });
        }
        let times = times_of_rows(&[limit], &cgroups, &demands, 2);
        times.into_iter().map(Value::number).collect()
    }

    #[test]
    fn a_task_is_held_for_no_longer_than_it_waited_or_its_cgroup_was() {
        let rows = [
            ("/a/b", 50.0, 950.0),
            ("/a", 5.0, 20.0),
            ("/ab", 50.0, 950.0),
            ("", 50.0, 950.0),
        ];
        assert_eq!(times(&rows), [Some(900.0), Some(20.0), Some(0.0), None]);
    }

    #[test]
    fn a_move_to_another_cgroup_shows_at_once_if_the_task_waits_and_else_within_eight_ticks() {
        for (run_wait, most_ticks) in [(5e7, 1), (0.0, 8)] {
            let tree = Tree::empty();
            tree.write("proc/7/task/7/cgroup", "");
            tree.link_proc_self();
            let mut reader = ThrottlingReader::start(&tree.roots(), true);
            let tick = Tick::scripted(1, &[]).with_task(script::task(7, "a"), 0, 0.5, &[]);
            let demands = [CpuDemand {
                busy: 5e8,
                run_wait,
                ..CpuDemand::default()
            }];
            for (path, ticks) in [("/old", 16), ("/new", most_ticks)] {
                tree.write("proc/7/task/7/cgroup", &format!("0::{path}"));
                let seen =
                    Vec::from_iter((0..ticks).map(|_| reader.cgroups_of(&tick, &demands, true)));
                assert_eq!(seen[ticks - 1][0].path(), Some(path));
            }
        }
    }

    #[test]
    fn four_threads_on_two_cpus_are_each_held_for_half_of_their_cgroup_s_time() {
        assert_eq!(times(&[("/a", 275.0, 725.0); 4]), [Some(450.0); 4]);
    }

    #[test]
    fn without_waits_the_time_is_shared_out_by_busy_time() {
        let rows = [("/a", 60.0, 0.0), ("/a", 30.0, 0.0)];
        assert_eq!(times(&rows), [Some(600.0), Some(300.0)]);
    }
}
