//! The shapes that an event's name can take, before any machine is asked.

use super::encoding::{Mode, VirtualSide};

/// The longest name. It leaves room for the path of a uprobe.
const MAX_NAME_BYTES: usize = 4096;

/// perf's modifiers for sampling and for scheduling, which do not change what is counted.
const IGNORED_LETTERS: &str = "pPSDW";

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

/// What the letters after an event's name ask for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct ModifierLetters {
    pub mode: Option<Mode>,
    pub side: Option<VirtualSide>,
}

/// Splits a name into its shape and its modifiers.
pub(crate) fn parse(text: &str) -> Result<(EventSyntax<'_>, ModifierLetters), SyntaxError> {
    if text.len() > MAX_NAME_BYTES {
        return Err(SyntaxError::TooLong);
    }
    let (body, letters) = split_letters(text);
    let modifiers = read_letters(letters).unwrap_or_default();
    if let Some(rest) = body.strip_prefix("mem:") {
        return Ok((EventSyntax::Breakpoint(rest), modifiers));
    }
    if let Some(rest) = body.strip_prefix("uprobe:") {
        return match rest.split_once(':') {
            Some((binary, function)) if !binary.is_empty() && !function.is_empty() => {
                Ok((EventSyntax::Uprobe { binary, function }, modifiers))
            }
            _ => Err(SyntaxError::Uprobe),
        };
    }
    if let Some((pmu, rest)) = body.split_once('/') {
        return match rest.split_once('/') {
            Some((terms, "")) if !pmu.is_empty() => {
                Ok((EventSyntax::Terms { pmu, terms }, modifiers))
            }
            Some((_, letters)) if !pmu.is_empty() => Err(SyntaxError::Modifier(
                letters.trim_start_matches(':').to_owned(),
            )),
            _ => Err(SyntaxError::Slashes),
        };
    }
    Ok(match body.split_once(':') {
        Some((system, name)) => (EventSyntax::Tracepoint { system, name }, modifiers),
        None => (EventSyntax::Plain(body), modifiers),
    })
}

/// A name without its modifiers, and those.
pub(super) fn split_letters(text: &str) -> (&str, &str) {
    let is_probe = text.starts_with("uprobe:") || text.starts_with("mem:");
    let (body, letters) = match text.rfind(|it| it == ':' || (it == '/' && !is_probe)) {
        Some(at) if text[at..].starts_with('/') => text.split_at(at + 1),
        Some(at) => (&text[..at], &text[at + 1..]),
        None => return (text, ""),
    };
    // The function of `uprobe:./a.out:k` is no modifier.
    let is_function = body.starts_with("uprobe:") && body.matches(':').count() < 2;
    if is_function || read_letters(letters).is_none() {
        return (text, "");
    }
    (body, letters)
}

/// None unless they are all modifiers. `h`, the hypervisor's level, is accepted beside `u` and `k`
/// because perf prints `:ukh`.
fn read_letters(letters: &str) -> Option<ModifierLetters> {
    let is_known = |letter| "ukhGH".contains(letter) || IGNORED_LETTERS.contains(letter);
    let is_repeated = |letter| letter != 'p' && letters.matches(letter).count() > 1;
    let has = |letter| letters.contains(letter);
    let mode = Mode::of(has('u'), has('k'));
    if letters.is_empty()
        || letters.chars().any(|it| !is_known(it) || is_repeated(it))
        || (has('h') && mode.is_none())
    {
        return None;
    }
    let side = match (has('H'), has('G')) {
        (true, false) => Some(VirtualSide::Host),
        (false, true) => Some(VirtualSide::Guest),
        _ => None,
    };
    Some(ModifierLetters { mode, side })
}

/// A name with more modifiers, as perf spells it.
pub(super) fn with_letters(name: &str, more: &str) -> String {
    if more.is_empty() {
        return name.to_owned();
    }
    let (body, own) = split_letters(name);
    let colon = if body.ends_with('/') { "" } else { ":" };
    let more = more.replace(|letter| own.contains(letter), "");
    format!("{body}{colon}{own}{more}")
}

/// A name with the modifier for a mode.
pub(crate) fn with_mode(name: &str, mode: Mode) -> String {
    let letter = match mode {
        Mode::Both => "",
        Mode::User => "u",
        Mode::Kernel => "k",
    };
    with_letters(name, letter)
}
