//! What the release of commit 710d895 promised to scripts, programs and stored files.
//!
//! These tests pass on that commit, and must pass unchanged on every later one. New flags, keys
//! and functions are tested elsewhere. `tests/fixtures/released/make` wrote the stored files.

mod exit_statuses;
mod flags;
mod library;
mod outputs;
mod stored_files;

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use crate::support::ticks::{Json, error_output, typed};

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/released")
}

/// pmtop with these words, in the folder of the fixtures.
fn in_fixtures(words: &str) -> Command {
    let mut command = typed(words);
    command.current_dir(fixtures());
    command
}

/// The standard output of a run that has to succeed.
#[track_caller]
fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{command:?}: {}",
        error_output(&output)
    );
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn json_of(command: &mut Command) -> Json {
    serde_json::from_str(&stdout_of(command)).unwrap()
}
