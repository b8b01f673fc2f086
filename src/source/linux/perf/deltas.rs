//! From two readings of some groups to the counts between them, scaled for multiplexing. Pure.

use std::time::Duration;

use super::group::Reading;
use crate::{
    machine::Machine,
    plan::{CounterId, GroupKind, GroupPlan, Plan, software},
    value::{Absence, Quality, Value},
};

/// The kernel rotates multiplexed groups every few milliseconds, so one that has waited this long
/// will never fit.
pub(crate) const STARVATION_TIMEOUT: Duration = Duration::from_millis(200);

/// Scales what a CPU's group has counted of a task to the task's whole time there. A group that came
/// or went with a context switch has seen little but that switch, which cannot stand for the task.
pub(crate) fn scaled_to_task(count: f64, time: u64, running: u64) -> Value {
    const MIN_COVERAGE: f64 = 0.01;
    if (running as f64) < MIN_COVERAGE * time as f64 {
        Value::Absent(Absence::NotCounted)
    } else {
        Value::scaled(count, time, running)
    }
}

/// The same for a group that takes turns with others, whose count is an estimate however long it ran.
pub(crate) fn estimated_for_task(count: f64, time: u64, running: u64) -> Value {
    if running >= time && running > 0 {
        Value::new(count, Quality::estimated(1.0))
    } else {
        scaled_to_task(count, time, running)
    }
}

/// What the counters of one task or CPU counted in one interval.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct CounterDeltas {
    /// The first group's `time_enabled`: a task's busy time, or a CPU's interval.
    pub time: u64,
    /// By `CounterId`; none for a counter that this task or CPU does not have.
    pub values: Vec<Option<Value>>,
    /// A bit for each core PMU on whose cores the time was spent.
    pub core_types: u32,
    /// A group of several hardware events never had its counters.
    pub starved: bool,
}

impl CounterDeltas {
    /// No time, and none of the plan's counters.
    pub fn empty(plan: &Plan) -> Self {
        Self {
            values: vec![None; plan.counters.len()],
            ..Self::default()
        }
    }

    /// The change from each group's `last` reading to its new one. Differences come first and
    /// scaling second, since scaled totals cannot be subtracted.
    ///
    /// `is_hybrid_task` says that the groups are a task's, on a machine with several core types.
    pub fn between(
        groups: &[GroupState],
        readings: &[Reading],
        counters: usize,
        is_hybrid_task: bool,
    ) -> Self {
        let times: Vec<GroupTimes> = (groups.iter().zip(readings))
            .map(|(group, now)| GroupTimes {
                enabled: now.enabled.saturating_sub(group.last.enabled),
                running: now.running.saturating_sub(group.last.running),
            })
            .collect();
        let mut deltas = Self {
            time: times.first().map_or(0, |times| times.enabled),
            values: vec![None; counters],
            ..Self::default()
        };
        for (index, (group, now)) in groups.iter().zip(readings).enumerate() {
            let GroupTimes {
                mut enabled,
                running,
            } = times[index];
            if let Some(core_type) = group.core_type {
                if is_hybrid_task {
                    enabled = time_on_core_type(groups, &times, core_type, times[index]);
                }
                deltas.core_types |= u32::from(enabled > 0) << core_type;
                deltas.starved |= running == 0
                    && group.members.len() > 1
                    && Duration::from_nanos(enabled) > STARVATION_TIMEOUT;
            }
            if let Some(clock) = group.implied_clock {
                deltas.values[clock] = Some(Value::scaled(running as f64, enabled, running));
            }
            for (index, member) in group.members.iter().enumerate() {
                let change = now.values[index].checked_sub(group.last.values[index]);
                deltas.values[member.counter] = Some(match change {
                    _ if member.is_gauge => Value::exact(now.values[index] as f64),
                    Some(change) => Value::scaled(change as f64, enabled, running),
                    None => Value::Absent(Absence::Overflowed),
                });
            }
        }
        deltas
    }

    pub fn seconds(&self) -> Value {
        Value::exact(self.time as f64 / 1e9)
    }

    /// Adds another interval, or another task's counts.
    pub fn add(&mut self, other: &Self) {
        self.time += other.time;
        self.core_types |= other.core_types;
        for (value, other) in self.values.iter_mut().zip(&other.values) {
            *value = match (*value, *other) {
                (Some(value), Some(other)) => Some(value.zip(other, |a, b| a + b)),
                (value, other) => value.or(other),
            };
        }
    }
}

/// The bit in `CounterDeltas::core_types` for this CPU.
pub(crate) fn core_type_of(machine: &Machine, cpu: u32) -> u32 {
    machine
        .core_pmus()
        .position(|pmu| pmu.covers(cpu))
        .map_or(0, |index| 1 << index)
}

/// An open group's place in the plan, and its latest reading.
#[derive(Clone, Debug)]
pub(crate) struct GroupState {
    kind: GroupKind,
    /// Its PMU's index among the core PMUs.
    core_type: Option<usize>,
    members: Vec<GroupMember>,
    /// `task-clock`, where it is taken from the group's `time_running` and has no counter.
    implied_clock: Option<CounterId>,
    pub last: Reading,
}

/// One counter of an open group.
#[derive(Clone, Copy, Debug)]
struct GroupMember {
    counter: CounterId,
    /// Its value is a level, such as a cache's occupancy, and is not subtracted.
    is_gauge: bool,
}

/// How a group's `time_enabled` and `time_running` rose.
#[derive(Clone, Copy, Debug)]
struct GroupTimes {
    enabled: u64,
    running: u64,
}

impl GroupState {
    pub fn new(machine: &Machine, plan: &Plan, group: &GroupPlan) -> Self {
        let members = group.members.iter().map(|&counter| GroupMember {
            counter,
            is_gauge: plan.counters[counter].snapshot,
        });
        let leader = plan.leader(group);
        Self {
            kind: group.kind,
            core_type: machine.core_pmus().position(|pmu| pmu.name == leader.pmu),
            members: members.collect(),
            implied_clock: None,
            last: Reading::default(),
        }
    }

    /// Leaves `task-clock` out where another software event can lead. It equals the group's
    /// `time_running`, and as a counter it is the costliest at each context switch.
    pub fn without_clock(mut self, plan: &Plan) -> Self {
        if let [leader, next, ..] = self.members[..]
            && software::is(&plan.counters[leader.counter], software::TASK_CLOCK)
            && plan.counters[next.counter].type_id == plan.counters[leader.counter].type_id
        {
            self.members.remove(0);
            self.implied_clock = Some(leader.counter);
        }
        self
    }

    /// The counters to open, the leader first.
    pub fn counters(&self) -> impl ExactSizeIterator<Item = CounterId> {
        self.members.iter().map(|member| member.counter)
    }
}

/// The time that a task spent on one core type, to be used as that group's `time_enabled`.
///
/// The group stays enabled while the task is on the other type, which looks like multiplexing. So
/// the time is shared out among the core types by how long their groups ran.
fn time_on_core_type(
    groups: &[GroupState],
    times: &[GroupTimes],
    core_type: usize,
    GroupTimes { enabled, running }: GroupTimes,
) -> u64 {
    let last_type = groups.iter().filter_map(|group| group.core_type).max();
    let ran_anywhere: u64 = (0..=last_type.unwrap_or(0))
        .map(|core_type| time_running_on(groups, times, core_type))
        .sum();
    if ran_anywhere == 0 {
        return enabled;
    }
    let ran_here = time_running_on(groups, times, core_type);
    let share = (u128::from(enabled) * u128::from(ran_here) / u128::from(ran_anywhere)) as u64;
    if share <= running + max_read_skew(enabled) {
        running
    } else {
        share
    }
}

/// How far the times of two core types' groups can differ because they are read one after another.
pub(crate) fn max_read_skew(enabled: u64) -> u64 {
    const MIN_NANOSECONDS: u64 = 20_000;
    (enabled / 1000).max(MIN_NANOSECONDS)
}

/// The time for which some group of this core type ran. Multiplexed groups run one after another,
/// and standalone ones beside them.
fn time_running_on(groups: &[GroupState], times: &[GroupTimes], core_type: usize) -> u64 {
    let (mut multiplexed, mut standalone) = (0, 0);
    for (group, times) in groups.iter().zip(times) {
        match group.kind {
            _ if group.core_type != Some(core_type) => {}
            GroupKind::Multiplexed => multiplexed += times.running,
            GroupKind::Standalone => standalone += times.running,
            GroupKind::Software | GroupKind::Package => {}
        }
    }
    multiplexed.max(standalone)
}

#[cfg(test)]
mod tests {
    use super::*;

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

    fn group(core_type: usize, counters: &[CounterId], last: Reading) -> GroupState {
        let members = counters
            .iter()
            .map(|counter| GroupMember {
                counter: *counter,
                is_gauge: false,
            })
            .collect();
        GroupState {
            kind: GroupKind::Multiplexed,
            core_type: Some(core_type),
            members,
            implied_clock: None,
            last,
        }
    }

    #[test]
    fn a_tick_is_scaled_by_its_own_times() {
        let before = [group(0, &[0], reading(100, SECOND, SECOND))];
        let deltas = CounterDeltas::between(
            &before,
            &[reading(150, 2 * SECOND, SECOND * 5 / 4)],
            1,
            false,
        );
        assert_eq!(
            deltas.values,
            [Some(Value::Number(200.0, Quality::estimated(0.25)))]
        );
    }

    #[test]
    fn a_counter_that_goes_backwards_has_overflowed() {
        let before = [group(0, &[0], reading(100, SECOND, SECOND))];
        let deltas =
            CounterDeltas::between(&before, &[reading(99, 2 * SECOND, 2 * SECOND)], 1, false);
        assert_eq!(deltas.values, [Some(Value::Absent(Absence::Overflowed))]);
    }

    #[test]
    fn a_group_that_never_ran_is_not_counted_and_starved() {
        let deltas = CounterDeltas::between(
            &[group(0, &[0, 1], Reading::default())],
            &[reading(0, SECOND, 0)],
            2,
            false,
        );
        assert_eq!(deltas.values, [Some(Value::Absent(Absence::NotCounted)); 2]);
        assert!(deltas.starved);
    }

    #[test]
    fn time_on_the_other_core_type_is_not_multiplexing() {
        let groups = [
            group(0, &[0], Reading::default()),
            group(1, &[1, 2], Reading::default()),
        ];
        let on_both = [
            reading(900, SECOND, SECOND * 3 / 4),
            reading(70, SECOND + 5000, SECOND / 4),
        ];
        let deltas = CounterDeltas::between(&groups, &on_both, 3, true);
        assert_eq!(
            deltas.values[..2],
            [Some(Value::exact(900.0)), Some(Value::exact(70.0))]
        );
        assert_eq!(deltas.core_types, 0b11);

        let on_one = CounterDeltas::between(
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
    fn multiplexing_on_one_core_type_is_scaled_to_the_time_spent_there() {
        let groups = [0, 0, 1]
            .into_iter()
            .enumerate()
            .map(|(counter, core_type)| group(core_type, &[counter], Reading::default()));
        let readings = [
            reading(10, SECOND, SECOND / 4),
            reading(20, SECOND, SECOND / 4),
            reading(7, SECOND, SECOND / 2),
        ];
        let deltas = CounterDeltas::between(&groups.collect::<Vec<_>>(), &readings, 3, true);
        let half = Quality::estimated(0.5);
        assert_eq!(
            deltas.values,
            [
                Value::Number(20.0, half),
                Value::Number(40.0, half),
                Value::exact(7.0)
            ]
            .map(Some)
        );
    }
}
