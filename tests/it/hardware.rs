//! The host's own PMU, where it has one.

#[path = "../common/beside_perf.rs"]
mod beside_perf;

use std::process::Command;

use perf_event::{Builder, events::Hardware};

use crate::support::{can_count_own_tasks, load, pmtop, require};

#[test]
fn hardware_counts_agree_with_perf_stat() {
    require!(can_count_own_tasks(), "perf events");
    let has_pmu = Builder::new(Hardware::INSTRUCTIONS).build().is_ok();
    require!(has_pmu, "a PMU", always_allowed);
    let perf = Command::new("perf").arg("--version").output();
    require!(perf.is_ok_and(|perf| perf.status.success()), "perf");
    beside_perf::assert_counts_agree(&pmtop, load());
}
