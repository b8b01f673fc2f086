//! `pmtop import`: this CPU's event tables, taken from an installed perf.

use std::{
    io::{self, Read, Write},
    path::{Path, PathBuf},
    process::{Command, ExitCode, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use anyhow::{Context, anyhow, bail};

use super::{Failure, Outcome, names::tables_folder, tell};
use crate::{
    files,
    registry::{self, TABLE_LIMIT},
    source::linux::{Roots, probe},
    text::printable,
};

/// perf tries many events as it lists them, which takes a while on a large server.
const PATIENCE: Duration = Duration::from_secs(120);

const ALTERNATIVE: &str = "or give --event-dir a copy of Linux's tools/perf/pmu-events/arch";

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// The perf to ask; it needs `list -j`, which came with Linux 6.2
    #[arg(long, value_name = "PROGRAM", default_value = "perf")]
    perf: PathBuf,
}

pub(crate) fn run(options: &Options) -> Outcome {
    let summary =
        import(&options.perf).map_err(|error| anyhow!("{}", printable(&format!("{error:#}"))))?;
    writeln!(io::stdout(), "{}", printable(&summary)).map_err(Failure::writing)?;
    Ok(ExitCode::SUCCESS)
}

fn import(perf: &Path) -> anyhow::Result<String> {
    let machine = probe(&Roots::host());
    let cpu = machine
        .cpu_id
        .as_ref()
        .context("this CPU has no id by which to file its tables")?;
    let folder = tables_folder().context("there is no folder to keep the tables in; set HOME")?;
    let name = perf.display();
    let listing = registry::read_listing(&ask(perf)?, &machine)
        .map_err(|why| anyhow!("what `{name} list -j` printed is {why}"))?;
    if listing.events == 0 {
        match machine.core_pmus().next() {
            None => bail!(
                "{name} lists no vendor's events, since this machine has no hardware counters"
            ),
            Some(_) => bail!("{name} has no table for {cpu}; try a newer perf, {ALTERNATIVE}"),
        }
    }
    // Named after the CPU, so that machines which share a home folder each load their own.
    let path = folder.join(format!("{cpu}.json"));
    files::replace(&path, listing.json.as_bytes())?;
    if listing.truncated > 0 {
        let count = listing.truncated;
        tell(printable(&format!(
            "{count} offcore events are left out, since {name} cuts their filters short; try a newer perf, {ALTERNATIVE}"
        )));
    }
    Ok(format!(
        "Imported {} events and {} metrics into {}",
        listing.events,
        listing.metrics,
        path.display()
    ))
}

fn ask(perf: &Path) -> anyhow::Result<String> {
    let name = perf.display();
    let mut command = Command::new(perf);
    command.args(["list", "-j"]).env("LC_ALL", "C");
    let spawned = command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    let mut child = spawned.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => {
            anyhow!("{name} is not installed; name one with --perf, {ALTERNATIVE}")
        }
        _ => anyhow!("cannot run {name}: {error}"),
    })?;
    let output = read_in_background(child.stdout.take());
    let complaints = read_in_background(child.stderr.take());
    let output = output.recv_timeout(PATIENCE);
    // It has closed its output, or is past a limit.
    let complaints = complaints
        .recv_timeout(Duration::from_secs(1))
        .unwrap_or_default();
    let _ = child.kill();
    let _ = child.wait();
    match output {
        Err(_) => bail!(
            "`{name} list -j` did not finish in {} s",
            PATIENCE.as_secs()
        ),
        Ok(text) if text.len() > TABLE_LIMIT => bail!(
            "`{name} list -j` printed more than {} MiB",
            TABLE_LIMIT >> 20
        ),
        Ok(text) if text.contains('[') && text.contains('{') => Ok(text),
        Ok(_) if complaints.contains("unknown switch") => {
            bail!(
                "{name} is too old: `list -j` came with Linux 6.2. Name a newer one with --perf, {ALTERNATIVE}"
            )
        }
        Ok(_) => {
            let first = complaints
                .lines()
                .map(str::trim)
                .find(|line| !line.is_empty());
            let said: String = first.unwrap_or("nothing").chars().take(200).collect();
            bail!("`{name} list -j` printed no JSON; it said: {said}")
        }
    }
}

fn read_in_background(stream: Option<impl Read + Send + 'static>) -> mpsc::Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        // What was read before an error shows as broken JSON.
        let _ = stream.map(|stream| stream.take(TABLE_LIMIT as u64 + 1).read_to_end(&mut bytes));
        let _ = sender.send(String::from_utf8_lossy(&bytes).into_owned());
    });
    receiver
}
