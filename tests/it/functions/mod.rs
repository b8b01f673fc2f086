//! Tables of functions, for programs whose work lies in known ones.

mod counts;
mod hostile;
mod names;
mod peers;
mod screen;

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::OnceLock,
};

use crate::support::{
    Running, compile_to,
    ticks::{Json, rows, typed},
};

/// The program of `tests/workloads/functions.c`, with line tables and without frame pointers.
fn program() -> &'static Path {
    static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
    PROGRAM.get_or_init(|| {
        let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("functions");
        compile_to("functions", "-g -fomit-frame-pointer", &program);
        program
    })
}

fn start(program: &Path, arguments: &str) -> Running {
    let mut command = Command::new(program);
    Running(command.args(arguments.split(' ')).spawn().unwrap())
}

/// pmtop for the functions of a command.
fn launched(flags: &str, program: &Path, arguments: &str) -> Command {
    let mut command = typed(&format!("--format json --by function {flags} --"));
    command.arg(program).args(arguments.split(' '));
    command
}

/// pmtop for half a second of a process's functions.
fn attached(pid: u32) -> Command {
    typed(&format!("--format json --by function -d 0.5 -n 1 -p {pid}"))
}

/// The chosen rows' part of all busy time.
fn share_of_time(ticks: &[Json], chosen: impl Fn(&Json) -> bool) -> f64 {
    let busy = |row: &Json| row["busy_seconds"].as_f64().unwrap();
    let all: f64 = ticks.iter().map(|tick| busy(&tick["total"])).sum();
    let rows = ticks.iter().flat_map(rows).filter(|row| chosen(row));
    rows.map(busy).sum::<f64>() / all
}

/// Asserts that most of the time is in one function, or with none in the object's unnamed code.
#[track_caller]
fn assert_mostly_in(ticks: &[Json], function: Option<&str>, object: &str) {
    let share = share_of_time(ticks, |row| {
        row["function"].as_str() == function && row["object"] == object
    });
    let first = Vec::from_iter(ticks.iter().flat_map(rows).take(3));
    assert!(
        share > 0.6,
        "{share} in {function:?} of {object}: {first:?}"
    );
}
