//! The top line: what is watched, how it is counted, and the time.

use ratatui::{layout::Rect, style::Style};

use super::phrase;
use crate::tui::{
    canvas::{Canvas, cut_left, cut_right, padded, width},
    state::{ScreenState, ScreenSubject},
};

/// One item at the left of the title.
struct TitleFact {
    text: String,
    style: Style,
    /// The facts of the lowest priority are left out of a narrow screen.
    priority: u8,
}

/// `watched_cpus` is the number of CPUs that are counted, which is 0 while processes are.
pub(crate) fn draw(state: &ScreenState, watched_cpus: usize, canvas: &mut Canvas, area: Rect) {
    let theme = canvas.theme;
    let mut facts = facts(state, watched_cpus, (area.width / 3).into());
    let mut area = padded(area);
    canvas
        .line(cut_left(&mut area, 7), 0)
        .text("pmtop", theme.title);
    for (text, style) in statuses(state).iter().rev() {
        let place = cut_right(&mut area, width(text).saturating_add(2));
        canvas.line(place, 0).skip(2).text(text, *style);
    }
    while length(&facts) > area.width + 3
        && let Some(lowest) = (1..facts.len()).min_by_key(|at| facts[*at].priority)
    {
        facts.remove(lowest);
    }
    let mut pen = canvas.line(area, 0);
    for (at, fact) in facts.iter().enumerate() {
        pen.dim(if at > 0 { " · " } else { "" })
            .text(&fact.text, fact.style);
    }
}

/// The width of the facts, each with a separator.
fn length(facts: &[TitleFact]) -> u16 {
    facts.iter().map(|fact| width(&fact.text) + 3).sum()
}

fn fact(text: impl Into<String>, style: Style, priority: u8) -> TitleFact {
    TitleFact {
        text: text.into(),
        style,
        priority,
    }
}

/// A name with an ellipsis in place of what is past `max_length` characters.
fn shortened(name: &str, max_length: usize) -> String {
    match name.char_indices().nth(max_length) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name.to_owned(),
    }
}

fn facts(state: &ScreenState, watched_cpus: usize, max_name_length: usize) -> Vec<TitleFact> {
    let (theme, machine) = (state.theme(), &state.run.machine);
    let subject = match &state.run.subject {
        ScreenSubject::Machine => machine.hostname.clone(),
        ScreenSubject::Processes(name) | ScreenSubject::Command(name) => name.clone(),
        ScreenSubject::Recording => format!("replay of {}", machine.hostname),
    };
    let mut facts = vec![fact(shortened(&subject, max_name_length), theme.heading, 9)];
    if let Some(model) = &machine.cpu_model {
        facts.push(fact(shortened(model, max_name_length), theme.dim, 0));
    }
    facts.push(match (watched_cpus, machine.cpus.len()) {
        (0 | 1, 1) => fact("1 CPU", theme.dim, 1),
        (watched, all) if watched > 0 && watched < all => {
            fact(format!("{watched} of {all} CPUs"), Style::new(), 4)
        }
        (watched, all) => fact(format!("{} CPUs", watched.max(all)), theme.dim, 1),
    });
    let delay = phrase::duration(state.run.delay.as_secs_f64());
    facts.push(fact(format!("every {delay}"), theme.dim, 5));
    let Some(table) = state.counts() else {
        return facts;
    };
    if let Some(collector) = table.status.collector {
        facts.push(fact(format!("by {}", collector.as_str()), theme.dim, 3));
    }
    if table.status.kernel_mode_counted {
        facts.push(fact("user+kernel", theme.dim, 2));
    } else {
        facts.push(fact("user only", theme.warning, 6));
    }
    if let Some(counters) = table.status.counters {
        let text = format!("{} of {} counters", counters.used, counters.available);
        if counters.used > counters.available {
            facts.push(fact(format!("{text}, multiplexed"), theme.warning, 8));
        } else {
            facts.push(fact(text, theme.dim, 7));
        }
    }
    facts
}

/// The items at the right of the title, of which the time is the last.
fn statuses(state: &ScreenState) -> Vec<(String, Style)> {
    let (theme, run) = (state.theme(), &state.run);
    let mut statuses = Vec::new();
    if let Some(ending) = &run.ending {
        statuses.push((ending.clone(), theme.warning));
    }
    if run.is_recording {
        statuses.push(("● recording".to_owned(), theme.bad));
    }
    match state.timeline.ticks_behind() {
        Some(0) => statuses.push(("paused".to_owned(), theme.warning)),
        Some(1) => statuses.push(("paused, 1 tick back".to_owned(), theme.warning)),
        Some(ticks) => statuses.push((format!("paused, {ticks} ticks back"), theme.warning)),
        None => {}
    }
    if let Some(table) = state.counts() {
        let format = if run.is_replay() {
            "%Y-%m-%d %H:%M:%S"
        } else {
            "%H:%M:%S"
        };
        statuses.push((run.local_time(table.time, format), Style::new()));
    }
    statuses
}
