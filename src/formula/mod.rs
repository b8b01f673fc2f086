//! The formula language: text to a tree, with spans for every fault, and a tree to a value.

mod diagnostic;
mod editing;
mod expr;
mod lexer;
mod names;
mod parser;
mod perf;
mod program;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub(crate) use self::{
    diagnostic::{Diagnostic, Severity},
    editing::{check_name, name_at, split_definition},
    expr::{Expr, Function, Operator},
    names::{Names, RESERVED},
    parser::{parse, parse_condition},
    perf::{PerfFacts, parse_perf},
    program::Program,
};

/// Bytes of the text as it was typed.
pub(crate) type Span = Range<usize>;

/// The longest formula, in bytes.
pub(crate) const MAX_LENGTH: usize = 64 * 1024;

/// How deep parentheses, calls and signs may nest. It bounds every recursion over a tree.
const MAX_DEPTH: usize = 128;
