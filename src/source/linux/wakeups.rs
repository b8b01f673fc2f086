//! Sleeping until a collector has work.

use std::{io, os::fd::BorrowedFd, time::Instant};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::Errno,
};

/// What to wake up for.
#[derive(Debug, Default)]
pub(crate) struct Wakeups<'a> {
    /// When one of these is readable.
    pub descriptors: Vec<BorrowedFd<'a>>,
    /// At this time, at the latest.
    pub deadline: Option<Instant>,
}

impl Wakeups<'_> {
    /// Moves the deadline to this time, unless it is earlier.
    pub fn no_later_than(&mut self, time: Instant) {
        self.deadline = Some(self.deadline.map_or(time, |it| it.min(time)));
    }
}

/// Sleeps until one of the wake-ups, or a signal. Returns whether `interrupt` is readable.
pub(super) fn wait(wakeups: &Wakeups<'_>, interrupt: Option<BorrowedFd<'_>>) -> io::Result<bool> {
    let mut polled: Vec<PollFd<'_>> = (interrupt.iter().chain(&wakeups.descriptors))
        .map(|descriptor| PollFd::from_borrowed_fd(*descriptor, PollFlags::IN))
        .collect();
    loop {
        let timeout = match wakeups.deadline {
            Some(deadline) => {
                let left = deadline.saturating_duration_since(Instant::now());
                Some(Timespec::try_from(left).map_err(io::Error::other)?)
            }
            None => None,
        };
        match poll(&mut polled, timeout.as_ref()) {
            Ok(0) | Err(Errno::INTR) => return Ok(false),
            Err(errno) => return Err(errno.into()),
            Ok(_) => {}
        }
        if interrupt.is_some() && !polled[0].revents().is_empty() {
            return Ok(true);
        }
        if polled.iter().any(|fd| fd.revents().contains(PollFlags::IN)) {
            return Ok(false);
        }
        // The ring buffer of a CPU that went offline reports POLLHUP for ever.
        polled.retain(|fd| fd.revents().is_empty());
    }
}
