//! The nodes of an explanation, resolved for one machine.

use crate::{formula::Program, problem::Problem, registry::metrics::quantity::Quantity};

/// Every node that can be counted here. A parent stands before its children.
#[derive(Debug, Default)]
pub(crate) struct NodeTree {
    pub nodes: Vec<TreeNode>,
    /// What the nodes need, each once. They refer to these by index.
    pub quantities: Vec<Quantity>,
    /// Why a part of the tree is left out.
    pub missing: Vec<Problem>,
}

/// One thing that can limit a program.
#[derive(Debug)]
pub(crate) struct TreeNode {
    /// The name of its findings.
    pub name: String,
    pub label: String,
    pub parent: Option<usize>,
    pub measure: NodeMeasure,
    /// It passes if its share is above this, or if `condition` holds. With neither it only groups
    /// its children.
    pub threshold: Option<f64>,
    pub condition: Option<NodeCondition>,
    /// Its formula rests on assumed costs.
    pub is_estimate: bool,
    /// The sentence after the row's name, with `{share}` in it.
    pub summary: String,
    /// What follows that where `{detail}` is known.
    pub detail: Option<String>,
    pub advice: String,
    pub evidence: Vec<usize>,
    /// The quantity whose first event shows where it arises. Without one, time does.
    pub locator: Option<usize>,
    /// The starts of the names of the kernel's functions whose time is this node's.
    pub frames: Vec<String>,
}

/// Where a node's share comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum NodeMeasure {
    Time(TimePart),
    Quantity(ScaledQuantity),
}

/// A quantity of the tree, by its index, times a factor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ScaledQuantity {
    pub index: usize,
    pub factor: f64,
}

/// A formula over quantities, each of which may have been counted at another time.
#[derive(Debug)]
pub(crate) struct NodeCondition {
    pub program: Program,
    /// One for each of its names. One that cannot be counted here is taken as 0.
    pub inputs: Vec<Option<ScaledQuantity>>,
}

/// A part of a row's time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TimePart {
    User,
    Kernel,
    PageFaults,
    Switches,
    SystemCalls,
    RunQueue,
    Throttled,
    Steal,
    Io,
    Futex,
}

impl TimePart {
    /// The part that the node of this name shows.
    pub(super) fn named(name: &str) -> Option<Self> {
        Some(match name {
            "user" => Self::User,
            "kernel" => Self::Kernel,
            "page-faults" => Self::PageFaults,
            "context-switches" => Self::Switches,
            "system-calls" => Self::SystemCalls,
            "run-queue" => Self::RunQueue,
            "throttled" => Self::Throttled,
            "steal" => Self::Steal,
            "io-wait" => Self::Io,
            "futex-wait" => Self::Futex,
            _ => return None,
        })
    }
}

impl NodeTree {
    /// The children of a node, or with none the roots.
    pub fn children(&self, parent: Option<usize>) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.nodes.len()).filter(move |at| self.nodes[*at].parent == parent)
    }

    /// The roots, each followed by its children if it is unfolded, and so on.
    pub fn in_order(&self, is_unfolded: &dyn Fn(usize) -> bool) -> Vec<usize> {
        let (mut order, mut pending) = (Vec::new(), Vec::from_iter(self.children(None).rev()));
        while let Some(at) = pending.pop() {
            order.push(at);
            if is_unfolded(at) {
                pending.extend(self.children(Some(at)).rev());
            }
        }
        order
    }

    /// A node, its parent, and so on to its root.
    pub fn with_ancestors(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |at| self.nodes[*at].parent)
    }

    /// The metric that shows a node as a column. A part of time has its first evidence.
    pub fn column(&self, node: usize) -> Option<&Quantity> {
        let node = &self.nodes[node];
        match node.measure {
            NodeMeasure::Quantity(scaled) => Some(&self.quantities[scaled.index]),
            NodeMeasure::Time(_) => Some(&self.quantities[*node.evidence.first()?]),
        }
    }

    /// Whether a node needs the cores' counters.
    pub fn is_of_pipeline(&self, node: usize) -> bool {
        match self.nodes[node].measure {
            NodeMeasure::Quantity(scaled) => self.quantities[scaled.index].needs_core_counters(),
            NodeMeasure::Time(_) => false,
        }
    }
}

impl TreeNode {
    pub fn can_be_finding(&self) -> bool {
        self.threshold.is_some() || self.condition.is_some()
    }
}
