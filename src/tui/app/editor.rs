//! The formula editor: checked at each keystroke, with completion and history.

use super::{App, Checked, Effect, Line, Names, Overlay, columns::around};
use crate::{
    formula::{self, Diagnostic, Severity, Span},
    plan,
    problem::Problem,
    registry::Quantity,
    source::CounterUse,
    tui::keymap::Action,
};

const MOST_CANDIDATES: usize = 32;
const MOST_REMEMBERED: usize = 100;

pub(crate) struct Editor {
    pub line: Line,
    /// The column that is being edited.
    pub replaces: Option<usize>,
    /// What the name being defined stands for now.
    pub redefines: Option<Quantity>,
    /// Spans are in the line.
    pub verdict: Result<Checked, Diagnostic>,
    /// Counters in use without the formula and with it.
    pub cost: Option<(CounterUse, CounterUse)>,
    pub candidates: Vec<Checked>,
    pub chosen: usize,
    /// What a candidate would replace.
    completes: Span,
    /// While stepping through earlier formulas: which one, and what had been typed before.
    recalled: Option<(usize, Line)>,
}

impl Editor {
    pub fn checked(&self) -> Option<&Checked> {
        self.verdict.as_ref().ok()
    }

    /// A mere preview must not turn the other columns into estimates.
    pub fn fits_counters(&self) -> bool {
        self.cost
            .is_none_or(|(before, after)| after.used <= after.available.max(before.used))
    }

    /// The fault, or else the warning that an input cannot be counted.
    pub fn diagnostic(&self) -> Option<Diagnostic> {
        let checked = match &self.verdict {
            Ok(checked) => checked,
            Err(fault) => return Some(fault.clone()),
        };
        let (text, problem) = (self.line.text(), checked.problem.as_ref()?);
        let start = formula::split_definition(text).1;
        let span = if let Problem::Needs { input, .. } = problem
            && let Some(at) = text[start..].find(input)
        {
            start + at..start + at + input.len()
        } else {
            start..text.trim_end().len()
        };
        Some(Diagnostic::warning(span, problem.to_string()))
    }

    pub fn edit(&mut self, names: &Names, columns: &[Quantity], change: impl FnOnce(&mut Line)) {
        change(&mut self.line);
        self.recalled = None;
        self.check(names, columns);
        self.find_candidates(names);
    }

    fn check(&mut self, names: &Names, columns: &[Quantity]) {
        let text = self.line.text();
        let (name, start) = formula::split_definition(text);
        let quantity = match name.map(formula::check_name) {
            Some(Err(why)) => Err(Diagnostic::error(
                0..text.find('=').unwrap_or(0),
                why.to_string(),
            )),
            Some(Ok(())) => {
                (names.registry.formula(name, &text[start..])).map_err(|why| why.shifted(start))
            }
            None => (names.registry.column(text)).or_else(|_| names.registry.formula(None, text)),
        };
        let edited = self.replaces.map(|at| columns[at].name.as_str());
        let other_name = name.filter(|name| Some(*name) != edited);
        self.redefines = other_name.and_then(|name| names.registry.quantity(name).ok());
        self.verdict = quantity.map(|quantity| names.checked(quantity));
        self.cost = self.checked().and_then(|checked| {
            let machine = names.registry.machine();
            let mut bundles: Vec<_> = columns.iter().map(Quantity::bundle).collect();
            let before = plan::counter_use(machine, &bundles)?;
            bundles.push(checked.quantity.bundle());
            Some((before, plan::counter_use(machine, &bundles)?))
        });
        self.candidates.clear();
    }

    /// Names that go on from the one at the cursor, or else the suggestions for a fault.
    fn find_candidates(&mut self, names: &Names) {
        let text = self.line.text();
        let start = formula::split_definition(text).1;
        let at_cursor = formula::name_at(text, self.line.cursor());
        self.completes = at_cursor.filter(|span| span.start >= start).unwrap_or(0..0);
        let typed = &text[self.completes.clone()];
        let is_known = names.check(typed).is_some();
        let fault = self.verdict.as_ref().err();
        let fault = fault.filter(|fault| !fault.suggestions.is_empty());
        let mut found = Vec::from_iter(is_known.then_some(typed).filter(|_| fault.is_none()));
        if !(typed.is_empty() || is_known && fault.is_some()) {
            let entries = names.registry.complete(typed, MOST_CANDIDATES).into_iter();
            found.extend(
                entries
                    .map(|entry| &*entry.name)
                    .filter(|name| *name != typed),
            );
        }
        if let Some(fault) = fault.filter(|_| found.is_empty()) {
            self.completes = fault.span.clone();
            found.extend(fault.suggestions.iter().map(String::as_str));
        }
        let checked = found.into_iter().filter_map(|name| names.check(name));
        self.candidates = checked.collect();
        self.candidates.sort_by_key(|candidate| {
            let name = &candidate.quantity.name;
            let length = name.strip_prefix(typed).map_or(usize::MAX, str::len);
            (length > 0, candidate.problem.is_some(), length)
        });
        self.chosen = 0;
    }

    fn complete(&mut self) {
        let text = self.line.text();
        let replacement = match (self.candidates.get(self.chosen), &self.verdict) {
            (Some(candidate), _) => {
                let name = &candidate.quantity.name;
                let before = text.get(..self.completes.start).unwrap_or_default();
                let quote = before.chars().next_back().filter(|c| "'`".contains(*c));
                let after = text.get(self.completes.end..).unwrap_or_default();
                let is_bare = |c: char| c.is_ascii_alphanumeric() || "_.:-".contains(c);
                match quote {
                    Some(quote) if after.starts_with(quote) => name.clone(),
                    Some(quote) => format!("{name}{quote}"),
                    None if name.chars().all(is_bare) => name.clone(),
                    None => format!("'{name}'"),
                }
            }
            (None, Err(fault)) if !fault.suggestions.is_empty() => {
                self.completes = fault.span.clone();
                fault.suggestions[0].clone()
            }
            _ => return,
        };
        self.line.replace(self.completes.clone(), &replacement);
    }

    fn recall(&mut self, formulas: &[String], earlier: bool) {
        let typed = || (formulas.len(), self.line.clone());
        let (at, typed) = self.recalled.take().unwrap_or_else(typed);
        let at = if earlier { at.max(1) - 1 } else { at + 1 };
        match formulas.get(at) {
            Some(formula) => (self.line, self.recalled) = (Line::new(formula), Some((at, typed))),
            None => self.line = typed,
        }
    }
}

impl App {
    pub(super) fn open_editor(&mut self, replaces: Option<usize>) {
        let text = replaces.map(|at| {
            let Quantity { name, formula, .. } = &self.columns[at];
            match formula {
                Some(formula) if formula != name && formula::check_name(name).is_ok() => {
                    let words: Vec<_> = formula.split_whitespace().collect();
                    format!("{name} = {}", words.join(" "))
                }
                _ => name.clone(),
            }
        });
        let mut editor = Editor {
            line: Line::new(text.unwrap_or_default()),
            replaces,
            redefines: None,
            verdict: Err(Diagnostic::hint(0..0, "")),
            cost: None,
            candidates: Vec::new(),
            chosen: 0,
            completes: 0..0,
            recalled: None,
        };
        editor.check(&self.names, &self.columns);
        self.return_to_table();
        self.overlay = Overlay::Editor(Box::new(editor));
    }

    pub(super) fn act_in_editor(&mut self, action: Action) {
        let Overlay::Editor(editor) = &mut self.overlay else {
            return;
        };
        match action {
            Action::Accept | Action::Save => self.accept_formula(action == Action::Save),
            Action::Back => {
                let text = editor.line.text().to_owned();
                self.remember_formula(text);
                self.overlay = Overlay::None;
            }
            Action::Complete => {
                editor.complete();
                editor.check(&self.names, &self.columns);
            }
            Action::Up | Action::Down if editor.candidates.len() > 1 => {
                let step = if action == Action::Up { -1 } else { 1 };
                editor.chosen = around(editor.chosen, step, editor.candidates.len());
            }
            Action::Up | Action::Down => {
                editor.recall(&self.formulas, action == Action::Up);
                editor.check(&self.names, &self.columns);
            }
            _ => {}
        }
    }

    fn accept_formula(&mut self, save: bool) {
        let Overlay::Editor(editor) = &mut self.overlay else {
            return;
        };
        let (text, replaces) = (editor.line.text().to_owned(), editor.replaces);
        let mut quantity = match &mut editor.verdict {
            Ok(checked) => checked.quantity.clone(),
            Err(fault) => return fault.severity = Severity::Error,
        };
        let is_edited = |at: usize| {
            let words = |column: &Quantity| {
                let words = column
                    .formula
                    .iter()
                    .flat_map(|text| text.split_whitespace());
                words.collect::<String>()
            };
            self.columns[at].name != quantity.name || words(&self.columns[at]) != words(&quantity)
        };
        let is_unchanged = replaces.is_some_and(|at| !is_edited(at));
        match formula::split_definition(&text) {
            (None, _) if save => {
                return self.complain("a formula needs a name to be saved: NAME = FORMULA");
            }
            (None, _) => {}
            // A definition would cost a built-in metric its heading and its unit.
            (Some(_), _) if is_unchanged && !save => {
                return self.overlay = Overlay::None;
            }
            (Some(name), _) if is_unchanged && !self.names.registry.is_defined_by_user(name) => {
                self.overlay = Overlay::None;
                return self.say(format!("{name} is built in, and needs no saving"));
            }
            (Some(name), start) => {
                match self.names.registry.define(name, &text[start..]) {
                    Ok(defined) => quantity = defined,
                    Err(fault) => return self.complain(fault.to_string()),
                }
                if let Err(fault) = self.resolve_columns() {
                    self.complain(fault);
                }
                self.effects.extend(save.then(|| Effect::SaveMetric {
                    name: name.to_owned(),
                    formula: text[start..].to_owned(),
                }));
            }
        }
        self.put_column(quantity, replaces);
        self.remember_formula(text);
        self.overlay = Overlay::None;
    }

    pub(super) fn remember_formula(&mut self, text: String) {
        if !text.trim().is_empty() {
            self.formulas.retain(|known| *known != text);
            self.formulas.push(text);
            let surplus = self.formulas.len().saturating_sub(MOST_REMEMBERED);
            self.formulas.drain(..surplus);
        }
    }
}
