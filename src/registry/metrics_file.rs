//! The TOML of a metrics file, read so that one bad entry spoils no other.

use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use super::{
    Better, Kind, Unit, View,
    catalogue::closest,
    definitions::{Body, Definition, one_line},
};
use crate::formula::{self, Diagnostic};

const MOST_ENTRIES: usize = 2000;
const MOST_COLUMNS: usize = 256;
const LONGEST_LABEL: usize = 64;

/// A byte offset in the file, and what is wrong there.
type Fault = (usize, String);
type Item<'a> = Spanned<DeValue<'a>>;

/// What a file says, with the offsets at which its formulas and columns start.
#[derive(Default)]
pub(super) struct Parsed {
    pub definitions: Vec<(Definition, Place)>,
    pub views: Vec<(View, Vec<Place>)>,
    pub faults: Vec<Fault>,
}

/// Where a string's text starts, and whether it stands there with no escapes.
#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    start: usize,
    verbatim: bool,
}

impl Place {
    fn of(item: &Item<'_>, source: &str) -> Self {
        let written = source.get(item.span()).unwrap_or_default();
        let inside = item
            .get_ref()
            .as_str()
            .and_then(|text| written.get(1..)?.find(text));
        Self {
            start: item.span().start + inside.map_or(0, |at| at + 1),
            verbatim: inside.is_some(),
        }
    }

    pub fn fault(self, name: &str, diagnostic: &Diagnostic) -> Fault {
        let within = if self.verbatim {
            diagnostic.span.start
        } else {
            0
        };
        (self.start + within, format!("in {name}: {diagnostic}"))
    }
}

/// A file that is not TOML at all has a fault on every line.
pub(super) const MOST_FAULTS: usize = 20;

pub(super) fn parse(source: &str) -> Parsed {
    let (document, errors) = DeTable::parse_recoverable(source);
    let mut parsed = Parsed::default();
    let mut broken_lines: Vec<std::ops::RangeInclusive<usize>> = Vec::new();
    for error in errors {
        let at = error.span().map_or(0, |span| span.start).min(source.len());
        if broken_lines.len() < MOST_FAULTS && !broken_lines.iter().any(|line| line.contains(&at)) {
            let (before, after) = source.as_bytes().split_at(at);
            let start = before
                .iter()
                .rposition(|byte| *byte == b'\n')
                .map_or(0, |at| at + 1);
            let length = after
                .iter()
                .position(|byte| *byte == b'\n')
                .unwrap_or(after.len());
            broken_lines.push(start..=at + length);
            parsed.faults.push((at, error.message().to_owned()));
        }
    }
    if broken_lines.len() == MOST_FAULTS {
        return parsed;
    }
    // What the parser makes of a broken line is a guess, and its fault has been told.
    let is_broken = |at: usize| broken_lines.iter().any(|line| line.contains(&at));
    let mut entries = 0;
    for (heading, section) in document.get_ref() {
        let kind = match (heading.get_ref().as_ref(), section.get_ref().is_table()) {
            _ if is_broken(heading.span().start) => continue,
            ("events", true) => Some(Kind::Event),
            ("metrics", true) => Some(Kind::Metric),
            ("views", true) => None,
            (other, _) => {
                let message = format!("`{other}` must be under [events], [metrics] or [views]");
                parsed.faults.push((heading.span().start, message));
                continue;
            }
        };
        for (name, item) in section.get_ref().as_table().into_iter().flatten() {
            let at = name.span().start;
            entries += 1;
            if entries > MOST_ENTRIES {
                let message = format!("a file may have {MOST_ENTRIES} entries at most");
                return Parsed {
                    faults: vec![(at, message)],
                    ..Parsed::default()
                };
            }
            let mut keys = item
                .get_ref()
                .as_table()
                .into_iter()
                .flat_map(DeTable::keys);
            if is_broken(at) || keys.any(|key| is_broken(key.span().start)) {
                continue;
            }
            let outcome = parsed.add(kind, name.get_ref(), at, item, source);
            parsed.faults.extend(outcome.err());
        }
    }
    parsed
}

impl Parsed {
    fn add(
        &mut self,
        kind: Option<Kind>,
        name: &str,
        at: usize,
        item: &Item<'_>,
        source: &str,
    ) -> Result<(), Fault> {
        formula::check_name(name).map_err(|why| (at, why))?;
        let named = |(at, message): Fault| (at, format!("in {name}: {message}"));
        match kind {
            None => self.views.push(view(name, item, source).map_err(named)?),
            Some(kind) => {
                let other = |(known, _): &(Definition, _)| known.name == name;
                if self.definitions.iter().any(other) {
                    return Err((at, format!("{name} is both an event and a metric")));
                }
                self.definitions
                    .push(definition(name, kind, item, source).map_err(named)?);
            }
        }
        Ok(())
    }
}

fn definition(
    name: &str,
    kind: Kind,
    item: &Item<'_>,
    source: &str,
) -> Result<(Definition, Place), Fault> {
    const KEYS: [&str; 9] = [
        "formula",
        "label",
        "description",
        "unit",
        "better",
        "warn",
        "topic",
        "needs-kernel-mode",
        "per-cpu",
    ];
    let mut definition = Definition {
        is_saved: true,
        ..Definition::new(name, kind, Body::PerCpu)
    };
    let mut formula = Some(item).filter(|item| !item.get_ref().is_table());
    let mut per_cpu = false;
    for (key, value) in item.get_ref().as_table().into_iter().flatten() {
        match key.get_ref().as_ref() {
            "formula" => formula = Some(value),
            "label" => definition.label = Some(short_line(value)?),
            "description" => definition.description = one_line(string(value)?),
            "topic" => definition.topic = Some(short_line(value)?),
            "unit" => definition.unit = Some(Unit::named(&short_line(value)?)),
            "better" => definition.better = Some(better(value)?),
            "warn" => definition.warn = Some(number(value)?),
            "needs-kernel-mode" => definition.needs_kernel_mode = flag(value)?,
            "per-cpu" => per_cpu = flag(value)?,
            other => return Err((key.span().start, unknown_key(other, &KEYS))),
        }
    }
    match formula {
        Some(item) => {
            definition.body = Body::Formula(string(item)?.to_owned());
            Ok((definition, Place::of(item, source)))
        }
        None if per_cpu => Ok((definition, Place::of(item, source))),
        None => Err((item.span().start, "`formula` is missing".to_owned())),
    }
}

fn view(name: &str, item: &Item<'_>, source: &str) -> Result<(View, Vec<Place>), Fault> {
    let mut view = View {
        name: name.to_owned(),
        ..View::default()
    };
    let mut lists = [Some(item).filter(|item| !item.get_ref().is_table()), None];
    for (key, value) in item.get_ref().as_table().into_iter().flatten() {
        match key.get_ref().as_ref() {
            "columns" => lists[0] = Some(value),
            "without-pmu" => lists[1] = Some(value),
            "description" => view.description = one_line(string(value)?),
            other => {
                let keys = ["columns", "description", "without-pmu"];
                return Err((key.span().start, unknown_key(other, &keys)));
            }
        }
    }
    let mut places = Vec::new();
    for (list, names) in lists
        .into_iter()
        .zip([&mut view.columns, &mut view.without_pmu])
    {
        let Some(list) = list else { continue };
        let columns = list.get_ref().as_array();
        for column in columns
            .ok_or_else(|| expected("a list such as [\"cycles\"]", list))?
            .iter()
        {
            names.push(string(column)?.to_owned());
            places.push(Place::of(column, source));
        }
    }
    if view.columns.is_empty() || places.len() > MOST_COLUMNS {
        return Err((
            item.span().start,
            format!("a view has 1 to {MOST_COLUMNS} columns"),
        ));
    }
    Ok((view, places))
}

fn unknown_key(key: &str, known: &[&str]) -> String {
    match closest(key, known.iter().copied()).first() {
        Some(meant) => format!("unknown key `{key}`; did you mean {meant}?"),
        None => format!(
            "unknown key `{key}`; the keys are {}, and a name with a dot needs quotes",
            known.join(", ")
        ),
    }
}

fn expected(what: &str, item: &Item<'_>) -> Fault {
    (
        item.span().start,
        format!("expected {what}, not this {}", item.get_ref().type_str()),
    )
}

fn string<'a>(item: &'a Item<'_>) -> Result<&'a str, Fault> {
    item.get_ref()
        .as_str()
        .ok_or_else(|| expected("text in double quotes", item))
}

fn flag(item: &Item<'_>) -> Result<bool, Fault> {
    item.get_ref()
        .as_bool()
        .ok_or_else(|| expected("true or false", item))
}

fn number(item: &Item<'_>) -> Result<f64, Fault> {
    let number = match item.get_ref() {
        DeValue::Float(float) => float.as_str().parse().ok(),
        DeValue::Integer(integer) => i64::from_str_radix(integer.as_str(), integer.radix())
            .ok()
            .map(|whole| whole as f64),
        _ => None,
    };
    number
        .filter(|number| number.is_finite())
        .ok_or_else(|| expected("a finite number", item))
}

fn better(item: &Item<'_>) -> Result<Better, Fault> {
    match string(item)?.trim().to_ascii_lowercase().as_str() {
        "higher" => Ok(Better::Higher),
        "lower" => Ok(Better::Lower),
        _ => Err((
            item.span().start,
            "`better` is \"higher\" or \"lower\"".to_owned(),
        )),
    }
}

fn short_line(item: &Item<'_>) -> Result<String, Fault> {
    let text = string(item)?;
    if text.chars().count() > LONGEST_LABEL {
        return Err((
            item.span().start,
            format!("this may have {LONGEST_LABEL} characters at most"),
        ));
    }
    Ok(one_line(text))
}
