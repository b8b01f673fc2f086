//! Adding, removing and sorting by columns, and stepping through views.

use super::App;
use crate::{
    model::{By, Sort, SortBy, TickBaseline},
    registry::{Context, Kind, Quantity, View},
    value::Value,
};

/// The CPU percentage below which a ratio is mostly noise.
const QUIET: f64 = 1.0;

impl App {
    pub(in crate::tui) fn sort(&self) -> Sort {
        if self.rows.grouping.by.is_topology() {
            self.place_sort
        } else {
            self.task_sort
        }
    }

    pub(in crate::tui) fn task_sort(&self) -> Sort {
        self.task_sort
    }

    pub(super) fn set_sort(&mut self, sort: Sort) {
        if self.rows.grouping.by.is_topology() {
            self.place_sort = sort;
        } else {
            self.task_sort = sort;
        }
        self.reveal = self.sort_column();
        self.stale = true;
    }

    /// Figures sort from the highest, and names from A.
    pub(super) fn sort_by(&mut self, by: SortBy) {
        let ascending = !matches!(by, SortBy::Column(_));
        self.set_sort(Sort { by, ascending });
    }

    pub(super) fn invert_sort(&mut self) {
        let Sort { by, ascending } = self.sort();
        let ascending = !ascending;
        self.set_sort(Sort { by, ascending });
    }

    pub(super) fn shift_sort(&mut self, step: isize) {
        let identity: &[SortBy] = match self.rows.grouping.by {
            By::Process | By::Thread => &[SortBy::Id, SortBy::User, SortBy::Name],
            By::Name => &[SortBy::User, SortBy::Name],
            By::Cgroup => &[SortBy::Name],
            By::Cpu | By::Core | By::Socket | By::Node => &[SortBy::Id],
        };
        let columns = (0..self.columns.len()).map(SortBy::Column);
        let all: Vec<_> = identity.iter().copied().chain(columns).collect();
        let at = all.iter().position(|by| *by == self.sort().by);
        self.sort_by(all[around(at.unwrap_or(0), step, all.len())]);
    }

    pub(super) fn sort_column(&self) -> Option<usize> {
        match self.sort().by {
            SortBy::Column(at) if at < self.columns.len() => Some(at),
            _ => None,
        }
    }

    /// The column that the rows' sparklines show.
    pub(in crate::tui) fn traced_column(&self) -> usize {
        self.sort_column().unwrap_or(0)
    }

    pub(in crate::tui) fn min_cpu(&self) -> Option<f64> {
        let by_ratio = || {
            let is_task = !self.rows.grouping.by.is_topology() && !self.timeline.shows_totals;
            (is_task && is_ratio(&self.columns[self.sort_column()?])).then_some(QUIET)
        };
        self.min_cpu.or_else(by_ratio).filter(|least| *least > 0.0)
    }

    pub(super) fn toggle_min_cpu(&mut self) {
        self.min_cpu = Some(self.min_cpu().map_or(QUIET, |_| 0.0));
    }

    /// Each sort stays with its column, or else goes to the first.
    pub(super) fn set_columns(&mut self, columns: Vec<Quantity>) {
        for sort in [&mut self.task_sort, &mut self.place_sort] {
            if let SortBy::Column(at) = sort.by {
                let name = self.columns.get(at).map(|column| &column.name);
                let kept = columns.iter().position(|column| Some(&column.name) == name);
                sort.by = SortBy::Column(kept.unwrap_or(0));
                sort.ascending &= kept.is_some();
            }
        }
        self.columns = columns;
        self.stale = true;
    }

    /// Puts it in place of the column `replaced`, or of one with its name, or else at the end.
    pub(super) fn put_column(&mut self, quantity: Quantity, replaced: Option<usize>) {
        let name = quantity.name.clone();
        let namesake = self.columns.iter().position(|column| column.name == name);
        match replaced.or(namesake) {
            Some(at) => self.columns[at] = quantity,
            None => self.columns.push(quantity),
        }
        let mut columns = self.columns.clone();
        if let Some(doubled) = namesake.filter(|at| replaced.is_some_and(|other| other != *at)) {
            columns.remove(doubled);
        }
        self.reveal = columns.iter().position(|column| column.name == name);
        self.set_columns(columns);
    }

    /// After a metric was defined anew, which other columns may name, or a program was rebuilt,
    /// which moves the functions that uprobes count.
    pub fn resolve_columns(&mut self) -> Result<(), String> {
        let mut outcome = Ok(());
        for column in &mut self.columns {
            match self.names.registry.column(&column.name) {
                Ok(fresh) => *column = fresh,
                Err(fault) => outcome = Err(format!("{}: {fault}", column.name)),
            }
        }
        self.forget_derived();
        self.baseline.iter_mut().for_each(TickBaseline::clear_cache);
        outcome
    }

    pub(super) fn remove_column(&mut self, at: usize) {
        if self.columns.len() == 1 {
            return self.complain("the last column stays; add another first");
        }
        let mut columns = self.columns.clone();
        let removed = columns.remove(at);
        self.set_columns(columns);
        self.say(format!("removed {}", removed.name));
        if let Some(formula) = removed.formula.filter(|formula| *formula == removed.name) {
            self.remember_formula(formula);
        }
    }

    pub(super) fn column_to_change(&mut self) -> Option<usize> {
        if self.sort_column().is_none() {
            self.complain("sort by a column first, with < or >");
        }
        self.sort_column()
    }

    /// Passes over the views of which nothing can be counted.
    pub(super) fn shift_view(&mut self, step: isize) {
        let (registry, availability) = (&self.names.registry, &*self.names.availability);
        let views = registry.views();
        let is_shown = |view: &View| Some(&view.name) == self.view.as_ref();
        let at = views.iter().position(is_shown).unwrap_or(views.len() - 1);
        let next = (1..=views.len() as isize).find_map(|steps| {
            let name = &views[around(at, step * steps, views.len())].name;
            let selection = registry
                .select(name, availability)
                .filter(|_| name != "stat")?;
            let counts = |column: &Quantity| column.availability(availability).is_ok();
            (selection.quantities.iter().any(counts)).then(|| (name.clone(), selection))
        });
        let Some((name, selection)) = next else {
            return self.complain("no view can be counted here");
        };
        (self.view, self.missing, self.first_column) = (Some(name), selection.missing, 0);
        self.set_columns(selection.quantities);
    }

    pub fn adopt_view(&mut self, name: String, columns: Vec<String>) {
        self.view = Some(name.clone());
        self.names.registry.add_view(View {
            name,
            columns,
            ..View::default()
        });
    }
}

/// The index `step` places on from `at`, going round at the ends.
pub(super) fn around(at: usize, step: isize, length: usize) -> usize {
    (at as isize + step).rem_euclid(length as isize) as usize
}

/// Whether twice the work gives the same value, so that a task that barely ran can come first.
fn is_ratio(quantity: &Quantity) -> bool {
    let after = |work: f64| {
        let context = Context {
            seconds: 1.0,
            busy_seconds: Value::exact(work / 4.0),
            cpus: 1.0,
            cache_line_bytes: Some(64),
            calls: None,
        };
        let count = |input: usize| Value::exact(work * 1024.0 * (input + 3) as f64);
        quantity.evaluate(&count, &context).number()
    };
    let counts_something = quantity.kind == Kind::Metric && !quantity.inputs.is_empty();
    counts_something && after(1.0).is_some() && after(1.0) == after(2.0)
}
