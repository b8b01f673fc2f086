//! Holds a row's evidence against the tree, and words what stands out.

use super::{evidence::RowEvidence, samples::Whereabouts, window::Window};
use crate::{
    machine::Machine,
    model::{By, Identity, cgroup},
    registry::{NodeMeasure, NodeTree, TimePart},
    value::{Absence, Note, Value},
};

/// How well a row uses a CPU matters only if it has this share of one.
const MIN_BUSY_FOR_PIPELINE: f64 = 0.1;
/// A shorter window proves nothing.
const MIN_SECONDS: f64 = 0.02;

/// What is explained.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ExplainedRow {
    pub by: By,
    pub identity: Identity,
    /// What sentences call it.
    pub name: String,
}

/// What limits one row.
#[derive(Clone, Debug)]
pub(crate) struct Explanation {
    pub row: ExplainedRow,
    /// Each node's share, and whether it and all above it pass their thresholds.
    pub shares: Vec<Value>,
    pub passes: Vec<bool>,
    /// The largest first.
    pub findings: Vec<RowFinding>,
    pub verdict: Conclusion,
    /// The first finding's sentence, or one that says why there is none.
    pub summary: String,
    pub hottest: Whereabouts,
    /// Its share of time on CPUs, and how many threads' whole time its shares are of.
    pub on_cpu: Value,
    pub threads: f64,
    /// It runs enough for the pipeline to matter.
    pub is_busy: bool,
}

/// How an explanation has turned out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Conclusion {
    Found,
    NothingStandsOut,
    TooLittleSeen,
}

/// A node that passes its threshold, as do those above it and none below.
#[derive(Clone, Debug)]
pub(crate) struct RowFinding {
    pub node: usize,
    pub share: Value,
    pub summary: String,
    /// Values of the tree's quantities, by their indices.
    pub evidence: Vec<(usize, Value)>,
    pub whereabouts: Whereabouts,
}

/// A share in whole percent.
pub(crate) fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share.max(0.0))
}

/// `a`, `a and b`, or `a, b and c`. None for no item.
fn listed(items: &[String]) -> Option<String> {
    Some(match items.split_last()? {
        (only, []) => only.clone(),
        (last, others) => format!("{} and {last}", others.join(", ")),
    })
}

impl ExplainedRow {
    pub fn new(by: By, identity: Identity) -> Self {
        let name = match (identity.task(), identity.process_count()) {
            (Some((process, tid)), _) if tid != process.pid => {
                format!("thread {tid} of {}", process.label())
            }
            (Some((process, pid)), _) => format!("{} {pid}", process.label()),
            (None, Some(processes @ 2..)) => format!("{} ({processes} processes)", identity.name()),
            (None, _) => (identity.special_label().unwrap_or_else(|| identity.name())).into_owned(),
        };
        Self { by, identity, name }
    }
}

impl Conclusion {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Found => "found",
            Self::NothingStandsOut => "nothing-stands-out",
            Self::TooLittleSeen => "too-little-seen",
        }
    }
}

/// What the values of an explanation come from.
struct Judge<'a> {
    evidence: &'a RowEvidence,
    window: &'a Window,
    tree: &'a NodeTree,
    machine: &'a Machine,
}

impl Explanation {
    pub fn new(
        row: ExplainedRow,
        evidence: &RowEvidence,
        window: &Window,
        tree: &NodeTree,
        machine: &Machine,
    ) -> Self {
        let judge = Judge {
            evidence,
            window,
            tree,
            machine,
        };
        let (busy, whole) = (
            evidence.time.busy_seconds(),
            evidence.time.whole_seconds(window),
        );
        let mut explanation = Self {
            row,
            shares: (0..tree.nodes.len()).map(|at| judge.share(at)).collect(),
            passes: Vec::new(),
            findings: Vec::new(),
            verdict: Conclusion::Found,
            summary: String::new(),
            hottest: evidence.samples.hottest(),
            on_cpu: busy.map(|it| it / whole),
            threads: whole / window.seconds,
            is_busy: busy.number() >= Some(MIN_BUSY_FOR_PIPELINE * window.seconds),
        };
        for (at, node) in tree.nodes.iter().enumerate() {
            let matters =
                window.seconds >= MIN_SECONDS && (explanation.is_busy || !tree.is_of_pipeline(at));
            let is_reached = matters && node.parent.is_none_or(|it| explanation.passes[it]);
            explanation
                .passes
                .push(is_reached && judge.passes(at, explanation.shares[at]));
        }
        let is_candidate = |at: usize| explanation.passes[at] && tree.nodes[at].can_be_finding();
        let mut findings = Vec::new();
        for at in (0..tree.nodes.len()).filter(|at| is_candidate(*at)) {
            if !tree.children(Some(at)).any(is_candidate) {
                findings.push(judge.finding(at, &explanation));
            }
        }
        findings.sort_by(|a, b| b.size().total_cmp(&a.size()));
        explanation.findings = findings;
        (explanation.verdict, explanation.summary) = match explanation.findings.first() {
            Some(first) => (Conclusion::Found, first.summary.clone()),
            None => judge.why_none(&explanation),
        };
        explanation
    }

    /// The share of the node that shows a part of time.
    pub fn share_of(&self, part: TimePart, tree: &NodeTree) -> Option<Value> {
        let at = tree
            .nodes
            .iter()
            .position(|it| it.measure == NodeMeasure::Time(part))?;
        Some(self.shares[at])
    }
}

impl RowFinding {
    /// Its share from 0 to 1. Some of the vendors' estimates can pass 1.
    pub fn size(&self) -> f64 {
        self.share.number().unwrap_or(0.0).clamp(0.0, 1.0)
    }
}

impl Judge<'_> {
    fn value(&self, quantity: usize) -> Value {
        self.evidence
            .value(quantity, self.tree, self.window, self.machine)
    }

    fn share(&self, at: usize) -> Value {
        let node = &self.tree.nodes[at];
        let share = match node.measure {
            NodeMeasure::Time(part) => {
                (self.evidence.time).share(part, self.window, &self.evidence.samples, self.tree)
            }
            NodeMeasure::Quantity(scaled) => self.value(scaled.index).map(|it| it * scaled.factor),
        };
        if node.is_estimate {
            share.noted(Note::Estimated)
        } else {
            share
        }
    }

    fn passes(&self, at: usize, share: Value) -> bool {
        let node = &self.tree.nodes[at];
        let Some(number) = share.number().filter(|_| !share.has(Note::Suspect)) else {
            return false;
        };
        let holds = node.condition.as_ref().is_some_and(|condition| {
            let input = |at: usize| match condition.inputs[at] {
                Some(scaled) => self.value(scaled.index).map(|it| it * scaled.factor),
                None => Value::ZERO,
            };
            condition
                .program
                .evaluate(&input)
                .number()
                .is_some_and(|it| it != 0.0)
        });
        holds || node.threshold.is_some_and(|it| number > it) || !node.can_be_finding()
    }

    fn finding(&self, at: usize, explanation: &Explanation) -> RowFinding {
        let (node, share) = (&self.tree.nodes[at], explanation.shares[at]);
        let mut figure = percent(share.number().unwrap_or(0.0).min(1.0));
        if share.has(Note::Partial) {
            figure.insert_str(0, "at least ");
        } else if share.has(Note::Estimated) {
            figure.insert_str(0, "about ");
        }
        let mut summary = format!(
            "{} {}",
            explanation.row.name,
            node.summary.replace("{share}", &figure)
        );
        if let (Some(wording), Some(detail)) = (&node.detail, self.detail(node.measure)) {
            summary += &wording.replace("{detail}", &detail);
        }
        if !summary.ends_with('.') {
            summary.push('.');
        }
        let mut quantities = Vec::new();
        for above in self.tree.with_ancestors(at) {
            if let NodeMeasure::Quantity(scaled) = self.tree.nodes[above].measure {
                quantities.push(scaled.index);
            }
        }
        quantities.extend(&node.evidence);
        let evidence = quantities.into_iter().map(|it| (it, self.value(it)));
        RowFinding {
            node: at,
            share,
            summary,
            evidence: evidence
                .filter(|(_, value)| value.number().is_some())
                .collect(),
            whereabouts: self.evidence.samples.whereabouts(self.tree, at),
        }
    }

    /// The neighbours, the limit or the system calls behind a finding.
    fn detail(&self, measure: NodeMeasure) -> Option<String> {
        let RowEvidence {
            neighbours,
            limit,
            samples,
            time,
            ..
        } = self.evidence;
        match measure {
            // Several threads can wait for one neighbour.
            NodeMeasure::Time(TimePart::RunQueue) => {
                listed(&neighbours.largest(time.queued_seconds().min(self.window.seconds) / 2.0))
            }
            NodeMeasure::Time(TimePart::Throttled) => {
                let (name, cpus) = limit
                    .as_ref()
                    .map(|it| (cgroup::readable(&it.cgroup), it.limit))?;
                Some(match cpus {
                    Some(cpus) => format!("{name}'s limit of {}", cgroup::cpu_limit(cpus)),
                    None => format!("{name}'s limit"),
                })
            }
            NodeMeasure::Time(TimePart::SystemCalls) => {
                let calls = samples
                    .commonest_calls()
                    .into_iter()
                    .take(3)
                    .filter(|(_, share)| *share >= 0.1);
                listed(&Vec::from_iter(
                    calls.map(|(name, share)| format!("{name} ({})", percent(share))),
                ))
            }
            NodeMeasure::Time(_) | NodeMeasure::Quantity(_) => None,
        }
    }

    fn why_none(&self, explanation: &Explanation) -> (Conclusion, String) {
        let name = &explanation.row.name;
        let unseen = |sentence: String| (Conclusion::TooLittleSeen, sentence);
        let Some(on_cpu) = explanation.on_cpu.number() else {
            return unseen(format!("The time that {name} ran could not be counted."));
        };
        // A start or a core dump can be all the sleep of so short a time.
        let least = if explanation.is_busy { 1.0 } else { 5.0 } * MIN_SECONDS;
        if self.window.seconds < least {
            return unseen(format!("{name} was watched too briefly to be explained."));
        }
        let is_lacking = |part| {
            explanation
                .share_of(part, self.tree)
                .is_some_and(|it| it.number().is_none())
        };
        let waits = [TimePart::RunQueue, TimePart::Io, TimePart::Futex];
        let on_cpu_figure = percent(on_cpu);
        if explanation.is_busy && is_lacking(TimePart::Kernel) {
            return unseen(format!(
                "{name} is on a CPU {on_cpu_figure} of its time, but its time in the kernel was not counted."
            ));
        }
        let may_wait = on_cpu < 0.8 || self.evidence.time.has_sibling_threads;
        if may_wait && waits.into_iter().any(is_lacking) {
            return unseen(format!(
                "{name} is on a CPU {on_cpu_figure} of its time, and not all its waits could be seen."
            ));
        }
        let stalls = self
            .tree
            .children(None)
            .filter(|at| self.tree.is_of_pipeline(*at));
        let stalls = Vec::from_iter(stalls.map(|at| explanation.shares[at]));
        let is_in_doubt =
            |it: &Value| it.has(Note::Suspect) || it.absence() == Some(Absence::NotCounted);
        if explanation.is_busy
            && stalls.iter().any(|it| it.number().is_some())
            && stalls.iter().any(is_in_doubt)
        {
            return unseen(format!(
                "{name} is on a CPU {on_cpu_figure} of its time, and not all its stalls have a sure count."
            ));
        }
        let sentence = if !explanation.is_busy {
            format!(
                "Nothing stands out: {name} mostly sleeps, and is on a CPU {on_cpu_figure} of its time."
            )
        } else if (0..self.tree.nodes.len())
            .any(|at| self.tree.is_of_pipeline(at) && explanation.shares[at].number().is_some())
        {
            format!(
                "Nothing stands out: {name} is on a CPU {on_cpu_figure} of its time, and no stall passes its threshold."
            )
        } else {
            format!(
                "Nothing holds {name} back: it is on a CPU {on_cpu_figure} of its time. How well it uses that could not be seen."
            )
        };
        (Conclusion::NothingStandsOut, sentence)
    }
}
