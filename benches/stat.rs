//! What `pmtop stat`, regions and the library cost, each beside its peer in the same run.
//!
//!     cargo bench --bench stat
//!
//! It needs `perf` and `cc`, and a machine that is otherwise quiet. `PMTOP_PEER` can name another
//! build of pmtop, whose `stat` is then timed too.

#![allow(clippy::print_stdout, clippy::unwrap_used)]

#[cfg(not(target_os = "linux"))]
fn main() {
    println!("this benchmark needs Linux");
}

#[cfg(target_os = "linux")]
fn main() {
    if std::env::args().any(|argument| argument == "--pairs") {
        return println!("{}", linux::marker_pair());
    }
    linux::start_up();
    linux::pairs();
}

#[cfg(target_os = "linux")]
mod linux {
    use std::{
        env,
        fs::File,
        io::Read,
        os::fd::{AsRawFd, BorrowedFd},
        path::Path,
        process::{Command, Stdio},
        time::Instant,
    };

    use perf_event::{Builder, ReadFormat, events::Software};
    use pmtop::{EventCounter, Registry, collector::Collector, region};

    const PMTOP: &str = env!("CARGO_BIN_EXE_pmtop");
    const EVENTS: &str = "task-clock,context-switches,cpu-migrations,page-faults";
    const PAIR_EVENTS: [&str; 2] = ["task-clock", "page-faults"];
    const RUNS: usize = 200;
    const ROUNDS: usize = 15;
    const PAIRS: usize = 20_000;

    fn median(mut figures: Vec<f64>) -> f64 {
        figures.sort_by(f64::total_cmp);
        figures[figures.len() / 2]
    }

    /// The commands run in rotation, so that a change in the machine's load meets them all alike.
    pub fn start_up() {
        let peer = env::var("PMTOP_PEER");
        let mut commands = vec![
            ("true alone", vec!["true"]),
            (
                "pmtop stat",
                vec![PMTOP, "stat", "-e", EVENTS, "--", "true"],
            ),
            (
                "perf stat",
                vec!["perf", "stat", "-e", EVENTS, "--", "true"],
            ),
            (
                "pmtop stat, default events",
                vec![PMTOP, "stat", "--", "true"],
            ),
            (
                "perf stat, default events",
                vec!["perf", "stat", "--", "true"],
            ),
        ];
        if let Ok(peer) = &peer {
            commands.push((
                "the peer's stat",
                vec![peer, "stat", "-e", EVENTS, "--", "true"],
            ));
            commands.push((
                "the peer's stat, default events",
                vec![peer, "stat", "--", "true"],
            ));
        }
        let mut times = vec![Vec::new(); commands.len()];
        for _ in 0..RUNS {
            for ((_, words), times) in commands.iter().zip(&mut times) {
                let started = Instant::now();
                let status = Command::new(words[0])
                    .args(&words[1..])
                    // cargo sets it, and it sends every program's loader through needless folders.
                    .env_remove("LD_LIBRARY_PATH")
                    .stderr(Stdio::null())
                    .status();
                assert!(
                    status.is_ok_and(|status| status.success()),
                    "{words:?} failed"
                );
                times.push(started.elapsed().as_secs_f64() * 1e3);
            }
        }
        let times = times.into_iter().map(median).collect::<Vec<_>>();
        println!("Running `true` with {EVENTS}; median of {RUNS} runs");
        for ((name, _), milliseconds) in commands.iter().zip(&times) {
            println!("  {name:40} {milliseconds:8.2} ms");
        }
        let shares = [times[1] / times[2], times[3] / times[4]];
        println!(
            "  pmtop takes {:.2} of perf's time, and {:.2} with default events",
            shares[0], shares[1]
        );
    }

    /// Nanoseconds for each call.
    fn cost(mut pair: impl FnMut()) -> f64 {
        let round = |_| {
            let started = Instant::now();
            (0..PAIRS).for_each(|_| pair());
            started.elapsed().as_secs_f64() * 1e9 / PAIRS as f64
        };
        median((0..ROUNDS).map(round).collect())
    }

    pub fn marker_pair() -> f64 {
        cost(|| {
            region::start();
            region::stop();
        })
    }

    #[allow(unsafe_code)]
    fn two_bare_reads() -> f64 {
        let times = ReadFormat::TOTAL_TIME_ENABLED | ReadFormat::TOTAL_TIME_RUNNING;
        let mut leader = Builder::new(Software::TASK_CLOCK);
        let mut leader = leader
            .read_format(ReadFormat::GROUP | times)
            .build()
            .unwrap();
        let mut member = Builder::new(Software::PAGE_FAULTS);
        let _member = member.enabled(true).build_with_group(&mut leader).unwrap();
        leader.enable().unwrap();
        // SAFETY: the counter keeps its descriptor open while it is copied.
        let descriptor = unsafe { BorrowedFd::borrow_raw(leader.as_raw_fd()) };
        let mut group = File::from(descriptor.try_clone_to_owned().unwrap());
        cost(|| (0..2).for_each(|_| group.read_exact(&mut [0; 56]).unwrap()))
    }

    /// The figure that a program prints, alone or under `pmtop stat --region`.
    fn told_by(program: &Path, counted: bool) -> f64 {
        let mut command = Command::new(if counted { Path::new(PMTOP) } else { program });
        if counted {
            command
                .args(["stat", "--region", "-e", &PAIR_EVENTS.join(","), "--"])
                .arg(program);
        }
        let output = command.arg("--pairs").output().unwrap();
        str::from_utf8(&output.stdout)
            .unwrap()
            .trim()
            .parse()
            .unwrap()
    }

    pub fn pairs() {
        let (rust, c) = (
            env::current_exe().unwrap(),
            Path::new(env!("CARGO_TARGET_TMPDIR")).join("pairs"),
        );
        let mut compiler = Command::new("cc");
        compiler
            .args(["-O2", "-pthread", "-Iinclude", "benches/pairs.c", "-o"])
            .arg(&c);
        assert!(compiler.status().unwrap().success());

        let registry = Registry::new();
        let mut counter = EventCounter::new(&registry);
        for event in PAIR_EVENTS {
            counter.add(event).unwrap();
        }
        let timing = Collector::new(ROUNDS * PAIRS);
        let counting = Collector::with_events(ROUNDS * PAIRS, &registry, &PAIR_EVENTS).unwrap();
        let figures = [
            ("two bare read calls", two_bare_reads()),
            ("markers in Rust, without pmtop", told_by(&rust, false)),
            ("markers in C, without pmtop", told_by(&c, false)),
            ("markers in Rust, under pmtop", told_by(&rust, true)),
            ("markers in C, under pmtop", told_by(&c, true)),
            (
                "collector, time only",
                cost(|| timing.measure("pair", || ())),
            ),
            (
                "collector, with counters",
                cost(|| counting.measure("pair", || ())),
            ),
            (
                "EventCounter",
                cost(|| drop((counter.start(), counter.stop()))),
            ),
        ];
        let events = PAIR_EVENTS.join(",");
        println!("\nA start and a stop with {events}; median of {ROUNDS} rounds of {PAIRS}");
        for (name, nanoseconds) in figures {
            println!("  {name:40} {nanoseconds:8.1} ns");
        }
    }
}
