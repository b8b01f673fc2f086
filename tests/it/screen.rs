//! The screen's flows, with the real binary in a pty and workloads whose counts are known.

use std::{fs, path::Path, process::Command};

use crate::support::{
    Running, assert_within, can_count_cpus, can_count_own_tasks, can_probe, load, load_named,
    pty::{BACKSPACE, DOWN, ENTER, ESCAPE, LEFT, Pty, UP},
    require,
    ticks::{counted, rows, ticks, typed},
};

fn faulting(rate: &str) -> Running {
    Running::load(&["faults-per-s", rate, "120"])
}

fn wide(command: &mut Command) -> Pty {
    Pty::spawn(command, 170, 40)
}

fn in_shell(words: &str, script: &str) -> Command {
    let mut command = typed(words);
    command.args(["--", "sh", "-c", script]).env("LOAD", load());
    command
}

/// The figure under a heading, in the first row that holds `row`.
fn figure(pty: &Pty, row: &str, heading: &str) -> Option<f64> {
    let text = pty.text();
    let mut table = text
        .lines()
        .skip_while(|line| !line.contains("1 Processes"));
    let headings = table.nth(1)?;
    let start = headings.find(&format!(" {heading}"))? + 1;
    let end = headings[..start + heading.len()].chars().count();
    let line = table.find(|line| line.contains(row))?;
    let cell: String = line.chars().take(end).collect();
    let mut words = cell.split_whitespace().rev();
    match words.next()? {
        "k" => Some(words.next()?.parse::<f64>().ok()? * 1e3),
        "M" => Some(words.next()?.parse::<f64>().ok()? * 1e6),
        number => number.parse().ok(),
    }
}

/// On a loaded machine single ticks stray, so this waits for one that does not.
#[track_caller]
fn see_about(pty: &mut Pty, row: &str, heading: &str, expected: f64) {
    pty.until(&format!("{expected} under {heading}"), |pty| {
        figure(pty, row, heading).filter(|found| (found / expected - 1.0).abs() <= 0.03)
    });
}

/// How a process's row starts.
fn pid(process: &Running) -> String {
    format!("│ {:>7} ", process.pid())
}

#[test]
fn a_corrected_formula_becomes_a_sortable_column() {
    require!(can_count_own_tasks(), "perf events");
    let (slow, fast) = (faulting("5000"), faulting("20000"));
    let words = format!(
        "-p {},{} -d 0.5 --sort pid:asc -e cs",
        slow.pid(),
        fast.pid()
    );
    let mut pty = wide(&mut typed(&words));
    pty.see(&pid(&fast)).press("=half = rate(page-fualts) / 2");
    pty.see("did you mean page-faults?");
    assert_eq!(pty.find("^^^^^^^^^^^ ").0, pty.find("page-fualts").0);
    pty.press(ENTER).press(&LEFT.repeat(8));
    pty.press(&BACKSPACE.repeat(2)).press("au").see(" for load");
    pty.press(ENTER).see_no("new metric");
    see_about(&mut pty, &pid(&fast), "half", 10_000.0);
    see_about(&mut pty, &pid(&slow), "half", 2_500.0);

    let fast_is_first = |pty: &mut Pty| pty.find(&pid(&fast)).1 < pty.find(&pid(&slow)).1;
    pty.press("<").see("half▼");
    pty.until("the faster first", |pty| fast_is_first(pty).then_some(()));
    pty.click("half▼").see("half▲");
    pty.until("the slower first", |pty| {
        (!fast_is_first(pty)).then_some(())
    });
    assert!(pty.press("q").exit().success());
    assert!(pty.is_restored());
}

#[test]
fn a_known_rate_shows_among_the_processes_of_its_cpu() {
    require!(can_count_cpus(), "permission to count every CPU");
    let load = faulting("20000");
    let cpu = rustix::thread::sched_getcpu();
    let mut only = rustix::thread::CpuSet::new();
    only.set(cpu);
    let task = rustix::process::Pid::from_child(&load.0);
    rustix::thread::sched_setaffinity(Some(task), &only).unwrap();

    let mut pty = wide(&mut typed(&format!("-d 0.5 -e page-faults -C {cpu}")));
    pty.press(&format!("/{}{ENTER}", load.pid())).see("1 row ");
    see_about(&mut pty, " load ", "faults/s", 20_000.0);
    pty.press(ESCAPE).see_no("filter:");
    pty.press("3").see("SOCKET").press(ENTER);
    pty.see(&format!("in cpu {cpu}"));
    see_about(&mut pty, &pid(&load), "faults/s", 20_000.0);
    pty.press("4").see("CGROUP").see("Enter tasks");
}

#[test]
fn saved_metrics_and_views_are_there_at_the_next_start() {
    let config = tempfile::tempdir().unwrap();
    let start = |words: &str| wide(typed(words).env("XDG_CONFIG_HOME", config.path()));
    let mut pty = start("-e page-faults");
    pty.see("q quit")
        .press("=answer = 6 * 7\x13")
        .see("saved answer in");
    pty.press("Smine")
        .press(ENTER)
        .see("saved mine in")
        .see("‹ mine ›");
    assert!(pty.press("q").exit().success());
    see_about(&mut start("--view mine"), " total ", "answer", 42.0);
}

#[test]
fn a_saved_formula_is_a_column_of_later_runs_until_it_is_removed() {
    let config = tempfile::tempdir().unwrap();
    let start = |words: &str| wide(typed(words).env("XDG_CONFIG_HOME", config.path()));
    let mut pty = start("-d 0.2");
    pty.see("q quit")
        .press("=answer = 6 * 7; label = Meaning; unit = cm\x13")
        .see("saved answer in");
    assert!(pty.press("q").exit().success());

    let mut pty = start("-d 0.2 --sort answer");
    pty.see("Meaning▼").see("42 cm");
    assert!(pty.press("q").exit().success());
    let batch = ticks(typed("--format json -n 1 -d 0.1").env("XDG_CONFIG_HOME", config.path()));
    assert!(batch[0]["total"]["values"].get("answer").is_none());

    let mut pty = start("-d 0.2");
    pty.see("q quit").press("<<<<").see("Meaning▼");
    pty.press("x").see("also from later runs");
    let file = fs::read_to_string(config.path().join("pmtop/metrics.toml")).unwrap();
    assert!(
        file.contains("Meaning") && !file.contains("saved"),
        "{file}"
    );
}

#[test]
fn the_events_tab_counts_an_event_before_it_is_added() {
    require!(can_count_own_tasks(), "perf events");
    let load = faulting("20000");
    let mut pty = wide(&mut typed(&format!("-p {} -d 0.3 -e cs", load.pid())));
    pty.see(" total ").press("5minor-f").see("╭ minor-faults ");
    pty.see("total minflt/s 20.")
        .press(ENTER)
        .see("added minor-faults");
    see_about(&mut pty, &pid(&load), "minflt/s", 20_000.0);
}

#[test]
fn a_process_s_details_lead_to_its_threads() {
    require!(can_count_own_tasks(), "perf events");
    let load = faulting("20000");
    let words = format!(
        "-p {} --by process -d 0.2 -m kf=rate(faults)/1000",
        load.pid()
    );
    let mut pty = wide(&mut typed(&words));
    pty.see(&pid(&load)).press(DOWN).press(UP).press(ENTER);
    pty.see("= rate(faults) / 1000")
        .see(" mean ")
        .see("threads (1)");
    pty.press("p").see(&format!("in load {}", load.pid()));
    see_about(&mut pty, "│ ", "kf", 20.0);
}

#[test]
fn a_command_s_output_reaches_the_terminal_only_at_the_end() {
    let script = r"printf 'first\033[2J\n' >&2; read line; echo second; exit 43";
    let mut pty = wide(&mut in_shell("-d 0.1", script));
    pty.see("ended with status 43").see("1 Processes");
    assert!(!pty.bytes.windows(9).any(|bytes| bytes == b"first\x1b[2J"));
    pty.press("6").see("│ first ").see("│ second ");
    assert_eq!(pty.press("q").exit().code(), Some(43));
    assert!(pty.bytes.ends_with(b"first\x1b[2J\r\nsecond\r\n"));
    assert!(pty.is_restored());
}

#[test]
fn a_flood_of_output_is_kept_whole_in_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let mut pty = wide(in_shell("", "seq 500000").env("TMPDIR", folder.path()));
    assert!(pty.see("ended with status 0").press("q").exit().success());
    pty.see("500000").see("the command's output is in");
    let file = fs::read_dir(folder.path())
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    let expected: String = (1..=500_000).map(|line| format!("{line}\n")).collect();
    assert!(fs::read_to_string(file.path()).unwrap() == expected);
}

#[test]
fn quitting_ends_the_command() {
    let mut pty = wide(&mut in_shell("-d 0.1", "echo pid=$$; exec sleep 120"));
    let text = pty.see("6 Output").press("6").see("pid=").text();
    let pid = text
        .split("pid=")
        .nth(1)
        .unwrap()
        .split(' ')
        .next()
        .unwrap();
    assert!(pty.press("q").exit().success());
    assert!(!Path::new("/proc").join(pid).exists());
}

#[test]
fn a_missing_command_is_status_127() {
    let mut pty = wide(&mut typed("-- no-such-program"));
    assert_eq!(pty.exit().code(), Some(127));
    assert!(pty.see("no-such-program").is_restored());
}

#[test]
fn totals_hold_the_whole_run_of_an_ended_command() {
    require!(can_count_own_tasks(), "perf events");
    let script = "exec \"$LOAD\" faults-per-s 50000 1";
    let mut pty = wide(&mut in_shell("-d 0.2 -e page-faults", script));
    pty.see("ended with status 0").see(" load ");
    see_about(&mut pty, " total ", "faults", 50_000.0);
    pty.press("r").see("faults/s");
}

#[test]
fn a_baseline_is_compared_with_a_rerun() {
    require!(can_count_own_tasks(), "perf events");
    compare_with_rerun("");
}

#[test]
fn a_rerun_that_is_first_seen_before_its_exec_is_compared_too() {
    require!(can_count_own_tasks(), "perf events");
    compare_with_rerun("[ $rate = 20000 ] || sleep 0.4;");
}

/// Runs a program at 20,000 faults a second and again at 5,000, each time after this shell command.
fn compare_with_rerun(prelude: &str) {
    let rate = tempfile::NamedTempFile::new().unwrap();
    fs::write(&rate, "20000").unwrap();
    let script = format!("read rate < \"$RATE\"; {prelude} exec \"$LOAD\" faults-per-s $rate 120");
    let mut command = in_shell("-d 0.5 -e page-faults", &script);
    let mut pty = wide(command.env("RATE", rate.path()));
    pty.until("ten ticks", |pty| {
        let text = pty.text();
        let row = text
            .lines()
            .find(|line| line.contains(" load ") && line.contains('│'))?;
        (row.matches(|bar| ('▁'..='█').contains(&bar)).count() > 10).then_some(())
    });
    pty.press("b").see("baseline of 10 ticks");
    // The kernel rounds a start time down to a hundredth of a second.
    std::thread::sleep(std::time::Duration::from_millis(20));
    fs::write(&rate, "5000").unwrap();
    pty.press("r").until("a quarter of the faults", |pty| {
        let text = pty.text();
        let mut rows = text.lines().filter(|line| line.contains(" load "));
        let is_quarter = |line: &str| ["-74.", "-75."].iter().any(|it| line.contains(it));
        rows.any(|line| is_quarter(line) && line.contains('≠'))
            .then_some(())
    });
}

/// The rebuild moves the function, and a probe at its old place would crash the program.
#[test]
fn the_tutorial_s_gain_shows_after_a_rebuild() {
    require!(can_probe(), "root and uprobes");
    let folder = tempfile::tempdir().unwrap();
    let run = |script: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-c", script]).current_dir(folder.path());
        shell.env(
            "TUTORIAL",
            concat!(env!("CARGO_MANIFEST_DIR"), "/docs/tutorial"),
        );
        assert!(shell.output().unwrap().status.success(), "{script}");
    };
    run("cp \"$TUTORIAL\"/* . && cc -O2 frames.c -o frames");
    let words = "-d 0.3 -e page-faults -m frames=rate('uprobe:./frames:brighten') -- ./frames";
    let mut pty = wide(typed(words).current_dir(folder.path()));
    pty.see(" total ").press("b").see("baseline of");
    run("patch frames.c reuse.patch && cc -O2 frames.c -o frames");
    pty.press("r").until("calls without faults", |pty| {
        let text = pty.text();
        let total = text.lines().find(|line| line.contains(" total "))?;
        // On a busy machine the faults of its start weigh more.
        let (_, rest) = (total.split_once(" -100.0%")).or(total.split_once(" -99.9%"))?;
        let mut words = rest.split_whitespace();
        let calls = words.find_map(|word| word.parse::<f64>().ok());
        calls.filter(|calls| *calls > 0.0)
    });
    assert!(!pty.text().contains("killed"));
}

#[test]
fn stepping_in_a_pause_returns_to_the_figures_that_it_held() {
    // The jitter tells ticks apart, and ticks without tasks are small enough to be kept.
    let mut pty = wide(&mut typed("-d 0.05 --by cpu -m jitter=(seconds-0.05)*1e9"));
    pty.see(" total ").press(" ").see("paused, ");
    let table = |pty: &mut Pty| {
        let line = pty.find(" total ").1;
        pty.text().lines().nth(line).unwrap().to_owned()
    };
    let held = table(pty.see("ticks back"));
    pty.until("20 more ticks", |pty| {
        let text = pty.text();
        let count = text.split("paused, ").nth(1)?.split(' ').next()?;
        count.parse().ok().filter(|ticks: &u32| *ticks > 20)
    });
    assert_eq!(table(&mut pty), held);
    pty.press("]]]")
        .until("another tick", |pty| (table(pty) != held).then_some(()));
    pty.press("[[[")
        .until("the same tick", |pty| (table(pty) == held).then_some(()));
    pty.press(" -").see_no("paused").see("every 100 ms");
}

#[test]
fn starting_a_recording_of_the_machine_keeps_the_tick_in_progress() {
    require!(can_count_cpus(), "the right to count on CPUs");
    let folder = tempfile::tempdir().unwrap();
    let mut pty = wide(typed("-d 600 -e page-faults").current_dir(&folder));
    pty.see(" total ");
    let spike = load_named(&folder, "spike")
        .args(["faults", "44000"])
        .status();
    assert!(spike.unwrap().success());
    // A tick that is cut much shorter is stored, but not shown.
    std::thread::sleep(std::time::Duration::from_millis(200));
    pty.press("R\x15run.pmtop\r").see("● recording");
    pty.see("spike").press("q").exit();
    let printed = ticks(typed("replay run.pmtop --format json").current_dir(&folder));
    let faults = counted(&printed, "page-faults", |row| row["name"] == "spike");
    assert_within(faults, 44_000.0, 1.0);
}

#[test]
fn a_new_formula_applies_throughout_a_recording_made_on_screen() {
    require!(can_count_own_tasks(), "perf events");
    let folder = tempfile::tempdir().unwrap();
    let there = |words: &str| {
        let mut command = typed(words);
        command.current_dir(folder.path());
        command
    };
    fs::write(folder.path().join("taken"), "precious").unwrap();
    let load = faulting("20000");
    let mut pty = wide(&mut there(&format!(
        "-p {} -d 0.1 -e page-faults",
        load.pid()
    )));
    pty.see(" total ")
        .press("R\x15taken\r")
        .see("name another file");
    pty.press("R\x15run.jsonl\r").see("● recording");
    pty.until("a dozen ticks", |_| {
        let text = fs::read_to_string(folder.path().join("run.jsonl")).unwrap();
        (text.matches("{\"tick\"").count() >= 12).then_some(())
    });
    pty.press("R").see("ticks in run.jsonl").press("q").exit();
    assert_eq!(fs::read(folder.path().join("taken")).unwrap(), b"precious");

    let printed = ticks(&mut there("replay run.jsonl --format json"));
    let counts = |tick| {
        rows(tick)
            .iter()
            .map(|row| row["counts"]["page-faults"].as_f64().unwrap())
    };
    let counts: Vec<f64> = printed.iter().map(|tick| counts(tick).sum()).collect();
    let mut pty = wide(&mut there("replay run.jsonl"));
    let place = |tick: usize| format!("tick {tick} of {}", counts.len());
    pty.see(&place(counts.len())).see(" end ");
    pty.press("=minor-faults ").see("not in the recording");
    pty.press("\x15plus = page-faults + 1").press(ENTER);
    pty.press(&"{".repeat(11))
        .see(&place(1))
        .press("]]")
        .see(&place(3));
    see_about(&mut pty, " total ", "plus", counts[2] + 1.0);
    pty.press("t").see("totals of");
    see_about(
        &mut pty,
        " total ",
        "plus",
        counts[..3].iter().sum::<f64>() + 1.0,
    );
    pty.press(" ").see(&place(counts.len()));
    see_about(
        &mut pty,
        " total ",
        "plus",
        counts.iter().sum::<f64>() + 1.0,
    );
}

#[test]
fn a_piped_recording_is_a_live_view() {
    require!(can_count_own_tasks(), "perf events");
    let load = faulting("20000");
    let mut recorder = typed(&format!(
        "record -o - -d 0.3 -e page-faults -p {}",
        load.pid()
    ));
    let mut recorder = Running(
        recorder
            .stdout(std::process::Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let stream = recorder.0.stdout.take().unwrap();
    let mut pty = Pty::spawn_with(&mut typed("replay -"), 170, 40, |command| {
        command.stdin(stream);
    });
    see_about(&mut pty, &pid(&load), "faults/s", 20_000.0);
    drop(recorder);
    assert!(pty.see(" ended ").press("q").exit().success());
}

#[test]
fn an_escape_in_a_name_is_shown_as_text() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("\x1b[2J");
    std::os::unix::fs::symlink(load(), &program).unwrap();
    let mut command = Command::new(program);
    let load = Running(
        command
            .args(["faults-per-s", "100", "120"])
            .spawn()
            .unwrap(),
    );
    wide(&mut typed(&format!("-p {}", load.pid()))).see(r" \x1b[2J ");
}

#[test]
fn a_count_ends_the_screen_by_itself() {
    let mut pty = wide(&mut typed("-n 3 -d 0.05"));
    assert!(pty.exit().success());
    assert!(pty.is_restored());
}
