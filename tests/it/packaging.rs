//! What ships beside the binary: help, manual page, completions and the licence check.

use std::{fs, path::Path, process::Command};

use crate::support::pmtop;

fn said(arguments: &[&str]) -> String {
    let output = pmtop().args(arguments).output().unwrap();
    assert!(output.status.success(), "{arguments:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_manual_and_the_completions_have_every_flag_of_every_command() {
    let manual = said(&["man"]).replace("\\-", "-");
    let scripts = ["bash", "zsh", "fish"].map(|shell| said(&["completions", shell]));
    let overview = said(&["-h"]);
    let listed = overview.split("Commands:\n").nth(1).unwrap().lines();
    let commands = listed
        .take_while(|line| !line.is_empty())
        .filter(|line| !line.starts_with("   "));
    let commands = commands.filter_map(|line| line.split_whitespace().next());
    let helps = commands
        .filter(|name| *name != "help")
        .map(|name| said(&[name, "-h"]));
    for help in helps.chain([overview.clone()]) {
        let flags = help
            .lines()
            .filter_map(|line| line.get(6..)?.strip_prefix("--"));
        for flag in flags.filter_map(|rest| rest.split_whitespace().next()) {
            assert!(manual.contains(&format!("--{flag}")), "--{flag}");
            assert!(
                scripts.iter().all(|script| script.contains(flag)),
                "--{flag}"
            );
        }
    }
    assert!(manual.contains("EXIT STATUS"));
    let syntax = Command::new("bash")
        .args(["-n", "-c", &scripts[0]])
        .status();
    assert!(syntax.unwrap().success());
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
