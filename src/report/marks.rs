//! The marks and words that tell a value's quality in a table. All of them are ASCII.

use crate::value::{Absence, Note, Value};

/// Each note's mark and what it means. The gravest comes first, since a cell has room for one. No
/// mark is a letter, which would read as a unit or a prefix.
pub(crate) const MARKS: [(Note, char, &str); 5] = [
    (Note::Suspect, '?', "suspect: too few for the busy time"),
    (
        Note::Estimated,
        '~',
        "estimated: counted for part of the time",
    ),
    (Note::UserOnly, '^', "user mode only"),
    (Note::MachineWide, '#', "for the whole machine"),
    (Note::FromProc, '*', "from /proc, not from a counter"),
];

/// What stands in a cell for each absence, and what it means.
pub(crate) const ABSENCES: [(Absence, &str, &str); 6] = [
    (Absence::Unsupported, "n/a", "not on this machine or row"),
    (Absence::PermissionDenied, "denied", "needs a privilege"),
    (Absence::Overflowed, "wrapped", "the counter went backwards"),
    (
        Absence::NotCounted,
        "missed",
        "not counted, or the task ended",
    ),
    (
        Absence::Multiplexed,
        "muxed",
        "an estimate, which --strict withholds",
    ),
    (Absence::Undefined, "-", "a division by zero"),
];

/// The mark of a number's gravest note.
pub(crate) fn mark(value: Value) -> Option<char> {
    let (_, mark, _) = MARKS.iter().find(|(note, ..)| value.has(*note))?;
    Some(*mark)
}

/// The word that stands in a cell for an absent value. It has at most 7 characters.
pub(crate) fn absent(absence: Absence) -> &'static str {
    let found = ABSENCES.iter().find(|(known, ..)| *known == absence);
    found.map_or(absence.as_str(), |(_, word, _)| word)
}

/// An estimate's coverage in whole percent, which never reads as all of the time.
pub(crate) fn percent_covered(coverage: f32) -> f32 {
    (coverage * 100.0).floor().min(99.0)
}

/// The marks and words that occur in a table's cells, so that it can explain just those.
#[derive(Default)]
pub(crate) struct MarkLegend {
    has_mark: [bool; MARKS.len()],
    has_absence: [bool; ABSENCES.len()],
    min_coverage: Option<f32>,
}

impl MarkLegend {
    pub fn add(&mut self, value: Value) {
        if let Some(at) = MARKS.iter().position(|(note, ..)| value.has(*note)) {
            self.has_mark[at] = true;
        }
        let absence = value.absence();
        if let Some(at) = ABSENCES.iter().position(|(it, ..)| Some(*it) == absence) {
            self.has_absence[at] = true;
        }
        if let Some(coverage) = value.multiplexed_coverage() {
            self.min_coverage = Some(self.min_coverage.unwrap_or(coverage).min(coverage));
        }
    }

    /// Each mark with its meaning. `estimate` words the lowest coverage, given in percent.
    pub fn marks(&self, estimate: fn(f32) -> String) -> Vec<String> {
        let mut entries = Vec::new();
        for ((note, mark, meaning), occurs) in MARKS.into_iter().zip(self.has_mark) {
            if !occurs {
                continue;
            }
            if note != Note::Estimated {
                entries.push(format!("{mark} {meaning}"));
            } else if let Some(coverage) = self.min_coverage {
                entries.push(format!("{mark} {}", estimate(percent_covered(coverage))));
            } else {
                entries.push(format!("{mark} estimated"));
            }
        }
        entries
    }

    /// The entries of `ABSENCES` that occur.
    pub fn absences(&self) -> impl Iterator<Item = (Absence, &'static str, &'static str)> {
        let entries = ABSENCES.into_iter().zip(self.has_absence);
        entries
            .filter(|(_, occurs)| *occurs)
            .map(|(entry, _)| entry)
    }
}
