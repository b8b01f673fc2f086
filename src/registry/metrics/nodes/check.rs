//! Adds the nodes of a metrics file to the user's, and leaves out those that are wrong.

use super::{
    built_in::{built_in_name, built_in_nodes},
    definition::{NodeDefinition, NodeReference},
};
use crate::{
    formula::Diagnostic,
    registry::{
        metrics::{compile, file::MAX_FAULTS, file_items::FileFault, namespace::Namespace},
        similar::closest,
    },
};

/// The most nodes of the user's.
const MAX_NODES: usize = 200;

/// A node may name only those that stand before it, so there can be no circle of new ones.
pub(in crate::registry::metrics) fn add_nodes(
    names: &mut Namespace,
    mut nodes: Vec<(NodeDefinition, Vec<NodeReference>)>,
    faults: &mut Vec<FileFault>,
) {
    nodes.sort_by_key(|(node, _)| node.offset);
    for (node, references) in nodes {
        match check(names, &node, &references, faults.len() < MAX_FAULTS) {
            Ok(()) => names.nodes.push(node),
            Err(fault) => faults.push(fault),
        }
    }
}

fn check(
    names: &Namespace,
    node: &NodeDefinition,
    references: &[NodeReference],
    suggests: bool,
) -> Result<(), FileFault> {
    let refused = |why: &str| Err(FileFault::new(node.offset, why).in_entry(&node.name));
    if names.nodes.len() == MAX_NODES {
        return refused(&format!(
            "there may be {MAX_NODES} nodes of your own at most"
        ));
    }
    for NodeReference {
        text,
        position,
        is_node,
    } in references
    {
        let checked = if *is_node {
            check_name_of_node(names, text)
        } else {
            compile::column_suggesting(names, text, suggests).map(drop)
        };
        checked.map_err(|why| position.fault(&node.name, &why))?;
    }
    if known(names).any(|name| name == node.name) {
        if node.parent.is_some() || node.replaces.is_some() {
            return refused("a node that exists keeps its place; give this one another name");
        }
    } else if node.formula.is_none() && compile::name(names, &node.name).is_err() {
        return refused("`formula` is missing, and no metric has this name");
    } else if node.threshold.is_none() && node.when.is_none() {
        return refused(
            "`threshold` is missing; give the share above which it is a finding, such as 0.2",
        );
    }
    Ok(())
}

fn known(names: &Namespace) -> impl Iterator<Item = &str> {
    built_in_nodes()
        .iter()
        .chain(&names.nodes)
        .map(|it| it.name.as_str())
}

fn check_name_of_node(names: &Namespace, name: &str) -> Result<(), Diagnostic> {
    if known(names).any(|it| it == name || it == built_in_name(name)) {
        return Ok(());
    }
    let of_vendor = names.tables().vendor().metrics.find(name);
    if of_vendor.iter().any(|it| it.node.is_some()) {
        return Ok(());
    }
    let meant = closest(name, known(names)).into_iter().map(str::to_owned);
    let message = format!("no node `{name}` stands before this one");
    Err(Diagnostic::error(0..name.len(), message).suggesting(meant.collect()))
}
