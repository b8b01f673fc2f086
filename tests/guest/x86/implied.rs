//! The values of the built-in metrics that the guest's rates imply.
//!
//! The codes are those of the vendors' tables, and for generic events of the kernel's drivers. They
//! are written here a second time so that a slip in `cpus/` or `metrics.toml` gives another number.

use crate::model::{self, instructions_per_second, listed_rate};

/// The first level of the top-down tree.
pub const TOP_DOWN: [&str; 4] = [
    "retiring",
    "bad-speculation",
    "frontend-bound",
    "backend-bound",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Core {
    Skylake,
    IceLake,
    GoldenCove,
    Gracemont,
    Zen3,
    Zen4,
}

impl Core {
    /// Of a guest of two CPUs.
    pub fn of(cpu: u32) -> Self {
        match (model::name().as_str(), cpu) {
            ("skx", _) => Self::Skylake,
            ("icx", _) => Self::IceLake,
            ("adl", 1) => Self::Gracemont,
            ("spr" | "gnr" | "adl", _) => Self::GoldenCove,
            ("zen3", _) => Self::Zen3,
            ("zen4", _) => Self::Zen4,
            (other, _) => panic!("{other} is no x86 model"),
        }
    }

    fn rate(self, code: u64) -> f64 {
        model::rate(if self == Self::Gracemont { "atom:" } else { "" }, code)
    }
}

/// Within 2%. A rate of time may be lower, since the CPUs share one clock with pmtop, and their
/// drivers take so long to change groups.
pub fn is_close(column: &str, found: f64, expected: f64) -> bool {
    let of_time = [
        "instructions",
        "branches",
        "gigahertz",
        "mflops",
        "mflops-cpu",
    ];
    // It is what the other three shares leave, and inherited counters are read one after another.
    if column == "bad-speculation" {
        return (found - expected).abs() < 0.005;
    }
    let least = if of_time.contains(&column) {
        0.96
    } else {
        0.98
    };
    (least..1.02).contains(&(found / expected))
}

/// Every hardware column of the built-in views that this core has, for a loop that keeps it busy.
pub fn of_core(core: Core) -> Vec<(&'static str, f64)> {
    let per_second = instructions_per_second();
    let ipc = if core == Core::Gracemont { 0.5 } else { 0.8 };
    let mut values = vec![
        ("instructions", per_second),
        ("instructions-per-cycle", ipc),
        ("gigahertz", per_second / ipc / 1e9),
        ("cache-miss-ratio", 0.25),
        ("branches", 0.2 * per_second),
        ("branch-share", 0.2),
        ("branch-miss-ratio", 0.05),
        ("branch-mpki", 10.0),
    ];
    let shares = match core {
        Core::Zen3 => &[][..],
        Core::Gracemont => &[0.10, 0.05, 0.25, 0.60],
        _ => &[0.15, 0.10, 0.20, 0.55],
    };
    values.extend(TOP_DOWN.into_iter().zip(shares.iter().copied()));
    values.extend(match core {
        Core::Gracemont => gracemont(),
        Core::Zen3 | Core::Zen4 => zen(core),
        _ => large_intel(core),
    });
    values
}

fn mflops(per_instruction: f64) -> [(&'static str, f64); 2] {
    let millions = per_instruction * instructions_per_second() / 1e6;
    [("mflops", millions), ("mflops-cpu", millions)]
}

fn large_intel(core: Core) -> Vec<(&'static str, f64)> {
    let rate = |code: u64| core.rate(code);
    let is_cove = core == Core::GoldenCove;
    let (data_walks, code_walks) = if is_cove {
        (0xe12, 0xe11)
    } else {
        (0xe08, 0xe85)
    };
    let load_stalls = if is_cove { 0x0500_21a6 } else { 0x1400_14a3 };
    let no_issue = if is_cove { 0x0180_01ae } else { 0x0180_010e };
    let (mut scalar, mut vector) = (rate(0x03c7), rate(0xfcc7));
    let mut flops = rate(0x03c7) + 2.0 * rate(0x04c7) + 4.0 * rate(0x18c7);
    if model::name() == "adl" {
        flops += 8.0 * rate(0x20c7);
    } else {
        flops += 8.0 * rate(0x60c7) + 16.0 * rate(0x80c7);
        if is_cove {
            // Half precision.
            scalar += rate(0x03cf);
            vector += rate(0x1ccf);
        }
    }
    let mut values = vec![
        ("l1-mpki", 1000.0 * rate(0x0151)),
        ("l2-mpki", 1000.0 * rate(0x10d1)),
        ("l3-mpki", 1000.0 * rate(0x20d1)),
        ("dTLB-mpki", 1000.0 * rate(data_walks)),
        ("dTLB-miss-ratio", rate(data_walks) / rate(0x81d0)),
        ("iTLB-mpki", 1000.0 * rate(code_walks)),
        ("vector-share", vector / (vector + scalar)),
        ("load-stall-share", rate(load_stalls) / rate(0x0400_04a3)),
        ("l1-load-mpki", 1000.0 * rate(0x08d1)),
        ("l1-store-mpki", 1000.0 * rate(0xe224)),
        ("atomics-pki", 1000.0 * rate(0x21d0)),
        ("split-accesses-pki", 1000.0 * (rate(0x41d0) + rate(0x42d0))),
        ("no-issue-ratio", rate(no_issue) / rate(0x3c)),
    ];
    values.extend(mflops(flops));
    values
}

fn gracemont() -> Vec<(&'static str, f64)> {
    let rate = |code: u64| Core::Gracemont.rate(code);
    vec![
        ("l1-mpki", 1000.0 * rate(0x08d1)),
        ("l2-mpki", 1000.0 * rate(0x10d1)),
        ("l3-mpki", 1000.0 * rate(0x80d1)),
        ("dTLB-mpki", 1000.0 * rate(0xe08)),
        ("dTLB-miss-ratio", rate(0xe08) / rate(0x81d0)),
        ("iTLB-mpki", 1000.0 * rate(0x0481)),
        ("load-stall-share", rate(0xff05) / rate(0x0180_00c2)),
        ("l1-load-mpki", 1000.0 * rate(0x08d1)),
        ("atomics-pki", 1000.0 * rate(0x21d0)),
        ("split-accesses-pki", 1000.0 * rate(0x41d0)),
        ("no-issue-ratio", rate(0x0180_000e) / rate(0x3c)),
    ]
}

fn zen(core: Core) -> Vec<(&'static str, f64)> {
    let rate = |code: u64| core.rate(code);
    let mut values = vec![
        ("l1-mpki", 1000.0 * rate(0xe860)),
        ("l2-mpki", 1000.0 * rate(0x0864)),
        ("dTLB-mpki", 1000.0 * rate(0xf045)),
        ("dTLB-miss-ratio", rate(0xf045) / rate(0xff45)),
        ("iTLB-mpki", 1000.0 * rate(0xff85)),
        ("l1-load-mpki", 1000.0 * rate(0x8060)),
        ("l1-store-mpki", 1000.0 * rate(0x4060)),
        ("split-accesses-pki", 1000.0 * rate(0x0147)),
    ];
    if core == Core::Zen3 {
        values.extend(mflops(rate(0xff03)));
        values.extend([
            ("l3-mpki", 1000.0 * rate(0x5c43)),
            ("atomics-pki", 1000.0 * rate(0x0f25)),
            ("no-issue-ratio", rate(0xa9) / rate(0x76)),
        ]);
    } else {
        values.extend(mflops(rate(0x1f03)));
        values.extend([
            ("l3-mpki", 1000.0 * rate(0xdc43)),
            ("vector-share", rate(0xf00a) / (rate(0xf00a) + rate(0x0f0a))),
            ("load-stall-share", rate(0xa2d6) / rate(0x02d6)),
            ("no-issue-ratio", rate(0x0180_07aa) / rate(0x76)),
        ]);
    }
    values
}

/// The columns that only the total of a guest of one socket has.
pub fn of_package() -> Vec<(&'static str, f64)> {
    let has_pmu = |name: &str| {
        std::path::Path::new("/sys/bus/event_source/devices")
            .join(name)
            .exists()
    };
    let mut values = Vec::new();
    if has_pmu("power") {
        let domains = [
            ("watts-pkg", "pkg"),
            ("watts-ram", "ram"),
            ("watts-cores", "cores"),
        ];
        let domains = &domains[..if model::is_amd() { 1 } else { 3 }];
        values.extend(
            domains
                .iter()
                .filter_map(|(name, key)| Some((*name, listed_rate(key)?))),
        );
    }
    if has_pmu("uncore_imc_0") || has_pmu("amd_umc_0") {
        values.extend([
            ("memory-read-bandwidth", 1.28e9),
            ("memory-write-bandwidth", 0.64e9),
            ("memory-bandwidth", 1.92e9),
        ]);
    }
    if model::name() == "zen3" {
        // An event's upper bits start at bit 32.
        let channels = (0..8).map(|channel: u64| 0x3807 | (channel % 4) << 6 | (channel / 4) << 32);
        let lines: f64 = channels.map(|code| model::rate("df:", code)).sum();
        values.push(("memory-bandwidth", 64e9 * lines));
    }
    values
}
