//! Runs pmtop as a user without privilege.

use std::{
    fs::{self, Permissions},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::TempDir;

use super::is_root;

/// An ordinary user, with a folder of programs that such a user can run.
pub struct Ordinary(pub TempDir);

impl Ordinary {
    pub const NOBODY: u32 = 65534;

    /// Whether such a user may count their own tasks, in user mode only.
    pub fn counts_user_mode_only() -> bool {
        let level = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid");
        level.is_ok_and(|level| level.trim() == "2") && super::can_count_own_tasks()
    }

    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
        let user = Self(folder);
        user.install(Path::new(env!("CARGO_BIN_EXE_pmtop")));
        user
    }

    /// By `cp`, so that no child of another test inherits a descriptor that keeps it from running.
    pub fn install(&self, program: &Path) -> PathBuf {
        let copy = self.0.path().join(program.file_name().unwrap());
        let status = Command::new("cp").arg(program).arg(&copy).status();
        assert!(status.unwrap().success());
        copy
    }

    pub fn pmtop(&self) -> PathBuf {
        self.0.path().join("pmtop")
    }

    pub fn as_user(&self, pmtop: &Command) -> Command {
        let mut command = Command::new(self.pmtop());
        command.args(pmtop.get_args()).current_dir(&self.0);
        command
            .env("XDG_CONFIG_HOME", self.0.path())
            .env_remove("SUDO_UID");
        if is_root() {
            command.uid(Self::NOBODY).gid(Self::NOBODY);
        }
        command
    }
}
