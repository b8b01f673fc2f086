//! Chooses what the next tick counts and samples, so that no counter has to be multiplexed.
//!
//! Only the children of nodes that pass are wanted. Where those do not all fit, they take turns,
//! and what has been counted least goes first.

use super::{explanation::Explanation, window::Window};
use crate::{
    machine::Machine,
    plan,
    registry::{NodeMeasure, NodeTree, TimePart},
    source::{Demand, ProfileDemand, SampleDetail},
};

/// The most findings of a row whose functions are looked for.
const MAX_LOCATED: usize = 3;

/// A quantity of the tree that is to be counted, or to have its first event sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Want {
    Counted(usize),
    Sampled(usize),
}

/// What some explanations need, the most urgent first.
#[derive(Clone, Debug, Default)]
pub(crate) struct Schedule {
    wants: Vec<Want>,
    wants_neighbours: bool,
}

impl Schedule {
    /// The schedule before anything is known: the roots, and what is counted in software.
    pub fn new(tree: &NodeTree) -> Self {
        let mut schedule = Self::default();
        for (at, node) in tree.nodes.iter().enumerate() {
            if let NodeMeasure::Time(_) = node.measure {
                node.evidence
                    .iter()
                    .for_each(|it| schedule.want(Want::Counted(*it)));
            } else if node.parent.is_none() {
                schedule.want_node(tree, at);
            }
        }
        schedule
    }

    /// Adds what one row needs. `is_unfolded` says of a node whether its children are shown anyway.
    pub fn add(
        &mut self,
        tree: &NodeTree,
        explanation: &Explanation,
        is_unfolded: &dyn Fn(usize) -> bool,
    ) {
        self.add_children(None, tree, explanation, is_unfolded);
        for finding in &explanation.findings {
            let node = &tree.nodes[finding.node];
            node.evidence
                .iter()
                .for_each(|it| self.want(Want::Counted(*it)));
            self.wants_neighbours |= node.measure == NodeMeasure::Time(TimePart::RunQueue);
        }
    }

    /// The largest branch comes first, down to its finding's functions.
    fn add_children(
        &mut self,
        parent: Option<usize>,
        tree: &NodeTree,
        explanation: &Explanation,
        is_unfolded: &dyn Fn(usize) -> bool,
    ) {
        let mut children = Vec::from_iter(tree.children(parent));
        children.iter().for_each(|at| self.want_node(tree, *at));
        let share = |at: &usize| explanation.shares[*at].number().unwrap_or(0.0);
        children.sort_by(|a, b| share(b).total_cmp(&share(a)));
        for at in children
            .into_iter()
            .filter(|at| explanation.passes[*at] || is_unfolded(*at))
        {
            self.add_children(Some(at), tree, explanation, is_unfolded);
            let is_located = explanation
                .findings
                .iter()
                .take(MAX_LOCATED)
                .any(|it| it.node == at);
            if let Some(locator) = tree.nodes[at].locator.filter(|_| is_located) {
                self.want(Want::Sampled(locator));
            }
        }
    }

    fn want_node(&mut self, tree: &NodeTree, at: usize) {
        let node = &tree.nodes[at];
        if let NodeMeasure::Quantity(scaled) = node.measure {
            self.want(Want::Counted(scaled.index));
        }
        for input in node.condition.iter().flat_map(|it| &it.inputs).flatten() {
            self.want(Want::Counted(input.index));
        }
    }

    fn want(&mut self, want: Want) {
        if !self.wants.contains(&want) {
            self.wants.push(want);
        }
    }

    fn seconds(want: Want, window: &Window) -> f64 {
        match want {
            Want::Counted(at) => window.counted_seconds(at),
            // Samples need more time than counts do.
            Want::Sampled(at) => window.sampled_seconds(at) / 2.0,
        }
    }

    /// Whether all that is wanted has had a turn.
    pub fn has_seen_all(&self, window: &Window) -> bool {
        self.wants.iter().all(|it| Self::seconds(*it, window) > 0.0)
    }

    /// Widens a demand by as much as fits beside it. `only` is the one process that matters, if any.
    pub fn add_to_demand(
        &self,
        demand: &mut Demand,
        only: Option<u32>,
        tree: &NodeTree,
        window: &Window,
        machine: &Machine,
    ) {
        let events = |want: Want| match want {
            Want::Counted(at) => tree.quantities[at].events(),
            Want::Sampled(at) => vec![tree.quantities[at].inputs[0].event.clone()],
        };
        let mut wants = self.wants.clone();
        wants.sort_by(|a, b| Self::seconds(*a, window).total_cmp(&Self::seconds(*b, window)));
        let (mut chosen, mut sets, mut samplers) = (Vec::new(), demand.event_sets.clone(), 0);
        let mut has_hardware = false;
        for want in wants {
            let (Want::Counted(at) | Want::Sampled(at)) = want;
            if tree.quantities[at].needs_core_counters() {
                // A sampled event takes a second counter.
                let taken = samplers + u32::from(matches!(want, Want::Sampled(_)));
                sets.push(events(want));
                let counters = plan::counter_use(machine, &sets, taken);
                // The first gets its turn even if it has to be multiplexed.
                if has_hardware && counters.is_some_and(|it| it.used > it.available) {
                    sets.pop();
                    continue;
                }
                (samplers, has_hardware) = (taken, true);
            }
            chosen.push(want);
        }
        // The same choice makes the same demand, for which nothing is opened anew.
        chosen.sort_unstable();
        let mut sampled = Vec::new();
        for want in chosen {
            if let Want::Sampled(_) = want {
                sampled.push(events(want)[0].key.clone());
            }
            demand.event_sets.push(events(want));
        }
        demand.sampled = Some(sampled);
        demand.profile = Some(ProfileDemand {
            only,
            detail: SampleDetail::Callers,
            are_kernel_names_optional: true,
        });
        demand.neighbours = self.wants_neighbours;
        (demand.tasks, demand.cgroups, demand.system) = (true, true, true);
    }
}
