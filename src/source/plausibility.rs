//! Counts that are too small to be true, as some virtual PMUs give.

use crate::{
    registry::{Counting, Encoding, Event, Mode},
    value::{Note, Value},
};

/// The least busy time over which a count can be doubted, and the least credible count a second.
const SUSPECT_AFTER_SECONDS: f64 = 0.1;
const LEAST_CREDIBLE_RATE: f64 = 1e6;

/// Instructions or cycles in both modes and on every core type, which any busy time must raise.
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
pub(crate) fn doubted(count: Value, busy_seconds: Value) -> Value {
    let too_small = count
        .number()
        .zip(busy_seconds.number())
        .is_some_and(|(count, busy)| {
            busy >= SUSPECT_AFTER_SECONDS && count < busy * LEAST_CREDIBLE_RATE
        });
    if too_small && !count.has(Note::UserOnly) {
        count.noted(Note::Suspect)
    } else {
        count
    }
}
