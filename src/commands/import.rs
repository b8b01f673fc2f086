//! `pmtop import`: this CPU's event tables, taken from an installed perf.

use std::{
    io::{self, Read, Write},
    path::{Path, PathBuf},
    process::{Child, Command, ExitCode, ExitStatus, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use anyhow::{Context, anyhow, bail};

use crate::{
    files,
    registry::{self, ListingFormat, MAX_TABLE_BYTES},
    session::{Failure, Outcome, flags::tables_folder, warn},
    source,
    text::printable,
};

/// perf tries many events as it lists them, which takes a while on a large server.
const LISTING_TIMEOUT: Duration = Duration::from_secs(120);

const ALTERNATIVE: &str = "or give --event-dir a copy of Linux's tools/perf/pmu-events/arch";

#[derive(Debug, clap::Args)]
pub(crate) struct ImportOptions {
    /// The perf to run_perf_list
    #[arg(long, value_name = "PROGRAM", default_value = "perf")]
    perf: PathBuf,
}

pub(crate) fn run(options: &ImportOptions) -> Outcome {
    let summary =
        import(&options.perf).map_err(|error| anyhow!("{}", printable(&format!("{error:#}"))))?;
    writeln!(io::stdout(), "{}", printable(&summary)).map_err(Failure::writing)?;
    Ok(ExitCode::SUCCESS)
}

fn import(perf: &Path) -> anyhow::Result<String> {
    let machine = source::host().machine();
    let cpu = machine
        .cpu_id
        .as_ref()
        .context("this CPU has no id by which to file its tables")?;
    let folder = tables_folder().context("there is no folder to keep the tables in; set HOME")?;
    let name = perf.display();
    let (text, format) = listing_of(perf)?;
    let listing = registry::read_listing(&text, format, &machine)
        .map_err(|why| anyhow!("what `{name} list {}` printed is {why}", format.option()))?;
    if listing.events == 0 {
        match machine.core_pmus().next() {
            None => bail!(
                "{name} lists no vendor's events, since this machine has no hardware counters"
            ),
            Some(_) => bail!("{name} has no table for {cpu}; try a newer perf, {ALTERNATIVE}"),
        }
    }
    if listing.is_for_earlier_cpu {
        bail!(
            "{name} takes {cpu} for an earlier CPU, whose events have other codes; try a newer perf, {ALTERNATIVE}"
        );
    }
    // Named after the CPU, so that machines which share a home folder each load their own.
    let path = folder.join(format!("{cpu}.json"));
    files::replace(&path, listing.json.as_bytes())?;
    if listing.truncated > 0 {
        let count = listing.truncated;
        warn(printable(&format!(
            "{count} offcore events are left out, since {name} cuts their filters short; try a newer perf, {ALTERNATIVE}"
        )));
    }
    if format == ListingFormat::Details && listing.metrics > 0 {
        warn(printable(&format!(
            "{name} does not list its metrics' units, so each shows its formula's value unscaled; for units try a newer perf, {ALTERNATIVE}"
        )));
    }
    Ok(format!(
        "Imported {} events and {} metrics into {}",
        listing.events,
        listing.metrics,
        path.display()
    ))
}

/// What perf printed, and whether it then ended well.
struct PerfOutput {
    output: String,
    stderr: String,
    succeeded: bool,
}

impl PerfOutput {
    fn first_error(&self) -> String {
        let mut lines = self.stderr.lines().map(str::trim);
        let first = lines.find(|line| !line.is_empty());
        first.unwrap_or("nothing").chars().take(200).collect()
    }
}

/// perf's JSON, or the text of a perf that has none.
fn listing_of(perf: &Path) -> anyhow::Result<(String, ListingFormat)> {
    let name = perf.display();
    let json = run_perf_list(perf, ListingFormat::Json)?;
    if json.output.contains('[') && json.output.contains('{') {
        return Ok((json.output, ListingFormat::Json));
    }
    if !json.stderr.contains("unknown switch") {
        let said = json.first_error();
        bail!("`{name} list -j` printed no JSON; it said: {said}");
    }
    let details = run_perf_list(perf, ListingFormat::Details)?;
    // Unlike JSON, text that was cut short looks whole.
    if !details.succeeded {
        let said = details.first_error();
        bail!(
            "{name} has no `list -j`, and `list --details` failed; it said: {said}. Name a newer one with --perf, {ALTERNATIVE}"
        );
    }
    Ok((details.output, ListingFormat::Details))
}

fn run_perf_list(perf: &Path, format: ListingFormat) -> anyhow::Result<PerfOutput> {
    let (name, option) = (perf.display(), format.option());
    let mut command = Command::new(perf);
    command.args(["list", option]).env("LC_ALL", "C");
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
    let stderr = read_in_background(child.stderr.take());
    let output = output.recv_timeout(LISTING_TIMEOUT);
    // It has closed its output, or is past a limit.
    let stderr = stderr
        .recv_timeout(Duration::from_secs(1))
        .unwrap_or_default();
    let status = wait_briefly(&mut child);
    match output {
        Err(_) => bail!(
            "`{name} list {option}` did not finish in {} s",
            LISTING_TIMEOUT.as_secs()
        ),
        Ok(text) if text.len() > MAX_TABLE_BYTES => bail!(
            "`{name} list {option}` printed more than {} MiB",
            MAX_TABLE_BYTES >> 20
        ),
        Ok(output) => Ok(PerfOutput {
            output,
            stderr,
            succeeded: status.is_some_and(|status| status.success()),
        }),
    }
}

/// The status of a child that has closed its output. One that lingers for a second is killed.
fn wait_briefly(child: &mut Child) -> Option<ExitStatus> {
    for _ in 0..100 {
        if let Ok(Some(status)) = child.try_wait() {
            return Some(status);
        }
        thread::sleep(Duration::from_millis(10));
    }
    let _ = child.kill();
    child.wait().ok()
}

fn read_in_background(stream: Option<impl Read + Send + 'static>) -> mpsc::Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        // What was read before an error shows as broken JSON.
        let _ = stream.map(|stream| {
            stream
                .take(MAX_TABLE_BYTES as u64 + 1)
                .read_to_end(&mut bytes)
        });
        let _ = sender.send(String::from_utf8_lossy(&bytes).into_owned());
    });
    receiver
}
