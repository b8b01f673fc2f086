//! A uprobe that a task's children can inherit.
//!
//! An event of the `uprobe` PMU cannot be inherited: for each child the kernel reads the path
//! again, at the same address but in the watched program's memory, and then fails the `fork` or
//! `pthread_create`. A probe with a name in tracefs is an ordinary tracepoint. The name is in
//! `uprobe_events` for as long as it is used.
//!
//! The kernel arms a uprobe in the processes for which its counters were made. But when a CPU
//! switches between a parent and its child, the kernel swaps their perf contexts. So a child can
//! exit with its parent's counter, and the parent's calls then go uncounted. Since Linux 6.12 a
//! counter can forbid the swap. Before that, the uprobe has to be armed in every process that runs
//! the file.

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

use perf_event::{Builder, Counter, SampleFlag};
use rustix::{
    fs::{self, Mode, OFlags},
    io::Errno,
    process::{Pid, test_kill_process},
    thread::sched_getcpu,
};

use super::attr::{Attach, builder};
use crate::{
    plan::software,
    registry::{Encoding, Probe},
    source::linux::{procfs::own_tid, roots::Roots, tracefs::Tracefs},
};

/// The prefix of the uprobes' system, which pmtop's process id follows: `pmtop_42/probe0`.
const SYSTEM: &str = "pmtop_";

/// The uprobes that have counters, so that all the threads of a watched process share one.
static IN_USE: Mutex<Vec<Weak<NamedUprobe>>> = Mutex::new(Vec::new());

/// A uprobe that is defined in tracefs until this is dropped. It must outlive its counters, since
/// the kernel does not remove one that is in use.
#[derive(Debug)]
pub(super) struct NamedUprobe {
    /// The file, and the offset in it.
    place: (PathBuf, u64),
    tracefs: OwnedFd,
    name: String,
    tracepoint_id: u64,
    /// A counter on a CPU, never enabled, which arms the uprobe in all processes.
    armed_everywhere: Option<Counter>,
}

impl NamedUprobe {
    /// The named uprobe at the place of this encoding; none if that is no uprobe.
    pub fn replacing(encoding: &Encoding) -> Result<Option<Arc<Self>>, Errno> {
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
        let tracefs = Tracefs::new(&Roots::host())
            .writable()
            .ok_or(Errno::ACCESS)?;
        let mut probe = Self::define(tracefs, place).map_err(errno_of)?;
        if !can_forbid_swaps() {
            let cpu = Attach::Cpu(sched_getcpu() as u32);
            let armed = builder(&probe.tracepoint(encoding), cpu, true).build();
            probe.armed_everywhere = Some(armed.map_err(errno_of)?);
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
        let binary = open_path(&place.0)?;
        let (binary, offset) = (binary.as_raw_fd(), place.1);
        command(
            &tracefs,
            &format!("p:{name} /proc/self/fd/{binary}:{offset:#x}"),
        )?;
        let mut probe = Self {
            place,
            tracefs,
            name,
            tracepoint_id: 0,
            armed_everywhere: None,
        };
        let id = read(
            &probe.tracefs,
            &Path::new("events").join(&probe.name).join("id"),
        )?;
        probe.tracepoint_id = id.trim().parse().map_err(io::Error::other)?;
        Ok(probe)
    }

    fn tracepoint(&self, uprobe: &Encoding) -> Encoding {
        Encoding {
            mode: uprobe.mode,
            ..Encoding::new(
                "tracepoint",
                uprobe.kind,
                Encoding::TYPE_TRACEPOINT,
                self.tracepoint_id,
            )
        }
    }

    /// A builder for a counter of it, which keeps it armed in every task that inherits the counter.
    pub fn builder(&self, uprobe: &Encoding, attach: Attach, is_leader: bool) -> Builder<'static> {
        let mut builder = builder(&self.tracepoint(uprobe), attach, is_leader);
        if self.armed_everywhere.is_none() {
            forbid_swaps(&mut builder);
        }
        builder
    }
}

fn errno_of(error: io::Error) -> Errno {
    Errno::from_io_error(&error).unwrap_or(Errno::INVAL)
}

/// With `PERF_SAMPLE_READ`, each task must keep its own counter. With no period, no sample is taken.
fn forbid_swaps(counter: &mut Builder<'_>) {
    counter.sample(SampleFlag::READ | SampleFlag::TID);
}

fn can_forbid_swaps() -> bool {
    let inherited = Attach::Task {
        tid: own_tid(),
        inherit: true,
        from_exec: false,
    };
    let mut clock = builder(&Encoding::software(software::TASK_CLOCK), inherited, true);
    forbid_swaps(&mut clock);
    clock.build().is_ok()
}

impl Drop for NamedUprobe {
    fn drop(&mut self) {
        self.armed_everywhere = None;
        let _ = command(&self.tracefs, &format!("-:{}", self.name));
    }
}

/// Opens a file with `O_PATH`, so that a path through `/proc` leads to it even if it is replaced.
pub(crate) fn open_path(binary: &Path) -> io::Result<OwnedFd> {
    Ok(fs::open(
        binary,
        OFlags::PATH | OFlags::CLOEXEC,
        Mode::empty(),
    )?)
}

/// Removes the uprobes of any pmtop that was killed.
fn remove_orphans(tracefs: &OwnedFd) {
    let listed = read(tracefs, Path::new("uprobe_events")).unwrap_or_default();
    let names = listed
        .lines()
        .filter_map(|line| line.strip_prefix("p:")?.split(' ').next());
    for name in names {
        if owner(name).is_some_and(|pid| test_kill_process(pid) == Err(Errno::SRCH)) {
            let _ = command(tracefs, &format!("-:{name}"));
        }
    }
}

/// The pmtop that defined the uprobe of this name.
fn owner(name: &str) -> Option<Pid> {
    let (pid, _) = name.strip_prefix(SYSTEM)?.split_once('/')?;
    Pid::from_raw(pid.parse().ok().filter(|pid| *pid > 0)?)
}

/// Writes one line to `uprobe_events`.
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
