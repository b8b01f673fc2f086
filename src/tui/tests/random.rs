//! Random keys, clicks, pastes, ticks and sizes.

use crossterm::event::{Event, KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use super::{TestScreen, scene};
use crate::{
    model::script,
    source::Tick,
    tui::state::{Playback, Retained, ScreenSubject},
};

const KEYS: &str =
    "\n\n\n\t\x1b\x1b⌫↑↓←→123456dp/<>Igim==excvVSbt []{}+-rR?!TGuHPnzz\x13\x15\x17\x01a(名";
const WORDS: [&str; 10] = [
    "=cycles\n",
    "=a = cycles / page-faults\n",
    "=b = a * 1e308 * 10\n",
    "=a = -instructions\n",
    "=c = 1e300; unit = %; label = 名\n",
    "cache",
    "'cyc",
    "cycles / (seconds × 10⁹)",
    "e\u{301}\x1b[2J",
    " = ",
];

#[derive(Clone, Debug)]
enum RandomStep {
    Press(String),
    Send(Event),
    Resize(u16, u16),
    Tick(u8),
    Seek,
}

fn steps() -> impl Strategy<Value = RandomStep> {
    let keys: Vec<_> = KEYS.chars().map(String::from).collect();
    let codes = [
        KeyCode::PageUp,
        KeyCode::PageDown,
        KeyCode::Home,
        KeyCode::BackTab,
        KeyCode::F(5),
        KeyCode::F(6),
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
        20 => select(keys).prop_map(RandomStep::Press),
        3 => select(&WORDS).prop_map(|word| RandomStep::Press(word.to_owned())),
        1 => select(&WORDS).prop_map(|word| RandomStep::Send(Event::Paste(word.repeat(20)))),
        2 => select(codes.to_vec()).prop_map(|code| RandomStep::Send(Event::Key(code.into()))),
        3 => (select(kinds.to_vec()), 0..100u16, 0..30u16)
            .prop_map(move |at| RandomStep::Send(Event::Mouse(point(at)))),
        2 => (0..12u16, 0..12u16).prop_map(|(width, height)| RandomStep::Resize(width, height)),
        2 => (0..170u16, 0..52u16).prop_map(|(width, height)| RandomStep::Resize(width, height)),
        4 => (0..4u8).prop_map(RandomStep::Tick),
        1 => Just(RandomStep::Seek),
    ]
}

fn subjects() -> impl Strategy<Value = ScreenSubject> {
    let command = ScreenSubject::Command("make \x1b[2J".to_owned());
    select(vec![
        ScreenSubject::Machine,
        command,
        ScreenSubject::Recording,
    ])
}

fn is_inert(screen: &TestScreen) -> bool {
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
        if subject == ScreenSubject::Recording {
            screen.app.state.run.playback = Some(Playback::at_start(9));
        }
        screen.resize(80, 24);
        for (second, step) in (1..).zip(steps) {
            match step {
                RandomStep::Press(keys) => screen.press(&keys),
                RandomStep::Send(event) => screen.send(event),
                RandomStep::Resize(width, height) => screen.resize(width, height),
                RandomStep::Tick(0) => screen.ticks([Tick::scripted(second, &[])]),
                RandomStep::Tick(1) => screen.ticks([scene::crowded(second)]),
                RandomStep::Tick(_) => screen.ticks([scene::tick(second)]),
                RandomStep::Seek if subject == ScreenSubject::Recording => {
                    let mut retained = Retained::new(&script::machine());
                    (0..second % 3).for_each(|second| retained.add(scene::tick(second)));
                    screen.app.state.timeline.replace(retained);
                    screen.draw()
                }
                RandomStep::Seek => continue,
            };
            prop_assert!(is_inert(&screen));
        }
        let text = screen.resize(80, 24).press(&"\x1b".repeat(6)).text();
        prop_assert!(text.contains("1 Processes"), "{}", text);
    }
}

#[test]
fn every_page_recovers_from_a_tiny_terminal() {
    for keys in [
        "", "2", "3", "4", "5", "6", "\n", "=cyc", "c", "?", "!", "/x", "S", "b",
    ] {
        let mut screen = scene::server(ScreenSubject::Command("make".to_owned()));
        let before = screen.press(keys).text();
        for (width, height) in [(0, 0), (1, 1), (7, 2), (0, 50), (160, 0), (2, 50), (160, 3)] {
            screen.resize(width, height);
        }
        assert_eq!(screen.resize(160, 50).text(), before, "after {keys:?}");
    }
}
