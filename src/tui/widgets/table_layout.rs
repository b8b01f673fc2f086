//! Which fields and columns of a table fit on screen, and how wide each is.

use ratatui::layout::Rect;

use crate::{
    model::{By, IdField},
    registry::{Quantity, Unit},
    report::number,
    tui::{
        canvas::{inside, width},
        state::{RowList, ScreenState},
    },
};

/// The width of a change against the baseline.
pub(super) const CHANGE_WIDTH: u16 = 9;
/// The room that is kept from the columns for a sparkline, with its margins, if the table is wide.
const RESERVED_FOR_SPARKLINE: u16 = 10;
const MIN_COMMAND_WIDTH: u16 = 16;
const MIN_SPARKLINE_WIDTH: u16 = 4;
const MAX_SPARKLINE_WIDTH: u16 = 120;
const MAX_HEADING_WIDTH: u16 = 24;
const MIN_HEIGHT_TO_COMPARE: u16 = 6;
/// The widths of the bars of time spent, in a narrow table and in a wide one.
const BAR_WIDTHS: (u16, u16) = (10, 14);

/// What a table is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TableRole {
    /// The main table, which has a total, a selection, and changes against the baseline.
    Main,
    /// The tasks that make up a row, in its details.
    Parts,
}

/// Which of a value and its change against the baseline a cell shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CellContent {
    Values,
    Changes,
    Both,
}

impl CellContent {
    /// The part of a cell that follows its figure.
    pub fn change_width(self) -> u16 {
        match self {
            Self::Both => CHANGE_WIDTH,
            Self::Values | Self::Changes => 0,
        }
    }
}

/// The geometry of a table, from which both drawing and scrolling work.
pub(crate) struct TableLayout {
    pub(super) role: TableRole,
    /// Each field on screen with its width, which includes the gap after it.
    pub(super) fields: Vec<(IdField, u16)>,
    /// The index of each column on screen, with its width.
    pub(super) columns: Vec<(usize, u16)>,
    /// The index of the first column that is not scrolled out of sight.
    first: usize,
    pub(super) content: CellContent,
    /// The number of columns among those that functions cannot have, and that are left out.
    pub(super) unsuited: usize,
    /// The width of the bars of time spent, which follow the first column. It is 0 if there are none.
    bar: u16,
    /// The width of the sparklines, which is 0 if there is no room for them.
    pub sparkline: u16,
    /// The width of the command lines, after the sparklines. It too can be 0.
    pub(super) command: u16,
    /// The number of lines for rows, below the headings and the total.
    pub lines: usize,
    /// The lines under the rows that compare the selected one with the baseline.
    pub(super) comparison_lines: u16,
    /// The line under those, which describes the selected row.
    pub(super) selection_lines: u16,
}

impl TableLayout {
    /// `frame` includes the border.
    pub fn new(state: &ScreenState, rows: &RowList, role: TableRole, frame: Rect) -> Self {
        let inner = inside(frame);
        let has_functions = rows.grouping.by == By::Function;
        let mut fields = Vec::new();
        for shown in rows.grouping.by.kind().on_screen {
            if inner.width >= shown.min_table_width {
                fields.push((shown.field, shown.width));
            }
        }
        if let Some((_, width)) = fields.last_mut().filter(|_| rows.is_tree()) {
            *width += inner.width / 10;
        }
        if has_functions {
            fields[0].1 += inner.width.saturating_sub(80) / 4;
        }
        let fields_width: u16 = fields.iter().map(|(_, width)| width).sum();
        let mut room = inner.width.saturating_sub(fields_width + 1);
        let has_bar =
            state.columns.shows_time_spent() && state.baseline.is_none() && !has_functions;
        let bar = match room {
            100.. if has_bar => BAR_WIDTHS.1,
            30.. if has_bar => BAR_WIDTHS.0,
            _ => 0,
        };
        // With a gap on each side, since a figure's `≥` or `!` can stand in its column's own.
        room -= bar + 2 * u16::from(bar > 0);
        let reserved = if room >= 40 + bar {
            RESERVED_FOR_SPARKLINE
        } else {
            0
        };
        room -= reserved;

        let is_cumulative = rows.is_cumulative();
        let content = if state.baseline.is_none() || is_cumulative || role == TableRole::Parts {
            CellContent::Values
        } else {
            content_with_baseline(state.columns.all(), room)
        };
        let (mut columns, mut unsuited) = (Vec::new(), 0);
        let quantities = state.columns.all().iter().enumerate();
        for (at, quantity) in quantities.skip(state.columns.first_shown) {
            if state.columns.is_hidden_from(rows.grouping.by, at) {
                unsuited += 1;
                continue;
            }
            let width = column_width(quantity, content, is_cumulative);
            if width > room && !columns.is_empty() {
                break;
            }
            room = room.saturating_sub(width);
            columns.push((at, width));
        }

        // What is left goes to command lines, space between the columns, long names and the sparkline.
        let mut command = 0;
        if rows.grouping.by == By::Process
            && room >= MIN_COMMAND_WIDTH
            && (!state.run.is_replay() || rows.has_command_lines())
        {
            command = room - (room - MIN_COMMAND_WIDTH) / 4;
            room -= command;
        }
        let spacing = (room / 4 / columns.len().max(1) as u16).min(2);
        for (_, width) in &mut columns {
            *width += spacing;
            room -= spacing;
        }
        if let Some((IdField::CgroupName, width)) = fields.last_mut() {
            let extra = (room / 3).min(32);
            *width += extra;
            room -= extra;
        }
        let sparkline = match (room + reserved).saturating_sub(2) {
            ..MIN_SPARKLINE_WIDTH => 0,
            width => width.min(MAX_SPARKLINE_WIDTH),
        };
        let header_lines = if role == TableRole::Main { 2 } else { 1 };
        let comparison_lines = match content {
            _ if inner.height < MIN_HEIGHT_TO_COMPARE => 0,
            CellContent::Values => 0,
            CellContent::Both | CellContent::Changes => 2,
        };
        let has_selection = role == TableRole::Main && inner.height >= MIN_HEIGHT_TO_COMPARE;
        let selection_lines = u16::from((bar > 0 || has_functions) && has_selection);
        let lines =
            (inner.height.saturating_sub(header_lines) - comparison_lines - selection_lines).into();
        Self {
            role,
            fields,
            columns,
            first: state.columns.first_shown,
            content,
            unsuited,
            bar,
            selection_lines,
            sparkline,
            command,
            lines,
            comparison_lines,
        }
    }

    pub(super) fn fields_width(&self) -> u16 {
        self.fields.iter().map(|(_, cells)| cells).sum()
    }

    /// The width of the bar of time spent, if that follows the column with this index.
    pub(super) fn bar_after(&self, column: usize) -> Option<u16> {
        (self.bar > 0 && self.columns.first()?.0 == column).then_some(self.bar)
    }

    /// Whether the column with this index is on screen.
    pub fn shows(&self, column: usize) -> bool {
        // One that is left out has no place to be scrolled to.
        (self.first..self.first + self.columns.len() + self.unsuited).contains(&column)
    }
}

/// Values stay beside their changes if that leaves room for the first five columns.
fn content_with_baseline(columns: &[Quantity], room: u16) -> CellContent {
    let widths = columns
        .iter()
        .take(5)
        .map(|it| column_width(it, CellContent::Both, false));
    if widths.sum::<u16>() <= room {
        CellContent::Both
    } else {
        CellContent::Changes
    }
}

fn column_width(quantity: &Quantity, content: CellContent, is_cumulative: bool) -> u16 {
    let figure = match &quantity.unit {
        Unit::Other(word) => 6 + width(word).min(12),
        _ => 7,
    };
    let cells = match content {
        CellContent::Values => figure,
        CellContent::Changes => CHANGE_WIDTH,
        CellContent::Both => figure + CHANGE_WIDTH,
    };
    let heading = width(&number::heading(quantity, is_cumulative)).min(MAX_HEADING_WIDTH);
    // A gap before it, and after it the cell for a mark or the sort's arrow.
    cells.max(heading) + 2
}
