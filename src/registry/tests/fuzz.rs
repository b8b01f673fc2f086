//! Seeded fuzzing of everything that the registry parses.

use std::path::Path;

use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use super::*;
use crate::machine::{Alias, CpuSet, Machine, Pmu, PmuKind};

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Texts of the given pieces, which are separated by `|`, and a few arbitrary characters.
fn soup(pieces: &'static str, most: usize) -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        12 => select(pieces.split('|').collect::<Vec<_>>()).prop_map(str::to_owned),
        1 => any::<char>().prop_map(String::from),
    ];
    prop::collection::vec(piece, 0..most).prop_map(|pieces| pieces.concat())
}

const NAME_PIECES: &str = "cpu|cpu_core|cpu_atom|msr|uncore_imc|power|/|/|/|,|=|:|:u|k|-|.| |event|umask|inv|\
    config|config3|0x|0|ff|18446744073709551616|?|r|r0041|mem:|uprobe:|tsc|cycles|ipc|retiring|\
    energy-pkg|l1d.replacement|PAPI_L1_DCM|vendor.|'";

const FILE_PIECES: &str = "[metrics]\n|[events]\n|[views]\n|[metrics.a]\n|a = |b = |formula = |warn = |label = |\
    columns = |\"|'|\"\"\"|\"a\"|\"b + 1\"|\"é +\"|[|]|{|}|,|.|1|nan|true|\n|\n|#|\\u0000";

const TABLE_PIECES: &str = r##""EventName":"e",|"MetricName":"m",|"ArchStdEvent":"e",|"EventCode":"0x1",|"EventCode":1e99,|"UMask":"0xfffffffffffffffff",|"UMaskExt":"0xffffffffffffffff",|"MSRIndex":"0x3f6",|"MSRValue":"7",|"Counter":"0-99999",|"Unit":"cpu_atom",|"Unit":"é",|"Filter":"a=,",|"ScaleUnit":"1é",|"ScaleUnit":"inf",|"MetricExpr":"e / m",|"MetricExpr":"#x + é",|"MetricExpr":"e if",|"MetricExpr":"",|"Formula":"a é b",|"Events":[{"Name":"e:c1:é","Alias":"a"}],|"Events":7,|"EventType":"x",|"Topic":"t",|"Encoding":"cpu/event=1/",|"Encoding":"=",|"z":0},{"##;

proptest! {
    #![proptest_config(config(2000))]

    #[test]
    fn any_name_resolves_or_is_refused_within_its_text(name in soup(NAME_PIECES, 9)) {
        static HYBRID: std::sync::LazyLock<NameRegistry> = std::sync::LazyLock::new(|| for_cpu(ALDER_LAKE));
        match HYBRID.quantity(&name) {
            Ok(quantity) => drop(quantity.evaluate(&|_| Value::exact(1.0), &context())),
            Err(fault) => prop_assert!(name.get(fault.span.clone()).is_some()),
        }
        if let Err(fault) = HYBRID.column(&name) {
            prop_assert!(name.get(fault.span).is_some() || name != name.trim());
        }
        let listed = split_groups(&name).unwrap_or_default().concat();
        prop_assert!(listed.iter().all(|part| name.contains(&part.written)));
    }

    #[test]
    fn any_sysfs_description_sets_only_the_bits_of_its_format(
        format in prop_oneof![
            soup("config|config1|config3|:|:|0|7|63|64|99999999999|-|,", 8),
            soup("0|7|63|64|-|,", 4).prop_map(|ranges| format!("config:{ranges}")),
        ],
        terms in soup("event|event=|event=1|x|=|,|?|0x|1|ff|-1|18446744073709551615", 4),
    ) {
        match with_pmu(&format, &terms).quantity("box/alias/") {
            Ok(quantity) => {
                let encoding = &quantity.inputs[0].event.encodings()[0];
                prop_assert_eq!(encoding.config & !bits_of("config:", &format), 0);
                prop_assert_eq!(encoding.config1 & !bits_of("config1:", &format), 0);
                prop_assert_eq!(encoding.config2, 0);
            }
            Err(fault) => prop_assert!(fault.message.starts_with("box/alias/: "), "{}", fault),
        }
    }

    #[test]
    fn a_value_fills_its_ranges_from_the_lowest_bit(
        low in 0u32..20, first in 1u32..12, gap in 1u32..20, second in 1u32..12, value in 0u64..1 << 23,
    ) {
        let high = low + first + gap;
        let format = format!("config:{low}-{},{high}-{}", low + first - 1, high + second - 1);
        let found = with_pmu(&format, &format!("event={value}")).quantity("alias");
        let found = found.ok().map(|quantity| quantity.inputs[0].event.encodings()[0].config);
        let expected = (value % (1 << first)) << low | (value >> first) << high;
        let fits = value >> (first + second) == 0;
        prop_assert_eq!(found, fits.then_some(expected));
    }
}

proptest! {
    #![proptest_config(config(400))]

    #[test]
    fn what_loads_of_any_metrics_file_resolves(text in soup(FILE_PIECES, 24)) {
        let mut registry = bare();
        for fault in registry.load_text(Path::new("m"), &text) {
            prop_assert!(fault.line <= text.lines().count() + 1);
        }
        for name in registry.names.users().keys() {
            prop_assert!(registry.quantity(name).is_ok());
        }
    }

    #[test]
    fn any_vendor_file_gives_at_most_one_warning(fields in soup(TABLE_PIECES, 10)) {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("t.json"), format!("[{{{fields}\"z\":0}}]")).unwrap();
        let mut registry = for_cpu(ALDER_LAKE);
        registry.add_tables(folder.path(), true);
        let _ = registry.formula(None, "m").or_else(|_| registry.quantity("e"));
        prop_assert!(registry.table_warnings().len() <= 1);
    }
}

/// The bits that a format gives to one word. Its ranges are written as those of a CPU list are.
fn bits_of(word: &str, format: &str) -> u64 {
    let ranges = format.trim().strip_prefix(word).unwrap_or_default();
    let bits: CpuSet = ranges.parse().unwrap_or_default();
    let within_word = bits.iter().filter(|bit| *bit < 64);
    within_word.map(|bit| 1 << bit).sum()
}

fn with_pmu(format: &str, terms: &str) -> NameRegistry {
    let alias = Alias {
        terms: terms.to_owned(),
        ..Alias::default()
    };
    let pmu = Pmu {
        formats: [("event".to_owned(), format.to_owned())].into(),
        aliases: [("alias".to_owned(), alias)].into(),
        ..Pmu::bare("box", 9, PmuKind::Package)
    };
    NameRegistry::new(Arc::new(Machine {
        pmus: vec![pmu],
        ..Machine::default()
    }))
}
