//! The descent through the nodes: built-in ones, a user's and a vendor's.

use super::*;

/// A program on Golden Cove that waits for DRAM, with one instruction and six slots in a cycle.
fn waiting_for_dram(code: u64) -> f64 {
    match code {
        0x003c => 1.0,
        0x01a4 => 6.0,
        0x02c2 => 1.2,
        0x02a4 => 4.2,
        0x10a4 => 3.9,
        0x019c => 0.3,
        0x0500_21a6 | 0x0300_0347 | 0x0500_0547 | 0x0900_0947 => 0.5,
        _ => 0.0,
    }
}

#[test]
fn only_the_branch_that_passes_is_counted_and_nothing_is_multiplexed() {
    let mut watched = Watched::on(&for_cpu("GenuineIntel-6-8F-8"));
    assert_eq!(watched.simulate(5, &waiting_for_dram), 0);
    assert_eq!(watched.findings(), found(&[("dram-bound", 50.0)]));
    let at = watched
        .tree
        .nodes
        .iter()
        .position(|it| it.name == "fetch-latency");
    assert_eq!(
        watched.explanation().shares[at.unwrap()],
        Value::Absent(Absence::NotCounted)
    );
}

#[test]
fn stalls_that_are_suspect_clear_no_program() {
    let mut watched = Watched::on(&for_cpu("GenuineIntel-6-8F-8"));
    watched.note = Some(Note::Suspect);
    watched.simulate(4, &waiting_for_dram);
    assert_eq!(watched.explanation().verdict, Conclusion::TooLittleSeen);
}

#[test]
fn a_cpu_without_top_down_has_what_its_stalls_and_misses_support() {
    let mut n1 = Watched::on(&for_cpu("0x413fd0c1"));
    let labels =
        |it: &Watched| Vec::from_iter(it.tree.nodes.iter().skip(10).map(|it| it.label.clone()));
    assert_eq!(
        labels(&n1),
        [
            "front-end stalls",
            "back-end stalls",
            "mispredicts",
            "last-level misses"
        ]
    );
    n1.simulate(3, &|_| 0.0);
    assert_eq!(n1.findings(), []);
    let mut zen_3 = Watched::on(&for_cpu("AuthenticAMD-25-1-1"));
    zen_3.simulate(3, &|code| if code == 0x5c43 { 0.004 } else { 0.0 });
    let first = &zen_3.explanation().findings[0];
    assert!(first.summary.contains("probably memory bound") && first.summary.contains("about 40%"));
    assert!(
        !labels(&Watched::on(&for_cpu("AuthenticAMD-25-11-1")))
            .contains(&"last-level misses".to_owned())
    );
}

#[test]
fn a_users_file_adds_a_node_and_moves_a_threshold() {
    let mut registry = for_cpu("GenuineIntel-6-8F-8");
    let text = r#"
        [nodes.remote]
        parent = "dram-bound"
        formula = "'cpu/event=0xd3,umask=0x02/' / cycles"
        threshold = 0.05
        [nodes.frontend-bound]
        threshold = 0.01
    "#;
    assert_eq!(registry.load_text(Path::new("mine.toml"), text), []);
    let mut watched = Watched::on(&registry);
    watched.simulate(8, &|code| {
        if code == 0x02d3 {
            0.3
        } else {
            waiting_for_dram(code)
        }
    });
    assert_eq!(
        watched.findings(),
        found(&[("remote", 30.0), ("frontend-bound", 5.0)])
    );
    assert_eq!(watched.explanation().summary, "app 7 has remote at 30%.");
}

#[test]
fn a_wrong_node_is_refused_with_its_place_and_a_remedy() {
    for (keys, message) in [
        ("formula = 'cycles'", "1:1: in a: `threshold` is missing"),
        ("threshold = 0.1", "1:1: in a: `formula` is missing"),
        (
            "threshold = 20",
            "2:13: in a: a threshold is a share from 0 to 1",
        ),
        ("formula = 'cycels'", "2:12: in a: unknown event or metric"),
        ("parent = 'memory-bond'", "did you mean memory-bound?"),
        ("parent = 'a'", "no node `a` stands before this one"),
        ("treshold = 0.1", "did you mean threshold?"),
    ] {
        let faults =
            for_cpu("GenuineIntel-6-8F-8").load_text(Path::new("f"), &format!("[nodes.a]\n{keys}"));
        assert!(faults[0].to_string().contains(message), "{}", faults[0]);
    }
}

#[test]
fn a_vendors_table_takes_the_descent_further_by_its_own_thresholds() {
    let Some(data) = crate::skip::vendor_data() else {
        return;
    };
    let mut registry = for_cpu("GenuineIntel-6-8F-8");
    registry.add_tables(&data.join("intel-perfmon"), true);
    let mut watched = Watched::on(&registry);
    // Twelve requests or more are outstanding in 30% of the cycles, and Intel's threshold is 20%.
    watched.simulate(12, &|code| {
        if code == 0x0c00_0820 {
            0.3
        } else {
            waiting_for_dram(code)
        }
    });
    assert_eq!(watched.findings(), found(&[("MEM_Bandwidth", 30.0)]));
}
