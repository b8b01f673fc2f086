//! A whole machine's few largest problems, and whose they are.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{
    evidence::RowEvidence,
    explanation::{ExplainedRow, Explanation, RowFinding},
    window::Window,
};
use crate::{
    machine::Machine,
    model::{By, Identity, RowKey, SpecialRow},
    registry::{NodeMeasure, NodeTree, TimePart},
    source::{Process, StackSamples, TaskCounts, Tick},
};

/// Past this many processes, those that have done least are kept only in their labels' sums.
const MAX_PROCESSES: usize = 2048;
/// A row is explained only if it was active for this share of the time.
const MIN_ACTIVE: f64 = 0.1;
/// With more active processes than this, a label is one row.
const MAX_PROCESSES_OF_LABEL: usize = 3;
const MAX_ROWS: usize = 32;
const MAX_FINDINGS: usize = 6;
const MAX_FINDINGS_OF_ROW: usize = 2;

/// The evidence of each process of a machine.
#[derive(Debug, Default)]
pub(crate) struct MachineEvidence {
    processes: FxHashMap<RowKey, (Arc<Process>, RowEvidence)>,
    /// The sums of the processes that were dropped, with their number.
    dropped: FxHashMap<Arc<str>, (usize, RowEvidence)>,
}

/// The explanations of a machine's busiest rows.
#[derive(Debug)]
pub(crate) struct MachineExplanation {
    /// The machine as a whole, and then its rows, the most active first.
    pub rows: Vec<Explanation>,
    /// Those that cost most time, each with its row's index, in the order of their shares.
    pub findings: Vec<(usize, RowFinding)>,
}

impl MachineEvidence {
    /// `own_pid` is pmtop's, which is no problem of the machine's.
    pub fn add(&mut self, tick: &Tick, tree: &NodeTree, machine: &Machine, own_pid: Option<u32>) {
        let mut parts =
            FxHashMap::<RowKey, (&Arc<Process>, Vec<TaskCounts>, Vec<StackSamples>)>::default();
        let key = |process: &Process| RowKey::Process(process.into());
        for task in &tick.tasks {
            if let Some(process) = task.owner.process().filter(|it| Some(it.pid) != own_pid) {
                let part = parts
                    .entry(key(process))
                    .or_insert((process, Vec::new(), Vec::new()));
                part.1.push(task.clone());
            }
        }
        for samples in tick.profile.iter().flat_map(|it| &it.stacks) {
            if let Some(part) = samples
                .owner
                .process()
                .and_then(|it| parts.get_mut(&key(it)))
            {
                part.2.push(samples.clone());
            }
        }
        for (key, (process, tasks, stacks)) in parts {
            let evidence = RowEvidence::of(&tick.with_only(tasks, stacks), tick, tree, machine);
            let known = self
                .processes
                .entry(key)
                .or_insert((process.clone(), RowEvidence::default()));
            known.0 = process.clone();
            known.1.add(&evidence);
        }
        if self.processes.len() > MAX_PROCESSES {
            self.drop_least_active();
        }
    }

    fn drop_least_active(&mut self) {
        let mut all = Vec::from_iter(self.processes.drain());
        all.sort_by(|(_, a), (_, b)| {
            b.1.time
                .working_seconds()
                .total_cmp(&a.1.time.working_seconds())
        });
        for (_, (process, evidence)) in all.split_off(MAX_PROCESSES / 2) {
            if self.dropped.len() < MAX_PROCESSES || self.dropped.contains_key(process.label()) {
                let (number, sums) = self.dropped.entry(process.label().clone()).or_default();
                *number += 1;
                sums.add(&evidence);
            }
        }
        self.processes.extend(all);
    }

    /// The rows that were active enough to be explained.
    fn rows(&self, window: &Window) -> Vec<(ExplainedRow, RowEvidence)> {
        let is_active =
            |it: &RowEvidence| it.time.active_seconds(window) >= MIN_ACTIVE * window.seconds;
        let mut by_label = FxHashMap::<&Arc<str>, Vec<&(Arc<Process>, RowEvidence)>>::default();
        for entry in self.processes.values() {
            by_label.entry(entry.0.label()).or_default().push(entry);
        }
        for label in self.dropped.keys() {
            by_label.entry(label).or_default();
        }
        let mut rows = Vec::new();
        for (label, processes) in by_label {
            let active = Vec::from_iter(processes.iter().filter(|it| is_active(&it.1)));
            if (1..=MAX_PROCESSES_OF_LABEL).contains(&active.len()) {
                for (process, evidence) in active {
                    let row = ExplainedRow::new(By::Process, Identity::Process(process.clone()));
                    rows.push((row, evidence.clone()));
                }
                continue;
            }
            let (dropped, mut sums) = self.dropped.get(label).cloned().unwrap_or_default();
            processes.iter().for_each(|it| sums.add(&it.1));
            sums.neighbours.take_as_own(label);
            let identity = Identity::Name {
                name: label.clone(),
                user: None,
                processes: dropped + processes.len(),
            };
            if is_active(&sums) {
                rows.push((ExplainedRow::new(By::Label, identity), sums));
            }
        }
        rows.sort_by(|a, b| {
            let [first, second] = [a, b].map(|it| it.1.time.active_seconds(window));
            second.total_cmp(&first).then(a.0.name.cmp(&b.0.name))
        });
        rows.truncate(MAX_ROWS);
        rows
    }

    pub fn explain(
        &self,
        window: &Window,
        tree: &NodeTree,
        machine: &Machine,
    ) -> MachineExplanation {
        let mut total = RowEvidence::default();
        let all = self
            .processes
            .values()
            .map(|it| &it.1)
            .chain(self.dropped.values().map(|it| &it.1));
        all.for_each(|it| total.time.add(&it.time));
        let whole = ExplainedRow {
            name: "The machine".to_owned(),
            ..ExplainedRow::new(By::Process, Identity::Special(SpecialRow::Total))
        };
        let (mut rows, mut findings) = (Vec::new(), Vec::new());
        for (row, evidence) in [(whole, total)].into_iter().chain(self.rows(window)) {
            let mut explanation = Explanation::new(row, &evidence, window, tree, machine);
            // Steal is the machine's problem, and all else is some row's.
            let is_steal =
                |it: &RowFinding| tree.nodes[it.node].measure == NodeMeasure::Time(TimePart::Steal);
            explanation
                .findings
                .retain(|it| is_steal(it) == rows.is_empty());
            if explanation
                .row
                .identity
                .process()
                .is_some_and(|it| it.is_kernel_thread())
            {
                explanation.findings.clear();
            }
            let busy = evidence.time.busy_seconds().number().unwrap_or(0.0);
            for finding in explanation.findings.iter().take(MAX_FINDINGS_OF_ROW) {
                let of = if tree.is_of_pipeline(finding.node) {
                    busy
                } else {
                    evidence.time.whole_seconds(window)
                };
                findings.push((finding.size() * of, rows.len(), finding.clone()));
            }
            rows.push(explanation);
        }
        findings.sort_by(|a, b| b.0.total_cmp(&a.0));
        findings.truncate(MAX_FINDINGS);
        findings.sort_by(|a, b| b.2.size().total_cmp(&a.2.size()));
        let findings = findings
            .into_iter()
            .map(|(_, row, finding)| (row, finding))
            .collect();
        MachineExplanation { rows, findings }
    }
}
