//! Which words are names, and whether a hyphen joins a name or subtracts.

use super::{
    diagnostic::{Diagnostic, Severity, TextSpan, shortened},
    expr::FormulaFunction,
    names::{quoted, starts_name},
    reserved::ReservedWord,
};

/// Longer words get no suggestions, whose cost grows faster than their length.
const MAX_TYPO_BYTES: usize = 128;

/// How many ways to end a name with slashes are tried.
const MAX_SLASHED_CANDIDATES: usize = 32;

/// The events and metrics that a formula may use.
pub(crate) trait KnownNames {
    fn knows(&self, name: &str) -> bool;

    /// Known names that resemble an unknown one, best first.
    fn suggestions(&self, name: &str) -> Vec<String>;

    /// Whether a known name starts with `prefix`, so that the user may still be typing it.
    fn completes(&self, prefix: &str) -> bool {
        let suggestions = self.suggestions(prefix);
        suggestions.iter().any(|name| name.starts_with(prefix))
    }

    /// Why a name is not known, where more can be said than that: an unreadable tracefs, say.
    fn rejection_reason(&self, _name: &str) -> Option<String> {
        None
    }
}

/// What an unquoted run of name characters and hyphens means.
pub(super) enum RunMeaning {
    Name,
    Subtraction,
}

/// Looks up the names in one text.
#[derive(Clone, Copy)]
pub(super) struct Lookup<'a> {
    pub text: &'a str,
    pub names: &'a dyn KnownNames,
}

impl Lookup<'_> {
    pub fn knows(&self, name: &str) -> bool {
        ReservedWord::named(name).is_some() || self.names.knows(name)
    }

    fn is_operand(&self, piece: &str) -> bool {
        if piece.starts_with(starts_name) {
            self.knows(piece)
        } else {
            piece.parse::<f64>().is_ok()
        }
    }

    /// Whether the run at `span` is one name or a subtraction. It is an error to be both or
    /// neither.
    pub fn read(&self, span: TextSpan) -> Result<RunMeaning, Diagnostic> {
        let run = &self.text[span.clone()];
        let pieces = pieces(run);
        let subtracts = pieces.len() > 1 && pieces.iter().all(|piece| self.is_operand(piece));
        match (self.knows(run), subtracts) {
            (true, false) => Ok(RunMeaning::Name),
            (false, true) => Ok(RunMeaning::Subtraction),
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
        let candidates = ends.take(MAX_SLASHED_CANDIDATES).map(|end| &word[..end]);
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
    fn needs_spaces(&self, span: TextSpan, pieces: &[&str]) -> Option<Diagnostic> {
        let run = &self.text[span.clone()];
        if run.len() > MAX_TYPO_BYTES {
            return None;
        }
        // spaced[n] is a way to write the first n pieces.
        let mut spaced: Vec<Option<Vec<String>>> = vec![Some(Vec::new())];
        for end in 1..=pieces.len() {
            let mut way = None;
            for (start, before) in spaced.iter().enumerate() {
                let operand = pieces[start..end].join("-");
                if let Some(before) = before
                    && self.is_operand(&operand)
                {
                    way = Some([&before[..], &[operand]].concat());
                    break;
                }
            }
            spaced.push(way);
        }
        let operands = spaced.pop()??;
        let message = format!("{run} is no name, and to subtract it needs spaces");
        Some(Diagnostic::error(span, message).suggesting(vec![operands.join(" - ")]))
    }

    /// The fault of a name that is not known, with suggestions.
    pub fn unknown(&self, name: &str, span: TextSpan) -> Diagnostic {
        if name.len() > MAX_TYPO_BYTES {
            return Diagnostic::unknown_name(span, name);
        }
        let mut fault = if let Some(function) = FormulaFunction::named(name) {
            Diagnostic::error(
                span,
                format!("{name} is a function: write {}", function.usage()),
            )
        } else if let Some(reason) = self.names.rejection_reason(name) {
            Diagnostic::error(span, reason)
        } else {
            Diagnostic::unknown_name(span, name)
        };
        fault.suggestions = similar(name, ReservedWord::ALL.map(ReservedWord::name));
        fault.suggestions.extend(self.names.suggestions(name));
        fault.suggestions.dedup();
        fault.suggestions.truncate(3);
        if self.is_being_typed(&fault.span) {
            fault.severity = Severity::Hint;
        }
        fault
    }

    /// Whether an unknown name ends the text, and more letters could make it a known one.
    fn is_being_typed(&self, span: &TextSpan) -> bool {
        let typed = &self.text[span.start..];
        let mut words = ReservedWord::ALL
            .map(ReservedWord::name)
            .into_iter()
            .chain(FormulaFunction::NAMED.map(|(name, _)| name));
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
    if typo.len() > MAX_TYPO_BYTES {
        return Vec::new();
    }
    let typo = typo.to_lowercase();
    words
        .into_iter()
        .filter(|word| strsim::osa_distance(&typo, word) <= word.len().div_ceil(4))
        .map(Into::into)
        .collect()
}
