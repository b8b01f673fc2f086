//! The figures of each CPU, core, socket, node or thread in a run.

use crate::{
    machine::Machine,
    model::{By, Grouping, Identity, Part, PartRun, Row, Table},
    registry::Quantity,
    source::Tick,
};

/// A part for each row of a tick, in the order of their numbers.
pub(super) fn of_tick(
    tick: &Tick,
    grouping: &Grouping,
    machine: &Machine,
    columns: &[Quantity],
    cgroup: Option<&String>,
) -> Vec<PartRun> {
    let table = Table::roll_up(tick, grouping, machine);
    let mut rows = Vec::from_iter(&table.rows);
    rows.sort_by(|a, b| a.key.cmp(&b.key));
    let is_on_throughout = grouping.by != By::Thread && cgroup.is_none_or(String::is_empty);
    let parts = rows.into_iter().map(|row| PartRun {
        part: Part {
            by: grouping.by,
            name: name(row),
            cgroup: cgroup.cloned(),
            cpus: row.cpus,
        },
        enabled_seconds: match is_on_throughout {
            true => tick.seconds * f64::from(row.cpus),
            false => row.busy_seconds.number().unwrap_or(0.0),
        },
        values: columns
            .iter()
            .map(|it| table.column(it).count(row))
            .collect(),
    });
    parts.collect()
}

/// perf's name for a row. pmtop does not tell a socket's dies apart.
fn name(row: &Row) -> String {
    match &row.identity {
        Identity::Cpu(cpu) => format!("CPU{}", cpu.id),
        Identity::Core { socket, core } => format!("S{socket}-D0-C{core}"),
        Identity::Socket(socket) => format!("S{socket}"),
        Identity::Node(node) => format!("N{node}"),
        Identity::Thread(thread) => format!("{}-{}", thread.name, thread.tid),
        other => other.name().into(),
    }
}
