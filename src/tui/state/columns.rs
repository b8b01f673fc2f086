//! The columns on screen, and which of them the rows are sorted by.

use crate::{
    model::{By, Sort, SortBy, suits_functions},
    problem::Problem,
    registry::Quantity,
    report::number::heading,
    session::{RECORDED_VIEW, SCREEN_VIEW},
};

const MAX_REMEMBERED_FORMULAS: usize = 100;
/// The views whose rows have a bar of time spent.
const VIEWS_WITH_TIME_SPENT: [&str; 3] = [SCREEN_VIEW, "waits", RECORDED_VIEW];

/// The table's columns, with the sort order and the horizontal scroll, which refer to them.
pub(crate) struct ColumnSet {
    /// There is always at least one.
    quantities: Vec<Quantity>,
    /// How often `quantities` has changed.
    revision: u64,
    /// The package's power, which is counted for the totals whatever the columns are.
    pub power: Option<Quantity>,
    /// The events of the bars of time spent. A recording may have none.
    pub time_spent: Vec<Quantity>,
    /// The name of the view that the columns started from.
    pub view: Option<String>,
    /// Why some of the view's columns were left out.
    pub missing: Vec<Problem>,
    task_sort: Sort,
    topology_sort: Sort,
    /// The index of the first column on screen.
    pub first_shown: usize,
    /// The index of a column that the table has yet to scroll to.
    pub scroll_to: Option<usize>,
    /// The formulas that were typed or removed so far, the latest last.
    formulas: Vec<String>,
}

impl ColumnSet {
    pub fn new(quantities: Vec<Quantity>) -> Self {
        Self {
            quantities,
            revision: 0,
            power: None,
            time_spent: Vec::new(),
            view: None,
            missing: Vec::new(),
            task_sort: Sort::usual(By::Process),
            topology_sort: Sort::usual(By::Cpu),
            first_shown: 0,
            scroll_to: None,
            formulas: Vec::new(),
        }
    }

    pub fn all(&self) -> &[Quantity] {
        &self.quantities
    }

    pub fn shows_time_spent(&self) -> bool {
        let view = self.view.as_deref().unwrap_or_default();
        !self.time_spent.is_empty() && VIEWS_WITH_TIME_SPENT.contains(&view)
    }

    /// What is counted although it is no column.
    pub fn hidden(&self) -> impl Iterator<Item = &Quantity> {
        let time_spent = self.time_spent.iter().filter(|_| self.shows_time_spent());
        self.power.iter().chain(time_spent)
    }

    /// A number that changes whenever the columns do.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// The order of rows of this kind. Tasks share one order, and parts of the machine another.
    pub fn sort(&self, by: By) -> Sort {
        if by.is_topology() {
            return self.topology_sort;
        }
        match self.task_sort.by {
            SortBy::Column(at) if self.is_hidden_from(by, at) => {
                Sort::natural(self.first_column(by).map_or(SortBy::Name, SortBy::Column))
            }
            _ => self.task_sort,
        }
    }

    /// The index of the first column that a table of this kind has.
    pub fn first_column(&self, by: By) -> Option<usize> {
        (0..self.quantities.len()).find(|at| !self.is_hidden_from(by, *at))
    }

    /// Whether a table of this kind leaves a column out.
    pub fn is_hidden_from(&self, by: By, at: usize) -> bool {
        by == By::Function
            && self
                .quantities
                .get(at)
                .is_some_and(|it| !suits_functions(it))
    }

    /// All that rows of this kind can be sorted by, from left to right, each with its heading.
    pub fn orders(&self, by: By) -> Vec<(String, SortBy)> {
        let mut orders = Vec::new();
        for shown in by.kind().on_screen {
            if let Some(order) = by.sort_key(shown.field) {
                orders.push((shown.field.heading().to_owned(), order));
            }
        }
        for (at, quantity) in self.quantities.iter().enumerate() {
            if !self.is_hidden_from(by, at) {
                orders.push((heading(quantity, false).into_owned(), SortBy::Column(at)));
            }
        }
        orders
    }

    pub fn set_sort(&mut self, by: By, sort: Sort) {
        if by.is_topology() {
            self.topology_sort = sort;
        } else {
            self.task_sort = sort;
        }
        self.scroll_to = self.sort_column(by);
    }

    /// Brings the sort column into sight, or the first one if rows are sorted by a field.
    pub fn scroll_to_sort(&mut self, by: By) {
        self.scroll_to = Some(self.sort_column(by).unwrap_or(0));
    }

    pub fn invert_sort(&mut self, by: By) {
        let mut sort = self.sort(by);
        sort.ascending = !sort.ascending;
        self.set_sort(by, sort);
    }

    /// The index of the column that rows of this kind are sorted by, unless it is a field.
    pub fn sort_column(&self, by: By) -> Option<usize> {
        match self.sort(by).by {
            SortBy::Column(at) if at < self.quantities.len() => Some(at),
            SortBy::Column(_) | SortBy::Id | SortBy::Name | SortBy::User => None,
        }
    }

    /// Replaces the columns. Each sort order stays with its column, or else goes to the first.
    pub fn set(&mut self, quantities: Vec<Quantity>) {
        for sort in [&mut self.task_sort, &mut self.topology_sort] {
            if let SortBy::Column(at) = sort.by {
                let name = self.quantities.get(at).map(|column| &column.name);
                match quantities.iter().position(|it| Some(&it.name) == name) {
                    Some(kept) => sort.by = SortBy::Column(kept),
                    None => {
                        *sort = Sort::natural(SortBy::Column(0));
                        self.scroll_to = Some(0);
                    }
                }
            }
        }
        self.quantities = quantities;
        self.revision += 1;
    }

    /// Puts a quantity in place of column `replaced`, or of one with its name, or else at the end.
    pub fn put(&mut self, quantity: Quantity, replaced: Option<usize>) {
        let name = quantity.name.clone();
        let same_name = self.quantities.iter().position(|it| it.name == name);
        // In place first, so that a sort by the replaced column follows the new name.
        match replaced.or(same_name) {
            Some(at) => self.quantities[at] = quantity,
            None => self.quantities.push(quantity),
        }
        let mut quantities = self.quantities.clone();
        if let (Some(replaced), Some(doubled)) = (replaced, same_name)
            && replaced != doubled
        {
            quantities.remove(doubled);
        }
        self.scroll_to = quantities.iter().position(|it| it.name == name);
        self.set(quantities);
    }

    /// Fails if there is only one column, which therefore cannot be removed.
    pub fn check_removal(&self) -> Result<(), &'static str> {
        if self.quantities.len() == 1 {
            return Err("the last column stays; add another first");
        }
        Ok(())
    }

    /// Removes a column and returns its name. An unnamed formula can be recalled in the editor.
    pub fn remove(&mut self, at: usize) -> Result<String, &'static str> {
        self.check_removal()?;
        let mut quantities = self.quantities.clone();
        let removed = quantities.remove(at);
        self.set(quantities);
        if removed.formula.as_ref() == Some(&removed.name) {
            self.remember_formula(&removed.name);
        }
        Ok(removed.name)
    }

    /// The formulas that the editor can recall, the latest last.
    pub fn formulas(&self) -> &[String] {
        &self.formulas
    }

    pub fn remember_formula(&mut self, text: &str) {
        if text.trim().is_empty() {
            return;
        }
        self.formulas.retain(|known| known != text);
        self.formulas.push(text.to_owned());
        if self.formulas.len() > MAX_REMEMBERED_FORMULAS {
            self.formulas.remove(0);
        }
    }
}
