//! The names of functions in programs as they are really built and run.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use super::{assert_mostly_in, attached, launched, program, share_of_time, start};
use crate::support::{
    Running, can_count_kernel_mode, can_count_own_tasks, compile_to, has_program, is_root,
    namespace::{can_unshare, unshared},
    require,
    ticks::{Stream, error_output, parse, ticks},
};

/// The workload in anonymous memory, with its map file's path and the start of a line for it.
pub(super) fn start_jit() -> (Running, PathBuf, String) {
    let mut command = Command::new(program());
    command.args(["jit", "60"]).stdout(Stdio::piped());
    let mut running = Running(command.spawn().unwrap());
    let mut lines = BufReader::new(running.0.stdout.take().unwrap()).lines();
    let map = PathBuf::from(format!("/tmp/perf-{}.map", running.pid()));
    (running, map, lines.next().unwrap().unwrap())
}

fn run(program: &str, arguments: &[&str], folder: &Path) {
    let status = Command::new(program)
        .args(arguments)
        .current_dir(folder)
        .status();
    assert!(status.unwrap().success(), "{program}");
}

#[test]
fn a_program_at_a_fixed_address_has_its_mangled_name_demangled() {
    require!(can_count_own_tasks(), "perf events");
    let folder = tempfile::tempdir().unwrap();
    let fixed = folder.path().join("fixed");
    compile_to(
        "functions",
        "-no-pie -DLEAF=_ZN4shop5IndexIiE4findEm",
        &fixed,
    );
    let ticks = ticks(&mut launched("", &fixed, "calls 0.3"));
    assert_mostly_in(&ticks, Some("shop::Index<int>::find"), "fixed");
}

#[test]
fn a_library_that_is_loaded_later_has_names() {
    require!(can_count_own_tasks(), "perf events");
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("libplugin.so");
    compile_to("functions", "-shared -fPIC -s", &library);
    let arguments = format!("library 0.5 {}", library.display());
    let ticks = ticks(&mut launched("", program(), &arguments));
    assert_mostly_in(&ticks, Some("in_library"), "libplugin.so");
}

#[test]
fn the_kernel_and_the_vdso_have_names() {
    require!(is_root() && can_count_kernel_mode(), "root");
    for (mode, object) in [("zeros 0.3", "[kernel]"), ("clock 0.3", "[vdso]")] {
        let ticks = ticks(&mut launched("", program(), mode));
        // The vDSO exports only its entry points.
        let share = share_of_time(&ticks, |row| {
            row["object"] == object && (row["function"].is_string() || object == "[vdso]")
        });
        assert!(share > 0.3, "{share} in {object}");
    }
}

#[test]
fn children_that_live_for_a_few_milliseconds_have_names() {
    require!(can_count_own_tasks(), "perf events");
    let ticks = ticks(&mut launched("", program(), "children 0.8"));
    assert_mostly_in(&ticks, Some("leaf"), "functions");
}

#[test]
fn a_stripped_program_says_so_and_takes_names_only_from_its_own_debug_file() {
    require!(can_count_own_tasks() && has_program("objcopy"), "objcopy");
    require!(can_unshare(), "mount namespaces");
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let id = "-Wl,--build-id=0xab0123456789";
    compile_to("functions", &format!("-g {id}"), &folder.join("whole"));
    compile_to(
        "functions",
        "-DLEAF=of_another_build",
        &folder.join("bare.debug"),
    );
    run(
        "objcopy",
        &[
            "--only-keep-debug",
            "--compress-debug-sections",
            "whole",
            "kept",
        ],
        folder,
    );
    run("objcopy", &["--strip-all", "whole", "bare"], folder);

    let output = launched("", &folder.join("bare"), "calls 0.4")
        .output()
        .unwrap();
    assert_mostly_in(&parse(&output), None, "bare");
    assert!(error_output(&output).contains("bare is stripped"));
    assert!(error_output(&output).contains("-dbgsym"));

    let script = r#"mkdir -p /usr/lib/debug; blank /usr/lib/debug; mkdir -p /usr/lib/debug/.build-id/ab
        cp kept /usr/lib/debug/.build-id/ab/0123456789.debug
        "$PMTOP" --format json --by function -- ./bare calls 0.3"#;
    let ticks = ticks(unshared("-m", script).current_dir(folder));
    assert_mostly_in(&ticks, Some("leaf"), "bare");
}

#[test]
fn a_running_program_keeps_its_names_when_it_is_deleted_and_rebuilt() {
    require!(can_count_own_tasks(), "perf events");
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rebuilt");
    compile_to("functions", "-DLEAF=of_first_build", &path);
    let running = start(&path, "calls 60");
    fs::remove_file(&path).unwrap();
    compile_to("functions", "-DLEAF=of_second_build", &path);
    let ticks = ticks(&mut attached(running.pid()));
    assert_mostly_in(&ticks, Some("of_first_build"), "rebuilt");
}

#[test]
fn a_program_that_is_rebuilt_between_two_runs_has_each_builds_names() {
    require!(can_count_own_tasks(), "perf events");
    let folder = tempfile::tempdir().unwrap();
    compile_to("functions", "-DLEAF=first", &folder.path().join("one"));
    compile_to("functions", "-DLEAF=second", &folder.path().join("two"));
    let script = "./one zeros 0.05; until [ -e go ]; do sleep 0.05; done
        for build in one two; do rm -f it; cp $build it; ./it calls 0.7; done";
    let mut command = launched("-d 0.2", Path::new("sh"), "-c");
    let mut stream = Stream::start(command.arg(script).current_dir(&folder));
    // By then the kernel's symbols are read, which on a loaded machine outlasts the first run.
    stream.nth(1);
    fs::write(folder.path().join("go"), "").unwrap();
    let ticks = Vec::from_iter(stream);
    for name in ["first", "second"] {
        let share = share_of_time(&ticks, |row| row["function"] == name);
        assert!((0.2..0.8).contains(&share), "{share} in {name}");
    }
}

#[test]
fn a_container_has_its_own_programs_and_its_own_map_files() {
    require!(is_root() && can_unshare(), "mount namespaces");
    let folder = tempfile::tempdir().unwrap();
    compile_to("functions", "-DLEAF=outside", &folder.path().join("app"));
    // The program is opened first, since the project itself may be in `/tmp`.
    let script = format!(
        r#"exec 9<"$PROGRAM"; blank /tmp; mkdir -p {0}; cp /proc/self/fd/9 {0}/app; {0}/app calls 60 &
        {0}/app jit 60 > /tmp/code & until [ -s /tmp/code ]; do sleep 0.01; done
        echo "$(cat /tmp/code) compiled inside" > /tmp/perf-$!.map; echo ready; wait"#,
        folder.path().display()
    );
    let mut container = unshared("-mpf --kill-child --mount-proc", &script);
    container.env("PROGRAM", program()).stdout(Stdio::piped());
    let mut running = Running(container.spawn().unwrap());
    BufReader::new(running.0.stdout.take().unwrap())
        .lines()
        .next();
    let ticks = ticks(&mut attached(running.pid()));
    for name in ["leaf", "compiled inside"] {
        let share = share_of_time(&ticks, |row| row["function"] == name);
        assert!(share > 0.15, "{share} in {name}");
    }
}

#[test]
fn compiled_code_has_the_names_of_its_map_file_or_says_how_to_get_one() {
    require!(can_count_own_tasks(), "perf events");
    let (running, map, code) = start_jit();
    let output = attached(running.pid()).output().unwrap();
    assert_mostly_in(&parse(&output), None, "[jit]");
    assert!(error_output(&output).contains("--perf-basic-prof"));
    fs::write(
        &map,
        format!("{code} replaced\nnonsense\n{code} JS:*hot app.js:1\r\n"),
    )
    .unwrap();
    let ticks = ticks(&mut attached(running.pid()));
    fs::remove_file(map).unwrap();
    assert_mostly_in(&ticks, Some("JS:*hot app.js:1"), "[jit]");
}
