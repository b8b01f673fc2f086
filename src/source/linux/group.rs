//! One kernel group: counters that run together and are read together.

use std::{
    ffi::CString,
    io,
    os::{
        fd::{AsRawFd, BorrowedFd},
        unix::ffi::OsStrExt,
    },
    sync::Arc,
};

use perf_event::{Builder, Counter, ReadFormat, events};
use perf_event_open_sys::bindings::perf_event_attr;
use rustix::io::Errno;

use super::named_probe::NamedProbe;
use crate::registry::{Encoding, Mode, Probe};

/// The most counters in a group, so that a reading needs no allocation.
pub(crate) const MOST_MEMBERS: usize = 32;

/// What a group counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Attach {
    CallingThread,
    Task {
        tid: u32,
        /// Also the threads and children that it creates from now on.
        inherit: bool,
        /// Enables itself at the task's next exec.
        from_exec: bool,
    },
    Cpu(u32),
}

/// A group's totals since it was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Reading {
    /// Nanoseconds for which it wanted to count; for a task, only those on a CPU.
    pub enabled: u64,
    /// The part of them for which it had its counters.
    pub running: u64,
    /// In the order of the encodings, with zeros after the last.
    pub values: [u64; MOST_MEMBERS],
}

/// The kernel refused one of a group's encodings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Refusal {
    pub member: usize,
    pub errno: Errno,
}

/// Opened disabled.
#[derive(Debug)]
pub(crate) struct Group {
    leader: Counter,
    members: Vec<Counter>,
    /// The kernel fails an inherited group's read while a child is being born, for as long as
    /// children keep coming. Reading its counters one by one never fails.
    read_singly: bool,
    /// Last, so that they are dropped after their counters.
    _probes: Vec<Arc<NamedProbe>>,
}

impl Group {
    pub fn open(encodings: &[&Encoding], attach: Attach) -> Result<Self, Refusal> {
        Self::open_with(encodings, attach, |_, _| {})
    }

    /// Lets `adjust` change each member's attributes first.
    pub(super) fn open_with(
        encodings: &[&Encoding],
        attach: Attach,
        adjust: impl Fn(usize, &mut Builder<'_>),
    ) -> Result<Self, Refusal> {
        let read_singly = matches!(attach, Attach::Task { inherit: true, .. });
        let mut probes = Vec::new();
        let mut counters: Vec<Counter> = Vec::with_capacity(encodings.len());
        for (member, encoding) in encodings.iter().enumerate() {
            let refusal = |errno: Errno| Refusal { member, errno };
            if member == MOST_MEMBERS {
                return Err(refusal(Errno::TOOBIG));
            }
            if encoding.is_stale() {
                return Err(refusal(Errno::STALE));
            }
            let probe = match attach {
                Attach::Task { inherit: true, .. } => {
                    NamedProbe::standing_in_for(encoding).map_err(refusal)?
                }
                _ => None,
            };
            let tracepoint = probe.as_ref().map(|probe| probe.tracepoint(encoding));
            let mut builder = builder(tracepoint.as_ref().unwrap_or(encoding), attach, member == 0);
            if let Some(probe) = probe {
                probe.secure(&mut builder);
                probes.push(probe);
            }
            if !read_singly {
                // Set directly: the builder would add each member's id, and double a sample's size.
                builder.attrs_mut().read_format |= ReadFormat::GROUP.bits();
            }
            adjust(member, &mut builder);
            let opened = match counters.first_mut() {
                Some(leader) => builder.build_with_group(leader),
                None => builder.build(),
            };
            counters.push(
                opened.map_err(|error| {
                    refusal(Errno::from_io_error(&error).unwrap_or(Errno::TOOBIG))
                })?,
            );
        }
        let mut counters = counters.into_iter();
        let leader = counters.next().ok_or(Refusal {
            member: 0,
            errno: Errno::INVAL,
        })?;
        Ok(Self {
            leader,
            members: counters.collect(),
            read_singly,
            _probes: probes,
        })
    }

    pub fn enable(&mut self) -> io::Result<()> {
        self.leader.enable()
    }

    pub fn disable(&mut self) -> io::Result<()> {
        self.leader.disable()
    }

    /// Replaces `reading`, which is the group's previous one or the default. Does not allocate.
    pub fn read(&self, reading: &mut Reading) -> io::Result<()> {
        if !self.read_singly {
            return read_group(&self.leader, self.size(), reading);
        }
        let mut words = [0; 3];
        read_words(&self.leader, &mut words)?;
        let [value, enabled, running] = words;
        if enabled == reading.enabled {
            // None of its tasks has run.
            return Ok(());
        }
        (reading.values[0], reading.enabled, reading.running) = (value, enabled, running);
        for (member, value) in self.members.iter().zip(&mut reading.values[1..]) {
            read_words(member, &mut words)?;
            *value = words[0];
        }
        Ok(())
    }

    pub fn size(&self) -> usize {
        self.members.len() + 1
    }

    /// The leader is member 0.
    pub(super) fn counter(&self, member: usize) -> &Counter {
        match member {
            0 => &self.leader,
            _ => &self.members[member - 1],
        }
    }

    pub(super) fn into_leader(self) -> Counter {
        self.leader
    }
}

/// Fails if the group no longer has `size` members: taking a CPU offline breaks its groups up.
fn read_group(leader: &Counter, size: usize, reading: &mut Reading) -> io::Result<()> {
    let mut words = [0; MOST_MEMBERS + 3];
    read_words(leader, &mut words[..size + 3])?;
    (reading.enabled, reading.running) = (words[1], words[2]);
    reading.values.copy_from_slice(&words[3..]);
    Ok(())
}

fn read_words(counter: &Counter, words: &mut [u64]) -> io::Result<()> {
    let mut bytes = [0; (MOST_MEMBERS + 3) * 8];
    let bytes = &mut bytes[..words.len() * 8];
    if rustix::io::read(descriptor(counter), &mut *bytes)? != bytes.len() {
        return Err(Errno::NODEV.into());
    }
    for (word, bytes) in words.iter_mut().zip(bytes.as_chunks().0) {
        *word = u64::from_ne_bytes(*bytes);
    }
    Ok(())
}

pub(super) fn descriptor(counter: &Counter) -> BorrowedFd<'_> {
    // SAFETY: the counter owns this descriptor and keeps it open for as long as it is borrowed.
    unsafe { BorrowedFd::borrow_raw(counter.as_raw_fd()) }
}

/// The attributes of a disabled leader that is read with its group and both times.
/// A uprobe's lack the address of its path, in `config1`.
pub(crate) fn attr(encoding: &Encoding) -> perf_event_attr {
    let mut attr = *builder(encoding, Attach::CallingThread, true).attrs();
    attr.config1 = encoding.config1;
    attr.read_format |= ReadFormat::GROUP.bits();
    attr
}

fn builder(encoding: &Encoding, attach: Attach, leads: bool) -> Builder<'static> {
    let mut builder = Builder::new(Encoded(encoding));
    // Some PMUs refuse any exclusion, even of the hypervisor.
    builder
        .exclude_user(encoding.mode == Mode::Kernel)
        .exclude_kernel(encoding.mode == Mode::User)
        .exclude_hv(encoding.mode != Mode::Both)
        .exclude_guest(encoding.exclude_guest)
        .enabled(!leads);
    match attach {
        Attach::CallingThread => {}
        Attach::Task {
            tid,
            inherit,
            from_exec,
        } => {
            builder
                .observe_pid(tid as libc::pid_t)
                .inherit(inherit)
                .enable_on_exec(from_exec && leads);
        }
        Attach::Cpu(cpu) => {
            builder.any_pid().one_cpu(cpu as usize);
        }
    }
    builder
}

struct Encoded<'a>(&'a Encoding);

impl events::Event for Encoded<'_> {
    fn update_attrs(self, attr: &mut perf_event_attr) {
        attr.type_ = self.0.type_id;
        attr.config = self.0.config;
        attr.config1 = self.0.config1;
        attr.config2 = self.0.config2;
        if let Some(Probe::Breakpoint { access }) = self.0.probe {
            attr.bp_type = access;
        }
    }

    fn update_attrs_with_data(
        self,
        attr: &mut perf_event_attr,
    ) -> Option<Arc<dyn events::EventData>> {
        let encoding = self.0;
        self.update_attrs(attr);
        let Some(Probe::Uprobe { binary, .. }) = &encoding.probe else {
            return None;
        };
        // The builder keeps the path alive for as long as the attributes point at it.
        let path = Arc::new(CString::new(binary.as_os_str().as_bytes()).unwrap_or_default());
        attr.config1 = path.as_ptr() as u64;
        Some(path)
    }
}
