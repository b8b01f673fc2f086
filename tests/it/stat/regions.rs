//! `--region`, over programs marked in C, C++ and Rust.

use std::{env, io::Seek, os::fd::AsRawFd, sync::OnceLock, thread};

use pmtop::region;

use super::*;
use crate::support::{
    assert_within, can_count_own_tasks, compile, require, work::touch_new_pages as fault,
};

const WATCHED: &str = "mem:0x10000000/4:w";

fn marked() -> &'static Path {
    static MARKED: OnceLock<PathBuf> = OnceLock::new();
    MARKED.get_or_init(|| compile("marked"))
}

/// Runs the calling test again under pmtop, where it does `work` and ends.
fn in_rust(work: fn()) -> Json {
    if env::var_os("PMTOP_REGIONS").is_some() {
        fault(1);
        work();
        std::process::exit(0);
    }
    let test = format!("--exact {}", thread::current().name().unwrap());
    report(
        &mut stat(
            "--region -e page-faults",
            env::current_exe().unwrap(),
            &test,
        ),
        0,
    )
}

fn in_c(events: &str, arguments: &str, status: i32) -> Json {
    report(
        &mut stat(&format!("--region -e {events}"), marked(), arguments),
        status,
    )
}

#[track_caller]
fn named<'a>(report: &'a Json, name: &str) -> &'a Json {
    let mut regions = report["regions"].as_array().unwrap().iter();
    let region = regions.find(|region| region["name"] == name);
    region.unwrap_or_else(|| panic!("no region {name} in {report}"))
}

#[track_caller]
fn assert_faults(report: &Json, name: &str, calls: u64, faults: f64) {
    assert_eq!(named(report, name)["calls"], calls);
    assert_within(value(named(report, name), "page-faults"), faults, 1.0);
}

#[test]
fn four_threads_report_the_faults_inside_their_regions() {
    let rust = in_rust(|| {
        let work = || {
            for _ in 0..5 {
                fault(4000);
                region::start();
                fault(1000);
                region::stop();
            }
        };
        thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(work))));
    });
    for report in [rust, in_c("page-faults", "threads", 0)] {
        assert_faults(&report, "default", 20, 20_000.0);
        assert_within(value(&report, "page-faults"), 20_000.0, 1.0);
    }
}

#[test]
fn regions_nest_overlap_recurse_and_survive_imbalance() {
    fn inside(name: &str, faults: usize, then: impl FnOnce()) {
        let _region = region::enter(name);
        fault(faults);
        then();
    }
    fn recurse(depth: u32) {
        inside("recursive", 1000, || {
            if depth > 1 {
                recurse(depth - 1)
            }
        });
    }
    let rust = in_rust(|| {
        inside("outer", 1000, || inside("inner", 2000, || ()));
        inside("left", 1000, || {
            region::start_named("right");
            fault(2000);
        });
        fault(4000);
        region::stop_named("right");
        recurse(5);
        region::stop_named("stray");
        for _ in 0..100 {
            region::start_named("leaky");
            fault(10);
            inside("leaky", 50, || ());
        }
    });
    for report in [rust, in_c("page-faults", "shapes", 0)] {
        assert_eq!(report["regions"][0]["name"], "outer");
        assert_faults(&report, "outer", 1, 3000.0);
        assert_faults(&report, "inner", 1, 2000.0);
        assert_faults(&report, "left", 1, 3000.0);
        assert_faults(&report, "right", 1, 6000.0);
        assert_faults(&report, "recursive", 5, 5000.0);
        assert_faults(&report, "leaky", 100, 5000.0);
        assert_eq!(named(&report, "leaky")["unfinished"], 100);
        assert_eq!(named(&report, "stray")["stray_stops"], 1);
        assert_eq!(
            notes(named(&report, "stray"), "page-faults"),
            ["not-counted"]
        );
        assert_within(value(&report, "page-faults"), 20_000.0, 1.0);
    }
}

#[test]
#[allow(unsafe_code)]
fn a_forked_rust_child_counts_itself_and_not_its_parent() {
    let report = in_rust(|| {
        let parent = region::enter("parent");
        // SAFETY: the harness's other thread is only waiting, and the child ends in `_exit`.
        unsafe {
            if libc::fork() == 0 {
                fault(1);
                region::start();
                fault(3000);
                region::stop();
                libc::_exit(0);
            }
            libc::wait(std::ptr::null_mut());
        }
        drop(parent);
    });
    assert_faults(&report, "default", 1, 3000.0);
    assert!(value(named(&report, "parent"), "page-faults") < 100.0);
}

#[test]
#[allow(unsafe_code)]
fn a_file_that_takes_a_counters_number_is_left_alone() {
    require!(can_count_own_tasks(), "perf events");
    let in_rust = in_rust(|| {
        region::start();
        region::stop();
        let mut file = fs::File::open("/proc/self/exe").unwrap();
        for number in 3..20 {
            // SAFETY: the process uses none of these again, and ends without closing them.
            unsafe { libc::dup2(file.as_raw_fd(), number) };
        }
        region::start();
        region::stop();
        assert_eq!(file.stream_position().unwrap(), 0);
    });
    for report in [in_rust, in_c("page-faults,cpu-percent", "closes", 0)] {
        // An ordinary user's markers also read the kernel's accounting.
        for name in report["values"].as_object().unwrap().keys() {
            let notes = notes(&report, name);
            assert!(
                matches!(notes[..], ["not-counted" | "from-proc"]),
                "{report}"
            );
        }
        assert!(
            report["warnings"][0]
                .to_string()
                .contains("closed the desc")
        );
    }
}

#[test]
fn writes_to_a_watched_variable_are_exact_also_after_fork() {
    let has_breakpoints = Path::new("/sys/bus/event_source/devices/breakpoint").exists();
    require!(can_count_own_tasks() && has_breakpoints, "breakpoints");
    for arguments in ["watched", "forked"] {
        let report = in_c(WATCHED, arguments, 0);
        assert_eq!(named(&report, "default")["calls"], 4);
        assert_eq!(named(&report, "default")["values"][WATCHED], 4000);
    }
}

#[test]
fn an_exit_or_a_crash_inside_a_region_keeps_the_finished_ones() {
    for (arguments, status) in [("exits", 43), ("crashes", 137)] {
        let report = in_c("page-faults", arguments, status);
        assert_faults(&report, "done", 1, 100.0);
        assert_within(value(&report, "page-faults"), 100.0, 1.0);
        assert_eq!(named(&report, "open")["unfinished"], 1);
        assert_eq!(named(&report, "open")["values"]["page-faults"], Json::Null);
        assert!(
            report["warnings"]
                .to_string()
                .contains("region open: 1 unfinished")
        );
    }
}

#[test]
fn metrics_are_per_region_and_know_its_calls() {
    let report = in_c("cpu-percent -m each=page-faults/calls -r 2", "calls 500", 0);
    let region = named(&report, "default");
    assert_within(value(region, "each"), 10.0, 1.0);
    assert!(
        (0.0..101.0).contains(&value(region, "cpu-percent")),
        "{region}"
    );
    assert_eq!(
        (&region["calls"], &region["runs"]),
        (&500.into(), &2.into())
    );
}

#[test]
fn threads_that_end_give_their_descriptors_back() {
    assert_faults(&in_c("page-faults", "churn 200", 0), "once", 200, 200.0);
}

#[test]
fn names_stay_text_and_too_many_are_said_to_be() {
    let report = in_c("page-faults", "names 300", 0);
    assert_eq!(report["regions"].as_array().unwrap().len(), 256);
    assert_eq!(report["regions"][7]["name"], "=\x1b[2J,\"7");
    assert!(
        report["warnings"]
            .to_string()
            .contains("44 starts were not counted")
    );
    let shown = |format: &str| {
        let mut command = typed(&format!("stat --region -e faults --format {format} --"));
        error_output(&command.arg(marked()).args(["names", "1"]).output().unwrap())
    };
    assert!(shown("table").contains(r#"region =\x1b[2J,"0: 1 call"#));
    let csv = shown("csv");
    let rows: Vec<_> = csv::Reader::from_reader(csv.as_bytes())
        .into_records()
        .map(Result::unwrap)
        .collect();
    assert_eq!(
        [&rows[1][3], &rows[1][4], &rows[1][7], &rows[1][8]],
        ["region", r#"'=\x1b[2J,"0"#, "1", "1"]
    );
}

#[test]
fn markers_work_behind_a_launcher_that_closes_descriptors() {
    require!(has_program("bash"), "bash");
    let mut command = stat("--region -e page-faults", "bash", "-c");
    command.arg(r#"eval "exec ${PMTOP_REGIONS%%:*}</dev/null"; exec "$0" calls 100"#);
    assert_faults(&report(command.arg(marked()), 0), "default", 100, 1000.0);
}

#[test]
fn without_pmtop_or_with_a_stale_variable_markers_do_nothing() {
    let bystander = tempfile::NamedTempFile::new().unwrap();
    for stale in ["", "junk", "1:1:1:1", "-1:0:0:0"] {
        let mut command = Command::new(marked());
        command.arg("shapes").env("PMTOP_REGIONS", stale);
        assert!(
            command
                .stdout(bystander.reopen().unwrap())
                .status()
                .unwrap()
                .success()
        );
    }
    assert_eq!(fs::read(bystander).unwrap(), b"");
    let unmarked = report(&mut stat("--region", "true", ""), 0);
    assert!(
        unmarked["warnings"]
            .to_string()
            .contains("no region was started")
    );
}

#[test]
fn regions_work_when_pmtop_holds_cap_perfmon() {
    let user = Ordinary::new();
    let possible = is_root() && Ordinary::counts_user_mode_only() && user.grant_perfmon();
    require!(
        possible,
        "root, perf_event_paranoid 2 and file capabilities"
    );
    let command = stat(
        "--region -e page-faults,cs,migrations",
        user.install(marked()),
        "threads",
    );
    let report = report(&mut user.as_user(&command), 0);
    assert_faults(&report, "default", 20, 20_000.0);
    assert_eq!(notes(&report, "page-faults"), ["user-only"]);
    assert_eq!(notes(&report, "cs"), ["from-proc"]);
    assert_eq!(notes(&report, "migrations"), ["permission-denied"]);
}

#[test]
fn another_user_can_neither_read_nor_write_the_results() {
    require!(is_root() && has_program("setpriv"), "root and setpriv");
    // The other user is even handed the descriptor's number, in a process of their own.
    let script = r#"table=/proc/self/fd/${PMTOP_REGIONS%%:*}; test -r $table -a -w $table || exit 9
        exec setpriv --reuid=65534 sh -c "test -e $table && ! test -r $table && ! test -w $table""#;
    assert_eq!(
        report(stat("--region", "sh", "-c").arg(script), 0)["exit_status"],
        0
    );
}

#[test]
fn the_header_is_clean_as_strict_c_and_as_cpp_and_links_twice() {
    require!(has_program("c++"), "a C++ compiler");
    let (root, folder) = (
        Path::new(env!("CARGO_MANIFEST_DIR")),
        tempfile::tempdir().unwrap(),
    );
    let build = |compiler: &str, arguments: &str, source: &Path| {
        let mut command = Command::new(compiler);
        command.args([
            "-O1",
            "-Wall",
            "-Wextra",
            "-Wconversion",
            "-Wshadow",
            "-pedantic",
            "-Werror",
            "-I",
        ]);
        command
            .arg(root.join("include"))
            .arg(source)
            .args(arguments.split(' '));
        assert!(command.current_dir(&folder).status().unwrap().success());
    };
    let early = "#include \"pmtop.h\"\n__attribute__((constructor)) static void early(void) { pmtop_start(); pmtop_stop(); }\n";
    fs::write(folder.path().join("early.c"), early).unwrap();
    build("cc", "-std=c99 -DPMTOP_DISABLE -c", Path::new("early.c"));
    build("cc", "-std=c99 -c", Path::new("early.c"));
    build(
        "c++",
        "-std=c++11 -pthread early.o -o regions",
        &root.join("examples/regions.cpp"),
    );
    let report = report(&mut stat("--region", folder.path().join("regions"), ""), 0);
    let calls = ["default", "fill", "sort"].map(|name| named(&report, name)["calls"].as_u64());
    assert_eq!(calls, [Some(1), Some(1), Some(3)]);
}
