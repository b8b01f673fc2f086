//! Where everything goes. Both drawing and scrolling work from it.

use std::ops::Range;

use ratatui::layout::Rect;

use super::{
    app::{App, Details, Overlay, Rows},
    canvas::{inside, padded, take_bottom, take_right, take_top, width},
    panels,
};
use crate::{
    model::{By, SortBy},
    registry::{Quantity, Unit},
    report::number,
};

/// The screen from top to bottom. A part that is not shown has no height.
pub(super) struct Areas {
    pub title: Rect,
    pub reel: Rect,
    pub tiles: Rect,
    pub cpus: Rect,
    pub notice: Rect,
    pub body: Rect,
    pub editor: Rect,
    pub footer: Rect,
}

impl Areas {
    pub fn of(app: &App) -> Self {
        let mut rest = app.area;
        let height = rest.height;
        let is_editing = matches!(app.overlay, Overlay::Editor(_));
        let is_page = matches!(app.overlay, Overlay::Help(_) | Overlay::Notices(_));
        let has_totals = !is_page && app.details.is_none() && height >= 14 + 6 * is_editing as u16;
        let when = |is_shown: bool, lines: u16| if is_shown { lines } else { 0 };
        let title = take_top(&mut rest, when(height >= 8, 1));
        let footer = take_bottom(&mut rest, 1);
        let editor = take_bottom(&mut rest, when(is_editing, (4 + height / 6).min(12)));
        let reel = take_top(&mut rest, when(app.reel.is_some(), 1));
        let tile_height = match height {
            ..30 => 1,
            30..44 => 5,
            44.. => 6,
        };
        let tiles = take_top(&mut rest, when(has_totals, tile_height));
        let cpu_lines = panels::cpu_lines(app.cpus.len(), padded(rest).width, height / 12);
        let cpus = take_top(&mut rest, when(has_totals, cpu_lines));
        let has_notice = !is_page && height >= 10 && !app.notices().is_empty();
        let notice = take_top(&mut rest, when(has_notice, 1));
        Self {
            title,
            reel,
            tiles,
            cpus,
            notice,
            body: rest,
            editor,
            footer,
        }
    }
}

/// A part of what identifies a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Field {
    Pid,
    Tid,
    User,
    Command,
    Thread,
    /// The process that a thread belongs to.
    Process,
    Cgroup,
    /// The row's own CPU, core, socket or node.
    Place,
    Core,
    Socket,
    Node,
}

/// Which of a value and its change against the baseline a cell shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cells {
    Values,
    Changes,
    Both,
}

pub(super) struct TableLayout {
    /// Each with its width, which includes the gap after it.
    pub fields: Vec<(Field, u16)>,
    /// The columns on screen, each with its width.
    pub columns: Vec<(usize, u16)>,
    pub cells: Cells,
    pub sparkline: u16,
    /// For rows, below the headings and the main table's total.
    pub lines: usize,
}

impl Field {
    pub fn sort(self) -> Option<SortBy> {
        match self {
            Self::Pid | Self::Tid | Self::Place => Some(SortBy::Id),
            Self::User => Some(SortBy::User),
            Self::Command | Self::Thread | Self::Cgroup => Some(SortBy::Name),
            Self::Process | Self::Core | Self::Socket | Self::Node => None,
        }
    }

    /// Each with its least width, and the narrowest table that has room for it.
    fn of(by: By) -> &'static [(Self, u16, u16)] {
        use Field::*;
        match by {
            By::Process => &[(Pid, 8, 40), (User, 10, 100), (Command, 16, 0)],
            By::Name => &[(User, 10, 100), (Command, 21, 0)],
            By::Thread => &[
                (Tid, 8, 40),
                (User, 10, 150),
                (Thread, 16, 0),
                (Process, 16, 120),
            ],
            By::Cgroup => &[(Cgroup, 24, 0)],
            By::Cpu => &[
                (Place, 8, 0),
                (Core, 6, 100),
                (Socket, 8, 100),
                (Node, 6, 120),
            ],
            By::Core => &[(Place, 8, 0), (Socket, 8, 0)],
            By::Socket | By::Node => &[(Place, 9, 0)],
        }
    }
}

impl TableLayout {
    pub const CHANGE_WIDTH: u16 = 9;
    const SPARKLINE_WIDTHS: Range<u16> = 8..120;

    /// `frame` includes the border.
    pub fn of(app: &App, rows: &Rows, frame: Rect) -> Self {
        let inner = inside(frame);
        let is_main = app.is_main(rows);
        let fields = Field::of(rows.grouping.by).iter();
        let mut fields: Vec<_> = fields
            .filter(|(.., least)| inner.width >= *least)
            .map(|(field, width, _)| (*field, *width))
            .collect();
        let identity: u16 = fields.iter().map(|(_, width)| width).sum();
        let mut room = inner.width.saturating_sub(identity + 1);
        let least_sparkline = Self::SPARKLINE_WIDTHS.start + 2;
        let reserved = if room >= 40 { least_sparkline } else { 0 };
        room -= reserved;

        let is_cumulative = rows.table.as_ref().is_some_and(|table| table.cumulative);
        let width_of = |quantity: &Quantity, cells: Cells| {
            let figures = match cells {
                Cells::Values => figure_width(&quantity.unit),
                Cells::Changes => Self::CHANGE_WIDTH,
                Cells::Both => figure_width(&quantity.unit) + Self::CHANGE_WIDTH,
            };
            let heading = width(&number::heading(quantity, is_cumulative)).min(24);
            // A gap before it, and after it the cell for a mark or the sort's arrow.
            figures.max(heading) + 2
        };
        // Values stay beside their changes if that leaves a fair number of columns in sight.
        let with_both = app
            .columns
            .iter()
            .take(5)
            .map(|column| width_of(column, Cells::Both));
        let cells = match app.baseline {
            Some(_) if is_cumulative || !is_main => Cells::Values,
            Some(_) if with_both.fold(0, u16::saturating_add) <= room => Cells::Both,
            Some(_) => Cells::Changes,
            None => Cells::Values,
        };
        let mut columns = Vec::new();
        for (at, quantity) in app.columns.iter().enumerate().skip(app.first_column) {
            let width = width_of(quantity, cells);
            if width > room && !columns.is_empty() {
                break;
            }
            room = room.saturating_sub(width);
            columns.push((at, width));
        }

        // What is left goes to air between the columns, to long names, and to the sparkline.
        let air = (room / 4 / columns.len().max(1) as u16).min(2);
        for (_, width) in &mut columns {
            *width += air;
            room -= air;
        }
        if let Some((Field::Cgroup, width)) = fields.last_mut() {
            *width += (room / 3).min(32);
            room -= (room / 3).min(32);
        }
        let sparkline = (room + reserved).saturating_sub(2);
        Self {
            fields,
            columns,
            cells,
            sparkline: match sparkline {
                ..4 => 0,
                _ => sparkline.min(Self::SPARKLINE_WIDTHS.end),
            },
            lines: (inner.height.saturating_sub(1 + u16::from(is_main))).into(),
        }
    }

    pub fn shows(&self, column: usize) -> bool {
        self.columns.iter().any(|(at, _)| *at == column)
    }
}

fn figure_width(unit: &Unit) -> u16 {
    match unit {
        Unit::Other(word) => 6 + width(word).min(12),
        _ => 7,
    }
}

/// The inside of the Events tab.
pub(super) struct BrowserLayout {
    pub query: Rect,
    pub list: Rect,
    /// About the highlighted entry; it includes its border.
    pub entry: Rect,
}

impl BrowserLayout {
    pub fn of(body: Rect) -> Self {
        let mut list = inside(body);
        let entry = if list.width >= 130 {
            take_right(&mut list, body.width * 3 / 8)
        } else {
            take_bottom(&mut list, (body.height / 2).min(12))
        };
        let query = take_top(&mut list, 1);
        Self { query, list, entry }
    }
}

/// A grid of charts, one for each column, above the row's tasks.
pub(super) struct DetailsLayout {
    pub title: Rect,
    charts: Rect,
    pub across: usize,
    pub down: usize,
    /// The lines under each chart that say how its value came about.
    pub breakdown: u16,
    pub tasks: Rect,
}

impl DetailsLayout {
    pub fn of(app: &App, details: &Details, mut body: Rect) -> Self {
        let title = take_top(&mut body, 1);
        let tasks = details.tasks.as_ref().map_or(0, |tasks| {
            let wanted = u16::try_from(tasks.len().max(1) + 3).unwrap_or(u16::MAX);
            wanted.min((body.height / 3).max(5))
        });
        let tasks = if body.height >= 16 { tasks } else { 0 };
        let tasks = take_bottom(&mut body, tasks);
        let count = app.columns.len();
        let most_across = usize::from(body.width / 40).clamp(1, 4);
        let across = count.div_ceil(count.div_ceil(most_across));
        let text_width = (body.width / across as u16).saturating_sub(4);
        let breakdown = app
            .columns
            .iter()
            .map(|quantity| panels::breakdown(app, details, quantity, text_width).len() as u16);
        let breakdown = breakdown.max().unwrap_or(0).min(body.height / 3);
        let least_height = breakdown + 7;
        Self {
            title,
            charts: body,
            across,
            down: usize::from(body.height / least_height).clamp(1, count.div_ceil(across)),
            breakdown,
            tasks,
        }
    }

    /// The columns on screen, when so many lines of charts have been scrolled past.
    pub fn shown(&self, scrolled: usize, columns: usize) -> Range<usize> {
        (scrolled * self.across).min(columns)..((scrolled + self.down) * self.across).min(columns)
    }

    pub fn chart(&self, index: usize) -> Rect {
        let (top, height) = share(self.charts.height, self.down, index / self.across);
        let (left, width) = share(self.charts.width, self.across, index % self.across);
        Rect::new(self.charts.x + left, self.charts.y + top, width, height)
    }

    pub fn chart_ticks(&self) -> u16 {
        self.chart(0).width.saturating_sub(11).max(1)
    }
}

/// The start and length of one of so many nearly equal parts of a length.
pub(super) fn share(length: u16, parts: usize, part: usize) -> (u16, u16) {
    let edge = |part: usize| (usize::from(length) * part / parts) as u16;
    (edge(part), edge(part + 1) - edge(part))
}
