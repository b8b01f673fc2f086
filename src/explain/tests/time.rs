//! Findings of time, which need no PMU.

use super::*;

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
