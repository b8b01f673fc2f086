//! Each preset against PAPI's own table, in the folder that `PMTOP_VENDOR_DATA` names.

use std::{collections::BTreeMap, fs, path::Path};

use super::{vendor_data::with_linux_tables, *};

/// PAPI's name for a core, a CPU that has it, and its PMU.
const CORES: &[(&str, &str, &str)] = &[
    ("skl", "GenuineIntel-6-5E-3", "cpu"),
    ("skx", SKYLAKE_SERVER, "cpu"),
    ("icl", "GenuineIntel-6-7E-5", "cpu"),
    ("icx", "GenuineIntel-6-6A-6", "cpu"),
    ("spr", "GenuineIntel-6-8F-8", "cpu"),
    ("gnr", GRANITE_RAPIDS, "cpu"),
    ("adl_glc", ALDER_LAKE, "cpu_core"),
    ("amd64_fam17h_zen2", "AuthenticAMD-23-31-0", "cpu"),
    ("amd64_fam19h_zen3", "AuthenticAMD-25-1-1", "cpu"),
    ("amd64_fam19h_zen4", ZEN_4, "cpu"),
    ("amd64_fam1ah_zen5", "AuthenticAMD-26-2-1", "cpu"),
    ("arm_n1", "0x413fd0c1", "cpu"),
    ("arm_n2", "0x410fd493", "cpu"),
    ("arm_v1", NEOVERSE_V1, "cpu"),
    ("arm_v2", "0x410fd4f0", "cpu"),
];

/// libpfm's spellings in lower case, and Linux's. They are replaced in this order.
const SPELLINGS: &[(&str, &str)] = &[
    ("ix86arch::", ""),
    ("cpu_clk_thread_unhalted:thread_p", "cycles"),
    ("cpu_clk_unhalted:thread_p", "cycles"),
    ("inst_retired:any_p", "instructions"),
    ("mem_uops_retired", "mem_inst_retired"),
    ("fp_arith:", "fp_arith_inst_retired:"),
    (
        "l2_rqsts:all_demand_references",
        "cpu/event=0x24,umask=0xe7/",
    ),
    ("l2d_cache_access", "l2d_cache"),
    ("cycles_not_in_halt", "cycles"),
    ("retired_instructions", "instructions"),
    (
        "retired_branch_instructions_mispredicted",
        "ex_ret_brn_misp",
    ),
    ("retired_branch_instructions", "ex_ret_brn"),
    ("retired_conditional_branch_instructions", "ex_ret_cond"),
    ("perf::perf_count_hw_cache_l1d:access", "ls_dc_accesses"),
    (
        "core_to_l2_cacheable_request_access_status",
        "l2_cache_req_stat",
    ),
    ("requests_to_l2_group1", "l2_request_g1"),
    ("retired_sse_avx_flops:any", "fp_ret_sse_avx_ops:all"),
    ("retired_mmx_fp_instructions", "ex_ret_mmx_fp_instr"),
    ("retired_fp_ops_by_type", "fp_ops_retired_by_type"),
    ("l1_dtlb_miss", "ls_l1_d_tlb_miss"),
    (
        ":tlb_reload_1g_l2_miss:tlb_reload_2m_l2_miss:tlb_reload_coalesced_page_miss",
        ":all",
    ),
    (
        ":tlb_reload_4k_l2_miss:tlb_reload_1g_l2_hit:tlb_reload_2m_l2_hit",
        "",
    ),
    (":tlb_reload_coalesced_page_hit:tlb_reload_4k_l2_hit", ""),
    ("l1_itlb_miss_l2_itlb_hit", "cpu/event=0x84/"),
    ("l1_itlb_miss_l2_itlb_miss", "bp_l1_tlb_miss_l2_tlb_miss"),
    ("coalesced4k", "coalesced_4k"),
];

/// Where pmtop departs from PAPI on purpose; `docs/cpus.md` gives the reasons.
const DIFFERENCES: [(&str, &str); 4] = [
    ("PAPI_FP_INS", "amd64_fam19h_zen3"),
    ("PAPI_L2_DCA", "skl skx icl icx"),
    ("PAPI_L2_TCA", "skl skx icl icx"),
    ("PAPI_VEC_INS", "amd64_fam19h_zen3"),
];

/// For each core, each preset as a formula.
fn papi_table(data: &Path) -> BTreeMap<String, BTreeMap<String, String>> {
    let text = fs::read_to_string(data.join("papi/src/papi_events.csv")).unwrap();
    let mut table: BTreeMap<String, BTreeMap<_, _>> = BTreeMap::new();
    let (mut cores, mut in_heading) = (Vec::new(), false);
    for line in text.lines() {
        match &line
            .split(',')
            .map(str::trim)
            .filter(|field| !field.is_empty())
            .collect::<Vec<_>>()[..]
        {
            ["CPU", core] => {
                cores.retain(|_| in_heading);
                cores.push(core.to_string());
                in_heading = true;
            }
            ["PRESET", preset, kind, operands @ ..] => {
                in_heading = false;
                for core in cores
                    .iter()
                    .filter(|core| CORES.iter().any(|(name, ..)| name == core))
                {
                    table
                        .entry(core.clone())
                        .or_default()
                        .insert(preset.to_string(), formula(kind, operands));
                }
            }
            _ => {}
        }
    }
    table
}

fn formula(kind: &str, operands: &[&str]) -> String {
    let events: Vec<_> = operands.iter().map(|operand| event(operand)).collect();
    match kind {
        "NOT_DERIVED" | "DERIVED_ADD" => events.join(" + "),
        "DERIVED_SUB" => events.join(" - "),
        _ => {
            let mut stack = Vec::new();
            for token in operands[0].split('|').filter(|token| !token.is_empty()) {
                let next = match token.strip_prefix('N') {
                    Some(index) => events[1 + index.parse::<usize>().unwrap()].clone(),
                    None if token.parse::<f64>().is_ok() => token.to_owned(),
                    None => format!(
                        "({1} {token} {0})",
                        stack.pop().unwrap(),
                        stack.pop().unwrap()
                    ),
                };
                stack.push(next);
            }
            stack.concat()
        }
    }
}

/// `EVENT:A:B` counts both unit masks.
fn event(operand: &str) -> String {
    let respelt = SPELLINGS
        .iter()
        .fold(operand.to_lowercase(), |text, (from, to)| {
            text.replace(from, to)
        });
    match respelt.split_once(':') {
        None => format!("'{respelt}'"),
        Some((event, masks)) => {
            let parts: Vec<_> = masks
                .split(':')
                .map(|mask| format!("'{event}.{mask}'"))
                .collect();
            format!("sum({})", parts.join(", "))
        }
    }
}

/// A formula's value where each encoding has a count of its own, so that two formulas are equal
/// only if they count the same things. None if the CPU lacks an event.
pub(super) fn on_arbitrary_counts(registry: &NameRegistry, formula: &str) -> Option<f64> {
    let id = registry.machine().cpu_id.as_ref().unwrap().to_string();
    let scramble = |seed: u64| ((seed + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 44) as f64;
    let count = |encoding: &Encoding| {
        let config = match (encoding.type_id, encoding.config as u32, &id[..1]) {
            (0, 0, "G") => 0x3c,
            (0, 0, "A") => 0x76,
            (0, 0, _) => 0x11,
            (0, 1, "0") => 0x08,
            (0, 1, _) => 0xc0,
            _ => encoding.config,
        };
        // Each bit of these unit masks selects a kind of its own, and their counts add up.
        let (event, umask) = (config & !0xff00, config >> 8 & 0xff);
        let defined_bits = match (&id[..1], event) {
            ("A", 0x85) if id.starts_with("AuthenticAMD-23") => 3,
            ("A", 0x85) => 4,
            ("G", 0xc7) if id == ALDER_LAKE => 6,
            ("A", _) | ("G", 0xc7 | 0xcf) if umask != 0 => 8,
            _ => return scramble(config),
        };
        let bits = (0..defined_bits).filter(|bit| umask >> bit & 1 == 1);
        bits.map(|bit| scramble(event | 0x100 << bit)).sum()
    };
    let quantity = registry
        .formula(None, formula)
        .unwrap_or_else(|why| panic!("{id}: {why}"));
    quantity.availability(&Anything).ok()?;
    let input = |index: usize| Value::exact(count(&quantity.inputs[index].event.encodings()[0]));
    quantity.evaluate(&input, &context()).number()
}

#[test]
fn presets_equal_papis_but_for_the_documented_differences() {
    let Some(data) = vendor_data() else { return };
    let table = papi_table(&data);
    let mut different: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    let mut compared = 0;
    for &(core, id, pmu) in CORES {
        let ours = for_cpu(id);
        // Linux's tables for the clients are not at hand, and their servers' have the same core.
        let with_tables =
            with_linux_tables(&data, &id.replace("5E-3", "55-4").replace("7E-5", "6A-6"));
        for (preset, theirs) in table[core]
            .iter()
            .filter(|(preset, _)| built_in().find(preset).is_some())
        {
            // PAPI names AVX-512 events on the Skylake client, which has no such instructions.
            let theirs = if core == "skl" {
                theirs.replace(
                    "'fp_arith_inst_retired.512b",
                    "0 * 'fp_arith_inst_retired.512b",
                )
            } else {
                theirs.clone()
            };
            let expected = on_arbitrary_counts(&with_tables, &theirs);
            assert!(expected.is_some(), "{preset} on {core}: {theirs}");
            let found = on_arbitrary_counts(&ours, &format!("'{pmu}/{preset}/'"));
            assert!(
                found.is_some() || preset == "PAPI_VEC_INS",
                "{preset} is missing on {core}"
            );
            if found != expected {
                different.entry(preset).or_default().push(core);
            }
            compared += 1;
        }
    }
    let different: Vec<_> = different
        .into_iter()
        .map(|(preset, cores)| (preset, cores.join(" ")))
        .collect();
    assert_eq!(
        different,
        DIFFERENCES.map(|(preset, cores)| (preset, cores.to_owned()))
    );
    println!("{compared} presets compared");
    assert!(compared > 250, "{compared}");
}

#[test]
fn the_manual_explains_each_difference() {
    let page = include_str!("../../../docs/cpus.md");
    let (_, section) = page.split_once("## Differences from PAPI").unwrap();
    let section = section.split("\n## ").next().unwrap();
    assert!(
        DIFFERENCES
            .iter()
            .all(|(preset, _)| section.contains(preset))
    );
}
