//! The groups that sample one CPU at each context switch, and the ring buffer that they share.

use std::{
    io,
    os::fd::{AsRawFd, BorrowedFd},
};

use perf_event::{Builder, Clock, Counter, ReadFormat, SampleFlag, Sampler};
use perf_event_open_sys::ioctls;
use rustix::io::Errno;

use super::{
    attr::Attach,
    group::{self, CounterGroup, Group, Reading},
    records::{self, Record},
    timestamps::TimeAnchor,
};
use crate::{
    machine::PmuKind,
    plan::{CounterId, Plan, software},
    registry::Encoding,
    source::linux::clock,
};

/// The shortest period that the kernel's clock events accept.
const ONESHOT_DELAY_NANOSECONDS: u64 = 10_000;

/// The size of a ring buffer, and what its samples hold.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RingOptions {
    pub bytes: usize,
    /// `PERF_SAMPLE_CGROUP` and `PERF_RECORD_CGROUP`.
    pub with_cgroup: bool,
    /// Nanoseconds between the checkpoints of hardware groups, where they have any.
    pub checkpoint_period: Option<u64>,
}

/// A `read` of a sampled group, at the end of a tick or of the group's time slice.
#[derive(Clone, Debug)]
pub(crate) struct BoundaryRead {
    pub group: usize,
    pub reading: Reading,
    /// The reading describes a moment between these two.
    pub between: (u64, u64),
    pub ends_tick: bool,
}

/// The event that took a sample which has a group's values.
#[derive(Clone, Copy, Debug)]
pub(crate) enum SampleOrigin {
    /// The group's `context-switches`.
    Switch {
        group: usize,
        /// The sample has the id of another program's event, and so that one's task and time too.
        is_shared: bool,
    },
    /// The group's periodic clock.
    Checkpoint { group: usize },
}

/// One CPU's sampled groups and their ring buffer.
pub(crate) struct Ring {
    /// A `cpu-clock` that takes one sample when asked to, and so names a task that never leaves the
    /// CPU. Unlike a periodic one it wakes no idle CPU between ticks. The ring buffer is mapped
    /// from it.
    oneshot_clock: Sampler,
    groups: Vec<SampledGroup>,
    with_cgroup: bool,
    staged: StagedRecord,
    has_staged: bool,
}

/// A group whose `context-switches` member samples it, with `PERF_SAMPLE_READ`, at each switch.
///
/// Its hardware events are opened first, because up to Linux 6.1 one that joins a software leader
/// waits for an RCU grace period. Values are given out with the software events first.
#[derive(Debug)]
struct SampledGroup {
    group: Group,
    hardware_events: usize,
    /// The number of members, without the clock that takes checkpoints.
    counted: usize,
    anchor: TimeAnchor,
}

/// A record copied out of the ring buffer, where it may have wrapped around.
#[derive(Debug, Default)]
struct StagedRecord {
    kind: u32,
    time: u64,
    words: Vec<u64>,
    origin: Option<SampleOrigin>,
}

impl Ring {
    /// Opens the groups, disabled. Each starts with `context-switches`, and ends with its hardware
    /// events.
    pub fn open(
        plan: &Plan,
        cpu: u32,
        groups: &[Vec<CounterId>],
        options: RingOptions,
    ) -> Result<Self, Errno> {
        let clock = Encoding::software(software::CPU_CLOCK);
        let clock = Group::open(&[&clock], Attach::Cpu(cpu), |_, builder| {
            set_clock(builder);
            set_sampling(builder, ONESHOT_DELAY_NANOSECONDS, options);
            builder.wakeup_watermark(options.bytes / 4);
        });
        let oneshot_clock = clock
            .map_err(|error| error.errno)?
            .into_leader()
            .sampled(options.bytes)
            .map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::NOMEM))?;
        let mut opened = Vec::new();
        for (index, members) in groups.iter().enumerate() {
            let group = SampledGroup::open(plan.encodings(members), cpu, index, options)?;
            for sampler in [group.switches()].into_iter().chain(group.checkpoints()) {
                let (sampler, output) = (sampler.as_raw_fd(), oneshot_clock.as_raw_fd());
                // SAFETY: the request takes a descriptor by value, and both are open perf events.
                checked(unsafe { ioctls::SET_OUTPUT(sampler, output) })?;
            }
            opened.push(group);
        }
        Ok(Self {
            oneshot_clock,
            groups: opened,
            with_cgroup: options.with_cgroup,
            staged: StagedRecord::default(),
            has_staged: false,
        })
    }

    /// A descriptor that is readable when the ring buffer is a quarter full.
    pub fn descriptor(&self) -> BorrowedFd<'_> {
        group::descriptor(&self.oneshot_clock)
    }

    /// How many values each group gives.
    pub fn sizes(&self) -> impl Iterator<Item = usize> {
        self.groups.iter().map(|sampled| sampled.group.size())
    }

    pub fn enable(&mut self, group: usize) -> io::Result<()> {
        let sampled = &mut self.groups[group];
        let from = clock::raw();
        sampled.group.enable()?;
        sampled.anchor.between = (from, clock::raw());
        Ok(())
    }

    /// Reads a group that goes on running.
    pub fn read(&mut self, group: usize) -> io::Result<BoundaryRead> {
        let from = clock::raw();
        let reading = self.groups[group].read()?;
        Ok(self.boundary(group, reading, (from, clock::raw())))
    }

    /// Takes a group off the counters, and reads it.
    pub fn disable(&mut self, group: usize) -> io::Result<BoundaryRead> {
        let from = clock::raw();
        self.groups[group].group.disable()?;
        let between = (from, clock::raw());
        let reading = self.groups[group].read()?;
        Ok(self.boundary(group, reading, between))
    }

    fn boundary(&mut self, group: usize, reading: Reading, between: (u64, u64)) -> BoundaryRead {
        self.groups[group].anchor = TimeAnchor {
            enabled: reading.enabled,
            between,
        };
        BoundaryRead {
            group,
            reading,
            between,
            ends_tick: group == 0,
        }
    }

    /// Arms the one-shot clock, whose sample then names the task that is on the CPU.
    pub fn sample_current_task(&self) -> Result<(), Errno> {
        // SAFETY: the request takes a number by value, and the descriptor is an open perf event.
        checked(unsafe { ioctls::REFRESH(self.oneshot_clock.as_raw_fd(), 1) })
    }

    /// The time of the oldest record not yet consumed.
    pub fn peek(&mut self) -> Option<u64> {
        if !self.has_staged {
            let record = self.oneshot_clock.next_record()?;
            let staged = &mut self.staged;
            staged.words.clear();
            copy_words(record.data(), &mut staged.words);
            staged.kind = record.ty();
            staged.time = records::time(staged.kind, &staged.words);
            drop(record);
            self.staged.origin = self.identify_sample();
            self.has_staged = true;
        }
        Some(self.staged.time)
    }

    /// Finds the group of a staged sample, orders its values, and checks its time.
    fn identify_sample(&mut self) -> Option<SampleOrigin> {
        let staged = &mut self.staged;
        let read = records::group_read(staged.kind, &mut staged.words, self.with_cgroup)?;
        let index = match read.leader_id {
            Some(id) => (self.groups.iter()).position(|it| it.group.counter(0).id() == id)?,
            None => 0,
        };
        let sampled = &self.groups[index];
        if read.values.len() != sampled.group.size() {
            return None;
        }
        read.values[..sampled.counted].rotate_left(sampled.hardware_events);
        if sampled
            .checkpoints()
            .is_some_and(|it| it.id() == read.event)
        {
            return Some(SampleOrigin::Checkpoint { group: index });
        }
        staged.time = sampled.anchor.checked_time(staged.time, read.enabled);
        Some(SampleOrigin::Switch {
            group: index,
            is_shared: (self.groups.iter()).all(|it| it.switches().id() != read.event),
        })
    }

    /// Consumes the record that `peek` found, and gives it with its time.
    pub fn consume(&mut self) -> (Option<Record<'_>>, u64, Option<SampleOrigin>) {
        self.has_staged = false;
        let staged = &self.staged;
        let record = records::decode(staged.kind, &staged.words, self.with_cgroup);
        (record, staged.time, staged.origin)
    }
}

impl SampledGroup {
    fn open(
        encodings: Vec<&Encoding>,
        cpu: u32,
        index: usize,
        options: RingOptions,
    ) -> Result<Self, Errno> {
        let clock = Encoding::software(software::CPU_CLOCK);
        let mut encodings = encodings;
        let counted = encodings.len();
        let on_cores = encodings.iter().filter(|it| it.kind == PmuKind::Core);
        let hardware_events = on_cores.count();
        encodings.rotate_right(hardware_events);
        if index > 0 && options.checkpoint_period.is_some() {
            encodings.push(&clock);
        }
        let group = Group::open(&encodings, Attach::Cpu(cpu), |member, builder| {
            set_clock(builder);
            match options.checkpoint_period {
                Some(period) if member == counted => set_sampling(builder, period, options),
                _ if member == hardware_events => set_sampling(builder, 1, options),
                _ => return,
            }
            builder.sample(SampleFlag::READ);
            if index == 0 {
                builder.comm(true).task(true).cgroup(options.with_cgroup);
            } else {
                // On Linux 6.12 all samples of one switch have the same `PERF_SAMPLE_IDENTIFIER`, so
                // groups are told apart by `PERF_FORMAT_ID`. Group 0 is the one without, which
                // keeps its samples small.
                builder.attrs_mut().read_format |= ReadFormat::ID.bits();
            }
        });
        Ok(Self {
            group: group.map_err(|error| error.errno)?,
            hardware_events,
            counted,
            anchor: TimeAnchor::default(),
        })
    }

    fn switches(&self) -> &Counter {
        self.group.counter(self.hardware_events)
    }

    fn checkpoints(&self) -> Option<&Counter> {
        (self.counted < self.group.size()).then(|| self.group.counter(self.counted))
    }

    fn read(&self) -> io::Result<Reading> {
        let mut reading = Reading::default();
        self.group.read(&mut reading)?;
        reading.values[..self.counted].rotate_left(self.hardware_events);
        Ok(reading)
    }
}

/// Records of different CPUs are merged by this clock, which a group and its ring buffer must share.
fn set_clock(builder: &mut Builder<'_>) {
    builder.clockid(Clock::MONOTONIC_RAW);
}

fn set_sampling(builder: &mut Builder<'_>, period: u64, options: RingOptions) {
    builder.sample(SampleFlag::IDENTIFIER | SampleFlag::TID | SampleFlag::TIME);
    builder.sample_period(period).sample_id_all(true);
    if options.with_cgroup {
        builder.sample(SampleFlag::CGROUP);
    }
}

pub(crate) fn checked(status: libc::c_int) -> Result<(), Errno> {
    if status < 0 {
        Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO))
    } else {
        Ok(())
    }
}

/// Appends a record's parts. Records and the ring buffer are whole words, so the wrap splits none.
pub(crate) fn copy_words(parts: &[&[u8]], words: &mut Vec<u64>) {
    for part in parts {
        words.extend(
            part.as_chunks()
                .0
                .iter()
                .map(|bytes| u64::from_ne_bytes(*bytes)),
        );
    }
}
