//! One pmtop that watches in one way, and what it has shown.

use std::{
    fs::{self, File},
    net::SocketAddr,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use rustix::process::Signal;

use crate::{
    cells::{Mode, Shown},
    support::{
        Running,
        http::ask,
        ticks::{Json, rows, signal, ticks},
    },
};

pub const TICK_SECONDS: f64 = 0.2;
/// It is long, since it only ever passes when a test fails.
const TIMEOUT: Duration = Duration::from_secs(60);

/// A running pmtop, whose output goes to files.
pub struct Observer {
    pub mode: Mode,
    pub pmtop: Running,
    output: PathBuf,
    errors: PathBuf,
    /// What `serve` answered last.
    page: String,
}

/// Waits until something holds.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < TIMEOUT, "waited in vain until {what}");
        sleep(Duration::from_millis(20));
    }
}

impl Observer {
    /// `output` is a path that no other observer has.
    pub fn start(mode: Mode, command: &mut Command, output: PathBuf) -> Self {
        let errors = output.with_extension("errors");
        if mode == Mode::EventCounter {
            command.stdin(Stdio::piped());
        }
        command.stdout(File::create(&output).unwrap());
        command.stderr(File::create(&errors).unwrap());
        Self {
            mode,
            pmtop: Running(command.spawn().unwrap()),
            output,
            errors,
            page: String::new(),
        }
    }

    fn output(&self) -> String {
        fs::read_to_string(&self.output).unwrap()
    }

    pub fn errors(&self) -> String {
        fs::read_to_string(&self.errors).unwrap()
    }

    /// Copies its output to where it outlasts the test, and returns that path.
    pub fn keep_output(&self, name: &str) -> PathBuf {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
        fs::create_dir_all(folder).unwrap();
        let kept = folder.join(name);
        fs::write(&kept, self.output() + &self.errors() + &self.page).unwrap();
        kept
    }

    pub fn is_counting(&mut self) -> bool {
        match self.mode {
            Mode::ProcessTable | Mode::Cgroup | Mode::Pid | Mode::Follow => {
                self.output().contains('\n')
            }
            Mode::Replay => self.output().contains("{\"tick\""),
            Mode::Serve => self.scrape(),
            Mode::StatPid => {
                let call = fs::read_to_string(format!("/proc/{}/syscall", self.pmtop.pid()));
                call.unwrap().starts_with(&format!("{} ", libc::SYS_ppoll))
            }
            Mode::EventCounter => self.errors().contains("counting"),
            Mode::Command => self.errors().contains("ready"),
            Mode::Stat => self.output().contains("ready"),
        }
    }

    fn scrape(&mut self) -> bool {
        let errors = self.errors();
        let address = errors.lines().find_map(|line| {
            let url = line.strip_prefix("pmtop: serving http://")?;
            url.strip_suffix("/metrics")?.parse::<SocketAddr>().ok()
        });
        if let Some(Ok((200, page))) = address.map(|address| ask(address, "GET /metrics")) {
            self.page = page;
        }
        self.page.contains("measured_seconds")
    }

    /// Ends it, unless it ends by itself with what it watches.
    pub fn finish(&mut self) {
        match self.mode {
            Mode::Serve => {
                self.scrape();
                signal(&self.pmtop, Signal::TERM);
            }
            Mode::ProcessTable | Mode::Cgroup | Mode::Replay | Mode::Follow => {
                signal(&self.pmtop, Signal::TERM);
            }
            Mode::EventCounter => drop(self.pmtop.0.stdin.take()),
            Mode::Pid | Mode::StatPid | Mode::Command | Mode::Stat => {}
        }
        let what = format!("{:?} ends", self.mode);
        wait_until(&what, || self.pmtop.0.try_wait().unwrap().is_some());
    }

    /// Its ticks, or for a recording those of a replay by this command.
    pub fn ticks(&self, mut replay: Command) -> Vec<Json> {
        if self.mode == Mode::Replay {
            return ticks(replay.arg(&self.output));
        }
        let output = self.output();
        let lines = output.lines().filter(|line| line.starts_with('{'));
        lines
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// What it has shown of the life with this name, in this cgroup. `ticks` are its own.
    pub fn shown(&self, ticks: &[Json], name: &str, cgroup: &str) -> Shown {
        let all_rows = ticks.iter().flat_map(rows);
        let mut shown = match self.mode {
            Mode::ProcessTable | Mode::Replay => {
                sum(all_rows.filter(|row| row["name"] == name), "counts")
            }
            Mode::Cgroup => sum(all_rows.filter(|row| row["cgroup"] == cgroup), "counts"),
            Mode::Pid | Mode::Follow | Mode::Command => {
                let (of_rows, total) = (
                    sum(all_rows, "counts"),
                    sum(ticks.iter().map(|it| &it["total"]), "counts"),
                );
                assert!(
                    (of_rows.faults - total.faults).abs() <= 0.01 * total.faults,
                    "{of_rows:?} {total:?}"
                );
                total
            }
            Mode::Serve => {
                let label = format!("{{cgroup=\"{cgroup}\"");
                let value = |metric: &str| {
                    let mut lines = self.page.lines();
                    let line = lines.find(|line| line.starts_with(&format!("{metric}{label}")))?;
                    line.rsplit(' ').next()?.parse::<f64>().ok()
                };
                Shown {
                    faults: value("pmtop_page_faults_total").unwrap_or(0.0),
                    is_partial: value("pmtop_partial_seconds_total").is_some(),
                    ..Shown::default()
                }
            }
            Mode::StatPid | Mode::Stat | Mode::EventCounter => {
                let errors = self.errors();
                let report = errors.lines().find(|line| line.starts_with('{'));
                sum(
                    [&serde_json::from_str(report.expect(&errors)).unwrap()],
                    "values",
                )
            }
        };
        shown.lost_samples = self.errors().contains("samples were lost");
        shown
    }
}

/// The faults of some rows, which have them under this key.
fn sum<'a>(rows: impl IntoIterator<Item = &'a Json>, key: &str) -> Shown {
    let mut shown = Shown::default();
    for row in rows {
        shown.faults += row[key]["faults"].as_f64().unwrap_or(0.0);
        let notes = row["notes"]["faults"].as_array();
        let has = |note: &str| notes.is_some_and(|notes| notes.contains(&note.into()));
        shown.is_partial |= has("partial");
        shown.is_user_only |= has("user-only");
    }
    shown
}
