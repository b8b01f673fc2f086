//! `pmtop list`.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::Stdio,
};

use serde_json::json;

use super::*;

#[test]
fn list_shows_what_works() {
    require!(support::can_count_own_tasks(), "perf events");
    let working = list(&[]);
    assert!(
        working
            .iter()
            .all(|item| item["available"] == true && item["reason"].is_null())
    );
    let faults = named(&working, "page-faults").unwrap();
    assert_eq!(
        [&faults["kind"], &faults["pmu"], &faults["config"]],
        ["event", "software", "0x2"]
    );
    assert_eq!(
        named(&working, "faults-per-switch").unwrap()["events"],
        json!(["page-faults", "context-switches"])
    );
}

#[test]
fn list_all_adds_the_rest_with_reasons() {
    let (working, all) = (list(&[]), list(&["--all"]));
    // No CPU has a preset for this one.
    assert!(named(&working, "l3i-miss-ratio").is_none());
    assert!(
        named(&all, "l3i-miss-ratio").unwrap()["reason"]
            .as_str()
            .unwrap()
            .contains("PAPI_L3_ICM")
    );
}

#[test]
fn list_answers_for_another_cpu() {
    let items = list(&["--cpuid", "GenuineIntel-6-97-2", "conditional", "retired"]);
    let branches = &named(&items, "br_inst_retired.cond").unwrap()["encodings"];
    let codes: Vec<_> = (0..2)
        .map(|index| [&branches[index]["pmu"], &branches[index]["config"]])
        .collect();
    assert_eq!(codes, [["cpu_core", "0x11c4"], ["cpu_atom", "0x7ec4"]]);
    assert_eq!(
        list(&["--cpuid", "0x413fd0c1", "inst_retired"])[0]["config"],
        "0x8"
    );
    assert_eq!(
        list(&["--cpuid", SKYLAKE, "cpu/event=0xcd,ldlat=3/"])[0]["config1"],
        "0x3"
    );
    assert!(list(&["--cpuid", SKYLAKE, "stalled-cycles-backend"]).is_empty());
}

#[test]
fn list_wraps_to_the_width_without_losing_text() {
    let at = |width: &str| {
        let output = pmtop()
            .args(["list", "--all", "--cpuid", SKYLAKE])
            .env("COLUMNS", width)
            .output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    let letters = |text: &str| text.split_whitespace().collect::<String>();
    let unbroken = at("");
    for width in [24, 40, 80] {
        let text = at(&width.to_string());
        assert!(
            text.lines().all(|line| line.chars().count() <= width),
            "{width}"
        );
        assert_eq!(letters(&text), letters(&unbroken));
    }
    assert_eq!(letters(&at("1")), letters(&unbroken));
    assert_eq!(
        unbroken.lines().filter(|line| *line == "top-down").count(),
        1
    );
}

#[test]
fn list_ends_quietly_on_a_closed_pipe() {
    let mut command = pmtop();
    let mut child = command
        .args(["list", "--all", "-v"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    BufReader::new(child.stdout.take().unwrap())
        .read_line(&mut String::new())
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
fn list_fails_on_a_full_disk() {
    let full = finish(
        pmtop()
            .arg("list")
            .stdout(fs::File::create("/dev/full").unwrap()),
    );
    assert!(
        full.status == 1 && full.err.contains("No space"),
        "{}",
        full.err
    );
}
