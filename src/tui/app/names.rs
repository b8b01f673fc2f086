//! The names that can become columns, and whether they can be counted.

use crate::{
    problem::Problem,
    registry::{Availability, Quantity, Registry},
};

pub(crate) struct Names {
    pub registry: Registry,
    /// By trial on a live machine, and by the recorded events in a replay.
    pub availability: Box<dyn Availability>,
}

#[derive(Clone, Debug)]
pub(crate) struct Checked {
    pub quantity: Quantity,
    /// Why it cannot be counted.
    pub problem: Option<Problem>,
}

impl Names {
    pub(super) fn check(&self, name: &str) -> Option<Checked> {
        Some(self.checked(self.registry.quantity(name).ok()?))
    }

    pub(super) fn checked(&self, quantity: Quantity) -> Checked {
        let problem = quantity.availability(&*self.availability).err();
        Checked { quantity, problem }
    }
}

impl Checked {
    pub fn available(self) -> Option<Quantity> {
        self.problem.is_none().then_some(self.quantity)
    }
}
