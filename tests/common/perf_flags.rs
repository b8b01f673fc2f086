//! Scripts that run `perf stat -x,` with one of its flags, and must work when pmtop takes its place.

#![allow(dead_code, reason = "no crate uses all of it")]

use std::process::Command;

/// In each script `$STAT` is the tool with `-x,`, `$EVENT` is what it counts, and `$WORK` does a fixed
/// number of those.
pub const OF_A_COMMAND: [&str; 8] = [
    "$STAT $WORK",
    "$STAT -d $WORK",
    "$STAT -r 3 --event $EVENT $WORK",
    "$STAT -e '{page-faults,minor-faults}:u',software/config=2,name=mine/,$EVENT $WORK",
    // perf drops the last interval if the command ends while perf is kept from running.
    r#"$STAT -I 20 -e $EVENT sh -c "$WORK; exec sleep 0.2""#,
    r#"$STAT -I 1500 --interval-count 1 -e $EVENT sh -c "$WORK; exec sleep 3""#,
    r#"$STAT -D 1500 -e $EVENT sh -c "$WORK; sleep 2; $WORK""#,
    r#"$STAT --timeout 1500 -e $EVENT sh -c "$WORK; exec sleep 3""#,
];
/// `$waiter` does the work while `sh work` runs.
pub const OF_A_TASK: [&str; 3] = [
    "$STAT -e $EVENT -p $waiter sh work",
    "$STAT -e $EVENT -t $waiter sh work",
    "$STAT -e $EVENT --per-thread -p $waiter sh work",
];
/// These need a machine that does nothing else.
pub const OF_CPUS: [&str; 6] = [
    "$STAT -e $EVENT -a $WORK",
    "$STAT -e $EVENT -a -A taskset 2 $WORK",
    "$STAT -e $EVENT -C 1 -I 100 -A taskset 2 $WORK",
    "$STAT -e $EVENT,cs -a --per-core taskset 2 $WORK",
    "$STAT -e $EVENT -a --per-socket $WORK",
    "$STAT -e $EVENT -a --per-node $WORK",
];
/// `$CGROUP` is the cgroup's path, and `$PROCS` its list of processes. Half of the work is outside it.
pub const OF_A_CGROUP: [&str; 1] =
    [r#"$STAT -e $EVENT -a -G $CGROUP sh -c "$WORK; echo \$\$ > $PROCS; $WORK""#];

const WAITER: &str = r#"
    mkfifo go done; echo 'echo > go; read _ < done' > work
    sh -c "echo > done; read _ < go; $WORK; echo > done; exec sleep 30" > /dev/null 2>&1 & waiter=$!
    read _ < done; trap 'kill $waiter' EXIT"#;

/// The lines that differ only in their numbers, with the sum of their counts.
#[derive(Debug)]
struct SummedLine {
    fields: Vec<String>,
    count: f64,
}

/// Both tools must print the same lines with the same fields, and count `event` within 1%.
#[track_caller]
pub fn assert_interchangeable(pmtop: &str, script: &str, event: &str, variables: &[(&str, &str)]) {
    let [perfs, ours] = ["perf", pmtop].map(|tool| {
        let folder = tempfile::tempdir().unwrap();
        let waiter = if script.contains("$waiter") {
            WAITER
        } else {
            ""
        };
        let output = Command::new("sh")
            .args(["-c", &format!("{waiter}\n{script}")])
            .current_dir(&folder)
            .env("XDG_CONFIG_HOME", folder.path())
            .envs([("STAT", &*format!("{tool} stat -x,")), ("EVENT", event)])
            .envs(variables.iter().copied())
            .output()
            .unwrap();
        summed_lines(&String::from_utf8_lossy(&output.stderr))
    });
    let fields = |lines: &[SummedLine]| Vec::from_iter(lines.iter().map(|it| it.fields.join(",")));
    assert_eq!(fields(&ours), fields(&perfs), "{script}");

    let name = event.split(':').next().unwrap();
    let is_compared = |line: &SummedLine| line.fields.iter().any(|it| it.starts_with(name));
    let all: f64 = perfs
        .iter()
        .filter(|it| is_compared(it))
        .map(|it| it.count)
        .sum();
    assert!(all > 10_000.0, "{script}: {perfs:?}");
    for (perfs, ours) in perfs.iter().zip(&ours).filter(|(it, _)| is_compared(it)) {
        let is_close = (ours.count - perfs.count).abs() <= all / 100.0;
        assert!(is_close, "{script}: {ours:?} against {perfs:?}");
    }
}

fn summed_lines(report: &str) -> Vec<SummedLine> {
    let mut lines: Vec<SummedLine> = Vec::new();
    for line in report.lines().filter(|it| it.matches(',').count() > 5) {
        let line = line.replace("<not counted>", "0");
        let raw = Vec::from_iter(line.split(',').map(str::trim));
        // The count stands before its unit, and no earlier field is empty.
        let unit = raw.iter().position(|it| ["", "msec"].contains(it)).unwrap();
        let count = raw[unit.max(1) - 1].parse().unwrap_or(0.0);
        let fields = Vec::from_iter(raw.into_iter().map(without_number));
        match lines.iter_mut().find(|it| it.fields == fields) {
            Some(earlier) => earlier.count += count,
            None => lines.push(SummedLine { fields, count }),
        }
    }
    lines
}

/// A field's form, which is the same in every run.
fn without_number(field: &str) -> String {
    let number = field.trim_end_matches('%');
    if number.parse::<f64>().is_ok() {
        let decimals = number.split_once('.').map_or(0, |(_, it)| it.len());
        format!("N.{decimals}{}", &field[number.len()..])
    } else if field.ends_with("/sec") {
        "/sec".to_owned()
    } else if field.starts_with("sh-") {
        "sh-TID".to_owned()
    } else {
        field.to_owned()
    }
}
