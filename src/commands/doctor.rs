//! `pmtop doctor`

use std::{io, process::ExitCode};

use crate::{
    report::doctor,
    session::{Failure, Outcome, flags::Format},
    source,
};

#[derive(Debug, clap::Args)]
pub(crate) struct DoctorOptions {
    /// How to print the findings
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(crate) fn run(options: &DoctorOptions) -> Outcome {
    let findings = source::host().doctor();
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
