//! The formula editor.

use crossterm::event::Event;

use super::{TestScreen, column_names, counting_faults, faults, setup};
use crate::tui::state::Effect;

#[test]
fn a_new_formula_has_a_past() {
    let mut screen = counting_faults();
    screen.ticks((1..=4).map(|second| faults(second, &[second as f64 * 150.0 - 150.0])));
    screen.press("=double = 2 * rate(page-faults)\n");
    assert!(screen.line(" a ").ends_with("a 450 900 ▁▂▄▅ │"));
    assert!(screen.press(">").line(" a ").ends_with("a 450 900 ▁▂▄▅ │"));
    screen.line("double history");
}

#[test]
fn editing_a_metric_changes_the_columns_that_name_it() {
    let mut screen = counting_faults();
    screen.ticks([faults(1, &[10.0])]);
    screen.press("=k = 2\n=scaled = k * page-faults\n>e⌫3\n");
    assert!(screen.line(" a ").contains("a 10 3.00 30 "));
    assert_eq!(column_names(screen.press("x")), ["page-faults", "scaled"]);
    screen.press("xx").line("the last column stays");
    assert_eq!(column_names(&screen), ["scaled"]);
}

#[test]
fn no_definition_is_replaced_unawares() {
    let mut screen = TestScreen::new(setup(&["kernel-share"]));
    screen.press("e\x13").line("is built in");
    assert!(screen.effects.is_empty());
    assert_eq!(screen.app.state.columns.all()[0].label, "kernel");
    screen.press("=old = 5 * cs\n=old = 7");
    screen.line("replaces old = 5 * cs");
}

#[test]
fn a_wrong_formula_is_not_added() {
    let mut screen = counting_faults();
    screen.press("=x = page-fualts / cycles\n");
    assert_eq!(column_names(&screen), ["page-faults"]);
}

#[test]
fn tab_takes_the_suggestion_for_a_fault() {
    let mut screen = counting_faults();
    screen.press("=x = page-fualts / cycles\n");
    screen.press("\t").line("x = page-faults / cycles");
}

#[test]
fn ctrl_s_asks_for_the_metric_to_be_saved() {
    let mut screen = counting_faults();
    screen.press("=x = page-faults / cycles");
    screen.press("\x13");
    let (name, formula) = ("x".to_owned(), "page-faults / cycles".to_owned());
    assert_eq!(screen.effects, [Effect::SaveMetric { name, formula }]);
}

#[test]
fn up_recalls_the_last_formula() {
    let mut screen = counting_faults();
    screen.press("=x = page-faults / cycles\n");
    screen.press("=↑").line("x = page-faults / cycles");
}

#[test]
fn an_event_that_cannot_be_counted_is_a_warning_with_the_reason() {
    let mut screen = counting_faults();
    screen.press("=page-faults / branches ");
    let warning = "│ ^^^^^^^^ needs branches: this CPU does not count it │";
    assert_eq!(screen.line("^"), warning);
    assert!(screen.app.preview().is_none());
}

#[test]
fn carets_stay_aligned_under_wide_characters() {
    let mut screen = counting_faults();
    screen.press("=");
    screen.send(Event::Paste("cycles / (seconds × 10⁹)\n".to_owned()));
    assert_eq!(screen.app.preview().unwrap().inputs[0].name, "cycles");
    let column = |screen: &TestScreen, sign: char| {
        let text = screen.text();
        let line = text.lines().find(|line| line.contains(sign)).unwrap();
        line.chars().position(|shown| shown == sign)
    };
    screen.press(" − 名 + 1←←←←←");
    assert_eq!(column(&screen, '^'), column(&screen, '名'));
    for _ in "cycles / (seconds × 10⁹) − ".chars() {
        screen.press("⌫");
    }
    assert_eq!(screen.line("+ 1"), "│ 名 + 1 │");
    assert_eq!(column(&screen, '^'), column(&screen, '名'));
}

#[test]
fn an_oversized_paste_is_refused_whole() {
    let mut screen = counting_faults();
    screen.press("=1").send(Event::Paste("+1".repeat(40_000)));
    screen.line("nothing was pasted: a line holds 64 KiB");
    assert_eq!(column_names(screen.press("\n")), ["page-faults", "1"]);
}

#[test]
fn a_heading_in_a_formula_is_answered_with_its_name() {
    let mut screen = counting_faults();
    screen.press("=x = minflt / cs").line("minor-faults?");
}
