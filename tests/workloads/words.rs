//! Counts and sorts made-up words without end, in many functions of the standard library.

use std::collections::{BTreeMap, HashMap};

fn main() {
    let mut seed = 1_u64;
    loop {
        let mut counts = HashMap::<String, u32>::new();
        for _ in 0..5000 {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1);
            *counts.entry(format!("word-{}", seed >> 53)).or_default() += 1;
        }
        let sorted = BTreeMap::from_iter(counts);
        std::hint::black_box(sorted);
    }
}
