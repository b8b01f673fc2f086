//! The width to which printed text is wrapped.

use std::{env, io};

use crate::report::text::terminal_width;

/// The width of the terminal on standard output, else `COLUMNS`, else none.
pub(super) fn output_width() -> Option<usize> {
    let stated = env::var("COLUMNS").ok().and_then(|text| text.parse().ok());
    terminal_width(io::stdout())
        .or(stated)
        .filter(|width| *width > 0)
}
