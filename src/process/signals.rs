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

/// The signals that end a program unless it catches them, besides the usual four and the faults.
/// Those that pmtop was started to ignore are left out.
pub(crate) fn other_fatal_signals() -> Vec<c_int> {
    use libc::{SIGALRM, SIGIO, SIGPROF, SIGUSR1, SIGUSR2, SIGVTALRM, SIGXCPU};
    let mut signals = vec![
        SIGUSR1, SIGUSR2, SIGALRM, SIGVTALRM, SIGPROF, SIGXCPU, SIGIO,
    ];
    #[cfg(target_os = "linux")]
    signals.extend((libc::SIGRTMIN()..=libc::SIGRTMAX()).chain([libc::SIGPWR]));
    signals.retain(|signal| !is_ignored(*signal));
    signals
}

/// Whether the terminal sent this signal for Ctrl-C or Ctrl-\, and so to the whole foreground job.
pub(super) fn is_from_keyboard(info: &libc::siginfo_t) -> bool {
    /// Linux's `si_code` for it. Other systems launch no command.
    const SI_KERNEL: c_int = 0x80;
    info.si_code == SI_KERNEL && info.si_signo != libc::SIGHUP
}
