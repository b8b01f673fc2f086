//! `pmtop list`, `check` and `import`, and the files that add names.

mod check;
mod files;
mod import;
mod libpfm;
mod list;
mod probes;

use std::process::Command;

use serde_json::Value;

use crate::support::{self, pmtop, require};

const SKYLAKE: &str = "GenuineIntel-6-55-4";

/// How a run of pmtop ended, and what it printed.
struct Ran {
    status: i32,
    out: String,
    err: String,
}

fn finish(command: &mut Command) -> Ran {
    let output = command.env_remove("COLUMNS").output().unwrap();
    Ran {
        status: output.status.code().unwrap(),
        out: String::from_utf8(output.stdout).unwrap(),
        err: String::from_utf8(output.stderr).unwrap(),
    }
}

fn run(arguments: &[&str]) -> Ran {
    finish(pmtop().args(arguments))
}

fn list(arguments: &[&str]) -> Vec<Value> {
    let ran = finish(pmtop().args(["list", "--format", "json"]).args(arguments));
    assert_eq!(ran.status, 0, "{}", ran.err);
    serde_json::from_str(&ran.out).unwrap()
}

fn named<'a>(items: &'a [Value], name: &str) -> Option<&'a Value> {
    items.iter().find(|item| item["name"] == name)
}
