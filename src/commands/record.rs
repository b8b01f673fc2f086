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
    recording::{Columns, Header, Storage, Watched, Writer},
    registry::{Kind, Quantity},
    report::recording::{kept_without, stored},
    session::{
        Failure, Feed, Notices, Outcome, PRINTED_VIEW, Session, SessionFlags,
        flags::{
            CollectorOptions, ColumnOptions, NameOptions, OrderOptions, PaceOptions, RowOptions,
            TargetOptions,
        },
        warn,
    },
    source::{SampleDetail, Tick},
    text::printable,
};

/// What later formulas most often need, and takes no hardware counter. Counts are stored in this
/// order, which compresses best: those that tend to be equal are neighbours, and so are the zeros.
const SOFTWARE_EVENTS: [&str; 11] = [
    "system-time",
    "task-clock",
    "user-time",
    "run-wait",
    "minor-faults",
    "page-faults",
    "context-switches",
    "cpu-migrations",
    "major-faults",
    "steal-time",
    "throttled-time",
];

/// What else they need, each group stored if it costs no column its exactness.
const EXTRA_EVENTS: [&[&str]; 6] = [
    &["energy-pkg"],
    &["energy-cores"],
    &["energy-ram"],
    &["instructions", "cycles"],
    &["cache-references", "cache-misses"],
    &["branches", "branch-misses"],
];

const MIN_MAX_SIZE: u64 = 50_000;

#[derive(Debug, clap::Args)]
pub(crate) struct RecordCommand {
    /// Where to store the recording; a name that ends in .gz is compressed, and - is standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// Overwrite FILE if it exists
    #[arg(short, long)]
    force: bool,

    /// Keep only the newest ticks, in a file of at most this size, such as 500M
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_size: Option<u64>,

    #[command(flatten)]
    target: TargetOptions,
    #[command(flatten, next_help_heading = "What to watch")]
    collector: CollectorOptions,
    #[command(flatten, next_help_heading = "Columns")]
    columns: ColumnOptions,
    #[command(flatten, next_help_heading = "Columns")]
    names: NameOptions,

    /// With function, store functions too; with cpu, core, socket or node, store no tasks
    #[arg(long, value_name = "KIND", help_heading = "Rows")]
    by: Option<By>,

    /// Also store the tasks that did not run
    #[arg(long, help_heading = "Rows")]
    idle: bool,

    /// Also store command lines, which can hold secrets
    #[arg(long, help_heading = "Rows")]
    command_lines: bool,

    /// Store functions with their callers and source lines; implies --by function
    #[arg(long, help_heading = "Rows")]
    stacks: bool,

    #[command(flatten)]
    pace: PaceOptions,
}

impl RecordCommand {
    pub fn run(self) -> Outcome {
        let is_stdout = self.output == Path::new("-");
        if is_stdout && io::stdout().is_terminal() {
            return Err(Failure::usage(
                "a recording is not for a terminal; name a file, or pipe it into `pmtop replay -`",
            ));
        }
        if self.max_size.is_some()
            && (is_stdout || self.output.metadata().is_ok_and(|it| !it.is_file()))
        {
            return Err(Failure::usage(
                "--max-size needs a regular file, whose oldest ticks can be dropped",
            ));
        }
        let mut rows = RowOptions::by(self.by);
        if self.stacks {
            rows.require(By::Function, "--stacks")?;
        }
        let flags = SessionFlags {
            default_view: PRINTED_VIEW,
            names: &self.names,
            columns: &self.columns,
            rows,
            order: OrderOptions::default(),
            pace: self.pace,
            collector: self.collector,
        };
        let mut session = Session::new(self.target.subject(), flags, By::Process)?;
        session.filter.idle |= self.idle;
        let mut demand = session.demand();
        let mut extra = Vec::new();
        // Each further event would be sampled too.
        if self.columns.is_default() && session.grouping.by != By::Function {
            extra.extend(
                SOFTWARE_EVENTS
                    .iter()
                    .filter_map(|name| countable_event(&session, name)),
            );
            demand
                .event_sets
                .splice(..0, extra.iter().map(Quantity::events));
            for quantity in extra_events(&session) {
                demand.event_sets.push(quantity.events());
                extra.push(quantity);
            }
        }
        demand.cgroups = demand.tasks;
        demand.system = true;
        if self.stacks {
            demand.raise_detail(SampleDetail::Line);
        }
        let watched = if session.subject.is_processes() {
            Watched::Processes
        } else if demand.tasks {
            Watched::Machine
        } else {
            Watched::Cpus
        };
        let mut output = RecordingFile {
            path: &self.output,
            header: Header {
                has_functions: demand.profile.is_some(),
                ..Header::new(session.machine.clone(), watched, session.delay)
            },
            columns: Columns::new(&session.registry, &session.columns, &extra),
            with_command_lines: self.command_lines,
            max_size: self.max_size,
            open: None,
        };

        let mut notices = Notices::start(&session);
        // The file is touched only once the counters are open, so a wrong PID costs nothing.
        let feed = Feed::open(&*session.backend, session.subject, &demand, is_stdout)?;
        let opened = if is_stdout {
            standard_output().and_then(|file| output.start(file, Storage::default()))
        } else {
            output.create(self.force)
        };
        opened.map_err(|failure| feed.own_failure(failure))?;
        let status = feed.run(session.count, &mut |tick| {
            output.write(tick)?;
            notices.after(tick, &session.columns);
            Ok(())
        });
        if !is_stdout {
            output.finish(status.is_ok());
        }
        status
    }
}

/// The file of a recording.
struct RecordingFile<'a> {
    path: &'a Path,
    header: Header,
    columns: Columns,
    with_command_lines: bool,
    max_size: Option<u64>,
    /// None while an earlier file is still in its place.
    open: Option<Writer>,
}

impl RecordingFile<'_> {
    fn name(&self) -> String {
        printable(&self.path.to_string_lossy()).into_owned()
    }

    /// With `force`, an existing file stays until there is a tick to take its place.
    fn create(&mut self, force: bool) -> Result<(), Failure> {
        match files::create(self.path, false) {
            Ok(file) => self.start_named(file),
            Err(error) if force && matches!(error.cause, Cause::Exists) => Ok(()),
            Err(error) => Err(not_created(error)),
        }
    }

    fn start_named(&mut self, file: File) -> Result<(), Failure> {
        let storage = Storage {
            limit: self.max_size.map(|size| (self.path.to_owned(), size)),
            ..Storage::of(self.path, &file)
        };
        self.start(file, storage)
    }

    fn start(&mut self, file: File, storage: Storage) -> Result<(), Failure> {
        let writer = Writer::start(file, storage, self.header.clone(), self.columns.clone());
        let mut writer =
            writer.map_err(|error| self.failure(error, "it keeps 0 complete ticks"))?;
        writer.stores_command_lines = self.with_command_lines;
        self.open = Some(writer);
        Ok(())
    }

    fn write(&mut self, tick: &Tick) -> Result<(), Failure> {
        if self.open.is_none() {
            self.start_named(files::create(self.path, true).map_err(not_created)?)?;
        }
        if let Some(writer) = &mut self.open
            && let Err(error) = writer.tick(tick)
        {
            let kept = kept_without(writer, tick);
            return Err(self.failure(error, &kept));
        }
        Ok(())
    }

    fn failure(&self, error: io::Error, kept: &str) -> Failure {
        if error.kind() == io::ErrorKind::BrokenPipe {
            return Failure::ClosedPipe;
        }
        anyhow!("cannot write {}: {error}; {kept}", self.name()).into()
    }

    fn finish(self, succeeded: bool) {
        let name = self.name();
        match self.open {
            Some(writer) if succeeded => warn(stored(&writer, &name)),
            None if succeeded => warn(format!("there was no tick to store; {name} is as it was")),
            // An empty file does not stand in the way of the next try.
            Some(writer) if writer.ticks() == 0 => writer.discard(),
            Some(_) | None => {}
        }
    }
}

/// Bytes, or with `k`, `M`, `G` or `T` their multiples of 1000, and with `Ki` and the like of 1024.
fn parse_size(text: &str) -> Result<u64, String> {
    let text = text.trim().to_ascii_lowercase();
    let (digits, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = unit.strip_suffix('b').unwrap_or(unit);
    let (prefix, base) = unit
        .strip_suffix('i')
        .map_or((unit, 1000.0_f64), |it| (it, 1024.0));
    let power = ["", "k", "m", "g", "t"].iter().position(|it| *it == prefix);
    match (digits.trim().parse::<f64>(), power) {
        (Ok(number), Some(power)) => Some((number * base.powi(power as i32)) as u64)
            .filter(|size| *size >= MIN_MAX_SIZE)
            .ok_or(format!("the least size is {}k", MIN_MAX_SIZE / 1000)),
        _ => Err("write a size such as 500M or 2GiB".to_owned()),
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

/// Those of `EXTRA_EVENTS` that can be counted without multiplexing the columns.
fn extra_events(session: &Session) -> Vec<Quantity> {
    let mut event_sets: Vec<_> = session.columns.iter().map(Quantity::events).collect();
    // Watching processes can take each hardware counter twice.
    let times = if session.subject.is_processes() { 2 } else { 1 };
    let mut chosen = Vec::new();
    for names in EXTRA_EVENTS {
        let group = names.iter().map(|name| countable_event(session, name));
        let Some(group) = group.collect::<Option<Vec<_>>>() else {
            continue;
        };
        let before = counter_use(&session.machine, &event_sets, 0).map(|it| it.used);
        event_sets.push(group.iter().flat_map(Quantity::events).collect());
        let after = counter_use(&session.machine, &event_sets, 0);
        if after.is_none_or(|it| Some(it.used) == before || it.used * times <= it.available) {
            chosen.extend(group);
        } else {
            event_sets.pop();
        }
    }
    chosen
}

fn countable_event(session: &Session, name: &str) -> Option<Quantity> {
    let quantity = session.registry.quantity(name).ok()?;
    quantity.availability(&*session.availability).ok()?;
    (quantity.kind == Kind::Event).then_some(quantity)
}
