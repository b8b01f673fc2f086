//! Saves metrics and views in a user's file, leaving the rest of it as it is.

use std::path::{Path, PathBuf};

use toml_edit::{Array, DocumentMut, Item, Table, TableLike, TomlError, Value};

use super::{
    compile,
    definition::{Body, Definition},
    file::MAX_METRICS_FILE_BYTES,
    namespace::Namespace,
    unit::{Better, Unit},
};
use crate::{
    files::{self, FileError, line_and_column},
    formula::{self, BadName, Diagnostic, Expr},
    text::printable,
};

/// The view of the metrics that were saved on the screen, which starts with them.
pub(crate) const SAVED_VIEW: &str = "saved";

/// Why nothing was saved. Its message is safe to print.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SaveError {
    #[error("{}", printable(&.0.to_string()))]
    Name(#[from] BadName),
    #[error("{0}")]
    Formula(Diagnostic),
    #[error("a view needs a column")]
    NoColumns,
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{}:{line}:{column}: {}; mend the file, then save again", shown(.path), printable(.message))]
    NotToml {
        path: PathBuf,
        line: usize,
        column: usize,
        message: String,
    },
    #[error("{}: `{heading}` is not a table", shown(.path))]
    NotATable {
        path: PathBuf,
        heading: &'static str,
    },
    #[error("{} would grow past its limit of {MAX_METRICS_FILE_BYTES} bytes", shown(.0))]
    TooLarge(PathBuf),
}

fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy()).into_owned()
}

/// Saves a metric with its names quoted, and with any unsaved metrics that it names.
pub(super) fn metric(
    names: &Namespace,
    path: &Path,
    name: &str,
    formula: &str,
) -> Result<(), SaveError> {
    compile::formula(names, Some(name), formula).map_err(SaveError::Formula)?;
    let mut file = EditedFile::open(names, path)?;
    file.set_metric(name, formula)?;
    let mut columns = file.saved_columns();
    if !columns.iter().any(|it| it.as_str() == Some(name)) {
        columns.push(name);
        set(
            file.section("views")?,
            SAVED_VIEW,
            "columns",
            columns.into(),
        );
    }
    file.write()
}

pub(super) fn without_column(names: &Namespace, path: &Path, name: &str) -> Result<(), SaveError> {
    let mut file = EditedFile::open(names, path)?;
    let mut columns = file.saved_columns();
    columns.retain(|it| it.as_str() != Some(name));
    columns.fmt();
    let views = file.section("views")?;
    if columns.is_empty() {
        views.remove(SAVED_VIEW);
    } else {
        set(views, SAVED_VIEW, "columns", columns.into());
    }
    file.write()
}

/// Saves a view, with any unsaved metrics that it needs.
pub(super) fn view(
    names: &Namespace,
    path: &Path,
    name: &str,
    columns: &[String],
) -> Result<(), SaveError> {
    formula::check_name(name)?;
    if columns.is_empty() {
        return Err(SaveError::NoColumns);
    }
    let mut file = EditedFile::open(names, path)?;
    let mut list = Array::new();
    for column in columns {
        if names.is_one_name(column) {
            file.add_if_unsaved(column)?;
            list.push(column);
        } else {
            list.push(file.add_inputs(column)?.to_string());
        }
    }
    set(file.section("views")?, name, "columns", list.into());
    file.write()
}

/// A metrics file in memory, with its comments and its layout.
struct EditedFile<'a> {
    names: &'a Namespace,
    path: &'a Path,
    document: DocumentMut,
}

impl<'a> EditedFile<'a> {
    /// A file that does not exist is taken as empty.
    fn open(names: &'a Namespace, path: &'a Path) -> Result<Self, SaveError> {
        let text = match files::read_text(path, MAX_METRICS_FILE_BYTES) {
            Err(error) if error.is_missing() => String::new(),
            text => text?,
        };
        let document = text.parse().map_err(|error: TomlError| {
            let (line, column) = line_and_column(&text, error.span().map_or(0, |span| span.start));
            SaveError::NotToml {
                path: path.to_owned(),
                line,
                column,
                message: error.message().to_owned(),
            }
        })?;
        Ok(Self {
            names,
            path,
            document,
        })
    }

    fn write(self) -> Result<(), SaveError> {
        let text = self.document.to_string();
        if text.len() > MAX_METRICS_FILE_BYTES {
            return Err(SaveError::TooLarge(self.path.to_owned()));
        }
        Ok(files::replace(self.path, text.as_bytes())?)
    }

    fn set_metric(&mut self, name: &str, text: &str) -> Result<(), SaveError> {
        let quoted = self.add_inputs(text)?.to_string();
        let events = self.document.get("events");
        let is_event = events.is_some_and(|events| events.get(name).is_some());
        let heading = if is_event { "events" } else { "metrics" };
        let definition = self.names.users().get(name);
        let section = self.section(heading)?;
        set(section, name, "formula", quoted.into());
        if let (Some(definition), Some(entry)) = (definition, section.get_mut(name)) {
            set_presentation(entry, definition);
        }
        Ok(())
    }

    /// The list of `SAVED_VIEW` as the file has it now, since another pmtop may have changed it.
    fn saved_columns(&self) -> Array {
        let view = self.document.get("views").and_then(|it| it.get(SAVED_VIEW));
        let list = view.map(|view| view.get("columns").unwrap_or(view));
        list.and_then(Item::as_array).cloned().unwrap_or_default()
    }

    /// Adds the unsaved metrics that a formula names, and returns the formula's tree.
    fn add_inputs(&mut self, text: &str) -> Result<Expr, SaveError> {
        let expr = formula::parse(text, self.names).map_err(SaveError::Formula)?;
        for (name, _) in expr.names() {
            self.add_if_unsaved(name)?;
        }
        Ok(expr)
    }

    fn add_if_unsaved(&mut self, name: &str) -> Result<(), SaveError> {
        let without_modifiers = name.rsplit_once(':').map_or(name, |(stem, _)| stem);
        let users = self.names.users();
        let Some(definition) = users.get(name).or(users.get(without_modifiers)) else {
            return Ok(());
        };
        let Body::Formula(text) = &definition.body else {
            return Ok(());
        };
        let metrics = self.document.get("metrics");
        let written = metrics.and_then(|metrics| metrics.get(&definition.name)?.as_str());
        if definition.is_saved || written == Some(text) {
            return Ok(());
        }
        self.set_metric(&definition.name, text)
    }

    /// The table under a heading, which is added if the file lacks it.
    fn section(&mut self, heading: &'static str) -> Result<&mut dyn TableLike, SaveError> {
        let document = &mut self.document;
        if !document.contains_key(heading) {
            // A comment at the end of the file belongs to what is above it, or is the file's title.
            let mut table = Table::new();
            let trailing = document
                .trailing()
                .as_str()
                .unwrap_or_default()
                .trim_end()
                .to_owned();
            if !trailing.is_empty() {
                table.decor_mut().set_prefix(format!("{trailing}\n\n"));
                document.set_trailing("");
            }
            document.insert(heading, Item::Table(table));
        }
        document[heading]
            .as_table_like_mut()
            .ok_or_else(|| SaveError::NotATable {
                path: self.path.to_owned(),
                heading,
            })
    }
}

/// Sets an entry's short form, or the `key` of its long form, and keeps the comments around it.
fn set(section: &mut dyn TableLike, name: &str, key: &str, mut value: Value) {
    match section.get_mut(name) {
        Some(Item::Value(old)) if !old.is_inline_table() => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        Some(entry) if entry.is_table_like() => {
            if let Some(long) = entry.as_table_like_mut() {
                set(long, key, key, value);
            }
        }
        _ => drop(section.insert(name, Item::Value(value))),
    }
}

/// Gives an entry a definition's label, unit and direction, for which it takes the long form.
fn set_presentation(entry: &mut Item, definition: &Definition) {
    for (key, text) in [
        ("label", definition.label.as_deref()),
        ("unit", definition.unit.as_ref().map(Unit::as_str)),
        ("better", definition.better.map(Better::as_str)),
    ] {
        let written = entry.get(key).and_then(Item::as_str);
        let Some(text) = text.filter(|text| Some(*text) != written) else {
            continue;
        };
        if let Item::Value(short @ Value::String(_)) = entry {
            let decor = std::mem::take(short.decor_mut());
            *short = Value::from_iter([("formula", short.clone())]);
            *short.decor_mut() = decor;
        }
        if let Some(long) = entry.as_table_like_mut() {
            set(long, key, key, text.into());
        }
    }
}
