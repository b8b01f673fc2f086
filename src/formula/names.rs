//! Which words are names, and whether a hyphen joins a name or subtracts.

use std::borrow::Cow;

use super::{Diagnostic, Function, Severity, Span, diagnostic::shortened};

/// Names that every formula knows. Whoever evaluates it supplies their values.
pub(crate) const RESERVED: [&str; 5] = [
    "seconds",
    "busy_seconds",
    "cpus",
    "cache_line_bytes",
    "calls",
];

/// Longer words get no suggestions, whose cost grows faster than their length.
const LONGEST_TYPO: usize = 128;

/// The events and metrics that a formula may use.
pub(crate) trait Names {
    fn knows(&self, name: &str) -> bool;

    /// Known names that resemble an unknown one, best first.
    fn suggestions(&self, name: &str) -> Vec<String>;

    /// Whether a known name starts with `prefix`, so that the user may still be typing it.
    fn completes(&self, prefix: &str) -> bool {
        let suggestions = self.suggestions(prefix);
        suggestions.iter().any(|name| name.starts_with(prefix))
    }

    /// Why a name is not known, where more can be said than that: an unreadable tracefs, say.
    fn objection(&self, _name: &str) -> Option<String> {
        None
    }
}

pub(super) fn starts_name(character: char) -> bool {
    character.is_alphabetic() || character == '_'
}

pub(super) fn continues_name(character: char) -> bool {
    starts_name(character) || character.is_ascii_digit() || matches!(character, '.' | ':')
}

/// `name` as it must be written to mean only itself.
pub(super) fn quoted(name: &str) -> Cow<'_, str> {
    if name.starts_with(starts_name) && name.chars().all(continues_name) {
        Cow::Borrowed(name)
    } else if name.contains('\'') {
        Cow::Owned(format!("`{name}`"))
    } else {
        Cow::Owned(format!("'{name}'"))
    }
}

/// What an unquoted run of name characters and hyphens means.
pub(super) enum Reading {
    Name,
    Subtraction,
}

/// Looks up the names in one text.
#[derive(Clone, Copy)]
pub(super) struct Lookup<'a> {
    pub text: &'a str,
    pub names: &'a dyn Names,
}

impl Lookup<'_> {
    pub fn knows(&self, name: &str) -> bool {
        RESERVED.contains(&name) || self.names.knows(name)
    }

    fn is_operand(&self, piece: &str) -> bool {
        if piece.starts_with(starts_name) {
            self.knows(piece)
        } else {
            piece.parse::<f64>().is_ok()
        }
    }

    pub fn read(&self, span: Span) -> Result<Reading, Diagnostic> {
        let run = &self.text[span.clone()];
        let pieces = pieces(run);
        let subtracts = pieces.len() > 1 && pieces.iter().all(|piece| self.is_operand(piece));
        match (self.knows(run), subtracts) {
            (true, false) => Ok(Reading::Name),
            (false, true) => Ok(Reading::Subtraction),
            (true, true) => {
                let message = format!("{} is both a name and a subtraction", shortened(run));
                let ways = vec![quoted(run).into_owned(), pieces.join(" - ")];
                Err(Diagnostic::error(span, message).suggesting(ways))
            }
            (false, false) => Err(self
                .needs_quotes(span.start)
                .or_else(|| self.needs_spaces(span.clone(), &pieces))
                .unwrap_or_else(|| self.unknown(run, span))),
        }
    }

    /// Finds `msr/tsc/` and its like, whose slashes would divide.
    fn needs_quotes(&self, start: usize) -> Option<Diagnostic> {
        let rest = &self.text[start..];
        let word = &rest[..rest.find(char::is_whitespace).unwrap_or(rest.len())];
        let ends = word.match_indices(['/', ')', ',', '*', '+']);
        let ends = ends.flat_map(|(at, _)| [at, at + 1]).chain([word.len()]);
        let candidates = ends.take(32).map(|end| &word[..end]);
        let name = candidates
            .filter(|name| name.contains('/') && self.knows(name))
            .last()?;
        let message = "a name with a slash needs quotes";
        Some(
            Diagnostic::error(start..start + name.len(), message)
                .suggesting(vec![quoted(name).into_owned()]),
        )
    }

    /// Finds `page-faults-minor-faults`, which is a subtraction of hyphenated names.
    fn needs_spaces(&self, span: Span, pieces: &[&str]) -> Option<Diagnostic> {
        let run = &self.text[span.clone()];
        if run.len() > LONGEST_TYPO {
            return None;
        }
        // spaced[n] is a way to write the first n pieces.
        let mut spaced: Vec<Option<Vec<String>>> = vec![Some(Vec::new())];
        for end in 1..=pieces.len() {
            let way = (0..end).find_map(|start| {
                let before = spaced[start].as_deref()?;
                let operand = pieces[start..end].join("-");
                self.is_operand(&operand)
                    .then(|| [before, &[operand]].concat())
            });
            spaced.push(way);
        }
        let operands = spaced.pop()??;
        let message = format!("{run} is no name, and to subtract it needs spaces");
        Some(Diagnostic::error(span, message).suggesting(vec![operands.join(" - ")]))
    }

    pub fn unknown(&self, name: &str, span: Span) -> Diagnostic {
        if name.len() > LONGEST_TYPO {
            return Diagnostic::unknown_name(span, name);
        }
        let mut problem = if let Some(function) = Function::named(name) {
            Diagnostic::error(
                span,
                format!("{name} is a function: write {}", function.usage()),
            )
        } else if let Some(objection) = self.names.objection(name) {
            Diagnostic::error(span, objection)
        } else {
            Diagnostic::unknown_name(span, name)
        };
        problem.suggestions = similar(name, RESERVED);
        problem.suggestions.extend(self.names.suggestions(name));
        problem.suggestions.dedup();
        problem.suggestions.truncate(3);
        if self.is_being_typed(&problem.span) {
            problem.severity = Severity::Hint;
        }
        problem
    }

    fn is_being_typed(&self, span: &Span) -> bool {
        let typed = &self.text[span.start..];
        let mut words = RESERVED
            .into_iter()
            .chain(Function::NAMED.map(|(name, _)| name));
        matches!(&self.text[span.end..], "" | "-")
            && (words.any(|word| word.starts_with(typed)) || self.names.completes(typed))
    }
}

/// The parts of a run between its hyphens; the sign in `1e-6` belongs to the number.
pub(super) fn pieces(run: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    let mut start = 0;
    for (at, _) in run.match_indices('-') {
        let mantissa = run[start..at].strip_suffix(['e', 'E']).unwrap_or("");
        let is_sign = !mantissa.starts_with(starts_name) && mantissa.parse::<f64>().is_ok();
        if !is_sign {
            pieces.push(&run[start..at]);
            start = at + 1;
        }
    }
    pieces.push(&run[start..]);
    pieces
}

/// Those of `words` that `typo` may be a slip for.
pub(super) fn similar<'a>(typo: &str, words: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    if typo.len() > LONGEST_TYPO {
        return Vec::new();
    }
    let typo = typo.to_lowercase();
    let is_close = |word: &&str| strsim::osa_distance(&typo, word) <= word.len().div_ceil(4);
    words.into_iter().filter(is_close).map(Into::into).collect()
}
