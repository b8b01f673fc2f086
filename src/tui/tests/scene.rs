//! A small server: a database, a web server, and a build that comes and goes.

use std::sync::Arc;

use super::{EVENTS, TestScreen, setup};
use crate::{
    model::script,
    problem::Problem,
    source::{
        CgroupLimits, CounterUse, CpuModes, Owner, Pressure, Process, SystemState, TaskStatus,
        Thread, Tick, Usage,
    },
    tui::state::ScreenSubject,
    value::{Absence, Value},
};

const COLUMNS: [&str; 6] = [
    "cpu-percent",
    "instructions",
    "instructions-per-cycle",
    "cache-miss-ratio",
    "page-faults",
    "gigahertz",
];

const DATABASE: &str = "/system.slice/postgresql.service";
const WEB: &str =
    "/system.slice/docker-3f4e5a6b7c8d3f4e5a6b7c8d3f4e5a6b7c8d3f4e5a6b7c8d3f4e5a6b7c8d3f4e.scope";
const BUILD: &str = "/user.slice/user-1000.slice/session-4.scope";

/// PID, TID, name, cgroup; then the most busy seconds, the IPC, and the faults per busy second.
type SceneTask = (u32, u32, &'static str, &'static str, f64, f64, f64);

/// Each runs on the CPU of its index.
const TASKS: [SceneTask; 7] = [
    (4412, 4412, "postgres", DATABASE, 0.9, 1.1, 1200.0),
    (4412, 4415, "wal writer", DATABASE, 0.5, 0.8, 300.0),
    (9120, 9120, "cc1plus", BUILD, 1.0, 1.9, 88_000.0),
    (9133, 9133, "cc1plus", BUILD, 0.7, 1.7, 61_000.0),
    (2207, 2207, "nginx", WEB, 0.3, 0.6, 0.0),
    (771, 771, "\x1b[2J名前", BUILD, 0.05, 2.4, 40.0),
    (
        640,
        640,
        "sshd",
        "/system.slice/ssh.service",
        0.004,
        3.5,
        0.0,
    ),
];

pub fn tick(second: u64) -> Tick {
    let mut tick = Tick::scripted(second, &EVENTS);
    for (cpu, (pid, tid, name, cgroup, most, ipc, faults)) in (0..).zip(TASKS) {
        let wave = ((second * (3 + u64::from(cpu))) % 17).abs_diff(8) as f64 / 8.0;
        let busy = most * (0.6 + 0.4 * wave);
        // The database is tuned after half a minute.
        let ipc = if pid == 4412 && second > 30 {
            ipc * 1.5
        } else {
            ipc
        };
        let cycles = (busy * 3e9).round();
        let misses = cycles / 400.0 / ipc;
        let counts = [
            cycles * ipc,
            cycles,
            cycles / 100.0,
            misses,
            busy * faults,
            0.0,
        ];
        let counts = counts.map(f64::round);
        let process = Process {
            cgroup: Some(cgroup.into()),
            ..script::process(pid, if pid == 4412 { "postgres" } else { name })
        };
        let thread = Owner::Thread(Arc::new(Thread {
            tid,
            started: process.started,
            name: name.into(),
            process: Arc::new(process),
            has_ended: false,
        }));
        tick = tick.with_task(thread, cpu, busy, &counts);
        tick = tick.with_cpu(cpu, busy, &counts);
    }
    tick.status.kernel_mode_counted = true;
    tick.status.counters = Some(CounterUse {
        used: 4,
        available: 6,
    });
    tick.status.system = Some(Arc::new(system(&tick)));
    let joules = 90.0 + (second % 7) as f64;
    (tick.with_cpu(7, 0.0, &[0.0; 6])).with_socket(0, &[0.0, 0.0, 0.0, 0.0, 0.0, joules])
}

fn system(tick: &Tick) -> SystemState {
    let modes = tick.cpus.iter().map(|it| CpuModes {
        cpu: it.cpu.id,
        user: 0.3,
        kernel: 0.1,
        io_wait: if it.cpu.id == 1 { 0.3 } else { 0.0 },
        steal: 0.0,
    });
    SystemState {
        load: Some(3.4),
        memory: Some(Usage {
            used: 88_000_000_000,
            size: 128_000_000_000,
        }),
        swap: None,
        pressure: Some(Pressure {
            cpu: 3.0,
            io: 52.0,
            memory: 0.0,
        }),
        cpus: modes.collect(),
    }
}

/// A tick with multiplexed counters, and no permission to count cache misses.
pub fn crowded(second: u64) -> Tick {
    let mut tick = tick(second);
    let mut events = tick.events.to_vec();
    events[3].problem = Some(Problem::Recorded {
        absence: Absence::PermissionDenied,
        cause: "perf_event_paranoid is 3".into(),
        remedy: Some("run as root, or lower it to 2".into()),
    });
    tick.events = events.into();
    let tasks = tick.tasks.iter_mut().map(|task| &mut task.counts);
    for counts in tasks.chain(tick.cpus.iter_mut().map(|cpu| &mut cpu.counts)) {
        counts[0] = Value::scaled(counts[0].number().unwrap() * 0.625, 8, 5);
        counts[3] = Value::Absent(Absence::PermissionDenied);
    }
    tick.status.counters = Some(CounterUse {
        used: 9,
        available: 6,
    });
    tick
}

/// What the database is like now.
pub fn status() -> TaskStatus {
    TaskStatus {
        state: 'R',
        nice: -5,
        affinity: "0-3".parse().ok(),
        ancestors: vec![(4400, "pg_ctl".into()), (1, "systemd".into())],
        cgroup: Some(DATABASE.into()),
        limits: CgroupLimits {
            cpus: Some(2.5),
            memory_bytes: Some(8e9),
        },
    }
}

pub fn empty(subject: ScreenSubject) -> TestScreen {
    let mut setup = setup(&COLUMNS);
    setup.subject = subject;
    setup.view = Some("overview".to_owned());
    TestScreen::new(setup)
}

/// The screen after half a minute.
pub fn server(subject: ScreenSubject) -> TestScreen {
    let mut screen = empty(subject);
    screen.ticks((1..=30).map(tick));
    screen
}
