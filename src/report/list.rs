//! What `pmtop list` and `pmtop check` print about events and metrics.

use std::io::{self, Write};

use serde::Serialize;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::csv::inert;
use crate::{
    machine::PmuKind,
    problem::Problem,
    registry::{Availability, Counting, Encoding, Entry, Event, Mode, Quantity, Registry},
    text::printable,
};

/// Names that are wider get a line of their own.
const WIDEST_NAME: usize = 34;

/// An event or a metric. The keys are a promise to scripts.
#[derive(Debug, Serialize)]
pub(crate) struct ListItem {
    pub name: String,
    kind: &'static str,
    description: String,
    pub available: bool,
    pub reason: Option<String>,
    #[serde(flatten)]
    recipe: Recipe,
    pub topic: String,
    unit: String,
    aliases: &'static [&'static str],
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
enum Recipe {
    Event {
        #[serde(flatten)]
        first: Code,
        /// All of them, where core types or uncore instances are summed.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        encodings: Vec<Code>,
        #[serde(skip)]
        summary: String,
    },
    Formula {
        formula: Option<String>,
        events: Vec<String>,
    },
}

#[derive(Debug, Default, Serialize)]
struct Code {
    pmu: Option<String>,
    config: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    config1: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    config2: Option<String>,
    /// `perf_event_attr.type`, which tells a generic event's config from a raw one.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    type_id: Option<u32>,
}

impl Code {
    fn new(encoding: &Encoding) -> Self {
        let hex = |word: u64| format!("{word:#x}");
        Self {
            pmu: Some(encoding.pmu.clone()),
            config: Some(hex(encoding.config)),
            config1: (encoding.config1 != 0).then(|| hex(encoding.config1)),
            config2: (encoding.config2 != 0).then(|| hex(encoding.config2)),
            type_id: Some(encoding.type_id),
        }
    }
}

impl ListItem {
    pub fn new(quantity: &Quantity, availability: &dyn Availability) -> Self {
        let reason = quantity.availability(availability).err();
        let recipe = match quantity.event() {
            Some(event) => Recipe::Event {
                first: event.encodings().first().map(Code::new).unwrap_or_default(),
                encodings: match event.encodings() {
                    [_] => Vec::new(),
                    several => several.iter().map(Code::new).collect(),
                },
                summary: encoding_summary(event),
            },
            None => Recipe::Formula {
                formula: quantity.formula.clone(),
                events: quantity
                    .inputs
                    .iter()
                    .map(|input| input.name.clone())
                    .collect(),
            },
        };
        Self {
            name: quantity.name.clone(),
            kind: quantity.kind.as_str(),
            description: quantity.description.clone(),
            available: reason.is_none(),
            reason: reason.as_ref().map(Problem::to_string),
            recipe,
            topic: "as typed".to_owned(),
            unit: quantity.unit.as_str().to_owned(),
            aliases: &[],
        }
    }

    /// An entry that does not resolve, such as a vendor's broken metric, says why as its reason.
    pub fn of_entry(entry: &Entry, registry: &Registry, availability: &dyn Availability) -> Self {
        let unresolved = |reason: String| Self {
            name: entry.name.clone(),
            kind: entry.kind.as_str(),
            description: String::new(),
            available: false,
            reason: Some(reason),
            recipe: Recipe::Formula {
                formula: None,
                events: Vec::new(),
            },
            topic: String::new(),
            unit: String::new(),
            aliases: &[],
        };
        let mut item = match registry.quantity(&entry.name) {
            Ok(quantity) => Self::new(&quantity, availability),
            Err(why) => unresolved(why.message),
        };
        if !entry.description.is_empty() {
            item.description.clone_from(&entry.description);
        }
        Self {
            topic: entry.topic.to_string(),
            aliases: entry.aliases,
            ..item
        }
    }

    fn detail(&self) -> Option<String> {
        match &self.recipe {
            Recipe::Event { summary, .. } => Some(summary.clone()).filter(|text| !text.is_empty()),
            Recipe::Formula { formula, .. } => formula.as_ref().map(|text| format!("= {text}")),
        }
    }
}

/// How an event is counted, on one line; empty if it cannot be.
pub(crate) fn encoding_summary(event: &Event) -> String {
    match &event.counting {
        Counting::Perf { encodings, .. } => match &encodings[..] {
            [first, _, ..] if first.kind == PmuKind::Package => {
                format!(
                    "{}, summed over {} PMUs",
                    one_encoding(first),
                    encodings.len()
                )
            }
            all => all.iter().map(one_encoding).collect::<Vec<_>>().join(" + "),
        },
        Counting::Powercap(_) => "from powercap".to_owned(),
        Counting::Accounting(_) => "from the kernel's accounting".to_owned(),
        Counting::Missing(_) => String::new(),
    }
}

fn one_encoding(encoding: &Encoding) -> String {
    let pmu = &encoding.pmu;
    let mode = match encoding.mode {
        Mode::Both => "",
        Mode::User => "u",
        Mode::Kernel => "k",
    };
    let words = [
        ("config", encoding.config),
        ("config1", encoding.config1),
        ("config2", encoding.config2),
    ];
    let set = words
        .iter()
        .filter(|(name, word)| *word != 0 || *name == "config");
    let terms = set
        .map(|(name, word)| format!("{name}={word:#x}"))
        .collect::<Vec<_>>()
        .join(",");
    match encoding.type_id {
        Encoding::TYPE_HARDWARE | Encoding::TYPE_CACHE => {
            let code = encoding.config & u64::from(u32::MAX);
            let kind = if encoding.type_id == Encoding::TYPE_CACHE {
                "cache"
            } else {
                "hardware"
            };
            let colon = if mode.is_empty() { "" } else { ":" };
            format!("generic {kind} event {code:#x}{colon}{mode} on {pmu}")
        }
        _ => format!("{pmu}/{terms}/{mode}"),
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ListStyle {
    /// None for one line an item, however long, which suits grep.
    pub width: Option<usize>,
    pub with_details: bool,
}

/// Topic by topic, each where its first item stands.
pub(crate) fn write_table(
    out: &mut impl Write,
    items: &[ListItem],
    layout: ListStyle,
) -> io::Result<()> {
    let mut topics: Vec<&str> = Vec::new();
    for item in items {
        if !topics.contains(&item.topic.as_str()) {
            topics.push(&item.topic);
        }
    }
    for (index, topic) in topics.into_iter().enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        write_paragraph(out, topic, layout.width)?;
        let rows = items.iter().filter(|item| item.topic == topic).map(|item| {
            let name = [&[item.name.as_str()], item.aliases].concat().join(", ");
            let mut parts = vec![item.description.clone()];
            parts.extend(item.detail().filter(|_| layout.with_details));
            parts.extend(
                item.reason
                    .iter()
                    .map(|reason| format!("[unavailable: {reason}]")),
            );
            (name, parts)
        });
        write_rows(out, &rows.collect::<Vec<_>>(), layout.width)?;
    }
    Ok(())
}

/// Indented names, each with its paragraphs in a column beside it.
pub(crate) fn write_rows(
    out: &mut impl Write,
    rows: &[(String, Vec<String>)],
    width: Option<usize>,
) -> io::Result<()> {
    let most = width.map_or(WIDEST_NAME, |width| WIDEST_NAME.min(width / 3));
    let widths = rows
        .iter()
        .map(|(name, _)| name.width())
        .filter(|width| *width <= most);
    let column = widths.max().unwrap_or(2) + 4;
    for (name, parts) in rows {
        let parts = parts.iter().filter(|part| !part.is_empty());
        let Some(width) = width else {
            let text = parts
                .map(|part| printable(part))
                .collect::<Vec<_>>()
                .join("  ");
            let name = printable(name);
            let gap = " ".repeat((column - 2).saturating_sub(name.width()).max(2));
            writeln!(out, "{}", format!("  {name}{gap}{text}").trim_end())?;
            continue;
        };
        let mut names = wrap(name, width.saturating_sub(2)).into_iter().peekable();
        let mut lines = parts
            .flat_map(|part| wrap(part, width.saturating_sub(column)))
            .peekable();
        while let Some(name) = names.next() {
            let gap = column.saturating_sub(name.width() + 2);
            match lines.next_if(|_| gap >= 2 && names.peek().is_none()) {
                Some(line) => writeln!(out, "  {name}{:gap$}{line}", "")?,
                None => writeln!(out, "  {name}")?,
            }
        }
        lines.try_for_each(|line| writeln!(out, "{:column$}{line}", ""))?;
    }
    Ok(())
}

pub(crate) fn write_paragraph(
    out: &mut impl Write,
    text: &str,
    width: Option<usize>,
) -> io::Result<()> {
    wrap(text, width.unwrap_or(usize::MAX))
        .iter()
        .try_for_each(|line| writeln!(out, "{line}"))
}

/// Printable lines that break at spaces, and inside a word only if it is wider than a line.
fn wrap(text: &str, width: usize) -> Vec<String> {
    let width = width.max(8);
    let mut lines = Vec::new();
    let (mut line, mut used) = (String::new(), 0);
    for word in printable(text).split_whitespace() {
        if used > 0 && used + 1 + word.width() > width {
            lines.push(std::mem::take(&mut line));
            used = 0;
        }
        for character in (used > 0).then_some(' ').into_iter().chain(word.chars()) {
            let cells = character.width().unwrap_or(0);
            if used + cells > width {
                lines.push(std::mem::take(&mut line));
                used = 0;
            }
            line.push(character);
            used += cells;
        }
    }
    lines.extend(Some(line).filter(|line| !line.is_empty()));
    lines
}

pub(crate) fn write_csv(out: &mut impl Write, items: &[ListItem]) -> io::Result<()> {
    let mut csv = csv::WriterBuilder::new()
        .terminator(csv::Terminator::CRLF)
        .from_writer(Vec::new());
    let header = "name kind description available reason pmu config config1 config2 formula events topic unit";
    csv.write_record(header.split(' '))?;
    for item in items {
        let (code, formula, events) = match &item.recipe {
            Recipe::Event { first, .. } => (first, &None, String::new()),
            Recipe::Formula { formula, events } => (&Code::default(), formula, events.join(" ")),
        };
        let available = item.available.to_string();
        let optional = [
            &item.reason,
            &code.pmu,
            &code.config,
            &code.config1,
            &code.config2,
            formula,
        ];
        let cells = [item.name.as_str(), item.kind, &item.description, &available]
            .into_iter()
            .chain(optional.map(|cell| cell.as_deref().unwrap_or_default()))
            .chain([events.as_str(), &item.topic, &item.unit]);
        csv.write_record(cells.map(inert))?;
    }
    out.write_all(&csv.into_inner().map_err(|error| error.into_error())?)
}
