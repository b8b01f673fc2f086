//! Which counters a PMU has, and whether a set of events fits on them.

use crate::{
    machine::{CpuId, Machine, Pmu, PmuKind},
    registry::Encoding,
};

/// Sets of counters are masks: general counters in the low half, fixed ones from here up.
const FIRST_FIXED: u32 = 32;
const FIXED_INSTRUCTIONS: u64 = 1 << FIRST_FIXED;
const FIXED_CYCLES: u64 = 2 << FIRST_FIXED;
const FIXED_REFERENCE_CYCLES: u64 = 4 << FIRST_FIXED;
const FIXED_SLOTS: u64 = 8 << FIRST_FIXED;

const GENERIC_CYCLES: u64 = 0;
const INTEL_SLOTS: u64 = 0x400;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Design {
    Intel,
    Arm,
    /// General counters only: AMD's cores, and uncore PMUs.
    Plain,
}

/// The counters of one PMU that are free for pmtop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Hardware {
    design: Design,
    general: u32,
    has_slots: bool,
    /// It keeps a cycles event on a counter for good.
    watchdog: bool,
}

impl Hardware {
    /// `taken` general counters are known to be held by other programs.
    pub fn of(machine: &Machine, pmu: Option<&Pmu>, taken: u32) -> Self {
        let is_core = pmu.is_none_or(|pmu| pmu.kind == PmuKind::Core);
        let design = match &machine.cpu_id {
            Some(id) if is_core && id.is_intel() => Design::Intel,
            Some(CpuId::Arm { .. }) if is_core => Design::Arm,
            _ => Design::Plain,
        };
        // The fewest that current models of the kind have.
        let usual = if is_core && design != Design::Intel {
            6
        } else {
            4
        };
        let general = pmu.and_then(|pmu| pmu.general_counters).unwrap_or(usual);
        Self {
            design,
            general: general.saturating_sub(taken).clamp(1, FIRST_FIXED),
            has_slots: design == Design::Intel
                && pmu.is_some_and(|pmu| pmu.aliases.contains_key("slots")),
            watchdog: is_core && machine.nmi_watchdog,
        }
    }

    fn general_mask(&self) -> u64 {
        (1 << self.general) - 1
    }

    fn fixed_mask(&self) -> u64 {
        match self.design {
            Design::Intel => {
                let slots = if self.has_slots { FIXED_SLOTS } else { 0 };
                FIXED_INSTRUCTIONS | FIXED_CYCLES | FIXED_REFERENCE_CYCLES | slots
            }
            Design::Arm => FIXED_CYCLES,
            Design::Plain => 0,
        }
    }

    pub fn general_and_fixed(&self) -> (u32, u32) {
        (self.general, self.fixed_mask().count_ones())
    }

    pub fn available(&self) -> usize {
        let (general, fixed) = self.general_and_fixed();
        (general + fixed) as usize - usize::from(self.watchdog)
    }

    /// `slots` itself, or one of the fractions of it that the CPU keeps beside it.
    pub fn is_topdown(&self, encoding: &Encoding) -> bool {
        self.has_slots
            && encoding.type_id != Encoding::TYPE_HARDWARE
            && encoding.type_id != Encoding::TYPE_CACHE
            && (encoding.config == INTEL_SLOTS || encoding.config & !0x0700 == 0x8000)
    }

    /// The leader that a top-down fraction must have.
    pub fn slots_for(&self, encoding: &Encoding) -> Option<Encoding> {
        (self.is_topdown(encoding) && encoding.config != INTEL_SLOTS).then(|| Encoding {
            mode: encoding.mode,
            ..Encoding::new(&encoding.pmu, encoding.kind, encoding.type_id, INTEL_SLOTS)
        })
    }

    /// The counters that can count this event.
    pub fn choices(&self, encoding: &Encoding) -> u64 {
        let generic =
            (encoding.type_id == Encoding::TYPE_HARDWARE).then_some(encoding.config & 0xffff_ffff);
        let raw = (generic.is_none() && encoding.type_id != Encoding::TYPE_CACHE)
            .then_some(encoding.config);
        // With fewer counters than a table assumes, as in a virtual machine, the kernel decides.
        let allowed = encoding
            .counters
            .map(|mask| mask & self.general_mask())
            .filter(|mask| *mask != 0);
        let general = allowed.unwrap_or(self.general_mask());
        match (self.design, generic, raw) {
            (Design::Intel | Design::Arm, Some(GENERIC_CYCLES), _)
            | (Design::Intel, _, Some(0x3c))
            | (Design::Arm, _, Some(0x11)) => general | FIXED_CYCLES,
            (Design::Intel, Some(1), _) | (Design::Intel, _, Some(0xc0)) => {
                general | FIXED_INSTRUCTIONS
            }
            (Design::Intel, _, Some(0x100)) => FIXED_INSTRUCTIONS,
            (Design::Intel, Some(9), _) | (Design::Intel, _, Some(0x300)) => FIXED_REFERENCE_CYCLES,
            _ => general,
        }
    }

    /// Whether every event can have a counter of its own at the same time.
    pub fn fits<'a>(&self, events: impl IntoIterator<Item = &'a Encoding>) -> bool {
        let mut choices: Vec<u64> = events
            .into_iter()
            .map(|encoding| self.choices(encoding))
            .collect();
        if self.watchdog {
            choices.push(self.general_mask() | (self.fixed_mask() & FIXED_CYCLES));
        }
        let mut holders = [None; 64];
        (0..choices.len()).all(|event| seat(event, &choices, &mut holders, &mut 0))
    }
}

/// Finds `event` a counter, moving earlier events to others of their choices if need be.
fn seat(event: usize, choices: &[u64], holders: &mut [Option<usize>; 64], tried: &mut u64) -> bool {
    for counter in 0..holders.len() {
        if (choices[event] & !*tried) >> counter & 1 == 0 {
            continue;
        }
        *tried |= 1 << counter;
        if holders[counter].is_none_or(|holder| seat(holder, choices, holders, tried)) {
            holders[counter] = Some(event);
            return true;
        }
    }
    false
}
