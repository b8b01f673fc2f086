//! Events that sysfs has on some machines, and for which it gives no description.

/// These names resolve everywhere, as missing events if need be.
const WELL_KNOWN: &[(&str, &str)] = &[
    ("tsc", "Ticks of the time-stamp counter, at a constant rate"),
    ("aperf", "Cycles at the actual frequency while not halted"),
    ("mperf", "Cycles at the nominal frequency while not halted"),
    ("pperf", "Cycles that the core considers productive"),
    (
        "irperf",
        "Instructions retired, from a register that needs no counter",
    ),
    (
        "smi",
        "System management interrupts, during which the firmware has the CPU",
    ),
    (
        "slots",
        "Issue slots: cycles times the width of the pipeline",
    ),
    (
        "topdown-retiring",
        "Issue slots used by operations that retired",
    ),
    ("topdown-bad-spec", "Issue slots lost to wrong speculation"),
    (
        "topdown-fe-bound",
        "Issue slots that the front end left empty",
    ),
    (
        "topdown-be-bound",
        "Issue slots that the back end could not accept",
    ),
    (
        "topdown-heavy-ops",
        "Retiring slots of instructions with several operations",
    ),
    (
        "topdown-br-mispredict",
        "Issue slots lost to mispredicted branches",
    ),
    (
        "topdown-fetch-lat",
        "Issue slots lost to the latency of fetching",
    ),
    (
        "topdown-mem-bound",
        "Issue slots lost while waiting for memory",
    ),
    ("mem-loads", "Loads slower than the threshold ldlat"),
    ("mem-stores", "Stores retired"),
    ("cycles-t", "Cycles inside hardware transactions"),
    (
        "cycles-ct",
        "Cycles inside hardware transactions that committed",
    ),
    ("tx-start", "Hardware transactions started"),
    ("el-start", "Lock elisions started"),
    ("cas_count_read", "Data read by the memory controllers"),
    ("cas_count_write", "Data written by the memory controllers"),
    ("data_read", "Data read by the memory controllers"),
    ("data_reads", "Data read by the memory controller"),
    ("data_write", "Data written by the memory controllers"),
    ("data_writes", "Data written by the memory controller"),
    ("energy-core", "Energy used by each core"),
];

/// The description of such an event; none for any other name.
pub(crate) fn description(name: &str) -> Option<&'static str> {
    let mut events = WELL_KNOWN.iter();
    if let Some((_, description)) = events.find(|(known, _)| known.eq_ignore_ascii_case(name)) {
        return Some(description);
    }
    name.ends_with("-residency")
        .then_some("Time-stamp ticks spent in an idle state")
}
