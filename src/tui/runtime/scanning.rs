//! The threads that read many ticks of a recording beside the player: a survey, or a range's sums.

use std::{
    io,
    ops::{ControlFlow::Break, Range},
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use anyhow::Context;

use super::{
    event::{EventSender, LoopEvent, ScanResult},
    threads,
};
use crate::{
    model::{Grouping, RangeTotals, Survey, Table},
    recording::Reader,
    source::{Step, Tick, pump},
    tui::state::{RangeProgress, RangeSums, SurveyQuestion},
};

const REPORT_PERIOD: Duration = Duration::from_millis(250);

/// The event loop's handle on a scan. Dropping it ends the thread.
pub(super) struct Scan(Arc<()>);

/// The thread's own state.
struct Scanner<'a> {
    reader: Reader,
    handle: Weak<()>,
    events: &'a EventSender,
    reported: Instant,
}

impl Scan {
    pub fn survey(
        reader: Reader,
        question: SurveyQuestion,
        events: &EventSender,
    ) -> io::Result<Self> {
        Self::start(reader, events, move |scanner| scanner.survey(&question))
    }

    pub fn sum(
        reader: Reader,
        ticks: Range<usize>,
        grouping: Grouping,
        events: &EventSender,
    ) -> io::Result<Self> {
        Self::start(reader, events, move |scanner| scanner.sum(ticks, &grouping))
    }

    fn start(
        reader: Reader,
        events: &EventSender,
        work: impl FnOnce(&mut Scanner<'_>) -> io::Result<()> + Send + 'static,
    ) -> io::Result<Self> {
        let scan = Self(Arc::new(()));
        let handle = Arc::downgrade(&scan.0);
        threads::spawn("scan", events, move |events| {
            let mut scanner = Scanner {
                reader,
                handle,
                events,
                reported: Instant::now(),
            };
            work(&mut scanner).context("cannot read the recording")
        })?;
        Ok(scan)
    }
}

impl Scanner<'_> {
    fn survey(&mut self, question: &SurveyQuestion) -> io::Result<()> {
        let SurveyQuestion {
            grouping,
            filter,
            columns,
        } = question;
        let (length, machine) = (
            self.reader.len().unwrap_or(0),
            self.reader.header().machine.clone(),
        );
        let mut survey = Survey::new(length, columns.len());
        let samples = survey
            .sample_positions()
            .filter(|it| *it > 0)
            .map(|it| (it, true));
        for (position, is_sample) in samples.chain((0..length).map(|it| (it, false))) {
            if self.is_dropped() {
                return Ok(());
            } else if is_sample || position == 0 {
                self.reader.seek(position)?;
            }
            if let Some(tick) = self.read()? {
                survey.add(
                    position,
                    &Table::roll_up(&tick, grouping, &machine),
                    filter,
                    columns,
                );
            }
            survey.read += usize::from(!is_sample);
            if survey.is_complete() || self.is_report_due() {
                self.report(ScanResult::Survey(survey.clone()));
            }
        }
        Ok(())
    }

    fn sum(&mut self, ticks: Range<usize>, grouping: &Grouping) -> io::Result<()> {
        let beside = match ticks.start {
            0 => ticks.end..(2 * ticks.end).min(self.reader.len().unwrap_or(0)),
            start => start.saturating_sub(ticks.len())..start,
        };
        let (all, mut done) = (ticks.len() + beside.len(), 0);
        let mut tables = [None, None];
        for (part, table) in [ticks, beside].into_iter().zip(&mut tables) {
            let Some(mut totals) = RangeTotals::new(grouping, &self.reader.header().machine) else {
                break;
            };
            self.reader.seek(part.start)?;
            for _ in part {
                if self.is_dropped() {
                    return Ok(());
                } else if let Some(tick) = self.read()? {
                    totals.add(&tick);
                }
                done += 1;
                if self.is_report_due() {
                    self.report(ScanResult::Range(RangeProgress::Percent(100 * done / all)));
                }
            }
            *table = totals.table();
            if let Some(table) = table {
                table.cumulative = false;
            }
        }
        let [range, beside] = tables;
        let sums = range.map(|range| Box::new(RangeSums { range, beside }));
        self.report(ScanResult::Range(RangeProgress::Done(sums)));
        Ok(())
    }

    fn read(&mut self) -> io::Result<Option<Tick>> {
        read_tick(&mut self.reader, self.events)
    }

    fn is_dropped(&self) -> bool {
        self.handle.strong_count() == 0
    }

    fn is_report_due(&self) -> bool {
        self.reported.elapsed() >= REPORT_PERIOD
    }

    fn report(&mut self, result: ScanResult) {
        let _ = self
            .events
            .send(LoopEvent::Scanned(self.handle.clone(), result));
        self.reported = Instant::now();
    }
}

/// Reads a recording's next tick. A damaged one becomes a warning.
pub(super) fn read_tick(reader: &mut Reader, events: &EventSender) -> io::Result<Option<Tick>> {
    match pump(reader, None, |_, step| Break(step))? {
        Some(Step::Tick(tick)) => Ok(Some(tick)),
        Some(Step::Damaged(error)) => {
            let _ = events.send(LoopEvent::Warning(error.to_string()));
            Ok(None)
        }
        Some(Step::Interrupted) | None => Ok(None),
    }
}
