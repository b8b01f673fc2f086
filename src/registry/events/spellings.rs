//! Events as libpfm4, PAPI and LIKWID spell them, where that differs from Linux's tables.

use super::encoding::Mode;
use crate::registry::similar::fold;

/// Another tool's name for an event, or the start of one, and what Linux's tables have in its place.
/// Of several entries that fit, the first that this CPU has is meant.
#[rustfmt::skip]
const RENAMED: &[(&str, &str)] = &[
    // libpfm4's generic events.
    ("perf_count_hw_cpu_cycles", "cycles"),
    ("perf_count_hw_instructions", "instructions"),
    ("perf_count_hw_cache_references", "cache-references"),
    ("perf_count_hw_cache_misses", "cache-misses"),
    ("perf_count_hw_branch_instructions", "branches"),
    ("perf_count_hw_branch_misses", "branch-misses"),
    ("perf_count_hw_bus_cycles", "bus-cycles"),
    ("perf_count_hw_stalled_cycles_frontend", "stalled-cycles-frontend"),
    ("perf_count_hw_stalled_cycles_backend", "stalled-cycles-backend"),
    ("perf_count_hw_ref_cpu_cycles", "ref-cycles"),
    ("perf_count_sw_cpu_clock", "cpu-clock"),
    ("perf_count_sw_task_clock", "task-clock"),
    ("perf_count_sw_page_faults", "page-faults"),
    ("perf_count_sw_page_faults_min", "minor-faults"),
    ("perf_count_sw_page_faults_maj", "major-faults"),
    ("perf_count_sw_context_switches", "context-switches"),
    ("perf_count_sw_cpu_migrations", "cpu-migrations"),
    // libpfm4 on Intel.
    ("instruction_retired", "instructions_retired"),
    ("mispredicted_branch_retired", "branch_misses_retired"),
    ("last_level_cache_references", "llc_references"),
    ("last_level_cache_misses", "llc_misses"),
    ("inst_retired_any_p", "inst_retired.any"),
    ("cpu_clk_unhalted_thread_p", "cpu_clk_unhalted.thread"),
    ("cpu_clk_thread_unhalted_thread_p", "cpu_clk_unhalted.thread"),
    ("cpu_clk_thread_unhalted", "cpu_clk_unhalted"),
    ("fp_arith", "fp_arith_inst_retired"),
    ("mem_uops_retired", "mem_inst_retired"),
    ("mem_load_uops_retired", "mem_load_retired"),
    // libpfm4 on AMD.
    ("cycles_not_in_halt", "ls_not_halted_cyc"),
    ("retired_instructions", "ex_ret_instr"),
    ("retired_ops", "ex_ret_ops"),
    ("retired_branch_instructions", "ex_ret_brn"),
    ("retired_branch_instructions_mispredicted", "ex_ret_brn_misp"),
    ("retired_conditional_branch_instructions", "ex_ret_cond"),
    ("retired_taken_branch_instructions", "ex_ret_brn_tkn"),
    ("retired_taken_branch_instructions_mispredicted", "ex_ret_brn_tkn_misp"),
    ("retired_unconditional_branch_instructions", "ex_ret_uncond_brnch_instr"),
    ("retired_sse_avx_flops_any", "fp_ret_sse_avx_ops.all"),
    ("retired_sse_avx_flops", "fp_ret_sse_avx_ops"),
    ("retired_fp_ops_by_type", "fp_ops_retired_by_type"),
    ("core_to_l2_cacheable_request_access_status_ls_rd_blk_c_s", "l2_cache_req_stat.ls_rd_blk_cs"),
    ("core_to_l2_cacheable_request_access_status", "l2_cache_req_stat"),
    ("requests_to_l2_group1", "l2_request_g1"),
    ("l1_dtlb_miss", "ls_l1_d_tlb_miss"),
    ("l1_itlb_miss_l2_itlb_hit", "bp_l1_tlb_miss_l2_tlb_hit"),
    ("l1_itlb_miss_l2_itlb_miss_coalesced4k", "bp_l1_tlb_miss_l2_tlb_miss.coalesced_4k"),
    ("l1_itlb_miss_l2_itlb_miss", "bp_l1_tlb_miss_l2_tlb_miss"),
    // LIKWID on Intel.
    ("instr_retired_any", "inst_retired.any"),
    ("cpu_clk_unhalted_core", "cpu_clk_unhalted.thread"),
    ("cpu_clk_unhalted_ref", "cpu_clk_unhalted.ref_tsc"),
    ("cpu_clock_unhalted", "cpu_clk_unhalted"),
    ("cycle_activity_cycles_l1d_pending", "cycle_activity.cycles_l1d_miss"),
    ("cycle_activity_cycles_l2_pending", "cycle_activity.cycles_l2_miss"),
    ("cycle_activity_cycles_ldm_pending", "cycle_activity.cycles_mem_any"),
    ("cycle_activity_cycles_no_execute", "cycle_activity.stalls_total"),
    ("cycle_activity_stalls_l1d_pending", "cycle_activity.stalls_l1d_miss"),
    ("cycle_activity_stalls_l2_pending", "cycle_activity.stalls_l2_miss"),
    ("dtlb_load_misses_causes_a_walk", "dtlb_load_misses.miss_causes_a_walk"),
    ("dtlb_store_misses_causes_a_walk", "dtlb_store_misses.miss_causes_a_walk"),
    ("itlb_misses_causes_a_walk", "itlb_misses.miss_causes_a_walk"),
    ("cas_count_rd", "unc_m_cas_count.rd"),
    ("cas_count_wr", "unc_m_cas_count.wr"),
    ("pwr_pkg_energy", "energy-pkg"),
    ("pwr_pp0_energy", "energy-cores"),
    ("pwr_dram_energy", "energy-ram"),
    ("pwr_platform_energy", "energy-psys"),
    // LIKWID on AMD.
    ("actual_cpu_clock", "aperf"),
    ("max_cpu_clock", "mperf"),
    ("cpu_clocks_unhalted", "ls_not_halted_cyc"),
    ("retired_uops", "ex_ret_ops"),
    ("retired_branch_instr", "ex_ret_brn"),
    ("retired_misp_branch_instr", "ex_ret_brn_misp"),
    ("ls_dispatch_loads", "ls_dispatch.ld_dispatch"),
    ("ls_dispatch_stores", "ls_dispatch.store_dispatch"),
    ("ls_dispatch_load_op_stores", "ls_dispatch.ld_st_dispatch"),
    ("data_cache_accesses", "ls_dc_accesses"),
    ("div_busy_cycles", "ex_div_busy"),
    ("div_op_count", "ex_div_count"),
    ("icache_l2_refills", "ic_cache_fill_l2"),
    ("icache_system_refills", "ic_cache_fill_sys"),
    ("rapl_pkg_energy", "energy-pkg"),
    ("rapl_core_energy", "energy-cores"),
];

/// The starts of LIKWID's counters, which follow an event as in `INSTR_RETIRED_ANY:FIXC0`.
const COUNTERS: [&str; 3] = ["pmc", "fixc", "pwr"];

/// A name of the form `[PMU::]EVENT[:MASK]...[:OPTION[=N]]...`, taken apart.
#[derive(Debug, PartialEq)]
pub(super) struct ForeignName {
    /// The event with each of its unit masks, which are to be counted together.
    pub events: Vec<String>,
    /// The options, as perf's terms.
    pub terms: Vec<String>,
    pub mode: Option<Mode>,
}

impl ForeignName {
    /// None if it names one instance of an uncore or one core type, which pmtop would add up.
    pub fn parse(text: &str, is_hybrid: bool) -> Option<Self> {
        let text = text.to_ascii_lowercase();
        let (pmu, rest) = text.split_once("::").unwrap_or(("perf", &text));
        if pmu.contains("unc") || (is_hybrid && !["perf", "ix86arch"].contains(&pmu)) {
            return None;
        }
        let mut parts = rest.split(':');
        let event = parts.next()?;
        let (mut events, mut terms) = (Vec::new(), Vec::new());
        let (mut user, mut kernel) = (false, false);
        for part in parts {
            let (option, value) = part.split_once('=').unwrap_or((part, "1"));
            match option {
                "c" | "threshold" => terms.push(format!("cmask={value}")),
                "i" | "invert" => terms.push(format!("inv={value}")),
                "e" | "edgedetect" => terms.push(format!("edge={value}")),
                "t" | "anythread" => terms.push(format!("any={value}")),
                "u" => user = value != "0",
                "k" => kernel = value != "0",
                "period" | "freq" | "precise" => {}
                _ if is_counter(part) => {}
                _ => events.push(format!("{event}.{part}")),
            }
        }
        if events.is_empty() {
            events.push(event.to_owned());
        }
        Some(Self {
            events,
            terms,
            mode: Mode::of(user, kernel),
        })
    }
}

fn is_counter(word: &str) -> bool {
    let kind = word.trim_end_matches(|it: char| it.is_ascii_digit());
    kind != word && COUNTERS.contains(&kind)
}

/// A name itself, and then the names that Linux's tables may have for it.
pub(super) fn candidates(name: &str) -> Vec<String> {
    let folded = fold(name);
    let mut found = vec![name.to_owned()];
    for (theirs, ours) in RENAMED {
        match folded.strip_prefix(theirs) {
            Some("") => found.insert(1, (*ours).to_owned()),
            Some(mask) if mask.starts_with('_') => found.push(format!("{ours}.{}", &mask[1..])),
            _ => {}
        }
    }
    found
}
