//! Gives memory back to the system after a burst of tasks, which the allocator would keep for good.

/// Fewer samples than this take too little memory to matter.
const BURST: usize = 1000;
/// A burst's rows stay on screen and in the history for a while, and are freed only then.
const TICKS_AFTER_BURST: u32 = 60;
const TICKS_BETWEEN_TRIMS: u32 = 3;

#[derive(Debug, Default)]
pub(super) struct Trimmer {
    ticks_left: u32,
}

impl Trimmer {
    pub fn after_tick(&mut self, samples: usize) {
        if samples > BURST {
            self.ticks_left = TICKS_AFTER_BURST;
        } else if self.ticks_left > 0 {
            self.ticks_left -= 1;
            if self.ticks_left.is_multiple_of(TICKS_BETWEEN_TRIMS) {
                trim();
            }
        }
    }
}

fn trim() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer, and releases only free memory.
    unsafe {
        libc::malloc_trim(0);
    }
}
