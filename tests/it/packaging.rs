//! What ships beside the binary: help, manual page, completions and the licence check.

use std::{collections::BTreeSet, fs, path::Path, process::Command};

use crate::support::pmtop;

fn said(arguments: &[&str]) -> String {
    let output = pmtop().args(arguments).output().unwrap();
    assert!(output.status.success(), "{arguments:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// The subcommands that the help lists.
fn subcommands() -> Vec<String> {
    let overview = said(&["-h"]);
    let listed = overview.split("Commands:\n").nth(1).unwrap().lines();
    let names: Vec<_> = listed
        .take_while(|line| !line.is_empty())
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next())
        .filter(|name| *name != "help")
        .map(str::to_owned)
        .collect();
    assert!(names.contains(&"stat".to_owned()), "{overview}");
    names
}

/// The long flags, without their dashes, that the help of any command mentions.
fn flags() -> BTreeSet<String> {
    let mut help = said(&["-h"]);
    for name in subcommands() {
        help += &said(&[&name, "-h"]);
    }
    let words = help.split(|letter: char| !letter.is_ascii_lowercase() && letter != '-');
    let flags: BTreeSet<_> = words
        .filter_map(|word| word.strip_prefix("--"))
        .filter(|flag| !flag.is_empty())
        .map(str::to_owned)
        .collect();
    for expected in ["pid", "fail-if", "max-cgroups"] {
        assert!(flags.contains(expected), "{flags:?}");
    }
    flags
}

#[test]
fn the_manual_has_every_flag_of_every_command() {
    let manual = said(&["man"]).replace("\\-", "-");
    for flag in flags() {
        assert!(manual.contains(&format!("--{flag}")), "--{flag}");
    }
}

#[test]
fn the_manual_has_the_exit_statuses() {
    assert!(said(&["man"]).contains("EXIT STATUS"));
}

#[test]
fn bash_completes_a_subcommands_flag() {
    let script = said(&["completions", "bash"]);
    let typing = "COMP_WORDS=(pmtop stat --fail); COMP_CWORD=2; _pmtop pmtop --fail stat";
    let output = Command::new("bash")
        .args(["-c", &format!("{script}\n{typing}; echo $COMPREPLY")])
        .output()
        .unwrap();
    assert_eq!(output.stdout, b"--fail-if\n", "{output:?}");
}

#[test]
fn other_shells_completions_know_the_subcommands_flags() {
    for shell in ["zsh", "fish"] {
        let script = said(&["completions", shell]);
        for flag in ["pid", "fail-if", "max-cgroups"] {
            assert!(script.contains(flag), "--{flag} for {shell}");
        }
    }
}

#[test]
fn the_licence_check_refuses_agpl_unless_there_is_a_choice() {
    let passes = |licence: &str| {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        let rest = "[dependencies]\nused = { path = \"used\" }\n[workspace]";
        for (path, name, licence, rest) in
            [("", "user", "MIT", rest), ("used", "used", licence, "")]
        {
            fs::create_dir_all(root.join(path).join("src")).unwrap();
            fs::write(root.join(path).join("src/lib.rs"), "").unwrap();
            let manifest = format!(
                "[package]\nname = \"{name}\"\nversion = \"1.0.0\"\nlicense = \"{licence}\"\n{rest}"
            );
            fs::write(root.join(path).join("Cargo.toml"), manifest).unwrap();
        }
        let mut lock = Command::new(env!("CARGO"));
        lock.args(["generate-lockfile", "--offline"])
            .current_dir(root);
        assert!(lock.output().unwrap().status.success());
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("packaging/check-licences");
        let output = Command::new(script)
            .arg(root)
            .env("CARGO", env!("CARGO"))
            .output()
            .unwrap();
        let names_it = String::from_utf8_lossy(&output.stderr).contains("used v1.0.0");
        assert_eq!(names_it, !output.status.success(), "{output:?}");
        output.status.success()
    };
    assert!(passes("(MIT OR AGPL-3.0-only) AND Unicode-3.0"));
    assert!(passes("MIT/Apache-2.0"));
    assert!(!passes("AGPL-3.0-only"));
    assert!(!passes("MIT AND AGPL-3.0-or-later"));
    assert!(!passes(""));
}

#[test]
fn every_command_takes_no_color() {
    for command in "stat list check doctor record replay serve import".split(' ') {
        let mut pmtop = crate::support::pmtop();
        let output = pmtop.args([command, "--no-color", "--help"]).output();
        assert!(output.unwrap().status.success(), "{command}");
    }
}

#[test]
fn each_commands_help_opens_with_its_line_of_the_overview() {
    let help = |words: &[&str]| {
        let output = crate::support::pmtop().args(words).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    let overview = help(&["--help"])
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    for command in "stat list check doctor record replay serve import".split(' ') {
        let first = help(&[command, "-h"]).lines().next().unwrap().to_owned();
        assert!(overview.contains(&format!("{command} {first}")), "{first}");
    }
}
