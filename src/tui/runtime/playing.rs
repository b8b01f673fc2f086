//! The thread that plays a recording at its pace, and seeks in it.

use std::{
    io,
    ops::ControlFlow::Break,
    time::{Duration, Instant},
};

use anyhow::Context;

use super::threads::{self, Dismissed, Inbox, Message, Post, Remote};
use crate::{
    recording::Reader,
    source::{Step, Tick, pump},
    tui::app::{Past, Reel},
};

/// The ticks before the one sought that are read for the sparklines and charts.
const CONTEXT: usize = 160;
const PROGRESS_PERIOD: Duration = Duration::from_millis(200);

struct Order {
    number: u64,
    reel: Reel,
    /// The totals must be those since the first tick.
    with_totals: bool,
}

pub(super) struct Played {
    order: u64,
    reel: Reel,
    pub content: Content,
}

pub(super) enum Content {
    Next(Tick),
    Sought(Past),
    Nothing,
}

pub(super) struct Playing {
    remote: Remote<Order>,
    orders: u64,
}

impl Playing {
    pub fn start(reader: Reader, reel: Reel, delay: Duration, post: &Post) -> io::Result<Self> {
        let (remote, inbox) = threads::remote()?;
        threads::spawn("replay", post, move |post| {
            let player = Player {
                reader,
                delay,
                inbox,
                post,
                shown: None,
                has_all_totals: true,
            };
            player.run().context("cannot read the recording")
        })?;
        let mut playing = Self { remote, orders: 0 };
        playing.wind(reel, false);
        Ok(playing)
    }

    pub fn wind(&mut self, reel: Reel, with_totals: bool) {
        self.orders += 1;
        self.remote.send(Order {
            number: self.orders,
            reel,
            with_totals,
        });
    }

    /// The place in the recording, unless the user has asked for another since.
    pub fn reel(&self, played: &Played) -> Option<Reel> {
        (played.order == self.orders).then_some(played.reel)
    }
}

struct Player<'a> {
    reader: Reader,
    delay: Duration,
    inbox: Inbox<Order>,
    post: &'a Post,
    /// The tick that the screen has.
    shown: Option<usize>,
    has_all_totals: bool,
}

impl Player<'_> {
    fn run(mut self) -> io::Result<()> {
        let mut playing: Option<Order> = None;
        loop {
            let pause = |order: &Order| self.delay.div_f64(order.reel.speed);
            let pause = playing.as_ref().map_or(Duration::MAX, pause);
            let mut order = match (self.inbox.wait(pause), playing.take()) {
                (Ok(Some(order)), _) => order,
                (Ok(None), Some(mut order)) => {
                    order.reel.position += 1;
                    order
                }
                (Ok(None), None) | (Err(Dismissed), _) => return Ok(()),
            };
            let content = self.go_to(&mut order)?;
            order.reel.playing &= order.reel.position + 1 < order.reel.length;
            let _ = self.post.send(Message::Played(Box::new(Played {
                order: order.number,
                reel: order.reel,
                content,
            })));
            playing = order.reel.playing.then_some(order);
        }
    }

    /// A long seek gives way to a newer order, which then takes the place of this one.
    fn go_to(&mut self, order: &mut Order) -> io::Result<Content> {
        let target = order.reel.position;
        if self.has_all_totals || !order.with_totals {
            if self.shown == Some(target) {
                return Ok(Content::Nothing);
            } else if self.shown.is_some_and(|shown| shown + 1 == target) {
                self.shown = Some(target);
                return Ok(self.read()?.map_or(Content::Nothing, Content::Next));
            }
        }
        let first = if order.with_totals {
            0
        } else {
            target.saturating_sub(CONTEXT)
        };
        let mut past = Past::new(&self.reader.header().machine);
        let mut reported = Instant::now();
        self.shown = None;
        self.reader.seek(first)?;
        for position in first..=target {
            self.read()?.into_iter().for_each(|tick| past.add(tick));
            if reported.elapsed() >= PROGRESS_PERIOD {
                if let Ok(Some(newer)) = self.inbox.take() {
                    *order = newer;
                    return self.go_to(order);
                }
                reported = Instant::now();
                let percent = 100 * (position - first) / (target + 1 - first);
                let _ = self.post.send(Message::Seeking(percent));
            }
        }
        (self.shown, self.has_all_totals) = (Some(target), first == 0);
        Ok(Content::Sought(past))
    }

    /// None for a damaged tick.
    fn read(&mut self) -> io::Result<Option<Tick>> {
        match pump(&mut self.reader, None, |_, step| Break(step))? {
            Some(Step::Tick(tick)) => Ok(Some(tick)),
            Some(Step::Damaged(error)) => {
                let _ = self.post.send(Message::Warning(error.to_string()));
                Ok(None)
            }
            Some(Step::Interrupted) | None => Ok(None),
        }
    }
}
