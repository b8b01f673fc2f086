//! Metrics, the order of lookup, and views.

use super::*;
use crate::{
    formula::Severity,
    machine::PmuKind,
    value::{Absence, Note},
};

#[test]
fn every_built_in_name_resolves_even_with_no_pmu() {
    let registry = bare();
    for entry in registry.entries() {
        let quantity = registry.quantity(&entry.name);
        let quantity = quantity.unwrap_or_else(|why| panic!("{}: {why}", entry.name));
        assert_eq!(quantity.kind, entry.kind, "{}", entry.name);
        assert!(!quantity.description.is_empty(), "{}", entry.name);
    }
    for view in registry.views() {
        for column in view.columns.iter().chain(&view.without_pmu) {
            registry.quantity(column).unwrap();
        }
    }
}

#[test]
fn aliases_share_a_key_and_are_counted_once() {
    let quantity = bare()
        .formula(None, "cs + 'context-switches' + faults")
        .unwrap();
    assert_eq!(keys(&quantity), ["context-switches", "page-faults"]);
    let counts = [("context-switches", 10.0), ("page-faults", 3.0)];
    assert_eq!(value(&quantity, &counts), Value::exact(23.0));
}

#[test]
fn a_metric_stands_for_its_value_in_another() {
    let mut registry = bare();
    registry.define("twice", "2 * ipc").unwrap();
    let quantity = registry
        .formula(None, "twice + rate(instructions)")
        .unwrap();
    let counts = [("instructions", 300.0), ("cycles", 200.0)];
    assert_eq!(value(&quantity, &counts), Value::exact(153.0));
}

#[test]
fn a_circle_of_metrics_is_refused_and_named() {
    let mut registry = bare();
    registry.define("a", "1").unwrap();
    registry.define("b", "a + 1").unwrap();
    let fault = registry.define("a", "2 * b").unwrap_err();
    assert!(fault.message.contains("a -> b -> a"), "{fault}");
    assert_eq!(fault.span, 4..5);
    assert_eq!(
        value(&registry.quantity("b").unwrap(), &[]),
        Value::exact(2.0)
    );
}

#[test]
fn metrics_that_fan_out_are_worked_out_once_each() {
    let mut registry = bare();
    registry.define("a0", "faults").unwrap();
    registry.define("b0", "faults").unwrap();
    for level in 1..=50 {
        let sum = format!("a{0} + b{0}", level - 1);
        registry.declare(&format!("a{level}"), &sum);
        registry.declare(&format!("b{level}"), &sum);
    }
    let quantity = registry.quantity("a50").unwrap();
    assert_eq!(
        value(&quantity, &[("page-faults", 1.0)]),
        Value::exact(2f64.powi(50))
    );
}

#[test]
fn a_long_chain_of_metrics_is_refused() {
    let mut registry = bare();
    for level in 0..1000 {
        registry.declare(&format!("m{level}"), &format!("m{} + 1", level + 1));
    }
    assert!(
        registry
            .quantity("m0")
            .unwrap_err()
            .message
            .contains("64 levels")
    );
}

#[test]
fn typing_errors_get_suggestions() {
    let registry = bare();
    let fault = registry.formula(None, "1 + page-fualts").unwrap_err();
    assert_eq!((fault.severity, fault.span), (Severity::Error, 4..15));
    assert_eq!(fault.suggestions, ["page-faults"]);
    assert_eq!(
        registry.quantity("cylces:u").unwrap_err().suggestions,
        ["cycles:u"]
    );
}

#[test]
fn an_unfinished_name_is_only_a_hint() {
    let registry = bare();
    assert_eq!(
        registry.formula(None, "1 + page-fa").unwrap_err().severity,
        Severity::Hint
    );
}

#[test]
fn a_modifier_on_a_metric_reaches_its_events() {
    let registry = bare();
    assert_eq!(
        keys(&registry.quantity("ipc:u").unwrap()),
        ["instructions:u", "cycles:u"]
    );
    assert_eq!(
        keys(&registry.quantity("PAPI_TOT_INS:k").unwrap()),
        ["instructions:k"]
    );
    assert!(registry.quantity("cpu-percent:u").is_err());
}

#[test]
fn user_only_counts_withhold_just_the_metrics_that_need_kernel_mode() {
    let user_only = |_| Value::exact(1e9).noted(Note::UserOnly);
    let evaluate = |name| {
        bare()
            .quantity(name)
            .unwrap()
            .evaluate(&user_only, &context())
    };
    assert_eq!(
        evaluate("gigahertz"),
        Value::Absent(Absence::PermissionDenied)
    );
    assert_eq!(evaluate("ipc"), Value::exact(1.0).noted(Note::UserOnly));
}

#[test]
fn a_native_metric_inherits_notes_and_absence() {
    let mut registry = bare();
    let inputs = vec!["faults".to_owned(), "cs".to_owned()];
    let calculation: Calculation =
        Arc::new(|inputs, _| (inputs[1] > 0.0).then(|| inputs[0] - inputs[1]));
    let quantity = registry.define_native("gap", inputs, calculation).unwrap();
    let evaluate = |counts: [Value; 2]| quantity.evaluate(&|index| counts[index], &context());
    let noted = |number| Value::exact(number).noted(Note::FromProc);
    assert_eq!(evaluate([Value::exact(5.0), noted(2.0)]), noted(3.0));
    assert_eq!(
        evaluate([Value::exact(5.0), Value::ZERO]),
        Value::Absent(Absence::Undefined)
    );
    let denied = Value::Absent(Absence::PermissionDenied);
    assert_eq!(evaluate([denied, noted(2.0)]), denied);
}

struct SoftwareOnly;

impl Availability for SoftwareOnly {
    fn of(&self, event: &Event) -> Result<(), Problem> {
        if event
            .encodings()
            .iter()
            .all(|encoding| encoding.kind == PmuKind::Software)
        {
            Ok(())
        } else {
            Err(Problem::NoCorePmu { in_vm: true })
        }
    }
}

#[test]
fn with_no_pmu_the_overview_has_software_columns_and_one_reason() {
    let selection = bare().select("overview", &SoftwareOnly).unwrap();
    let names: Vec<_> = selection
        .quantities
        .iter()
        .map(|quantity| &quantity.name)
        .collect();
    let expected = "cpu-percent kernel-share run-wait-percent context-switches cpu-migrations \
                    minor-faults major-faults";
    assert_eq!(names, expected.split(' ').collect::<Vec<_>>());
    assert_eq!(selection.missing, [Problem::NoCorePmu { in_vm: true }]);
}

#[test]
fn the_default_views_need_four_hardware_events_at_most() {
    for name in ["overview", "stat"] {
        let quantities = bare().view(name, &Anything).unwrap();
        let events = quantities.iter().flat_map(Quantity::events);
        let hardware = events.filter(|event| SoftwareOnly.of(event).is_err());
        let keys: std::collections::BTreeSet<_> = hardware.map(|event| event.key.clone()).collect();
        assert_eq!(keys.len(), 4, "{name}");
    }
}

#[test]
fn no_built_in_definition_has_a_generic_events_name() {
    for definition in &built_in().definitions {
        assert!(
            generic::find(&definition.name).is_none(),
            "{}",
            definition.name
        );
    }
}
