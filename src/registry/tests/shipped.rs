//! Each metric of `metrics.toml`, on counts whose results were worked out apart from it.
//!
//! The interval is 2 s, of which 0.5 s were busy, and a cache line has 64 bytes.

use std::path::Path;

use super::*;

const COUNTS: &str = "cycles 1e9  instructions 2.5e9  cache-references 8e6  cache-misses 2e6  \
    branches 5e8  branch-misses 1e7  stalled-cycles-frontend 1e8  stalled-cycles-backend 3e8  \
    L1-dcache-loads 8e8  L1-dcache-load-misses 4e7  dTLB-loads 6e8  dTLB-load-misses 3e6  \
    iTLB-loads 4e5  iTLB-load-misses 1e5  page-faults 600  major-faults 6  context-switches 200  \
    cpu-migrations 30  user-time 4e8  system-time 1e8  run-wait 6e8  steal-time 2e7  \
    io-wait 5e8  futex-wait 1.4e9  throttled-time 9e8  energy-pkg 50  energy-cores 30  energy-ram 7";

/// What each CPU's file defines; here they are constants.
const PER_CPU: &str = "PAPI_TOT_IIS 4e9  PAPI_FP_INS 2e8  PAPI_FP_OPS 9e8  PAPI_STL_ICY 1.5e8  \
    PAPI_L1_DCA 1.25e9  PAPI_L1_DCM 5e7  PAPI_L1_ICM 5e6  PAPI_L1_ICR 6e8  PAPI_L1_TCM 5.5e7  \
    PAPI_L2_DCA 4e7  PAPI_L2_DCM 1e7  PAPI_L2_ICR 3e6  PAPI_L2_TCA 6e7  PAPI_L2_TCM 1.2e7  \
    PAPI_L3_DCA 1.6e7  PAPI_L3_DCM 4e6  PAPI_L3_DCR 1.2e7  PAPI_L3_ICM 2e4  PAPI_L3_ICR 1e6  \
    PAPI_L3_TCM 4.5e6  PAPI_LST_INS 8e8  PAPI_BR_MSP 8e6  PAPI_BR_PRC 3.2e8  PAPI_MEM_SCY 2.2e8  \
    PAPI_RES_STL 3.3e8  issue-slots 4e9  retiring-slots 1.6e9  bad-speculation-slots 4e8  \
    frontend-bound-slots 8e8  backend-bound-slots 1.2e9  l1-misses 7.5e7  l2-misses 1.5e7  \
    l3-misses 5e6  l1-load-misses 6e7  l1-store-misses 1e7  atomic-operations 2.5e6  \
    failed-atomics 1e5  split-accesses 5e5  no-issue-cycles 1.7e8  stall-cycles 4e8  \
    load-stall-cycles 2.6e8  vector-operations 1.4e8  scalar-operations 6e7  \
    memory-read-bytes 6e9  memory-write-bytes 2e9  memory-bytes 8e9  \
    light-operations-slots 1.2e9  heavy-operations-slots 4e8  branch-mispredicts-slots 3e8  \
    machine-clears-slots 1e8  fetch-latency-slots 6e8  fetch-bandwidth-slots 2e8  \
    memory-bound-slots 1e9  core-bound-slots 1.6e8  resource-bound-slots 9e8  l1-bound-cycles 1e7  \
    l2-bound-cycles 2e7  l3-bound-cycles 3e7  dram-bound-cycles 4e7  store-bound-cycles 5e7";

const RESULTS: &str = "duration_time 2  cpu-percent 25  processor-utilization 0.25  kernel-share 0.2  \
    run-wait-percent 30  steal-percent 1  throttled-percent 45  run-per-switch 2.5e6  \
    io-wait-percent 25  futex-wait-percent 70  \
    wait-per-switch 3e6  migrations-per-switch 0.15  faults-per-switch 3  major-fault-ratio 0.01  \
    instructions-per-cycle 2.5  ipc 2.5  cycles-per-instruction 0.4  gigahertz 2  \
    frontend-stall-ratio 0.1  backend-stall-ratio 0.3  retiring 0.4  bad-speculation 0.1  \
    frontend-bound 0.2  backend-bound 0.3  cache-miss-ratio 0.25  cache-hit-ratio 0.75  \
    cache-mpki 0.8  L1-data-miss-ratio 0.05  l1-mpki 30  l2-mpki 6  l3-mpki 2  \
    dTLB-miss-ratio 0.005  iTLB-miss-ratio 0.25  dTLB-mpki 1.2  iTLB-mpki 0.04  \
    branch-miss-ratio 0.02  branch-mpki 4  branch-share 0.2  memory-bandwidth 4e9  \
    memory-read-bandwidth 3e9  memory-write-bandwidth 1e9  load-stall-share 0.65  \
    l1-load-mpki 24  l1-store-mpki 4  atomics-pki 1  atomic-failure-ratio 0.04  \
    split-accesses-pki 0.2  no-issue-ratio 0.17  vector-share 0.7  watts-pkg 25  watts-cores 15  \
    watts-ram 3.5  graduated-ipc 2.5  issued-ipc 4  fp-per-cycle 0.2  fp-percent 8  \
    graduated-per-issued 0.625  no-issue-percent 15  data-refs-per-instruction 0.5  \
    fp-per-l1-access 0.16  fp-per-l2-access 5  issued-per-l1i-miss 800  \
    graduated-per-l1i-miss 500  l1i-miss-ratio 0.005  loads-stores-per-cycle 0.8  \
    loads-stores-per-fp 4  l1-line-reuse 15  l1-hit-rate 0.9375  l1d-access-miss-ratio 0.04  \
    l2-line-reuse 4  l2-hit-rate 0.8  l2-miss-ratio 0.2  l3-line-reuse 1.5  l3-hit-rate 0.6  \
    l3d-miss-ratio 0.25  l3d-read-ratio 0.75  l3i-miss-ratio 0.02  l1-bandwidth 7.04e9  \
    l2-bandwidth 1.536e9  l3-bandwidth 5.76e8  mispredicted-per-correct 0.025  \
    memory-stall-percent 22  resource-stall-percent 33  mflops-cpu 1800  mflops 450  \
    mips-cpu 5000  mips 1250  light-operations 0.3  heavy-operations 0.1  branch-mispredicts 0.075  \
    machine-clears 0.025  fetch-latency 0.15  fetch-bandwidth 0.05  memory-bound 0.25  \
    core-bound 0.04  resource-bound 0.225  l1-bound 0.01  l2-bound 0.02  l3-bound 0.03  \
    dram-bound 0.04  store-bound 0.05";

/// From `name number  name number`.
pub(super) fn pairs(text: &str) -> Vec<(&str, f64)> {
    let words: Vec<_> = text.split_whitespace().collect();
    words
        .chunks(2)
        .map(|pair| (pair[0], pair[1].parse().unwrap()))
        .collect()
}

#[test]
fn every_metric_gives_the_value_worked_out_for_it() {
    let mut registry = bare();
    let lines = pairs(PER_CPU)
        .into_iter()
        .map(|(name, count)| format!("{name} = '{count}'\n"));
    let constants = format!("[events]\n{}", lines.collect::<String>());
    assert_eq!(registry.load_text(Path::new("constants"), &constants), []);
    let results = pairs(RESULTS);
    for metric in built_in()
        .definitions
        .iter()
        .filter(|one| one.kind == Kind::Metric)
    {
        let name = &metric.name;
        let expected = results.iter().find(|(known, _)| known == name);
        let (_, expected) = expected.unwrap_or_else(|| panic!("{name} has no worked result"));
        assert_close(
            value(&registry.quantity(name).unwrap(), &pairs(COUNTS)),
            *expected,
            name,
        );
        assert!(metric.label.is_some() && metric.unit.is_some(), "{name}");
    }
}
