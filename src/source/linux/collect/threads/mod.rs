//! Some processes with their threads and descendants, by counters on the tasks themselves, which
//! needs no privilege and costs other programs nothing.
//!
//! Each thread found at the start gets counters with `inherit` set, which together see every thread
//! and child exactly once. Each thread also gets plain counters, which give its row. The difference
//! is the `short-lived` row. Where the hardware has too few counters for both, hardware events get
//! only the inherited ones, which are opened anew whenever there are new threads.

mod first_tick;
mod remainder;
mod thread;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use self::{
    remainder::Remainder,
    thread::{ThreadOpener, WatchedThread},
};
use super::collector::{Collected, ReopenReason, Serviced, TickCollector, WatchedProcesses};
use crate::{
    plan::{CounterId, GroupKind, GroupPlan},
    problem::{Problem, Uncovered},
    registry::Probe,
    source::{
        Demand, Owner, TaskCounts, TotalCounts,
        linux::{
            exits::ExitWatch,
            host::Host,
            open::{OpenPlan, TaskMode, TaskOpenError, TaskOpener},
            perf::CounterDeltas,
            procfs::{NameMatcher, ProcCounters, ProcessTree, Procfs, TaskIds, stat},
            tasks::TaskTable,
            wakeups::Wakeups,
        },
    },
};

const BREAKPOINT_REGISTERS: usize = 4;
/// The most processes whose end cuts a tick short. Each takes a descriptor.
const MAX_AWAITED_EXITS: usize = 16;

/// The processes from which the watched tree grows.
#[derive(Clone, Copy, Debug)]
pub(super) struct RootProcesses<'a> {
    pub pids: &'a [u32],
    /// They wait before their exec.
    pub from_exec: bool,
    /// Any process of this name joins them.
    pub name: Option<&'a str>,
}

impl RootProcesses<'_> {
    /// Those that exist now, without their descendants.
    pub fn present(&self, host: &Host) -> Vec<u32> {
        let mut pids = self.pids.to_vec();
        if let Some(name) = self.name {
            pids.extend(NameMatcher::new(name).find(&Procfs::new(&host.roots)));
        }
        pids
    }
}

/// The collector of `-p`, `--follow` and `-- COMMAND`.
pub(super) struct ThreadCollector {
    tasks: TaskTable,
    tree: ProcessTree,
    matcher: Option<NameMatcher>,
    /// By thread id.
    threads: BTreeMap<u32, WatchedThread>,
    /// Ended threads, whose inherited counters may still be counting their descendants.
    ancestors: Vec<WatchedThread>,
    /// The groups that each thread has for itself.
    own_groups: Vec<GroupPlan>,
    /// Some events have inherited counters only.
    has_inherited_only: bool,
    short_lived: Remainder,
    exits: ExitWatch,
    /// The root processes have ended since the last tick.
    roots_ended: bool,
    /// The counters are yet to enable themselves at an exec.
    awaits_exec: bool,
    is_stopped: bool,
    /// The latest task id on the machine, as of the last tick.
    last_pid: Option<u32>,
}

/// What a tick's counters show of the tasks that have no rows yet.
#[derive(Clone, Copy)]
struct Activity {
    any_thread_ran: bool,
    short_lived_ran: bool,
}

impl ThreadCollector {
    pub fn open(plan: &OpenPlan, roots: RootProcesses<'_>, demand: &Demand) -> Self {
        let own_groups = own_groups(plan);
        let awaited = match roots.name {
            Some(_) => &[],
            None => roots.pids,
        };
        let mut collector = Self {
            tasks: TaskTable::new(&plan.host.roots, demand.cgroups),
            tree: ProcessTree::of(roots.pids.iter().copied()),
            matcher: roots.name.map(NameMatcher::new),
            threads: BTreeMap::new(),
            ancestors: Vec::new(),
            has_inherited_only: TaskOpener::descriptors_for(&own_groups)
                < TaskOpener::descriptors_for(plan.task_groups()),
            own_groups,
            short_lived: Remainder::default(),
            exits: ExitWatch::new(awaited.iter().copied().take(MAX_AWAITED_EXITS)),
            roots_ended: false,
            awaits_exec: roots.from_exec,
            is_stopped: false,
            last_pid: None,
        };
        if roots.from_exec {
            let mode = TaskMode {
                inherit: true,
                from_exec: true,
            };
            let threads: Vec<_> = roots
                .pids
                .iter()
                .copied()
                .map(TaskIds::main_thread)
                .collect();
            collector.threads = collector.open_threads(plan, &threads, mode);
        } else {
            collector.add_name_matches();
            collector.attach(plan);
        }
        collector
    }

    fn open_threads(
        &mut self,
        plan: &OpenPlan,
        threads: &[TaskIds],
        mode: TaskMode,
    ) -> BTreeMap<u32, WatchedThread> {
        let mut opener = ThreadOpener::new(plan, &self.own_groups, mode, threads.len());
        (threads.iter())
            .filter_map(|ids| Some((ids.tid, opener.open(&mut self.tasks, *ids)?)))
            .collect()
    }

    /// Gives every thread disabled inherited counters of its own, in place of all earlier ones.
    fn attach(&mut self, plan: &OpenPlan) {
        self.threads.clear();
        self.ancestors.clear();
        self.short_lived = Remainder::default();
        let mode = TaskMode {
            inherit: true,
            from_exec: false,
        };
        let mut tree = std::mem::take(&mut self.tree);
        self.threads = tree.attach(&self.tasks.procfs().clone(), |threads| {
            self.tasks.forget_all();
            self.open_threads(plan, threads, mode)
        });
        self.tree = tree;
    }

    /// Adds the processes with the followed name to the tree, and returns those that were new.
    fn add_name_matches(&mut self) -> Vec<u32> {
        let Some(matcher) = &mut self.matcher else {
            return Vec::new();
        };
        let mut matches = matcher.find(self.tasks.procfs());
        matches.retain(|pid| self.tree.insert(*pid));
        matches
    }

    /// The live threads of the tree that have no rows. `/proc` is searched only if there can be any.
    fn find_new_threads(&mut self, activity: Activity) -> Vec<TaskIds> {
        let procfs = self.tasks.procfs();
        let last_pid = procfs.last_pid();
        let any_births = last_pid.is_none() || last_pid != self.last_pid;
        self.last_pid = last_pid;
        let may_have_grown = activity.short_lived_ran
            || (activity.any_thread_ran && any_births)
            || self.threads.is_empty();
        if !may_have_grown {
            return Vec::new();
        }
        let mut threads = self.tree.threads(procfs);
        threads.retain(|ids| {
            !self.threads.contains_key(&ids.tid)
                && (procfs.thread_stat(*ids)).is_some_and(|it| !stat::has_ended(&it))
        });
        threads
    }

    /// Gives rows, from the next tick on, to the tasks that were born in this one.
    ///
    /// If all counters had to be opened anew for that, returns rows for what no counter had seen.
    fn add_new_tasks(&mut self, plan: &OpenPlan, activity: Activity) -> Option<Vec<TaskCounts>> {
        let new_threads = self.find_new_threads(activity);
        let new_matches = self.add_name_matches();
        if new_matches.is_empty() && (!self.has_inherited_only || new_threads.is_empty()) {
            self.add_threads(plan, &new_threads);
            return None;
        }
        self.attach(plan);
        let mut unseen = Vec::new();
        if let Some(matcher) = &self.matcher
            && !new_matches.is_empty()
        {
            // A process that matches the name may be a reparented child of a watched one. Inherited
            // counters have then put its work in the `short-lived` row already.
            unseen = first_tick::rows(
                plan,
                self.tasks.procfs(),
                &new_matches,
                |pid| !activity.short_lived_ran && matcher.is_newborn(pid),
                |tid| Some(self.threads.get(&tid)?.task.thread.clone()),
            );
        }
        self.start(plan);
        Some(unseen)
    }

    /// Gives counters of their own to threads that inherited counters already cover.
    fn add_threads(&mut self, plan: &OpenPlan, new_threads: &[TaskIds]) {
        let any_inherited =
            (self.threads.values().chain(&self.ancestors)).any(WatchedThread::has_inherited);
        let uncounted_pids: BTreeSet<u32> = (self.threads.values())
            .filter(|thread| thread.open_error().is_some())
            .map(|thread| thread.task.ids().pid)
            .collect();
        let mode = TaskMode {
            inherit: false,
            from_exec: false,
        };
        for (tid, mut thread) in self.open_threads(plan, new_threads, mode) {
            if thread.open_error().is_none() {
                thread.enable();
            } else if any_inherited && !uncounted_pids.contains(&thread.task.ids().pid) {
                // It stays in the `short-lived` row, where its creator's counters put it.
                self.tasks.forget(thread.task.key);
                continue;
            } else {
                // Its creator has no counters either, so nothing has accounted for it so far.
                (self.tasks).update_totals(thread.task.key, ProcCounters::ZERO);
            }
            self.threads.insert(tid, thread);
        }
    }

    /// Takes the rows from threads that have ended, and keeps their inherited counters.
    fn retire_ended_threads(&mut self) {
        for (_, thread) in self.threads.extract_if(.., |_, thread| thread.has_ended) {
            self.tasks.forget(thread.task.key);
            if thread.has_inherited() {
                self.ancestors.push(thread);
            }
        }
    }

    fn warnings(&self) -> Vec<Problem> {
        let mut warnings = Vec::new();
        let mut uncovered = 0;
        for error in self.threads.values().filter_map(WatchedThread::open_error) {
            match error {
                TaskOpenError::Refused(problem) if warnings.is_empty() => {
                    warnings.push(problem.clone());
                }
                TaskOpenError::OutOfDescriptors => uncovered += 1,
                TaskOpenError::Refused(_) | TaskOpenError::Ended => {}
            }
        }
        if uncovered > 0 {
            warnings.push(Problem::OutOfDescriptors(Uncovered::Threads {
                count: uncovered,
                of: Some(self.threads.len()),
            }));
        }
        if let Some(matcher) = &self.matcher
            && self.threads.is_empty()
        {
            let name = matcher.name.clone();
            warnings.push(Problem::WaitingFor { name });
        }
        warnings
    }
}

impl TickCollector for ThreadCollector {
    fn start(&mut self, _plan: &OpenPlan) {
        if !std::mem::take(&mut self.awaits_exec) {
            self.threads.values_mut().for_each(WatchedThread::enable);
        }
    }

    fn collect(&mut self, plan: &OpenPlan) -> Collected {
        self.tasks.next_tick();
        let mut collected = Collected::default();
        let mut inherited = CounterDeltas::empty(&plan.layout);
        let mut in_rows = CounterDeltas::empty(&plan.layout);
        // The rows whose work no inherited counter has seen.
        let mut uncounted = Vec::new();
        let mut any_thread_ran = false;
        for thread in self.threads.values_mut().chain(&mut self.ancestors) {
            let had_ended = thread.has_ended;
            let deltas = thread.read_delta(plan, &mut self.tasks);
            any_thread_ran |= deltas.has_run();
            if let Some(deltas) = &deltas.inherited {
                inherited.add(deltas);
                if deltas.starved {
                    collected.reopen = Some(ReopenReason::Starved);
                }
            }
            if had_ended {
                continue;
            }
            let own = deltas.own.as_ref().map_err(|absence| *absence);
            let row = TaskCounts {
                owner: Owner::Thread(thread.task.thread.clone()),
                cpu: None,
                busy_seconds: own.map_or(deltas.accounted.busy_seconds(), CounterDeltas::seconds),
                counts: plan.resolver.task_counts(own, &deltas.accounted),
            };
            match own {
                Ok(own) => in_rows.add(own),
                Err(_) => uncounted.push(row.clone()),
            }
            collected.tasks.push(row);
        }
        let short_lived = self.short_lived.next(&inherited, &in_rows);
        let activity = Activity {
            any_thread_ran,
            short_lived_ran: short_lived.is_some(),
        };
        (collected.tasks).extend(short_lived.map(|deltas| short_lived_row(plan, &deltas)));

        self.retire_ended_threads();
        if !self.is_stopped
            && let Some(unseen) = self.add_new_tasks(plan, activity)
        {
            collected.resumed = Some(Instant::now());
            uncounted.extend_from_slice(&unseen);
            collected.tasks.extend(unseen);
        }
        if self.has_inherited_only && inherited.time > 0 {
            uncounted.push(short_lived_row(plan, &inherited));
            collected.total = Some(exact_total(plan, &uncounted, &collected.tasks));
        }
        collected.warnings = self.warnings();
        // An orphan that was never seen with its parent shows only by running. So unless the root
        // processes have just ended, the target ends with a tick in which nothing unknown ran.
        let roots_ended = self.exits.poll() | std::mem::take(&mut self.roots_ended);
        collected.target_ended = self.matcher.is_none()
            && self.threads.is_empty()
            && (roots_ended || !activity.short_lived_ran);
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
        (self.threads.values_mut().chain(&mut self.ancestors)).for_each(WatchedThread::disable);
        self.is_stopped = true;
    }

    fn watched(&self) -> Option<WatchedProcesses> {
        Some(WatchedProcesses {
            pids: self.tree.members().iter().copied().collect(),
            lack_counters: self.threads.values().any(|it| it.open_error().is_some()),
        })
    }
}

/// The groups that a thread can have for itself beside inherited copies of them all.
fn own_groups(plan: &OpenPlan) -> Vec<GroupPlan> {
    let breakpoints: Vec<CounterId> = (plan.layout.counters.iter().enumerate())
        .filter(|(_, counter)| matches!(counter.probe, Some(Probe::Breakpoint { .. })))
        .map(|(id, _)| id)
        .collect();
    let hardware_fits = plan.fits_twice();
    let mut groups = Vec::new();
    for group in plan.task_groups() {
        let mut group = group.clone();
        if breakpoints.len() * 2 > BREAKPOINT_REGISTERS {
            group.members.retain(|id| !breakpoints.contains(id));
        }
        if !group.members.is_empty() && (group.kind == GroupKind::Software || hardware_fits) {
            groups.push(group);
        }
    }
    groups
}

fn short_lived_row(plan: &OpenPlan, deltas: &CounterDeltas) -> TaskCounts {
    TaskCounts {
        owner: Owner::ShortLived,
        cpu: None,
        busy_seconds: deltas.seconds(),
        counts: (plan.resolver).task_counts(Ok(deltas), &ProcCounters::default()),
    }
}

/// The total, which is exact even where the `rows` are shared out. Events with counters are summed
/// from `by_counters`: the inherited counts, and the rows that those lack.
fn exact_total(plan: &OpenPlan, by_counters: &[TaskCounts], rows: &[TaskCounts]) -> TotalCounts {
    let mappings = &plan.resolver.mappings;
    let mut total =
        TotalCounts::of_tasks(mappings.len(), by_counters.iter().map(TaskCounts::as_part));
    let of_rows = TotalCounts::of_tasks(mappings.len(), rows.iter().map(TaskCounts::as_part));
    for (event, mapping) in mappings.iter().enumerate() {
        if mapping.parts.is_empty() {
            total.counts[event] = of_rows.counts[event];
        }
    }
    total
}
