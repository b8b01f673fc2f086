//! The columns that perf's flags `-d`, `-M` and `-x` imply.

use super::options::StatOptions;
use crate::{
    registry::{self, Kind, ListedName, NameRegistry, Quantity},
    report::stat::separated::{SeparatedLayout, SeparatedLine},
    session::{Failure, flags::ColumnOptions},
};

/// What `perf stat` counts by default, in its order.
const DEFAULT_EVENTS: &str = "task-clock,context-switches,cpu-migrations,page-faults,cycles,instructions,branches,branch-misses";
/// What each `-d` adds.
const DETAILS: [&str; 3] = [
    "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
    "L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses",
    "L1-dcache-prefetches,L1-dcache-prefetch-misses",
];

/// The flags for columns, with those added that perf's flags stand for.
pub(super) fn flags(
    options: &StatOptions,
    registry: &NameRegistry,
) -> Result<ColumnOptions, Failure> {
    let mut flags = options.columns.clone();
    if flags.is_default() && options.metrics.is_empty() {
        match options.separator {
            Some(_) => flags.events.push(DEFAULT_EVENTS.to_owned()),
            None => flags.view = Some("stat".to_owned()),
        }
    }
    let details = DETAILS.iter().take(options.detailed.into());
    flags.events.extend(details.map(|list| (*list).to_owned()));
    for name in &options.metrics {
        flags.events.extend(metrics_named(name.trim(), registry)?);
    }
    Ok(flags)
}

/// What a name after `-M` stands for: a metric, a view, or a group of a vendor's metrics.
fn metrics_named(name: &str, registry: &NameRegistry) -> Result<Vec<String>, Failure> {
    let unknown = match registry.quantity(name) {
        Ok(quantity) if quantity.kind == Kind::Metric => return Ok(vec![name.to_owned()]),
        other => other.err(),
    };
    let view = match name.to_ascii_lowercase() {
        name if name == "topdownl1" => "topdown".to_owned(),
        name => name,
    };
    if let Some(view) = registry
        .views()
        .iter()
        .find(|it| it.name.eq_ignore_ascii_case(&view))
    {
        return Ok(view.columns.clone());
    }
    let in_group = registry.entries().iter().filter(|entry| {
        entry.kind == Kind::Metric
            && entry
                .topic
                .split(';')
                .any(|it| it.eq_ignore_ascii_case(name))
    });
    let names = Vec::from_iter(in_group.map(|entry| entry.name.clone()));
    match unknown {
        _ if !names.is_empty() => Ok(names),
        None => Ok(vec![name.to_owned()]),
        Some(why) => Err(Failure::usage(format!(
            "-M: {why}; it takes a metric, a view, or after `pmtop import` one of perf's groups"
        ))),
    }
}

/// The lines of `-x`. As in perf a metric comes with its events, which are added to the columns.
pub(super) fn layout(
    separator: &str,
    listed: &[ListedName],
    cgroups: &[String],
    columns: &mut Vec<Quantity>,
    registry: &NameRegistry,
) -> SeparatedLayout {
    let inputs = Vec::from_iter(
        columns
            .iter()
            .filter(|it| it.kind == Kind::Metric)
            .flat_map(|it| it.inputs.clone()),
    );
    for input in inputs {
        if !columns.iter().any(|it| it.event() == Some(&input.event)) {
            columns.extend(registry.quantity(&input.name));
        }
    }
    let mut lines = Vec::new();
    for (at, ListedName { name, written }) in listed.iter().enumerate() {
        if let Some(column) = columns.iter().position(|it| it.name == *name) {
            lines.push(SeparatedLine {
                column,
                name: registry::given_name(name).unwrap_or(written).to_owned(),
                cgroup: cgroups.get(at).filter(|_| cgroups.len() > 1).cloned(),
            });
        }
    }
    for (column, quantity) in columns.iter().enumerate() {
        if lines.iter().all(|line| line.column != column) {
            lines.push(SeparatedLine {
                column,
                name: quantity.name.clone(),
                cgroup: None,
            });
        }
    }
    lines.sort_by_key(|line| {
        let column = &columns[line.column];
        column.kind == Kind::Metric && column.name != "duration_time"
    });
    SeparatedLayout {
        separator: separator.replace("\\t", "\t"),
        lines,
    }
}
