//! Did my change help? Recent ticks, kept to compare later ones with.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Grouping, History, Identity, NOT_COUNTED, Row, RowKey, Table, column, grouping::process_of,
};
use crate::{
    registry::{Better, Context, Quantity},
    source::Owner,
    value::{Sum, Value},
};

/// The spread, in standard deviations of ten ticks: about 49 of 50 later ticks of a steady load lie
/// within it. With two, one cell in eleven would flash a verdict.
const DEVIATIONS: f64 = 3.0;
/// A change that is shown as 0.0% is none.
const LEAST_CHANGE: f64 = 0.0005;
const MOST_REMEMBERED_ROWS: usize = 1024;

/// It keeps raw counts, so it also serves columns and groupings that are chosen later.
#[derive(Clone, Debug)]
pub(crate) struct Baseline {
    history: History,
    of: (Grouping, Vec<(String, Option<String>)>),
    known: FxHashMap<RowKey, Vec<Option<Reference>>>,
}

/// One cell's level during the baseline.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Reference {
    /// The formula over the counts of all its ticks together.
    pub mean: f64,
    /// How far single ticks strayed from it, if there were several.
    pub spread: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Change {
    pub difference: f64,
    /// As a share of the mean, unless that is zero.
    pub relative: Option<f64>,
    /// No more than the baseline itself varied by, if that is known.
    pub within_spread: Option<bool>,
}

/// Of the numbers in a series.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Summary {
    pub minimum: f64,
    pub mean: f64,
    pub maximum: f64,
    /// None of a single number.
    pub deviation: Option<f64>,
}

impl Baseline {
    /// How many recent ticks make a baseline, where there are as many.
    pub const TICKS: usize = 10;

    /// None if none of these ticks is kept.
    pub fn take(history: &History, ticks: Range<u64>) -> Option<Self> {
        let history = history.part(ticks);
        (!history.kept().is_empty()).then(|| Self {
            history,
            of: Default::default(),
            known: FxHashMap::default(),
        })
    }

    pub fn ticks(&self) -> usize {
        self.history.kept().count()
    }

    /// For when a metric is redefined, which changes the columns that name it.
    pub fn forget_references(&mut self) {
        self.known.clear();
    }

    /// One for each column. A task that started after the baseline is compared with the task that
    /// had its name then, if there was exactly one: the same program before its restart.
    pub fn references(
        &mut self,
        grouping: &Grouping,
        row: &Row,
        columns: &[Quantity],
    ) -> &[Option<Reference>] {
        let same = |(name, formula): &(String, _), column: &Quantity| {
            *name == column.name && *formula == column.formula
        };
        let (known_grouping, known_columns) = &self.of;
        if known_grouping != grouping
            || known_columns.len() != columns.len()
            || !known_columns.iter().zip(columns).all(|(a, b)| same(a, b))
            || self.known.len() >= MOST_REMEMBERED_ROWS
        {
            let names = columns.iter().map(|c| (c.name.clone(), c.formula.clone()));
            self.of = (grouping.clone(), names.collect());
            self.known.clear();
        }
        if !self.known.contains_key(&row.key) {
            let ticks = self.ticks_of(grouping, row);
            let references = columns.iter().map(|column| reference(&ticks, column));
            self.known.insert(row.key.clone(), references.collect());
        }
        &self.known[&row.key]
    }

    /// The ticks in which the row existed and was looked for.
    fn ticks_of(&self, grouping: &Grouping, row: &Row) -> Vec<(Table, Row)> {
        let mut grouping = grouping.clone();
        let key = self
            .predecessor(&row.identity)
            .map_or(row.key.clone(), |key| {
                grouping
                    .within
                    .take_if(|within| matches!(within, RowKey::Process(_)));
                key
            });
        let keys = FxHashSet::from_iter([&key]);
        (self.history.kept())
            .filter_map(|number| {
                let table = self.history.rows(number, &grouping, &keys)?;
                let row = table.counts_of(&key);
                (row.busy_seconds != NOT_COUNTED).then_some((table, row))
            })
            .collect()
    }

    fn predecessor(&self, identity: &Identity) -> Option<RowKey> {
        let process = identity.process()?;
        let ticks = || self.history.kept().filter_map(|n| self.history.get(n));
        if process.started <= ticks().next_back()?.rest.time {
            return None;
        }
        let mut namesakes = ticks().flat_map(|tick| tick.owners()).filter_map(|owner| {
            let earlier = process_of(owner).filter(|earlier| earlier.name == process.name)?;
            match (identity, owner) {
                (Identity::Thread(new), Owner::Thread(old)) => {
                    let leads = |tid, pid| tid == pid;
                    let same_role = leads(new.tid, process.pid) == leads(old.tid, earlier.pid);
                    (same_role && new.name == old.name).then(|| RowKey::Thread((&**old).into()))
                }
                _ => Some(RowKey::Process((&**earlier).into())),
            }
        });
        let first = namesakes.next()?;
        namesakes.all(|other| other == first).then_some(first)
    }
}

fn reference(ticks: &[(Table, Row)], quantity: &Quantity) -> Option<Reference> {
    let mut counts = vec![Sum::default(); quantity.inputs.len()];
    let mut values = Vec::new();
    let mut whole: Option<Context> = None;
    for (table, row) in ticks {
        let breakdown = table.column(quantity).breakdown(row);
        values.push(breakdown.value);
        for (sum, (_, count)) in counts.iter_mut().zip(breakdown.inputs) {
            sum.add(count, table.seconds);
        }
        let part = breakdown.context;
        whole = Some(whole.map_or(part, |whole| Context {
            seconds: whole.seconds + part.seconds,
            busy_seconds: whole.busy_seconds.zip(part.busy_seconds, |a, b| a + b),
            ..part
        }));
    }
    let summary = Summary::of(&values, ticks.iter().map(|(table, _)| table.seconds))?;
    let mean = column::shown(quantity, &|at| counts[at].value(), &whole?, false).number()?;
    // A gauge, or a formula such as `2 * cycles`, grows with the interval. Only a level that lies
    // among the ticks' own can be compared with one tick.
    let is_level = (summary.minimum..=summary.maximum).contains(&mean);
    Some(Reference {
        mean: if is_level { mean } else { summary.mean },
        spread: summary.deviation.map(|deviation| DEVIATIONS * deviation),
    })
}

impl Reference {
    /// None if the value is absent.
    pub fn change(self, now: Value) -> Option<Change> {
        let difference = now.number()? - self.mean;
        Some(Change {
            difference,
            relative: Some(difference / self.mean.abs()).filter(|share| share.is_finite()),
            within_spread: (self.spread)
                .map(|spread| difference.abs() <= spread.max(self.mean.abs() * LEAST_CHANGE)),
        })
    }
}

impl Change {
    /// None unless it is beyond the spread, and for a quantity of which neither more nor less is better.
    pub fn is_gain(self, better: Option<Better>) -> Option<bool> {
        let higher_is_better = better? == Better::Higher;
        (!self.within_spread?).then_some((self.difference > 0.0) == higher_is_better)
    }
}

impl Summary {
    /// Each value weighs as much as its tick's seconds. None if every value is absent.
    pub fn of(series: &[Value], seconds: impl IntoIterator<Item = f64>) -> Option<Self> {
        let weighted = series.iter().zip(seconds);
        let weighted: Vec<(f64, f64)> = weighted
            .filter_map(|(value, seconds)| Some((value.number()?, seconds.max(1e-9))))
            .collect();
        let numbers = || weighted.iter().map(|(number, _)| *number);
        let average = |of: &dyn Fn(f64) -> f64| {
            let parts = weighted
                .iter()
                .map(|(number, seconds)| of(*number) * seconds);
            parts.sum::<f64>() / weighted.iter().map(|(_, seconds)| seconds).sum::<f64>()
        };
        let (mean, count) = (average(&|number| number), weighted.len() as f64);
        let variance = average(&|number| (number - mean).powi(2)) * count / (count - 1.0);
        Some(Self {
            minimum: numbers().reduce(f64::min)?,
            mean,
            maximum: numbers().reduce(f64::max)?,
            deviation: (count > 1.0).then(|| variance.sqrt()),
        })
    }
}
