//! What a row is, and which samples go into it.

use std::sync::Arc;

use super::{Identity, RowKey, cgroup};
use crate::{
    machine::Cpu,
    source::{CpuSample, Owner, Process},
};

/// What a row is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, clap::ValueEnum)]
pub(crate) enum By {
    #[default]
    Process,
    Thread,
    Cpu,
    Core,
    Socket,
    Node,
    Cgroup,
    // All processes of one name together.
    Name,
}

impl By {
    /// The word that `--by` takes.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Process => "process",
            Self::Thread => "thread",
            Self::Cpu => "cpu",
            Self::Core => "core",
            Self::Socket => "socket",
            Self::Node => "node",
            Self::Cgroup => "cgroup",
            Self::Name => "name",
        }
    }

    /// Whether rows are parts of the machine, as opposed to tasks.
    pub fn is_topology(self) -> bool {
        matches!(self, Self::Cpu | Self::Core | Self::Socket | Self::Node)
    }

    pub(super) fn place(self, cpu: Cpu) -> (RowKey, Identity) {
        let Cpu {
            socket, core, node, ..
        } = cpu;
        match self {
            Self::Core => (
                RowKey::Core { socket, core },
                Identity::Core { socket, core },
            ),
            Self::Socket => (RowKey::Socket(socket), Identity::Socket(socket)),
            Self::Node => (RowKey::Node(node), Identity::Node(node)),
            _ => (RowKey::Cpu(cpu.id), Identity::Cpu(cpu)),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Grouping {
    pub by: By,
    /// Drill-down: only the tasks that make up this row of another grouping. The total stays.
    pub within: Option<RowKey>,
    /// Only the tasks in this subtree, in the total too. As `cgroup::normalise` gives it.
    pub cgroup: Option<String>,
    /// How many levels below `cgroup`, or the root, make a cgroup row.
    pub depth: Option<usize>,
    /// Estimates are withheld.
    pub strict: bool,
}

impl Grouping {
    pub fn by(by: By) -> Self {
        Self {
            by,
            ..Self::default()
        }
    }

    /// The tasks behind one of this grouping's rows, if it has any finer ones.
    pub fn drill_down(&self, row: &RowKey) -> Option<Self> {
        let by = match row.by()? {
            By::Thread => return None,
            By::Process => By::Thread,
            _ => By::Process,
        };
        Some(Self {
            by,
            within: Some(row.clone()),
            ..self.clone()
        })
    }

    /// For `Demand::tasks`.
    pub fn needs_tasks(&self) -> bool {
        !self.by.is_topology() || self.within.is_some() || self.cgroup.is_some()
    }

    /// For `Demand::cgroups`.
    pub fn needs_cgroups(&self) -> bool {
        self.by == By::Cgroup
            || self.cgroup.is_some()
            || matches!(self.within, Some(RowKey::Cgroup(_)))
    }

    /// Whether it matters where each task ran, which `Totals` does not keep.
    pub fn needs_cpus_of_tasks(&self) -> bool {
        let within = self.within.as_ref().and_then(RowKey::by);
        within.is_some_and(By::is_topology) || (self.by.is_topology() && self.needs_tasks())
    }

    pub(super) fn in_scope(&self, owner: &Owner) -> bool {
        self.cgroup.as_deref().is_none_or(|top| {
            let path = process_of(owner).and_then(|process| process.cgroup.as_deref());
            path.is_some_and(|path| cgroup::contains(top, path))
        })
    }

    /// The row of a task's sample; none if this grouping leaves it out.
    pub(super) fn key_of(&self, owner: &Owner, cpu: Option<Cpu>) -> Option<RowKey> {
        let inside = |row: &RowKey| {
            self.key_by(row.by().unwrap_or_default(), owner, cpu)
                .as_ref()
                == Some(row)
        };
        (self.in_scope(owner) && self.within.as_ref().is_none_or(inside))
            .then(|| self.key_by(self.by, owner, cpu))?
    }

    fn key_by(&self, by: By, owner: &Owner, cpu: Option<Cpu>) -> Option<RowKey> {
        if by.is_topology() {
            return Some(by.place(cpu?).0);
        }
        let process = match owner {
            Owner::Thread(thread) if by == By::Thread => {
                return Some(RowKey::Thread((&**thread).into()));
            }
            Owner::Thread(thread) => &thread.process,
            Owner::Process(process) => process,
            Owner::Idle => return Some(RowKey::Idle),
            Owner::Unattributed => return Some(RowKey::Unattributed),
            Owner::ShortLived => return Some(RowKey::ShortLived),
        };
        Some(match (by, &process.cgroup) {
            (By::Name, _) => RowKey::Name(process.name.clone()),
            (By::Cgroup, Some(path)) => RowKey::Cgroup(self.cgroup_row(path)),
            (By::Cgroup, None) => RowKey::Unattributed,
            _ => RowKey::Process((&**process).into()),
        })
    }

    /// The path of the row that a cgroup belongs to.
    pub(super) fn cgroup_row(&self, path: &Arc<str>) -> Arc<str> {
        let Some(depth) = self.depth else {
            return path.clone();
        };
        let above = self.cgroup.as_deref().map_or(0, cgroup::levels);
        match cgroup::truncate(path, above.saturating_add(depth)) {
            whole if whole.len() == path.len() => path.clone(),
            part => part.into(),
        }
    }
}

pub(super) fn process_of(owner: &Owner) -> Option<&Arc<Process>> {
    match owner {
        Owner::Thread(thread) => Some(&thread.process),
        Owner::Process(process) => Some(process),
        _ => None,
    }
}

/// Finds where a sample's CPU is in the machine.
pub(super) struct Places(Vec<Cpu>);

impl Places {
    pub fn of(samples: &[CpuSample]) -> Self {
        samples.iter().map(|sample| sample.cpu).collect()
    }

    pub fn find(&self, id: Option<u32>) -> Option<Cpu> {
        let id = id?;
        let at = self.0.binary_search_by_key(&id, |cpu| cpu.id).ok()?;
        Some(self.0[at])
    }
}

impl FromIterator<Cpu> for Places {
    fn from_iter<I: IntoIterator<Item = Cpu>>(cpus: I) -> Self {
        let mut cpus: Vec<_> = cpus.into_iter().collect();
        cpus.sort_unstable_by_key(|cpu| cpu.id);
        Self(cpus)
    }
}
