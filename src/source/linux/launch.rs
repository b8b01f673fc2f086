//! Starts a command that waits before its exec, so that counters miss nothing of it.

mod at_once;
mod inheritance;
mod signals;

use std::{
    env,
    ffi::{CString, OsString, c_char},
    io::{self, Read, Write},
    mem,
    os::{
        fd::{AsRawFd, BorrowedFd, RawFd},
        unix::{ffi::OsStringExt, net::UnixStream, process::ExitStatusExt},
    },
    path::Path,
    process::ExitStatus,
    ptr,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};

use self::inheritance::Inheritance;
pub(crate) use self::{at_once::start, signals::Signals};
use crate::text::printable;

/// The exit status for a failure of pmtop's own, beside a command's statuses.
pub(crate) const OWN_FAILURE: u8 = 125;
const NOT_EXECUTABLE: u8 = 126;
const NOT_FOUND: u8 = 127;

/// How the command's surroundings differ from those that pmtop was started in.
#[derive(Debug, Default)]
pub(crate) struct Options<'a> {
    /// Replacements for standard input, output and error.
    pub streams: [Option<BorrowedFd<'a>>; 3],
    pub environment: Vec<(OsString, OsString)>,
    /// Descriptors that stay open in the command, under the same numbers.
    pub passed: Vec<BorrowedFd<'a>>,
    /// Away from pmtop's terminal; [`Child::signal`] then reaches the command's children too.
    pub own_session: bool,
}

/// A command that did not start.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct LaunchError {
    /// 125, 126 or 127.
    pub status: u8,
    /// Printable.
    pub message: String,
}

impl LaunchError {
    fn own(error: io::Error) -> Self {
        Self {
            status: OWN_FAILURE,
            message: format!("cannot start the command: {error}"),
        }
    }

    fn exec(program: &str, error: io::Error) -> Self {
        let (is_path, folders) = (program.contains('/'), env::var_os("PATH"));
        let exists = match is_path {
            true => Path::new(program).exists(),
            false => env::split_paths(&folders.unwrap_or_default())
                .any(|folder| !program.is_empty() && folder.join(program).exists()),
        };
        let kind = match error.kind() {
            // A closed folder in PATH gives EACCES for every name, where a shell says "not found".
            io::ErrorKind::PermissionDenied if !is_path && !exists => io::ErrorKind::NotFound,
            kind => kind,
        };
        let (status, cause) = match kind {
            io::ErrorKind::NotFound if exists => (
                NOT_FOUND,
                "its interpreter was not found; check its #! line, also for a CRLF ending"
                    .to_owned(),
            ),
            io::ErrorKind::NotFound if program.contains(' ') => (
                NOT_FOUND,
                "command not found; give its words apart, or use sh -c".to_owned(),
            ),
            io::ErrorKind::NotFound => (NOT_FOUND, "command not found".to_owned()),
            _ => (NOT_EXECUTABLE, format!("cannot be run: {error}")),
        };
        let message = format!("{}: {cause}", printable(program));
        Self { status, message }
    }
}

/// A child that has not yet begun its command. If dropped, it never will.
#[derive(Debug)]
pub(crate) struct Held {
    program: String,
    gate: UnixStream,
    child: Child,
    released: bool,
}

impl Held {
    pub fn spawn(command: &[OsString], options: Options<'_>) -> Result<Self, LaunchError> {
        Self::fork(command, &options).map_err(LaunchError::own)
    }

    fn fork(command: &[OsString], options: &Options<'_>) -> io::Result<Self> {
        let program = command.first().ok_or(io::ErrorKind::InvalidInput)?;
        let inheritance = Inheritance::get();
        let arguments = CStrings::new(command.iter().cloned())?;
        let environment = CStrings::new(inheritance.environment(&options.environment))?;
        let (gate, childs_gate) = UnixStream::pair()?;
        let forked = inheritance::with_signals_blocked(|| {
            // SAFETY: the child makes only async-signal-safe calls, and never returns.
            let pid = unsafe { libc::fork() };
            if pid == 0 {
                let gates = [gate.as_raw_fd(), childs_gate.as_raw_fd()];
                become_command(&arguments, &environment, options, inheritance, gates);
            }
            Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error)
        });
        let mut held = Self {
            program: program.to_string_lossy().into_owned(),
            gate,
            child: Child::new(forked?, options.own_session),
            released: false,
        };
        drop(childs_gate);
        // The child says when it is ready, and bears the command's name.
        held.gate.read_exact(&mut [0])?;
        Ok(held)
    }

    pub fn pid(&self) -> u32 {
        self.child.pid()
    }

    /// Lets the command run, and returns once its exec has succeeded or failed.
    pub fn release(mut self) -> Result<Child, LaunchError> {
        let mut errno = [0; 4];
        // Both fail if a signal has killed the child meanwhile, which waiting will then tell.
        let refusal = (self.gate.write_all(&[1])).and_then(|()| self.gate.read_exact(&mut errno));
        if refusal.is_ok() {
            let error = io::Error::from_raw_os_error(i32::from_ne_bytes(errno));
            return Err(LaunchError::exec(&self.program, error));
        }
        self.released = true;
        Ok(Child::new(self.child.pid, self.child.own_session))
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if !self.released {
            self.child.signal(libc::SIGKILL);
            let _ = self.child.wait();
        }
    }
}

/// A running command. One thread may wait for it while another signals it.
#[derive(Debug)]
pub(crate) struct Child {
    pid: Pid,
    own_session: bool,
    exit: Mutex<Option<Exit>>,
}

impl Child {
    fn new(pid: Pid, own_session: bool) -> Self {
        Self {
            pid,
            own_session,
            exit: Mutex::new(None),
        }
    }

    pub fn pid(&self) -> u32 {
        self.pid.as_raw_nonzero().get().unsigned_abs()
    }

    /// Does nothing once the command has been waited for, when its number may be another's.
    pub fn signal(&self, signal: i32) {
        let exit = self.exit.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(signal) = Signal::from_named_raw(signal).filter(|_| exit.is_none()) else {
            return;
        };
        if !self.own_session || rustix::process::kill_process_group(self.pid, signal).is_err() {
            let _ = rustix::process::kill_process(self.pid, signal);
        }
    }

    pub fn try_wait(&self) -> io::Result<Option<Exit>> {
        let mut exit = self.exit.lock().unwrap_or_else(PoisonError::into_inner);
        if exit.is_some() {
            return Ok(*exit);
        }
        let mut status = 0;
        // SAFETY: all zeros is a valid rusage.
        let mut rusage = unsafe { mem::zeroed() };
        let pid = self.pid.as_raw_nonzero().get();
        // SAFETY: both pointers are to live values of the right types.
        match unsafe { libc::wait4(pid, &mut status, libc::WNOHANG, &mut rusage) } {
            -1 => return Err(io::Error::last_os_error()),
            0 => {}
            _ => {
                let status = ExitStatus::from_raw(status);
                *exit = Some(Exit { status, rusage });
            }
        }
        Ok(*exit)
    }

    pub fn wait(&self) -> io::Result<Exit> {
        loop {
            if let Some(exit) = self.try_wait()? {
                return Ok(exit);
            }
            // Only wakes us, without the lock: `try_wait` tells of the exit, or of an error.
            let leaving_it = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            let _ = rustix::process::waitid(WaitId::Pid(self.pid), leaving_it);
        }
    }
}

/// How a command ended, and what it used with the children that it waited for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Exit {
    pub status: ExitStatus,
    pub rusage: libc::rusage,
}

impl Exit {
    /// The status as a shell gives it: 128+N after signal N.
    pub fn code(&self) -> u8 {
        let after_signal = self.status.signal().map(|signal| 128 + signal);
        (self.status.code().or(after_signal)).map_or(OWN_FAILURE, |code| code as u8)
    }

    pub fn user_time(&self) -> Duration {
        duration(self.rusage.ru_utime)
    }

    pub fn system_time(&self) -> Duration {
        duration(self.rusage.ru_stime)
    }
}

fn duration(time: libc::timeval) -> Duration {
    Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000)
}

/// A list in the form that exec takes, made before the fork since the child may not allocate.
struct CStrings {
    _strings: Vec<CString>,
    pointers: Vec<*const c_char>,
}

impl CStrings {
    fn new(words: impl IntoIterator<Item = OsString>) -> io::Result<Self> {
        let strings = words.into_iter().map(|word| CString::new(word.into_vec()));
        let strings = strings.collect::<Result<Vec<_>, _>>()?;
        let pointers = strings.iter().map(|string| string.as_ptr());
        Ok(Self {
            pointers: pointers.chain([ptr::null()]).collect(),
            _strings: strings,
        })
    }
}

/// The forked child's whole life. It neither allocates nor locks.
fn become_command(
    arguments: &CStrings,
    environment: &CStrings,
    options: &Options<'_>,
    inheritance: &Inheritance,
    [parents_gate, gate]: [RawFd; 2],
) -> ! {
    // SAFETY: the descriptors are open, the buffers are as long as stated, both lists end in a
    // null pointer, and no Rust value is used again after its descriptor is closed or replaced.
    unsafe {
        libc::close(parents_gate);
        if options.own_session {
            libc::setsid();
        }
        for passed in &options.passed {
            libc::fcntl(passed.as_raw_fd(), libc::F_SETFD, 0);
        }
        let restored = inheritance.restore();
        for (stream, replacement) in (0..).zip(options.streams) {
            if let Some(replacement) = replacement {
                libc::dup2(replacement.as_raw_fd(), stream);
            }
        }
        let arguments = arguments.pointers.as_ptr();
        let slash = libc::strrchr(*arguments, b'/'.into());
        let name = if slash.is_null() {
            *arguments
        } else {
            slash.add(1)
        };
        libc::prctl(libc::PR_SET_NAME, name);
        // The end of the stream means that pmtop is gone.
        let byte = &mut [0u8];
        if restored
            && libc::write(gate, byte.as_ptr().cast(), 1) == 1
            && libc::read(gate, byte.as_mut_ptr().cast(), 1) == 1
        {
            libc::execvpe(*arguments, arguments, environment.pointers.as_ptr());
            let errno = io::Error::last_os_error().raw_os_error().unwrap_or(0);
            libc::write(gate, errno.to_ne_bytes().as_ptr().cast(), 4);
        }
        libc::_exit(OWN_FAILURE.into())
    }
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsFd;

    use super::*;

    fn held(command: &[&str], options: Options<'_>) -> Held {
        let command: Vec<_> = command.iter().map(OsString::from).collect();
        Held::spawn(&command, options).unwrap()
    }

    #[test]
    fn a_command_gets_its_streams_and_environment_and_gives_its_status() {
        let (mut reader, writer) = io::pipe().unwrap();
        let options = Options {
            streams: [None, Some(writer.as_fd()), None],
            environment: vec![("HOME".into(), "elsewhere".into())],
            ..Options::default()
        };
        let held = held(&["sh", "-c", "echo $HOME $$; exit 43"], options);
        let expected = format!("elsewhere {}\n", held.pid());
        assert_eq!(held.release().unwrap().wait().unwrap().code(), 43);
        let mut said = vec![0; expected.len()];
        reader.read_exact(&mut said).unwrap();
        assert_eq!(said, expected.as_bytes());
    }

    #[test]
    fn a_command_that_is_never_released_never_runs() {
        let folder = tempfile::tempdir().unwrap();
        let mark = folder.path().join("ran");
        let held = held(&["/bin/touch", mark.to_str().unwrap()], Options::default());
        let name = std::fs::read(format!("/proc/{}/comm", held.pid())).unwrap();
        assert_eq!(name, b"touch\n");
        drop(held);
        assert!(!mark.exists());
    }

    #[test]
    fn a_missing_program_is_127_and_one_that_cannot_run_126() {
        let status = |program| {
            held(&[program], Options::default())
                .release()
                .unwrap_err()
                .status
        };
        assert_eq!(status("no-such-program"), 127);
        assert_eq!(status("/"), 126);
    }

    #[test]
    fn a_signalled_command_ends_with_128_and_the_signal() {
        let options = Options {
            own_session: true,
            ..Options::default()
        };
        let child = held(&["sleep", "60"], options).release().unwrap();
        assert!(child.try_wait().unwrap().is_none());
        child.signal(libc::SIGTERM);
        assert_eq!(child.wait().unwrap().code(), 143);
    }
}
