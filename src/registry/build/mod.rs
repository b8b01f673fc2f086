//! Follows a name through definitions down to events, and makes a `Quantity` of it.

mod core_types;
mod vendor;

use std::{cell::Cell, sync::Arc};

use rustc_hash::FxHashMap;

use super::{
    Event, Input, Kind, Mode, Quantity, Registry, Unit,
    definitions::{Body, Definition},
    lookup::{Meaning, Refusal, Scope},
    quantity::{Operand, Operation, Recipe, Reserved, Step},
};
use crate::formula::{self, Diagnostic, Expr, Names, Program};

/// How deep metrics may name metrics.
const DEEPEST: usize = 64;
const MOST_INPUTS: usize = 512;
const MOST_STEPS: usize = 4096;

pub(super) struct Builder<'a> {
    registry: &'a Registry,
    /// A definition that is being checked, which hides any other of its name.
    draft: Option<&'a Definition>,
    inputs: Vec<Input>,
    steps: Vec<Step>,
    done: FxHashMap<(String, Scope), Operand>,
    /// The definitions that are being followed, outermost first.
    path: Vec<String>,
    /// The first formula that was parsed, in its canonical text.
    formula: Option<String>,
    /// Bytes of formulas that may still be parsed, where many builders share a limit.
    budget: Option<&'a Cell<usize>>,
}

impl<'a> Builder<'a> {
    pub fn new(registry: &'a Registry, draft: Option<&'a Definition>) -> Self {
        Self {
            registry,
            draft,
            inputs: Vec::new(),
            steps: Vec::new(),
            done: FxHashMap::default(),
            path: Vec::new(),
            formula: None,
            budget: None,
        }
    }

    pub fn with_budget(self, budget: &'a Cell<usize>) -> Self {
        Self {
            budget: Some(budget),
            ..self
        }
    }

    pub fn named(mut self, name: &str) -> Result<Quantity, Diagnostic> {
        let whole = 0..name.len();
        let (meaning, scope) = self.meaning(name, &Scope::default()).map_err(|refusal| {
            refusal
                .diagnostic(name, whole.clone())
                .suggesting(self.registry.suggestions(name))
        })?;
        let mut about = self.registry.describe(name, &meaning);
        if scope != Scope::default() {
            about.label = None;
        }
        let result = self.follow(name, meaning, &scope);
        let result = result.map_err(|fault| Diagnostic {
            span: whole,
            ..fault
        })?;
        Ok(self.finish(name, about, result))
    }

    /// Spans are in the definition's own text.
    pub fn defined(mut self, definition: &Definition) -> Result<Quantity, Diagnostic> {
        if self.draft.is_some() || definition.is_saved {
            self.path.push(definition.name.clone());
        }
        let result = self.body(definition, &Scope::default())?;
        Ok(self.finish(&definition.name, definition.clone(), result))
    }

    fn finish(self, name: &str, about: Definition, result: Operand) -> Quantity {
        let mut units = self
            .inputs
            .iter()
            .map(|input| Unit::from(&input.event.unit));
        let shared = units
            .next()
            .filter(|first| units.all(|unit| unit == *first));
        Quantity {
            name: name.to_owned(),
            label: about.label.unwrap_or_else(|| name.to_owned()),
            description: about.description,
            unit: about
                .unit
                .or(shared.filter(|_| about.kind == Kind::Event))
                .unwrap_or_default(),
            better: about.better,
            warn: about.warn,
            kind: about.kind,
            formula: self.formula,
            inputs: self.inputs,
            recipe: Arc::new(Recipe {
                steps: self.steps,
                result,
            }),
        }
    }

    fn meaning(&self, name: &str, scope: &Scope) -> Result<(Meaning<'a>, Scope), Refusal> {
        self.registry.meaning(name, scope, self.draft)
    }

    fn operand(&mut self, name: &str, scope: &Scope) -> Result<Operand, Diagnostic> {
        let key = (name.to_owned(), scope.clone());
        if let Some(operand) = self.done.get(&key) {
            return Ok(*operand);
        }
        let (meaning, inner) = self
            .meaning(name, scope)
            .map_err(|refusal| refusal.diagnostic(name, 0..0))?;
        let operand = self.follow(name, meaning, &inner)?;
        self.done.insert(key, operand);
        Ok(operand)
    }

    fn follow(
        &mut self,
        name: &str,
        meaning: Meaning<'_>,
        scope: &Scope,
    ) -> Result<Operand, Diagnostic> {
        match meaning {
            Meaning::Reserved(Reserved::BusySeconds) if scope.mode != Mode::Both => Err(fault(
                "busy_seconds is not kept apart for user and kernel mode",
            )),
            Meaning::Reserved(word) => Ok(Operand::Reserved(word)),
            Meaning::Event(event) => {
                let is_as_typed = self.path.is_empty() || scope.is_plain();
                let name = if is_as_typed { name } else { &event.key };
                self.input(name.to_owned(), event)
            }
            Meaning::Defined(definition) => {
                let known = self.inputs.len();
                let operand = self.inside(&definition.name, |this| this.body(definition, scope))?;
                // An event that the user has named goes by that name, not by its terms.
                let is_users = self.registry.definitions.contains_key(name) && scope.is_plain();
                if operand == Operand::Input(known) && is_users && definition.kind == Kind::Event {
                    self.inputs[known].name = name.to_owned();
                }
                Ok(operand)
            }
            Meaning::Vendor(metric) => {
                self.inside(&metric.name, |this| this.vendor_name(metric, scope))
            }
        }
    }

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
        if self.path.len() == DEEPEST {
            return Err(fault(format!(
                "metrics may name metrics {DEEPEST} levels deep at most"
            )));
        }
        self.path.push(name.to_owned());
        let outcome = work(self);
        self.path.pop();
        // A fault with a span is in this definition's own text; others have been placed already.
        outcome.map_err(|problem| match problem.span.is_empty() {
            true => problem,
            false => fault(format!("in {name}: {problem}")),
        })
    }

    fn body(&mut self, definition: &Definition, scope: &Scope) -> Result<Operand, Diagnostic> {
        let scope = &Scope {
            in_vendor_table: false,
            ..scope.clone()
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
            Body::Formula(text) if definition.kind == Kind::Event => self.count(text, scope),
            Body::Formula(text) => {
                let expr = formula::parse(text, self)?;
                self.expression(&expr, scope, definition.needs_kernel_mode)
            }
            Body::PerCpu => self.per_cpu(&definition.name, scope),
            Body::Native(names, calculation) => {
                let operands = names.iter().map(|name| self.operand(name, scope));
                let operands = operands.collect::<Result<_, _>>()?;
                self.step(Operation::Native(calculation.clone()), operands, false)
            }
        }
    }

    /// The text of a count: one name with no quotes, or a formula.
    fn count(&mut self, text: &str, scope: &Scope) -> Result<Operand, Diagnostic> {
        let name = text.trim();
        if self.registry.is_one_name(name) {
            let whole = 0..text.len();
            let (meaning, scope) = self.meaning(name, scope).map_err(|refusal| {
                refusal
                    .diagnostic(name, whole)
                    .suggesting(self.suggestions(name))
            })?;
            self.formula.get_or_insert_with(|| name.to_owned());
            return self.follow(name, meaning, &scope);
        }
        let expr = formula::parse(text, self)?;
        self.expression(&expr, scope, false)
    }

    fn expression(
        &mut self,
        expr: &Expr,
        scope: &Scope,
        needs_kernel_mode: bool,
    ) -> Result<Operand, Diagnostic> {
        self.formula.get_or_insert_with(|| expr.to_string());
        let is_outermost = self.steps.is_empty() && self.path.len() <= 1;
        let program = Program::compile(expr);
        let mut operands = Vec::new();
        for name in program.names() {
            operands.push(self.operand(name, scope).map_err(|mut problem| {
                let written = expr.names().find(|(other, _)| other == name);
                problem.span = written
                    .filter(|_| is_outermost)
                    .map_or(0..0, |(_, span)| span);
                problem
            })?);
        }
        match (expr, &operands[..]) {
            (Expr::Name { .. }, [only]) if !needs_kernel_mode => Ok(*only),
            _ => self.step(Operation::Formula(program), operands, needs_kernel_mode),
        }
    }

    fn step(
        &mut self,
        operation: Operation,
        operands: Vec<Operand>,
        needs_kernel_mode: bool,
    ) -> Result<Operand, Diagnostic> {
        if self.steps.len() == MOST_STEPS {
            return Err(fault(format!(
                "one column may use {MOST_STEPS} metrics at most"
            )));
        }
        self.steps.push(Step {
            operation,
            operands,
            needs_kernel_mode,
        });
        Ok(Operand::Step(self.steps.len() - 1))
    }

    fn input(&mut self, name: String, event: Arc<Event>) -> Result<Operand, Diagnostic> {
        if let Some(index) = self
            .inputs
            .iter()
            .position(|input| input.event.key == event.key)
        {
            return Ok(Operand::Input(index));
        }
        if self.inputs.len() == MOST_INPUTS {
            return Err(fault(format!(
                "one column may use {MOST_INPUTS} events at most"
            )));
        }
        self.inputs.push(Input { name, event });
        Ok(Operand::Input(self.inputs.len() - 1))
    }
}

/// A fault that the caller gives a place.
fn fault(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(0..0, message)
}

impl Names for Builder<'_> {
    fn knows(&self, name: &str) -> bool {
        self.meaning(name, &Scope::default()).is_ok()
    }

    fn suggestions(&self, name: &str) -> Vec<String> {
        self.registry.suggestions(name)
    }

    fn completes(&self, prefix: &str) -> bool {
        self.registry.completes(prefix)
    }

    fn objection(&self, name: &str) -> Option<String> {
        self.registry.objection(name)
    }
}
