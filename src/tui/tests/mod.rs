//! The screen over scripted ticks, with no terminal.

mod behaviour;
mod random;
mod scene;
mod snapshots;

use std::{sync::Arc, time::Duration};

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use jiff::tz::TimeZone;
use ratatui::{buffer::Buffer, layout::Rect};

use super::{
    app::{App, Names, Setup, Subject},
    canvas::{Canvas, tests::lines},
    theme::Theme,
};
use crate::{
    model::{By, Filter, Grouping, Sort, script},
    problem::Problem,
    registry::{Availability, Event as Counted, Registry},
    source::Tick,
};

/// Only these events can be counted.
struct Only(&'static [&'static str]);

impl Availability for Only {
    fn of(&self, event: &Counted) -> Result<(), Problem> {
        let problem = Problem::BadDefinition("this CPU does not count it".into());
        self.0.contains(&&*event.key).then_some(()).ok_or(problem)
    }
}

fn setup(columns: &[&str]) -> Setup {
    let mut machine = script::registry().machine().as_ref().clone();
    machine.pmus[0].general_counters = Some(6);
    let registry = Registry::new(Arc::new(machine));
    let column = |name: &&str| registry.column(name).unwrap();
    let theme = |name: &str| (name.to_owned(), Theme::built_in(name).unwrap());
    Setup {
        subject: Subject::Machine,
        columns: columns.iter().map(column).collect(),
        names: Names {
            registry,
            availability: Box::new(Only(&scene::EVENTS)),
        },
        view: None,
        missing: Vec::new(),
        grouping: Grouping::default(),
        sort: Sort::usual(By::Process),
        filter: Filter::default(),
        delay: Duration::from_secs(1),
        warnings: Vec::new(),
        themes: Theme::built_in_names().map(theme).collect(),
        zone: TimeZone::UTC,
    }
}

struct Screen {
    app: App,
    buffer: Buffer,
}

impl Screen {
    fn new(setup: Setup) -> Self {
        let mut screen = Self {
            app: App::new(setup),
            buffer: Buffer::default(),
        };
        screen.resize(160, 50);
        screen
    }

    fn resize(&mut self, width: u16, height: u16) -> &mut Self {
        self.app.area = Rect::new(0, 0, width, height);
        self.draw()
    }

    fn draw(&mut self) -> &mut Self {
        self.app.settle();
        self.buffer = Buffer::empty(self.app.area);
        let mut canvas = Canvas::new(&mut self.buffer, self.app.theme());
        super::draw(&self.app, &mut canvas);
        self.app.zones = canvas.zones;
        self
    }

    fn ticks(&mut self, ticks: impl IntoIterator<Item = Tick>) -> &mut Self {
        for tick in ticks {
            self.app.add_tick(tick);
            self.app.settle();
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
        }
        self.draw()
    }

    fn text(&self) -> String {
        lines(&self.buffer).join("\n")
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
        let rows = (0..).map_while(|position| self.app.rows.get(position));
        rows.map(|row| row.identity.name().into()).collect()
    }
}
