//! The flags of `list` and `check`, which answer for this machine or for the CPU that `--cpuid` names.

use std::sync::Arc;

use super::NameOptions;
use crate::{
    machine::CpuId,
    registry::{NameRegistry, SyntheticMachine},
    session::{Catalog, Failure, warn},
    source,
    text::printable,
};

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct CpuidOptions {
    #[command(flatten)]
    names: NameOptions,

    /// Answer for another CPU, such as GenuineIntel-6-55-4, AuthenticAMD-25-11-1 or an Arm MIDR
    #[arg(long, value_name = "ID")]
    cpuid: Option<String>,
}

impl CpuidOptions {
    /// The names to answer from, and with `--cpuid` what pmtop takes that CPU to be. Shows any
    /// warnings about the user's own file.
    pub fn open(&self) -> Result<(Catalog, Option<String>), Failure> {
        let (catalog, other_cpu) = match &self.cpuid {
            None => (Catalog::of_host(&*source::host()), None),
            Some(id) => {
                let (catalog, description) = of_cpu(id)?;
                (catalog, Some(description))
            }
        };
        let catalog = self.names.extend(catalog)?;
        catalog.warnings.iter().for_each(warn);
        Ok((catalog, other_cpu))
    }
}

fn of_cpu(id: &str) -> Result<(Catalog, String), Failure> {
    let id = (id.parse::<CpuId>())
        .map_err(|why| Failure::usage(format!("--cpuid: {}", printable(&why.to_string()))))?;
    let Some(cpu) = SyntheticMachine::new(&id) else {
        return Err(Failure::usage(format!(
            "--cpuid: nothing is known of {id}; name a GenuineIntel of family 6, an AuthenticAMD or an Arm MIDR"
        )));
    };
    let description = format!("{id} ({})", cpu.families().join("; "));
    let catalog = Catalog {
        registry: NameRegistry::new(Arc::new(cpu.machine.clone())),
        availability: Box::new(cpu),
        warnings: Vec::new(),
    };
    Ok((catalog, description))
}
