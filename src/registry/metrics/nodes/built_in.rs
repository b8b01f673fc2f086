//! The nodes of `explain.toml`.

use std::sync::LazyLock;

use super::definition::NodeDefinition;
use crate::registry::metrics::file;

/// They are in the order of the file, which the first call parses.
pub(super) fn built_in_nodes() -> &'static [NodeDefinition] {
    static NODES: LazyLock<Vec<NodeDefinition>> = LazyLock::new(|| {
        let parsed = file::parse(include_str!("../../../../explain.toml"));
        debug_assert_eq!(parsed.faults, []);
        let mut nodes = Vec::from_iter(parsed.nodes.into_iter().map(|(node, _)| node));
        nodes.sort_by_key(|it| it.offset);
        nodes
    });
    &NODES
}

/// The name of the built-in node that a vendor's metric stands for, if there is such a node:
/// `memory-bound` for `tma_memory_bound` and `Memory_Bound`.
pub(super) fn built_in_name(vendors: &str) -> String {
    let name = vendors.trim_start_matches("tma_").to_ascii_lowercase();
    name.replace('_', "-")
        .replace("ifetch-", "fetch-")
        .replace("l3-miss-bound", "dram-bound")
}
