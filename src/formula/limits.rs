//! The limits on a formula, which both parsers enforce.

use super::diagnostic::{Diagnostic, TextSpan, boundary};

/// The longest formula, in bytes.
pub(crate) const MAX_LENGTH: usize = 64 * 1024;

/// How deep parentheses, calls and signs may nest. It bounds every recursion over a tree.
pub(super) const MAX_DEPTH: usize = 128;

pub(super) fn check_length(text: &str) -> Result<(), Diagnostic> {
    if text.len() <= MAX_LENGTH {
        return Ok(());
    }
    let message = format!(
        "the formula is longer than {} KiB; split it into several metrics",
        MAX_LENGTH / 1024
    );
    let excess = boundary(text, MAX_LENGTH)..text.len();
    Err(Diagnostic::error(excess, message))
}

pub(super) fn too_deep(span: TextSpan) -> Diagnostic {
    let message =
        format!("the formula nests more than {MAX_DEPTH} levels deep; make a part of it a metric");
    Diagnostic::error(span, message)
}
