//! The engine beside a plain recursive evaluator that shares no code with it, and fuzzing.

use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use super::*;

const NAMES: [&str; 5] = ["a", "b.x", "page-faults", "msr/tsc/", "seconds"];

/// The reference's own tree.
#[derive(Clone, Debug)]
enum RandomTree {
    Number(f64),
    Name(usize),
    Minus(Box<RandomTree>),
    Binary(Box<RandomTree>, &'static str, Box<RandomTree>),
    Call(&'static str, Vec<RandomTree>),
}

/// A number and the share of the time for which it was counted.
type ReferenceValue = Result<(f64, f32), Absence>;

impl RandomTree {
    fn level(&self) -> u8 {
        match self {
            Self::Binary(_, "*" | "/", _) => 2,
            Self::Binary(_, "+" | "-", _) => 1,
            Self::Binary(..) => 0,
            _ => 3,
        }
    }

    /// With no parenthesis to spare, so that the parser's precedence is put to the test.
    fn text(&self, level: u8) -> String {
        let text = match self {
            Self::Number(number) => format!("{number:e}"),
            Self::Name(index) if NAMES[*index].contains('/') => format!("'{}'", NAMES[*index]),
            Self::Name(index) => NAMES[*index].into(),
            Self::Minus(operand) => format!("-{}", operand.text(3)),
            Self::Binary(a, symbol, b) => {
                format!(
                    "{} {symbol}{}",
                    a.text(self.level()),
                    b.text(self.level() + 1)
                )
            }
            Self::Call(name, arguments) => {
                let arguments: Vec<_> = arguments.iter().map(|tree| tree.text(0)).collect();
                format!("{name}({})", arguments.join(","))
            }
        };
        if self.level() < level {
            format!("({text})")
        } else {
            text
        }
    }

    fn value(&self, inputs: &[ReferenceValue]) -> ReferenceValue {
        match self {
            Self::Number(number) => Ok((*number, 1.0)),
            Self::Name(index) => inputs[*index],
            Self::Minus(operand) => operand.value(inputs).map(|(x, share)| (-x, share)),
            Self::Binary(a, symbol, b) => apply(a.value(inputs), symbol, b.value(inputs)),
            Self::Call("abs", x) => x[0].value(inputs).map(|(x, share)| (x.abs(), share)),
            Self::Call("rate", x) => apply(x[0].value(inputs), "/", inputs[4]),
            Self::Call("if", parts) => {
                let (condition, share) = parts[0].value(inputs)?;
                let (x, its_share) = parts[if condition == 0.0 { 2 } else { 1 }].value(inputs)?;
                Ok((x, share.min(its_share)))
            }
            Self::Call(name, arguments) => {
                let values = arguments.iter().map(|tree| tree.value(inputs));
                values.reduce(|a, b| apply(a, name, b)).unwrap()
            }
        }
    }
}

fn apply(a: ReferenceValue, operation: &str, b: ReferenceValue) -> ReferenceValue {
    if let (Err(first), Err(second)) = (a, b) {
        return Err(first.min(second));
    }
    let ((a, first), (b, second)) = (a?, b?);
    let number = match operation {
        "+" | "sum" => a + b,
        "-" => a - b,
        "*" => a * b,
        "ratio" if b == 0.0 => 0.0,
        "/" | "ratio" => a / b,
        "min" => a.min(b),
        "max" => a.max(b),
        "<" => (a < b).into(),
        "<=" => (a <= b).into(),
        ">" => (a > b).into(),
        ">=" => (a >= b).into(),
        "==" => (a == b).into(),
        "!=" => (a != b).into(),
        other => panic!("no operation {other}"),
    };
    let finite = number.is_finite().then_some((number, first.min(second)));
    finite.ok_or(Absence::Undefined)
}

fn number() -> impl Strategy<Value = f64> {
    prop_oneof![4 => (0..4).prop_map(f64::from), 6 => 0.0..1e10, 1 => Just(1e200)]
}

fn tree() -> impl Strategy<Value = RandomTree> {
    let leaf = prop_oneof![
        number().prop_map(RandomTree::Number),
        (0..NAMES.len()).prop_map(RandomTree::Name)
    ];
    leaf.prop_recursive(6, 200, 3, |inner| {
        let binary = |symbols: &'static [&'static str]| {
            (inner.clone(), select(symbols), inner.clone())
                .prop_map(|(a, symbol, b)| RandomTree::Binary(a.into(), symbol, b.into()))
        };
        let call = |names: &'static [&'static str], count| {
            (select(names), vec(inner.clone(), count))
                .prop_map(|(name, x)| RandomTree::Call(name, x))
        };
        prop_oneof![
            12 => binary(&["+", "-", "*", "/"]),
            2 => binary(&["<", "<=", ">", ">=", "==", "!="]),
            1 => inner.clone().prop_map(|operand| RandomTree::Minus(operand.into())),
            1 => call(&["abs", "rate"], 1..2),
            1 => call(&["ratio"], 2..3),
            1 => call(&["if"], 3..4),
            2 => call(&["sum", "min", "max"], 1..6),
        ]
    })
}

fn input() -> impl Strategy<Value = ReferenceValue> {
    prop_oneof![
        12 => (number(), select(&[1.0f32, 1.0, 0.5, 0.25][..])).prop_map(Ok),
        1 => select(&[Absence::Unsupported, Absence::NotCounted][..]).prop_map(Err),
    ]
}

fn as_value(reference: ReferenceValue) -> Value {
    match reference {
        Ok((number, 1.0)) => Value::exact(number),
        Ok((number, share)) => Value::new(number, crate::value::Quality::estimated(share)),
        Err(absence) => Value::Absent(absence),
    }
}

/// Fragments of both languages in any order, with any character among them.
fn soup() -> impl Strategy<Value = String> {
    let fragments = "a b.x page-faults msr/tsc/ seconds - - - + * / ( ( ) ) , ' ` ‘ ’ 1 1e 0.5 . e ⁹ ⁻ × − \
        < = ! ratio( if( sum( min( baseline( if else | ^ & % @ \\ # #smt_on has_event( NaN 名 \x1b";
    let fragment = prop_oneof![
        12 => select(fragments.split(' ').map(String::from).collect::<Vec<_>>()),
        3 => Just(" ".to_owned()),
        1 => any::<char>().prop_map(String::from),
    ];
    vec(fragment, 0..10).prop_map(|fragments| fragments.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn values_agree_with_the_reference(tree in tree(), inputs in vec(input(), NAMES.len())) {
        let known = FakeNames(NAMES.into_iter().zip(inputs.iter().copied().map(as_value)).collect());
        let expected = as_value(tree.value(&inputs));
        let expr = parse(&tree.text(0), &known).unwrap();
        prop_assert_eq!(known.evaluate(&expr), expected, "{}", tree.text(0));
        let saved = parse(&expr.to_string(), &known).unwrap();
        prop_assert_eq!(known.evaluate(&saved), expected, "{}", expr);
    }

    #[test]
    fn any_text_gives_a_tree_or_a_fault_within_it(texts in vec(soup(), 10), cursor in 0..40usize) {
        let known = FakeNames::exactly(&NAMES.map(|name| (name, 2.0)));
        for text in texts {
            for parsed in [parse_condition(&text, &known), parse_perf(&text, &FakeFacts)] {
                match parsed {
                    Ok(expr) => prop_assert!(known.evaluate(&expr).number().is_none_or(f64::is_finite)),
                    Err(fault) => {
                        prop_assert!(text.get(fault.span.clone()).is_some());
                        let shown = fault.render(&text);
                        prop_assert_eq!(shown.matches(char::is_control).count(), 2);
                    }
                }
            }
            prop_assert!(name_at(&text, cursor).is_none_or(|span| text.get(span).is_some()));
            prop_assert!(text.is_char_boundary(split_definition(&text).1));
        }
    }
}
