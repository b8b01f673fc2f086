//! An explanation with all that is needed to print it.

use crate::{
    explain::{Conclusion, Explanation, MachineExplanation, RowFinding, Window},
    machine::Machine,
    registry::NodeTree,
};

/// One row, or a machine's busiest.
#[derive(Debug)]
pub(crate) enum Explained {
    Row(Box<Explanation>),
    Machine(MachineExplanation),
}

/// What one run of `pmtop explain` has found.
#[derive(Debug)]
pub(crate) struct ExplainReport<'a> {
    pub explained: Explained,
    pub tree: &'a NodeTree,
    pub window: &'a Window,
    pub machine: &'a Machine,
}

impl Explained {
    /// The rows, without the machine as a whole.
    pub fn rows(&self) -> &[Explanation] {
        match self {
            Self::Row(row) => std::slice::from_ref(row),
            Self::Machine(machine) => &machine.rows[1..],
        }
    }

    /// Each finding with its row, the largest first.
    pub(super) fn findings(&self) -> Vec<(&Explanation, &RowFinding)> {
        match self {
            Self::Row(row) => row.findings.iter().map(|it| (&**row, it)).collect(),
            Self::Machine(machine) => {
                let findings = machine.findings.iter();
                findings
                    .map(|(row, it)| (&machine.rows[*row], it))
                    .collect()
            }
        }
    }

    /// How it has turned out, and that in a sentence.
    pub(super) fn verdict(&self) -> (Conclusion, &str) {
        match (self, self.findings().first()) {
            (Self::Row(row), _) => (row.verdict, &row.summary),
            (Self::Machine(_), Some((_, first))) => (Conclusion::Found, &first.summary),
            (Self::Machine(machine), None)
                if machine.rows[0].verdict == Conclusion::TooLittleSeen =>
            {
                (
                    Conclusion::TooLittleSeen,
                    "Nothing stands out in what could be seen, which is not enough to clear the machine.",
                )
            }
            (Self::Machine(_), None) => (
                Conclusion::NothingStandsOut,
                "Nothing stands out on this machine.",
            ),
        }
    }
}
