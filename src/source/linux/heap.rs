//! Gives memory back to the system after a burst of tasks, which the allocator would keep for good.

/// Fewer rows than this take too little memory to matter.
const MIN_BURST_ROWS: usize = 1000;
/// A burst's rows stay on screen and in the history for a while, and are freed only then.
const TICKS_AFTER_BURST: u32 = 60;
const TICKS_BETWEEN_TRIMS: u32 = 3;

/// Calls `malloc_trim` once after the start, and now and then for a while after a tick with many rows.
#[derive(Debug)]
pub(super) struct HeapTrimmer {
    ticks_left: u32,
}

impl Default for HeapTrimmer {
    fn default() -> Self {
        Self { ticks_left: 1 }
    }
}

impl HeapTrimmer {
    pub fn after_tick(&mut self, rows: usize) {
        if rows > MIN_BURST_ROWS {
            self.ticks_left = TICKS_AFTER_BURST;
        } else if self.ticks_left > 0 {
            self.ticks_left -= 1;
            if self.ticks_left.is_multiple_of(TICKS_BETWEEN_TRIMS) {
                trim();
            }
        }
    }
}

/// Keeps glibc's allocator from holding on to free memory.
pub(super) fn configure() {
    #[cfg(target_env = "gnu")]
    for (parameter, value) in [
        // It would raise these two to the size of any large block that is freed, such as the
        // kernel's BTF, and then keep twice as much.
        (libc::M_MMAP_THRESHOLD, 1 << 20),
        (libc::M_TRIM_THRESHOLD, 1 << 20),
        // The threads take turns, and so can fill each other's gaps.
        (libc::M_ARENA_MAX, 1),
        // Small blocks that it keeps apart would be merged at each tick's first large allocation.
        (libc::M_MXFAST, 0),
    ] {
        // SAFETY: it takes no pointer.
        unsafe { libc::mallopt(parameter, value) };
    }
}

fn trim() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer, and releases only free memory.
    unsafe {
        libc::malloc_trim(0);
    }
}
