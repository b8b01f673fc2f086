//! The first screen beside the eight offenders of `tests/workloads/offenders`.

#![allow(clippy::unwrap_used, clippy::print_stderr)]

#[path = "../it/support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the other suite uses the rest")]
mod support;

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use support::{
    can_use_bpf, pmtop,
    pty::{ENTER, Pty},
    require,
};

const F5: &str = "\x1b[15~";

/// The script, which stops its programs when its input is closed.
struct Offenders(Child);

impl Offenders {
    /// None where no cgroup can get a CPU limit.
    fn start() -> Option<Self> {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/workloads/offenders");
        let mut command = Command::new(script);
        command.arg(env!("CARGO_TARGET_TMPDIR"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut offenders = Self(command.spawn().unwrap());
        let mut lines = BufReader::new(offenders.0.stdout.take()?).lines();
        (lines.next()?.ok()? == "started").then_some(offenders)
    }
}

impl Drop for Offenders {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        let _ = self.0.wait();
    }
}

/// Waits for a row with this name that shows its trouble.
#[track_caller]
fn see_row(pty: &mut Pty, name: &str, has_trouble: impl Fn(&str) -> bool) {
    pty.until(name, |pty| {
        let text = pty.text();
        let mut rows = text.lines().filter(|line| line.starts_with('│'));
        let is_it = |row: &str| row.contains(&format!(" {name} ")) && has_trouble(row);
        rows.any(is_it).then_some(())
    });
}

/// The figures of a row that are followed by this unit.
fn figures(row: &str, unit: &str) -> Vec<f64> {
    let words = Vec::from_iter(row.split_whitespace());
    let pairs = words.windows(2).filter(|pair| pair[1] == unit);
    (pairs.filter_map(|pair| pair[0].trim_start_matches(['!', '≥']).parse().ok())).collect()
}

/// Checks each offender after at most two keys. Which of them the first screen has room for depends
/// on the speed of the disk, and on how many compilers end in a tick, so only those are sought there.
fn check_screen(columns: u16, lines: u16) {
    let mut pty = Pty::spawn(&mut pmtop(), columns, lines);
    pty.see("TIME SPENT").see("load ").see("memory ");
    see_row(&mut pty, "cc1", |_| true);

    // The build's compilers share one row, so that all else has room.
    pty.press("gg").see_no("PID");
    let faults = |row: &str| {
        figures(row, "k")
            .iter()
            .any(|it| (100.0..140.0).contains(it))
    };
    see_row(&mut pty, "importer", |row| row.contains('!') && faults(row));
    see_row(&mut pty, "reports", |row| row.contains("××××"));
    see_row(&mut pty, "cc1", |row| row.contains('▆'));
    see_row(&mut pty, "python3 billing.py", |row| row.contains('▆'));
    see_row(&mut pty, "python3 mailer.py", |_| true);
    see_row(&mut pty, "ledger", |row| row.contains("○○○○○"));

    pty.press("gD").see("write/s▼");
    see_row(&mut pty, "journal", |row| row.contains('≡'));

    pty.press("M");
    let size = |row: &str| {
        figures(row, "MB")
            .iter()
            .any(|it| (500.0..510.0).contains(it))
    };
    see_row(&mut pty, "cache", size);

    pty.press("P/reports")
        .press(ENTER)
        .see("limited to 0.1 CPU in reports-");
    pty.press("/\x15cc1").press(ENTER).press(F5);
    see_row(&mut pty, "make", |_| true);
    assert!(pty.press("q").exit().success());
}

#[test]
fn each_offender_is_named_and_its_trouble_seen() {
    require!(can_use_bpf(), "BPF");
    let offenders = Offenders::start();
    require!(
        offenders.is_some(),
        "make, python3, and a cgroup with a CPU limit"
    );
    std::thread::scope(|scope| {
        scope.spawn(|| check_screen(160, 45));
        check_screen(80, 24);
    });
}
