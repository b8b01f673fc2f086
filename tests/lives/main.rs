//! Every way of watching, on every kind of process, for every kind of user, against `perf stat`.
//!
//! A new collector or way of watching joins `Mode`, and must then pass the whole table.
#![cfg(target_os = "linux")]
#![allow(
    clippy::unwrap_used,
    reason = "a test's helpers may panic as the test itself does"
)]

mod cells;
mod library;
mod observer;
mod round;
#[allow(dead_code, reason = "it is made for the other crate")]
#[path = "../it/support/mod.rs"]
mod support;

use proptest::{
    prelude::*,
    strategy::ValueTree,
    test_runner::{Config, RngSeed, TestRunner},
};

use crate::{
    cells::{Life, Privilege},
    round::Programs,
    support::{can_use_bpf, require, skip::is_in_guest},
};

const RANDOM_TREES: usize = 6;

/// Runs each batch of lives with each privilege, undisturbed and with pmtop stopped for a while.
fn check(batches: &[Vec<Life>]) {
    let programs = can_use_bpf().then(Programs::prepare).flatten();
    require!(
        programs.is_some(),
        "root, BPF, perf and cgroups of version 2"
    );
    // A guest is there for its kernel's BPF, and is too slow for more.
    let privileges = if is_in_guest() {
        &[Privilege::Root]
    } else {
        &Privilege::ALL[..]
    };
    let mut failures = Vec::new();
    for lives in batches {
        failures.extend(round::run(programs.as_ref().unwrap(), lives, privileges));
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

#[test]
fn every_way_of_watching_adds_up_for_every_life() {
    // A launched life must not take the `daemon` beside it, which has its name, for its own orphan.
    // The ring buffers that `switches` overflows would lose the other lives' samples too.
    let batches = [
        "plain threads execs daemon",
        "children undumpable thread-exec leader-exits",
        "switches",
    ];
    check(&batches.map(|batch| batch.split(' ').map(Life::new).collect()));
}

#[test]
fn every_way_of_watching_adds_up_for_random_trees_of_tasks() {
    let seed = std::env::var("PMTOP_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut runner = TestRunner::new(Config {
        rng_seed: RngSeed::Fixed(seed),
        ..Config::default()
    });
    let mut lives = Vec::new();
    for _ in 0..RANDOM_TREES {
        let parts = prop::collection::vec(process(3), 4..8).new_tree(&mut runner);
        // The root's own steps make the faults of starting up a small share.
        let root = "wwwwwwwwwwss".repeat(3);
        lives.push(Life::new(&format!(
            ":{root}{}{root}",
            parts.unwrap().current().join("sss")
        )));
    }
    check(&[lives]);
}

/// The steps of a thread, in the notation of `lives.c`, with tasks nested at most `depth` deep.
fn thread(depth: u32) -> BoxedStrategy<String> {
    let own = prop::sample::select(&["w", "wwww", "s", "ssss"][..]).prop_map(String::from);
    if depth == 0 {
        return prop::collection::vec(own, 1..5)
            .prop_map(|steps| steps.concat())
            .boxed();
    }
    let step = prop_oneof![
        6 => own,
        2 => thread(depth - 1).prop_map(|steps| format!("t({steps})")),
        3 => process(depth - 1).prop_map(|steps| format!("f({steps})")),
        1 => process(depth - 1).prop_map(|steps| format!("o({steps})")),
    ];
    prop::collection::vec(step, 1..6)
        .prop_map(|steps| steps.concat())
        .boxed()
}

/// The steps of a main thread, which can also exec.
fn process(depth: u32) -> BoxedStrategy<String> {
    let exec = prop::sample::select(&["", "", "e", "x"][..]);
    (thread(depth), exec, thread(0))
        .prop_map(|(before, exec, after)| before + exec + &after)
        .boxed()
}
