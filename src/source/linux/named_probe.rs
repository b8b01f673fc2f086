//! A uprobe that a task's children can inherit.
//!
//! An event of the `uprobe` PMU cannot be inherited: for each child the kernel reads the path
//! again, at the same address but in the watched program's memory, and then fails the `fork` or
//! `pthread_create`. A probe with a name in tracefs is an ordinary tracepoint. The name is in
//! `uprobe_events` for as long as it is used.
//!
//! The kernel arms a probe in the processes for which its counters were made. But relatives swap
//! counters when one switches to the other, so a child can end with its parent's, whose calls then
//! go uncounted. Since Linux 6.12 a counter can forbid the swap. Before that, the probe has to be
//! armed in every process that runs the file.

use std::{
    fs::File,
    io::{self, Read, Write},
    os::fd::{AsRawFd, OwnedFd},
    path::{Path, PathBuf},
    process,
    sync::{
        Arc, Mutex, PoisonError, Weak,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

use perf_event::{Builder, SampleFlag};
use rustix::{
    fs::{self, Mode, OFlags},
    io::Errno,
    process::{Pid, test_kill_process},
    thread::sched_getcpu,
};

use super::{
    group::{Attach, Group},
    proc,
    tracefs::Tracefs,
};
use crate::{
    plan::software,
    registry::{Encoding, Probe},
};

/// Followed by pmtop's process id, it is the probes' system: `pmtop_42/probe0`.
const SYSTEM: &str = "pmtop_";

/// So that all the threads of a watched process share one.
static IN_USE: Mutex<Vec<Weak<NamedProbe>>> = Mutex::new(Vec::new());

/// It must outlive its counters, since the kernel does not remove a probe that is in use.
#[derive(Debug)]
pub(super) struct NamedProbe {
    place: (PathBuf, u64),
    tracefs: OwnedFd,
    name: String,
    id: u64,
    /// A counter on a CPU, never enabled, arms the probe in all processes.
    armed_everywhere: Option<Group>,
}

impl NamedProbe {
    /// None for an encoding that is no uprobe.
    pub fn standing_in_for(encoding: &Encoding) -> Result<Option<Arc<Self>>, Errno> {
        let Some(Probe::Uprobe { binary, .. }) = &encoding.probe else {
            return Ok(None);
        };
        let place = (binary.clone(), encoding.config2);
        let mut in_use = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
        in_use.retain(|probe| probe.strong_count() > 0);
        let mut probes = in_use.iter().filter_map(Weak::upgrade);
        if let Some(probe) = probes.find(|probe| probe.place == place) {
            return Ok(Some(probe));
        }
        let tracefs = Tracefs::host().writable().ok_or(Errno::ACCESS)?;
        let mut probe = Self::define(tracefs, place)
            .map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::INVAL))?;
        if !can_forbid_swaps() {
            let cpu = Attach::Cpu(sched_getcpu() as u32);
            let armed = Group::open(&[&probe.tracepoint(encoding)], cpu);
            probe.armed_everywhere = Some(armed.map_err(|refusal| refusal.errno)?);
        }
        let probe = Arc::new(probe);
        in_use.push(Arc::downgrade(&probe));
        Ok(Some(probe))
    }

    fn define(tracefs: OwnedFd, place: (PathBuf, u64)) -> io::Result<Self> {
        static DEFINED: AtomicU32 = AtomicU32::new(0);
        remove_orphans(&tracefs);
        let name = format!(
            "{SYSTEM}{}/probe{}",
            process::id(),
            DEFINED.fetch_add(1, Relaxed)
        );
        // By descriptor, since a path with a space or a line break would be read as more words.
        let binary = pin(&place.0)?;
        let (binary, offset) = (binary.as_raw_fd(), place.1);
        command(
            &tracefs,
            &format!("p:{name} /proc/self/fd/{binary}:{offset:#x}"),
        )?;
        let mut probe = Self {
            place,
            tracefs,
            name,
            id: 0,
            armed_everywhere: None,
        };
        let id = read(
            &probe.tracefs,
            &Path::new("events").join(&probe.name).join("id"),
        )?;
        probe.id = id.trim().parse().map_err(io::Error::other)?;
        Ok(probe)
    }

    pub fn tracepoint(&self, uprobe: &Encoding) -> Encoding {
        Encoding {
            mode: uprobe.mode,
            ..Encoding::new(
                "tracepoint",
                uprobe.kind,
                Encoding::TYPE_TRACEPOINT,
                self.id,
            )
        }
    }

    /// Keeps the probe armed in every task that inherits this counter.
    pub fn secure(&self, counter: &mut Builder<'_>) {
        if self.armed_everywhere.is_none() {
            forbid_swaps(counter);
        }
    }
}

/// Samples that hold a count need each task's own counter. With no period, none is taken.
fn forbid_swaps(counter: &mut Builder<'_>) {
    counter.sample(SampleFlag::READ | SampleFlag::TID);
}

fn can_forbid_swaps() -> bool {
    let inherited = Attach::Task {
        tid: proc::own_tid(),
        inherit: true,
        from_exec: false,
    };
    let clock = Encoding::software(software::TASK_CLOCK);
    Group::open_with(&[&clock], inherited, |_, counter| forbid_swaps(counter)).is_ok()
}

impl Drop for NamedProbe {
    fn drop(&mut self) {
        self.armed_everywhere = None;
        let _ = command(&self.tracefs, &format!("-:{}", self.name));
    }
}

/// Holds on to a file, so that a path through `/proc` leads to it even if it is replaced.
pub(super) fn pin(binary: &Path) -> io::Result<OwnedFd> {
    Ok(fs::open(
        binary,
        OFlags::PATH | OFlags::CLOEXEC,
        Mode::empty(),
    )?)
}

/// Those of a pmtop that was killed.
fn remove_orphans(tracefs: &OwnedFd) {
    let listed = read(tracefs, Path::new("uprobe_events")).unwrap_or_default();
    let names = listed
        .lines()
        .filter_map(|line| line.strip_prefix("p:")?.split(' ').next());
    let owner = |name: &str| {
        let (pid, _) = name.strip_prefix(SYSTEM)?.split_once('/')?;
        Pid::from_raw(pid.parse().ok().filter(|pid| *pid > 0)?)
    };
    for name in names {
        if owner(name).is_some_and(|pid| test_kill_process(pid) == Err(Errno::SRCH)) {
            let _ = command(tracefs, &format!("-:{name}"));
        }
    }
}

fn command(tracefs: &OwnedFd, line: &str) -> io::Result<()> {
    // Truncating the file would remove everybody's probes.
    let flags = OFlags::WRONLY | OFlags::APPEND | OFlags::CLOEXEC;
    File::from(fs::openat(tracefs, "uprobe_events", flags, Mode::empty())?)
        .write_all(line.as_bytes())
}

fn read(tracefs: &OwnedFd, path: &Path) -> io::Result<String> {
    let file = fs::openat(
        tracefs,
        path,
        OFlags::RDONLY | OFlags::CLOEXEC,
        Mode::empty(),
    )?;
    let mut text = Vec::new();
    File::from(file).read_to_end(&mut text)?;
    Ok(String::from_utf8_lossy(&text).into_owned())
}
