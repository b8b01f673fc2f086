//! What is said about a recording once it is written.

use super::number::figure;
use crate::{
    recording::{Writer, time_in_words},
    registry::Unit,
    source::Tick,
};

/// A line with the number of ticks and the size of the file called `name`.
pub(crate) fn stored(writer: &Writer, name: &str) -> String {
    let size = figure(writer.bytes() as f64, &Unit::named("B"));
    let ticks = writer.ticks();
    let plural = if ticks == 1 { "" } else { "s" };
    let mut line = format!("stored {ticks} tick{plural} in {name} ({size})");
    if writer.dropped_ticks() > 0 {
        line += &format!("; {} older ones made room", writer.dropped_ticks());
    }
    line
}

/// What a file keeps, and what it lacks, after a tick could not be written.
pub(crate) fn kept_without(writer: &Writer, lost: &Tick) -> String {
    let until = writer
        .last()
        .map(|it| format!(", up to {}", time_in_words(it)));
    let (ticks, until) = (writer.ticks(), until.unwrap_or_default());
    let lost = figure(lost.seconds * 1e9, &Unit::Nanoseconds);
    format!("it keeps {ticks} complete ticks{until}, and lacks the last {lost}")
}
