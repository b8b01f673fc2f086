//! Counters that each thread opens for itself at first use, and reads, without ever allocating.

use std::{
    cell::RefCell,
    ffi::{CString, c_void},
    os::fd::{AsRawFd, FromRawFd, OwnedFd},
    ptr,
    sync::{
        Arc, Once, Weak,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use perf_event_open_sys::{bindings as sys, ioctls};
use rustix::{
    io::Errno,
    mm::{MapFlags, ProtFlags},
};

use super::{
    host::Host,
    open::trials::{self, AcceptedEncoding},
    perf::{Attach, leader_attr, max_read_skew, open_path},
};
use crate::{
    machine::{Machine, PmuKind},
    problem::Problem,
    registry::{Encoding, Event, Mode, Probe},
    source::ThreadCounts,
    value::Absence,
};

/// A group for each of three core types, and one of software events.
const MAX_GROUPS: usize = 4;
const MAX_EVENTS: usize = ThreadCounts::MAX_EVENTS;
/// How many sets one thread can have open.
const MAX_SETS: usize = 8;

/// Rises in each forked child, where the counters that it copied still count its parent.
static FORKS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static OPEN: RefCell<[Option<OpenSet>; MAX_SETS]> = const { RefCell::new([const { None }; MAX_SETS]) };
}

/// A set of events that run together on whichever thread reads them.
#[derive(Debug)]
pub(crate) struct ThreadCounters(Arc<Vec<Vec<ThreadCounter>>>);

/// One counter of a group, ready to be opened without allocating.
#[derive(Debug)]
struct ThreadCounter {
    /// The index of the event that it adds to.
    event: usize,
    accepted: AcceptedEncoding,
    attr: sys::perf_event_attr,
    /// A uprobe's file.
    path: Option<(CString, OwnedFd)>,
}

/// One thread's totals at one moment.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ThreadReading {
    counts: [u64; MAX_EVENTS],
    enabled: u64,
    running: u64,
    births: u64,
    forks: u64,
}

impl ThreadCounters {
    /// Takes up to `MAX_EVENTS` events that count for a task.
    pub fn new(machine: &Arc<Machine>, events: &[Arc<Event>]) -> Result<Self, Problem> {
        static HANDLER: Once = Once::new();
        extern "C" fn count_fork() {
            FORKS.fetch_add(1, Relaxed);
        }
        // SAFETY: the handler only adds to an atomic, which a forked child may do.
        HANDLER.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(count_fork)) });

        let host = Host::running(machine.clone());
        let hybrid = machine.is_hybrid();
        let mut groups: Vec<(&str, Vec<ThreadCounter>)> = Vec::new();
        for (index, event) in events.iter().enumerate() {
            if let Some(problem) = event.missing_reason() {
                return Err(problem.clone());
            }
            for encoding in event.encodings() {
                let is_separate = hybrid && encoding.kind == PmuKind::Core;
                let pmu = if is_separate {
                    encoding.pmu.as_str()
                } else {
                    ""
                };
                let member = ThreadCounter::new(&host, index, encoding)?;
                match groups.iter_mut().find(|(known, _)| *known == pmu) {
                    Some((_, members)) => members.push(member),
                    None => groups.push((pmu, vec![member])),
                }
            }
        }
        let groups: Vec<_> = groups.into_iter().map(|(_, members)| members).collect();
        let too_many = groups.len() > MAX_GROUPS || groups.iter().any(|g| g.len() > MAX_EVENTS);
        let counters = Self(Arc::new(groups));
        if too_many || counters.read().is_err() {
            return Err(Problem::NotOneGroup);
        }
        Ok(counters)
    }

    /// Whether kernel mode is left out of some count for want of privilege.
    pub fn is_user_only(&self) -> bool {
        let mut members = self.0.iter().flatten();
        members.any(|member| member.accepted.user_only.is_some())
    }

    /// Opens this thread's counters if they are not open; a failure shows when they are read.
    pub fn prepare(&self) {
        let _ = self.with_opened(|_| Ok(()));
    }

    pub fn read(&self) -> Result<ThreadReading, Absence> {
        self.with_opened(|opened| opened.read(&self.0))
    }

    fn with_opened<T>(
        &self,
        action: impl FnOnce(&OpenSet) -> Result<T, Errno>,
    ) -> Result<T, Absence> {
        let forks = FORKS.load(Relaxed);
        let outcome = OPEN.try_with(|open| {
            let mut open = open.try_borrow_mut().map_err(|_| Errno::BUSY)?;
            // Counters of a set that was dropped would keep the hardware from the other sets.
            for place in open.iter_mut() {
                place.take_if(|opened| opened.forks != forks || opened.set.strong_count() == 0);
            }
            let ours = open.iter().position(|place| self.owns(place));
            let place = ours.or_else(|| open.iter().position(Option::is_none));
            let opened = match &mut open[place.ok_or(Errno::MFILE)?] {
                Some(opened) => opened,
                free => free.insert(OpenSet::new(&self.0)?),
            };
            action(opened)
        });
        match outcome {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(Errno::ACCESS | Errno::PERM)) => Err(Absence::PermissionDenied),
            _ => Err(Absence::Unsupported),
        }
    }

    /// What this thread has counted since `start`. Nothing is scaled.
    pub fn since(&self, start: &ThreadReading) -> Result<ThreadCounts, Absence> {
        let now = self.read()?;
        if now.forks != start.forks {
            return Err(Absence::Unsupported);
        }
        let rise = |now: u64, start: u64| now.checked_sub(start).ok_or(Absence::Overflowed);
        let mut counts = now.counts;
        for (count, start) in counts.iter_mut().zip(start.counts) {
            *count = rise(*count, start)?;
        }
        let enabled = rise(now.enabled, start.enabled)?;
        let skew = max_read_skew(enabled) * (self.0.len() as u64).saturating_sub(1);
        if rise(now.running, start.running)? + skew < enabled {
            return Err(Absence::Multiplexed);
        }
        let births = now.births - start.births;
        Ok(ThreadCounts { counts, births })
    }

    fn owns(&self, place: &Option<OpenSet>) -> bool {
        let opened = place.as_ref();
        opened.is_some_and(|opened| opened.set.as_ptr() == Arc::as_ptr(&self.0))
    }
}

/// Other threads close theirs when they end, or next read any set.
impl Drop for ThreadCounters {
    fn drop(&mut self) {
        let _ = OPEN.try_with(|open| {
            if let Ok(mut open) = open.try_borrow_mut()
                && let Some(place) = open.iter_mut().find(|place| self.owns(place))
            {
                *place = None;
            }
        });
    }
}

impl ThreadCounter {
    fn new(host: &Host, event: usize, encoding: &Encoding) -> Result<Self, Problem> {
        let path = match &encoding.probe {
            Some(Probe::Uprobe { binary, .. }) => open_path(binary).ok(),
            _ => None,
        };
        let path = path.and_then(|file| {
            let path = CString::new(format!("/proc/self/fd/{}", file.as_raw_fd()));
            Some((path.ok()?, file))
        });
        let accepted = trials::try_open(host, encoding, Attach::CallingThread)?;
        let attr = leader_attr(&accepted.encoding);
        Ok(Self {
            event,
            accepted,
            attr,
            path,
        })
    }
}

/// One thread's open counters of one set.
struct OpenSet {
    set: Weak<Vec<Vec<ThreadCounter>>>,
    forks: u64,
    groups: [[Option<OwnedFd>; MAX_EVENTS]; MAX_GROUPS],
    births: ForkRing,
}

impl OpenSet {
    fn new(set: &Arc<Vec<Vec<ThreadCounter>>>) -> Result<Self, Errno> {
        let mut groups: [[Option<OwnedFd>; MAX_EVENTS]; MAX_GROUPS] = Default::default();
        for (members, descriptors) in set.iter().zip(&mut groups) {
            for (index, member) in members.iter().enumerate() {
                let mut attr = member.attr;
                if let Some((path, _)) = &member.path {
                    attr.config1 = path.as_ptr() as u64;
                }
                attr.set_disabled((index == 0).into());
                descriptors[index] = Some(open(attr, descriptors[0].as_ref())?);
            }
            if let Some(leader) = &descriptors[0] {
                // SAFETY: the descriptor is a perf event's, and the request takes no pointer.
                unsafe { ioctls::ENABLE(leader.as_raw_fd(), 0) };
            }
        }
        Ok(Self {
            set: Arc::downgrade(set),
            forks: FORKS.load(Relaxed),
            groups,
            births: ForkRing::watch()?,
        })
    }

    fn read(&self, set: &[Vec<ThreadCounter>]) -> Result<ThreadReading, Errno> {
        let mut reading = ThreadReading {
            births: self.births.count(),
            forks: self.forks,
            ..ThreadReading::default()
        };
        for (members, [leader, ..]) in set.iter().zip(&self.groups) {
            let mut bytes = [0; (3 + MAX_EVENTS) * 8];
            let size = rustix::io::read(leader.as_ref().ok_or(Errno::BADF)?, &mut bytes)?;
            if size != (3 + members.len()) * 8 {
                return Err(Errno::NODEV);
            }
            let word = |index: usize| u64::from_ne_bytes(bytes.as_chunks().0[index]);
            let mut on_cores = false;
            for (index, member) in members.iter().enumerate() {
                reading.counts[member.event] += word(3 + index);
                on_cores |= member.accepted.encoding.kind == PmuKind::Core;
            }
            // Time on one core type is time that the others' groups need not have run.
            if on_cores {
                reading.enabled = word(1);
                reading.running += word(2);
            }
        }
        Ok(reading)
    }
}

fn open(mut attr: sys::perf_event_attr, leader: Option<&OwnedFd>) -> Result<OwnedFd, Errno> {
    let leader = leader.map_or(-1, AsRawFd::as_raw_fd);
    let flags = sys::PERF_FLAG_FD_CLOEXEC.into();
    // SAFETY: the attribute states its own size, and a new descriptor has no other owner.
    unsafe {
        match perf_event_open_sys::perf_event_open(&mut attr, 0, -1, leader, flags) {
            ..0 => Err(Errno::from_raw_os_error(*libc::__errno_location())),
            descriptor => Ok(OwnedFd::from_raw_fd(descriptor)),
        }
    }
}

/// A count of the threads and processes that this thread has started. The kernel writes a
/// `PERF_RECORD_FORK` for each into a ring buffer, whose head is all that is ever looked at.
struct ForkRing {
    ring: *mut c_void,
    forks: u64,
}

impl ForkRing {
    const RECORD_BYTES: u64 = 32;

    fn ring_bytes() -> usize {
        2 * rustix::param::page_size()
    }

    fn watch() -> Result<Self, Errno> {
        // Not `Encoding::software`, whose name for the PMU would be an allocation.
        let mut attr = leader_attr(&Encoding {
            mode: Mode::User,
            ..Encoding::new(
                "",
                PmuKind::Software,
                sys::PERF_TYPE_SOFTWARE,
                sys::PERF_COUNT_SW_DUMMY.into(),
            )
        });
        attr.set_disabled(0);
        attr.set_task(1);
        let (event, size) = (open(attr, None)?, Self::ring_bytes());
        // SAFETY: the kernel chooses the address. The mapping keeps the event open, and since it
        // is read-only the kernel overwrites old records.
        let ring = unsafe {
            rustix::mm::mmap(
                ptr::null_mut(),
                size,
                ProtFlags::READ,
                MapFlags::SHARED,
                event,
                0,
            )?
        };
        let forks = FORKS.load(Relaxed);
        Ok(Self { ring, forks })
    }

    fn count(&self) -> u64 {
        let page = self.ring.cast::<sys::perf_event_mmap_page>();
        // SAFETY: the page is mapped, and only this thread's own system calls move the head.
        unsafe { (&raw const (*page).data_head).read_volatile() / Self::RECORD_BYTES }
    }
}

impl Drop for ForkRing {
    fn drop(&mut self) {
        // A forked child has no copy of the ring, and may have something else at its address.
        if self.forks == FORKS.load(Relaxed) {
            // SAFETY: it is our mapping, and nothing refers to it any longer.
            let _ = unsafe { rustix::mm::munmap(self.ring, Self::ring_bytes()) };
        }
    }
}
