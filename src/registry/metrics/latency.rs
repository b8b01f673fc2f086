//! Retire latencies in Intel's formulas, written `EVENT:R`.
//!
//! Only sampling measures one, so the mean in Intel's tables takes its place. Where they have
//! none, a formula that bounds the latency by a fixed cost takes that cost, as Intel's own do.

use crate::formula::{Expr, FormulaFunction, Operator};

/// What Linux's table for Granite Rapids has, in a few products, for the other factor's latency.
const LATENCY_OF_FACTOR: &str = "PEBS";

/// The event of `EVENT:R` or `PMU/EVENT/R`.
pub(super) fn event_of(name: &str) -> Option<&str> {
    match name.strip_suffix("/R") {
        Some(with_pmu) => Some(with_pmu.split_once('/')?.1),
        None => name.strip_suffix(":R"),
    }
}

/// Replaces the latencies that can be replaced, and says whether there were any.
pub(super) fn replace(expr: &mut Expr, mean: &dyn Fn(&str) -> Option<f64>) -> bool {
    if let Some(replacement) = replacement(expr, mean) {
        *expr = replacement;
        replace(expr, mean);
        return true;
    }
    name_latency_of_factor(expr);
    let mut any = false;
    for operand in expr.operands_mut() {
        any |= replace(operand, mean);
    }
    any
}

fn replacement(expr: &Expr, mean: &dyn Fn(&str) -> Option<f64>) -> Option<Expr> {
    match expr {
        Expr::Call(FormulaFunction::Min, arguments) => match &arguments[..] {
            [latency, cost] | [cost, latency] if lacks_mean(latency, mean) => Some(cost.clone()),
            _ => None,
        },
        Expr::Call(FormulaFunction::If, arguments) => {
            let [condition, known, unknown] = &arguments[..] else {
                return None;
            };
            match mean(tested_latency(condition)?) {
                Some(_) => Some(known.clone()),
                None => Some(unknown.clone()),
            }
        }
        _ => mean(latency_in(expr)?).map(Expr::Number),
    }
}

fn lacks_mean(expr: &Expr, mean: &dyn Fn(&str) -> Option<f64>) -> bool {
    latency_in(expr).is_some_and(|event| mean(event).is_none())
}

/// The event whose latency an expression is.
fn latency_in(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Name { name, .. } => event_of(name),
        _ => None,
    }
}

/// The event of `EVENT:R >= 0`, by which intel/perfmon asks whether the latency is known.
fn tested_latency(condition: &Expr) -> Option<&str> {
    match condition {
        Expr::Chain(latency, rest)
            if rest[..] == [(Operator::GreaterOrEqual, Expr::Number(0.0))] =>
        {
            latency_in(latency)
        }
        _ => None,
    }
}

/// Turns `EVENT * PEBS` into `EVENT * EVENT:R`.
fn name_latency_of_factor(expr: &mut Expr) {
    if let Expr::Chain(first, rest) = expr
        && let Expr::Name { name: event, .. } = &**first
        && let Some((Operator::Multiply, Expr::Name { name, .. })) = rest.first_mut()
        && name == LATENCY_OF_FACTOR
    {
        *name = format!("{event}:R");
    }
}
