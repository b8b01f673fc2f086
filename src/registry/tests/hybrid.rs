//! Metrics of a hybrid CPU, for a task that ran on several of its core types.

use super::{
    tables::{tree, with_tables},
    *,
};
use crate::value::Absence;

const TABLE: &str = r#"[
    {"EventName": "SMALL.RETIRING", "EventCode": "0xc2", "Unit": "cpu_atom"},
    {"MetricName": "tma_retiring", "Unit": "cpu_atom", "ScaleUnit": "100%",
     "MetricExpr": "cpu_atom@SMALL.RETIRING@ / (5 * cpu_atom@cycles@)"},
    {"MetricName": "tma_retiring", "Unit": "cpu_core", "ScaleUnit": "100%",
     "MetricExpr": "cpu_core@topdown\\-retiring@ / cpu_core@slots@"},
    {"MetricName": "per_cycle", "Unit": "cpu_core", "MetricExpr": "instructions / cycles"},
    {"MetricName": "cost", "Unit": "cpu_core", "MetricExpr": "1 / per_cycle"},
    {"MetricName": "cost", "Unit": "cpu_atom", "MetricExpr": "cycles / instructions"},
    {"MetricName": "speed", "Unit": "cpu_core", "MetricExpr": "instructions / duration_time"},
    {"MetricName": "speed", "Unit": "cpu_atom", "MetricExpr": "instructions / duration_time"}]"#;

/// The value for a task that retired so many instructions on `cpu_core`, `cpu_atom` and
/// `cpu_lowpower`. An event that does not name its PMU is unsupported after time on one that it
/// has no encoding for, as the source has it.
fn for_task(registry: &NameRegistry, name: &str, instructions: [f64; 3]) -> Value {
    let pmus = ["cpu_core", "cpu_atom", "cpu_lowpower"];
    let count = |encoding: &Encoding| {
        let index = pmus.iter().position(|pmu| *pmu == encoding.pmu).unwrap();
        let is_generic = encoding.type_id == Encoding::TYPE_HARDWARE;
        let per_instruction = match (index, is_generic, encoding.config as u32) {
            (0, true, 0) => 1.25,
            (_, true, 0) => 2.0,
            (0, false, 0x0400 | 0x01a4) => 7.5,
            (0, false, 0x8000 | 0x02c2) => 1.125,
            _ => 1.0,
        };
        instructions[index] * per_instruction
    };
    let quantity = registry.quantity(name).unwrap();
    let input = |index: usize| {
        let Counting::Perf {
            encodings,
            names_its_pmu,
        } = &quantity.inputs[index].event.counting
        else {
            panic!("{name} needs {:?}", quantity.inputs[index]);
        };
        let is_missed = |(pmu, count): (&str, f64)| {
            count > 0.0 && encodings.iter().all(|encoding| encoding.pmu != pmu)
        };
        if !names_its_pmu && pmus.into_iter().zip(instructions).any(is_missed) {
            Value::Absent(Absence::Unsupported)
        } else {
            Value::exact(encodings.iter().map(count).sum())
        }
    };
    quantity.evaluate(&input, &context())
}

#[test]
fn a_metric_that_both_types_define_covers_both() {
    let folder = tree(&[("table.json", TABLE)]);
    let registry = with_tables(ALDER_LAKE, folder.path());
    // 400 instructions take 500 cycles and 3,000 slots, of which 450 retire. On an E-core, 100 take
    // 200 cycles and 1,000 slots, of which 100 retire.
    for (name, instructions, expected) in [
        ("tma_retiring", [400.0, 100.0, 0.0], 550.0 / 4000.0),
        ("retiring", [400.0, 100.0, 0.0], 550.0 / 4000.0),
        ("tma_retiring", [400.0, 0.0, 0.0], 0.15),
        ("tma_retiring", [0.0, 100.0, 0.0], 0.1),
        ("cpu_atom/tma_retiring/", [400.0, 100.0, 0.0], 0.1),
        ("cost", [400.0, 100.0, 0.0], 700.0 / 500.0),
        ("speed", [400.0, 100.0, 0.0], 250.0),
        ("speed", [0.0; 3], 0.0),
    ] {
        assert_close(for_task(&registry, name, instructions), expected, name);
    }
    let absence = |name, instructions| for_task(&registry, name, instructions).absence();
    assert_eq!(absence("tma_retiring", [0.0; 3]), Some(Absence::Undefined));
    assert_eq!(
        absence("per_cycle", [4.0, 1.0, 0.0]),
        Some(Absence::Unsupported)
    );
}

#[test]
fn what_two_of_three_types_define_is_unsupported_only_after_time_on_the_third() {
    let folder = tree(&[("table.json", TABLE)]);
    let registry = with_tables(ARROW_LAKE_H, folder.path());
    for (name, expected) in [("speed", 250.0), ("PAPI_VEC_INS", 500.0)] {
        assert_close(
            for_task(&registry, name, [400.0, 100.0, 0.0]),
            expected,
            name,
        );
        let everywhere = for_task(&registry, name, [400.0, 100.0, 1.0]);
        assert_eq!(everywhere, Value::Absent(Absence::Unsupported), "{name}");
    }
}

#[test]
fn an_event_built_in_for_one_type_comes_from_the_tables_for_the_other() {
    let table = r#"[{"EventName": "L1D.REPLACEMENT", "EventCode": "0x7", "Unit": "cpu_atom"}]"#;
    let folder = tree(&[("table.json", table)]);
    let registry = with_tables(ALDER_LAKE, folder.path());
    assert_eq!(encoding(&registry, "cpu_atom/l1d.replacement/").config, 7);
    let on_both = for_task(&registry, "l1d.replacement", [400.0, 100.0, 0.0]);
    assert_eq!(on_both, Value::exact(500.0));
}
