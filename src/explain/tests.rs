//! Explanations of scripted ticks, and of simulated PMUs.

use std::{path::Path, sync::Arc, time::Duration};

use super::*;
use crate::{
    machine::Machine,
    model::{By, Identity, script},
    plan,
    registry::{Event, NameRegistry, NodeTree, SyntheticMachine},
    source::{
        CallStack, CountedEvent, Demand, Function, Profile, SampleDetail, SampleWeight,
        SampledEvent, StackSamples, Throttling, Tick,
    },
    value::{Absence, Note, Value},
};

const EVENTS: [&str; 9] = [
    "user-time",
    "system-time",
    "run-wait",
    "throttled-time",
    "io-wait",
    "futex-wait",
    "voluntary-switches",
    "page-faults",
    "context-switches",
];

/// One thread's second: six times in seconds, as in `EVENTS`, its switches and its faults.
fn with_thread(
    tick: Tick,
    owner: crate::source::Owner,
    cpu: u32,
    times: [f64; 6],
    [switches, faults]: [f64; 2],
) -> Tick {
    let mut counts = times.map(|it| it * 1e9).to_vec();
    counts.extend([switches, faults, switches]);
    tick.with_task(owner, cpu, times[0] + times[1], &counts)
}

fn tick_of(times: [f64; 6], events: [f64; 2]) -> Tick {
    with_thread(
        Tick::scripted(1, &EVENTS),
        script::task(7, "app"),
        0,
        times,
        events,
    )
}

/// Process 7's threads, each with its time on a CPU, its time on futexes and its number of waits.
fn threads(each: &[[f64; 3]]) -> Tick {
    (7..).zip(each).fold(
        Tick::scripted(1, &EVENTS),
        |tick, (tid, [busy, futex, waits])| {
            let owner = script::thread(tid, script::process(7, "app"));
            with_thread(
                tick,
                owner,
                0,
                [*busy, 0.0, 0.0, 0.0, 0.0, *futex],
                [*waits, 0.0],
            )
        },
    )
}

/// Process 7 over some ticks.
struct Watched {
    machine: Arc<Machine>,
    tree: NodeTree,
    window: Window,
    evidence: RowEvidence,
    /// What the simulated PMU's counts are noted with.
    note: Option<Note>,
}

impl Watched {
    fn on(registry: &NameRegistry) -> Self {
        Self {
            machine: registry.machine().clone(),
            tree: registry.node_tree(&script::Anything),
            window: Window::default(),
            evidence: RowEvidence::default(),
            note: None,
        }
    }

    fn without_pmu(tick: &Tick) -> Self {
        let mut watched = Self::on(&NameRegistry::new(Arc::default()));
        watched.add(tick);
        watched
    }

    fn add(&mut self, tick: &Tick) {
        let own = tick
            .tasks
            .iter()
            .filter(|it| it.owner.process().is_some_and(|it| it.pid == 7));
        let stacks = tick
            .profile
            .as_ref()
            .map_or(Vec::new(), |it| it.stacks.clone());
        let part = tick.with_only(own.cloned().collect(), stacks);
        self.window.add(&Window::of(tick, &self.tree));
        self.evidence
            .add(&RowEvidence::of(&part, tick, &self.tree, &self.machine));
    }

    fn explanation(&self) -> Explanation {
        let row = ExplainedRow::new(
            By::Process,
            Identity::Process(script::process(7, "app").into()),
        );
        Explanation::new(row, &self.evidence, &self.window, &self.tree, &self.machine)
    }

    fn findings(&self) -> Vec<(String, f64)> {
        let findings = self.explanation().findings.into_iter();
        Vec::from_iter(findings.map(|it| {
            (
                self.tree.nodes[it.node].name.clone(),
                (it.size() * 100.0).round(),
            )
        }))
    }

    /// Lets the schedule choose each tick's events, which count at these rates by their codes.
    /// Returns how many ticks needed more counters than there are.
    fn simulate(&mut self, ticks: usize, rate: &dyn Fn(u64) -> f64) -> usize {
        let mut multiplexed = 0;
        for _ in 0..ticks {
            let mut schedule = Schedule::new(&self.tree);
            if self.window.seconds > 0.0 {
                schedule.add(&self.tree, &self.explanation(), &|_| false);
            }
            let mut demand = Demand::default();
            schedule.add_to_demand(&mut demand, None, &self.tree, &self.window, &self.machine);
            let counters = plan::counter_use(&self.machine, &demand.event_sets, 0).unwrap();
            multiplexed += usize::from(counters.used > counters.available);
            let mut events = demand.event_sets.concat();
            events.sort_by(|a, b| a.key.cmp(&b.key));
            events.dedup();
            let count = |event: &Arc<Event>| match (&*event.key, event.encodings().first()) {
                ("cycles" | "instructions", _) => 1e9,
                (_, Some(encoding)) if encoding.pmu == "cpu" => 1e9 * rate(encoding.config),
                _ => 0.0,
            };
            let counts = Vec::from_iter(events.iter().map(count));
            let sampled = demand.sampled.unwrap().into_iter().map(sampled_event);
            let tick = Tick {
                events: events
                    .into_iter()
                    .map(|event| CountedEvent {
                        event,
                        idle_value: Value::ZERO,
                        problem: None,
                    })
                    .collect(),
                profile: Some(Arc::new(Profile {
                    events: sampled.collect(),
                    ..Profile::default()
                })),
                ..Tick::scripted(1, &[])
            };
            let mut tick = tick.with_task(script::task(7, "app"), 0, 1.0, &counts);
            for count in &mut tick.tasks[0].counts {
                *count = self.note.map_or(*count, |it| count.noted(it));
            }
            self.add(&tick);
        }
        multiplexed
    }
}

fn sampled_event(key: Arc<str>) -> SampledEvent {
    SampledEvent {
        key,
        absence: None,
        is_user_only: false,
    }
}

fn found(findings: &[(&str, f64)]) -> Vec<(String, f64)> {
    findings
        .iter()
        .map(|(name, share)| (name.to_string(), *share))
        .collect()
}

fn for_cpu(id: &str) -> NameRegistry {
    let mut machine = SyntheticMachine::new(&id.parse().unwrap()).unwrap().machine;
    machine
        .pmus
        .iter_mut()
        .for_each(|it| it.general_counters = Some(6));
    NameRegistry::new(Arc::new(machine))
}

#[test]
fn a_wait_for_a_cpu_names_who_had_that_cpu_and_nobody_else() {
    let spinning = [0.5, 0.0, 0.5, 0.0, 0.0, 0.0];
    let tick = with_thread(
        tick_of(spinning, [0.0; 2]),
        script::task(8, "app"),
        0,
        spinning,
        [0.0; 2],
    );
    let tick = with_thread(
        tick,
        script::task(9, "far"),
        1,
        [1.0, 0.0, 0.0, 0.0, 0.0, 0.0],
        [0.0; 2],
    );
    assert_eq!(
        Watched::without_pmu(&tick).explanation().summary,
        "app 7 is ready but waits for a CPU 50% of its time, which went to app 8."
    );
}

#[test]
fn throttling_names_its_limit_and_is_no_wait_for_a_cpu() {
    let times = [0.1, 0.0, 0.9, 0.85, 0.0, 0.0];
    let mut tick = with_thread(
        Tick::scripted(1, &EVENTS),
        script::task_in(7, "/a.slice/b.service"),
        0,
        times,
        [0.0; 2],
    );
    for (cgroup, milliseconds, limit) in [("/other", 900, 2.0), ("/a.slice", 850, 0.1)] {
        tick.throttling.push(Throttling {
            cgroup: cgroup.into(),
            time: Some(Duration::from_millis(milliseconds)),
            limit: Some(limit),
        });
    }
    let watched = Watched::without_pmu(&tick);
    assert_eq!(watched.findings(), found(&[("throttled", 85.0)]));
    let summary = watched.explanation().summary;
    assert!(
        summary.ends_with("by a.slice's limit of 0.1 CPU."),
        "{summary}"
    );
}

#[test]
fn threads_on_a_lock_are_a_finding_and_idle_workers_are_none() {
    let findings = |each: &[[f64; 3]]| Watched::without_pmu(&threads(each)).findings();
    assert_eq!(
        findings(&[[0.25, 0.75, 500.0]; 4]),
        found(&[("futex-wait", 75.0)])
    );
    // The holder sleeps.
    assert_eq!(
        findings(&[[0.0, 0.75, 500.0]; 4]),
        found(&[("futex-wait", 100.0)])
    );
    assert_eq!(findings(&[[0.001, 0.999, 100.0]; 8]), []);
    // Workers that wake by a timer beside a spinner, and one thread that gets the lock now and then.
    let (spinner, idle) = ([1.0, 0.0, 0.0], [0.001, 0.99, 50.0]);
    assert_eq!(findings(&[spinner, idle, idle, idle]), []);
    assert_eq!(
        findings(&[[0.9, 0.05, 500.0], [0.1, 0.9, 500.0]]),
        found(&[("futex-wait", 49.0)])
    );
    assert_eq!(
        findings(&[[0.9, 0.0, 9000.0], [0.0, 1.0, 0.0], [0.0, 1.0, 1.0]]),
        []
    );
}

#[test]
fn one_thread_waits_for_a_lock_if_the_others_of_its_process_work() {
    let of_first = |each: &[[f64; 3]]| {
        let whole = threads(each);
        let part = whole.with_only(whole.tasks[..1].to_vec(), Vec::new());
        let mut watched = Watched::without_pmu(&whole);
        watched.evidence = RowEvidence::of(&part, &whole, &watched.tree, &watched.machine);
        watched.findings()
    };
    assert_eq!(
        of_first(&[[0.125, 0.875, 500.0]; 8]),
        found(&[("futex-wait", 88.0)])
    );
    assert_eq!(of_first(&[[0.001, 0.999, 100.0]; 8]), []);
}

#[test]
fn busy_threads_are_not_cleared_while_their_futex_waits_are_unseen() {
    let mut tick = threads(&[[0.25, 0.0, 500.0]; 4]);
    Arc::get_mut(&mut tick.events).unwrap()[5].idle_value = Value::Absent(Absence::Unsupported);
    let verdict = Watched::without_pmu(&tick).explanation().verdict;
    assert_eq!(verdict, Conclusion::TooLittleSeen);
}

#[test]
fn the_kernels_share_of_a_little_time_is_not_taken_for_that_of_all() {
    let mut tick = tick_of([0.0, 0.08, 0.0, 0.0, 0.0, 0.0], [0.0; 2]);
    tick.tasks[0].busy_seconds = Value::exact(0.9);
    let verdict = Watched::without_pmu(&tick).explanation().verdict;
    assert_eq!(verdict, Conclusion::TooLittleSeen);
}

#[test]
fn waits_that_cannot_be_counted_are_not_taken_for_sleep() {
    let mut tick = tick_of([0.1, 0.0, 0.0, 0.0, 0.0, 0.0], [0.0; 2]);
    assert_eq!(
        Watched::without_pmu(&tick).explanation().verdict,
        Conclusion::NothingStandsOut
    );
    Arc::get_mut(&mut tick.events).unwrap()[4].idle_value =
        Value::Absent(Absence::PermissionDenied);
    assert_eq!(
        Watched::without_pmu(&tick).explanation().verdict,
        Conclusion::TooLittleSeen
    );
}

#[test]
fn kernel_time_goes_by_stacks_and_without_them_is_an_estimate() {
    let mut tick = tick_of([0.2, 0.8, 0.0, 0.0, 0.0, 0.0], [0.0, 100_000.0]);
    let assumed = Watched::without_pmu(&tick);
    assert_eq!(
        assumed.findings(),
        found(&[("page-faults", 50.0), ("system-calls", 30.0)])
    );
    assert!(assumed.explanation().findings[0].share.has(Note::Estimated));

    let mut profile = Profile {
        events: vec![sampled_event("cpu-clock".into())],
        detail: SampleDetail::Callers,
        ..Profile::default()
    };
    for (kernel, wrapper, samples) in [
        ("vfs_read __x64_sys_read do_syscall_64", "__read", 10),
        ("entry_SYSCALL_64", "__read", 40),
        ("__x64_sys_write do_syscall_64", "__write", 20),
        (
            "clear_page asm_exc_page_fault __x64_sys_read do_syscall_64",
            "__read",
            20,
        ),
        (
            "tick_handle asm_sysvec_apic_timer_interrupt do_syscall_64",
            "__read",
            10,
        ),
    ] {
        let frames = kernel.split(' ').map(|name| (name, Function::KERNEL));
        let frames = frames.chain([(wrapper, "libc.so.6"), ("load", "app")]);
        let frames = frames.map(|(name, object)| Arc::new(Function::new(Some(name), object)));
        profile.stacks.push(StackSamples {
            owner: tick.tasks[0].owner.clone(),
            cpu: 0,
            event: Profile::CLOCK,
            stack: Arc::new(CallStack {
                frames: frames.collect(),
                line: None,
                in_kernel: true,
            }),
            weight: SampleWeight {
                samples,
                sum: samples as f64,
                squares: samples as f64,
            },
        });
    }
    let mut in_user_mode = profile.stacks[0].clone();
    in_user_mode.stack = Arc::new(CallStack {
        frames: [Arc::new(Function::new(Some("load"), "app"))]
            .into_iter()
            .collect(),
        line: None,
        in_kernel: false,
    });
    (in_user_mode.weight.samples, in_user_mode.weight.sum) = (25, 25.0);
    profile.stacks.push(in_user_mode);
    // The samples overrule the kernel's own split.
    tick = tick_of([1.0, 0.0, 0.0, 0.0, 0.0, 0.0], [0.0, 100_000.0]);
    tick.profile = Some(Arc::new(profile));
    let sampled = Watched::without_pmu(&tick);
    assert_eq!(
        sampled.findings(),
        found(&[("system-calls", 56.0), ("page-faults", 16.0)])
    );
    let first = &sampled.explanation().findings[0];
    assert!(
        first.summary.ends_with("in read (71%) and write (29%)."),
        "{}",
        first.summary
    );
    assert_eq!(first.whereabouts.functions[0].0.label(), "load");
}

/// A program on Golden Cove that waits for DRAM, with one instruction and six slots in a cycle.
fn waiting_for_dram(code: u64) -> f64 {
    match code {
        0x003c => 1.0,
        0x01a4 => 6.0,
        0x02c2 => 1.2,
        0x02a4 => 4.2,
        0x10a4 => 3.9,
        0x019c => 0.3,
        0x0500_21a6 | 0x0300_0347 | 0x0500_0547 | 0x0900_0947 => 0.5,
        _ => 0.0,
    }
}

#[test]
fn only_the_branch_that_passes_is_counted_and_nothing_is_multiplexed() {
    let mut watched = Watched::on(&for_cpu("GenuineIntel-6-8F-8"));
    assert_eq!(watched.simulate(5, &waiting_for_dram), 0);
    assert_eq!(watched.findings(), found(&[("dram-bound", 50.0)]));
    let at = watched
        .tree
        .nodes
        .iter()
        .position(|it| it.name == "fetch-latency");
    assert_eq!(
        watched.explanation().shares[at.unwrap()],
        Value::Absent(Absence::NotCounted)
    );
}

#[test]
fn stalls_that_are_suspect_clear_no_program() {
    let mut watched = Watched::on(&for_cpu("GenuineIntel-6-8F-8"));
    watched.note = Some(Note::Suspect);
    watched.simulate(4, &waiting_for_dram);
    assert_eq!(watched.explanation().verdict, Conclusion::TooLittleSeen);
}

#[test]
fn a_cpu_without_top_down_has_what_its_stalls_and_misses_support() {
    let mut n1 = Watched::on(&for_cpu("0x413fd0c1"));
    let labels =
        |it: &Watched| Vec::from_iter(it.tree.nodes.iter().skip(10).map(|it| it.label.clone()));
    assert_eq!(
        labels(&n1),
        [
            "front-end stalls",
            "back-end stalls",
            "mispredicts",
            "last-level misses"
        ]
    );
    n1.simulate(3, &|_| 0.0);
    assert_eq!(n1.findings(), []);
    let mut zen_3 = Watched::on(&for_cpu("AuthenticAMD-25-1-1"));
    zen_3.simulate(3, &|code| if code == 0x5c43 { 0.004 } else { 0.0 });
    let first = &zen_3.explanation().findings[0];
    assert!(first.summary.contains("probably memory bound") && first.summary.contains("about 40%"));
    assert!(
        !labels(&Watched::on(&for_cpu("AuthenticAMD-25-11-1")))
            .contains(&"last-level misses".to_owned())
    );
}

#[test]
fn a_users_file_adds_a_node_and_moves_a_threshold() {
    let mut registry = for_cpu("GenuineIntel-6-8F-8");
    let text = r#"
        [nodes.remote]
        parent = "dram-bound"
        formula = "'cpu/event=0xd3,umask=0x02/' / cycles"
        threshold = 0.05
        [nodes.frontend-bound]
        threshold = 0.01
    "#;
    assert_eq!(registry.load_text(Path::new("mine.toml"), text), []);
    let mut watched = Watched::on(&registry);
    watched.simulate(8, &|code| {
        if code == 0x02d3 {
            0.3
        } else {
            waiting_for_dram(code)
        }
    });
    assert_eq!(
        watched.findings(),
        found(&[("remote", 30.0), ("frontend-bound", 5.0)])
    );
    assert_eq!(watched.explanation().summary, "app 7 has remote at 30%.");
}

#[test]
fn a_wrong_node_is_refused_with_its_place_and_a_remedy() {
    for (keys, message) in [
        ("formula = 'cycles'", "1:1: in a: `threshold` is missing"),
        ("threshold = 0.1", "1:1: in a: `formula` is missing"),
        (
            "threshold = 20",
            "2:13: in a: a threshold is a share from 0 to 1",
        ),
        ("formula = 'cycels'", "2:12: in a: unknown event or metric"),
        ("parent = 'memory-bond'", "did you mean memory-bound?"),
        ("parent = 'a'", "no node `a` stands before this one"),
        ("treshold = 0.1", "did you mean threshold?"),
    ] {
        let faults =
            for_cpu("GenuineIntel-6-8F-8").load_text(Path::new("f"), &format!("[nodes.a]\n{keys}"));
        assert!(faults[0].to_string().contains(message), "{}", faults[0]);
    }
}

#[test]
fn a_machine_has_its_costliest_findings_and_many_processes_of_one_label_are_one_row() {
    let mut tick = tick_of([0.05, 0.05, 0.0, 0.0, 0.9, 0.0], [0.0; 2]);
    for pid in 100..110 {
        tick = with_thread(
            tick,
            script::task(pid, "cc1"),
            1,
            [0.1, 0.0, 0.8, 0.0, 0.0, 0.0],
            [0.0; 2],
        );
    }
    tick = with_thread(
        tick,
        script::task(5, "pmtop"),
        2,
        [0.1, 0.0, 0.9, 0.0, 0.0, 0.0],
        [0.0; 2],
    );
    tick = with_thread(
        tick,
        script::task(6, "quiet"),
        2,
        [0.01, 0.0, 0.04, 0.0, 0.0, 0.0],
        [0.0; 2],
    );
    let Watched {
        machine,
        tree,
        window,
        ..
    } = Watched::without_pmu(&tick);
    let mut evidence = MachineEvidence::default();
    evidence.add(&tick, &tree, &machine, Some(5));
    let findings = evidence.explain(&window, &tree, &machine).findings;
    assert_eq!(
        Vec::from_iter(findings.iter().map(|(_, it)| it.summary.as_str())),
        [
            "app 7 waits for storage 90% of its time.",
            "cc1 (10 processes) is ready but waits for a CPU 89% of its time, which went to its own other tasks."
        ]
    );
}

#[test]
fn a_vendors_table_takes_the_descent_further_by_its_own_thresholds() {
    let Some(data) = crate::skip::vendor_data() else {
        return;
    };
    let mut registry = for_cpu("GenuineIntel-6-8F-8");
    registry.add_tables(&data.join("intel-perfmon"), true);
    let mut watched = Watched::on(&registry);
    // Twelve requests or more are outstanding in 30% of the cycles, and Intel's threshold is 20%.
    watched.simulate(12, &|code| {
        if code == 0x0c00_0820 {
            0.3
        } else {
            waiting_for_dram(code)
        }
    });
    assert_eq!(watched.findings(), found(&[("MEM_Bandwidth", 30.0)]));
}
