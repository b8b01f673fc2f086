//! Divides each task's time in a tick between user and kernel mode. Pure.
//!
//! As in `/proc`, the exact time is shared out by the modes in which scheduler ticks found the task.
//! They miss most tasks that live for less than a jiffy, but not the process or the name of those.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::sums::SummedTask;

/// What scheduler ticks have found of some tasks, in their nanoseconds.
#[derive(Clone, Copy, Debug, Default)]
struct SampledModes {
    user: u64,
    system: u64,
}

/// The sums of one process's or one name's tasks.
#[derive(Debug, Default)]
struct Relatives {
    sampled: SampledModes,
    time: u64,
    /// The system time of those whose share is known, and all the time of the others.
    known_system_time: u64,
    unknown_time: u64,
}

impl SampledModes {
    fn in_tick(task: &SummedTask) -> Self {
        Self {
            user: task.last.user_time.saturating_sub(task.first.user_time),
            system: task.last.system_time.saturating_sub(task.first.system_time),
        }
    }

    fn in_life(task: &SummedTask) -> Self {
        Self {
            user: task.last.user_time,
            system: task.last.system_time,
        }
    }

    /// The kernel's part of `time`, unless nothing was found.
    fn system_part(self, time: u64) -> Option<u64> {
        scaled(time, self.system, self.user + self.system)
    }
}

/// Each task's time in kernel mode.
pub(super) fn system_times(tasks: &[&SummedTask]) -> Vec<u64> {
    let mut times = Vec::from_iter(tasks.iter().map(|task| own_system_time(task)));
    fill_in(&mut times, tasks, |task| task.identity.pid);
    fill_in(&mut times, tasks, |task| task.identity.process_name);
    times.into_iter().map(|it| it.unwrap_or(0)).collect()
}

fn own_system_time(task: &SummedTask) -> Option<u64> {
    if task.identity.is_kernel_thread != 0 {
        return Some(task.time());
    }
    (SampledModes::in_tick(task).system_part(task.time()))
        .or_else(|| SampledModes::in_life(task).system_part(task.time()))
}

/// Gives the tasks that have no system time what the tasks with the same key lack of theirs.
fn fill_in<K: Eq + Hash>(
    times: &mut [Option<u64>],
    tasks: &[&SummedTask],
    key: impl Fn(&SummedTask) -> K,
) {
    let mut by_key: FxHashMap<K, Relatives> = FxHashMap::default();
    for (task, system_time) in tasks.iter().zip(&*times) {
        let sums = by_key.entry(key(task)).or_default();
        let sampled = SampledModes::in_tick(task);
        sums.sampled.user += sampled.user;
        sums.sampled.system += sampled.system;
        sums.time += task.time();
        match system_time {
            Some(known) => sums.known_system_time += known,
            None => sums.unknown_time += task.time(),
        }
    }
    for (task, system_time) in tasks.iter().zip(times) {
        let sums = &by_key[&key(task)];
        if system_time.is_none()
            && let Some(of_all) = sums.sampled.system_part(sums.time)
        {
            let lacking = of_all.saturating_sub(sums.known_system_time);
            let lacking = lacking.min(sums.unknown_time);
            *system_time = scaled(task.time(), lacking, sums.unknown_time);
        }
    }
}

fn scaled(time: u64, part: u64, whole: u64) -> Option<u64> {
    let scaled = (u128::from(time) * u128::from(part)).checked_div(whole.into())?;
    Some(scaled as u64)
}
