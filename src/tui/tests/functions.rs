//! Functions on screen, from samples whose numbers are known.

use std::sync::Arc;

use super::{TestScreen, counting_faults, faults, setup};
use crate::source::{
    CallStack, Function, Profile, SampleDetail, SampleWeight, SampledEvent, StackSamples, Tick,
};

/// A tick in which `a` takes 1000 faults and `b` 500. Each stack, with its callers after it, is
/// `a`'s, and has so many samples of the clock and of faults.
fn sampled(second: u64, stacks: &[(&str, [u64; 2])]) -> Tick {
    let mut tick = faults(second, &[1000.0, 500.0]);
    let mut profile = Profile {
        only: Some(1),
        covered: Some(vec![1]),
        detail: SampleDetail::Line,
        ..Profile::default()
    };
    for key in ["cpu-clock", "page-faults"] {
        profile.events.push(SampledEvent {
            key: key.into(),
            absence: None,
            is_user_only: false,
        });
    }
    for (names, counts) in stacks {
        let frames = names
            .split(' ')
            .map(|name| Arc::new(Function::new(Some(name), "shop")));
        let stack = Arc::new(CallStack {
            frames: frames.collect(),
            line: Some("/src/shop.c:7".into()),
            in_kernel: false,
        });
        for (event, &samples) in counts.iter().enumerate().filter(|(_, it)| **it > 0) {
            let sum = samples as f64;
            profile.stacks.push(StackSamples {
                owner: tick.tasks[0].owner.clone(),
                cpu: 0,
                event,
                stack: stack.clone(),
                weight: SampleWeight {
                    samples,
                    sum,
                    squares: sum,
                },
            });
        }
    }
    tick.profile = Some(Arc::new(profile));
    tick
}

const STACKS: [(&str, [u64; 2]); 3] = [
    ("copy load main", [30, 60]),
    ("copy save main", [10, 20]),
    ("hash load main", [60, 20]),
];

fn functions_of_a(mut screen: TestScreen) -> TestScreen {
    screen.ticks([faults(1, &[1000.0, 500.0])]).press("f");
    screen.ticks((2..4).map(|second| sampled(second, &STACKS)));
    screen
}

#[test]
fn samples_are_demanded_only_while_functions_are_shown_and_stacks_only_while_callers_are() {
    let mut screen = counting_faults();
    screen.ticks([faults(1, &[1000.0, 500.0])]);
    let mut after = |keys: &str| {
        let demand = screen.press(keys).ticks([sampled(2, &STACKS)]).app.demand();
        demand.profile.map(|it| (it.only, it.detail))
    };
    assert_eq!(after(""), None);
    assert_eq!(after("f"), Some((Some(1), SampleDetail::Function)));
    assert_eq!(after("\n"), Some((Some(1), SampleDetail::Line)));
    assert_eq!(after("\x1bF"), Some((Some(1), SampleDetail::Callers)));
    assert_eq!(after("\x1b"), Some((Some(1), SampleDetail::Function)));
    assert_eq!(after("\x1b"), None);
}

#[test]
fn a_function_gets_its_share_of_the_counted_total_over_the_last_ten_seconds() {
    let mut screen = functions_of_a(counting_faults());
    assert!(screen.line("total").contains("1.00 k"));
    assert!(screen.line("copy").contains("800±") && screen.line("hash").contains("200±"));
    screen.line("last 2 s");
    // A binomial share of 0.8 among 200 samples: the root of 0.2 / (0.8 * 200).
    screen.line("copy  faults/s ±3.5%");
    screen.ticks((4..12).map(|second| sampled(second, &[("hash", [100, 100])])));
    assert!(screen.line("copy").contains("160±"));
    screen.ticks((12..14).map(|second| sampled(second, &[("hash", [100, 100])])));
    screen.line("last 10 s");
    assert!(screen.line("copy").contains(" 0±"));
}

#[test]
fn a_ratio_needs_ten_samples_in_its_divisor_and_none_in_its_dividend() {
    let mut screen = TestScreen::new(setup(&["page-faults / busy_seconds"]));
    screen.ticks([faults(1, &[1000.0, 500.0])]).press("f");
    screen.ticks([sampled(
        2,
        &[("rare", [9, 50]), ("clean", [41, 0]), ("even", [50, 50])],
    )]);
    assert!(screen.line("rare").contains("few"));
    assert!(screen.line("clean").contains(" 0±"));
    assert!(screen.line("even").contains("2.00 k±"));
}

#[test]
fn a_search_leaves_each_functions_figure_as_it_is() {
    let mut screen = functions_of_a(counting_faults());
    assert_eq!(screen.press("/HAS\n").names(), ["hash"]);
    assert!(screen.line("hash").contains("200±"));
}

#[test]
fn details_and_the_flame_graph_weigh_stacks_by_the_sort_columns_event() {
    let mut screen = functions_of_a(counting_faults());
    screen.press("\n");
    assert!(screen.line("load").contains("75.0 %") && screen.line("save").contains("25.0 %"));
    screen.line("shop.c:7");
    screen.press("\x1bF/hash\n").line("hash: 20.0 %");
    screen.press("↓↓\n");
    assert!(screen.text().contains("load") && !screen.text().contains("save"));
}

#[test]
fn a_baseline_compares_each_function_with_itself() {
    let mut screen = functions_of_a(counting_faults());
    let changed = [("copy", [40, 40]), ("hash", [60, 60])];
    screen
        .press("b")
        .ticks((4..14).map(|second| sampled(second, &changed)));
    assert!(screen.line("copy").contains("-50"), "{}", screen.text());
    assert!(screen.line("hash").contains("+200"), "{}", screen.text());
}

#[test]
fn functions_are_never_sorted_by_a_column_that_they_lack() {
    let mut screen = functions_of_a(TestScreen::new(setup(&["rss", "page-faults", "swap"])));
    screen.line("faults/s▼");
    assert!(
        screen
            .press(">")
            .line("FUNCTION▲")
            .contains("faults/s history")
    );
    screen.press("<").line("faults/s▼");
}
