//! `pmtop serve`, scraped by hand and by Prometheus, all on loopback.

use std::{
    fs,
    io::Write,
    net::{TcpListener, TcpStream},
    process::{Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use crate::support::{
    cgroup::Cgroup,
    http::{ask, serve},
    ticks::*,
    *,
};

fn is_installed(program: &str) -> bool {
    Command::new(program).arg("--version").output().is_ok()
}

#[test]
fn slow_clients_hold_up_nobody() {
    let (_server, address) = serve("-d 0.1");
    assert!(address.ip().is_loopback());
    let stall = |_| {
        let mut stream = TcpStream::connect(address).unwrap();
        stream.write_all(b"GET /metrics HTTP/1.1\r\nHost").unwrap();
        stream
    };
    let _stalled: Vec<_> = (0..100).map(stall).collect();
    let (status, page) = ask(address, "GET /metrics").unwrap();
    assert!(
        status == 200 && page.contains("pmtop_busy_seconds_total{cpu="),
        "{page}"
    );
    assert_eq!(ask(address, "GET /other").unwrap().0, 404);
    assert_eq!(ask(address, "POST /metrics").unwrap().0, 405);
}

#[test]
fn unbounded_series_are_refused() {
    let output = typed("serve --listen 0 --by process").output().unwrap();
    assert!(output.status.code() == Some(2) && error_output(&output).contains("without bound"));
}

#[test]
fn a_taken_port_is_refused() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let output = typed(&format!("serve --listen {}", taken.local_addr().unwrap()))
        .output()
        .unwrap();
    assert!(output.status.code() == Some(1) && error_output(&output).contains("in use"));
}

#[test]
fn promtool_accepts_the_page() {
    require!(is_installed("promtool"), "promtool");
    for flags in [
        "",
        "--by socket -e task-clock,faults:u -m x=cs/2",
        "--by cgroup --view kernel",
    ] {
        let (_server, address) = serve(&format!("-d 0.1 {flags}"));
        let (_, page) = ask(address, "GET /metrics").unwrap();
        let mut check = assert_cmd::Command::new("promtool");
        check
            .args(["check", "metrics"])
            .write_stdin(page)
            .assert()
            .success();
    }
}

/// The workload gets a cgroup of its own, since the machine's other faults are not known.
#[test]
fn prometheus_finds_a_known_rate() {
    require!(
        is_installed("prometheus") && can_count_cpus(),
        "prometheus and CPU-wide counters"
    );
    let name = format!("pmtop-test-{}", std::process::id());
    let cgroup = Cgroup::beneath_own(&name);
    let load = Running::load(&["faults-per-s", "20000", "120"]);
    let joined = cgroup.as_ref().is_some_and(|it| {
        fs::write(it.folder.join("cgroup.procs"), load.pid().to_string()).is_ok()
    });
    require!(joined, "a cgroup of its own");
    let (_server, address) = serve("-d 50ms --by cgroup -e page-faults");

    let folder = tempfile::tempdir().unwrap();
    let job = format!(
        "{{job_name: pmtop, scrape_interval: 1s, static_configs: [{{targets: ['{address}']}}]}}"
    );
    fs::write(
        folder.path().join("prometheus.yml"),
        format!("scrape_configs: [{job}]"),
    )
    .unwrap();
    let api = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let mut prometheus = Command::new("prometheus");
    prometheus.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
    prometheus
        .arg(format!("--web.listen-address={api}"))
        .stderr(Stdio::null());
    let _prometheus = Running(prometheus.current_dir(&folder).spawn().unwrap());

    let series = format!("pmtop_page_faults_total%7Bcgroup=~%22.*{name}%22%7D");
    let query = format!("rate({series}%5B10s%5D)+and+count_over_time({series}%5B1m%5D)%3E11");
    let start = Instant::now();
    let rate: f64 = loop {
        assert!(
            start.elapsed() < Duration::from_secs(100),
            "Prometheus has no series"
        );
        sleep(Duration::from_millis(500));
        let answer = ask(api, &format!("GET /api/v1/query?query={query}")).ok();
        let answer = answer.and_then(|(_, body)| serde_json::from_str::<Json>(&body).ok());
        if let Some(rate) = answer.unwrap_or_default()["data"]["result"][0]["value"][1].as_str() {
            break rate.parse().unwrap();
        }
    };
    assert_within(rate, 20_000.0, 3.0);
}
