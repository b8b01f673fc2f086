//! The kernel's tracepoints, as the registry sees them.

use crate::problem::Problem;

/// The kernel's list of tracepoints. Reading it takes privilege and I/O, so `source` supplies it.
pub(crate) trait Tracepoints: Send + Sync {
    /// A tracepoint's id, which is its `config`; none if the kernel has no such tracepoint.
    fn id(&self, system: &str, name: &str) -> Result<Option<u64>, Problem>;

    /// All tracepoints, each as `system:name`.
    fn names(&self) -> Result<Vec<String>, Problem>;
}
