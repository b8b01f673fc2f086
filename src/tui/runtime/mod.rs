//! The screen: one loop that takes messages, updates the state, and draws once for them all.

mod counting;
mod effects;
mod launched;
mod look;
mod playing;
mod threads;
mod transcript;

use std::{
    process::ExitCode,
    sync::{
        Arc,
        mpsc::{self, Receiver},
    },
    time::Duration,
};

use anyhow::{Context, anyhow};
use jiff::tz::TimeZone;
use signal_hook::consts::{SIGCONT, SIGTSTP, SIGWINCH};

pub(crate) use self::look::LookOptions;
use self::{
    counting::{Counting, Wanted},
    effects::Recorder,
    launched::Launched,
    playing::{Content, Playing},
    threads::{Message, Post},
};
use crate::{
    machine::Machine,
    model::Sort,
    registry::Quantity,
    session::{Failure, Outcome, Session, Subject, warn},
    source::{Backend, Source, Target, Tick},
    tui::{
        self,
        app::{self, App, Names, Reel, Setup},
        terminal::{self, Terminal},
    },
};

/// A stalled terminal holds the source back after so many, and so many are taken for one frame.
const MOST_WAITING: usize = 64;

struct Screen {
    app: App,
    terminal: Terminal,
    backend: Arc<dyn Backend>,
    machine: Arc<Machine>,
    post: Post,
    counting: Option<Counting>,
    playing: Option<Playing>,
    launched: Option<Launched>,
    recorder: Option<Recorder>,
    /// Counts the sources: a rerun makes a new one.
    run: u32,
    has_tick_of_this_run: bool,
    ticks_left: Option<u64>,
    is_done: bool,
}

pub(crate) fn run(session: Session, look: &LookOptions) -> Outcome {
    let is_command = matches!(session.subject, Subject::Command(_));
    let outcome = show(session, look);
    outcome.map_err(|failure| {
        if is_command {
            failure.into_launch_failure()
        } else {
            failure
        }
    })
}

fn show(session: Session, look: &LookOptions) -> Outcome {
    let app = App::new(Setup {
        subject: title(&session.subject),
        names: Names {
            registry: session.registry,
            availability: session.availability,
        },
        columns: session.columns,
        view: session.view,
        missing: session.missing,
        sort: session.sort.unwrap_or(Sort::usual(session.grouping.by)),
        grouping: session.grouping,
        filter: session.filter,
        delay: session.delay,
        warnings: session.warnings,
        themes: look.themes()?,
        zone: TimeZone::system(),
    });
    let (post, messages) = mpsc::sync_channel(MOST_WAITING);
    threads::catch_signals(&post).context("cannot catch signals")?;
    let terminal = Terminal::take(look.is_ascii())
        .map_err(|error| anyhow!("cannot take over the terminal: {error}; use --batch"))?;
    let mut screen = Screen {
        app,
        terminal,
        backend: session.backend,
        machine: session.machine,
        post,
        counting: None,
        playing: None,
        launched: None,
        recorder: None,
        run: 0,
        has_tick_of_this_run: false,
        ticks_left: session.count,
        is_done: false,
    };
    screen.app.area = Terminal::area();
    let outcome = (screen.draw())
        .and_then(|()| screen.start(session.subject, session.delay))
        .and_then(|()| screen.serve(&messages));
    let status = screen.finish();
    outcome.map(|()| status)
}

fn title(subject: &Subject) -> app::Subject {
    match subject {
        Subject::Live(Target::Cpus(_)) => app::Subject::Machine,
        Subject::Live(Target::Named(name)) => app::Subject::Processes(format!("following {name}")),
        Subject::Live(Target::CallingThread) => app::Subject::Processes("pmtop".to_owned()),
        Subject::Live(Target::Child(pid)) => app::Subject::Processes(format!("PID {pid}")),
        Subject::Live(Target::Processes(pids)) => {
            let pids: Vec<_> = pids.iter().map(u32::to_string).collect();
            app::Subject::Processes(format!("PID {}", pids.join(", ")))
        }
        Subject::Command(words) => {
            let program = std::path::Path::new(&words[0]).file_name();
            let words = program
                .into_iter()
                .chain(words[1..].iter().map(|word| &**word));
            let words: Vec<_> = words.map(|word| word.to_string_lossy()).collect();
            app::Subject::Command(words.join(" "))
        }
        Subject::Recording(_) => app::Subject::Recording,
    }
}

impl Screen {
    fn start(&mut self, subject: Subject, delay: Duration) -> Result<(), Failure> {
        const NO_THREAD: &str = "cannot start a thread";
        threads::read_terminal(&self.post).context(NO_THREAD)?;
        match subject {
            Subject::Live(target) => {
                let live = self
                    .backend
                    .open_source(&target, &self.wanted().at_first())?;
                self.follow(live)
            }
            Subject::Command(command) => {
                self.launched = Some(Launched::new(command, &self.post).context(NO_THREAD)?);
                self.launch()
            }
            Subject::Recording(reader) => {
                if reader.is_cut_short() {
                    let warning =
                        "the recording was cut short; its incomplete last tick is left out";
                    self.app.warn(warning.to_owned());
                }
                let reel = match reader.len() {
                    None => return self.follow(reader),
                    Some(0) => return Err(anyhow!("the recording has no ticks").into()),
                    Some(length) => Reel::at_start(length),
                };
                self.app.reel = Some(reel);
                let playing = Playing::start(*reader, reel, delay, &self.post);
                self.playing = Some(playing.context(NO_THREAD)?);
                Ok(())
            }
        }
    }

    fn launch(&mut self) -> Result<(), Failure> {
        let demand = self.wanted().at_first();
        // The last run's counters make way first.
        self.counting = None;
        let Some(launched) = &mut self.launched else {
            return Ok(());
        };
        let live = launched.launch(&*self.backend, &demand, &self.post)?;
        self.app.restart();
        self.follow(live)
    }

    fn follow(&mut self, source: Box<dyn Source>) -> Result<(), Failure> {
        (self.run, self.has_tick_of_this_run) = (self.run + 1, false);
        let counting = Counting::start(source, self.wanted(), self.run, &self.post);
        self.counting = Some(counting.context("cannot start a thread")?);
        Ok(())
    }

    fn wanted(&self) -> Wanted {
        Wanted {
            demand: self.app.demand(),
            preview: self.app.preview().map(Quantity::bundle),
        }
    }

    fn serve(&mut self, messages: &Receiver<Message>) -> Result<(), Failure> {
        while let Ok(first) = messages.recv() {
            let waiting = messages.try_iter().take(MOST_WAITING);
            for message in [first].into_iter().chain(waiting) {
                self.take(message)?;
                if self.is_done {
                    return Ok(());
                }
            }
            self.draw()?;
            let wanted = self.wanted();
            if let Some(counting) = &mut self.counting {
                counting.want(wanted);
            }
            self.app.prepare();
        }
        Ok(())
    }

    fn take(&mut self, message: Message) -> Result<(), Failure> {
        match message {
            Message::Signal(SIGWINCH) => self.redraw(),
            Message::Input(event) => {
                self.app.handle(event);
                for effect in self.app.take_effects() {
                    self.carry_out(effect)?;
                }
            }
            Message::Signal(SIGTSTP) => self.terminal.stop().context("cannot stop")?,
            Message::Signal(SIGCONT) => {
                // Without the terminal, a hang-up follows.
                let _ = self.terminal.resume();
                self.redraw();
            }
            Message::Signal(_) => self.is_done = true,
            Message::Tick { run, tick } if run == self.run => self.take_tick(*tick),
            Message::End { run } if run == self.run => {
                self.is_done = self.ticks_left.is_some();
                if self.launched.is_none() {
                    self.app.end("ended".to_owned());
                }
            }
            Message::Tick { .. } | Message::End { .. } => {}
            Message::Played(played) => {
                let reel = self.playing.as_ref().and_then(|it| it.reel(&played));
                self.app.reel = reel.or(self.app.reel);
                self.app.seeking = None;
                match played.content {
                    Content::Next(tick) => self.app.add_tick(tick),
                    Content::Sought(past) => self.app.replace_past(past),
                    Content::Nothing => return Ok(()),
                }
                self.count_tick();
            }
            Message::Seeking(percent) => self.app.seeking = Some(percent),
            Message::Exited(how) => {
                self.app.end(how);
                if self.launched.as_mut().is_some_and(Launched::note_exit) {
                    self.rerun();
                }
            }
            Message::Warning(warning) => self.app.warn(warning),
            Message::Failed(error) => return Err(error.into()),
        }
        Ok(())
    }

    fn take_tick(&mut self, tick: Tick) {
        self.record(&tick);
        if std::mem::replace(&mut self.has_tick_of_this_run, true) && self.app.is_sliver(&tick) {
            self.app.add_to_totals(&tick);
        } else {
            self.app.add_tick(tick);
            self.count_tick();
        }
    }

    fn count_tick(&mut self) {
        self.ticks_left = self.ticks_left.map(|left| left.saturating_sub(1));
        self.is_done |= self.ticks_left == Some(0);
    }

    fn redraw(&mut self) {
        self.app.area = Terminal::area();
        self.terminal.refresh();
    }

    fn draw(&mut self) -> Result<(), Failure> {
        if let Some(launched) = self.launched.as_ref().filter(|_| self.app.shows_output()) {
            launched.transcript.refresh(&mut self.app.output);
        }
        self.app.settle();
        let (app, mut zones) = (&self.app, Vec::new());
        let drawn = self.terminal.draw(app.area, app.theme(), |canvas| {
            tui::draw(app, canvas);
            zones = std::mem::take(&mut canvas.zones);
        });
        self.app.zones = zones;
        match drawn {
            Err(_) if terminal::has_hung_up() => Ok(()),
            drawn => drawn.map_err(Failure::writing),
        }
    }

    /// Gives the terminal back first, so that what is said stays on it.
    fn finish(self) -> ExitCode {
        drop(self.terminal);
        if let Some(recorder) = self.recorder {
            warn(recorder.summary());
        }
        self.launched.map_or(ExitCode::SUCCESS, Launched::finish)
    }
}
