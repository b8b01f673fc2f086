//! What is wrong with a formula, and where.

use std::{fmt, ops::Range};

use unicode_width::UnicodeWidthStr;

use crate::text::printable;

/// A range of bytes in the text as it was typed.
pub(crate) type TextSpan = Range<usize>;

/// How many characters of a long formula are shown on each side of a fault, and of the fault.
const EXCERPT_CHARS: usize = 48;

/// How serious a diagnostic is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Severity {
    Error,
    /// The text is unfinished: typing on could make it right.
    Hint,
    /// The formula is right, but will have no value here.
    Warning,
}

/// A message about one place in a formula.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Diagnostic {
    pub span: TextSpan,
    pub severity: Severity,
    /// What is wrong. It may quote the user's text, so it needs `printable` before a terminal sees
    /// it.
    pub message: String,
    /// Replacements for the span, best first.
    pub suggestions: Vec<String>,
    /// The span is a name that nothing defines, and no more is known of it.
    pub is_unknown_name: bool,
}

impl Diagnostic {
    fn new(severity: Severity, span: TextSpan, message: impl Into<String>) -> Self {
        Self {
            span,
            severity,
            message: message.into(),
            suggestions: Vec::new(),
            is_unknown_name: false,
        }
    }

    pub fn error(span: TextSpan, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, span, message)
    }

    pub fn unknown_name(span: TextSpan, name: &str) -> Self {
        let message = format!("unknown event or metric {}", shortened(name));
        Self {
            is_unknown_name: true,
            ..Self::error(span, message)
        }
    }

    pub fn hint(span: TextSpan, message: impl Into<String>) -> Self {
        Self::new(Severity::Hint, span, message)
    }

    pub fn warning(span: TextSpan, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, span, message)
    }

    pub fn suggesting(mut self, suggestions: Vec<String>) -> Self {
        self.suggestions = suggestions;
        self
    }

    /// The same diagnostic, for a formula that starts `offset` bytes into a longer text.
    pub fn shifted(mut self, offset: usize) -> Self {
        self.span = self.span.start + offset..self.span.end + offset;
        self
    }

    /// Three printable lines: the message, the formula, and carets under the fault.
    pub fn render(&self, text: &str) -> String {
        let start = boundary(text, self.span.start);
        let end = boundary(text, self.span.end).max(start);
        let lead = match text[..start].char_indices().nth_back(EXCERPT_CHARS) {
            Some((at, _)) => format!("...{}", &text[at..start]),
            None => text[..start].to_owned(),
        };
        let [lead, fault, rest] = [lead, shortened(&text[start..end]), shortened(&text[end..])]
            .map(|part| printable(&part.replace(['\t', '\n', '\r'], " ")).into_owned());
        let indent = " ".repeat(lead.width());
        let carets = "^".repeat(fault.width().max(1));
        format!("{self}\n  {lead}{fault}{rest}\n  {indent}{carets}")
    }
}

/// The message and its suggestions, on one printable line.
impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&printable(&self.message))?;
        if self.suggestions.is_empty() {
            return Ok(());
        }
        let suggestions = self.suggestions.join(" or ");
        write!(out, "; did you mean {}?", printable(&suggestions))
    }
}

/// `text`, cut short if it is too long to quote in a message.
pub(super) fn shortened(text: &str) -> String {
    match text.char_indices().nth(EXCERPT_CHARS + 16) {
        Some((at, _)) => format!("{}...", &text[..at]),
        None => text.to_owned(),
    }
}

/// The start of the character that holds the byte `at`.
pub(super) fn boundary(text: &str, at: usize) -> usize {
    (0..=at.min(text.len()))
        .rfind(|at| text.is_char_boundary(*at))
        .unwrap_or(0)
}
