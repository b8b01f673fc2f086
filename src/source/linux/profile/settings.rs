//! How an event is sampled: its rate, what its samples hold, and its ring buffer.

use std::time::Duration;

use perf_event::{Builder, Clock, Counter, SampleFlag, Sampler};
use rustix::io::Errno;

use crate::{
    plan::software,
    problem::Problem,
    registry::{Encoding, Mode},
    source::{
        SampleDetail,
        linux::{
            host::Host,
            perf::{Attach, Group},
            roots::parsed,
        },
    },
    symbols::USER_REGISTERS,
};

/// Samples a second on one busy CPU: of the clock, of all other events together, and of one of them.
/// None is a round number, with which a program's own period could fall into step.
const CLOCK_RATE: u64 = 251;
const RATE_OF_EVENTS: u64 = 2999;
const MAX_RATE: u64 = 1499;
/// The same for each event where samples have stacks, and for all CPUs together.
const RATE_WITH_STACKS: u64 = 199;
const MAX_RATE_OF_MACHINE: u64 = 32_000;
const MIN_RATE: u64 = 19;

/// How much of a user stack is copied.
const STACK_BYTES: u32 = 16 << 10;
const MIN_RING_BYTES: usize = 32 << 10;

/// What an event is opened with.
#[derive(Clone, Debug)]
pub(super) struct SampleSettings {
    pub encoding: Encoding,
    pub rate: u64,
    pub precision: u64,
    pub has_stack: bool,
    /// It also reports mappings, execs and forks.
    pub tracks_tasks: bool,
}

impl SampleSettings {
    /// These settings, with as much precision and as many modes as the kernel allows.
    pub fn accepted(mut self, cpu: u32) -> Result<Self, Errno> {
        loop {
            let may_fall_back =
                self.encoding.mode == Mode::Both && !happens_only_in_kernel(&self.encoding);
            match self.open(Attach::CallingThread, cpu) {
                Ok(_) => return Ok(self),
                Err(Errno::ACCESS | Errno::PERM) if may_fall_back => {
                    self.encoding.mode = Mode::User
                }
                Err(_) if self.precision > 0 => self.precision -= 1,
                Err(errno) => return Err(errno),
            }
        }
    }

    pub fn open(&self, attach: Attach, cpu: u32) -> Result<Group, Errno> {
        let group = Group::open(&[&self.encoding], attach, |_, builder| {
            on_cpu(builder, cpu);
            // The kernel adapts the period to the rate, and each sample says what it was.
            builder
                .sample(SampleFlag::IP | SampleFlag::TID | SampleFlag::TIME | SampleFlag::PERIOD);
            builder.sample_frequency(self.rate).sample_id_all(true);
            builder.attrs_mut().set_precise_ip(self.precision);
            if USER_REGISTERS != 0 {
                builder
                    .sample(SampleFlag::REGS_USER)
                    .sample_regs_user(USER_REGISTERS);
            }
            if self.has_stack {
                builder
                    .sample(SampleFlag::CALLCHAIN)
                    .exclude_callchain_user(true)
                    // Newer kernels refuse an ordinary user who does not say so.
                    .exclude_callchain_kernel(self.encoding.mode == Mode::User);
            }
            if self.has_stack && USER_REGISTERS != 0 {
                builder
                    .sample(SampleFlag::STACK_USER)
                    .sample_stack_user(STACK_BYTES);
            }
            if self.tracks_tasks {
                builder
                    .mmap(true)
                    .mmap2(true)
                    .comm(true)
                    .comm_exec(true)
                    .task(true);
                builder.exclude_idle(true);
            }
        });
        group.map_err(|error| error.errno)
    }

    /// Room for the samples of several drains, and for a burst of mappings.
    pub fn ring_bytes(&self, drain_period: Duration) -> usize {
        let each = if self.has_stack {
            STACK_BYTES + 512
        } else {
            80
        };
        let bytes =
            (self.rate as f64 * drain_period.as_secs_f64() * 4.0 * f64::from(each)) as usize;
        let least = if self.tracks_tasks {
            4 * MIN_RING_BYTES
        } else {
            2 * MIN_RING_BYTES
        };
        bytes.next_power_of_two().max(least)
    }
}

/// The samples a second of the clock, and of each other event.
pub(super) fn rates(host: &Host, events: usize, cpus: usize, detail: SampleDetail) -> [u64; 2] {
    let others = events.saturating_sub(1).max(1) as u64;
    let mut rates = [CLOCK_RATE, (RATE_OF_EVENTS / others).min(MAX_RATE)];
    let mut of_machine = MAX_RATE_OF_MACHINE;
    if detail > SampleDetail::Function {
        (rates, of_machine) = ([RATE_WITH_STACKS; 2], MAX_RATE_OF_MACHINE / 8);
    }
    let allowed = parsed(
        host.roots
            .proc
            .join("sys/kernel/perf_event_max_sample_rate"),
    );
    let share = (of_machine / (events * cpus).max(1) as u64).max(MIN_RATE) | 1;
    rates.map(|rate| rate.min(share).min(allowed.unwrap_or(MAX_RATE)))
}

/// Whether all of an event's samples would name the same place in the kernel.
pub(super) fn happens_only_in_kernel(encoding: &Encoding) -> bool {
    let events = [
        software::CONTEXT_SWITCHES,
        software::MIGRATIONS,
        software::CGROUP_SWITCHES,
    ];
    encoding.type_id == Encoding::TYPE_TRACEPOINT
        || events.iter().any(|it| software::is(encoding, *it))
}

/// An event and its ring buffer must have the same CPU and clock.
fn on_cpu(builder: &mut Builder<'_>, cpu: u32) {
    builder.one_cpu(cpu as usize).clockid(Clock::MONOTONIC_RAW);
}

/// A ring buffer of so many bytes, or of fewer if no more may be locked.
pub(super) fn open_ring(cpu: u32, mut bytes: usize) -> Result<Sampler, Problem> {
    let dummy = Encoding {
        mode: Mode::User,
        ..Encoding::software(software::DUMMY)
    };
    while bytes >= MIN_RING_BYTES {
        let group = Group::open(&[&dummy], Attach::CallingThread, |_, builder| {
            on_cpu(builder, cpu)
        });
        let counter: Counter = group
            .map_err(|it| Problem::SamplingRefused(it.errno))?
            .into_leader();
        if let Ok(ring) = counter.sampled(bytes) {
            return Ok(ring);
        }
        bytes /= 2;
    }
    Err(Problem::OutOfLockedMemory)
}
