//! The limit on open files, which per-thread counters can reach.

use std::{fs, sync::OnceLock};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Left free for `/proc`, the terminal and report files.
const RESERVE: usize = 12;

static ORIGINAL: OnceLock<libc::rlimit> = OnceLock::new();

/// The limit before it was raised, which a launched command must get back.
pub(crate) fn original_limit() -> Option<libc::rlimit> {
    ORIGINAL.get().copied()
}

/// How many counters can be opened, after raising the soft limit if `wanted` needs that.
pub(super) fn make_room(wanted: usize) -> usize {
    let open = fs::read_dir("/proc/self/fd").map_or(0, Iterator::count);
    let room = |limit: Option<u64>| {
        limit.map_or(usize::MAX, |limit| {
            (limit as usize).saturating_sub(open + RESERVE)
        })
    };
    let limit = getrlimit(Resource::Nofile);
    if room(limit.current) >= wanted {
        return room(limit.current);
    }
    ORIGINAL.get_or_init(|| libc::rlimit {
        rlim_cur: limit
            .current
            .map_or(libc::RLIM_INFINITY, |limit| limit as libc::rlim_t),
        rlim_max: limit
            .maximum
            .map_or(libc::RLIM_INFINITY, |limit| limit as libc::rlim_t),
    });
    let raised = Rlimit {
        current: limit.maximum,
        ..limit
    };
    match setrlimit(Resource::Nofile, raised) {
        Ok(()) => room(limit.maximum),
        Err(_) => room(limit.current),
    }
}
