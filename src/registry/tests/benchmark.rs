//! A benchmark of the catalogue. It is here, and not in `benches/`, since it times private
//! functions.

use super::*;

/// Prints how long the editor's work for one keystroke takes among 15,000 names, beside the
/// obvious way to find a suggestion, which is the edit distance to every name.
#[test]
#[ignore = "a benchmark; run it with --release -- --ignored --nocapture"]
fn benchmark_keystrokes() {
    use std::time::{Duration, Instant};

    let words = [
        "cache",
        "lookup",
        "miss",
        "remote",
        "occupancy",
        "insert",
        "credit",
        "snoop",
    ];
    let record = |index: usize| {
        let [a, b, c] = [1, 8, 64].map(|step| words[index / step % words.len()]);
        serde_json::json!({
            "EventName": format!("unc_{a}_{b}.{c}_{index}"),
            "EventCode": "0x1",
            "BriefDescription": format!("Counts each {a} of a {b} that leads to a {c}. ").repeat(3),
        })
    };
    let folder = tempfile::tempdir().unwrap();
    let table = serde_json::to_string(&(0..15_000).map(record).collect::<Vec<_>>()).unwrap();
    std::fs::write(folder.path().join("many.json"), table).unwrap();
    let time = |work: &mut dyn FnMut() -> usize| {
        let start = Instant::now();
        std::hint::black_box(work());
        start.elapsed()
    };
    let mut registry = bare();
    println!(
        "start-up: {:?}",
        time(&mut || for_cpu(SKYLAKE_SERVER)
            .view("overview", &Anything)
            .unwrap()
            .len())
    );
    registry.add_tables(folder.path(), true);
    println!("loading: {:?}", time(&mut || registry.entries().len()));
    let typed = "unc_cache_lokup.remote_1234";
    let slowest = |work: &dyn Fn(&str) -> usize| {
        let best_of_five = |end| (0..5).map(|_| time(&mut || work(&typed[..end]))).min();
        (1..=typed.len())
            .filter_map(best_of_five)
            .max()
            .unwrap_or(Duration::ZERO)
    };
    let check = |text: &str| usize::from(registry.formula(None, text).is_ok());
    let scan = |text: &str| {
        registry
            .entries()
            .iter()
            .map(|entry| strsim::osa_distance(text, &entry.name))
            .sum()
    };
    println!("check and suggest: {:?}", slowest(&check));
    println!(
        "complete: {:?}",
        slowest(&|text| registry.complete(text, 10).len())
    );
    println!("search: {:?}", slowest(&|text| registry.search(text).len()));
    println!("edit distance to every name: {:?}", slowest(&scan));
    assert!(registry.entries().len() > 15_000);
}
