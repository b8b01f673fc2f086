//! Retire latencies in Intel's formulas, from small tables written here.

use super::{
    tables::{tree, with_tables},
    *,
};
use crate::value::Note;

#[track_caller]
fn assert_estimate(registry: &NameRegistry, name: &str, expected: f64) {
    let quantity = registry.quantity(name).unwrap();
    let found = quantity.evaluate(&|_| Value::exact(10.0), &context());
    assert_close(found, expected, name);
    assert!(found.has(Note::Estimated), "{name}");
}

#[test]
fn in_linuxs_tables_a_latency_is_its_events_mean_or_else_the_formulas_bound() {
    let table = r#"[
        {"EventName": "KNOWN", "EventCode": "0x1", "RetirementLatencyMean": 7.5},
        {"EventName": "UNKNOWN", "EventCode": "0x2"},
        {"MetricName": "plain", "MetricExpr": "KNOWN * KNOWN:R"},
        {"MetricName": "with_pmu", "MetricExpr": "cpu@KNOWN@ * min(cpu@KNOWN@R, 9)"},
        {"MetricName": "misspelt", "MetricExpr": "1 + KNOWN * PEBS"},
        {"MetricName": "outer", "MetricExpr": "plain + 1"},
        {"MetricName": "bounded", "MetricExpr": "UNKNOWN * min(UNKNOWN:R, 9)"},
        {"MetricName": "unbounded", "MetricExpr": "UNKNOWN * UNKNOWN:R"},
        {"MetricName": "counted", "MetricExpr": "2 if KNOWN >= 10 & KNOWN <= 10 else 3"}]"#;
    let folder = tree(&[("table.json", table)]);
    let registry = with_tables(GRANITE_RAPIDS, folder.path());
    for (name, expected) in [
        ("plain", 75.0),
        ("with_pmu", 75.0),
        ("misspelt", 76.0),
        ("outer", 76.0),
        ("bounded", 90.0),
    ] {
        assert_estimate(&registry, name, expected);
    }
    assert!(lack(&registry, "unbounded").contains("UNKNOWN:R: the tables have no mean"));
    let counted = registry.quantity("counted").unwrap();
    assert_eq!(value(&counted, &[("known", 10.0)]), Value::exact(2.0));
}

#[test]
fn in_intels_tables_the_means_have_a_file_of_their_own() {
    let events = r#"{"Events": [{"EventName": "E.X", "EventCode": "0x01"}]}"#;
    let metrics = r#"{"Metrics": [{"MetricName": "M",
        "Events": [{"Name": "E.X", "Alias": "a"}, {"Name": "E.X:retire_latency", "Alias": "b"}],
        "Formula": "min( ( a * b ) , a * 9 ) if ( b > = 0 ) else ( a * 9 )"}]}"#;
    let means = r#"{"Platform": {}, "Data": {"E.X": {"MIN": 0, "MAX": 80, "MEAN": 4.5}}}"#;
    let mapfile = "GenuineIntel-6-AD,V1,/events.json,core,,,\n\
                   GenuineIntel-6-AD,V1,/metrics.json,metrics,,,\n\
                   GenuineIntel-6-AD,V1,/means.json,retire latency,,,\n";
    let files = [
        ("mapfile.csv", mapfile),
        ("events.json", events),
        ("metrics.json", metrics),
        ("means.json", means),
    ];
    for (files, expected) in [(&files[..], 45.0), (&files[..3], 90.0)] {
        let folder = tree(files);
        let registry = with_tables(GRANITE_RAPIDS, folder.path());
        assert_estimate(&registry, "m", expected);
        assert_eq!(registry.table_warnings(), [""; 0]);
    }
}
