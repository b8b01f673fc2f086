//! The names that mean the same on every Linux machine.

use std::sync::LazyLock;

use super::{Account, Better};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Code {
    Hardware(u64),
    Cache(u64),
    Software(u64),
    /// A software event that counts nanoseconds.
    Clock(u64),
    Account(Account),
    /// A RAPL domain, from the `power` PMU or from powercap.
    Energy,
}

#[derive(Debug)]
pub(super) struct Generic {
    pub name: String,
    pub aliases: &'static [&'static str],
    pub label: String,
    pub description: String,
    pub code: Code,
}

type Row = (
    &'static str,
    &'static [&'static str],
    &'static str,
    Code,
    &'static str,
);

#[rustfmt::skip]
const NAMED: &[Row] = &[
    ("cycles", &["cpu-cycles"], "cycles", Code::Hardware(0), "Core clock cycles while not halted, at whatever frequency the core runs"),
    ("instructions", &[], "instr", Code::Hardware(1), "Instructions retired"),
    ("cache-references", &[], "cache refs", Code::Hardware(2), "Cache accesses: of the last level on Intel, of L2 on AMD Zen, of the L1 data cache on Arm"),
    ("cache-misses", &[], "cache misses", Code::Hardware(3), "Cache misses: of the last level on Intel, of L2 on AMD Zen, of the L1 data cache on Arm"),
    ("branches", &["branch-instructions"], "branches", Code::Hardware(4), "Branch instructions retired"),
    ("branch-misses", &[], "br misses", Code::Hardware(5), "Branches that were mispredicted"),
    ("bus-cycles", &[], "bus cycles", Code::Hardware(6), "Cycles of the bus or crystal clock while not halted"),
    ("stalled-cycles-frontend", &["idle-cycles-frontend"], "FE stalls", Code::Hardware(7), "Cycles in which the front end delivered no work"),
    ("stalled-cycles-backend", &["idle-cycles-backend"], "BE stalls", Code::Hardware(8), "Cycles in which the back end accepted no work"),
    ("ref-cycles", &[], "ref cycles", Code::Hardware(9), "Cycles at the nominal frequency while not halted"),
    ("cpu-clock", &[], "cpu-clock", Code::Clock(0), "Time by each CPU's clock, which also runs while the CPU idles"),
    ("task-clock", &[], "task-clock", Code::Clock(1), "Time that a task was on a CPU"),
    ("page-faults", &["faults"], "faults", Code::Software(2), "Page faults of every kind"),
    ("context-switches", &["cs"], "switches", Code::Software(3), "Times that a task left its CPU, willingly or not"),
    ("cpu-migrations", &["migrations"], "migr", Code::Software(4), "Times that a task resumed on another CPU"),
    ("minor-faults", &[], "minflt", Code::Software(5), "Page faults served without waiting for storage"),
    ("major-faults", &[], "majflt", Code::Software(6), "Page faults that waited for storage"),
    ("alignment-faults", &[], "align faults", Code::Software(7), "Unaligned accesses that the kernel had to complete; none on x86"),
    ("emulation-faults", &[], "emulated", Code::Software(8), "Instructions that the kernel had to emulate"),
    ("cgroup-switches", &[], "cg switches", Code::Software(11), "Context switches to a task of another cgroup"),
    ("user-time", &["user_time"], "user", Code::Account(Account::UserTime), "CPU time in user mode, as the kernel accounts it"),
    ("system-time", &["system_time"], "system", Code::Account(Account::SystemTime), "CPU time in kernel mode, as the kernel accounts it"),
    ("run-wait", &[], "run wait", Code::Account(Account::RunWait), "Time spent ready to run, waiting for a CPU"),
    ("steal-time", &[], "steal", Code::Account(Account::StealTime), "Time for which the hypervisor ran something else on a virtual CPU"),
    ("throttled-time", &[], "throttled", Code::Account(Account::ThrottledTime), "Time for which a cgroup was held back by its CPU limit"),
    ("energy-pkg", &[], "pkg energy", Code::Energy, "Energy used by the whole processor package"),
    ("energy-cores", &[], "core energy", Code::Energy, "Energy used by the cores, which is part of the package's"),
    ("energy-ram", &[], "RAM energy", Code::Energy, "Energy used by the memory attached to the package"),
    ("energy-gpu", &[], "GPU energy", Code::Energy, "Energy used by the graphics unit in the package"),
    ("energy-psys", &[], "sys energy", Code::Energy, "Energy used by the whole platform"),
];

const LOADS: u8 = 1;
const STORES: u8 = 2;
const PREFETCHES: u8 = 4;

/// In the order of the kernel's `perf_hw_cache_id`, with the operations that make sense for each.
const CACHES: [(&str, &str, u8); 7] = [
    (
        "L1-dcache",
        "the level 1 data cache",
        LOADS | STORES | PREFETCHES,
    ),
    (
        "L1-icache",
        "the level 1 instruction cache",
        LOADS | PREFETCHES,
    ),
    ("LLC", "the last-level cache", LOADS | STORES | PREFETCHES),
    ("dTLB", "the data TLB", LOADS | STORES | PREFETCHES),
    ("iTLB", "the instruction TLB", LOADS),
    ("branch", "the branch predictor", LOADS),
    (
        "node",
        "the local node's memory",
        LOADS | STORES | PREFETCHES,
    ),
];

const OPERATIONS: [(&str, &str, &str); 3] = [
    ("load", "loads", "Reads"),
    ("store", "stores", "Writes"),
    ("prefetch", "prefetches", "Prefetches"),
];

pub(super) static ALL: LazyLock<Vec<Generic>> = LazyLock::new(|| {
    let named = NAMED
        .iter()
        .map(|&(name, aliases, label, code, description)| Generic {
            name: name.to_owned(),
            aliases,
            label: label.to_owned(),
            description: description.to_owned(),
            code,
        });
    named.chain(cache_events()).collect()
});

fn cache_events() -> Vec<Generic> {
    let mut events = Vec::new();
    for (cache, (prefix, place, valid)) in (0u64..).zip(CACHES) {
        for (operation, (one, many, noun)) in (0u64..).zip(OPERATIONS) {
            if valid & (1 << operation) == 0 {
                continue;
            }
            let outcomes = [
                (
                    format!("{prefix}-{many}"),
                    format!("{noun} that reached {place}"),
                ),
                (
                    format!("{prefix}-{one}-misses"),
                    format!("{noun} that missed {place}"),
                ),
            ];
            events.extend(
                (0u64..)
                    .zip(outcomes)
                    .map(|(result, (name, description))| Generic {
                        label: name.clone(),
                        name,
                        aliases: &[],
                        description,
                        code: Code::Cache(cache | operation << 8 | result << 16),
                    }),
            );
        }
    }
    events
}

pub(super) fn find(name: &str) -> Option<&'static Generic> {
    ALL.iter().find(|generic| {
        generic.name.eq_ignore_ascii_case(name)
            || generic
                .aliases
                .iter()
                .any(|alias| alias.eq_ignore_ascii_case(name))
    })
}

impl Generic {
    pub fn topic(&self) -> &'static str {
        match self.code {
            Code::Hardware(_) => "hardware",
            Code::Cache(_) => "hardware cache",
            Code::Software(_) | Code::Clock(_) => "software",
            Code::Account(_) => "kernel accounting",
            Code::Energy => "energy",
        }
    }

    pub fn better(&self) -> Option<Better> {
        let costly = ["misses", "faults", "stalled", "wait", "steal", "throttled"];
        costly
            .iter()
            .any(|word| self.name.contains(word))
            .then_some(Better::Lower)
    }
}
