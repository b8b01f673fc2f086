//! Charges one CPU's counts to the tasks that ran on it. Pure.
//!
//! A *stream* is a group that is sampled whenever a task leaves the CPU; the change since its last
//! sample is that task's. Stream 0 has the software events, and the hardware ones too unless these
//! must take turns. A *mark* is a plain reading of a stream, taken while some task runs on: whose
//! change it is becomes known with the CPU's next sample.
//!
//! Beside another user of the counters, the kernel takes a stream off them now and then, and it misses
//! switches. A clock then takes *checkpoints*, samples between switches, so that only the change
//! around a missed switch has no known task.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::{records::GroupTotals, tasks::TaskId};
use crate::source::linux::group::Reading;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Party {
    Idle,
    Unattributed,
    Task(TaskId),
}

/// What one party was charged in one stream.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Charge {
    pub enabled: u64,
    pub running: u64,
    /// Empty if it was never charged.
    pub values: Vec<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Account {
    /// By stream.
    pub charges: Vec<Charge>,
    pub cgroup: Option<u64>,
}

/// One tick on one CPU.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Page {
    pub accounts: FxHashMap<Party, Account>,
    /// Some counter went backwards, so this stream's counts mean nothing. A bit for each.
    pub overflowed: u64,
    /// Samples name tasks as another PID namespace numbers them. On Linux 6.12 all events that
    /// sample one switch get the numbers of the first, which may be a program's in a container.
    pub has_foreign_tids: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Mark {
    pub stream: usize,
    pub reading: Reading,
    /// The reading describes a moment between these two.
    pub between: (u64, u64),
    pub ends_tick: bool,
}

/// Who has left the CPU since a stream was last charged, as stream 0 tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Leavers {
    None,
    Only(Party),
    Several,
}

#[derive(Clone, Debug)]
struct Stream {
    last: Charge,
    leavers: Leavers,
    /// Records were lost since it was last charged.
    has_gap: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Ledger {
    streams: Vec<Stream>,
    /// Each with whether the next sample can still name its task.
    marks: VecDeque<(Mark, bool)>,
    /// Who is on the CPU, while no switch has followed a probe.
    running: Option<Party>,
    /// The stream and the party of the latest switch sample.
    latest: Option<(usize, Party)>,
    /// Stream 0's latest sample was of the idle task.
    idle_left: bool,
    page: Page,
    finished: Option<Page>,
}

impl Ledger {
    /// For streams of these sizes, all at zero.
    pub fn new(sizes: impl IntoIterator<Item = usize>) -> Self {
        let stream = |size: usize| Stream {
            last: Charge {
                values: vec![0; size],
                ..Charge::default()
            },
            leavers: Leavers::None,
            has_gap: false,
        };
        Self {
            streams: sizes.into_iter().map(stream).collect(),
            marks: VecDeque::new(),
            running: None,
            latest: None,
            idle_left: false,
            page: Page::default(),
            finished: None,
        }
    }

    /// `party` left the CPU at `time`.
    pub fn switch(
        &mut self,
        stream: usize,
        totals: GroupTotals<'_>,
        party: Party,
        time: u64,
        cgroup: Option<u64>,
    ) {
        if !self.marks.is_empty() {
            self.settle_marks_before(Some((stream, totals)), party, time, cgroup);
        }
        if stream > 0 && totals.enabled < self.streams[stream].last.enabled {
            // A mark just after this switch was settled first, and covers it.
            return;
        }
        if stream == 0 {
            // Each running stream samples the same switch; that one is not news to it.
            let twin = self
                .latest
                .filter(|(_, latest)| *latest == party)
                .map(|(stream, _)| stream);
            let unbroken = self.is_unbroken(0, totals, 1);
            // The idle task never switches to itself, but tasks outside a namespace share its number.
            self.page.has_foreign_tids |= unbroken && self.idle_left && party == Party::Idle;
            self.idle_left = party == Party::Idle;
            for (index, other) in self.streams.iter_mut().enumerate().skip(1) {
                other.leavers = match other.leavers {
                    _ if !unbroken => Leavers::Several,
                    leavers if twin == Some(index) => leavers,
                    Leavers::None => Leavers::Only(party),
                    _ => Leavers::Several,
                };
            }
        }
        self.charge(stream, totals, 1, party, cgroup);
        self.running = None;
        self.latest = Some((stream, party));
    }

    /// `party` was on the CPU at `time`, and stays there.
    pub fn probe(&mut self, party: Party, time: u64, cgroup: Option<u64>) {
        self.running = Some(party);
        self.settle_marks_before(None, party, time, cgroup);
    }

    /// `party` was on the CPU at `time`, when the stream had these totals.
    pub fn checkpoint(
        &mut self,
        stream: usize,
        totals: GroupTotals<'_>,
        party: Party,
        time: u64,
        cgroup: Option<u64>,
    ) {
        if (self.marks.front()).is_some_and(|(mark, _)| time > mark.between.1) {
            self.settle_marks_before(None, party, time, cgroup);
        }
        // Readings are charged in their order, and a checkpoint can be done without.
        let is_earlier =
            |mark: &Mark| mark.stream == stream && mark.reading.enabled <= totals.enabled;
        if totals.enabled >= self.streams[stream].last.enabled
            && !self.marks.iter().any(|(mark, _)| is_earlier(mark))
        {
            self.charge(stream, totals, 0, party, cgroup);
        }
    }

    pub fn lose_records(&mut self) {
        self.streams
            .iter_mut()
            .for_each(|stream| stream.has_gap = true);
        self.running = None;
    }

    pub fn mark(&mut self, mark: Mark) {
        self.marks.push_back((mark, true));
    }

    /// Settles the marks without a probe if no switch has happened since the last one. All records
    /// up to the marks must have been given.
    pub fn settle_if_undisturbed(&mut self) {
        if let Some(party) = self.running {
            self.settle_marks_before(None, party, u64::MAX, None);
        }
    }

    pub fn awaits_sample(&self) -> bool {
        !self.marks.is_empty()
    }

    /// The tick that the last mark ended. Marks that nothing has explained are unattributed.
    pub fn take_page(&mut self) -> Option<Page> {
        self.settle_marks_before(None, Party::Unattributed, u64::MAX, None);
        self.finished.take()
    }

    fn settle_marks_before(
        &mut self,
        switch: Option<(usize, GroupTotals<'_>)>,
        party: Party,
        time: u64,
        cgroup: Option<u64>,
    ) {
        while let Some((mark, nameable)) = self.marks.front_mut() {
            let Reading {
                enabled,
                running,
                values,
            } = &mark.reading;
            let own = switch
                .filter(|(stream, _)| *stream == mark.stream)
                .map(|(_, totals)| totals);
            let follows = own.map_or(time > mark.between.1, |own| own.values[0] > values[0]);
            if !follows {
                // Only stream 0's own count of switches tells on which side of its mark one fell.
                *nameable &= mark.stream == 0 || time < mark.between.0;
                return;
            }
            let adjoins = own.is_none_or(|own| {
                own.values[0] - values[0] == 1
                    && own.enabled.wrapping_sub(own.running) == enabled.wrapping_sub(*running)
            });
            let party = if *nameable && adjoins {
                party
            } else {
                Party::Unattributed
            };
            let Some((mark, _)) = self.marks.pop_front() else {
                return;
            };
            let Reading {
                enabled,
                running,
                values,
            } = mark.reading;
            let values = &values[..self.streams[mark.stream].last.values.len()];
            // The gap may lie after the mark, and so also spoils the stream's next change.
            let has_gap = self.streams[mark.stream].has_gap;
            self.charge(
                mark.stream,
                GroupTotals {
                    enabled,
                    running,
                    values,
                },
                0,
                party,
                cgroup,
            );
            self.streams[mark.stream].has_gap = has_gap && own.is_some();
            if mark.ends_tick {
                self.finished = Some(std::mem::take(&mut self.page));
            }
        }
    }

    /// Whether the stream saw every switch since it was last charged, and there were just `switches`.
    fn is_unbroken(&self, stream: usize, totals: GroupTotals<'_>, switches: u64) -> bool {
        let Stream { last, has_gap, .. } = &self.streams[stream];
        !has_gap
            && totals.values[0] == last.values[0].wrapping_add(switches)
            && totals.enabled.wrapping_sub(last.enabled)
                == totals.running.wrapping_sub(last.running)
    }

    fn charge(
        &mut self,
        index: usize,
        totals: GroupTotals<'_>,
        switches: u64,
        party: Party,
        cgroup: Option<u64>,
    ) {
        let unbroken = self.is_unbroken(index, totals, switches);
        let stream_count = self.streams.len();
        let stream = &mut self.streams[index];
        // A stream that was off its counters for a while missed nothing that matters if stream 0
        // shows that the task had the CPU all along.
        let alone = index > 0
            && !stream.has_gap
            && (stream.leavers == Leavers::None
                || (switches == 1 && stream.leavers == Leavers::Only(party)));
        let party = if unbroken || alone {
            party
        } else {
            Party::Unattributed
        };
        if !unbroken && index == 0 {
            self.running = None;
        }

        let account = self.page.accounts.entry(party).or_default();
        account.charges.resize_with(stream_count, Charge::default);
        account.cgroup = cgroup.or(account.cgroup);
        let charge = &mut account.charges[index];
        charge.values.resize(stream.last.values.len(), 0);
        charge.enabled += totals.enabled.saturating_sub(stream.last.enabled);
        charge.running += totals.running.saturating_sub(stream.last.running);
        for ((sum, last), now) in charge
            .values
            .iter_mut()
            .zip(&mut stream.last.values)
            .zip(totals.values)
        {
            self.page.overflowed |= u64::from(*now < *last) << (index % 64);
            *sum = sum.saturating_add(now.saturating_sub(*last));
            *last = *now;
        }
        (stream.last.enabled, stream.last.running) = (totals.enabled, totals.running);
        (stream.leavers, stream.has_gap) = (Leavers::None, false);
    }
}

#[cfg(test)]
mod tests;
