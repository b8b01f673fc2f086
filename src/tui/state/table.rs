//! The main table: its rows, its filter, and the tables that were left by drilling down.

use std::sync::Arc;

use super::{columns::ColumnSet, line::InputLine, rows::RowList, timeline::Timeline};
use crate::model::{By, Filter, Grouping, Identity, RowKey};

/// The CPU percentage below which a ratio is mostly noise.
const NEARLY_IDLE: f64 = 1.0;

/// The table that every page refers to: the title shows its time, and the editor its selected row.
pub(crate) struct MainTable {
    pub rows: RowList,
    /// The tables that were left by drilling down, the latest last.
    outer: Vec<OuterTable>,
    pub filter: InputLine,
    /// Unset while the filter is that of `--filter`.
    pub searches_commands: bool,
    /// The only user whose rows are shown.
    pub user: Option<Arc<str>>,
    pub shows_idle: bool,
    /// Processes are nested under their parents.
    pub nests: bool,
    /// The least CPU percentage of a row, if the user decided it.
    chosen_min_cpu: Option<f64>,
}

/// A table as it was left by drilling down.
struct OuterTable {
    rows: RowList,
    filter: InputLine,
    /// What the user calls the row that they went into.
    row_name: String,
}

impl MainTable {
    pub fn new(grouping: Grouping, filter: Filter) -> Self {
        Self {
            rows: RowList::new(grouping),
            outer: Vec::new(),
            filter: InputLine::new(filter.text),
            searches_commands: filter.searches_commands,
            user: filter.user,
            shows_idle: filter.idle,
            nests: filter.nests,
            chosen_min_cpu: filter.min_cpu,
        }
    }

    /// The kind of the rows on screen.
    pub fn by(&self) -> By {
        self.rows.grouping.by
    }

    /// The grouping of the table from which the user drilled down, or of this one if they did not.
    pub fn outermost(&self) -> &Grouping {
        match self.outer.first() {
            Some(outer) => &outer.rows.grouping,
            None => &self.rows.grouping,
        }
    }

    /// The names of the rows that were drilled into, the outermost first.
    pub fn path(&self) -> Vec<&str> {
        self.outer.iter().map(|it| it.row_name.as_str()).collect()
    }

    /// Whether the tasks that did not run have to be collected, as a tree's ancestors are.
    pub fn needs_idle_tasks(&self, columns: &ColumnSet) -> bool {
        let lists_tasks = self.by() != By::Function;
        (lists_tasks && self.lists_idle(columns))
            || (self.nests && self.outermost().by == By::Process)
    }

    /// Whether those have rows. A search finds them, and they have sizes to be sorted by.
    fn lists_idle(&self, columns: &ColumnSet) -> bool {
        let is_searched = self.searches_commands && !self.filter.text().is_empty();
        self.shows_idle || is_searched || columns.sort(self.by()).ranks_sleepers(columns.all())
    }

    /// Brings the rows up to date.
    pub fn arrange(&mut self, timeline: &Timeline, columns: &ColumnSet) {
        let filter = self.row_filter(timeline, columns);
        self.rows.arrange(timeline, columns, filter);
    }

    /// All that decides which rows are listed.
    pub fn row_filter(&self, timeline: &Timeline, columns: &ColumnSet) -> Filter {
        Filter {
            text: self.filter.text().to_owned(),
            searches_commands: self.searches_commands,
            user: self.user.clone(),
            min_cpu: self.min_cpu(timeline, columns),
            idle: self.lists_idle(columns),
            nests: self.nests,
        }
    }

    /// The CPU percentage under which rows are hidden. Unless the user decided, nearly idle tasks
    /// are hidden while they are sorted by a ratio.
    pub fn min_cpu(&self, timeline: &Timeline, columns: &ColumnSet) -> Option<f64> {
        match self.chosen_min_cpu {
            Some(percent) if percent > 0.0 => return Some(percent),
            Some(_) => return None,
            None => {}
        }
        // A function's ratio is absent unless it has enough samples.
        if self.by().is_topology() || self.by() == By::Function || timeline.shows_totals {
            return None;
        }
        let sorted_by = &columns.all()[columns.sort_column(self.by())?];
        sorted_by.is_ratio().then_some(NEARLY_IDLE)
    }

    pub fn toggle_min_cpu(&mut self, timeline: &Timeline, columns: &ColumnSet) {
        let is_hiding = self.min_cpu(timeline, columns).is_some();
        self.chosen_min_cpu = Some(if is_hiding { 0.0 } else { NEARLY_IDLE });
    }

    /// Changes the grouping. The selection starts afresh, unless the grouping is the same.
    pub fn regroup(&mut self, grouping: Grouping) {
        if grouping != self.rows.grouping {
            self.rows = RowList::new(grouping);
        }
    }

    /// Shows all rows of a kind, however far the user had drilled down.
    pub fn show_all(&mut self, by: By) {
        self.outer.clear();
        self.regroup(Grouping {
            by,
            within: None,
            sample_filter: None,
            ..self.rows.grouping.clone()
        });
    }

    /// Lists the tasks that make up a row, if it has any. `name` is what the user calls the row.
    pub fn drill_down(&mut self, key: &RowKey, name: String) {
        if let Some(grouping) = self.rows.grouping.drill_down(key) {
            self.enter(grouping, name);
        }
    }

    /// Lists the functions in which a row runs, or with none those of the whole table.
    pub fn show_functions(&mut self, row: Option<(&RowKey, &Identity)>) {
        if self.by() == By::Function {
            return;
        }
        let row = row.filter(|(key, _)| !key.is_special());
        let name = match row.map(|(_, identity)| (identity, identity.task())) {
            Some((identity, Some((_, tid)))) => format!("{} {tid}", identity.label()),
            Some((identity, None)) => identity.name().into(),
            None => "all tasks".to_owned(),
        };
        self.enter(
            self.rows.grouping.functions_of(row.map(|(key, _)| key)),
            name,
        );
    }

    fn enter(&mut self, grouping: Grouping, row_name: String) {
        self.outer.push(OuterTable {
            rows: std::mem::replace(&mut self.rows, RowList::new(grouping)),
            filter: std::mem::take(&mut self.filter),
            row_name,
        });
    }

    /// Lists the threads of a row's process.
    pub fn focus(&mut self, identity: &Identity) -> Result<(), &'static str> {
        let process = identity
            .process()
            .ok_or("only a process or thread can be focused on")?;
        let key = RowKey::Process((&**process).into());
        if self.rows.grouping.within.as_ref() != Some(&key) {
            self.drill_down(&key, format!("{} {}", process.label(), process.pid));
        }
        Ok(())
    }

    /// Undoes one step: the filter, or else a drill-down, the choice of a user, or the selection.
    pub fn go_back(&mut self) {
        if !self.filter.text().is_empty() {
            self.filter = InputLine::default();
        } else if let Some(outer) = self.outer.pop() {
            (self.rows, self.filter) = (outer.rows, outer.filter);
        } else if self.user.is_some() {
            self.user = None;
        } else {
            self.rows.return_to_top();
        }
    }

    /// Goes back to the outermost table, with no row remembered.
    pub fn reset(&mut self) {
        // Its functions are still wanted, though not those of a task that is gone.
        let shows_functions = self.by() == By::Function;
        self.rows = RowList::new(self.outermost().clone());
        self.outer.clear();
        if shows_functions {
            self.show_functions(None);
        }
    }
}
