//! Searching and completing.

use super::*;
use crate::formula::Names;

fn names(entries: Vec<&Entry>) -> Vec<&str> {
    entries
        .into_iter()
        .map(|entry| entry.name.as_str())
        .collect()
}

#[test]
fn completion_ignores_case_and_takes_underscores_for_dots() {
    let registry = for_cpu(SKYLAKE_SERVER);
    assert_eq!(
        names(registry.complete("MEM_LOAD_RETIRED_L1", 9)),
        ["mem_load_retired.l1_hit", "mem_load_retired.l1_miss"]
    );
    assert_eq!(
        names(registry.complete("cycles", 2)),
        ["cycles", "cycles-per-instruction"]
    );
    assert_eq!(
        names(registry.complete("ldm_pend", 9)),
        ["cycle_activity.stalls_ldm_pending"]
    );
}

#[test]
fn a_search_needs_every_word_and_puts_matching_names_first() {
    let registry = bare();
    assert_eq!(
        names(registry.search("STORAGE waited share")),
        ["major-fault-ratio"]
    );
    assert_eq!(names(registry.search("cs"))[0], "context-switches");
    let found = names(registry.search("branch"));
    let last_by_name = found
        .iter()
        .rposition(|name| name.contains("branch"))
        .unwrap();
    assert!(
        found[..last_by_name]
            .iter()
            .all(|name| name.contains("branch"))
    );
    assert!(found[last_by_name..].contains(&"PAPI_BR_MSP"));
    assert_eq!(registry.search(" ").len(), registry.entries().len());
}

#[test]
fn a_new_metric_is_completed_at_once() {
    let mut registry = bare();
    assert!(!registry.completes("zeb"));
    registry.define("zebra", "faults*2").unwrap();
    assert_eq!(registry.complete("zeb", 5)[0].description, "faults * 2");
}

struct Kernel(Result<(), Problem>);

impl Tracepoints for Kernel {
    fn id(&self, system: &str, name: &str) -> Result<Option<u64>, Problem> {
        self.0
            .clone()
            .map(|()| ((system, name) == ("sched", "sched_switch")).then_some(316))
    }

    fn names(&self) -> Result<Vec<String>, Problem> {
        self.0
            .clone()
            .map(|()| vec!["sched:sched_switch".to_owned()])
    }
}

#[test]
fn a_misspelt_tracepoint_is_an_error_and_an_unreadable_one_is_missing() {
    let readable = bare().with_tracepoints(Kernel(Ok(())));
    let found = encoding(&readable, "sched:sched_switch");
    assert_eq!((found.type_id, found.config), (2, 316));
    assert!(refusal(&readable, "sched:sched_swich").ends_with("did you mean sched:sched_switch?"));
    assert!(readable.quantity("sched:../../x").is_err());

    let closed = bare().with_tracepoints(Kernel(Err(Problem::BadDefinition("closed".into()))));
    assert_eq!(lack(&closed, "sched:sched_swich"), "closed");
    let difference = closed.formula(None, "cs-sched:sched_switch").unwrap();
    assert_eq!(
        keys(&difference),
        ["context-switches", "sched:sched_switch"]
    );
}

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
