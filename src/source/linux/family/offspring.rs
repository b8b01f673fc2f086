//! What inherited counters saw beyond the threads that have rows. Pure.

use crate::{
    source::linux::counters::Observed,
    value::{Note, Quality, Value},
};

/// Subtracts one running total from another, tick by tick.
///
/// The two are read a moment apart, the smaller one later, so a difference can be a little below
/// zero. That is carried into the next tick, where the same moment shows with the other sign.
#[derive(Clone, Debug, Default)]
pub(super) struct Difference {
    time: i64,
    counts: Vec<f64>,
}

impl Difference {
    /// None while the rest has had no time on a CPU.
    pub fn rest(&mut self, whole: &Observed, part: &Observed) -> Option<Observed> {
        self.time += whole.time as i64 - part.time as i64;
        self.counts.resize(whole.values.len(), 0.0);
        let has_run = self.time > 0;
        let subtract = |((whole, part), carried): ((&Option<Value>, &Option<Value>), &mut f64)| {
            let difference = (*whole)?.zip(part.unwrap_or(Value::ZERO), |whole, part| whole - part);
            if difference.has(Note::Estimated) {
                // Its error would otherwise be carried for ever.
                return Some(difference.map(|count| count.max(0.0)));
            }
            Some(difference.map(|count| {
                *carried += count;
                let released = if has_run { carried.max(0.0) } else { 0.0 };
                *carried -= released;
                released
            }))
        };
        let values = whole
            .values
            .iter()
            .zip(&part.values)
            .zip(&mut self.counts)
            .map(subtract)
            .collect();
        has_run.then(|| Observed {
            time: std::mem::take(&mut self.time) as u64,
            values,
            ..*whole
        })
    }
}

/// Fills in the counters that a thread has only together with its offspring. They are its own
/// if those did not run, and are otherwise shared out by time.
pub(super) fn share_out(own: &mut Observed, with_offspring: &Observed, offspring_ran: bool) {
    let share = (own.time as f64 / with_offspring.time.max(1) as f64).min(1.0);
    let portion = Value::new(share, Quality::estimated(share as f32));
    own.core_types |= with_offspring.core_types;
    for (own_value, shared) in own
        .values
        .iter_mut()
        .zip(&with_offspring.values)
        .filter(|(value, _)| value.is_none())
    {
        *own_value = shared.map(|shared| match (offspring_ran, own.time) {
            (false, _) => shared,
            (true, 0) => shared.number().map_or(shared, |_| Value::ZERO),
            (true, _) => shared.zip(portion, |count, share| count * share),
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn observed(time: u64, count: Option<f64>) -> Observed {
        Observed {
            time,
            values: vec![count.map(Value::exact)],
            ..Observed::default()
        }
    }

    #[test]
    fn the_moment_between_two_reads_is_not_taken_for_offspring() {
        let mut difference = Difference::default();
        assert_eq!(
            difference.rest(&observed(1000, Some(100.0)), &observed(1010, Some(101.0))),
            None
        );
        assert_eq!(
            difference.rest(&observed(1000, Some(100.0)), &observed(992, Some(99.0))),
            None
        );
        let rest = difference.rest(&observed(1500, Some(170.0)), &observed(998, Some(100.0)));
        assert_eq!(rest, Some(observed(500, Some(70.0))));
    }

    #[test]
    fn shared_counters_are_exact_unless_offspring_ran() {
        let mut own = observed(250, None);
        share_out(&mut own, &observed(250, Some(80.0)), false);
        assert_eq!(own.values, [Some(Value::exact(80.0))]);

        let mut own = observed(250, None);
        share_out(&mut own, &observed(1000, Some(80.0)), true);
        assert_eq!(
            own.values,
            [Some(Value::Number(20.0, Quality::estimated(0.25)))]
        );
    }
}
