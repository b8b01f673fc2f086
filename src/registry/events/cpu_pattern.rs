//! The patterns by which `cpus/` and perf's `mapfile.csv` say which CPUs a table is for.

use regex_lite::Regex;

use crate::machine::CpuId;

/// The bits of a MIDR that tell the revisions of one core apart.
const VARIANT_AND_REVISION: u64 = 0x00f0_000f;

/// Whether a pattern matches a CPU.
///
/// An x86 pattern is a regular expression, with or without the stepping. An Arm pattern is a
/// MIDR, whose variant and revision are the lowest that match.
pub(crate) fn matches(pattern: &str, id: &CpuId) -> bool {
    match id {
        CpuId::Arm { midr } => match pattern.parse() {
            Ok(CpuId::Arm { midr: lowest }) => {
                (midr ^ lowest) & !VARIANT_AND_REVISION == 0
                    && midr & VARIANT_AND_REVISION >= lowest & VARIANT_AND_REVISION
            }
            _ => matches_text(pattern, &id.to_string()),
        },
        CpuId::X86 {
            vendor,
            family,
            model,
            stepping,
        } => {
            let without_stepping = format!("{vendor}-{family}-{model:X}");
            let with_stepping = format!("{without_stepping}-{:X}", stepping.unwrap_or(0));
            matches_text(pattern, &without_stepping) || matches_text(pattern, &with_stepping)
        }
    }
}

fn matches_text(pattern: &str, text: &str) -> bool {
    // Compiling a pattern costs far more than seeing that its first characters rule it out.
    let prefix = literal_prefix(pattern);
    text.get(..prefix.len())
        .is_some_and(|start| start.eq_ignore_ascii_case(prefix))
        && Regex::new(&format!("(?i)^(?:{pattern})$")).is_ok_and(|regex| regex.is_match(text))
}

/// Characters with which every match of a regular expression starts.
fn literal_prefix(pattern: &str) -> &str {
    let before_groups = pattern.split('(').next().unwrap_or_default();
    if before_groups.contains('|') {
        return "";
    }
    let plain = pattern
        .find(|character: char| !character.is_ascii_alphanumeric() && character != '-')
        .unwrap_or(pattern.len());
    // A `?` or `*` may follow, and make the last of them optional.
    &pattern[..plain.saturating_sub(1)]
}
