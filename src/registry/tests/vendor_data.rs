//! Checks against the vendors' published tables, in the folder that `PMTOP_VENDOR_DATA` names.
//!
//! The expected encodings are worked out here from the registers' layouts, apart from the loader.

use std::{collections::BTreeSet, fs, os::unix::fs::symlink, path::Path};

use serde_json::Value as Json;
use tempfile::TempDir;

use super::*;
use crate::{formula, registry::metrics::facts::MachineFacts};

/// Each folder of `linux-pmu-events/arch`, and a CPU that it serves.
const LINUX: &[(&str, &str)] = &[
    ("x86/skylakex", SKYLAKE_SERVER),
    ("x86/icelakex", "GenuineIntel-6-6A-6"),
    ("x86/sapphirerapids", "GenuineIntel-6-8F-8"),
    ("x86/graniterapids", GRANITE_RAPIDS),
    ("x86/alderlake", ALDER_LAKE),
    ("x86/sierraforest", SIERRA_FOREST),
    ("x86/meteorlake", METEOR_LAKE),
    ("x86/lunarlake", LUNAR_LAKE),
    ("x86/arrowlake", ARROW_LAKE_H),
    ("x86/amdzen2", "AuthenticAMD-23-31-0"),
    ("x86/amdzen3", "AuthenticAMD-25-1-1"),
    ("x86/amdzen4", ZEN_4),
    ("x86/amdzen5", "AuthenticAMD-26-2-1"),
    ("x86/amdzen6", ZEN_6),
    ("arm64/arm/neoverse-n1", "0x413fd0c1"),
    ("arm64/arm/neoverse-n2-v2", "0x410fd493"),
    ("arm64/arm/neoverse-v1", NEOVERSE_V1),
    ("arm64/arm/neoverse-v3", NEOVERSE_V3AE),
    ("arm64/arm/neoverse-n3", NEOVERSE_N3),
    ("arm64/ampere/ampereone", AMPERE_ONE),
    ("arm64/arm/cortex-a53", "0x410fd030"),
];

/// CPUs whose own tables are not at hand, and those of another with the same core.
const SAME_CORES: &[(&str, &str)] = &[
    ("x86/sierraforest", "GenuineIntel-6-B6-4"),
    ("arm64/arm/neoverse-n2-v2", "0x6d0fd490"),
    ("arm64/arm/neoverse-v3", "0x410fd841"),
];

/// AmpereOne's table has a group's name in a metric's.
const MISNAMED_METRIC: &str = "Miss_Ratio;l1d_cache_read_miss";

fn read(path: &Path) -> Vec<Json> {
    let json: Json = serde_json::from_str(&fs::read_to_string(path).unwrap()).unwrap();
    let list = json.get("Events").or(json.get("Metrics")).unwrap_or(&json);
    list.as_array().cloned().unwrap_or_default()
}

fn read_folder(folder: &Path) -> Vec<Json> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .filter(|path| path.extension() == Some("json".as_ref()))
        .flat_map(|path| read(&path))
        .collect()
}

/// The copies of one source: the newer CPUs' tables are kept apart.
fn copies(data: &Path, source: &str) -> [PathBuf; 2] {
    [data.join(source), data.join("newer-cpus").join(source)]
}

/// Both copies of Linux's tables as the one `arch` folder that they were cut from.
fn linux_tree(data: &Path) -> TempDir {
    fn link_files(from: &Path, to: &Path) {
        fs::create_dir_all(to).unwrap();
        for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
            let (source, link) = (entry.path(), to.join(entry.file_name()));
            if source.is_dir() {
                link_files(&source, &link);
            } else if !link.exists() {
                symlink(source.canonicalize().unwrap(), link).unwrap();
            }
        }
    }
    let tree = tempfile::tempdir().unwrap();
    for copy in copies(data, "linux-pmu-events/arch") {
        link_files(&copy, tree.path());
    }
    tree
}

/// A folder's records, with Arm's references to standard events followed.
fn records(data: &Path, folder: &str) -> Vec<Json> {
    let tree = linux_tree(data);
    let arch = tree.path();
    let standard = read_folder(&arch.join("arm64"));
    let follow = |record: Json| {
        let Some(name) = record["ArchStdEvent"].as_str() else {
            return record;
        };
        standard
            .iter()
            .find(|other| name_of(other).eq_ignore_ascii_case(name))
            .unwrap()
            .clone()
    };
    read_folder(&arch.join(folder))
        .into_iter()
        .map(follow)
        .collect()
}

fn name_of(record: &Json) -> &str {
    record["EventName"]
        .as_str()
        .or(record["MetricName"].as_str())
        .unwrap_or_default()
}

fn field(record: &Json, key: &str) -> u64 {
    let text = record[key]
        .as_str()
        .unwrap_or("0")
        .split(',')
        .next()
        .unwrap()
        .to_lowercase();
    text.strip_prefix("0x").map_or_else(
        || text.parse().unwrap(),
        |hex| u64::from_str_radix(hex, 16).unwrap(),
    )
}

fn is_core_event(record: &Json) -> bool {
    record["EventName"].is_string()
        && record["Unit"]
            .as_str()
            .is_none_or(|unit| unit.starts_with("cpu_"))
}

/// The value of the event-select register, and of the extra one.
fn register_values(record: &Json, is_arm: bool) -> (u64, u64) {
    let [code, umask] = match name_of(record) {
        _ if is_arm => return (field(record, "EventCode"), 0),
        "INST_RETIRED.ANY" => [0xc0, 0],
        "CPU_CLK_UNHALTED.THREAD" | "CPU_CLK_UNHALTED.THREAD_ANY" | "CPU_CLK_UNHALTED.CORE" => {
            [0x3c, 0]
        }
        // Skymont's fixed counters, as Linux's intel_skt_event_constraints has them.
        "TOPDOWN_BAD_SPECULATION.ALL" if field(record, "EventCode") == 0 => [0x73, 0],
        "TOPDOWN_FE_BOUND.ALL" if field(record, "EventCode") == 0 => [0x9c, 1],
        "TOPDOWN_RETIRING.ALL" if field(record, "EventCode") == 0 => [0xc2, 2],
        _ => ["EventCode", "UMask"].map(|key| field(record, key)),
    };
    let high = if record["Unit"] == "DFPMC" {
        (code >> 8 & 0xf) << 32 | code >> 12 << 59
    } else {
        code >> 8 << 32
    };
    let flags = [
        ("RdWrMask", 8),
        ("EdgeDetect", 18),
        ("AnyThread", 21),
        ("Invert", 23),
        ("CounterMask", 24),
        ("Equal", 36),
    ];
    let flags: u64 = flags
        .into_iter()
        .map(|(key, bit)| field(record, key) << bit)
        .sum();
    (
        code & 0xff | high | (umask & 0xff) << 8 | umask >> 8 << 40 | flags,
        field(record, "MSRValue"),
    )
}

fn spelt_with_pmu(record: &Json) -> String {
    match record["Unit"]
        .as_str()
        .filter(|unit| unit.starts_with("cpu_"))
    {
        Some(pmu) => format!("{pmu}/{}/", name_of(record)),
        None => name_of(record).to_owned(),
    }
}

pub(super) fn with_linux_tables(data: &Path, id: &str) -> NameRegistry {
    let mut registry = for_cpu(id);
    add_linux_tables(&mut registry, data);
    registry
}

pub(super) fn add_linux_tables(registry: &mut NameRegistry, data: &Path) {
    let tree = linux_tree(data);
    registry.add_tables(tree.path(), true);
    // They are read on first use, which has to come before the tree goes.
    registry.vendor();
}

/// Of the newer CPUs' uncore tables only the memory controllers' are at hand.
fn needs_absent_table(fault: &str) -> bool {
    fault.contains("UNC_") && !fault.contains("UNC_M_")
}

#[test]
fn every_built_in_event_is_encoded_as_the_vendors_table_has_it() {
    let Some(data) = vendor_data() else { return };
    let own_names: BTreeSet<_> = family::ALL
        .iter()
        .find(|family| family.file == "intel")
        .unwrap()
        .contents()
        .events
        .keys()
        .collect();
    let mut compared = 0;
    for &(folder, id) in LINUX.iter().chain(SAME_CORES) {
        // The Cortex-A53 stands for any Arm, and so is held against the architecture's own list.
        let records = records(
            &data,
            if folder.ends_with("a53") {
                "arm64"
            } else {
                folder
            },
        );
        let registry = for_cpu(id);
        for event in registry
            .family()
            .events
            .iter()
            .filter(|event| !own_names.contains(&event.name))
        {
            let name = event.name.replace("stalls_ldm_pending", "stalls_mem_any");
            let record = records.iter().find(|record| {
                name_of(record).eq_ignore_ascii_case(&name)
                    && (!event.pmu.starts_with("cpu_") || record["Unit"] == event.pmu)
            });
            let record = record.unwrap_or_else(|| panic!("{folder} has no {name}"));
            let found = encoding(&registry, &format!("{}/{}/", event.pmu, event.name));
            assert_eq!(
                (found.config, found.config1),
                register_values(record, id.starts_with("0x")),
                "{name} in {folder}"
            );
            let allowed = match record["Counter"].as_str() {
                Some(list) if is_core_event(record) => table::counter_mask(list),
                _ => None,
            };
            let on_same_pmu = records.iter().filter(|it| it["Unit"] == record["Unit"]);
            let masks = on_same_pmu.filter_map(|it| table::counter_mask(it["Counter"].as_str()?));
            let widest = masks.fold(0, |all, mask| all | mask);
            // AMD's and Arm's tables name no counters.
            if let Some(allowed) = allowed {
                let used = found.counters.unwrap_or(widest);
                assert_eq!(used, allowed, "the counters of {name} in {folder}");
            }
            compared += 1;
        }
    }
    assert!(compared > 500, "{compared}");
}

#[test]
fn cpus_belong_to_the_families_that_linux_puts_them_in() {
    let Some(data) = vendor_data() else { return };
    let mapfile = fs::read_to_string(data.join("linux-pmu-events/arch/x86/mapfile.csv")).unwrap();
    let rows: Vec<Vec<_>> = mapfile
        .lines()
        .map(|line| line.split(',').collect())
        .collect();
    for (prefix, model) in [
        "GenuineIntel-6",
        "AuthenticAMD-23",
        "AuthenticAMD-25",
        "AuthenticAMD-26",
    ]
    .into_iter()
    .flat_map(|prefix| (0..=255).map(move |model| (prefix, model)))
    {
        let id = format!("{prefix}-{model:X}-4").parse().unwrap();
        let expected = match rows
            .iter()
            .find(|row| cpu_pattern::matches(row[0], &id))
            .map_or("", |row| row[2])
        {
            "skylakex" => "skylake-server",
            "icelakex" => "icelake-server",
            "rocketlake" => "tigerlake",
            "sapphirerapids" | "emeraldrapids" => "sapphire-rapids",
            "graniterapids" => "granite-rapids",
            "alderlake" => "alder-lake-p",
            "alderlaken" => "alder-lake-n",
            "sierraforest" => "sierra-forest",
            "grandridge" => "grand-ridge",
            "meteorlake" => "meteor-lake-p",
            "lunarlake" => "lunar-lake-p",
            "arrowlake" => "arrow-lake-p",
            "pantherlake" => "intel-hybrid-p",
            same @ ("skylake" | "icelake" | "tigerlake") => same,
            zen @ ("amdzen2" | "amdzen3" | "amdzen4" | "amdzen5" | "amdzen6") => &zen[3..],
            _ if prefix.starts_with("Genuine") => "intel",
            _ => "amd",
        };
        assert_eq!(family::of(&id, "cpu_core").unwrap().file, expected, "{id}");
        if let Some(hybrid) = expected.strip_suffix("-p") {
            let small = family::of(&id, "cpu_atom").unwrap();
            assert_eq!(small.file, format!("{hybrid}-e"), "{id}");
        }
    }
}

#[test]
fn arm_cores_belong_to_the_families_that_linux_puts_them_in() {
    let Some(data) = vendor_data() else { return };
    let path = data.join("newer-cpus/linux-pmu-events/arch/arm64/mapfile.csv");
    let mapfile = fs::read_to_string(path).unwrap();
    for line in mapfile.lines().filter(|line| line.starts_with("0x")) {
        let row: Vec<_> = line.split(',').collect();
        let expected = match row[2].rsplit('/').next().unwrap() {
            "neoverse-n2-v2" if row[0].ends_with("d490") => "neoverse-n2-early",
            "neoverse-n2-v2" => "neoverse-v2",
            "ampereone" | "ampereonex" => "ampereone",
            neoverse if neoverse.starts_with("neoverse") => neoverse,
            _ => "arm",
        };
        let family = family::of(&row[0].parse().unwrap(), "armv8_pmuv3_0");
        assert_eq!(family.unwrap().file, expected, "{line}");
    }
}

#[test]
fn only_cpus_with_low_power_cores_in_intels_mapfile_have_that_pmu() {
    let Some(data) = vendor_data() else { return };
    let mapfile = fs::read_to_string(data.join("newer-cpus/intel-perfmon/mapfile.csv")).unwrap();
    for model in ["AA", "AC", "B5", "BD", "C5", "C6"] {
        let id = format!("GenuineIntel-6-{model}");
        let mut rows = mapfile.lines().filter(|row| row.starts_with(&id));
        let expected = rows.any(|row| row.ends_with("LowPower_Atom"));
        let found = described(&id).machine.pmu("cpu_lowpower").is_some();
        assert_eq!(found, expected, "{id}");
    }
}

#[test]
fn every_event_of_linux_loads_and_every_core_event_encodes() {
    let Some(data) = vendor_data() else { return };
    let (mut loaded, mut encoded) = (0, 0);
    for &(folder, id) in LINUX {
        let registry = with_linux_tables(&data, id);
        for record in records(&data, folder)
            .iter()
            .filter(|record| record["EventName"].is_string())
        {
            let name = spelt_with_pmu(record);
            assert!(
                !registry.vendor().events.find(name_of(record)).is_empty(),
                "{name} in {folder}"
            );
            loaded += 1;
            if is_core_event(record) {
                let found = encoding(&registry, &name);
                assert_eq!(
                    (found.config, found.config1),
                    register_values(record, id.starts_with("0x")),
                    "{name} in {folder}"
                );
                encoded += 1;
            } else {
                let event = registry.quantity(&name).unwrap().events().remove(0);
                assert!(
                    event.is_per_package() || name.contains("FREERUN"),
                    "{event:?} in {folder}"
                );
            }
        }
        let mut warnings = registry.table_warnings().to_vec();
        warnings.retain(|warning| !warning.contains(MISNAMED_METRIC));
        assert_eq!(warnings, [""; 0]);
    }
    println!("{loaded} events loaded, {encoded} core events encoded");
    assert!(loaded > 13_000 && encoded > 2_500, "{loaded}, {encoded}");
}

#[test]
fn every_standard_arm_event_encodes() {
    let Some(data) = vendor_data() else { return };
    let folder = tempfile::tempdir().unwrap();
    let mut standard = records(&data, "arm64");
    standard.retain(is_core_event);
    fs::write(
        folder.path().join("all.json"),
        serde_json::to_string(&standard).unwrap(),
    )
    .unwrap();
    let mut registry = for_cpu("0x410fd030");
    registry.add_tables(folder.path(), true);
    for record in &standard {
        assert_eq!(
            encoding(&registry, name_of(record)).config,
            field(record, "EventCode")
        );
    }
    assert!(standard.len() > 400);
}

#[test]
fn every_event_of_intel_perfmon_encodes_and_its_metrics_resolve() {
    let Some(data) = vendor_data() else { return };
    for (id, pmu, events, metrics) in [
        (
            SKYLAKE_SERVER,
            "cpu",
            "SKX/events/skylakex_core",
            Some("SKX/metrics/skylakex_metrics"),
        ),
        (
            "GenuineIntel-6-8F-8",
            "cpu",
            "SPR/events/sapphirerapids_core",
            Some("SPR/metrics/sapphirerapids_metrics"),
        ),
        (
            GRANITE_RAPIDS,
            "cpu",
            "GNR/events/graniterapids_core",
            Some("GNR/metrics/graniterapids_metrics"),
        ),
        (
            ALDER_LAKE,
            "cpu_core",
            "ADL/events/alderlake_goldencove_core",
            Some("ADL/metrics/alderlake_metrics_goldencove_core"),
        ),
        (
            ALDER_LAKE,
            "cpu_atom",
            "ADL/events/alderlake_gracemont_core",
            None,
        ),
    ] {
        let mut copies_at_hand = copies(&data, "intel-perfmon").into_iter();
        let perfmon = copies_at_hand
            .find(|copy| copy.join(&events[..3]).is_dir())
            .unwrap();
        let mut registry = for_cpu(id);
        registry.add_tables(&perfmon, true);
        for record in read(&perfmon.join(format!("{events}.json"))) {
            let found = encoding(&registry, &format!("{pmu}/{}/", name_of(&record)));
            assert_eq!(
                (found.config, found.config1),
                register_values(&record, false),
                "{}",
                name_of(&record)
            );
        }
        assert_eq!(registry.table_warnings(), [""; 0]);
        // The uncore events that the metrics need come from Linux's tables.
        add_linux_tables(&mut registry, &data);
        let metrics = metrics
            .map(|file| read(&perfmon.join(format!("{file}.json"))))
            .unwrap_or_default();
        let faults = metrics.iter().filter_map(|metric| {
            registry
                .quantity(&format!("vendor.{}", name_of(metric)))
                .err()
        });
        let mut faults: Vec<_> = faults.map(|fault| fault.message).collect();
        faults.retain(|fault| id != GRANITE_RAPIDS || !needs_absent_table(fault));
        println!(
            "{events}: {} of {} metrics do not resolve: {faults:#?}",
            faults.len(),
            metrics.len()
        );
        assert!(faults.len() * 50 <= metrics.len());
    }
}

#[test]
fn perfs_metrics_all_parse_and_resolve() {
    let Some(data) = vendor_data() else { return };
    let others = [("common/common", SKYLAKE_SERVER), ("arm64", "0x410fd493")];
    let (mut total, mut unresolved) = (0, Vec::new());
    for (folder, id) in LINUX.iter().copied().chain(others) {
        let registry = with_linux_tables(&data, id);
        for record in read_folder(&linux_tree(&data).path().join(folder))
            .iter()
            .filter(|record| record["MetricExpr"].is_string())
        {
            let name = record["MetricName"]
                .as_str()
                .or(record["ArchStdEvent"].as_str())
                .unwrap();
            let facts = MachineFacts {
                names: &registry.names,
                modifiers: &Default::default(),
            };
            let parsed = formula::parse_perf(record["MetricExpr"].as_str().unwrap(), &facts);
            assert!(parsed.is_ok(), "{name} in {folder}: {parsed:?}");
            let spelt = match record["Unit"]
                .as_str()
                .filter(|unit| unit.starts_with("cpu_"))
            {
                Some(pmu) => format!("{pmu}/vendor.{name}/"),
                None => format!("vendor.{name}"),
            };
            // A metric counts as resolved only if each of its events has an encoding.
            let outcome = registry.quantity(&spelt).map_err(|fault| fault.message);
            let outcome = outcome.and_then(|quantity| {
                quantity
                    .availability(&Anything)
                    .map_err(|lack| lack.cause())
            });
            unresolved.extend(outcome.err().map(|why| format!("{folder} {name}: {why}")));
            total += 1;
        }
    }
    // Intel gives means for Granite Rapids alone, and there not for two events.
    let lacks_mean = |fault: &str| {
        fault.contains("no mean") && (!fault.contains("granite") || fault.contains("STLB_MISS_"))
    };
    unresolved.retain(|fault| {
        let folder = fault.split(' ').next().unwrap();
        let is_newer = data
            .join("newer-cpus/linux-pmu-events/arch")
            .join(folder)
            .is_dir();
        !(is_newer && (needs_absent_table(fault) || lacks_mean(fault)))
    });
    // Sierra Forest's table has metrics over idle states that the CPU lacks.
    unresolved
        .retain(|fault| !fault.contains("sierraforest C") && !fault.contains(MISNAMED_METRIC));
    assert_eq!(unresolved, [""; 0]);
    assert!(total > 3000, "{total}");
}

/// The capture is of a Tiger Lake, and perf worked out its encodings.
#[test]
fn a_captured_perf_list_is_imported_and_agrees_with_the_built_in_events() {
    let Some(data) = vendor_data() else { return };
    let capture =
        fs::read_to_string(data.join("sysfs-go-perfevent/events/testdata/perf-list-j")).unwrap();
    let mut registry = for_cpu("GenuineIntel-6-8C-1");
    let listing = read_listing(&capture, ListingFormat::Json, registry.machine()).unwrap();
    assert!(
        listing.events > 250 && listing.metrics == 2,
        "{} {}",
        listing.events,
        listing.metrics
    );
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("imported.json"), listing.json).unwrap();
    registry.add_tables(folder.path(), true);
    let mut compared = 0;
    for event in registry.family().events.iter() {
        for listed in registry.vendor().events.find(&event.name) {
            let by_perf = encoding(&registry, &format!("cpu/{}/", listed.terms));
            assert_eq!(
                encoding(&registry, &event.name).config,
                by_perf.config,
                "{}",
                event.name
            );
            compared += 1;
        }
    }
    assert!(compared > 50, "{compared}");
}

#[test]
fn a_familys_new_event_is_in_its_table_and_in_no_earlier_one() {
    let Some(data) = vendor_data() else { return };
    let has = |generation: u32, event: &str| {
        let records = records(&data, &format!("x86/amdzen{generation}"));
        records.iter().any(|record| name_of(record) == event)
    };
    for generation in [3, 4, 6] {
        let family = family::named(&format!("zen{generation}")).unwrap();
        let event = family.header.new_event.as_ref().unwrap();
        assert!(has(generation, event), "{event}");
        assert!(
            (2..generation).all(|earlier| !has(earlier, event)),
            "{event}"
        );
    }
}
