//! The BPF ring buffer through which a program wakes pmtop.

use std::{
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    sync::atomic::{AtomicUsize, Ordering},
};

use memmap2::{MmapOptions, MmapRaw};
use rustix::{io::Errno, param::page_size};

use super::map;

/// A ring buffer whose records are never read. Its descriptor is readable while it holds one.
#[derive(Debug)]
pub(crate) struct WakeupRing {
    descriptor: OwnedFd,
    /// Each of these pages begins with a position in the ring.
    consumer: MmapRaw,
    producer: MmapRaw,
}

impl WakeupRing {
    pub(super) fn create(name: &str, definition: &aya_obj::Map) -> Result<Self, Errno> {
        let mut definition = definition.clone();
        definition.set_max_entries(page_size() as u32);
        let descriptor = map::create(name, &definition)?;
        let errno = |error| Errno::from_io_error(&error).unwrap_or(Errno::NOMEM);
        let mut page = MmapOptions::new();
        page.len(page_size());
        let consumer = page.map_raw(&descriptor).map_err(errno)?;
        page.offset(page_size() as u64);
        let producer = page.map_raw_read_only(&descriptor).map_err(errno)?;
        Ok(Self {
            descriptor,
            consumer,
            producer,
        })
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }

    pub fn has_record(&self) -> bool {
        position(&self.consumer).load(Ordering::Relaxed)
            != position(&self.producer).load(Ordering::Relaxed)
    }

    pub fn clear(&self) {
        let end = position(&self.producer).load(Ordering::Relaxed);
        position(&self.consumer).store(end, Ordering::Release);
    }
}

fn position(page: &MmapRaw) -> &AtomicUsize {
    // SAFETY: a page is aligned, and the kernel changes its first word atomically. A relaxed load
    // is allowed on a page that is read-only.
    unsafe { &*page.as_ptr().cast() }
}
