//! The collectors that count on tasks, on a fake kernel whose tasks do known amounts of work.

use std::time::Duration;

use crate::{
    problem::{Problem, Uncovered},
    source::{
        Demand, Meter, MeterTarget, Next, Owner, Source, Target, Tick, Totals,
        linux::{
            accounts::{CountFrom, ProcessAccounts},
            live::LiveSource,
            meter::LinuxMeter,
            procfs::{ProcField, TaskIds},
            testing::fake_kernel::{FakeKernel, Rules},
        },
    },
    value::{Absence, Note, Quality, Value},
};

const FAULTS: &[&str] = &["page-faults"];

fn watch(kernel: &FakeKernel, target: Target, names: &[&str]) -> LiveSource {
    let demand = Demand {
        event_sets: kernel.columns(names),
        interval: Duration::ZERO,
        tasks: true,
        // So that every process is read before the first tick, however slow this machine is.
        idle_tasks: true,
        ..Demand::default()
    };
    LiveSource::open(&kernel.host, &target, &demand, None).unwrap()
}

fn process(ids: TaskIds) -> Target {
    Target::Processes(vec![ids.pid])
}

fn tick(source: &mut LiveSource) -> Tick {
    match source.next(None).unwrap() {
        Next::Tick(tick) => tick,
        other => panic!("{other:?}"),
    }
}

/// Each row's name and first count.
fn rows(tick: &Tick) -> Vec<(&str, Value)> {
    let mut rows = Vec::new();
    for row in &tick.tasks {
        let name = match &row.owner {
            Owner::Thread(thread) => &thread.name,
            Owner::Process(_) => "(process)",
            Owner::EndedChildren(_) => "(children)",
            Owner::ShortLived => "(short-lived)",
            other => panic!("{other:?}"),
        };
        rows.push((name, row.counts[0]));
    }
    rows.sort_by_key(|(name, _)| *name);
    rows
}

fn exact(count: u64) -> Value {
    Value::exact(count as f64)
}

fn from_proc(count: u64) -> Value {
    exact(count).noted(Note::FromProc)
}

fn unknown() -> Value {
    from_proc(0).noted(Note::Partial)
}

fn without_counters() -> FakeKernel {
    FakeKernel::new(Rules {
        paranoid: 3,
        ..Rules::default()
    })
}

fn measure(kernel: &FakeKernel, ids: TaskIds, work: impl FnOnce()) -> Totals {
    let columns = kernel.columns(FAULTS);
    let mut meter =
        LinuxMeter::open(&kernel.host, &MeterTarget::Whole(process(ids)), &columns).unwrap();
    meter.start();
    work();
    meter.stop().totals
}

fn with_descriptors(descriptors: usize) -> FakeKernel {
    FakeKernel::new(Rules {
        descriptors,
        ..Rules::default()
    })
}

#[test]
fn a_child_that_lives_within_a_tick_is_in_the_short_lived_row() {
    let kernel = FakeKernel::new(Rules::default());
    let make = kernel.start_process("make");
    let mut source = watch(&kernel, process(make), FAULTS);
    kernel.run(make, 10, 7);
    let cc = kernel.fork(make, "cc");
    kernel.run(cc, 50, 300);
    kernel.exit(cc);
    let expected = [("(short-lived)", exact(300)), ("make", exact(7))];
    assert_eq!(rows(&tick(&mut source)), expected);
}

#[test]
fn a_new_thread_has_its_own_row_from_the_next_tick() {
    let kernel = FakeKernel::new(Rules::default());
    let main = kernel.start_process("main");
    let mut source = watch(&kernel, process(main), FAULTS);
    let worker = kernel.start_thread(main, "worker");
    kernel.run(worker, 20, 5);
    let at_least_zero = Value::ZERO.noted(Note::Partial);
    let expected = [
        ("(short-lived)", exact(5)),
        ("main", exact(0)),
        ("worker", at_least_zero),
    ];
    assert_eq!(rows(&tick(&mut source)), expected);
    kernel.run(worker, 20, 9);
    let expected = [("main", exact(0)), ("worker", exact(9))];
    assert_eq!(rows(&tick(&mut source)), expected);
}

#[test]
fn what_an_ended_thread_started_is_still_counted() {
    let kernel = FakeKernel::new(Rules::default());
    let main = kernel.start_process("main");
    let launcher = kernel.start_thread(main, "launcher");
    let mut source = watch(&kernel, process(main), FAULTS);
    let child = kernel.fork(launcher, "child");
    kernel.run(launcher, 10, 1);
    kernel.exit(launcher);
    tick(&mut source);
    let grandchild = kernel.fork(child, "grandchild");
    kernel.run(grandchild, 10, 40);
    kernel.exit(grandchild);
    assert_eq!(rows(&tick(&mut source))[0], ("(short-lived)", exact(40)));
}

#[test]
fn counters_that_do_not_fit_twice_are_shared_out_under_an_exact_total() {
    let kernel = FakeKernel::new(Rules::default());
    let make = kernel.start_process("make");
    let mut source = watch(
        &kernel,
        process(make),
        &["cycles", "instructions", "branches"],
    );
    kernel.run(make, 10, 0);
    kernel.run(kernel.fork(make, "cc"), 30, 0);
    let tick = tick(&mut source);
    let quarter = Value::Number(20e6, Quality::estimated(0.25));
    assert_eq!(rows(&tick)[2], ("make", quarter));
    assert_eq!(tick.total.unwrap().counts[0], exact(80_000_000));
}

#[test]
fn threads_past_the_descriptor_limit_are_taken_from_proc() {
    let kernel = with_descriptors(4);
    let main = kernel.start_process("main");
    let worker = kernel.start_thread(main, "worker");
    let mut source = watch(&kernel, process(main), FAULTS);
    kernel.run(main, 10, 3);
    kernel.run(worker, 10, 8);
    let tick = tick(&mut source);
    assert_eq!(rows(&tick), [("main", exact(3)), ("worker", from_proc(8))]);
    let uncovered = Uncovered::Threads {
        count: 1,
        of: Some(2),
    };
    assert_eq!(tick.status.warnings, [Problem::OutOfDescriptors(uncovered)]);
}

#[test]
fn after_a_setuid_exec_a_process_is_taken_from_proc() {
    let kernel = FakeKernel::new(Rules::default());
    let shell = kernel.start_process("sh");
    let mut source = watch(&kernel, process(shell), FAULTS);
    kernel.run(shell, 10, 2);
    kernel.exec_privileged(shell, "sudo");
    kernel.run(shell, 5, 900);
    assert_eq!(rows(&tick(&mut source)), [("sudo", from_proc(902))]);
    kernel.run(shell, 10, 60);
    let next = tick(&mut source);
    assert_eq!(rows(&next), [("sudo", from_proc(60))]);
    assert_eq!(next.status.warnings, [Problem::PrivilegedExec]);
}

#[test]
fn the_source_ends_after_the_tick_in_which_its_process_does() {
    let kernel = FakeKernel::new(Rules::default());
    let job = kernel.start_process("job");
    let mut source = watch(&kernel, process(job), FAULTS);
    kernel.run(job, 10, 4);
    kernel.exit(job);
    let last = tick(&mut source);
    assert_eq!(rows(&last), [("job", exact(4))]);
    assert!(last.status.target_ended);
    assert!(matches!(source.next(None), Ok(Next::End)));
}

#[test]
fn a_followed_process_has_its_first_tick_from_proc() {
    let kernel = FakeKernel::new(Rules::default());
    let mut source = watch(&kernel, Target::Named("server".to_owned()), FAULTS);
    let server = kernel.start_process("server");
    kernel.run(server, 10, 25);
    assert_eq!(rows(&tick(&mut source)), [("server", from_proc(25))]);
    kernel.run(server, 10, 6);
    assert_eq!(rows(&tick(&mut source)), [("server", exact(6))]);
}

#[test]
fn without_privilege_the_work_of_ended_threads_stays_with_their_process() {
    let kernel = FakeKernel::new(Rules::default());
    let main = kernel.start_process("main");
    let mut source = watch(&kernel, Target::Cpus(None), FAULTS);
    let worker = kernel.start_thread(main, "worker");
    kernel.run(main, 10, 2);
    kernel.run(worker, 100, 70);
    kernel.exit(worker);
    let expected = [("(process)", from_proc(70)), ("main", from_proc(2))];
    assert_eq!(rows(&tick(&mut source)), expected);
}

#[test]
fn without_privilege_a_reused_pid_starts_from_zero() {
    let kernel = FakeKernel::new(Rules::default());
    let old = kernel.start_process("old");
    kernel.run(old, 500, 1000);
    let mut source = watch(&kernel, Target::Cpus(None), FAULTS);
    kernel.exit(old);
    kernel.run(kernel.reuse_id(old.pid, "new"), 10, 30);
    assert_eq!(
        rows(&tick(&mut source)),
        [("(process)", unknown()), ("new", from_proc(30))]
    );
}

#[test]
fn without_privilege_an_own_thread_has_hardware_counts_after_its_first_tick() {
    let kernel = FakeKernel::new(Rules::default());
    let mut source = watch(&kernel, Target::Cpus(None), &["instructions"]);
    let job = kernel.start_process("job");
    kernel.run(job, 10, 0);
    let missed = Value::Absent(Absence::NotCounted);
    assert_eq!(rows(&tick(&mut source)), [("job", missed)]);
    kernel.run(job, 10, 0);
    assert_eq!(rows(&tick(&mut source)), [("job", exact(20_000_000))]);
}

#[test]
fn a_total_has_every_thread_and_descendant_once() {
    let kernel = FakeKernel::new(Rules::default());
    let main = kernel.start_process("main");
    let worker = kernel.start_thread(main, "worker");
    kernel.run(main, 10, 1000);
    let totals = measure(&kernel, main, || {
        kernel.run(main, 10, 1);
        kernel.run(worker, 10, 20);
        kernel.run(kernel.fork(worker, "child"), 10, 300);
    });
    assert_eq!(totals.counts[0], exact(321));
}

#[test]
fn a_meter_that_is_started_again_counts_from_zero() {
    let kernel = FakeKernel::new(Rules::default());
    let job = kernel.start_process("job");
    let columns = kernel.columns(FAULTS);
    let mut meter =
        LinuxMeter::open(&kernel.host, &MeterTarget::Whole(process(job)), &columns).unwrap();
    meter.start();
    kernel.run(job, 10, 100);
    meter.start();
    kernel.run(job, 10, 5);
    assert_eq!(meter.stop().totals.counts[0], exact(5));
}

#[test]
fn a_total_that_would_lack_a_thread_is_taken_from_proc() {
    let kernel = with_descriptors(2);
    let main = kernel.start_process("main");
    let worker = kernel.start_thread(main, "worker");
    let totals = measure(&kernel, main, || kernel.run(worker, 10, 20));
    assert_eq!(totals.counts[0], from_proc(20));
    assert!(matches!(
        totals.events[0].problem,
        Some(Problem::OutOfDescriptors(_))
    ));
}

#[test]
fn a_total_that_a_setuid_exec_cut_short_is_suspect() {
    let kernel = FakeKernel::new(Rules::default());
    let shell = kernel.start_process("sh");
    let totals = measure(&kernel, shell, || {
        kernel.run(shell, 10, 2);
        kernel.exec_privileged(shell, "sudo");
        kernel.run(shell, 500, 9000);
    });
    assert_eq!(totals.counts[0], exact(2).noted(Note::Suspect));
    assert_eq!(totals.events[0].problem, Some(Problem::PrivilegedExec));
}

#[test]
fn a_stranger_with_an_ended_childs_pid_is_not_counted() {
    let kernel = FakeKernel::new(Rules::default());
    let shell = kernel.start_process("sh");
    let child = kernel.fork(shell, "child");
    let mut source = watch(&kernel, process(shell), FAULTS);
    kernel.run(child, 10, 1);
    kernel.exit(child);
    tick(&mut source);
    let stranger = kernel.reuse_id(child.pid, "stranger");
    for _ in 0..2 {
        kernel.run(shell, 10, 2);
        kernel.run(stranger, 10, 500);
        assert_eq!(rows(&tick(&mut source)), [("sh", exact(2))]);
    }
}

#[test]
fn without_counters_a_waited_child_is_in_one_row_at_a_time() {
    let kernel = without_counters();
    let make = kernel.start_process("make");
    let mut source = watch(&kernel, process(make), FAULTS);
    let cc = kernel.fork(make, "cc");
    kernel.run(make, 10, 1);
    kernel.run(cc, 100, 300);
    let expected = [("cc", from_proc(300)), ("make", from_proc(1))];
    assert_eq!(rows(&tick(&mut source)), expected);

    kernel.run(cc, 50, 40);
    kernel.exit_and_wait(cc);
    let last = tick(&mut source);
    let expected = [
        ("(children)", from_proc(40)),
        ("(process)", unknown()),
        ("make", from_proc(0)),
    ];
    assert_eq!(rows(&last), expected);
    assert_eq!(last.total.unwrap().counts[0], from_proc(40));
}

#[test]
fn without_counters_the_row_of_an_ended_parents_children_is_partial() {
    for is_machine in [false, true] {
        let kernel = without_counters();
        let shell = kernel.start_process("sh");
        let make = kernel.fork(shell, "make");
        let target = if is_machine {
            Target::Cpus(None)
        } else {
            process(shell)
        };
        let mut source = watch(&kernel, target, FAULTS);
        let compile = |faults| {
            let cc = kernel.fork(make, "cc");
            kernel.run(cc, 10, faults);
            kernel.exit_and_wait(cc);
            kernel.run(make, 10, 1);
        };
        compile(300);
        assert!(rows(&tick(&mut source)).contains(&("(children)", from_proc(300))));
        compile(40);
        kernel.exit_and_wait(make);
        kernel.run(shell, 10, 0);
        let last = tick(&mut source);
        let children_of = |pid| {
            let mut rows = last.tasks.iter();
            let row =
                rows.find(|row| matches!(&row.owner, Owner::EndedChildren(it) if it.pid == pid));
            row.map(|it| it.counts[0])
        };
        assert_eq!(children_of(shell.pid), Some(from_proc(41)));
        assert_eq!(children_of(make.pid), Some(unknown()));
    }
}

#[test]
fn without_counters_a_child_that_nobody_waits_for_makes_the_total_partial() {
    let kernel = without_counters();
    let shell = kernel.start_process("sh");
    let job = kernel.fork(shell, "job");
    kernel.run(job, 10, 5);
    let totals = measure(&kernel, shell, || {
        kernel.run(shell, 10, 7);
        kernel.run(job, 10, 300);
        kernel.exit(job);
    });
    assert!(totals.counts[0].has(Note::Partial), "{totals:?}");
    assert!(totals.counts[0].number() >= Some(7.0));
}

#[test]
fn without_privilege_an_old_childs_life_is_not_shown_again_when_it_is_reaped() {
    let kernel = FakeKernel::new(Rules::default());
    let shell = kernel.start_process("sh");
    let server = kernel.fork(shell, "server");
    kernel.run(server, 90_000, 1_000_000);
    let mut source = watch(&kernel, Target::Cpus(None), FAULTS);
    kernel.run(server, 10, 25);
    kernel.exit_and_wait(server);
    let expected = [
        ("(children)", from_proc(25)),
        ("(process)", unknown()),
        ("sh", from_proc(0)),
    ];
    assert_eq!(rows(&tick(&mut source)), expected);
}

#[test]
fn without_counters_a_target_that_is_reaped_keeps_its_last_reading() {
    let kernel = without_counters();
    let job = kernel.fork(kernel.start_process("sh"), "job");
    let totals = measure(&kernel, job, || {
        kernel.run(job, 10, 300);
        // Long enough for many polls.
        std::thread::sleep(Duration::from_secs(1));
        kernel.run(job, 10, 5);
        kernel.exit_and_wait(job);
    });
    assert!(totals.counts[0].has(Note::Partial), "{totals:?}");
    assert!(totals.counts[0].number() >= Some(300.0), "{totals:?}");
}

#[test]
fn a_process_that_the_start_had_no_time_for_is_read_while_it_sleeps() {
    let kernel = FakeKernel::new(Rules::default());
    let server = kernel.start_process("server");
    kernel.run(server, 500, 1000);
    let mut accounts = ProcessAccounts::new(&kernel.host);
    accounts.insert_unread(server.pid);
    accounts.read_unread(Duration::MAX);
    kernel.run(server, 10, 25);
    accounts.poll(server.pid);
    assert_eq!(accounts.unshown(server.pid)[ProcField::Faults], Some(25));
}

/// The faults that accounts give for four generations, which take 100 each, and of which the last
/// three end. Each is polled after so many of those ends.
fn faults_of_generations(ends_before_poll: [usize; 4]) -> u64 {
    let kernel = FakeKernel::new(Rules::default());
    let mut generations = vec![kernel.start_process("make")];
    for parent in 0..3 {
        generations.push(kernel.fork(generations[parent], "sh"));
    }
    let mut accounts = ProcessAccounts::new(&kernel.host);
    let mut shown = Vec::new();
    for ids in &generations {
        kernel.run(*ids, 10, 60);
        accounts.insert(ids.pid, CountFrom::Birth);
        shown.push(accounts.take_unshown(ids.pid));
        kernel.run(*ids, 10, 40);
    }
    for ends in 0..4 {
        if ends > 0 {
            kernel.exit_and_wait(generations[4 - ends]);
        }
        for (ids, _) in (generations.iter().zip(ends_before_poll)).filter(|it| it.1 == ends) {
            accounts.poll(ids.pid);
            shown.push(accounts.take_unshown(ids.pid));
        }
    }
    shown.extend(accounts.ended_children().by_parent.iter().map(|it| it.1));

    // What these polls were too early for is in the next interval.
    kernel.run(generations[0], 10, 0);
    for pid in accounts.pids() {
        accounts.poll(pid);
    }
    shown.extend(accounts.ended_children().by_parent.iter().map(|it| it.1));
    shown.iter().filter_map(|it| it[ProcField::Faults]).sum()
}

#[test]
fn generations_that_end_between_the_polls_of_one_tick_are_counted_once() {
    let cases = (0..256).map(|case| [1, 4, 16, 64].map(|place| case / place % 4));
    let counted = cases.map(|case| (case, faults_of_generations(case)));
    let wrong = Vec::from_iter(counted.filter(|(_, faults)| *faults != 400));
    assert_eq!(wrong, []);
}

#[test]
fn a_waited_child_that_counters_never_saw_makes_the_total_partial() {
    let kernel = FakeKernel::new(Rules::default());
    let shell = kernel.start_process("sh");
    let mut source = watch(&kernel, process(shell), FAULTS);
    let sudo = kernel.fork(shell, "sh");
    kernel.exec_privileged(sudo, "sudo");
    kernel.run(sudo, 40, 9000);
    kernel.exit_and_wait(sudo);
    kernel.run(shell, 10, 2);
    let missed = Value::Absent(Absence::NotCounted);
    let expected = [("(short-lived)", missed), ("sh", exact(2))];
    assert_eq!(rows(&tick(&mut source)), expected);
}
