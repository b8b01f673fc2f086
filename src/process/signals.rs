//! Questions about signals that the standard library cannot answer.

use std::{ffi::c_int, mem, ptr};

/// Whether the signal's disposition is `SIG_IGN`.
pub(super) fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros is a valid action, and the call only reports into it.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// Whether the terminal sent this signal for Ctrl-C or Ctrl-\, and so to the whole foreground job.
pub(super) fn is_from_keyboard(info: &libc::siginfo_t) -> bool {
    /// Linux's `si_code` for it. Other systems launch no command.
    const SI_KERNEL: c_int = 0x80;
    info.si_code == SI_KERNEL && info.si_signo != libc::SIGHUP
}
