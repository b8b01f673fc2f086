//! Counts that are too small to be true, as some virtual PMUs give.

use crate::{
    registry::{Counting, Encoding, Event, Mode},
    value::{Note, Value},
};

/// The least busy time over which a count can be called suspect.
const MIN_BUSY_SECONDS: f64 = 0.1;
/// The fewest instructions or cycles in a busy second that are credible.
const MIN_CREDIBLE_RATE: f64 = 1e6;

/// Whether the event is instructions or cycles, in both modes and on every core type, which any busy
/// time must raise.
pub(crate) fn measures_progress(event: &Event) -> bool {
    const CYCLES_AND_INSTRUCTIONS: [u32; 2] = [0, 1];
    let Counting::Perf {
        encodings,
        names_its_pmu: false,
    } = &event.counting
    else {
        return false;
    };
    encodings.first().is_some_and(|encoding| {
        let generic = encoding.type_id == Encoding::TYPE_HARDWARE
            && CYCLES_AND_INSTRUCTIONS.contains(&(encoding.config as u32));
        encoding.mode == Mode::Both
            && (generic || ["cycles", "instructions"].contains(&&*event.key))
    })
}

/// The count of such an event, noted `suspect` if it is too small for the busy time.
pub(crate) fn noted_if_suspect(count: Value, busy_seconds: Value) -> Value {
    if let (Some(number), Some(busy)) = (count.number(), busy_seconds.number())
        && busy >= MIN_BUSY_SECONDS
        && number < busy * MIN_CREDIBLE_RATE
        && !count.has(Note::UserOnly)
    {
        return count.noted(Note::Suspect);
    }
    count
}
