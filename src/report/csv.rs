//! What all CSV has in common: RFC 4180, a `notes` cell, and names that stay text.

use std::io::{self, Write};

use crate::{
    text::{distinct, printable},
    value::Value,
};

/// One record of a CSV file, built cell by cell.
pub(super) struct CsvRecord(csv::ByteRecord);

impl Default for CsvRecord {
    fn default() -> Self {
        Self(csv::ByteRecord::with_capacity(256, 16))
    }
}

impl CsvRecord {
    /// Adds text, in a form that neither a terminal nor a spreadsheet will act on.
    pub fn text(&mut self, text: impl AsRef<str>) -> &mut Self {
        let text = printable(text.as_ref());
        if text.trim_start().starts_with(['=', '+', '-', '@']) {
            self.0.push_field(format!("'{text}").as_bytes());
        } else {
            self.0.push_field(text.as_bytes());
        }
        self
    }

    /// Adds text that identifies a row, so that different names stay different.
    pub fn name(&mut self, name: &str) -> &mut Self {
        self.text(distinct(name))
    }

    /// Adds a number, or an empty cell for an absent one.
    pub fn number(&mut self, number: impl Into<Option<f64>>) -> &mut Self {
        match number.into() {
            None => self.0.push_field(b""),
            Some(number) => self.0.push_field(number.to_string().as_bytes()),
        }
        self
    }
}

impl<T: AsRef<str>> FromIterator<T> for CsvRecord {
    fn from_iter<I: IntoIterator<Item = T>>(texts: I) -> Self {
        let mut record = Self::default();
        for text in texts {
            record.text(text);
        }
        record
    }
}

pub(super) fn write_records(
    out: &mut impl Write,
    records: impl IntoIterator<Item = CsvRecord>,
) -> io::Result<()> {
    let mut csv = csv::WriterBuilder::new()
        .terminator(csv::Terminator::CRLF)
        .from_writer(Vec::new());
    for CsvRecord(cells) in records {
        csv.write_byte_record(&cells)?;
    }
    // Written here, since the csv crate would hide a closed pipe in an error of its own.
    out.write_all(&csv.into_inner().map_err(csv::IntoInnerError::into_error)?)
}

/// The entries of a `notes` cell, such as `cycles: estimated user-only coverage=0.250`.
pub(super) fn notes<'a>(values: impl Iterator<Item = (&'a str, Value)>) -> Vec<String> {
    let mut notes = Vec::new();
    for (name, value) in values.filter(|(_, value)| !value.is_exact()) {
        let remarks = value.remarks().join(" ");
        if let Some(coverage) = value.coverage() {
            notes.push(format!("{name}: {remarks} coverage={coverage:.3}"));
        } else {
            notes.push(format!("{name}: {remarks}"));
        }
    }
    notes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_disarmed_but_a_negative_number_is_not() {
        let mut record = CsvRecord::default();
        record.text("-1+\x07").number(-1.0).number(None);
        let mut text = Vec::new();
        write_records(&mut text, [record]).unwrap();
        assert_eq!(text, b"'-1+\\x07,-1,\r\n");
    }
}
