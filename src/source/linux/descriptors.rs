//! The limit on open files, which per-thread counters can reach.

use std::fs;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Left free for `/proc`, the terminal and report files.
const RESERVE: usize = 12;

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
    let raised = Rlimit {
        current: limit.maximum,
        ..limit
    };
    match setrlimit(Resource::Nofile, raised) {
        Ok(()) => room(limit.maximum),
        Err(_) => room(limit.current),
    }
}
