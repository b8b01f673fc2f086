//! Where a row's samples fell: in which functions, and for what it had entered the kernel.

use std::{hash::Hash, sync::Arc};

use rustc_hash::FxHashMap;

use crate::{
    registry::{NodeMeasure, NodeTree, TimePart},
    source::{CallStack, Function, Profile, SampleDetail, SampleWeight},
};

/// A function is named only if it has this share of at least so many samples.
const MIN_SHARE_OF_FUNCTION: f64 = 0.05;
const MIN_SAMPLES: u64 = 10;
const MAX_FUNCTIONS: usize = 5;

/// The starts of the names of the kernel's functions that serve an interrupt, whoever was running.
const INTERRUPTS: [&str; 4] = [
    "asm_sysvec_",
    "asm_common_interrupt",
    "el1_interrupt",
    "el0_interrupt",
];
/// What stands before a system call's name in that of its function.
const SYSTEM_CALLS: [&str; 4] = ["__x64_sys_", "__arm64_sys_", "__se_sys_", "__do_sys_"];
/// The libraries that only pass a program's request on to the kernel.
const WRAPPERS: [&str; 5] = ["libc.so", "libc-", "libpthread", "ld-musl", "[vdso]"];

type FunctionWeights = FxHashMap<Arc<Function>, SampleWeight>;

/// One row's samples.
#[derive(Clone, Debug, Default)]
pub(super) struct SampleSums {
    /// The clock's, by the function that ran.
    time: FunctionWeights,
    /// The clock's that could have fallen in either mode, and those of them in the kernel.
    of_both_modes: SampleWeight,
    in_kernel_mode: SampleWeight,
    /// Each other event's, by its key.
    events: FxHashMap<Arc<str>, FunctionWeights>,
    /// The same, by the program's own function that led there.
    callers: FxHashMap<Arc<str>, FunctionWeights>,
    /// The clock's that have kernel stacks, and those of them that each node has, by its index.
    kernel: SampleWeight,
    by_node: FxHashMap<usize, FunctionWeights>,
    /// Those in system calls, by the function that made the call, and its name if the stack has it.
    calls: FxHashMap<Option<Arc<Function>>, FxHashMap<Option<String>, SampleWeight>>,
}

/// The shares of the kernel's samples that page faults, switches and system calls have.
#[derive(Clone, Copy, Debug)]
pub(super) struct KernelShares {
    pub faults: f64,
    pub switches: f64,
    pub calls: f64,
}

/// The functions in which something arises, the largest share first.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Whereabouts {
    pub functions: Vec<(Arc<Function>, f64)>,
    /// The name of the event whose samples these are, or `time`.
    pub event: String,
}

fn add_weights<K: Clone + Eq + Hash>(
    sums: &mut FxHashMap<K, SampleWeight>,
    more: &FxHashMap<K, SampleWeight>,
) {
    for (key, weight) in more {
        *sums.entry(key.clone()).or_default() += *weight;
    }
}

fn add_each<K: Clone + Eq + Hash, L: Clone + Eq + Hash>(
    sums: &mut FxHashMap<K, FxHashMap<L, SampleWeight>>,
    more: &FxHashMap<K, FxHashMap<L, SampleWeight>>,
) {
    for (key, weights) in more {
        add_weights(sums.entry(key.clone()).or_default(), weights);
    }
}

fn total<K>(weights: &FxHashMap<K, SampleWeight>) -> SampleWeight {
    let mut total = SampleWeight::default();
    weights.values().for_each(|it| total += *it);
    total
}

fn kernel_names(stack: &CallStack) -> impl Iterator<Item = &str> + Clone {
    let frames = stack.frames.iter().take_while(|it| it.is_in_kernel());
    frames.filter_map(|it| it.name.as_deref())
}

/// The innermost function outside the kernel and the C library, or the nearest to that.
fn own_function(stack: &CallStack) -> &Arc<Function> {
    let mut in_user_mode = stack.frames.iter().filter(|it| !it.is_in_kernel());
    let is_own = |it: &&Arc<Function>| !WRAPPERS.iter().any(|start| it.object.starts_with(start));
    let own = in_user_mode.clone().find(is_own);
    own.or(in_user_mode.next()).unwrap_or(&stack.frames[0])
}

/// The first node that names one of a stack's frames in the kernel.
fn node_of(stack: &CallStack, tree: &NodeTree) -> Option<usize> {
    let has = |start: &str| kernel_names(stack).any(|name| name.starts_with(start));
    if INTERRUPTS.into_iter().any(has) {
        return None;
    }
    tree.nodes
        .iter()
        .position(|node| node.frames.iter().any(|it| has(it)))
}

fn system_call(stack: &CallStack) -> Option<&str> {
    kernel_names(stack).find_map(|name| SYSTEM_CALLS.iter().find_map(|it| name.strip_prefix(it)))
}

impl SampleSums {
    pub fn of(profile: &Profile, tree: &NodeTree) -> Self {
        let mut sums = Self::default();
        for samples in &profile.stacks {
            let (stack, weight) = (&*samples.stack, samples.weight);
            let add = |weights: &mut FunctionWeights, function: &Arc<Function>| {
                *weights.entry(function.clone()).or_default() += weight;
            };
            if samples.event != Profile::CLOCK {
                let key = &profile.events[samples.event].key;
                add(
                    sums.events.entry(key.clone()).or_default(),
                    &stack.frames[0],
                );
                add(
                    sums.callers.entry(key.clone()).or_default(),
                    own_function(stack),
                );
                continue;
            }
            add(&mut sums.time, &stack.frames[0]);
            if !profile.events[Profile::CLOCK].is_user_only && !profile.is_uneven {
                sums.of_both_modes += weight;
                if stack.in_kernel {
                    sums.in_kernel_mode += weight;
                }
            }
            if profile.detail < SampleDetail::Callers || kernel_names(stack).next().is_none() {
                continue;
            }
            sums.kernel += weight;
            let Some(node) = node_of(stack, tree) else {
                continue;
            };
            add(sums.by_node.entry(node).or_default(), own_function(stack));
            if tree.nodes[node].measure == NodeMeasure::Time(TimePart::SystemCalls) {
                let caller = stack.frames.iter().find(|it| !it.is_in_kernel());
                let of_caller = sums.calls.entry(caller.cloned()).or_default();
                *of_caller
                    .entry(system_call(stack).map(str::to_owned))
                    .or_default() += weight;
            }
        }
        sums
    }

    pub fn add(&mut self, other: &Self) {
        add_weights(&mut self.time, &other.time);
        add_each(&mut self.events, &other.events);
        add_each(&mut self.callers, &other.callers);
        add_each(&mut self.by_node, &other.by_node);
        add_each(&mut self.calls, &other.calls);
        self.kernel += other.kernel;
        self.of_both_modes += other.of_both_modes;
        self.in_kernel_mode += other.in_kernel_mode;
    }

    /// The kernel's share of the row's CPU time, if enough of that was sampled.
    pub fn share_in_kernel(&self) -> Option<f64> {
        (self.of_both_modes.samples >= MIN_SAMPLES)
            .then(|| self.in_kernel_mode.sum / self.of_both_modes.sum)
    }

    pub fn kernel_shares(&self, tree: &NodeTree) -> Option<KernelShares> {
        let share = |part| {
            let node = tree
                .nodes
                .iter()
                .position(|it| it.measure == NodeMeasure::Time(part));
            let weights = node.and_then(|at| self.by_node.get(&at));
            weights.map_or(0.0, |it| total(it).sum / self.kernel.sum)
        };
        (self.kernel.samples >= MIN_SAMPLES).then(|| KernelShares {
            faults: share(TimePart::PageFaults),
            switches: share(TimePart::Switches),
            calls: share(TimePart::SystemCalls),
        })
    }

    /// The system calls that have most samples, such as `read (61%) and write (30%)`.
    pub fn commonest_calls(&self) -> Vec<(String, f64)> {
        let (mut by_name, mut all) = (FxHashMap::<&str, f64>::default(), 0.0);
        for (caller, names) in &self.calls {
            let whole = total(names).sum;
            let named: f64 = whole - names.get(&None).map_or(0.0, |it| it.sum);
            all += whole;
            // On the way in and out a stack lacks the call's name. The same caller's others have it.
            for (name, weight) in names {
                if let Some(name) = name {
                    *by_name.entry(name).or_default() += weight.sum / named * whole;
                }
            }
            let wrapper = caller.as_ref().and_then(|it| it.name.as_deref());
            if let Some(wrapper) = wrapper.filter(|_| named == 0.0) {
                *by_name.entry(wrapper).or_default() += whole;
            }
        }
        let mut calls = Vec::from_iter(
            by_name
                .into_iter()
                .map(|(name, sum)| (name.to_owned(), sum / all)),
        );
        calls.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        calls
    }

    /// The functions in which the row runs.
    pub fn hottest(&self) -> Whereabouts {
        largest(Some(&self.time), "time").unwrap_or_default()
    }

    /// The functions in which a node arises, by its own event where that has enough samples.
    pub fn whereabouts(&self, tree: &NodeTree, at: usize) -> Whereabouts {
        let node = &tree.nodes[at];
        let is_of_time = matches!(node.measure, NodeMeasure::Time(_));
        let by_event = node.locator.and_then(|locator| {
            let input = tree.quantities[locator].inputs.first()?;
            let weights = if is_of_time {
                &self.callers
            } else {
                &self.events
            };
            largest(weights.get(&input.event.key), &input.name)
        });
        // Where a task runs says nothing of where it blocks.
        let is_blocked = matches!(
            node.measure,
            NodeMeasure::Time(TimePart::Io | TimePart::Futex)
        );
        match by_event.or_else(|| largest(self.by_node.get(&at), "time")) {
            Some(found) => found,
            None if is_blocked => Whereabouts::default(),
            None => self.hottest(),
        }
    }
}

/// None if there are too few samples.
fn largest(weights: Option<&FunctionWeights>, event: &str) -> Option<Whereabouts> {
    let all = Some(total(weights?)).filter(|it| it.samples >= MIN_SAMPLES)?;
    let shares = weights?
        .iter()
        .map(|(function, weight)| (function.clone(), weight.sum / all.sum));
    let mut functions = Vec::from_iter(shares.filter(|(_, share)| *share >= MIN_SHARE_OF_FUNCTION));
    functions.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
    functions.truncate(MAX_FUNCTIONS);
    Some(Whereabouts {
        functions,
        event: event.to_owned(),
    })
}
