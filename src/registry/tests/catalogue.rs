//! Searching and completing.

use super::*;
use crate::formula::KnownNames;

fn names(entries: Vec<&CatalogueEntry>) -> Vec<&str> {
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
fn a_search_needs_every_word() {
    let registry = bare();
    assert_eq!(
        names(registry.search("STORAGE waited share")),
        ["major-fault-ratio"]
    );
}

#[test]
fn a_search_puts_matching_names_first() {
    let registry = bare();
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

struct FakeTracepoints(Result<(), Problem>);

impl Tracepoints for FakeTracepoints {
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
fn a_misspelt_tracepoint_is_an_error() {
    let readable = bare().with_tracepoints(FakeTracepoints(Ok(())));
    let found = encoding(&readable, "sched:sched_switch");
    assert_eq!((found.type_id, found.config), (2, 316));
    assert!(refusal(&readable, "sched:sched_swich").ends_with("did you mean sched:sched_switch?"));
    assert!(readable.quantity("sched:../../x").is_err());
}

#[test]
fn an_unreadable_tracepoint_is_missing() {
    let closed = bare().with_tracepoints(FakeTracepoints(Err(Problem::BadDefinition(
        "closed".into(),
    ))));
    assert_eq!(lack(&closed, "sched:sched_swich"), "closed");
    let difference = closed.formula(None, "cs-sched:sched_switch").unwrap();
    assert_eq!(
        keys(&difference),
        ["context-switches", "sched:sched_switch"]
    );
}

#[test]
fn a_search_puts_whole_words_before_parts_of_words() {
    let registry = bare();
    let found = names(registry.search("io"));
    assert!(found[0].starts_with("io-wait"), "{found:?}");
    assert!(found.contains(&"cpu-migrations"));
}
