//! A table: headings, the total, and the rows on screen with their sparklines.

use std::borrow::Cow;

use ratatui::{
    layout::Rect,
    style::{Modifier, Style},
};

use super::{
    cell,
    status::{self, Legend},
    tabs,
};
use crate::{
    model::{By, Column, Identity, Row, Sort, SortBy, Table},
    report::number,
    tui::{
        app::{App, Click, Rows, Subject},
        canvas::{Canvas, Pen, inside, padded, take_top},
        layout::{Cells, Field, TableLayout},
        widgets::{Scale, sparkline},
    },
};

pub(super) fn draw(app: &App, canvas: &mut Canvas, area: Rect) {
    tabs::frame(app, canvas, area);
    let layout = TableLayout::of(app, &app.rows, area);
    let legend = contents(app, &app.rows, &layout, canvas, area);
    status::draw(app, &layout, &legend, canvas, area);
}

/// Fills a frame with the main table, or with the tasks in a row's details.
pub(super) fn contents(
    app: &App,
    rows: &Rows,
    layout: &TableLayout,
    canvas: &mut Canvas,
    frame: Rect,
) -> Legend {
    let theme = canvas.theme;
    let is_main = app.is_main(rows);
    let sort = if is_main { app.sort() } else { app.task_sort() };
    let mut area = inside(frame);
    let line = take_top(&mut area, 1);
    headings(app, rows, layout, sort, &mut canvas.line(line, 0));
    let Some(table) = &rows.table else {
        let text = if app.ending.is_some() {
            "no ticks"
        } else {
            "waiting for the first tick…"
        };
        canvas.line(padded(area), 1).dim(text);
        return Legend::default();
    };
    let bind = |(at, _): &(usize, u16)| table.column(&app.columns[*at]);
    let mut writer = RowWriter {
        rows,
        layout,
        columns: layout.columns.iter().map(bind).collect(),
        legend: Legend::default(),
    };
    if is_main {
        let line = take_top(&mut area, 1);
        writer.write(&mut canvas.line(line, 0), &table.total, theme.heading);
    }
    if rows.len() == 0 {
        canvas.paragraph(&mut padded(area), why_empty(app, table), theme.dim);
    }

    let series_of = |(_, row): (_, &Row)| cell::series(rows.trails.get(&row.key));
    let series: Vec<_> = rows.visible().map(series_of).collect();
    let shared = Scale::of(&series.concat());
    for (line, ((position, row), series)) in rows.visible().zip(&series).enumerate() {
        let is_faint = row.key.is_special() || !(row.ran() || table.by.is_topology());
        let mut pen = canvas.line(area, line);
        writer.write(
            &mut pen,
            row,
            if is_faint { theme.dim } else { Style::new() },
        );
        let figures_end = pen.skip(1).position();
        let scale = Scale::of(series).at_least_a_tenth_of(shared);
        sparkline(&mut pen, series, layout.sparkline, scale, shared.doubled());
        let mut zone = Rect::new(area.x, figures_end.y, area.width, 1);
        if is_main {
            canvas.zones.push((zone, Click::Line(position)));
        }
        if is_main && position == rows.cursor.at {
            // Reversed bars would read upside down.
            if theme.selected.add_modifier.contains(Modifier::REVERSED) {
                zone.width = figures_end.x - zone.x;
            }
            canvas.highlight(zone, theme.selected);
        }
    }
    if is_main {
        canvas.scrollbar(area, rows.cursor.visible().start, rows.len());
    }
    writer.legend
}

fn why_empty(app: &App, table: &Table) -> &'static str {
    let is_recording = app.subject == Subject::Recording;
    match table.rows.is_empty() {
        true if is_recording => "This tick of the recording has no such rows.",
        true if table.by.is_topology() && app.subject != Subject::Machine => {
            "CPUs have rows when the whole machine is watched: run pmtop without a process or command."
        }
        false if !app.filter.text().is_empty() => "No row matches the filter. Esc clears it.",
        false if app.min_cpu().is_some() => "Every row is nearly idle. Press m to show them.",
        _ => "Nothing ran in this tick.",
    }
}

fn headings(app: &App, rows: &Rows, layout: &TableLayout, sort: Sort, pen: &mut Pen) {
    let theme = pen.theme;
    let arrow = if sort.ascending { '▲' } else { '▼' };
    let look = |by: Option<SortBy>| match by == Some(sort.by) {
        true => (arrow, theme.accent),
        false => (' ', theme.dim.add_modifier(Modifier::BOLD)),
    };
    pen.skip(1);
    for (field, cells) in &layout.fields {
        let (arrow, style) = look(field.sort());
        let heading = format!("{}{arrow}", heading(*field, rows.grouping.by));
        let start = pen.position();
        match is_number(*field) {
            true => pen.right(&heading, *cells, style),
            false => pen.left(&heading, *cells, style),
        };
        if let Some(by) = field.sort() {
            pen.zone_from(start, Click::Sort(by));
        }
    }
    let is_cumulative = rows.table.as_ref().is_some_and(|table| table.cumulative);
    for (at, cells) in &layout.columns {
        let (arrow, style) = look(Some(SortBy::Column(*at)));
        let heading = number::heading(&app.columns[*at], is_cumulative);
        pen.clickable(Click::Sort(SortBy::Column(*at)), |pen| {
            pen.skip(1)
                .right(&heading, cells - 2, style)
                .symbol(arrow, style)
        });
    }
    let traced = number::heading(&app.columns[app.traced_column()], false);
    let titles = [format!("{traced} history"), "history".to_owned()];
    let fits = |title: &&String| title.len() <= layout.sparkline.into();
    if let Some(title) = titles.iter().find(fits) {
        pen.skip(1).right(title, layout.sparkline, look(None).1);
    }
}

struct RowWriter<'a> {
    rows: &'a Rows,
    layout: &'a TableLayout,
    columns: Vec<Column<'a>>,
    legend: Legend,
}

impl RowWriter<'_> {
    fn write(&mut self, pen: &mut Pen, row: &Row, usual: Style) {
        let theme = pen.theme;
        pen.skip(1);
        for (field, cells) in &self.layout.fields {
            let is_aside = !matches!(field.sort(), Some(SortBy::Name)) && *field != Field::Place;
            let style = if is_aside { theme.dim } else { usual };
            let text = text(*field, &row.identity);
            match is_number(*field) {
                true => pen.right(&text, cells - 1, style),
                false => pen.left(&text, cells - 1, style),
            };
            pen.skip(1);
        }
        let references = self.rows.references.get(&row.key);
        for ((at, cells), column) in self.layout.columns.iter().zip(&self.columns) {
            let (value, quantity) = (column.value(row), column.quantity);
            self.legend.note(value, quantity);
            let reference = references.and_then(|references| *references.get(*at)?);
            let change = reference.and_then(|reference| reference.change(value));
            let (change, style) = match change {
                // A process that has ended has not got better.
                _ if !row.ran() => Default::default(),
                Some(change) => cell::change(theme, change, quantity),
                None if value.number().is_some() => ("new  ".to_owned(), theme.dim),
                None => Default::default(),
            };
            match self.layout.cells {
                Cells::Both => {
                    cell::value(
                        pen,
                        value,
                        quantity,
                        cells - TableLayout::CHANGE_WIDTH,
                        usual,
                    );
                    pen.right(&change, TableLayout::CHANGE_WIDTH, style);
                }
                Cells::Changes if !change.is_empty() => {
                    cell::mark(pen.right(&change, cells - 1, style), value);
                }
                Cells::Changes | Cells::Values => cell::value(pen, value, quantity, *cells, usual),
            }
        }
    }
}

fn is_number(field: Field) -> bool {
    use Field::{Core, Node, Pid, Place, Socket, Tid};
    matches!(field, Pid | Tid | Place | Core | Socket | Node)
}

fn heading(field: Field, by: By) -> &'static str {
    match (field, by) {
        (Field::Pid, _) => "PID",
        (Field::Tid, _) => "TID",
        (Field::User, _) => "USER",
        (Field::Command, _) => "COMMAND",
        (Field::Thread, _) => "THREAD",
        (Field::Process, _) => "PROCESS",
        (Field::Cgroup, _) => "CGROUP",
        (Field::Core, _) | (Field::Place, By::Core) => "CORE",
        (Field::Socket, _) | (Field::Place, By::Socket) => "SOCKET",
        (Field::Node, _) | (Field::Place, By::Node) => "NODE",
        (Field::Place, _) => "CPU",
    }
}

fn text(field: Field, identity: &Identity) -> Cow<'_, str> {
    let number = match (field, identity) {
        (Field::Tid, Identity::Thread(thread)) => Some(thread.tid),
        (Field::Pid, _) => identity.process().map(|process| process.pid),
        (Field::Place, Identity::Cpu(cpu)) => Some(cpu.id),
        (Field::Core, Identity::Cpu(cpu)) => Some(cpu.core),
        (Field::Socket, Identity::Cpu(cpu)) => Some(cpu.socket),
        (Field::Node, Identity::Cpu(cpu)) => Some(cpu.node),
        (Field::Place, Identity::Core { core: id, .. } | Identity::Socket(id))
        | (Field::Place, Identity::Node(id))
        | (Field::Socket, Identity::Core { socket: id, .. }) => Some(*id),
        (Field::User, _) => return identity.user().unwrap_or_default().into(),
        (Field::Process, _) => return identity.process().map_or("", |p| &p.name).into(),
        (
            Field::Command,
            Identity::Name {
                name, processes, ..
            },
        ) if *processes > 1 => {
            return format!("{name} ×{processes}").into();
        }
        (Field::Command | Field::Thread | Field::Cgroup | Field::Place, _) => {
            return identity.name();
        }
        _ => None,
    };
    number.map_or("".into(), |number| number.to_string().into())
}
