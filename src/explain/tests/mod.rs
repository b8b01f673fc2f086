//! Explanations of scripted ticks, and of simulated PMUs.

mod time;
mod tree;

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
