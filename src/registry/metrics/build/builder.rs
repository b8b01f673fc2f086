//! The recursive walk from a name to its events.

use std::{cell::Cell, sync::Arc};

use rustc_hash::FxHashMap;

use crate::{
    formula::{self, Diagnostic, Expr, KnownNames, Program, ReservedWord, TextSpan},
    registry::{
        events::{
            encoding::Mode, error::NameError, event::Event, list::given_name, modifiers::Modifiers,
        },
        metrics::{
            definition::{Body, Definition},
            namespace::{Namespace, Resolved, diagnostic},
            quantity::{Input, Quantity},
            recipe::{Operand, Operation, Recipe, RecipeStep},
            unit::{Kind, Unit},
        },
    },
};

/// How deep metrics may name metrics.
const MAX_DEPTH: usize = 64;
const MAX_INPUTS: usize = 512;
const MAX_STEPS: usize = 4096;

/// Builds one `Quantity`. Each method adds the inputs and steps that its part needs, and returns
/// the operand that holds that part's value.
pub(crate) struct QuantityBuilder<'a> {
    pub(super) names: &'a Namespace,
    /// A definition that is being checked, which hides any other of its name.
    draft: Option<&'a Definition>,
    pub(super) inputs: Vec<Input>,
    pub(super) steps: Vec<RecipeStep>,
    /// The names that have been followed already.
    done: FxHashMap<(String, Modifiers), Operand>,
    /// The definitions that are being followed, outermost first.
    path: Vec<String>,
    /// The first formula that was parsed, in its canonical text.
    pub(super) formula: Option<String>,
    /// Bytes of formulas that may still be parsed, where many builders share a limit.
    budget: Option<&'a Cell<usize>>,
    /// Whether a misspelt name gets suggestions, which take a search of all names.
    suggests: bool,
}

impl<'a> QuantityBuilder<'a> {
    pub fn new(names: &'a Namespace, draft: Option<&'a Definition>) -> Self {
        Self {
            names,
            draft,
            inputs: Vec::new(),
            steps: Vec::new(),
            done: FxHashMap::default(),
            path: Vec::new(),
            formula: None,
            budget: None,
            suggests: true,
        }
    }

    pub fn with_budget(self, budget: &'a Cell<usize>) -> Self {
        Self {
            budget: Some(budget),
            ..self
        }
    }

    pub fn suggesting(self, suggests: bool) -> Self {
        Self { suggests, ..self }
    }

    /// The quantity of a name.
    pub fn named(mut self, name: &str) -> Result<Quantity, Diagnostic> {
        let whole = 0..name.len();
        let (resolved, modifiers) =
            self.resolve_typed(name, &Modifiers::default(), whole.clone())?;
        let mut about = self.names.describe(name, &resolved);
        // `ipc:u` must not have the heading of `ipc`.
        if modifiers != Modifiers::default() {
            about.label = None;
        }
        if let Some(given) = given_name(name) {
            about.label = Some(given.to_owned());
        }
        let result = self.follow(name, resolved, &modifiers);
        let result = result.map_err(|fault| Diagnostic {
            span: whole,
            ..fault
        })?;
        Ok(self.finish(name, about, result))
    }

    /// The quantity of a definition. Spans are in the definition's own text.
    pub fn defined(mut self, definition: &Definition) -> Result<Quantity, Diagnostic> {
        if self.draft.is_some() || definition.is_saved {
            self.path.push(definition.name.clone());
        }
        let result = self.body(definition, &Modifiers::default())?;
        Ok(self.finish(&definition.name, definition.clone(), result))
    }

    fn finish(self, name: &str, about: Definition, result: Operand) -> Quantity {
        let unit = match (about.unit, about.kind) {
            (Some(unit), _) => unit,
            (None, Kind::Event) => shared_unit(&self.inputs),
            (None, Kind::Metric) => Unit::None,
        };
        Quantity {
            name: name.to_owned(),
            label: about.label.unwrap_or_else(|| name.to_owned()),
            description: about.description,
            unit,
            better: about.better,
            warn: about.warn,
            kind: about.kind,
            formula: self.formula,
            inputs: self.inputs,
            grouped_with: Vec::new(),
            recipe: Arc::new(Recipe {
                steps: self.steps,
                result,
            }),
        }
    }

    pub(super) fn resolve(
        &self,
        name: &str,
        modifiers: &Modifiers,
    ) -> Result<(Resolved<'a>, Modifiers), NameError> {
        self.names.resolve(name, modifiers, self.draft)
    }

    /// Like `resolve`, for a name that stands alone at `span`. A fault comes with suggestions.
    fn resolve_typed(
        &self,
        name: &str,
        modifiers: &Modifiers,
        span: TextSpan,
    ) -> Result<(Resolved<'a>, Modifiers), Diagnostic> {
        self.resolve(name, modifiers)
            .map_err(|error| diagnostic(&error, name, span).suggesting(self.suggestions(name)))
    }

    /// The value of a name in a formula.
    pub(super) fn operand(
        &mut self,
        name: &str,
        modifiers: &Modifiers,
    ) -> Result<Operand, Diagnostic> {
        let key = (name.to_owned(), modifiers.clone());
        if let Some(operand) = self.done.get(&key) {
            return Ok(*operand);
        }
        let (resolved, inner) = self
            .resolve(name, modifiers)
            .map_err(|error| diagnostic(&error, name, 0..0))?;
        let operand = self.follow(name, resolved, &inner)?;
        self.done.insert(key, operand);
        Ok(operand)
    }

    /// The value of a name that has been resolved.
    fn follow(
        &mut self,
        name: &str,
        resolved: Resolved<'_>,
        modifiers: &Modifiers,
    ) -> Result<Operand, Diagnostic> {
        match resolved {
            Resolved::Reserved(ReservedWord::BusySeconds) if modifiers.mode != Mode::Both => Err(
                fault("busy_seconds is not kept apart for user and kernel mode"),
            ),
            Resolved::Reserved(word) => Ok(Operand::Reserved(word)),
            Resolved::Event(event) => {
                let is_as_typed = self.path.is_empty() || modifiers.change_nothing();
                let name = if is_as_typed { name } else { &event.key };
                self.input(name.to_owned(), event)
            }
            Resolved::Defined(definition) => {
                let known = self.inputs.len();
                let operand =
                    self.inside(&definition.name, |this| this.body(definition, modifiers))?;
                // An event that the user has named goes by that name, not by its terms.
                let is_users = self.names.users().contains_key(name) && modifiers.change_nothing();
                if operand == Operand::Input(known) && is_users && definition.kind == Kind::Event {
                    self.inputs[known].name = name.to_owned();
                }
                Ok(operand)
            }
            Resolved::VendorMetric(metric) => {
                self.inside(&metric.name, |this| this.vendor_name(metric, modifiers))
            }
        }
    }

    /// Does `work` with `name` on the path, unless that would be a circle or too deep.
    fn inside(
        &mut self,
        name: &str,
        work: impl FnOnce(&mut Self) -> Result<Operand, Diagnostic>,
    ) -> Result<Operand, Diagnostic> {
        if let Some(start) = self.path.iter().position(|outer| outer == name) {
            let circle = self.path[start..].join(" -> ");
            return Err(fault(format!(
                "{name} is defined by way of itself: {circle} -> {name}"
            )));
        }
        if self.path.len() == MAX_DEPTH {
            return Err(fault(format!(
                "metrics may name metrics {MAX_DEPTH} levels deep at most"
            )));
        }
        self.path.push(name.to_owned());
        let outcome = work(self);
        self.path.pop();
        // A fault with a span is in this definition's own text; others have been placed already.
        match outcome {
            Err(inner) if !inner.span.is_empty() => Err(fault(format!("in {name}: {inner}"))),
            other => other,
        }
    }

    fn body(
        &mut self,
        definition: &Definition,
        modifiers: &Modifiers,
    ) -> Result<Operand, Diagnostic> {
        let modifiers = &Modifiers {
            in_vendor_table: false,
            ..modifiers.clone()
        };
        if let (Some(budget), Body::Formula(text)) = (self.budget, &definition.body) {
            budget.set(budget.get().saturating_sub(text.len()));
            if budget.get() == 0 {
                return Err(fault(
                    "not checked: the file's metrics repeat too much of each other; split it",
                ));
            }
        }
        match &definition.body {
            Body::Formula(text) if definition.kind == Kind::Event => self.count(text, modifiers),
            Body::Formula(text) => {
                let expr = formula::parse(text, self)?;
                self.expression(&expr, modifiers, definition.needs_kernel_mode)
            }
            Body::PerCpu => self.per_cpu(&definition.name, modifiers),
            Body::Native(names, calculation) => {
                let operands = names.iter().map(|name| self.operand(name, modifiers));
                let operands = operands.collect::<Result<_, _>>()?;
                self.step(Operation::Native(calculation.clone()), operands, false)
            }
        }
    }

    /// The value of a count's text, which is one name with no quotes, or a formula.
    pub(super) fn count(
        &mut self,
        text: &str,
        modifiers: &Modifiers,
    ) -> Result<Operand, Diagnostic> {
        let name = text.trim();
        if self.names.is_one_name(name) {
            let (resolved, modifiers) = self.resolve_typed(name, modifiers, 0..text.len())?;
            self.formula.get_or_insert_with(|| name.to_owned());
            return self.follow(name, resolved, &modifiers);
        }
        let expr = formula::parse(text, self)?;
        self.expression(&expr, modifiers, false)
    }

    pub(super) fn expression(
        &mut self,
        expr: &Expr,
        modifiers: &Modifiers,
        needs_kernel_mode: bool,
    ) -> Result<Operand, Diagnostic> {
        self.formula.get_or_insert_with(|| expr.to_string());
        let is_outermost = self.steps.is_empty() && self.path.len() <= 1;
        let program = Program::compile(expr);
        let mut operands = Vec::new();
        for name in program.names() {
            match self.operand(name, modifiers) {
                Ok(operand) => operands.push(operand),
                Err(fault) => {
                    // Only the outermost formula is the text that the user sees.
                    let span = match expr.names().find(|(written, _)| written == name) {
                        Some((_, span)) if is_outermost => span,
                        _ => 0..0,
                    };
                    return Err(Diagnostic { span, ..fault });
                }
            }
        }
        match (expr, &operands[..]) {
            (Expr::Name { .. }, [only]) if !needs_kernel_mode => Ok(*only),
            _ => self.step(Operation::Formula(program), operands, needs_kernel_mode),
        }
    }

    pub(super) fn step(
        &mut self,
        operation: Operation,
        operands: Vec<Operand>,
        needs_kernel_mode: bool,
    ) -> Result<Operand, Diagnostic> {
        if self.steps.len() == MAX_STEPS {
            return Err(fault(format!(
                "one column may use {MAX_STEPS} metrics at most"
            )));
        }
        self.steps.push(RecipeStep {
            operation,
            operands,
            needs_kernel_mode,
        });
        Ok(Operand::Step(self.steps.len() - 1))
    }

    /// The count of an event, which becomes an input unless it is one already.
    pub(super) fn input(&mut self, name: String, event: Arc<Event>) -> Result<Operand, Diagnostic> {
        if let Some(index) = self
            .inputs
            .iter()
            .position(|input| input.event.key == event.key)
        {
            return Ok(Operand::Input(index));
        }
        if self.inputs.len() == MAX_INPUTS {
            return Err(fault(format!(
                "one column may use {MAX_INPUTS} events at most"
            )));
        }
        self.inputs.push(Input { name, event });
        Ok(Operand::Input(self.inputs.len() - 1))
    }
}

/// The unit of all inputs, if they have the same.
fn shared_unit(inputs: &[Input]) -> Unit {
    match inputs {
        [first, rest @ ..]
            if rest
                .iter()
                .all(|input| input.event.unit == first.event.unit) =>
        {
            Unit::from(&first.event.unit)
        }
        _ => Unit::None,
    }
}

/// A fault with no span yet.
fn fault(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(0..0, message)
}

impl KnownNames for QuantityBuilder<'_> {
    fn knows(&self, name: &str) -> bool {
        self.resolve(name, &Modifiers::default()).is_ok()
    }

    fn suggestions(&self, name: &str) -> Vec<String> {
        if self.suggests {
            self.names.suggestions(name)
        } else {
            Vec::new()
        }
    }

    fn completes(&self, prefix: &str) -> bool {
        self.suggests && self.names.completes(prefix)
    }

    fn rejection_reason(&self, name: &str) -> Option<String> {
        self.names.rejection_reason(name)
    }
}
