//! The TOML of a metrics file, read so that one bad entry spoils no other.

use std::ops::RangeInclusive;

use toml::de::DeTable;

use super::{
    definition::{Body, Definition},
    file_items::{
        FileFault, StringPosition, TomlItem, expected, flag, number, short_line, string,
        unknown_key,
    },
    nodes::definition::{self as node, NodeDefinition, NodeReference},
    unit::{Better, Kind, Unit},
    view::View,
};
use crate::{formula, text::one_line};

/// The largest metrics file, in bytes.
pub(crate) const MAX_METRICS_FILE_BYTES: usize = 1 << 20;
/// The most faults that are reported. A file that is not TOML at all has one on every line.
pub(super) const MAX_FAULTS: usize = 20;
const MAX_ENTRIES: usize = 2000;
const MAX_COLUMNS: usize = 256;
/// What a file says, with the positions of its formulas and columns. No formula is checked yet.
#[derive(Default)]
pub(super) struct ParsedFile {
    pub definitions: Vec<(Definition, StringPosition)>,
    pub views: Vec<(View, Vec<StringPosition>)>,
    pub nodes: Vec<(NodeDefinition, Vec<NodeReference>)>,
    pub faults: Vec<FileFault>,
}

/// One of the tables of a file.
#[derive(Clone, Copy)]
enum FileSection {
    Definitions(Kind),
    Views,
    Nodes,
}

/// The byte ranges of the lines that are not valid TOML. What the parser makes of such a line is a
/// guess, so its entry is skipped without a second fault.
#[derive(Default)]
struct BrokenLines(Vec<RangeInclusive<usize>>);

impl BrokenLines {
    /// Adds the line that holds an offset, and returns its text.
    fn add<'a>(&mut self, source: &'a str, offset: usize) -> &'a str {
        let (before, after) = source.as_bytes().split_at(offset);
        let start = before
            .iter()
            .rposition(|byte| *byte == b'\n')
            .map_or(0, |at| at + 1);
        let end = offset
            + after
                .iter()
                .position(|byte| *byte == b'\n')
                .unwrap_or(after.len());
        self.0.push(start..=end);
        &source[start..end]
    }

    fn contain(&self, offset: usize) -> bool {
        self.0.iter().any(|line| line.contains(&offset))
    }

    /// Whether an entry's name, or any of its keys, is on one of them.
    fn touch(&self, name_offset: usize, item: &TomlItem<'_>) -> bool {
        let mut keys = item
            .get_ref()
            .as_table()
            .into_iter()
            .flat_map(DeTable::keys);
        self.contain(name_offset) || keys.any(|key| self.contain(key.span().start))
    }
}

pub(super) fn parse(source: &str) -> ParsedFile {
    let (document, errors) = DeTable::parse_recoverable(source);
    let mut parsed = ParsedFile::default();
    let mut broken = BrokenLines::default();
    for error in errors {
        let offset = error.span().map_or(0, |span| span.start).min(source.len());
        if !broken.contain(offset) {
            let message = crate::files::toml_message(error.message(), broken.add(source, offset));
            parsed.faults.push(FileFault::new(offset, message));
        }
        if parsed.faults.len() == MAX_FAULTS {
            return parsed;
        }
    }
    let mut entries = 0;
    for (heading, table) in document.get_ref() {
        if broken.contain(heading.span().start) {
            continue;
        }
        let (section, table) = match (heading.get_ref().as_ref(), table.get_ref().as_table()) {
            ("events", Some(table)) => (FileSection::Definitions(Kind::Event), table),
            ("metrics", Some(table)) => (FileSection::Definitions(Kind::Metric), table),
            ("views", Some(table)) => (FileSection::Views, table),
            ("nodes", Some(table)) => (FileSection::Nodes, table),
            (other, _) => {
                let message =
                    format!("`{other}` must be under [events], [metrics], [views] or [nodes]");
                parsed.faults.push(FileFault::at(heading, message));
                continue;
            }
        };
        for (name, item) in table {
            entries += 1;
            if entries > MAX_ENTRIES {
                let message = format!("a file may have {MAX_ENTRIES} entries at most");
                return ParsedFile {
                    faults: vec![FileFault::at(name, message)],
                    ..ParsedFile::default()
                };
            }
            let offset = name.span().start;
            if !broken.touch(offset, item)
                && let Err(fault) = parsed.add(section, name.get_ref(), offset, item, source)
            {
                parsed.faults.push(fault);
            }
        }
    }
    parsed
}

impl ParsedFile {
    fn add(
        &mut self,
        section: FileSection,
        name: &str,
        offset: usize,
        item: &TomlItem<'_>,
        source: &str,
    ) -> Result<(), FileFault> {
        formula::check_name(name).map_err(|error| FileFault::new(offset, error.to_string()))?;
        match section {
            FileSection::Views => {
                let view = view(name, item, source);
                self.views.push(view.map_err(|fault| fault.in_entry(name))?);
            }
            FileSection::Nodes => {
                let node = node::parse(name, item, source);
                self.nodes.push(node.map_err(|fault| fault.in_entry(name))?);
            }
            FileSection::Definitions(kind) => {
                if self.definitions.iter().any(|(known, _)| known.name == name) {
                    let message = format!("{name} is both an event and a metric");
                    return Err(FileFault::new(offset, message));
                }
                let definition = definition(name, kind, item, source);
                self.definitions
                    .push(definition.map_err(|fault| fault.in_entry(name))?);
            }
        }
        Ok(())
    }
}

/// The value of an entry in its short form, which is anything but a table.
fn short_form<'a, 'i>(item: &'a TomlItem<'i>) -> Option<&'a TomlItem<'i>> {
    if item.get_ref().is_table() {
        None
    } else {
        Some(item)
    }
}

fn definition(
    name: &str,
    kind: Kind,
    item: &TomlItem<'_>,
    source: &str,
) -> Result<(Definition, StringPosition), FileFault> {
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
    let mut formula = short_form(item);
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
            other => return Err(FileFault::at(key, unknown_key(other, &KEYS))),
        }
    }
    match formula {
        Some(item) => {
            definition.body = Body::Formula(string(item)?.to_owned());
            Ok((definition, StringPosition::of(item, source)))
        }
        None if per_cpu => Ok((definition, StringPosition::of(item, source))),
        None => Err(FileFault::at(item, "`formula` is missing")),
    }
}

fn view(
    name: &str,
    item: &TomlItem<'_>,
    source: &str,
) -> Result<(View, Vec<StringPosition>), FileFault> {
    let mut view = View {
        name: name.to_owned(),
        ..View::default()
    };
    let mut columns = short_form(item);
    let mut without_pmu = None;
    for (key, value) in item.get_ref().as_table().into_iter().flatten() {
        match key.get_ref().as_ref() {
            "columns" => columns = Some(value),
            "without-pmu" => without_pmu = Some(value),
            "description" => view.description = one_line(string(value)?),
            other => {
                let keys = ["columns", "description", "without-pmu"];
                return Err(FileFault::at(key, unknown_key(other, &keys)));
            }
        }
    }
    let mut positions = Vec::new();
    for (list, names) in [
        (columns, &mut view.columns),
        (without_pmu, &mut view.without_pmu),
    ] {
        let Some(list) = list else { continue };
        let Some(array) = list.get_ref().as_array() else {
            return Err(expected("a list such as [\"cycles\"]", list));
        };
        for column in array.iter() {
            names.push(string(column)?.to_owned());
            positions.push(StringPosition::of(column, source));
        }
    }
    if view.columns.is_empty() || positions.len() > MAX_COLUMNS {
        let message = format!("a view has 1 to {MAX_COLUMNS} columns");
        return Err(FileFault::at(item, message));
    }
    Ok((view, positions))
}

fn better(item: &TomlItem<'_>) -> Result<Better, FileFault> {
    let fault = || FileFault::at(item, "`better` is \"higher\" or \"lower\"");
    Better::named(string(item)?).ok_or_else(fault)
}
