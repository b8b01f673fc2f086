//! Compressed and bounded recordings, and the parts and totals of a replay.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Output},
    thread::sleep,
    time::Duration,
};

use tempfile::TempDir;

use crate::support::{namespace::*, ticks::*, *};

/// A compressed recording of some twenty ticks, in which a program takes 20,000 faults.
fn recorded(folder: &TempDir) -> PathBuf {
    let file = folder.path().join("r.pmtop.gz");
    let script = r#"sleep 0.4; "$0" faults 20000; "$0" faults-per-s 1000 1"#;
    let mut record = typed("record -d 50ms -o");
    record
        .arg(&file)
        .args(["--", "sh", "-c", script])
        .arg(load());
    assert!(record.output().unwrap().status.success());
    file
}

fn replay(flags: &str, file: &Path) -> Vec<Json> {
    ticks(typed(&format!("replay --format json -e page-faults {flags}")).arg(file))
}

fn zcat(file: &Path) -> Output {
    Command::new("zcat").arg(file).output().unwrap()
}

fn ticks_in(text: &[u8]) -> usize {
    let lines = text.split_inclusive(|byte| *byte == b'\n');
    lines
        .filter(|it| it.starts_with(b"{\"tick\"") && it.ends_with(b"\n"))
        .count()
}

fn time(tick: &Json) -> jiff::Timestamp {
    tick["time"].as_str().unwrap().parse().unwrap()
}

#[test]
fn zcat_gives_a_plain_recording_of_the_same_ticks() {
    let folder = tempfile::tempdir().unwrap();
    let (file, plain) = (recorded(&folder), folder.path().join("plain"));
    let inflated = zcat(&file);
    assert!(inflated.status.success() && inflated.stderr.is_empty());
    fs::write(&plain, inflated.stdout).unwrap();
    assert_eq!(replay("", &file), replay("", &plain));

    let gzip = Command::new("gzip").arg(&plain).status().unwrap();
    assert!(gzip.success());
    assert_eq!(replay("", &file), replay("", &plain.with_extension("gz")));
}

#[test]
fn a_ranges_totals_equal_the_sum_of_its_ticks() {
    let folder = tempfile::tempdir().unwrap();
    let file = recorded(&folder);
    let all = replay("", &file);
    let by_times = format!("--from {} --to {}", time(&all[3]), time(&all[15]));
    for range in ["", "--from +0.2s --to -0.3s", &by_times] {
        let part = replay(range, &file);
        let start = all.iter().position(|it| *it == part[0]).unwrap();
        assert_eq!(part, all[start..start + part.len()]);
        assert_eq!(range.is_empty(), start == 0 && part.len() == all.len());

        let totals = replay(&format!("{range} --totals"), &file);
        assert_eq!(totals.len(), 1);
        for row in rows(&totals[0]) {
            let sum = counted(&part, "page-faults", |it| it["tid"] == row["tid"]);
            assert_eq!(row["values"]["page-faults"], sum, "{range}");
        }
        let seconds = part.iter().map(|it| it["seconds"].as_f64().unwrap());
        assert_within(totals[0]["seconds"].as_f64().unwrap(), seconds.sum(), 1e-6);
    }
    let top = replay("--totals --top 1 --sort page-faults", &file);
    assert_eq!(rows(&top[0]).len(), 1);
    if can_count_own_tasks() {
        assert_within(counted(&top, "page-faults", |_| true), 20_060.0, 1.0);
    }
}

#[test]
fn a_time_of_day_is_local_and_a_range_with_no_tick_names_the_recordings_own() {
    let folder = tempfile::tempdir().unwrap();
    let file = recorded(&folder);
    let all = replay("", &file);
    let zone = jiff::tz::TimeZone::fixed(jiff::tz::offset(5));
    let local = time(&all[5]).to_zoned(zone).time();
    let mut from = typed(&format!("replay --format json -n 1 --from {local}"));
    let first = &ticks(from.arg(&file).env("TZ", "XXX-5"))[0];
    assert!((time(&all[5])..=time(&all[6])).contains(&time(first)));

    let output = typed("replay -b --from +1h")
        .arg(&file)
        .env("TZ", "UTC")
        .output();
    let output = output.unwrap();
    let day = time(&all[0]).strftime("%F").to_string();
    assert!(error_output(&output).contains(&day), "{output:?}");
    assert_eq!(output.status.code(), Some(2));
}

#[test]
fn a_compressed_recording_keeps_every_tick_after_a_kill_and_says_so() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("r.gz");
    let mut recorder = Running(typed("record -d 10ms -o").arg(&file).spawn().unwrap());
    while ticks_in(&zcat(&file).stdout) < 5 {
        assert!(recorder.0.try_wait().unwrap().is_none());
        sleep(Duration::from_millis(10));
    }
    drop(recorder);
    let output = typed("replay --format json").arg(&file).output().unwrap();
    assert_eq!(parse(&output).len(), ticks_in(&zcat(&file).stdout));
    assert!(error_output(&output).contains("0.01 s"), "{output:?}");
}

#[test]
fn a_compressed_recording_is_whole_after_a_full_disk() {
    require!(can_unshare(), "a mount namespace");
    let folder = tempfile::tempdir().unwrap();
    let script = r#"mkdir disk && mount -t tmpfs -o size=32k none disk &&
        "$PMTOP" record -d 10ms -o disk/r.gz || cp disk/r.gz ."#;
    let output = unshared("-m", script)
        .current_dir(&folder)
        .output()
        .unwrap();
    let file = folder.path().join("r.gz");
    let inflated = zcat(&file);
    assert!(inflated.status.success(), "{output:?}");
    let kept = ticks_in(&inflated.stdout);
    let said = format!("keeps {kept} complete ticks");
    assert!(
        kept > 0 && error_output(&output).contains(&said),
        "{output:?}"
    );
    assert_eq!(replay("", &file).len(), kept);
}

#[test]
fn a_limit_on_size_keeps_the_newest_ticks() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("r");
    let started = jiff::Timestamp::now();
    let mut record = typed("record --by cpu -d 10ms -n 250 --max-size 100k -o");
    let output = record.arg(&file).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(fs::metadata(&file).unwrap().len() <= 100_000);
    let kept = replay("", &file);
    let said = format!("{} older", 250 - kept.len());
    assert!(error_output(&output).contains(&said), "{output:?}");
    // No tick is shorter than 10 ms on average, so the last of them ends 2.5 s after the start.
    let last = time(kept.last().unwrap()).duration_since(started);
    assert!(last.as_secs_f64() >= 2.49 && kept.len() < 200);
}
