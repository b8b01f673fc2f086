//! Packs one PMU's counters into as few groups as keep each column's inputs together.

use super::{CounterId, GroupTrial, hardware::PmuCounters};
use crate::registry::Encoding;

/// Each counter of `event_sets` ends up in exactly one group.
pub(super) fn pack(
    hardware: &PmuCounters,
    trial: &dyn GroupTrial,
    counters: &[Encoding],
    event_sets: &[Vec<CounterId>],
) -> Vec<Vec<CounterId>> {
    let fits = |first: &[CounterId], second: &[CounterId]| {
        let ids = first.iter().chain(second);
        hardware.fits(&ids.map(|id| &counters[*id]).collect::<Vec<_>>(), trial)
    };
    let mut all = event_sets.concat();
    all.sort_unstable();
    all.dedup();
    if fits(&all, &[]) {
        return vec![all];
    }
    let mut units = join_sharing(event_sets, |unit| fits(unit, &[]));
    let choices = |id: &CounterId| hardware.choices(&counters[*id]).count_ones();
    units.sort_by_key(|unit| (unit.iter().map(choices).min(), usize::MAX - unit.len()));

    let mut groups: Vec<Vec<CounterId>> = Vec::new();
    for unit in units {
        let mut unplaced: Vec<CounterId> = unit
            .iter()
            .copied()
            .filter(|id| !groups.iter().any(|group| group.contains(id)))
            .collect();
        unplaced.sort_by_key(choices);
        let piece = if fits(&unplaced, &[]) {
            unplaced.len().max(1)
        } else {
            1
        };
        for piece in unplaced.chunks(piece) {
            let shared = |group: &[CounterId]| unit.iter().filter(|id| group.contains(id)).count();
            let roomy = groups.iter_mut().rev().filter(|group| fits(group, piece));
            match roomy.max_by_key(|group| shared(group)) {
                Some(group) => group.extend(piece),
                None => groups.push(piece.to_vec()),
            }
        }
    }
    groups
}

/// Joins the sets that share a counter, for as long as the union fits.
fn join_sharing(
    event_sets: &[Vec<CounterId>],
    fits: impl Fn(&[CounterId]) -> bool,
) -> Vec<Vec<CounterId>> {
    let mut units: Vec<Vec<CounterId>> = Vec::new();
    for event_set in event_sets.iter().filter(|event_set| !event_set.is_empty()) {
        let mut joined = event_set.clone();
        units.retain(|unit| {
            let mut union = unit.clone();
            union.extend(joined.iter().filter(|id| !unit.contains(id)));
            let absorbed = union.len() < unit.len() + joined.len() && fits(&union);
            if absorbed {
                joined = union;
            }
            !absorbed
        });
        units.push(joined);
    }
    units
}
