//! A forked child that waits before its exec, so that counters miss nothing of its command.

use std::{
    ffi::{CString, OsString, c_char},
    io::{self, Read, Write},
    os::{
        fd::{AsRawFd, RawFd},
        unix::{ffi::OsStringExt, net::UnixStream, process::ExitStatusExt},
    },
    ptr,
};

use rustix::process::{Pid, Signal};

use super::inheritance::{self, Inheritance};
use crate::process::{Child, LaunchError, LaunchOptions, OWN_FAILURE};

/// A child that has not yet begun its command. If this is dropped, it never will.
#[derive(Debug)]
pub(crate) struct SuspendedChild {
    program: String,
    /// The child writes a byte when it is ready, reads one before its exec, and writes the errno
    /// if that fails.
    socket: UnixStream,
    pid: Pid,
    own_session: bool,
    is_released: bool,
}

impl SuspendedChild {
    /// Returns once the child is waiting, and already bears the command's name.
    pub fn spawn(command: &[OsString], options: LaunchOptions<'_>) -> Result<Self, LaunchError> {
        let (child, ()) = Self::spawn_during(command, options, |_| ())?;
        Ok(child)
    }

    /// The same, and runs `prepare` with its PID while the child gets ready.
    pub fn spawn_during<T>(
        command: &[OsString],
        options: LaunchOptions<'_>,
        prepare: impl FnOnce(u32) -> T,
    ) -> Result<(Self, T), LaunchError> {
        let mut child = Self::fork(command, &options).map_err(LaunchError::Fork)?;
        let prepared = prepare(child.pid());
        child.wait_until_ready().map_err(LaunchError::Fork)?;
        Ok((child, prepared))
    }

    fn fork(command: &[OsString], options: &LaunchOptions<'_>) -> io::Result<Self> {
        let program = command.first().ok_or(io::ErrorKind::InvalidInput)?;
        let inheritance = Inheritance::get();
        let arguments = CStrings::new(command.iter().cloned())?;
        let environment = CStrings::new(inheritance.environment(&options.environment))?;
        let (socket, childs_socket) = UnixStream::pair()?;
        let pid = inheritance::with_signals_blocked(|| {
            // SAFETY: the child makes only async-signal-safe calls, and never returns.
            let pid = unsafe { libc::fork() };
            if pid == 0 {
                let sockets = [socket.as_raw_fd(), childs_socket.as_raw_fd()];
                become_command(&arguments, &environment, options, inheritance, sockets);
            }
            Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error)
        })?;
        drop(childs_socket);
        Ok(Self {
            program: program.to_string_lossy().into_owned(),
            socket,
            pid,
            own_session: options.own_session,
            is_released: false,
        })
    }

    fn wait_until_ready(&mut self) -> io::Result<()> {
        if let Err(error) = self.socket.read_exact(&mut [0]) {
            // Ctrl-C can kill the child this early, which is then the command's end like any other.
            let status = self.child().exit_waiter()();
            if status.is_none_or(|status| status.signal().is_none()) {
                return Err(error);
            }
        }
        Ok(())
    }

    fn child(&self) -> Child {
        Child::new(self.pid, self.own_session)
    }

    pub fn pid(&self) -> u32 {
        self.child().pid()
    }

    /// Lets the command run, and returns once its exec has succeeded or failed.
    pub fn release(mut self) -> Result<Child, LaunchError> {
        let mut errno = [0; 4];
        // Both calls fail if a signal has killed the child meanwhile, which reaping it will show.
        if self.socket.write_all(&[1]).is_ok() && self.socket.read_exact(&mut errno).is_ok() {
            let error = io::Error::from_raw_os_error(i32::from_ne_bytes(errno));
            return Err(LaunchError::of_exec(self.program.clone(), error));
        }
        self.is_released = true;
        Ok(self.child())
    }
}

impl Drop for SuspendedChild {
    fn drop(&mut self) {
        if !self.is_released {
            self.child().signal(Signal::KILL);
            let _ = self.child().reap();
        }
    }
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

/// All that the forked child does. It may neither allocate nor lock.
fn become_command(
    arguments: &CStrings,
    environment: &CStrings,
    options: &LaunchOptions<'_>,
    inheritance: &Inheritance,
    [parents_socket, socket]: [RawFd; 2],
) -> ! {
    // SAFETY: the descriptors are open, the buffers are as long as stated, both lists end in a
    // null pointer, and no Rust value is used again after its descriptor is closed or replaced.
    unsafe {
        libc::close(parents_socket);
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
            && libc::write(socket, byte.as_ptr().cast(), 1) == 1
            && libc::read(socket, byte.as_mut_ptr().cast(), 1) == 1
        {
            libc::execvpe(*arguments, arguments, environment.pointers.as_ptr());
            let errno = io::Error::last_os_error().raw_os_error().unwrap_or(0);
            libc::write(socket, errno.to_ne_bytes().as_ptr().cast(), 4);
        }
        libc::_exit(OWN_FAILURE.into())
    }
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsFd;

    use super::*;

    fn suspended(command: &[&str], options: LaunchOptions<'_>) -> SuspendedChild {
        let command: Vec<_> = command.iter().map(OsString::from).collect();
        SuspendedChild::spawn(&command, options).unwrap()
    }

    #[test]
    fn a_command_gets_its_streams_and_environment_and_gives_its_status() {
        let (mut reader, writer) = io::pipe().unwrap();
        let options = LaunchOptions {
            streams: [None, Some(writer.as_fd()), None],
            environment: vec![("HOME".into(), "elsewhere".into())],
            ..LaunchOptions::default()
        };
        let child = suspended(&["sh", "-c", "echo $HOME $$; exit 43"], options);
        let expected = format!("elsewhere {}\n", child.pid());
        assert_eq!(child.release().unwrap().reap().unwrap().code(), 43);
        let mut said = vec![0; expected.len()];
        reader.read_exact(&mut said).unwrap();
        assert_eq!(said, expected.as_bytes());
    }

    #[test]
    fn a_command_that_is_never_released_never_runs() {
        let folder = tempfile::tempdir().unwrap();
        let mark = folder.path().join("ran");
        let child = suspended(
            &["/bin/touch", mark.to_str().unwrap()],
            LaunchOptions::default(),
        );
        let name = std::fs::read(format!("/proc/{}/comm", child.pid())).unwrap();
        assert_eq!(name, b"touch\n");
        drop(child);
        assert!(!mark.exists());
    }

    #[test]
    fn a_missing_program_is_127_and_one_that_cannot_run_126() {
        let status = |program| {
            suspended(&[program], LaunchOptions::default())
                .release()
                .unwrap_err()
                .status()
        };
        assert_eq!(status("no-such-program"), 127);
        assert_eq!(status("/"), 126);
    }

    #[test]
    fn a_signalled_command_ends_with_128_and_the_signal() {
        let options = LaunchOptions {
            own_session: true,
            ..LaunchOptions::default()
        };
        let child = suspended(&["sleep", "60"], options).release().unwrap();
        assert!(!child.has_exited());
        child.signal(Signal::TERM);
        assert_eq!(child.reap().unwrap().code(), 143);
    }
}
