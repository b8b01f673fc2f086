//! The figures that the kernel keeps anyway, which need no privilege.

use std::ops::{Index, IndexMut};

use crate::{
    plan::software,
    registry::{Account, Counting, Event, Mode},
    value::{Absence, Note, Value},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ProcField {
    /// Nanoseconds on a CPU.
    Runtime,
    UserTime,
    SystemTime,
    RunWait,
    StealTime,
    Faults,
    MinorFaults,
    MajorFaults,
    Switches,
    Migrations,
}

const FIELDS: usize = ProcField::Migrations as usize + 1;

impl ProcField {
    /// The figure that is this event, or that takes its place where it cannot be counted.
    pub fn standing_in_for(event: &Event) -> Option<Self> {
        match &event.counting {
            Counting::Accounting(Account::UserTime) => Some(Self::UserTime),
            Counting::Accounting(Account::SystemTime) => Some(Self::SystemTime),
            Counting::Accounting(Account::RunWait) => Some(Self::RunWait),
            Counting::Accounting(Account::StealTime) => Some(Self::StealTime),
            Counting::Perf { encodings, .. } => {
                let encoding = encodings
                    .first()
                    .filter(|encoding| encoding.mode == Mode::Both)?;
                let equivalents = [
                    (software::CPU_CLOCK, Self::Runtime),
                    (software::TASK_CLOCK, Self::Runtime),
                    (software::FAULTS, Self::Faults),
                    (software::MINOR_FAULTS, Self::MinorFaults),
                    (software::MAJOR_FAULTS, Self::MajorFaults),
                    (software::CONTEXT_SWITCHES, Self::Switches),
                    (software::MIGRATIONS, Self::Migrations),
                ];
                let found = equivalents
                    .into_iter()
                    .find(|(config, _)| software::is(encoding, *config));
                found.map(|(_, field)| field)
            }
            _ => None,
        }
    }
}

/// A set of fields, so that files which hold none of them are not read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Wanted(u16);

impl Wanted {
    pub fn any_of(self, fields: &[ProcField]) -> bool {
        fields.iter().any(|field| self.0 >> *field as u16 & 1 == 1)
    }

    pub fn and(self, field: ProcField) -> Self {
        Self(self.0 | 1 << field as u16)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

impl FromIterator<ProcField> for Wanted {
    fn from_iter<I: IntoIterator<Item = ProcField>>(fields: I) -> Self {
        fields.into_iter().fold(Self::default(), Self::and)
    }
}

/// Totals, or their changes, for a task or a CPU; none where a figure is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Accounts([Option<u64>; FIELDS]);

impl Accounts {
    /// Of a task at its birth, or one that did not run. Steal time is not kept for tasks.
    pub const ZERO: Self = {
        let mut figures = [Some(0); FIELDS];
        figures[ProcField::StealTime as usize] = None;
        Self(figures)
    };

    fn zip(&self, other: &Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|field| {
            Some(combine(self.0[field]?, other.0[field]?))
        }))
    }

    /// `/proc/stat` is known to step back by a little, which is no overflow.
    pub fn since(&self, earlier: &Self) -> Self {
        self.zip(earlier, u64::saturating_sub)
    }

    pub fn plus(&self, other: &Self) -> Self {
        self.zip(other, u64::saturating_add)
    }

    pub fn share(&self, share: f64) -> Self {
        Self(
            self.0
                .map(|figure| Some((figure? as f64 * share).round() as u64)),
        )
    }

    /// Each figure of this, or else of `other`.
    pub fn or(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|field| {
            self.0[field].or(other.0[field])
        }))
    }

    pub fn set_faults(&mut self, minor: u64, major: u64) {
        self[ProcField::MinorFaults] = Some(minor);
        self[ProcField::MajorFaults] = Some(major);
        self[ProcField::Faults] = Some(minor + major);
    }

    pub fn of_usage(usage: &libc::rusage) -> Self {
        let nanoseconds =
            |time: libc::timeval| time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1000;
        let (user, system) = (nanoseconds(usage.ru_utime), nanoseconds(usage.ru_stime));
        let mut accounts = Self::default();
        accounts[ProcField::UserTime] = Some(user);
        accounts[ProcField::SystemTime] = Some(system);
        accounts[ProcField::Runtime] = Some(user + system);
        accounts[ProcField::Switches] = Some((usage.ru_nvcsw + usage.ru_nivcsw) as u64);
        accounts.set_faults(usage.ru_minflt as u64, usage.ru_majflt as u64);
        accounts
    }

    pub fn busy_seconds(&self) -> Value {
        self[ProcField::Runtime].map_or(Value::Absent(Absence::NotCounted), |nanoseconds| {
            Value::exact(nanoseconds as f64 / 1e9).noted(Note::FromProc)
        })
    }
}

impl Index<ProcField> for Accounts {
    type Output = Option<u64>;

    fn index(&self, field: ProcField) -> &Option<u64> {
        &self.0[field as usize]
    }
}

impl IndexMut<ProcField> for Accounts {
    fn index_mut(&mut self, field: ProcField) -> &mut Option<u64> {
        &mut self.0[field as usize]
    }
}
