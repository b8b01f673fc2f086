//! `pmtop stat`, beside `perf stat` and workloads whose counts are known.

mod command;
mod conditions;
mod counts;
mod regions;

use std::{
    fs::{self, Permissions},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::TempDir;

use crate::support::{
    is_root,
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

fn has_program(name: &str) -> bool {
    let output = Command::new(name).arg("--version").output();
    output.is_ok_and(|output| output.status.success())
}

/// An ordinary user, with a folder of programs that such a user can run.
struct Ordinary(TempDir);

impl Ordinary {
    const NOBODY: u32 = 65534;

    /// Whether such a user may count their own tasks, in user mode only.
    fn counts_user_mode_only() -> bool {
        let level = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid");
        level.is_ok_and(|level| level.trim() == "2") && crate::support::can_count_own_tasks()
    }

    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
        let user = Self(folder);
        user.install(Path::new(env!("CARGO_BIN_EXE_pmtop")));
        user
    }

    /// By `cp`, so that no child of another test inherits a descriptor that keeps it from running.
    fn install(&self, program: &Path) -> PathBuf {
        let copy = self.0.path().join(program.file_name().unwrap());
        let status = Command::new("cp").arg(program).arg(&copy).status();
        assert!(status.unwrap().success());
        copy
    }

    fn pmtop(&self) -> PathBuf {
        self.0.path().join("pmtop")
    }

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

    fn as_user(&self, pmtop: &Command) -> Command {
        let mut command = Command::new(self.pmtop());
        command.args(pmtop.get_args()).current_dir(&self.0);
        command
            .env("XDG_CONFIG_HOME", self.0.path())
            .env_remove("SUDO_UID");
        if is_root() {
            command.uid(Self::NOBODY).gid(Self::NOBODY);
        }
        command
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
