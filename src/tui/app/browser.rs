//! The Events tab: a search through every name.

use ratatui::layout::Rect;

use super::{App, Checked, Cursor, Line, Names, Traces};
use crate::{
    model::RowKey,
    registry::Entry,
    tui::{keymap::Action, layout::BrowserLayout},
};

/// So many of the best matches are tried, to put those that can be counted first. Trying all of
/// a vendor's thousands would be felt at each key.
const MOST_RANKED: usize = 400;

#[derive(Default)]
pub(crate) struct Browser {
    pub query: Line,
    pub is_searching: bool,
    pub cursor: Cursor,
    /// Indices into the registry's entries; none when the search has to be made again.
    matches: Option<Vec<usize>>,
    /// Whether each entry that was tried can be counted.
    available: Vec<Option<bool>>,
    /// One for each line on screen. None stands for a name that does not resolve.
    pub visible: Vec<(usize, Option<Checked>)>,
    pub traces: Option<Traces>,
}

impl Browser {
    pub fn edit(&mut self, change: impl FnOnce(&mut Line)) {
        let before = self.query.text().to_owned();
        change(&mut self.query);
        if self.query.text() != before {
            (self.matches, self.cursor.at) = (None, 0);
        }
    }

    /// After a definition, which changes the entries.
    pub fn forget(&mut self) {
        (self.matches, self.traces) = (None, None);
        self.available.clear();
        self.visible.clear();
    }

    pub fn len(&self) -> usize {
        self.matches.as_ref().map_or(0, Vec::len)
    }

    pub fn highlighted(&self) -> Option<&Checked> {
        let line = self.cursor.at.checked_sub(self.cursor.visible().start)?;
        self.visible.get(line)?.1.as_ref()
    }

    fn search(&mut self, names: &Names) -> Vec<usize> {
        let entries = names.registry.entries();
        self.available.resize(entries.len(), None);
        let found = names.registry.search(self.query.text());
        let offset = |entry: &Entry| std::ptr::from_ref(entry).addr() - entries.as_ptr().addr();
        let index = |entry| offset(entry) / size_of::<Entry>();
        let mut matches: Vec<_> = found.into_iter().map(index).collect();
        let mut rank = 0;
        matches.sort_by_cached_key(|at| {
            rank += 1;
            let name = &entries[*at].name;
            let try_it = || names.check(name).and_then(Checked::available).is_some();
            let is_exact = name.eq_ignore_ascii_case(self.query.text().trim());
            let is_lacking =
                rank <= MOST_RANKED && !*self.available[*at].get_or_insert_with(try_it);
            (!is_exact, is_lacking)
        });
        matches
    }

    fn fit(&mut self, names: &Names, lines: usize) {
        let matches = self.matches.take().unwrap_or_else(|| self.search(names));
        self.cursor.fit(matches.len(), lines);
        let mut earlier = std::mem::take(&mut self.visible);
        for at in &matches[self.cursor.visible()] {
            let known = earlier.iter().position(|(known, _)| known == at);
            self.visible.push(known.map_or_else(
                || (*at, names.check(&names.registry.entries()[*at].name)),
                |line| earlier.swap_remove(line),
            ));
        }
        self.matches = Some(matches);
    }
}

impl App {
    pub(super) fn settle_browser(&mut self, body: Rect) {
        let lines = BrowserLayout::of(body).list.height;
        self.browser.fit(&self.names, lines.into());
        for warning in self.names.registry.table_warnings().to_vec() {
            self.warn(warning);
        }
        let fresh = || Traces::new(self.totals.grouping.clone(), RowKey::TOTAL);
        let mut traces = self.browser.traces.take().unwrap_or_else(fresh);
        traces.update(&self.timeline, self.preview(), body.width / 2);
        self.browser.traces = Some(traces);
    }

    /// Says whether it took the action.
    pub(super) fn act_in_browser(&mut self, action: Action) -> bool {
        let browser = &mut self.browser;
        match action {
            Action::Filter => browser.is_searching = true,
            Action::Back if browser.is_searching || !browser.query.text().is_empty() => {
                browser.edit(|query| *query = Line::default());
                browser.is_searching = false;
            }
            Action::Complete => self.shift_tab(1),
            Action::Open | Action::Accept => match browser.highlighted().cloned() {
                Some(Checked {
                    problem: Some(problem),
                    ..
                }) => self.complain(problem.to_string()),
                Some(Checked { quantity, .. }) => {
                    browser.edit(|query| *query = Line::default());
                    browser.is_searching = false;
                    self.say(format!("added {}", quantity.name));
                    self.put_column(quantity, None);
                    self.return_to_table();
                }
                None => {}
            },
            _ => return browser.cursor.act(action),
        }
        true
    }
}
