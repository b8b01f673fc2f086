//! The thread that reads ticks from a live source or a pipe, as they come.

use std::{
    io,
    ops::ControlFlow::{Break, Continue},
    time::Duration,
};

use anyhow::Context;

use super::{
    channel::{CommandReceiver, CommandSender, Disconnected, command_channel},
    event::{EventSender, LoopEvent},
    threads,
};
use crate::source::{Demand, EventSet, Source, Step, pump};

/// The first tick is no longer than this, so that figures appear at once.
const MAX_FIRST_TICK: Duration = Duration::from_millis(200);

/// What the screen needs counted.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct ScreenDemand {
    pub demand: Demand,
    /// The events of a previewed quantity. A change of these alone takes effect between ticks, so
    /// that typing and browsing cut no tick short.
    pub preview: Option<EventSet>,
}

/// The event loop's handle on the thread. Dropping it ends the thread, and closes the source.
pub(super) struct CountingThread {
    commands: CommandSender<ScreenDemand>,
    wanted: ScreenDemand,
}

impl ScreenDemand {
    /// What to open the source with.
    pub fn at_first(&self) -> Demand {
        let mut demand = self.with_preview();
        demand.interval = demand.interval.min(MAX_FIRST_TICK);
        demand
    }

    fn with_preview(&self) -> Demand {
        let mut demand = self.demand.clone();
        if let Some(preview) = &self.preview
            && !preview
                .iter()
                .all(|event| demand.event_sets.iter().any(|it| it.contains(event)))
        {
            demand.event_sets.push(preview.clone());
        }
        demand
    }
}

impl CountingThread {
    /// Starts reading a source that was opened with `wanted.at_first()`. Its events carry `run`.
    pub fn start(
        source: Box<dyn Source>,
        wanted: ScreenDemand,
        run: u32,
        events: &EventSender,
    ) -> io::Result<Self> {
        let (commands, receiver) = command_channel()?;
        let first = wanted.clone();
        threads::spawn("counters", events, move |events| {
            forward_ticks(source, first, run, &receiver, events)
        })?;
        Ok(Self { commands, wanted })
    }

    /// Tells the thread what to count, if that has changed.
    pub fn set_demand(&mut self, wanted: ScreenDemand) {
        if wanted != self.wanted {
            self.wanted = wanted.clone();
            self.commands.send(wanted);
        }
    }
}

fn forward_ticks(
    mut source: Box<dyn Source>,
    mut wanted: ScreenDemand,
    run: u32,
    commands: &CommandReceiver<ScreenDemand>,
    events: &EventSender,
) -> anyhow::Result<()> {
    let mut in_force = wanted.at_first();
    let mut awaits_functions = false;
    let stopped = pump(&mut *source, Some(commands.waker()), |source, step| {
        let lacks_functions = matches!(&step, Step::Tick(tick) if tick.profile.is_none());
        let sent = match step {
            Step::Tick(tick) => {
                let tick = Box::new(tick);
                events.send(LoopEvent::Tick { run, tick })
            }
            Step::Damaged(error) => events.send(LoopEvent::Warning(error.to_string())),
            Step::Interrupted => match commands.latest() {
                Ok(Some(newer)) => {
                    let is_only_preview = newer.demand == wanted.demand;
                    wanted = newer;
                    if is_only_preview {
                        return Continue(());
                    }
                    Ok(())
                }
                Ok(None) => return Continue(()),
                Err(Disconnected) => return Break(()),
            },
        };
        if sent.is_err() {
            return Break(());
        }
        let mut demand = wanted.with_preview();
        // Functions have no past to show meanwhile. The tick that they cut short comes first.
        let was_cut_short = awaits_functions && lacks_functions;
        awaits_functions = demand.profile.is_some() && demand.profile != in_force.profile;
        if awaits_functions || was_cut_short {
            demand.interval = demand.interval.min(2 * MAX_FIRST_TICK);
        }
        if demand != in_force {
            source.set_demand(&demand);
            in_force = demand;
        }
        Continue(())
    });
    if stopped.context("cannot read the counts")?.is_none() {
        let _ = events.send(LoopEvent::End { run });
    }
    Ok(())
}
