//! Which counters a PMU has, and whether a set of events fits on them.

use super::GroupTrial;
use crate::{
    machine::{CpuId, Machine, Pmu, PmuKind},
    registry::Encoding,
};

/// The first fixed counter's bit in a mask of counters. The general ones are below it.
const FIRST_FIXED: u32 = 32;
const FIXED_INSTRUCTIONS: u64 = 1 << FIRST_FIXED;
const FIXED_CYCLES: u64 = 2 << FIRST_FIXED;
const FIXED_REFERENCE_CYCLES: u64 = 4 << FIRST_FIXED;
const FIXED_SLOTS: u64 = 8 << FIRST_FIXED;

const INTEL_SLOTS: u64 = 0x400;
/// The bits of an AMD event's number.
const AMD_EVENT: u64 = 0xf_0000_00ff;
/// AMD's event for floating-point operations. It can rise by more in a cycle than a counter can, so
/// it takes an even counter and the next.
const AMD_FLOPS: u64 = 0x003;
/// Apple numbers its two fixed counters 0 and 1, and its general ones from there on.
const APPLE_FIXED: u32 = 2;
const APPLE_GENERAL: u32 = 8;

/// Whose rules decide which event can go on which counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum CounterDesign {
    Intel,
    Arm,
    Apple,
    Amd,
    /// General counters only, as uncore PMUs have.
    Plain,
}

/// The counters of one PMU that are free for pmtop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct PmuCounters {
    design: CounterDesign,
    general: u32,
    has_slots: bool,
    /// The NMI watchdog has a cycles event pinned on one of them.
    watchdog: bool,
    /// Its driver refuses a group that is too large, and no other program holds counters.
    trials_suffice: bool,
}

impl PmuCounters {
    /// `taken` general counters are known to be held by other programs.
    pub fn of(machine: &Machine, pmu: Option<&Pmu>, taken: u32) -> Self {
        let is_core = pmu.is_none_or(|pmu| pmu.kind == PmuKind::Core);
        let design = match &machine.cpu_id {
            Some(id) if is_core && id.is_intel() => CounterDesign::Intel,
            Some(id) if is_core && id.is_amd() => CounterDesign::Amd,
            Some(id) if is_core && id.is_apple() => CounterDesign::Apple,
            Some(CpuId::Arm { .. }) if is_core => CounterDesign::Arm,
            _ => CounterDesign::Plain,
        };
        // The fewest that current models of the kind have.
        let usual = if is_core && design != CounterDesign::Intel {
            6
        } else {
            4
        };
        let tried = pmu.and_then(|pmu| pmu.general_counters);
        let general = match design {
            // It has no generic event that can use them all, so a trial finds too few.
            CounterDesign::Apple => APPLE_GENERAL,
            _ => tried.unwrap_or(usual),
        };
        Self {
            design,
            general: general.saturating_sub(taken).clamp(1, FIRST_FIXED),
            has_slots: design == CounterDesign::Intel
                && pmu.is_some_and(|pmu| pmu.aliases.contains_key("slots")),
            watchdog: is_core && machine.nmi_watchdog,
            trials_suffice: tried.is_some() && taken == 0,
        }
    }

    fn general_mask(&self) -> u64 {
        (1 << self.general) - 1
    }

    fn fixed_mask(&self) -> u64 {
        match self.design {
            CounterDesign::Intel => {
                let slots = if self.has_slots { FIXED_SLOTS } else { 0 };
                FIXED_INSTRUCTIONS | FIXED_CYCLES | FIXED_REFERENCE_CYCLES | slots
            }
            CounterDesign::Arm => FIXED_CYCLES,
            CounterDesign::Apple => FIXED_CYCLES | FIXED_INSTRUCTIONS,
            CounterDesign::Amd | CounterDesign::Plain => 0,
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

    /// How many counters the event occupies.
    pub fn counters_for(&self, encoding: &Encoding) -> usize {
        let is_raw = ![Encoding::TYPE_HARDWARE, Encoding::TYPE_CACHE].contains(&encoding.type_id);
        if self.design == CounterDesign::Amd && is_raw && encoding.config & AMD_EVENT == AMD_FLOPS {
            2
        } else {
            usize::from(self.slots_for(encoding).is_none())
        }
    }

    /// The counters that can count this event.
    pub fn choices(&self, encoding: &Encoding) -> u64 {
        let generic =
            (encoding.type_id == Encoding::TYPE_HARDWARE).then_some(encoding.config & 0xffff_ffff);
        let raw = (generic.is_none() && encoding.type_id != Encoding::TYPE_CACHE)
            .then_some(encoding.config);
        if self.design == CounterDesign::Apple {
            return self.apple_choices(encoding.counters, generic);
        }
        // With fewer counters than a table assumes, as in a virtual machine, the kernel decides.
        let allowed = encoding
            .counters
            .map(|mask| mask & self.general_mask())
            .filter(|mask| *mask != 0);
        let general = allowed.unwrap_or(self.general_mask());
        match (self.design, generic, raw) {
            (CounterDesign::Intel | CounterDesign::Arm, Some(Encoding::CYCLES), _)
            | (CounterDesign::Intel, _, Some(0x3c))
            | (CounterDesign::Arm, _, Some(0x11)) => general | FIXED_CYCLES,
            (CounterDesign::Intel, Some(1), _) | (CounterDesign::Intel, _, Some(0xc0)) => {
                general | FIXED_INSTRUCTIONS
            }
            (CounterDesign::Intel, _, Some(0x100)) => FIXED_INSTRUCTIONS,
            (CounterDesign::Intel, Some(9), _) | (CounterDesign::Intel, _, Some(0x300)) => {
                FIXED_REFERENCE_CYCLES
            }
            _ => general,
        }
    }

    fn apple_choices(&self, counters: Option<u64>, generic: Option<u64>) -> u64 {
        let counters = match (generic, counters) {
            (Some(Encoding::CYCLES), _) => return self.general_mask() | FIXED_CYCLES,
            (Some(Encoding::INSTRUCTIONS), _) => 1 << 1 | 1 << 7,
            (_, Some(counters)) => counters,
            (_, None) => return self.general_mask(),
        };
        let cycles = if counters & 1 != 0 { FIXED_CYCLES } else { 0 };
        let instructions = if counters & 2 != 0 {
            FIXED_INSTRUCTIONS
        } else {
            0
        };
        (counters >> APPLE_FIXED & self.general_mask()) | cycles | instructions
    }

    /// Whether every event can have its counters at the same time. The kernel has the last word,
    /// since it knows constraints that no table has.
    pub fn fits(&self, events: &[&Encoding], trial: &dyn GroupTrial) -> bool {
        if events.len() < 2 {
            return true;
        }
        if self.trials_suffice {
            trial
                .accepts(events)
                .unwrap_or_else(|| self.is_predicted_to_fit(events))
        } else {
            self.is_predicted_to_fit(events) && trial.accepts(events) != Some(false)
        }
    }

    fn is_predicted_to_fit(&self, events: &[&Encoding]) -> bool {
        const EVEN: u64 = 0x5555_5555;
        let mut choices = Vec::new();
        for encoding in events {
            if self.counters_for(encoding) == 2 {
                choices.extend([EVEN, EVEN << 1].map(|half| half & self.general_mask()));
            } else {
                choices.push(self.choices(encoding));
            }
        }
        if self.watchdog {
            choices.push(self.general_mask() | (self.fixed_mask() & FIXED_CYCLES));
        }
        let mut holders = [None; 64];
        (0..choices.len()).all(|event| assign_counter(event, &choices, &mut holders, &mut 0))
    }
}

/// Finds `event` a counter, moving earlier events to others of their choices if need be.
fn assign_counter(
    event: usize,
    choices: &[u64],
    holders: &mut [Option<usize>; 64],
    tried: &mut u64,
) -> bool {
    for counter in 0..holders.len() {
        if (choices[event] & !*tried) >> counter & 1 == 0 {
            continue;
        }
        *tried |= 1 << counter;
        if holders[counter].is_none_or(|holder| assign_counter(holder, choices, holders, tried)) {
            holders[counter] = Some(event);
            return true;
        }
    }
    false
}
