//! Where in their code the tasks of a tick were found by samples.

use std::{
    cmp::Ordering,
    hash::{Hash, Hasher},
    ops::AddAssign,
    sync::Arc,
};

use super::owner::Owner;
use crate::value::Absence;

/// What is to be sampled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ProfileDemand {
    /// The only process whose functions are wanted, of all that are watched.
    pub only: Option<u32>,
    pub detail: SampleDetail,
    /// The kernel's symbols are read only if it has many samples, and no tick waits long for them.
    pub are_kernel_names_optional: bool,
}

/// How much is known of each sample. Each level costs more, and has all that the earlier ones have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SampleDetail {
    #[default]
    Function,
    Callers,
    Line,
}

/// The samples of one tick.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Profile {
    /// The first is the clock.
    pub events: Vec<SampledEvent>,
    pub stacks: Vec<StackSamples>,
    /// The processes that were sampled, in rising order, unless all were.
    pub covered: Option<Vec<u32>>,
    /// As it was demanded.
    pub only: Option<u32>,
    pub detail: SampleDetail,
    /// Some of the work was likelier to be sampled than the rest, so errors say too little.
    pub is_uneven: bool,
}

/// An event that was to be sampled.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SampledEvent {
    pub key: Arc<str>,
    /// Why it has no samples.
    pub absence: Option<Absence>,
    /// Kernel mode could not be sampled.
    pub is_user_only: bool,
}

/// One event's samples of one task on one CPU that had the same stack.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct StackSamples {
    pub owner: Owner,
    pub cpu: u32,
    /// An index into `Profile::events`.
    pub event: usize,
    pub stack: Arc<CallStack>,
    pub weight: SampleWeight,
}

/// A place in the code.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct CallStack {
    /// The function that ran, and then its callers. It is never empty.
    pub frames: Vec<Arc<Function>>,
    /// `FILE:LINE` in the first.
    pub line: Option<Arc<str>>,
    /// The sample was taken in kernel mode.
    pub in_kernel: bool,
}

/// A function. Its name and object identify it, so that it is the same in every process and build.
#[derive(Clone, Debug)]
pub(crate) struct Function {
    /// None for the code of an object that no symbol covers.
    pub name: Option<Arc<str>>,
    /// A file's name without its folder, or `[kernel]`, `[vdso]`, `[jit]`, `[unknown]` or a module.
    pub object: Arc<str>,
    /// The events that count its calls: one for each symbol of this name that has been sampled.
    pub uprobes: Vec<String>,
}

/// Some samples, with the sum of their periods and of the periods' squares.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct SampleWeight {
    pub samples: u64,
    pub sum: f64,
    pub squares: f64,
}

impl Profile {
    pub const CLOCK: usize = 0;

    /// Roughly the memory that it takes. Functions are shared with other ticks.
    pub fn bytes(&self) -> usize {
        let of_stack = |it: &StackSamples| size_of::<CallStack>() + size_of_val(&*it.stack.frames);
        size_of_val(&*self.stacks) + self.stacks.iter().map(of_stack).sum::<usize>()
    }

    pub fn covers(&self, owner: &Owner) -> bool {
        match (&self.covered, owner.process()) {
            _ if *owner == Owner::Idle => false,
            (None, _) => true,
            (Some(pids), Some(process)) => pids.binary_search(&process.pid).is_ok(),
            (Some(_), None) => false,
        }
    }
}

impl Function {
    pub const KERNEL: &str = "[kernel]";

    pub fn new(name: Option<&str>, object: &str) -> Self {
        Self {
            name: name.map(Arc::from),
            object: object.into(),
            uprobes: Vec::new(),
        }
    }

    /// Its name, or else its object's in brackets.
    pub fn label(&self) -> std::borrow::Cow<'_, str> {
        match &self.name {
            Some(name) => (**name).into(),
            None if self.object.starts_with('[') => (*self.object).into(),
            None => format!("[{}]", self.object).into(),
        }
    }

    /// Whether it is the kernel's or a module's.
    pub fn is_in_kernel(&self) -> bool {
        self.object.starts_with('[') && !matches!(&*self.object, "[vdso]" | "[jit]" | "[unknown]")
    }

    fn identity(&self) -> (Option<&str>, &str) {
        (self.name.as_deref(), &self.object)
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl PartialOrd for Function {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Function {
    fn cmp(&self, other: &Self) -> Ordering {
        self.identity().cmp(&other.identity())
    }
}

impl SampleWeight {
    pub fn of_period(period: u64) -> Self {
        let period = period as f64;
        Self {
            samples: 1,
            sum: period,
            squares: period * period,
        }
    }

    /// The relative standard error of its share of `all`, which includes it.
    pub fn error_of_share(self, all: Self) -> Option<f64> {
        let share = self.sum / all.sum;
        // The next sample might have fallen elsewhere, although none has so far.
        let others = (all.squares - self.squares).max(all.squares / all.samples as f64);
        let variance = (1.0 - share).powi(2) * self.squares + share.powi(2) * others;
        Some(variance.sqrt() / self.sum).filter(|it| it.is_finite())
    }
}

impl AddAssign for SampleWeight {
    fn add_assign(&mut self, other: Self) {
        self.samples = self.samples.saturating_add(other.samples);
        self.sum += other.sum;
        self.squares += other.squares;
    }
}
