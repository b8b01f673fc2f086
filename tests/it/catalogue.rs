//! `pmtop list`, `check` and `import`, and the files that add names.

use std::{
    fs,
    io::{BufRead, BufReader},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use crate::support::{self, pmtop, require};

const SKYLAKE: &str = "GenuineIntel-6-55-4";

struct Ran {
    status: i32,
    out: String,
    err: String,
}

fn finish(command: &mut Command) -> Ran {
    let output = command.env_remove("COLUMNS").output().unwrap();
    Ran {
        status: output.status.code().unwrap(),
        out: String::from_utf8(output.stdout).unwrap(),
        err: String::from_utf8(output.stderr).unwrap(),
    }
}

fn run(arguments: &[&str]) -> Ran {
    finish(pmtop().args(arguments))
}

fn list(arguments: &[&str]) -> Vec<Value> {
    let ran = finish(pmtop().args(["list", "--format", "json"]).args(arguments));
    assert_eq!(ran.status, 0, "{}", ran.err);
    serde_json::from_str(&ran.out).unwrap()
}

fn named<'a>(items: &'a [Value], name: &str) -> Option<&'a Value> {
    items.iter().find(|item| item["name"] == name)
}

#[test]
fn check_prints_a_constants_value() {
    for (formula, value) in [
        ("1/2", "0.5"),
        ("-2 × 10³", "-2000"),
        ("ratio(1, 0)", "0"),
        ("1/0", "undefined"),
    ] {
        let ran = run(&["check", formula]);
        assert_eq!((ran.status, ran.out.trim()), (0, value), "{formula}");
    }
    assert_eq!(
        run(&["check", "-m", "a=b*2", "-m", "b=3", "a+1"]).out,
        "7\n"
    );
}

#[test]
fn check_points_at_a_fault() {
    let ran = run(&["check", "x = 1000 * page-fualts"]);
    let expected = "pmtop: unknown event or metric page-fualts; did you mean page-faults?\n  \
                    x = 1000 * page-fualts\n             ^^^^^^^^^^^\n";
    assert_eq!(
        (ran.status, ran.out.as_str(), ran.err.as_str()),
        (2, "", expected)
    );
    let circle = run(&["check", "-m", "a=b+1", "-m", "b=a", "a"]);
    assert!(
        circle.status == 2 && circle.err.contains("a -> b -> a"),
        "{}",
        circle.err
    );
    assert!(
        run(&["check", "msr/tsc/ / 1e9", "--cpuid", SKYLAKE])
            .err
            .contains("'msr/tsc/'")
    );
    assert!(!run(&["check", "'\x1b[2J'"]).err.contains('\x1b'));
}

#[test]
fn check_accepts_the_skylake_formulas_with_no_tables() {
    let stalls = "(CYCLE_ACTIVITY_STALLS_LDM_PENDING / CYCLE_ACTIVITY_STALLS_TOTAL) * 100";
    let ran = run(&["check", "--cpuid", SKYLAKE, stalls]);
    assert_eq!((ran.status, ran.err.as_str()), (0, ""));
    assert!(ran.out.contains("config=0x140014a3") && ran.out.contains("config=0x40004a3"));

    let loads = "ratio(sum(mem_load_retired.l1_miss, mem_load_retired.l2_miss, mem_load_retired.l3_miss), \
                 sum(mem_load_retired.l1_hit, mem_load_retired.l2_hit, mem_load_retired.l3_hit))";
    let ran = run(&["check", "--cpuid", SKYLAKE, "--format", "json", loads]);
    let answer: Value = serde_json::from_str(&ran.out).unwrap();
    assert_eq!(
        (
            &answer["available"],
            answer["events"].as_array().unwrap().len()
        ),
        (&json!(true), 6)
    );

    let elsewhere = run(&["check", "--cpuid", "AuthenticAMD-25-11-1", stalls]);
    assert!(
        elsewhere.status == 0 && elsewhere.err.contains("warning"),
        "{}",
        elsewhere.err
    );
    assert_eq!(run(&["check", "--cpuid", "skylake", "1"]).status, 2);
}

#[test]
fn list_shows_what_works_and_all_adds_the_rest_with_reasons() {
    require!(support::can_count_own_tasks(), "perf events");
    let (working, all) = (list(&[]), list(&["--all"]));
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
fn list_fits_the_width_and_loses_no_text() {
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
fn list_ends_quietly_on_a_closed_pipe_and_loudly_on_a_full_disk() {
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

#[test]
fn a_bad_entry_is_fatal_in_a_named_file_and_a_warning_in_the_users_own() {
    let home = tempfile::tempdir().unwrap();
    let own = home.path().join("pmtop/metrics.toml");
    fs::create_dir(own.parent().unwrap()).unwrap();
    fs::write(
        &own,
        "\u{feff}[metrics]\r\ngood = '6 * 7'\r\nbad = '1 + nonsense'\r\n",
    )
    .unwrap();
    let at_home = || {
        let mut command = pmtop();
        command
            .env("XDG_CONFIG_HOME", home.path())
            .args(["check", "good"]);
        command
    };
    let ran = finish(&mut at_home());
    assert_eq!((ran.status, ran.out.as_str()), (0, "42\n"));
    assert!(
        ran.err.contains("metrics.toml:3:12: in bad:"),
        "{}",
        ran.err
    );
    let ran = finish(pmtop().args(["check", "good", "--metrics-file"]).arg(&own));
    assert!(ran.status == 2 && ran.out.is_empty() && ran.err.contains("metrics.toml:3:12"));

    let other = home.path().join("other.toml");
    fs::write(&other, "[metrics]\ngood = '1'").unwrap();
    assert_eq!(
        finish(at_home().arg("--metrics-file").arg(&other)).out,
        "1\n"
    );
    assert_eq!(
        finish(
            at_home()
                .args(["-m", "good=2", "--metrics-file"])
                .arg(&other)
        )
        .out,
        "2\n"
    );
    for path in ["/dev/zero", "/no/such/file", "/"] {
        let ran = run(&["check", "1", "--metrics-file", path]);
        assert!(ran.status == 2 && ran.err.contains(path), "{}", ran.err);
    }
}

#[test]
fn a_vendors_text_stays_text_and_a_broken_table_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let table = r#"[{"EventName": "ODD.ONE", "EventCode": "0x5", "BriefDescription": "=1+1 \u001b[2J,\""}]"#;
    fs::write(folder.path().join("odd.json"), table).unwrap();
    fs::write(folder.path().join("cut.json"), "[{").unwrap();
    let path = folder.path().to_str().unwrap();
    let ran = run(&[
        "list",
        "odd_one",
        "--cpuid",
        SKYLAKE,
        "--event-dir",
        path,
        "--format",
        "csv",
    ]);
    let row = ran.out.lines().nth(1).unwrap();
    assert!(
        row.starts_with(r#"odd.one,event,"'=1+1 \x1b[2J,""",true,,cpu,0x5,"#),
        "{row}"
    );
    assert!(
        ran.status == 0 && ran.err.contains("cut.json: not valid JSON"),
        "{}",
        ran.err
    );
    assert_eq!(run(&["list", "--event-dir", "/no/such/folder"]).status, 2);
}

#[test]
fn a_metric_over_a_mean_latency_is_estimated_and_blames_no_multiplexing() {
    require!(support::can_count_own_tasks(), "perf events");
    let folder = tempfile::tempdir().unwrap();
    let table = r#"[{"EventName": "SLOW", "EventCode": "0x1", "RetirementLatencyMean": 7.5},
        {"MetricName": "cost", "MetricExpr": "0 * faults + 2 * SLOW:R"}]"#;
    fs::write(folder.path().join("table.json"), table).unwrap();
    let path = folder.path().to_str().unwrap();
    let ran = run(&["stat", "--event-dir", path, "-e", "cost", "--", "true"]);
    let said = ran.out + &ran.err;
    assert!(said.contains("15") && said.contains("estimated"), "{said}");
    assert!(
        !said.contains("estimated from") && !said.contains("turns"),
        "{said}"
    );
}

fn script(folder: &Path, body: &str) -> PathBuf {
    let path = folder.join("perf");
    // Written by another process: a descriptor open here could make the script busy in a fork.
    let written = Command::new("sh")
        .args(["-c", r#"printf '#!/bin/sh\n%s\n' "$1" > "$0""#])
        .arg(&path)
        .arg(body)
        .status();
    assert!(written.unwrap().success());
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path
}

/// By these, `import` takes a listing for that of whichever AMD CPU runs the test.
const NEW_ON_ZEN: [&str; 3] = [
    "ls_misal_loads.ma64",
    "de_src_op_disp.all",
    "ex_ret_brn_cond",
];

#[test]
fn import_keeps_perfs_tables_and_a_failure_loses_nothing() {
    let home = tempfile::tempdir().unwrap();
    let import = |body: &str| {
        let perf = script(home.path(), body);
        finish(
            pmtop()
                .env("XDG_CONFIG_HOME", home.path())
                .args(["import", "--perf"])
                .arg(perf),
        )
    };
    let events = NEW_ON_ZEN.map(|name| {
        json!({"EventName": name, "Topic": "cache", "EventType": "", "Encoding": "cpu/event=0x1/"})
    });
    let others = [
        json!({"EventName": "cs", "EventType": "Software event"}),
        json!({"MetricName": "answer", "MetricExpr": "6 * 7 if 1 else made.up"}),
    ];
    let listing = json!([&events[..], &others].concat());
    let ran = import(&format!("echo '{listing}'"));
    require!(!ran.err.contains("no id"), "a CPU with an id");
    assert!(
        ran.out.starts_with("Imported 3 events and 1 metrics"),
        "{}",
        ran.err
    );

    for (body, words) in [
        (
            "echo '  Error: unknown switch `j' >&2; exit 129",
            "`list --details` failed",
        ),
        (
            "echo 'perf not found for kernel' >&2; exit 2",
            "it said: perf not found for kernel",
        ),
        ("echo '[{\"EventName\": '", "not valid JSON"),
        ("echo '[{}]'", "perf"),
        ("exec cat /dev/zero", "more than 32 MiB"),
    ] {
        let ran = import(body);
        assert!(ran.status == 1 && ran.err.contains(words), "{}", ran.err);
    }
    assert!(
        run(&["import", "--perf", "/no/such/perf"])
            .err
            .contains("not installed")
    );
    let ran = finish(
        pmtop()
            .env("XDG_CONFIG_HOME", home.path())
            .args(["check", "answer"]),
    );
    assert_eq!(ran.out, "42\n");
}

#[test]
fn import_reads_the_text_of_a_perf_that_has_no_json() {
    let home = tempfile::tempdir().unwrap();
    let at_home = || {
        let mut command = pmtop();
        command.env("XDG_CONFIG_HOME", home.path());
        command
    };
    let import = |details: &str| {
        let refusal = "echo '  Error: unknown switch `j' >&2; exit 129";
        let body = format!(r#"if [ "$2" = --details ]; then {details}; else {refusal}; fi"#);
        let perf = script(home.path(), &body);
        finish(at_home().args(["import", "--perf"]).arg(perf))
    };
    let events =
        NEW_ON_ZEN.map(|name| format!("  {name}\n       [Any]\n        cpu/event=0x1/ \n"));
    let metrics = "Metric Groups:\n\nSums:\n  answer\n       [A constant]\n       [6 * 7]";
    let listing = format!("cache:\n{}\n{metrics}", events.concat());
    let ran = import(&format!("echo '{listing}'"));
    require!(!ran.err.contains("no id"), "a CPU with an id");
    assert!(
        ran.out.starts_with("Imported 3 events and 1 metrics") && ran.err.contains("units"),
        "{}",
        ran.err
    );
    let crashed = import(&format!("echo '{}'; kill $$", listing.replace('7', "8")));
    assert!(crashed.status == 1 && crashed.err.contains("failed"));
    assert_eq!(finish(at_home().args(["check", "answer"])).out, "42\n");
}

/// Runs a shell script, in which `$PMTOP` is the program, in a mount namespace of its own.
fn with_own_mounts(script: &str) -> Option<Ran> {
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o755)).unwrap();
    let program = folder.path().join("program");
    assert!(
        Command::new("cp")
            .arg(env!("CARGO_BIN_EXE_pmtop"))
            .arg(&program)
            .status()
            .unwrap()
            .success()
    );
    let hide = "mount -t tmpfs none /sys/kernel/tracing && mount -t tmpfs none /sys/kernel/debug && \
                command -v setpriv > /dev/null || exit 77";
    let mut command = Command::new("unshare");
    command.args(["-m", "sh", "-c", &format!("{hide}\n{script}")]);
    let ran = finish(
        command
            .env("PMTOP", program)
            .env("XDG_CONFIG_HOME", folder.path()),
    );
    Some(ran).filter(|ran| ran.status != 77 && !ran.err.starts_with("unshare"))
}

#[test]
fn tracefs_unmounted_unreadable_and_misspelt_each_have_their_message() {
    const AS_USER: &str = "setpriv --reuid 65534 --regid 65534 --clear-groups";
    let has_tracefs = fs::read_to_string("/proc/filesystems")
        .unwrap()
        .contains("tracefs");
    require!(support::is_root() && has_tracefs, "root and tracefs");
    let as_root = with_own_mounts("$PMTOP check sched:sched_switch && ls /sys/kernel/tracing");
    require!(as_root.is_some(), "a mount namespace and setpriv");
    let as_root = as_root.unwrap();
    assert!(
        as_root.out.trim_end().ends_with('/') && as_root.err.is_empty(),
        "{}",
        as_root.err
    );
    assert!(as_root.out.contains("tracepoint/config=0x"));

    let misspelt = with_own_mounts("$PMTOP check sched:sched_swich").unwrap();
    assert!(
        misspelt.status == 2
            && misspelt
                .err
                .contains("no such tracepoint; did you mean sched:sched_switch?")
    );
    let unmounted = with_own_mounts(&format!("{AS_USER} $PMTOP check sched:sched_switch")).unwrap();
    assert!(
        unmounted.err.contains("tracefs is not mounted"),
        "{}",
        unmounted.err
    );
    let closed = "mkdir /sys/kernel/tracing/events; chmod 700 /sys/kernel/tracing";
    let unreadable = with_own_mounts(&format!(
        "{closed}; {AS_USER} $PMTOP check sched:sched_switch"
    ))
    .unwrap();
    assert!(
        unreadable.err.contains("may not read /sys/kernel/tracing"),
        "{}",
        unreadable.err
    );
}

#[test]
fn a_uprobe_is_at_the_functions_offset_in_the_file() {
    let load = support::load().to_str().unwrap();
    let objdump = Command::new("objdump")
        .args(["-F", "--disassemble=main", load])
        .output();
    require!(objdump.is_ok(), "objdump");
    let listing = String::from_utf8(objdump.unwrap().stdout).unwrap();
    let (_, after) = listing.split_once("<main> (File Offset: ").unwrap();
    let found = list(&["--all", &format!("uprobe:{load}:main")]);
    require!(!found[0]["pmu"].is_null(), "uprobes");
    assert_eq!(found[0]["config2"], after.split(')').next().unwrap());
    for (name, words) in [
        (format!("uprobe:{load}:mian"), "did you mean main?"),
        (format!("uprobe:{load}:main:k"), "drop the k"),
        ("uprobe:/etc/passwd:f".to_owned(), "not an ELF"),
        ("uprobe:/dev/zero:f".to_owned(), "not a regular file"),
    ] {
        assert!(run(&["check", &name]).err.contains(words), "{name}");
    }
}

/// libpfm4's tables are kept apart from Linux's, and its encoder is another.
#[test]
fn built_in_events_agree_with_libpfm() {
    require!(
        cfg!(target_arch = "x86_64"),
        "libpfm4's x86 tables",
        always_allowed
    );
    let program = support::compile("pfm");
    for (pmu, id) in [
        ("skl", "GenuineIntel-6-5E-3"),
        ("skx", SKYLAKE),
        ("icl", "GenuineIntel-6-7E-5"),
        ("icx", "GenuineIntel-6-6A-6"),
        ("spr", "GenuineIntel-6-8F-8"),
    ] {
        let mut events = list(&["--cpuid", id]);
        // libpfm has codes of its own for the fixed counters and the top-down register.
        let fixed = [
            "inst_retired.any",
            "cpu_clk_unhalted.thread",
            "topdown.backend_bound_slots",
        ];
        events.retain(|item| {
            item["type"] == 4
                && item["name"]
                    .as_str()
                    .is_some_and(|name| name.contains('.') && !fixed.contains(&name))
        });
        let names = events
            .iter()
            .map(|item| item["name"].as_str().unwrap().replacen('.', ":", 1));
        let ran = finish(
            Command::new(&program)
                .env("LIBPFM_FORCE_PMU", pmu)
                .args(names),
        );
        require!(ran.status == 0, "libpfm4 4.13 or later");
        let mut compared = 0;
        for (item, code) in events
            .iter()
            .zip(ran.out.lines())
            .filter(|(_, code)| *code != "-")
        {
            // Without the enable, interrupt, user and kernel bits.
            let code = u64::from_str_radix(code, 16).unwrap() & !0x53_0000;
            assert_eq!(
                item["config"],
                format!("{code:#x}"),
                "{} on {pmu}",
                item["name"]
            );
            compared += 1;
        }
        assert!(compared >= 40, "{compared} on {pmu}");
    }
}
