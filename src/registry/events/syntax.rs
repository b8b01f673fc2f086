//! The shapes that an event's name can take, before any machine is asked.

use super::encoding::Mode;

/// The longest name. It leaves room for the path of a uprobe.
const MAX_NAME_BYTES: usize = 4096;

/// Why a text has the shape of no event.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SyntaxError {
    #[error("a name may have at most {MAX_NAME_BYTES} bytes")]
    TooLong,
    #[error("write uprobe:FILE:FUNCTION, such as uprobe:./server:lookup")]
    Uprobe,
    #[error("write PMU/TERMS/ with both slashes, such as cpu/event=0xc0/")]
    Slashes,
    #[error("`{0}` is not a modifier; use u for user mode or k for kernel mode")]
    Modifier(String),
}

/// The shape of an event's name, without its modifiers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum EventSyntax<'a> {
    /// A name alone, such as `cycles` or `r00c0`.
    Plain(&'a str),
    /// `pmu/terms/`
    Terms { pmu: &'a str, terms: &'a str },
    /// `system:name`
    Tracepoint { system: &'a str, name: &'a str },
    /// What follows `mem:`.
    Breakpoint(&'a str),
    /// `uprobe:binary:function`
    Uprobe { binary: &'a str, function: &'a str },
}

/// Splits a name into its shape and the privilege levels that its modifiers ask for.
pub(crate) fn parse(text: &str) -> Result<(EventSyntax<'_>, Option<Mode>), SyntaxError> {
    if text.len() > MAX_NAME_BYTES {
        return Err(SyntaxError::TooLong);
    }
    let (body, mode) = match text.rsplit_once(':') {
        // The function of `uprobe:./a.out:k` is no modifier.
        Some((body, _)) if body.starts_with("uprobe:") && body.matches(':').count() < 2 => {
            (text, None)
        }
        Some((body, letters)) if mode_of(letters).is_some() => (body, mode_of(letters)),
        _ => (text, None),
    };
    if let Some(rest) = body.strip_prefix("mem:") {
        return Ok((EventSyntax::Breakpoint(rest), mode));
    }
    if let Some(rest) = body.strip_prefix("uprobe:") {
        return match rest.split_once(':') {
            Some((binary, function)) if !binary.is_empty() && !function.is_empty() => {
                Ok((EventSyntax::Uprobe { binary, function }, mode))
            }
            _ => Err(SyntaxError::Uprobe),
        };
    }
    if let Some((pmu, rest)) = body.split_once('/') {
        let (terms, letters) = match rest.split_once('/') {
            Some(parts) if !pmu.is_empty() => parts,
            _ => return Err(SyntaxError::Slashes),
        };
        let mode = match (letters, mode) {
            ("", mode) => mode,
            (letters, None) if mode_of(letters).is_some() => mode_of(letters),
            _ => {
                return Err(SyntaxError::Modifier(
                    letters.trim_start_matches(':').to_owned(),
                ));
            }
        };
        return Ok((EventSyntax::Terms { pmu, terms }, mode));
    }
    Ok(match body.split_once(':') {
        Some((system, name)) => (EventSyntax::Tracepoint { system, name }, mode),
        None => (EventSyntax::Plain(body), mode),
    })
}

/// The mode that letters such as `uk` ask for. `h`, the hypervisor's level, is accepted beside the
/// others because perf prints `:ukh`.
fn mode_of(letters: &str) -> Option<Mode> {
    if letters.len() > 3 || !letters.bytes().all(|letter| b"ukh".contains(&letter)) {
        return None;
    }
    match (letters.contains('u'), letters.contains('k')) {
        (true, true) => Some(Mode::Both),
        (true, false) => Some(Mode::User),
        (false, true) => Some(Mode::Kernel),
        (false, false) => None,
    }
}

/// A name with the modifier for a mode, as perf spells it.
pub(crate) fn with_mode(name: &str, mode: Mode) -> String {
    let colon = if name.ends_with('/') { "" } else { ":" };
    match mode {
        Mode::Both => name.to_owned(),
        Mode::User => format!("{name}{colon}u"),
        Mode::Kernel => format!("{name}{colon}k"),
    }
}

/// Splits `a,cpu/event=1,umask=2/,b` at the commas that are outside a PMU's slashes and quotes.
pub(crate) fn split_list(list: &str) -> Vec<&str> {
    let mut names = Vec::new();
    let mut rest = list;
    while !rest.is_empty() {
        rest = rest.trim_start();
        let has_terms = !rest.starts_with("mem:") && !rest.starts_with("uprobe:");
        let mut inside = false;
        let end = rest.find(|character| {
            inside ^= character == '/' && has_terms;
            character == ',' && !inside
        });
        let (name, after) = rest.split_at(end.unwrap_or(rest.len()));
        names.push(name.trim().trim_matches(['\'', '`']));
        rest = after.strip_prefix(',').unwrap_or(after);
    }
    names.retain(|name| !name.is_empty());
    names
}
