//! The page over scripted ticks.

use std::sync::Arc;

use super::{Exporter, series::CGROUP_EXPIRY_SECONDS};
use crate::{
    model::{By, Grouping, script::*},
    source::Tick,
    value::{Absence, Value},
};

fn exporter(by: By, names: &[&str], max_cgroups: usize) -> Result<Exporter, String> {
    let quantities = names.iter().copied().map(quantity).collect();
    Exporter::new(
        Arc::new(machine()),
        Grouping::by(by),
        quantities,
        max_cgroups,
    )
}

fn series(page: &str) -> Vec<&str> {
    page.lines().filter(|line| !line.starts_with('#')).collect()
}

#[test]
fn a_page_has_the_present_values_in_base_units() {
    let names = [
        "faults",
        "task-clock",
        "cs",
        "cpu-percent",
        "energy-pkg",
        "watts-pkg",
    ];
    let mut exporter = exporter(By::Node, &names, 9).unwrap();
    let mut tick = Tick::scripted(1, &["faults", "task-clock", "cs", "energy-pkg"])
        .with_cpu(4, 0.5, &[10.0, 1e9, 0.0, 0.0])
        .with_socket(1, &[0.0, 0.0, 0.0, 25.0]);
    tick.online_cpus = 1;
    tick.cpus[0].counts[2] = Value::Absent(Absence::PermissionDenied);
    exporter.page(&tick);
    assert_eq!(
        series(&exporter.page(&tick)),
        [
            "pmtop_page_faults_total{node=\"1\"} 20",
            "pmtop_task_clock_seconds_total{node=\"1\"} 2",
            "pmtop_cpu_ratio{node=\"1\"} 0.5",
            "pmtop_overall_cpu_ratio 0.5",
            "pmtop_energy_pkg_joules_total{socket=\"1\"} 50",
            "pmtop_pkg_watts{socket=\"1\"} 25",
            "pmtop_overall_pkg_watts 25",
            "pmtop_noted_series{name=\"pmtop_context_switches_total\",note=\"permission-denied\"} 1",
            "pmtop_measured_seconds_total 2",
        ]
    );
}

#[test]
fn cgroups_past_the_limit_are_summed_until_others_expire() {
    let mut exporter = exporter(By::Cgroup, &["cs"], 1).unwrap();
    let mut tick = Tick::scripted(1, &["cs"])
        .with_task(task_in(1, "/a\"\n\\"), 0, 0.1, &[1.0])
        .with_task(task_in(2, "/b"), 0, 0.1, &[2.0])
        .with_task(task_in(3, "/c"), 0, 0.1, &[4.0]);
    assert_eq!(
        series(&exporter.page(&tick))[..2],
        [
            r#"pmtop_context_switches_total{cgroup="/a\"\\x0a\\",name="a\"\\x0a\\"} 1"#,
            r#"pmtop_context_switches_total{cgroup="other",name="other"} 6"#,
        ]
    );
    tick.tasks.drain(..2);
    tick.seconds = CGROUP_EXPIRY_SECONDS;
    assert_eq!(
        series(&exporter.page(&tick)),
        [
            r#"pmtop_context_switches_total{cgroup="/c",name="c"} 4"#,
            "pmtop_measured_seconds_total 601",
        ]
    );
}

#[test]
fn a_counter_that_resumes_says_how_much_time_it_lacks() {
    let mut exporter = exporter(By::Cgroup, &["cs"], 1).unwrap();
    let counted = Tick::scripted(1, &["cs"]).with_task(task_in(1, "/a"), 0, 0.1, &[5.0]);
    let mut missed = counted.clone();
    missed.tasks[0].counts = [Value::Absent(Absence::NotCounted)].into_iter().collect();
    let pages = [&counted, &missed, &missed, &counted].map(|tick| exporter.page(tick));
    assert_eq!(
        series(&pages[3]),
        [
            r#"pmtop_context_switches_total{cgroup="/a",name="a"} 10"#,
            r#"pmtop_missed_seconds_total{cgroup="/a",name="a",counter="pmtop_context_switches_total"} 2"#,
            "pmtop_measured_seconds_total 4",
        ]
    );
}

#[test]
fn two_spellings_of_an_event_are_one_series() {
    let mut exporter = exporter(By::Node, &["cs", "context-switches"], 1).unwrap();
    let tick = Tick::scripted(1, &["cs"]).with_cpu(0, 0.5, &[3.0]);
    assert_eq!(
        series(&exporter.page(&tick)),
        [
            "pmtop_context_switches_total{node=\"0\"} 3",
            "pmtop_measured_seconds_total 1"
        ]
    );
}

#[test]
fn two_meanings_of_one_name_are_refused() {
    assert!(exporter(By::Cpu, &["cs + 1", "cs - 1"], 1).is_err());
}
