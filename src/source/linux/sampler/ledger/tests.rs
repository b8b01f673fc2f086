use super::*;

const A: Party = Party::Task(TaskId::numbered(1));
const B: Party = Party::Task(TaskId::numbered(2));

/// A group of the switch count and one event, as `[enabled, running, switches, event]`.
type Totals = [u64; 4];

fn switch(ledger: &mut Ledger, stream: usize, time: u64, party: Party, totals: Totals) {
    let totals = GroupTotals {
        enabled: totals[0],
        running: totals[1],
        values: &totals[2..],
    };
    ledger.switch(stream, totals, party, time, None);
}

fn mark(ledger: &mut Ledger, stream: usize, time: u64, totals: Totals) {
    let mut reading = Reading {
        enabled: totals[0],
        running: totals[1],
        ..Reading::default()
    };
    reading.values[..2].copy_from_slice(&totals[2..]);
    ledger.mark(Mark {
        stream,
        reading,
        between: (time - 1, time + 1),
        ends_tick: stream == 0,
    });
}

/// Each party's running time and events in a stream.
fn charged(page: &Page, stream: usize) -> Vec<(Party, u64, u64)> {
    let charge = |(party, account): (&Party, &Account)| {
        let charge = &account.charges[stream];
        Some((*party, charge.running, *charge.values.get(1)?))
    };
    let mut charged: Vec<_> = page.accounts.iter().filter_map(charge).collect();
    charged.sort_unstable();
    charged
}

#[test]
fn the_task_that_leaves_next_owns_the_end_of_the_tick() {
    let mut ledger = Ledger::new([2]);
    mark(&mut ledger, 0, 100, [100, 100, 2, 75]);
    switch(&mut ledger, 0, 30, A, [30, 30, 1, 5]);
    switch(&mut ledger, 0, 80, Party::Idle, [80, 80, 2, 5]);
    switch(&mut ledger, 0, 110, B, [110, 110, 3, 79]);
    assert!(!ledger.awaits_sample());
    assert_eq!(
        charged(&ledger.take_page().unwrap(), 0),
        [(Party::Idle, 50, 0), (A, 30, 5), (B, 20, 70)]
    );

    mark(&mut ledger, 0, 200, [200, 200, 3, 80]);
    ledger.probe(A, 205, None);
    assert_eq!(
        charged(&ledger.take_page().unwrap(), 0),
        [(A, 90, 1), (B, 10, 4)]
    );
}

#[test]
fn a_spinner_is_probed_once() {
    let mut ledger = Ledger::new([2]);
    mark(&mut ledger, 0, 100, [100, 100, 0, 7]);
    ledger.settle_if_undisturbed();
    assert!(ledger.awaits_sample());
    ledger.probe(A, 105, None);
    assert_eq!(charged(&ledger.take_page().unwrap(), 0), [(A, 100, 7)]);

    mark(&mut ledger, 0, 200, [200, 200, 0, 15]);
    ledger.settle_if_undisturbed();
    assert_eq!(charged(&ledger.take_page().unwrap(), 0), [(A, 100, 8)]);
}

#[test]
fn doubtful_changes_go_to_nobody() {
    let mut ledger = Ledger::new([2]);
    // The leader rose by two.
    switch(&mut ledger, 0, 10, A, [10, 10, 2, 1]);
    // Another program had the counters for a while.
    switch(&mut ledger, 0, 30, A, [30, 20, 3, 3]);
    ledger.lose_records();
    switch(&mut ledger, 0, 40, A, [40, 30, 4, 7]);
    switch(&mut ledger, 0, 50, B, [50, 40, 5, 15]);
    // No sample ever follows this.
    mark(&mut ledger, 0, 60, [60, 50, 5, 31]);
    assert_eq!(
        charged(&ledger.take_page().unwrap(), 0),
        [(Party::Unattributed, 40, 23), (B, 10, 8)]
    );
}

#[test]
fn a_turn_that_ends_is_the_running_tasks() {
    let mut ledger = Ledger::new([2, 2]);
    switch(&mut ledger, 1, 10, A, [10, 10, 1, 100]);
    switch(&mut ledger, 0, 10, A, [10, 10, 1, 0]);
    mark(&mut ledger, 1, 50, [50, 50, 1, 500]);
    switch(&mut ledger, 0, 90, B, [90, 90, 2, 0]);
    mark(&mut ledger, 0, 100, [100, 100, 2, 0]);
    ledger.probe(Party::Idle, 105, None);
    assert_eq!(
        charged(&ledger.take_page().unwrap(), 1),
        [(A, 10, 100), (B, 40, 400)]
    );
}

#[test]
fn a_stream_that_lost_its_counters_is_trusted_only_if_one_task_ran() {
    let mut ledger = Ledger::new([2, 2]);
    switch(&mut ledger, 0, 40, A, [40, 40, 1, 0]);
    switch(&mut ledger, 1, 40, A, [40, 20, 1, 200]);
    switch(&mut ledger, 0, 60, B, [60, 60, 2, 0]);
    switch(&mut ledger, 1, 90, A, [90, 50, 2, 500]);
    switch(&mut ledger, 0, 90, A, [90, 90, 3, 0]);
    mark(&mut ledger, 0, 100, [100, 100, 3, 0]);
    assert_eq!(
        charged(&ledger.take_page().unwrap(), 1),
        [(Party::Unattributed, 30, 300), (A, 20, 200)]
    );
}

#[test]
fn a_counter_that_goes_backwards_spoils_its_stream() {
    let mut ledger = Ledger::new([2]);
    switch(&mut ledger, 0, 10, A, [10, 10, 1, 9]);
    mark(&mut ledger, 0, 20, [20, 20, 1, 8]);
    assert_eq!(ledger.take_page().unwrap().overflowed, 1);
}

#[test]
fn two_idle_samples_in_a_row_betray_another_namespaces_numbers() {
    let has_foreign_tids = |second: Totals| {
        let mut ledger = Ledger::new([2]);
        switch(&mut ledger, 0, 10, Party::Idle, [10, 10, 1, 0]);
        switch(&mut ledger, 0, 20, Party::Idle, second);
        mark(&mut ledger, 0, 30, second);
        ledger.take_page().unwrap().has_foreign_tids
    };
    assert!(has_foreign_tids([20, 20, 2, 0]));
    // A sample is missing, or the group was off its counters.
    assert!(!has_foreign_tids([20, 20, 3, 0]));
    assert!(!has_foreign_tids([20, 15, 2, 0]));
}

#[test]
fn a_switch_whose_time_is_late_spoils_no_counts() {
    let mut ledger = Ledger::new([2, 2]);
    mark(&mut ledger, 1, 50, [50, 50, 1, 500]);
    switch(&mut ledger, 0, 52, A, [49, 49, 1, 0]);
    switch(&mut ledger, 1, 52, A, [49, 49, 1, 490]);
    mark(&mut ledger, 0, 100, [100, 100, 1, 0]);
    let page = ledger.take_page().unwrap();
    assert_eq!(
        (page.overflowed, charged(&page, 1)),
        (0, vec![(A, 50, 500)])
    );
}

#[test]
fn checkpoints_leave_only_the_change_around_a_missed_switch_unattributed() {
    let mut ledger = Ledger::new([2, 2]);
    let checkpoint =
        |ledger: &mut Ledger, party: Party, [enabled, running, switches, count]: Totals| {
            let values = &[switches, count];
            ledger.checkpoint(
                1,
                GroupTotals {
                    enabled,
                    running,
                    values,
                },
                party,
                enabled,
                None,
            );
        };
    checkpoint(&mut ledger, A, [18, 18, 0, 180]);
    // The stream is off its counters from 20 to 50.
    switch(&mut ledger, 0, 40, A, [40, 40, 1, 0]);
    checkpoint(&mut ledger, B, [53, 23, 0, 215]);
    switch(&mut ledger, 1, 80, B, [80, 50, 1, 350]);
    switch(&mut ledger, 0, 80, B, [80, 80, 2, 0]);
    mark(&mut ledger, 0, 100, [100, 100, 2, 0]);
    assert_eq!(
        charged(&ledger.take_page().unwrap(), 1),
        [(Party::Unattributed, 5, 35), (A, 18, 180), (B, 27, 135)]
    );
}
