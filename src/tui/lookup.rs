//! Answers the pages' questions about events and metrics. It reads files and makes trial opens, so
//! only the runtime calls it.

use super::state::{
    CatalogueLine, CheckedQuantity, Completions, FormulaCheck, LookupAnswer, LookupQuery,
    Redefined, wrapping_step,
};
use crate::{
    formula::{self, Diagnostic},
    model::TIME_SPENT_EVENTS,
    plan,
    registry::{Availability, Kind, NameRegistry, Presentation, Quantity, Selection},
    source::CounterUse,
};

/// How many of a search's best matches are tried, to put those that can be counted first. Trying
/// all of a vendor's thousands would be felt at each key.
const MAX_RANKED: usize = 400;
const MAX_COMPLETIONS: usize = 32;
/// The most metrics in the column chooser. A vendor's further ones are found on the Events tab.
const MAX_OFFERED_METRICS: usize = 200;

/// The names that can become columns, and whether they can be counted.
pub(crate) struct NameLookup {
    pub registry: NameRegistry,
    /// Trial opens on a live machine, and the recorded events in a replay.
    availability: Box<dyn Availability>,
    /// Whether each entry of the catalogue can be counted, for those that were tried.
    is_available: Vec<Option<bool>>,
    /// Whether the formula editor has been opened, so that completions will be asked for.
    expects_completions: bool,
}

impl NameLookup {
    pub fn new(registry: NameRegistry, availability: Box<dyn Availability>) -> Self {
        Self {
            registry,
            availability,
            is_available: Vec::new(),
            expects_completions: false,
        }
    }

    /// Answers a query. `columns` are those on screen.
    pub fn answer(&mut self, query: LookupQuery, columns: &[Quantity]) -> LookupAnswer {
        match query {
            LookupQuery::Search(words) => LookupAnswer::Search {
                matches: self.search(&words),
                catalogue_size: self.registry.entries().len(),
                warnings: self.registry.table_warnings().to_vec(),
            },
            LookupQuery::Entries(indices) => {
                LookupAnswer::Entries(indices.into_iter().map(|at| (at, self.entry(at))).collect())
            }
            LookupQuery::Formula {
                text,
                complete_at,
                replaces,
            } => {
                self.expects_completions = true;
                let mut check = self.check_formula(&text, replaces, columns);
                if let Some(cursor) = complete_at
                    && text.get(..cursor).is_some_and(|typed| !typed.contains(';'))
                {
                    check.completions = self.complete(&text, cursor, check.verdict.as_ref().err());
                }
                LookupAnswer::Formula(Box::new(check))
            }
            LookupQuery::Define {
                name,
                formula,
                presentation,
            } => LookupAnswer::Define(self.define(&name, &formula, presentation, columns)),
            LookupQuery::Column { name, label } => {
                let mut column = self.column(&name);
                if let Ok(quantity) = &mut column {
                    quantity.label = label;
                }
                LookupAnswer::Column(column)
            }
            LookupQuery::SortColumn(names) => {
                LookupAnswer::SortColumn(self.first_column(&names, columns))
            }
            LookupQuery::Tree => {
                LookupAnswer::Tree(self.registry.node_tree(&*self.availability).into())
            }
            LookupQuery::OtherColumns => LookupAnswer::OtherColumns(self.other_columns(columns)),
            LookupQuery::View { from, step } => {
                LookupAnswer::View(self.next_view(from.as_deref(), step))
            }
        }
    }

    /// Loads the catalogue if the next key is likely to need it. Called after a frame, it makes
    /// neither that frame nor the key slow.
    pub fn preload(&self) {
        if self.expects_completions {
            self.registry.entries();
        }
    }

    /// The package's power, if it can be counted.
    pub fn power(&self) -> Option<Quantity> {
        self.available("watts-pkg")
    }

    /// The events of the bars of time spent; none for a recording that lacks some.
    pub fn time_spent(&self, is_replay: bool) -> Vec<Quantity> {
        let quantities = TIME_SPENT_EVENTS.iter().map(|name| match is_replay {
            true => self.available(name),
            false => self.registry.quantity(name).ok(),
        });
        quantities.collect::<Option<_>>().unwrap_or_default()
    }

    /// Resolves the columns again, after a metric was redefined, which they may name, or a program
    /// was rebuilt, which moves the functions that uprobes count.
    pub fn resolve_again(&self, columns: &[Quantity]) -> Redefined {
        let mut redefined = Redefined {
            columns: columns.to_vec(),
            fault: None,
        };
        for column in &mut redefined.columns {
            match self.registry.column(&column.name) {
                Ok(mut fresh) => {
                    // A function's calls keep the heading that their key gave them.
                    if fresh.formula.is_none() {
                        fresh.label = std::mem::take(&mut column.label);
                    }
                    *column = fresh;
                }
                Err(fault) => redefined.fault = Some(format!("{}: {fault}", column.name)),
            }
        }
        redefined
    }

    fn column(&self, name: &str) -> Result<Box<Quantity>, String> {
        let quantity = self
            .registry
            .column(name)
            .map_err(|fault| fault.to_string())?;
        if let Err(problem) = quantity.availability(&*self.availability) {
            return Err(format!("{name}: {problem}"));
        }
        Ok(Box::new(quantity))
    }

    /// The first of these that is shown or can be counted, or else the first one's fault.
    fn first_column(&self, names: &[&str], shown: &[Quantity]) -> Result<Box<Quantity>, String> {
        let mut first_fault = None;
        for name in names {
            if let Some(column) = shown.iter().find(|it| it.name == *name) {
                return Ok(Box::new(column.clone()));
            }
            match self.column(name) {
                Ok(quantity) => return Ok(quantity),
                Err(fault) => first_fault = first_fault.or(Some(fault)),
            }
        }
        Err(first_fault.unwrap_or_default())
    }

    fn check(&self, quantity: Quantity) -> CheckedQuantity {
        let problem = quantity.availability(&*self.availability).err();
        CheckedQuantity { quantity, problem }
    }

    fn check_name(&self, name: &str) -> Option<CheckedQuantity> {
        Some(self.check(self.registry.quantity(name).ok()?))
    }

    /// What a name stands for, if it resolves and can be counted.
    fn available(&self, name: &str) -> Option<Quantity> {
        let quantity = self.registry.quantity(name).ok()?;
        quantity.availability(&*self.availability).ok()?;
        Some(quantity)
    }

    fn entry(&self, index: usize) -> CatalogueLine {
        let name = self.registry.entries()[index].name.clone();
        CatalogueLine {
            checked: self.check_name(&name),
            name,
        }
    }

    /// The registry's matches, with an exact name first and then those that can be counted.
    fn search(&mut self, words: &str) -> Vec<usize> {
        let entries = self.registry.entries();
        self.is_available.resize(entries.len(), None);
        let found = self.registry.search(words).into_iter();
        let indices = found.filter_map(|entry| entries.element_offset(entry));
        let mut ranked = Vec::new();
        for (rank, at) in indices.enumerate() {
            let name = &entries[at].name;
            let is_tried = rank < MAX_RANKED;
            if is_tried && self.is_available[at].is_none() {
                self.is_available[at] = Some(self.available(name).is_some());
            }
            let is_exact = name.eq_ignore_ascii_case(words.trim());
            let is_lacking = is_tried && self.is_available[at] == Some(false);
            ranked.push(((!is_exact, is_lacking), at));
        }
        ranked.sort_by_key(|(order, _)| *order);
        ranked.into_iter().map(|(_, at)| at).collect()
    }

    fn check_formula(
        &self,
        text: &str,
        replaces: Option<usize>,
        columns: &[Quantity],
    ) -> FormulaCheck {
        let (name, _) = formula::split_definition(text);
        let edited = replaces.map(|at| columns[at].name.as_str());
        let redefines = match name {
            Some(name) if Some(name) != edited => self.registry.quantity(name).ok(),
            _ => None,
        };
        let verdict = self.resolve(text).map(|quantity| self.check(quantity));
        let cost = match &verdict {
            Ok(checked) => self.cost(&checked.quantity, columns),
            Err(_) => None,
        };
        FormulaCheck {
            verdict,
            redefines,
            is_users_own: name.is_some_and(|name| self.registry.is_defined_by_user(name)),
            cost,
            completions: Completions::default(),
        }
    }

    /// Resolves the editor's line without defining it. A fault's span is in `line`.
    fn resolve(&self, line: &str) -> Result<Quantity, Diagnostic> {
        let (text, presentation) = Presentation::split(line)?;
        let (Some(name), start) = formula::split_definition(text) else {
            if presentation != Presentation::default() {
                let message = "a formula needs a name for this: NAME = FORMULA";
                return Err(Diagnostic::error(text.len()..line.len(), message));
            }
            return self
                .registry
                .column(text)
                .or_else(|_| self.registry.formula(None, text));
        };
        if let Err(why) = formula::check_name(name) {
            return Err(Diagnostic::error(
                0..text.find('=').unwrap_or(0),
                why.to_string(),
            ));
        }
        let quantity = self.registry.formula(Some(name), &text[start..]);
        let mut quantity = quantity.map_err(|why| why.shifted(start))?;
        quantity.unit = presentation.unit.unwrap_or(quantity.unit);
        Ok(quantity)
    }

    /// The hardware counters that the columns use, and that they would use with one more.
    fn cost(&self, added: &Quantity, columns: &[Quantity]) -> Option<(CounterUse, CounterUse)> {
        let machine = self.registry.machine();
        let mut event_sets: Vec<_> = columns.iter().map(Quantity::events).collect();
        let before = plan::counter_use(machine, &event_sets, 0)?;
        event_sets.push(added.events());
        Some((before, plan::counter_use(machine, &event_sets, 0)?))
    }

    /// Names that continue the one at the cursor, or else the suggestions for the formula's fault.
    fn complete(&self, text: &str, cursor: usize, fault: Option<&Diagnostic>) -> Completions {
        let (_, start) = formula::split_definition(text);
        let mut span = match formula::name_at(text, cursor) {
            Some(span) if span.start >= start => span,
            _ => 0..0,
        };
        let typed = &text[span.clone()];
        let is_known = self.registry.quantity(typed).is_ok();
        let misspelling = fault.filter(|fault| !fault.suggestions.is_empty());
        let mut names = Vec::new();
        // A known name at the cursor gives way to the correction of a misspelt one elsewhere.
        let gives_way = is_known && misspelling.is_some();
        if !typed.is_empty() && !gives_way {
            if is_known {
                names.push(typed);
            }
            let entries = self.registry.complete(typed, MAX_COMPLETIONS).into_iter();
            names.extend(
                entries
                    .map(|entry| &*entry.name)
                    .filter(|name| *name != typed),
            );
        }
        if names.is_empty()
            && let Some(fault) = misspelling
        {
            span = fault.span.clone();
            names.extend(fault.suggestions.iter().map(String::as_str));
        }
        let mut candidates: Vec<_> = names
            .into_iter()
            .filter_map(|name| self.check_name(name))
            .collect();
        // The name as typed comes first, then those that can be counted, each the shortest first.
        candidates.sort_by_key(|candidate| {
            let name = &candidate.quantity.name;
            let missing = name.strip_prefix(typed).map_or(usize::MAX, str::len);
            (missing > 0, candidate.problem.is_some(), missing)
        });
        Completions { span, candidates }
    }

    fn define(
        &mut self,
        name: &str,
        formula: &str,
        presentation: Presentation,
        columns: &[Quantity],
    ) -> Result<(Box<Quantity>, Redefined), String> {
        let quantity = self
            .registry
            .define_shown_as(name, formula, presentation)
            .map_err(|fault| fault.to_string())?;
        // The catalogue has a new entry, so its indices have changed.
        self.is_available.clear();
        self.expects_completions = false;
        Ok((Box::new(quantity), self.resolve_again(columns)))
    }

    /// The views' columns and then the metrics, as far as they can be counted and are not shown.
    fn other_columns(&self, shown: &[Quantity]) -> Vec<Quantity> {
        let views = self.registry.views().iter();
        let in_views = views.flat_map(|view| view.columns.iter().chain(&view.without_pmu));
        let metrics = self
            .registry
            .entries()
            .iter()
            .filter(|entry| entry.kind == Kind::Metric);
        let metrics = metrics.take(MAX_OFFERED_METRICS).map(|entry| &entry.name);
        let mut others: Vec<Quantity> = Vec::new();
        for name in in_views.chain(metrics) {
            if shown.iter().chain(&others).all(|known| known.name != *name) {
                others.extend(self.available(name));
            }
        }
        others
    }

    /// The nearest view in the direction of `step` of which anything can be counted.
    fn next_view(&self, from: Option<&str>, step: isize) -> Option<(String, Selection)> {
        let availability = &*self.availability;
        let views = self.registry.views();
        let shown = views.iter().position(|view| Some(&*view.name) == from);
        let mut at = shown.unwrap_or(views.len() - 1);
        for _ in views {
            at = wrapping_step(at, step, views.len());
            let name = &views[at].name;
            // The `stat` view is for `pmtop stat`, and not for the screen.
            if name != "stat"
                && let Some(selection) = self.registry.select(name, availability)
                && self.is_worth_showing(&selection)
            {
                return Some((name.clone(), selection));
            }
        }
        None
    }

    /// Whether anything of a view can be counted, apart from the CPU% that each begins with.
    fn is_worth_showing(&self, selection: &Selection) -> bool {
        let is_whole = selection.missing.is_empty();
        let mut own =
            (selection.quantities.iter()).filter(|it| is_whole || it.name != "cpu-percent");
        own.any(|it| it.availability(&*self.availability).is_ok())
    }
}
