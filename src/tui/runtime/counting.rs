//! The thread that takes ticks from a live source or a pipe, as they come.

use std::{
    io,
    ops::ControlFlow::{Break, Continue},
    time::Duration,
};

use anyhow::Context;

use super::threads::{self, Inbox, Message, Post, Remote};
use crate::source::{Bundle, Demand, Source, Step, pump};

/// So that figures appear at once, whatever the tick.
const FIRST_TICK: Duration = Duration::from_millis(250);

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Wanted {
    pub demand: Demand,
    /// Changes only between ticks, so that typing and browsing cut no tick short.
    pub preview: Option<Bundle>,
}

pub(super) struct Counting {
    remote: Remote<Wanted>,
    wanted: Wanted,
}

impl Wanted {
    /// What to open the source with.
    pub fn at_first(&self) -> Demand {
        let mut demand = self.all();
        demand.interval = demand.interval.min(FIRST_TICK);
        demand
    }

    fn all(&self) -> Demand {
        let mut demand = self.demand.clone();
        let is_counted = |event| self.demand.bundles.iter().flatten().any(|it| it == event);
        let preview = self.preview.as_ref();
        let preview = preview.filter(|bundle| !bundle.iter().all(is_counted));
        demand.bundles.extend(preview.cloned());
        demand
    }
}

impl Counting {
    pub fn start(
        source: Box<dyn Source>,
        wanted: Wanted,
        run: u32,
        post: &Post,
    ) -> io::Result<Self> {
        let (remote, inbox) = threads::remote()?;
        let first = wanted.clone();
        threads::spawn("counters", post, move |post| {
            forward_ticks(source, first, run, &inbox, post)
        })?;
        Ok(Self { remote, wanted })
    }

    pub fn want(&mut self, wanted: Wanted) {
        if wanted != self.wanted {
            self.wanted = wanted.clone();
            self.remote.send(wanted);
        }
    }
}

fn forward_ticks(
    mut source: Box<dyn Source>,
    mut wanted: Wanted,
    run: u32,
    inbox: &Inbox<Wanted>,
    post: &Post,
) -> anyhow::Result<()> {
    let mut in_force = wanted.at_first();
    let stopped = pump(&mut *source, Some(inbox.bell()), |source, step| {
        let sent = match step {
            Step::Tick(tick) => {
                let tick = Box::new(tick);
                post.send(Message::Tick { run, tick })
            }
            Step::Damaged(error) => post.send(Message::Warning(error.to_string())),
            Step::Interrupted => match inbox.take() {
                Ok(Some(order)) => {
                    let is_preview = order.demand == wanted.demand;
                    wanted = order;
                    if is_preview {
                        return Continue(());
                    }
                    Ok(())
                }
                Ok(None) => return Continue(()),
                Err(threads::Dismissed) => return Break(()),
            },
        };
        if sent.is_err() {
            return Break(());
        }
        let demand = wanted.all();
        if demand != in_force {
            source.set_demand(&demand);
            in_force = demand;
        }
        Continue(())
    });
    if stopped.context("cannot read the counts")?.is_none() {
        let _ = post.send(Message::End { run });
    }
    Ok(())
}
