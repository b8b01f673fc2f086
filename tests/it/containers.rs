//! Names and cgroups, and what containers and hardened services do to `/proc` and the clocks.

use std::{
    fs,
    path::Path,
    process::{self, Command},
    thread::sleep,
    time::Duration,
};

use crate::support::{
    Running, assert_within, can_count_cpus,
    cgroup::Cgroup,
    compile, is_root, load, load_named,
    namespace::{can_unshare, unshared},
    require,
    ticks::{Json, Stream, counted, error_output, parse, rows, ticks, typed},
};

/// Runs pmtop as nobody, by a path that needs no right to its folders.
const AS_NOBODY: &str = r#"exec 9<"$PMTOP"; nobody() {
    XDG_CONFIG_HOME=/nonexistent setpriv --reuid 65534 --regid 65534 --clear-groups $CAPS /proc/self/fd/9 "$@"; }"#;

fn names(ticks: &[Json]) -> Vec<&str> {
    ticks
        .iter()
        .flat_map(rows)
        .filter_map(|row| row["name"].as_str())
        .collect()
}

fn new_cgroup(name: &str) -> Option<Cgroup> {
    Cgroup::beneath_own(&format!("pmtop-{name}-{}", process::id()))
}

#[test]
fn programs_whose_names_differ_past_the_kernels_limit_are_told_apart() {
    let folder = tempfile::tempdir().unwrap();
    let [prod, _stage] = ["service-metrics-prod", "service-metrics-stage"].map(|name| {
        let mut command = load_named(&folder, name);
        Running(
            command
                .args(["faults-per-s", "2000", "60"])
                .spawn()
                .unwrap(),
        )
    });
    for flag in ["--follow", "--filter"] {
        let words = format!("--format json -n 2 -d 0.3 --by process {flag} service-metrics-prod");
        let ticks = ticks(&mut typed(&words));
        let pids: Vec<_> = rows(&ticks[1]).iter().map(|row| &row["pid"]).collect();
        assert_eq!(pids, [prod.pid()], "{flag}");
    }
    let by_name = "--format json -n 2 -d 0.3 --by name --filter service-metrics-prod";
    assert_eq!(names(&ticks(&mut typed(by_name))[1..]), ["service-metrics"]);
}

#[test]
fn a_proc_that_hides_processes_is_named_by_the_table_and_the_doctor() {
    require!(is_root() && can_unshare(), "root and namespaces");
    let load = Running::load(&["faults-per-s", "2000", "60"]);
    let run = |capabilities: &str, words: &str| {
        let script = format!("mount -t proc -o hidepid=2 proc /proc; {AS_NOBODY}; nobody {words}");
        unshared("-m", &script)
            .env("CAPS", capabilities)
            .output()
            .unwrap()
    };
    let table = "--format json -n 1 -d 0.3";
    for words in [table, "doctor", &format!("{table} -p {}", load.pid())] {
        let output = run("", words);
        let said = error_output(&output) + &String::from_utf8_lossy(&output.stdout);
        assert!(said.contains("hidepid"), "{words}: {said}");
    }
    let ticks = parse(&run("--inh-caps +perfmon --ambient-caps +perfmon", table));
    let row = rows(&ticks[0]).iter().find(|row| row["pid"] == load.pid());
    assert_eq!(row.unwrap()["name"], "(hidden)");
}

#[test]
fn a_command_that_proc_comes_to_hide_does_not_pass_for_idle() {
    require!(is_root() && can_unshare(), "root and namespaces");
    let script = format!(
        r#"mount -t proc -o hidepid=2 proc /proc; {AS_NOBODY}; exec 7<"$REFUSE" 8<"$LIVES"
        CAPS="/proc/self/fd/7 13"; nobody --format json -d 0.5 -e faults -- /proc/self/fd/8 undumpable"#
    );
    let mut command = unshared("-m", &script);
    command
        .env("REFUSE", compile("refuse"))
        .env("LIVES", compile("lives"));
    let output = command.output().unwrap();
    let total = &parse(&output)[2]["total"];
    assert!(total["busy_seconds"].as_f64() > Some(0.0), "{total}");
    assert_eq!(total["notes"]["faults"][0], "not-counted");
    assert!(error_output(&output).contains("hidepid"));
}

#[test]
fn a_proc_that_lacks_or_rewrites_the_cpus_times_is_named() {
    require!(is_root() && can_unshare(), "root and namespaces");
    for (mount, words) in [
        ("mount -t proc -o subset=pid proc /proc", "subset=pid"),
        ("mount --bind /proc/stat /proc/stat", "lxcfs"),
    ] {
        let script = format!("{mount}; $PMTOP --format json -n 1 -d 0.05 --by cpu");
        let said = error_output(&unshared("-m", &script).output().unwrap());
        assert!(said.contains(words), "{said}");
    }
}

#[test]
fn tasks_have_their_rows_in_a_time_namespace() {
    require!(can_count_cpus() && can_unshare(), "root and namespaces");
    require!(
        Path::new("/proc/self/ns/time").exists(),
        "time namespaces",
        always_allowed
    );
    let load = Running::load(&["faults-per-s", "2000", "60"]);
    for offset in ["-5", "100000"] {
        let flags = format!("-Tf --monotonic={offset} --boottime={offset}");
        let ticks = ticks(&mut unshared(
            &flags,
            "$PMTOP --format json -n 2 -d 0.5 -e faults",
        ));
        let seconds = ticks[1]["seconds"].as_f64().unwrap();
        let faults = counted(&ticks[1..], "faults", |row| row["pid"] == load.pid());
        assert_within(faults / seconds, 2000.0, 25.0);
    }
}

#[test]
fn jobs_whose_cgroups_are_removed_within_the_tick_are_counted() {
    let jobs = new_cgroup("jobs");
    require!(
        can_count_cpus() && jobs.is_some(),
        "root and cgroups of version 2"
    );
    let jobs = jobs.unwrap();
    let words = format!(
        "--format json -d 1 -e faults --by cgroup --cgroup {}",
        jobs.path
    );
    let mut stream = Stream::start(&mut typed(&words));
    stream.next();
    // More than the BPF collector has room for between two drains.
    for number in 4..400 {
        drop(jobs.child(&number.to_string()));
        sleep(Duration::from_millis(1));
    }
    for number in 0..4 {
        let job = jobs.child(&number.to_string());
        let mut shell = Command::new("sh");
        shell.args([
            "-c",
            r#"echo $$ > "$1/cgroup.procs"; exec "$0" faults 5000"#,
        ]);
        assert!(
            shell
                .arg(load())
                .arg(&job.folder)
                .status()
                .unwrap()
                .success()
        );
    }
    let ticks = stream.until_now();
    assert_within(counted(&ticks, "faults", |_| true), 20_000.0, 3.0);
    let last = format!("{}/3", jobs.path);
    assert_within(
        counted(&ticks, "faults", |row| row["cgroup"] == *last),
        5000.0,
        3.0,
    );
}

#[test]
fn a_cgroup_can_be_chosen_by_the_name_that_the_table_shows() {
    let top = new_cgroup("units");
    require!(top.is_some(), "root and cgroups of version 2");
    let unit = format!("pmtop-{}.service", process::id());
    let cgroup = top.as_ref().unwrap().child(&unit);
    let load = Running::load(&["faults-per-s", "2000", "60"]);
    cgroup.add(load.pid());
    let ticks = ticks(&mut typed(&format!(
        "--format json -n 1 -d 0.3 --by cgroup --cgroup {unit}"
    )));
    assert_eq!(names(&ticks), [&unit]);
}

#[test]
fn in_a_cgroup_namespace_outer_cgroups_stay_apart_and_the_remedy_is_given() {
    let top = new_cgroup("namespace");
    require!(
        top.is_some() && can_unshare(),
        "root and cgroups of version 2"
    );
    let cgroups = ["a", "b", "own"].map(|name| top.as_ref().unwrap().child(name));
    let _loads = [0, 1].map(|index| {
        let load = Running::load(&["faults-per-s", "2000", "60"]);
        cgroups[index].add(load.pid());
        load
    });
    let script = format!(
        "echo $$ > {}/cgroup.procs; unshare -C $PMTOP --format json -n 1 -d 0.3 --depth 1",
        cgroups[2].folder.display()
    );
    let output = unshared("-m", &script).output().unwrap();
    assert!(
        error_output(&output).contains("--cgroupns=host"),
        "{output:?}"
    );
    let ticks = parse(&output);
    for path in ["/../a", "/../b"] {
        assert!(
            rows(&ticks[0]).iter().any(|row| row["cgroup"] == path),
            "{}",
            ticks[0]
        );
    }
}

#[test]
fn cgroups_whose_names_look_alike_have_series_of_their_own() {
    use std::{ffi::OsStr, os::unix::ffi::OsStrExt};
    let top = new_cgroup("alike");
    require!(top.is_some(), "root and cgroups of version 2");
    let top = top.unwrap();
    let names: [&[u8]; 4] = [b"a\x1b", br"a\x1b", b"a\xfe", b"a\xff"];
    let _loads = names.map(|name| {
        let folder = top.folder.join(OsStr::from_bytes(name));
        fs::create_dir(&folder).unwrap();
        let cgroup = Cgroup {
            folder,
            path: String::new(),
        };
        let load = Running::load(&["faults-per-s", "2000", "60"]);
        cgroup.add(load.pid());
        (load, cgroup)
    });
    let flags = format!("-d 0.2 -e faults --by cgroup --cgroup {}", top.path);
    let (_server, address) = crate::support::http::serve(&flags);
    let mut labels = std::collections::BTreeSet::new();
    for _ in 0..100 {
        let (_, page) = crate::support::http::ask(address, "GET /metrics").unwrap();
        let series = page
            .lines()
            .filter(|line| line.starts_with("pmtop_page_faults_total{"));
        labels = series
            .map(|line| line.rsplit_once(' ').unwrap().0.to_owned())
            .collect();
        if labels.len() == names.len() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    panic!("{labels:?}");
}
