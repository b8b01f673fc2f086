//! `pmtop replay`: the screen or batch output over a recording.

use std::{
    fs::File,
    io::{self, IsTerminal},
    os::fd::AsFd,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::anyhow;

use super::{progress::ProgressLine, watch::Viewing};
use crate::{
    files::FileError,
    recording::{IndexProgress, Moment, RangeError, Reader},
    session::{Failure, Outcome, Subject, flags::CollectorOptions},
    text::printable,
};

/// A recording that loads faster than this gets no progress line.
const PROGRESS_DELAY: Duration = Duration::from_millis(200);

#[derive(Debug, clap::Args)]
#[command(mut_arg("delay", |delay| delay.help("How long each tick stays on screen [default: as recorded]")))]
pub(crate) struct Replay {
    /// A recording; - is standard input
    file: PathBuf,
    #[command(flatten)]
    viewing: Viewing,
    #[command(flatten, next_help_heading = "Time")]
    range: RangeOptions,
}

// The flags that choose a part of a recording. A doc comment would go into the help.
#[derive(Debug, clap::Args)]
pub(super) struct RangeOptions {
    /// Begin the recording at a time such as 14:02, 2027-01-05T14:02:31, +90s or -5m
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    from: Option<Moment>,

    /// End it at such a time
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    to: Option<Moment>,
}

impl Replay {
    pub fn run(self) -> Outcome {
        let reader = open(&self.file, &self.range)?;
        self.viewing.show(
            Subject::Recording(Box::new(reader)),
            CollectorOptions::default(),
        )
    }
}

pub(super) fn open(path: &Path, range: &RangeOptions) -> Result<Reader, Failure> {
    let mut reader = open_whole(path)?;
    match reader.limit(range.from, range.to) {
        Ok(()) => Ok(reader),
        Err(error @ RangeError::Io(_)) => Err(anyhow!("{error}").into()),
        Err(error) => Err(Failure::usage(error)),
    }
}

fn open_whole(path: &Path) -> Result<Reader, Failure> {
    let is_stdin = path == Path::new("-");
    if is_stdin && io::stdin().is_terminal() {
        return Err(Failure::usage(
            "- reads a recording from a pipe, as in `ssh HOST pmtop record -o - | pmtop replay -`",
        ));
    }
    let file = if is_stdin {
        io::stdin().as_fd().try_clone_to_owned().map(File::from)
    } else {
        File::open(path)
    };
    let mut line = ProgressLine::after(PROGRESS_DELAY);
    let reader = file.and_then(|file| {
        Reader::open(file, &mut |IndexProgress { bytes, of }| {
            line.show(|| {
                format!(
                    "pmtop: reading the recording: {} %",
                    bytes * 100 / of.max(1)
                )
            });
        })
    });
    let name = if is_stdin {
        Path::new("standard input")
    } else {
        path
    };
    reader.map_err(|error| match error.kind() {
        io::ErrorKind::InvalidData => anyhow!(
            "cannot replay {}: {error}",
            printable(&name.to_string_lossy())
        )
        .into(),
        _ => anyhow!("cannot replay {}", FileError::new(name, error)).into(),
    })
}

#[cfg(test)]
mod tests {
    use std::io::Seek;

    use super::*;
    use crate::{
        model::{By, Sort, Table},
        recording::{Columns, Header, Storage, Watched, Writer},
        report::batch::{TickReport, json},
        session::{
            Feed, Session, SessionFlags,
            flags::{
                CollectorOptions, ColumnOptions, NameOptions, OrderOptions, PaceOptions, RowOptions,
            },
        },
        source::{Target, Tick},
    };

    /// What batch mode prints for five ticks, each of which also goes to `each`.
    fn printed(session: Session, mut each: impl FnMut(&Tick)) -> String {
        let (demand, mut out) = (session.demand(), Vec::new());
        let feed = Feed::open(&*session.backend, session.subject, &demand, false).unwrap();
        let outcome = feed.run(Some(5), &mut |tick| {
            each(tick);
            let table = Table::roll_up(tick, &session.grouping, &session.machine);
            let order = table.select(&session.filter, Sort::usual(table.by), &session.columns);
            json::write(&mut out, &TickReport::new(&table, &order, &session.columns)).unwrap();
            Ok(())
        });
        outcome.unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn replayed_values_equal_the_live_ones_tick_for_tick() {
        let (names, plain) = (NameOptions::default(), ColumnOptions::default());
        let defined = ColumnOptions {
            metric: vec!["mine=rate(faults) / (1 + cs)".to_owned()],
            ..plain.clone()
        };
        let flags = |columns| SessionFlags {
            default_view: crate::session::PRINTED_VIEW,
            names: &names,
            columns,
            rows: RowOptions::default(),
            order: OrderOptions::default(),
            collector: CollectorOptions::default(),
            pace: PaceOptions {
                delay: Some(Duration::from_millis(50)),
                count: None,
            },
        };
        for (target, watched) in [
            (Target::Cpus(None), Watched::Machine),
            (
                Target::Processes(vec![std::process::id()]),
                Watched::Processes,
            ),
        ] {
            let live = Session::new(Subject::Live(target), flags(&defined), By::Process).unwrap();
            let mut file = tempfile::tempfile().unwrap();
            let header = Header::new(live.machine.clone(), watched, live.delay);
            let columns = Columns::new(&live.registry, &live.columns, &[]);
            let mut writer = Writer::start(
                file.try_clone().unwrap(),
                Storage::default(),
                header,
                columns,
            )
            .unwrap();
            writer.stores_command_lines = true;
            let live = printed(live, |tick| writer.tick(tick).unwrap());
            assert!(
                live.lines().count() == 5 && live.contains("\"mine\""),
                "{live}"
            );

            file.rewind().unwrap();
            let recording = Subject::Recording(Reader::open(file, &mut |_| ()).unwrap().into());
            let replay = Session::new(recording, flags(&plain), By::Process);
            assert_eq!(printed(replay.unwrap(), |_| ()), live);
        }
    }
}
