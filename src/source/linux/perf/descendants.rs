//! Tells whether some threads have any descendant left, and for how long those have run.
//!
//! `/proc` loses a process whose parent ends, but an inherited event does not. It reports `POLLHUP`
//! when its last task has exited. That takes a ring buffer, which an inherited event can have only
//! if it is bound to a CPU. Its `time_enabled` still rises on every CPU.

use std::sync::Arc;

use perf_event::{Builder, ReadFormat, Sampler, events::Software};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::group::{descriptor, read_words};
use crate::source::linux::descriptors;

/// Each thread takes a descriptor and two locked pages.
const MAX_THREADS: usize = 32;

/// An inherited dummy event on each of some threads. Unlike their counters, it is never opened anew.
#[derive(Clone, Default)]
pub(crate) struct DescendantWatch {
    /// Each with its `time_enabled` at the last reading.
    events: Vec<(Arc<Sampler>, u64)>,
}

impl DescendantWatch {
    /// Watches as many of these threads as it can. `from_exec` is as for their counters.
    pub fn add(&mut self, tids: impl IntoIterator<Item = u32>, from_exec: bool) {
        self.events.retain(|(event, _)| is_alive(event));
        let wanted = MAX_THREADS.saturating_sub(self.events.len());
        // The first may take one of the descriptors that are kept for reading files.
        let room = descriptors::reserve(wanted).max(1).min(wanted);
        for tid in tids.into_iter().take(room) {
            let mut builder = Builder::new(Software::DUMMY);
            builder
                .observe_pid(tid as libc::pid_t)
                .one_cpu(rustix::thread::sched_getcpu())
                .inherit(true)
                .enabled(!from_exec)
                .enable_on_exec(from_exec)
                .read_format(ReadFormat::TOTAL_TIME_ENABLED);
            if let Ok(sampler) = builder.build().and_then(|counter| counter.sampled(0)) {
                self.events.push((Arc::new(sampler), 0));
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    /// Whether any of the threads, or any task that descends from them, has yet to exit.
    pub fn is_alive(&self) -> bool {
        self.events.iter().any(|(event, _)| is_alive(event))
    }

    /// The nanoseconds for which they have all been on CPUs since the last call.
    pub fn read_delta(&mut self) -> u64 {
        let mut sum = 0;
        for (event, last) in &mut self.events {
            let mut words = [0; 2];
            if read_words(event, &mut words).is_ok() {
                let [_count, enabled] = words;
                sum += enabled.saturating_sub(std::mem::replace(last, enabled));
            }
        }
        sum
    }
}

fn is_alive(event: &Sampler) -> bool {
    let mut polled = [PollFd::from_borrowed_fd(descriptor(event), PollFlags::IN)];
    poll(&mut polled, Some(&Timespec::default())) == Ok(0)
}
