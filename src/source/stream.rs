//! A stream of ticks, and the one loop that reads it.

use std::{io, ops::ControlFlow, os::fd::BorrowedFd};

use super::{Demand, Tick};

/// A stream of ticks: from counters, or from a recording.
pub(crate) trait Source: Send {
    /// Takes effect at once. A live source starts a new interval, so no tick mixes two demands.
    fn set_demand(&mut self, demand: &Demand);

    /// Works until the next tick is complete, or `interrupt` is readable. Nothing is lost by an
    /// interruption: the next call goes on with the same interval.
    ///
    /// An error of the kind `InvalidData` is one damaged tick, after which the source goes on.
    fn next(&mut self, interrupt: Option<BorrowedFd<'_>>) -> io::Result<Next>;

    /// What a recording lacks at its end, in words. For a pipe that is known once it has ended.
    fn left_out(&self) -> Option<String> {
        None
    }
}

/// What [`Source::next`] found.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "nearly every one is a tick")]
pub(crate) enum Next {
    Tick(Tick),
    Interrupted,
    /// The recording is over, or the watched processes have ended and their last tick was given.
    End,
}

/// What [`pump`] hands to its caller.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "nearly every one is a tick")]
pub(crate) enum Step {
    Tick(Tick),
    /// A tick of a recording is damaged, and was skipped.
    Damaged(io::Error),
    /// The descriptor is readable.
    Interrupted,
}

/// Hands each step to `handle`, until that breaks with a value, or else until the source ends.
pub(crate) fn pump<T>(
    source: &mut dyn Source,
    interrupt: Option<BorrowedFd<'_>>,
    mut handle: impl FnMut(&mut dyn Source, Step) -> ControlFlow<T>,
) -> io::Result<Option<T>> {
    loop {
        let step = match source.next(interrupt) {
            Ok(Next::Tick(tick)) => Step::Tick(tick),
            Ok(Next::Interrupted) => Step::Interrupted,
            Ok(Next::End) => return Ok(None),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => Step::Damaged(error),
            Err(error) => return Err(error),
        };
        if let ControlFlow::Break(value) = handle(source, step) {
            return Ok(Some(value));
        }
    }
}
