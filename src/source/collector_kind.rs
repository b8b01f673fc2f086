//! The ways to count, by the names that users choose and read.

/// How a tick's rows were counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CollectorKind {
    /// A BPF program sums each task's counts at the context switch.
    Bpf,
    /// Each context switch is sampled.
    Switches,
    /// Counters on the threads of some processes.
    Threads,
    /// `/proc`, and counters on the user's own threads.
    Proc,
    /// Counters on the CPUs, where no task has a row.
    Cpus,
}

impl CollectorKind {
    const ALL: [Self; 5] = [
        Self::Bpf,
        Self::Switches,
        Self::Threads,
        Self::Proc,
        Self::Cpus,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Bpf => "bpf",
            Self::Switches => "switches",
            Self::Threads => "threads",
            Self::Proc => "proc",
            Self::Cpus => "cpus",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.as_str() == name)
    }
}
