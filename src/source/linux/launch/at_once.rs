//! Starts a command without holding it, and without the cost of copying pmtop's address space.

use std::{
    ffi::{OsString, c_int, c_void},
    io,
    mem::MaybeUninit,
};

use rustix::process::Pid;

use super::{
    CStrings, Child, LaunchError, OWN_FAILURE,
    inheritance::{self, Inheritance},
};

/// For the search of PATH. A script's argument list is copied onto the stack besides.
const STACK_BYTES: usize = 64 << 10;

/// Shared with the child, which runs in pmtop's memory until its exec.
struct Errand {
    arguments: CStrings,
    environment: CStrings,
    inheritance: &'static Inheritance,
    refusal: Option<io::Error>,
}

/// Returns once the exec has succeeded or failed. To count the command from there, give the calling
/// thread inherited counters that start at an exec.
pub(crate) fn start(command: &[OsString]) -> Result<Child, LaunchError> {
    let (child, refusal) = clone(command).map_err(LaunchError::own)?;
    let Some(error) = refusal else {
        return Ok(child);
    };
    let _ = child.wait();
    Err(LaunchError::exec(&command[0].to_string_lossy(), error))
}

fn clone(command: &[OsString]) -> io::Result<(Child, Option<io::Error>)> {
    command.first().ok_or(io::ErrorKind::InvalidInput)?;
    let inheritance = Inheritance::get();
    let mut errand = Errand {
        arguments: CStrings::new(command.iter().cloned())?,
        environment: CStrings::new(inheritance.environment(&[]))?,
        inheritance,
        refusal: None,
    };
    // Of u128, for the alignment that stacks need.
    let mut stack: Box<[MaybeUninit<u128>]> =
        Box::new_uninit_slice(STACK_BYTES / 16 + command.len());
    let pid = inheritance::with_signals_blocked(|| {
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
        // SAFETY: this thread sleeps until the child has left this memory, so the errand and the
        // stack outlive its use of them. No handler can run there: signals stay blocked until
        // their dispositions have been reset.
        let pid = unsafe {
            libc::clone(
                become_command,
                stack.as_mut_ptr_range().end.cast(),
                flags,
                (&raw mut errand).cast(),
            )
        };
        Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error)
    })?;
    Ok((Child::new(pid, false), errand.refusal))
}

extern "C" fn become_command(errand: *mut c_void) -> c_int {
    // SAFETY: `clone` passes its errand, which nothing else touches meanwhile. Both lists end in a
    // null pointer, and nothing here allocates or takes a lock.
    unsafe {
        let errand = &mut *errand.cast::<Errand>();
        if errand.inheritance.restore() {
            let arguments = errand.arguments.pointers.as_ptr();
            libc::execvpe(*arguments, arguments, errand.environment.pointers.as_ptr());
            errand.refusal = Some(io::Error::last_os_error());
        }
        libc::_exit(OWN_FAILURE.into())
    }
}
