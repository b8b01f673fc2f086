//! The counts that the kernel keeps for every task and CPU anyway, which need no privilege.

use std::ops::{Index, IndexMut};

use crate::{
    plan::software,
    registry::{Counting, Event, KernelStat, Mode},
    source::cross_check::Work,
    value::{Absence, Note, Value},
};

/// One count of the kernel's accounting. Times are in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ProcField {
    /// Time on a CPU.
    Runtime,
    UserTime,
    SystemTime,
    /// Time on a run queue, waiting for a CPU.
    RunWait,
    StealTime,
    Faults,
    MinorFaults,
    MajorFaults,
    Switches,
    VoluntarySwitches,
    InvoluntarySwitches,
    /// Time in state D, and on futexes. Only the BPF collector has these two.
    IoWait,
    FutexWait,
    ReadBytes,
    WriteBytes,
    Migrations,
}

const FIELDS: usize = ProcField::Migrations as usize + 1;

/// The unit in which `getrusage` gives storage traffic.
const BYTES_PER_BLOCK: u64 = 512;

/// The software events that the accounting counts too.
const SOFTWARE_EQUIVALENTS: [(u64, ProcField); 7] = [
    (software::CPU_CLOCK, ProcField::Runtime),
    (software::TASK_CLOCK, ProcField::Runtime),
    (software::FAULTS, ProcField::Faults),
    (software::MINOR_FAULTS, ProcField::MinorFaults),
    (software::MAJOR_FAULTS, ProcField::MajorFaults),
    (software::CONTEXT_SWITCHES, ProcField::Switches),
    (software::MIGRATIONS, ProcField::Migrations),
];

impl ProcField {
    /// The field that is this event, or that is its fallback where it cannot be counted.
    pub fn of(event: &Event) -> Option<Self> {
        match &event.counting {
            Counting::Accounting(KernelStat::UserTime) => Some(Self::UserTime),
            Counting::Accounting(KernelStat::SystemTime) => Some(Self::SystemTime),
            Counting::Accounting(KernelStat::RunWait) => Some(Self::RunWait),
            Counting::Accounting(KernelStat::StealTime) => Some(Self::StealTime),
            Counting::Accounting(KernelStat::VoluntarySwitches) => Some(Self::VoluntarySwitches),
            Counting::Accounting(KernelStat::InvoluntarySwitches) => {
                Some(Self::InvoluntarySwitches)
            }
            Counting::Accounting(KernelStat::IoWait) => Some(Self::IoWait),
            Counting::Accounting(KernelStat::FutexWait) => Some(Self::FutexWait),
            Counting::Accounting(KernelStat::ReadBytes) => Some(Self::ReadBytes),
            Counting::Accounting(KernelStat::WriteBytes) => Some(Self::WriteBytes),
            Counting::Perf { encodings, .. } => {
                let encoding = encodings.first().filter(|it| it.mode == Mode::Both)?;
                let mut equivalents = SOFTWARE_EQUIVALENTS.into_iter();
                let (_, field) = equivalents.find(|(config, _)| software::is(encoding, *config))?;
                Some(field)
            }
            _ => None,
        }
    }

    pub fn is_wait(self) -> bool {
        ProcFields::WAITS.contains(self.into())
    }

    pub fn is_io(self) -> bool {
        ProcFields::IO.contains(self.into())
    }
}

bitflags::bitflags! {
    /// A set of fields, so that files which hold none of them are not read.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct ProcFields: u16 {
        const RUNTIME = 1 << ProcField::Runtime as u16;
        const RUN_WAIT = 1 << ProcField::RunWait as u16;
        /// All three counts of context switches.
        const SWITCHES = 1 << ProcField::Switches as u16
            | 1 << ProcField::VoluntarySwitches as u16
            | 1 << ProcField::InvoluntarySwitches as u16;
        const WAITS = 1 << ProcField::IoWait as u16 | 1 << ProcField::FutexWait as u16;
        const IO = 1 << ProcField::ReadBytes as u16 | 1 << ProcField::WriteBytes as u16;
        const MIGRATIONS = 1 << ProcField::Migrations as u16;
        /// User and system time.
        const TIMES = 1 << ProcField::UserTime as u16 | 1 << ProcField::SystemTime as u16;
        /// All three counts of page faults.
        const FAULTS = 1 << ProcField::Faults as u16
            | 1 << ProcField::MinorFaults as u16
            | 1 << ProcField::MajorFaults as u16;
        /// What a task's `stat` file has.
        const IN_STAT = Self::TIMES.bits() | Self::FAULTS.bits();
    }
}

impl From<ProcField> for ProcFields {
    fn from(field: ProcField) -> Self {
        Self::from_bits_retain(1 << field as u16)
    }
}

/// The accounting of a task or a CPU: totals, or their changes. A field is none where it is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ProcCounters([Option<u64>; FIELDS]);

impl ProcCounters {
    /// The counts of a task at its birth, or of one that did not run. Steal time is not kept for tasks.
    pub const ZERO: Self = {
        let mut fields = [Some(0); FIELDS];
        fields[ProcField::StealTime as usize] = None;
        Self(fields)
    };

    fn zip(&self, other: &Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|field| {
            Some(combine(self.0[field]?, other.0[field]?))
        }))
    }

    /// The change since `earlier`. `/proc/stat` can step back by a little, which is no overflow.
    pub fn since(&self, earlier: &Self) -> Self {
        self.zip(earlier, u64::saturating_sub)
    }

    pub fn plus(&self, other: &Self) -> Self {
        self.zip(other, u64::saturating_add)
    }

    /// The smaller of each field.
    pub fn min(&self, other: &Self) -> Self {
        self.zip(other, u64::min)
    }

    /// Each field times `share`.
    pub fn share(&self, share: f64) -> Self {
        Self(
            self.0
                .map(|count| Some((count? as f64 * share).round() as u64)),
        )
    }

    /// Each field of this, or else of `other`.
    pub fn or(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|field| {
            self.0[field].or(other.0[field])
        }))
    }

    /// Takes these fields from `other`.
    pub fn copy_from(&mut self, other: &Self, fields: ProcFields) {
        for field in (0..FIELDS).filter(|field| fields.bits() >> field & 1 == 1) {
            self.0[field] = other.0[field];
        }
    }

    pub fn set_faults(&mut self, minor: u64, major: u64) {
        self[ProcField::MinorFaults] = Some(minor);
        self[ProcField::MajorFaults] = Some(major);
        self[ProcField::Faults] = Some(minor + major);
    }

    pub fn set_switches(&mut self, voluntary: u64, involuntary: u64) {
        self[ProcField::VoluntarySwitches] = Some(voluntary);
        self[ProcField::InvoluntarySwitches] = Some(involuntary);
        self[ProcField::Switches] = Some(voluntary + involuntary);
    }

    /// From `getrusage`, for `RUSAGE_THREAD` or `RUSAGE_CHILDREN`.
    pub fn of_rusage(who: libc::c_int) -> Self {
        let mut usage = libc::rusage::default();
        // SAFETY: the pointer is to an rusage that lives across the call.
        unsafe { libc::getrusage(who, &mut usage) };
        let (user, system) = (nanoseconds(usage.ru_utime), nanoseconds(usage.ru_stime));
        let mut counters = Self::default();
        counters[ProcField::UserTime] = Some(user);
        counters[ProcField::SystemTime] = Some(system);
        counters[ProcField::Runtime] = Some(user + system);
        counters.set_switches(usage.ru_nvcsw as u64, usage.ru_nivcsw as u64);
        counters.set_faults(usage.ru_minflt as u64, usage.ru_majflt as u64);
        counters[ProcField::ReadBytes] = Some(usage.ru_inblock as u64 * BYTES_PER_BLOCK);
        counters[ProcField::WriteBytes] = Some(usage.ru_oublock as u64 * BYTES_PER_BLOCK);
        counters
    }

    pub fn has_faults(&self) -> bool {
        self[ProcField::Faults] > Some(0)
    }

    pub fn work(&self) -> Work {
        Work {
            seconds: self[ProcField::Runtime].unwrap_or(0) as f64 / 1e9,
            faults: self[ProcField::Faults].map(|faults| faults as f64),
        }
    }

    pub fn busy_seconds(&self) -> Value {
        self[ProcField::Runtime].map_or(Value::Absent(Absence::NotCounted), |nanoseconds| {
            Value::exact(nanoseconds as f64 / 1e9).noted(Note::FromProc)
        })
    }
}

fn nanoseconds(time: libc::timeval) -> u64 {
    time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1000
}

impl Index<ProcField> for ProcCounters {
    type Output = Option<u64>;

    fn index(&self, field: ProcField) -> &Option<u64> {
        &self.0[field as usize]
    }
}

impl IndexMut<ProcField> for ProcCounters {
    fn index_mut(&mut self, field: ProcField) -> &mut Option<u64> {
        &mut self.0[field as usize]
    }
}
