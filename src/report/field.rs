//! The values of the fields that identify a row, as text and as JSON.

use std::{borrow::Cow, time::SystemTime};

use serde::{Serialize, Serializer};

use crate::model::{FieldValue, IdField, Identity};

/// A row's value for a field as raw text, which is empty if it has none.
pub(crate) fn text(field: IdField, identity: &Identity) -> Cow<'_, str> {
    match field.get(identity) {
        Some(FieldValue::Number(number)) => number.to_string().into(),
        Some(FieldValue::Text(text)) => text,
        Some(FieldValue::Time(time)) => timestamp(time).into(),
        Some(FieldValue::Unknown) | None => "".into(),
    }
}

/// A time in RFC 3339, in UTC and to the millisecond.
pub(super) fn timestamp(time: SystemTime) -> String {
    format!("{:.3}", jiff::Timestamp::try_from(time).unwrap_or_default())
}

impl Serialize for FieldValue<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Number(number) => out.serialize_u64(*number),
            Self::Text(text) => out.serialize_str(text),
            Self::Unknown => out.serialize_none(),
            Self::Time(time) => out.serialize_str(&timestamp(*time)),
        }
    }
}
