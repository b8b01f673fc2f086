//! One thread's counters, opened as the table describes them.

use std::{io, mem, os::fd::RawFd, sync::atomic::Ordering::Relaxed};

use rustix::time::{ClockId, clock_gettime};

use super::table::{ATTR_FLAGS, ATTR_WORDS, MAX_COUNTERS, RegionTable, TableCounter, word};

const ATTR_CONFIG1: usize = 7;
const FLAG_DISABLED: u64 = 1;
const PERF_FLAG_FD_CLOEXEC: libc::c_ulong = 8;

/// The calling thread's groups.
pub(super) struct MarkerCounters {
    table: &'static RegionTable,
    groups: Vec<MarkerGroup>,
}

/// A group's counters, each with its index in the table. The leader comes first.
struct MarkerGroup(Vec<(usize, Descriptor)>);

/// A counter's descriptor.
///
/// A program that closes all its descriptors may then get their numbers for files of its own, so
/// the counter's id is checked before each use.
struct Descriptor {
    number: RawFd,
    id: u64,
}

impl Descriptor {
    fn new(number: RawFd) -> Self {
        let id = id_of(number);
        Self { number, id }
    }

    fn is_ours(&self) -> bool {
        id_of(self.number) == self.id
    }

    /// Reads the counter. Returns whether that filled the buffer.
    fn read(&self, words: &mut [u64]) -> bool {
        let size = size_of_val(words);
        // SAFETY: the buffer holds that many bytes.
        self.is_ours()
            && unsafe { libc::read(self.number, words.as_mut_ptr().cast(), size) } == size as isize
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        if self.is_ours() {
            // SAFETY: it is still the counter that was opened here, which has no other owner.
            unsafe { libc::close(self.number) };
        }
    }
}

/// The kernel's id of a counter, and 0 for any other descriptor.
fn id_of(descriptor: RawFd) -> u64 {
    let mut id = 0;
    // SAFETY: a counter writes one word, and other files refuse the request.
    unsafe { perf_event_open_sys::ioctls::ID(descriptor, &mut id) };
    id
}

impl MarkerCounters {
    /// Opens what it can, and notes in the table what it cannot.
    pub fn open(table: &'static RegionTable) -> Self {
        let indexed: Vec<_> = table.counters().iter().enumerate().collect();
        let groups = indexed
            .chunk_by(|(_, a), (_, b)| a.group.load(Relaxed) == b.group.load(Relaxed))
            .filter_map(MarkerGroup::open);
        Self {
            table,
            groups: groups.collect(),
        }
    }

    /// The counters come last, so that they count as little of the marker as can be.
    pub fn read_at_start(&self, reading: &mut [u64]) {
        self.read_clocks(reading);
        self.read_groups(reading);
    }

    pub fn read_at_stop(&self, reading: &mut [u64]) {
        self.read_groups(reading);
        self.read_clocks(reading);
    }

    /// A counter whose `time_enabled` is the thread's busy time, which saves asking a clock.
    fn busy_counter(&self) -> Option<usize> {
        let (index, _) = self.groups.first()?.0[0];
        (self.table.counters[index].cpu.load(Relaxed) == u64::MAX).then_some(index)
    }

    fn read_clocks(&self, reading: &mut [u64]) {
        let now = |clock| {
            let time = clock_gettime(clock);
            time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
        };
        reading[word::WALL] = now(ClockId::Monotonic);
        if self.busy_counter().is_none() {
            reading[word::BUSY] = now(ClockId::ThreadCPUTime);
        }
        if self.table.wants_usage.load(Relaxed) != 0 {
            // SAFETY: all zeros is a valid rusage, and the call only fills it in.
            let usage = unsafe {
                let mut usage: libc::rusage = mem::zeroed();
                libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
                usage
            };
            let nanoseconds = |time: libc::timeval| {
                time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1000
            };
            reading[word::USER_TIME] = nanoseconds(usage.ru_utime);
            reading[word::SYSTEM_TIME] = nanoseconds(usage.ru_stime);
            reading[word::MINOR_FAULTS] = usage.ru_minflt as u64;
            reading[word::MAJOR_FAULTS] = usage.ru_majflt as u64;
            reading[word::SWITCHES] = (usage.ru_nvcsw + usage.ru_nivcsw) as u64;
        }
    }

    fn read_groups(&self, reading: &mut [u64]) {
        let mut answer = [0u64; 3 + MAX_COUNTERS];
        for MarkerGroup(members) in &self.groups {
            let was_read = members[0].1.read(&mut answer[..3 + members.len()]);
            for ((index, _), count) in members.iter().zip(&answer[3..]) {
                reading[word::counter(*index)..][..3]
                    .copy_from_slice(&[*count, answer[1], answer[2]]);
                if !was_read {
                    self.table.counters[*index]
                        .error
                        .store(libc::EBADF as u64, Relaxed);
                }
            }
        }
        if let Some(index) = self.busy_counter() {
            reading[word::BUSY] = reading[word::counter(index) + 1];
        }
    }
}

impl MarkerGroup {
    fn open(counters: &[(usize, &TableCounter)]) -> Option<Self> {
        let mut members: Vec<(usize, Descriptor)> = Vec::new();
        for (index, counter) in counters {
            match open(counter, members.first().map(|(_, leader)| leader)) {
                Ok(descriptor) => members.push((*index, descriptor)),
                Err(error) => {
                    let errno = error.raw_os_error().unwrap_or(libc::EINVAL);
                    counter.error.store(errno as u64, Relaxed);
                }
            }
        }
        // A member that joins a running group may not count until the thread's next switch.
        let leader = members.first()?.1.number;
        // SAFETY: the descriptor is a perf event's, and the request takes no pointer.
        unsafe { perf_event_open_sys::ioctls::ENABLE(leader, 0) };
        Some(Self(members))
    }
}

fn open(counter: &TableCounter, leader: Option<&Descriptor>) -> io::Result<Descriptor> {
    let mut attr: [u64; ATTR_WORDS] = counter.attr.each_ref().map(|word| word.load(Relaxed));
    if counter.path[0].load(Relaxed) != 0 {
        attr[ATTR_CONFIG1] = counter.path.as_ptr() as u64;
    }
    if leader.is_none() {
        attr[ATTR_FLAGS] |= FLAG_DISABLED;
    }
    let cpu = counter.cpu.load(Relaxed) as libc::c_long;
    let pid: libc::c_long = if cpu < 0 { 0 } else { -1 };
    let leader = libc::c_long::from(leader.map_or(-1, |leader| leader.number));
    let try_open = |attr: &mut [u64; ATTR_WORDS]| {
        let (call, attr) = (libc::SYS_perf_event_open, attr.as_mut_ptr());
        // SAFETY: the attribute states its own size.
        unsafe {
            match libc::syscall(call, attr, pid, cpu, leader, PERF_FLAG_FD_CLOEXEC) {
                -1 => Err(io::Error::last_os_error()),
                descriptor => Ok(Descriptor::new(descriptor as RawFd)),
            }
        }
    };
    let user_only_flags = counter.user_only_flags.load(Relaxed);
    match try_open(&mut attr) {
        Err(error) if error.raw_os_error() == Some(libc::EACCES) && user_only_flags != 0 => {
            attr[ATTR_FLAGS] |= user_only_flags;
            let descriptor = try_open(&mut attr).map_err(|_| error)?;
            counter.user_only.store(1, Relaxed);
            Ok(descriptor)
        }
        outcome => outcome,
    }
}
