//! Sapphire Rapids with 32 CPUs, on Linux 6.1.

use super::kernel_calls;
use crate::support::{assert_within, guest_only, json_lines, rows, value};

#[test]
fn no_rcu_grace_period_is_waited_for_on_each_cpu() {
    guest_only!();
    for flags in [
        "--view flops",
        "--view flops --collector switches",
        "--by cpu --view flops",
    ] {
        let waits = kernel_calls("synchronize_rcu", &format!("pmtop -b -n 2 -d 0.1 {flags}"));
        assert!(waits <= 3, "{waits} with {flags}");
    }
}

#[test]
fn rings_are_drained_although_rotating_takes_longer_than_a_turn() {
    guest_only!();
    let ticks = json_lines(
        "perf bench sched pipe -l 99999999 > /dev/null 2>&1 & bench=$!; sleep 0.5
         pmtop --format json -n 4 -d 0.2 --collector switches -e ipc,mflops,l1-mpki,l2-mpki,l3-mpki,vector-share,dTLB-mpki,atomics-pki,cs
         kill $(pidof sched-pipe perf)",
    );
    for tick in ticks.chunks(1) {
        assert!(
            !tick[0]["warnings"].to_string().contains("lost"),
            "{tick:?}"
        );
        assert_within(value(&rows(tick, "name", "sched-pipe")[0], "ipc"), 0.8, 2.0);
    }
}
