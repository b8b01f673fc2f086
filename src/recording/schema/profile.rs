//! The samples in a `tick` line. They are stored with their names, so a replay needs no binaries.

use std::sync::Arc;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::count::StoredAbsence;
use crate::source::{
    CallStack, Function, Owner, Profile, SampleDetail, SampleWeight, SampledEvent, StackSamples,
};

/// A deeper stack is taken for damage.
const MAX_FRAMES: usize = 1024;

/// `O` is the stored form of an owner.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct StoredProfile<O> {
    detail: StoredDetail,
    events: Vec<StoredSampledEvent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    covered: Option<Vec<u32>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    only: Option<u32>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    uneven: bool,
    /// Each one's name and object.
    functions: Vec<(Option<Arc<str>>, Arc<str>)>,
    stacks: Vec<StoredStack>,
    samples: Vec<StoredSamples<O>>,
}

/// The owner, CPU, event and stack, and then the number of samples and the sums of their periods
/// and of the periods' squares.
type StoredSamples<O> = (O, u32, usize, usize, u64, f64, f64);

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum StoredDetail {
    Function,
    Callers,
    #[serde(other)]
    Line,
}

#[derive(Debug, Serialize, Deserialize)]
struct StoredSampledEvent {
    key: Arc<str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    absence: Option<StoredAbsence>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    user_only: bool,
}

#[derive(Debug, Serialize, Deserialize)]
struct StoredStack {
    frames: Vec<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<Arc<str>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    kernel: bool,
}

impl<O> StoredProfile<O> {
    pub fn new(profile: &Profile, mut store_owner: impl FnMut(&Owner) -> O) -> Self {
        let (mut functions, mut stacks) = (IndexSet::new(), IndexSet::new());
        let mut samples = Vec::with_capacity(profile.stacks.len());
        for it in &profile.stacks {
            let (stack, _) = stacks.insert_full(&it.stack);
            let SampleWeight {
                samples: number,
                sum,
                squares,
            } = it.weight;
            samples.push((
                store_owner(&it.owner),
                it.cpu,
                it.event,
                stack,
                number,
                sum,
                squares,
            ));
        }
        let stacks = stacks.into_iter().map(|stack| StoredStack {
            frames: stack
                .frames
                .iter()
                .map(|it| functions.insert_full(it).0)
                .collect(),
            line: stack.line.clone(),
            kernel: stack.in_kernel,
        });
        let events = profile.events.iter().map(|event| StoredSampledEvent {
            key: event.key.clone(),
            absence: event.absence.map(Into::into),
            user_only: event.is_user_only,
        });
        Self {
            detail: match profile.detail {
                SampleDetail::Function => StoredDetail::Function,
                SampleDetail::Callers => StoredDetail::Callers,
                SampleDetail::Line => StoredDetail::Line,
            },
            events: events.collect(),
            covered: profile.covered.clone(),
            only: profile.only,
            uneven: profile.is_uneven,
            stacks: stacks.collect(),
            functions: (functions
                .into_iter()
                .map(|it| (it.name.clone(), it.object.clone())))
            .collect(),
            samples,
        }
    }

    /// None if it refers to something that it does not list, or has an impossible number.
    pub fn load(mut self, load_owner: impl Fn(O) -> Option<Owner>) -> Option<Profile> {
        let functions = self.functions.into_iter();
        let functions = Vec::from_iter(functions.map(|(name, object)| {
            Arc::new(Function {
                name,
                object,
                uprobes: Vec::new(),
            })
        }));
        let mut stacks = Vec::new();
        for stack in self.stacks {
            if !(1..=MAX_FRAMES).contains(&stack.frames.len()) {
                return None;
            }
            let frames = stack.frames.iter().map(|at| functions.get(*at).cloned());
            stacks.push(Arc::new(CallStack {
                frames: frames.collect::<Option<_>>()?,
                line: stack.line,
                in_kernel: stack.kernel,
            }));
        }
        let mut loaded = Vec::new();
        for (owner, cpu, event, stack, samples, sum, squares) in self.samples {
            if event >= self.events.len() || sum < 0.0 || squares < 0.0 {
                return None;
            }
            loaded.push(StackSamples {
                owner: load_owner(owner)?,
                cpu,
                event,
                stack: stacks.get(stack)?.clone(),
                weight: SampleWeight {
                    samples,
                    sum,
                    squares,
                },
            });
        }
        let events = self.events.into_iter().map(|event| SampledEvent {
            key: event.key,
            absence: event.absence.map(Into::into),
            is_user_only: event.user_only,
        });
        self.covered
            .iter_mut()
            .for_each(|pids| pids.sort_unstable());
        Some(Profile {
            events: events.collect(),
            stacks: loaded,
            covered: self.covered,
            only: self.only,
            is_uneven: self.uneven,
            detail: match self.detail {
                StoredDetail::Function => SampleDetail::Function,
                StoredDetail::Callers => SampleDetail::Callers,
                StoredDetail::Line => SampleDetail::Line,
            },
        })
    }
}
