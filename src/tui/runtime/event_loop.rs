//! The loop on the main thread: it handles the waiting events, carries out the effects that they
//! cause, and draws one frame for them all.

use std::{
    collections::BTreeSet,
    fmt::Display,
    path::Path,
    process::ExitCode,
    sync::{Arc, mpsc::Receiver},
};

use anyhow::{Context, anyhow};
use crossterm::event::{Event, KeyCode};
use jiff::tz::TimeZone;
use signal_hook::consts::{SIGCONT, SIGTSTP, SIGWINCH};

use super::{
    counting::{CountingThread, ScreenDemand},
    event::{EventSender, LoopEvent, MAX_QUEUED_EVENTS, Played, PlayedTicks, ScanResult},
    launched::LaunchedCommand,
    recorder::Recorder,
    replay::OpenReplay,
    threads::NO_THREAD,
};
use crate::{
    recording::Reader,
    registry::{NameRegistry, Quantity, SAVED_VIEW, View},
    session::{Failure, Subject, flags::user_file, warn},
    source::{Backend, Source, Tick},
    tui::{
        app::App,
        lookup::NameLookup,
        state::{Effect, Playback},
        terminal::Console,
    },
};

/// A longer burst that opens no line was pasted by mistake, and the rest of it is dropped.
const MAX_KEYS_OF_BURST: usize = 256;

/// The screen with everything that does I/O for it.
pub(super) struct EventLoop<C> {
    pub app: App,
    pub console: C,
    lookup: NameLookup,
    /// The sender that new threads get.
    events: EventSender,
    /// Set unless the ticks are a recording's.
    backend: Option<Arc<dyn Backend>>,
    counting: Option<CountingThread>,
    replay: Option<OpenReplay>,
    launched: Option<LaunchedCommand>,
    recorder: Option<Recorder>,
    /// The columns that the next run will add to its default ones.
    saved_columns: BTreeSet<String>,
    /// The number of the current source. A rerun makes a new one.
    run: u32,
    has_tick_of_this_run: bool,
    /// With `-n`, the number of ticks until the screen ends.
    ticks_left: Option<u64>,
    pub is_done: bool,
}

impl<C: Console> EventLoop<C> {
    pub fn new(
        mut app: App,
        lookup: NameLookup,
        console: C,
        events: EventSender,
        ticks: Option<u64>,
    ) -> Self {
        app.area = console.area();
        let saved = (lookup.registry.views().iter()).filter(|view| view.name == SAVED_VIEW);
        Self {
            saved_columns: saved.flat_map(|view| view.columns.clone()).collect(),
            app,
            console,
            lookup,
            events,
            backend: None,
            counting: None,
            replay: None,
            launched: None,
            recorder: None,
            run: 0,
            has_tick_of_this_run: false,
            ticks_left: ticks,
            is_done: false,
        }
    }

    /// Draws the first frame, and then opens the source of the ticks, which can take a moment.
    pub fn start(&mut self, subject: Subject, backend: Arc<dyn Backend>) -> Result<(), Failure> {
        self.draw()?;
        // After the first frame, since it lists every zone that is installed.
        self.app.state.run.zone = TimeZone::system();
        if !subject.is_recording() {
            self.backend = Some(backend.clone());
        }
        match subject {
            Subject::Live(target) => {
                let source = backend.open_source(&target, &self.demand().at_first())?;
                self.follow(source)
            }
            Subject::Command(command) => {
                let launched = LaunchedCommand::new(backend, command, &self.events);
                self.launched = Some(launched.context(NO_THREAD)?);
                self.launch()
            }
            Subject::Recording(reader) => self.play(reader),
        }
    }

    /// Runs until the user quits, a signal ends the screen, or something fails.
    pub fn run(&mut self, events: &Receiver<LoopEvent>) -> Result<(), Failure> {
        while !self.is_done
            && let Ok(first) = events.recv()
        {
            self.turn(first, events)?;
        }
        Ok(())
    }

    /// Handles one event and those that are waiting behind it, and draws a frame.
    pub fn turn(&mut self, first: LoopEvent, events: &Receiver<LoopEvent>) -> Result<(), Failure> {
        let waiting = events.try_iter().take(MAX_QUEUED_EVENTS);
        for event in [first].into_iter().chain(waiting) {
            self.handle(event)?;
            if self.is_done {
                return Ok(());
            }
        }
        self.draw()?;
        let demand = self.demand();
        if let Some(counting) = &mut self.counting {
            counting.set_demand(demand);
        }
        self.lookup.preload();
        Ok(())
    }

    /// Ends the recording and the command, and returns the exit status.
    pub fn finish(self) -> ExitCode {
        // The terminal is restored first, so that what is said stays on it.
        drop(self.console);
        if let Some(recorder) = self.recorder {
            warn(recorder.summary());
        }
        self.launched
            .map_or(ExitCode::SUCCESS, LaunchedCommand::finish)
    }

    /// Takes ticks from this source from now on, in place of any other.
    pub fn follow(&mut self, source: Box<dyn Source>) -> Result<(), Failure> {
        self.run += 1;
        self.has_tick_of_this_run = false;
        let counting = CountingThread::start(source, self.demand(), self.run, &self.events);
        self.counting = Some(counting.context(NO_THREAD)?);
        Ok(())
    }

    /// Plays a recording from its start. One that comes through a pipe is shown as it comes.
    pub fn play(&mut self, reader: Box<Reader>) -> Result<(), Failure> {
        let state = &mut self.app.state;
        if let Some(warning) = reader.left_out() {
            state.warn(warning);
        }
        let playback = match reader.len() {
            None => return self.follow(reader),
            Some(0) => return Err(anyhow!("the recording has no ticks").into()),
            Some(length) => Playback::at_start(length),
        };
        state.run.playback = Some(playback);
        state.run.extent = reader.extent();
        self.replay = Some(OpenReplay::start(
            *reader,
            playback,
            state.run.delay,
            &self.events,
        )?);
        Ok(())
    }

    fn launch(&mut self) -> Result<(), Failure> {
        let demand = self.demand().at_first();
        // The last run's counters make way first.
        self.counting = None;
        let Some(launched) = &mut self.launched else {
            return Ok(());
        };
        let source = launched.launch(&demand, &self.events)?;
        self.app.restart();
        self.follow(source)
    }

    fn demand(&self) -> ScreenDemand {
        ScreenDemand {
            demand: self.app.demand(),
            preview: self.app.preview().map(Quantity::events),
        }
    }

    fn handle(&mut self, event: LoopEvent) -> Result<(), Failure> {
        match event {
            LoopEvent::Input(input) => {
                self.app.handle(input);
                self.carry_out_effects()?;
            }
            LoopEvent::Burst(text) => self.handle_burst(&text)?,
            LoopEvent::Signal(SIGWINCH) => self.repaint(),
            LoopEvent::Signal(SIGTSTP) => self.console.stop().context("cannot stop")?,
            LoopEvent::Signal(SIGCONT) => {
                // If the terminal has gone, a hang-up follows.
                let _ = self.console.resume();
                self.repaint();
            }
            LoopEvent::Signal(_) => self.is_done = true,
            LoopEvent::Tick { run, tick } if run == self.run => self.add_tick(*tick),
            LoopEvent::End { run } if run == self.run => {
                self.is_done = self.ticks_left.is_some();
                // A launched command's end is told with its status.
                if self.launched.is_none() {
                    self.app.state.run.ending = Some("ended".to_owned());
                }
            }
            LoopEvent::Tick { .. } | LoopEvent::End { .. } => {}
            LoopEvent::Played(played) => self.add_played(*played),
            LoopEvent::Scanned(scan, _) if scan.strong_count() == 0 => {}
            LoopEvent::Scanned(_, ScanResult::Survey(survey)) => {
                self.app.state.incident.survey = Some(survey)
            }
            LoopEvent::Scanned(_, ScanResult::Range(sums)) => self.app.state.incident.sums = sums,
            LoopEvent::Seeking(percent) => self.app.state.run.seeking = Some(percent),
            LoopEvent::Exited(how) => {
                self.app.end_command(how);
                if self
                    .launched
                    .as_mut()
                    .is_some_and(LaunchedCommand::note_exit)
                {
                    self.rerun();
                }
            }
            LoopEvent::Warning(warning) => self.app.state.warn(warning),
            LoopEvent::Failed(error) => return Err(error.into()),
        }
        Ok(())
    }

    /// Takes a burst's first characters as keys, and once a line is being typed the rest as one
    /// paste, so that the line is checked once.
    fn handle_burst(&mut self, text: &str) -> Result<(), Failure> {
        for (at, character) in text.char_indices().take(MAX_KEYS_OF_BURST) {
            if self.app.is_typing() {
                return self.handle(LoopEvent::Input(Event::Paste(text[at..].to_owned())));
            }
            self.handle(LoopEvent::Input(Event::Key(
                KeyCode::Char(character).into(),
            )))?;
            if self.is_done {
                break;
            }
        }
        Ok(())
    }

    fn add_tick(&mut self, tick: Tick) {
        self.record(&tick);
        let state = &mut self.app.state;
        // A change of columns or the target's end can cut a tick so short that its rates are noise.
        let is_too_short = tick.seconds < (state.run.delay.as_secs_f64() / 4.0).min(0.1);
        if is_too_short && self.has_tick_of_this_run {
            state.timeline.add_to_totals(&tick);
        } else {
            state.timeline.add(tick);
            self.count_tick();
        }
        self.has_tick_of_this_run = true;
    }

    fn add_played(&mut self, played: Played) {
        let state = &mut self.app.state;
        if self
            .replay
            .as_ref()
            .is_some_and(|it| it.player.is_current(&played))
        {
            state.run.playback = Some(played.playback);
        }
        state.run.seeking = None;
        match played.ticks {
            PlayedTicks::Next(tick) => state.timeline.add(*tick),
            PlayedTicks::Sought(retained) => state.timeline.replace(*retained),
            PlayedTicks::Early(retained) => return state.timeline.replace(*retained),
            PlayedTicks::Nothing => return,
        }
        self.count_tick();
    }

    fn count_tick(&mut self) {
        self.ticks_left = self.ticks_left.map(|left| left.saturating_sub(1));
        self.is_done |= self.ticks_left == Some(0);
    }

    /// Makes the next frame start from nothing, at the terminal's present size.
    fn repaint(&mut self) {
        self.app.area = self.console.area();
        self.console.invalidate();
    }

    fn draw(&mut self) -> Result<(), Failure> {
        if let (Some(launched), Some(output)) = (&self.launched, self.app.shown_output()) {
            launched.transcript.refresh(output);
        }
        self.carry_out_effects()?;
        let (app, mut zones) = (&self.app, Vec::new());
        let drawn = self.console.draw(app.area, app.state.theme(), |canvas| {
            app.draw(canvas);
            zones = std::mem::take(&mut canvas.zones);
        });
        self.app.zones = zones;
        drawn.map_err(Failure::writing)
    }

    fn carry_out_effects(&mut self) -> Result<(), Failure> {
        while let Some(effect) = self.app.next_effect() {
            self.carry_out(effect)?;
        }
        Ok(())
    }

    fn carry_out(&mut self, effect: Effect) -> Result<(), Failure> {
        let state = &mut self.app.state;
        match effect {
            Effect::Quit => self.is_done = true,
            Effect::Suspend => self.console.suspend_job().context("cannot stop")?,
            Effect::Redraw => self.repaint(),
            Effect::Rerun => {
                if self
                    .launched
                    .as_mut()
                    .is_some_and(LaunchedCommand::interrupt)
                {
                    state.run.ending = Some("restarting; r again kills it".to_owned());
                } else {
                    self.rerun();
                }
            }
            Effect::Seek(playback) => {
                if let Some(replay) = &mut self.replay {
                    replay.player.seek(playback, state.timeline.shows_totals);
                }
            }
            Effect::SeekTime(time) => {
                if let Some(replay) = &mut self.replay {
                    state.seek(replay.position_at(time)?);
                }
            }
            Effect::Survey(question) => {
                if let Some(replay) = &mut self.replay {
                    replay.survey(question)?;
                }
            }
            Effect::SumRange(ticks, grouping) => {
                if let Some(replay) = &mut self.replay {
                    replay.sum(ticks, grouping)?;
                }
            }
            Effect::Lookup(query) => {
                let answer = self.lookup.answer(query, state.columns.all());
                self.app.answer(&answer);
            }
            Effect::Inspect(process, tid) => {
                let backend = self.backend.as_ref();
                state.inspected = backend.and_then(|it| it.task_status(&process, tid));
            }
            Effect::SaveMetric { name, formula } => self.save_metric(name, &formula),
            Effect::UnsaveColumn(name) => self.unsave_column(&name),
            Effect::SaveView { name, columns } => self.save_view(name, columns),
            Effect::StartRecording { path } => self.start_recording(&path),
            Effect::StopRecording => {
                state.run.is_recording = false;
                if let Some(recorder) = self.recorder.take() {
                    state.show_message(recorder.summary());
                }
            }
        }
        Ok(())
    }

    /// Runs the command again. It may be missing for a moment, while it is rebuilt, so a failure
    /// does not end the screen.
    fn rerun(&mut self) {
        let state = &mut self.app.state;
        let redefined = self.lookup.resolve_again(state.columns.all());
        state.redefine_columns(redefined.columns);
        if let Some(fault) = redefined.fault {
            return state.show_error(format!("not rerun: {fault}"));
        }
        let message = match self.launch() {
            Err(Failure::Launch { message, .. } | Failure::Usage(message)) => message,
            Err(Failure::Runtime(error)) => format!("{error:#}"),
            Ok(()) | Err(Failure::ClosedPipe) => return,
        };
        self.app.state.show_error(message);
    }

    /// Writes to the user's metrics file, tells the user how that went, and says whether it worked.
    fn save<E: Display>(
        &mut self,
        name: &str,
        write: impl FnOnce(&NameRegistry, &Path) -> Result<(), E>,
    ) -> bool {
        let state = &mut self.app.state;
        let Some(path) = user_file() else {
            state.show_error("not saved: neither HOME nor XDG_CONFIG_HOME is set");
            return false;
        };
        let saved = write(&self.lookup.registry, &path);
        match &saved {
            Ok(()) => state.show_message(format!("saved {name} in {}", path.display())),
            Err(why) => state.show_error(format!("not saved: {why}")),
        }
        saved.is_ok()
    }

    fn save_metric(&mut self, name: String, formula: &str) {
        if self.save(&name, |registry, path| {
            registry.save_metric(path, &name, formula)
        }) {
            self.saved_columns.insert(name);
        }
    }

    fn unsave_column(&mut self, name: &str) {
        if self.saved_columns.remove(name)
            && self.save(name, |registry, path| registry.unsave_column(path, name))
        {
            let message = format!("removed {name}, also from later runs; its formula stays saved");
            self.app.state.show_message(message);
        }
    }

    fn save_view(&mut self, name: String, columns: Vec<String>) {
        if self.save(&name, |registry, path| {
            registry.save_view(path, &name, &columns)
        }) {
            self.app.state.columns.view = Some(name.clone());
            self.lookup.registry.add_view(View {
                name,
                columns,
                ..View::default()
            });
        }
    }

    fn start_recording(&mut self, path: &str) {
        let state = &mut self.app.state;
        match Recorder::start(path, state, &self.lookup.registry) {
            Ok(recorder) => {
                state.show_message(format!(
                    "recording in {path}; earlier ticks saved: {}; R stops",
                    recorder.ticks()
                ));
                self.recorder = Some(recorder);
                state.run.is_recording = true;
            }
            Err(message) => state.show_error(message),
        }
    }

    /// Adds a tick to the recording, if there is one. A full disk ends that, and not the screen.
    fn record(&mut self, tick: &Tick) {
        let state = &mut self.app.state;
        if let Some(recorder) = &mut self.recorder
            && let Err(error) = recorder.write(tick, state, &self.lookup.registry)
        {
            state.warn(error);
            state.run.is_recording = false;
            self.recorder = None;
        }
    }
}
