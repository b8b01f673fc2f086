//! Who a process is: its command line, label and parents, in every output.

use std::{fs, process::Command};

use rustix::process::Signal;
use serde_json::{Value as Json, json};
use tempfile::TempDir;

use crate::support::{
    Running, can_count_cpus, can_use_bpf,
    pty::Pty,
    require,
    ticks::{rows, signal, ticks, typed},
};

/// A shell that works a little in every tick, through a script whose name no other test has.
struct Service {
    process: Running,
    label: String,
    path: String,
    folder: TempDir,
}

impl Service {
    fn start(name: &str, arguments: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let script = format!("{name}{}.sh", std::process::id() % 1000);
        let path = folder.path().join(&script).to_str().unwrap().to_owned();
        fs::write(&path, "while sleep 0.03; do :; done\n").unwrap();
        let child = Command::new("sh").arg(&path).args(arguments).spawn();
        Self {
            process: Running(child.unwrap()),
            label: format!("sh {script}"),
            path,
            folder,
        }
    }

    /// Its row in the last tick that has one.
    fn row<'a>(&self, ticks: &'a [Json]) -> &'a Json {
        let mut all = ticks.iter().flat_map(rows);
        let found = all.rfind(|row| row["pid"] == self.process.pid());
        found.unwrap_or_else(|| panic!("no {} in {ticks:?}", self.label))
    }
}

const THREE_TICKS: &str = "--format json -n 3 -d 0.3 -e faults";

#[test]
fn every_collector_knows_a_command_line_label_and_parent() {
    let service = Service::start("every", &["--queue", "", "a b\x1b[2J"]);
    let pid = service.process.pid();
    let mut ways = vec![
        "--collector proc --idle".to_owned(),
        format!("--collector threads -p {pid}"),
    ];
    if can_count_cpus() {
        ways.push("--collector switches".to_owned());
    }
    if can_use_bpf() {
        ways.extend([
            "--collector bpf".to_owned(),
            format!("--collector bpf -p {pid}"),
        ]);
    }
    for way in ways {
        let ticks = ticks(&mut typed(&format!("{THREE_TICKS} {way}")));
        let row = service.row(&ticks);
        let command = json!(["sh", service.path, "--queue", "", "a b\x1b[2J"]);
        assert_eq!(row["command"], command, "{way}");
        assert_eq!(row["label"], service.label, "{way}");
        assert_eq!(row["ppid"], std::process::id(), "{way}");
    }
}

#[test]
fn match_searches_command_lines_and_filter_does_not() {
    let service = Service::start("match", &["Needle-In-Arguments"]);
    let has_row = |flag: &str| {
        let words = format!("{THREE_TICKS} --idle {flag} needle-in-arg");
        let ticks = ticks(&mut typed(&words));
        let mut all = ticks.iter().flat_map(rows);
        all.any(|row| row["pid"] == service.process.pid())
    };
    assert!(has_row("--match") && !has_row("--filter"));
}

#[test]
fn a_label_groups_and_can_be_followed() {
    let twins = [(); 2].map(|()| Service::start("twin", &[]));
    let other = Service::start("other", &[]);
    let label = &twins[0].label;
    let grouped = ticks(&mut typed(&format!("{THREE_TICKS} --idle --by label")));
    let row = rows(&grouped[2]).iter().find(|row| row["label"] == *label);
    // A child that has yet to reach its exec has the label too.
    assert!(row.unwrap()["processes"].as_u64() >= Some(2), "{row:?}");

    let followed = ticks(typed(THREE_TICKS).args(["--follow", label]));
    for twin in &twins {
        assert_eq!(twin.row(&followed)["label"], *label);
    }
    let mut all = followed.iter().flat_map(rows);
    assert!(all.all(|row| row["pid"] != other.process.pid()));
}

#[test]
fn a_recording_has_labels_and_only_on_request_command_lines() {
    let service = Service::start("stored", &["--password=swordfish"]);
    for (flag, is_stored) in [("--idle", false), ("--command-lines", true)] {
        let pid = service.process.pid();
        let words = format!("record -f -o r -n 2 -d 0.2 -e faults -p {pid} {flag}");
        ticks(typed(&words).current_dir(&service.folder));
        let stored = fs::read_to_string(service.folder.path().join("r")).unwrap();
        assert_eq!(stored.contains("swordfish"), is_stored);
        let replayed = ticks(typed("replay r --format json").current_dir(&service.folder));
        let row = service.row(&replayed);
        assert_eq!(row["label"], service.label);
        assert_eq!(row["command"].is_array(), is_stored);
    }
}

#[test]
fn two_scripts_can_be_told_apart_at_80_columns() {
    require!(can_count_cpus(), "perf events on CPUs");
    let services = ["pay", "mail"].map(|name| Service::start(name, &["--in-this-test"]));
    let mut pty = Pty::spawn(&mut typed("-d 0.3"), 80, 24);
    pty.see("q quit").press("/in-this-test\r");
    pty.see(&services[0].label).see(&services[1].label);
}

#[test]
fn details_and_json_say_how_a_process_may_run() {
    let service = Service::start("nice", &["--queue", "high"]);
    let pid = service.process.pid().to_string();
    let run = |words: &[&str]| Command::new(words[0]).args(&words[1..]).arg(&pid).output();
    run(&["renice", "-n", "19", "-p"]).unwrap();
    run(&["taskset", "-cp", "0"]).unwrap();
    signal(&service.process, Signal::STOP);
    let words = format!("-p {pid} -d 0.2 -e cpu-percent,major-faults --filter {pid}");
    let mut pty = Pty::spawn(&mut typed(&words), 120, 40);
    pty.see("1 row").press("\r");
    pty.see(&format!("sh {} --queue high", service.path))
        .see(&format!(" {} ‹ ", std::process::id()))
        .see("stopped (T) · nice 19 · may run on CPUs 0")
        .see("all zero majflt/s");
    let ticks = ticks(&mut typed(&format!("{THREE_TICKS} -p {pid}")));
    assert_eq!(service.row(&ticks)["state"], "T");
}

#[test]
fn a_tree_puts_a_process_under_its_ancestors() {
    let service = Service::start("tree", &[]);
    let words = format!(
        "-b -n 2 -d 0.3 -e faults --tree --idle --filter {}",
        service.process.pid()
    );
    let table = String::from_utf8(typed(&words).output().unwrap().stdout).unwrap();
    let lines: Vec<_> = table.lines().collect();
    let at = lines
        .iter()
        .rposition(|line| line.contains(&format!("└ {}", service.label)));
    let above = lines[at.expect(&table) - 1].split_whitespace().next();
    assert_eq!(above, Some(&*std::process::id().to_string()), "{table}");
    let refused = typed("--tree --by thread").output().unwrap();
    assert_eq!(refused.status.code(), Some(2));
}

#[test]
fn a_launched_command_has_its_own_command_line_and_then_that_of_its_exec() {
    let folder = tempfile::tempdir().unwrap();
    let rounds = "for i in 1 2 3 4 5 6 7 8 9 10; do sleep 0.06; done";
    fs::write(
        folder.path().join("a.sh"),
        format!("{rounds}; exec sh b.sh"),
    )
    .unwrap();
    fs::write(folder.path().join("b.sh"), [rounds; 3].join("; ")).unwrap();
    for collector in ["auto", "threads"] {
        let words = format!("--format json -d 0.1 -e faults --collector {collector} -- sh a.sh");
        let ticks = ticks(typed(&words).current_dir(&folder));
        let pid = rows(&ticks[0])
            .iter()
            .filter_map(|row| row["pid"].as_u64())
            .min();
        let own = ticks
            .iter()
            .flat_map(rows)
            .filter(|row| row["pid"].as_u64() == pid);
        let mut commands =
            Vec::from_iter(own.map(|row| &row["command"]).filter(|it| !it.is_null()));
        commands.dedup();
        assert_eq!(
            commands,
            [&json!(["sh", "a.sh"]), &json!(["sh", "b.sh"])],
            "{collector}"
        );
    }
}

#[test]
fn a_process_that_execs_under_its_name_and_then_sleeps_gets_its_new_command_line() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("new.sh"), "sleep 1.5; :").unwrap();
    // Of two execs some ticks apart, at least one falls between two reads.
    for rounds in [14, 18] {
        let script = format!("for i in $(seq {rounds}); do sleep 0.05; done; exec sh new.sh");
        fs::write(folder.path().join("old.sh"), script).unwrap();
        for collector in ["auto", "threads"] {
            let flags = format!("--format json -d 0.07 -e faults --idle --collector {collector}");
            let ticks = ticks(typed(&format!("{flags} -- sh old.sh")).current_dir(&folder));
            let is_new = |row: &&Json| row["command"] == json!(["sh", "new.sh"]);
            let renamed = ticks.iter().flat_map(rows).filter(is_new).count();
            assert!(renamed > 3, "{collector}: {ticks:?}");
        }
    }
}
