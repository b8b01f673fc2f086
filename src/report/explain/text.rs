//! An explanation for people.

use std::io::{self, Write};

use anstyle::Style;

use super::{
    phrases,
    report::{ExplainReport, Explained},
};
use crate::{
    explain::{Explanation, MachineExplanation, RowFinding, percent},
    model::Align,
    registry::{NodeMeasure, NodeTree, TimePart},
    report::{
        marks::{self, LegendLength, MarkLegend},
        number,
        text::{Grid, GridCell, GridColumn, TextOutput, wrap},
    },
    value::Value,
};

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
/// The width of the headings at the left, and of a bar of 100%.
const HEADING_WIDTH: usize = 10;
const BAR_WIDTH: f64 = 20.0;
/// Lines are broken at this width where the output is no terminal.
const USUAL_WIDTH: usize = 120;
/// How many of a machine's rows are listed with their functions.
const MAX_BUSIEST: usize = 3;

/// The lines so far.
struct ExplanationText<'a> {
    tree: &'a NodeTree,
    grid: Grid,
    width: usize,
    legend: MarkLegend,
}

pub(crate) fn write(
    out: &mut impl Write,
    report: &ExplainReport<'_>,
    output: TextOutput,
) -> io::Result<()> {
    let mut text = ExplanationText {
        tree: report.tree,
        grid: Grid::new([
            GridColumn::new(0, Align::Left).fixed(HEADING_WIDTH),
            GridColumn::new(0, Align::Left),
            GridColumn::new(2, Align::Right),
            GridColumn::new(0, Align::Left).fixed(1),
            GridColumn::new(1, Align::Left),
        ]),
        width: output.width.unwrap_or(USUAL_WIDTH).max(2 * HEADING_WIDTH),
        legend: MarkLegend::default(),
    };
    match &report.explained {
        Explained::Row(row) => text.add_row(row),
        Explained::Machine(machine) => text.add_machine(machine, report),
    }
    text.grid.blank();
    for unseen in report.window.unseen(report.tree) {
        text.add_part("not seen", &unseen);
    }
    let mut footer = vec![format!("{:.1} s", report.window.seconds)];
    footer.extend(text.legend.marks(LegendLength::Brief, |it| {
        format!("counted {it}% of the time")
    }));
    text.add_part("watched", &footer.join(" · "));
    text.grid.write(
        out,
        TextOutput {
            width: None,
            ..output
        },
    )
}

impl ExplanationText<'_> {
    fn add_row(&mut self, row: &Explanation) {
        self.add_sentence(&row.summary);
        self.grid.blank();
        self.add_time(row);
        if row.is_busy {
            self.add_nodes(row, true);
        }
        self.add_nodes(row, false);
        match row.findings.split_first() {
            Some((first, others)) => {
                self.add_parts(first);
                for finding in others {
                    self.grid.blank();
                    self.add_sentence(&finding.summary);
                    self.add_parts(finding);
                }
            }
            None => self.add_part(
                "where",
                &phrases::functions(&row.hottest).unwrap_or_default(),
            ),
        }
    }

    fn add_machine(&mut self, machine: &MachineExplanation, report: &ExplainReport<'_>) {
        let mut facts = vec![
            report.machine.hostname.clone(),
            format!("{} CPUs", report.machine.cpus.len()),
        ];
        if let Some(system) = &report.window.system {
            facts.extend(system.load.map(|load| format!("load {load:.2}")));
            facts.extend(
                system
                    .memory
                    .map(|it| format!("memory {}", number::usage(it))),
            );
            facts.extend(system.swap.map(|it| format!("swap {}", number::usage(it))));
            facts.extend(system.pressure.map(|it| {
                format!(
                    "pressure cpu {:.0}% io {:.0}% mem {:.0}%",
                    it.cpu, it.io, it.memory
                )
            }));
        }
        self.grid.text(0, GridCell::plain(facts.join(" · ")));
        if machine.findings.is_empty() {
            self.grid.blank();
            self.add_sentence(report.explained.verdict().1);
        }
        for (row, finding) in &machine.findings {
            self.grid.blank();
            self.add_sentence(&finding.summary);
            self.add_time(&machine.rows[*row]);
            self.add_parts(finding);
        }
        let cpus = |row: &Explanation| row.on_cpu.number().unwrap_or(0.0) * row.threads;
        let mut busiest = Vec::from_iter(report.explained.rows().iter().filter(|it| it.is_busy));
        busiest.sort_by(|a, b| cpus(b).total_cmp(&cpus(a)));
        for (rank, row) in busiest.into_iter().take(MAX_BUSIEST).enumerate() {
            if rank == 0 {
                self.grid.blank();
            }
            let mut line = format!("{}, {} of a CPU", row.row.name, percent(cpus(row)));
            line.extend(phrases::functions(&row.hottest).map(|it| format!(": {it}")));
            self.add_part(if rank == 0 { "busiest" } else { "" }, &line);
        }
    }

    fn add_sentence(&mut self, sentence: &str) {
        for line in wrap(sentence, self.width) {
            self.grid.text(0, GridCell::styled(line, BOLD));
        }
    }

    fn add_part(&mut self, mut heading: &str, text: &str) {
        for line in wrap(text, self.width - HEADING_WIDTH)
            .into_iter()
            .filter(|it| !it.is_empty())
        {
            let line = format!("{:HEADING_WIDTH$}{line}", std::mem::take(&mut heading));
            self.grid.text(0, GridCell::plain(line));
        }
    }

    fn add_parts(&mut self, finding: &RowFinding) {
        finding
            .evidence
            .iter()
            .for_each(|(_, value)| self.legend.add(*value));
        for (heading, text) in phrases::parts(finding, self.tree) {
            self.add_part(heading, &text);
        }
    }

    fn marked(&mut self, share: Value) -> String {
        self.legend.add(share);
        let mut text = phrases::share(share);
        text.extend(marks::mark(share));
        text
    }

    /// The time on CPUs, and each wait. Rare ones are left out unless they occur.
    fn add_time(&mut self, row: &Explanation) {
        let mut on_cpu = format!("on CPU {}", self.marked(row.on_cpu));
        if let Some(kernel) = row.share_of(TimePart::Kernel, self.tree) {
            on_cpu += &format!(" (kernel {})", self.marked(kernel));
        }
        let mut parts = vec![on_cpu];
        for (node, share) in self.tree.nodes.iter().zip(&row.shares) {
            let is_shown = match node.measure {
                NodeMeasure::Time(TimePart::RunQueue | TimePart::Io | TimePart::Futex) => true,
                NodeMeasure::Time(TimePart::Throttled | TimePart::Steal) => {
                    share.number() >= Some(0.005)
                }
                NodeMeasure::Time(_) | NodeMeasure::Quantity(_) => false,
            };
            if is_shown {
                parts.push(format!("{} {}", node.label, self.marked(*share)));
            }
        }
        if row.threads >= 1.05 {
            parts.push(format!("of {:.1} active threads", row.threads));
        }
        self.add_part("time", &parts.join(" · "));
    }

    /// The nodes that were reached: those of the pipeline, or the user's that need no PMU.
    fn add_nodes(&mut self, row: &Explanation, of_pipeline: bool) {
        let tree = self.tree;
        let mut heading = if of_pipeline { "pipeline" } else { "nodes" };
        for at in tree.in_order(&|at| row.passes[at]) {
            let node = &tree.nodes[at];
            if matches!(node.measure, NodeMeasure::Time(_))
                || tree.is_of_pipeline(at) != of_pipeline
            {
                continue;
            }
            let share = row.shares[at];
            self.legend.add(share);
            let indent = "  ".repeat(tree.with_ancestors(at).count() - 1);
            let mut bar = "█".repeat(
                (share.number().unwrap_or(0.0).clamp(0.0, 1.0) * BAR_WIDTH).round() as usize,
            );
            let is_finding = row.findings.iter().any(|it| it.node == at);
            if is_finding {
                bar += " ◀";
            }
            self.grid.row([
                GridCell::plain(std::mem::take(&mut heading)),
                GridCell::styled(
                    format!("{indent}{}", node.label),
                    if is_finding { BOLD } else { Style::new() },
                ),
                GridCell::plain(phrases::share(share)),
                GridCell::styled(String::from_iter(marks::mark(share)), DIM),
                GridCell::plain(bar),
            ]);
        }
    }
}
