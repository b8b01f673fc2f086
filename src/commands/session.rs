//! The flags resolved: all that the screen, batch mode, `record` and `serve` start from.

use std::{ffi::OsString, path::Path, sync::Arc, time::Duration};

use super::{
    Failure,
    columns::ColumnOptions,
    names::NameOptions,
    options::{OrderOptions, PaceOptions, RowOptions},
};
use crate::{
    machine::Machine,
    model::{By, Filter, Grouping, Sort, SortBy},
    problem::Problem,
    recording::{Reader, Watched},
    registry::{Availability, Quantity, Registry},
    source::{
        Demand, Target,
        linux::{Roots, Trials, probe},
    },
    text::printable,
};

const USUAL_DELAY: Duration = Duration::from_secs(1);

pub(crate) struct Session {
    /// In a replay, the recorded one.
    pub machine: Arc<Machine>,
    pub registry: Registry,
    pub availability: Box<dyn Availability>,
    pub columns: Vec<Quantity>,
    pub view: Option<String>,
    /// Why some of the view's columns were left out.
    pub missing: Vec<Problem>,
    pub shape: Grouping,
    /// None unless the user chose one; then see `Sort::usual`.
    pub sort: Option<Sort>,
    pub filter: Filter,
    pub delay: Duration,
    pub count: Option<u64>,
    /// Printable, and not yet shown.
    pub warnings: Vec<String>,
    pub subject: Subject,
}

/// What to watch.
#[derive(Debug)]
pub(crate) enum Subject {
    Live(Target),
    /// Not yet launched.
    Command(Vec<OsString>),
    Recording(Box<Reader>),
}

/// The flags from which a session is made.
pub(crate) struct Choices<'a> {
    pub names: &'a NameOptions,
    pub columns: &'a ColumnOptions,
    pub rows: RowOptions,
    pub order: OrderOptions,
    pub pace: PaceOptions,
}

impl Subject {
    /// Whether there are only some processes, and so no CPUs.
    pub fn is_processes(&self) -> bool {
        match self {
            Self::Live(target) => !matches!(target, Target::Machine(_)),
            Self::Command(_) => true,
            Self::Recording(reader) => reader.header().watched == Watched::Processes,
        }
    }
}

impl Session {
    /// On this machine. `by` is the grouping unless the flags or the subject suggest another.
    pub fn live(subject: Subject, choices: Choices<'_>, by: By) -> Result<Self, Failure> {
        let machine = Arc::new(probe(&Roots::host()));
        let (mut registry, warnings) = choices.names.registry(machine.clone())?;
        let availability = Trials::new(machine.clone());
        let columns = (choices.columns).resolve(&mut registry, &availability, "overview")?;
        let session = Self {
            machine,
            registry,
            availability: Box::new(availability),
            columns: columns.quantities,
            view: columns.view,
            missing: columns.missing,
            shape: Grouping::by(by),
            sort: None,
            filter: Filter::default(),
            delay: USUAL_DELAY,
            count: None,
            warnings,
            subject,
        }
        .arranged(choices)?;
        session
            .shape
            .cgroup
            .as_deref()
            .map(find_cgroup)
            .transpose()?;
        Ok(session)
    }

    /// Applies the flags that say how rows are made, ordered and paced.
    pub(super) fn arranged(mut self, choices: Choices<'_>) -> Result<Self, Failure> {
        let is_processes = self.subject.is_processes();
        let usual = if is_processes {
            By::Thread
        } else {
            self.shape.by
        };
        self.shape = choices.rows.shape(usual)?;
        if is_processes && self.shape.by.is_topology() {
            return Err(Failure::usage(format!(
                "--by {} needs the whole machine: watched processes are not counted per CPU; use --by thread, process, name or cgroup",
                self.shape.by.as_str()
            )));
        }
        self.filter = choices.order.filter();
        // Whoever names a process wants to see it, even asleep.
        self.filter.idle |= is_processes;
        if let Some(text) = &choices.order.sort {
            self.sort = Some(self.sort_named(text)?);
        }
        self.delay = choices.pace.delay.unwrap_or(self.delay);
        self.count = choices.pace.count;
        Ok(self)
    }

    pub fn demand(&self) -> Demand {
        self.shape
            .demand(&self.columns, self.filter.idle, self.delay)
    }

    /// A known name that is not yet a column becomes one.
    fn sort_named(&mut self, text: &str) -> Result<Sort, Failure> {
        let (name, ascending) = match text.strip_suffix(":asc") {
            Some(name) => (name, true),
            None => (text.strip_suffix(":desc").unwrap_or(text), false),
        };
        let find = |is: &dyn Fn(&Quantity) -> bool| self.columns.iter().position(is);
        let shown = find(&|column| column.name == name)
            .or_else(|| find(&|column| column.label.eq_ignore_ascii_case(name)));
        let by = match shown.map(SortBy::Column).or(SortBy::named(name)) {
            Some(by) => by,
            None => {
                let wanted = self.registry.quantity(name).map_err(|diagnostic| {
                    let names: Vec<_> = self.columns.iter().map(|it| &*it.name).collect();
                    let names = names.join(", ");
                    let names = printable(&names);
                    Failure::usage(format!("--sort: {diagnostic}\nThe columns are {names}"))
                })?;
                let same = find(&|column| {
                    column.formula == wanted.formula && column.bundle() == wanted.bundle()
                });
                SortBy::Column(same.unwrap_or_else(|| {
                    self.columns.push(wanted);
                    self.columns.len() - 1
                }))
            }
        };
        Ok(Sort { by, ascending })
    }
}

/// A misspelt path would otherwise pass for a cgroup in which nothing runs.
fn find_cgroup(path: &str) -> Result<(), Failure> {
    let mounts = [
        "/sys/fs/cgroup",
        "/sys/fs/cgroup/unified",
        "/sys/fs/cgroup/perf_event",
    ];
    let mounts = mounts.map(Path::new).into_iter();
    let mut mounts = mounts
        .filter(|at| at.join("cgroup.procs").exists())
        .peekable();
    let is_missing = |mount: &Path| matches!(mount.join(&path[1..]).try_exists(), Ok(false));
    if mounts.peek().is_some() && mounts.all(is_missing) {
        return Err(Failure::usage(format!(
            "there is no cgroup {}; pmtop --by cgroup --format csv -n 1 lists those that are busy",
            printable(path)
        )));
    }
    Ok(())
}
