use super::*;
use crate::value::Note;

fn known() -> FakeNames {
    let mut known = FakeNames::exactly(&[
        ("cycles", 6e9),
        ("instructions", 2e9),
        ("page-faults", 100.0),
        ("page-faults:u", 25.0),
        ("minor-faults", 90.0),
        ("msr/tsc/", 3e9),
        ("mem_load.l1_miss", 7.0),
        ("zero", 0.0),
        ("seconds", 2.0),
        ("a", 5.0),
        ("b", 3.0),
        ("a-b", 40.0),
    ]);
    known.0.extend([
        ("absent", UNSUPPORTED),
        ("denied", Value::Absent(Absence::PermissionDenied)),
        ("half", Value::scaled(5.0, 2, 1)),
        ("quarter", Value::scaled(5.0, 4, 1).noted(Note::UserOnly)),
    ]);
    known
}

#[track_caller]
fn value(text: &str) -> Value {
    known().evaluate(&parse(text, &known()).unwrap())
}

#[track_caller]
fn fault(text: &str) -> Diagnostic {
    parse(text, &known()).unwrap_err()
}

#[test]
fn formulas_have_these_values() {
    for (text, expected) in [
        ("1/2", 0.5),
        ("0.25", 0.25),
        (".5 + 1E9 + 1.E-06 * 0", 1_000_000_000.5),
        ("2.5e-6", 0.0000025),
        ("1 + 2 * 3 - 4 / 8", 6.5),
        ("8 / 4 / 2 - 1 - 1", -1.0),
        ("-(1 + 2) * --2", -6.0),
        ("cycles / (seconds × 10⁹)", 3.0),
        ("7 − 6\u{a0}÷ 2² + 10⁻¹", 5.6),
        ("'page-faults:u'/page-faults", 0.25),
        ("page-faults:u / `page-faults`", 0.25),
        ("'msr/tsc/' / 1e9", 3.0),
        ("mem_load.l1_miss", 7.0),
        ("cycles-instructions", 4e9),
        ("cycles-instructions*2", 2e9),
        ("cycles-1e+9-1e-0", 4_999_999_999.0),
        ("page-faults-min(1, 2)", 99.0),
        ("page-faults -minor-faults", 10.0),
        ("page-faults- minor-faults", 10.0),
        ("page-faults−minor-faults", 10.0),
        ("1-page-faults", -99.0),
        ("'a-b' + (a - b)", 42.0),
        ("ratio(1, zero) + d_ratio(3, 2)", 1.5),
        ("sum(1, max(2, 7, 3), min (4, 5), abs(-8))", 20.0),
        ("mod(17.9, 5)", 2.0),
        ("rate(page-faults + 2)", 51.0),
        ("1 + 1 == 2", 1.0),
        ("(1 < 2) + (2 <= 2) + (1 > 2) + (1 >= 2) + (1 != 2)", 3.0),
        ("if(zero, absent, 4) + if(2, 1, 1 / 0)", 5.0),
    ] {
        assert_eq!(value(text), Value::exact(expected), "{text}");
    }
}

#[test]
fn absent_is_neither_zero_nor_infinity() {
    for (text, expected) in [
        ("page-faults / zero", UNDEFINED),
        ("0 / 0", UNDEFINED),
        ("1 / (1 / 0)", UNDEFINED),
        ("1 / (1e300 * 1e300)", UNDEFINED),
        ("1 / 0 > 1", UNDEFINED),
        ("min(1, 1 / 0)", UNDEFINED),
        ("page-faults / absent", UNSUPPORTED),
        ("0 * absent", UNSUPPORTED),
        ("ratio(absent, 0)", UNSUPPORTED),
        ("max(absent, 1)", UNSUPPORTED),
        ("if(absent, 1, 1)", UNSUPPORTED),
        ("1 / 0 + denied + absent", UNSUPPORTED),
    ] {
        assert_eq!(value(text), expected, "{text}");
    }
}

#[test]
fn zero_has_no_sign() {
    for text in ["-zero", "zero * -1", "ratio(zero, -1)"] {
        assert!(value(text).number().unwrap().is_sign_positive(), "{text}");
    }
}

#[test]
fn a_value_has_the_notes_of_the_inputs_that_made_it() {
    assert_eq!(
        value("half / quarter").remarks(),
        ["estimated", "user-only"]
    );
    assert_eq!(value("half / quarter").coverage(), Some(0.25));
    assert_eq!(value("if(half, 1, quarter)").remarks(), ["estimated"]);
    assert_eq!(value("if(0, half, 1)"), Value::exact(1.0));
}

#[test]
fn an_error_points_at_its_span_and_says_what_is_wrong() {
    for (text, culprit, words) in [
        ("1 + page-fualts * 2", "page-fualts", "mean page-faults"),
        ("'page-fualts'", "'page-fualts'", "mean page-faults"),
        ("a / secnds", "secnds", "mean seconds?"),
        (
            "page-faults-minor-faults",
            "page-faults-minor-faults",
            "mean page-faults - minor-faults?",
        ),
        ("page-faults-1", "page-faults-1", "mean page-faults - 1?"),
        ("2 * a-b", "a-b", "mean 'a-b' or a - b?"),
        ("(msr/tsc/)/2", "msr/tsc/", "mean 'msr/tsc/'?"),
        ("+ 1 2", "+", "a name or a number"),
        ("a//b", "/", "a name or a number"),
        ("1 + * cyc", "*", "a name or a number"),
        ("a b", "b", "an operator"),
        ("a (b)", "(", "an operator"),
        ("(a))", ")", "closes nothing"),
        ("1,000", ",", "write numbers as 1000"),
        ("2x + 1", "2x", "no number"),
        ("1.2.3", "1.2.3", "no number"),
        ("1e999", "1e999", "too large"),
        ("10^9", "^", "1e9"),
        ("a = 1", "=", "=="),
        ("\"a\"", "\"", "quoted with '"),
        ("''", "''", "no name"),
        ("a\u{200b}", "\u{200b}", "U+200B"),
        ("raito(a, b)", "raito", "mean ratio"),
        ("sqrt(a)", "sqrt", "there are ratio"),
        ("1 + ratio(a)", "ratio(a)", "ratio(a, b)"),
        ("sum()", "sum()", "sum(a, b, ...)"),
        ("rate + 1", "rate", "rate(x)"),
        ("baseline(a)", "baseline", "--fail-if"),
    ] {
        let fault = fault(text);
        assert_eq!(fault.severity, Severity::Error, "{text}");
        assert_eq!(&text[fault.span.clone()], culprit, "{text}");
        assert!(fault.to_string().contains(words), "{text}: {fault}");
    }
}

#[test]
fn no_step_in_typing_a_right_formula_is_an_error() {
    let text = "if(page-faults >= 2.5e-6, ratio('msr/tsc/', -cycles), .5 × 10⁻³) != seconds";
    for (end, _) in text.char_indices() {
        if let Err(fault) = parse(&text[..end], &known()) {
            assert_eq!(
                fault.severity,
                Severity::Hint,
                "{}",
                fault.render(&text[..end])
            );
        }
    }
}

#[test]
fn carets_stay_under_the_fault_after_wide_and_control_characters() {
    let text = "10⁹ ×\t'名\x1b' / 2";
    assert_eq!(
        fault(text).render(text),
        "unknown event or metric 名\\x1b\n  10⁹ × '名\\x1b' / 2\n        ^^^^^^^^"
    );
}

#[test]
fn a_long_formula_is_quoted_only_around_its_fault() {
    let long = format!("{0}nothing{0}", " 1 + ".repeat(1000));
    assert!(fault(&long).render(&long).len() < 300);
}

#[test]
fn a_formula_may_have_64_kib() {
    let longest = format!("1{} ", "+1".repeat(32_767));
    assert_eq!(value(&longest), Value::exact(32_768.0));
    assert!(fault(&(longest + " ")).message.contains("64 KiB"));
    assert_eq!(
        value(&format!("b{}", "-b".repeat(30_000))),
        Value::exact(-89_997.0)
    );
}

#[test]
fn a_formula_may_nest_128_levels() {
    for (open, close) in [("(", ")"), ("abs(", ")"), ("-", ""), ("0+1*(", ")")] {
        let nested = |depth| format!("{}a{}", open.repeat(depth), close.repeat(depth));
        assert_eq!(value(&nested(128)), Value::exact(5.0));
        assert!(fault(&nested(129)).message.contains("128 levels"));
        assert!(fault(&nested(10_000)).message.contains("128 levels"));
    }
}

#[test]
fn a_formula_is_saved_with_quotes() {
    let expr = parse("10⁹×d_ratio(page-faults,(a)-(b - 1000))", &known()).unwrap();
    assert_eq!(
        expr.to_string(),
        "1e9 * ratio('page-faults', a - (b - 1000))"
    );
}

#[test]
fn a_condition_compares_with_a_baseline() {
    let expr = parse_condition("rate(a) - baseline(rate(a))", &known()).unwrap();
    let program = Program::compile(&expr);
    assert_eq!(program.names(), ["a", "seconds"]);
    let (now, before) = ([30.0, 2.0], [40.0, 4.0]);
    let change = program.evaluate_against(&|i| Value::exact(now[i]), &|i| Value::exact(before[i]));
    assert_eq!(change, Value::exact(5.0));
    assert!(parse_condition("baseline(baseline(a))", &known()).is_err());
}

#[test]
fn a_definition_is_told_from_a_comparison() {
    assert_eq!(split_definition(" l2-mpki = a == b"), (Some("l2-mpki"), 11));
    assert_eq!(split_definition("'x'=1"), (Some("x"), 4));
    for bare in ["a == b", "a <= b", "a != b", "'cpu/event=1/' * 2", "a"] {
        assert_eq!(split_definition(bare), (None, 0), "{bare}");
    }
}

#[test]
fn only_well_formed_names_can_be_defined() {
    assert_eq!(check_name("l2-mpki"), Ok(()));
    for wrong in ["", "my metric", "2x", "seconds", "ratio", "x-"] {
        assert!(check_name(wrong).is_err(), "{wrong}");
    }
}

#[test]
fn the_name_at_the_cursor_is_found_for_completion() {
    let text = "1e9 × page-f / 'msr/ts";
    let at = |cursor| name_at(text, cursor).map(|span| &text[span]);
    assert_eq!([at(2), at(5), at(14)], [None; 3]);
    assert_eq!([at(7), at(10), at(13)], [Some("page-f"); 3]);
    assert_eq!(at(text.len()), Some("msr/ts"));
}

#[test]
fn a_partial_count_gives_a_lower_bound_only_where_the_formula_rises_with_it() {
    let names = FakeNames::exactly(&[("faults", 20.0), ("cs", 5.0)]);
    for (formula, note) in [
        ("faults + cs", Note::Partial),
        ("100 * faults / cs - 1", Note::Partial),
        ("max(faults, cs)", Note::Partial),
        ("ratio(faults, cs)", Note::Partial),
        ("if(cs > 1, faults, 0)", Note::Partial),
        ("cs / faults", Note::Estimated),
        ("0 / faults", Note::Estimated),
        ("cs - faults", Note::Estimated),
        ("cs / (1 + faults)", Note::Estimated),
        ("ratio(cs, faults)", Note::Estimated),
        ("-faults", Note::Estimated),
        ("faults * (1 - cs)", Note::Estimated),
        ("faults > cs", Note::Estimated),
        ("if(faults, cs, 0)", Note::Estimated),
        ("faults / faults", Note::Estimated),
    ] {
        let program = Program::compile(&parse(formula, &names).unwrap());
        let value = program.evaluate(&|index| match &*program.names()[index] {
            "faults" => Value::exact(20.0).noted(Note::Partial),
            _ => Value::exact(5.0),
        });
        assert_eq!(value.remarks(), [note.as_str()], "{formula}");
    }
}
