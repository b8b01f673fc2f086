//! What a caller of the library can get wrong.

use crate::{formula::Diagnostic, source::OpenError};

/// A request that makes no sense, such as an unknown name. It prints its cause and the remedy.
///
/// An event that cannot be counted here is no error: it is measured as absent.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    pub(super) fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    pub(super) fn in_name(fault: Diagnostic) -> Self {
        Self(fault.to_string())
    }

    pub(super) fn in_target(error: OpenError) -> Self {
        Self(error.to_string())
    }
}
