//! The first two lines of a recording, without which there is none.

use std::io;

use super::{
    columns::Columns,
    error::{BadRecording, Damage},
    header::Header,
    lines::{LineRead, LineReader, MAGIC},
    schema::{FORMAT, FormatOnly, StoredLine},
};

const BOM: &[u8] = b"\xef\xbb\xbf";

/// The header, and whether it says that the recorder has not finished.
pub(super) fn read_header(lines: &mut LineReader) -> io::Result<(Header, bool)> {
    check_magic(
        lines
            .peek((BOM.len() + MAGIC.len()) as u64)
            .map_err(inflating)?,
    )?;
    read_whole_line(lines, 1, BadRecording::EndsInHeader)?;
    let line = without_bom(lines.line());
    // The format is read alone first, since another format's header may have another layout.
    if let Ok(FormatOnly::Header { format }) = serde_json::from_slice(line)
        && format != FORMAT
    {
        return Err(BadRecording::OtherFormat(format).into());
    }
    let damage = match parse(line) {
        Ok(StoredLine::Header(header)) => {
            let is_open = header.finished == Some(false);
            return Ok((Header::from(*header), is_open));
        }
        Ok(_) => Damage::OtherKind("header"),
        Err(damage) => damage,
    };
    Err(BadRecording::DamagedLine(1, damage).into())
}

/// Reads a line without which there is no recording.
fn read_whole_line(lines: &mut LineReader, number: usize, at_end: BadRecording) -> io::Result<()> {
    match lines.advance(None).map_err(inflating)? {
        LineRead::Complete => Ok(()),
        LineRead::TooLong => Err(BadRecording::DamagedLine(number, Damage::TooLong).into()),
        LineRead::Interrupted | LineRead::End => Err(at_end.into()),
    }
}

/// Refuses a file by its first bytes, and says what it seems to be.
fn check_magic(start: &[u8]) -> Result<(), BadRecording> {
    if !start.ends_with(b"\n") && without_bom(start).starts_with(MAGIC) {
        return Ok(());
    }
    Err(match start {
        [] => BadRecording::Empty,
        [0x28, 0xb5, 0x2f, 0xfd, ..] => BadRecording::Compressed {
            decompressor: "zstdcat",
        },
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => BadRecording::Utf16,
        _ => BadRecording::NotARecording,
    })
}

fn without_bom(line: &[u8]) -> &[u8] {
    line.strip_prefix(BOM).unwrap_or(line)
}

pub(super) fn read_columns(lines: &mut LineReader) -> io::Result<Columns> {
    read_whole_line(lines, 2, BadRecording::EndsBeforeTicks)?;
    match parse(lines.line()) {
        Ok(StoredLine::Columns(columns)) => Ok(columns.into()),
        Ok(_) => Err(BadRecording::EndsBeforeTicks.into()),
        Err(damage) => Err(BadRecording::DamagedLine(2, damage).into()),
    }
}

fn parse(line: &[u8]) -> Result<StoredLine, Damage> {
    Ok(serde_json::from_slice(line)?)
}

/// An error that is not the system's comes from inflating.
fn inflating(error: io::Error) -> io::Error {
    match error.raw_os_error() {
        Some(_) => error,
        None => BadRecording::BadCompression.into(),
    }
}
