//! Sets of CPU numbers, written as the kernel writes them: `0,2-5`.

use std::{collections::BTreeSet, fmt, str::FromStr};

/// The highest CPU number. It is far above any kernel's, and keeps `0-4000000000` from filling
/// memory.
const MAX_CPU: u32 = 65_535;

/// A set of CPU numbers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct CpuSet(BTreeSet<u32>);

/// The part of a CPU list that does not parse.
#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a CPU number or range up to {MAX_CPU}; write a list such as 0,2-5")]
pub(crate) struct BadCpuList(String);

impl CpuSet {
    pub fn contains(&self, cpu: u32) -> bool {
        self.0.contains(&cpu)
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        self.0.iter().copied()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromIterator<u32> for CpuSet {
    fn from_iter<I: IntoIterator<Item = u32>>(cpus: I) -> Self {
        Self(cpus.into_iter().collect())
    }
}

impl FromStr for CpuSet {
    type Err = BadCpuList;

    fn from_str(list: &str) -> Result<Self, BadCpuList> {
        let mut cpus = BTreeSet::new();
        for range in list
            .split(',')
            .map(str::trim)
            .filter(|range| !range.is_empty())
        {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            match (first.trim().parse::<u32>(), last.trim().parse::<u32>()) {
                (Ok(first), Ok(last)) if first <= last && last <= MAX_CPU => {
                    cpus.extend(first..=last);
                }
                _ => return Err(BadCpuList(range.to_owned())),
            }
        }
        Ok(Self(cpus))
    }
}

impl fmt::Display for CpuSet {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut cpus = self.iter().peekable();
        while let Some(first) = cpus.next() {
            let mut last = first;
            while let Some(next) = cpus.next_if_eq(&(last + 1)) {
                last = next;
            }
            write!(out, "{first}")?;
            if last > first {
                write!(out, "-{last}")?;
            }
            if cpus.peek().is_some() {
                out.write_str(",")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sparse_lists_keep_their_numbers() {
        let cpus: CpuSet = "0,2-3,8\n".parse().unwrap();
        assert_eq!(cpus.iter().collect::<Vec<_>>(), [0, 2, 3, 8]);
        assert_eq!(cpus.to_string(), "0,2-3,8");
    }

    #[test]
    fn malformed_ranges_are_refused() {
        for list in ["3-1", "0-4000000000", "one", "-1"] {
            assert!(list.parse::<CpuSet>().is_err(), "{list}");
        }
    }
}
