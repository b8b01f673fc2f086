//! The perf events that sample one CPU, and the ring buffer that they share.

use std::{
    io,
    os::fd::{AsRawFd, BorrowedFd},
};

use perf_event::{Builder, Clock, Counter, ReadFormat, SampleFlag, Sampler};
use perf_event_open_sys::ioctls;
use rustix::io::Errno;

use super::{
    ledger::Mark,
    records::{self, Record},
    timestamps::Anchor,
};
use crate::{
    machine::PmuKind,
    plan::{CounterId, Plan, software},
    registry::Encoding,
    source::linux::{
        clock,
        group::{self, Attach, Group, Reading},
    },
};

/// The shortest period that the kernel's clock events accept.
const PROBE_DELAY_NANOSECONDS: u64 = 10_000;

#[derive(Clone, Copy, Debug)]
pub(super) struct Format {
    pub ring_bytes: usize,
    pub with_cgroup: bool,
    /// Nanoseconds between the checkpoints of hardware groups, where they have any.
    pub checkpoint_period: Option<u64>,
}

/// A group whose `context-switches` member samples it at each switch.
///
/// Its hardware events are opened first, because up to Linux 6.1 one that joins a software leader
/// waits for an RCU grace period. Values are given out with the software events first.
#[derive(Debug)]
struct SampledGroup {
    group: Group,
    hardware_events: usize,
    /// The members before the clock that takes checkpoints, if there is one.
    counted: usize,
    anchor: Anchor,
}

/// What took a sample that has a group's values.
#[derive(Clone, Copy, Debug)]
pub(super) enum Origin {
    Switch {
        stream: usize,
        /// It has the id of another program's event, and so its task and time too.
        is_shared: bool,
    },
    Checkpoint {
        stream: usize,
    },
}

/// A record copied out of the ring, where it may have wrapped around.
#[derive(Debug, Default)]
struct Staged {
    kind: u32,
    time: u64,
    words: Vec<u64>,
    origin: Option<Origin>,
}

pub(super) struct Ring {
    /// A clock that takes one sample when asked to, and so names a task that never leaves the CPU.
    /// Unlike a periodic one it wakes no idle CPU between ticks. The ring buffer is mapped from it.
    probe: Sampler,
    streams: Vec<SampledGroup>,
    with_cgroup: bool,
    staged: Staged,
    has_staged: bool,
}

impl Ring {
    /// Each stream starts with the counter of switches, and ends with its hardware events. All is
    /// disabled.
    pub fn open(
        plan: &Plan,
        cpu: u32,
        streams: &[Vec<CounterId>],
        format: Format,
    ) -> Result<Self, Errno> {
        let probe = Encoding::software(software::CPU_CLOCK);
        let probe = Group::open_with(&[&probe], Attach::Cpu(cpu), |_, builder| {
            set_clock(builder);
            set_sampling(builder, PROBE_DELAY_NANOSECONDS, format);
            builder.wakeup_watermark(format.ring_bytes / 4);
        });
        let probe = probe
            .map_err(|refusal| refusal.errno)?
            .into_leader()
            .sampled(format.ring_bytes)
            .map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::NOMEM))?;
        let mut groups = Vec::new();
        for (stream, members) in streams.iter().enumerate() {
            let group = SampledGroup::open(plan.encodings(members), cpu, stream, format)?;
            for sampler in [group.switches()].into_iter().chain(group.checkpoints()) {
                // SAFETY: the request takes a descriptor by value, and both are open perf events.
                checked(unsafe { ioctls::SET_OUTPUT(sampler.as_raw_fd(), probe.as_raw_fd()) })?;
            }
            groups.push(group);
        }
        Ok(Self {
            probe,
            streams: groups,
            with_cgroup: format.with_cgroup,
            staged: Staged::default(),
            has_staged: false,
        })
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        group::descriptor(&self.probe)
    }

    /// How many values each stream gives.
    pub fn sizes(&self) -> impl Iterator<Item = usize> {
        self.streams.iter().map(|stream| stream.group.size())
    }

    pub fn enable(&mut self, stream: usize) -> io::Result<()> {
        let stream = &mut self.streams[stream];
        let from = clock::raw();
        stream.group.enable()?;
        stream.anchor.between = (from, clock::raw());
        Ok(())
    }

    /// Reads a stream that goes on running.
    pub fn mark(&mut self, stream: usize) -> io::Result<Mark> {
        let from = clock::raw();
        let reading = self.streams[stream].read()?;
        Ok(self.marked(stream, reading, (from, clock::raw())))
    }

    pub fn end_turn(&mut self, stream: usize) -> io::Result<Mark> {
        let from = clock::raw();
        self.streams[stream].group.disable()?;
        let between = (from, clock::raw());
        let reading = self.streams[stream].read()?;
        Ok(self.marked(stream, reading, between))
    }

    fn marked(&mut self, stream: usize, reading: Reading, between: (u64, u64)) -> Mark {
        self.streams[stream].anchor = Anchor {
            enabled: reading.enabled,
            between,
        };
        Mark {
            stream,
            reading,
            between,
            ends_tick: stream == 0,
        }
    }

    pub fn ask_who_runs(&self) -> Result<(), Errno> {
        // SAFETY: the request takes a number by value, and the descriptor is an open perf event.
        checked(unsafe { ioctls::REFRESH(self.probe.as_raw_fd(), 1) })
    }

    /// The time of the oldest record not yet consumed.
    pub fn peek(&mut self) -> Option<u64> {
        if !self.has_staged {
            let record = self.probe.next_record()?;
            let Staged {
                kind, time, words, ..
            } = &mut self.staged;
            words.clear();
            // Records and the ring are whole words, so the wrap splits none.
            for part in record.data() {
                let part = part.as_chunks().0.iter();
                words.extend(part.map(|bytes| u64::from_ne_bytes(*bytes)));
            }
            *kind = record.ty();
            *time = records::time(*kind, words);
            drop(record);
            self.staged.origin = self.identify_sample();
            self.has_staged = true;
        }
        Some(self.staged.time)
    }

    /// Finds the stream of a staged sample, orders its values, and checks its time.
    fn identify_sample(&mut self) -> Option<Origin> {
        let Staged {
            kind, time, words, ..
        } = &mut self.staged;
        let read = records::group_read(*kind, words, self.with_cgroup)?;
        let index = match read.leader_id {
            Some(id) => (self.streams.iter()).position(|it| it.group.counter(0).id() == id)?,
            None => 0,
        };
        let stream = &self.streams[index];
        if read.values.len() != stream.group.size() {
            return None;
        }
        read.values[..stream.counted].rotate_left(stream.hardware_events);
        if stream.checkpoints().is_some_and(|it| it.id() == read.event) {
            return Some(Origin::Checkpoint { stream: index });
        }
        *time = stream.anchor.checked_time(*time, read.enabled);
        Some(Origin::Switch {
            stream: index,
            is_shared: (self.streams.iter()).all(|it| it.switches().id() != read.event),
        })
    }

    /// Consumes the record that `peek` found, and gives it with its time.
    pub fn consume(&mut self) -> (Option<Record<'_>>, u64, Option<Origin>) {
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
        stream: usize,
        format: Format,
    ) -> Result<Self, Errno> {
        let clock = Encoding::software(software::CPU_CLOCK);
        let (counted, mut encodings) = (encodings.len(), encodings);
        let on_cores = encodings.iter().filter(|it| it.kind == PmuKind::Core);
        let hardware_events = on_cores.count();
        encodings.rotate_right(hardware_events);
        let checkpoint_period = format.checkpoint_period.filter(|_| stream > 0);
        if checkpoint_period.is_some() {
            encodings.push(&clock);
        }
        let group = Group::open_with(&encodings, Attach::Cpu(cpu), |member, builder| {
            set_clock(builder);
            match checkpoint_period {
                Some(period) if member == counted => set_sampling(builder, period, format),
                _ if member == hardware_events => set_sampling(builder, 1, format),
                _ => return,
            }
            builder.sample(SampleFlag::READ);
            if stream == 0 {
                builder.comm(true).task(true);
            } else {
                // On Linux 6.12 all samples of one switch have the same `PERF_SAMPLE_IDENTIFIER`.
                // Stream 0 is known by having no ids among its values, and so stays small.
                builder.attrs_mut().read_format |= ReadFormat::ID.bits();
            }
        });
        Ok(Self {
            group: group.map_err(|refusal| refusal.errno)?,
            hardware_events,
            counted,
            anchor: Anchor::default(),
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

/// Records of different CPUs are merged by this clock, which a group and a ring must share.
fn set_clock(builder: &mut Builder<'_>) {
    builder.clockid(Clock::MONOTONIC_RAW);
}

fn set_sampling(builder: &mut Builder<'_>, period: u64, format: Format) {
    builder.sample(SampleFlag::IDENTIFIER | SampleFlag::TID | SampleFlag::TIME);
    builder.sample_period(period).sample_id_all(true);
    if format.with_cgroup {
        builder.sample(SampleFlag::CGROUP);
    }
}

fn checked(status: libc::c_int) -> Result<(), Errno> {
    if status < 0 {
        Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO))
    } else {
        Ok(())
    }
}
