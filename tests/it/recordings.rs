//! `record` and `replay`.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread::sleep,
    time::Duration,
};

use rustix::process::Signal;

use crate::support::{ticks::*, *};

/// Three ticks of `load faults-per-s 20000`, recorded with `-m per-switch=faults/cs`.
fn fixture() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1.pmtop")
}

fn stored_ticks(path: &Path) -> usize {
    let text = fs::read_to_string(path).unwrap_or_default();
    let lines = text.split_inclusive('\n');
    lines
        .filter(|line| line.starts_with("{\"tick\"") && line.ends_with('\n'))
        .count()
}

#[test]
fn a_formula_given_at_replay_covers_every_tick() {
    let replayed = ticks(typed("replay --format json -m twice=2*rate(faults)").arg(fixture()));
    // The same figures, taken from the file as its documentation says.
    let text = fs::read_to_string(fixture()).unwrap();
    let lines: Vec<Json> = text
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let events = lines[2]["events"].as_array().unwrap();
    let place = |key| {
        events
            .iter()
            .position(|it| it["event"]["key"] == key)
            .unwrap()
    };
    assert_eq!(replayed.len(), 3);
    for (tick, line) in replayed.iter().zip(&lines[3..]) {
        let counts = &line["tick"]["tasks"][0]["counts"];
        let count = |key| counts[place(key)].as_f64().unwrap();
        let rate = count("page-faults") / line["tick"]["seconds"].as_f64().unwrap();
        let values = &rows(tick)[0]["values"];
        assert_eq!(
            values["per-switch"],
            count("page-faults") / count("context-switches")
        );
        assert_eq!(values["twice"], 2.0 * rate);
        assert_within(rate, 20_000.0, 3.0);
    }
}

#[test]
fn a_formula_is_checked_against_the_recorded_events() {
    let output = typed("replay --format json -m x=1+alignment-faults")
        .arg(fixture())
        .output()
        .unwrap();
    assert!(
        error_output(&output).contains("alignment-faults: not in the recording"),
        "{output:?}"
    );
    assert_eq!(parse(&output)[0]["total"]["notes"]["x"][0], "not-counted");
    let output = typed("replay -m x=fualts").arg(fixture()).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
}

#[test]
fn a_recorded_command_replays_with_its_known_count_and_the_recorders_definitions() {
    require!(can_count_own_tasks(), "perf events");
    let folder = tempfile::tempdir().unwrap();
    fs::write(
        folder.path().join("m.toml"),
        "[metrics]\nhalf = 'faults / 2'\nquarter = 'half / 2'",
    )
    .unwrap();
    let mut record = typed("record -o r -d 0.1 --metrics-file m.toml -e quarter --");
    ticks(
        record
            .arg(load())
            .args(["faults", "40000"])
            .current_dir(&folder),
    );
    let replayed = ticks(typed("replay r --format json").current_dir(&folder));
    let quarters = replayed
        .iter()
        .map(|tick| tick["total"]["values"]["quarter"].as_f64().unwrap());
    assert_within(quarters.sum(), 10_000.0, 1.0);
}

#[test]
fn a_pipe_prints_live_what_the_file_does_later() {
    let mut recorder = Running(
        typed("record -o - -d 0.05")
            .stdout(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let folder = tempfile::tempdir().unwrap();
    let mut tee = Command::new("tee");
    tee.arg("r")
        .current_dir(&folder)
        .stdin(recorder.0.stdout.take().unwrap());
    let mut tee = Running(tee.stdout(Stdio::piped()).spawn().unwrap());
    let mut view =
        Stream::start(typed("replay - --format json").stdin(tee.0.stdout.take().unwrap()));
    let mut live: Vec<_> = view.by_ref().take(3).collect();
    signal(&recorder, Signal::INT);
    live.extend(view);
    assert!(recorder.0.wait().unwrap().success() && tee.0.wait().unwrap().success());
    assert_eq!(
        live,
        ticks(typed("replay r --format json").current_dir(&folder))
    );
}

#[test]
fn every_complete_tick_survives_a_kill() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("r");
    let mut recorder = Running(typed("record -d 10ms -o").arg(&file).spawn().unwrap());
    while stored_ticks(&file) < 5 {
        assert!(recorder.0.try_wait().unwrap().is_none());
        sleep(Duration::from_millis(10));
    }
    drop(recorder);
    assert_eq!(
        ticks(typed("replay --format json").arg(&file)).len(),
        stored_ticks(&file)
    );
}

#[test]
fn every_complete_tick_survives_a_full_disk() {
    let folder = tempfile::tempdir().unwrap();
    let in_namespace = |script: &str| {
        let script = format!("mkdir -p disk && mount -t tmpfs -o size=512k none disk && {script}");
        let mut unshare = Command::new("unshare");
        unshare
            .args(["-m", "sh", "-c", &script])
            .arg(pmtop().get_program());
        unshare.current_dir(&folder).output().ok()
    };
    require!(
        in_namespace("true").is_some_and(|it| it.status.success()),
        "a mount namespace"
    );
    let output =
        in_namespace("\"$0\" record -d 10ms --idle -o disk/r; echo $?; cp disk/r r").unwrap();
    let kept = stored_ticks(&folder.path().join("r"));
    assert!(
        error_output(&output).contains(&format!("keeps {kept} complete ticks")),
        "{output:?}"
    );
    assert_eq!(output.stdout, b"1\n");
    assert_eq!(
        ticks(typed("replay r --format json").current_dir(&folder)).len(),
        kept
    );
}

#[test]
fn a_file_is_overwritten_only_by_a_forced_run_that_starts() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("r");
    fs::write(&file, "precious").unwrap();
    let record = |flags| {
        typed(&format!("record -o r -n 1 -d 10ms {flags}"))
            .current_dir(&folder)
            .output()
            .unwrap()
    };
    assert!(error_output(&record("")).contains("--force"));
    assert_eq!(record("-- touch ran").status.code(), Some(125));
    assert_eq!(record("--force -p 2147483647").status.code(), Some(1));
    assert_eq!(record("--force -e nonsense").status.code(), Some(2));
    let missing = || record("--force -- no-such-program").status.code();
    assert_eq!(missing(), Some(127));
    assert_eq!(fs::read(&file).unwrap(), b"precious");
    assert!(!folder.path().join("ran").exists());
    fs::remove_file(&file).unwrap();
    assert_eq!(missing(), Some(127));
    assert!(record("").status.success());
    assert!(record("--force").status.success() && stored_ticks(&file) == 1);
}

#[test]
fn what_is_no_recording_is_refused_by_name() {
    for (path, cause) in [
        ("/dev/zero", "not a recording"),
        ("/no/such", "no such file"),
        ("/", "directory"),
    ] {
        let output = typed("replay").arg(path).output().unwrap();
        let said = error_output(&output);
        assert!(
            output.status.code() == Some(1) && said.contains(path) && said.contains(cause),
            "{said}"
        );
    }
}
