//! A value as a recording stores it.

use std::fmt;

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, IntoDeserializer, MapAccess, Visitor, value::MapAccessDeserializer},
};

use crate::value::{Absence, Note, Quality, Value};

/// A number if it is exact, a word if it is absent, and otherwise a `StoredNotedCount`.
#[derive(Clone, Copy, Debug)]
pub(super) struct StoredCount(pub Value);

#[derive(Serialize, Deserialize)]
struct StoredNotedCount {
    value: f64,
    /// Only the notes of the first release, whose reader refuses any other. `suspect` stands in
    /// for later ones.
    notes: Vec<StoredNote>,
    /// The true notes, where they differ.
    #[serde(skip_serializing_if = "Option::is_none")]
    all_notes: Option<Vec<StoredNote>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    coverage: Option<f32>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum StoredAbsence {
    Unsupported,
    PermissionDenied,
    Overflowed,
    NotCounted,
    Multiplexed,
    Undefined,
    #[serde(other)]
    Unknown,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum StoredNote {
    Estimated,
    UserOnly,
    FromProc,
    MachineWide,
    Suspect,
    Partial,
    #[serde(other)]
    Unknown,
}

impl Serialize for StoredCount {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let (value, quality) = match self.0 {
            Value::Absent(absence) => return StoredAbsence::from(absence).serialize(out),
            Value::Number(value, quality) => (value, quality),
        };
        if quality.notes().next().is_some() {
            let mut noted = StoredNotedCount {
                value,
                notes: quality.notes().map(Into::into).collect(),
                all_notes: None,
                coverage: self.0.coverage(),
            };
            if quality.has(Note::Partial) {
                let first_notes = quality.with(Note::Suspect).notes();
                let first_notes = first_notes.filter(|note| *note != Note::Partial);
                let first_notes = first_notes.map(Into::into).collect();
                noted.all_notes = Some(std::mem::replace(&mut noted.notes, first_notes));
            }
            noted.serialize(out)
        } else if value as u64 as f64 == value {
            (value as u64).serialize(out)
        } else {
            value.serialize(out)
        }
    }
}

impl<'de> Deserialize<'de> for StoredCount {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(CountVisitor).map(Self)
    }
}

struct CountVisitor;

impl<'de> Visitor<'de> for CountVisitor {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a count")
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(Value::exact(number as f64))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(Value::exact(number as f64))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(Value::exact(number))
    }

    fn visit_str<E: de::Error>(self, word: &str) -> Result<Value, E> {
        let absence = StoredAbsence::deserialize(word.into_deserializer())?;
        Ok(Value::Absent(absence.into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Value, A::Error> {
        let noted = StoredNotedCount::deserialize(MapAccessDeserializer::new(map))?;
        let quality = match noted.coverage {
            None => Quality::EXACT,
            Some(coverage @ 0.0..=1.0) => Quality::estimated(coverage),
            Some(_) => return Err(de::Error::custom("a coverage outside 0..1")),
        };
        let notes = noted.all_notes.unwrap_or(noted.notes);
        let notes = notes.into_iter().map(Note::from);
        Ok(Value::new(noted.value, notes.fold(quality, Quality::with)))
    }
}

impl From<Absence> for StoredAbsence {
    fn from(absence: Absence) -> Self {
        match absence {
            Absence::Unsupported => Self::Unsupported,
            Absence::PermissionDenied => Self::PermissionDenied,
            Absence::Overflowed => Self::Overflowed,
            // Only rows have the second, and no tick.
            Absence::NotCounted | Absence::TooFewSamples => Self::NotCounted,
            Absence::Multiplexed => Self::Multiplexed,
            Absence::Undefined => Self::Undefined,
        }
    }
}

impl From<StoredAbsence> for Absence {
    fn from(stored: StoredAbsence) -> Self {
        match stored {
            StoredAbsence::Unsupported => Self::Unsupported,
            StoredAbsence::PermissionDenied => Self::PermissionDenied,
            StoredAbsence::Overflowed => Self::Overflowed,
            StoredAbsence::NotCounted => Self::NotCounted,
            StoredAbsence::Multiplexed => Self::Multiplexed,
            StoredAbsence::Undefined => Self::Undefined,
            // Not `NotCounted`, for which a sum would fill in an estimate.
            StoredAbsence::Unknown => Self::Unsupported,
        }
    }
}

impl From<Note> for StoredNote {
    fn from(note: Note) -> Self {
        match note {
            // Only rows have the second, and no tick.
            Note::Estimated | Note::Sampled => Self::Estimated,
            Note::UserOnly => Self::UserOnly,
            Note::FromProc => Self::FromProc,
            Note::MachineWide => Self::MachineWide,
            Note::Suspect => Self::Suspect,
            Note::Partial => Self::Partial,
        }
    }
}

impl From<StoredNote> for Note {
    fn from(stored: StoredNote) -> Self {
        match stored {
            StoredNote::Estimated => Self::Estimated,
            StoredNote::UserOnly => Self::UserOnly,
            StoredNote::FromProc => Self::FromProc,
            StoredNote::MachineWide => Self::MachineWide,
            StoredNote::Suspect => Self::Suspect,
            StoredNote::Partial => Self::Partial,
            // Whatever the note says, the number must not pass for an exact one.
            StoredNote::Unknown => Self::Suspect,
        }
    }
}
