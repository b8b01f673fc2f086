//! Random keys, clicks, pastes, ticks and sizes.

use crossterm::event::{Event, KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use super::{Screen, scene};
use crate::{
    model::script,
    source::Tick,
    tui::app::{Past, Reel, Subject},
};

const KEYS: &str =
    "\n\n\n\t\x1b\x1b⌫↑↓←→123456dp/<>Igim==excvVSbt []{}+-rR?!TG\x13\x15\x17\x01a(名";
const WORDS: [&str; 10] = [
    "=cycles\n",
    "=a = cycles / page-faults\n",
    "=b = a * 1e308 * 10\n",
    "=a = -instructions\n",
    "=1e300\n",
    "cache",
    "'cyc",
    "cycles / (seconds × 10⁹)",
    "e\u{301}\x1b[2J",
    " = ",
];

#[derive(Clone, Debug)]
enum Step {
    Press(String),
    Send(Event),
    Resize(u16, u16),
    Tick(u8),
    Seek,
}

fn steps() -> impl Strategy<Value = Step> {
    let keys: Vec<_> = KEYS.chars().map(String::from).collect();
    let codes = [
        KeyCode::PageUp,
        KeyCode::PageDown,
        KeyCode::Home,
        KeyCode::BackTab,
    ];
    let kinds = [
        MouseEventKind::Down(MouseButton::Left),
        MouseEventKind::ScrollDown,
    ];
    let point = |(kind, column, row)| MouseEvent {
        kind,
        column,
        row,
        modifiers: KeyModifiers::NONE,
    };
    prop_oneof![
        20 => select(keys).prop_map(Step::Press),
        3 => select(&WORDS).prop_map(|word| Step::Press(word.to_owned())),
        1 => select(&WORDS).prop_map(|word| Step::Send(Event::Paste(word.repeat(20)))),
        2 => select(codes.to_vec()).prop_map(|code| Step::Send(Event::Key(code.into()))),
        3 => (select(kinds.to_vec()), 0..100u16, 0..30u16)
            .prop_map(move |at| Step::Send(Event::Mouse(point(at)))),
        2 => (0..12u16, 0..12u16).prop_map(|(width, height)| Step::Resize(width, height)),
        2 => (0..170u16, 0..52u16).prop_map(|(width, height)| Step::Resize(width, height)),
        4 => (0..4u8).prop_map(Step::Tick),
        1 => Just(Step::Seek),
    ]
}

fn subjects() -> impl Strategy<Value = Subject> {
    let command = Subject::Command("make \x1b[2J".to_owned());
    select(vec![Subject::Machine, command, Subject::Recording])
}

fn is_inert(screen: &Screen) -> bool {
    !screen
        .text()
        .contains(|c: char| c.is_control() && c != '\n')
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        cases: std::env::var("PROPTEST_CASES").map_or(48, |cases| cases.parse().unwrap()),
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_input_breaks_the_screen(
        subject in subjects(),
        steps in prop::collection::vec(steps(), 0..120),
    ) {
        let mut screen = scene::empty(subject.clone());
        screen.app.reel = (subject == Subject::Recording).then(|| Reel::at_start(9));
        screen.resize(80, 24);
        for (second, step) in (1..).zip(steps) {
            match step {
                Step::Press(keys) => screen.press(&keys),
                Step::Send(event) => screen.send(event),
                Step::Resize(width, height) => screen.resize(width, height),
                Step::Tick(0) => screen.ticks([Tick::scripted(second, &[])]),
                Step::Tick(1) => screen.ticks([scene::crowded(second)]),
                Step::Tick(_) => screen.ticks([scene::tick(second)]),
                Step::Seek if subject == Subject::Recording => {
                    let mut past = Past::new(&script::machine());
                    (0..second % 3).for_each(|second| past.add(scene::tick(second)));
                    screen.app.replace_past(past);
                    screen.draw()
                }
                Step::Seek => continue,
            };
            prop_assert!(is_inert(&screen));
        }
        let text = screen.resize(80, 24).press(&"\x1b".repeat(6)).text();
        prop_assert!(text.contains("1 Processes"), "{}", text);
    }
}

#[test]
fn every_panel_survives_tiny_terminals_and_recovers() {
    for keys in [
        "", "2", "3", "4", "5", "6", "\n", "=cyc", "c", "?", "!", "/x", "S", "b",
    ] {
        let mut screen = scene::server(Subject::Command("make".to_owned()));
        let before = screen.press(keys).text();
        for (width, height) in [(0, 0), (1, 1), (7, 2), (0, 50), (160, 0), (2, 50), (160, 3)] {
            screen.resize(width, height);
        }
        assert_eq!(screen.resize(160, 50).text(), before, "after {keys:?}");
    }
}
