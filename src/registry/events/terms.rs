//! Terms such as `event=0xc0,inv`, and the sysfs formats that place them in an encoding.

use super::encoding::Encoding;
use crate::machine::Pmu;

/// perf's terms for sampling and display, which do not change what is counted.
const IGNORED: [&str; 8] = [
    "name",
    "period",
    "freq",
    "metric-id",
    "time",
    "call-graph",
    "stack-size",
    "max-stack",
];

/// Why a term cannot be put into an encoding.
#[derive(Debug, thiserror::Error)]
pub(crate) enum TermError {
    #[error("it needs a value for `{0}`; add {0}=N")]
    NeedsValue(String),
    #[error("sysfs describes `{name}` as `{format}`, which is no bit range")]
    BadFormat { name: String, format: String },
    #[error("the {pmu} PMU has no term `{name}`; it has {}", .known.join(", "))]
    Unknown {
        pmu: String,
        name: String,
        known: Vec<String>,
    },
    #[error("`{value}` is no value for `{name}`; write a decimal number, or 0x and hexadecimal")]
    NotANumber { name: String, value: String },
    #[error("{value} does not fit `{name}`, which goes up to {max:#x} on {pmu}")]
    TooLarge {
        pmu: String,
        name: String,
        value: String,
        max: u64,
    },
    #[error("`{0}` goes in config3, which pmtop cannot set")]
    Config3(String),
}

/// One of the comma-separated parts between a PMU's slashes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Term<'a> {
    pub name: &'a str,
    /// A term with no value is a flag that is set to 1, or else an event's name.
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

/// A number, which is hexadecimal after `0x` and otherwise decimal.
pub(super) fn number(text: &str) -> Option<u64> {
    let text = text.trim();
    match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(digits) => hexadecimal(digits),
        None => text.parse().ok(),
    }
}

pub(super) fn hexadecimal(digits: &str) -> Option<u64> {
    // The parser would also take a sign.
    if !digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return None;
    }
    u64::from_str_radix(digits, 16).ok()
}

/// The value of `r00c0` or `r0xc0`.
pub(super) fn raw_code(name: &str) -> Option<u64> {
    let digits = name.strip_prefix('r')?;
    hexadecimal(digits.strip_prefix("0x").unwrap_or(digits))
}

/// Where a term's bits go: `config:0-7,32-35`.
#[derive(Clone, Copy, Debug, PartialEq)]
struct BitField {
    /// Which `config` field, from 0 to 3.
    word: u8,
    mask: u64,
}

impl BitField {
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

    /// A value as bits of the field; none if it does not fit. Its low bits fill the lowest range,
    /// and the rest spill into the next.
    fn spread(self, mut value: u64) -> Option<u64> {
        let mut bits = 0;
        for position in (0..64).filter(|position| self.mask >> position & 1 == 1) {
            bits |= (value & 1) << position;
            value >>= 1;
        }
        (value == 0).then_some(bits)
    }
}

/// The first of `terms` that is an event's name: it has no value, and is no field of these PMUs.
pub(super) fn event_name<'a>(terms: &[Term<'a>], pmus: &[&Pmu]) -> Option<&'a str> {
    let bare = terms.iter().filter(|term| term.value.is_none());
    bare.map(|term| term.name)
        .find(|name| !pmus.iter().any(|pmu| is_field(pmu, name)))
}

fn is_field(pmu: &Pmu, name: &str) -> bool {
    pmu.formats.contains_key(name) || BitField::whole(name).is_some() || is_ignored(name)
}

/// Sets the terms in order, so that a later one replaces an earlier.
pub(super) fn apply(
    pmu: &Pmu,
    terms: &[Term<'_>],
    encoding: &mut Encoding,
) -> Result<(), TermError> {
    for (index, term) in terms.iter().enumerate() {
        if is_ignored(term.name) && !pmu.formats.contains_key(term.name) {
            continue;
        }
        // sysfs writes `?` for a value that the user has to give.
        if term.value != Some("?") {
            set(pmu, *term, encoding)?;
        } else if !terms[index + 1..]
            .iter()
            .any(|later| later.name == term.name)
        {
            return Err(TermError::NeedsValue(term.name.to_owned()));
        }
    }
    Ok(())
}

fn field_of(pmu: &Pmu, name: &str) -> Result<BitField, TermError> {
    match pmu.formats.get(name) {
        Some(format) => BitField::parse(format).ok_or_else(|| TermError::BadFormat {
            name: name.to_owned(),
            format: format.clone(),
        }),
        None => BitField::whole(name).ok_or_else(|| TermError::Unknown {
            pmu: pmu.name.clone(),
            name: name.to_owned(),
            known: pmu
                .formats
                .keys()
                .cloned()
                .chain(["config".to_owned()])
                .collect(),
        }),
    }
}

fn set(
    pmu: &Pmu,
    Term { name, value }: Term<'_>,
    encoding: &mut Encoding,
) -> Result<(), TermError> {
    let field = field_of(pmu, name)?;
    let text = value.unwrap_or("1");
    let value = number(text).ok_or_else(|| TermError::NotANumber {
        name: name.to_owned(),
        value: text.to_owned(),
    })?;
    let bits = field.spread(value).ok_or_else(|| TermError::TooLarge {
        pmu: pmu.name.clone(),
        name: name.to_owned(),
        value: text.to_owned(),
        max: u64::MAX >> field.mask.count_zeros(),
    })?;
    let word = match field.word {
        0 => &mut encoding.config,
        1 => &mut encoding.config1,
        2 => &mut encoding.config2,
        _ if bits == 0 => return Ok(()),
        _ => return Err(TermError::Config3(name.to_owned())),
    };
    *word = *word & !field.mask | bits;
    Ok(())
}

/// Whether a term is one of perf's that do not change what is counted.
pub(super) fn is_ignored(name: &str) -> bool {
    IGNORED.contains(&name)
}
