//! Why functions have no samples or no names.

use super::wording::{Wording, cause, remedied};
use crate::{text::printable, value::Absence};

/// What keeps a table of functions from being whole.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ProfileProblem {
    CannotSample,
    UserOnly,
    ForeignTasks,
    TooManyThreads,
    BriefTasks,
    Lost,
    Slow,
    /// Of the object with this name.
    NoNames(String, MissingNames),
}

/// Why an object's code has no names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MissingNames {
    Stripped,
    Unreadable,
    HiddenKernel,
    NoPerfMap,
}

impl ProfileProblem {
    pub(super) fn absence(&self) -> Absence {
        match self {
            Self::CannotSample => Absence::Unsupported,
            Self::UserOnly | Self::ForeignTasks => Absence::PermissionDenied,
            Self::TooManyThreads
            | Self::BriefTasks
            | Self::Lost
            | Self::Slow
            | Self::NoNames(..) => Absence::NotCounted,
        }
    }

    pub(super) fn wording(&self) -> Wording {
        match self {
            Self::CannotSample => cause("its PMU can count it, but takes no samples of it"),
            Self::UserOnly => remedied(
                "the kernel's functions are not sampled, and their time is unattributed",
                "run pmtop with sudo",
            ),
            Self::ForeignTasks => remedied(
                "other users' processes are not sampled, and their work is unattributed",
                "run pmtop with sudo",
            ),
            Self::TooManyThreads => remedied(
                "some processes have too many threads to be sampled, and their work is unattributed",
                "choose fewer columns, or run pmtop with sudo",
            ),
            Self::BriefTasks => remedied(
                "new tasks are sampled unevenly, so functions can be off by far more than their errors",
                "run pmtop with sudo",
            ),
            Self::Lost => remedied(
                "most samples were lost, so the others may not stand for the whole tick",
                "choose fewer columns, or one process",
            ),
            Self::Slow => cause("symbols took too long to read, so this tick has no functions"),
            Self::NoNames(object, why) => no_names(&printable(object), *why),
        }
    }
}

fn no_names(object: &str, why: MissingNames) -> Wording {
    match why {
        MissingNames::Stripped => remedied(
            format!("{object} is stripped, so most of its functions have no names"),
            "install the -dbgsym, -dbg or -debuginfo package of the one that has it",
        )
        .or("build it without -s and strip"),
        MissingNames::Unreadable => remedied(
            format!("{object} is gone, damaged or unreadable, so its functions have no names"),
            "run pmtop with sudo while the program still runs",
        ),
        MissingNames::HiddenKernel => remedied(
            "the kernel hides its addresses, so its functions have no names",
            "run pmtop with sudo, or set kernel.kptr_restrict to 0",
        ),
        MissingNames::NoPerfMap => remedied(
            "compiled code has names only in a /tmp/perf-PID.map of its own user",
            "start node with --perf-basic-prof",
        )
        .or("run `jcmd PID Compiler.perfmap`")
        .or("set DOTNET_PerfMapEnabled=1"),
    }
}
