//! The kernel's tracepoints, from tracefs. Root can read it even where it is not mounted.

use std::{
    fs::File,
    io::{self, Read},
    os::fd::OwnedFd,
    path::PathBuf,
    sync::OnceLock,
};

use rustix::{
    fs::{self, Mode, OFlags},
    io::Errno,
    mount::{self, FsMountFlags, FsOpenFlags, MountAttrFlags},
};

use super::roots::Roots;
use crate::{problem::Problem, registry::Tracepoints};

/// Far more than any kernel's `available_events`.
const MAX_LIST_BYTES: u64 = 16 << 20;

/// The tracefs file system, which is opened when a tracepoint is first asked for.
#[derive(Debug)]
pub(crate) struct Tracefs {
    mount_points: Vec<PathBuf>,
    root: OnceLock<Result<TracefsRoot, Problem>>,
}

/// The top folder of tracefs, and its name in messages.
#[derive(Debug)]
struct TracefsRoot {
    folder: OwnedFd,
    shown: String,
}

impl Tracefs {
    pub fn new(roots: &Roots) -> Self {
        let mount_points = ["kernel/tracing", "kernel/debug/tracing"];
        Self {
            mount_points: mount_points.map(|path| roots.sys.join(path)).into(),
            root: OnceLock::new(),
        }
    }

    fn root(&self) -> Result<&TracefsRoot, Problem> {
        self.root
            .get_or_init(|| self.open(MountAttrFlags::MOUNT_ATTR_RDONLY))
            .as_ref()
            .map_err(Problem::clone)
    }

    /// Its folder, for defining a probe.
    pub(super) fn writable(&self) -> Option<OwnedFd> {
        Some(self.open(MountAttrFlags::empty()).ok()?.folder)
    }

    fn open(&self, attributes: MountAttrFlags) -> Result<TracefsRoot, Problem> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let mut refused = None;
        for (index, path) in self.mount_points.iter().enumerate() {
            let shown = path.display().to_string();
            match fs::stat(path.join("events")).and_then(|_| fs::open(path, flags, Mode::empty())) {
                Ok(folder) => return Ok(TracefsRoot { folder, shown }),
                // A closed debugfs says nothing about whether tracefs is mounted inside it.
                Err(Errno::ACCESS | Errno::PERM) if index == 0 => {
                    refused = Some(Problem::TracefsUnreadable { place: shown })
                }
                Err(_) => {}
            }
        }
        match (mount_detached(attributes), refused) {
            (Ok(folder), _) => Ok(TracefsRoot {
                folder,
                shown: "tracefs".to_owned(),
            }),
            (Err(_), Some(problem)) => Err(problem),
            (Err(Errno::NODEV), None) => Err(Problem::NoTracefs),
            (Err(_), None) => Err(Problem::TracefsNotMounted {
                is_root: rustix::process::geteuid().is_root(),
            }),
        }
    }

    /// The text of a file; none if there is no such file.
    fn read(&self, path: &str) -> Result<Option<String>, Problem> {
        let root = self.root()?;
        let read = || -> io::Result<String> {
            let file = fs::openat(
                &root.folder,
                path,
                OFlags::RDONLY | OFlags::CLOEXEC,
                Mode::empty(),
            )?;
            let mut text = String::new();
            File::from(file)
                .take(MAX_LIST_BYTES)
                .read_to_string(&mut text)?;
            Ok(text)
        };
        read().map(Some).or_else(|error| match error.kind() {
            io::ErrorKind::NotFound
            | io::ErrorKind::NotADirectory
            | io::ErrorKind::InvalidFilename => Ok(None),
            io::ErrorKind::PermissionDenied => Err(Problem::TracefsUnreadable {
                place: root.shown.clone(),
            }),
            _ => Err(Problem::TracefsFailed {
                path: format!("{}/{path}", root.shown),
                error: error.to_string(),
            }),
        })
    }
}

/// A mount that belongs to no folder, so that nothing else sees it and it ends with pmtop.
fn mount_detached(attributes: MountAttrFlags) -> Result<OwnedFd, Errno> {
    let context = mount::fsopen("tracefs", FsOpenFlags::FSOPEN_CLOEXEC)?;
    mount::fsconfig_create(&context)?;
    mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, attributes)
}

impl Tracepoints for Tracefs {
    fn id(&self, system: &str, name: &str) -> Result<Option<u64>, Problem> {
        let text = self.read(&format!("events/{system}/{name}/id"))?;
        Ok(text.and_then(|text| text.trim().parse().ok()))
    }

    fn names(&self) -> Result<Vec<String>, Problem> {
        let text = self.read("available_events")?.unwrap_or_default();
        let mut names: Vec<_> = text.lines().map(str::to_owned).collect();
        names.sort();
        Ok(names)
    }
}
