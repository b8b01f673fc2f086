//! The formula editor: checked at each keystroke, with completion and history.

use ratatui::{layout::Rect, style::Style};

use super::page::{Page, Placement, Response};
use crate::{
    formula::{self, Diagnostic, Severity},
    model::is_rate,
    problem::Problem,
    registry::{Presentation, Quantity},
    tui::{
        canvas::{Canvas, Pen, cut_top, padded, width},
        keymap::{Action, KeyMode},
        state::{
            Completions, Effect, FormulaCheck, InputLine, LookupAnswer, LookupQuery, Redefined,
            ScreenState, Typed, wrapping_step,
        },
        theme::Theme,
        widgets::{cell, footer::Hint, input, name_line, phrase},
    },
    value::Absence,
};

const EXAMPLE: &str = "NAME = FORMULA, as in  faults-per-switch = page-faults / context-switches";
const EXAMPLE_OF_KEYS: &str = "It can go on with  ; label = TEXT; unit = WORD; better = lower";

/// The dialogue that adds a column from a formula, or edits one.
pub(super) struct EditorPage {
    line: InputLine,
    /// The index of the column that is being edited.
    replaces: Option<usize>,
    /// The latest answer about the line.
    check: FormulaCheck,
    /// The index of the highlighted completion.
    chosen: usize,
    /// While stepping through earlier formulas: the index of one, and what had been typed before.
    recalled: Option<(usize, InputLine)>,
    /// Whether the metric that is being defined is then to be saved.
    saves: bool,
}

impl EditorPage {
    /// Starts an empty formula, or the one of column `replaces`.
    pub fn open(replaces: Option<usize>, state: &mut ScreenState) -> Self {
        let text = replaces.map(|at| definition(&state.columns.all()[at]));
        let editor = Self {
            line: InputLine::new(text.unwrap_or_default()),
            replaces,
            check: FormulaCheck {
                verdict: Err(Diagnostic::hint(0..0, "")),
                redefines: None,
                is_users_own: false,
                cost: None,
                completions: Completions::default(),
            },
            chosen: 0,
            recalled: None,
            saves: false,
        };
        editor.ask(None, state);
        state.return_to_table();
        editor
    }

    /// Asks for the line to be checked, and for completions at an offset if one is given.
    fn ask(&self, complete_at: Option<usize>, state: &mut ScreenState) {
        let text = self.line.text().to_owned();
        state.ask(LookupQuery::Formula {
            text,
            complete_at,
            replaces: self.replaces,
        });
    }

    /// Whether counting the formula leaves the other columns as exact as they are.
    fn fits_counters(&self) -> bool {
        self.check
            .cost
            .is_none_or(|(before, after)| after.used <= after.available.max(before.used))
    }

    /// The fault, or else the warning that an input cannot be counted.
    fn diagnostic(&self) -> Option<Diagnostic> {
        let problem = match &self.check.verdict {
            Ok(checked) => checked.problem.as_ref()?,
            Err(fault) => return Some(fault.clone()),
        };
        let text = self.line.text();
        let (_, start) = formula::split_definition(text);
        let span = if let Problem::Needs { input, .. } = problem
            && let Some(at) = text[start..].find(input)
        {
            start + at..start + at + input.len()
        } else {
            start..text.trim_end().len()
        };
        Some(Diagnostic::warning(span, problem.to_string()))
    }

    /// Inserts the highlighted completion, or else the first suggestion for the fault.
    fn complete(&mut self) {
        let Completions { span, candidates } = &self.check.completions;
        if let Some(candidate) = candidates.get(self.chosen) {
            let text = self.line.text();
            let before = text.get(..span.start).unwrap_or_default();
            let after = text.get(span.end..).unwrap_or_default();
            let name = quoted_between(before, &candidate.quantity.name, after);
            self.line.replace(span.clone(), &name);
        } else if let Err(fault) = &self.check.verdict
            && let Some(suggestion) = fault.suggestions.first()
        {
            self.line.replace(fault.span.clone(), suggestion);
        }
    }

    /// Steps through earlier formulas. Past the latest comes what had been typed.
    fn recall(&mut self, formulas: &[String], step: isize) {
        let (at, typed) = self
            .recalled
            .take()
            .unwrap_or_else(|| (formulas.len(), self.line.clone()));
        let at = at.saturating_add_signed(step);
        if let Some(formula) = formulas.get(at) {
            self.line = InputLine::new(formula);
            self.recalled = Some((at, typed));
        } else {
            self.line = typed;
        }
    }

    fn accept(&mut self, saves: bool, state: &mut ScreenState) -> Response {
        let quantity = match &mut self.check.verdict {
            Ok(checked) => checked.quantity.clone(),
            Err(fault) => {
                fault.severity = Severity::Error;
                return Response::Done;
            }
        };
        let (text, mut presentation) = Presentation::split(self.line.text()).unwrap_or_default();
        let (Some(name), start) = formula::split_definition(text) else {
            if saves {
                state.show_error("a formula needs a name to be saved: NAME = FORMULA");
                return Response::Done;
            }
            return self.put_column(quantity, state);
        };
        let edited = self.replaces.map(|at| &state.columns.all()[at]);
        // Defining it again would cost a built-in metric its heading and its unit.
        if let Some(column) = edited.filter(|column| has_same_definition(column, &quantity)) {
            if presentation != Presentation::default() {
                presentation = presentation.or_of(column);
            } else if !saves {
                return Response::Close;
            } else if !self.check.is_users_own {
                state.show_message(format!("{name} is built in, and needs no saving"));
                return Response::Close;
            }
        }
        self.saves = saves;
        state.ask(LookupQuery::Define {
            name: name.to_owned(),
            formula: text[start..].to_owned(),
            presentation,
        });
        Response::Done
    }

    /// Shows the metric that has just been defined, and has it saved if that was asked for.
    fn finish_definition(
        &self,
        quantity: &Quantity,
        redefined: &Redefined,
        state: &mut ScreenState,
    ) -> Response {
        state.redefine_columns(redefined.columns.clone());
        if let Some(fault) = &redefined.fault {
            state.show_error(fault);
        }
        let (text, _) = Presentation::split(self.line.text()).unwrap_or_default();
        if self.saves
            && let (Some(name), start) = formula::split_definition(text)
        {
            state.request(Effect::SaveMetric {
                name: name.to_owned(),
                formula: text[start..].to_owned(),
            });
        }
        self.put_column(quantity.clone(), state)
    }

    fn put_column(&self, quantity: Quantity, state: &mut ScreenState) -> Response {
        state.columns.put(quantity, self.replaces);
        state.columns.remember_formula(self.line.text());
        Response::Close
    }

    fn title(&self) -> String {
        match &self.check.redefines {
            Some(Quantity {
                name,
                formula: Some(formula),
                ..
            }) => format!("replaces {name} {}", phrase::formula(formula)),
            Some(Quantity { name, .. }) => format!("replaces {name}"),
            None if self.replaces.is_some() => "edit column".to_owned(),
            None => "new metric".to_owned(),
        }
    }

    /// Draws carets under a diagnostic's span, and its message beside them if it fits, or else
    /// below. `first` is the offset of the line's first byte on screen.
    fn draw_diagnostic(
        &self,
        diagnostic: &Diagnostic,
        first: usize,
        canvas: &mut Canvas,
        area: &mut Rect,
    ) {
        let style = match diagnostic.severity {
            Severity::Error => canvas.theme.error,
            Severity::Warning => canvas.theme.warning,
            Severity::Hint => canvas.theme.dim,
        };
        let (text, span) = (self.line.text(), &diagnostic.span);
        let start = text.get(first..span.start).map_or(0, width);
        let end = text.get(first..span.end).map_or(0, width);
        let has_completions = !self.check.completions.candidates.is_empty();
        let message = if diagnostic.severity == Severity::Hint && has_completions {
            "Tab completes".to_owned()
        } else {
            diagnostic.to_string()
        };
        let line = cut_top(area, 1);
        let mut pen = canvas.line(line, 0);
        if span.end < first {
            pen.symbol('←', style);
        } else if start >= line.width {
            pen.leave(1).symbol('→', style);
        } else {
            pen.skip(start)
                .repeat('^', end.saturating_sub(start).max(1), style);
        }
        if width(&message) < pen.room() || area.height == 0 {
            pen.skip(1).text(&message, style);
        } else {
            canvas.paragraph(area, &message, style);
        }
    }

    /// Draws the formula's value for the selected row, and its cost in counters.
    fn draw_preview(
        &self,
        quantity: &Quantity,
        state: &ScreenState,
        canvas: &mut Canvas,
        area: &mut Rect,
    ) {
        let theme = canvas.theme;
        let mut pen = canvas.line(cut_top(area, 1), 0);
        self.write_value(pen.text("= ", theme.good), quantity, state);
        let (cost, style) = self.cost(theme);
        pen.skip(2).leave(width(&cost)).text(&cost, style);
        if self.grows_with_the_tick(quantity) {
            let hint = "An event is its count over a tick; rate(EVENT) is its count a second.";
            canvas.line(cut_top(area, 1), 0).dim(hint);
        }
    }

    fn write_value(&self, pen: &mut Pen, quantity: &Quantity, state: &ScreenState) {
        let Some(table) = state.counts() else {
            return;
        };
        let row = state.table.rows.selected().unwrap_or(&table.total);
        let value = table.value(row, quantity);
        if value.absence() != Some(Absence::NotCounted) {
            let is_rate = is_rate(quantity) && !table.cumulative;
            pen.text(&cell::marked(value, quantity), pen.theme.heading)
                .dim(if is_rate { " a second for " } else { " for " })
                .plain(&row.identity.name());
        } else if self.fits_counters() {
            pen.dim("not counted yet");
        } else {
            pen.dim("not counted until it is added");
        }
    }

    fn cost(&self, theme: &Theme) -> (String, Style) {
        match self.check.cost {
            Some((before, after)) if after.used > before.used => {
                let more = after.used - before.used;
                let cost = format!(
                    "+{more} makes {} of {} counters",
                    after.used, after.available
                );
                if after.used > after.available {
                    (format!("{cost}: estimates"), theme.warning)
                } else {
                    (cost, Style::new())
                }
            }
            _ => ("needs no further counter".to_owned(), theme.dim),
        }
    }

    /// Whether the formula seems to use one event's count where its rate is meant.
    fn grows_with_the_tick(&self, quantity: &Quantity) -> bool {
        let [input] = &quantity.inputs[..] else {
            return false;
        };
        let text = self.line.text();
        !is_rate(quantity)
            && text.contains(&input.name)
            && !text.contains("rate")
            && !text.contains("seconds")
    }

    fn draw_completions(&self, canvas: &mut Canvas, area: Rect) {
        let candidates = &self.check.completions.candidates;
        let widest = candidates.iter().map(|it| width(&it.quantity.name)).max();
        let name_width = widest.unwrap_or(0).min(area.width / 2);
        let scrolled = (self.chosen + 1).saturating_sub(area.height.into());
        for ((at, candidate), line) in candidates
            .iter()
            .enumerate()
            .skip(scrolled)
            .zip(area.rows())
        {
            name_line::write(&mut canvas.line(line, 0), candidate, name_width);
            if at == self.chosen {
                canvas.highlight(line, canvas.theme.selected);
            }
        }
    }
}

impl Page for EditorPage {
    fn placement(&self) -> Placement {
        Placement::Below
    }

    fn key_mode(&self) -> KeyMode {
        KeyMode::Typing
    }

    fn hints(&self, _: &ScreenState) -> Vec<Hint> {
        let has_choice = self.check.completions.candidates.len() > 1;
        vec![
            (
                Action::Accept,
                if self.replaces.is_some() {
                    "apply"
                } else {
                    "add"
                },
            ),
            (Action::Save, "save too"),
            (Action::Up, if has_choice { "choose" } else { "history" }),
            (Action::Complete, "complete"),
            (Action::Back, "cancel"),
        ]
    }

    fn act(&mut self, action: Action, state: &mut ScreenState) -> Response {
        match action {
            Action::Accept | Action::Save => return self.accept(action == Action::Save, state),
            Action::Back => {
                state.columns.remember_formula(self.line.text());
                return Response::Close;
            }
            Action::Complete => {
                self.complete();
                self.ask(None, state);
            }
            Action::Up | Action::Down => {
                let step = if action == Action::Up { -1 } else { 1 };
                let candidates = self.check.completions.candidates.len();
                if candidates > 1 {
                    self.chosen = wrapping_step(self.chosen, step, candidates);
                } else {
                    self.recall(state.columns.formulas(), step);
                    self.ask(None, state);
                }
            }
            _ => return Response::Ignored,
        }
        Response::Done
    }

    fn settle(&mut self, _: &mut ScreenState, _: Rect) {}

    fn draw(&self, state: &ScreenState, canvas: &mut Canvas, area: Rect) {
        let mut inner = padded(canvas.frame(area, self.title().trim_end()));
        let first = input::draw(&self.line, canvas, cut_top(&mut inner, 1));
        if self.line.text().trim().is_empty() {
            canvas.line(inner, 0).dim(EXAMPLE);
            canvas.line(inner, 1).dim(EXAMPLE_OF_KEYS);
        } else if let Some(diagnostic) = self.diagnostic() {
            self.draw_diagnostic(&diagnostic, first, canvas, &mut inner);
        } else if let Ok(checked) = &self.check.verdict {
            self.draw_preview(&checked.quantity, state, canvas, &mut inner);
        }
        self.draw_completions(canvas, inner);
    }

    /// The arrow keys recall earlier formulas, which the wheel must not do.
    fn scrolls_with_wheel(&self) -> bool {
        false
    }

    fn edit(&mut self, typed: Typed<'_>, state: &mut ScreenState) -> Result<(), String> {
        self.line.edit(typed)?;
        self.recalled = None;
        self.ask(Some(self.line.cursor()), state);
        Ok(())
    }

    fn answer(&mut self, answer: &LookupAnswer, state: &mut ScreenState) -> Response {
        match answer {
            LookupAnswer::Formula(check) => {
                self.check = FormulaCheck::clone(check);
                self.chosen = 0;
            }
            LookupAnswer::Define(Ok((quantity, redefined))) => {
                return self.finish_definition(quantity, redefined, state);
            }
            LookupAnswer::Define(Err(fault)) => state.show_error(fault),
            _ => return Response::Ignored,
        }
        Response::Done
    }

    /// A formula that would turn the other columns into estimates is not counted until it is added.
    fn preview(&self) -> Option<&Quantity> {
        if !self.fits_counters() {
            return None;
        }
        self.check.verdict.as_ref().ok()?.available()
    }
}

/// A column as the editor shows it: `NAME = FORMULA` on one line, or else its name.
fn definition(column: &Quantity) -> String {
    let name = &column.name;
    match &column.formula {
        Some(formula) if formula != name && formula::check_name(name).is_ok() => {
            let words: Vec<_> = formula.split_whitespace().collect();
            format!("{name} = {}", words.join(" "))
        }
        _ => name.clone(),
    }
}

/// Whether two quantities have the same name, and formulas that differ in spaces at most.
fn has_same_definition(a: &Quantity, b: &Quantity) -> bool {
    let [first, second] = [a, b].map(|it| {
        it.formula
            .as_deref()
            .unwrap_or("")
            .replace(char::is_whitespace, "")
    });
    a.name == b.name && first == second
}

/// A name with the quotes that it needs between these two parts of a formula.
fn quoted_between(before: &str, name: &str, after: &str) -> String {
    match before.chars().next_back() {
        Some(quote @ ('\'' | '`')) if after.starts_with(quote) => name.to_owned(),
        Some(quote @ ('\'' | '`')) => format!("{name}{quote}"),
        _ => phrase::quoted_if_needed(name),
    }
}
