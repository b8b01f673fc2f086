//! The screen's baseline: recent ticks, kept to compare later ones with.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    column::as_rate,
    grouping::Grouping,
    history::History,
    row::{Identity, NOT_COUNTED, Row, RowKey},
    statistics::{Change, Summary},
    table::Table,
};
use crate::{
    registry::{Context, Quantity},
    source::{Owner, Thread},
    value::{Sum, Value},
};

/// The spread, in standard deviations of ten ticks: about 49 of 50 later ticks of a steady load lie
/// within it. With two, one cell in eleven would flash a verdict.
const DEVIATIONS: f64 = 3.0;
const MAX_CACHED_ROWS: usize = 1024;

/// A few ticks that later ones are compared with. It keeps their raw counts, so it also serves
/// columns and groupings that are chosen later.
#[derive(Clone, Debug)]
pub(crate) struct TickBaseline {
    history: History,
    /// The grouping, and the columns' names and formulas, for which `levels` were worked out.
    grouping: Grouping,
    columns: Vec<(String, Option<String>)>,
    levels: FxHashMap<RowKey, Vec<Option<BaselineLevel>>>,
}

/// One cell's level during the baseline.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct BaselineLevel {
    /// The formula over the counts of all the baseline's ticks together.
    pub mean: f64,
    /// How far single ticks strayed from the mean, if there were several.
    pub spread: Option<f64>,
}

impl TickBaseline {
    /// How many recent ticks make a baseline, where there are as many.
    pub const TICKS: usize = 10;

    /// Makes a baseline of these ticks, unless the history has none of them.
    pub fn capture(history: &History, ticks: Range<u64>) -> Option<Self> {
        let history = history.part(ticks);
        if history.kept().is_empty() {
            return None;
        }
        Some(Self {
            history,
            grouping: Grouping::default(),
            columns: Vec::new(),
            levels: FxHashMap::default(),
        })
    }

    /// The number of ticks in the baseline.
    pub fn ticks(&self) -> usize {
        self.history.kept().count()
    }

    /// Drops the cached levels. Redefining a metric changes the columns that name it.
    pub fn clear_cache(&mut self) {
        self.levels.clear();
    }

    /// A row's level in each column. A task that started after the baseline is compared with the
    /// task that had its name then, if there was exactly one: the same program before its restart.
    pub fn levels(
        &mut self,
        grouping: &Grouping,
        row: &Row,
        columns: &[Quantity],
    ) -> &[Option<BaselineLevel>] {
        if !self.is_cached_for(grouping, columns) || self.levels.len() >= MAX_CACHED_ROWS {
            self.grouping = grouping.clone();
            self.columns = columns
                .iter()
                .map(|column| (column.name.clone(), column.formula.clone()))
                .collect();
            self.levels.clear();
        }
        if !self.levels.contains_key(&row.key) {
            let ticks = self.ticks_of(grouping, row);
            let levels = columns.iter().map(|column| level(&ticks, column));
            self.levels.insert(row.key.clone(), levels.collect());
        }
        &self.levels[&row.key]
    }

    fn is_cached_for(&self, grouping: &Grouping, columns: &[Quantity]) -> bool {
        let cached = self.columns.iter().map(|(name, formula)| (name, formula));
        let wanted = columns.iter().map(|column| (&column.name, &column.formula));
        self.grouping == *grouping && cached.eq(wanted)
    }

    /// The row in each of the ticks in which it existed and was collected.
    fn ticks_of(&self, grouping: &Grouping, row: &Row) -> Vec<(Table, Row)> {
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
            && self
                .history
                .get(self.history.kept().end - 1)
                .is_some_and(|it| it.rest.time < process.started)
        {
            grouping.within = None;
        }
        let keys = FxHashSet::from_iter([&key]);
        let mut ticks = Vec::new();
        for number in self.history.kept() {
            if let Some(table) = self.history.rows(number, &grouping, &keys) {
                let row = table.counts_of(&key);
                if row.busy_seconds != NOT_COUNTED {
                    ticks.push((table, row));
                }
            }
        }
        ticks
    }

    /// For a task that started after the baseline, the only task in it that had the same name.
    fn predecessor(&self, identity: &Identity) -> Option<RowKey> {
        let ticks = self
            .history
            .kept()
            .filter_map(|number| self.history.get(number));
        if identity.process()?.started <= ticks.clone().next_back()?.rest.time {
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

/// A quantity's level over one row's ticks.
fn level(ticks: &[(Table, Row)], quantity: &Quantity) -> Option<BaselineLevel> {
    let mut counts = vec![Sum::default(); quantity.inputs.len()];
    let mut values = Vec::new();
    let mut context: Option<Context> = None;
    for (table, row) in ticks {
        let breakdown = table.column(quantity).breakdown(row);
        values.push(breakdown.value);
        for (sum, (_, count)) in counts.iter_mut().zip(breakdown.inputs) {
            sum.add(count, table.seconds);
        }
        let mut so_far = breakdown.context;
        if let Some(earlier) = context {
            so_far.seconds += earlier.seconds;
            so_far.busy_seconds = earlier.busy_seconds.zip(so_far.busy_seconds, |a, b| a + b);
        }
        context = Some(so_far);
    }
    let context = context?;
    let overall = quantity.evaluate(&|at| counts[at].value(), &context);
    let overall = as_rate(quantity, overall, context.seconds).number()?;
    let summary = Summary::of(&values, ticks.iter().map(|(table, _)| table.seconds))?;
    // A gauge, or a formula such as `2 * cycles`, grows with the interval. Only a level that lies
    // among the ticks' own can be compared with one tick.
    let is_level = (summary.minimum..=summary.maximum).contains(&overall);
    Some(BaselineLevel {
        mean: if is_level { overall } else { summary.mean },
        spread: summary.deviation.map(|deviation| DEVIATIONS * deviation),
    })
}

impl BaselineLevel {
    /// The change from this level to a value, unless the value is absent.
    pub fn change(self, now: Value) -> Option<Change> {
        Some(Change::between(self.mean, now.number()?, self.spread))
    }
}
