//! What pmtop was started with, which a command gets as if pmtop were not there.
//!
//! It is captured before `main`, because Rust's runtime ignores SIGPIPE and fills closed standard
//! streams, and pmtop goes on to handle signals and to raise its descriptor limit.

use std::{
    array, env,
    ffi::{CStr, OsStr, OsString, c_char, c_int},
    mem,
    os::unix::ffi::OsStrExt,
    ptr,
    sync::OnceLock,
};

use rustix::{
    process::{self, Resource, Rlimit},
    thread::{self, CapabilitySet, configure_capability_in_ambient_set},
};

use crate::process::signals::is_ignored;

/// Real-time signals follow, which pmtop leaves alone.
const STANDARD_SIGNALS: usize = 32;

static INHERITANCE: OnceLock<Inheritance> = OnceLock::new();

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn(c_int, *const *const c_char) = {
    extern "C" fn capture(count: c_int, arguments: *const *const c_char) {
        INHERITANCE.get_or_init(|| Inheritance {
            unfiltered_environment: unfiltered_environment(count, arguments),
            ..Inheritance::now()
        });
    }
    capture
};

/// The state of the process before `main`.
pub(super) struct Inheritance {
    blocked: libc::sigset_t,
    ignored: [bool; STANDARD_SIGNALS],
    closed_streams: [bool; 3],
    descriptor_limit: Rlimit,
    unfiltered_environment: Option<Vec<OsString>>,
}

impl Inheritance {
    pub fn get() -> &'static Self {
        INHERITANCE.get_or_init(Self::now)
    }

    fn now() -> Self {
        // SAFETY: all zeros is a valid set, and these calls change nothing.
        unsafe {
            let mut blocked = mem::zeroed();
            libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), &mut blocked);
            Self {
                blocked,
                ignored: array::from_fn(|signal| is_ignored(signal as c_int)),
                closed_streams: [0, 1, 2].map(|stream| libc::fcntl(stream, libc::F_GETFD) == -1),
                descriptor_limit: rustix::process::getrlimit(Resource::Nofile),
                unfiltered_environment: None,
            }
        }
    }

    /// `NAME=VALUE` for each variable, with these added or replaced.
    pub fn environment(&self, changes: &[(OsString, OsString)]) -> Vec<OsString> {
        let entry = |name: &OsStr, value: &OsStr| [name, value].join(OsStr::new("="));
        let mut entries = self.unfiltered_environment.clone().unwrap_or_else(|| {
            let variables = env::vars_os();
            variables
                .map(|(name, value)| entry(&name, &value))
                .collect()
        });
        for (name, value) in changes {
            let prefix = entry(name, OsStr::new(""));
            entries.retain(|known| !known.as_bytes().starts_with(prefix.as_bytes()));
            entries.push(entry(name, value));
        }
        entries
    }

    /// Puts a forked child back in the starting state; false if it still has a privilege.
    ///
    /// # Safety
    ///
    /// It closes descriptors that others own, so only exec or `_exit` may follow.
    pub unsafe fn restore(&self) -> bool {
        let _ = rustix::process::setrlimit(Resource::Nofile, self.descriptor_limit);
        // File capabilities end at exec by themselves. Ambient ones would not.
        for for_counting in [CapabilitySet::PERFMON, CapabilitySet::SYS_ADMIN] {
            let _ = configure_capability_in_ambient_set(for_counting, false);
        }
        // SAFETY: no handler is installed, the set is valid, and the caller is about to exec.
        unsafe {
            for (stream, _) in (0..).zip(self.closed_streams).filter(|(_, closed)| *closed) {
                libc::close(stream);
            }
            for (signal, ignored) in (0..).zip(self.ignored).skip(1) {
                libc::signal(
                    signal,
                    if ignored {
                        libc::SIG_IGN
                    } else {
                        libc::SIG_DFL
                    },
                );
            }
            libc::pthread_sigmask(libc::SIG_SETMASK, &self.blocked, ptr::null_mut());
        }
        // Not through the C library, whose wrappers take a lock that may have been held at the fork.
        let (user, group) = (process::getuid(), process::getgid());
        (process::getegid() == group || thread::set_thread_res_gid(group, group, group).is_ok())
            && (process::geteuid() == user || thread::set_thread_res_uid(user, user, user).is_ok())
    }
}

/// Runs `fork`, so that none of pmtop's handlers can run in the child, and so that the child's
/// status is kept for us even if pmtop was started with SIGCHLD ignored.
pub(super) fn with_signals_blocked<T>(fork: impl FnOnce() -> T) -> T {
    let (mut all, mut before) = (Inheritance::get().blocked, Inheritance::get().blocked);
    // SAFETY: both sets are valid, and no handler is installed.
    unsafe {
        if is_ignored(libc::SIGCHLD) {
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        }
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
    }
    let forked = fork();
    // SAFETY: the set is valid.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut()) };
    forked
}

/// The environment as the kernel laid it out, if glibc has filtered it.
///
/// When pmtop's file has a capability, glibc removes `LD_LIBRARY_PATH`, `TMPDIR` and others from
/// `environ`. The
/// command has no such privilege, and may need them.
fn unfiltered_environment(count: c_int, arguments: *const *const c_char) -> Option<Vec<OsString>> {
    // SAFETY: glibc, and only glibc, passes `main`'s arguments to initialisers. The kernel puts
    // the arguments' strings, the environment's and the program's path one after another.
    unsafe {
        if !cfg!(target_env = "gnu") || libc::getauxval(libc::AT_SECURE) == 0 || count < 1 {
            return None;
        }
        let end = libc::getauxval(libc::AT_EXECFN) as usize;
        let mut at = *arguments.add(count as usize - 1);
        let mut entries = Vec::new();
        loop {
            at = at.add(libc::strlen(at) + 1);
            if at.addr() >= end {
                return Some(entries);
            }
            entries.push(OsStr::from_bytes(CStr::from_ptr(at).to_bytes()).to_owned());
        }
    }
}
