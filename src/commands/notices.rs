//! Says on standard error what cannot be counted and why, each thing once.

use std::collections::HashSet;

use super::{session::Session, tell};
use crate::{machine::Problem, registry::Quantity, source::Tick, text::printable};

const MOST_NOTICES: usize = 100;

pub(super) struct Notices {
    /// Without their digits, which change from tick to tick where the cause does not.
    told: HashSet<String>,
}

impl Notices {
    /// Tells what is known before the first tick.
    pub fn start(session: &Session) -> Self {
        session.warnings.iter().for_each(tell);
        let mut notices = Self {
            told: HashSet::new(),
        };
        let lacks = session.columns.iter().flat_map(|column| {
            let inputs = column.inputs.iter();
            inputs.filter_map(|input| {
                let problem = match input.event.lack() {
                    Some(lack) => lack.clone(),
                    None => session.availability.of(&input.event).err()?,
                };
                Some((&*input.name, problem))
            })
        });
        notices.tell_of_events(lacks.collect());
        (session.missing.iter()).for_each(|problem| notices.tell("", problem));
        notices
    }

    pub fn after(&mut self, tick: &Tick, columns: &[Quantity]) {
        let inputs = columns.iter().flat_map(|column| &column.inputs);
        let problems = inputs.filter_map(|input| {
            let counted = tick
                .events
                .iter()
                .find(|it| it.event.key == input.event.key)?;
            Some((&*input.name, counted.problem.clone()?))
        });
        self.tell_of_events(problems.collect());
        (tick.status.warnings.iter()).for_each(|problem| self.tell("", problem));
    }

    /// One line for all the events that have the same problem.
    fn tell_of_events(&mut self, problems: Vec<(&str, Problem)>) {
        for (_, problem) in &problems {
            let mut names = Vec::new();
            for (name, _) in problems.iter().filter(|(_, other)| other == problem) {
                if !names.contains(name) {
                    names.push(*name);
                }
            }
            self.tell(&format!("{}: ", names.join(", ")), problem);
        }
    }

    fn tell(&mut self, subject: &str, problem: &Problem) {
        let gist = problem
            .cause
            .replace(|c: char| c.is_ascii_digit() || c == '.' || c == ',', "");
        if self.told.len() < MOST_NOTICES && self.told.insert(gist) {
            tell(printable(&format!("{subject}{problem}")));
        }
    }
}
