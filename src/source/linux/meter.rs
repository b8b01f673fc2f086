//! Totals between a start and a stop, for `stat` and the library.

use std::{sync::Arc, time::Instant};

use rustix::io::Errno;

use super::{
    Roots,
    accounting::{Accounts, ProcField},
    clock,
    counters::{Counters, Observed},
    cpu_watch::{CpuWatch, watched_cpus},
    descriptors,
    group::Attach,
    lineage::{self, Lineage, TaskIds},
    packages::Packages,
    proc::{self, Proc},
    setup::{Setup, Terms},
    trials::Reach,
};
use crate::{
    machine::Machine,
    problem::{Problem, Uncovered},
    source::{
        Bundle, CountedEvent, Counts, Meter, MeterReading, OpenError, Target, Totals, cross_check,
        plausibility::ZeroCheck,
    },
    value::{Absence, Note, Sum, Value},
};

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "a meter has one")]
enum Subject {
    Tasks {
        /// Or why some task has none: a sum without it would be too small.
        counters: Result<Vec<Counters>, Problem>,
        observed: Vec<Option<Observed>>,
        /// Totals while running, their changes once stopped.
        accounts: Accounts,
    },
    Cpus(Box<CpuWatch>, Vec<(Value, Counts)>),
}

#[derive(Debug)]
pub(crate) struct LinuxMeter {
    setup: Setup,
    scope: Target,
    proc: Proc,
    subject: Subject,
    packages: Packages,
    sockets: Vec<Counts>,
    started: Option<Instant>,
    seconds: f64,
    zeros: ZeroCheck,
}

impl LinuxMeter {
    /// Fails for a wrong PID or CPU only. What cannot be counted is absent from the totals.
    pub fn open(
        machine: Arc<Machine>,
        bundles: &[Bundle],
        scope: Target,
    ) -> Result<Self, OpenError> {
        let mut bundles = bundles.to_vec();
        if scope != Target::CallingThread {
            bundles.push(cross_check::cpu_time_events());
        }
        let bundles = &bundles;
        let roots = Roots::host();
        let proc = Proc::new(&roots);
        let (setup, subject) = if let Target::Cpus(only) = &scope {
            let cpus = watched_cpus(&machine, only.as_ref())?;
            let setup = Setup::new(
                machine,
                bundles,
                Terms {
                    reach: Reach::WholeCpus,
                    cpus: Some(&cpus),
                    ..Terms::OWN_TASKS
                },
            );
            let watch = CpuWatch::counting(&setup, &roots, &cpus);
            (setup, Subject::Cpus(Box::new(watch), Vec::new()))
        } else {
            if let Target::Processes(pids) = &scope {
                lineage::check_pids(&proc, pids)?;
            }
            let mut setup = Setup::new(machine, bundles, Terms::OWN_TASKS);
            if let Target::Processes(pids) = &scope {
                setup.refuse_probes_of_older_builds(&proc, || pids.clone());
            }
            let counters = open_on_tasks(&setup, &proc, &scope);
            (
                setup,
                Subject::Tasks {
                    counters,
                    observed: Vec::new(),
                    accounts: Accounts::default(),
                },
            )
        };
        let only = match &scope {
            Target::Cpus(only) => only.as_ref(),
            _ => None,
        };
        let packages = Packages::open(&setup, only);
        Ok(Self {
            setup,
            scope,
            proc,
            subject,
            packages,
            sockets: Vec::new(),
            started: None,
            seconds: 0.0,
            zeros: ZeroCheck::default(),
        })
    }

    /// Starts from zero, also after an earlier stop.
    fn restart(&mut self) {
        if self.started.is_some() {
            self.disable();
        }
        self.packages.enable();
        self.packages.take(&self.setup);
        let totals = self.task_accounts();
        self.started = Some(Instant::now());
        match &mut self.subject {
            Subject::Cpus(watch, _) => watch.restart(&self.setup),
            Subject::Tasks {
                counters, accounts, ..
            } => {
                *accounts = totals;
                if !matches!(self.scope, Target::Child(_)) {
                    counters.iter_mut().flatten().for_each(Counters::enable);
                }
            }
        }
    }

    fn disable(&mut self) {
        let Some(started) = self.started.take() else {
            return;
        };
        match &mut self.subject {
            Subject::Cpus(watch, samples) => {
                *samples = watch
                    .take_counts(&self.setup)
                    .into_iter()
                    .map(|sample| (sample.busy_seconds, sample.counts))
                    .collect();
            }
            Subject::Tasks {
                counters, observed, ..
            } => {
                counters.iter_mut().flatten().for_each(Counters::disable);
                *observed = counters
                    .iter_mut()
                    .flatten()
                    .map(|counters| counters.take(&self.setup))
                    .collect();
            }
        }
        self.seconds = started.elapsed().as_secs_f64();
        self.sockets = self
            .packages
            .take(&self.setup)
            .sockets
            .into_iter()
            .map(|sample| sample.counts)
            .collect();
        let totals = self.task_accounts();
        if let Subject::Tasks { accounts, .. } = &mut self.subject {
            *accounts = totals.since(accounts);
        }
    }

    /// Stops, if that has not been done.
    fn read(&mut self) -> Totals {
        self.disable();
        let setup = &self.setup;
        let mut events = setup.counted_events();
        self.packages.explain(&mut events);
        let (parts, cpus) = match &self.subject {
            Subject::Cpus(_, samples) => {
                let parts = samples.iter().map(|(busy, counts)| Part {
                    busy: *busy,
                    weight: 1.0,
                    counts: counts.clone(),
                });
                (parts.collect(), samples.len())
            }
            Subject::Tasks {
                counters,
                observed,
                accounts,
            } => {
                let accounts = *accounts;
                let lack = counters.as_ref().err();
                if let Some(problem) = lack {
                    let counted = events
                        .iter_mut()
                        .filter(|counted| !counted.event.encodings().is_empty());
                    for counted in counted {
                        counted.problem.get_or_insert_with(|| problem.clone());
                    }
                }
                (
                    task_parts(setup, lack, observed, &accounts),
                    setup.machine.cpus.len(),
                )
            }
        };
        let sum = |value: &dyn Fn(&Part) -> Value| {
            let mut sum = Sum::default();
            parts
                .iter()
                .for_each(|part| sum.add(value(part), part.weight));
            if parts.is_empty() {
                Value::Absent(Absence::NotCounted)
            } else {
                sum.value()
            }
        };
        let count = |(index, counted): (usize, &CountedEvent)| {
            if !counted.event.is_per_package() {
                return sum(&|part| part.counts[index]);
            }
            let sockets = self.sockets.iter().map(|counts| counts[index]);
            let sum = sockets.reduce(|sum, socket| sum.zip(socket, |a, b| a + b));
            sum.unwrap_or(Value::Absent(Absence::NotCounted))
                .noted(Note::MachineWide)
        };
        let mut totals = Totals {
            counts: events.iter().enumerate().map(count).collect(),
            busy_seconds: sum(&|part| part.busy),
            events,
            seconds: self.seconds,
            cpus: cpus as u32,
        };
        self.zeros.check_totals(&setup.machine, &mut totals);
        totals
    }

    /// Totals so far of what the kernel keeps for the whole scope.
    fn task_accounts(&self) -> Accounts {
        let lacks_counters = matches!(
            self.subject,
            Subject::Tasks {
                counters: Err(_),
                ..
            }
        );
        let wanted = self.setup.stand_ins(lacks_counters);
        match &self.scope {
            _ if wanted.is_empty() && !lacks_counters => Accounts::default(),
            Target::CallingThread => {
                let mut usage = libc::rusage::default();
                // SAFETY: the pointer is to an rusage that lives across the call.
                unsafe { libc::getrusage(libc::RUSAGE_THREAD, &mut usage) };
                let mut accounts = Accounts::of_usage(&usage);
                accounts[ProcField::Runtime] = clock::thread_runtime();
                if !wanted.any_of(&[ProcField::RunWait, ProcField::Migrations]) {
                    return accounts;
                }
                let tid = proc::own_tid();
                accounts.or(&self
                    .proc
                    .thread_accounts(std::process::id(), tid, wanted, None))
            }
            // Switches and waiting are kept per thread, and are gone when it ends.
            Target::Processes(pids) => {
                let family = |pid: u32| Some(proc::family_accounts(&self.proc.process_stat(pid)?));
                let mut lineage = Lineage::of(pids.iter().copied());
                lineage.tasks(&self.proc);
                if !pids.iter().all(|pid| lineage.members().contains(pid)) {
                    return Accounts::default();
                }
                lineage
                    .members()
                    .iter()
                    .filter_map(|pid| family(*pid))
                    .fold(Accounts::ZERO, |sum, part| sum.plus(&part))
            }
            Target::Child(_) => {
                let mut usage = libc::rusage::default();
                // SAFETY: the pointer is to an rusage that lives across the call.
                unsafe { libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage) };
                Accounts::of_usage(&usage)
            }
            Target::Named(_) | Target::Cpus(_) => Accounts::default(),
        }
    }
}

/// A share of the totals: one CPU's, or one attached thread's with its offspring.
struct Part {
    busy: Value,
    weight: f64,
    counts: Counts,
}

fn task_parts(
    setup: &Setup,
    lack: Option<&Problem>,
    observed: &[Option<Observed>],
    accounts: &Accounts,
) -> Vec<Part> {
    if let Some(problem) = lack {
        let mut counts = setup.task_counts(Err(problem.absence()), accounts);
        for count in counts
            .iter_mut()
            .filter(|count| count.absence() == Some(Absence::NotCounted))
        {
            *count = Value::Absent(problem.absence());
        }
        return vec![Part {
            busy: accounts.busy_seconds(),
            weight: 1.0,
            counts,
        }];
    }
    // The accounts are for the whole scope, so only the first part carries them.
    let part = |(index, observed): (usize, &Option<Observed>)| {
        let accounts = if index == 0 {
            *accounts
        } else {
            accounts.since(accounts)
        };
        Part {
            busy: observed
                .as_ref()
                .map_or(Value::Absent(Absence::NotCounted), Observed::seconds),
            weight: observed
                .as_ref()
                .map_or(1.0, |observed| observed.time as f64),
            counts: setup.task_counts(observed.as_ref().ok_or(Absence::NotCounted), &accounts),
        }
    };
    observed.iter().enumerate().map(part).collect()
}

fn open_on_tasks(setup: &Setup, proc: &Proc, scope: &Target) -> Result<Vec<Counters>, Problem> {
    if let Some(problem) = &setup.blocked {
        return Err(problem.clone());
    }
    let open = |attach: Attach| Counters::open(setup, setup.task_groups(), attach);
    let alone = |attach: Attach| {
        open(attach)
            .map(|counters| vec![counters])
            .map_err(|refused| refused.problem)
    };
    let open_all = |tasks: &[TaskIds]| {
        let each = setup.plan.counters.len();
        let covered = descriptors::make_room(tasks.len() * each) / each;
        if covered < tasks.len() {
            return Err(Problem::OutOfDescriptors(Uncovered::Threads {
                count: tasks.len() - covered,
                of: Some(tasks.len()),
            }));
        }
        let opened = tasks.iter().filter_map(|&(pid, tid)| {
            match open(Attach::Task {
                tid,
                inherit: true,
                from_exec: false,
            }) {
                Ok(counters) => Some(Ok(counters)),
                Err(refused) if refused.errno == Errno::SRCH => None,
                Err(refused) if refused.errno == Errno::ACCESS => Some(Err(Problem::ForeignTask {
                    access: setup.machine.access,
                    pid,
                })),
                Err(refused) => Some(Err(refused.problem)),
            }
        });
        opened.collect()
    };
    match scope {
        Target::Child(pid) => alone(Attach::Task {
            tid: *pid,
            inherit: true,
            from_exec: true,
        }),
        Target::Processes(pids) => Lineage::of(pids.iter().copied()).attach(proc, open_all),
        Target::CallingThread | Target::Named(_) | Target::Cpus(_) => alone(Attach::CallingThread),
    }
}

impl Meter for LinuxMeter {
    fn start(&mut self) {
        self.restart();
    }

    fn wait_for_end(&mut self, interrupt: std::os::fd::BorrowedFd<'_>) -> std::io::Result<()> {
        let pids = match &self.scope {
            Target::Processes(pids) => pids.clone(),
            _ => Vec::new(),
        };
        let mut exits = super::exits::ExitWatch::new(pids.iter().copied());
        while pids.is_empty() || !exits.is_empty() {
            if super::wakeups::wait(&exits.wakeups(), Some(interrupt))? {
                break;
            }
            exits.poll();
        }
        Ok(())
    }

    fn stop(&mut self) -> MeterReading {
        let totals = self.read();
        cross_check::check(
            totals,
            matches!(self.scope, Target::Processes(_) | Target::Child(_)),
        )
    }
}
