//! The whole machine without the right to count on CPUs: `/proc` for every task, and counters on
//! the user's own threads for what `/proc` lacks.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use rustc_hash::FxHashMap;

use super::{
    Roots,
    accounting::{Accounts, ProcField, Wanted},
    clock,
    collector::{Collector, Harvest, sum_over},
    counters::{Counters, Observed},
    cpu_accounts::CpuAccounting,
    cpu_watch::cpu_sample,
    descriptors,
    group::Attach,
    proc::{self, Proc, Stat},
    setup::Setup,
};
use crate::{
    machine::CpuSet,
    problem::{Problem, Uncovered},
    source::{Demand, Owner, Process, TaskSample, Thread, Whole},
    value::Absence,
};

/// Threads that this leaves out are told apart from the tick after their process first runs.
const SURVEY_BUDGET: Duration = Duration::from_millis(25);
/// A process's time and its threads' are read at different moments, and move at scheduler ticks.
const CLOCKS_DIFFER_BY: u64 = 10_000_000;

struct ScannedThread {
    thread: Arc<Thread>,
    totals: Accounts,
    /// Or why it has none.
    counters: Result<Counters, Absence>,
}

struct ScannedProcess {
    runtime: u64,
    /// None until it has been read.
    totals: Option<Accounts>,
    threads: Option<FxHashMap<u32, ScannedThread>>,
}

pub(super) struct Scan {
    reader: Reader,
    accounting: CpuAccounting,
    cpus: Vec<u32>,
    processes: FxHashMap<u32, ScannedProcess>,
    demand: Demand,
    /// Why CPUs cannot be sampled.
    reason: Problem,
}

/// Reads one process at a time.
struct Reader {
    proc: Proc,
    wanted: Wanted,
    with_cgroups: bool,
    /// Tasks are kept by the CPU that they ran on last.
    only: Option<CpuSet>,
    /// Descriptors left for counters.
    room: usize,
    uncovered: usize,
}

impl Scan {
    pub fn open(
        setup: &Setup,
        roots: &Roots,
        cpus: &[u32],
        demand: &Demand,
        reason: Problem,
    ) -> Self {
        let wanted = setup.stand_ins(false).and(ProcField::Runtime);
        let reader = Reader {
            proc: Proc::new(roots),
            wanted,
            with_cgroups: demand.cgroups,
            only: (cpus.len() < setup.machine.cpus.len()).then(|| cpus.iter().copied().collect()),
            room: if needs_counters(setup) {
                descriptors::make_room(usize::MAX)
            } else {
                0
            },
            uncovered: 0,
        };
        let mut scan = Self {
            reader,
            accounting: CpuAccounting::start(roots, wanted),
            cpus: cpus.to_vec(),
            processes: FxHashMap::default(),
            demand: demand.clone(),
            reason,
        };
        if demand.tasks {
            scan.survey(setup);
        }
        scan
    }

    /// The user's own processes come first, and the newest among them.
    fn survey(&mut self, setup: &Setup) {
        let began = Instant::now();
        let mut pids = self.reader.proc.pids();
        pids.reverse();
        pids.sort_by_cached_key(|pid| self.reader.proc.uid(*pid) != Some(setup.machine.access.uid));
        for pid in pids {
            let mut process = ScannedProcess {
                runtime: 0,
                totals: None,
                threads: None,
            };
            if self.demand.idle_tasks || began.elapsed() < SURVEY_BUDGET {
                self.reader.read(setup, pid, &mut process, &mut Vec::new());
            }
            self.processes.insert(pid, process);
        }
    }

    fn harvest_tasks(&mut self, setup: &Setup, harvest: &mut Harvest) {
        let mut known = std::mem::take(&mut self.processes);
        for pid in self.reader.proc.pids() {
            let Some(runtime) = clock::process_runtime(pid) else {
                continue;
            };
            let newborn = || ScannedProcess {
                runtime: 0,
                totals: Some(Accounts::ZERO),
                threads: Some(FxHashMap::default()),
            };
            // Less time than before means that the number has been reused.
            let mut process = known
                .remove(&pid)
                .filter(|known| known.runtime <= runtime)
                .unwrap_or_else(newborn);
            let first_sample = harvest.tasks.len();
            if runtime != process.runtime {
                self.reader
                    .read(setup, pid, &mut process, &mut harvest.tasks);
            }
            if self.demand.idle_tasks {
                let ran = |thread: &Arc<Thread>| {
                    harvest.tasks[first_sample..].iter().any(|sample| matches!(&sample.owner, Owner::Thread(ran) if ran.tid == thread.tid))
                };
                let threads = process
                    .threads
                    .iter()
                    .flat_map(FxHashMap::values)
                    .map(|scanned| scanned.thread.clone());
                let resting: Vec<_> = threads.filter(|thread| !ran(thread)).collect();
                harvest.add_resting(setup, resting);
            }
            self.processes.insert(pid, process);
        }
        drop(known);
        if needs_counters(setup) {
            self.reader.room = descriptors::make_room(usize::MAX);
        }
    }
}

fn needs_counters(setup: &Setup) -> bool {
    setup
        .routes
        .iter()
        .any(|route| !route.parts.is_empty() && !route.event.is_per_package())
}

impl Reader {
    /// Adds samples for a process that has run. None if it is gone.
    fn read(
        &mut self,
        setup: &Setup,
        pid: u32,
        scanned: &mut ScannedProcess,
        samples: &mut Vec<TaskSample>,
    ) -> Option<()> {
        let runtime = clock::process_runtime(pid)?;
        let stat = self.proc.process_stat(pid)?;
        let process = Arc::new(self.proc.process(pid, &stat, self.with_cgroups));
        let totals = proc::accounts_in(&stat);
        let mut rest = totals.since(&scanned.totals.replace(totals).unwrap_or_default());
        rest[ProcField::Runtime] =
            Some(runtime.saturating_sub(std::mem::replace(&mut scanned.runtime, runtime)));
        let lack = if self.proc.uid(pid) == Some(setup.machine.access.uid) {
            Absence::NotCounted
        } else {
            Absence::PermissionDenied
        };

        let had_threads = scanned.threads.is_some();
        let mut before = scanned.threads.take().unwrap_or_default();
        let threads = scanned.threads.insert(FxHashMap::default());
        let tids = if stat.num_threads == 1 {
            vec![pid]
        } else {
            self.proc.tids(pid)
        };
        for tid in tids {
            let known = before.remove(&tid);
            let runtime = self.proc.thread_accounts(
                pid,
                tid,
                Wanted::default().and(ProcField::Runtime),
                None,
            )[ProcField::Runtime];
            let (thread, sample) = match known {
                Some(known) if runtime.is_some() && known.totals[ProcField::Runtime] == runtime => {
                    (known, None)
                }
                known => {
                    let Some(stat) = self.proc.thread_stat(pid, tid) else {
                        continue;
                    };
                    let (thread, change, observed) =
                        self.read_thread(setup, &process, &stat, known, lack);
                    let sample = self.sample(
                        setup,
                        Owner::Thread(thread.thread.clone()),
                        &stat,
                        &change,
                        observed.as_ref().map_err(|absence| *absence),
                    );
                    rest = if had_threads {
                        rest.since(&change)
                    } else {
                        rest
                    };
                    (thread, sample.filter(|_| had_threads))
                }
            };
            samples.extend(sample);
            threads.insert(tid, thread);
        }
        // What its threads do not explain is the work of threads that have ended.
        if !had_threads || rest[ProcField::Runtime] > Some(CLOCKS_DIFFER_BY) {
            samples.extend(self.sample(setup, Owner::Process(process), &stat, &rest, Err(lack)));
        }
        Some(())
    }

    fn read_thread(
        &mut self,
        setup: &Setup,
        process: &Arc<Process>,
        stat: &Stat,
        known: Option<ScannedThread>,
        lack: Absence,
    ) -> (ScannedThread, Accounts, Result<Observed, Absence>) {
        let thread = Arc::new(proc::thread(stat, process));
        let mut totals =
            self.proc
                .thread_accounts(process.pid, thread.tid, self.wanted, Some(stat));
        // Kernels without scheduler statistics have only the coarser times.
        let coarse = totals[ProcField::UserTime]
            .zip(totals[ProcField::SystemTime])
            .map(|(user, system)| user + system);
        totals[ProcField::Runtime] = totals[ProcField::Runtime].or(coarse);
        let (before, mut counters) = known.map_or((Accounts::ZERO, Err(lack)), |known| {
            (known.totals, known.counters)
        });
        let observed = match &mut counters {
            Ok(counters) => counters.take(setup).ok_or(Absence::NotCounted),
            Err(absence) => Err(*absence),
        };
        if needs_counters(setup) && matches!(counters, Err(Absence::NotCounted)) {
            counters = self.open_counters(setup, thread.tid);
        }
        (
            ScannedThread {
                thread,
                totals,
                counters,
            },
            totals.since(&before),
            observed,
        )
    }

    fn open_counters(&mut self, setup: &Setup, tid: u32) -> Result<Counters, Absence> {
        let Some(room) = self.room.checked_sub(setup.plan.counters.len()) else {
            self.uncovered += 1;
            return Err(Absence::NotCounted);
        };
        let attach = Attach::Task {
            tid,
            inherit: false,
            from_exec: false,
        };
        let mut counters =
            Counters::open(setup, setup.task_groups(), attach).map_err(|refused| match refused
                .problem
                .absence()
            {
                Absence::PermissionDenied => Absence::PermissionDenied,
                _ => Absence::NotCounted,
            })?;
        counters.enable();
        self.room = room;
        Ok(counters)
    }

    fn sample(
        &self,
        setup: &Setup,
        owner: Owner,
        stat: &Stat,
        change: &Accounts,
        observed: Result<&Observed, Absence>,
    ) -> Option<TaskSample> {
        let last_cpu = stat.processor.map(|cpu| cpu as u32);
        let watched = self
            .only
            .as_ref()
            .zip(last_cpu)
            .is_none_or(|(only, cpu)| only.contains(cpu));
        watched.then(|| TaskSample {
            owner,
            cpu: last_cpu,
            busy_seconds: change.busy_seconds(),
            counts: setup.task_counts(observed, change),
        })
    }
}

impl Collector for Scan {
    fn start(&mut self, _setup: &Setup) {
        for (pid, process) in &mut self.processes {
            process.runtime = clock::process_runtime(*pid).unwrap_or(0);
        }
        self.accounting.take();
    }

    fn harvest(&mut self, setup: &Setup) -> Harvest {
        let accounts = self.accounting.take();
        let lack = self.reason.absence();
        let cpus = self.cpus.iter().filter_map(|cpu| setup.machine.cpu(*cpu));
        let mut harvest = Harvest {
            cpus: cpus
                .map(|cpu| cpu_sample(setup, cpu, Err(lack), &accounts.cpu(cpu.id)))
                .collect(),
            warnings: vec![self.reason.clone()],
            ..Harvest::default()
        };
        if self.demand.tasks {
            self.harvest_tasks(setup, &mut harvest);
        }
        let summed = self
            .cpus
            .iter()
            .map(|cpu| accounts.cpu(*cpu))
            .reduce(|sum, cpu| sum.plus(&cpu));
        let summed = summed
            .filter(|_| self.reader.only.is_none())
            .map(|summed| summed.or(&accounts.whole));
        harvest.whole = summed.map(|summed| {
            let mut counts = setup.cpu_counts(Err(lack), &summed);
            for (index, count) in counts.iter_mut().enumerate() {
                // Without `/proc/schedstat`, waiting is known only from the tasks.
                if count.absence() == Some(Absence::Unsupported) && !harvest.tasks.is_empty() {
                    *count = sum_over(&harvest.tasks, |sample| sample.counts[index]);
                }
            }
            Whole {
                // The CPUs' figures move in steps, and can fall short of the tasks' finer ones.
                busy_seconds: summed.busy_seconds().map(|busy| {
                    busy.max(
                        harvest
                            .tasks
                            .iter()
                            .filter_map(|task| task.busy_seconds.number())
                            .sum(),
                    )
                }),
                counts,
            }
        });
        match std::mem::take(&mut self.reader.uncovered) {
            0 => {}
            threads => harvest.warnings.insert(
                0,
                Problem::OutOfDescriptors(Uncovered::Threads {
                    count: threads,
                    of: None,
                }),
            ),
        }
        harvest
    }
}
