//! The formula language: from text to a tree, with a span for every fault, and from a tree to a
//! value.
//!
//! `parser` reads pmtop's own formulas and `perf` those of vendors' tables. Both give an `Expr`,
//! which `program` compiles for evaluation.

mod diagnostic;
mod editing;
mod expr;
mod lexer;
mod limits;
mod lookup;
mod names;
mod parser;
mod perf;
mod program;
mod reserved;
#[cfg(test)]
mod tests;

pub(crate) use self::{
    diagnostic::{Diagnostic, Severity, TextSpan},
    editing::{BadName, check_name, name_at, split_definition},
    expr::{Expr, FormulaFunction, Operator},
    limits::MAX_LENGTH,
    lookup::KnownNames,
    parser::{parse, parse_condition},
    perf::{PerfFacts, parse_perf},
    program::Program,
    reserved::ReservedWord,
};
