//! The thread that takes ticks from a live source or a pipe, as they come.

use std::{io, time::Duration};

use anyhow::Context;

use super::threads::{self, Inbox, Message, Post, Remote};
use crate::source::{Bundle, Demand, Next, Source};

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
            pump(source, first, run, &inbox, post)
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

fn pump(
    mut source: Box<dyn Source>,
    mut wanted: Wanted,
    run: u32,
    inbox: &Inbox<Wanted>,
    post: &Post,
) -> anyhow::Result<()> {
    let mut in_force = wanted.at_first();
    loop {
        let message = match source.next(Some(inbox.bell())) {
            Ok(Next::Tick(tick)) => Some(Message::Tick {
                run,
                tick: Box::new(tick),
            }),
            Ok(Next::End) => {
                let _ = post.send(Message::End { run });
                return Ok(());
            }
            Ok(Next::Interrupted) => match inbox.take() {
                Ok(Some(order)) => {
                    let is_preview = order.demand == wanted.demand;
                    wanted = order;
                    if is_preview {
                        continue;
                    }
                    None
                }
                Ok(None) => continue,
                Err(threads::Dismissed) => return Ok(()),
            },
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                Some(Message::Warning(error.to_string()))
            }
            Err(error) => return Err(error).context("cannot read the counts"),
        };
        if message.is_some_and(|message| post.send(message).is_err()) {
            return Ok(());
        }
        let demand = wanted.all();
        if demand != in_force {
            source.set_demand(&demand);
            in_force = demand;
        }
    }
}
