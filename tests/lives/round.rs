//! Some lives at once, each watched in every way.

use std::{
    env,
    fs::{self, Permissions},
    io::{self, BufRead, BufReader, PipeReader, Read},
    os::unix::{
        fs::{PermissionsExt, symlink},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{self, Command, Stdio},
    thread::{self, sleep},
    time::Duration,
};

use rustix::process::Signal;
use tempfile::TempDir;

use crate::{
    cells::{Cell, Life, Mode, Privilege},
    library,
    observer::{Observer, TICK_SECONDS, wait_until},
    support::{Running, cgroup::Cgroup, compile, pmtop, skip::is_in_guest, ticks::signal},
};

const NOBODY: u32 = 65534;

/// The programs, in a folder that every user can read, and a cgroup for the lives.
pub struct Programs {
    folder: TempDir,
    cgroup: Cgroup,
}

/// A life that runs by itself, and that observers attach to.
struct RunningLife {
    name: String,
    process: Running,
    cgroup: Cgroup,
    /// All its tasks hold the other end.
    output: BufReader<process::ChildStdout>,
}

impl Programs {
    pub fn prepare() -> Option<Self> {
        Command::new("perf").arg("--version").output().ok()?;
        let cgroup = Cgroup::beneath_own(&format!("pmtop-lives-{}", process::id()))?;
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
        fs::copy(env::current_exe().unwrap(), folder.path().join("library")).unwrap();
        for name in ["pmtop", "lives", "refuse"] {
            let program = if is_in_guest() {
                which::which(name).unwrap()
            } else if name == "pmtop" {
                PathBuf::from(pmtop().get_program())
            } else {
                compile(name)
            };
            fs::copy(program, folder.path().join(name)).unwrap();
        }
        Some(Self { folder, cgroup })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The workload under a name of its own.
    fn life_named(&self, name: &str) -> PathBuf {
        let _ = symlink("lives", self.path(name));
        self.path(name)
    }

    fn command(&self, privilege: Privilege, program: &Path) -> Command {
        let mut command = Command::new(program);
        if privilege == Privilege::PerfRefused {
            command = Command::new(self.path("refuse"));
            command.arg(libc::EACCES.to_string()).arg(program);
        }
        if !privilege.is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.current_dir(&self.folder).stdin(Stdio::null());
        command
            .env("XDG_CONFIG_HOME", self.path("no-config"))
            .env_remove("SUDO_UID");
        command
    }

    fn pmtop(&self, privilege: Privilege, words: &str) -> Command {
        let mut command = self.command(privilege, &self.path("pmtop"));
        command.args(words.split(' '));
        command
    }

    /// What `perf stat` counts for a life as its command.
    fn perf_stat(&self, privilege: Privilege, life: &str) -> f64 {
        let mut perf = self.command(privilege, Path::new("perf"));
        perf.args(["stat", "-x,", "-e", "page-faults"])
            .arg(self.path("lives"))
            .arg(life);
        let report = String::from_utf8(perf.output().unwrap().stderr).unwrap();
        report
            .split(',')
            .next()
            .unwrap()
            .trim()
            .parse()
            .expect(&report)
    }

    fn start_life(
        &self,
        privilege: Privilege,
        life: &Life,
        index: usize,
        gate: &PipeReader,
    ) -> RunningLife {
        let name = format!("life-{}-{index}", process::id());
        let mut command = self.command(privilege, &self.life_named(&name));
        command
            .arg(&life.0)
            .stdin(gate.try_clone().unwrap())
            .stdout(Stdio::piped());
        let mut process = Running(command.spawn().unwrap());
        let mut output = BufReader::new(process.0.stdout.take().unwrap());
        output.read_line(&mut String::new()).unwrap();
        let cgroup = self.cgroup.child(&name);
        cgroup.add(process.pid());
        RunningLife {
            name,
            process,
            cgroup,
            output,
        }
    }

    fn watch_machine(&self, privilege: Privilege, mode: Mode) -> Command {
        let cgroup = format!("--by cgroup --cgroup {}", self.cgroup.path);
        let words = match mode {
            Mode::ProcessTable => format!(
                "--format json -d {TICK_SECONDS} -e faults {}",
                grouping(privilege)
            ),
            Mode::Cgroup => format!("--format json -d {TICK_SECONDS} -e faults {cgroup}"),
            Mode::Replay => format!("record -o - -d {TICK_SECONDS} -e faults"),
            _ => format!("serve --listen 0 -d {TICK_SECONDS} -e faults {cgroup}"),
        };
        let collector = privilege.collector(mode);
        self.pmtop(privilege, &format!("{words} --collector {collector}"))
    }

    fn watch_life(
        &self,
        privilege: Privilege,
        mode: Mode,
        life: &Life,
        running: &RunningLife,
        gate: &PipeReader,
    ) -> Command {
        let (pid, name) = (running.process.pid(), &running.name);
        let collector = privilege.collector(mode);
        let live = format!("--format json -d {TICK_SECONDS} -e faults --collector {collector}");
        let words = match mode {
            Mode::Pid => format!("{live} -p {pid}"),
            Mode::Follow => format!("{live} --follow {name}"),
            Mode::StatPid => format!("stat --format json -e faults -p {pid}"),
            Mode::Command => format!("{live} --"),
            Mode::Stat => "stat --format json -e faults --".to_owned(),
            _ => {
                let mut command = self.command(privilege, &self.path("library"));
                command
                    .args(["--exact", library::TEST])
                    .env(library::PID, pid.to_string());
                return command;
            }
        };
        let mut command = self.pmtop(privilege, &words);
        if Mode::LAUNCHING.contains(&mode) {
            command
                .arg(self.path("lives"))
                .arg(&life.0)
                .stdin(gate.try_clone().unwrap());
        }
        command
    }
}

/// Without samples, only a sum by name can be marked for a process that was never seen.
fn grouping(privilege: Privilege) -> &'static str {
    match privilege {
        Privilege::Root | Privilege::RootWithoutBpf => "--by process",
        Privilege::User | Privilege::PerfRefused => "--by name",
    }
}

/// What `perf stat` counts for a life as root, and in user mode alone.
#[derive(Clone, Copy)]
struct PerfCounts {
    all: f64,
    user_only: f64,
}

/// Runs the lives with each privilege, undisturbed and with pmtop stopped for a while. Returns the
/// wrong cells.
pub fn run(programs: &Programs, lives: &[Life], privileges: &[Privilege]) -> Vec<String> {
    let of_perf: Vec<PerfCounts> = thread::scope(|scope| {
        let mut counting = Vec::new();
        for life in lives {
            // perf stops with its command, and so misses a daemon's work, which is `plain`'s.
            let life = if life.is_daemon() { "plain" } else { &life.0 };
            let start = |privilege| scope.spawn(move || programs.perf_stat(privilege, life));
            counting.push([Privilege::Root, Privilege::User].map(start));
        }
        let joined = counting
            .into_iter()
            .map(|pair| pair.map(|it| it.join().unwrap()));
        joined
            .map(|[all, user_only]| PerfCounts { all, user_only })
            .collect()
    });
    let mut failures = Vec::new();
    for &privilege in privileges {
        for was_stopped in [false, true] {
            // What a pause does is the same on every kernel, and a guest is slow.
            if was_stopped && is_in_guest() {
                continue;
            }
            let (running, observers) = watch(programs, lives, privilege, was_stopped);
            for (observer, only) in &observers {
                let replay = format!("replay --format json {}", grouping(privilege));
                let ticks = observer.ticks(programs.pmtop(Privilege::Root, &replay));
                for index in only.map_or(0..lives.len(), |only| only..only + 1) {
                    let RunningLife {
                        name,
                        cgroup,
                        process,
                        ..
                    } = &running[index];
                    let shown = observer.shown(&ticks, name, &cgroup.path);
                    let cell = Cell {
                        life: &lives[index],
                        mode: observer.mode,
                        privilege,
                        was_stopped,
                    };
                    let PerfCounts { all, user_only } = of_perf[index];
                    if let Some(fault) =
                        cell.fault(shown, if shown.is_user_only { user_only } else { all })
                    {
                        let kept =
                            observer.keep_output(&format!("{:?}-{}", cell.mode, process.pid()));
                        failures.push(format!("{fault}; see {name} in {}", kept.display()));
                    }
                }
            }
        }
    }
    failures
}

/// Runs the lives to their end. Returns each observer, with the index of its life if it has only one.
fn watch(
    programs: &Programs,
    lives: &[Life],
    privilege: Privilege,
    stops: bool,
) -> (Vec<RunningLife>, Vec<(Observer, Option<usize>)>) {
    let (gate, opener) = io::pipe().unwrap();
    let mut running = Vec::new();
    let mut commands = Vec::new();
    for (index, life) in lives.iter().enumerate() {
        running.push(programs.start_life(privilege, life, index, &gate));
        for mode in [&Mode::ATTACHING[..], &Mode::LAUNCHING].concat() {
            let command = programs.watch_life(privilege, mode, life, &running[index], &gate);
            commands.push((mode, command, Some(index)));
        }
    }
    for mode in Mode::OF_MACHINE {
        commands.push((mode, programs.watch_machine(privilege, mode), None));
    }
    let mut observers = Vec::new();
    for (mode, mut command, only) in commands {
        let output = programs.path(&format!("{mode:?}-{}", only.unwrap_or(0)));
        let mut observer = Observer::start(mode, &mut command, output);
        if only.is_none() {
            // They start last and one by one, so that they have time to read every process.
            wait_until(&format!("{mode:?} counts"), || observer.is_counting());
        }
        observers.push((observer, only));
    }
    for (observer, _) in &mut observers {
        wait_until(&format!("{:?} counts", observer.mode), || {
            observer.is_counting()
        });
    }

    drop(opener);
    thread::scope(|scope| {
        for life in &mut running {
            // Reaped at once, as by a shell.
            scope.spawn(|| {
                life.process.0.wait().unwrap();
                life.output.read_to_end(&mut Vec::new()).unwrap();
            });
        }
        if stops {
            // Not before a launched daemon has exited, which a stopped pmtop would notice late.
            for (observer, only) in &mut observers {
                if Mode::LAUNCHING.contains(&observer.mode) && lives[only.unwrap()].is_daemon() {
                    observer.finish();
                }
            }
            for (pause, change) in [(100, Signal::STOP), (900, Signal::CONT)] {
                sleep(Duration::from_millis(pause));
                for (observer, _) in &mut observers {
                    if observer.pmtop.0.try_wait().unwrap().is_none() {
                        signal(&observer.pmtop, change);
                    }
                }
            }
        }
    });
    // For the tick in which the last life has ended.
    sleep(Duration::from_millis(500));
    observers
        .iter_mut()
        .for_each(|(observer, _)| observer.finish());
    (running, observers)
}
