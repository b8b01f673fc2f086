//! `pmtop doctor`

use std::{io, process::ExitCode, sync::Arc};

use super::{Failure, Format, Outcome};
use crate::{
    report::doctor,
    source::linux::{Roots, checkup::checkup, probe},
};

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// How to print the findings
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    /// Accepted for scripts that pass it to every command; the output has no colours
    #[arg(long = "no-color")]
    _no_color: bool,
}

pub(crate) fn run(options: &Options) -> Outcome {
    let findings = checkup(&Arc::new(probe(&Roots::host())));
    let out = &mut io::stdout().lock();
    let written = match options.format {
        Format::Table => doctor::table(out, &findings),
        Format::Csv => doctor::csv(out, &findings),
        Format::Json => doctor::json(out, &findings),
    };
    written
        .map(|()| ExitCode::SUCCESS)
        .map_err(Failure::writing)
}
