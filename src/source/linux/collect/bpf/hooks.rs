//! The programs of one collector, attached, and the maps that they fill.

use rustix::io::Errno;

use super::counters::CpuCounters;
use crate::source::linux::bpf::programs::layout::{
    Bitmap, CgroupPath, Config, CpuTotals, MAX_COUNTERS, MAX_NEW_CGROUPS, MAX_QUEUED, QueuedKey,
    RawQueued, RawWaits, SumsKey, TaskSums, WaitsKey,
};
use crate::source::linux::bpf::{Link, LoadedProgram, Map, MapSize, RelocatedObject, WakeupRing};
use crate::source::linux::members::Members;

/// Everything that is loaded for one collector.
pub(super) struct Hooks {
    // First, so that the hooks are gone before their counters.
    _links: Vec<Link>,
    pub flush: LoadedProgram,
    /// Set if waits are timed, or only members are counted.
    pub visit_present: Option<LoadedProgram>,
    pub times_waits: bool,
    /// Set if waits are timed without a hook on wakeups.
    time_since_wakeup: Option<LoadedProgram>,
    /// By the id of the CPU.
    pub flushed: Map<u32, CpuTotals>,
    pub tasks: Map<SumsKey, TaskSums>,
    pub waits: Map<WaitsKey, RawWaits>,
    pub queued: Map<QueuedKey, RawQueued>,
    pub new_cgroups: Map<u64, CgroupPath>,
    /// It gets a record when a quarter of a map may have filled since the last flush.
    pub drain_requests: WakeupRing,
    /// The kernel empties it when its descriptor is closed.
    _counters: Map<u32, i32>,
}

impl Hooks {
    /// No CPU is started yet.
    pub fn attach(
        object: &RelocatedObject,
        config: &Config,
        cpus: &[CpuCounters],
        members: Option<&Members>,
    ) -> Result<Self, Errno> {
        let capacity = config.capacity as usize;
        let per_cpu = config.counters as usize;
        let cpu_ids = cpus.iter().map(|it| it.cpu.id as usize + 1).max();
        let cpu_ids = cpu_ids.unwrap_or(1);
        let size_if = |is_used: u32, entries| MapSize::of(if is_used == 0 { 1 } else { entries });

        let mut linker = object.linker();
        let _config = linker.constant(config)?;
        linker.private_map("cpus")?;
        linker.private_map("latest_events")?;
        linker.private_map("may_wait")?;
        linker.private_map("zeros")?;
        linker.private_map("added")?;
        let drain_requests = linker.wakeup_ring("drain_requests")?;
        // The verifier wants every map, also those that only dead code names.
        let _no_members: Map<u32, Bitmap>;
        match members {
            Some(members) => linker.share("members", &members.bitmap),
            None => {
                let size = MapSize {
                    entries: 1,
                    unused_bytes: size_of::<Bitmap>() - size_of::<u64>(),
                };
                _no_members = linker.map("members", size)?;
            }
        }
        let counters = linker.map("counters", MapSize::of((cpu_ids * per_cpu).max(1)))?;
        for cpu in cpus {
            for (index, descriptor) in (cpu.cpu.id * config.counters..).zip(cpu.descriptors()) {
                counters.set(&index, &descriptor)?;
            }
        }
        let size_of_tasks = MapSize {
            entries: capacity,
            unused_bytes: (MAX_COUNTERS - per_cpu) * size_of::<u64>(),
        };
        let tasks = linker.map("tasks", size_of_tasks)?;
        let flushed = linker.map("flushed", MapSize::of(cpu_ids))?;
        // A drain visits every bucket, and threads that stay asleep need none.
        let has_few_waiters = config.skips_present_futexes != 0;
        let waiting = if has_few_waiters {
            capacity / 4
        } else {
            capacity
        };
        let waits = linker.map("waits", size_if(config.with_waits, waiting))?;
        let queued = linker.map("queued", MapSize::of(MAX_QUEUED * cpus.len().max(1)))?;
        let new_cgroups =
            linker.map("new_cgroups", size_if(config.with_cgroups, MAX_NEW_CGROUPS))?;

        let mut links = Vec::new();
        // No wait may begin before its end can be seen.
        for (name, is_wanted) in [
            ("on_wakeup", config.with_waits != 0 && !has_few_waiters),
            ("on_switch", true),
            ("on_mkdir", config.with_cgroups != 0),
            (
                "on_rename",
                config.awaited_pid != 0 || config.followed_name[0] != 0,
            ),
        ] {
            if is_wanted {
                links.push(linker.load(name)?.attach()?);
            }
        }
        let times_waits = config.with_waits != 0;
        let visit_present =
            (times_waits || members.is_some()).then(|| linker.load("visit_present"));
        // To ask about a few waiters in each tick costs less than a hook on every wakeup.
        let time_since_wakeup =
            (times_waits && has_few_waiters).then(|| linker.load("time_since_wakeup"));
        Ok(Self {
            time_since_wakeup: time_since_wakeup.transpose()?,
            _links: links,
            flush: linker.load("flush")?,
            visit_present: visit_present.transpose()?,
            times_waits,
            flushed,
            tasks,
            waits,
            queued,
            new_cgroups,
            drain_requests,
            _counters: counters,
        })
    }

    /// A task's waits, with the one ended from which it has been woken although it has yet to run.
    pub fn as_of(&self, key: &WaitsKey, mut raw: RawWaits, now: u64) -> RawWaits {
        let open = if raw.io < 0 {
            &mut raw.io
        } else {
            &mut raw.futex
        };
        let arguments = [key.instance, u64::from(key.tid) | u64::from(key.pid) << 32];
        if let Some(program) = self.time_since_wakeup.as_ref().filter(|_| *open < 0)
            && let Ok(microseconds @ 1..) = program.run(&arguments, None)
        {
            *open = (*open + now as i64 - 1000 * i64::from(microseconds)).max(0);
        }
        raw
    }
}
