//! The fields that identify a row, such as its PID or its socket. The screen and every format
//! take their keys, headings and values from here.

use std::{borrow::Cow, time::SystemTime};

use super::row::Identity;

/// One part of what identifies a row. `By::kind` says which of them each kind of row has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum IdField {
    Pid,
    Tid,
    /// The task's start time.
    Started,
    /// The row's name, under the heading for processes.
    Command,
    /// The row's name, under the heading for threads.
    ThreadName,
    /// The row's name, under the heading for cgroups: `nginx.service`.
    CgroupName,
    /// The label of the row's process or processes.
    Label,
    /// The same, under the heading for the process that a thread belongs to.
    ProcessLabel,
    User,
    /// How many processes the row sums.
    Processes,
    CgroupPath,
    Cpu,
    Core,
    Socket,
    Node,
    FunctionName,
    /// The program, library or part of the kernel that has the row's function.
    Object,
}

/// The value of an `IdField`. Text is raw, and may hold control characters.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum FieldValue<'a> {
    Number(u64),
    Text(Cow<'a, str>),
    Time(SystemTime),
    /// The row has the field, and its value is not known.
    Unknown,
}

/// The side of a table's column at which its text stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Align {
    Left,
    Right,
}

/// What rows are sorted by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SortBy {
    /// An index into the columns.
    Column(usize),
    /// The row's key: its PID, its CPU's number, its cgroup's path and so on.
    Id,
    /// The name, and then the label.
    Name,
    User,
}

impl IdField {
    /// The JSON key, CSV heading and Prometheus label. Scripts rely on it.
    pub fn key(self) -> &'static str {
        match self {
            Self::Pid => "pid",
            Self::Tid => "tid",
            Self::Started => "started",
            Self::Command | Self::ThreadName | Self::CgroupName => "name",
            Self::Label | Self::ProcessLabel => "label",
            Self::User => "user",
            Self::Processes => "processes",
            Self::CgroupPath => "cgroup",
            Self::Cpu => "cpu",
            Self::Core => "core",
            Self::Socket => "socket",
            Self::Node => "node",
            Self::FunctionName => "function",
            Self::Object => "object",
        }
    }

    /// The heading on the screen and in batch mode's table.
    pub fn heading(self) -> &'static str {
        match self {
            Self::Pid => "PID",
            Self::Tid => "TID",
            Self::Started => "STARTED",
            Self::Command | Self::Label => "COMMAND",
            Self::ThreadName => "THREAD",
            Self::CgroupName | Self::CgroupPath => "CGROUP",
            Self::ProcessLabel => "PROCESS",
            Self::User => "USER",
            Self::Processes => "PROCS",
            Self::Cpu => "CPU",
            Self::Core => "CORE",
            Self::Socket => "SOCKET",
            Self::Node => "NODE",
            Self::FunctionName => "FUNCTION",
            Self::Object => "OBJECT",
        }
    }

    pub fn align(self) -> Align {
        match self {
            Self::Pid
            | Self::Tid
            | Self::Processes
            | Self::Cpu
            | Self::Core
            | Self::Socket
            | Self::Node => Align::Right,
            Self::Started
            | Self::Command
            | Self::ThreadName
            | Self::CgroupName
            | Self::Label
            | Self::ProcessLabel
            | Self::User
            | Self::FunctionName
            | Self::Object
            | Self::CgroupPath => Align::Left,
        }
    }

    /// The order that this field stands for, if rows can be sorted by it.
    pub fn sort_key(self) -> Option<SortBy> {
        match self {
            Self::Pid
            | Self::Tid
            | Self::CgroupPath
            | Self::Cpu
            | Self::Core
            | Self::Socket
            | Self::Node => Some(SortBy::Id),
            Self::Command
            | Self::ThreadName
            | Self::CgroupName
            | Self::Label
            | Self::FunctionName => Some(SortBy::Name),
            Self::User => Some(SortBy::User),
            Self::Started | Self::ProcessLabel | Self::Processes | Self::Object => None,
        }
    }

    /// A row's value for this field. A special row, such as the total, has none, but ended children
    /// have their parent's name and user.
    pub fn get(self, identity: &Identity) -> Option<FieldValue<'_>> {
        if matches!(identity, Identity::Special(_)) {
            return None;
        }
        let value = match self {
            Self::Pid => identity.process()?.pid.into(),
            Self::Tid => identity.thread()?.tid.into(),
            Self::Started => match identity.thread() {
                Some(thread) => FieldValue::Time(thread.started),
                None => FieldValue::Time(identity.process()?.started),
            },
            Self::Command | Self::ThreadName | Self::CgroupName => {
                FieldValue::Text(identity.name())
            }
            Self::Label | Self::ProcessLabel => FieldValue::Text(identity.label()),
            Self::User => FieldValue::Text(identity.user()?.into()),
            Self::Processes => FieldValue::Number(identity.process_count()? as u64),
            Self::CgroupPath => FieldValue::Text(identity.cgroup()?.into()),
            Self::Cpu => identity.location().cpu?.into(),
            Self::Core => identity.location().core?.into(),
            Self::Socket => identity.location().socket?.into(),
            Self::Node => identity.location().node?.into(),
            Self::FunctionName => match &identity.function()?.name {
                Some(name) => FieldValue::Text((**name).into()),
                None => FieldValue::Unknown,
            },
            Self::Object => FieldValue::Text((*identity.function()?.object).into()),
        };
        Some(value)
    }
}

impl From<u32> for FieldValue<'_> {
    fn from(number: u32) -> Self {
        Self::Number(number.into())
    }
}
