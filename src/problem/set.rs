//! Problems grouped by cause, for saying each once.

use super::Problem;

/// Distinct problems in the order in which they came, each with the names that it affects.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ProblemSet(Vec<Affected>);

/// A problem, and the events or columns that it affects.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Affected {
    pub problem: Problem,
    /// Empty if it concerns the whole machine or report.
    pub names: Vec<String>,
}

impl ProblemSet {
    /// Adds a problem that concerns no single name, unless it is known.
    pub fn add_general(&mut self, problem: &Problem) {
        if !self.contains(problem) {
            self.0.push(Affected {
                problem: problem.clone(),
                names: Vec::new(),
            });
        }
    }

    /// Adds a problem of one event or column. One that was added as general stays so.
    pub fn add(&mut self, name: &str, problem: &Problem) {
        let Some(known) = self
            .0
            .iter_mut()
            .find(|known| known.problem.is_same(problem))
        else {
            self.0.push(Affected {
                problem: problem.clone(),
                names: vec![name.to_owned()],
            });
            return;
        };
        if !known.names.is_empty() && !known.names.iter().any(|known| known == name) {
            known.names.push(name.to_owned());
        }
    }

    pub fn contains(&self, problem: &Problem) -> bool {
        self.0.iter().any(|known| known.problem.is_same(problem))
    }

    pub fn as_slice(&self) -> &[Affected] {
        &self.0
    }
}

impl Affected {
    /// The names and the cause, without the remedy.
    pub fn headline(&self) -> String {
        if self.names.is_empty() {
            self.problem.cause()
        } else {
            format!("{}: {}", self.names.join(", "), self.problem.cause())
        }
    }
}

impl std::fmt::Display for Affected {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if !self.names.is_empty() {
            write!(out, "{}: ", self.names.join(", "))?;
        }
        self.problem.fmt(out)
    }
}
