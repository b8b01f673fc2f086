//! The form of a problem's words: lower-case phrases with no full stop.

/// A cause, and the remedies of which any one helps.
pub(super) struct Wording {
    pub cause: String,
    pub remedies: Vec<String>,
}

impl Wording {
    pub fn or(mut self, remedy: impl Into<String>) -> Self {
        self.remedies.push(remedy.into());
        self
    }

    pub fn or_any(mut self, remedy: Option<impl ToString>) -> Self {
        self.remedies
            .extend(remedy.map(|remedy| remedy.to_string()));
        self
    }
}

/// A cause that nothing is known to help.
pub(super) fn cause(cause: impl Into<String>) -> Wording {
    Wording {
        cause: cause.into(),
        remedies: Vec::new(),
    }
}

/// A cause with its first remedy.
pub(super) fn remedied(why: impl Into<String>, remedy: impl Into<String>) -> Wording {
    cause(why).or(remedy)
}
