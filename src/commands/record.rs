//! `pmtop record`: raw counts into a file, for `pmtop replay`.

use std::{
    fs::File,
    io::{self, IsTerminal},
    os::fd::AsFd,
    path::{Path, PathBuf},
};

use anyhow::anyhow;

use crate::{
    files,
    files::{Cause, FileError},
    model::By,
    plan::counter_use,
    recording::{Columns, Header, Watched, Writer},
    registry::{Kind, Quantity},
    report::recording::stored,
    session::{
        Failure, Feed, Notices, Outcome, Session, SessionFlags,
        flags::{ColumnOptions, NameOptions, OrderOptions, PaceOptions, RowOptions, TargetOptions},
        warn,
    },
    text::printable,
};

/// What later formulas most often need, each group stored if it costs no column its exactness.
const ALSO: [&[&str]; 17] = [
    &["task-clock"],
    &["page-faults"],
    &["minor-faults"],
    &["major-faults"],
    &["context-switches"],
    &["cpu-migrations"],
    &["user-time"],
    &["system-time"],
    &["run-wait"],
    &["steal-time"],
    &["throttled-time"],
    &["energy-pkg"],
    &["energy-cores"],
    &["energy-ram"],
    &["instructions", "cycles"],
    &["cache-references", "cache-misses"],
    &["branches", "branch-misses"],
];

#[derive(Debug, clap::Args)]
pub(crate) struct Record {
    /// Where to store the recording; - is standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// Overwrite FILE if it exists
    #[arg(short, long)]
    force: bool,

    #[command(flatten)]
    target: TargetOptions,
    #[command(flatten, next_help_heading = "Columns")]
    columns: ColumnOptions,
    #[command(flatten, next_help_heading = "Columns")]
    names: NameOptions,

    /// With cpu, core, socket or node, store no tasks, which costs less
    #[arg(long, value_name = "KIND", help_heading = "Rows")]
    by: Option<By>,

    /// Also store the tasks that did not run
    #[arg(long, help_heading = "Rows")]
    idle: bool,

    #[command(flatten)]
    pace: PaceOptions,
}

impl Record {
    pub fn run(self) -> Outcome {
        let is_stdout = self.output == Path::new("-");
        if is_stdout && io::stdout().is_terminal() {
            return Err(Failure::usage(
                "a recording is not for a terminal; name a file, or pipe it into `pmtop replay -`",
            ));
        }
        let flags = SessionFlags {
            names: &self.names,
            columns: &self.columns,
            rows: RowOptions::by(self.by),
            order: OrderOptions::default(),
            pace: self.pace,
        };
        let mut session = Session::new(self.target.subject(), flags, By::Process)?;
        session.filter.idle |= self.idle;
        let is_chosen = !self.columns.events.is_empty() || self.columns.view.is_some();
        let also = if is_chosen {
            Vec::new()
        } else {
            also(&session)
        };
        let mut demand = session.demand();
        demand.bundles.extend(also.iter().map(Quantity::events));
        demand.cgroups = demand.tasks;
        let watched = match (session.subject.is_processes(), demand.tasks) {
            (true, _) => Watched::Processes,
            (false, true) => Watched::Machine,
            (false, false) => Watched::Cpus,
        };
        let header = Header::new(session.machine.clone(), watched, session.delay);
        let columns = Columns::new(&session.registry, &session.columns, &also);

        let mut notices = Notices::start(&session);
        let name = printable(&self.output.to_string_lossy()).into_owned();
        let failed = |ticks: u64, error: io::Error| match error.kind() {
            io::ErrorKind::BrokenPipe => Failure::ClosedPipe,
            _ => anyhow!("cannot write {name}: {error}; it keeps {ticks} complete ticks").into(),
        };
        // The file is touched only once the counters are open, so a wrong PID costs nothing.
        let feed = Feed::open(&*session.backend, session.subject, &demand, is_stdout)?;
        let start = |file: File| {
            let copy = file.try_clone().map_err(|error| failed(0, error))?;
            let writer = Writer::start(copy, header.clone(), columns.clone());
            Ok((file, writer.map_err(|error| failed(0, error))?))
        };
        let opened = match is_stdout {
            true => standard_output().and_then(start).map(Some),
            false => match files::create(&self.output, false) {
                // It can be written, and stays until there is a tick to take its place.
                Err(error) if self.force && matches!(error.cause, Cause::Exists) => Ok(None),
                file => file.map_err(not_created).and_then(start).map(Some),
            },
        };
        let mut output = opened.map_err(|failure| feed.own_failure(failure))?;
        let status = feed.run(session.count, &mut |tick| {
            let (_, writer) = match &mut output {
                Some(output) => output,
                None => {
                    let file = files::create(&self.output, true).map_err(not_created)?;
                    output.insert(start(file)?)
                }
            };
            (writer.tick(tick)).map_err(|error| failed(writer.ticks(), error))?;
            notices.after(tick, &session.columns);
            Ok(())
        });
        match (&status, output) {
            _ if is_stdout => {}
            // An empty file does not stand in the way of the next try.
            (Err(_), Some((file, writer))) if writer.ticks() == 0 => _ = file.set_len(0),
            (Err(_), _) => {}
            (Ok(_), Some((_, writer))) => warn(stored(&writer, &name)),
            (Ok(_), None) => warn(format!("there was no tick to store; {name} is as it was")),
        }
        status
    }
}

fn standard_output() -> Result<File, Failure> {
    let stdout = io::stdout().as_fd().try_clone_to_owned();
    stdout.map(File::from).map_err(Failure::writing)
}

fn not_created(error: FileError) -> Failure {
    match error.cause {
        Cause::Exists => anyhow!("{error}; name another file, or overwrite it with --force").into(),
        _ => anyhow!("cannot create {error}").into(),
    }
}

fn also(session: &Session) -> Vec<Quantity> {
    let mut bundles: Vec<_> = session.columns.iter().map(Quantity::events).collect();
    // Watching processes can take each hardware counter twice.
    let times = if session.subject.is_processes() { 2 } else { 1 };
    let mut chosen = Vec::new();
    for names in ALSO {
        let countable = |name: &&str| {
            let quantity = session.registry.quantity(name).ok()?;
            quantity.availability(&*session.availability).ok()?;
            (quantity.kind == Kind::Event).then_some(quantity)
        };
        let Some(group) = names.iter().map(countable).collect::<Option<Vec<_>>>() else {
            continue;
        };
        let before = counter_use(&session.machine, &bundles).map(|it| it.used);
        bundles.push(group.iter().flat_map(Quantity::events).collect());
        let after = counter_use(&session.machine, &bundles);
        if after.is_none_or(|it| Some(it.used) == before || it.used * times <= it.available) {
            chosen.extend(group);
        } else {
            bundles.pop();
        }
    }
    chosen
}
