//! Work whose cost is known, for the examples to measure.
#![allow(dead_code, reason = "no example needs all of it")]

use std::hint::black_box;

/// Takes one page fault for each.
#[allow(unsafe_code)]
pub fn touch_new_pages(count: usize) {
    use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};
    for _ in 0..count {
        // SAFETY: the page is new, and is used only until it is unmapped.
        unsafe {
            let page = mmap_anonymous(std::ptr::null_mut(), 1, ProtFlags::WRITE, MapFlags::PRIVATE);
            let page = page.expect("there is room for a page");
            page.cast::<u8>().write_volatile(1);
            munmap(page, 1).expect("it was just mapped");
        }
    }
}

/// On x86-64 and AArch64, retires exactly two instructions for each round.
#[allow(unsafe_code)]
pub fn spin(rounds: u64) {
    let mut left = rounds.max(1);
    // SAFETY: the loop changes only its own register and the flags.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!("2: dec {0}", "jnz 2b", inout(reg) left);
    }
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("2: subs {0}, {0}, #1", "b.ne 2b", inout(reg) left);
    }
    while black_box(left) > 0 {
        left -= 1;
    }
}
