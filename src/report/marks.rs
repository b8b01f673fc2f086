//! The marks and words that tell a value's quality in a table.

use crate::value::{Absence, Note, Value};

/// The mark of a `partial` number. It stands before the figure, and so beside any other mark.
pub(crate) const AT_LEAST: char = '≥';

/// What the screen shows for a count that is missing because its task has exited, and its meaning.
pub(crate) const ENDED: (&str, &str) = ("ended", "the task exited before it could be read");

/// Each note's mark and what it means. The gravest comes first, since a cell has room for one after
/// its figure. No mark is a letter, which would read as a unit or a prefix.
pub(crate) const MARKS: [(Note, char, &str); 7] = [
    (Note::Partial, AT_LEAST, "partial: at least this much"),
    (Note::Suspect, '?', "suspect: too few for the busy time"),
    (Note::Sampled, '±', "sampled: estimated from samples"),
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
pub(crate) const ABSENCES: [(Absence, &str, &str); 7] = [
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
    (Absence::TooFewSamples, "few", "under 10 samples"),
];

/// The mark that follows a figure: that of its gravest note.
pub(crate) fn mark(value: Value) -> Option<char> {
    let mut following = MARKS.iter().filter(|(_, mark, _)| *mark != AT_LEAST);
    let (_, mark, _) = following.find(|(note, ..)| value.has(*note))?;
    Some(*mark)
}

/// A value's figure, behind `≥` if the value is `partial`.
pub(crate) fn with_bound(value: Value, figure: String) -> String {
    if !value.has(Note::Partial) {
        figure
    } else if figure.starts_with('<') {
        figure.replacen("<0.01", "≥0.0", 1)
    } else {
        format!("{AT_LEAST}{figure}")
    }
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

/// How much room there is to explain a mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LegendLength {
    Full,
    Brief,
}

fn brief(note: Note) -> &'static str {
    match note {
        Note::UserOnly => "user mode only",
        Note::FromProc => "from /proc",
        Note::Estimated | Note::MachineWide | Note::Suspect | Note::Partial | Note::Sampled => {
            note.as_str()
        }
    }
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
        for ((note, sign, _), occurs) in MARKS.into_iter().zip(&mut self.has_mark) {
            *occurs |= value.has(note) && (sign == AT_LEAST || Some(sign) == mark(value));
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
    pub fn marks(&self, length: LegendLength, estimate: fn(f32) -> String) -> Vec<String> {
        let mut entries = Vec::new();
        for ((note, mark, meaning), occurs) in MARKS.into_iter().zip(self.has_mark) {
            if !occurs {
                continue;
            }
            if note != Note::Estimated {
                let meaning = if length == LegendLength::Brief {
                    brief(note)
                } else {
                    meaning
                };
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
