//! The highest value of each column in each part of a recording, in bounded memory.

use std::time::SystemTime;

use super::{field::SortBy, filter::Filter, order::Sort, table::Table};
use crate::registry::Quantity;

/// More than any chart is wide.
const MAX_BUCKETS: usize = 512;
/// Two peaks lie at least this share of the recording apart.
const PEAK_DISTANCE: f64 = 1.0 / 40.0;

/// A tick, and a column's value in it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Peak {
    pub position: usize,
    pub value: f64,
}

/// The ticks in which a filter's rows ran.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Sightings {
    pub ticks: usize,
    pub first: SystemTime,
    pub last: SystemTime,
}

/// What the ticks that have been read show of the total, or with a filter of its highest row.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Survey {
    /// The number of ticks in the recording.
    length: usize,
    /// For each column, the peak of each of the equal parts.
    buckets: Vec<Vec<Option<Peak>>>,
    pub sightings: Option<Sightings>,
    /// Every tick before this one has been read.
    pub read: usize,
}

impl Survey {
    pub fn new(length: usize, columns: usize) -> Self {
        Self {
            length,
            buckets: vec![vec![None; length.min(MAX_BUCKETS)]; columns],
            sightings: None,
            read: 0,
        }
    }

    pub fn is_complete(&self) -> bool {
        self.read >= self.length
    }

    /// The ticks that give a first picture of a long recording.
    pub fn sample_positions(&self) -> impl Iterator<Item = usize> + use<> {
        let length = self.length;
        let count = if length > 4 * MAX_BUCKETS {
            MAX_BUCKETS
        } else {
            0
        };
        // Every sixteenth first, so that the whole width has something soon.
        let buckets = (0..16).flat_map(move |start| (start..count).step_by(16));
        buckets.map(move |bucket| (bucket * length).div_ceil(count))
    }

    /// Adds a tick. Only the one at `read` counts towards the sightings, so each does so once.
    pub fn add(&mut self, position: usize, table: &Table, filter: &Filter, columns: &[Quantity]) {
        let mut rows = vec![&table.total];
        if filter.chooses_by_name() {
            let chosen = table.select(filter, Sort::natural(SortBy::Id), columns);
            rows = chosen.into_iter().map(|at| &table.rows[at]).collect();
        }
        if position == self.read && rows.iter().any(|row| row.ran()) {
            let earlier = self.sightings;
            self.sightings = Some(Sightings {
                ticks: earlier.map_or(0, |it| it.ticks) + 1,
                first: earlier.map_or(table.time, |it| it.first),
                last: table.time,
            });
        }
        for (buckets, quantity) in self.buckets.iter_mut().zip(columns) {
            let column = table.column(quantity);
            let values = rows.iter().filter_map(|row| column.value(row).number());
            let at = position * buckets.len() / self.length;
            if let (Some(value), Some(bucket)) = (values.reduce(f64::max), buckets.get_mut(at))
                && bucket.is_none_or(|known| value > known.value)
            {
                *bucket = Some(Peak { position, value });
            }
        }
    }

    /// The peak of each part that has one, in the order of time.
    pub fn of(&self, column: usize) -> impl Iterator<Item = Peak> {
        self.buckets
            .get(column)
            .into_iter()
            .flatten()
            .flatten()
            .copied()
    }

    /// The parts that stand above their neighbours, the highest first.
    pub fn peaks(&self, column: usize) -> Vec<Peak> {
        let mut all = Vec::from_iter(self.of(column));
        all.sort_by(|a, b| b.value.total_cmp(&a.value));
        let distance = (self.length as f64 * PEAK_DISTANCE).max(1.0) as usize;
        let is_highest = |(rank, peak): &(usize, &Peak)| {
            let mut higher = all[..*rank].iter();
            higher.all(|it| it.position.abs_diff(peak.position) > distance)
        };
        all.iter()
            .enumerate()
            .filter(is_highest)
            .map(|(_, peak)| *peak)
            .collect()
    }
}
