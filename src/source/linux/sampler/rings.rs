//! The kernel objects that sample one CPU.

use std::{
    io,
    os::fd::{AsRawFd, BorrowedFd},
};

use perf_event::{Builder, Clock, Counter, SampleFlag, Sampler};
use perf_event_open_sys::ioctls;
use rustix::io::Errno;

use super::{ledger::Mark, records};
use crate::{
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
}

/// A sampled group of hardware events, which writes to stream 0's ring.
#[derive(Debug)]
struct Turn {
    leader: Counter,
    members: Vec<Counter>,
}

/// A record copied out of the ring, where it may have wrapped around.
#[derive(Debug, Default)]
pub(super) struct Staged {
    pub kind: u32,
    pub time: u64,
    pub words: Vec<u64>,
}

pub(super) struct Ring {
    /// The leader of stream 0.
    leader: Sampler,
    members: Vec<Counter>,
    turns: Vec<Turn>,
    /// A clock that takes one sample when asked to, and so names a task that never leaves the CPU.
    /// Unlike a periodic one it wakes no idle CPU between ticks.
    probe: Counter,
    staged: Staged,
    has_staged: bool,
}

impl Ring {
    /// Each stream starts with the counter of switches. All is disabled.
    pub fn open(
        plan: &Plan,
        cpu: u32,
        streams: &[Vec<CounterId>],
        format: Format,
    ) -> Result<Self, Errno> {
        let sampled = |builder: &mut Builder<'_>, period: u64| {
            builder.sample(SampleFlag::IDENTIFIER | SampleFlag::TID | SampleFlag::TIME);
            builder.sample_period(period).sample_id_all(true);
            if format.with_cgroup {
                builder.sample(SampleFlag::CGROUP);
            }
        };
        let open = |encodings: &[&Encoding], lead: &dyn Fn(&mut Builder<'_>)| {
            let adjust = |member: usize, builder: &mut Builder<'_>| {
                // Records of different CPUs are merged by this clock, and a group shares one.
                builder.clockid(Clock::MONOTONIC);
                if member == 0 {
                    lead(builder);
                }
            };
            Group::open_with(encodings, Attach::Cpu(cpu), adjust)
                .map(Group::into_counters)
                .map_err(|refusal| refusal.errno)
        };
        let open_stream = |index: usize| {
            open(&plan.encodings(&streams[index]), &|builder| {
                sampled(builder, 1);
                builder
                    .sample(SampleFlag::READ)
                    .comm(index == 0)
                    .task(index == 0)
                    .wakeup_watermark(format.ring_bytes / 4);
            })
        };

        let (leader, members) = open_stream(0)?;
        let leader = leader
            .sampled(format.ring_bytes)
            .map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::NOMEM))?;
        let redirect = |counter: &Counter| {
            // SAFETY: the request takes a descriptor by value, and both are open perf events.
            checked(unsafe { ioctls::SET_OUTPUT(counter.as_raw_fd(), leader.as_raw_fd()) })
        };
        let (probe, _) = open(&[&Encoding::software(software::CPU_CLOCK)], &|builder| {
            sampled(builder, PROBE_DELAY_NANOSECONDS)
        })?;
        redirect(&probe)?;
        let mut turns = Vec::new();
        for index in 1..streams.len() {
            let (leader, members) = open_stream(index)?;
            redirect(&leader)?;
            turns.push(Turn { leader, members });
        }
        Ok(Self {
            leader,
            members,
            turns,
            probe,
            staged: Staged::default(),
            has_staged: false,
        })
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        group::descriptor(&self.leader)
    }

    pub fn stream_count(&self) -> usize {
        self.turns.len() + 1
    }

    /// The stream whose samples carry this id.
    pub fn stream_of(&self, event: u64) -> Option<usize> {
        if event == self.leader.id() {
            return Some(0);
        }
        self.turns
            .iter()
            .position(|turn| turn.leader.id() == event)
            .map(|turn| turn + 1)
    }

    fn stream(&mut self, stream: usize) -> (&mut Counter, usize) {
        match stream.checked_sub(1) {
            None => (&mut self.leader, self.members.len() + 1),
            Some(turn) => {
                let Turn { leader, members } = &mut self.turns[turn];
                (leader, members.len() + 1)
            }
        }
    }

    pub fn enable(&mut self, stream: usize) -> io::Result<()> {
        self.stream(stream).0.enable()
    }

    /// Reads a stream that goes on running.
    pub fn mark(&mut self, stream: usize) -> io::Result<Mark> {
        let (leader, size) = self.stream(stream);
        let mut reading = Reading::default();
        let from = clock::monotonic();
        group::read_group(leader, size, &mut reading)?;
        Ok(Mark {
            stream,
            reading,
            between: (from, clock::monotonic()),
            ends_tick: stream == 0,
        })
    }

    pub fn end_turn(&mut self, stream: usize) -> io::Result<Mark> {
        let from = clock::monotonic();
        self.stream(stream).0.disable()?;
        let between = (from, clock::monotonic());
        Ok(Mark {
            between,
            ..self.mark(stream)?
        })
    }

    pub fn ask_who_runs(&self) -> Result<(), Errno> {
        // SAFETY: the request takes a number by value, and the descriptor is an open perf event.
        checked(unsafe { ioctls::REFRESH(self.probe.as_raw_fd(), 1) })
    }

    /// The time of the oldest record not yet consumed.
    pub fn peek(&mut self) -> Option<u64> {
        if !self.has_staged {
            let record = self.leader.next_record()?;
            let Staged { kind, time, words } = &mut self.staged;
            words.clear();
            // Records and the ring are whole words, so the wrap splits none.
            for part in record.data() {
                words.extend(
                    part.as_chunks()
                        .0
                        .iter()
                        .map(|bytes| u64::from_ne_bytes(*bytes)),
                );
            }
            *kind = record.ty();
            *time = records::time(*kind, words);
            self.has_staged = true;
        }
        Some(self.staged.time)
    }

    /// The record that `peek` found.
    pub fn staged(&self) -> &Staged {
        &self.staged
    }

    pub fn consume(&mut self) {
        self.has_staged = false;
    }
}

fn checked(status: libc::c_int) -> Result<(), Errno> {
    if status < 0 {
        Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO))
    } else {
        Ok(())
    }
}
