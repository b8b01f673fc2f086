//! What stacks say of functions: a tree of calls, and one function's callers, callees and lines.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::functions::WeightedStack;
use crate::source::Function;

/// The stacks that begin with the same frames, outermost first.
#[derive(Debug, Default)]
pub(crate) struct CallTree {
    /// The count of all those stacks.
    pub count: f64,
    /// In the order of their names, so that each keeps its place from tick to tick.
    pub callees: Vec<(Arc<Function>, CallTree)>,
}

/// Where one function's count comes from and goes to. Each list has the largest count first.
#[derive(Debug, Default)]
pub(crate) struct FunctionCalls {
    /// The count of all stacks, of those that have the function, and of those that end in it.
    pub all: f64,
    pub inclusive: f64,
    pub own: f64,
    pub callers: Vec<(Arc<Function>, f64)>,
    pub callees: Vec<(Arc<Function>, f64)>,
    pub lines: Vec<(Arc<str>, f64)>,
}

impl CallTree {
    /// With several processes, each one's label is the outermost frame of its stacks.
    pub fn of(stacks: &[WeightedStack]) -> Self {
        let has_several = stacks.iter().any(|it| it.process != stacks[0].process);
        let mut root = Self::default();
        for WeightedStack {
            process,
            stack,
            count,
        } in stacks
        {
            let label = process.as_deref().unwrap_or("unattributed");
            let outermost = has_several.then(|| Arc::new(Function::new(Some(label), "")));
            let mut node = &mut root;
            node.count += count;
            for function in outermost.iter().chain(stack.frames.iter().rev()) {
                let found = node.callees.binary_search_by(|(it, _)| it.cmp(function));
                let at = found.unwrap_or_else(|at| {
                    node.callees.insert(at, (function.clone(), Self::default()));
                    at
                });
                node = &mut node.callees[at].1;
                node.count += count;
            }
        }
        root
    }

    /// The subtree at the end of a path of callees.
    pub fn at(&self, path: &[Arc<Function>]) -> Option<&Self> {
        let Some((first, rest)) = path.split_first() else {
            return Some(self);
        };
        let at = self
            .callees
            .binary_search_by(|(it, _)| it.cmp(first))
            .ok()?;
        self.callees[at].1.at(rest)
    }

    /// The count of the stacks that have a chosen function, each stack once.
    pub fn count_of(&self, is_chosen: &dyn Fn(&Function) -> bool) -> f64 {
        let of_callee = |(function, tree): &(Arc<Function>, Self)| match is_chosen(function) {
            true => tree.count,
            false => tree.count_of(is_chosen),
        };
        self.callees.iter().map(of_callee).sum()
    }
}

impl FunctionCalls {
    /// A stack counts once, however often the function has called itself in it.
    pub fn of(function: &Function, stacks: &[WeightedStack]) -> Self {
        let mut calls = Self::default();
        let (mut callers, mut callees, mut lines) = Default::default();
        for WeightedStack { stack, count, .. } in stacks {
            calls.all += count;
            let is_it = |frame: &Arc<Function>| **frame == *function;
            let frames = &stack.frames;
            let (Some(innermost), Some(outermost)) = (
                frames.iter().position(is_it),
                frames.iter().rposition(is_it),
            ) else {
                continue;
            };
            calls.inclusive += count;
            add(&mut callers, frames.get(outermost + 1), *count);
            if innermost == 0 {
                calls.own += count;
                add(&mut lines, stack.line.as_ref(), *count);
            } else {
                add(&mut callees, frames.get(innermost - 1), *count);
            }
        }
        Self {
            callers: ranked(callers),
            callees: ranked(callees),
            lines: ranked(lines),
            ..calls
        }
    }
}

fn add<T: Clone + Eq + std::hash::Hash>(sums: &mut FxHashMap<T, f64>, key: Option<&T>, count: f64) {
    if let Some(key) = key {
        *sums.entry(key.clone()).or_default() += count;
    }
}

fn ranked<T: Ord>(sums: FxHashMap<T, f64>) -> Vec<(T, f64)> {
    let mut list = Vec::from_iter(sums);
    list.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    list
}
