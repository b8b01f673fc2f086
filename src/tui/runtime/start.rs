//! From a session to a running screen.

use std::path::Path;

use anyhow::{Context, anyhow};

use super::{
    event,
    event_loop::EventLoop,
    look::LookOptions,
    threads::{self, NO_THREAD},
};
use crate::{
    model::Sort,
    session::{Outcome, Session, Subject},
    source::Target,
    tui::{
        app::App,
        lookup::NameLookup,
        state::{ScreenSetup, ScreenSubject},
        terminal::Terminal,
    },
};

/// Shows a session on the terminal until the user quits.
pub(crate) fn run(session: Session, look: &LookOptions) -> Outcome {
    let is_command = matches!(session.subject, Subject::Command(_));
    match show(session, look) {
        Err(failure) if is_command => Err(failure.into_launch_failure()),
        outcome => outcome,
    }
}

fn show(session: Session, look: &LookOptions) -> Outcome {
    let lookup = NameLookup::new(session.registry, session.availability);
    let app = App::new(ScreenSetup {
        machine: session.machine,
        subject: screen_subject(&session.subject),
        columns: session.columns,
        power: lookup.power(),
        time_spent: lookup.time_spent(session.subject.is_recording()),
        view: session.view,
        missing: session.missing,
        sort: session.sort.unwrap_or(Sort::usual(session.grouping.by)),
        grouping: session.grouping,
        filter: session.filter,
        delay: session.delay,
        warnings: session.warnings,
        themes: look.themes()?,
    });
    let (sender, events) = event::channel();
    threads::catch_signals(&sender).context("cannot catch signals")?;
    let terminal = Terminal::enter(look.is_ascii())
        .map_err(|error| anyhow!("cannot take over the terminal: {error}; use --batch"))?;
    threads::read_terminal(&sender).context(NO_THREAD)?;
    let mut event_loop = EventLoop::new(app, lookup, terminal, sender, session.count);
    let outcome = event_loop
        .start(session.subject, session.backend)
        .and_then(|()| event_loop.run(&events));
    let status = event_loop.finish();
    outcome?;
    Ok(status)
}

fn screen_subject(subject: &Subject) -> ScreenSubject {
    match subject {
        Subject::Live(Target::Cpus(_)) => ScreenSubject::Machine,
        Subject::Live(Target::Named(name)) => ScreenSubject::Processes(format!("following {name}")),
        Subject::Live(Target::CallingThread) => ScreenSubject::Processes("pmtop".to_owned()),
        Subject::Live(Target::Child(pid)) => ScreenSubject::Processes(format!("PID {pid}")),
        Subject::Live(Target::Processes(pids)) => {
            let pids: Vec<_> = pids.iter().map(u32::to_string).collect();
            ScreenSubject::Processes(format!("PID {}", pids.join(", ")))
        }
        Subject::Command(words) => {
            let program = Path::new(&words[0]).file_name();
            let words = program
                .into_iter()
                .chain(words[1..].iter().map(|word| &**word));
            let words: Vec<_> = words.map(|word| word.to_string_lossy()).collect();
            ScreenSubject::Command(words.join(" "))
        }
        Subject::Recording(_) => ScreenSubject::Recording,
    }
}
