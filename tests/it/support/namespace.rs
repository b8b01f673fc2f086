//! Scripts in namespaces of their own, where `/sys` can describe another machine.

use std::process::{Command, Stdio};

use super::{load, pmtop};

pub fn can_unshare() -> bool {
    let trial = Command::new("unshare")
        .args(["-mpf", "--mount-proc", "true"])
        .stderr(Stdio::null())
        .status();
    trial.is_ok_and(|status| status.success())
}

/// The script sees `$PMTOP` and `$LOAD`, and has two functions: `blank FOLDER` hides what a folder
/// holds, and `put FILE TEXT` writes a file below one.
pub fn unshared(flags: &str, script: &str) -> Command {
    let functions = r#"set -e; blank() { mount -t tmpfs none "$1"; }; put() { mkdir -p "${1%/*}"; echo "$2" > "$1"; }"#;
    let program = pmtop();
    let mut command = Command::new("unshare");
    command
        .args(flags.split(' '))
        .args(["sh", "-c", &format!("{functions}\n{script}")]);
    command
        .env("PMTOP", program.get_program())
        .env("LOAD", load())
        .stdin(Stdio::null());
    command.envs(
        program
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    command
}
