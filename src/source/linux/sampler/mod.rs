//! Every task on the machine, with descriptors that grow only with the CPUs: each CPU's counters
//! are sampled whenever a task leaves it.

mod ledger;
mod records;
mod rings;
mod rotation;
mod rows;
mod tasks;
mod timestamps;

use std::{
    cmp::Reverse,
    collections::BinaryHeap,
    os::fd::BorrowedFd,
    thread,
    time::{Duration, Instant},
};

use rustix::io::Errno;

use self::{
    ledger::{Ledger, Page, Party},
    records::{Ids, Record},
    rings::{Format, Origin, Ring},
    rotation::Rotation,
    tasks::{TaskId, Tasks},
};
use super::{
    Roots, clock,
    collector::{Collector, Harvest, Trouble},
    cpu_watch::{CpuWatch, has_stopped},
    descriptors,
    group::MOST_MEMBERS,
    roots::parsed,
    setup::Setup,
};
use crate::{
    plan::{CounterId, Role},
    problem::{Problem, Uncovered},
    source::Demand,
};

const ALL_RINGS_BYTES: usize = 32 << 20;
const RING_BYTES: std::ops::RangeInclusive<usize> = 256 << 10..=1 << 20;
/// Below this a ring would overflow at any real load.
const SMALLEST_RING_BYTES: usize = 16 << 10;
const SURVEY_BUDGET: Duration = Duration::from_millis(25);
/// A probe answers within microseconds, unless a hypervisor has set its CPU aside.
const PROBE_PATIENCE: Duration = Duration::from_millis(50);

struct SampledCpu {
    ring: Ring,
    /// The counters of each stream.
    streams: Vec<Vec<CounterId>>,
    ledger: Ledger,
    /// The stream of hardware events whose turn it is, if they are apart from stream 0.
    turn: Option<usize>,
    last_exit: Option<(Ids, TaskId)>,
    /// Stream 0's enabled time at the last tick's end, and a moment just after that.
    marked: (u64, u64),
    /// A sample of this tick had the id of another program's event.
    shared_samples: bool,
    stopped: bool,
}

pub(super) struct Sampler {
    cpus: Vec<SampledCpu>,
    /// The kernel's accounting, and the groups that cannot be sampled.
    plain: CpuWatch,
    tasks: Tasks,
    idle_tasks: bool,
    sharing: bool,
    /// None unless hardware events are multiplexed.
    rotation: Option<Rotation>,
    lost_records: u64,
}

impl Sampler {
    /// `sharing` keeps hardware events out of stream 0, which another user of the counters would
    /// otherwise take off the CPU with them.
    pub fn open(
        setup: &Setup,
        roots: &Roots,
        cpus: &[u32],
        demand: &Demand,
        sharing: bool,
    ) -> Result<Self, Problem> {
        let turns = setup.plan.groups.len();
        descriptors::make_room(cpus.len() * (setup.plan.counters.len() + 2 * turns + 1));
        let share =
            (ALL_RINGS_BYTES / cpus.len().max(1)).clamp(*RING_BYTES.start(), *RING_BYTES.end());
        let mut format = Format {
            ring_bytes: 1 << share.ilog2(),
            with_cgroup: demand.cgroups,
            checkpoint_period: sharing.then(|| checkpoint_period(roots)),
        };
        let mut apart = sharing;
        let sampled = loop {
            let open = |cpu: &u32| SampledCpu::open(setup, *cpu, format, apart);
            match cpus.iter().map(open).collect::<Result<Vec<_>, _>>() {
                Ok(sampled) => break sampled,
                // The allowance of locked memory is used up.
                Err(Errno::PERM | Errno::NOMEM) if format.ring_bytes > SMALLEST_RING_BYTES => {
                    format.ring_bytes /= 2
                }
                Err(Errno::INVAL) if format.with_cgroup => format.with_cgroup = false,
                Err(Errno::INVAL) if !apart => apart = true,
                Err(errno) => return Err(cannot_sample(errno)),
            }
        };
        let mut tasks = Tasks::new(roots, setup.stand_ins(false), demand.cgroups);
        tasks.survey((!demand.idle_tasks).then_some(SURVEY_BUDGET));
        let groups = sampled.iter().map(|cpu| cpu.streams.len() - 1).max();
        Ok(Self {
            rotation: Rotation::among(groups.unwrap_or(0)),
            cpus: sampled,
            plain: CpuWatch::open(setup, roots, cpus, |group| group.role == Role::Apart),
            tasks,
            idle_tasks: demand.idle_tasks,
            sharing,
            lost_records: 0,
        })
    }

    /// Takes in every record up to now. Names and births must be applied in the order in which they
    /// happened, whichever CPU saw them, so the rings are merged by time.
    fn drain(&mut self) {
        let now = clock::raw();
        let oldest = |(index, cpu): (usize, &mut SampledCpu)| {
            Some(Reverse((
                cpu.ring.peek().filter(|time| *time <= now)?,
                index,
            )))
        };
        let mut pending: BinaryHeap<_> = self
            .cpus
            .iter_mut()
            .enumerate()
            .filter_map(oldest)
            .collect();
        while let Some(Reverse((_, index))) = pending.pop() {
            let until = pending.peek().map_or(now, |Reverse((time, _))| *time);
            let cpu = &mut self.cpus[index];
            while cpu.ring.peek().is_some_and(|time| time <= until) {
                self.lost_records += cpu.apply_record(&mut self.tasks);
            }
            pending.extend(oldest((index, cpu)));
        }
    }

    /// Ends the tick on every CPU, and finds out who was running at that moment.
    fn end_tick(&mut self) {
        self.cpus.iter_mut().for_each(SampledCpu::mark_tick);
        self.drain();
        for cpu in &mut self.cpus {
            cpu.ledger.settle_if_undisturbed();
            if cpu.awaits_sample() {
                cpu.stopped |= cpu.ring.ask_who_runs().is_err();
            }
        }
        let asked = Instant::now();
        let mut pause = Duration::from_micros(100);
        while self.cpus.iter().any(SampledCpu::awaits_sample) && asked.elapsed() < PROBE_PATIENCE {
            thread::sleep(pause);
            pause *= 2;
            self.drain();
        }
    }
}

impl Collector for Sampler {
    fn start(&mut self, setup: &Setup) {
        self.plain.restart(setup);
        self.cpus.iter_mut().for_each(SampledCpu::start);
        if let Some(rotation) = &mut self.rotation {
            rotation.begin_turn(Duration::ZERO);
        }
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        self.cpus.iter().map(|cpu| cpu.ring.descriptor()).collect()
    }

    fn due(&self, interval: Duration) -> Option<Instant> {
        Some(self.rotation.as_ref()?.turn_ends(interval))
    }

    fn attend(&mut self, interval: Duration) {
        let now = Instant::now();
        if let Some(rotation) = &mut self.rotation
            && rotation.turn_ends(interval) <= now
        {
            self.cpus.iter_mut().for_each(SampledCpu::next_turn);
            rotation.begin_turn(now.elapsed());
        }
        self.drain();
    }

    fn samples_tasks(&self) -> bool {
        true
    }

    fn harvest(&mut self, setup: &Setup) -> Harvest {
        self.end_tick();
        let (plain, accounts) = self.plain.observe(setup);
        let sheets: Vec<rows::Sheet<'_>> = (self.cpus.iter_mut().zip(plain))
            .map(|(sampled, (cpu, plain))| rows::Sheet {
                cpu,
                page: sampled.take_page(setup.machine.access.pid_namespace),
                streams: &sampled.streams,
                sharing: self.sharing,
                plain,
                accounts: accounts.cpu(cpu.id),
            })
            .collect();
        let (mut harvest, ran) = rows::harvest(setup, &sheets, &mut self.tasks);
        if self.lost_records > 0 {
            let lost = std::mem::take(&mut self.lost_records);
            harvest.warnings.insert(0, Problem::LostSamples(lost));
            self.tasks.doubt(|id| ran.contains_key(&id));
            if self.idle_tasks {
                self.tasks.survey(None);
            }
        }
        if self.idle_tasks {
            harvest.add_resting(setup, self.tasks.resting(|id| ran.contains_key(&id)));
        }
        self.tasks.finish_tick();
        if !self.idle_tasks {
            self.tasks.shed_sleepers();
        }
        if self.plain.broken || self.cpus.iter().any(|cpu| cpu.stopped) {
            harvest.trouble = Some(Trouble::CpusChanged);
        }
        harvest
    }
}

impl SampledCpu {
    fn open(setup: &Setup, id: u32, format: Format, apart: bool) -> Result<Self, Errno> {
        let with_role = |role: Role| {
            setup
                .plan
                .groups_on(&setup.machine, id)
                .filter(move |group| group.role == role)
        };
        let mut streams: Vec<Vec<CounterId>> = with_role(Role::Free)
            .map(|group| group.members.clone())
            .collect();
        let switches = *streams
            .first()
            .and_then(|free| free.first())
            .ok_or(Errno::NOENT)?;
        match with_role(Role::Turn).collect::<Vec<_>>()[..] {
            [only] if !apart && streams[0].len() + only.members.len() <= MOST_MEMBERS => {
                streams[0].extend(&only.members)
            }
            ref turns => streams.extend(
                turns
                    .iter()
                    .map(|turn| [&[switches], &turn.members[..]].concat()),
            ),
        }
        let ring = Ring::open(&setup.plan, id, &streams, format)?;
        Ok(Self {
            ledger: Ledger::new(ring.sizes()),
            ring,
            // CPUs start on different turns, so that the machine's totals always see every event.
            turn: (streams.len() > 1).then(|| 1 + id as usize % (streams.len() - 1)),
            streams,
            last_exit: None,
            marked: (0, u64::MAX),
            shared_samples: false,
            stopped: false,
        })
    }

    fn start(&mut self) {
        for stream in [0].into_iter().chain(self.turn) {
            self.stopped |= self.ring.enable(stream).is_err();
        }
        self.marked = (0, clock::raw());
    }

    fn awaits_sample(&self) -> bool {
        !self.stopped && self.ledger.awaits_sample()
    }

    fn next_turn(&mut self) {
        let Some(turn) = self
            .turn
            .filter(|_| self.streams.len() > 2 && !self.stopped)
        else {
            return;
        };
        let next = turn % (self.streams.len() - 1) + 1;
        match self
            .ring
            .end_turn(turn)
            .and_then(|mark| self.ring.enable(next).map(|()| mark))
        {
            Ok(mark) => self.ledger.mark(mark),
            Err(_) => self.stopped = true,
        }
        self.turn = Some(next);
    }

    fn mark_tick(&mut self) {
        for stream in self.turn.into_iter().chain([0]) {
            let Ok(mark) = self.ring.mark(stream) else {
                self.stopped = true;
                return;
            };
            if mark.ends_tick {
                let (enabled, at) =
                    std::mem::replace(&mut self.marked, (mark.reading.enabled, mark.between.1));
                self.stopped |= has_stopped(
                    mark.reading.enabled.saturating_sub(enabled),
                    mark.between.0.saturating_sub(at),
                );
            }
            self.ledger.mark(mark);
        }
    }

    /// None if the counters have stopped.
    fn take_page(&mut self, in_pid_namespace: bool) -> Option<Page> {
        let shared_samples = std::mem::take(&mut self.shared_samples);
        let mut page = self.ledger.take_page().filter(|_| !self.stopped)?;
        if in_pid_namespace {
            // Here all outside tasks look idle, so only the events' ids can tell.
            page.has_foreign_tids = shared_samples;
        }
        Some(page)
    }

    /// Consumes the ring's staged record. Gives the number of records that it reports as lost.
    fn apply_record(&mut self, tasks: &mut Tasks) -> u64 {
        let (record, time, origin) = self.ring.consume();
        match record {
            Some(Record::Sample {
                task,
                totals,
                cgroup,
            }) => {
                let party = party(task, self.last_exit, tasks);
                match (totals, origin) {
                    (Some(totals), Some(Origin::Switch { stream, is_shared })) => {
                        self.ledger.switch(stream, totals, party, time, cgroup);
                        self.shared_samples |= is_shared;
                    }
                    (Some(totals), Some(Origin::Checkpoint { stream })) => {
                        self.ledger.checkpoint(stream, totals, party, time, cgroup);
                    }
                    (None, _) => self.ledger.probe(party, time, cgroup),
                    // Taking its CPU offline has broken the group up.
                    (Some(_), None) => {}
                }
            }
            Some(Record::Fork { child, parent }) => tasks.fork(child, parent, time),
            Some(Record::Name(ids, name)) => tasks.rename(ids, &name),
            Some(Record::Exit(ids)) => self.last_exit = tasks.exit(ids).map(|id| (ids, id)),
            Some(Record::Lost(count)) => {
                self.ledger.lose_records();
                self.last_exit = None;
                return count;
            }
            None => {}
        }
        0
    }
}

/// Well within a turn of the kernel's multiplexing, unless the kernel would throttle that rate.
fn checkpoint_period(roots: &Roots) -> u64 {
    const MAX_RATE: u64 = 2000;
    let allowed = parsed::<u64>(roots.proc.join("sys/kernel/perf_event_max_sample_rate"));
    1_000_000_000 / allowed.map_or(MAX_RATE, |allowed| (allowed / 4).clamp(1, MAX_RATE))
}

/// An exiting task is sampled without its number, and is the one whose exit this CPU recorded last.
fn party(task: Ids, last_exit: Option<(Ids, TaskId)>, tasks: &mut Tasks) -> Party {
    match (task.tid, last_exit) {
        (0, _) => Party::Idle,
        (Ids::GONE, Some((exited, id))) if [Ids::GONE, exited.pid].contains(&task.pid) => {
            Party::Task(id)
        }
        (Ids::GONE, _) => Party::Unattributed,
        _ => Party::Task(tasks.id_of(task)),
    }
}

fn cannot_sample(errno: Errno) -> Problem {
    match errno {
        Errno::MFILE | Errno::NFILE => Problem::OutOfDescriptors(Uncovered::Cpus),
        Errno::PERM | Errno::NOMEM => Problem::OutOfLockedMemory,
        _ => Problem::SamplingRefused(errno),
    }
}
