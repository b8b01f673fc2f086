//! Notices when some processes, which need not be pmtop's children, have ended.

use std::{
    os::fd::{AsFd, OwnedFd},
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::Errno,
    process::{Pid, PidfdFlags, pidfd_open, test_kill_process},
};

use super::wakeups::Wakeups;

/// How often to look for a process that has no pidfd, as before Linux 5.3.
const POLL_PERIOD: Duration = Duration::from_millis(50);

/// The processes that have not been seen to end, each with its pidfd if one could be opened.
#[derive(Debug, Default)]
pub(super) struct ExitWatch(Vec<(Pid, Option<OwnedFd>)>);

impl ExitWatch {
    /// Leaves out the processes that are gone already.
    pub fn new(pids: impl IntoIterator<Item = u32>) -> Self {
        let mut running = Vec::new();
        for pid in pids.into_iter().filter_map(|pid| Pid::from_raw(pid as i32)) {
            match pidfd_open(pid, PidfdFlags::empty()) {
                Err(Errno::SRCH) => {}
                pidfd => running.push((pid, pidfd.ok())),
            }
        }
        Self(running)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// When `poll` should be called next. All must end, so waiting for one at a time is enough.
    pub fn wakeups(&self) -> Wakeups<'_> {
        let mut wakeups = Wakeups::default();
        match self.0.last() {
            Some((_, Some(pidfd))) => wakeups.descriptors.push(pidfd.as_fd()),
            Some((_, None)) => wakeups.deadline = Some(Instant::now() + POLL_PERIOD),
            None => {}
        }
        wakeups
    }

    /// Drops processes that have ended. Returns whether this call dropped the last one.
    pub fn poll(&mut self) -> bool {
        let was_empty = self.is_empty();
        while (self.0.last()).is_some_and(|(pid, pidfd)| has_ended(*pid, pidfd.as_ref())) {
            self.0.pop();
        }
        !was_empty && self.is_empty()
    }
}

fn has_ended(pid: Pid, pidfd: Option<&OwnedFd>) -> bool {
    match pidfd {
        Some(pidfd) => {
            let mut polled = [PollFd::new(pidfd, PollFlags::IN)];
            poll(&mut polled, Some(&Timespec::default())) == Ok(1)
        }
        None => test_kill_process(pid) == Err(Errno::SRCH),
    }
}
