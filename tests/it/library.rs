//! The public API, used as a program would.
#![allow(unsafe_code)]

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
    fs,
    io::Write,
    process::{Command, Stdio},
    thread,
};

use pmtop::{
    Absence, EventCounter, Inputs, Metric, Registry,
    collector::{Collector, Sample, Status},
};

use crate::support::{
    Running, assert_within, can_count_cpus, can_count_own_tasks, load, require,
    work::{spin, touch_new_pages as fault},
};

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct CountingAllocator;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

/// Faults past a threshold, and nothing below it.
struct Excess(f64);

impl Metric for Excess {
    fn name(&self) -> &str {
        "excess"
    }

    fn events(&self) -> Vec<&str> {
        vec!["touched"]
    }

    fn calculate(&self, inputs: &Inputs<'_>) -> Option<f64> {
        Some(inputs.get("touched")? - self.0).filter(|excess| *excess >= 0.0)
    }
}

fn faults_collector(capacity: usize) -> Collector {
    Collector::with_events(capacity, &Registry::new(), &["faults", "task-clock"]).unwrap()
}

#[test]
fn a_program_adds_events_formulas_and_metrics_in_rust() {
    let mut registry = Registry::new();
    registry.add_event("touched", "page-faults").unwrap();
    registry.add_metric(Excess(1000.0)).unwrap();
    registry.add_metric_as("never", Excess(1e9)).unwrap();
    registry.add_formula("twice", "2 * excess").unwrap();
    let mut counter = EventCounter::new(&registry);
    for name in ["twice", "never", "steal-time"] {
        counter.add(name).unwrap();
    }
    for faults in [11_000, 6_000] {
        fault(2000);
        counter.start().unwrap();
        fault(faults);
        thread::spawn(|| fault(2000)).join().unwrap();
        let result = counter.stop().unwrap();
        assert_within(
            result.get("twice").unwrap(),
            2.0 * (faults - 1000) as f64,
            1.0,
        );
        assert_eq!(
            ["never", "steal-time", "cycles"].map(|name| result.get(name)),
            [None; 3]
        );
        assert_eq!(result.absence("never"), Some(Absence::Undefined));
        assert_eq!(result.absence("steal-time"), Some(Absence::Unsupported));
    }
    counter.close();
}

#[test]
fn mistakes_are_errors_that_say_what_to_do() {
    let mut registry = Registry::new();
    let said = |outcome: Result<(), pmtop::Error>| outcome.unwrap_err().to_string();
    assert!(said(registry.add_metric(Excess(0.0))).contains("touched"));
    assert!(said(registry.add_formula("x", "x + 1")).contains("x"));
    assert!(said(registry.add_event("my event", "cycles")).contains("cannot be a name"));
    assert!(said(registry.add_event("mine", "cyclse")).contains("did you mean cycles"));
    assert!(
        said(Collector::with_events(1, &registry, &["ipc"]).map(drop)).contains("EventCounter")
    );
    assert!(said(Collector::with_events(1, &registry, &["cs"; 9]).map(drop)).contains("1 to 8"));
    assert!(said(EventCounter::for_process(&registry, 4_194_304).start()).contains("no process"));
    assert!(said(EventCounter::for_cpus(&registry, [8000]).start()).contains("8000"));
    let mut counter = EventCounter::new(&registry);
    assert!(said(counter.stop().map(drop)).contains("start it first"));
    counter.start().unwrap();
    assert!(said(counter.add("cs").map(drop)).contains("stop it before"));
}

#[test]
fn another_process_and_whole_cpus_are_counted() {
    require!(can_count_own_tasks(), "perf events");
    let mut shell = Command::new("sh");
    shell
        .args(["-c", r#"read _; "$0" forks 2 10000"#])
        .arg(load());
    let mut shell = Running(shell.stdin(Stdio::piped()).spawn().unwrap());
    let registry = Registry::new();
    let mut counters = [
        EventCounter::for_process(&registry, shell.pid()),
        EventCounter::for_machine(&registry),
    ];
    for counter in &mut counters {
        counter.add("page-faults").unwrap().start().unwrap();
    }
    shell.0.stdin.take().unwrap().write_all(b"\n").unwrap();
    shell.0.wait().unwrap();
    let [process, machine] = counters.map(|mut it| it.stop().unwrap().get("page-faults"));
    assert_within(process.unwrap(), 20_200.0, 1.5);
    require!(can_count_cpus(), "counting whole CPUs");
    assert!(machine.unwrap() >= 20_000.0);
}

#[test]
fn a_full_collector_counts_what_it_drops() {
    let mut collector = Collector::new(1);
    assert_eq!(collector.measure("first", || 7), 7);
    collector.measure("second", || ());
    let report = collector.report();
    collector.clear();
    assert_eq!(collector.report().dropped, 0);
    collector.measure("third", || ());
    assert_eq!(collector.report().samples[0].name(), "third");
    drop(collector);
    assert_eq!((report.samples.len(), report.dropped), (1, 1));
    assert_eq!(report.samples[0].name(), "first");
}

/// Two regions under a collector that has no counters.
fn timed_samples() -> Vec<Sample> {
    let collector = Collector::new(2);
    collector.measure("sleep", || {
        thread::sleep(std::time::Duration::from_millis(50))
    });
    collector.measure("spin", || spin(20_000_000));
    collector.report().samples
}

#[test]
fn by_default_a_collector_records_only_time() {
    let [asleep, busy] = &timed_samples()[..] else {
        panic!()
    };
    assert!(asleep.wall_time().as_millis() >= 50 && asleep.cpu_time() < busy.cpu_time());
    assert_eq!(
        (busy.status(), busy.instructions_per_cycle()),
        (Status::Unsupported, None)
    );
}

#[test]
fn by_default_a_collector_opens_no_perf_event() {
    const OPENS: &str = "syscalls:sys_enter_perf_event_open";
    let registry = Registry::new();
    let mut counter = EventCounter::new(&registry);
    let mut opens = |work: &dyn Fn()| {
        counter.add(OPENS).ok()?.start().unwrap();
        work();
        counter.stop().unwrap().get(OPENS)
    };
    require!(
        opens(&|| drop(faults_collector(1))) > Some(0.0),
        "tracepoints"
    );
    assert_eq!(opens(&|| drop(timed_samples())), Some(0.0));
}

#[test]
fn many_threads_record_their_own_counts_without_allocating() {
    require!(can_count_own_tasks(), "perf events");
    let collector = faults_collector(150);
    let work = |pages: usize, name| {
        fault(1);
        let before = ALLOCATIONS.get();
        (0..50).for_each(|_| collector.measure(name, || fault(pages)));
        assert_eq!(ALLOCATIONS.get(), before);
    };
    thread::scope(|scope| {
        for (pages, name) in [(100, "100"), (200, "200"), (300, "300"), (400, "400")] {
            scope.spawn(move || work(pages, name));
        }
    });
    let report = collector.report();
    assert_eq!((report.samples.len(), report.dropped), (150, 50));
    for sample in report.samples {
        assert_eq!(sample.status(), Status::Valid);
        // Other tests fork, after which this thread's stack is copied on its next write.
        let extra = sample.count("page-faults").unwrap() - sample.name().parse::<u64>().unwrap();
        assert!(extra < 30, "{sample:?}");
    }
}

#[test]
fn a_region_that_spreads_is_summed_or_not_called_valid() {
    require!(can_count_own_tasks(), "perf events");
    let collector = faults_collector(3);
    collector.measure("spread", || thread::spawn(|| fault(5000)).join().unwrap());
    let span = collector.enter("summed");
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| span.include(|| span.include(|| fault(5000))));
        }
        span.include(|| fault(5000));
    });
    drop(span);
    collector.measure("alone", || fault(5000));

    let [spread, summed, alone] = &collector.report().samples[..] else {
        panic!()
    };
    assert_eq!(
        (spread.status(), spread.count("faults")),
        (Status::Unsupported, None)
    );
    assert_within(summed.count("faults").unwrap() as f64, 20_000.0, 1.0);
    assert_within(alone.count("faults").unwrap() as f64, 5000.0, 1.0);
}

#[test]
fn a_forked_child_records_its_own_counts() {
    require!(can_count_own_tasks(), "perf events");
    let collector = faults_collector(2);
    collector.measure("parent", || fault(1));
    let mut status = -1;
    // SAFETY: the child only records, which takes no lock, and allocates, which glibc allows.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            collector.measure("child", || fault(4200));
            let faults = collector
                .report()
                .samples
                .last()
                .and_then(|it| it.count("faults"));
            libc::_exit(faults.map_or(0, |faults| faults as i32 / 100));
        }
        libc::waitpid(child, &mut status, 0);
    }
    assert_eq!(status >> 8, 42);
}

#[test]
fn the_default_group_is_valid_only_with_a_pmu() {
    let collector = Collector::with_counters(1);
    collector.measure("spin", || spin(5_000_000));
    let sample = &collector.report().samples[0];
    let devices = fs::read_dir("/sys/bus/event_source/devices")
        .into_iter()
        .flatten();
    let has_pmu = devices.flatten().any(|device| {
        let name = device.file_name().into_string().unwrap();
        name.starts_with("cpu") || device.path().join("cpus").exists()
    });
    match sample.status() {
        Status::Valid => assert_within(sample.count("instructions").unwrap() as f64, 1e7, 5.0),
        Status::Multiplexed => assert!(has_pmu),
        _ => assert!(collector.problem().is_some() && sample.instructions_per_cycle().is_none()),
    }
    assert!(!sample.cpu_time().is_zero());
}
