//! Some processes with their threads and descendants, by counters on the tasks themselves, which
//! needs no privilege and costs other programs nothing.
//!
//! Each thread found at the start gets counters with `inherit` set, which together see every thread
//! and child exactly once. Each thread also gets plain counters, which give its row. The difference
//! is the `short-lived` row. Where the hardware has too few counters for both, hardware events get
//! only the inherited ones, which are opened anew whenever there are new threads.
//!
//! A process that cannot have counters is taken from `/proc`, with its ended threads and children.

mod processes;
mod remainder;
mod rows;
mod thread;
mod watched;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use self::{processes::ProcessCoverage, rows::TickRows, watched::WatchedTasks};
use super::{
    collector::{Collected, ReopenReason, Serviced, TickCollector, WatchedProcesses},
    root_processes::RootProcesses,
};
use crate::{
    problem::Problem,
    source::{
        Demand, Owner, TotalCounts, cross_check,
        linux::{
            accounts::CountFrom,
            exits::ExitWatch,
            members::Members,
            open::{OpenPlan, TaskOpenError},
            perf::DescendantWatch,
            procfs::{NameMatcher, ProcCounters, ProcessTree, TaskIds, stat::Stat},
            wakeups::Wakeups,
        },
        reconcile::IndependentTotal,
    },
    value::{Absence, Value},
};

/// Times that are read one after another differ by up to this much.
const TOLERANCE_NANOSECONDS: u64 = 10_000_000;

/// The collector of `-p`, `--follow` and `-- COMMAND`.
pub(super) struct ThreadCollector {
    watched: WatchedTasks,
    matcher: Option<NameMatcher>,
    /// Follows every descendant, also one that is lost when the counters are opened anew.
    descendants: DescendantWatch,
    /// The nanoseconds that `descendants` has beyond the inherited counters, and no row has shown.
    unseen_time: i64,
    exits: ExitWatch,
    /// A predecessor's, which is kept up for a successor.
    members: Option<Arc<Members>>,
    /// The root processes have ended since the last tick.
    roots_ended: bool,
    is_command: bool,
    /// The counters are yet to enable themselves at an exec.
    awaits_exec: bool,
    is_stopped: bool,
    /// The latest task id on the machine, as of the last search for new tasks.
    last_pid: Option<u32>,
}

/// What a search for new tasks has found.
#[derive(Default)]
struct NewTasks {
    /// The new processes outside the tree.
    others: Vec<Stat>,
    /// The followed processes that descend from no watched one.
    roots: Vec<u32>,
    /// Some task has no inherited counters, or its hardware events have no others.
    need_counters: bool,
}

impl ThreadCollector {
    pub fn open(plan: &OpenPlan, roots: RootProcesses<'_>, demand: &Demand) -> Self {
        let known = roots.known.cloned().unwrap_or_else(|| WatchedProcesses {
            tree: ProcessTree::of(roots.pids.iter().copied()),
            ..WatchedProcesses::default()
        });
        let mut watched = WatchedTasks::new(plan, known.tree, demand.cgroups);
        let procfs = watched.tasks.procfs().clone();
        let mut matcher = roots.name.map(NameMatcher::new);
        let matches = matcher
            .as_mut()
            .map(|it| it.find(&procfs))
            .unwrap_or_default();
        watched.tree.refresh(&procfs);
        watched.tree.extend(matches.iter().copied());
        for pid in roots.pids.iter().chain(&matches) {
            watched.processes.orphans.add(*pid);
        }
        let counters = watched.open_counters(plan, roots.from_exec);
        watched.install(plan, counters);
        let mut descendants = known.descendants;
        if descendants.is_empty() {
            descendants.add(watched.inheriting_tids(), roots.from_exec);
        }
        Self {
            exits: roots.watch_exits(),
            members: known.members,
            watched,
            matcher,
            descendants,
            unseen_time: 0,
            roots_ended: false,
            is_command: roots.is_command,
            awaits_exec: roots.from_exec,
            is_stopped: false,
            last_pid: None,
        }
    }

    /// Gives rows to the tasks that were born in this tick. `/proc` is searched only if there can
    /// be any.
    fn add_new_tasks(&mut self, plan: &OpenPlan, rows: &mut TickRows<'_>) -> NewTasks {
        let mut found = NewTasks::default();
        let procfs = self.watched.tasks.procfs().clone();
        // Before the tree is refreshed, so that a match whose parent is watched is known as its child.
        if let Some(matcher) = self.matcher.as_mut().filter(|_| !self.is_stopped) {
            found.roots = matcher.find(&procfs);
        }
        let last_pid = procfs.last_pid();
        let any_births = last_pid.is_none() || last_pid != self.last_pid;
        let any_ran = rows.any_thread_ran
            || self
                .watched
                .processes
                .by_pid
                .values()
                .any(|it| it.has_changed);
        let is_member = |pid: &u32| self.watched.tree.members().contains(pid);
        if !(rows.short_lived_time > 0
            || (any_ran && any_births)
            || !found.roots.iter().all(is_member))
        {
            return NewTasks::default();
        }
        self.last_pid = last_pid;
        found.others = self.watched.tree.refresh(&procfs);
        let orphans = self.orphans_among(plan, &found.others, rows.short_lived_time);
        self.watched.tree.extend(orphans);
        (self.watched).add_processes(&ProcessCoverage::Counters, true, CountFrom::Birth);
        let threads = self.watched.new_threads();
        let any_covered = (self.watched).add_threads(plan, rows, &threads, CountFrom::Birth);

        found
            .roots
            .retain(|pid| !self.watched.tree.members().contains(pid));
        for pid in &found.roots {
            self.add_root(plan, rows, *pid);
        }
        found.need_counters =
            !found.roots.is_empty() || (any_covered && self.watched.has_inherited_only);
        found
    }

    /// The new processes that are taken for orphans of the tree: they are forks of a member with a
    /// reaper for a parent, and the counters have seen as much time without a row.
    fn orphans_among(&self, plan: &OpenPlan, born: &[Stat], short_lived_time: u64) -> Vec<u32> {
        let processes = &self.watched.processes;
        let mut orphans = Vec::new();
        for stat in born {
            if processes.orphans.may_be_orphan(stat) && processes.has_fork(stat) {
                orphans.push(stat.pid as u32);
            }
        }
        let runtimes = orphans
            .iter()
            .filter_map(|pid| plan.host.calls.process_runtime(*pid));
        let fits = runtimes.sum::<u64>() <= 2 * short_lived_time + TOLERANCE_NANOSECONDS;
        if short_lived_time == 0 || !fits || !self.descendants.is_alive() {
            orphans.clear();
        }
        orphans
    }

    /// Adds a process with the followed name, whose tick so far comes from `/proc`. That has its
    /// whole life, which is the tick's share only if it is newborn and no counter has seen it.
    fn add_root(&mut self, plan: &OpenPlan, rows: &mut TickRows<'_>, pid: u32) {
        let watched = &mut self.watched;
        let stat = watched
            .tasks
            .procfs()
            .thread_stat(TaskIds::main_thread(pid));
        let may_be_covered = rows.short_lived_time > 0
            && stat.is_some_and(|it| watched.processes.orphans.may_be_orphan(&it));
        let from = match &self.matcher {
            Some(matcher) if matcher.is_newborn(pid) && !may_be_covered => CountFrom::Birth,
            _ => CountFrom::Now,
        };
        watched.tree.extend([pid]);
        watched.processes.orphans.add(pid);
        watched.add_processes(
            &ProcessCoverage::Accounting(TaskOpenError::Ended),
            false,
            from,
        );
        let mut threads = watched.new_threads();
        threads.retain(|ids| {
            let process = watched.processes.by_pid.get(&ids.pid);
            process.is_some_and(|it| it.coverage != ProcessCoverage::Counters)
        });
        watched.add_threads(plan, rows, &threads, from);
    }

    /// The busy time that the tree is known to have had, by what does not depend on its counters.
    fn independent_total(
        &mut self,
        plan: &OpenPlan,
        rows: &mut TickRows<'_>,
        ended_children: ProcCounters,
    ) -> IndependentTotal {
        let mut busy_seconds = rows.busy_seconds();
        let (counted, accounted) = (rows.work_of_ended(), ended_children.work());
        if cross_check::counters_fall_short(counted, accounted) {
            busy_seconds += accounted.seconds - counted.seconds;
            // For root it is rather the freeing of a large process, which counters miss too.
            if plan.machine().access.uid != 0 {
                rows.warnings.push(Problem::PrivilegedExec);
            }
        }
        let watched_time = rows.descendants_time;
        // The two are read a moment apart, which shows with the other sign in the next tick.
        let carried = self.unseen_time.max(-(watched_time as i64));
        self.unseen_time = carried + watched_time as i64 - rows.inherited.time as i64;
        if self.unseen_time > (TOLERANCE_NANOSECONDS + watched_time / 50) as i64 {
            busy_seconds += std::mem::take(&mut self.unseen_time) as f64 / 1e9;
        }
        let unknown = Value::Absent(Absence::NotCounted);
        IndependentTotal {
            total: TotalCounts {
                busy_seconds: Value::exact(busy_seconds),
                counts: vec![unknown; plan.resolver.mappings.len()].into(),
            },
            tolerance_seconds: TOLERANCE_NANOSECONDS as f64 / 2e9,
            rest: Owner::ShortLived,
        }
    }
}

impl TickCollector for ThreadCollector {
    fn start(&mut self, _plan: &OpenPlan) {
        if !std::mem::take(&mut self.awaits_exec) {
            self.watched.enable();
        }
        self.descendants.read_delta();
    }

    fn collect(&mut self, plan: &OpenPlan) -> Collected {
        // Asked first, so that what has ended has also had its last reading.
        let roots_ended = self.exits.poll() | std::mem::take(&mut self.roots_ended);
        let has_descendants = self.descendants.is_alive();
        let mut rows = TickRows::new(plan);
        rows.descendants_time = self.descendants.read_delta();

        let mut collected = Collected::default();
        self.watched.tasks.next_tick();
        self.watched.read(plan, &mut rows, false);
        let mut is_miscounting = false;
        if self.watched.rows_exceed_inherited() {
            // A second reading tells that from a pause between the reads of the first.
            self.watched.read(plan, &mut rows, true);
            is_miscounting = self.watched.rows_exceed_inherited();
        }
        if is_miscounting {
            self.watched.disown(&mut rows);
            rows.note_lost(Owner::ShortLived);
        }
        let found = self.add_new_tasks(plan, &mut rows);
        let mut new_counters = None;
        if (found.need_counters || is_miscounting) && !self.is_stopped {
            new_counters =
                Some((self.watched).switch_counters(plan, &mut rows, &mut self.descendants));
            collected.ended = Some(Instant::now());
        }
        let ended_children = self.watched.processes.finish_tick(&mut rows, &found.others);
        if let Some(counters) = new_counters {
            self.watched.install(plan, counters);
        }
        let independent = self.independent_total(plan, &mut rows, ended_children);
        collected.independent = Some(independent);
        if !has_descendants && !found.roots.is_empty() {
            self.descendants.add(self.watched.inheriting_tids(), false);
        }

        collected.reopen = rows.is_starved.then_some(ReopenReason::Starved);
        collected.warnings = self.watched.warnings();
        collected.warnings.append(&mut rows.warnings);
        collected.target_ended = match &self.matcher {
            Some(matcher) => {
                if self.watched.is_empty() {
                    let name = matcher.name.clone();
                    collected.warnings.push(Problem::WaitingFor {
                        name,
                        is_polled: true,
                    });
                }
                false
            }
            None if self.is_command => self.exits.is_empty(),
            // An orphan beyond what `descendants` follows shows only by running.
            None => {
                let is_quiet = roots_ended || rows.short_lived_time == 0;
                self.watched.is_empty() && !has_descendants && is_quiet
            }
        };
        (collected.tasks, collected.total) = rows.finish(self.watched.has_inherited_only);
        collected
    }

    fn wakeups(&self, _interval: Duration) -> Wakeups<'_> {
        self.exits.wakeups()
    }

    fn service(&mut self, _interval: Duration) -> Serviced {
        self.roots_ended |= self.exits.poll();
        if self.roots_ended {
            Serviced::TargetEnded
        } else {
            Serviced::Continue
        }
    }

    fn stop(&mut self) {
        self.watched.disable();
        self.is_stopped = true;
    }

    fn watched(&self) -> Option<WatchedProcesses> {
        Some(WatchedProcesses {
            tree: self.watched.tree.clone(),
            descendants: self.descendants.clone(),
            members: self.members.clone(),
            lack_counters: self.watched.lacks_counters(),
        })
    }
}
