//! Three functions of one thread that take turns, which Sapphire Rapids counts at different rates.

use super::profiles::PROFILES;
use crate::support::{
    as_user, assert_within, guest_only, json_lines, rows, set_paranoid, sum, value,
};

const WATCH: &str = "pmtop --format json --by function -e ipc,instructions";

#[test]
fn each_function_has_its_own_ipc_within_its_stated_error() {
    guest_only!();
    set_paranoid(2);
    let whole = json_lines(&format!("{WATCH} -d 5 -n 1 -- profiles mixed 999999"));
    let parts = json_lines(&as_user(&format!(
        "{WATCH} -d 0.5 -n 8 -- profiles mixed 999999"
    )));
    let mut squares = Vec::new();
    for (name, ipc) in PROFILES {
        assert_within(value(&rows(&whole, "function", name)[0], "ipc"), ipc, 15.0);
        for row in rows(&parts, "function", name) {
            let error = row["error"]["ipc"].as_f64().unwrap();
            squares.push(((value(&row, "ipc") / ipc - 1.0) / error).powi(2));
        }
    }
    // Deviations of the size of the errors give 1. Of 24, their mean passes 2.5 once in 10,000 runs.
    let mean = squares.iter().sum::<f64>() / squares.len() as f64;
    assert!(
        squares.len() == 24 && (0.1..2.5).contains(&mean),
        "{squares:?}"
    );
    let counted = whole[0]["total"]["counts"]["instructions"]
        .as_f64()
        .unwrap();
    assert_within(
        sum(whole[0]["rows"].as_array().unwrap(), "instructions"),
        counted,
        1e-6,
    );
}
