use std::fs;

use super::*;

#[track_caller]
fn translated(text: &str) -> String {
    parse_perf(text, &FakeFacts).unwrap().to_string()
}

#[test]
fn names_come_in_pmtops_spelling() {
    for (perf, ours) in [
        (r"cpu@EV.A\,cmask\=1@ / EV:k", "'cpu/EV.A,cmask=1/' / EV:k"),
        (
            r"cpu_core@EV@k-topdown\-be\-bound",
            "'cpu_core/EV/k' - 'topdown-be-bound'",
        ),
        (
            r"msr@tsc\,cpu=cpu_atom@ / duration_time",
            "'msr/tsc,cpu=cpu_atom/' / seconds",
        ),
        (
            "d_ratio(iffy, 1e-6) * source_count(X)",
            "ratio(iffy, 1e-6) * 6",
        ),
    ] {
        assert_eq!(translated(perf), ours);
    }
}

#[test]
fn a_constant_condition_drops_the_other_branch() {
    for (perf, ours) in [
        ("A / 2 if #SMT_on else B", "A / 2"),
        ("A if #has_pmem > 0 else B if #num_dies > 1 else C", "B"),
        (r"(el\-start if has_event(el\-start) else 0)", "0"),
        (
            "A if strcmp_cpuid_str(0x410fd493) | strcmp_cpuid_str(0x410fd490) ^ 1 else B",
            "A",
        ),
        ("A if 1 else #unheard_of", "A"),
        ("A if B > 1 else C", "if(B > 1, A, C)"),
    ] {
        assert_eq!(translated(perf), ours);
    }
}

#[test]
fn operators_have_perfs_precedence_and_meaning() {
    let value = |text| FakeNames(Vec::new()).evaluate(&parse_perf(text, &FakeFacts).unwrap());
    for (text, expected) in [
        ("2 | 4", 1.0),
        ("2 & 4", 1.0),
        ("2 ^ 4", 0.0),
        ("1 | 1 & 0", 1.0),
        ("1 ^ 1 & 0", 1.0),
        ("1 | 1 ^ 1", 1.0),
        ("0 & 0 < 1", 0.0),
        ("1 + 2 > 2", 1.0),
        ("2 * 7.9 % 4 * 2", 6.0),
        ("-2 - -3", 1.0),
        ("min(1, 2) + max(3, 4)", 5.0),
    ] {
        assert_eq!(value(text), Value::exact(expected), "{text}");
    }
    assert_eq!(value("NaN"), UNDEFINED);
    assert_eq!(value("1 % 0"), UNDEFINED);
}

#[test]
fn faults_are_named() {
    for (text, words) in [
        ("A if B".to_owned(), "expected else"),
        ("A == B".into(), "expected an operator"),
        ("aggr(A)".into(), "unknown function aggr"),
        ("2 * #unheard_of".into(), "#unheard_of is not known"),
        ("(".repeat(10_000), "128 levels"),
        ("A|".repeat(10_000), "128 levels"),
        ("A if B else ".repeat(5_000), "128 levels"),
        (
            format!(
                "{}A{}",
                "(".repeat(100),
                format!("{})", "%2".repeat(100)).repeat(100)
            ),
            "128 levels",
        ),
    ] {
        let fault = parse_perf(&text, &FakeFacts).unwrap_err();
        assert!(fault.message.contains(words), "{fault}");
    }
}

/// Knows every name.
struct Any;

impl KnownNames for Any {
    fn knows(&self, _: &str) -> bool {
        true
    }

    fn suggestions(&self, _: &str) -> Vec<String> {
        Vec::new()
    }
}

#[test]
fn every_expression_in_the_kernels_tables_parses() {
    let Some(data) = crate::skip::vendor_data() else {
        return;
    };
    let mut pending = vec![data.join("linux-pmu-events")];
    let mut parsed = 0;
    while let Some(path) = pending.pop() {
        if let Ok(entries) = fs::read_dir(&path) {
            pending.extend(entries.map(|entry| entry.unwrap().path()));
        } else if path
            .extension()
            .is_some_and(|extension| extension == "json")
        {
            let table: serde_json::Value =
                serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
            let entries = table.as_array().into_iter().flatten();
            for text in entries.filter_map(|entry| entry["MetricExpr"].as_str()) {
                let expr =
                    parse_perf(text, &FakeFacts).unwrap_or_else(|e| panic!("{}", e.render(text)));
                let ours = expr.to_string();
                assert_eq!(parse(&ours, &Any).unwrap().to_string(), ours);
                parsed += 1;
            }
        }
    }
    assert!(parsed >= 1510, "only {parsed} expressions were found");
}
