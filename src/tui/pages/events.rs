//! The Events tab: a search through every name, and all about the highlighted one.

use ratatui::{
    layout::{Constraint, Layout, Rect},
    style::Style,
};
use rustc_hash::FxHashMap;

use super::page::{HELP_AND_QUIT, Page, Placement, Response};
use crate::{
    model::{Grouping, RowKey},
    registry::Quantity,
    report::{encoding, number},
    tui::{
        canvas::{Canvas, cut_bottom, cut_left, cut_top, inside, padded, width},
        keymap::{Action, KeyMode},
        state::{
            CatalogueLine, CheckedQuantity, Click, Cursor, InputLine, LookupAnswer, LookupQuery,
            RowSeries, ScreenState, Typed,
        },
        widgets::{
            Scale, area_chart, cell, footer::Hint, input, levels, name_line, phrase, sparkline,
            tabs,
        },
    },
};

/// On a page at least this wide, the highlighted entry stands beside the list, and not under it.
const MIN_WIDTH_FOR_SIDE_BY_SIDE: u16 = 130;

/// The browser of events and metrics.
pub(in crate::tui) struct EventsPage {
    query: InputLine,
    /// Whether keys go to the query.
    is_searching: bool,
    cursor: Cursor,
    /// The matches as indices into the catalogue, unless the search has yet to be made.
    matches: Option<Vec<usize>>,
    catalogue_size: usize,
    /// The entries that are on screen, by their indices.
    entries: FxHashMap<usize, CatalogueLine>,
    /// The timeline's epoch for which the indices hold. Defining a metric starts a new one.
    epoch: u64,
    /// The total's past in the highlighted entry.
    series: RowSeries,
}

/// The parts of the page, inside its frame.
struct EventsLayout {
    query: Rect,
    list: Rect,
    /// The description of the highlighted entry, with its frame.
    entry: Rect,
}

impl EventsLayout {
    fn new(area: Rect) -> Self {
        let inner = inside(area);
        let rest = Constraint::Fill(1);
        let halves = if inner.width >= MIN_WIDTH_FOR_SIDE_BY_SIDE {
            Layout::horizontal([rest, Constraint::Length(area.width * 3 / 8)])
        } else {
            Layout::vertical([rest, Constraint::Length((area.height / 2).min(12))])
        };
        let [search, entry] = halves.areas(inner);
        let [query, list] = Layout::vertical([Constraint::Length(1), rest]).areas(search);
        Self { query, list, entry }
    }
}

impl EventsPage {
    /// `grouping` is one whose total the page shows.
    pub fn new(grouping: Grouping) -> Self {
        Self {
            query: InputLine::default(),
            is_searching: false,
            cursor: Cursor::default(),
            matches: None,
            catalogue_size: 0,
            entries: FxHashMap::default(),
            epoch: 0,
            series: RowSeries::new(grouping, RowKey::TOTAL),
        }
    }

    /// Keeps the query, but gives the keys their usual meanings again.
    pub fn stop_typing(&mut self) {
        self.is_searching = false;
    }

    /// The entry at a position among the matches, if it is on screen.
    fn entry(&self, position: usize) -> Option<&CatalogueLine> {
        self.entries.get(self.matches.as_ref()?.get(position)?)
    }

    fn highlighted(&self) -> Option<&CheckedQuantity> {
        self.entry(self.cursor.at)?.checked.as_ref()
    }

    fn set_query(&mut self, query: InputLine) {
        if query.text() != self.query.text() {
            self.matches = None;
            self.cursor.at = 0;
        }
        self.query = query;
    }

    fn clear_search(&mut self) {
        self.set_query(InputLine::default());
        self.stop_typing();
    }

    fn add_highlighted(&mut self, state: &mut ScreenState) {
        let Some(CheckedQuantity { quantity, problem }) = self.highlighted().cloned() else {
            return;
        };
        if let Some(problem) = problem {
            return state.show_error(problem.to_string());
        }
        self.clear_search();
        state.show_message(format!("added {}", quantity.name));
        state.columns.put(quantity, None);
        state.return_to_table();
    }

    fn draw_query(&self, canvas: &mut Canvas, area: Rect) {
        let theme = canvas.theme;
        let mut area = padded(area);
        canvas
            .line(cut_left(&mut area, 8), 0)
            .text("search:", theme.accent);
        if self.is_searching {
            input::draw(&self.query, canvas, area);
        } else if self.query.text().is_empty() {
            canvas.line(area, 0).dim("type a name or a few words");
        } else {
            canvas.line(area, 0).plain(self.query.text());
        }
    }

    fn draw_list(&self, canvas: &mut Canvas, area: Rect) {
        let theme = canvas.theme;
        let name_width = (area.width * 3 / 8).min(40);
        for (position, line) in self.cursor.visible().zip(area.rows()) {
            let Some(entry) = self.entry(position) else {
                continue;
            };
            let mut pen = canvas.line(padded(line), 0);
            if let Some(checked) = &entry.checked {
                name_line::write(&mut pen, checked, name_width);
            } else {
                pen.dim(&entry.name);
            }
            canvas.zones.push((line, Click::Line(position)));
            if position == self.cursor.at {
                canvas.highlight(line, theme.selected);
            }
        }
    }

    /// Draws all about an entry: whether it counts, its description, formula and encodings.
    fn draw_entry(&self, checked: &CheckedQuantity, canvas: &mut Canvas, area: Rect) {
        let (theme, quantity) = (canvas.theme, &checked.quantity);
        let mut inner = padded(canvas.frame(area, &quantity.name));
        let kind = quantity.kind.as_str();
        canvas
            .top_edge(area)
            .leave(width(kind) + 2)
            .label(kind, theme.dim);
        let is_roomy = inner.height >= 16;
        let mut paragraphs = Vec::new();
        if let Some(problem) = &checked.problem {
            paragraphs.push((format!("Not available: {problem}"), theme.warning));
        } else {
            let lines = if is_roomy { 7 } else { 1 };
            self.draw_total(quantity, canvas, cut_bottom(&mut inner, lines));
        }
        if !quantity.description.is_empty() {
            paragraphs.push((quantity.description.clone(), Style::new()));
        }
        if let Some(formula) = phrase::formula_of_metric(quantity) {
            paragraphs.push((formula, theme.heading));
        }
        for (text, style) in paragraphs {
            canvas.paragraph(&mut inner, &text, style);
            cut_top(&mut inner, is_roomy.into());
        }
        for input in &quantity.inputs {
            if input.event.missing_reason().is_none() {
                let text = format!("{}: {}", input.name, encoding::summary(&input.event));
                canvas.paragraph(&mut inner, &text, theme.dim);
            }
        }
    }

    /// Draws the total's latest value with its past: a sparkline in one line, and a chart in more.
    fn draw_total(&self, quantity: &Quantity, canvas: &mut Canvas, mut area: Rect) {
        let theme = canvas.theme;
        let values = self.series.of(quantity);
        let levels = levels(values);
        let scale = Scale::of(&levels);
        let mut pen = canvas.line(cut_top(&mut area, 1), 0);
        pen.dim(&format!("total {} ", number::heading(quantity, false)));
        match values.last() {
            Some(value) if !levels.is_empty() => {
                pen.text(&cell::marked(*value, quantity), theme.heading)
            }
            _ => pen.dim("not counted yet"),
        };
        if area.height == 0 {
            sparkline(pen.skip(2), &levels, area.width, scale);
        } else {
            area_chart(canvas, area, &levels, scale.rounded(), 2);
        }
    }
}

impl Page for EventsPage {
    fn placement(&self) -> Placement {
        Placement::Body
    }

    fn key_mode(&self) -> KeyMode {
        if self.is_searching {
            KeyMode::Typing
        } else {
            KeyMode::Table
        }
    }

    fn hints(&self, _: &ScreenState) -> Vec<Hint> {
        if self.is_searching {
            return vec![(Action::Accept, "add as a column"), (Action::Back, "clear")];
        }
        let mut hints = vec![
            (Action::Filter, "search"),
            (Action::Open, "add as a column"),
            (Action::Back, "back"),
        ];
        hints.extend(HELP_AND_QUIT);
        hints
    }

    fn act(&mut self, action: Action, state: &mut ScreenState) -> Response {
        match action {
            Action::Filter => self.is_searching = true,
            Action::Back if self.is_searching || !self.query.text().is_empty() => {
                self.clear_search()
            }
            // Tab has nothing to complete here, and so keeps its usual meaning.
            Action::Complete => return Response::ShiftTab(1),
            Action::Open | Action::Accept => self.add_highlighted(state),
            _ => return Response::done_if(self.cursor.act(action)),
        }
        Response::Done
    }

    fn settle(&mut self, state: &mut ScreenState, area: Rect) {
        if self.epoch != state.timeline.epoch() {
            self.epoch = state.timeline.epoch();
            self.matches = None;
            self.entries.clear();
        }
        let Some(matches) = &self.matches else {
            return state.ask(LookupQuery::Search(self.query.text().to_owned()));
        };
        self.cursor
            .fit(matches.len(), EventsLayout::new(area).list.height.into());
        let on_screen = &matches[self.cursor.visible()];
        self.entries.retain(|index, _| on_screen.contains(index));
        let mut unknown = on_screen.to_vec();
        unknown.retain(|index| !self.entries.contains_key(index));
        if !unknown.is_empty() {
            return state.ask(LookupQuery::Entries(unknown));
        }
        let previewed = self.preview().cloned();
        self.series
            .update(&state.timeline, &previewed, area.width / 2);
    }

    fn draw(&self, state: &ScreenState, canvas: &mut Canvas, area: Rect) {
        let theme = canvas.theme;
        tabs::draw_frame(state, canvas, area);
        let layout = EventsLayout::new(area);
        self.draw_query(canvas, layout.query);
        self.draw_list(canvas, layout.list);
        let matches = self.matches.as_ref().map_or(0, Vec::len);
        if matches == 0 {
            let advice = "Nothing matches. --event-dir and pmtop import add a vendor's events.";
            canvas.paragraph(&mut padded(layout.list), advice, theme.dim);
        }
        let count = format!("{matches} of {} names", self.catalogue_size);
        canvas
            .bottom_edge(area)
            .leave(width(&count) + 2)
            .label(&count, theme.dim);
        if let Some(checked) = self.highlighted() {
            self.draw_entry(checked, canvas, layout.entry);
        }
    }

    fn click(&mut self, position: usize, _: &mut ScreenState) {
        self.cursor.at = position;
    }

    fn start_typing(&mut self) {
        self.is_searching = true;
    }

    fn edit(&mut self, typed: Typed<'_>, _: &mut ScreenState) -> Result<(), String> {
        if self.is_searching {
            let mut query = self.query.clone();
            query.edit(typed)?;
            self.set_query(query);
        }
        Ok(())
    }

    fn answer(&mut self, answer: &LookupAnswer, state: &mut ScreenState) -> Response {
        match answer {
            LookupAnswer::Search {
                matches,
                catalogue_size,
                warnings,
            } => {
                self.matches = Some(matches.clone());
                self.catalogue_size = *catalogue_size;
                for warning in warnings {
                    state.warn(warning.clone());
                }
            }
            LookupAnswer::Entries(entries) => self.entries.extend(entries.iter().cloned()),
            _ => return Response::Ignored,
        }
        Response::Done
    }

    fn preview(&self) -> Option<&Quantity> {
        self.highlighted()?.available()
    }
}
