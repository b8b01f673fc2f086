//! Why something cannot be counted, and the smallest change that helps.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::value::Absence;

/// A lack and its remedy, each a lower-case phrase with no full stop.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Problem {
    pub absence: Absence,
    pub cause: String,
    pub remedy: Option<String>,
}

impl Problem {
    pub fn new(absence: Absence, cause: impl Into<String>) -> Self {
        Self {
            absence,
            cause: cause.into(),
            remedy: None,
        }
    }

    pub fn unsupported(cause: impl Into<String>) -> Self {
        Self::new(Absence::Unsupported, cause)
    }

    pub fn with_remedy(self, remedy: impl Into<String>) -> Self {
        Self {
            remedy: Some(remedy.into()),
            ..self
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.cause)?;
        self.remedy
            .as_ref()
            .map_or(Ok(()), |remedy| write!(out, "; {remedy}"))
    }
}
