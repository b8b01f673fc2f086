//! What the emulated CPU counts, as `boot` tells the guest.

use std::{env, fs};

/// The guest's `--model`.
pub fn name() -> String {
    env::var("GUEST_MODEL").unwrap()
}

pub fn is_arm() -> bool {
    name() == "n1"
}

pub fn is_amd() -> bool {
    name().starts_with("zen")
}

/// Of all CPUs together, since they share one clock.
pub fn instructions_per_second() -> f64 {
    1e9 / 2f64.powi(env::var("GUEST_SHIFT").unwrap().parse().unwrap())
}

/// On the first CPU.
pub fn ipc() -> f64 {
    if is_arm() { 1.0 } else { 0.8 }
}

/// An entry of `machines/rates/`, such as `0xc0` or `atom:0x3c`.
pub fn listed_rate(key: &str) -> Option<f64> {
    let rates = fs::read_to_string("/etc/rates").unwrap();
    let mut entries = rates.lines().filter_map(|line| line.split_once('='));
    let (_, rate) = entries.rfind(|(listed, _)| *listed == key)?;
    Some(rate.parse().unwrap())
}

/// How often an x86 event counts for each instruction, or outside the core for each nanosecond.
/// `unit` is empty for a large core.
pub fn rate(unit: &str, code: u64) -> f64 {
    let shared = listed_rate(&format!("{code:#x}")).filter(|_| unit == "atom:");
    let listed = listed_rate(&format!("{unit}{code:#x}")).or(shared);
    listed.unwrap_or((1000 + code % 9973) as f64 / 1e6)
}

/// The general and fixed counters of the first CPU.
pub fn counters() -> (usize, usize) {
    match name().as_str() {
        "n1" => (6, 1),
        "zen3" | "zen4" => (6, 0),
        "skx" => (4, 3),
        _ => (8, 4),
    }
}

/// So many different events, each with its count for each instruction of a loop in user mode.
pub fn events(count: usize) -> Vec<(String, f64)> {
    let events: Vec<(String, f64)> = if is_arm() {
        let names = "instructions:u,cycles,instructions,r8,r8:u,r11,cycles:u,r11:u";
        names
            .split(',')
            .map(|name| (name.to_owned(), 1.0))
            .collect()
    } else {
        let raw = (1..20).map(|mask| mask << 8 | 0xc4);
        let raw = raw.map(|code| (format!("r{code:x}"), rate("", code)));
        let named = [("instructions:u", 1.0), ("cycles", 1.0 / ipc())];
        let named = named.map(|(name, rate)| (name.to_owned(), rate));
        named.into_iter().chain(raw).collect()
    };
    events[..count].to_vec()
}

/// As many events as fit on the counters beside the watchdog.
pub fn largest_group() -> Vec<(String, f64)> {
    match counters() {
        _ if is_arm() => events(7),
        (general, 0) => events(general - 1),
        (general, _) => events(general + 1),
    }
}

/// One more event than fits on the counters, whatever the watchdog takes.
pub fn too_many_events() -> Vec<(String, f64)> {
    let (general, fixed) = counters();
    events(general + fixed.min(2) + 1)
}

/// For `perf stat -e`: pinned events that leave so many general counters, and none for `instructions`
/// if that is 0.
pub fn pinned_events(left: usize) -> String {
    let (general, _) = counters();
    let mut events = match (is_arm(), is_amd()) {
        (true, _) => vec!["r8:D"; general - left],
        // The watchdog has one.
        (_, true) => vec!["branches:D"; general - left - 1],
        _ => [vec!["branches:D"; general - left], vec!["instructions:D"]].concat(),
    };
    if is_arm() {
        events.push("r11:D");
    }
    events.join(",")
}

/// Events as `-e` takes them.
pub fn list(events: &[(String, f64)]) -> String {
    let names: Vec<&str> = events.iter().map(|(name, _)| name.as_str()).collect();
    names.join(",")
}
