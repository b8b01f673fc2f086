//! A value as a recording stores it.

use std::fmt;

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, IntoDeserializer, MapAccess, Visitor, value::MapAccessDeserializer},
};

use crate::value::{Absence, Note, Quality, Value};

/// A number if it is exact, a word if it is absent, and otherwise a `Noted`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Count(pub Value);

#[derive(Serialize, Deserialize)]
struct Noted {
    value: f64,
    notes: Vec<Note>,
    #[serde(skip_serializing_if = "Option::is_none")]
    coverage: Option<f32>,
}

impl Serialize for Count {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Absent(absence) => absence.serialize(out),
            Value::Number(value, quality) if quality.notes().next().is_some() => Noted {
                value,
                notes: quality.notes().collect(),
                coverage: self.0.coverage(),
            }
            .serialize(out),
            Value::Number(value, _) if value as u64 as f64 == value => {
                (value as u64).serialize(out)
            }
            Value::Number(value, _) => value.serialize(out),
        }
    }
}

impl<'de> Deserialize<'de> for Count {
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
        Absence::deserialize(word.into_deserializer()).map(Value::Absent)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Value, A::Error> {
        let noted = Noted::deserialize(MapAccessDeserializer::new(map))?;
        let quality = match noted.coverage {
            None => Quality::EXACT,
            Some(coverage @ 0.0..=1.0) => Quality::estimated(coverage),
            Some(_) => return Err(de::Error::custom("a coverage outside 0..1")),
        };
        let quality = noted.notes.into_iter().fold(quality, Quality::with);
        Ok(Value::new(noted.value, quality))
    }
}
