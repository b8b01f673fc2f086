//! `rss`, `swap`, `read-bytes` and `write-bytes`, under every collector.

use std::{
    fs,
    io::Write,
    path::Path,
    process::{Command, Stdio},
    thread::sleep,
    time::Duration,
};

use crate::support::{
    Running, assert_within, can_count_cpus, can_use_bpf, compile, require,
    ticks::{Json, Stream, counted, rows, ticks, typed},
};

const BYTES: f64 = 4_194_304.0;

/// The flags for each way of watching a process that this user has.
fn ways(pid: u32) -> Vec<String> {
    let mut ways = vec![
        "--collector proc".to_owned(),
        format!("--collector threads -p {pid} --by process"),
    ];
    if can_count_cpus() {
        ways.push("--collector switches".to_owned());
    }
    if can_use_bpf() {
        ways.extend(["".to_owned(), format!("-p {pid} --by process")]);
    }
    ways
}

/// A figure of a process's `status` file, in bytes.
fn status_bytes(pid: u32, key: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find_map(|it| it.strip_prefix(key)).unwrap();
    1024.0
        * line
            .trim_matches([':', '\t', ' ', 'k', 'B'])
            .parse::<f64>()
            .unwrap()
}

/// A process of 50 MB that has gone to sleep.
fn hog(program: &Path) -> Running {
    let hog = Running(Command::new(program).args(["hog", "50"]).spawn().unwrap());
    while status_bytes(hog.pid(), "VmRSS") < 50e6 {
        sleep(Duration::from_millis(10));
    }
    sleep(Duration::from_millis(50));
    hog
}

fn is_on_a_disk(folder: &Path) -> bool {
    let mut dd = Command::new("sh");
    dd.args([
        "-c",
        "dd if=/dev/zero of=probe count=64 2>/dev/null; grep ^write_b /proc/$$/io",
    ]);
    dd.current_dir(folder).output().unwrap().stdout != b"write_bytes: 0\n"
}

#[test]
fn sorting_by_size_finds_a_process_that_sleeps() {
    let hog = hog(&compile("trouble"));
    for way in ways(hog.pid()) {
        let words = format!("--format json -n 1 -d 50ms -e swap --sort rss {way}");
        let ticks = ticks(&mut typed(&words));
        let row = rows(&ticks[0]).iter().find(|it| it["pid"] == hog.pid());
        let values = &row.unwrap_or_else(|| panic!("{way}"))["values"];
        let expected = status_bytes(hog.pid(), "VmRSS");
        assert_within(values["rss"].as_f64().unwrap(), expected, 1.0);
        assert_eq!(values["swap"], status_bytes(hog.pid(), "VmSwap"), "{way}");
    }
}

#[test]
fn a_group_has_the_sizes_of_its_sleepers_also_in_a_replay() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("two-hogs");
    std::os::unix::fs::symlink(compile("trouble"), &program).unwrap();
    let hogs = [hog(&program), hog(&program)];
    let expected: f64 = hogs.iter().map(|it| status_bytes(it.pid(), "VmRSS")).sum();
    let file = folder.path().join("sizes.pmtop");
    let file = file.display();
    ticks(&mut typed(&format!(
        "record -n 1 -d 50ms -e rss --idle -o {file}"
    )));
    for source in ["-n 1 -d 50ms".to_owned(), format!("replay {file}")] {
        let words = format!("{source} --format json --by name --sort rss -e rss -m half=rss/2");
        let ticks = ticks(&mut typed(&words));
        let row = rows(&ticks[0]).iter().find(|it| it["name"] == "two-hogs");
        let row = row.unwrap();
        assert_within(row["values"]["half"].as_f64().unwrap(), expected / 2.0, 1.0);
        assert_eq!(row["notes"]["rss"], Json::Null);
    }
}

#[test]
fn storage_traffic_is_what_a_process_has_written_and_read_back() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    require!(
        is_on_a_disk(folder.path()),
        "a target folder on a disk",
        always_allowed
    );
    let mut command = Command::new(compile("trouble"));
    command.args(["transfer", "file"]).current_dir(&folder);
    let mut worker = Running(
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let pid = worker.pid();
    let mut transfer = || {
        worker.0.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
        std::io::Read::read_exact(worker.0.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    };
    transfer();
    for way in ways(pid) {
        let words = format!("--format json -d 0.1 --idle -e read-bytes,write-bytes {way}");
        let mut stream = Stream::start(&mut typed(&words));
        stream.next();
        transfer();
        let ticks = stream.until_now();
        for event in ["read-bytes", "write-bytes"] {
            assert_within(counted(&ticks, event, |it| it["pid"] == pid), BYTES, 3.0);
        }
    }
    let mut stat = typed(
        "stat --format json -o totals -e write-bytes -- dd if=/dev/zero of=other bs=1M count=4",
    );
    assert!(stat.current_dir(&folder).output().unwrap().status.success());
    let totals: Json =
        serde_json::from_slice(&fs::read(folder.path().join("totals")).unwrap()).unwrap();
    assert_within(
        totals["values"]["write-bytes"].as_f64().unwrap(),
        BYTES,
        3.0,
    );
}
