//! Recordings, baselines, a metrics file, a theme and a marked program, all from the release.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::OnceLock,
};

use super::{Json, error_output, fixtures, in_fixtures, json_of, stdout_of};
use crate::support::{assert_within, can_count_kernel_mode, load, pty::Pty, require};

/// What the release printed for each recording and kind of row, and the words that print it.
fn released_replays(format: &str) -> Vec<(String, String)> {
    let mut replays = Vec::new();
    for entry in fs::read_dir(fixtures().join("replays")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().unwrap() == format {
            let stem = path.file_stem().unwrap().to_str().unwrap();
            let (recording, by) = stem.split_once("-by-").unwrap();
            let words = format!("replay {recording}.pmtop --by {by} --format {format}");
            replays.push((fs::read_to_string(&path).unwrap(), words));
        }
    }
    assert_eq!(replays.len(), 9);
    replays
}

/// Whether `now` has every key of `released` with the same value. Objects may have gained keys, and
/// what was not counted may have become a lower bound.
fn keeps(now: &Json, released: &Json) -> bool {
    match (now, released) {
        (Json::Number(_), Json::Null) => true,
        _ if released[0] == "not-counted" && now[0] == "partial" => true,
        (Json::Object(now), Json::Object(released)) => released
            .iter()
            .all(|(key, value)| now.get(key).is_some_and(|now| keeps(now, value))),
        (Json::Array(now), Json::Array(released)) => {
            now.len() == released.len() && now.iter().zip(released).all(|(a, b)| keeps(a, b))
        }
        _ => now == released,
    }
}

/// The same for a line of CSV, whose notes may have changed only beside a lower bound.
fn keeps_record(now: &str, released: &str) -> bool {
    if !now.contains("partial") {
        return now == released;
    }
    let [now, released] = [now, released].map(|it| Vec::from_iter(it.split(',')));
    let mut cells = now.iter().zip(&released).rev().skip(1);
    now.len() == released.len() && cells.all(|(now, was)| now == was || was.is_empty())
}

fn ticks_in(text: &str) -> Json {
    let lines = text.lines();
    lines
        .map(|line| serde_json::from_str::<Json>(line).unwrap())
        .collect()
}

#[test]
fn recordings_replay_to_the_released_json() {
    for (released, words) in released_replays("json") {
        let now = stdout_of(&mut in_fixtures(&words));
        assert!(
            keeps(&ticks_in(&now), &ticks_in(&released)),
            "{words} printed\n{now}and the release printed\n{released}"
        );
    }
}

#[test]
fn recordings_replay_to_the_released_csv() {
    for (released, words) in released_replays("csv") {
        let now = stdout_of(&mut in_fixtures(&words));
        let [now, released] = [&now, &released].map(|it| Vec::from_iter(it.split("\r\n")));
        assert_eq!(
            (now[0], now.len()),
            (released[0], released.len()),
            "{words}"
        );
        for (now, released) in now.iter().zip(&released) {
            assert!(keeps_record(now, released), "{words}\n{now}\n{released}");
        }
    }
}

#[test]
fn the_metrics_file_keeps_its_definitions() {
    for (name, formula) in [
        ("per-switch", "ratio(flt, 'context-switches')"),
        ("PAPI_L1_DCA", "'minor-faults' + 'major-faults'"),
        ("fault-share", "'minor-faults' / flt"),
        ("saved-metric", "'minor-faults' * 2"),
    ] {
        let mut check = in_fixtures("check --format json --metrics-file metrics.toml");
        assert_eq!(json_of(check.arg(name))["formula"], formula);
    }
    let mut list = in_fixtures("list --all --format json --metrics-file metrics.toml fault-share");
    let item = &json_of(&mut list)[0];
    assert_eq!(item["description"], "The share of faults that are minor");
    assert_eq!(item["unit"], "ratio");
}

#[test]
fn the_metrics_file_keeps_its_views() {
    // `long` has other columns where no hardware event was recorded.
    for (recording, view, columns) in [
        ("command", "short", "flt,per-switch,flt / 2"),
        ("command", "long", "ipc,fault-share"),
        ("machine", "long", "fault-share,PAPI_L1_DCA"),
        (
            "command",
            "saved-view",
            "flt,per-switch,flt / 2,saved-metric",
        ),
    ] {
        let words = format!("replay {recording}.pmtop --format csv --metrics-file metrics.toml");
        let text = stdout_of(in_fixtures(&words).args(["--view", view]));
        assert!(text.contains(&format!("user,{columns},notes")), "{text}");
    }
}

#[test]
fn the_theme_keeps_its_colours() {
    let mut replay = in_fixtures("replay machine.pmtop --theme ./theme.toml");
    let mut pty = Pty::spawn_with(&mut replay, 120, 40, |command| {
        command.env("COLORTERM", "truecolor");
    });
    let (column, line) = pty.see("╰").find("╰");
    let border = pty.screen().cell(line as u16, column as u16).unwrap();
    assert_eq!(border.fgcolor(), vt100::Color::Rgb(0x12, 0x34, 0x56));
}

#[test]
fn the_baseline_still_judges_a_run() {
    require!(can_count_kernel_mode(), "perf events in kernel mode");
    for (faults, status) in [("50000", 0), ("60000", 124)] {
        let output = in_fixtures("stat --baseline baseline.json -m half=faults/2")
            .args(["--fail-if", "page-faults > 1.1 * baseline(page-faults)"])
            .args(["--fail-if", "baseline(half) < 25000"])
            .arg(load())
            .args(["faults", faults])
            .output()
            .unwrap();
        assert_eq!(
            output.status.code(),
            Some(status),
            "{}",
            error_output(&output)
        );
    }
}

/// `marked.c`, compiled with the released `pmtop.h` that lies beside it.
fn marked() -> &'static Path {
    static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
    PROGRAM.get_or_init(|| {
        let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("marked-released");
        let mut compiler = Command::new("cc");
        compiler.args(["-O2", "-pthread", "-o"]).arg(&program);
        stdout_of(compiler.arg(fixtures().join("marked.c")));
        program
    })
}

#[test]
fn a_program_built_with_the_released_header_is_counted() {
    let mut stat = in_fixtures("stat --format json -o - --region -e page-faults");
    let report = json_of(stat.arg(marked()));
    let expected = [("named", 3, 3000.0), ("default", 1, 500.0)];
    for (index, (name, calls, faults)) in expected.into_iter().enumerate() {
        let region = &report["regions"][index];
        let keys =
            serde_json::json!({"name": name, "calls": calls, "unfinished": 0, "stray_stops": 0});
        assert!(keeps(region, &keys), "{region}");
        assert!(region["seconds"].is_number() && region["notes"].is_object());
        assert_within(
            region["values"]["page-faults"].as_f64().unwrap(),
            faults,
            1.0,
        );
    }
}

#[test]
fn the_baseline_of_regions_still_judges_a_run() {
    require!(can_count_kernel_mode(), "perf events in kernel mode");
    let mut stat = in_fixtures("stat --region --baseline baseline-regions.json --fail-if");
    stat.arg("abs(page-faults - baseline(page-faults)) > 35");
    stdout_of(stat.arg(marked()));
}
