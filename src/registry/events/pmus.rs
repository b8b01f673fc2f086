//! Which of a machine's PMUs a name stands for.

use super::{remedy, terms};
use crate::{
    machine::{Machine, Pmu},
    problem::Problem,
};

/// The beginnings of PMUs' names that are no typing error where the PMU is absent.
const KNOWN_PREFIXES: [&str; 11] = [
    "cpu", "msr", "power", "uncore_", "cstate_", "amd_", "arm", "apple_", "imc", "cha", "upi",
];

/// The name that a PMU's instances share: `uncore_imc` for `uncore_imc_3`.
pub(crate) fn stem(pmu: &str) -> &str {
    match pmu.rsplit_once('_') {
        Some((stem, suffix)) if is_instance_number(suffix) => stem,
        _ => pmu,
    }
}

/// Arm's system PMUs are numbered by address, in hexadecimal.
fn is_instance_number(digits: &str) -> bool {
    digits.parse::<u32>().is_ok() || digits.len() > 3 && terms::hexadecimal(digits).is_some()
}

/// Whether a name is that of a core PMU. `cpu` always is, and stands for all of them.
pub(crate) fn is_core(machine: &Machine, name: &str) -> bool {
    name == "cpu" || machine.core_pmus().any(|pmu| pmu.name == name)
}

/// Whether some other machine could have a PMU of this name.
pub(super) fn is_plausible(name: &str) -> bool {
    KNOWN_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) && !name.contains('.')
}

/// The PMUs of a name. `cpu` is every core PMU; `imc` and `uncore_imc` are all of `uncore_imc_N`.
pub(crate) fn named<'a>(machine: &'a Machine, mut name: &str) -> Vec<&'a Pmu> {
    if name == "cpu" {
        return machine.core_pmus().collect();
    }
    // A synthetic machine has one PMU for all instances.
    if machine.is_synthetic() && machine.pmu(name).is_none() {
        name = stem(name);
    }
    if let Some(pmu) = machine.pmu(name) {
        return vec![pmu];
    }
    let pmus = machine.pmus.iter();
    pmus.filter(|pmu| stands_for(name, &pmu.name) || stands_for(name, stem(&pmu.name)))
        .collect()
}

fn stands_for(typed: &str, full: &str) -> bool {
    full == typed || full.strip_prefix("uncore_") == Some(typed)
}

/// The problem of a PMU that this machine lacks, with a remedy where one is known.
pub(crate) fn absent(machine: &Machine, name: &str) -> Problem {
    if name == "cpu" {
        return Problem::no_core_pmu(machine);
    }
    let full_name = match stem(name) {
        short @ ("imc" | "cha" | "upi") => format!("uncore_{short}"),
        full => full.to_owned(),
    };
    Problem::NoSuchPmu {
        pmu: name.to_owned(),
        remedy: remedy::for_absent_pmu(machine, &full_name),
    }
}
