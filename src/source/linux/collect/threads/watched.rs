//! The tasks of the watched tree with their counters: opening those, and reading them.

use std::collections::BTreeMap;

use super::{
    processes::{ProcessCoverage, ProcessSet},
    remainder::Remainder,
    rows::TickRows,
    thread::{ALONE, Attachment, CounterPair, ThreadOpener, WatchedThread},
};
use crate::{
    plan::{CounterId, GroupKind, GroupPlan},
    problem::{Problem, Uncovered},
    registry::Probe,
    source::{
        Owner,
        linux::{
            accounts::CountFrom,
            open::{Counters, OpenPlan, TaskMode, TaskOpenError, TaskOpener},
            perf::{CounterDeltas, DescendantWatch},
            procfs::{ProcCounters, ProcField, ProcessTree, TaskIds},
            tasks::TaskTable,
        },
    },
};

const BREAKPOINT_REGISTERS: usize = 4;
/// Counters and the accounting are read at different moments, and so differ by up to this much.
const TOLERANCE_NANOSECONDS: u64 = 10_000_000;

/// The threads and processes that are watched.
pub(super) struct WatchedTasks {
    pub tasks: TaskTable,
    pub tree: ProcessTree,
    pub processes: ProcessSet,
    /// By thread id.
    threads: BTreeMap<u32, WatchedThread>,
    /// The inherited counters of ended threads, which may still be counting their descendants.
    ancestors: Vec<Counters>,
    /// The groups that each thread has for itself.
    own_groups: Vec<GroupPlan>,
    /// Some events have inherited counters only.
    pub has_inherited_only: bool,
    short_lived: Remainder,
}

/// Disabled counters for every thread of the tree, which are to replace all earlier ones.
pub(super) type NewCounters = BTreeMap<TaskIds, CounterPair>;

impl WatchedTasks {
    /// Has no thread until `install`.
    pub fn new(plan: &OpenPlan, tree: ProcessTree, with_cgroups: bool) -> Self {
        let own_groups = own_groups(plan);
        Self {
            tasks: TaskTable::new(&plan.host.roots, with_cgroups),
            tree,
            processes: ProcessSet::new(&plan.host),
            threads: BTreeMap::new(),
            ancestors: Vec::new(),
            has_inherited_only: TaskOpener::descriptors_for(&own_groups)
                < TaskOpener::descriptors_for(plan.task_groups()),
            own_groups,
            short_lived: Remainder::default(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.threads.is_empty() && !self.processes.any_hidden()
    }

    pub fn lacks_counters(&self) -> bool {
        self.threads.values().any(|it| it.open_error().is_some())
    }

    /// The ids of the threads that have inherited counters, the main threads first.
    pub fn inheriting_tids(&self) -> Vec<u32> {
        let threads = self
            .threads
            .values()
            .filter(|it| it.counters.inherited.is_some());
        let mut all_ids: Vec<TaskIds> = threads.map(|it| it.task.ids()).collect();
        all_ids.sort_by_key(|ids| !ids.is_main_thread());
        all_ids.into_iter().map(|ids| ids.tid).collect()
    }

    /// `from_exec` is for a child that waits before its exec, and has no other tasks yet.
    pub fn open_counters(&mut self, plan: &OpenPlan, from_exec: bool) -> NewCounters {
        let mode = TaskMode {
            inherit: true,
            from_exec,
        };
        let open = |threads: &[TaskIds]| {
            let mut opener = ThreadOpener::new(plan, &self.own_groups, mode, threads.len());
            threads
                .iter()
                .map(|ids| (*ids, opener.open(*ids)))
                .collect()
        };
        if from_exec {
            return open(&self.tree.member_threads(self.tasks.procfs()));
        }
        self.tree.attach(self.tasks.procfs(), open)
    }

    /// Closes all counters, and gives the threads these.
    pub fn install(&mut self, plan: &OpenPlan, mut counters: NewCounters) {
        self.close_counters();
        counters.retain(|_, pair| !matches!(pair.own, Err(TaskOpenError::Ended)));
        let mut coverages = BTreeMap::<u32, ProcessCoverage>::new();
        for (ids, pair) in &counters {
            let coverage = match &pair.own {
                Ok(_) => ProcessCoverage::Counters,
                Err(why) => ProcessCoverage::Accounting(why.clone()),
            };
            if *coverages.entry(ids.pid).or_insert(coverage.clone()) != coverage {
                coverages.insert(ids.pid, ProcessCoverage::Mixed);
            }
        }
        for (ids, pair) in counters {
            if let Some(thread) = self.threads.get_mut(&ids.tid) {
                thread.replace_counters(pair);
            } else {
                self.add_thread(plan, ids, pair, CountFrom::Now);
            }
        }
        // After their threads, or what they did in between would pass for ended threads' work.
        for pid in self.tree.members() {
            // One that is not among them is a zombie, whose parent has yet to get its totals.
            let coverage = coverages.remove(pid).unwrap_or(ProcessCoverage::Counters);
            (self.processes).insert(&mut self.tasks, *pid, coverage.clone(), CountFrom::Now);
            if let Some(process) = self.processes.by_pid.get_mut(pid) {
                process.coverage = coverage;
            }
        }
    }

    fn add_thread(&mut self, plan: &OpenPlan, ids: TaskIds, pair: CounterPair, from: CountFrom) {
        let thread = WatchedThread::new(plan, &mut self.tasks, ids, pair, from);
        self.threads.extend(thread.map(|thread| (ids.tid, thread)));
    }

    fn close_counters(&mut self) {
        for thread in self.threads.values_mut() {
            thread.replace_counters(CounterPair::none(TaskOpenError::Ended));
        }
        self.ancestors.clear();
        self.short_lived = Remainder::default();
    }

    pub fn enable(&mut self) {
        self.threads
            .values_mut()
            .for_each(|it| it.counters.enable());
    }

    pub fn disable(&mut self) {
        self.ancestors.iter_mut().for_each(Counters::disable);
        self.threads
            .values_mut()
            .for_each(|it| it.counters.disable());
    }

    /// Opens every thread's counters anew, and adds to `rows` what the old ones had last. Those run
    /// until the new ones are ready, if there is room for both. `descendants` measures the gap.
    pub fn switch_counters(
        &mut self,
        plan: &OpenPlan,
        rows: &mut TickRows<'_>,
        descendants: &mut DescendantWatch,
    ) -> NewCounters {
        let mut counters = self.open_counters(plan, false);
        let lacks_room = counters.iter().any(|(ids, pair)| {
            matches!(
                pair.own,
                Err(TaskOpenError::OutOfDescriptors
                    | TaskOpenError::Refused(Problem::OutOfBreakpoints))
            ) && self.threads.contains_key(&ids.tid)
        });
        rows.descendants_time += descendants.read_delta();
        self.disable();
        if lacks_room {
            drop(counters);
            self.read(plan, rows, true);
            self.close_counters();
            counters = self.open_counters(plan, false);
            counters.values_mut().for_each(CounterPair::enable);
            rows.note_lost(Owner::ShortLived);
            rows.gap_time = descendants.read_delta();
        } else {
            counters.values_mut().for_each(CounterPair::enable);
            rows.gap_time = descendants.read_delta();
            self.read(plan, rows, true);
        }
        counters
    }

    /// Adds rows for what the threads did since the last call, and for what the inherited counters
    /// have beyond that. A thread that did not run gets none if it `has_row` already.
    pub fn read(&mut self, plan: &OpenPlan, rows: &mut TickRows<'_>, has_row: bool) {
        self.processes.poll(&mut self.tasks);
        let mut inherited = CounterDeltas::empty(&plan.layout);
        let mut in_rows = CounterDeltas::empty(&plan.layout);
        let mut add_inherited = |deltas: &CounterDeltas, rows: &mut TickRows<'_>| {
            inherited.add(deltas);
            rows.is_starved |= deltas.starved;
        };
        for deltas in self.ancestors.iter_mut().flat_map(|it| it.read_delta(plan)) {
            add_inherited(&deltas, rows);
        }
        for thread in self.threads.values_mut() {
            let ids = thread.task.ids();
            let mut process = self.processes.by_pid.get_mut(&ids.pid);
            let has_run = process.as_ref().is_none_or(|it| it.has_changed);
            let mut deltas = thread.read_delta(plan, &self.own_groups, &mut self.tasks, has_run);
            deltas
                .inherited
                .iter()
                .for_each(|it| add_inherited(it, rows));
            if deltas.attachment == Attachment::Replaced
                || !self.processes.accounts.show(ids, &deltas.accounted)
            {
                deltas.accounted = ProcCounters::default();
            }
            match &deltas.own {
                Ok(own) => in_rows.add(own),
                // Its work is in its process's totals, and will get a row from there.
                Err(_) if deltas.accounted == ProcCounters::default() => continue,
                Err(_) => {}
            }
            if let (Some(process), Some(why), Attachment::OffLimits) =
                (&mut process, thread.open_error(), deltas.attachment)
            {
                process.coverage = ProcessCoverage::Accounting(why.clone());
            }
            rows.add_thread(thread.task.thread.clone(), &deltas, has_row);
        }
        rows.inherited.add(&inherited);
        if let Some(deltas) = self.short_lived.next(&inherited, &in_rows) {
            rows.add_short_lived(&deltas);
        }
        for (_, thread) in self.threads.extract_if(.., |_, thread| thread.has_ended()) {
            self.tasks.forget(thread.task.key);
            self.ancestors.extend(thread.counters.inherited);
        }
    }

    /// Whether some thread's own counters count what no inherited one does.
    pub fn rows_exceed_inherited(&self) -> bool {
        self.short_lived.deficit() > TOLERANCE_NANOSECONDS
    }

    /// Drops the adopted processes, with their rows.
    pub fn disown(&mut self, rows: &mut TickRows<'_>) {
        let adopted = self.processes.by_pid.iter().filter(|(_, it)| it.is_adopted);
        let adopted: Vec<u32> = adopted.map(|(pid, _)| *pid).collect();
        for pid in &adopted {
            self.tree.remove(*pid);
            self.processes.remove(*pid);
            rows.remove_process(*pid);
            for (_, thread) in self
                .threads
                .extract_if(.., |_, it| it.task.ids().pid == *pid)
            {
                self.tasks.forget(thread.task.key);
            }
        }
    }

    /// Adds the tree's new processes. Each is covered as its parent is, or else by `of_roots`.
    pub fn add_processes(
        &mut self,
        of_roots: &ProcessCoverage,
        are_adopted: bool,
        from: CountFrom,
    ) {
        for &pid in self.tree.members() {
            if self.processes.by_pid.contains_key(&pid) {
                continue;
            }
            let ancestors =
                std::iter::successors(self.tree.parent(pid), |it| self.tree.parent(*it));
            let mut ancestors = ancestors.take(self.tree.members().len());
            let (coverage, is_adopted) =
                match ancestors.find_map(|it| self.processes.by_pid.get(&it)) {
                    Some(ancestor) => (ancestor.coverage.clone(), ancestor.is_adopted),
                    None => (of_roots.clone(), are_adopted),
                };
            self.processes.insert(&mut self.tasks, pid, coverage, from);
            if let Some(process) = self.processes.by_pid.get_mut(&pid) {
                process.is_adopted = is_adopted;
            }
        }
    }

    /// The threads of the known processes that have no rows.
    pub fn new_threads(&self) -> Vec<TaskIds> {
        let mut threads = Vec::new();
        for (pid, _) in self.processes.by_pid.iter().filter(|(_, it)| !it.is_gone()) {
            let of_process = self.tasks.procfs().threads(*pid);
            threads.extend(of_process.filter(|ids| !self.threads.contains_key(&ids.tid)));
        }
        threads
    }

    /// Gives new threads rows. Those that inherited counters cover get counters of their own, and
    /// their work so far is in the `short-lived` row. The others' comes from `/proc`. Returns whether any is covered.
    pub fn add_threads(
        &mut self,
        plan: &OpenPlan,
        rows: &mut TickRows<'_>,
        threads: &[TaskIds],
        from: CountFrom,
    ) -> bool {
        let own_groups = self.own_groups.clone();
        let mut opener = ThreadOpener::new(plan, &own_groups, ALONE, threads.len());
        let mut any_covered = false;
        for &ids in threads {
            let Some(process) = self.processes.by_pid.get_mut(&ids.pid) else {
                continue;
            };
            let mut pair = match &process.coverage {
                ProcessCoverage::Accounting(why) => CounterPair::none(why.clone()),
                ProcessCoverage::Counters | ProcessCoverage::Mixed => opener.open(ids),
            };
            match (&pair.own, &process.coverage) {
                (Ok(_), _) => {
                    pair.enable();
                    any_covered |= self.add_covered(plan, rows, ids, pair);
                    continue;
                }
                (Err(why @ TaskOpenError::Refused(_)), ProcessCoverage::Counters)
                    if self.processes.accounts.unshown(ids.pid)[ProcField::Runtime]
                        > Some(2 * rows.short_lived_time + TOLERANCE_NANOSECONDS) =>
                {
                    // The counters have not seen it, so it has lost them in a setuid exec.
                    process.coverage = ProcessCoverage::Accounting(why.clone());
                    self.add_thread(plan, ids, pair, CountFrom::Now);
                }
                // It stays in the `short-lived` row, where its creator's counters put it.
                (Err(_), ProcessCoverage::Counters) => {}
                (Err(_), ProcessCoverage::Accounting(_) | ProcessCoverage::Mixed) => {
                    self.add_accounted(plan, rows, ids, pair, from);
                }
            }
        }
        any_covered
    }

    /// Returns whether the thread is still alive.
    fn add_covered(
        &mut self,
        plan: &OpenPlan,
        rows: &mut TickRows<'_>,
        ids: TaskIds,
        pair: CounterPair,
    ) -> bool {
        self.add_thread(plan, ids, pair, CountFrom::Now);
        let Some(thread) = self.threads.get(&ids.tid) else {
            return false;
        };
        (self.processes.accounts).show(ids, &self.tasks.totals(thread.task.key));
        if rows.short_lived_time > 0 {
            rows.note_counted_elsewhere(Owner::Thread(thread.task.thread.clone()));
        }
        true
    }

    fn add_accounted(
        &mut self,
        plan: &OpenPlan,
        rows: &mut TickRows<'_>,
        ids: TaskIds,
        pair: CounterPair,
        from: CountFrom,
    ) {
        self.add_thread(plan, ids, pair, from);
        let Some(thread) = self.threads.get_mut(&ids.tid) else {
            return;
        };
        let deltas = thread.read_delta(plan, &self.own_groups, &mut self.tasks, true);
        if from == CountFrom::Now {
            rows.note_lost(Owner::Thread(thread.task.thread.clone()));
        }
        if deltas.accounted != ProcCounters::default()
            && self.processes.accounts.show(ids, &deltas.accounted)
        {
            rows.add_thread(thread.task.thread.clone(), &deltas, false);
        }
    }

    /// Why some threads have no counters.
    pub fn warnings(&self) -> Vec<Problem> {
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
        warnings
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
