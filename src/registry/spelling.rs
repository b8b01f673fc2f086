//! The shapes that an event's name can take, before any machine is asked.

use super::Mode;

/// Names that are longer are refused. A uprobe's path is the longest that a name needs.
pub(super) const LONGEST_NAME: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Spelling<'a> {
    Plain(&'a str),
    /// `pmu/terms/`
    Terms {
        pmu: &'a str,
        terms: &'a str,
    },
    Tracepoint {
        system: &'a str,
        name: &'a str,
    },
    /// What follows `mem:`.
    Breakpoint(&'a str),
    Uprobe {
        binary: &'a str,
        function: &'a str,
    },
}

/// Splits a name into its shape and the privilege levels that its modifiers ask for.
pub(super) fn parse(text: &str) -> Result<(Spelling<'_>, Option<Mode>), String> {
    if text.len() > LONGEST_NAME {
        return Err(format!("a name may have at most {LONGEST_NAME} bytes"));
    }
    let (body, mode) = match text.rsplit_once(':') {
        // The function of `uprobe:./a.out:k` is no modifier.
        Some((body, _)) if body.starts_with("uprobe:") && body.matches(':').count() < 2 => {
            (text, None)
        }
        Some((body, letters)) if modifiers(letters).is_some() => (body, modifiers(letters)),
        _ => (text, None),
    };
    if let Some(rest) = body.strip_prefix("mem:") {
        return Ok((Spelling::Breakpoint(rest), mode));
    }
    if let Some(rest) = body.strip_prefix("uprobe:") {
        return match rest.split_once(':') {
            Some((binary, function)) if !binary.is_empty() && !function.is_empty() => {
                Ok((Spelling::Uprobe { binary, function }, mode))
            }
            _ => Err("write uprobe:FILE:FUNCTION, such as uprobe:./server:lookup".to_owned()),
        };
    }
    if let Some((pmu, rest)) = body.split_once('/') {
        let Some((terms, letters)) = rest.split_once('/').filter(|_| !pmu.is_empty()) else {
            return Err("write PMU/TERMS/ with both slashes, such as cpu/event=0xc0/".to_owned());
        };
        let mode = match (letters, mode) {
            ("", mode) => mode,
            (letters, None) if modifiers(letters).is_some() => modifiers(letters),
            _ => return Err(bad_modifier(letters.trim_start_matches(':'))),
        };
        return Ok((Spelling::Terms { pmu, terms }, mode));
    }
    Ok(match body.split_once(':') {
        Some((system, name)) => (Spelling::Tracepoint { system, name }, mode),
        None => (Spelling::Plain(body), mode),
    })
}

/// `h`, the hypervisor's level, is accepted beside the others because perf prints `:ukh`.
fn modifiers(letters: &str) -> Option<Mode> {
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

pub(super) fn bad_modifier(letters: &str) -> String {
    format!("`{letters}` is not a modifier; use u for user mode or k for kernel mode")
}

pub(super) fn with_mode(name: &str, mode: Mode) -> String {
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
