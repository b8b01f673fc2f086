//! How the screen is divided from top to bottom.

use ratatui::layout::{Constraint, Layout, Rect};

use super::{canvas::padded, pages::Placement, state::ScreenState, widgets::CpuMeters};
use crate::model::By;

/// The parts of the screen. A part that is not shown has no height.
#[derive(Clone, Copy, Default)]
pub(super) struct Areas {
    pub title: Rect,
    pub playback: Rect,
    pub system: Rect,
    pub tiles: Rect,
    pub cpus: Rect,
    pub notice: Rect,
    body: Rect,
    /// The room under the body for a page with `Placement::Below`.
    below: Rect,
    pub footer: Rect,
}

impl Areas {
    /// Divides a screen on which pages with these placements are open.
    pub fn new(screen: Rect, state: &ScreenState, cpus: &CpuMeters, open: &[Placement]) -> Self {
        let height = screen.height;
        let has_below = open.contains(&Placement::Below);
        let is_full = open.contains(&Placement::Full);
        let min_height_for_totals = if has_below { 20 } else { 14 };
        let has_totals =
            !is_full && !open.contains(&Placement::Tall) && height >= min_height_for_totals;
        let has_notice = !is_full && height >= 10 && state.shown_notice().is_some();
        // Its line is kept free until the first tick, so that the table does not jump.
        let has_system = state
            .counts()
            .map_or(!state.run.is_replay(), |it| it.status.system.is_some());
        let tile_lines = match height {
            ..30 => 1,
            30..44 => 5,
            44.. => 6,
        };
        let below_lines = (4 + height / 6).min(12).min(height.saturating_sub(1));
        let [
            title,
            playback,
            system,
            tiles,
            cpus,
            notice,
            body,
            below,
            footer,
        ] = Layout::vertical([
            lines_if(height >= 8, 1),
            lines_if(
                state.run.playback.is_some(),
                if height >= 30 { 3 } else { 1 },
            ),
            lines_if(has_totals && has_system, 1),
            // They are the machine's, and a table of functions has another total.
            lines_if(has_totals && state.table.by() != By::Function, tile_lines),
            lines_if(has_totals, cpus.lines(padded(screen).width, height / 12)),
            lines_if(has_notice, 1),
            Constraint::Fill(1),
            lines_if(has_below, below_lines),
            Constraint::Length(1),
        ])
        .areas(screen);
        Self {
            title,
            playback,
            system,
            tiles,
            cpus,
            notice,
            body,
            below,
            footer,
        }
    }

    /// Where a page is drawn.
    pub fn of(&self, placement: Placement) -> Rect {
        match placement {
            Placement::Body | Placement::Tall | Placement::Full => self.body,
            Placement::Below => self.below,
            Placement::Footer => self.footer,
        }
    }
}

fn lines_if(is_shown: bool, lines: u16) -> Constraint {
    Constraint::Length(if is_shown { lines } else { 0 })
}
