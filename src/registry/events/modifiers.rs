//! What a name inherits from the names around it.

use super::encoding::{Mode, VirtualSide};

/// The modifiers in force while a name is resolved. A metric passes its own down to its inputs:
/// `ipc:u` counts `instructions` and `cycles` in user mode, and `cpu_atom/ipc/` on E-cores.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Modifiers {
    pub mode: Mode,
    pub side: Option<VirtualSide>,
    /// The one core type, by its PMU's name, on which core events count.
    pub pmu: Option<String>,
    /// Time on another core type makes the counts unsupported, instead of adding nothing.
    pub must_stay_on_pmu: bool,
    /// The name is in a vendor's formula, so the metrics of that vendor's table come first.
    pub in_vendor_table: bool,
}

impl Modifiers {
    /// Whether they leave an event as it is.
    pub fn change_nothing(&self) -> bool {
        self.mode == Mode::Both && self.pmu.is_none() && self.side.is_none()
    }

    /// Whether core events count on this core PMU.
    pub fn allow_pmu(&self, name: &str) -> bool {
        self.pmu.as_ref().is_none_or(|only| only == name)
    }
}
