//! The formula editor's work for its slowest keystroke among 15,000 similar names. Beside it is the
//! obvious way to find a suggestion, which is the edit distance to every name.
//!
//! `cargo bench --features bench --bench keystrokes`

#![allow(clippy::print_stdout)]

use std::{
    fs,
    hint::black_box,
    io,
    time::{Duration, Instant},
};

use pmtop::EditorLookups;
use serde_json::{Value as Json, json};

const EVENTS: usize = 15_000;
const ROUNDS: usize = 5;
const WORDS: [&str; 8] = [
    "cache",
    "lookup",
    "miss",
    "remote",
    "occupancy",
    "insert",
    "credit",
    "snoop",
];
/// An event's name with one letter missing.
const TYPED: &str = "unc_cache_lokup.remote_1234";

fn event(index: usize) -> Json {
    let [a, b, c] = [1, 8, 64].map(|step| WORDS[index / step % WORDS.len()]);
    json!({
        "EventName": format!("unc_{a}_{b}.{c}_{index}"),
        "EventCode": "0x1",
        "BriefDescription": format!("Counts each {a} of a {b} that leads to a {c}. ").repeat(3),
    })
}

fn time<T>(work: impl FnOnce() -> T) -> Duration {
    let start = Instant::now();
    black_box(work());
    start.elapsed()
}

/// The longest that `work` takes for any beginning of the typed text, each at its best round.
fn slowest_keystroke<T>(work: impl Fn(&str) -> T) -> Duration {
    let mut slowest = Duration::ZERO;
    for end in 1..=TYPED.len() {
        let best = (0..ROUNDS).map(|_| time(|| work(&TYPED[..end]))).min();
        slowest = slowest.max(best.unwrap_or_default());
    }
    slowest
}

fn main() -> io::Result<()> {
    let folder = tempfile::tempdir()?;
    let table: Json = (0..EVENTS).map(event).collect();
    fs::write(folder.path().join("many.json"), table.to_string())?;
    let lookups = EditorLookups::new(folder.path());
    let loading = time(|| lookups.names().next());
    assert!(lookups.names().count() > EVENTS);
    for (work, took) in [
        ("loading", loading),
        ("complete", slowest_keystroke(|text| lookups.complete(text))),
        ("search", slowest_keystroke(|text| lookups.search(text))),
        (
            "check and suggest",
            slowest_keystroke(|text| lookups.check(text)),
        ),
        (
            "edit distance to every name",
            slowest_keystroke(|text| distance_to_all(&lookups, text)),
        ),
    ] {
        println!("{work}: {took:.1?}");
    }
    Ok(())
}

fn distance_to_all(lookups: &EditorLookups, text: &str) -> usize {
    lookups
        .names()
        .map(|name| strsim::osa_distance(text, name))
        .sum()
}
