//! The keys and values of the maps of `sums.bpf.c`, field for field. Times are nanoseconds, and
//! moments are on the monotonic clock unless they say otherwise.

use bytemuck::{Pod, Zeroable};

/// The most counters that are read on one CPU.
pub(crate) const MAX_COUNTERS: usize = 64;
/// The most tasks that a flush finds waiting for its CPU.
pub(crate) const MAX_QUEUED: usize = 24;
/// The cgroups that can be made between two drains, and still be known by their ids.
pub(crate) const MAX_NEW_CGROUPS: usize = 256;
/// `PID_MAX_LIMIT`.
const MAX_PIDS: usize = 1 << 22;

/// A task's name, padded with zeros.
pub(crate) type Comm = [u8; 16];
/// A cgroup's path, padded with zeros.
pub(crate) type CgroupPath = [u8; 1024];
/// A bit for each process id.
pub(crate) type Bitmap = [u64; MAX_PIDS / 64];

/// What the programs are to do.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub(crate) struct Config {
    /// A process that takes this name becomes a member.
    pub followed_name: Comm,
    /// A bit for each counter that counts minor faults, major faults and migrations.
    pub minor_counters: u64,
    pub major_counters: u64,
    pub migration_counters: u64,
    /// The number of counters on each CPU.
    pub counters: u32,
    /// Only the tasks of member processes get sums of their own.
    pub only_members: u32,
    pub with_cgroups: u32,
    pub with_waits: u32,
    pub with_io: u32,
    /// Waits on futexes that began before the programs were loaded are not timed.
    pub skips_present_futexes: u32,
    /// This process becomes a member at its exec.
    pub awaited_pid: u32,
    /// This one never does by its name.
    pub own_pid: u32,
    /// The kernel has `TASK_FREEZABLE`.
    pub has_freezable_state: u32,
    /// The number of entries in the maps of tasks.
    pub capacity: u32,
    /// The place of the system call's number in `struct pt_regs`.
    pub syscall_offset: u32,
    pub sys_futex: u32,
    pub sys_restart: u32,
    /// The kernel's format for a function's name, which must be in a constant map.
    pub symbol_format: [u8; 4],
    /// For tests: the hook ignores the switches from this task, as if the kernel withheld them.
    pub withheld_tid: u64,
}

/// Time on one CPU, and what was counted in it.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub(crate) struct RawSums {
    pub time: u64,
    /// How often its owner left the CPU.
    pub switches: u64,
    pub values: [u64; MAX_COUNTERS],
}

/// The kernel's totals for a task's life so far.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
pub(crate) struct Accounting {
    /// Most kernels sample these two at each scheduler tick, so only their ratio is of use.
    pub user_time: u64,
    pub system_time: u64,
    /// It lacks a wait that has not ended.
    pub run_wait: u64,
    pub voluntary: u64,
    pub involuntary: u64,
    pub read_bytes: u64,
    pub write_bytes: u64,
}

/// Who a task is.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub(crate) struct RawIdentity {
    pub name: Comm,
    pub process_name: Comm,
    /// Both since boot.
    pub started: u64,
    pub process_started: u64,
    /// The id in the hierarchy of `perf_event`.
    pub cgroup: u64,
    /// It grows with each exec.
    pub execs: u64,
    pub pid: u32,
    pub parent: u32,
    pub uid: u32,
    /// The id that it had before an exec made it the main thread, or 0.
    pub former_tid: u32,
    pub is_kernel_thread: u32,
    pub has_ended: u32,
}

/// The key of a task's sums on one CPU, between two flushes.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub(crate) struct SumsKey {
    /// Tells it from other tasks that have had its id.
    pub instance: u64,
    pub tid: u32,
    pub cpu: u16,
    /// The number of the flush that began these sums.
    pub epoch: u16,
}

/// A task's sums on one CPU, between two flushes.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub(crate) struct TaskSums {
    pub identity: RawIdentity,
    /// As of when it first came to the CPU, and of `left_at`.
    pub first: Accounting,
    pub last: Accounting,
    /// When it last left the CPU, or was found on it by a flush.
    pub left_at: u64,
    /// It was preempted then, and so went on to wait for a CPU.
    pub is_queued: u64,
    /// Its time after switches that the hook was not shown, if the sums lack it.
    pub missed_time: u64,
    /// One more than its faults and migrations so far.
    pub accounted_events: u64,
    pub sums: RawSums,
}

/// One CPU's totals as of its latest flush.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub(crate) struct CpuTotals {
    /// How often the map of sums, and that of waits, had no room for a task.
    pub lost_tasks: u64,
    pub lost_waits: u64,
    /// The time of counted tasks around switches that the hook was not shown, if their sums lack it.
    pub missed_time: u64,
    /// The clock and the counters themselves.
    pub reading: RawSums,
    /// The part of the idle task, and of processes that are not members.
    pub others: RawSums,
    /// The part of lost tasks, and of missed switches unless only members are counted.
    pub unattributed: RawSums,
}

/// The key of a task's waits.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
pub(crate) struct WaitsKey {
    pub instance: u64,
    pub tid: u32,
    pub pid: u32,
}

/// A task's total time in each kind of wait. While it waits, the present is subtracted from that
/// total, which makes it negative.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub(crate) struct RawWaits {
    pub io: i64,
    pub futex: i64,
    pub has_ended: u64,
    /// The task's address, and its time in run queues, as its latest wait began.
    pub task: u64,
    pub run_wait: u64,
}

/// The key of a task that a flush has found waiting for a CPU.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub(crate) struct QueuedKey {
    pub tid: u32,
    pub pid: u32,
}

/// A wait for a CPU that is not over.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub(crate) struct RawQueued {
    /// When the task came to this CPU's run queue.
    pub since: u64,
    pub seen_at: u64,
}

/// The bytes before the first zero.
pub(crate) fn unpadded(bytes: &[u8]) -> &[u8] {
    bytes.split(|byte| *byte == 0).next().unwrap_or(bytes)
}
