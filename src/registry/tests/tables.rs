//! Reading vendors' tables, from small ones written here.

use std::fs;

use tempfile::TempDir;

use super::*;

pub(super) fn tree(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

pub(super) fn with_tables(id: &str, folder: &std::path::Path) -> NameRegistry {
    let mut registry = for_cpu(id);
    registry.add_tables(folder, true);
    registry
}

const MAPFILE: &str = "Family-model,Version,Filename,EventType\n\
    GenuineIntel-6-55-[01234],v1,early,core\nGenuineIntel-6-(55|97),v1,late,core\n";

fn two_cpus() -> TempDir {
    tree(&[
        ("arch/x86/mapfile.csv", MAPFILE),
        (
            "arch/x86/early/a.json",
            r#"[{"EventName": "X.Y", "EventCode": "0x11"}]"#,
        ),
        (
            "arch/x86/late/a.json",
            r#"[{"EventName": "X.Y", "EventCode": "0x22"}]"#,
        ),
    ])
}

#[test]
fn the_first_matching_row_of_a_mapfile_wins() {
    let folder = two_cpus();
    assert_eq!(
        encoding(&with_tables(SKYLAKE_SERVER, folder.path()), "x_y").config,
        0x11
    );
    assert_eq!(
        encoding(&with_tables("GenuineIntel-6-55-7", folder.path()), "x.y").config,
        0x22
    );
}

#[test]
fn another_cpus_folder_is_not_used_even_when_it_is_named() {
    let folder = two_cpus();
    let late = folder.path().join("arch/x86/late");
    let registry = with_tables(SKYLAKE_SERVER, &late);
    assert!(registry.quantity("x.y").is_err());
    assert!(registry.table_warnings()[0].ends_with("no event table for GenuineIntel-6-55-4"));
    assert_eq!(
        encoding(&with_tables("GenuineIntel-6-55-7", &late), "x.y").config,
        0x22
    );
}

#[test]
fn a_file_named_after_a_cpu_serves_only_that_one() {
    let listing = r#"[{"EventName": "x.y", "EventType": "Kernel PMU event", "Topic": "cache",
        "Encoding": "cpu/event=0x51,period=0x186a3,umask=0x1/"
}Error: failed to open tracing events directory
]"#;
    let folder = tree(&[("GenuineIntel-6-55-4.json", listing)]);
    assert_eq!(
        encoding(&with_tables(SKYLAKE_SERVER, folder.path()), "x.y").config,
        0x151
    );
    assert!(with_tables(ZEN_4, folder.path()).quantity("x.y").is_err());
}

/// perf 6.3 prints the first filter as 0xbc000491.
#[test]
fn offcore_filters_are_dropped_if_perf_may_have_cut_them_short() {
    let listing = |first: &str| {
        let event = |(name, filter)| {
            format!(
                r#"{{"EventName": "{name}", "EventType": "", "Topic": "memory", "Encoding": "cpu/event=0xb7,offcore_rsp={filter}/"}}"#
            )
        };
        format!(
            "[{}]",
            [("wide", first), ("narrow", "0x10491")]
                .map(event)
                .join(",")
        )
    };
    let whole = tree(&[("list.json", &listing("0x3fbc000491"))]);
    assert_eq!(
        encoding(&with_tables(SKYLAKE_SERVER, whole.path()), "wide").config1,
        0x3f_bc00_0491
    );
    let cut = tree(&[("list.json", &listing("0xbc000491"))]);
    let registry = with_tables(SKYLAKE_SERVER, cut.path());
    assert!(registry.quantity("wide").is_err());
    assert!(registry.table_warnings()[0].contains("2 offcore events are left out"));
    let imported = read_listing(
        &listing("0xbc000491"),
        ListingFormat::Json,
        registry.machine(),
    )
    .unwrap();
    assert_eq!((imported.events, imported.truncated), (0, 2));
}

#[test]
fn broken_files_are_named_only_once_needed_and_the_rest_load() {
    let folder = tree(&[
        ("cut.json", r#"[{"EventName": "#),
        (
            "mixed.json",
            r#"[{"EventName": "BAD", "EventCode": "x"}, {"EventName": "GOOD", "EventCode": 7}]"#,
        ),
        ("number.json", "7"),
    ]);
    fs::File::create(folder.path().join("vast.json"))
        .unwrap()
        .set_len(1 << 40)
        .unwrap();
    let registry = with_tables(SKYLAKE_SERVER, folder.path());
    for view in registry.views() {
        registry.view(&view.name, &Anything).unwrap();
    }
    assert_eq!(
        registry.table_warnings(),
        [""; 0],
        "built-in names read no table"
    );
    assert_eq!(encoding(&registry, "good").config, 7);
    let expected = [
        "cut.json: not valid JSON",
        "mixed.json: BAD is left out: its EventCode is not a number",
        "number.json: expected a list",
        "vast.json: ",
    ];
    assert_eq!(registry.table_warnings().len(), expected.len());
    for (warning, words) in registry.table_warnings().iter().zip(expected) {
        assert!(warning.contains(words), "{warning}");
    }
}

#[test]
fn registers_constraints_and_units_carry_over() {
    let events = r#"[
        {"EventName": "ANY", "EventCode": "0xB7, 0xBB", "UMask": "0x01", "Counter": "0,1,2,3",
         "MSRIndex": "0x1a6,0x1a7", "MSRValue": "0x10001"},
        {"EventName": "ONE", "EventCode": "0x48", "CounterMask": "10", "Invert": "1", "Counter": "2"},
        {"EventName": "UNC", "EventCode": "0x4", "Unit": "iMC", "ScaleUnit": "64Bytes", "Counter": "0"}]"#;
    let folder = tree(&[("events.json", events)]);
    let registry = with_tables(SKYLAKE_SERVER, folder.path());
    let [any, one, uncore] = ["any", "one", "unc"].map(|name| encoding(&registry, name));
    assert_eq!(
        (any.config, any.config1, any.counters),
        (0x1b7, 0x1_0001, None)
    );
    assert_eq!((one.config, one.counters), (0x0a80_0048, Some(0b100)));
    assert_eq!((uncore.pmu.as_str(), uncore.scale), ("uncore_imc", 64.0));
}

#[test]
fn arm_events_take_their_codes_from_the_architectures_files() {
    let folder = tree(&[
        (
            "mapfile.csv",
            "# a comment\n0x00000000410fd0c0,v1,arm/n1,core\n",
        ),
        (
            "common.json",
            r#"[{"EventName": "STD", "EventCode": "0x70", "BriefDescription": "theirs"}]"#,
        ),
        (
            "arm/n1/a.json",
            r#"[{"ArchStdEvent": "std", "BriefDescription": "ours"}]"#,
        ),
    ]);
    let registry = with_tables("0x413fd0c1", folder.path());
    assert_eq!(encoding(&registry, "std").config, 0x70);
    assert_eq!(registry.quantity("std").unwrap().description, "ours");
}

#[test]
fn vendors_metrics_name_each_other_unscaled() {
    let metrics = r#"[
        {"MetricName": "retiring", "MetricExpr": "faults / duration_time", "ScaleUnit": "1e3per_ms"},
        {"MetricName": "share", "MetricExpr": "retiring / 10 if #SMT_on else no.such", "ScaleUnit": "100%"},
        {"MetricName": "wide", "MetricExpr": "faults / #slots"},
        {"MetricName": "loop", "MetricExpr": "1 + loop"}]"#;
    let folder = tree(&[("metrics.json", metrics)]);
    let registry = with_tables(SKYLAKE_SERVER, folder.path());
    let [scaled, share] = ["vendor.retiring", "share"].map(|name| registry.quantity(name).unwrap());
    assert_eq!(
        value(&scaled, &[("page-faults", 8.0)]),
        Value::exact(4000.0)
    );
    assert_eq!(value(&share, &[("page-faults", 8.0)]), Value::exact(0.4));
    assert_eq!(
        (scaled.unit, share.unit),
        (Unit::Other("per_ms".to_owned()), Unit::Ratio)
    );
    assert!(lack(&registry, "wide").contains("#slots is not known"));
    assert!(refusal(&registry, "loop").contains("loop -> loop"));
    assert_eq!(registry.complete("vendor.", 9).len(), 1);
}

#[test]
fn intels_own_layout_is_read_with_its_aliases_and_core_types() {
    let mapfile = "GenuineIntel-6-97,V1,/A/small.json,hybridcore,0x20,0x1,Atom\n\
                   GenuineIntel-6-97,V1,/A/big.json,hybridcore,0x40,0x1,Core\n\
                   GenuineIntel-6-97,V1,/A/metrics.json,metrics,0x40,0x1,Core\n";
    let metrics = r#"{"Header": {}, "Metrics": [{"MetricName": "M", "UnitOfMeasure": "percent",
        "Events": [{"Name": "E.X:c2:i1", "Alias": "a"}, {"Name": "E.X:SUP", "Alias": "aa"}],
        "Constants": [{"Name": "THREADS_PER_CORE", "Alias": "threads"}],
        "Formula": "100 * ( a / aa ) / threads"}]}"#;
    let folder = tree(&[
        ("mapfile.csv", mapfile),
        (
            "A/small.json",
            r#"{"Events": [{"EventName": "E.X", "EventCode": "0x01"}]}"#,
        ),
        (
            "A/big.json",
            r#"{"Events": [{"EventName": "E.X", "EventCode": "0x02"}]}"#,
        ),
        ("A/metrics.json", metrics),
    ]);
    let registry = with_tables(ALDER_LAKE, folder.path());
    assert_eq!(encoding(&registry, "cpu_atom/e.x/").config, 1);
    assert_eq!(
        registry.quantity("e.x").unwrap().inputs[0]
            .event
            .encodings()
            .len(),
        2
    );
    let metric = registry.quantity("m").unwrap();
    let [inverted, kernel] = [0, 1].map(|index| &metric.inputs[index].event.encodings()[0]);
    assert_eq!(
        (inverted.config, kernel.config, kernel.mode),
        (0x0280_0002, 2, Mode::Kernel)
    );
    let counts = [1.0, 4.0].map(Value::exact);
    assert_eq!(
        metric.evaluate(&|index| counts[index], &context()),
        Value::exact(12.5)
    );

    let adds_zero_elsewhere = |name| {
        let quantity = registry.quantity(name).unwrap();
        matches!(
            quantity.inputs[0].event.counting,
            Counting::Perf {
                names_its_pmu: true,
                ..
            }
        )
    };
    assert!(!adds_zero_elsewhere("m") && adds_zero_elsewhere("cpu_core/m/"));
}
