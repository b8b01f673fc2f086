//! Processes nested under their parents.

use rustc_hash::FxHashMap;

use super::{
    roll_up::add_counts,
    row::{Row, RowKey},
    table::Table,
};
use crate::value::Sum;

/// A deeper row is indented no further.
const MAX_SHOWN_DEPTH: usize = 12;

/// One line of a tree.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TreeLine {
    /// The index of its row in the table.
    pub row: usize,
    /// What stands before its name, such as `│ ├ `.
    pub branches: String,
    /// If it is folded: its row with the counts of all its descendants, and their number.
    pub folded: Option<(Row, usize)>,
}

impl TreeLine {
    /// A row's name with its branches, and with the number of descendants that are folded into it.
    pub fn around(&self, name: &str) -> String {
        match self.folded {
            Some((_, descendants)) => format!("{}+{descendants} {name}", self.branches),
            None => format!("{}{name}", self.branches),
        }
    }
}

impl Table {
    /// The rows of `order` with their ancestors, each under its parent. Siblings stand in the order
    /// in which they or a descendant first come there.
    pub fn nest(&self, order: &[usize], is_folded: impl Fn(&RowKey) -> bool) -> Vec<TreeLine> {
        let parents = self.parents();
        let mut children = vec![Vec::new(); self.rows.len()];
        let (mut roots, mut is_listed) = (Vec::new(), vec![false; self.rows.len()]);
        for &row in order {
            let mut next = Some(row);
            while let Some(row) = next
                && !std::mem::replace(&mut is_listed[row], true)
            {
                next = parents[row];
                next.map_or(&mut roots, |parent| &mut children[parent])
                    .push(row);
            }
        }

        let mut lines = Vec::new();
        // For each level above a row, and its own: whether more siblings follow.
        let mut goes_on: Vec<bool> = Vec::new();
        let mut pending = Vec::from_iter(roots.iter().rev().map(|row| (*row, 0, false)));
        while let Some((row, depth, has_next)) = pending.pop() {
            goes_on.truncate(depth);
            goes_on.push(has_next);
            let mut folded = None;
            if is_folded(&self.rows[row].key) {
                folded = self.with_descendants(row, &parents);
            }
            if folded.is_none() {
                let last_first = children[row].iter().rev().enumerate();
                pending.extend(last_first.map(|(after, child)| (*child, depth + 1, after > 0)));
            }
            lines.push(TreeLine {
                row,
                branches: branches(&goes_on[1..]),
                folded,
            });
        }
        lines
    }

    /// The index of each row's parent.
    fn parents(&self) -> Vec<Option<usize>> {
        let mut by_pid = FxHashMap::default();
        for (at, row) in self.rows.iter().enumerate() {
            if let RowKey::Process(process) = row.key {
                by_pid.insert(process.id, (at, process.started));
            }
        }
        let parent_of = |row: &Row| {
            if let Some(parent) = row.identity.parent() {
                return Some(by_pid.get(&parent.pid)?.0);
            }
            let process = row.identity.process()?;
            let (at, started) = *by_pid.get(&process.invocation.ppid?)?;
            // A later process has only taken over the parent's id.
            (started <= process.started).then_some(at)
        };
        let mut parents: Vec<_> = self.rows.iter().map(parent_of).collect();
        break_cycles(&mut parents);
        parents
    }

    /// A row with the counts of its descendants added, and their number. None if it has none.
    fn with_descendants(&self, top: usize, parents: &[Option<usize>]) -> Option<(Row, usize)> {
        let (mut busy, mut counts) = (Sum::default(), vec![Sum::default(); self.events.len()]);
        let (mut rows, mut has_run) = (0, false);
        for (at, row) in self.rows.iter().enumerate() {
            if std::iter::successors(Some(at), |at| parents[*at]).any(|at| at == top) {
                busy.add(row.busy_seconds, 1.0);
                add_counts(
                    &mut counts,
                    &row.counts,
                    row.busy_seconds.number().unwrap_or(0.0),
                );
                rows += 1;
                has_run |= row.ran();
            }
        }
        let sum = Row {
            busy_seconds: busy.value(),
            counts: counts.iter().map(Sum::value).collect(),
            is_asleep: !has_run,
            ..self.rows[top].clone()
        };
        (rows > 1).then_some((sum, rows - 1))
    }
}

/// Ids that were reused within one step of the clock, or a damaged recording, can make a cycle.
fn break_cycles(parents: &mut [Option<usize>]) {
    let mut reached_from = vec![None; parents.len()];
    for start in 0..parents.len() {
        let mut at = start;
        while reached_from[at].is_none() {
            reached_from[at] = Some(start);
            match parents[at] {
                Some(parent) if reached_from[parent] == Some(start) => parents[at] = None,
                Some(parent) => at = parent,
                None => {}
            }
        }
    }
}

fn branches(goes_on: &[bool]) -> String {
    let Some((has_next, above)) = goes_on.split_last() else {
        return String::new();
    };
    let mut text = String::new();
    for goes_on in above.iter().take(MAX_SHOWN_DEPTH) {
        text.push(if *goes_on { '│' } else { ' ' });
    }
    text.push_str(if *has_next { "├ " } else { "└ " });
    text
}
