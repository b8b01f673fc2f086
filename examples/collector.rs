//! Profiles many short regions on two threads. Arguments replace the default events.
//!
//!     cargo run --release --example collector
//!     cargo run --release --example collector page-faults task-clock

#![allow(clippy::print_stdout)]

mod work;

use std::{env, thread};

use pmtop::{Registry, collector::Collector};

const CAPACITY: usize = 8;

fn main() -> Result<(), pmtop::Error> {
    let chosen: Vec<String> = env::args().skip(1).collect();
    let mut events: Vec<&str> = chosen.iter().map(String::as_str).collect();
    let collector = if events.is_empty() {
        events = vec!["instructions", "cycles"];
        Collector::with_counters(CAPACITY)
    } else {
        Collector::with_events(CAPACITY, &Registry::new(), &events)?
    };
    if let Some(problem) = collector.problem() {
        println!("no counts: {problem}");
    }

    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                for _ in 0..3 {
                    collector.measure("compute", || work::spin(5_000_000));
                    collector.measure("allocate", || work::touch_new_pages(100));
                }
            });
        }
    });

    let report = collector.report();
    for sample in &report.samples {
        let (name, status) = (sample.name(), sample.status());
        print!(
            "{name:8} {status:11} wall={:.1?} cpu={:.1?}",
            sample.wall_time(),
            sample.cpu_time()
        );
        for event in &events {
            if let Some(count) = sample.count(event) {
                print!(" {event}={count}");
            }
        }
        match sample.instructions_per_cycle() {
            Some(ipc) => println!(" ipc={ipc:.2}"),
            None => println!(),
        }
    }
    println!("{} dropped", report.dropped);
    Ok(())
}
