//! `pmtop stat`, beside `perf stat` and workloads whose counts are known.

mod command;
mod compare;
mod conditions;
mod counts;
mod habits;
mod regions;

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::TempDir;

use crate::support::{
    has_program, is_root,
    ordinary::Ordinary,
    ticks::{Json, error_output, typed},
};

/// `pmtop stat` with a JSON report; the flags and the arguments hold no spaces.
fn stat(flags: &str, program: impl AsRef<Path>, arguments: &str) -> Command {
    let mut command = typed(&format!("stat --format json {flags} --"));
    command
        .arg(program.as_ref())
        .args(arguments.split_whitespace());
    command
}

/// The report, which is the last line of standard error, of a run that ends with this status.
#[track_caller]
fn report(command: &mut Command, status: i32) -> Json {
    let output = command.output().unwrap();
    let said = error_output(&output);
    assert_eq!(output.status.code(), Some(status), "{said}");
    serde_json::from_str(said.lines().last().unwrap()).unwrap_or_else(|_| panic!("{said}"))
}

#[track_caller]
fn value(figures: &Json, name: &str) -> f64 {
    let value = figures["values"][name].as_f64();
    value.unwrap_or_else(|| panic!("no {name} in {figures}"))
}

fn notes<'a>(figures: &'a Json, name: &str) -> Vec<&'a str> {
    let notes = figures["notes"][name].as_array().into_iter().flatten();
    notes.map(|note| note.as_str().unwrap()).collect()
}

impl Ordinary {
    /// Gives the copy of pmtop `cap_perfmon`, as `setcap cap_perfmon=ep` does, if that takes effect.
    fn grant_perfmon(&self) -> bool {
        const CAP_PERFMON: u32 = 38;
        let words: [u32; 5] = [0x0200_0001, 0, 0, 1 << (CAP_PERFMON - 32), 0];
        let bytes = words.map(u32::to_le_bytes).concat();
        let flags = rustix::fs::XattrFlags::empty();
        rustix::fs::setxattr(self.pmtop(), "security.capability", &bytes, flags).is_ok() && {
            let output = self
                .as_user(&stat("-e cpu-migrations", "true", ""))
                .output();
            output.is_ok_and(|output| error_output(&output).contains(r#""notes":{}"#))
        }
    }
}

/// For a pmtop with no command, which sleeps in `ppoll` once its counters run.
fn wait_until_counting(pid: u32) {
    let in_ppoll = format!("{} ", libc::SYS_ppoll);
    for _ in 0..3000 {
        let call = fs::read_to_string(format!("/proc/{pid}/syscall")).unwrap();
        if call.starts_with(&in_ppoll) {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    panic!("pmtop never began to count");
}
