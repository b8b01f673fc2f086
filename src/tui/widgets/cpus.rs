//! How busy each CPU is: meters for a few, a heat strip for many.

use std::sync::Arc;

use ratatui::{layout::Rect, style::Style};

use super::{activities, heat::HeatStrip};
use crate::{
    model::{Activity, By, Grouping, RowKey, TimeSpent, in_modes},
    source::SystemState,
    tui::{
        canvas::{Canvas, cut_left, equal_part, padded},
        state::{Timeline, TimelineRevision},
    },
    value::Value,
};

const MIN_METER_WIDTH: u16 = 19;
const LABEL_WIDTH: u16 = 7;

/// The load of the watched CPUs in the tick on screen.
#[derive(Default)]
pub(crate) struct CpuMeters {
    /// Each CPU's number and busy share, which is NaN if it is not known.
    cpus: Vec<(u32, f32)>,
    system: Option<Arc<SystemState>>,
    revision: Option<TimelineRevision>,
}

impl CpuMeters {
    pub fn len(&self) -> usize {
        self.cpus.len()
    }

    pub fn update(&mut self, timeline: &Timeline) {
        if self.revision == Some(timeline.revision()) {
            return;
        }
        self.revision = Some(timeline.revision());
        self.cpus.clear();
        let Some(table) = timeline.table_of_tick(&Grouping::by(By::Cpu)) else {
            return;
        };
        for row in &table.rows {
            if let RowKey::Cpu(id) = row.key {
                let busy = row.busy_seconds.number().unwrap_or(f64::NAN);
                self.cpus.push((id, (busy / table.seconds) as f32));
            }
        }
        self.cpus.sort_unstable_by_key(|(id, _)| *id);
        self.system = table.status.system;
    }

    fn time_spent(&self, cpu: u32, busy: f32) -> TimeSpent {
        let all = self.system.as_ref().map_or(&[][..], |it| &it.cpus);
        let busy = Value::exact(busy.into());
        let Some(modes) = all.iter().find(|it| it.cpu == cpu) else {
            return in_modes(busy, None);
        };
        let mut parts = in_modes(busy, Some((modes.user.into(), modes.kernel.into())));
        parts.push((Activity::Io, Value::exact(modes.io_wait.into())));
        parts.push((Activity::Steal, Value::exact(modes.steal.into())));
        parts
    }

    /// The number of lines that it takes at this width.
    pub fn lines(&self, width: u16, max_lines: u16) -> u16 {
        match self.meters_across(width, max_lines) {
            Some(across) => self.len().div_ceil(across) as u16,
            None => HeatStrip::fit(self.len(), width.saturating_sub(LABEL_WIDTH), max_lines).lines,
        }
    }

    pub fn draw(&self, canvas: &mut Canvas, area: Rect) {
        let area = padded(area);
        match self.meters_across(area.width, area.height) {
            Some(across) => self.draw_meters(across, canvas, area),
            None => self.draw_strip(canvas, area),
        }
    }

    /// How many meters stand on a line, if there is room for meters.
    fn meters_across(&self, width: u16, max_lines: u16) -> Option<usize> {
        let max_across = usize::from(width / MIN_METER_WIDTH).max(1);
        let lines = self.len().div_ceil(max_across).max(1);
        if lines > max_lines.into() {
            return None;
        }
        Some(self.len().div_ceil(lines).max(1))
    }

    fn draw_meters(&self, across: usize, canvas: &mut Canvas, area: Rect) {
        let theme = canvas.theme;
        let digits = self.cpus.last().map_or(1, |(id, _)| id.to_string().len());
        for (at, (id, busy)) in self.cpus.iter().enumerate() {
            // Each meter has a gap of two cells after it, for which the last needs no room.
            let (left, length) = equal_part(area.width + 2, across, at % across);
            let track = length.saturating_sub(11 + digits as u16);
            let mut pen = canvas.line(area, at / across);
            pen.skip(left).dim(&format!("cpu{id:<digits$} "));
            activities::bar(&mut pen, &self.time_spent(*id, *busy), track, '▁');
            if busy.is_nan() {
                pen.right("n/a", 5, theme.dim);
            } else {
                pen.right(&format!("{:.0}%", busy * 100.0), 5, Style::new());
            }
        }
    }

    fn draw_strip(&self, canvas: &mut Canvas, mut area: Rect) {
        let theme = canvas.theme;
        let label = cut_left(&mut area, LABEL_WIDTH);
        let strip = HeatStrip::fit(self.len(), area.width, area.height);
        let mut pen = canvas.line(label, 0);
        pen.text("CPUs", theme.title);
        if strip.cpus_per_cell > 1 {
            pen.dim(&format!("/{}", strip.cpus_per_cell));
        }
        let busy: Vec<_> = self.cpus.iter().map(|(_, busy)| *busy).collect();
        strip.draw(canvas, area, &busy);
    }
}
