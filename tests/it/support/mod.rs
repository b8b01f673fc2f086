//! What the tests share: the binary, workloads with known counts, and skipping aloud.

#[path = "../../common/cgroup.rs"]
pub mod cgroup;
pub mod http;
pub mod namespace;
pub mod ordinary;
pub mod pty;
#[path = "../../common/skip.rs"]
pub mod skip;
pub mod ticks;
#[path = "../../../examples/work/mod.rs"]
pub mod work;
pub mod workers;

use std::{
    fs,
    path::{Path, PathBuf},
    process::{self, Child, Command},
    sync::OnceLock,
};

/// Ends the test unless the condition holds, and says what it needed. `always_allowed` is for what
/// no host can be given: see `skip.rs`.
macro_rules! require {
    ($condition:expr, $need:expr) => {
        let holds: bool = $condition;
        if !holds {
            return crate::support::skip::skip($need);
        }
    };
    ($condition:expr, $need:expr, always_allowed) => {
        let holds: bool = $condition;
        if !holds {
            return crate::support::skip::skip_always_allowed($need);
        }
    };
}
pub(crate) use require;

/// The binary, cut off from the tester's own definitions and colour settings.
pub fn pmtop() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pmtop"));
    command
        .env(
            "XDG_CONFIG_HOME",
            Path::new(env!("CARGO_TARGET_TMPDIR")).join("no-config"),
        )
        .env_remove("SUDO_UID")
        .env_remove("NO_COLOR");
    command
}

/// Compiles `tests/workloads/NAME.c`.
pub fn compile(name: &str) -> PathBuf {
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    // Renamed into place, since another test may be running it.
    let draft = program.with_extension(format!(
        "{}-{:?}",
        process::id(),
        std::thread::current().id()
    ));
    compile_to(name, "", &draft);
    fs::rename(draft, &program).unwrap();
    program
}

/// The same with more flags, into a file of the caller's.
pub fn compile_to(name: &str, flags: &str, program: &Path) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let status = Command::new("cc")
        .args(["-O2", "-pthread", "-I"])
        .arg(root.join("include"))
        .args(flags.split_whitespace())
        .arg(root.join(format!("tests/workloads/{name}.c")))
        .arg("-o")
        .arg(program)
        .status()
        .unwrap();
    assert!(status.success(), "cc failed on {name}.c");
}

/// The program of `tests/workloads/load.c`.
pub fn load() -> &'static Path {
    static LOAD: OnceLock<PathBuf> = OnceLock::new();
    LOAD.get_or_init(|| compile("load"))
}

/// A child that is killed when the test ends, however it ends.
pub struct Running(pub Child);

impl Running {
    pub fn load(arguments: &[&str]) -> Self {
        Self(Command::new(load()).args(arguments).spawn().unwrap())
    }

    pub fn pid(&self) -> u32 {
        self.0.id()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn opens(cpu: Option<usize>, kernel: bool) -> bool {
    let mut builder = perf_event::Builder::new(perf_event::events::Software::PAGE_FAULTS);
    if let Some(cpu) = cpu {
        builder.any_pid().one_cpu(cpu);
    }
    builder.exclude_kernel(!kernel).build().is_ok()
}

pub fn can_count_own_tasks() -> bool {
    opens(None, false)
}

pub fn can_count_kernel_mode() -> bool {
    opens(None, true)
}

pub fn can_count_cpus() -> bool {
    opens(Some(0), true)
}

pub fn can_use_bpf() -> bool {
    // The inode of the first PID namespace, `PROC_PID_INIT_INO`.
    let is_outside_containers =
        fs::read_link("/proc/self/ns/pid").is_ok_and(|it| it == Path::new("pid:[4026531836]"));
    is_root()
        && can_count_cpus()
        && is_outside_containers
        && Path::new("/sys/kernel/btf/vmlinux").exists()
}

pub fn can_probe() -> bool {
    is_root() && can_count_cpus() && Path::new("/sys/bus/event_source/devices/uprobe").exists()
}

/// The workload under a name of its own, so that other tests' workloads can be told from it.
pub fn load_named(folder: &tempfile::TempDir, name: &str) -> Command {
    let link = folder.path().join(name);
    std::os::unix::fs::symlink(load(), &link).unwrap();
    Command::new(link)
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

#[track_caller]
pub fn assert_within(found: f64, expected: f64, percent: f64) {
    assert!(
        (found - expected).abs() <= expected.abs() * percent / 100.0,
        "{found} is not within {percent}% of {expected}"
    );
}

pub fn has_program(name: &str) -> bool {
    let output = Command::new(name).arg("--version").output();
    output.is_ok_and(|output| output.status.success())
}
