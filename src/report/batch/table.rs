//! Batch mode's table for people: aligned text, or Markdown.

use std::io::{self, Write};

use super::report::TickReport;
use crate::{
    model::{Align, Row, TreeLine},
    report::{
        field,
        markdown::{self, MarkdownTable},
        marks::{self, LegendLength, MarkLegend},
        number,
        text::{Grid, GridCell, GridColumn, TextOutput},
    },
};

/// Wide enough for most figures, so that columns stay put from tick to tick.
const FIGURE_WIDTH: usize = 9;

/// `tree` is empty, or has a line for each of the report's rows.
pub(crate) fn write(
    out: &mut impl Write,
    report: &TickReport<'_>,
    tree: &[TreeLine],
) -> io::Result<()> {
    let table = report.table;
    let (mut layout, mut headings) = (Vec::new(), Vec::new());
    for (field, width) in table.by.kind().in_batch {
        let gap = usize::from(!layout.is_empty());
        layout.push(GridColumn::new(gap, field.align()).at_least(*width));
        headings.push(GridCell::plain(field.heading()));
    }
    for column in &report.columns {
        layout.push(GridColumn::new(1, Align::Right).at_least(FIGURE_WIDTH));
        // The space stands above the cells' marks.
        let heading = number::heading(column.quantity, table.cumulative);
        headings.push(GridCell::plain(format!("{heading} ")));
    }

    let mut grid = Grid::new(layout);
    grid.text(0, GridCell::plain(title(report)));
    grid.row(headings);
    let mut legend = MarkLegend::default();
    for line in lines(report, tree, &mut legend) {
        grid.row(Vec::from_iter(line.into_iter().map(GridCell::plain)));
    }
    let entries = legend_entries(&legend);
    if !entries.is_empty() {
        grid.text(0, GridCell::plain(format!("[{}]", entries.join("]  ["))));
    }
    grid.blank();
    grid.write(out, TextOutput::default())
}

pub(crate) fn write_markdown(
    out: &mut impl Write,
    report: &TickReport<'_>,
    tree: &[TreeLine],
) -> io::Result<()> {
    let table = report.table;
    let fields =
        (table.by.kind().in_batch.iter()).map(|(field, _)| (field.heading(), field.align()));
    let headings = Vec::from_iter(
        report
            .columns
            .iter()
            .map(|it| number::heading(it.quantity, table.cumulative)),
    );
    let mut text =
        MarkdownTable::new(fields.chain(headings.iter().map(|it| (&**it, Align::Right))));
    let mut legend = MarkLegend::default();
    for line in lines(report, tree, &mut legend) {
        text.row(line);
    }
    markdown::title(out, &title(report))?;
    text.write(out)?;
    markdown::list(out, &legend_entries(&legend))
}

fn title(report: &TickReport<'_>) -> String {
    let table = report.table;
    let what = if table.cumulative { "totals " } else { "" };
    format!(
        "{}  {what}over {:.3} s",
        field::timestamp(table.time),
        table.seconds
    )
}

/// The cells of the total, and then of each row.
fn lines(report: &TickReport<'_>, tree: &[TreeLine], legend: &mut MarkLegend) -> Vec<Vec<String>> {
    let mut lines = vec![cells(report, &report.table.total, None, legend)];
    for (at, row) in report.rows.iter().enumerate() {
        lines.push(cells(report, row, tree.get(at), legend));
    }
    lines
}

fn cells(
    report: &TickReport<'_>,
    row: &Row,
    nesting: Option<&TreeLine>,
    legend: &mut MarkLegend,
) -> Vec<String> {
    let fields = report.table.by.kind().in_batch.iter();
    let mut texts = Vec::from_iter(fields.map(|(id, _)| field::text(*id, &row.identity)));
    if let Some(name) = texts.last_mut() {
        if let Some(special) = row.identity.special_label() {
            *name = format!("({special})").into();
        } else if nesting.is_some() || row.identity.function().is_some() {
            *name = row.identity.label();
        }
        if let Some(line) = nesting {
            *name = line.around(name).into();
        }
    }
    let mut cells = Vec::from_iter(texts.into_iter().map(String::from));
    for column in &report.columns {
        let value = column.value(row);
        legend.add(value);
        let mut figure = number::cell_of(value, column.quantity);
        figure.push(marks::mark(value).unwrap_or(' '));
        cells.push(figure);
    }
    cells
}

fn legend_entries(legend: &MarkLegend) -> Vec<String> {
    let mut entries = legend.marks(LegendLength::Full, |percent| {
        format!("estimated: counted for part of the time, at least {percent:.0} %")
    });
    for (_, word, meaning) in legend.absences() {
        entries.push(format!("{word} {meaning}"));
    }
    entries
}
