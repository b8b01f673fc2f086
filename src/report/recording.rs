//! What is said about a recording once it is written.

use super::number::figure;
use crate::{recording::Writer, registry::Unit};

/// A line with the number of ticks and the size of the file called `name`.
pub(crate) fn stored(writer: &Writer, name: &str) -> String {
    let size = figure(writer.bytes() as f64, &Unit::named("B"));
    let ticks = writer.ticks();
    let plural = if ticks == 1 { "" } else { "s" };
    format!("stored {ticks} tick{plural} in {name} ({size})")
}
