//! From the command line to a [`Session`]: all that the screen, batch mode, `record` and `serve`
//! start from.

mod catalog;
mod failure;
mod feed;
pub(crate) mod flags;
mod notices;
mod subject;
mod warn;

use std::{sync::Arc, time::Duration};

use self::flags::{
    CollectorOptions, ColumnOptions, MAX_DELAY, MIN_DELAY, NameOptions, OrderOptions, PaceOptions,
    RowOptions,
};
pub(crate) use self::{
    catalog::{Catalog, RECORDED_VIEW},
    failure::{Failure, Outcome},
    feed::{Feed, terminated_status},
    notices::Notices,
    subject::Subject,
    warn::warn,
};
use crate::{
    machine::Machine,
    model::{By, Filter, Grouping, Sort, SortBy, cgroup, suits_functions},
    problem::Problem,
    recording::{Reader, Watched},
    registry::{Availability, NameRegistry, Quantity, SAVED_VIEW},
    source::{self, Backend, Demand, OpenError},
    text::printable,
};

/// The default view of the screen, and that of everything that prints. Scripts rely on the second.
pub(crate) const SCREEN_VIEW: &str = "triage";
pub(crate) const PRINTED_VIEW: &str = "overview";

const DEFAULT_DELAY: Duration = Duration::from_secs(1);

/// The shared flags, checked and resolved.
pub(crate) struct Session {
    pub backend: Arc<dyn Backend>,
    /// In a replay, the recorded one.
    pub machine: Arc<Machine>,
    pub registry: NameRegistry,
    pub availability: Box<dyn Availability + Send>,
    pub columns: Vec<Quantity>,
    pub view: Option<String>,
    /// Why some of the view's columns were left out.
    pub missing: Vec<Problem>,
    pub grouping: Grouping,
    /// None unless the user chose one; then see `Sort::usual`.
    pub sort: Option<Sort>,
    pub filter: Filter,
    pub delay: Duration,
    /// The number of ticks after which to stop.
    pub count: Option<u64>,
    /// Faults in the definitions that were loaded, not yet shown.
    pub warnings: Vec<String>,
    pub subject: Subject,
}

/// The flags from which a session is made.
pub(crate) struct SessionFlags<'a> {
    pub names: &'a NameOptions,
    pub columns: &'a ColumnOptions,
    /// The view unless those name one, or the subject is a recording.
    pub default_view: &'static str,
    pub rows: RowOptions,
    pub order: OrderOptions,
    pub pace: PaceOptions,
    pub collector: CollectorOptions,
}

impl Session {
    /// `by` is what a row is, unless the flags or the subject ask for something else.
    pub fn new(subject: Subject, flags: SessionFlags<'_>, by: By) -> Result<Self, Failure> {
        let backend = source::host_with(flags.collector.kind());
        let (mut catalog, default_view, delay) = match &subject {
            Subject::Live(_) | Subject::Command(_) => {
                let catalog = flags.names.extend(Catalog::of_host(&*backend))?;
                (catalog, flags.default_view, DEFAULT_DELAY)
            }
            Subject::Recording(reader) => {
                let mut catalog = flags.names.extend(Catalog::of_recording(reader))?;
                catalog.add_recorded_view(reader);
                (catalog, RECORDED_VIEW, recorded_delay(reader))
            }
        };
        let mut columns = flags.columns.resolve(&mut catalog, default_view)?;
        let mut filter = flags.order.filter();
        let mut grouping = grouping(&subject, flags.rows, by, filter.nests, &*backend)?;
        if grouping.by == By::Function && !filter.text.trim().is_empty() {
            grouping.sample_filter = Some(Filter {
                text: std::mem::take(&mut filter.text).trim().to_lowercase(),
                ..filter.clone()
            });
        }
        if grouping.by == By::Function
            && flags.columns.is_default()
            && flags.default_view == PRINTED_VIEW
        {
            columns.quantities.retain(suits_functions);
        }
        // Whoever names a process wants to see it, even asleep.
        filter.idle |= subject.is_processes();
        let mut session = Self {
            backend,
            machine: catalog.machine().clone(),
            registry: catalog.registry,
            availability: catalog.availability,
            columns: columns.quantities,
            view: columns.view,
            missing: columns.missing,
            grouping,
            sort: None,
            filter,
            delay: flags.pace.delay.unwrap_or(delay),
            count: flags.pace.count,
            warnings: catalog.warnings,
            subject,
        };
        if let Some(text) = &flags.order.sort {
            session.sort = Some(session.sort_named(text)?);
        }
        Ok(session)
    }

    /// Adds the columns that were saved on the screen, as far as they can be counted.
    pub fn add_saved_columns(&mut self) {
        let saved = self.registry.select(SAVED_VIEW, &*self.availability);
        for quantity in saved.unwrap_or_default().quantities {
            if self.columns.iter().all(|it| it.name != quantity.name) {
                self.columns.push(quantity);
            }
        }
    }

    /// Whether tasks that did not run have rows.
    pub fn shows_idle(&self) -> bool {
        let sort = self.sort.unwrap_or(Sort::usual(self.grouping.by));
        self.filter.idle || sort.ranks_sleepers(&self.columns)
    }

    pub fn demand(&self) -> Demand {
        // A tree needs the ancestors that sleep.
        let with_idle = self.shows_idle() || self.filter.nests;
        self.grouping.demand(&self.columns, with_idle, self.delay)
    }

    /// The order that `--sort` names. A known name that is not yet a column becomes one.
    fn sort_named(&mut self, text: &str) -> Result<Sort, Failure> {
        let (name, ascending) = match text.strip_suffix(":asc") {
            Some(name) => (name, true),
            None => (text.strip_suffix(":desc").unwrap_or(text), false),
        };
        let columns = &self.columns;
        let by_name = columns.iter().position(|column| column.name == name);
        let by_label = (columns.iter()).position(|column| column.label.eq_ignore_ascii_case(name));
        let by = match (by_name.or(by_label), SortBy::named(name)) {
            (Some(column), _) => SortBy::Column(column),
            (None, Some(by)) => by,
            (None, None) => SortBy::Column(self.add_sort_column(name)?),
        };
        Ok(Sort { by, ascending })
    }

    /// The index of the column with this name's values, which is added unless it is there under
    /// another name.
    fn add_sort_column(&mut self, name: &str) -> Result<usize, Failure> {
        let wanted = self.registry.quantity(name).map_err(|diagnostic| {
            let names: Vec<_> = self.columns.iter().map(|it| printable(&it.name)).collect();
            let names = names.join(", ");
            Failure::usage(format!("--sort: {diagnostic}\nThe columns are {names}"))
        })?;
        let same = self.columns.iter().position(|column| {
            column.formula == wanted.formula
                && column
                    .inputs
                    .iter()
                    .map(|it| &it.event)
                    .eq(&wanted.events())
        });
        Ok(same.unwrap_or_else(|| {
            self.columns.push(wanted);
            self.columns.len() - 1
        }))
    }
}

fn recorded_delay(reader: &Reader) -> Duration {
    let seconds = reader.header().delay_seconds;
    let seconds = seconds.clamp(MIN_DELAY.as_secs_f64(), MAX_DELAY.as_secs_f64());
    Duration::try_from_secs_f64(seconds).unwrap_or(DEFAULT_DELAY)
}

/// The grouping that the flags ask for, if the subject has the counts for it.
fn grouping(
    subject: &Subject,
    rows: RowOptions,
    by: By,
    is_tree: bool,
    backend: &dyn Backend,
) -> Result<Grouping, Failure> {
    let lacks_tasks =
        matches!(subject, Subject::Recording(reader) if reader.header().watched == Watched::Cpus);
    let default_by = if is_tree {
        By::Process
    } else if matches!(subject, Subject::Recording(reader) if reader.header().has_functions) {
        By::Function
    } else if subject.is_processes() {
        By::Thread
    } else if lacks_tasks {
        By::Cpu
    } else {
        by
    };
    let mut grouping = rows.grouping(default_by)?;
    if is_tree && grouping.by != By::Process {
        return Err(Failure::usage(
            "--tree nests processes; leave out --by and --depth",
        ));
    }
    if subject.is_processes() && grouping.by.is_topology() {
        return Err(Failure::usage(format!(
            "--by {} needs the whole machine: watched processes are not counted per CPU; use --by thread, process, name, label, cgroup or function",
            grouping.by.as_str()
        )));
    }
    if lacks_tasks && grouping.needs_tasks() {
        return Err(Failure::usage(
            "this recording has no tasks; use --by cpu, core, socket or node, without --cgroup",
        ));
    }
    if let Some(path) = &mut grouping.cgroup
        && !subject.is_recording()
        && backend.lacks_cgroup(path)
    {
        *path = occupied_cgroup(backend, path)?;
    }
    Ok(grouping)
}

/// The cgroup that is meant by a path which no mounted hierarchy has: one of a hierarchy that is
/// not mounted, or the short name that a table shows. A misspelt path is an error, since it would
/// pass for a cgroup in which nothing runs.
fn occupied_cgroup(backend: &dyn Backend, typed: &str) -> Result<String, Failure> {
    let occupied = backend.occupied_cgroups();
    if occupied.iter().any(|path| cgroup::contains(typed, path)) {
        return Ok(typed.to_owned());
    }
    let name = typed.trim_start_matches('/');
    let named: Vec<_> = occupied
        .iter()
        .filter(|it| cgroup::readable(it) == name)
        .collect();
    match named[..] {
        [only] => Ok(only.to_string()),
        [] => Err(OpenError::NoCgroup(typed.to_owned()).into()),
        [first, second, ..] => Err(Failure::usage(format!(
            "several cgroups are called {}; give a path, such as {} or {}",
            printable(name),
            printable(first),
            printable(second)
        ))),
    }
}
