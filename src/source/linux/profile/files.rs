//! Opens the files of other users' processes, which may be anything but what their names say.
//!
//! pmtop is often root. So a path is resolved inside its process's own root, a file is opened for
//! reading only once it is known to be a regular one, and it is checked to be the one that is meant.

use std::{
    cell::Cell,
    fs::{File, Metadata},
    io::Write,
    ops::Range,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::fs::{FileExt, MetadataExt},
    },
    path::{Path, PathBuf},
    sync::{
        Arc,
        mpsc::{self, Sender},
    },
    thread,
    time::{Duration, SystemTime},
};

use procfs::process::{MMapPath, Process};
use rustix::fs::{MemfdFlags, Mode, OFlags, ResolveFlags};

use crate::{
    source::linux::roots::{field, text},
    symbols::build_id,
};

/// How long one file may take, and how many may be stuck at once, as on a dead network file system.
const READ_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_STUCK_READS: usize = 8;

/// Runs work on files where it can be given up.
#[derive(Default)]
pub(super) struct TimedReads {
    /// The way to a thread that waits for work. One that was given up ends when its work does.
    idle: Cell<Option<Sender<FileWork>>>,
    /// Each thread holds a clone.
    threads: Arc<()>,
}

type FileWork = Box<dyn FnOnce() + Send>;

/// The way to one process's files.
#[derive(Clone, Debug)]
pub(super) struct ProcessFiles {
    /// Its folder in `/proc`.
    pub folder: PathBuf,
}

/// A mapped file, open for reading.
pub(super) struct OpenedFile {
    pub file: File,
    pub metadata: Metadata,
    /// A path under which it can be found again, unless it has been deleted.
    pub path: Option<PathBuf>,
}

impl TimedReads {
    /// None if the work fails, or takes too long.
    pub fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Option<T> + Send + 'static,
    ) -> Option<T> {
        let reader = self.idle.take().or_else(|| self.spawn())?;
        let (sender, result) = mpsc::channel();
        reader
            .send(Box::new(move || drop(sender.send(work()))))
            .ok()?;
        let outcome = result.recv_timeout(READ_TIMEOUT).ok()?;
        self.idle.set(Some(reader));
        outcome
    }

    fn spawn(&self) -> Option<Sender<FileWork>> {
        if Arc::strong_count(&self.threads) > MAX_STUCK_READS {
            return None;
        }
        let (alive, (sender, works)) = (self.threads.clone(), mpsc::channel::<FileWork>());
        let thread = thread::Builder::new().name("symbols".into());
        let spawned = thread.spawn(move || {
            works.into_iter().for_each(|work| work());
            drop(alive);
        });
        spawned.ok().and(Some(sender))
    }
}

impl ProcessFiles {
    /// The file of a mapping that was seen at this time, also if it has been deleted since.
    pub fn mapped(
        &self,
        path: &Path,
        inode: u64,
        addresses: &Range<u64>,
        seen_at: SystemTime,
    ) -> Option<OpenedFile> {
        let is_it = |it: &Metadata| it.ino() == inode;
        // A new build often gets the inode number of the last.
        let is_unchanged = |it: &Metadata| {
            is_it(it)
                && SystemTime::UNIX_EPOCH
                    + Duration::new(it.ctime().max(0) as u64, it.ctime_nsec() as u32)
                    <= seen_at
        };
        let in_root = self.folder.join("root").join(path.strip_prefix("/").ok()?);
        let link = format!("map_files/{:x}-{:x}", addresses.start, addresses.end);
        let mut links = [&link, "exe"].into_iter();
        let (file, metadata) = links
            .find_map(|link| reopen(locate(&self.folder.join(link))?, is_it))
            .or_else(|| reopen(self.locate(path, ResolveFlags::empty())?, is_unchanged))
            // The process has ended.
            .or_else(|| reopen(locate(path)?, is_unchanged))?;
        let is_same = |it: &PathBuf| {
            it.metadata()
                .is_ok_and(|it| (it.dev(), it.ino()) == (metadata.dev(), inode))
        };
        let path = [path.to_owned(), in_root].into_iter().find(is_same);
        Some(OpenedFile {
            file,
            metadata,
            path,
        })
    }

    /// A file's separate debug file: by its build id in the process's root or in this one, or
    /// beside it. It has to have the same id.
    pub fn debug_file(&self, file: &File, path: &Path) -> Option<File> {
        let id = build_id(file)?;
        let digits = String::from_iter(id.iter().map(|byte| format!("{byte:02x}")));
        let (first, rest) = digits.split_at_checked(2)?;
        let by_id = PathBuf::from(format!("/usr/lib/debug/.build-id/{first}/{rest}.debug"));
        let beside = path.with_added_extension("debug");
        let owner = file.metadata().ok()?.uid();
        for path in [by_id, beside] {
            for located in [self.locate(&path, ResolveFlags::empty()), locate(&path)]
                .into_iter()
                .flatten()
            {
                if let Some((debug, _)) = reopen(located, |it| is_readable_by(it, owner))
                    && build_id(&debug).as_ref() == Some(&id)
                {
                    return Some(debug);
                }
            }
        }
        None
    }

    /// The process's `/tmp/perf-PID.map`, if it could have read that itself.
    pub fn perf_map(&self) -> Option<File> {
        let status = text(self.folder.join("status"))?;
        let pid = field(&status, "NSpid").or(field(&status, "Pid"))?;
        let pid: u32 = pid.split_whitespace().next_back()?.parse().ok()?;
        let uid = field(&status, "Uid")?
            .split_whitespace()
            .nth(1)?
            .parse()
            .ok()?;
        let path = PathBuf::from(format!("/tmp/perf-{pid}.map"));
        // Anyone can make files in /tmp, and so could give false names to another's code.
        let is_own = |it: &Metadata| [uid, 0].contains(&it.uid()) && is_readable_by(it, uid);
        Some(reopen(self.locate(&path, ResolveFlags::NO_SYMLINKS)?, is_own)?.0)
    }

    /// Finds a path as the process would, without opening the file.
    fn locate(&self, path: &Path, flags: ResolveFlags) -> Option<OwnedFd> {
        let root = locate(&self.folder.join("root"))?;
        let flags = flags | ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS;
        rustix::fs::openat2(
            root,
            path,
            OFlags::PATH | OFlags::CLOEXEC,
            Mode::empty(),
            flags,
        )
        .ok()
    }
}

fn locate(path: &Path) -> Option<OwnedFd> {
    rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()
}

/// Opens a located file for reading, if it is a regular one that passes the check.
fn reopen(located: OwnedFd, check: impl Fn(&Metadata) -> bool) -> Option<(File, Metadata)> {
    let located = File::from(located);
    let metadata = located
        .metadata()
        .ok()
        .filter(|it| it.is_file() && check(it))?;
    let file = File::open(format!("/proc/self/fd/{}", located.as_raw_fd())).ok()?;
    Some((file, metadata))
}

fn is_readable_by(metadata: &Metadata, uid: u32) -> bool {
    uid == 0 || metadata.uid() == uid || metadata.mode() & 0o004 != 0
}

/// A copy of pmtop's own vDSO, which every process of its architecture shares.
pub(super) fn own_vdso() -> Option<File> {
    let own = Process::myself().ok()?;
    let maps = own.maps().ok()?;
    let (start, end) = maps
        .iter()
        .find(|it| it.pathname == MMapPath::Vdso)?
        .address;
    let mut bytes = vec![0; usize::try_from(end - start).ok()?];
    own.mem().ok()?.read_exact_at(&mut bytes, start).ok()?;
    let mut copy = File::from(rustix::fs::memfd_create("vdso", MemfdFlags::CLOEXEC).ok()?);
    copy.write_all(&bytes).ok()?;
    Some(copy)
}
