//! Counts events, a formula and a metric written in Rust around a piece of code.
//!
//!     cargo run --release --example event_counter

#![allow(clippy::print_stdout)]

mod work;

use pmtop::{EventCounter, Inputs, Metric, Registry};

/// The memory that was touched for the first time.
struct NewMemory;

impl Metric for NewMemory {
    fn name(&self) -> &str {
        "new-bytes"
    }

    fn events(&self) -> Vec<&str> {
        vec!["minor-faults"]
    }

    fn calculate(&self, inputs: &Inputs<'_>) -> Option<f64> {
        Some(inputs.get("minor-faults")? * rustix::param::page_size() as f64)
    }
}

fn main() -> Result<(), pmtop::Error> {
    let mut registry = Registry::new();
    registry.add_metric(NewMemory)?;
    registry.add_formula("new-megabytes-per-second", "rate(new-bytes) / 1e6")?;

    let mut counter = EventCounter::new(&registry);
    counter
        .add("page-faults")?
        .add("new-megabytes-per-second")?;
    counter
        .add("instructions:u")?
        .add("instructions-per-cycle")?;

    counter.start()?;
    work::touch_new_pages(1_000);
    work::spin(100_000_000);
    let result = counter.stop()?;

    for (name, value) in result.iter() {
        match value {
            Some(value) => println!("{name:26} {value:.2}"),
            None => println!(
                "{name:26} absent: {}",
                result.problem(name).unwrap_or_default()
            ),
        }
    }
    Ok(())
}
