//! What batch mode prints for a tick, whatever the format.

pub(crate) mod csv;
pub(crate) mod json;
pub(crate) mod table;

use std::{borrow::Cow, time::SystemTime};

use crate::{
    model::{By, Column, Identity, Row, Table},
    registry::Quantity,
};

/// A tick's chosen rows in their order, and its columns.
pub(crate) struct TickReport<'a> {
    pub table: &'a Table,
    pub rows: Vec<&'a Row>,
    pub columns: Vec<Column<'a>>,
}

/// One part of a row's identity.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Field<'a> {
    Number(u64),
    Text(Cow<'a, str>),
}

impl<'a> TickReport<'a> {
    pub fn new(table: &'a Table, order: &[usize], columns: &'a [Quantity]) -> Self {
        Self {
            table,
            rows: order.iter().map(|at| &table.rows[*at]).collect(),
            columns: columns.iter().map(|column| table.column(column)).collect(),
        }
    }

    /// The `--by` word, or what else the row is.
    pub(super) fn kind(&self, row: &'a Row) -> Cow<'a, str> {
        match row.key.by() {
            Some(_) => self.table.by.as_str().into(),
            None => row.identity.name(),
        }
    }

    pub(super) fn rows_and_total(&self) -> impl Iterator<Item = &'a Row> {
        self.rows.iter().copied().chain([&self.table.total])
    }
}

/// The keys that identify a row. Scripts rely on them.
pub(super) fn fields(by: By) -> &'static [&'static str] {
    match by {
        By::Process => &["pid", "started", "name", "user"],
        By::Thread => &["pid", "tid", "started", "name", "user"],
        By::Name => &["name", "user", "processes"],
        By::Cgroup => &["cgroup", "name"],
        By::Cpu => &["cpu", "core", "socket", "node"],
        By::Core => &["core", "socket"],
        By::Socket => &["socket"],
        By::Node => &["node"],
    }
}

pub(super) fn field<'a>(row: &'a Row, key: &str) -> Option<Field<'a>> {
    let identity = &row.identity;
    let number = |number: &u32| Field::Number(u64::from(*number));
    row.key.by()?;
    Some(match (key, identity) {
        ("pid", _) => number(&identity.process()?.pid),
        ("tid", Identity::Thread(thread)) => number(&thread.tid),
        ("started", Identity::Thread(thread)) => Field::Text(timestamp(thread.started).into()),
        ("started", _) => Field::Text(timestamp(identity.process()?.started).into()),
        ("name", _) => Field::Text(identity.name()),
        ("user", _) => Field::Text(identity.user()?.into()),
        ("processes", Identity::Name { processes, .. }) => Field::Number(*processes as u64),
        ("cgroup", Identity::Cgroup(path)) => Field::Text(Cow::Borrowed(path)),
        ("cpu", Identity::Cpu(cpu)) => number(&cpu.id),
        ("core", Identity::Cpu(cpu)) => number(&cpu.core),
        ("socket", Identity::Cpu(cpu)) => number(&cpu.socket),
        ("node", Identity::Cpu(cpu)) => number(&cpu.node),
        ("core", Identity::Core { core, .. }) => number(core),
        ("socket", Identity::Core { socket, .. } | Identity::Socket(socket)) => number(socket),
        ("node", Identity::Node(node)) => number(node),
        _ => return None,
    })
}

impl Field<'_> {
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Number(number) => number.to_string().into(),
            Self::Text(text) => crate::text::printable(text),
        }
    }
}

/// RFC 3339 in UTC, to the millisecond.
pub(super) fn timestamp(time: SystemTime) -> String {
    format!("{:.3}", jiff::Timestamp::try_from(time).unwrap_or_default())
}
