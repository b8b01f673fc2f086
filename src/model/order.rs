//! Which rows are shown, and in which order.

use std::cmp::Ordering;

use super::{Identity, Row, Table};
use crate::{registry::Quantity, value::Value};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Filter {
    /// Sought in a row's name, user or path whatever its case, or equal to its PID or TID.
    pub text: String,
    /// Hides rows that were busy for less than this percentage of one CPU.
    pub min_cpu: Option<f64>,
    /// Keeps tasks that did not run.
    pub idle: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SortBy {
    /// An index into the columns.
    Column(usize),
    /// The PID, the CPU's number, the cgroup's path...
    Id,
    Name,
    User,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Sort {
    pub by: SortBy,
    pub ascending: bool,
}

impl Sort {
    /// Parts of the machine by their numbers, and tasks by the first column.
    pub fn usual(by: super::By) -> Self {
        let ascending = by.is_topology();
        let by = if ascending {
            SortBy::Id
        } else {
            SortBy::Column(0)
        };
        Self { by, ascending }
    }
}

impl Table {
    /// Indices into `rows`. Absent values come last both ways, and ties go by key, so that they
    /// keep their order from tick to tick.
    pub fn select(&self, filter: &Filter, sort: Sort, columns: &[Quantity]) -> Vec<usize> {
        let text = filter.text.trim().to_lowercase();
        let kept = (0..self.rows.len()).filter(|at| {
            let row = &self.rows[*at];
            let percent = row.busy_seconds.number().map(|b| 100.0 * b / self.seconds);
            (filter.idle || self.by.is_topology() || row.ran())
                && !(percent.zip(filter.min_cpu)).is_some_and(|(percent, least)| percent < least)
                && (text.is_empty() || mentions(&row.identity, &text))
        });
        match (sort.by, sort.ascending) {
            (SortBy::Column(at), ascending) if at < columns.len() => {
                let column = self.column(&columns[at]);
                // Sleepers come in thousands, all with the same counts.
                let mut last: Option<(&Row, Value)> = None;
                let number = |row| {
                    let same = last.filter(|(last, _)| last.has_counts_of(row));
                    let (_, value) = *last.insert(same.unwrap_or_else(|| (row, column.value(row))));
                    // Adding zero makes -0 equal to 0.
                    Some(value.number()? + 0.0)
                };
                self.sorted(kept, ascending, number, f64::total_cmp)
            }
            (SortBy::Name, ascending) => {
                let name = |row: &Row| Some(row.identity.name().to_lowercase());
                self.sorted(kept, ascending, name, Ord::cmp)
            }
            (SortBy::User, ascending) => {
                self.sorted(kept, ascending, |row| row.identity.user(), Ord::cmp)
            }
            (_, ascending) => self.sorted(
                kept,
                ascending,
                |row| row.key.by().map(|_| &row.key),
                Ord::cmp,
            ),
        }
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

fn mentions(identity: &Identity, lower_case: &str) -> bool {
    let has = |text: &str| text.to_lowercase().contains(lower_case);
    let number = lower_case.parse().ok();
    has(&identity.name())
        || identity.user().is_some_and(has)
        || (identity.process()).is_some_and(|p| Some(p.pid) == number || has(&p.name))
        || match identity {
            Identity::Thread(thread) => Some(thread.tid) == number,
            Identity::Cgroup(path) => has(path),
            _ => false,
        }
}
