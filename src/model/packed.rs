//! A tick in about a sixth of its memory, and without loss, so that history can be long.

use std::{mem::size_of, time::Duration};

use super::{
    grouping::{Places, process_of},
    roll_up::Coverage,
    row::ran,
};
use crate::{
    machine::Cpu,
    source::{CpuSample, Owner, TaskSample, Tick},
    value::{Quality, Value},
};

/// Roughly what a task's description takes, which history alone keeps once the task has ended.
pub(super) const DESCRIPTION_BYTES: usize = 256;

#[derive(Debug)]
pub(super) struct Packed {
    /// Without its CPUs and tasks.
    pub rest: Tick,
    pub coverage: Coverage,
    cpus: Box<[(Cpu, u32)]>,
    tasks: Box<[Task]>,
    values: Values,
}

#[derive(Debug)]
struct Task {
    owner: Owner,
    cpu: Option<u32>,
    start: u32,
}

impl Packed {
    /// Leaves out the tasks that did not run.
    pub fn new(tick: &Tick) -> Self {
        let mut values = Values::default();
        let cpus = (tick.cpus.iter())
            .map(|cpu| (cpu.cpu, values.push(cpu.busy_seconds, &cpu.counts)))
            .collect();
        let tasks = (tick.tasks.iter())
            .filter(|task| {
                process_of(&task.owner).is_none() || ran(task.busy_seconds, &task.counts)
            })
            .map(|task| Task {
                owner: task.owner.clone(),
                cpu: task.cpu,
                start: values.push(task.busy_seconds, &task.counts),
            })
            .collect();
        values.bytes.shrink_to_fit();
        values.kinds.shrink_to_fit();
        Self {
            rest: Tick {
                cpus: Vec::new(),
                tasks: Vec::new(),
                events: tick.events.clone(),
                whole: tick.whole.clone(),
                sockets: tick.sockets.clone(),
                throttling: tick.throttling.clone(),
                status: tick.status.clone(),
                ..*tick
            },
            coverage: Coverage::of(tick),
            cpus,
            tasks,
            values,
        }
    }

    pub fn owners(&self) -> impl Iterator<Item = &Owner> {
        self.tasks.iter().map(|task| &task.owner)
    }

    /// The tick with the wanted tasks, and with its CPUs if `with_cpus`.
    pub fn unpack(&self, with_cpus: bool, wanted: impl Fn(&Owner, Option<Cpu>) -> bool) -> Tick {
        let mut tick = self.rest.clone();
        let places: Places = self.cpus.iter().map(|(cpu, _)| *cpu).collect();
        let events = tick.events.len();
        for (cpu, start) in self.cpus.iter().filter(|_| with_cpus) {
            let (busy_seconds, counts) = self.values.sample(*start, events);
            tick.cpus.push(CpuSample {
                cpu: *cpu,
                busy_seconds,
                counts,
            });
        }
        for task in &self.tasks {
            if wanted(&task.owner, places.find(task.cpu)) {
                let (busy_seconds, counts) = self.values.sample(task.start, events);
                tick.tasks.push(TaskSample {
                    owner: task.owner.clone(),
                    cpu: task.cpu,
                    busy_seconds,
                    counts,
                });
            }
        }
        tick
    }

    pub fn bytes(&self) -> usize {
        let tick = &self.rest;
        let length = Duration::try_from_secs_f64(tick.seconds).unwrap_or_default();
        let start = tick.time.checked_sub(length).unwrap_or(tick.time);
        let born = self
            .owners()
            .filter(|owner| matches!(owner, Owner::Thread(thread) if thread.started >= start));
        size_of::<Self>()
            + size_of_val(&*self.cpus)
            + size_of_val(&*self.tasks)
            + self.values.bytes.len()
            + size_of_val(&*self.values.kinds)
            + (tick.sockets.len() + usize::from(tick.whole.is_some()))
                * tick.events.len()
                * size_of::<Value>()
            + size_of_val(&*tick.throttling)
            + (born.count() + tick.status.warnings.len()) * DESCRIPTION_BYTES
    }
}

/// Each value is a variable-length index into `kinds`, with a low bit that says whether a
/// variable-length whole number or the bytes of a float follow.
#[derive(Debug, Default)]
struct Values {
    bytes: Vec<u8>,
    /// Absences, and qualities on a zero.
    kinds: Vec<Value>,
}

impl Values {
    /// Gives where the sample starts.
    fn push(&mut self, busy_seconds: Value, counts: &[Value]) -> u32 {
        let start = self.bytes.len() as u32;
        for value in [&busy_seconds].into_iter().chain(counts) {
            let kind = self.kind(value.map(|_| 0.0)) << 1;
            match value.number() {
                None => self.push_whole(kind),
                Some(number) if number as u64 as f64 == number => {
                    self.push_whole(kind);
                    self.push_whole(number as u64);
                }
                Some(number) => {
                    self.push_whole(kind | 1);
                    self.bytes.extend(number.to_le_bytes());
                }
            }
        }
        start
    }

    fn kind(&mut self, kind: Value) -> u64 {
        // Estimates can each have their own coverage, so only the first and the latest are sought.
        const SOUGHT: usize = 8;
        let known = self.kinds.len();
        let found = (0..known.min(SOUGHT))
            .chain(known.saturating_sub(SOUGHT)..known)
            .find(|at| self.kinds[*at] == kind);
        if found.is_none() {
            self.kinds.push(kind);
        }
        found.unwrap_or(known) as u64
    }

    fn push_whole(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.bytes.push(number as u8);
    }

    fn sample(&self, start: u32, events: usize) -> (Value, Box<[Value]>) {
        let mut bytes = self.bytes[start as usize..].iter().copied();
        let mut next = || {
            let kind = whole(&mut bytes);
            let quality: Quality = match self.kinds[(kind >> 1) as usize] {
                Value::Number(_, quality) => quality,
                absent => return absent,
            };
            let number = match kind & 1 {
                0 => whole(&mut bytes) as f64,
                _ => f64::from_le_bytes([(); 8].map(|()| bytes.next().unwrap_or(0))),
            };
            Value::Number(number, quality)
        };
        (next(), (0..events).map(|_| next()).collect())
    }
}

fn whole(bytes: &mut impl Iterator<Item = u8>) -> u64 {
    let mut number = 0;
    for (byte, shift) in bytes.zip((0..).step_by(7)) {
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            break;
        }
    }
    number
}
