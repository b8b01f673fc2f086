//! All the groups of one task or CPU, read as changes since the last reading.

use std::time::Duration;

use super::{
    group::{Attach, Group, Reading, Refusal},
    setup::Setup,
    trials,
};
use crate::{
    machine::Machine,
    plan::{CounterId, GroupPlan, Role, software},
    problem::Problem,
    value::{Absence, Value},
};

/// The kernel gives each group a turn every few milliseconds, so one that has waited this long
/// does not fit.
pub(super) const STARVED_AFTER: Duration = Duration::from_millis(200);

/// What the counters of a task or CPU saw in one interval.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Observed {
    /// Nanoseconds for which the first group was enabled: a task's busy time, or a CPU's interval.
    pub time: u64,
    /// By counter; none for one that does not exist here.
    pub values: Vec<Option<Value>>,
    /// A bit for each core PMU on whose cores the time was spent.
    pub core_types: u32,
    /// A group of several hardware events never had its counters.
    pub starved: bool,
}

impl Observed {
    pub fn nothing(setup: &Setup) -> Self {
        Self {
            values: vec![None; setup.plan.counters.len()],
            ..Self::default()
        }
    }

    pub fn seconds(&self) -> Value {
        Value::exact(self.time as f64 / 1e9)
    }

    /// Adds a later interval of the same counters.
    pub fn extend(&mut self, later: &Self) {
        self.time += later.time;
        self.core_types |= later.core_types;
        for (value, later) in self.values.iter_mut().zip(&later.values) {
            *value = match (*value, *later) {
                (Some(value), Some(later)) => Some(value.zip(later, |a, b| a + b)),
                (value, later) => value.or(later),
            };
        }
    }
}

/// The bit in `Observed::core_types` for this CPU.
pub(super) fn core_type_of(machine: &Machine, cpu: u32) -> u32 {
    machine
        .core_pmus()
        .position(|pmu| pmu.covers(cpu))
        .map_or(0, |index| 1 << index)
}

/// A group's place in the plan, and its latest reading.
#[derive(Clone, Debug)]
struct Tally {
    role: Role,
    /// Its PMU's index among the core PMUs.
    core_type: Option<usize>,
    members: Vec<(CounterId, Kept)>,
    /// `task-clock`, where it has no counter.
    clock: Option<CounterId>,
    last: Reading,
}

impl Tally {
    fn new(setup: &Setup, plan: &GroupPlan) -> Self {
        let kept = |id: &CounterId| {
            (
                *id,
                if setup.plan.counters[*id].snapshot {
                    Kept::AsGauge
                } else {
                    Kept::AsTotal
                },
            )
        };
        let leader = setup.plan.leader(plan);
        Self {
            role: plan.role,
            core_type: setup
                .machine
                .core_pmus()
                .position(|pmu| pmu.name == leader.pmu),
            members: plan.members.iter().map(kept).collect(),
            clock: None,
            last: Reading::default(),
        }
    }

    /// `task-clock` is a software group's running time, and as a counter the dearest at each
    /// switch. So it gets none where another software event can lead.
    fn without_clock(mut self, setup: &Setup) -> Self {
        let encoding = |counter: CounterId| &setup.plan.counters[counter];
        if let [(leader, _), (next, _), ..] = self.members[..]
            && software::is(encoding(leader), software::TASK_CLOCK)
            && encoding(next).type_id == encoding(leader).type_id
        {
            self.members.remove(0);
            self.clock = Some(leader);
        }
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kept {
    AsTotal,
    AsGauge,
}

#[derive(Debug)]
pub(super) struct Counters {
    attach: Attach,
    groups: Vec<Group>,
    tallies: Vec<Tally>,
}

/// A group did not open.
#[derive(Debug)]
pub(super) struct Refused {
    pub errno: rustix::io::Errno,
    pub problem: Problem,
}

impl Counters {
    /// Opened disabled.
    pub fn open<'a>(
        setup: &Setup,
        plans: impl IntoIterator<Item = &'a GroupPlan>,
        attach: Attach,
    ) -> Result<Self, Refused> {
        let mut counters = Self {
            attach,
            groups: Vec::new(),
            tallies: Vec::new(),
        };
        for plan in plans {
            let tally = Tally::new(setup, plan).without_clock(setup);
            let members: Vec<CounterId> = tally.members.iter().map(|(id, _)| *id).collect();
            let encodings = setup.plan.encodings(&members);
            let refused = |Refusal { member, errno }| Refused {
                errno,
                problem: trials::explain(&setup.machine, encodings[member], attach, errno),
            };
            counters
                .groups
                .push(Group::open(&encodings, attach).map_err(refused)?);
            counters.tallies.push(tally);
        }
        Ok(counters)
    }

    pub fn descriptors(&self) -> usize {
        self.tallies.iter().map(|tally| tally.members.len()).sum()
    }

    /// A group that fails here shows as `not-counted` when it is read.
    pub fn enable(&mut self) {
        self.groups
            .iter_mut()
            .for_each(|group| drop(group.enable()));
    }

    pub fn disable(&mut self) {
        self.groups
            .iter_mut()
            .rev()
            .for_each(|group| drop(group.disable()));
    }

    /// What happened since the last call. None if a group can no longer be read.
    pub fn take(&mut self, setup: &Setup) -> Option<Observed> {
        let mut readings: Vec<Reading> = self.tallies.iter().map(|tally| tally.last).collect();
        for (group, reading) in self.groups.iter().zip(&mut readings) {
            group.read(reading).ok()?;
        }
        let hybrid_task = !matches!(self.attach, Attach::Cpu(_)) && setup.machine.is_hybrid();
        let mut observed = observe(
            &self.tallies,
            &readings,
            setup.plan.counters.len(),
            hybrid_task,
        );
        if let Attach::Cpu(cpu) = self.attach {
            observed.core_types = core_type_of(&setup.machine, cpu);
        }
        for (tally, reading) in self.tallies.iter_mut().zip(readings) {
            tally.last = reading;
        }
        Some(observed)
    }
}

/// From readings of a task's groups that started at zero.
pub(super) fn observe_task_totals(setup: &Setup, readings: &[Reading]) -> Observed {
    let tallies: Vec<Tally> = setup
        .task_groups()
        .map(|plan| Tally::new(setup, plan))
        .collect();
    observe(
        &tallies,
        readings,
        setup.plan.counters.len(),
        setup.machine.is_hybrid(),
    )
}

/// Differences come first and scaling second: scaled totals cannot be subtracted.
fn observe(
    tallies: &[Tally],
    readings: &[Reading],
    counters: usize,
    hybrid_task: bool,
) -> Observed {
    let times = |(tally, now): (&Tally, &Reading)| {
        (
            now.enabled.saturating_sub(tally.last.enabled),
            now.running.saturating_sub(tally.last.running),
        )
    };
    let times: Vec<(u64, u64)> = tallies.iter().zip(readings).map(times).collect();
    let mut observed = Observed {
        time: times.first().map_or(0, |(enabled, _)| *enabled),
        values: vec![None; counters],
        ..Observed::default()
    };
    for ((tally, now), &(mut enabled, running)) in tallies.iter().zip(readings).zip(&times) {
        if let Some(core_type) = tally.core_type {
            if hybrid_task {
                enabled = time_on_core_type(tallies, &times, core_type, enabled, running);
            }
            observed.core_types |= u32::from(enabled > 0) << core_type;
            observed.starved |= running == 0
                && tally.members.len() > 1
                && Duration::from_nanos(enabled) > STARVED_AFTER;
        }
        if let Some(clock) = tally.clock {
            observed.values[clock] = Some(Value::scaled(running as f64, enabled, running));
        }
        for (member, (counter, kept)) in tally.members.iter().enumerate() {
            let change = now.values[member].checked_sub(tally.last.values[member]);
            observed.values[*counter] = Some(match (kept, change) {
                (Kept::AsGauge, _) => Value::exact(now.values[member] as f64),
                (Kept::AsTotal, Some(change)) => Value::scaled(change as f64, enabled, running),
                (Kept::AsTotal, None) => Value::Absent(Absence::Overflowed),
            });
        }
    }
    observed
}

/// A task's group stays enabled while the task is on the other type of core, which looks like
/// multiplexing. Its true chance to run is its PMU's share of all the time that any group ran.
fn time_on_core_type(
    tallies: &[Tally],
    times: &[(u64, u64)],
    core_type: usize,
    enabled: u64,
    running: u64,
) -> u64 {
    let ran_on = |core_type: usize| {
        let ran_as = |role: Role| {
            let groups = tallies
                .iter()
                .zip(times)
                .filter(|(tally, _)| tally.core_type == Some(core_type) && tally.role == role);
            groups.map(|(_, (_, running))| *running).sum::<u64>()
        };
        ran_as(Role::Turn).max(ran_as(Role::Apart))
    };
    let last_type = tallies
        .iter()
        .filter_map(|tally| tally.core_type)
        .max()
        .unwrap_or(0);
    let ran_anywhere: u64 = (0..=last_type).map(ran_on).sum();
    if ran_anywhere == 0 {
        return enabled;
    }
    let chance =
        (u128::from(enabled) * u128::from(ran_on(core_type)) / u128::from(ran_anywhere)) as u64;
    // The groups are read one after another, so their times never quite agree.
    let skew = enabled / 1000;
    if chance <= running + skew {
        running
    } else {
        chance
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::Quality;

    const SECOND: u64 = 1_000_000_000;

    fn reading(count: u64, enabled: u64, running: u64) -> Reading {
        let mut reading = Reading {
            enabled,
            running,
            ..Reading::default()
        };
        reading.values[0] = count;
        reading
    }

    fn tally(core_type: usize, counters: &[CounterId], last: Reading) -> Tally {
        let members = counters
            .iter()
            .map(|counter| (*counter, Kept::AsTotal))
            .collect();
        Tally {
            role: Role::Turn,
            core_type: Some(core_type),
            members,
            clock: None,
            last,
        }
    }

    #[test]
    fn a_tick_is_scaled_by_its_own_times() {
        let before = [tally(0, &[0], reading(100, SECOND, SECOND))];
        let observed = observe(
            &before,
            &[reading(150, 2 * SECOND, SECOND * 5 / 4)],
            1,
            false,
        );
        assert_eq!(
            observed.values,
            [Some(Value::Number(200.0, Quality::estimated(0.25)))]
        );
    }

    #[test]
    fn a_counter_that_goes_backwards_has_overflowed() {
        let before = [tally(0, &[0], reading(100, SECOND, SECOND))];
        let observed = observe(&before, &[reading(99, 2 * SECOND, 2 * SECOND)], 1, false);
        assert_eq!(observed.values, [Some(Value::Absent(Absence::Overflowed))]);
    }

    #[test]
    fn a_group_that_never_ran_is_not_counted_and_starved() {
        let observed = observe(
            &[tally(0, &[0, 1], Reading::default())],
            &[reading(0, SECOND, 0)],
            2,
            false,
        );
        assert_eq!(
            observed.values,
            [Some(Value::Absent(Absence::NotCounted)); 2]
        );
        assert!(observed.starved);
    }

    #[test]
    fn time_on_the_other_core_type_is_not_multiplexing() {
        let groups = [
            tally(0, &[0], Reading::default()),
            tally(1, &[1, 2], Reading::default()),
        ];
        let on_both = [
            reading(900, SECOND, SECOND * 3 / 4),
            reading(70, SECOND + 5000, SECOND / 4),
        ];
        let observed = observe(&groups, &on_both, 3, true);
        assert_eq!(
            observed.values[..2],
            [Some(Value::exact(900.0)), Some(Value::exact(70.0))]
        );
        assert_eq!(observed.core_types, 0b11);

        let on_one = observe(
            &groups,
            &[reading(900, SECOND, SECOND), reading(0, SECOND, 0)],
            3,
            true,
        );
        assert_eq!(
            (on_one.values[1], on_one.core_types, on_one.starved),
            (Some(Value::ZERO), 0b01, false)
        );
    }

    #[test]
    fn turns_on_one_core_type_are_scaled_to_the_time_spent_there() {
        let groups = [0, 0, 1]
            .into_iter()
            .enumerate()
            .map(|(counter, core_type)| tally(core_type, &[counter], Reading::default()));
        let readings = [
            reading(10, SECOND, SECOND / 4),
            reading(20, SECOND, SECOND / 4),
            reading(7, SECOND, SECOND / 2),
        ];
        let observed = observe(&groups.collect::<Vec<_>>(), &readings, 3, true);
        let half = Quality::estimated(0.5);
        assert_eq!(
            observed.values,
            [
                Value::Number(20.0, half),
                Value::Number(40.0, half),
                Value::exact(7.0)
            ]
            .map(Some)
        );
    }
}
