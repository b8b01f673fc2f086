//! `--collector`.

use clap::{Args, ValueEnum};

use crate::source::CollectorKind;

#[derive(Clone, Copy, Debug, Default, Args)]
pub(crate) struct CollectorOptions {
    /// How tasks are counted
    #[arg(long, value_name = "NAME", value_enum, default_value_t)]
    collector: CollectorName,
}

#[derive(Clone, Copy, Debug, Default, ValueEnum)]
enum CollectorName {
    /// The best that is allowed
    #[default]
    Auto,
    /// Summed in the kernel, at each context switch; needs root, or cap_bpf and cap_perfmon
    Bpf,
    /// The whole machine, from a sample at each context switch
    Switches,
    /// Some processes, with counters on their threads
    Threads,
    /// The whole machine, from /proc
    Proc,
}

impl CollectorOptions {
    /// None leaves the choice to the source.
    pub fn kind(self) -> Option<CollectorKind> {
        match self.collector {
            CollectorName::Auto => None,
            CollectorName::Bpf => Some(CollectorKind::Bpf),
            CollectorName::Switches => Some(CollectorKind::Switches),
            CollectorName::Threads => Some(CollectorKind::Threads),
            CollectorName::Proc => Some(CollectorKind::Proc),
        }
    }
}
