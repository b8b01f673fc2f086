//! The thread that plays a recording at its pace, and seeks in it.

use std::{
    io,
    time::{Duration, Instant},
};

use anyhow::Context;

use super::{
    channel::{CommandReceiver, CommandSender, Disconnected, command_channel},
    checkpoints::Checkpoints,
    event::{EventSender, LoopEvent, Played, PlayedTicks},
    scanning::read_tick,
    threads,
};
use crate::{
    recording::Reader,
    tui::state::{Playback, Retained},
};

/// How many ticks before the one sought are read, for the sparklines and charts.
const TICKS_BEFORE: usize = 160;
/// A seek that takes longer than this shows its tick first, and the charts later.
const EARLY_AFTER: Duration = Duration::from_millis(20);
/// How often a long seek reports its progress.
const PROGRESS_PERIOD: Duration = Duration::from_millis(200);

/// A request to go to a position, and to play from there or not.
struct SeekCommand {
    number: u64,
    playback: Playback,
    /// Whether the totals have to be those since the first tick.
    with_totals: bool,
}

/// The event loop's handle on the thread. Dropping it ends the thread.
pub(super) struct ReplayThread {
    commands: CommandSender<SeekCommand>,
    /// The number of the latest seek.
    seeks: u64,
}

impl ReplayThread {
    /// `delay` is the time between ticks at normal speed.
    pub fn start(
        [reader, spare]: [Reader; 2],
        playback: Playback,
        delay: Duration,
        events: &EventSender,
    ) -> io::Result<Self> {
        let (sender, commands) = command_channel()?;
        threads::spawn("replay", events, move |events| {
            let player = Player {
                reader,
                spare,
                delay,
                commands,
                events,
                shown: None,
                from_start: None,
                checkpoints: Checkpoints::new(),
            };
            player.run().context("cannot read the recording")
        })?;
        let mut thread = Self {
            commands: sender,
            seeks: 0,
        };
        thread.seek(playback, false);
        Ok(thread)
    }

    pub fn seek(&mut self, playback: Playback, with_totals: bool) {
        self.seeks += 1;
        self.commands.send(SeekCommand {
            number: self.seeks,
            playback,
            with_totals,
        });
    }

    /// Whether the user has asked for no other position since the one that this step follows from.
    pub fn is_current(&self, played: &Played) -> bool {
        played.seek == self.seeks
    }
}

/// The thread's own state.
struct Player<'a> {
    reader: Reader,
    /// A second reader, which leaves the first where it is.
    spare: Reader,
    delay: Duration,
    commands: CommandReceiver<SeekCommand>,
    events: &'a EventSender,
    /// The position of the tick that the screen has.
    shown: Option<usize>,
    /// A copy of what the screen has, if its totals are of every tick up to that one.
    from_start: Option<Retained>,
    checkpoints: Checkpoints<Retained>,
}

impl Player<'_> {
    fn run(mut self) -> io::Result<()> {
        let mut playing: Option<SeekCommand> = None;
        loop {
            let timeout = match &playing {
                Some(command) => self.delay.div_f64(command.playback.speed),
                None => Duration::MAX,
            };
            let mut command = match (self.commands.wait(timeout), playing.take()) {
                (Ok(Some(newer)), _) => newer,
                (Ok(None), Some(mut command)) => {
                    command.playback.position += 1;
                    command
                }
                (Ok(None), None) | (Err(Disconnected), _) => return Ok(()),
            };
            let ticks = self.go_to(&mut command)?;
            let playback = &mut command.playback;
            playback.playing &= playback.position + 1 < playback.length;
            let played = Played {
                seek: command.number,
                playback: *playback,
                ticks,
            };
            let _ = self.events.send(LoopEvent::Played(Box::new(played)));
            if playback.playing {
                playing = Some(command);
            }
        }
    }

    /// Reads what the screen lacks for a position. A long seek gives way to a newer command, which
    /// then takes the place of this one.
    fn go_to(&mut self, command: &mut SeekCommand) -> io::Result<PlayedTicks> {
        let target = command.playback.position;
        if self.from_start.is_some() || !command.with_totals {
            if self.shown == Some(target) {
                return Ok(PlayedTicks::Nothing);
            } else if self.shown.is_some_and(|shown| shown + 1 == target) {
                return self.step();
            }
        }
        let nothing = (0, Retained::new(&self.reader.header().machine));
        let (mut first, mut retained) = self.checkpoints.nearest(target + 1).unwrap_or(nothing);
        let is_from_start = command.with_totals || target.saturating_sub(first) <= TICKS_BEFORE;
        if !is_from_start {
            first = target - TICKS_BEFORE;
            retained = Retained::new(&self.reader.header().machine);
        }
        let (mut reported, mut is_early_due) = (Instant::now(), !command.with_totals);
        self.shown = None;
        self.reader.seek(first)?;
        for position in first..=target {
            if let Some(tick) = read_tick(&mut self.reader, self.events)? {
                retained.add(tick);
            }
            if is_from_start {
                self.checkpoints.offer(position + 1, &retained, target + 1);
            }
            if reported.elapsed() >= EARLY_AFTER && std::mem::take(&mut is_early_due) {
                self.show_early(command)?;
            }
            if !is_early_due && let Ok(Some(newer)) = self.commands.latest() {
                *command = newer;
                return self.go_to(command);
            }
            if reported.elapsed() >= PROGRESS_PERIOD {
                reported = Instant::now();
                let percent = 100 * (position - first) / (target + 1 - first);
                let _ = self.events.send(LoopEvent::Seeking(percent));
            }
        }
        self.shown = Some(target);
        self.from_start = is_from_start.then(|| retained.clone());
        Ok(PlayedTicks::Sought(Box::new(retained)))
    }

    /// Reads the tick after the one that the screen has.
    fn step(&mut self) -> io::Result<PlayedTicks> {
        let position = self.shown.map_or(0, |shown| shown + 1);
        self.shown = Some(position);
        let Some(tick) = read_tick(&mut self.reader, self.events)? else {
            return Ok(PlayedTicks::Nothing);
        };
        if let Some(retained) = &mut self.from_start {
            retained.add(tick.clone());
            self.checkpoints.offer(position + 1, retained, position + 1);
        }
        Ok(PlayedTicks::Next(Box::new(tick)))
    }

    /// Shows the tick that is sought before its past has been read.
    fn show_early(&mut self, command: &SeekCommand) -> io::Result<()> {
        let mut retained = Retained::new(&self.spare.header().machine);
        self.spare.seek(command.playback.position)?;
        if let Some(tick) = read_tick(&mut self.spare, self.events)? {
            retained.add(tick);
            let _ = self.events.send(LoopEvent::Played(Box::new(Played {
                seek: command.number,
                playback: command.playback,
                ticks: PlayedTicks::Early(Box::new(retained)),
            })));
        }
        Ok(())
    }
}
