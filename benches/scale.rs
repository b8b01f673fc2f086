//! What a tick costs on a machine of 512 CPUs, apart from collecting and drawing.
//!
//! `cargo bench --features bench --bench scale`

#![allow(clippy::print_stdout)]

use std::time::Instant;

use pmtop::LargeMachine;

const ROUNDS: usize = 9;

fn main() {
    println!("threads that ran   ms a tick   ns a thread");
    for threads in [1_000, 10_000, 100_000] {
        let mut machine = LargeMachine::new(threads);
        let mut best = f64::MAX;
        for _ in 0..ROUNDS {
            let start = Instant::now();
            let rows = machine.add_tick();
            best = best.min(start.elapsed().as_secs_f64());
            assert_eq!(rows, threads as usize);
        }
        let each = best / f64::from(threads);
        println!("{threads:>16} {:>11.2} {:>13.0}", best * 1e3, each * 1e9);
    }
}
