//! Which function gets which counts, live and from a recording.

use std::{fs, process::Command};

use super::{assert_mostly_in, launched, program, share_of_time, start};
use crate::support::{
    assert_within, can_count_cpus, can_count_own_tasks,
    ordinary::Ordinary,
    require,
    ticks::{Json, counted, error_output, rows, ticks, typed},
};

#[track_caller]
fn assert_faults_are_in_faulting(ticks: &[Json]) {
    let total = |tick: &Json| tick["total"]["counts"]["page-faults"].as_f64().unwrap();
    let all: f64 = ticks.iter().map(total).sum();
    let of = |name: &str| counted(ticks, "page-faults", |row| row["function"] == name);
    assert!(of("faulting") >= 0.95 * all, "{} of {all}", of("faulting"));
    assert_eq!(of("spinning"), 0.0);
    assert!(share_of_time(ticks, |row| row["function"] == "spinning") > 0.1);
    assert_within(counted(ticks, "page-faults", |_| true), all, 1e-6);
    assert_within(share_of_time(ticks, |_| true), 1.0, 1e-6);
    let row = &rows(&ticks[0])[0];
    assert_eq!(row["kind"], "function");
    let notes = row["notes"]["page-faults"].as_array().unwrap();
    assert!(notes.contains(&"sampled".into()));
    assert!(row["samples"]["page-faults"].as_u64().unwrap() >= 10);
    assert!(row["error"]["page-faults"].as_f64().unwrap() < 0.05);
}

#[test]
fn a_function_that_only_faults_gets_the_faults() {
    require!(can_count_own_tasks(), "perf events");
    let mut command = launched("-e page-faults", program(), "alternate 0.8");
    assert_faults_are_in_faulting(&ticks(&mut command));
}

#[test]
fn it_gets_them_beside_a_storm_of_forks() {
    require!(can_count_cpus(), "counting on CPUs");
    let _storm = start(
        std::path::Path::new("sh"),
        "-c while(true);do(/bin/true);done",
    );
    let mut command = launched("-e page-faults", program(), "alternate 0.8");
    assert_faults_are_in_faulting(&ticks(&mut command));
}

#[test]
fn it_gets_them_for_an_ordinary_user_too() {
    require!(Ordinary::counts_user_mode_only(), "paranoid level 2");
    let user = Ordinary::new();
    let command = launched("-e page-faults", &user.install(program()), "alternate 0.8");
    let ticks = ticks(&mut user.as_user(&command));
    assert_faults_are_in_faulting(&ticks);
    // The kernel's work on the faults must not be put down to the functions that can be seen.
    assert!(share_of_time(&ticks, |row| row["kind"] == "unattributed") > 0.03);
}

#[test]
fn brief_threads_are_sampled_evenly() {
    require!(can_count_cpus(), "counting on CPUs");
    let ticks = ticks(&mut launched("-e page-faults", program(), "threads 1.5"));
    let of = |name: &str| counted(&ticks, "page-faults", |row| row["function"] == name);
    assert_within(of("faulting") / (of("faulting") + of("later")), 0.5, 30.0);
    assert!(share_of_time(&ticks, |row| row["kind"] == "function") > 0.9);
}

#[test]
fn an_ordinary_user_is_told_that_they_are_not() {
    require!(Ordinary::counts_user_mode_only(), "paranoid level 2");
    let user = Ordinary::new();
    let command = launched("-e page-faults", &user.install(program()), "threads 0.3");
    let output = user.as_user(&command).output().unwrap();
    let tick: Json = serde_json::from_slice(&output.stdout).unwrap();
    let function = rows(&tick).iter().find(|it| it["kind"] == "function");
    let notes = function.unwrap()["notes"]["page-faults"].as_array();
    assert!(notes.unwrap().contains(&"estimated".into()), "{tick}");
    let said = error_output(&output);
    assert!(said.contains("sampled unevenly"), "{said}");
}

#[test]
fn the_whole_machine_can_be_narrowed_to_one_programs_functions() {
    require!(can_count_cpus(), "counting on CPUs");
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("narrowed-to");
    std::os::unix::fs::symlink(program(), &copy).unwrap();
    let _running = start(&copy, "calls 60");
    let words = "--format json --by function -d 0.5 -n 1 --filter narrowed-to";
    let ticks = ticks(&mut typed(words));
    let first = &rows(&ticks[0])[0];
    assert_eq!(first["function"], "leaf", "{first}");
}

#[test]
fn a_tracepoint_is_put_down_to_the_code_that_made_the_call() {
    let event = "syscalls:sys_enter_read";
    let listed = typed(&format!("stat -e {event} -- true")).output().unwrap();
    require!(
        listed.status.success() && can_count_cpus(),
        "tracepoints",
        always_allowed
    );
    let ticks = ticks(&mut launched(
        &format!("-e {event}"),
        program(),
        "zeros 0.4",
    ));
    let in_libc = counted(&ticks, event, |row| row["object"] == "libc.so.6");
    assert_within(in_libc, counted(&ticks, event, |_| true), 5.0);
}

/// The parts of `leaf`'s count that folded stacks give to `often` and to `seldom`.
#[track_caller]
fn assert_three_to_one(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", error_output(&output));
    let text = String::from_utf8(output.stdout).unwrap();
    let through = |frames: &str| -> f64 {
        let lines = text.lines().filter(|it| it.contains(frames));
        let count = |line: &str| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap();
        lines.map(count).sum()
    };
    let (often, seldom) = (through(";main;often;leaf"), through(";main;seldom;leaf"));
    assert!((often / (often + seldom) - 0.75).abs() < 0.17, "{text}");
    assert!(often + seldom > 0.8 * through("functions;"), "{text}");
}

#[test]
fn stacks_need_no_frame_pointers() {
    require!(can_count_own_tasks(), "perf events");
    assert_three_to_one(
        typed("--format folded --")
            .arg(program())
            .args(["calls", "1.5"]),
    );
}

#[test]
fn an_ordinary_user_has_stacks_too() {
    require!(Ordinary::counts_user_mode_only(), "paranoid level 2");
    let user = Ordinary::new();
    let mut command = typed("--format folded --");
    command.arg(user.install(program())).args(["calls", "1.5"]);
    assert_three_to_one(&mut user.as_user(&command));
}

#[test]
fn a_recording_has_the_names_and_stacks_once_the_program_is_gone() {
    require!(can_count_own_tasks(), "perf events");
    let folder = tempfile::tempdir().unwrap();
    let in_folder = |words: &str| {
        let mut command = typed(words);
        command.current_dir(&folder);
        command
    };
    let copy = folder.path().join("functions");
    assert!(
        Command::new("cp")
            .arg(program())
            .arg(&copy)
            .status()
            .unwrap()
            .success()
    );
    let recorded = in_folder("record --stacks -d 0.5 -o r -- ./functions calls 1.5").output();
    assert!(recorded.unwrap().status.success());
    fs::remove_file(copy).unwrap();
    assert_mostly_in(
        &ticks(&mut in_folder("replay r --format json")),
        Some("leaf"),
        "functions",
    );
    assert_three_to_one(&mut in_folder("replay r --format folded"));
    let processes = ticks(&mut in_folder("replay r --format json --by process"));
    assert_eq!(rows(&processes[0])[0]["name"], "functions");

    let recorded = in_folder("record -d 0.1 -o plain -- sleep 0.1").output();
    assert!(recorded.unwrap().status.success());
    let replayed = in_folder("replay plain -b --by function").output().unwrap();
    assert!(error_output(&replayed).contains("--by function"));
}
