//! One column's values in past ticks, for sparklines and charts.

use std::{collections::hash_map::Entry, ops::Range, rc::Rc};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    grouping::Grouping,
    history::History,
    kind::By,
    row::{NOT_COUNTED, RowKey},
    table::Table,
};
use crate::{
    registry::Quantity,
    value::{Note, Value},
};

/// The past values of one quantity for some rows. It is a cache: a new tick costs one value a row.
#[derive(Clone, Debug, Default)]
pub(crate) struct ColumnSeries {
    /// The grouping, and the quantity's name and formula, that the values are of.
    source: Option<(Grouping, String, Option<String>)>,
    ticks: Range<u64>,
    rows: FxHashMap<RowKey, Vec<Value>>,
    /// By the tick's number. Rare functions come on screen in every tick, and to roll up a tick for
    /// one function costs as much as for all.
    functions: FxHashMap<u64, FunctionValues>,
}

/// One tick's value for each function that had a sample in it, and that of any other.
#[derive(Clone, Debug)]
struct FunctionValues {
    listed: FxHashMap<RowKey, Value>,
    unlisted: Value,
}

impl FunctionValues {
    fn of(table: &Table, quantity: &Quantity) -> Self {
        let column = table.column(quantity);
        let rows = table.rows.iter().chain([&table.total]);
        Self {
            listed: rows.map(|it| (it.key.clone(), column.value(it))).collect(),
            unlisted: column.value(&table.unlisted),
        }
    }

    fn get(&self, key: &RowKey) -> Value {
        self.listed.get(key).copied().unwrap_or(self.unlisted)
    }
}

impl ColumnSeries {
    /// Makes `get` answer for exactly these rows and ticks.
    pub fn update<'a>(
        &mut self,
        history: &History,
        ticks: Range<u64>,
        grouping: &Grouping,
        quantity: &Quantity,
        keys: impl IntoIterator<Item = &'a RowKey>,
    ) {
        let tables = &mut |number, keys: &_| history.rows(number, grouping, keys).map(Rc::new);
        self.update_from(history, ticks, grouping, quantity, keys, tables);
    }

    /// The same for several quantities of one row, for which each tick is rolled up only once.
    pub fn update_each<'a>(
        all: impl IntoIterator<Item = (&'a mut Self, &'a Quantity)>,
        history: &History,
        ticks: Range<u64>,
        grouping: &Grouping,
        key: &RowKey,
    ) {
        let mut known = FxHashMap::default();
        let tables = &mut |number, keys: &_| {
            let table = known.entry(number);
            (table.or_insert_with(|| history.rows(number, grouping, keys).map(Rc::new))).clone()
        };
        for (series, quantity) in all {
            series.update_from(history, ticks.clone(), grouping, quantity, [key], tables);
        }
    }

    fn update_from<'a>(
        &mut self,
        history: &History,
        ticks: Range<u64>,
        grouping: &Grouping,
        quantity: &Quantity,
        keys: impl IntoIterator<Item = &'a RowKey>,
        tables: &mut impl FnMut(u64, &FxHashSet<&'a RowKey>) -> Option<Rc<Table>>,
    ) {
        let kept = history.kept();
        let start = ticks.start.clamp(kept.start, kept.end);
        let ticks = start..ticks.end.clamp(start, kept.end);
        let source = (
            grouping.clone(),
            quantity.name.clone(),
            quantity.formula.clone(),
        );
        let overlaps = (self.ticks.start..=self.ticks.end).contains(&ticks.start);
        if self.source.as_ref() != Some(&source) || !overlaps {
            self.rows.clear();
            self.functions.clear();
        }
        self.functions.retain(|number, _| ticks.contains(number));
        let all_keys: FxHashSet<_> = keys.into_iter().collect();
        self.rows.retain(|key, values| {
            values.drain(..(ticks.start - self.ticks.start) as usize);
            values.truncate((ticks.end - ticks.start) as usize);
            all_keys.contains(key)
        });
        let mut new_keys = all_keys.clone();
        new_keys.retain(|key| !self.rows.contains_key(key));
        for number in ticks.clone() {
            let is_cached = overlaps && number < self.ticks.end;
            let keys = if is_cached { &new_keys } else { &all_keys };
            if keys.is_empty() {
                continue;
            }
            if grouping.by == By::Function {
                if let Entry::Vacant(entry) = self.functions.entry(number)
                    && let Some(table) = tables(number, keys)
                {
                    entry.insert(FunctionValues::of(&table, quantity));
                }
                for key in keys {
                    let value = self.functions.get(&number).map(|it| it.get(key));
                    self.rows.entry((*key).clone()).or_default().extend(value);
                }
            } else if let Some(table) = tables(number, keys) {
                let column = table.column(quantity);
                for key in keys {
                    let mut value = column.value(&table.counts_of(key));
                    // A sum without those that slept would look like growth.
                    if value.has(Note::Partial) && quantity.uses_memory_size() {
                        value = NOT_COUNTED;
                    }
                    self.rows.entry((*key).clone()).or_default().push(value);
                }
            }
        }
        self.source = Some(source);
        self.ticks = ticks;
    }

    /// A row's values, the oldest first.
    pub fn get(&self, key: &RowKey) -> &[Value] {
        self.rows.get(key).map_or(&[], Vec::as_slice)
    }
}
