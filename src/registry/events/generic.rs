//! The names that mean the same on every Linux machine.

use std::sync::LazyLock;

use super::event::KernelStat;

/// How a generic event is counted. The numbers are the `config` of their `PERF_TYPE_*`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum GenericCode {
    Hardware(u64),
    Cache(u64),
    Software(u64),
    /// A software event that counts nanoseconds.
    Clock(u64),
    Accounting(KernelStat),
    /// A RAPL domain, from the `power` PMU or from powercap.
    Energy,
}

/// An event whose name is the same on every CPU.
#[derive(Debug)]
pub(crate) struct GenericEvent {
    pub name: String,
    pub aliases: &'static [&'static str],
    pub label: String,
    pub description: String,
    pub code: GenericCode,
}

/// A name, its aliases, its heading, its code and its description.
type NamedEvent = (
    &'static str,
    &'static [&'static str],
    &'static str,
    GenericCode,
    &'static str,
);

#[rustfmt::skip]
const NAMED: &[NamedEvent] = &[
    ("cycles", &["cpu-cycles"], "cycles", GenericCode::Hardware(0), "Core clock cycles while not halted, at whatever frequency the core runs"),
    ("instructions", &[], "instr", GenericCode::Hardware(1), "Instructions retired"),
    ("cache-references", &[], "cache refs", GenericCode::Hardware(2), "Cache accesses: of the last level on Intel, of L2 on AMD Zen, of the L1 data cache on Arm"),
    ("cache-misses", &[], "cache misses", GenericCode::Hardware(3), "Cache misses: of the last level on Intel, of L2 on AMD Zen, of the L1 data cache on Arm"),
    ("branches", &["branch-instructions"], "branches", GenericCode::Hardware(4), "Branch instructions retired"),
    ("branch-misses", &[], "br misses", GenericCode::Hardware(5), "Branches that were mispredicted"),
    ("bus-cycles", &[], "bus cycles", GenericCode::Hardware(6), "Cycles of the bus or crystal clock while not halted"),
    ("stalled-cycles-frontend", &["idle-cycles-frontend"], "FE stalls", GenericCode::Hardware(7), "Cycles in which the front end delivered no work"),
    ("stalled-cycles-backend", &["idle-cycles-backend"], "BE stalls", GenericCode::Hardware(8), "Cycles in which the back end accepted no work"),
    ("ref-cycles", &[], "ref cycles", GenericCode::Hardware(9), "Cycles at the nominal frequency while not halted"),
    ("cpu-clock", &[], "cpu-clock", GenericCode::Clock(0), "Time by each CPU's clock, which also runs while the CPU idles"),
    ("task-clock", &[], "task-clock", GenericCode::Clock(1), "Time that a task was on a CPU"),
    ("page-faults", &["faults"], "faults", GenericCode::Software(2), "Page faults of every kind"),
    ("context-switches", &["cs"], "switches", GenericCode::Software(3), "Times that a task left its CPU, willingly or not"),
    ("cpu-migrations", &["migrations"], "migr", GenericCode::Software(4), "Times that a task resumed on another CPU"),
    ("minor-faults", &[], "minflt", GenericCode::Software(5), "Page faults served without waiting for storage"),
    ("major-faults", &[], "majflt", GenericCode::Software(6), "Page faults that waited for storage"),
    ("alignment-faults", &[], "align faults", GenericCode::Software(7), "Unaligned accesses that the kernel had to complete; none on x86"),
    ("emulation-faults", &[], "emulated", GenericCode::Software(8), "Instructions that the kernel had to emulate"),
    ("cgroup-switches", &[], "cg switches", GenericCode::Software(11), "Context switches to a task of another cgroup"),
    ("user-time", &["user_time"], "user", GenericCode::Accounting(KernelStat::UserTime), "CPU time in user mode, as the kernel accounts it"),
    ("system-time", &["system_time"], "system", GenericCode::Accounting(KernelStat::SystemTime), "CPU time in kernel mode, as the kernel accounts it"),
    ("run-wait", &[], "run wait", GenericCode::Accounting(KernelStat::RunWait), "Time spent ready to run, waiting for a CPU"),
    ("io-wait", &[], "I/O wait", GenericCode::Accounting(KernelStat::IoWait), "Time in uninterruptible sleep (state D), which is nearly always for a disk or a network file system"),
    ("futex-wait", &[], "futex wait", GenericCode::Accounting(KernelStat::FutexWait), "Time blocked on a futex: a lock, or a condition that an idle worker waits for"),
    ("voluntary-switches", &[], "blocked", GenericCode::Accounting(KernelStat::VoluntarySwitches), "Context switches in which a task gave up its CPU to wait"),
    ("involuntary-switches", &[], "preempted", GenericCode::Accounting(KernelStat::InvoluntarySwitches), "Context switches in which a task lost its CPU while it could still run"),
    ("steal-time", &[], "steal", GenericCode::Accounting(KernelStat::StealTime), "Time for which the hypervisor ran something else on a virtual CPU"),
    ("throttled-time", &[], "throttled", GenericCode::Accounting(KernelStat::ThrottledTime), "Time for which a cgroup was held back by its CPU limit"),
    ("read-bytes", &[], "read", GenericCode::Accounting(KernelStat::ReadBytes), "Bytes fetched from storage, and not from the page cache"),
    ("write-bytes", &[], "write", GenericCode::Accounting(KernelStat::WriteBytes), "Bytes written for storage, which count when their pages become dirty"),
    ("rss", &[], "RSS", GenericCode::Accounting(KernelStat::Rss), "A process's resident memory, with the pages that it shares"),
    ("swap", &[], "swap", GenericCode::Accounting(KernelStat::Swap), "A process's private memory that has been swapped out"),
    ("energy-pkg", &[], "pkg energy", GenericCode::Energy, "Energy used by the whole processor package"),
    ("energy-cores", &[], "core energy", GenericCode::Energy, "Energy used by the cores, which is part of the package's"),
    ("energy-ram", &[], "RAM energy", GenericCode::Energy, "Energy used by the memory attached to the package"),
    ("energy-gpu", &[], "GPU energy", GenericCode::Energy, "Energy used by the graphics unit in the package"),
    ("energy-psys", &[], "sys energy", GenericCode::Energy, "Energy used by the whole platform"),
];

const LOADS: u8 = 1;
const STORES: u8 = 2;
const PREFETCHES: u8 = 4;

/// The caches in the order of the kernel's `perf_hw_cache_id`, with the operations that make sense
/// for each.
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

/// The operations in the order of the kernel's `perf_hw_cache_op_id`.
const OPERATIONS: [(&str, &str, &str); 3] = [
    ("load", "loads", "Reads"),
    ("store", "stores", "Writes"),
    ("prefetch", "prefetches", "Prefetches"),
];

/// Every generic event.
pub(crate) static ALL: LazyLock<Vec<GenericEvent>> = LazyLock::new(|| {
    let named = NAMED
        .iter()
        .map(|&(name, aliases, label, code, description)| GenericEvent {
            name: name.to_owned(),
            aliases,
            label: label.to_owned(),
            description: description.to_owned(),
            code,
        });
    named.chain(cache_events()).collect()
});

fn cache_events() -> Vec<GenericEvent> {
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
            for (result, (name, description)) in (0u64..).zip(outcomes) {
                events.push(GenericEvent {
                    label: name.clone(),
                    name,
                    aliases: &[],
                    description,
                    code: GenericCode::Cache(cache | operation << 8 | result << 16),
                });
            }
        }
    }
    events
}

/// perf's words for each of `CACHES`, `OPERATIONS` and the two results. Its `L2`, which means the
/// last level, is left out: `l2-misses` is a count of the second.
const CACHE_WORDS: [&[&str]; 7] = [
    &["l1-dcache", "l1-data", "l1-d", "l1d"],
    &["l1-icache", "l1-instruction", "l1-i", "l1i"],
    &["llc"],
    &["dtlb", "d-tlb", "data-tlb"],
    &["itlb", "i-tlb", "instruction-tlb"],
    &["branch", "bpu", "btb", "bpc"],
    &["node"],
];
const OPERATION_WORDS: [&[&str]; 3] = [
    &["load", "loads", "read"],
    &["store", "stores", "write"],
    &[
        "prefetch",
        "prefetches",
        "speculative-read",
        "speculative-load",
    ],
];
const RESULT_WORDS: [&[&str]; 2] = [&["refs", "reference", "ops", "access"], &["misses", "miss"]];

/// The `config` of a cache's name with an operation, a result or both, in either order. Without
/// the one it means reads, and without the other accesses.
fn cache_config(name: &str) -> Option<u64> {
    let name = name.to_ascii_lowercase() + "-";
    let mut rest = name.as_str();
    let cache = take_word(&mut rest, &CACHE_WORDS)?;
    let operation = take_word(&mut rest, &OPERATION_WORDS);
    let result = take_word(&mut rest, &RESULT_WORDS);
    let operation = operation.or_else(|| take_word(&mut rest, &OPERATION_WORDS));
    if !rest.is_empty() || (operation, result) == (None, None) {
        return None;
    }
    Some(cache | operation.unwrap_or(0) << 8 | result.unwrap_or(0) << 16)
}

/// Takes a word and its hyphen off the start of a text, and gives the index of the word's list.
fn take_word(text: &mut &str, lists: &[&[&str]]) -> Option<u64> {
    for (index, words) in (0..).zip(lists) {
        for word in *words {
            if let Some(rest) = text.strip_prefix(word).and_then(|it| it.strip_prefix('-')) {
                *text = rest;
                return Some(index);
            }
        }
    }
    None
}

/// The generic event with this name or alias, in any case.
pub(crate) fn find(name: &str) -> Option<&'static GenericEvent> {
    named(name).or_else(|| {
        let code = GenericCode::Cache(cache_config(name)?);
        ALL.iter().find(|generic| generic.code == code)
    })
}

fn named(name: &str) -> Option<&'static GenericEvent> {
    ALL.iter().find(|generic| {
        generic.name.eq_ignore_ascii_case(name)
            || generic
                .aliases
                .iter()
                .any(|alias| alias.eq_ignore_ascii_case(name))
    })
}

impl GenericEvent {
    pub fn topic(&self) -> &'static str {
        match self.code {
            GenericCode::Hardware(_) => "hardware",
            GenericCode::Cache(_) => "hardware cache",
            GenericCode::Software(_) | GenericCode::Clock(_) => "software",
            GenericCode::Accounting(_) => "kernel accounting",
            GenericCode::Energy => "energy",
        }
    }

    /// The rate above which it takes much of one task's time, where that is so on any machine.
    pub fn warn(&self) -> Option<f64> {
        match self.name.as_str() {
            "page-faults" | "minor-faults" => Some(1e5),
            "major-faults" => Some(100.0),
            "context-switches" | "voluntary-switches" | "involuntary-switches" => Some(5e4),
            _ => None,
        }
    }

    /// Whether it counts something of which less is better.
    pub fn is_cost(&self) -> bool {
        let words = [
            "misses",
            "faults",
            "wait",
            "-time",
            "-clock",
            "cycles",
            "instructions",
        ];
        words.iter().any(|word| self.name.contains(word))
    }
}
