//! A tick in about a sixth of its memory, and without loss, so that history can be long.

use std::{mem::size_of, time::Duration};

use super::{grouping::CpuLookup, roll_up::TickContents, row::ran};
use crate::{
    machine::Cpu,
    source::{CpuCounts, Owner, TaskCounts, Tick},
    value::Value,
};

/// Roughly what a task's description takes, which history alone keeps once the task has ended.
pub(super) const DESCRIPTION_BYTES: usize = 256;

/// A tick whose CPUs' and tasks' counts are stored as variable-length integers.
#[derive(Debug)]
pub(super) struct PackedTick {
    /// The tick without its CPUs and tasks.
    pub rest: Tick,
    pub contents: TickContents,
    /// Each CPU with the offset of its counts in `values`.
    cpus: Box<[(Cpu, u32)]>,
    tasks: Box<[PackedTask]>,
    values: PackedValues,
}

#[derive(Debug)]
struct PackedTask {
    owner: Owner,
    cpu: Option<u32>,
    /// The offset of its counts in `PackedTick::values`.
    start: u32,
}

impl PackedTick {
    /// Packs a tick, and leaves out the tasks that did not run.
    pub fn new(tick: &Tick) -> Self {
        let mut values = PackedValues::default();
        let cpus = (tick.cpus.iter())
            .map(|cpu| (cpu.cpu, values.push(cpu.busy_seconds, &cpu.counts)))
            .collect();
        let tasks = (tick.tasks.iter())
            .filter(|task| task.owner.process().is_none() || ran(task.busy_seconds, &task.counts))
            .map(|task| PackedTask {
                owner: task.owner.clone(),
                cpu: task.cpu,
                start: values.push(task.busy_seconds, &task.counts),
            })
            .collect();
        values.bytes.shrink_to_fit();
        values.tags.shrink_to_fit();
        Self {
            rest: tick.without_rows(),
            contents: TickContents::of(tick),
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
        let lookup: CpuLookup = self.cpus.iter().map(|(cpu, _)| *cpu).collect();
        let events = tick.events.len();
        if with_cpus {
            for (cpu, start) in &self.cpus {
                let (busy_seconds, counts) = self.values.read(*start, events);
                tick.cpus.push(CpuCounts {
                    cpu: *cpu,
                    busy_seconds,
                    counts,
                });
            }
        }
        for task in &self.tasks {
            if wanted(&task.owner, lookup.find(task.cpu)) {
                let (busy_seconds, counts) = self.values.read(task.start, events);
                tick.tasks.push(TaskCounts {
                    owner: task.owner.clone(),
                    cpu: task.cpu,
                    busy_seconds,
                    counts,
                });
            }
        }
        tick
    }

    /// The memory that keeping this tick costs, with the descriptions of the tasks born in it.
    pub fn bytes(&self) -> usize {
        let tick = &self.rest;
        let length = Duration::try_from_secs_f64(tick.seconds).unwrap_or_default();
        let start = tick.time.checked_sub(length).unwrap_or(tick.time);
        let mut descriptions = tick.status.warnings.len() * DESCRIPTION_BYTES;
        for owner in self.owners() {
            if let Owner::Thread(thread) = owner
                && thread.started >= start
            {
                descriptions += DESCRIPTION_BYTES;
                if let Some(command) = &thread.process.invocation.command
                    && thread.tid == thread.process.pid
                {
                    descriptions += command.bytes();
                }
            }
        }
        size_of::<Self>()
            + size_of_val(&*self.cpus)
            + size_of_val(&*self.tasks)
            + self.values.bytes.len()
            + size_of_val(&*self.values.tags)
            + (tick.sockets.len() + usize::from(tick.total.is_some()))
                * tick.events.len()
                * size_of::<Value>()
            + size_of_val(&*tick.throttling)
            + (tick.memory.as_ref()).map_or(0, |it| size_of_val(&*it.processes))
            + (tick.status.system.as_ref())
                .map_or(0, |it| size_of_val(&**it) + size_of_val(&*it.cpus))
            + (tick.profile.as_ref()).map_or(0, |it| it.bytes())
            + descriptions
    }
}

/// A sequence of `Value`s. Each is a varint index into `tags`, whose low bit says whether its
/// number follows as a varint or as the bytes of a float. An absent value has no number.
#[derive(Debug, Default)]
struct PackedValues {
    bytes: Vec<u8>,
    /// The interned tags of the values: each absence or quality, as a `Value` with its number
    /// zeroed.
    tags: Vec<Value>,
}

impl PackedValues {
    /// Appends one CPU's or task's counts, and returns their offset.
    fn push(&mut self, busy_seconds: Value, counts: &[Value]) -> u32 {
        let start = self.bytes.len() as u32;
        for value in [&busy_seconds].into_iter().chain(counts) {
            let tag = self.intern(value.map(|_| 0.0)) << 1;
            match value.number() {
                None => self.push_varint(tag),
                Some(number) if number as u64 as f64 == number => {
                    self.push_varint(tag);
                    self.push_varint(number as u64);
                }
                Some(number) => {
                    self.push_varint(tag | 1);
                    self.bytes.extend(number.to_le_bytes());
                }
            }
        }
        start
    }

    /// The index of a tag, which is added if it is not found.
    fn intern(&mut self, tag: Value) -> u64 {
        // Each estimate can have its own coverage, so only the first and the latest are searched.
        const SEARCHED: usize = 8;
        let known = self.tags.len();
        let mut candidates = (0..known.min(SEARCHED)).chain(known.saturating_sub(SEARCHED)..known);
        if let Some(index) = candidates.find(|at| self.tags[*at] == tag) {
            return index as u64;
        }
        self.tags.push(tag);
        known as u64
    }

    fn push_varint(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.bytes.push(number as u8);
    }

    /// The busy time and the counts that `push` stored at an offset.
    fn read(&self, start: u32, events: usize) -> (Value, Box<[Value]>) {
        let mut bytes = self.bytes[start as usize..].iter().copied();
        let busy_seconds = self.read_value(&mut bytes);
        let counts = (0..events).map(|_| self.read_value(&mut bytes)).collect();
        (busy_seconds, counts)
    }

    fn read_value(&self, bytes: &mut impl Iterator<Item = u8>) -> Value {
        let header = read_varint(bytes);
        let tag = self.tags[(header >> 1) as usize];
        let Value::Number(_, quality) = tag else {
            return tag;
        };
        let number = if header & 1 == 0 {
            read_varint(bytes) as f64
        } else {
            f64::from_le_bytes(std::array::from_fn(|_| bytes.next().unwrap_or(0)))
        };
        Value::Number(number, quality)
    }
}

fn read_varint(bytes: &mut impl Iterator<Item = u8>) -> u64 {
    let mut number = 0;
    for (byte, shift) in bytes.zip((0..).step_by(7)) {
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            break;
        }
    }
    number
}
