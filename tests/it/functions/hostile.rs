//! Files of other users that are damaged, huge or not what they seem.

use std::{
    fs::{self, File, Permissions},
    io::{BufRead, BufReader},
    os::unix::{
        fs::{FileExt, PermissionsExt, chown, symlink},
        process::CommandExt,
    },
    process::{Command, Stdio},
};

use rustix::fs::{CWD, FileType, Mode, mknodat};

use super::{assert_mostly_in, attached, launched, names::start_jit, program};
use crate::support::{
    Running, can_count_own_tasks, compile_to, is_root,
    ordinary::Ordinary,
    require,
    ticks::{ticks, typed},
};

#[test]
fn a_map_file_that_is_a_pipe_a_link_or_huge_costs_only_the_names() {
    require!(can_count_own_tasks(), "perf events");
    let (running, map, code) = start_jit();
    let target = tempfile::NamedTempFile::new().unwrap();
    fs::write(&target, format!("{code} linked\n")).unwrap();
    let makers: [&dyn Fn(); 3] = [
        &|| mknodat(CWD, &map, FileType::Fifo, Mode::RWXU, 0).unwrap(),
        &|| symlink(&target, &map).unwrap(),
        &|| File::create(&map).unwrap().set_len(1 << 40).unwrap(),
    ];
    for make in makers {
        make();
        let ticks = ticks(&mut attached(running.pid()));
        fs::remove_file(&map).unwrap();
        assert_mostly_in(&ticks, None, "[jit]");
    }
}

#[test]
fn a_map_file_that_its_process_could_not_read_or_a_stranger_wrote_is_not_read() {
    require!(is_root() && can_count_own_tasks(), "root");
    let user = Ordinary::new();
    let mut command = Command::new(user.install(program()));
    command
        .args(["jit", "60"])
        .uid(Ordinary::NOBODY)
        .stdout(Stdio::piped());
    let mut running = Running(command.spawn().unwrap());
    let code = BufReader::new(running.0.stdout.take().unwrap())
        .lines()
        .next();
    let (map, code) = (
        format!("/tmp/perf-{}.map", running.pid()),
        code.unwrap().unwrap(),
    );
    for (owner, mode, name) in [
        (0, 0o600, None),
        (1, 0o644, None),
        (Ordinary::NOBODY, 0o600, Some("secret")),
    ] {
        fs::write(&map, format!("{code} secret\n")).unwrap();
        fs::set_permissions(&map, Permissions::from_mode(mode)).unwrap();
        chown(&map, Some(owner), None).unwrap();
        let ticks = ticks(&mut attached(running.pid()));
        fs::remove_file(&map).unwrap();
        assert_mostly_in(&ticks, name, "[jit]");
    }
}

#[test]
fn a_name_with_control_characters_stays_text() {
    require!(can_count_own_tasks(), "perf events");
    let (running, map, code) = start_jit();
    fs::write(&map, format!("{code} \x1b[2Jwiped;a,\"b\"\n")).unwrap();
    let outputs = ["table", "csv", "folded"].map(|format| {
        let words = format!(
            "--format {format} --by function -d 0.3 -n 1 -p {}",
            running.pid()
        );
        String::from_utf8(typed(&words).output().unwrap().stdout).unwrap()
    });
    fs::remove_file(map).unwrap();
    for text in &outputs {
        assert!(text.contains("wiped") && !text.contains('\x1b'), "{text:?}");
    }
    assert!(!outputs[2].contains("wiped;"), "{}", outputs[2]);
}

#[test]
fn a_program_with_damaged_section_headers_and_a_pipe_for_a_debug_file_still_has_a_row() {
    require!(can_count_own_tasks(), "perf events");
    let folder = tempfile::tempdir().unwrap();
    let damaged = folder.path().join("damaged");
    compile_to("functions", "", &damaged.with_extension("whole"));
    let file = File::options()
        .write(true)
        .open(damaged.with_extension("whole"))
        .unwrap();
    // The section headers are last, and the loader does not read them.
    let length = file.metadata().unwrap().len();
    file.write_all_at(&[0x7f; 1024], length - 1024).unwrap();
    // By `cp`, so that no child of another test inherits a descriptor that keeps it from running.
    let copied = Command::new("cp")
        .arg(damaged.with_extension("whole"))
        .arg(&damaged)
        .status();
    assert!(copied.unwrap().success());
    mknodat(
        CWD,
        damaged.with_extension("debug"),
        FileType::Fifo,
        Mode::RWXU,
        0,
    )
    .unwrap();
    assert_mostly_in(
        &ticks(&mut launched("", &damaged, "calls 0.3")),
        None,
        "damaged",
    );
}
