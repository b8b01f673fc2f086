//! Batch output, read as a script would.

use std::{
    io::{BufRead, BufReader, Lines},
    process::{ChildStdout, Command, Output, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
pub use serde_json::Value as Json;

use super::{Running, pmtop};

/// pmtop with these words, which hold no spaces themselves.
pub fn typed(words: &str) -> Command {
    let mut command = pmtop();
    command.args(words.split_whitespace()).stdin(Stdio::null());
    command
}

pub fn parse(output: &Output) -> Vec<Json> {
    let text = std::str::from_utf8(&output.stdout).unwrap();
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// The ticks of a run that has to succeed.
#[track_caller]
pub fn ticks(command: &mut Command) -> Vec<Json> {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", error_output(&output));
    parse(&output)
}

pub fn error_output(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

pub fn rows(tick: &Json) -> &[Json] {
    tick["rows"].as_array().unwrap()
}

/// An event's count, summed over the chosen rows of all ticks.
#[track_caller]
pub fn counted(ticks: &[Json], event: &str, chosen: impl Fn(&Json) -> bool) -> f64 {
    let rows = ticks.iter().flat_map(rows).filter(|row| chosen(row));
    let count = |row: &Json| {
        row["counts"][event]
            .as_f64()
            .unwrap_or_else(|| panic!("{row}"))
    };
    rows.map(count).sum()
}

pub fn signal(process: &Running, signal: Signal) {
    kill_process(Pid::from_child(&process.0), signal).unwrap();
}

/// A pmtop whose JSON ticks are read as they come.
pub struct Stream {
    pub pmtop: Running,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Stream {
    pub fn start(command: &mut Command) -> Self {
        let mut pmtop = Running(command.stdout(Stdio::piped()).spawn().unwrap());
        let lines = BufReader::new(pmtop.0.stdout.take().unwrap()).lines();
        Self { pmtop, lines }
    }

    /// The ticks that have come, and at least one that began after this call.
    pub fn until_now(&mut self) -> Vec<Json> {
        let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
        let mut ticks = Vec::new();
        for tick in self {
            let end: jiff::Timestamp = tick["time"].as_str().unwrap().parse().unwrap();
            let start = end.as_duration().as_secs_f64() - tick["seconds"].as_f64().unwrap();
            ticks.push(tick);
            if start > now {
                break;
            }
        }
        ticks
    }
}

impl Iterator for Stream {
    type Item = Json;

    fn next(&mut self) -> Option<Json> {
        Some(serde_json::from_str(&self.lines.next()?.unwrap()).unwrap())
    }
}
