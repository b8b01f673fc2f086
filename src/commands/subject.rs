//! The machine that `list` and `check` answer for: this one, or the one that `--cpuid` names.

use std::{env, io, sync::Arc};

use super::{Failure, names::NameOptions, tell};
use crate::{
    machine::CpuId,
    registry::{Availability, Described, Registry},
    report::text::terminal_width,
    source::linux::{Roots, Trials, probe},
    text::printable,
};

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct SubjectOptions {
    #[command(flatten)]
    names: NameOptions,

    /// Answer for another CPU, such as GenuineIntel-6-55-4, AuthenticAMD-25-11-1 or an Arm MIDR
    #[arg(long, value_name = "ID")]
    cpuid: Option<String>,
}

pub(super) struct Subject {
    pub registry: Registry,
    pub availability: Box<dyn Availability>,
    /// For `--cpuid`: what pmtop takes the CPU to be.
    pub other_cpu: Option<String>,
}

impl SubjectOptions {
    /// Tells any warnings about the user's own file.
    pub(super) fn open(&self) -> Result<Subject, Failure> {
        let Some(id) = &self.cpuid else {
            let machine = Arc::new(probe(&Roots::host()));
            let (registry, warnings) = self.names.registry(machine.clone())?;
            warnings.iter().for_each(tell);
            return Ok(Subject {
                registry,
                availability: Box::new(Trials::new(machine)),
                other_cpu: None,
            });
        };
        let refusal = |why: String| Failure::usage(format!("--cpuid: {}", printable(&why)));
        let id = id
            .parse::<CpuId>()
            .map_err(|why| refusal(why.to_string()))?;
        let described = Described::new(&id).ok_or_else(|| {
            refusal(format!("nothing is known of {id}; name a GenuineIntel of family 6, an AuthenticAMD or an Arm MIDR"))
        })?;
        let machine = Arc::new(described.machine.clone());
        let (registry, warnings) = self.names.extend(Registry::new(machine))?;
        warnings.iter().for_each(tell);
        let other_cpu = Some(format!("{id} ({})", described.families().join("; ")));
        Ok(Subject {
            registry,
            availability: Box::new(described),
            other_cpu,
        })
    }
}

/// The terminal's width, else `COLUMNS`, else none.
pub(super) fn output_width() -> Option<usize> {
    let stated = env::var("COLUMNS").ok().and_then(|text| text.parse().ok());
    terminal_width(io::stdout())
        .or(stated)
        .filter(|width| *width > 0)
}
