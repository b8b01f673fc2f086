//! Hardware breakpoints, which count the accesses to an address: `mem:0x601040/8:w`.

use super::{
    encoding::{Encoding, Probe},
    terms,
};
use crate::machine::PmuKind;

/// The kernel's `HW_BREAKPOINT_R`, `_W` and `_X`.
const READ: u32 = 1;
const WRITE: u32 = 2;
const EXECUTE: u32 = 4;

/// What is wrong with the text after `mem:`.
#[derive(Debug, thiserror::Error)]
pub(crate) enum BreakpointError {
    #[error("`{0}` is no kind of access; use r, w, rw or x")]
    Access(String),
    #[error("write mem:ADDRESS[/LENGTH][:ACCESS], such as mem:0x601040/8:w")]
    Address,
    #[error("a breakpoint's length is 1, 2, 4 or 8 bytes")]
    Length,
    #[error("{address:#x} is not a multiple of the length, {length}")]
    Unaligned { address: u64, length: u64 },
}

/// The encoding of `ADDRESS[/LENGTH][:ACCESS]`, with perf's defaults.
pub(super) fn encode(text: &str) -> Result<Encoding, BreakpointError> {
    let (place, access) = text.split_once(':').unwrap_or((text, "rw"));
    let access = match access {
        "r" => READ,
        "w" => WRITE,
        "rw" | "wr" => READ | WRITE,
        "x" => EXECUTE,
        other => return Err(BreakpointError::Access(other.to_owned())),
    };
    let (address, length) = match place.split_once('/') {
        Some((address, length)) => (address, Some(length)),
        None => (place, None),
    };
    let address = terms::number(address).ok_or(BreakpointError::Address)?;
    let length = match length.map(terms::number) {
        None if access == EXECUTE && cfg!(target_arch = "x86_64") => 8,
        None if access == EXECUTE => 4,
        None => 1 << address.trailing_zeros().min(2),
        Some(Some(length @ (1 | 2 | 4 | 8))) => length,
        Some(_) => return Err(BreakpointError::Length),
    };
    if access != EXECUTE && address % length != 0 {
        return Err(BreakpointError::Unaligned { address, length });
    }
    Ok(Encoding {
        config1: address,
        config2: length,
        probe: Some(Probe::Breakpoint { access }),
        ..Encoding::new(
            "breakpoint",
            PmuKind::Software,
            Encoding::TYPE_BREAKPOINT,
            0,
        )
    })
}
