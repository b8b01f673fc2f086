//! Saves metrics and views in a user's file, leaving the rest of it as it is.

use std::path::Path;

use toml_edit::{Array, DocumentMut, Item, Table, TableLike, Value};

use super::{FILE_LIMIT, Registry, definitions::Body};
use crate::{
    files::{self, line_and_column},
    formula::{self, Expr},
    text::printable,
};

impl Registry {
    /// Saves a metric with its names quoted, and with any unsaved metrics that it names. The
    /// error is a printable message, and the file is then unchanged.
    pub fn save_metric(&self, path: &Path, name: &str, formula: &str) -> Result<(), String> {
        self.formula(Some(name), formula)
            .map_err(|why| why.to_string())?;
        edit(path, |document| self.write_metric(document, name, formula))
    }

    /// Saves a view, with any unsaved metrics that it needs. A column is a name or a formula.
    pub fn save_view(&self, path: &Path, name: &str, columns: &[String]) -> Result<(), String> {
        formula::check_name(name).map_err(|why| printable(&why).into_owned())?;
        if columns.is_empty() {
            return Err("a view needs a column".to_owned());
        }
        edit(path, |document| {
            let mut list = Array::new();
            for column in columns {
                if self.is_one_name(column) {
                    self.write_if_unsaved(document, column)?;
                    list.push(column);
                } else {
                    list.push(self.write_inputs(document, column)?.to_string());
                }
            }
            set(section(document, "views")?, name, "columns", list.into());
            Ok(())
        })
    }

    fn write_metric(
        &self,
        document: &mut DocumentMut,
        name: &str,
        text: &str,
    ) -> Result<(), String> {
        let quoted = self.write_inputs(document, text)?.to_string();
        let is_event = document
            .get("events")
            .is_some_and(|events| events.get(name).is_some());
        let heading = if is_event { "events" } else { "metrics" };
        set(section(document, heading)?, name, "formula", quoted.into());
        Ok(())
    }

    fn write_inputs(&self, document: &mut DocumentMut, text: &str) -> Result<Expr, String> {
        let expr = formula::parse(text, self).map_err(|why| why.to_string())?;
        expr.names()
            .try_for_each(|(name, _)| self.write_if_unsaved(document, name))?;
        Ok(expr)
    }

    fn write_if_unsaved(&self, document: &mut DocumentMut, name: &str) -> Result<(), String> {
        let unmodified = name.rsplit_once(':').map_or(name, |(stem, _)| stem);
        let definition = self
            .definitions
            .get(name)
            .or(self.definitions.get(unmodified));
        let Some(definition) = definition.filter(|definition| !definition.is_saved) else {
            return Ok(());
        };
        let Body::Formula(text) = &definition.body else {
            return Ok(());
        };
        let written = document
            .get("metrics")
            .and_then(|all| all.get(&definition.name)?.as_str());
        if written == Some(text) {
            return Ok(());
        }
        self.write_metric(document, &definition.name, text)
    }
}

fn edit(
    path: &Path,
    change: impl FnOnce(&mut DocumentMut) -> Result<(), String>,
) -> Result<(), String> {
    let shown = printable(&path.to_string_lossy()).into_owned();
    let text = match files::read_text(path, FILE_LIMIT) {
        Err(error) if error.is_missing() => String::new(),
        text => text.map_err(|error| error.to_string())?,
    };
    let mut document: DocumentMut = text.parse().map_err(|error: toml_edit::TomlError| {
        let (line, column) = line_and_column(&text, error.span().map_or(0, |span| span.start));
        format!(
            "{shown}:{line}:{column}: {}; mend the file, then save again",
            printable(error.message())
        )
    })?;
    change(&mut document).map_err(|why| format!("{shown}: {why}"))?;
    let text = document.to_string();
    if text.len() > FILE_LIMIT {
        return Err(format!(
            "{shown} would grow past its limit of {FILE_LIMIT} bytes"
        ));
    }
    files::replace(path, text.as_bytes()).map_err(|error| error.to_string())
}

fn section<'a>(
    document: &'a mut DocumentMut,
    heading: &str,
) -> Result<&'a mut dyn TableLike, String> {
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
        .ok_or_else(|| format!("`{heading}` is not a table"))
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
