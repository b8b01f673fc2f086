//! The screen's baseline: recent ticks, and the later ones that are compared with them.

use std::{ops::Range, sync::Arc, time::SystemTime};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    column::is_rate,
    grouping::Grouping,
    history::History,
    level::RowLevel,
    row::{Identity, Row, RowKey},
    statistics::{Change, ChangeVerdict, MeasuredMean},
    table::Table,
};
use crate::{
    registry::Quantity,
    source::{Owner, Thread},
};

const MAX_CACHED_ROWS: usize = 1024;

/// A few ticks that later ones are compared with. It keeps their raw counts, so it also serves
/// columns and groupings that are chosen later.
#[derive(Clone, Debug)]
pub(crate) struct TickBaseline {
    history: History,
    /// When its last tick ended.
    taken: SystemTime,
    /// The ticks that end after this are compared with it.
    changed: SystemTime,
    /// All that is watched started anew then.
    has_restarted: bool,
    /// The grouping, and the columns' names and formulas, for which `rows` were worked out.
    grouping: Grouping,
    columns: Vec<(String, Option<String>)>,
    /// When the latest tick in `rows` ended.
    latest: SystemTime,
    rows: FxHashMap<RowKey, ComparedRow>,
}

/// One row's levels in the baseline, and since the change.
#[derive(Clone, Debug)]
struct ComparedRow {
    /// The label and name by which `before` was found. An exec changes them.
    names: (Option<Arc<str>>, String),
    before: RowLevel,
    after: RowLevel,
    /// `after` has the ticks that ended up to this time.
    until: SystemTime,
    /// Its next tick has a program's start-up, which would pass for a change, or for noise.
    is_starting: bool,
}

/// One cell's level during the baseline, and since the change.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct CellComparison {
    pub before: Option<MeasuredMean>,
    pub after: Option<MeasuredMean>,
}

impl TickBaseline {
    /// How many recent ticks make a baseline, where there are as many.
    pub const TICKS: usize = 10;

    /// Makes a baseline of these ticks, unless the history has none of them.
    pub fn capture(history: &History, ticks: Range<u64>) -> Option<Self> {
        let history = history.part(ticks);
        let taken = history.time(history.kept().next_back()?)?;
        Some(Self {
            history,
            taken,
            changed: taken,
            has_restarted: false,
            grouping: Grouping::default(),
            columns: Vec::new(),
            latest: taken,
            rows: FxHashMap::default(),
        })
    }

    /// The number of ticks in the baseline.
    pub fn ticks(&self) -> usize {
        self.history.kept().count()
    }

    /// When the baseline was taken.
    pub fn taken(&self) -> SystemTime {
        self.taken
    }

    /// The moment since which ticks are compared with it.
    pub fn changed(&self) -> SystemTime {
        self.changed
    }

    /// Compares only the ticks that end after this time, from now on.
    pub fn mark_change(&mut self, time: SystemTime, has_restarted: bool) {
        self.changed = time;
        self.has_restarted = has_restarted;
        self.clear_cache();
    }

    /// Drops the cached levels. Redefining a metric changes the columns that name it.
    pub fn clear_cache(&mut self) {
        self.rows.clear();
    }

    /// Compares some rows of `table` in each column. `ticks` are those of `history` up to the
    /// table's. While none of them is since the change, the table stands in for them.
    ///
    /// A task that started after the baseline is compared with the task that had its name then, if
    /// there was exactly one: the same program before its restart.
    pub fn compare(
        &mut self,
        (history, ticks): (&History, Range<u64>),
        (table, grouping): (&Table, &Grouping),
        rows: &[&Row],
        columns: &[Quantity],
    ) -> FxHashMap<RowKey, Vec<CellComparison>> {
        let has_gone_back = table.time < self.latest;
        if !self.is_cached_for(grouping, columns)
            || has_gone_back
            || self.rows.len() >= MAX_CACHED_ROWS
        {
            self.grouping = grouping.clone();
            self.columns = columns
                .iter()
                .map(|column| (column.name.clone(), column.formula.clone()))
                .collect();
            self.clear_cache();
        }
        self.latest = table.time;
        for row in rows {
            let label = row.identity.process().map(|it| it.label().clone());
            let names = (label, row.identity.name().into());
            if self.rows.get(&row.key).is_none_or(|it| it.names != names) {
                let compared = ComparedRow {
                    names,
                    before: self.level_before(grouping, row, columns),
                    after: RowLevel::default(),
                    until: self.changed,
                    is_starting: self.has_restarted
                        || row.key.task().is_some_and(|it| it.started > self.changed),
                };
                self.rows.insert(row.key.clone(), compared);
            }
        }
        self.add_ticks(history, ticks, rows, columns);

        let mut compared = FxHashMap::default();
        for row in rows {
            let ComparedRow { before, after, .. } = &self.rows[&row.key];
            let cells = columns.iter().enumerate().map(|(at, column)| {
                let now = || table.value(row, column).number().map(MeasuredMean::single);
                CellComparison {
                    before: before.of(at, column),
                    after: after.of(at, column).or_else(now),
                }
            });
            compared.insert(row.key.clone(), cells.collect());
        }
        compared
    }

    /// Adds the ticks that the rows' levels since the change still lack.
    fn add_ticks(
        &mut self,
        history: &History,
        ticks: Range<u64>,
        rows: &[&Row],
        columns: &[Quantity],
    ) {
        for number in ticks {
            let Some(time) = history.time(number) else {
                continue;
            };
            let keys = rows.iter().map(|row| &row.key);
            let keys = FxHashSet::from_iter(keys.filter(|key| {
                self.rows[*key].until < time && key.task().is_none_or(|it| it.started <= time)
            }));
            if keys.is_empty() {
                continue;
            }
            let Some(table) = history.rows(number, &self.grouping, &keys) else {
                continue;
            };
            for key in keys {
                if let Some(row) = self.rows.get_mut(key) {
                    if !row.is_starting {
                        row.after.add(&table, key, columns);
                    }
                    row.is_starting = false;
                    row.until = time;
                }
            }
        }
    }

    fn is_cached_for(&self, grouping: &Grouping, columns: &[Quantity]) -> bool {
        let cached = self.columns.iter().map(|(name, formula)| (name, formula));
        let wanted = columns.iter().map(|column| (&column.name, &column.formula));
        self.grouping == *grouping && cached.eq(wanted)
    }

    /// A row's level in the baseline's own ticks.
    fn level_before(&self, grouping: &Grouping, row: &Row, columns: &[Quantity]) -> RowLevel {
        let mut grouping = grouping.clone();
        let mut key = row.key.clone();
        if let Some(predecessor) = self.predecessor(&row.identity) {
            key = predecessor;
            // The process that is focused on did not exist yet.
            if matches!(grouping.within, Some(RowKey::Process(_))) {
                grouping.within = None;
            }
        }
        // Nor did the process whose functions these are, whose predecessor was sampled then.
        if let (RowKey::Function(_), Some(RowKey::Process(process) | RowKey::Thread(process))) =
            (&key, &grouping.within)
            && self.taken < process.started
        {
            grouping.within = None;
        }
        let keys = FxHashSet::from_iter([&key]);
        let mut level = RowLevel::default();
        for number in self.history.kept() {
            if let Some(table) = self.history.rows(number, &grouping, &keys) {
                level.add(&table, &key, columns);
            }
        }
        level
    }

    /// For a task that started after the baseline, the only task in it that had the same name.
    fn predecessor(&self, identity: &Identity) -> Option<RowKey> {
        let ticks = self
            .history
            .kept()
            .filter_map(|number| self.history.get(number));
        if identity.process()?.started <= self.taken {
            return None;
        }
        let owners = ticks.flat_map(|tick| tick.owners());
        let mut matches = owners.filter_map(|owner| key_if_same_name(identity, owner));
        let first = matches.next()?;
        matches.all(|other| other == first).then_some(first)
    }
}

/// The key of an earlier task, if it may be the same program, or thread of it, as a later one.
fn key_if_same_name(later: &Identity, earlier: &Owner) -> Option<RowKey> {
    let earlier_process = earlier.process()?;
    if earlier_process.label() != later.process()?.label() {
        return None;
    }
    let (Identity::Thread(later), Owner::Thread(earlier)) = (later, earlier) else {
        return Some(RowKey::Process((&**earlier_process).into()));
    };
    if later.name != earlier.name || is_main_thread(later) != is_main_thread(earlier) {
        return None;
    }
    Some(RowKey::Thread((&**earlier).into()))
}

fn is_main_thread(thread: &Thread) -> bool {
    thread.tid == thread.process.pid
}

impl CellComparison {
    /// The change and its verdict. A raw rate is neither better nor worse: a program that has been
    /// slowed takes fewer faults a second.
    pub fn judge(self, quantity: &Quantity) -> Option<(Change, Option<ChangeVerdict>)> {
        let change = Change::between(self.before?, self.after?);
        let better = quantity.better.filter(|_| !is_rate(quantity));
        Some((change, change.verdict(better)))
    }
}
