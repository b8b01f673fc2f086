//! `pmtop check`.

use serde_json::json;

use super::*;

#[test]
fn check_prints_a_constants_value() {
    for (formula, value) in [
        ("1/2", "0.5"),
        ("-2 × 10³", "-2000"),
        ("ratio(1, 0)", "0"),
        ("1/0", "undefined"),
    ] {
        let ran = run(&["check", formula]);
        assert_eq!((ran.status, ran.out.trim()), (0, value), "{formula}");
    }
    assert_eq!(
        run(&["check", "-m", "a=b*2", "-m", "b=3", "a+1"]).out,
        "7\n"
    );
}

#[test]
fn check_points_at_a_fault() {
    let ran = run(&["check", "x = 1000 * page-fualts"]);
    let expected = "pmtop: unknown event or metric page-fualts; did you mean page-faults?\n  \
                    x = 1000 * page-fualts\n             ^^^^^^^^^^^\n";
    assert_eq!(
        (ran.status, ran.out.as_str(), ran.err.as_str()),
        (2, "", expected)
    );
    let circle = run(&["check", "-m", "a=b+1", "-m", "b=a", "a"]);
    assert!(
        circle.status == 2 && circle.err.contains("a -> b -> a"),
        "{}",
        circle.err
    );
    assert!(
        run(&["check", "msr/tsc/ / 1e9", "--cpuid", SKYLAKE])
            .err
            .contains("'msr/tsc/'")
    );
    assert!(!run(&["check", "'\x1b[2J'"]).err.contains('\x1b'));
}

#[test]
fn check_accepts_the_skylake_formulas_with_no_tables() {
    let stalls = "(CYCLE_ACTIVITY_STALLS_LDM_PENDING / CYCLE_ACTIVITY_STALLS_TOTAL) * 100";
    let ran = run(&["check", "--cpuid", SKYLAKE, stalls]);
    assert_eq!((ran.status, ran.err.as_str()), (0, ""));
    assert!(ran.out.contains("config=0x140014a3") && ran.out.contains("config=0x40004a3"));

    let loads = "ratio(sum(mem_load_retired.l1_miss, mem_load_retired.l2_miss, mem_load_retired.l3_miss), \
                 sum(mem_load_retired.l1_hit, mem_load_retired.l2_hit, mem_load_retired.l3_hit))";
    let ran = run(&["check", "--cpuid", SKYLAKE, "--format", "json", loads]);
    let answer: Value = serde_json::from_str(&ran.out).unwrap();
    assert_eq!(
        (
            &answer["available"],
            answer["events"].as_array().unwrap().len()
        ),
        (&json!(true), 6)
    );

    let elsewhere = run(&["check", "--cpuid", "AuthenticAMD-25-11-1", stalls]);
    assert!(
        elsewhere.status == 0 && elsewhere.err.contains("warning"),
        "{}",
        elsewhere.err
    );
    assert_eq!(run(&["check", "--cpuid", "skylake", "1"]).status, 2);
}
