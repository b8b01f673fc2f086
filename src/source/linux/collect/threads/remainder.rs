//! What inherited counters counted beyond the threads that have rows. Pure.

use crate::{
    source::linux::perf::CounterDeltas,
    value::{Note, Quality, Value},
};

/// Subtracts one running total from another, tick by tick.
///
/// The two are read a moment apart, the smaller one later, so a difference can be a little below
/// zero. That is carried into the next tick, where the same moment shows with the other sign.
#[derive(Clone, Debug, Default)]
pub(super) struct Remainder {
    carried_time: i64,
    carried_counts: Vec<f64>,
}

impl Remainder {
    /// What `total` has beyond `part`; none while that has had no time on a CPU.
    pub fn next(&mut self, total: &CounterDeltas, part: &CounterDeltas) -> Option<CounterDeltas> {
        self.carried_time += total.time as i64 - part.time as i64;
        self.carried_counts.resize(total.values.len(), 0.0);
        let has_run = self.carried_time > 0;
        let values = (total.values.iter().zip(&part.values))
            .zip(&mut self.carried_counts)
            .map(|((total, part), carried)| {
                let difference = (*total)?.zip(part.unwrap_or(Value::ZERO), |a, b| a - b);
                Some(carry(difference, carried, has_run))
            })
            .collect();
        if !has_run {
            return None;
        }
        Some(CounterDeltas {
            time: std::mem::take(&mut self.carried_time) as u64,
            values,
            ..*total
        })
    }

    /// The nanoseconds by which the parts have exceeded the totals so far.
    pub fn deficit(&self) -> u64 {
        self.carried_time.min(0).unsigned_abs()
    }
}

/// Adds a difference to what is carried, and gives out what is above zero if the remainder has run.
fn carry(difference: Value, carried: &mut f64, has_run: bool) -> Value {
    if difference.has(Note::Estimated) {
        // Its error would otherwise be carried for ever.
        return difference.map(|count| count.max(0.0));
    }
    difference.map(|count| {
        *carried += count;
        let released = if has_run { carried.max(0.0) } else { 0.0 };
        *carried -= released;
        released
    })
}

/// Fills in the counters that a thread has only as inherited ones. Their counts are the thread's own
/// if its descendants did not run, and are otherwise shared out by CPU time.
pub(super) fn share_out(own: &mut CounterDeltas, inherited: &CounterDeltas, descendants_ran: bool) {
    let share = (own.time as f64 / inherited.time.max(1) as f64).min(1.0);
    let share = Value::new(share, Quality::estimated(share as f32));
    own.core_types |= inherited.core_types;
    for (value, inherited) in own.values.iter_mut().zip(&inherited.values) {
        let (None, Some(inherited)) = (*value, *inherited) else {
            continue;
        };
        *value = Some(if !descendants_ran || inherited.number().is_none() {
            inherited
        } else if own.time == 0 {
            Value::ZERO
        } else {
            inherited.zip(share, |count, share| count * share)
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn deltas(time: u64, count: Option<f64>) -> CounterDeltas {
        CounterDeltas {
            time,
            values: vec![count.map(Value::exact)],
            ..CounterDeltas::default()
        }
    }

    #[test]
    fn the_moment_between_two_reads_is_not_taken_for_descendants() {
        let mut remainder = Remainder::default();
        assert_eq!(
            remainder.next(&deltas(1000, Some(100.0)), &deltas(1010, Some(101.0))),
            None
        );
        assert_eq!(
            remainder.next(&deltas(1000, Some(100.0)), &deltas(992, Some(99.0))),
            None
        );
        let rest = remainder.next(&deltas(1500, Some(170.0)), &deltas(998, Some(100.0)));
        assert_eq!(rest, Some(deltas(500, Some(70.0))));
    }

    #[test]
    fn shared_counters_are_exact_unless_descendants_ran() {
        let mut own = deltas(250, None);
        share_out(&mut own, &deltas(250, Some(80.0)), false);
        assert_eq!(own.values, [Some(Value::exact(80.0))]);

        let mut own = deltas(250, None);
        share_out(&mut own, &deltas(1000, Some(80.0)), true);
        assert_eq!(
            own.values,
            [Some(Value::Number(20.0, Quality::estimated(0.25)))]
        );
    }
}
