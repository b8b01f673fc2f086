//! `EventCounter` in a process of its own, so that it can have another privilege and be stopped.

use std::io::{self, Read, Write};

use pmtop::{EventCounter, Note, Registry};

/// The variable that tells the process which other one to count.
pub const PID: &str = "PMTOP_TEST_COUNTED_PID";
pub const TEST: &str = "library::a_counter_gives_the_faults_of_a_process";

/// Counts until its standard input ends, and writes the result as `stat` would. Run as any other
/// test, it counts its own process.
#[test]
fn a_counter_gives_the_faults_of_a_process() {
    let other = std::env::var(PID).ok().map(|pid| pid.parse().unwrap());
    let registry = Registry::new();
    let mut counter = EventCounter::for_process(&registry, other.unwrap_or(std::process::id()));
    counter.add("faults").unwrap().start().unwrap();
    if other.is_none() {
        std::hint::black_box(vec![1u8; 1 << 20]);
        return assert!(counter.stop().unwrap().get("faults") > Some(0.0));
    }
    writeln!(io::stderr(), "counting").unwrap();
    io::stdin().read_to_end(&mut Vec::new()).unwrap();
    let result = counter.stop().unwrap();
    let notes: Vec<_> = result
        .notes("faults")
        .into_iter()
        .map(Note::as_str)
        .collect();
    let report =
        serde_json::json!({"values": {"faults": result.get("faults")}, "notes": {"faults": notes}});
    writeln!(io::stderr(), "{report}").unwrap();
}
