//! Which CPU model a machine has, in the spelling that vendors' event tables use.

use std::{fmt, str::FromStr};

/// A CPU model's id: x86's CPUID signature, or Arm's main id register (MIDR).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum CpuId {
    /// Written `GenuineIntel-6-55-4`: the family in decimal, the rest in hexadecimal.
    X86 {
        vendor: String,
        family: u32,
        model: u32,
        stepping: Option<u32>,
    },
    /// Written `0x00000000410fd0c0`.
    Arm { midr: u64 },
}

/// A text that is no CPU id.
#[derive(Debug, thiserror::Error)]
#[error(
    "`{0}` is not a CPU id; write one such as GenuineIntel-6-55-4, or an Arm MIDR such as 0x410fd0c0"
)]
pub(crate) struct BadCpuId(String);

impl CpuId {
    pub fn is_intel(&self) -> bool {
        matches!(self, Self::X86 { vendor, .. } if vendor == "GenuineIntel")
    }

    /// Whether it is AMD's design, which Hygon's CPUs are too.
    pub fn is_amd(&self) -> bool {
        matches!(self, Self::X86 { vendor, .. } if vendor == "AuthenticAMD" || vendor == "HygonGenuine")
    }

    pub fn is_apple(&self) -> bool {
        matches!(self, Self::Arm { midr } if midr >> 24 & 0xff == 0x61)
    }

    fn parse(text: &str) -> Option<Self> {
        if let Some(digits) = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
            return Some(Self::Arm {
                midr: u64::from_str_radix(digits, 16).ok()?,
            });
        }
        let (vendor, family, model, stepping) = match text.split('-').collect::<Vec<_>>()[..] {
            [vendor, family, model] => (vendor, family, model, None),
            [vendor, family, model, stepping] => (vendor, family, model, Some(hex(stepping)?)),
            _ => return None,
        };
        let vendor = ["GenuineIntel", "AuthenticAMD", "HygonGenuine"]
            .into_iter()
            .find(|known| known.eq_ignore_ascii_case(vendor))
            .unwrap_or(vendor);
        Some(Self::X86 {
            vendor: vendor.to_owned(),
            family: family.parse().ok()?,
            model: hex(model)?,
            stepping,
        })
    }
}

fn hex(digits: &str) -> Option<u32> {
    u32::from_str_radix(digits, 16).ok()
}

impl FromStr for CpuId {
    type Err = BadCpuId;

    fn from_str(text: &str) -> Result<Self, BadCpuId> {
        Self::parse(text.trim()).ok_or_else(|| BadCpuId(text.to_owned()))
    }
}

impl fmt::Display for CpuId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::X86 {
                vendor,
                family,
                model,
                stepping,
            } => {
                write!(out, "{vendor}-{family}-{model:X}")?;
                if let Some(stepping) = stepping {
                    write!(out, "-{stepping:X}")?;
                }
                Ok(())
            }
            Self::Arm { midr } => write!(out, "{midr:#018x}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_print_as_perf_spells_them() {
        for (typed, printed) in [
            ("genuineintel-6-8f-8", "GenuineIntel-6-8F-8"),
            ("AuthenticAMD-25-1", "AuthenticAMD-25-1"),
            ("0x410fd0c0", "0x00000000410fd0c0"),
        ] {
            assert_eq!(typed.parse::<CpuId>().unwrap().to_string(), printed);
        }
        assert!("skylake".parse::<CpuId>().is_err());
    }
}
