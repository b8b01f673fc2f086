//! The keys of every JSON output, with their types, the headers of CSV, and the route of `serve`.
//! `stored_files` holds the batch output of every kind of row, with its values.

use super::{Json, in_fixtures, json_of, stdout_of, typed};
use crate::support::http::{ask, serve};

/// `keys` has words such as `seconds:number` and `remedy:string|null`. More keys may exist.
#[track_caller]
fn assert_keys(object: &Json, keys: &str) {
    for word in keys.split_whitespace() {
        let (key, allowed) = word.split_once(':').unwrap();
        let found = match object.get(key) {
            None => "missing",
            Some(Json::Null) => "null",
            Some(Json::Bool(_)) => "bool",
            Some(Json::Number(_)) => "number",
            Some(Json::String(_)) => "string",
            Some(Json::Array(_)) => "array",
            Some(Json::Object(_)) => "object",
        };
        assert!(
            allowed.split('|').any(|kind| kind == found),
            "{key} is {found} in {object}"
        );
    }
}

#[track_caller]
fn header_of(words: &str) -> String {
    let text = stdout_of(&mut in_fixtures(words));
    text.lines().next().unwrap().to_owned()
}

const FIGURES: &str = "busy_seconds:number values:object counts:object notes:object";
const NAMED: &str = "name:string kind:string description:string available:bool reason:string|null \
                     topic:string unit:string aliases:array";
const ENCODED: &str = "pmu:string config:string type:number";

#[test]
fn a_live_tick_has_its_keys() {
    let ticks = stdout_of(&mut typed("--format json -d 0.1 -- sleep 0.5"));
    let tick: Json = serde_json::from_str(ticks.lines().next().unwrap()).unwrap();
    assert_keys(&tick, "time:string seconds:number rows:array total:object");
    assert_eq!(
        (&tick["schema"], &tick["by"]),
        (&1.into(), &"thread".into())
    );
    assert_keys(&tick["total"], FIGURES);
    let rows = tick["rows"].as_array().unwrap();
    let thread = rows.iter().find(|row| row["kind"] == "thread").unwrap();
    assert_keys(thread, FIGURES);
    assert_keys(thread, "pid:number started:string name:string user:string");
}

#[test]
fn an_estimate_has_its_coverage() {
    let recording = std::fs::read_to_string(super::fixtures().join("machine.pmtop")).unwrap();
    let estimate = r#"{"value":8.0,"notes":["estimated"],"coverage":0.25}"#;
    let (before, after) = recording.split_once(r#""counts":["#).unwrap();
    let (_, after) = after.split_once(',').unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!(r#"{before}"counts":[{estimate},{after}"#)).unwrap();
    let tick = json_of(typed("replay --by cpu --format json -n 1").arg(file.path()));
    assert_eq!(tick["rows"][0]["coverage"]["page-faults"], 0.25);
    assert_eq!(tick["rows"][0]["notes"]["page-faults"][0], "estimated");
}

#[test]
fn stat_has_its_keys() {
    let report = json_of(&mut typed(
        "stat --format json -o - -r 2 -m twice=2*faults true",
    ));
    assert_keys(
        &report,
        "command:array exit_status:number seconds:number user_seconds:number \
         system_seconds:number values:object notes:object runs:number stddev:object \
         formulas:object warnings:array failures:array",
    );
    assert_keys(
        &report["stddev"],
        "twice:number seconds:number user_seconds:number system_seconds:number",
    );
    assert_eq!(report["schema"], 1);
    assert_eq!(report["formulas"]["twice"], "2 * faults");
}

#[test]
fn stat_names_its_scopes() {
    let own_process = format!("-p {}", std::process::id());
    for (flags, scope) in [
        ("", "command"),
        ("--region", "regions"),
        (&own_process, "processes"),
        ("-a", "cpus"),
    ] {
        let words = format!("stat --format json -o - {flags} true");
        assert_eq!(json_of(&mut typed(&words))["scope"], scope);
    }
}

#[test]
fn list_has_its_keys() {
    let items = json_of(&mut typed("list --all --format json"));
    let items = items.as_array().unwrap();
    let event = items.iter().find(|item| item["name"] == "page-faults");
    assert_keys(event.unwrap(), &format!("{NAMED} {ENCODED}"));
    let metric = items.iter().find(|item| item["name"] == "cache-mpki");
    assert_keys(
        metric.unwrap(),
        &format!("{NAMED} formula:string events:array"),
    );
}

#[test]
fn check_has_its_keys() {
    for (words, keys) in [
        ("1+1", "formula:string events:array value:number"),
        ("faults/2", "formula:string events:array value:null"),
        ("cs", ENCODED),
        ("mem:0x1000/4:w", "config1:string config2:string"),
    ] {
        let answer = json_of(&mut typed(&format!("check --format json {words}")));
        assert_keys(&answer, &format!("{NAMED} {keys}"));
    }
    let hybrid = json_of(&mut typed(
        "check --format json --cpuid GenuineIntel-6-97-2 cycles",
    ));
    assert_keys(&hybrid["encodings"][1], ENCODED);
}

#[test]
fn doctor_has_its_keys() {
    let report = json_of(&mut typed("doctor --format json"));
    assert_eq!(report["schema"], 1);
    let findings = report["findings"].as_array().unwrap();
    assert!(findings.iter().any(|finding| finding["name"] == "kernel"));
    for finding in findings {
        assert_keys(finding, "name:string detail:string remedy:string|null");
        assert!(matches!(
            finding["status"].as_str(),
            Some("info" | "ok" | "missing")
        ));
    }
}

#[test]
fn csv_has_its_headers() {
    let items = "name,kind,description,available,reason,pmu,config,config1,config2,formula,events,topic,unit";
    let stat = "seconds,user_seconds,system_seconds,kind,name,exit_status,runs,calls,faults";
    for (words, header) in [
        ("list --format csv", items),
        ("check --format csv cs", items),
        ("doctor --format csv", "name,status,detail,remedy"),
        (
            "--format csv -n 1 -d 10ms -e cs",
            "time,kind,pid,started,name,user,cs,notes",
        ),
        (
            "stat --format csv -o - -e faults true",
            &format!("{stat},notes"),
        ),
        (
            "stat --format csv -o - -e faults -r 2 true",
            &format!("{stat},faults stddev,notes"),
        ),
    ] {
        assert_eq!(header_of(words), header, "{words}");
    }
}

/// The recording has no hardware events, whatever this machine has.
#[test]
fn the_default_columns_without_a_pmu_stay() {
    assert_eq!(
        header_of("replay machine.pmtop --format csv --by process --view overview"),
        "time,kind,pid,started,name,user,cpu-percent,kernel-share,run-wait-percent,\
         context-switches,cpu-migrations,minor-faults,major-faults,notes"
    );
}

/// Hardware events follow these, where there are any.
#[test]
fn the_default_columns_of_stat_stay() {
    let header = header_of("stat --format csv -o - true");
    let start = "seconds,user_seconds,system_seconds,kind,name,exit_status,runs,calls,task-clock,\
                 processor-utilization,context-switches,cpu-migrations,page-faults,";
    assert!(
        header.starts_with(start) && header.ends_with(",notes"),
        "{header}"
    );
}

#[test]
fn serve_has_its_route_and_series() {
    let (_server, address) = serve("-d 0.1 -e cpu-percent,user-time");
    let (status, page) = ask(address, "GET /metrics").unwrap();
    assert_eq!(status, 200);
    for series in [
        "pmtop_busy_seconds_total{cpu=",
        "pmtop_measured_seconds_total ",
        "pmtop_user_time_seconds_total{cpu=",
        "pmtop_cpu_ratio{cpu=",
        "pmtop_overall_cpu_ratio ",
    ] {
        assert!(page.contains(&format!("\n{series}")), "{series} in {page}");
    }
}
