//! Tracepoints and uprobes.

use std::{fs, os::unix::fs::PermissionsExt};

use super::*;

/// Runs a shell script, in which `$PMTOP` is the program, in a mount namespace of its own.
fn with_own_mounts(script: &str) -> Option<Ran> {
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o755)).unwrap();
    let program = folder.path().join("program");
    assert!(
        Command::new("cp")
            .arg(env!("CARGO_BIN_EXE_pmtop"))
            .arg(&program)
            .status()
            .unwrap()
            .success()
    );
    let hide = "mount -t tmpfs none /sys/kernel/tracing && mount -t tmpfs none /sys/kernel/debug && \
                command -v setpriv > /dev/null || exit 77";
    let mut command = Command::new("unshare");
    command.args(["-m", "sh", "-c", &format!("{hide}\n{script}")]);
    let ran = finish(
        command
            .env("PMTOP", program)
            .env("XDG_CONFIG_HOME", folder.path()),
    );
    Some(ran).filter(|ran| ran.status != 77 && !ran.err.starts_with("unshare"))
}

#[test]
fn tracefs_unmounted_unreadable_and_misspelt_each_have_their_message() {
    const AS_USER: &str = "setpriv --reuid 65534 --regid 65534 --clear-groups";
    let has_tracefs = fs::read_to_string("/proc/filesystems")
        .unwrap()
        .contains("tracefs");
    require!(support::is_root() && has_tracefs, "root and tracefs");
    let as_root = with_own_mounts("$PMTOP check sched:sched_switch && ls /sys/kernel/tracing");
    require!(as_root.is_some(), "a mount namespace and setpriv");
    let as_root = as_root.unwrap();
    assert!(
        as_root.out.trim_end().ends_with('/') && as_root.err.is_empty(),
        "{}",
        as_root.err
    );
    assert!(as_root.out.contains("tracepoint/config=0x"));

    let misspelt = with_own_mounts("$PMTOP check sched:sched_swich").unwrap();
    assert!(
        misspelt.status == 2
            && misspelt
                .err
                .contains("no such tracepoint; did you mean sched:sched_switch?")
    );
    let unmounted = with_own_mounts(&format!("{AS_USER} $PMTOP check sched:sched_switch")).unwrap();
    assert!(
        unmounted.err.contains("tracefs is not mounted"),
        "{}",
        unmounted.err
    );
    let closed = "mkdir /sys/kernel/tracing/events; chmod 700 /sys/kernel/tracing";
    let unreadable = with_own_mounts(&format!(
        "{closed}; {AS_USER} $PMTOP check sched:sched_switch"
    ))
    .unwrap();
    assert!(
        unreadable.err.contains("may not read /sys/kernel/tracing"),
        "{}",
        unreadable.err
    );
}

#[test]
fn a_uprobe_is_at_the_functions_offset_in_the_file() {
    let load = support::load().to_str().unwrap();
    let objdump = Command::new("objdump")
        .args(["-F", "--disassemble=main", load])
        .output();
    require!(objdump.is_ok(), "objdump");
    let listing = String::from_utf8(objdump.unwrap().stdout).unwrap();
    let (_, after) = listing.split_once("<main> (File Offset: ").unwrap();
    let found = list(&["--all", &format!("uprobe:{load}:main")]);
    require!(!found[0]["pmu"].is_null(), "uprobes");
    assert_eq!(found[0]["config2"], after.split(')').next().unwrap());
    for (name, words) in [
        (format!("uprobe:{load}:mian"), "did you mean main?"),
        (format!("uprobe:{load}:main:k"), "drop the k"),
        ("uprobe:/etc/passwd:f".to_owned(), "not an ELF"),
        ("uprobe:/dev/zero:f".to_owned(), "not a regular file"),
    ] {
        assert!(run(&["check", &name]).err.contains(words), "{name}");
    }
}
