//! From ticks to findings: what limits a row, where, and what to try. No I/O and no clock.
//!
//! | File | Job |
//! |---|---|
//! | `window` | Sums what holds for all rows: the time watched, what was counted when, and what was not seen |
//! | `evidence`, `time`, `samples`, `neighbours` | Sum one row's counts, time, samples and rivals for a CPU |
//! | `explanation` | Holds those against the `NodeTree`, and words the findings |
//! | `machine` | Does so for the busiest processes of a machine |
//! | `schedule` | Chooses what the next tick counts, so that it fits the counters |

mod evidence;
mod explanation;
mod machine;
mod neighbours;
mod samples;
mod schedule;
#[cfg(test)]
mod tests;
mod time;
mod window;

pub(crate) use self::{
    evidence::RowEvidence,
    explanation::{Conclusion, ExplainedRow, Explanation, RowFinding, percent},
    machine::{MachineEvidence, MachineExplanation},
    samples::Whereabouts,
    schedule::Schedule,
    window::Window,
};
