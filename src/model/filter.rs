//! What a search asks of a row.

use std::sync::Arc;

use super::row::Identity;
use crate::source::{Function, Owner, Process};

/// The conditions that a row has to meet to be shown.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Filter {
    /// Text that is in a row's name, user or path, in any case, or is its PID or TID.
    pub text: String,
    /// The text may also be in its label or command line.
    pub searches_commands: bool,
    /// Keeps only this user's rows, among those that have users.
    pub user: Option<Arc<str>>,
    /// Hides rows that were busy for less than this percentage of one CPU.
    pub min_cpu: Option<f64>,
    /// Keeps tasks that did not run.
    pub idle: bool,
    /// Processes are shown under their ancestors, which therefore pass too; see `Table::nest`.
    pub nests: bool,
}

impl Filter {
    /// Whether it asks for some rows by their text or user.
    pub fn chooses_by_name(&self) -> bool {
        !self.text.trim().is_empty() || self.user.is_some()
    }
}

/// Whether the text of a filter, which is in lower case, passes a task's own row.
pub(super) fn task_mentions(owner: &Owner, filter: &Filter) -> bool {
    let identity = match owner {
        Owner::Thread(thread) => Identity::Thread(thread.clone()),
        Owner::Process(process) | Owner::EndedChildren(process) => {
            Identity::Process(process.clone())
        }
        Owner::Idle | Owner::Unattributed | Owner::ShortLived => return false,
    };
    mentions(&identity, &filter.text)
        || (filter.searches_commands && command_mentions(&identity, &filter.text))
}

/// Whether `text`, which is in lower case, is in a function's name or object.
pub(crate) fn function_mentions(function: &Function, text: &str) -> bool {
    let mut names = function.name.iter().chain([&function.object]);
    names.any(|name| name.to_lowercase().contains(text))
}

/// Whether `text`, which is in lower case, is in one of a row's names, or is its PID or TID.
pub(super) fn mentions(identity: &Identity, text: &str) -> bool {
    let process = identity.process().or(identity.parent());
    let name = identity.name();
    let names = [
        Some(&*name),
        identity.user(),
        process.map(|process| &*process.name),
        process.and_then(|process| process.full_name.as_deref()),
        identity.cgroup(),
        identity.function().map(|it| &*it.object),
    ];
    let cut_name = match (process, identity) {
        (Some(process), _) if process.full_name.is_none() => Some(&process.name),
        (None, Identity::Name { name, .. }) => Some(name),
        _ => None,
    };
    if cut_name.is_some_and(|name| may_be_cut_from(name, text)) {
        return true;
    }
    if names
        .into_iter()
        .flatten()
        .any(|name| name.to_lowercase().contains(text))
    {
        return true;
    }
    let ids = [
        process.map(|process| process.pid),
        identity.thread().map(|thread| thread.tid),
    ];
    text.parse().is_ok_and(|id| ids.contains(&Some(id)))
}

/// Whether `text`, which is in lower case, is in the label or command line of a row's process.
pub(super) fn command_mentions(identity: &Identity, text: &str) -> bool {
    let Some(process) = identity.process() else {
        return false;
    };
    let command = process.invocation.command.as_ref();
    process.label().to_lowercase().contains(text)
        || command.is_some_and(|it| it.text().to_lowercase().contains(text))
}

/// Whether a task's name may be what the kernel has left of `text`, which is in lower case.
fn may_be_cut_from(name: &str, text: &str) -> bool {
    name.len() == Process::MAX_NAME_BYTES && text.starts_with(&name.to_lowercase())
}
