//! The built-in events beside libpfm4's.

use super::*;

/// libpfm4's tables are kept apart from Linux's, and its encoder is another.
#[test]
fn built_in_events_agree_with_libpfm() {
    require!(
        cfg!(target_arch = "x86_64"),
        "libpfm4's x86 tables",
        always_allowed
    );
    let program = support::compile("pfm");
    for (pmu, id) in [
        ("skl", "GenuineIntel-6-5E-3"),
        ("skx", SKYLAKE),
        ("icl", "GenuineIntel-6-7E-5"),
        ("icx", "GenuineIntel-6-6A-6"),
        ("spr", "GenuineIntel-6-8F-8"),
    ] {
        let mut events = list(&["--cpuid", id]);
        // libpfm has codes of its own for the fixed counters and the top-down register.
        let fixed = [
            "inst_retired.any",
            "cpu_clk_unhalted.thread",
            "topdown.backend_bound_slots",
            "topdown.br_mispredict_slots",
            "topdown.memory_bound_slots",
        ];
        events.retain(|item| {
            item["type"] == 4
                && item["name"]
                    .as_str()
                    .is_some_and(|name| name.contains('.') && !fixed.contains(&name))
        });
        let names = events
            .iter()
            .map(|item| item["name"].as_str().unwrap().replacen('.', ":", 1));
        let ran = finish(
            Command::new(&program)
                .env("LIBPFM_FORCE_PMU", pmu)
                .args(names),
        );
        require!(ran.status == 0, "libpfm4 4.13 or later");
        let mut compared = 0;
        for (item, code) in events
            .iter()
            .zip(ran.out.lines())
            .filter(|(_, code)| *code != "-")
        {
            // Without the enable, interrupt, user and kernel bits.
            let code = u64::from_str_radix(code, 16).unwrap() & !0x53_0000;
            assert_eq!(
                item["config"],
                format!("{code:#x}"),
                "{} on {pmu}",
                item["name"]
            );
            compared += 1;
        }
        assert!(compared >= 40, "{compared} on {pmu}");
    }
}
