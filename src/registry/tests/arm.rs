//! Arm cores that lack some of the common events, on kernels that name more or fewer of them.

use super::*;
use crate::machine::{Alias, Machine};

/// A machine whose sysfs lists these events.
fn listing(id: &str, kernel: &str, codes: &[u64]) -> Machine {
    let mut machine = described(id).machine;
    machine.kernel = kernel.to_owned();
    let alias = |code: &u64| {
        let alias = Alias {
            terms: format!("event={code:#06x}"),
            ..Alias::default()
        };
        (format!("common_{code}"), alias)
    };
    for pmu in &mut machine.pmus {
        pmu.aliases = codes.iter().map(alias).collect();
    }
    machine
}

fn lacks(machine: Machine, name: &str) -> bool {
    let registry = NameRegistry::new(Arc::new(machine));
    let event = registry.quantity(name).unwrap().events().remove(0);
    arm_lacks(registry.machine(), &event.encodings()[0])
}

const N1: &str = "0x413fd0c1";

#[test]
fn an_unlisted_event_is_lacking_only_if_the_kernel_has_a_name_for_it() {
    for (kernel, listed, name, expected) in [
        ("6.1.0-18-arm64 #1 SMP", &[0x11][..], "r4004", true),
        ("6.1.0", &[0x11], "cpu/event=0x4004/", true),
        ("6.1.0", &[0x11, 0x4004], "r4004", false),
        ("6.1.0", &[0x11], "r3", true),
        // The driver masks this to event 3.
        ("6.1.0", &[0x11], "r10003", true),
        // No kernel lists these: software increments, a reserved number, and the core's own events.
        ("6.12.0", &[0x11], "r0", false),
        ("6.12.0", &[0x11], "r4007", false),
        ("6.12.0", &[0x11], "r70", false),
        // Linux 5.4 names neither, whatever the core has.
        ("5.4.0", &[0x11], "r4004", false),
        ("5.4.0", &[0x11], "r3f", false),
        ("5.4.0", &[0x11], "r37", true),
        // A kernel that lists 0x4005 was given the name of 0x4004 with it.
        ("4.18.0-553.el8", &[0x11, 0x4005], "r4004", true),
        ("6.1.0", &[], "r3", false),
        // This generic event has the number 3 too.
        ("6.1.0", &[0x11], "cache-misses", false),
    ] {
        let found = lacks(listing(N1, kernel, listed), name);
        assert_eq!(found, expected, "{name} on {kernel} with {listed:x?}");
    }
}

#[test]
fn apples_driver_lists_two_events_and_counts_the_rest() {
    assert!(!lacks(listing(APPLE_M1, "6.12.0", &[0x02, 0x8c]), "rb"));
}

#[test]
fn a_named_event_follows_the_same_rule() {
    let on = |kernel| NameRegistry::new(Arc::new(listing("0x410fd493", kernel, &[0x11])));
    assert!(lack(&on("6.1.0"), "stall_backend_mem").contains("does not implement"));
    assert_eq!(encoding(&on("5.4.0"), "stall_backend_mem").config, 0x4005);
}

/// Arm's own ratio is BR_MIS_PRED_RETIRED, 0x22, over BR_RETIRED, 0x21.
#[test]
fn branches_are_the_retired_ones_where_the_core_counts_them() {
    let codes = |listed: &[u64]| {
        let registry = NameRegistry::new(Arc::new(listing(N1, "6.1.0", listed)));
        let ratio = registry.quantity("branch-miss-ratio").unwrap();
        assert_eq!(keys(&ratio), ["branch-misses", "branches"]);
        ["branch-misses", "branches"].map(|name| {
            let found = encoding(&registry, name);
            (found.type_id == Encoding::TYPE_HARDWARE, found.config)
        })
    };
    assert_eq!(codes(&[0x10, 0x21, 0x22]), [(false, 0x22), (false, 0x21)]);
    assert_eq!(codes(&[0x10, 0x0c]), [(true, 5), (true, 4)]);
}

#[test]
fn an_event_that_an_erratum_spoils_is_not_counted() {
    assert!(lack(&for_cpu(AMPERE_ONE), "frontend-stall-ratio").contains("erratum"));
}
