//! `pmtop explain`: watches for a moment, and says what limits a program or the machine.

use std::{
    io::{self, BufWriter, Write},
    ops::ControlFlow::{self, Break, Continue},
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use super::replay::{self, RangeOptions};
use crate::{
    explain::{
        Conclusion, ExplainedRow, Explanation, MachineEvidence, RowEvidence, Schedule, Window,
    },
    machine::Machine,
    model::{By, Grouping, Identity, SpecialRow, TIME_SPENT_EVENTS},
    registry::NodeTree,
    report::{
        explain::{ExplainReport, Explained, json, markdown, text},
        text::TextOutput,
    },
    session::{
        Failure, Feed, Outcome, Session, SessionFlags, Subject,
        flags::{
            CollectorOptions, ColumnOptions, NameOptions, OrderOptions, PaceOptions, RowOptions,
            TargetOptions, parse_time,
        },
        warn,
    },
    source::{Demand, Source, Target, Tick},
};

const DEFAULT_DURATION: Duration = Duration::from_secs(5);
/// Ticks begin short, so that even a brief command is followed down the tree, and grow once every
/// wanted node has had a turn, since each change of events has its cost.
const MIN_TICK: Duration = Duration::from_millis(100);
const MAX_TICK: Duration = Duration::from_secs(1);

#[derive(Debug, clap::Args)]
#[command(mut_arg("from", |it| it.requires("replay")), mut_arg("to", |it| it.requires("replay")))]
pub(crate) struct ExplainCommand {
    #[command(flatten)]
    target: TargetOptions,

    /// Only the tasks in this cgroup and beneath it
    #[arg(long, value_name = "PATH", help_heading = "What to watch")]
    cgroup: Option<String>,

    /// A recording, as far as its events allow; - is standard input
    #[arg(long, value_name = "FILE", help_heading = "What to watch",
          conflicts_with_all = ["pid", "follow", "cpu", "command"])]
    replay: Option<PathBuf>,

    #[command(flatten, next_help_heading = "What to watch")]
    range: RangeOptions,

    /// How long to watch, such as 10 or 500ms [default: 5, or until a command or recording ends]
    #[arg(short, long, value_name = "TIME", value_parser = parse_time, allow_negative_numbers = true,
          help_heading = "What to watch")]
    duration: Option<Duration>,

    #[command(flatten, next_help_heading = "What to watch")]
    collector: CollectorOptions,
    #[command(flatten, next_help_heading = "Nodes")]
    names: NameOptions,

    /// How to print
    #[arg(
        long,
        value_name = "FORMAT",
        value_enum,
        default_value_t,
        help_heading = "Output"
    )]
    format: ExplainFormat,
    #[arg(from_global)]
    no_color: bool,
}

/// The value of `explain --format`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
enum ExplainFormat {
    #[default]
    #[value(alias = "table")]
    Text,
    Json,
    #[value(alias = "md")]
    Markdown,
}

/// The sums of what is explained.
enum Gathered {
    /// With what to call it, unless one process has done nearly all the work.
    Row(ExplainedRow, Box<RowEvidence>),
    /// With pmtop's own id, if it is on that machine.
    Machine(MachineEvidence, Option<u32>),
}

/// One run of the command.
struct Investigation {
    tree: NodeTree,
    machine: Arc<Machine>,
    grouping: Grouping,
    /// What every tick counts.
    base: Demand,
    gathered: Gathered,
    window: Window,
    duration: Option<Duration>,
    /// The length that the current tick should have.
    interval: Duration,
}

impl ExplainCommand {
    pub fn run(self) -> Outcome {
        let subject = match &self.replay {
            Some(file) => Subject::Recording(Box::new(replay::open(file, &self.range)?)),
            None => self.target.subject(),
        };
        let columns = ColumnOptions {
            events: TIME_SPENT_EVENTS.map(String::from).into(),
            ..ColumnOptions::default()
        };
        let flags = SessionFlags {
            names: &self.names,
            columns: &columns,
            default_view: "",
            rows: RowOptions::in_cgroup(By::Thread, self.cgroup),
            order: OrderOptions::default(),
            pace: PaceOptions::default(),
            collector: self.collector,
        };
        let session = Session::new(subject, flags, By::Thread)?;
        session.warnings.iter().for_each(warn);
        let mut investigation = Investigation::new(&session, self.duration);
        session.registry.table_warnings().iter().for_each(warn);

        let is_live = !session.subject.is_recording();
        let demand = investigation.demand(&Schedule::new(&investigation.tree));
        let feed = Feed::open(
            &*session.backend,
            session.subject,
            &demand,
            self.format != ExplainFormat::Text,
        )?;
        let began = Instant::now();
        let mut is_printed = false;
        let outcome = feed.steer(&mut |tick, source| {
            investigation.add(tick);
            let passed = if is_live {
                began.elapsed()
            } else {
                Duration::from_secs_f64(investigation.window.seconds)
            };
            let flow = investigation.plan_next(tick, passed, is_live.then_some(source));
            // A command that goes on may be slow to end.
            if flow.is_break() {
                is_printed = true;
                investigation.print(self.format, self.no_color)?;
            }
            Ok(flow)
        });
        if !is_printed && outcome.is_ok() {
            investigation.print(self.format, self.no_color)?;
        }
        outcome
    }
}

/// What to call the tasks that are watched, unless they are the whole machine's.
fn watched_row(session: &Session) -> Option<ExplainedRow> {
    if let Some(path) = &session.grouping.cgroup {
        return Some(ExplainedRow::new(
            By::Cgroup,
            Identity::Cgroup(path.as_str().into()),
        ));
    }
    let name = match &session.subject {
        Subject::Command(words) => format!("{} with its children", words[0].to_string_lossy()),
        Subject::Live(Target::Named(name)) => name.clone(),
        Subject::Live(Target::Processes(pids)) if pids.len() == 1 => {
            format!("PID {} with its children", pids[0])
        }
        subject if subject.is_processes() => "What was watched".to_owned(),
        Subject::Live(_) | Subject::Recording(_) => return None,
    };
    let total = ExplainedRow::new(By::Process, Identity::Special(SpecialRow::Total));
    Some(ExplainedRow { name, ..total })
}

impl Investigation {
    fn new(session: &Session, duration: Option<Duration>) -> Self {
        let is_attached = matches!(session.subject, Subject::Live(_));
        let duration = duration.or(is_attached.then_some(DEFAULT_DURATION));
        let own_pid = is_attached.then(std::process::id);
        Self {
            tree: session.registry.node_tree(&*session.availability),
            machine: session.machine.clone(),
            grouping: session.grouping.clone(),
            base: Demand {
                skips_long_futex_waits: true,
                ..session.demand()
            },
            gathered: match watched_row(session) {
                Some(row) => Gathered::Row(row, Box::default()),
                None => Gathered::Machine(MachineEvidence::default(), own_pid),
            },
            window: Window::default(),
            duration,
            interval: duration.unwrap_or(MIN_TICK).min(MIN_TICK),
        }
    }

    fn demand(&self, schedule: &Schedule) -> Demand {
        let mut demand = Demand {
            interval: self.interval,
            ..self.base.clone()
        };
        schedule.add_to_demand(&mut demand, None, &self.tree, &self.window, &self.machine);
        demand
    }

    fn add(&mut self, tick: &Tick) {
        self.window.add(&Window::of(tick, &self.tree));
        match &mut self.gathered {
            Gathered::Row(_, evidence) => {
                let part = self.grouping.part_of(tick);
                evidence.add(&RowEvidence::of(&part, tick, &self.tree, &self.machine));
            }
            Gathered::Machine(evidence, own_pid) => {
                evidence.add(tick, &self.tree, &self.machine, *own_pid)
            }
        }
    }

    /// Tells a live source what to count next, unless the time is up.
    fn plan_next(
        &mut self,
        tick: &Tick,
        passed: Duration,
        source: Option<&mut dyn Source>,
    ) -> ControlFlow<()> {
        let left = self
            .duration
            .unwrap_or(Duration::MAX)
            .saturating_sub(passed);
        // Symbols that were slow to read may have held this tick back while the next one ran.
        let is_behind =
            passed.as_secs_f64() > 2.0 * self.window.seconds && self.interval >= MIN_TICK;
        if left < MIN_TICK / 10 && is_behind {
            self.interval = Duration::ZERO;
            return Continue(());
        } else if left < MIN_TICK / 10 {
            return Break(());
        }
        // A change of events leaves a very short tick behind, which calls for no further change.
        let is_whole = tick.seconds >= self.interval.as_secs_f64() / 2.0;
        if let Some(source) = source.filter(|_| is_whole && !tick.status.target_ended) {
            let mut schedule = Schedule::new(&self.tree);
            for row in self.explained().rows() {
                schedule.add(&self.tree, row, &|_| false);
            }
            let longest = if schedule.has_seen_all(&self.window) {
                MAX_TICK
            } else {
                MIN_TICK
            };
            self.interval = (passed / 4).clamp(MIN_TICK, longest).min(left);
            source.set_demand(&self.demand(&schedule));
        }
        Continue(())
    }

    fn explained(&self) -> Explained {
        let (tree, window, machine) = (&self.tree, &self.window, &*self.machine);
        let (whole, evidence) = match &self.gathered {
            Gathered::Machine(evidence, _) => {
                return Explained::Machine(evidence.explain(window, tree, machine));
            }
            Gathered::Row(whole, evidence) => (whole, evidence),
        };
        let row = match evidence.main_process() {
            Some(process) if whole.by != By::Cgroup => {
                ExplainedRow::new(By::Process, Identity::Process(process.clone()))
            }
            _ => whole.clone(),
        };
        let mut explanation = Explanation::new(row, evidence, window, tree, machine);
        if !evidence.has_processes() && explanation.findings.is_empty() && !explanation.is_busy {
            explanation.verdict = Conclusion::TooLittleSeen;
            explanation.summary = format!("No task of {} was seen to run.", whole.name);
        }
        Explained::Row(Box::new(explanation))
    }

    fn print(&self, format: ExplainFormat, no_color: bool) -> Result<(), Failure> {
        let report = ExplainReport {
            explained: self.explained(),
            tree: &self.tree,
            window: &self.window,
            machine: &self.machine,
        };
        let output = TextOutput::of(&io::stdout(), no_color);
        let mut out = BufWriter::new(io::stdout().lock());
        let written = match format {
            ExplainFormat::Text => text::write(&mut out, &report, output),
            ExplainFormat::Markdown => markdown::write(&mut out, &report),
            ExplainFormat::Json => json::write(&mut out, &report),
        };
        written.and_then(|()| out.flush()).map_err(Failure::writing)
    }
}
