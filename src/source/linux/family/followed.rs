//! Finds the processes that have a name, without reading every process each tick.

use rustc_hash::FxHashMap;

use crate::source::linux::proc::{self, Proc};

/// The kernel keeps this many bytes of a name.
const NAME_BYTES: usize = 15;
/// A process mostly takes its name just after its birth. Older ones are asked this seldom.
const TICKS_BETWEEN_CHECKS: u32 = 5;

pub(super) struct Followed {
    pub name: String,
    /// For how many ticks each process has been known.
    ages: FxHashMap<u32, u32>,
}

impl Followed {
    pub fn new(name: String) -> Self {
        Self {
            name,
            ages: FxHashMap::default(),
        }
    }

    /// Whether the process was born since the call of `find` before the last.
    pub fn is_newborn(&self, pid: u32) -> bool {
        self.ages.get(&pid) == Some(&0)
    }

    /// To be called once a tick.
    pub fn find(&mut self, proc: &Proc) -> Vec<u32> {
        let older = |pid: u32| {
            (
                pid,
                self.ages.get(&pid).map_or(0, |age| age.wrapping_add(1)),
            )
        };
        self.ages = proc
            .pids()
            .into_iter()
            .filter(|pid| *pid != std::process::id())
            .map(older)
            .collect();
        let kept =
            String::from_utf8_lossy(&self.name.as_bytes()[..self.name.len().min(NAME_BYTES)]);
        let is_due = |pid: u32, age: u32| {
            age < TICKS_BETWEEN_CHECKS || pid.wrapping_add(age).is_multiple_of(TICKS_BETWEEN_CHECKS)
        };
        let has_name = |pid: u32| {
            proc.thread_stat(pid, pid)
                .is_some_and(|stat| stat.comm == kept && !proc::has_ended(&stat))
        };
        self.ages
            .iter()
            .filter(|(pid, age)| is_due(**pid, **age) && has_name(**pid))
            .map(|(pid, _)| *pid)
            .collect()
    }
}
