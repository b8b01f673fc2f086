//! Real programs' hottest functions, beside `perf record` over the same seconds.

use std::{
    collections::BTreeMap,
    fs,
    io::{BufRead, BufReader},
    net::{TcpListener, TcpStream},
    path::Path,
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use crate::support::{
    Running, can_count_kernel_mode, has_program, is_root, require,
    ticks::{rows, ticks, typed},
};

/// Samples of the clock by function. Code without a name has the empty one.
type Samples = BTreeMap<String, f64>;

fn can_compare(program: &str) -> bool {
    is_root() && can_count_kernel_mode() && has_program("perf") && has_program(program)
}

fn workload(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/workloads")
        .join(name)
}

fn samples_of_perf(data: &Path) -> Samples {
    let mut script = Command::new("perf");
    script
        .args(["script", "--no-demangle", "-F", "ip,sym", "-i"])
        .arg(data);
    let mut samples = Samples::new();
    for line in String::from_utf8(script.output().unwrap().stdout)
        .unwrap()
        .lines()
    {
        let (_address, symbol) = line.trim().split_once(' ').unwrap();
        let name = if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
            format!("{rust:#}")
        } else if let Ok(cpp) = cpp_demangle::Symbol::new(symbol)
            && symbol.starts_with("_Z")
        {
            let options = cpp_demangle::DemangleOptions::new()
                .no_params()
                .no_return_type();
            cpp.demangle_with_options(&options).unwrap()
        } else if symbol == "[unknown]" || symbol.ends_with("@plt") {
            String::new()
        } else {
            symbol.split('@').next().unwrap().to_owned()
        };
        *samples.entry(name).or_default() += 1.0;
    }
    samples
}

/// Asserts that the ten hottest functions of each tool have the same share in the other's samples,
/// within five standard errors. Gives pmtop's samples.
#[track_caller]
fn assert_agrees_with_perf(pid: u32) -> Samples {
    let folder = tempfile::tempdir().unwrap();
    let data = folder.path().join("perf.data");
    // perf runs pmtop, and samples the other process for as long.
    let pmtop = typed(&format!(
        "--format json --by function -e cpu-clock -d 3 -n 1 -p {pid}"
    ));
    let mut record = Command::new("perf");
    record.args("record -q -N --no-bpf-event -B -e cpu-clock -F 1009 -p".split(' '));
    record.arg(pid.to_string()).arg("-o").arg(&data).arg("--");
    record.arg(pmtop.get_program()).args(pmtop.get_args());
    record.env("XDG_CONFIG_HOME", folder.path());
    let mut ours = Samples::new();
    for row in rows(&ticks(&mut record)[0]) {
        let name = row["function"].as_str().unwrap_or_default();
        *ours.entry(name.to_owned()).or_default() +=
            row["samples"]["cpu-clock"].as_f64().unwrap_or(0.0);
    }
    let theirs = samples_of_perf(&data);
    let all = [&ours, &theirs].map(|it| it.values().sum::<f64>());
    assert!(all[0] > 100.0, "{all:?}");
    for samples in [&ours, &theirs] {
        let mut hottest = Vec::from_iter(samples.iter().filter(|(name, _)| !name.is_empty()));
        hottest.sort_by(|a, b| b.1.total_cmp(a.1));
        for (name, _) in &hottest[..10] {
            let [a, b] = [&ours, &theirs].map(|it| it.get(*name).copied().unwrap_or(0.0));
            let share = (a + b) / (all[0] + all[1]);
            let error = (share * (1.0 - share) * (1.0 / all[0] + 1.0 / all[1])).sqrt();
            let difference = (a / all[0] - b / all[1]).abs();
            assert!(
                difference <= 5.0 * error,
                "{name}: {a} and {b} of {all:?}\npmtop: {ours:?}\nperf: {theirs:?}"
            );
        }
    }
    ours
}

#[test]
fn redis_under_its_benchmark_agrees_with_perf() {
    require!(
        can_compare("redis-benchmark") && has_program("redis-server"),
        "root, perf and redis"
    );
    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let spawn = |program: &str, words: String| {
        let mut command = Command::new(program);
        Running(
            command
                .args(words.split(' '))
                .stdout(Stdio::null())
                .spawn()
                .unwrap(),
        )
    };
    let port = address.port();
    let server = spawn(
        "redis-server",
        format!("--bind 127.0.0.1 --port {port} --save  --dir /"),
    );
    for _ in (0..1000).take_while(|_| TcpStream::connect(address).is_err()) {
        thread::sleep(Duration::from_millis(10));
    }
    let _client = spawn(
        "redis-benchmark",
        format!("-h 127.0.0.1 -p {port} -q -P 32 -r 1000 -n 2000000000 -t set"),
    );
    let samples = assert_agrees_with_perf(server.pid());
    // Each takes so little of the time that a short run can miss it.
    let own = [
        "processCommand",
        "processMultibulkBuffer",
        "dictFind",
        "call",
    ];
    assert!(
        own.iter().any(|it| samples.contains_key(*it)),
        "{samples:?}"
    );
}

#[test]
fn a_rust_program_agrees_with_perf() {
    require!(can_compare("rustc"), "root, perf and rustc");
    let folder = tempfile::tempdir().unwrap();
    let mut rustc = Command::new("rustc");
    rustc
        .args(["-Copt-level=1", "--edition=2021", "--out-dir"])
        .arg(folder.path());
    assert!(rustc.arg(workload("words.rs")).status().unwrap().success());
    let running = Running(Command::new(folder.path().join("words")).spawn().unwrap());
    assert!(assert_agrees_with_perf(running.pid()).contains_key("core::fmt::write"));
}

#[test]
fn node_with_a_map_file_agrees_with_perf() {
    require!(can_compare("node"), "root, perf and node");
    let folder = tempfile::tempdir().unwrap();
    let mut node = Command::new("node");
    node.arg("--perf-basic-prof").arg(workload("sums.js"));
    let mut running = Running(
        node.current_dir(&folder)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    BufReader::new(running.0.stdout.take().unwrap())
        .lines()
        .next();
    let samples = assert_agrees_with_perf(running.pid());
    fs::remove_file(format!("/tmp/perf-{}.map", running.pid())).unwrap();
    assert!(samples.keys().any(|name| name.contains("*fibonacci ")));
}
