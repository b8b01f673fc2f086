//! `RLIMIT_NOFILE`, which per-thread counters can reach.

use std::fs;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Left free for `/proc`, the terminal and report files.
const SPARE: usize = 12;

/// How many more counters can be opened, after raising the soft limit if `wanted` needs that.
pub(super) fn reserve(wanted: usize) -> usize {
    let open = fs::read_dir("/proc/self/fd").map_or(0, Iterator::count);
    let limit = getrlimit(Resource::Nofile);
    let room = room_below(limit.current, open);
    let raised = Rlimit {
        current: limit.maximum,
        ..limit
    };
    if room < wanted && setrlimit(Resource::Nofile, raised).is_ok() {
        room_below(limit.maximum, open)
    } else {
        room
    }
}

fn room_below(limit: Option<u64>, open: usize) -> usize {
    match limit {
        Some(limit) => (limit as usize).saturating_sub(open + SPARE),
        None => usize::MAX,
    }
}
