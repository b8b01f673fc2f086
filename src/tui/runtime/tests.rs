//! The event loop with its real threads, over a scripted source and a console that is a buffer.

use std::{
    collections::VecDeque,
    fs::{self, File},
    io,
    os::fd::BorrowedFd,
    path::Path,
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender},
    time::Duration,
};

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use ratatui::{buffer::Buffer, layout::Rect};
use rustix::event::{PollFd, PollFlags, poll};
use signal_hook::consts::{SIGCONT, SIGTERM, SIGTSTP, SIGWINCH};

use super::{
    event::{self, EventSender, LoopEvent},
    event_loop::EventLoop,
};
use crate::{
    recording::Reader,
    session::Failure,
    source::{Demand, Next, Source, Tick},
    tui::{
        app::App,
        canvas::{Canvas, tests::lines},
        state::ScreenSubject,
        terminal::Console,
        tests::{faults, lookup, setup},
        theme::Theme,
    },
};

/// How long a test waits for another thread before it fails. No test that passes waits it out.
const TIMEOUT: Duration = Duration::from_secs(60);

/// A source that gives its steps, and then sleeps until it is interrupted.
struct ScriptedSource {
    steps: VecDeque<io::Result<Next>>,
    demands: Sender<Demand>,
}

impl Source for ScriptedSource {
    fn set_demand(&mut self, demand: &Demand) {
        let _ = self.demands.send(demand.clone());
    }

    fn next(&mut self, interrupt: Option<BorrowedFd<'_>>) -> io::Result<Next> {
        if let Some(step) = self.steps.pop_front() {
            return step;
        }
        poll(&mut [PollFd::new(&interrupt.unwrap(), PollFlags::IN)], None)?;
        Ok(Next::Interrupted)
    }
}

#[derive(Default)]
struct BufferConsole {
    area: Rect,
    frames: Vec<String>,
    /// The calls other than `draw`, by name.
    calls: Vec<&'static str>,
}

impl Console for BufferConsole {
    fn area(&self) -> Rect {
        self.area
    }

    fn draw(
        &mut self,
        area: Rect,
        theme: &Theme,
        draw: impl FnOnce(&mut Canvas),
    ) -> io::Result<()> {
        let mut buffer = Buffer::empty(area);
        draw(&mut Canvas::new(&mut buffer, theme));
        self.frames.push(lines(&buffer).join("\n"));
        Ok(())
    }

    fn invalidate(&mut self) {
        self.calls.push("invalidate");
    }

    fn suspend_job(&mut self) -> io::Result<()> {
        self.calls.push("suspend_job");
        Ok(())
    }

    fn stop(&mut self) -> io::Result<()> {
        self.calls.push("stop");
        Ok(())
    }

    fn resume(&mut self) -> io::Result<()> {
        self.calls.push("resume");
        Ok(())
    }
}

/// An event loop that shows page faults, and that the test turns by hand.
struct TestLoop {
    event_loop: EventLoop<BufferConsole>,
    sender: EventSender,
    events: Receiver<LoopEvent>,
}

impl TestLoop {
    fn new() -> Self {
        Self::with(ScreenSubject::Machine, None)
    }

    fn with(subject: ScreenSubject, ticks: Option<u64>) -> Self {
        let mut setup = setup(&["page-faults"]);
        setup.subject = subject;
        let console = BufferConsole {
            area: Rect::new(0, 0, 200, 24),
            ..BufferConsole::default()
        };
        let (sender, events) = event::channel();
        let event_loop = EventLoop::new(App::new(setup), lookup(), console, sender.clone(), ticks);
        Self {
            event_loop,
            sender,
            events,
        }
    }

    /// Starts a source, and returns the demands that it will be given.
    fn follow(&mut self, steps: impl IntoIterator<Item = io::Result<Next>>) -> Receiver<Demand> {
        let (demands, received) = mpsc::channel();
        let steps = steps.into_iter().collect();
        self.event_loop
            .follow(Box::new(ScriptedSource { steps, demands }))
            .unwrap();
        received
    }

    fn turn(&mut self) -> Result<(), Failure> {
        let first = self.events.recv_timeout(TIMEOUT);
        let first = first.unwrap_or_else(|_| panic!("no event after\n{}", self.frame()));
        self.event_loop.turn(first, &self.events)
    }

    fn send(&mut self, event: LoopEvent) {
        self.event_loop.turn(event, &self.events).unwrap();
    }

    /// Queues the keys, and handles them in one turn.
    fn press(&mut self, keys: &str) {
        for key in keys.chars() {
            let code = if key == '\n' {
                KeyCode::Enter
            } else {
                KeyCode::Char(key)
            };
            self.sender
                .send(LoopEvent::Input(Event::Key(code.into())))
                .unwrap();
        }
        self.turn().unwrap();
    }

    /// The last frame, with its runs of spaces made single.
    fn frame(&self) -> String {
        let frame = self
            .event_loop
            .console
            .frames
            .last()
            .map_or("", String::as_str);
        let words: Vec<_> = frame.split(' ').filter(|word| !word.is_empty()).collect();
        words.join(" ")
    }

    fn wait_for(&mut self, text: &str) {
        while !self.frame().contains(text) {
            self.turn().unwrap();
        }
    }

    fn start_recording(&mut self, path: &Path) {
        self.press("R");
        self.send(LoopEvent::Input(Event::Key(KeyEvent::new(
            KeyCode::Char('u'),
            KeyModifiers::CONTROL,
        ))));
        self.send(LoopEvent::Input(Event::Paste(
            path.to_str().unwrap().to_owned(),
        )));
        self.press("\n");
    }
}

/// A tick in which task `a` had so many faults.
fn tick(second: u64, count: f64) -> io::Result<Next> {
    Ok(Next::Tick(faults(second, &[count])))
}

fn short_tick(second: u64, count: f64) -> io::Result<Next> {
    let seconds = 0.01;
    Ok(Next::Tick(Tick {
        seconds,
        ..faults(second, &[count])
    }))
}

fn counts(demand: &Demand, event: &str) -> bool {
    demand
        .event_sets
        .iter()
        .flatten()
        .any(|it| &*it.key == event)
}

#[test]
fn the_last_tick_stays_on_screen_after_the_source_ends() {
    let mut screen = TestLoop::new();
    screen.follow([tick(1, 10.0), tick(2, 20.0), Ok(Next::End)]);
    screen.wait_for("ended");
    assert!(screen.frame().contains(" a 20 "), "{}", screen.frame());
    assert!(!screen.event_loop.is_done);
}

#[test]
fn waiting_keys_are_handled_in_order_for_one_frame() {
    let mut screen = TestLoop::new();
    screen.press("=two = 2 * cycles\n5instructions\n");
    assert_eq!(screen.event_loop.console.frames.len(), 1);
    let columns = screen.event_loop.app.state.columns.all();
    let names: Vec<_> = columns.iter().map(|it| &*it.name).collect();
    assert_eq!(names, ["page-faults", "two", "instructions"]);
}

#[test]
fn the_screen_ends_after_its_count_of_ticks() {
    let mut screen = TestLoop::with(ScreenSubject::Machine, Some(2));
    screen.follow([tick(1, 1.0), tick(2, 2.0), tick(3, 3.0)]);
    while !screen.event_loop.is_done {
        screen.turn().unwrap();
    }
    assert_eq!(screen.event_loop.app.state.timeline.history().kept(), 0..2);
}

#[test]
fn a_very_short_tick_counts_only_in_the_totals() {
    let mut screen = TestLoop::new();
    screen.follow([tick(1, 10.0), short_tick(2, 5.0), Ok(Next::End)]);
    screen.wait_for("ended");
    assert!(screen.frame().contains(" a 10 "), "{}", screen.frame());
    screen.press("t");
    assert!(screen.frame().contains(" a 15 "), "{}", screen.frame());
}

#[test]
fn a_very_short_first_tick_is_shown() {
    let mut screen = TestLoop::new();
    screen.follow([short_tick(1, 5.0), Ok(Next::End)]);
    screen.wait_for("ended");
    assert!(screen.frame().contains(" a 500 "), "{}", screen.frame());
}

#[test]
fn the_chosen_interval_follows_the_short_first_one() {
    let mut screen = TestLoop::new();
    let demands = screen.follow([tick(1, 1.0)]);
    let demand = demands.recv_timeout(TIMEOUT).unwrap();
    assert_eq!(demand.interval, Duration::from_secs(1));
}

#[test]
fn a_new_column_interrupts_the_tick_but_a_preview_does_not() {
    let mut screen = TestLoop::new();
    let demands = screen.follow([]);
    screen.press("=instructions");
    screen.press(" * 0 + cycles\n");
    // Had the preview been passed on, its demand would come first, without cycles.
    assert!(counts(&demands.recv_timeout(TIMEOUT).unwrap(), "cycles"));
}

#[test]
fn a_replaced_source_is_closed() {
    let mut screen = TestLoop::new();
    let first = screen.follow([]);
    screen.follow([]);
    assert_eq!(
        first.recv_timeout(TIMEOUT),
        Err(RecvTimeoutError::Disconnected)
    );
}

#[test]
fn a_late_tick_of_an_earlier_run_is_dropped() {
    let mut screen = TestLoop::new();
    screen.follow([]);
    screen.follow([]);
    let tick = Box::new(faults(1, &[10.0]));
    screen.send(LoopEvent::Tick { run: 1, tick });
    assert!(screen.frame().contains("waiting for the first tick"));
}

#[test]
fn a_damaged_tick_becomes_a_notice() {
    let mut screen = TestLoop::new();
    let damage = io::Error::new(io::ErrorKind::InvalidData, "line 3 is damaged");
    screen.follow([Err(damage), tick(1, 10.0)]);
    screen.wait_for(" a 10 ");
    assert!(screen.frame().contains("line 3 is damaged"));
}

#[test]
fn a_failed_source_ends_the_screen_with_its_cause() {
    let mut screen = TestLoop::new();
    screen.follow([Err(io::Error::other("no memory"))]);
    let Err(Failure::Runtime(error)) = screen.turn() else {
        panic!("the loop went on");
    };
    assert_eq!(format!("{error:#}"), "cannot read the counts: no memory");
}

#[test]
fn a_resize_repaints_at_the_new_size() {
    let mut screen = TestLoop::new();
    screen.event_loop.console.area.height = 9;
    screen.send(LoopEvent::Signal(SIGWINCH));
    assert_eq!(screen.event_loop.console.calls, ["invalidate"]);
    assert_eq!(screen.frame().lines().count(), 9);
}

#[test]
fn a_stopped_screen_is_entered_afresh_when_it_continues() {
    let mut screen = TestLoop::new();
    screen.send(LoopEvent::Signal(SIGTSTP));
    screen.send(LoopEvent::Signal(SIGCONT));
    assert_eq!(
        screen.event_loop.console.calls,
        ["stop", "resume", "invalidate"]
    );
}

#[test]
fn sigterm_ends_the_screen_without_another_frame() {
    let mut screen = TestLoop::new();
    screen.send(LoopEvent::Signal(SIGTERM));
    assert!(screen.event_loop.is_done && screen.event_loop.console.frames.is_empty());
}

#[test]
fn a_recording_does_not_overwrite_a_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "precious").unwrap();
    let mut screen = TestLoop::new();
    screen.start_recording(file.path());
    assert!(screen.frame().contains("press R and name another file"));
    assert_eq!(fs::read_to_string(&file).unwrap(), "precious");
}

#[test]
fn what_the_screen_records_can_be_sought_in_a_replay() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.pmtop");
    let mut live = TestLoop::new();
    live.start_recording(&path);
    live.follow((1..=20).map(|second| tick(second, second as f64)));
    live.wait_for(" a 20 ");
    live.press("R");
    assert!(live.frame().contains("stored 20 ticks"), "{}", live.frame());

    let mut replay = TestLoop::with(ScreenSubject::Recording, None);
    // So slow that only the keys move it.
    replay.event_loop.app.state.run.delay = TIMEOUT;
    let reader = Reader::open(File::open(&path).unwrap(), &mut |_| ()).unwrap();
    replay.event_loop.play(Box::new(reader)).unwrap();
    replay.wait_for(" a 1 ");
    // Two tenths of the recording, and then one tick.
    replay.press("}}]");
    replay.wait_for(" a 6 ");
    assert!(replay.frame().contains("tick 6 of 20"));
    replay.press("t");
    replay.wait_for(" a 21 ");
    // Forwards past two checkpoints, and back across one: the sums of 1 to 18, and of 1 to 15.
    replay.press("}}}}}}");
    replay.wait_for(" a 171 ");
    replay.press("[[[");
    replay.wait_for(" a 120 ");
}

/// A replay of 60 ticks that the screen had seen before `R`. In ticks 31 to 40 `b` runs beside `a`.
fn incident(folder: &Path) -> TestLoop {
    let path = folder.join("a.pmtop.gz");
    let mut live = TestLoop::new();
    let ticks = (1..=60).map(|second| match second {
        31..=40 => faults(second, &[100.0, if second == 35 { 90.0 } else { 40.0 }]),
        _ => faults(second, &[if second == 12 { 150.0 } else { 100.0 }]),
    });
    live.follow(ticks.map(Next::Tick).chain([Next::End]).map(Ok));
    live.wait_for("ended");
    live.start_recording(&path);
    live.press("R");
    assert!(live.frame().contains("stored 60 ticks"), "{}", live.frame());

    let mut replay = TestLoop::with(ScreenSubject::Recording, None);
    replay.event_loop.app.state.run.delay = TIMEOUT;
    let reader = Reader::open(File::open(&path).unwrap(), &mut |_| ()).unwrap();
    replay.event_loop.play(Box::new(reader)).unwrap();
    while !(replay.event_loop.app.state.incident.survey.as_ref()).is_some_and(|it| it.is_complete())
    {
        replay.turn().unwrap();
    }
    replay
}

#[test]
fn a_replay_goes_to_peaks_times_and_what_is_searched_for() {
    let folder = tempfile::tempdir().unwrap();
    let mut replay = incident(folder.path());
    replay.press("^");
    replay.wait_for(" b 90 ");
    assert!(replay.frame().contains("tick 35 of 60"));
    replay.press("^");
    replay.wait_for(" a 150 ");
    replay.press("@+45s\n");
    replay.wait_for("tick 46 of 60");
    replay.press("@+2h\n");
    replay.wait_for("the recording runs from");
    replay.send(LoopEvent::Input(Event::Key(KeyCode::Esc.into())));
    replay.press("sb\n");
    replay.wait_for("ran in 10 ticks");
    replay.wait_for(" b 90 ");
    replay.press("snobody\n");
    replay.wait_for("no such row ran");
}

#[test]
fn a_range_has_the_sums_of_its_ticks_and_who_changed_most() {
    let folder = tempfile::tempdir().unwrap();
    let mut replay = incident(folder.path());
    replay.press("@+30s\na@+39s\na");
    replay.wait_for("changed most");
    let frame = replay.frame();
    let (on_top, changed) = frame.split_once("changed most").unwrap();
    assert!(on_top.contains("a 1 100 100 +0.0% 1.00 k"), "{frame}");
    assert!(
        changed.contains("b 2 45 0 from 0 450") && !changed.contains("a 1 "),
        "{frame}"
    );
}
