//! Doubts about a report's figures, each with its remedy.

use crate::{
    model::Run,
    problem::{Problem, ProblemSet},
    region::limits::{MAX_OPEN, MAX_REGIONS},
    report::stat::{StatReport, StatScope},
    value::{Absence, Note, Value},
};

/// A line for each problem of an event, after those of `general` that say something more.
pub(super) fn lines(problems: &ProblemSet, general: &[Problem]) -> Vec<String> {
    let general = general.iter().filter(|problem| !problems.contains(problem));
    let of_events = problems.as_slice().iter().map(ToString::to_string);
    general.map(ToString::to_string).chain(of_events).collect()
}

pub(super) fn refused_regions(starts: u64) -> Option<String> {
    (starts > 0).then(|| {
        format!(
            "{starts} starts were not counted: a program may have {MAX_REGIONS} names of regions"
        )
    })
}

pub(in crate::commands) fn about(report: &StatReport, runs: &[Run]) -> Vec<String> {
    let mut warnings = Vec::new();
    let any = |holds: fn(Value) -> bool| report.values.iter().any(|it| holds(it.mean));
    if any(|it| it.multiplexed_coverage().is_some() || it.absence() == Some(Absence::Multiplexed)) {
        warnings.push("events were multiplexed; choose fewer with -e for exact counts".into());
    }
    if any(|it| it.has(Note::Suspect)) {
        warnings.push("suspect counts are too few for the CPU time that was used".into());
    }
    let failed = runs
        .iter()
        .filter(|run| run.exit_status.is_some_and(|it| it != 0));
    match (report.exit_status, failed.count()) {
        (Some(status @ 1..), _) if runs.len() == 1 => {
            warnings.push(format!("the command ended with status {status}"));
        }
        (Some(status @ 1..), failed) => warnings.push(format!(
            "{failed} of {} runs failed, the first with status {status}; they are in the means",
            runs.len()
        )),
        _ => {}
    }
    if report.scope == StatScope::Regions && report.regions.is_empty() {
        warnings.push(
            "no region was started; mark code with pmtop_start() from pmtop.h or with \
             pmtop::region, and keep PMTOP_REGIONS in the program's environment"
                .into(),
        );
    }
    for region in &report.regions {
        let name = &region.name;
        if let unfinished @ 1.. = region.unfinished {
            warnings.push(format!(
                "region {name}: {unfinished} unfinished, and left out; a start needs its stop on \
                 the same thread, with at most {MAX_OPEN} regions open"
            ));
        }
        if let stops @ 1.. = region.stray_stops {
            warnings.push(format!(
                "region {name}: {stops} stopped on a thread where it was not open"
            ));
        }
    }
    warnings
}
