//! Folded stacks, which flame graph tools read: `process;outermost;...;innermost COUNT`.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use crate::{model::WeightedStack, text::printable};

/// Each stack's count over all ticks so far.
#[derive(Debug, Default)]
pub(crate) struct FoldedStacks(BTreeMap<String, f64>);

impl FoldedStacks {
    pub fn add(&mut self, stacks: &[WeightedStack]) {
        for WeightedStack {
            process,
            stack,
            count,
        } in stacks
        {
            let mut line = frame(process.as_deref().unwrap_or("unattributed"));
            for function in stack.frames.iter().rev() {
                line.push(';');
                line += &frame(&function.label());
            }
            *self.0.entry(line).or_default() += count;
        }
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        for (line, count) in self.0.iter().filter(|(_, count)| **count >= 0.5) {
            writeln!(out, "{line} {count:.0}")?;
        }
        out.flush()
    }
}

/// The format has no way to escape its separator.
fn frame(name: &str) -> String {
    printable(name).replace(';', ":")
}
