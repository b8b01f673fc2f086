//! The `bpf` system call itself.

use std::{
    ffi::c_char,
    io,
    os::fd::{FromRawFd, OwnedFd, RawFd},
};

use aya_obj::generated::{bpf_attr, bpf_cmd};
use rustix::io::Errno;

/// Attributes in which every field is zero, as the kernel demands of those that are not used.
pub(super) fn blank() -> bpf_attr {
    // SAFETY: it is a union of integers.
    unsafe { std::mem::zeroed() }
}

/// # Safety
///
/// Each address in `attr` must be valid for all that the command reads or writes there.
pub(super) unsafe fn call(command: bpf_cmd, attr: &mut bpf_attr) -> Result<RawFd, Errno> {
    let (command, attr) = (command as libc::c_int, &raw mut *attr);
    // SAFETY: the attributes have this size, and the caller vouches for their addresses.
    let status = unsafe { libc::syscall(libc::SYS_bpf, command, attr, size_of::<bpf_attr>()) };
    if status < 0 {
        Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO))
    } else {
        Ok(status as RawFd)
    }
}

/// # Safety
///
/// As for [`call`], and the command must be one that returns a new descriptor.
pub(super) unsafe fn open(command: bpf_cmd, attr: &mut bpf_attr) -> Result<OwnedFd, Errno> {
    // SAFETY: the caller vouches for the call, and nothing else owns the new descriptor.
    unsafe { Ok(OwnedFd::from_raw_fd(call(command, attr)?)) }
}

/// The name under which `bpftool` lists a map or a program.
pub(super) fn listed_name(name: &str) -> [c_char; 16] {
    let mut listed = [0; 16];
    let bytes = "pmtop_".bytes().chain(name.bytes());
    for (to, byte) in listed[..15].iter_mut().zip(bytes) {
        *to = byte as c_char;
    }
    listed
}
