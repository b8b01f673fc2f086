//! Which names are the same or alike.

/// A longer word gets no suggestions.
const MAX_TYPO_BYTES: usize = 128;
const MAX_SUGGESTIONS: usize = 3;

/// The form in which names are compared: lower case, and with `_` for `.`.
pub(super) fn fold(name: &str) -> String {
    name.to_ascii_lowercase().replace('.', "_")
}

/// Up to three of `names` that `typo` may be a slip for, all equally close to it.
pub(super) fn closest<'a>(typo: &str, names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    if typo.len() > MAX_TYPO_BYTES {
        return Vec::new();
    }
    let typo = with_one_separator(typo);
    let max_edits = (typo.len() / 4).clamp(1, 3);
    let typed_letters = letter_set(&typo);
    let mut scored = Vec::new();
    for name in names.filter(|name| name.len().abs_diff(typo.len()) <= max_edits) {
        // An edit changes the set of letters by two at most, which rules out most names cheaply.
        if (letter_set(name) ^ typed_letters).count_ones() as usize > 2 * max_edits {
            continue;
        }
        let distance = strsim::osa_distance(&typo, &with_one_separator(name));
        if distance <= max_edits {
            scored.push((distance, name));
        }
    }
    let least = scored.iter().map(|(distance, _)| *distance).min();
    scored.retain(|(distance, _)| Some(*distance) == least);
    scored.dedup();
    scored.truncate(MAX_SUGGESTIONS);
    scored.into_iter().map(|(_, name)| name).collect()
}

/// People confuse `.`, `-` and `_` more often than they mistype them, so all three count as one.
fn with_one_separator(name: &str) -> String {
    fold(name).replace('-', "_")
}

/// A bit for each byte value that occurs, modulo 64, whatever its case and apart from separators.
fn letter_set(name: &str) -> u64 {
    let bit = |byte: u8| 1 << (byte.to_ascii_uppercase() % 64);
    name.bytes().fold(0, |set, byte| set | bit(byte)) & !(bit(b'.') | bit(b'-') | bit(b'_'))
}
