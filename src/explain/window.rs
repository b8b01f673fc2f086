//! What some ticks say of all their rows.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::{
    model::TIME_SPENT_EVENTS,
    problem::{Problem, ProblemSet},
    registry::{KernelStat, NodeTree, Quantity},
    source::{SystemState, Tick},
    value::Absence,
};

/// The time over which rows are explained.
#[derive(Clone, Debug, Default)]
pub(crate) struct Window {
    pub seconds: f64,
    /// The machine's state at its end.
    pub system: Option<Arc<SystemState>>,
    /// For how long each of the tree's quantities was counted, and had its first event sampled.
    counted: FxHashMap<usize, f64>,
    sampled: FxHashMap<usize, f64>,
    /// The seconds that all CPUs have run, and those that the hypervisor took from them.
    ran: f64,
    stolen: Option<f64>,
    /// The waits that the newest tick could not count.
    absences: Vec<(KernelStat, Absence)>,
    /// Why an event was absent or fell short, or, with no name, a tick's warning.
    problems: Vec<(Option<Arc<str>>, Problem)>,
}

/// Whether a tick has all of a quantity's events.
pub(super) fn has_counted(tick: &Tick, quantity: &Quantity) -> bool {
    let mut inputs = quantity.inputs.iter();
    inputs.all(|input| tick.events.iter().any(|it| it.event.key == input.event.key))
}

impl Window {
    pub fn of(tick: &Tick, tree: &NodeTree) -> Self {
        let mut window = Self {
            seconds: tick.seconds,
            system: tick.status.system.clone(),
            ..Self::default()
        };
        let sampled = tick.profile.as_ref().map_or(&[][..], |it| &it.events);
        for (at, quantity) in tree.quantities.iter().enumerate() {
            if has_counted(tick, quantity) {
                window.counted.insert(at, tick.seconds);
            }
            if let Some(first) = quantity.inputs.first()
                && sampled.iter().any(|it| it.key == first.event.key)
            {
                window.sampled.insert(at, tick.seconds);
            }
        }
        for cpu in window.system.iter().flat_map(|it| &it.cpus) {
            window.ran += f64::from(cpu.user + cpu.kernel) * tick.seconds;
            *window.stolen.get_or_insert(0.0) += f64::from(cpu.steal) * tick.seconds;
        }
        use KernelStat::{FutexWait, IoWait, RunWait, ThrottledTime};
        for stat in [RunWait, ThrottledTime, IoWait, FutexWait] {
            let absence = match tick.index_of(stat) {
                Some(at) => tick.events[at].idle_value.absence(),
                None => Some(Absence::NotCounted),
            };
            window.absences.extend(absence.map(|it| (stat, it)));
        }
        for counted in tick.events.iter() {
            let key = &counted.event.key;
            let is_needed =
                TIME_SPENT_EVENTS.contains(&&**key) || counted.idle_value.absence().is_some();
            if let Some(problem) = counted.problem.as_ref().filter(|_| is_needed) {
                window.problems.push((Some(key.clone()), problem.clone()));
            }
        }
        let warnings = tick.status.warnings.iter();
        window
            .problems
            .extend(warnings.map(|it| (None, it.clone())));
        window
    }

    /// Adds a later one.
    pub fn add(&mut self, later: &Self) {
        const MAX_PROBLEMS: usize = 32;
        self.seconds += later.seconds;
        self.ran += later.ran;
        if let Some(stolen) = later.stolen {
            *self.stolen.get_or_insert(0.0) += stolen;
        }
        self.system.clone_from(&later.system);
        self.absences.clone_from(&later.absences);
        for (sums, more) in [
            (&mut self.counted, &later.counted),
            (&mut self.sampled, &later.sampled),
        ] {
            for (quantity, seconds) in more {
                *sums.entry(*quantity).or_default() += seconds;
            }
        }
        for (name, problem) in &later.problems {
            let mut known = self.problems.iter();
            if self.problems.len() < MAX_PROBLEMS
                && !known.any(|it| it.0 == *name && it.1.is_same_warning(problem))
            {
                self.problems.push((name.clone(), problem.clone()));
            }
        }
    }

    /// For how long a quantity of the tree was counted.
    pub fn counted_seconds(&self, quantity: usize) -> f64 {
        self.counted.get(&quantity).copied().unwrap_or(0.0)
    }

    pub(super) fn sampled_seconds(&self, quantity: usize) -> f64 {
        self.sampled.get(&quantity).copied().unwrap_or(0.0)
    }

    /// The share of the time in which CPUs had work that the hypervisor took.
    pub(super) fn stolen_share(&self) -> Option<f64> {
        /// The kernel's times come in steps of 10 ms, so few of them prove nothing.
        const MIN_SECONDS: f64 = 0.3;
        Some(self.stolen? / (self.stolen? + self.ran).max(MIN_SECONDS))
    }

    pub(super) fn absence(&self, stat: KernelStat) -> Option<Absence> {
        let (_, absence) = self.absences.iter().find(|(it, _)| *it == stat)?;
        Some(*absence)
    }

    /// What could not be seen, and why, each cause once and with its remedy.
    pub fn unseen(&self, tree: &NodeTree) -> Vec<String> {
        let mut problems = ProblemSet::default();
        for problem in &tree.missing {
            match problem {
                Problem::ColumnsLeftOut { columns, problem } => {
                    problems.add(&columns.join(", "), problem)
                }
                _ => problems.add("top-down", problem),
            }
        }
        for (name, problem) in &self.problems {
            match name {
                Some(name) => problems.add(name, problem),
                None => problems.add_general(problem),
            }
        }
        problems
            .as_slice()
            .iter()
            .map(ToString::to_string)
            .collect()
    }
}
