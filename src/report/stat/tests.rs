//! Reports of figures that no machine at hand can be made to give.

use std::sync::Arc;

use super::{baseline::Baseline, *};
use crate::{
    model::Run,
    registry::NameRegistry,
    report::text::TextOutput,
    value::{Absence, Note, Value},
};

/// A report of `instructions` and `branch-miss-ratio`.
fn report(runs: &[[Value; 2]]) -> StatReport {
    let registry = NameRegistry::new(Arc::default());
    let column = |name: &str| {
        let mut column = registry.quantity(name).unwrap();
        column.description = "What it means, at some length".into();
        column
    };
    let run = |values: &[Value; 2]| Run {
        exit_status: Some(0),
        times: [1.5, 1.0, 0.25].map(Value::exact),
        values: values.to_vec(),
        enabled_seconds: 1.25,
        regions: Vec::new(),
        parts: Vec::new(),
    };
    let columns = ["instructions", "branch-miss-ratio"].map(column).into();
    StatReport {
        subject: "make".into(),
        repeated: runs.len() > 1,
        ..StatReport::new(
            StatScope::Command,
            columns,
            &runs.iter().map(run).collect::<Vec<_>>(),
        )
    }
}

fn as_baseline(report: &StatReport) -> Baseline {
    let mut text = Vec::new();
    json::write(&mut text, report, None).unwrap();
    Baseline::parse(str::from_utf8(&text).unwrap()).unwrap()
}

#[test]
fn the_table_fits_every_column_within_the_terminal() {
    let before = as_baseline(&report(&[[2e9, 0.05].map(Value::exact)]));
    let ratio = Value::scaled(0.01, 4, 1);
    let now = report(&[[Value::exact(2.1e9), ratio], [Value::exact(2.3e9), ratio]]);
    let output = TextOutput {
        colour: false,
        width: Some(119),
    };
    let mut text = Vec::new();
    table::write(&mut text, &now, Some(&before), output).unwrap();
    let expected = "
 make (mean of 2 runs)

   2,200,000,000    instructions       +- 6.43 %  was 2,000,000,000  +10.00 %                       What it means,...
            4.00 %  branch-miss-ratio  +- 0.00 %  was 5.00 %         -20.00 %  estimated from 25 %  What it means,...

        1.500000 s  wall time          +- 0.00 %  was 1.500000 s         same
        1.000000 s  user time          +- 0.00 %  was 1.000000 s         same
        0.250000 s  system time        +- 0.00 %  was 0.250000 s         same

";
    assert_eq!(String::from_utf8(text).unwrap(), expected);
}

#[test]
fn a_baseline_is_set_only_beside_a_count_that_was_measured_alike() {
    let exact = Value::exact(100.0);
    let compare = |before: Value, now: Value| {
        let baseline = as_baseline(&report(&[[before, exact]]));
        baseline.reliable(&report(&[[now, exact]]), "instructions", now)
    };
    let user_only = exact.noted(Note::UserOnly);
    assert_eq!(compare(exact, Value::exact(7.0)), Ok(100.0));
    assert_eq!(compare(user_only, user_only), Ok(100.0));
    for (before, now, why) in [
        (
            exact,
            user_only,
            "is user-only here, but exact in the baseline",
        ),
        (
            user_only,
            exact,
            "is exact here, but user-only in the baseline",
        ),
        (
            Value::scaled(50.0, 2, 1),
            exact,
            "is estimated in the baseline",
        ),
        (
            exact.noted(Note::Suspect),
            exact,
            "is suspect in the baseline",
        ),
        (
            Value::Absent(Absence::Unsupported),
            exact,
            "is absent from the baseline (unsupported)",
        ),
    ] {
        assert_eq!(compare(before, now), Err(format!("instructions {why}")));
    }
}
