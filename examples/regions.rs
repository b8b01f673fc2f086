//! Marks the part of a program that matters: 20,000 of its 100,000 page faults.
//!
//!     cargo build --release --example regions
//!     pmtop stat --region -- target/release/examples/regions

mod work;

use std::thread;

use pmtop::region;

fn main() {
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                work::touch_new_pages(20_000);

                region::start();
                work::touch_new_pages(1_000);
                region::stop();

                for _ in 0..4 {
                    let _region = region::enter("batch");
                    work::touch_new_pages(1_000);
                }
            });
        }
    });
}
