//! Hardware counts through `record` and `replay`.

use crate::support::{assert_within, guest_only, json_lines, notes, rows, sum};

#[test]
fn a_default_recording_stays_exact_and_serves_a_later_formula() {
    guest_only!();
    for record in [
        "pmtop record -f -o /tmp/r -d 0.4 -- load spin 500000000",
        "(sleep 0.3; exec load spin 500000000) & pmtop record -f -o /tmp/r -n 4 -d 0.5; wait",
    ] {
        let replay = "pmtop replay /tmp/r --format json -m 'cpi=cycles / instructions'";
        let spinner = rows(&json_lines(&format!("{record}; {replay}")), "name", "load");
        assert_within(sum(&spinner, "instructions"), 1e9, 2.0);
        assert_within(
            spinner[1]["values"]["cpi"].as_f64().unwrap(),
            1.0 / crate::model::ipc(),
            1.0,
        );
        assert_eq!(notes(&spinner[1], "cpi"), [""; 0]);
    }
}
