//! The memory that `pmtop stat --region` shares with the marked program.
//!
//! `include/pmtop.h` has the same layout. Programs keep the markers that they were built with,
//! so any change needs a new [`MAGIC`]. Every field is atomic, since other processes write it.

use std::{
    io,
    os::fd::BorrowedFd,
    ptr::{self, NonNull},
    sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed},
};

use rustix::mm::{MapFlags, ProtFlags};

use super::limits::MAX_REGIONS;

/// Holds `DESCRIPTOR:PID:DEVICE:INODE`: where the table is open, in which process, and what it is.
pub(crate) const VARIABLE: &str = "PMTOP_REGIONS";
pub(crate) const MAGIC: u64 = u64::from_be_bytes(*b"pmtopr01");

pub(crate) const MAX_COUNTERS: usize = 64;
pub(crate) const ATTR_WORDS: usize = 16;
/// The word of an attribute that holds its one-bit fields.
pub(crate) const ATTR_FLAGS: usize = 5;

/// Where each figure is in a reading, and in a region's totals. Times are nanoseconds.
pub(crate) mod word {
    pub const WALL: usize = 0;
    pub const BUSY: usize = 1;
    pub const USER_TIME: usize = 2;
    pub const SYSTEM_TIME: usize = 3;
    pub const MINOR_FAULTS: usize = 4;
    pub const MAJOR_FAULTS: usize = 5;
    pub const SWITCHES: usize = 6;

    /// The first of a counter's three words: its count, time enabled and time running.
    pub const fn counter(index: usize) -> usize {
        7 + 3 * index
    }
}
pub(crate) const MAX_WORDS: usize = word::counter(MAX_COUNTERS);

/// The shared memory: what to count, and the totals of each region.
#[repr(C)]
pub(crate) struct RegionTable {
    pub magic: AtomicU64,
    pub counter_count: AtomicU64,
    /// Whether readings include `getrusage`, which costs a system call.
    pub wants_usage: AtomicU64,
    pub region_count: AtomicU64,
    /// Starts of regions for whose name there was no room.
    pub refused: AtomicU64,
    pub counters: [TableCounter; MAX_COUNTERS],
    /// All marked code, counted once however many regions it was in.
    pub marked: Region,
    /// A hash table by name.
    pub regions: [Region; MAX_REGIONS],
}

/// An event for each thread to open. The members of a group are neighbours.
#[repr(C)]
pub(crate) struct TableCounter {
    /// A `perf_event_attr` that asks for group reads with both times.
    pub attr: [AtomicU64; ATTR_WORDS],
    pub group: AtomicU64,
    /// The CPU on which it counts for a whole package, or -1 for the thread.
    pub cpu: AtomicU64,
    /// Bits to set in the attribute's flags if kernel mode is denied; 0 if there is no such way.
    pub user_only_flags: AtomicU64,
    /// From the program: some thread had to set those.
    pub user_only: AtomicU64,
    /// From the program: the errno with which some thread failed to open or read it.
    pub error: AtomicU64,
    /// A uprobe's file, to which `config1` must point.
    pub path: [AtomicU8; 512],
}

/// One name's totals, over all threads and processes.
#[repr(C)]
pub(crate) struct Region {
    /// The hash of the whole name; 0 while the slot is free.
    pub hash: AtomicU64,
    /// How many regions were started before this one first was.
    pub order: AtomicU64,
    pub starts: AtomicU64,
    pub calls: AtomicU64,
    /// Stops on a thread where it was not open.
    pub stray_stops: AtomicU64,
    /// The start of the name, ended by a zero.
    pub name: [AtomicU8; 128],
    pub totals: [AtomicU64; MAX_WORDS],
}

impl RegionTable {
    /// Maps a file that is sealed at a table's size. The caller unmaps it, or keeps it for good.
    pub fn map(file: BorrowedFd<'_>) -> io::Result<NonNull<Self>> {
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // Populated, so that no region is charged for the table's own page faults.
        let flags = MapFlags::SHARED | MapFlags::POPULATE;
        // SAFETY: the kernel chooses the address, so nothing that is in use gets replaced.
        let address =
            unsafe { rustix::mm::mmap(ptr::null_mut(), size_of::<Self>(), access, flags, file, 0) };
        NonNull::new(address?.cast()).ok_or_else(|| io::ErrorKind::OutOfMemory.into())
    }

    pub fn counters(&self) -> &[TableCounter] {
        &self.counters[..MAX_COUNTERS.min(self.counter_count.load(Relaxed) as usize)]
    }

    /// The region of this name, made if it is new. It takes no lock that a crash could leave held.
    pub fn region(&self, name: &str) -> Option<&Region> {
        let hash = hash(name);
        let (before, after) = self.regions.split_at(hash as usize % MAX_REGIONS);
        after.iter().chain(before).find(|region| {
            let mut holder = region.hash.load(Relaxed);
            if holder == 0 {
                let claim = region.hash.compare_exchange(0, hash, Relaxed, Relaxed);
                holder = claim.err().unwrap_or(hash);
                if claim.is_ok() {
                    let order = self.region_count.fetch_add(1, Relaxed);
                    region.order.store(order, Relaxed);
                    store_text(&region.name, name.as_bytes());
                }
            }
            holder == hash
        })
    }
}

/// Copies as much of `text` as leaves a zero at the end.
pub(crate) fn store_text(field: &[AtomicU8], text: &[u8]) {
    for (place, byte) in field[..field.len() - 1].iter().zip(text) {
        place.store(*byte, Relaxed);
    }
}

/// FNV-1a, and never 0.
fn hash(name: &str) -> u64 {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    name.bytes().fold(0xcbf2_9ce4_8422_2325, step) | 1 << 63
}
