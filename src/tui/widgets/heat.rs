//! How busy each CPU is, in a cell for each.

use ratatui::layout::Rect;

use super::bars::{Scale, bar};
use crate::tui::canvas::Canvas;

/// CPUs are drawn in groups of this many, which makes one easier to find.
const GROUP: usize = 8;

/// Short of the full block, which would run into the line above.
const HIGHEST_BAR: u8 = 6;

/// A strip of one bar for each CPU, fitted into a number of lines.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct HeatStrip {
    /// More than 1 where the CPUs outnumber the cells. A cell then shows the busiest of them.
    pub cpus_per_cell: usize,
    pub lines: u16,
    cells_per_line: usize,
}

impl HeatStrip {
    pub fn fit(cpus: usize, width: u16, max_lines: u16) -> Self {
        let cells_per_line = ((usize::from(width) + 1) / (GROUP + 1)).max(1) * GROUP;
        let cells = cells_per_line * usize::from(max_lines.max(1));
        let cpus_per_cell = cpus.div_ceil(cells).next_power_of_two();
        Self {
            cpus_per_cell,
            lines: cpus.div_ceil(cpus_per_cell).div_ceil(cells_per_line) as u16,
            cells_per_line,
        }
    }

    /// `busy` holds each CPU's share of the time, 0..1.
    pub fn draw(self, canvas: &mut Canvas, area: Rect, busy: &[f32]) {
        let lines = busy.chunks(self.cells_per_line * self.cpus_per_cell);
        for (line, cpus) in lines.enumerate() {
            let mut pen = canvas.line(area, line);
            for group in cpus.chunks(GROUP * self.cpus_per_cell) {
                for cell in group.chunks(self.cpus_per_cell) {
                    let busiest = cell.iter().copied().fold(f32::NAN, f32::max);
                    bar(&mut pen, busiest, Scale::UNIT, HIGHEST_BAR);
                }
                pen.skip(1);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tui::canvas::tests::drawn;

    #[test]
    fn one_busy_cpu_of_512_shows_at_any_width() {
        let mut busy = [0.0; 512];
        busy[511] = 1.0;
        for (width, max_lines, cpus_per_cell) in [(72, 2, 4), (152, 4, 1), (8, 1, 64)] {
            let strip = HeatStrip::fit(512, width, max_lines);
            assert_eq!(strip.cpus_per_cell, cpus_per_cell);
            let shown = drawn(width, strip.lines, |canvas, area| {
                strip.draw(canvas, area, &busy);
            });
            let cells = shown.concat().replace(' ', "");
            assert_eq!(cells, "▁".repeat(512 / cpus_per_cell - 1) + "▇");
        }
    }
}
