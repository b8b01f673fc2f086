//! What is missing or doubtful, and how to get it.

use super::App;
use crate::machine::Problem;

pub(crate) struct Notice<'a> {
    /// The events that it concerns, if only some.
    pub events: Vec<&'a str>,
    pub cause: &'a str,
    pub remedy: Option<&'a str>,
}

impl<'a> Notice<'a> {
    fn of(problem: &'a Problem) -> Self {
        Self {
            events: Vec::new(),
            cause: &problem.cause,
            remedy: problem.remedy.as_deref(),
        }
    }

    pub fn headline(&self) -> String {
        match self.events.len() {
            0 => self.cause.to_owned(),
            _ => format!("{}: {}", self.events.join(", "), self.cause),
        }
    }
}

impl App {
    /// Each cause once. What bears on the figures on screen comes before what is left out.
    pub(in crate::tui) fn notices(&self) -> Vec<Notice<'_>> {
        let warnings = self.warnings.iter().map(|warning| Notice {
            events: Vec::new(),
            cause: warning,
            remedy: None,
        });
        let mut notices: Vec<_> = warnings.collect();
        if let Some(table) = &self.rows.table {
            notices.extend(table.status.warnings.iter().map(Notice::of));
            let general = notices.len();
            let columns = self.columns.iter().map(|column| table.column(column));
            for (input, problem) in columns.flat_map(|column| column.problems()) {
                let known = notices.iter().position(|told| told.cause == problem.cause);
                let at = known.unwrap_or(notices.len());
                notices.extend(known.is_none().then(|| Notice::of(problem)));
                if at >= general && !notices[at].events.contains(&input.name.as_str()) {
                    notices[at].events.push(&input.name);
                }
            }
        }
        for problem in &self.missing {
            if notices.iter().all(|told| told.cause != problem.cause) {
                notices.push(Notice::of(problem));
            }
        }
        notices
    }
}
