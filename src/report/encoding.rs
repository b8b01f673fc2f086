//! How an event is counted, as text for people.

use crate::{
    machine::PmuKind,
    registry::{Counting, Encoding, Event, Mode},
};

/// How an event is counted, on one line; empty if it cannot be.
pub(crate) fn summary(event: &Event) -> String {
    match &event.counting {
        Counting::Perf { encodings, .. } => match &encodings[..] {
            [first, _, ..] if first.kind == PmuKind::Package => {
                format!(
                    "{}, summed over {} PMUs",
                    one_encoding(first),
                    encodings.len()
                )
            }
            all => all.iter().map(one_encoding).collect::<Vec<_>>().join(" + "),
        },
        Counting::Powercap(_) => "from powercap".to_owned(),
        Counting::Accounting(_) => "from the kernel's accounting".to_owned(),
        Counting::Missing(_) => String::new(),
    }
}

/// A generic event in words, and any other in perf's syntax: `cpu/config=0x3c/u`.
fn one_encoding(encoding: &Encoding) -> String {
    let Encoding { pmu, config, .. } = encoding;
    let mode = match encoding.mode {
        Mode::Both => "",
        Mode::User => "u",
        Mode::Kernel => "k",
    };
    let generic_kind = match encoding.type_id {
        Encoding::TYPE_HARDWARE => Some("hardware"),
        Encoding::TYPE_CACHE => Some("cache"),
        _ => None,
    };
    if let Some(kind) = generic_kind {
        // On a hybrid machine the upper half holds the PMU's type.
        let code = config & u64::from(u32::MAX);
        let colon = if mode.is_empty() { "" } else { ":" };
        return format!("generic {kind} event {code:#x}{colon}{mode} on {pmu}");
    }
    let mut terms = format!("config={config:#x}");
    for (name, word) in [("config1", encoding.config1), ("config2", encoding.config2)] {
        if word != 0 {
            terms += &format!(",{name}={word:#x}");
        }
    }
    format!("{pmu}/{terms}/{mode}")
}
