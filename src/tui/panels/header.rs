//! The top line: what is watched and how, and the place in a recording.

use ratatui::{layout::Rect, style::Style};

use super::cell::span_of_time;
use crate::tui::{
    app::{App, Click, Subject},
    canvas::{Canvas, padded, take_left, take_right, width},
};

pub(super) fn title(app: &App, canvas: &mut Canvas, area: Rect) {
    let theme = canvas.theme;
    let mut area = padded(area);
    canvas
        .line(take_left(&mut area, 7), 0)
        .text("pmtop", theme.title);
    for (state, style) in states(app, canvas).iter().rev() {
        let place = take_right(&mut area, width(state).saturating_add(2));
        canvas.line(place, 0).skip(2).text(state, *style);
    }

    let mut facts = facts(app, canvas);
    let length = |facts: &[Fact]| facts.iter().map(|fact| width(&fact.text) + 3).sum::<u16>();
    while length(&facts) > area.width + 3
        && let Some(least) = (1..facts.len()).min_by_key(|at| facts[*at].weight)
    {
        facts.remove(least);
    }
    let mut pen = canvas.line(area, 0);
    for (at, fact) in facts.iter().enumerate() {
        pen.dim(if at > 0 { " · " } else { "" })
            .text(&fact.text, fact.style);
    }
}

struct Fact {
    text: String,
    style: Style,
    /// The lightest are left out of a narrow screen.
    weight: u8,
}

fn facts(app: &App, canvas: &Canvas) -> Vec<Fact> {
    let (theme, machine) = (canvas.theme, app.machine());
    let mut facts = Vec::new();
    let most = usize::from(app.area.width / 3);
    let mut add = |text: &str, style, weight| {
        let cut = text.char_indices().nth(most);
        facts.push(Fact {
            text: cut.map_or(text.to_owned(), |(at, _)| format!("{}…", &text[..at])),
            style,
            weight,
        });
    };
    match &app.subject {
        Subject::Machine => add(&machine.hostname, theme.heading, 9),
        Subject::Processes(name) | Subject::Command(name) => add(name, theme.heading, 9),
        Subject::Recording => add(&format!("replay of {}", machine.hostname), theme.heading, 9),
    }
    if let Some(model) = &machine.cpu_model {
        add(model, theme.dim, 0);
    }
    match (app.cpus.len(), machine.cpus.len()) {
        (0 | 1, 1) => add("1 CPU", theme.dim, 1),
        (watched, all) if watched > 0 && watched < all => {
            add(&format!("{watched} of {all} CPUs"), Style::new(), 4);
        }
        (watched, all) => add(&format!("{} CPUs", watched.max(all)), theme.dim, 1),
    }
    let tick = span_of_time(app.delay.as_secs_f64());
    add(&format!("every {tick}"), theme.dim, 5);
    if let Some(status) = app.rows.table.as_ref().map(|table| &table.status) {
        match status.kernel_mode_counted {
            true => add("user+kernel", theme.dim, 2),
            false => add("user only", theme.warning, 6),
        }
        if let Some(counters) = status.counters {
            let text = format!("{} of {} counters", counters.used, counters.available);
            match counters.used > counters.available {
                true => add(&format!("{text}, in turns"), theme.warning, 8),
                false => add(&text, theme.dim, 7),
            }
        }
    }
    facts
}

fn states(app: &App, canvas: &Canvas) -> Vec<(String, Style)> {
    let theme = canvas.theme;
    let mut states = Vec::new();
    if let Some(ending) = &app.ending {
        states.push((ending.clone(), theme.warning));
    }
    if app.is_recording {
        states.push(("● recording".to_owned(), theme.bad));
    }
    match app.timeline.ticks_behind() {
        Some(0) => states.push(("paused".to_owned(), theme.warning)),
        Some(1) => states.push(("paused, 1 tick back".to_owned(), theme.warning)),
        Some(ticks) => states.push((format!("paused, {ticks} ticks back"), theme.warning)),
        None => {}
    }
    if let Some(table) = &app.rows.table {
        let format = match app.subject {
            Subject::Recording => "%Y-%m-%d %H:%M:%S",
            _ => "%H:%M:%S",
        };
        states.push((app.local_time(table.time, format), Style::new()));
    }
    states
}

pub(super) fn reel(app: &App, canvas: &mut Canvas, area: Rect) {
    let Some(reel) = app.reel.filter(|reel| reel.length > 0) else {
        return;
    };
    let theme = canvas.theme;
    let mut track = padded(area);
    let state = match reel.playing {
        true => format!("play ×{}", reel.speed),
        false if reel.position + 1 == reel.length => "end".to_owned(),
        false => "paused".to_owned(),
    };
    let state = app
        .seeking
        .map_or(state, |percent| format!("seek {percent}%"));
    let style = if reel.playing {
        theme.good
    } else {
        theme.warning
    };
    canvas
        .line(take_left(&mut track, 11), 0)
        .text(&state, style);
    let place = take_right(&mut track, 11 + 2 * width(&reel.length.to_string()));
    let count = format!("tick {} of {}", reel.position + 1, reel.length);
    canvas.line(place, 0).right(&count, place.width, theme.dim);

    let (last_cell, last_tick) = (usize::from(track.width.max(2) - 1), reel.length - 1);
    let played = (last_cell * reel.position / last_tick.max(1)) as u16;
    let mut pen = canvas.line(track, 0);
    pen.repeat('━', played, theme.accent)
        .symbol('●', theme.accent)
        .repeat('─', track.width, theme.border);
    for (cell, zone) in track.columns().enumerate() {
        let tick = (cell * last_tick + last_cell / 2) / last_cell;
        canvas.zones.push((zone, Click::Seek(tick)));
    }
}
