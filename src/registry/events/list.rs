//! Lists of events as `-e` takes them: with commas, `{groups}` and `name=` terms.

use super::{
    syntax::{self, EventSyntax},
    terms,
};

/// One name of a list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ListedName {
    /// With its group's modifiers.
    pub name: String,
    /// As it stands in the list.
    pub written: String,
}

/// Why a list cannot be split.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a group needs one {{ and one }}, as in '{{cycles,instructions}}:u'")]
pub(crate) struct BadGroup;

/// Splits a list into its groups. A name outside braces is a group of its own.
pub(crate) fn split_groups(list: &str) -> Result<Vec<Vec<ListedName>>, BadGroup> {
    let mut groups = Vec::new();
    let mut open: Option<Vec<&str>> = None;
    for mut part in split_list(list) {
        if let Some(rest) = part.strip_prefix('{') {
            if open.replace(Vec::new()).is_some() {
                return Err(BadGroup);
            }
            part = rest.trim_start();
        }
        match (part.split_once('}'), &mut open) {
            (None, Some(names)) => names.push(part),
            (None, None) => groups.push(group(&[part], "")),
            (Some((last, after)), Some(names)) if after.is_empty() || after.starts_with(':') => {
                names.push(last.trim_end());
                groups.push(group(names, after.trim_start_matches(':')));
                open = None;
            }
            (Some(_), _) => return Err(BadGroup),
        }
    }
    if open.is_some() {
        return Err(BadGroup);
    }
    Ok(groups)
}

fn group(names: &[&str], letters: &str) -> Vec<ListedName> {
    let names = names.iter().filter(|name| !name.is_empty());
    let listed = names.map(|name| ListedName {
        name: syntax::with_letters(name, letters),
        written: (*name).to_owned(),
    });
    listed.collect()
}

/// Splits `a,cpu/event=1,umask=2/,b` at the commas that are outside a PMU's slashes.
fn split_list(list: &str) -> Vec<&str> {
    let mut names = Vec::new();
    let mut rest = list;
    while !rest.is_empty() {
        rest = rest.trim_start();
        let start = rest.trim_start_matches(['{', ' ']);
        let has_terms = !start.starts_with("mem:") && !start.starts_with("uprobe:");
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

/// The `mine` of `cpu/event=0xc0,name=mine/`.
pub(crate) fn given_name(event: &str) -> Option<&str> {
    let Ok((EventSyntax::Terms { terms, .. }, _)) = syntax::parse(event) else {
        return None;
    };
    let name = terms::split(terms)
        .find(|term| term.name == "name")?
        .value?;
    Some(name.trim_matches(['\'', '"'])).filter(|name| !name.is_empty())
}

/// Whether a name is a pattern of tracepoints, such as `syscalls:sys_enter_*`.
pub(crate) fn is_pattern(name: &str) -> bool {
    let is_allowed = |it: char| it.is_ascii_alphanumeric() || "_-:*?".contains(it);
    name.contains(':') && name.contains(['*', '?']) && name.chars().all(is_allowed)
}

/// Those of `names` that a pattern matches, each with the pattern's modifiers.
pub(crate) fn matching(pattern: &str, names: &[String]) -> Vec<String> {
    let (pattern, letters) = syntax::split_letters(pattern);
    let expression = format!("^{}$", pattern.replace('?', ".").replace('*', ".*"));
    let Ok(expression) = regex_lite::Regex::new(&expression) else {
        return Vec::new();
    };
    let found = names.iter().filter(|name| expression.is_match(name));
    found.map(|it| syntax::with_letters(it, letters)).collect()
}
