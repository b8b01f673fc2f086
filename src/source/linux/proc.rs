//! Tasks as `/proc` describes them.

use std::{
    collections::HashMap,
    ffi::CStr,
    fs::{self, File},
    io::Read,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use procfs::FromRead;
pub(super) use procfs::process::Stat;

use super::{
    Roots,
    accounting::{Accounts, ProcField, Wanted},
    cgroups, clock,
    roots::{field, text},
};
use crate::source::{Process, Thread};

/// The figures in a `stat` file.
pub(super) const IN_STAT: [ProcField; 5] = [
    ProcField::UserTime,
    ProcField::SystemTime,
    ProcField::Faults,
    ProcField::MinorFaults,
    ProcField::MajorFaults,
];

#[derive(Clone, Debug)]
pub(super) struct Proc {
    /// None where `/proc` belongs to another PID namespace, whose numbers mean other tasks.
    root: Option<PathBuf>,
    users: HashMap<u32, Arc<str>>,
}

impl Proc {
    pub fn new(roots: &Roots) -> Self {
        let own = fs::read_link(roots.proc.join("self")).ok();
        let matches = own.is_some_and(|own| own.to_str() == Some(&std::process::id().to_string()));
        Self {
            root: matches.then(|| roots.proc.clone()),
            users: HashMap::new(),
        }
    }

    pub fn is_usable(&self) -> bool {
        self.root.is_some()
    }

    /// These files are written whole by one read, so that a second would be wasted.
    fn read<T>(&self, path: &str, parse: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let mut buffer = [0; 4096];
        let length = File::open(self.root.as_ref()?.join(path))
            .ok()?
            .read(&mut buffer)
            .ok()?;
        parse(&buffer[..length])
    }

    fn numbers(&self, folder: &str) -> Vec<u32> {
        let entries = self
            .root
            .iter()
            .flat_map(|root| fs::read_dir(root.join(folder)))
            .flatten()
            .flatten();
        entries
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .collect()
    }

    pub fn pids(&self) -> Vec<u32> {
        self.numbers("")
    }

    pub fn tids(&self, pid: u32) -> Vec<u32> {
        self.numbers(&format!("{pid}/task"))
    }

    /// The latest number given to a task: while it stands, none has been born.
    pub fn last_pid(&self) -> Option<u32> {
        self.read("loadavg", |bytes| {
            str::from_utf8(bytes)
                .ok()?
                .split_whitespace()
                .last()?
                .parse()
                .ok()
        })
    }

    /// The process of which this is a thread; itself, if it is a process.
    pub fn process_of(&self, tid: u32) -> Option<u32> {
        field(
            &text(self.root.as_ref()?.join(format!("{tid}/status")))?,
            "Tgid",
        )?
        .parse()
        .ok()
    }

    pub fn thread_stat(&self, pid: u32, tid: u32) -> Option<Stat> {
        self.read(&format!("{pid}/task/{tid}/stat"), |bytes| {
            Stat::from_read(bytes).ok()
        })
    }

    /// With the sums over all its threads, past and present.
    pub fn process_stat(&self, pid: u32) -> Option<Stat> {
        self.read(&format!("{pid}/stat"), |bytes| Stat::from_read(bytes).ok())
    }

    /// A thread's totals; those in its `stat` only if that is given.
    pub fn thread_accounts(
        &self,
        pid: u32,
        tid: u32,
        wanted: Wanted,
        stat: Option<&Stat>,
    ) -> Accounts {
        let mut accounts = stat.map(accounts_in).unwrap_or_default();
        if wanted.any_of(&[ProcField::Runtime, ProcField::RunWait]) {
            self.read(&format!("{pid}/task/{tid}/schedstat"), |bytes| {
                let mut figures = str::from_utf8(bytes)
                    .ok()?
                    .split(' ')
                    .map(|figure| figure.parse().ok());
                accounts[ProcField::Runtime] = figures.next()?;
                accounts[ProcField::RunWait] = figures.next()?;
                Some(())
            });
        }
        if wanted.any_of(&[ProcField::Switches, ProcField::Migrations]) {
            let number = |lines: &str, key: &str| field(lines, key)?.parse::<u64>().ok();
            self.read(&format!("{pid}/task/{tid}/sched"), |bytes| {
                // The first line holds the task's name, which can be made to look like anything.
                let lines = String::from_utf8_lossy(bytes);
                let (_, lines) = lines.rsplit_once("--------\n")?;
                accounts[ProcField::Switches] = number(lines, "nr_switches");
                accounts[ProcField::Migrations] = number(lines, "se.nr_migrations");
                Some(())
            });
            // Kernels without scheduler debugging have no `sched`.
            accounts[ProcField::Switches] = accounts[ProcField::Switches].or_else(|| {
                let lines = text(self.root.as_ref()?.join(format!("{pid}/task/{tid}/status")))?;
                Some(
                    number(&lines, "voluntary_ctxt_switches")?
                        + number(&lines, "nonvoluntary_ctxt_switches")?,
                )
            });
        }
        accounts
    }

    /// Whether the process has a file mapped that once had this path.
    pub fn maps_replaced(&self, pid: u32, path: &Path) -> bool {
        let replaced = [b" ", path.as_os_str().as_bytes(), b" (deleted)"].concat();
        let read = |root: &PathBuf| fs::read(root.join(format!("{pid}/maps"))).ok();
        let maps = self.root.as_ref().and_then(read).unwrap_or_default();
        (maps.split(|byte| *byte == b'\n')).any(|mapping| mapping.ends_with(&replaced))
    }

    pub fn uid(&self, pid: u32) -> Option<u32> {
        Some(
            fs::metadata(self.root.as_ref()?.join(pid.to_string()))
                .ok()?
                .uid(),
        )
    }

    pub fn user(&mut self, pid: u32) -> Option<Arc<str>> {
        let uid = self.uid(pid)?;
        let name = self
            .users
            .entry(uid)
            .or_insert_with(|| login_name(uid).unwrap_or_else(|| uid.to_string()).into());
        Some(name.clone())
    }

    pub fn cgroup(&self, pid: u32) -> Option<Arc<str>> {
        self.read(&format!("{pid}/cgroup"), |bytes| {
            cgroups::path_in(&String::from_utf8_lossy(bytes)).map(Arc::from)
        })
    }

    /// `stat` is the process's own, or its main thread's.
    pub fn process(&mut self, pid: u32, stat: &Stat, with_cgroup: bool) -> Process {
        Process {
            pid,
            started: started(stat),
            name: name(stat),
            user: self.user(pid),
            cgroup: with_cgroup.then(|| self.cgroup(pid)).flatten(),
        }
    }
}

pub(super) fn thread(stat: &Stat, process: &Arc<Process>) -> Thread {
    Thread {
        tid: stat.pid as u32,
        started: started(stat),
        name: name(stat),
        process: process.clone(),
    }
}

/// Without the job that `/proc` appends to a kernel worker's name, which is soon out of date.
pub(super) fn name(stat: &Stat) -> Arc<str> {
    const KERNEL_THREAD: u32 = 0x0020_0000;
    let is_worker = stat.flags & KERNEL_THREAD != 0 && stat.comm.starts_with("kworker/");
    let worker = stat
        .comm
        .split_once(['-', '+'])
        .filter(|(worker, _)| is_worker && worker.contains(':'));
    worker
        .map_or(stat.comm.as_str(), |(worker, _)| worker)
        .into()
}

pub(super) fn own_tid() -> u32 {
    rustix::thread::gettid()
        .as_raw_nonzero()
        .get()
        .unsigned_abs()
}

pub(super) fn from_clock_ticks(ticks: u64) -> u64 {
    ticks.saturating_mul(1_000_000_000 / procfs::ticks_per_second())
}

pub(super) fn started(stat: &Stat) -> SystemTime {
    clock::date(Duration::from_nanos(from_clock_ticks(stat.starttime)))
}

pub(super) fn has_ended(stat: &Stat) -> bool {
    matches!(stat.state, 'Z' | 'X')
}

pub(super) fn is_exiting(stat: &Stat) -> bool {
    const EXITING: u32 = 0x4;
    stat.flags & EXITING != 0
}

pub(super) fn accounts_in(stat: &Stat) -> Accounts {
    let mut accounts = Accounts::default();
    accounts[ProcField::UserTime] = Some(from_clock_ticks(stat.utime));
    accounts[ProcField::SystemTime] = Some(from_clock_ticks(stat.stime));
    accounts.set_faults(stat.minflt, stat.majflt);
    accounts
}

/// A process's totals with those of the children that it has waited for.
pub(super) fn family_accounts(stat: &Stat) -> Accounts {
    let time = |own: u64, children: i64| from_clock_ticks(own.saturating_add_signed(children));
    let (user, system) = (time(stat.utime, stat.cutime), time(stat.stime, stat.cstime));
    let mut accounts = Accounts::default();
    accounts[ProcField::UserTime] = Some(user);
    accounts[ProcField::SystemTime] = Some(system);
    accounts[ProcField::Runtime] = Some(user + system);
    accounts.set_faults(stat.minflt + stat.cminflt, stat.majflt + stat.cmajflt);
    accounts
}

fn login_name(uid: u32) -> Option<String> {
    let mut entry = std::mem::MaybeUninit::<libc::passwd>::uninit();
    let mut strings = [0; 4096];
    let mut found = std::ptr::null_mut();
    // SAFETY: every pointer is to storage of the stated size. Where `found` is set, it points at
    // the filled entry, whose name is a C string inside `strings`.
    unsafe {
        libc::getpwuid_r(
            uid,
            entry.as_mut_ptr(),
            strings.as_mut_ptr(),
            strings.len(),
            &mut found,
        );
        Some(
            CStr::from_ptr(found.as_ref()?.pw_name)
                .to_string_lossy()
                .into_owned(),
        )
    }
}
