//! Which rows are shown, and in which order.

use std::cmp::Ordering;

use super::{
    field::SortBy,
    filter::{Filter, command_mentions, mentions},
    kind::By,
    row::{Row, RowKey},
    table::Table,
};
use crate::{registry::Quantity, value::Value};

/// The order of a table's rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Sort {
    pub by: SortBy,
    pub ascending: bool,
}

impl Sort {
    /// The default order: parts of the machine by their numbers, and tasks by the first column.
    pub fn usual(by: By) -> Self {
        if by.is_topology() {
            Self::natural(SortBy::Id)
        } else {
            Self::natural(SortBy::Column(0))
        }
    }

    /// Whether it ranks by memory, in which a process that sleeps can come first.
    pub fn ranks_sleepers(self, columns: &[Quantity]) -> bool {
        matches!(self.by, SortBy::Column(at) if columns.get(at).is_some_and(Quantity::uses_memory_size))
    }

    /// Figures from the highest, and numbers and names from the lowest.
    pub fn natural(by: SortBy) -> Self {
        Self {
            by,
            ascending: !matches!(by, SortBy::Column(_)),
        }
    }
}

impl Table {
    /// The indices into `rows` of the rows that pass the filter, sorted. Absent values come last
    /// both ways, and ties go by key, so that they keep their order from tick to tick.
    pub fn select(&self, filter: &Filter, sort: Sort, columns: &[Quantity]) -> Vec<usize> {
        let text = filter.text.trim().to_lowercase();
        let user = filter.user.as_deref().filter(|_| self.by.has_users());
        let kept = (0..self.rows.len()).filter(|at| {
            let row = &self.rows[*at];
            self.is_busy_enough(row, filter)
                && (user.is_none() || row.identity.user() == user)
                && (text.is_empty()
                    || mentions(&row.identity, &text)
                    || (filter.searches_commands && command_mentions(&row.identity, &text)))
        });
        let ascending = sort.ascending;
        match sort.by {
            SortBy::Column(at) if at < columns.len() => {
                self.sorted_by_column(kept, ascending, &columns[at])
            }
            SortBy::Name => self.sorted(
                kept,
                ascending,
                |row| Some((row.identity.name().to_lowercase(), row.identity.label())),
                Ord::cmp,
            ),
            SortBy::User => self.sorted(kept, ascending, |row| row.identity.user(), Ord::cmp),
            SortBy::Id | SortBy::Column(_) => self.sorted(kept, ascending, id, Ord::cmp),
        }
    }

    fn is_busy_enough(&self, row: &Row, filter: &Filter) -> bool {
        if let (Some(busy), Some(min_cpu)) = (row.busy_seconds.number(), filter.min_cpu)
            && 100.0 * busy / self.seconds < min_cpu
        {
            return false;
        }
        filter.idle || self.by.is_topology() || row.ran()
    }

    fn sorted_by_column(
        &self,
        rows: impl Iterator<Item = usize>,
        ascending: bool,
        quantity: &Quantity,
    ) -> Vec<usize> {
        let column = self.column(quantity);
        // Sleeping tasks come in thousands, all with the same counts, so the last value is reused.
        let mut last: Option<(&Row, Value)> = None;
        self.sorted(
            rows,
            ascending,
            |row| {
                let value = match last {
                    Some((known, value)) if known.has_counts_of(row) => value,
                    _ => column.value(row),
                };
                last = Some((row, value));
                // Adding zero makes -0 equal to 0.
                Some(value.number()? + 0.0)
            },
            f64::total_cmp,
        )
    }

    fn sorted<'a, T>(
        &'a self,
        rows: impl Iterator<Item = usize>,
        ascending: bool,
        mut rank: impl FnMut(&'a Row) -> Option<T>,
        compare: impl Fn(&T, &T) -> Ordering,
    ) -> Vec<usize> {
        let mut ranked: Vec<_> = rows.map(|at| (rank(&self.rows[at]), at)).collect();
        ranked.sort_unstable_by(|(a, first), (b, second)| {
            let order = match (a, b) {
                (Some(a), Some(b)) if ascending => compare(a, b),
                (Some(a), Some(b)) => compare(b, a),
                _ => a.is_none().cmp(&b.is_none()),
            };
            order.then_with(|| self.rows[*first].key.cmp(&self.rows[*second].key))
        });
        ranked.into_iter().map(|(_, at)| at).collect()
    }
}

/// What `SortBy::Id` compares. A special row has no number, and so comes last.
fn id(row: &Row) -> Option<&RowKey> {
    if row.key.is_special() {
        None
    } else {
        Some(&row.key)
    }
}
