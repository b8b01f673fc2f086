//! The screen over scripted ticks, with no terminal.

mod behaviour;
mod editor;
mod functions;
mod no_io;
mod random;
mod scene;
mod snapshots;
mod tree;
mod triage;
mod why;

use std::{sync::Arc, time::Duration};

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use ratatui::{buffer::Buffer, layout::Rect};

use super::{
    app::App,
    canvas::{Canvas, tests::lines},
    lookup::NameLookup,
    state::{Effect, ScreenSetup, ScreenSubject},
    theme::Theme,
};
use crate::{
    model::{By, Filter, Grouping, Sort, script},
    problem::Problem,
    registry::{Availability, Event as Counted, NameRegistry},
    source::Tick,
};

/// The events that can be counted in these tests.
const EVENTS: [&str; 6] = [
    "instructions",
    "cycles",
    "cache-references",
    "cache-misses",
    "page-faults",
    "energy-pkg",
];

/// Only these events can be counted.
struct Only(&'static [&'static str]);

impl Availability for Only {
    fn of(&self, event: &Counted) -> Result<(), Problem> {
        let problem = Problem::BadDefinition("this CPU does not count it".into());
        if self.0.contains(&&*event.key) {
            Ok(())
        } else {
            Err(problem)
        }
    }
}

/// The names of a machine with six counters, on which the scene's events can be counted.
pub(super) fn lookup() -> NameLookup {
    let mut machine = script::registry().machine().as_ref().clone();
    machine.pmus[0].general_counters = Some(6);
    NameLookup::new(
        NameRegistry::new(Arc::new(machine)),
        Box::new(Only(&EVENTS)),
    )
}

pub(super) fn setup(columns: &[&str]) -> ScreenSetup {
    let lookup = lookup();
    let themes =
        Theme::built_in_names().map(|name| (name.to_owned(), Theme::built_in(name).unwrap()));
    ScreenSetup {
        machine: lookup.registry.machine().clone(),
        subject: ScreenSubject::Machine,
        columns: columns
            .iter()
            .map(|name| lookup.registry.column(name).unwrap())
            .collect(),
        power: lookup.power(),
        time_spent: Vec::new(),
        view: None,
        missing: Vec::new(),
        grouping: Grouping::default(),
        sort: Sort::usual(By::Process),
        filter: Filter::default(),
        delay: Duration::from_secs(1),
        warnings: Vec::new(),
        themes: themes.collect(),
    }
}

/// A tick of tasks named `a`, `b`... with these page faults, each busy for half the tick.
pub(super) fn faults(second: u64, counts: &[f64]) -> Tick {
    let tasks = (1..).zip('a'..).zip(counts);
    tasks.fold(
        Tick::scripted(second, &["page-faults"]),
        |tick, ((pid, name), count)| {
            tick.with_task(script::task(pid, &name.to_string()), 0, 0.5, &[*count])
        },
    )
}

/// An `App` with what the runtime would do for it.
struct TestScreen {
    app: App,
    lookup: NameLookup,
    /// The effects so far, apart from the lookups, which are answered.
    effects: Vec<Effect>,
    buffer: Buffer,
}

impl TestScreen {
    fn new(setup: ScreenSetup) -> Self {
        let mut screen = Self {
            app: App::new(setup),
            lookup: lookup(),
            effects: Vec::new(),
            buffer: Buffer::default(),
        };
        screen.resize(160, 50);
        screen
    }

    fn resize(&mut self, width: u16, height: u16) -> &mut Self {
        self.app.area = Rect::new(0, 0, width, height);
        self.draw()
    }

    fn settle(&mut self) {
        while let Some(effect) = self.app.next_effect() {
            if let Effect::Lookup(query) = effect {
                let answer = self.lookup.answer(query, self.app.state.columns.all());
                self.app.answer(&answer);
            } else if let Effect::Inspect(..) = effect {
                self.app.state.inspected = Some(scene::status());
            } else {
                self.effects.push(effect);
            }
        }
    }

    fn draw(&mut self) -> &mut Self {
        self.settle();
        self.buffer = Buffer::empty(self.app.area);
        let mut canvas = Canvas::new(&mut self.buffer, self.app.state.theme());
        self.app.draw(&mut canvas);
        self.app.zones = canvas.zones;
        self
    }

    fn ticks(&mut self, ticks: impl IntoIterator<Item = Tick>) -> &mut Self {
        for tick in ticks {
            self.app.state.timeline.add(tick);
            self.settle();
        }
        self.draw()
    }

    fn send(&mut self, event: Event) -> &mut Self {
        self.app.handle(event);
        self.draw()
    }

    /// Arrows, `⌫`, and control characters stand for those keys.
    fn press(&mut self, keys: &str) -> &mut Self {
        for key in keys.chars() {
            self.app.handle(Event::Key(match key {
                '\n' => KeyCode::Enter.into(),
                '\t' => KeyCode::Tab.into(),
                '\x1b' => KeyCode::Esc.into(),
                '⌫' => KeyCode::Backspace.into(),
                '↑' => KeyCode::Up.into(),
                '↓' => KeyCode::Down.into(),
                '←' => KeyCode::Left.into(),
                '→' => KeyCode::Right.into(),
                '\x01'..='\x1a' => {
                    let letter = char::from(key as u8 - 1 + b'a');
                    KeyEvent::new(KeyCode::Char(letter), KeyModifiers::CONTROL)
                }
                _ => KeyCode::Char(key).into(),
            }));
            self.settle();
        }
        self.draw()
    }

    fn text(&self) -> String {
        lines(&self.buffer).join("\n")
    }

    /// All the text, with its runs of white space made single spaces.
    fn words(&self) -> String {
        self.text().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// The first line that holds `text`, with its runs of spaces made single.
    #[track_caller]
    fn line(&self, text: &str) -> String {
        let all = self.text();
        let line = all.lines().find(|line| line.contains(text));
        let line = line.unwrap_or_else(|| panic!("no {text:?} in\n{all}"));
        line.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// The names of all rows, in their order.
    fn names(&self) -> Vec<String> {
        let rows = (0..).map_while(|position| self.app.state.table.rows.get(position));
        rows.map(|row| row.identity.name().into()).collect()
    }
}

fn counting_faults() -> TestScreen {
    TestScreen::new(setup(&["page-faults"]))
}

fn headings(screen: &TestScreen) -> String {
    screen.line("COMMAND")
}

fn column_names(screen: &TestScreen) -> Vec<&str> {
    screen
        .app
        .state
        .columns
        .all()
        .iter()
        .map(|it| &*it.name)
        .collect()
}

fn function_key(screen: &mut TestScreen, number: u8) -> &mut TestScreen {
    screen.send(Event::Key(KeyCode::F(number).into()))
}
