//! How a tick's counts are grouped into rows, and what has to be collected for that.

use std::{sync::Arc, time::Duration};

use super::{
    cgroup,
    filter::Filter,
    kind::By,
    row::{RowKey, SpecialRow},
};
use crate::{
    machine::Cpu,
    registry::{KernelStat, Quantity},
    source::{Demand, Owner, Profile, ProfileDemand, Tick},
};

/// The kind of a table's rows, and which tasks go into them.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Grouping {
    pub by: By,
    /// Drill-down: only the tasks that make up this row of another grouping. The total stays.
    pub within: Option<RowKey>,
    /// Only the tasks in this subtree, in the total too. The path is as `cgroup::normalise` gives
    /// it.
    pub cgroup: Option<String>,
    /// How many levels below `cgroup`, or the root, make a cgroup row.
    pub depth: Option<usize>,
    /// For functions: only the samples whose task or function passes this. The total stays.
    pub sample_filter: Option<Filter>,
    /// Whether estimates are withheld.
    pub strict: bool,
}

impl Grouping {
    pub fn by(by: By) -> Self {
        Self {
            by,
            ..Self::default()
        }
    }

    /// The grouping of the tasks that make up one of this grouping's rows, if it has finer parts.
    pub fn drill_down(&self, row: &RowKey) -> Option<Self> {
        Some(Self {
            by: By::of(row)?.kind().parts?,
            within: Some(row.clone()),
            ..self.clone()
        })
    }

    /// The grouping of the functions in which one of this grouping's rows runs.
    pub fn functions_of(&self, row: Option<&RowKey>) -> Self {
        Self {
            by: By::Function,
            within: row
                .filter(|it| By::of(it).is_some())
                .or(self.within.as_ref())
                .cloned(),
            ..self.clone()
        }
    }

    /// A tick with only the tasks and samples that go into this grouping's rows.
    pub fn part_of(&self, tick: &Tick) -> Tick {
        if self.within.is_none() && self.cgroup.is_none() {
            return tick.clone();
        }
        let cpus: CpuLookup = tick.cpus.iter().map(|it| it.cpu).collect();
        let tasks = tick
            .tasks
            .iter()
            .filter(|it| self.includes(&it.owner, cpus.find(it.cpu)));
        let stacks = tick.profile.iter().flat_map(|it| &it.stacks);
        let stacks = stacks.filter(|it| self.includes(&it.owner, cpus.find(Some(it.cpu))));
        tick.with_only(tasks.cloned().collect(), stacks.cloned().collect())
    }

    /// Whether a profile has samples of the tasks in it, or would have had.
    pub(super) fn is_sampled_by(&self, profile: &Profile) -> bool {
        let Some(only) = profile.only else {
            return true;
        };
        match &self.within {
            Some(RowKey::Process(process)) => process.id == only,
            _ => false,
        }
    }

    /// What a source has to collect for a table with these columns.
    pub fn demand<'a>(
        &self,
        columns: impl IntoIterator<Item = &'a Quantity>,
        shows_idle: bool,
        interval: Duration,
    ) -> Demand {
        let mut demand = Demand {
            event_sets: columns.into_iter().map(Quantity::events).collect(),
            interval,
            ..Demand::default()
        };
        // A sum of sizes has the processes that sleep too.
        let sums_processes = self.by.sums_processes() || self.cgroup.is_some();
        let has_sizes = demand.has(KernelStat::Rss) || demand.has(KernelStat::Swap);
        demand.idle_tasks = (shows_idle || (sums_processes && has_sizes)) && !self.by.is_topology();
        self.add_to_demand(&mut demand);
        demand
    }

    /// Widens a demand, so that its ticks can also be grouped in this way.
    pub fn add_to_demand(&self, demand: &mut Demand) {
        demand.tasks |= self.needs_tasks();
        demand.cgroups |= self.needs_cgroups();
        if self.by == By::Function {
            let only = match &self.within {
                Some(RowKey::Process(process)) => Some(process.id),
                _ => None,
            };
            demand.profile.get_or_insert(ProfileDemand {
                only,
                ..ProfileDemand::default()
            });
        }
    }

    /// Whether the rows are summed from tasks' counts, and not from the CPUs' own.
    pub fn needs_tasks(&self) -> bool {
        !self.by.is_topology() || self.within.is_some() || self.cgroup.is_some()
    }

    /// Whether each process's cgroup has to be known.
    pub(super) fn needs_cgroups(&self) -> bool {
        self.by == By::Cgroup
            || self.cgroup.is_some()
            || matches!(self.within, Some(RowKey::Cgroup(_)))
    }

    /// Whether it matters on which CPU each task ran, which `RunningTotals` does not keep.
    pub(super) fn needs_cpus_of_tasks(&self) -> bool {
        let within = self.within.as_ref().and_then(By::of);
        within.is_some_and(By::is_topology) || (self.by.is_topology() && self.needs_tasks())
    }

    /// Whether an owner is in the subtree of `cgroup`, if there is one.
    pub(super) fn in_scope(&self, owner: &Owner) -> bool {
        let Some(top) = &self.cgroup else {
            return true;
        };
        owner
            .cgroup()
            .is_some_and(|path| cgroup::contains(top, path))
    }

    /// The row that gets an owner's counts on a CPU, unless this grouping leaves them out.
    pub(super) fn key_of(&self, owner: &Owner, cpu: Option<Cpu>) -> Option<RowKey> {
        if !self.includes(owner, cpu) {
            return None;
        }
        self.key_by(self.by, owner, cpu)
    }

    /// Whether an owner's counts on a CPU go into any row.
    pub(super) fn includes(&self, owner: &Owner, cpu: Option<Cpu>) -> bool {
        let is_within = |outer: &RowKey| {
            self.key_by(By::of(outer).unwrap_or_default(), owner, cpu)
                .as_ref()
                == Some(outer)
        };
        self.in_scope(owner) && self.within.as_ref().is_none_or(is_within)
    }

    /// The row of kind `by` that gets an owner's counts on a CPU.
    pub(super) fn key_by(&self, by: By, owner: &Owner, cpu: Option<Cpu>) -> Option<RowKey> {
        let key = match (by, owner.process()) {
            // Samples give functions their rows, and not owners.
            (By::Function, _) => return None,
            (By::Cpu, _) => RowKey::Cpu(cpu?.id),
            (By::Core, _) => RowKey::Core {
                socket: cpu?.socket,
                core: cpu?.core,
            },
            (By::Socket, _) => RowKey::Socket(cpu?.socket),
            (By::Node, _) => RowKey::Node(cpu?.node),
            (By::Thread, _) | (By::Process | By::Name | By::Label, None) => RowKey::of_owner(owner),
            (By::Process, Some(process)) => RowKey::Process((&**process).into()),
            (By::Name, Some(process)) => RowKey::Name(process.name.clone()),
            (By::Label, Some(process)) => RowKey::Label(process.label().clone()),
            (By::Cgroup, _) => match owner.cgroup() {
                Some(path) => RowKey::Cgroup(self.cgroup_row(path)),
                None if matches!(owner, Owner::Idle | Owner::ShortLived) => RowKey::of_owner(owner),
                None => RowKey::Special(SpecialRow::Unattributed),
            },
        };
        Some(key)
    }

    /// The path of the row that a cgroup belongs to.
    pub(super) fn cgroup_row(&self, path: &Arc<str>) -> Arc<str> {
        let Some(depth) = self.depth else {
            return path.clone();
        };
        let above = self.cgroup.as_deref().map_or(0, cgroup::levels);
        let ancestor = cgroup::truncate(path, above.saturating_add(depth));
        if ancestor.len() == path.len() {
            path.clone()
        } else {
            ancestor.into()
        }
    }
}

/// A tick's CPUs, for finding the core, socket and node of a CPU's number.
pub(super) struct CpuLookup(Vec<Cpu>);

impl CpuLookup {
    pub fn find(&self, id: Option<u32>) -> Option<Cpu> {
        let at = self.0.binary_search_by_key(&id?, |cpu| cpu.id).ok()?;
        Some(self.0[at])
    }
}

impl FromIterator<Cpu> for CpuLookup {
    fn from_iter<I: IntoIterator<Item = Cpu>>(cpus: I) -> Self {
        let mut cpus: Vec<_> = cpus.into_iter().collect();
        cpus.sort_unstable_by_key(|cpu| cpu.id);
        Self(cpus)
    }
}
