//! Terms such as `event=0xc0,inv`, and the sysfs formats that place them in an encoding.

use super::Encoding;
use crate::machine::Pmu;

/// perf's terms for sampling and display, which do not change what is counted.
const IGNORED: [&str; 4] = ["name", "period", "freq", "metric-id"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Term<'a> {
    pub name: &'a str,
    /// None stands for 1, or makes the term an event's name.
    pub value: Option<&'a str>,
}

pub(super) fn split(text: &str) -> impl Iterator<Item = Term<'_>> {
    text.split(',')
        .map(str::trim)
        .filter(|term| !term.is_empty())
        .map(|term| match term.split_once('=') {
            Some((name, value)) => Term {
                name: name.trim_end(),
                value: Some(value.trim_start()),
            },
            None => Term {
                name: term,
                value: None,
            },
        })
}

/// Hexadecimal after `0x`, else decimal.
pub(super) fn number(text: &str) -> Option<u64> {
    let text = text.trim();
    match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(digits) => hexadecimal(digits),
        None => text.parse().ok(),
    }
}

pub(super) fn hexadecimal(digits: &str) -> Option<u64> {
    let plain = digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    u64::from_str_radix(digits, 16).ok().filter(|_| plain)
}

/// The value of `r00c0` or `r0xc0`.
pub(super) fn raw_code(name: &str) -> Option<u64> {
    let digits = name.strip_prefix('r')?;
    hexadecimal(digits.strip_prefix("0x").unwrap_or(digits))
}

/// Where a term's bits go: `config:0-7,32-35`.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Field {
    word: u8,
    mask: u64,
}

impl Field {
    fn parse(format: &str) -> Option<Self> {
        let (word, ranges) = format.trim().split_once(':')?;
        let mut mask = 0;
        for range in ranges.split(',') {
            let (low, high) = range.split_once('-').unwrap_or((range, range));
            let (low, high): (u32, u32) = (low.trim().parse().ok()?, high.trim().parse().ok()?);
            if low > high || high > 63 {
                return None;
            }
            mask |= (u64::MAX >> (63 - high)) & (u64::MAX << low);
        }
        Some(Self {
            mask,
            ..Self::whole(word)?
        })
    }

    fn whole(word: &str) -> Option<Self> {
        let words = ["config", "config1", "config2", "config3"];
        Some(Self {
            word: words.iter().position(|known| *known == word)? as u8,
            mask: u64::MAX,
        })
    }

    /// The value's low bits fill the lowest range, and the rest spill into the next.
    fn spread(self, mut value: u64) -> Option<u64> {
        let mut bits = 0;
        for position in (0..64).filter(|position| self.mask >> position & 1 == 1) {
            bits |= (value & 1) << position;
            value >>= 1;
        }
        (value == 0).then_some(bits)
    }
}

pub(super) fn is_field(pmu: &Pmu, name: &str) -> bool {
    pmu.formats.contains_key(name) || Field::whole(name).is_some() || IGNORED.contains(&name)
}

/// Sets the terms in order, so that a later one replaces an earlier.
pub(super) fn apply(pmu: &Pmu, terms: &[Term<'_>], encoding: &mut Encoding) -> Result<(), String> {
    for (index, term) in terms.iter().enumerate() {
        let replaced = || {
            terms[index + 1..]
                .iter()
                .any(|later| later.name == term.name)
        };
        match term.value {
            _ if IGNORED.contains(&term.name) && !pmu.formats.contains_key(term.name) => {}
            Some("?") if replaced() => {}
            Some("?") => return Err(format!("it needs a value for `{0}`; add {0}=N", term.name)),
            _ => set(pmu, *term, encoding)?,
        }
    }
    Ok(())
}

fn set(pmu: &Pmu, Term { name, value }: Term<'_>, encoding: &mut Encoding) -> Result<(), String> {
    let field = match pmu.formats.get(name) {
        Some(format) => Field::parse(format).ok_or_else(|| {
            format!("sysfs describes `{name}` as `{format}`, which is no bit range")
        })?,
        None => Field::whole(name).ok_or_else(|| unknown_term(pmu, name))?,
    };
    let text = value.unwrap_or("1");
    let value = number(text).ok_or_else(|| {
        format!("`{text}` is no value for `{name}`; write a decimal number, or 0x and hexadecimal")
    })?;
    let bits = field.spread(value).ok_or_else(|| {
        let width = field.mask.count_ones();
        let most = u64::MAX >> (64 - width);
        format!(
            "{text} does not fit `{name}`, which goes up to {most:#x} on {}",
            pmu.name
        )
    })?;
    let word = match field.word {
        0 => &mut encoding.config,
        1 => &mut encoding.config1,
        2 => &mut encoding.config2,
        _ if bits == 0 => return Ok(()),
        _ => return Err(format!("`{name}` goes in config3, which pmtop cannot set")),
    };
    *word = *word & !field.mask | bits;
    Ok(())
}

fn unknown_term(pmu: &Pmu, name: &str) -> String {
    let known: Vec<_> = pmu
        .formats
        .keys()
        .map(String::as_str)
        .chain(["config"])
        .collect();
    format!(
        "the {} PMU has no term `{name}`; it has {}",
        pmu.name,
        known.join(", ")
    )
}

pub(super) fn is_ignored(name: &str) -> bool {
    IGNORED.contains(&name)
}
