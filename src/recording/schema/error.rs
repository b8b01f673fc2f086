//! What can be wrong within a `tick` line.

/// What makes a tick unusable although it is valid JSON of the right shape.
#[derive(Debug, thiserror::Error)]
pub(in crate::recording) enum InconsistentTick {
    #[error("its length in seconds is impossible")]
    Length,
    #[error("its counts do not match the events")]
    Counts,
    #[error("a task refers to a thread or process that is not listed")]
    Index,
    #[error("its samples do not match their stacks and events")]
    Samples,
}
