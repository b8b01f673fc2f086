//! A perf event group: counters that the kernel schedules together, and that are read together.

use std::{
    fmt::Debug,
    fs::File,
    io,
    mem::ManuallyDrop,
    os::fd::{AsRawFd, BorrowedFd, FromRawFd, RawFd},
    panic::{RefUnwindSafe, UnwindSafe},
    sync::Arc,
};

use perf_event::{Builder, Counter, ReadFormat};
use rustix::io::Errno;

use super::{
    attr::{Attach, builder},
    uprobe::NamedUprobe,
};
use crate::registry::Encoding;

/// The most counters in a group, so that a reading needs no allocation.
pub(crate) const MAX_MEMBERS: usize = 32;

/// A group's totals since it was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Reading {
    /// `time_enabled`, in nanoseconds. For a task it runs only while the task is on a CPU.
    pub enabled: u64,
    /// `time_running`: the part of that time in which the group had its counters.
    pub running: u64,
    /// In the order of the encodings, with zeros after the last.
    pub values: [u64; MAX_MEMBERS],
}

/// The kernel's refusal of one member of a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct GroupError {
    /// Its index. The leader is 0.
    pub member: usize,
    pub errno: Errno,
}

/// An open group that only counts. The library's `Collector` holds some, and is unwind-safe.
pub(crate) trait CounterGroup: Debug + Send + Sync + UnwindSafe + RefUnwindSafe {
    fn enable(&mut self) -> io::Result<()>;

    fn disable(&mut self) -> io::Result<()>;

    /// Updates `reading`, which is the group's previous one or the default. Does not allocate.
    fn read(&self, reading: &mut Reading) -> io::Result<()>;
}

/// A group in the running kernel.
#[derive(Debug)]
pub(crate) struct Group {
    leader: Counter,
    siblings: Vec<Counter>,
    /// The kernel fails the `PERF_FORMAT_GROUP` read of an inherited group while a child is being
    /// forked, for as long as children keep coming. So its counters are read one by one.
    is_inherited: bool,
    /// Last, so that they are dropped after their counters.
    _uprobes: Vec<Arc<NamedUprobe>>,
}

impl Group {
    /// Opens a disabled group. `adjust` can change each member's attributes first.
    pub fn open(
        encodings: &[&Encoding],
        attach: Attach,
        adjust: impl Fn(usize, &mut Builder<'_>),
    ) -> Result<Self, GroupError> {
        let is_inherited = matches!(attach, Attach::Task { inherit: true, .. });
        let mut cgroup = None;
        if let Attach::Cgroup { folder, .. } = attach {
            // SAFETY: the caller keeps the folder open, and this copy never closes it.
            cgroup = Some(ManuallyDrop::new(unsafe { File::from_raw_fd(folder) }));
        }
        let mut uprobes = Vec::new();
        let mut counters: Vec<Counter> = Vec::with_capacity(encodings.len());
        for (member, encoding) in encodings.iter().enumerate() {
            if member == MAX_MEMBERS {
                return Err(GroupError::of(member, Errno::TOOBIG));
            }
            if encoding.is_stale() {
                return Err(GroupError::of(member, Errno::STALE));
            }
            let uprobe = if is_inherited {
                NamedUprobe::replacing(encoding).map_err(|errno| GroupError::of(member, errno))?
            } else {
                None
            };
            let mut builder = match &uprobe {
                Some(uprobe) => uprobe.builder(encoding, attach, member == 0),
                None => builder(encoding, attach, member == 0),
            };
            uprobes.extend(uprobe);
            if let Some(folder) = &cgroup {
                builder.observe_cgroup(folder);
            }
            if !is_inherited {
                // Set directly: the builder would add each member's id, and double a sample's size.
                builder.attrs_mut().read_format |= ReadFormat::GROUP.bits();
            }
            adjust(member, &mut builder);
            let opened = match counters.first_mut() {
                Some(leader) => builder.build_with_group(leader),
                None => builder.build(),
            };
            match opened {
                Ok(counter) => counters.push(counter),
                Err(error) => {
                    let errno = Errno::from_io_error(&error).unwrap_or(Errno::TOOBIG);
                    return Err(GroupError::of(member, errno));
                }
            }
        }
        let mut counters = counters.into_iter();
        Ok(Self {
            leader: counters.next().ok_or(GroupError::of(0, Errno::INVAL))?,
            siblings: counters.collect(),
            is_inherited,
            _uprobes: uprobes,
        })
    }

    pub fn size(&self) -> usize {
        self.siblings.len() + 1
    }

    /// The leader's comes first.
    pub fn descriptors(&self) -> impl Iterator<Item = RawFd> {
        (0..self.size()).map(|member| self.counter(member).as_raw_fd())
    }

    /// The leader is member 0.
    pub(super) fn counter(&self, member: usize) -> &Counter {
        match member {
            0 => &self.leader,
            _ => &self.siblings[member - 1],
        }
    }

    pub fn into_leader(self) -> Counter {
        self.leader
    }

    /// Fails if the group has lost members: taking a CPU offline breaks its groups up.
    fn read_together(&self, reading: &mut Reading) -> io::Result<()> {
        let mut words = [0; MAX_MEMBERS + 3];
        read_words(&self.leader, &mut words[..self.size() + 3])?;
        reading.enabled = words[1];
        reading.running = words[2];
        reading.values.copy_from_slice(&words[3..]);
        Ok(())
    }

    fn read_singly(&self, reading: &mut Reading) -> io::Result<()> {
        let mut words = [0; 3];
        read_words(&self.leader, &mut words)?;
        let [value, enabled, running] = words;
        if enabled == reading.enabled {
            // None of its tasks has run.
            return Ok(());
        }
        reading.values[0] = value;
        reading.enabled = enabled;
        reading.running = running;
        for (sibling, value) in self.siblings.iter().zip(&mut reading.values[1..]) {
            read_words(sibling, &mut words)?;
            *value = words[0];
        }
        Ok(())
    }
}

impl CounterGroup for Group {
    fn enable(&mut self) -> io::Result<()> {
        self.leader.enable()
    }

    fn disable(&mut self) -> io::Result<()> {
        self.leader.disable()
    }

    fn read(&self, reading: &mut Reading) -> io::Result<()> {
        if self.is_inherited {
            self.read_singly(reading)
        } else {
            self.read_together(reading)
        }
    }
}

impl GroupError {
    pub fn of(member: usize, errno: Errno) -> Self {
        Self { member, errno }
    }
}

pub(super) fn read_words(counter: &Counter, words: &mut [u64]) -> io::Result<()> {
    let mut bytes = [0; (MAX_MEMBERS + 3) * 8];
    let bytes = &mut bytes[..words.len() * 8];
    if rustix::io::read(descriptor(counter), &mut *bytes)? != bytes.len() {
        return Err(Errno::NODEV.into());
    }
    for (word, bytes) in words.iter_mut().zip(bytes.as_chunks().0) {
        *word = u64::from_ne_bytes(*bytes);
    }
    Ok(())
}

pub(crate) fn descriptor(counter: &Counter) -> BorrowedFd<'_> {
    // SAFETY: the counter owns this descriptor and keeps it open for as long as it is borrowed.
    unsafe { BorrowedFd::borrow_raw(counter.as_raw_fd()) }
}
