//! Reads the files of single tasks.

use std::{
    fs::{self, File},
    io::Read,
    os::unix::fs::{DirEntryExt, FileExt, MetadataExt},
    path::{Path, PathBuf},
};

use procfs::{
    FromRead, LoadAverage,
    process::{MMapPath, MemoryMaps},
};

use super::{
    counters::{ProcCounters, ProcField, ProcFields},
    stat::{self, Stat},
};
use crate::source::linux::roots::{Roots, field, kibibytes, text};

/// A script's path follows its interpreter's, and at most one option from its `#!` line.
const MAX_INTERPRETER_ARGUMENTS: usize = 3;
/// A JVM's main class can follow a class path of this length.
const MAX_ARGUMENT_BYTES: u64 = 132 << 10;

/// A thread's process id and thread id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TaskIds {
    pub pid: u32,
    pub tid: u32,
}

impl TaskIds {
    pub fn main_thread(pid: u32) -> Self {
        Self { pid, tid: pid }
    }

    pub fn is_main_thread(self) -> bool {
        self.pid == self.tid
    }
}

/// A reader of `/proc`. Each method gives nothing for a task that is gone.
#[derive(Clone, Debug)]
pub(crate) struct Procfs {
    /// None where `/proc` belongs to another PID namespace, whose numbers mean other tasks.
    root: Option<PathBuf>,
}

impl Procfs {
    pub fn new(roots: &Roots) -> Self {
        let own = fs::read_link(roots.proc.join("self"));
        let is_ours = own.is_ok_and(|own| own.to_str() == Some(&std::process::id().to_string()));
        Self {
            root: is_ours.then(|| roots.proc.clone()),
        }
    }

    pub fn is_usable(&self) -> bool {
        self.root.is_some()
    }

    fn path(&self, name: &str) -> Option<PathBuf> {
        Some(self.root.as_ref()?.join(name))
    }

    /// Parses a file that the kernel writes whole in one `read`, so that a second would be wasted.
    fn read<T>(&self, name: &str, parse: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let mut buffer = [0; 4096];
        let length = File::open(self.path(name)?).ok()?.read(&mut buffer).ok()?;
        parse(&buffer[..length])
    }

    /// The names in a folder that are numbers, each with its inode's.
    fn numbers(&self, folder: &str) -> Vec<(u32, u64)> {
        let Some(Ok(entries)) = self.path(folder).map(fs::read_dir) else {
            return Vec::new();
        };
        (entries.flatten())
            .filter_map(|entry| Some((entry.file_name().to_str()?.parse().ok()?, entry.ino())))
            .collect()
    }

    pub fn pids(&self) -> Vec<u32> {
        self.numbers("").into_iter().map(|(pid, _)| pid).collect()
    }

    /// Each process's id, and the inode number of its folder. That changes when the id is reused,
    /// and now and then when it is not.
    pub fn pids_with_inodes(&self) -> Vec<(u32, u64)> {
        self.numbers("")
    }

    pub fn threads(&self, pid: u32) -> impl Iterator<Item = TaskIds> + use<> {
        let tids = self.numbers(&format!("{pid}/task"));
        tids.into_iter().map(move |(tid, _)| TaskIds { pid, tid })
    }

    /// The latest id given to a task. While it stays the same, none has been born.
    pub fn last_pid(&self) -> Option<u32> {
        Some(self.load()?.latest_pid)
    }

    /// The number of threads on the machine.
    pub fn thread_count(&self) -> Option<usize> {
        Some(self.load()?.max as usize)
    }

    fn load(&self) -> Option<LoadAverage> {
        self.read("loadavg", |bytes| LoadAverage::from_read(bytes).ok())
    }

    /// One field of a `status` file. The `procfs` crate refuses the shorter files of sandboxes.
    fn status_number(status: &str, key: &str) -> Option<u64> {
        field(status, key)?.parse().ok()
    }

    /// The process of which this is a thread; itself, if it is a process.
    pub fn process_of(&self, tid: u32) -> Option<u32> {
        let status = text(self.path(&format!("{tid}/status"))?)?;
        Some(Self::status_number(&status, "Tgid")? as u32)
    }

    pub fn thread_stat(&self, TaskIds { pid, tid }: TaskIds) -> Option<Stat> {
        self.read(&format!("{pid}/task/{tid}/stat"), |bytes| {
            Stat::from_read(bytes).ok()
        })
    }

    /// A process's `stat`, with the sums over all its threads, past and present.
    pub fn process_stat(&self, pid: u32) -> Option<Stat> {
        self.read(&format!("{pid}/stat"), |bytes| Stat::from_read(bytes).ok())
    }

    /// A thread's totals. Those that its `stat` has are known only if that is given.
    pub fn thread_counters(
        &self,
        ids: TaskIds,
        wanted: ProcFields,
        stat: Option<&Stat>,
    ) -> ProcCounters {
        let mut counters = stat.map(stat::counters).unwrap_or_default();
        if wanted.intersects(ProcFields::RUNTIME | ProcFields::RUN_WAIT) {
            self.add_schedstat(ids, &mut counters);
        }
        if wanted.intersects(ProcFields::SWITCHES | ProcFields::MIGRATIONS) {
            self.add_sched(ids, &mut counters);
            // Kernels without scheduler debugging have no `sched`.
            if counters[ProcField::Switches].is_none() {
                self.add_switches_in_status(ids, &mut counters);
            }
        }
        if wanted.intersects(ProcFields::IO) {
            self.add_io(ids, &mut counters);
        }
        counters
    }

    /// Only those who may trace a task can read this.
    fn add_io(&self, TaskIds { pid, tid }: TaskIds, counters: &mut ProcCounters) {
        self.read(&format!("{pid}/task/{tid}/io"), |bytes| {
            let lines = str::from_utf8(bytes).ok()?;
            counters[ProcField::ReadBytes] = Self::status_number(lines, "read_bytes");
            counters[ProcField::WriteBytes] = Self::status_number(lines, "write_bytes");
            Some(())
        });
    }

    /// Opens the file that has the resident size of a thread's process.
    pub fn statm(&self, tid: u32) -> Option<Statm> {
        // A thread has a folder at the top too, and each name in a path costs a look-up.
        File::open(self.path(&format!("{tid}/statm"))?)
            .ok()
            .map(Statm)
    }

    /// How much of a thread's process is swapped out. A task without memory has no line for it.
    pub fn swapped_bytes(&self, TaskIds { pid, tid }: TaskIds) -> Option<u64> {
        let status = text(self.path(&format!("{pid}/task/{tid}/status"))?)?;
        field(&status, "VmSwap").map_or(Some(0), kibibytes)
    }

    fn add_schedstat(&self, TaskIds { pid, tid }: TaskIds, counters: &mut ProcCounters) {
        self.read(&format!("{pid}/task/{tid}/schedstat"), |bytes| {
            let mut numbers = str::from_utf8(bytes).ok()?.split(' ');
            counters[ProcField::Runtime] = numbers.next()?.parse().ok();
            counters[ProcField::RunWait] = numbers.next()?.parse().ok();
            Some(())
        });
    }

    fn add_sched(&self, TaskIds { pid, tid }: TaskIds, counters: &mut ProcCounters) {
        self.read(&format!("{pid}/task/{tid}/sched"), |bytes| {
            // The first line holds the task's name, which can be made to look like anything.
            let lines = String::from_utf8_lossy(bytes);
            let (_, lines) = lines.rsplit_once("--------\n")?;
            counters[ProcField::Migrations] = Self::status_number(lines, "se.nr_migrations");
            counters.set_switches(
                Self::status_number(lines, "nr_voluntary_switches")?,
                Self::status_number(lines, "nr_involuntary_switches")?,
            );
            Some(())
        });
    }

    fn add_switches_in_status(&self, ids: TaskIds, counters: &mut ProcCounters) -> Option<()> {
        let status = text(self.path(&format!("{}/task/{}/status", ids.pid, ids.tid))?)?;
        counters.set_switches(
            Self::status_number(&status, "voluntary_ctxt_switches")?,
            Self::status_number(&status, "nonvoluntary_ctxt_switches")?,
        );
        Some(())
    }

    pub fn memory_maps(&self, pid: u32) -> Option<MemoryMaps> {
        MemoryMaps::from_read(text(self.path(&format!("{pid}/maps"))?)?.as_bytes()).ok()
    }

    /// Whether the process maps a file that had this path, and has since been deleted or replaced.
    pub fn maps_replaced(&self, pid: u32, path: &Path) -> bool {
        let Some(maps) = self.memory_maps(pid) else {
            return false;
        };
        let replaced = MMapPath::Path(format!("{} (deleted)", path.display()).into());
        maps.iter().any(|map| map.pathname == replaced)
    }

    /// The process's effective user id; root's for one that is not dumpable.
    pub fn uid(&self, pid: u32) -> Option<u32> {
        Some(fs::metadata(self.path(&pid.to_string())?).ok()?.uid())
    }

    /// Gives a thread's `cgroup` file to `parse`.
    pub fn cgroup<T>(&self, ids: TaskIds, parse: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        self.read(&format!("{}/task/{}/cgroup", ids.pid, ids.tid), parse)
    }

    /// A process's arguments, with a zero between each two. It is empty for a kernel thread.
    pub(super) fn arguments(&self, pid: u32) -> Option<String> {
        let file = File::open(self.path(&format!("{pid}/cmdline"))?).ok()?;
        let mut bytes = Vec::with_capacity(1024);
        file.take(MAX_ARGUMENT_BYTES).read_to_end(&mut bytes).ok()?;
        // A server that writes its state there pads it.
        let text = String::from_utf8_lossy(&bytes);
        Some(text.trim_end_matches(['\0', ' ']).to_owned())
    }

    /// The first arguments of a process, and the path of its program if this user may see that.
    pub(super) fn program_paths(&self, pid: u32) -> Vec<String> {
        let arguments = self.arguments(pid).unwrap_or_default();
        let first = arguments.split('\0').take(MAX_INTERPRETER_ARGUMENTS);
        let mut paths = Vec::from_iter(first.map(str::to_owned));
        if let Some(Ok(program)) = self.path(&format!("{pid}/exe")).map(fs::read_link) {
            paths.push(program.to_string_lossy().into_owned());
        }
        paths
    }
}

/// A thread's open `statm`. To read it again costs a fraction of opening it.
#[derive(Debug)]
pub(crate) struct Statm(File);

impl Statm {
    /// None once the thread is gone.
    pub fn resident_bytes(&self) -> Option<u64> {
        let mut buffer = [0; 256];
        let length = self.0.read_at(&mut buffer, 0).ok()?;
        let pages = str::from_utf8(&buffer[..length]).ok()?.split(' ').nth(1)?;
        Some(pages.parse::<u64>().ok()? * procfs::page_size())
    }
}

pub(crate) fn own_tid() -> u32 {
    rustix::thread::gettid().as_raw_pid().unsigned_abs()
}
