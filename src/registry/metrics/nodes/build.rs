//! Resolves the definitions of nodes, and grafts a vendor's deeper levels onto them.

use rustc_hash::FxHashMap;

use super::{
    built_in::{built_in_name, built_in_nodes},
    definition::NodeDefinition,
    tree::{NodeCondition, NodeMeasure, NodeTree, ScaledQuantity, TimePart, TreeNode},
};
use crate::{
    formula::{self, Expr, Program},
    problem::Problem,
    registry::{
        events::{
            event::Availability,
            modifiers::Modifiers,
            table::{TableMetric, TableNode},
        },
        metrics::{compile, facts::MachineFacts, namespace::Namespace, unit::Unit},
    },
};

/// Intel's tree has six levels.
const MAX_VENDOR_LEVELS: usize = 8;
const USUAL_SUMMARY: &str = "has {label} at {share}";

struct TreeBuilder<'a> {
    names: &'a Namespace,
    availability: &'a dyn Availability,
    definitions: Vec<NodeDefinition>,
    tree: NodeTree,
    /// The nodes so far, by their names, and by those in the form of `built_in_name`.
    by_name: FxHashMap<String, usize>,
}

pub(in crate::registry::metrics) fn tree(
    names: &Namespace,
    availability: &dyn Availability,
) -> NodeTree {
    let mut definitions = built_in_nodes().to_vec();
    for own in &names.nodes {
        match definitions.iter_mut().find(|it| it.name == own.name) {
            Some(known) => *known = own.clone().or(known),
            None => definitions.push(own.clone()),
        }
    }
    let mut builder = TreeBuilder {
        names,
        availability,
        definitions: definitions.clone(),
        tree: NodeTree::default(),
        by_name: FxHashMap::default(),
    };
    let (built_in, own) = definitions.split_at(built_in_nodes().len());
    for definition in built_in {
        // One reason stands for all that a machine without top-down lacks.
        if let Err(problem) = builder.add(definition)
            && definition.name == "retiring"
        {
            builder.tree.missing.push(problem);
        }
    }
    if builder.by_name.contains_key("retiring") {
        builder.add_vendors();
    }
    for definition in own {
        if let Err(problem) = builder.add(definition) {
            builder.tree.missing.push(Problem::ColumnsLeftOut {
                columns: vec![definition.name.clone()],
                problem: Box::new(problem),
            });
        }
    }
    builder.tree
}

impl TreeBuilder<'_> {
    /// Adds a node, unless its parent is left out or it replaces one that is not.
    fn add(&mut self, definition: &NodeDefinition) -> Result<(), Problem> {
        let mut definition = definition.clone();
        let mut name = definition.name.clone();
        if let Some(replaced) = definition.replaces.clone() {
            if self.has_root_of(&replaced) {
                return Ok(());
            }
            let replaced = self.definitions.iter().find(|it| it.name == replaced);
            if let Some(replaced) = replaced {
                name.clone_from(&replaced.name);
                definition.advice = definition.advice.or(replaced.advice.clone());
                definition.locate = definition.locate.or(replaced.locate.clone());
            }
        }
        let parent = match &definition.parent {
            Some(parent) => match self.find(parent) {
                Some(parent) => Some(parent),
                None => return Ok(()),
            },
            None => None,
        };
        let measure = match (&definition.formula, TimePart::named(&definition.name)) {
            (None, Some(part)) => NodeMeasure::Time(part),
            (formula, _) => {
                NodeMeasure::Quantity(self.share(formula.as_ref().unwrap_or(&definition.name))?)
            }
        };
        let label = match (definition.label, measure) {
            (Some(label), _) => label,
            (None, NodeMeasure::Quantity(it)) if definition.formula.is_none() => {
                self.tree.quantities[it.index].label.clone()
            }
            (None, _) => name.clone(),
        };
        let condition = (definition.when.as_ref()).and_then(|text| self.condition(text));
        let evidence = definition.evidence.iter().flatten();
        let node = TreeNode {
            name,
            parent,
            measure,
            threshold: definition.threshold,
            condition,
            is_estimate: definition.estimate.unwrap_or(false),
            summary: (definition.summary.as_deref().unwrap_or(USUAL_SUMMARY))
                .replace("{label}", &label),
            label,
            detail: definition.detail,
            advice: definition.advice.unwrap_or_else(|| self.advice_of(parent)),
            evidence: evidence.filter_map(|it| self.quantity(it).ok()).collect(),
            locator: self.locator(&definition.locate.unwrap_or_default()),
            frames: definition.frames.unwrap_or_default(),
        };
        self.push(&definition.name, node);
        Ok(())
    }

    fn push(&mut self, name: &str, node: TreeNode) {
        let at = self.tree.nodes.len();
        self.by_name.insert(name.to_owned(), at);
        self.by_name.entry(built_in_name(name)).or_insert(at);
        self.tree.nodes.push(node);
    }

    /// The node with this name, or the one that a vendor's name stands for. Intel's `Page_Faults` is
    /// no part of time.
    fn find(&self, name: &str) -> Option<usize> {
        let alike = self.by_name.get(&built_in_name(name));
        let alike =
            alike.filter(|at| matches!(self.tree.nodes[**at].measure, NodeMeasure::Quantity(_)));
        self.by_name.get(name).or(alike).copied()
    }

    /// Whether the tree has the root above a node.
    fn has_root_of(&self, name: &str) -> bool {
        let definition = self.definitions.iter().find(|it| it.name == name);
        match definition.and_then(|it| it.parent.as_ref()) {
            Some(parent) => self.has_root_of(parent),
            None => self.find(name).is_some(),
        }
    }

    fn advice_of(&self, node: Option<usize>) -> String {
        node.map_or_else(String::new, |at| self.tree.nodes[at].advice.clone())
    }

    /// The index of a name's or a formula's quantity, if that can be counted.
    fn quantity(&mut self, text: &str) -> Result<usize, Problem> {
        if let Some(known) = self.tree.quantities.iter().position(|it| it.name == text) {
            return Ok(known);
        }
        let quantity = compile::column_suggesting(self.names, text, false)
            .map_err(|why| Problem::BadDefinition(why.to_string()))?;
        if let Some((_, problem)) = quantity.first_unavailable(self.availability) {
            return Err(problem);
        }
        if quantity.inputs.iter().any(|it| it.event.is_gauge()) {
            return Err(Problem::BadDefinition(format!(
                "{text} has a size in it, which cannot be summed over time"
            )));
        }
        self.tree.quantities.push(quantity);
        Ok(self.tree.quantities.len() - 1)
    }

    /// A quantity as a share from 0 to 1.
    fn share(&mut self, text: &str) -> Result<ScaledQuantity, Problem> {
        let index = self.quantity(text)?;
        let is_percent = self.tree.quantities[index].unit == Unit::Percent;
        let factor = if is_percent { 0.01 } else { 1.0 };
        Ok(ScaledQuantity { index, factor })
    }

    fn locator(&mut self, candidates: &[String]) -> Option<usize> {
        candidates.iter().find_map(|name| {
            let index = self.quantity(name).ok()?;
            let first = self.tree.quantities[index].inputs.first()?;
            first.event.can_be_sampled().then_some(index)
        })
    }

    fn condition(&mut self, text: &str) -> Option<NodeCondition> {
        let program = Program::compile(&formula::parse(text, self.names).ok()?);
        let mut inputs = Vec::new();
        for name in program.names() {
            let index = self.quantity(name).ok()?;
            inputs.push(Some(ScaledQuantity { index, factor: 1.0 }));
        }
        Some(NodeCondition { program, inputs })
    }

    /// The built-in nodes stay, since their formulas also work where `slots` is hidden.
    fn add_vendors(&mut self) {
        let metrics = &self.names.tables().vendor().metrics;
        let mut metrics = Vec::from_iter(
            metrics
                .iter()
                .filter_map(|it| Some((it, it.node.as_ref()?))),
        );
        metrics.sort_by_key(|(metric, _)| metric.pmu != "cpu_core");
        let mut added = Vec::new();
        for _ in 0..MAX_VENDOR_LEVELS {
            metrics.retain(|(metric, node)| {
                let Some(parent) = self.find(&node.parent) else {
                    return true;
                };
                if self.find(&metric.name).is_none()
                    && let Some(resolved) = self.vendors_node(metric, node, parent)
                {
                    added.push((self.tree.nodes.len(), *node));
                    self.push(&metric.name, resolved);
                }
                false
            });
        }
        // A threshold can name a node that comes later.
        for (at, node) in added {
            let facts = MachineFacts {
                names: self.names,
                modifiers: &Modifiers::default(),
            };
            let threshold = formula::parse_perf(&node.threshold, &facts);
            self.tree.nodes[at].condition = threshold.ok().map(|it| self.vendors_condition(&it));
        }
    }

    fn vendors_node(
        &mut self,
        metric: &TableMetric,
        node: &TableNode,
        parent: usize,
    ) -> Option<TreeNode> {
        let label = built_in_name(&metric.name).replace('-', " ");
        let above = &self.tree.nodes[parent].label;
        let (meaning, _) =
            (metric.description.split_once(". ")).unwrap_or((&metric.description, ""));
        let meaning = meaning.trim_end_matches('.');
        Some(TreeNode {
            name: metric.name.clone(),
            summary: format!("has {label} at {{share}}, under {above}. {meaning}"),
            label,
            parent: Some(parent),
            measure: NodeMeasure::Quantity(self.share(&metric.name).ok()?),
            threshold: None,
            condition: None,
            is_estimate: false,
            detail: None,
            advice: self.advice_of(Some(parent)),
            evidence: Vec::new(),
            locator: self
                .locator(&node.locate)
                .or(self.tree.nodes[parent].locator),
            frames: Vec::new(),
        })
    }

    /// A name that is a node gets that node's value, in the vendor's unit, and needs no counting of
    /// its own.
    fn vendors_condition(&mut self, threshold: &Expr) -> NodeCondition {
        let program = Program::compile(threshold);
        let mut inputs = Vec::new();
        for name in program.names() {
            let node = self.find(name);
            inputs.push(match node.map(|at| self.tree.nodes[at].measure) {
                Some(NodeMeasure::Quantity(share)) => {
                    let metrics = self.names.tables().vendor().metrics.find(name);
                    let whole = if metrics.iter().any(|it| it.unit == "%") {
                        100.0
                    } else {
                        1.0
                    };
                    Some(ScaledQuantity {
                        factor: share.factor * whole,
                        ..share
                    })
                }
                Some(NodeMeasure::Time(_)) | None => {
                    let index = self.quantity(name).ok();
                    index.map(|index| ScaledQuantity { index, factor: 1.0 })
                }
            });
        }
        NodeCondition { program, inputs }
    }
}
