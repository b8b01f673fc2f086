//! The regions that are open on one thread.

use std::{
    cell::RefCell,
    ptr,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use super::{
    attach,
    counters::MarkerCounters,
    limits::MAX_OPEN,
    table::{Region, RegionTable, word},
};

thread_local! {
    static THREAD: RefCell<Option<MarkedThread>> = const { RefCell::new(None) };
}

#[cold]
pub(super) fn start(name: &str) {
    with_thread(|thread| thread.start(name));
}

#[cold]
pub(super) fn stop(name: &str) {
    with_thread(|thread| thread.stop(name));
}

/// Runs in a forked child, whose copies of the descriptors still count the parent.
extern "C" fn forget() {
    let _ = THREAD.try_with(|thread| thread.try_borrow_mut().map(|mut thread| *thread = None));
}

/// Does nothing while the thread is ending, or inside a marker: an allocator may be marked too.
fn with_thread(action: impl FnOnce(&mut MarkedThread)) {
    // SAFETY: it points to this thread's errno for as long as the thread lives.
    let (errno, before) = unsafe { (libc::__errno_location(), *libc::__errno_location()) };
    let _ = THREAD.try_with(|thread| {
        if let Ok(mut thread) = thread.try_borrow_mut()
            && let Some(table) = attach::table(forget)
        {
            action(thread.get_or_insert_with(|| MarkedThread::new(table)));
        }
    });
    // SAFETY: as above.
    unsafe { *errno = before };
}

/// One thread's counters and open regions.
struct MarkedThread {
    table: &'static RegionTable,
    counters: MarkerCounters,
    /// The first `open` are in use, oldest first.
    frames: Vec<OpenRegion>,
    open: usize,
    now: Box<[u64]>,
}

/// An open region. Each base is the reading at its start, plus what has been credited since.
struct OpenRegion {
    region: &'static Region,
    own_base: Box<[u64]>,
    marked_base: Box<[u64]>,
}

impl MarkedThread {
    fn new(table: &'static RegionTable) -> Self {
        // Not zeros, which the allocator could leave to fault in inside a region.
        let reading = || vec![1; word::counter(table.counters().len())].into_boxed_slice();
        let frame = |_| OpenRegion {
            region: &table.marked,
            own_base: reading(),
            marked_base: reading(),
        };
        Self {
            table,
            frames: (0..MAX_OPEN).map(frame).collect(),
            open: 0,
            now: reading(),
            counters: MarkerCounters::open(table),
        }
    }

    fn start(&mut self, name: &str) {
        let Some(region) = self.table.region(name) else {
            self.table.refused.fetch_add(1, Relaxed);
            return;
        };
        region.starts.fetch_add(1, Relaxed);
        if self.open == MAX_OPEN {
            // The oldest is the likeliest to have missed its stop. It is reported as unfinished.
            self.close(0);
        }
        let frame = &mut self.frames[self.open];
        frame.region = region;
        self.open += 1;
        self.counters.read_at_start(&mut self.now);
        frame.own_base.copy_from_slice(&self.now);
        frame.marked_base.copy_from_slice(&self.now);
    }

    fn stop(&mut self, name: &str) {
        self.counters.read_at_stop(&mut self.now);
        let Some(region) = self.table.region(name) else {
            return;
        };
        let is_its = |frame: &OpenRegion| ptr::eq(frame.region, region);
        let Some(position) = self.frames[..self.open].iter().rposition(is_its) else {
            region.stray_stops.fetch_add(1, Relaxed);
            return;
        };
        let (older, rest) = self.frames[..self.open].split_at_mut(position);
        let Some((ending, newer)) = rest.split_first_mut() else {
            return;
        };
        // Nothing is credited twice: not to a region that recurses, nor to all marked code.
        let (own, marked) = (&mut ending.own_base, &mut ending.marked_base);
        credit(&region.totals, &self.now, own);
        credit(&self.table.marked.totals, &self.now, marked);
        for frame in older {
            advance(&mut frame.marked_base, marked);
            if is_its(frame) {
                advance(&mut frame.own_base, own);
            }
        }
        for frame in newer {
            frame.marked_base.copy_from_slice(&self.now);
        }
        region.calls.fetch_add(1, Relaxed);
        self.close(position);
    }

    fn close(&mut self, position: usize) {
        self.frames[position..self.open].rotate_left(1);
        self.open -= 1;
    }
}

/// Adds the rise since `base` to the totals, and leaves that rise in `base`.
fn credit(totals: &[AtomicU64], now: &[u64], base: &mut [u64]) {
    for ((total, now), base) in totals.iter().zip(now).zip(base) {
        *base = now.wrapping_sub(*base);
        if *base != 0 {
            total.fetch_add(*base, Relaxed);
        }
    }
}

fn advance(base: &mut [u64], credited: &[u64]) {
    for (base, credited) in base.iter_mut().zip(credited) {
        *base = base.wrapping_add(*credited);
    }
}
