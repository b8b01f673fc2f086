//! The files of `cpus/`, and the manual's table of them.

use std::{fmt::Write, fs, path::Path};

use super::{shipped::pairs, *};
use crate::machine::Machine;

fn examples() -> impl Iterator<Item = (&'static family::Family, String)> {
    family::ALL
        .iter()
        .filter_map(|family| Some((family, family.header.example.clone()?)))
}

#[test]
fn every_file_is_sound() {
    for family in family::ALL.iter() {
        let file = family.file;
        for other in family.header.extends.iter().chain(&family.header.uncore) {
            assert!(family::named(other).is_some(), "{file} names {other}");
        }
        for name in family
            .contents()
            .counts
            .keys()
            .chain(family.contents().counts_with_smt.keys())
        {
            let declared = built_in().find(name).map(|definition| &definition.body);
            assert!(
                matches!(declared, Some(Body::PerCpu)),
                "{file} defines {name}"
            );
        }
        for name in &family.header.generic {
            assert!(generic::find(name).is_some(), "{file} lists {name}");
        }
    }
}

#[test]
fn every_family_can_count_all_that_its_files_define() {
    for (family, id) in examples() {
        let described = described(&id);
        assert!(
            described.families().contains(&family.header.name.as_str()),
            "{id}"
        );
        for smt in [false, true] {
            let registry = NameRegistry::new(Arc::new(Machine {
                smt,
                ..described.machine.clone()
            }));
            let events = registry.family().events.iter().map(|event| &event.name);
            for name in events.chain(registry.family().metrics.iter().map(|count| &count.name)) {
                let quantity = registry
                    .quantity(name)
                    .unwrap_or_else(|why| panic!("{id}: {why}"));
                assert_eq!(quantity.availability(&described), Ok(()), "{name} on {id}");
            }
        }
    }
}

#[test]
fn an_unknown_model_has_only_what_is_architectural() {
    let intel = for_cpu("GenuineIntel-6-FE-0");
    for (name, config) in [
        ("unhalted_core_cycles", 0x003c),
        ("instructions_retired", 0x00c0),
        ("unhalted_reference_cycles", 0x013c),
        ("llc_references", 0x4f2e),
        ("llc_misses", 0x412e),
        ("branch_instructions_retired", 0x00c4),
        ("branch_misses_retired", 0x00c5),
    ] {
        assert_eq!(encoding(&intel, name).config, config, "{name}");
        assert!(lack(&for_cpu(ZEN_4), name).contains("Intel"));
    }
    assert!(lack(&intel, "l1d.replacement").contains("not known for this CPU"));
    assert!(lack(&for_cpu("AuthenticAMD-23-1-1"), "ex_ret_brn").contains("not known"));
    assert!(lack(&for_cpu("0x410fd080"), "ld_spec").contains("not known"));
}

#[test]
fn top_down_gives_the_shares_worked_out_for_each_core() {
    let skylake = "cycles 1000  uops_retired.retire_slots 1200  idq_uops_not_delivered.core 600  \
        uops_issued.any 1350  int_misc.recovery_cycles 50  cpu_clk_unhalted.ref_xclk 10  \
        cpu_clk_unhalted.one_thread_active 5";
    let later = "topdown.slots_p 1000  uops_retired.slots 400  idq_uops_not_delivered.core 220  \
        int_misc.uop_dropping 20  topdown.backend_bound_slots 250  int_misc.clears_count 10";
    let hybrid = "cpu_core/topdown.slots_p/ 500  cpu_core/uops_retired.slots/ 300  \
        cpu_core/idq_uops_not_delivered.core/ 60  cpu_core/int_misc.uop_dropping/ 10  \
        cpu_core/topdown.backend_bound_slots/ 100  cpu_atom/cycles/ 100  \
        cpu_atom/topdown_retiring.all/ 100  cpu_atom/topdown_fe_bound.all/ 150  \
        cpu_atom/topdown_be_bound.all/ 200";
    let zen = "cycles 1000  ex_ret_ops 2400  de_src_op_disp.all 2640  \
        de_no_dispatch_per_slot.no_ops_from_frontend 1200  de_no_dispatch_per_slot.backend_stalls 1800";
    let arm = "cycles 1000  op_retired 900  op_spec 1000  stall_slot 3000  stall_slot_frontend 1200  \
        stall_slot_backend 1800  br_mis_pred 10";
    let early_arm = arm.replace("3000", "4000").replace("1200", "2200");
    // Retiring, bad speculation, front end, back end.
    for (id, smt, counts, shares) in [
        (SKYLAKE_SERVER, false, skylake, [0.3, 0.0875, 0.15, 0.4625]),
        (SKYLAKE_SERVER, true, skylake, [0.4, 0.1, 0.2, 0.3]),
        ("GenuineIntel-6-6A-6", true, later, [0.4, 0.1, 0.2, 0.3]),
        ("GenuineIntel-6-8F-8", true, later, [0.4, 0.15, 0.2, 0.25]),
        (GRANITE_RAPIDS, true, later, [0.4, 0.15, 0.2, 0.25]),
        (ALDER_LAKE, true, hybrid, [0.4, 0.1, 0.2, 0.3]),
        (ZEN_4, true, zen, [0.4, 0.04, 0.2, 0.3]),
        ("AuthenticAMD-26-2-1", true, zen, [0.3, 0.03, 0.15, 0.225]),
        ("0x410fd493", false, arm, [0.36, 0.08, 0.23, 0.33]),
        ("0x410fd492", false, &early_arm, [0.36, 0.08, 0.23, 0.33]),
        ("0x410fd4f0", false, arm, [0.5625, 0.1025, 0.14, 0.195]),
    ] {
        let registry = NameRegistry::new(Arc::new(Machine {
            smt,
            ..described(id).machine
        }));
        let names = [
            "retiring",
            "bad-speculation",
            "frontend-bound",
            "backend-bound",
        ];
        for (name, share) in names.into_iter().zip(shares) {
            let found = value(&registry.quantity(name).unwrap(), &pairs(counts));
            assert_close(found, share, &format!("{name} on {id}"));
        }
    }
}

#[test]
fn memory_traffic_is_in_bytes_and_counted_once_on_a_hybrid_cpu() {
    let free_running =
        "uncore_imc_free_running/data_read/ 3  uncore_imc_free_running/data_write/ 1";
    let channels: String = (0..8)
        .map(|n| format!("dram_channel_data_controller_{n} {n} "))
        .collect();
    for (id, counts, bytes_a_second) in [
        (
            SKYLAKE_SERVER,
            "unc_m_cas_count.rd 30  unc_m_cas_count.wr 10",
            1280.0,
        ),
        (
            "GenuineIntel-6-5E-3",
            "uncore_imc/data_reads/ 3  uncore_imc/data_writes/ 1",
            2_097_152.0,
        ),
        (
            GRANITE_RAPIDS,
            "unc_m_cas_count_sch0.rd 20  unc_m_cas_count_sch1.rd 10  \
             unc_m_cas_count_sch0.wr 7  unc_m_cas_count_sch1.wr 3",
            1280.0,
        ),
        (ALDER_LAKE, free_running, 2_097_152.0),
        ("AuthenticAMD-25-1-1", &channels, 896.0),
        (ZEN_4, "umc_cas_cmd.rd 30  umc_cas_cmd.wr 10", 1280.0),
    ] {
        let quantity = for_cpu(id).quantity("memory-bandwidth").unwrap();
        assert_close(value(&quantity, &pairs(counts)), bytes_a_second, id);
    }
}

#[test]
fn a_count_that_one_core_type_lacks_is_not_taken_as_zero_there() {
    let adds_zero_elsewhere = |name| {
        let quantity = for_cpu(ALDER_LAKE).quantity(name).unwrap();
        let mut events = quantity.inputs.iter().map(|input| &input.event.counting);
        events.any(|counting| {
            matches!(
                counting,
                Counting::Perf {
                    names_its_pmu: true,
                    ..
                }
            )
        })
    };
    assert!(adds_zero_elsewhere("PAPI_LST_INS") && adds_zero_elsewhere("cpu_core/PAPI_FP_OPS/"));
    assert!(!adds_zero_elsewhere("PAPI_FP_OPS") && !adds_zero_elsewhere("l1d.replacement"));
}

/// The columns of the manual's tables. Clients' cores are their servers'.
const X86_COLUMNS: &[(&str, &str)] = &[
    ("SKX", SKYLAKE_SERVER),
    ("ICX", "GenuineIntel-6-6A-6"),
    ("SPR", "GenuineIntel-6-8F-8"),
    ("GNR", GRANITE_RAPIDS),
    ("SRF", SIERRA_FOREST),
    ("ADL", ALDER_LAKE),
    ("MTL", METEOR_LAKE),
    ("LNL", LUNAR_LAKE),
    ("ARL", "GenuineIntel-6-C6-2"),
    ("Zen 2", "AuthenticAMD-23-31-0"),
    ("Zen 3", "AuthenticAMD-25-1-1"),
    ("Zen 4", ZEN_4),
    ("Zen 5", "AuthenticAMD-26-2-1"),
    ("Zen 6", ZEN_6),
];
const ARM_COLUMNS: &[(&str, &str)] = &[
    ("N1", "0x413fd0c1"),
    ("N2", "0x410fd493"),
    ("N3", NEOVERSE_N3),
    ("V1", NEOVERSE_V1),
    ("V2", "0x410fd4f0"),
    ("V3", NEOVERSE_V3AE),
    ("AmpereOne", AMPERE_ONE),
    ("M1, M2", "0x611f0221"),
    ("Other", "0x410fd030"),
];

fn support_table(columns: &[(&str, &str)]) -> String {
    let (headings, ids): (Vec<&str>, Vec<&str>) = columns.iter().copied().unzip();
    let machines: Vec<_> = ids.iter().map(|id| (for_cpu(id), described(id))).collect();
    let headings = headings.join(" | ");
    let mut table = format!("| | {headings} |\n|---|{}\n", ":-:|".repeat(columns.len()));
    for definition in &built_in().definitions {
        let is_listed = match definition.kind {
            Kind::Metric => definition.topic.as_deref() != Some("time and scheduling"),
            Kind::Event => definition.name.starts_with("PAPI_"),
        };
        let cell = |(registry, described): &(NameRegistry, SyntheticMachine)| {
            let quantity = registry.quantity(&definition.name).unwrap();
            let part = quantity
                .inputs
                .iter()
                .find_map(|input| input.event.key.rsplit_once('@'));
            match (quantity.availability(described), part) {
                (Err(_), _) => " ",
                (Ok(()), Some((_, "cpu_core"))) => " P ",
                (Ok(()), Some(_)) => " E ",
                (Ok(()), None) => " ✓ ",
            }
        };
        if is_listed {
            writeln!(
                table,
                "| `{}` |{}|",
                definition.name,
                machines.iter().map(cell).collect::<Vec<_>>().join("|")
            )
            .unwrap();
        }
    }
    table
}

fn family_table() -> String {
    let mut table = "| Family | File | Example of `--cpuid` |\n|---|---|---|\n".to_owned();
    for (family, id) in examples() {
        let id = id.replace("0x00000000", "0x");
        writeln!(
            table,
            "| {} | `{}.toml` | `{id}` |",
            family.header.name, family.file
        )
        .unwrap();
    }
    table
}

#[test]
fn the_manuals_tables_are_those_of_the_data_files() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/cpus.md");
    let page = fs::read_to_string(&path).unwrap();
    let mut parts: Vec<_> = page
        .split("<!-- generated -->\n")
        .map(str::to_owned)
        .collect();
    let support = [X86_COLUMNS, ARM_COLUMNS].map(support_table).join("\n");
    [parts[1], parts[3]] = [family_table(), support].map(|table| format!("\n{table}\n"));
    let expected = parts.join("<!-- generated -->\n");
    if std::env::var_os("PMTOP_UPDATE_DOCS").is_some() {
        fs::write(path, &expected).unwrap();
    } else {
        assert!(
            page == expected,
            "docs/cpus.md is stale; run this test with PMTOP_UPDATE_DOCS=1"
        );
    }
}
