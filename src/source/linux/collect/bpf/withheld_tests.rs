//! The hook on the running kernel, beside a task whose switches it is not shown.

use std::{
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread,
    time::Duration,
};

use rustix::thread::{CpuSet, gettid, sched_getcpu, sched_setaffinity};

use super::{
    config,
    counters::CpuCounters,
    drain::Drain,
    hooks::Hooks,
    open_counters,
    sums::{SummedTask, switches},
};
use crate::{
    registry::NameRegistry,
    skip::skip,
    source::{
        Demand,
        linux::{
            bpf::programs,
            host::Host,
            open::{CountOn, OpenPlan, PlanOptions, discover},
            tasks::TaskTable,
        },
    },
    work::touch_new_pages,
};

const PAGES: usize = 30_000;

/// Keeps this thread, and those that it starts, on its CPU.
fn stay_on_this_cpu() -> u32 {
    let (cpu, mut only) = (sched_getcpu(), CpuSet::new());
    only.set(cpu);
    sched_setaffinity(None, &only).unwrap();
    cpu as u32
}

/// One thread at a time, so that no fault blocks on the other's `mmap`.
fn take_faults(count: usize) {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _guard = ONE_AT_A_TIME.lock().unwrap();
    touch_new_pages(count);
}

/// The sums of a thread that takes `PAGES` faults, while a withheld one keeps preempting it and
/// takes faults too. The first counter is that of page faults. None without BPF.
fn sums_of_a_preempted_thread(names: &[&str]) -> Option<SummedTask> {
    let host = discover(&Host::running(Default::default()));
    let object = programs::relocated(&host).ok()?;
    let registry = NameRegistry::new(host.machine.clone());
    let events = |name: &&str| registry.quantity(name).unwrap().events();
    let demand = Demand {
        event_sets: names.iter().map(events).collect(),
        interval: Duration::ZERO,
        tasks: true,
        ..Demand::default()
    };
    let options = PlanOptions {
        on: CountOn::Cpus,
        cpus: Some(&[stay_on_this_cpu()]),
        ..PlanOptions::ON_TASKS
    };
    let plan = OpenPlan::new(&host, &demand.event_sets, options);
    let mut cpus = open_counters(&plan).ok()?;
    let mut table = TaskTable::for_samples(&host.roots, false);
    let is_over = AtomicBool::new(false);
    let (send_id, id) = mpsc::channel();
    thread::scope(|scope| {
        scope.spawn(|| {
            send_id.send(gettid().as_raw_pid()).unwrap();
            while !is_over.load(Ordering::Relaxed) {
                take_faults(20);
                thread::sleep(Duration::from_micros(500));
            }
        });
        let counters = cpus[0].descriptors().count();
        let mut config = config(&plan, &demand, &cpus, counters);
        config.withheld_tid = id.recv().unwrap() as u64;
        config.capacity = 4096;
        let hooks = Hooks::attach(object, &config, &cpus, None);
        let task = hooks.ok().and_then(|hooks| {
            let mut drain = Drain::new(hooks, 1, counters, Default::default());
            cpus.iter_mut().for_each(CpuCounters::enable);
            drain.run(&mut cpus, &mut table);
            let worker = scope.spawn(|| {
                for _ in 0..PAGES / 100 {
                    take_faults(100);
                    thread::yield_now();
                }
                gettid().as_raw_pid() as u32
            });
            while !worker.is_finished() {
                thread::sleep(Duration::from_millis(10));
                drain.run(&mut cpus, &mut table);
            }
            let tid = worker.join().unwrap();
            drain.run(&mut cpus, &mut table);
            let mut tasks = drain.tasks.take_in_order().into_iter();
            Some(tasks.find(|(id, _)| id.tid == tid)?.1)
        });
        is_over.store(true, Ordering::Relaxed);
        task
    })
}

#[test]
fn a_task_keeps_its_faults_after_a_withheld_switch() {
    let Some(task) = sums_of_a_preempted_thread(&["page-faults"]) else {
        return skip("root and BPF");
    };
    let sums = &task.on_cpus[0].1;
    assert!(switches(&task.last) > 3, "{task:?}");
    // perf counts a fault when it begins, and the task's totals when it ends.
    let faults = sums.value(0) as usize;
    assert!(faults.abs_diff(PAGES) < PAGES / 200, "{faults}");
    assert_eq!(task.missed_time, 0);
}

#[test]
fn a_task_is_known_to_lack_time_if_its_totals_cannot_tell_its_counts() {
    let Some(task) = sums_of_a_preempted_thread(&["page-faults", "alignment-faults"]) else {
        return skip("root and BPF");
    };
    let faults = task.on_cpus[0].1.value(0) as usize;
    assert!(faults < PAGES - PAGES / 200, "{faults}");
    assert!(task.missed_time > 0, "{task:?}");
}
