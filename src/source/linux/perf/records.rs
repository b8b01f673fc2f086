//! The records in a ring buffer, decoded from their words without allocating.

use perf_event_open_sys::bindings::{
    PERF_RECORD_CGROUP, PERF_RECORD_COMM, PERF_RECORD_EXIT, PERF_RECORD_FORK, PERF_RECORD_LOST,
    PERF_RECORD_SAMPLE,
};

use crate::source::linux::procfs::TaskIds;

/// The id that records give for the idle task, and for tasks outside this PID namespace.
pub(crate) const IDLE_ID: u32 = 0;
/// The id that samples give for an exiting task once it has released its own.
pub(crate) const RELEASED_ID: u32 = u32::MAX;

/// A sampled group's totals at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct GroupTotals<'a> {
    pub enabled: u64,
    pub running: u64,
    /// Never empty: the first is the count of switches.
    pub values: &'a [u64],
}

/// A record of a kind that pmtop asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Record<'a> {
    Sample {
        /// The task that was on the CPU.
        task: TaskIds,
        /// `PERF_SAMPLE_READ`, which the one-shot clock's samples lack.
        totals: Option<GroupTotals<'a>>,
        cgroup: Option<u64>,
    },
    Fork {
        child: TaskIds,
        parent: TaskIds,
    },
    Exit(TaskIds),
    /// A task's new name, padded with zeros.
    Name(TaskIds, [u8; 16]),
    /// A new cgroup's id, and its path, padded with zeros.
    Cgroup(u64, &'a [u64]),
    /// The number of records for which the ring buffer had no room.
    Lost(u64),
}

/// Samples hold the event's id, the task and the time, then a group's totals and the cgroup if
/// these were asked for. Other records end with the task, the time and the event's id.
pub(super) fn decode(kind: u32, words: &[u64], with_cgroup: bool) -> Option<Record<'_>> {
    Some(match (kind, words) {
        (PERF_RECORD_SAMPLE, [_event, task, _time, rest @ ..]) => {
            let (cgroup, rest) = match rest.split_last() {
                Some((cgroup, rest)) if with_cgroup => (Some(*cgroup), rest),
                _ => (None, rest),
            };
            let totals = match rest {
                [] => None,
                [count, enabled, running, values @ ..]
                    if !values.is_empty() && *count == values.len() as u64 =>
                {
                    Some(GroupTotals {
                        enabled: *enabled,
                        running: *running,
                        values,
                    })
                }
                _ => return None,
            };
            Record::Sample {
                task: ids(*task),
                totals,
                cgroup,
            }
        }
        (PERF_RECORD_FORK | PERF_RECORD_EXIT, [pids, tids, ..]) => {
            let ([pid, parent_pid], [tid, parent_tid]) = (halves(*pids), halves(*tids));
            let (child, parent) = (
                TaskIds { pid, tid },
                TaskIds {
                    pid: parent_pid,
                    tid: parent_tid,
                },
            );
            if kind == PERF_RECORD_FORK {
                Record::Fork { child, parent }
            } else {
                Record::Exit(child)
            }
        }
        (PERF_RECORD_COMM, [task, text @ .., _, _, _]) => {
            let mut name = [0; 16];
            for (bytes, word) in name.chunks_mut(8).zip(text) {
                bytes.copy_from_slice(&word.to_ne_bytes());
            }
            Record::Name(ids(*task), name)
        }
        (PERF_RECORD_CGROUP, [id, path @ .., _, _, _]) => Record::Cgroup(*id, path),
        (PERF_RECORD_LOST, [_event, lost, ..]) => Record::Lost(*lost),
        _ => return None,
    })
}

/// The `PERF_SAMPLE_READ` part of a sample.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct GroupRead<'a> {
    /// The id of the event that took the sample, or on Linux 6.12 of the first to sample this switch.
    pub event: u64,
    /// If the group was read with `PERF_FORMAT_ID`.
    pub leader_id: Option<u64>,
    pub enabled: u64,
    pub values: &'a mut [u64],
}

/// Finds a sample's group, and removes any ids from among its values, as `decode` expects.
pub(super) fn group_read(
    kind: u32,
    words: &mut Vec<u64>,
    with_cgroup: bool,
) -> Option<GroupRead<'_>> {
    const FIRST_VALUE: usize = 6;
    let (PERF_RECORD_SAMPLE, &[event, _, _, count, enabled, ..]) = (kind, &words[..]) else {
        return None;
    };
    let length = words
        .len()
        .checked_sub(FIRST_VALUE + usize::from(with_cgroup))?;
    let count = usize::try_from(count).ok()?;
    let mut leader_id = None;
    if count > 0 && count.checked_mul(2) == Some(length) {
        leader_id = Some(words[FIRST_VALUE + 1]);
        for member in 1..count {
            words[FIRST_VALUE + member] = words[FIRST_VALUE + 2 * member];
        }
        words.drain(FIRST_VALUE + count..FIRST_VALUE + length);
    } else if count != length {
        return None;
    }
    Some(GroupRead {
        event,
        leader_id,
        enabled,
        values: &mut words[FIRST_VALUE..][..count],
    })
}

/// `PERF_SAMPLE_TIME`, of a sample or of another record's `sample_id`.
pub(super) fn time(kind: u32, words: &[u64]) -> u64 {
    match (kind, words) {
        (PERF_RECORD_SAMPLE, [_, _, time, ..]) | (_, [.., time, _]) => *time,
        _ => 0,
    }
}

pub(crate) fn halves(word: u64) -> [u32; 2] {
    let [a, b, c, d, e, f, g, h] = word.to_ne_bytes();
    [
        u32::from_ne_bytes([a, b, c, d]),
        u32::from_ne_bytes([e, f, g, h]),
    ]
}

pub(crate) fn ids(word: u64) -> TaskIds {
    let [pid, tid] = halves(word);
    TaskIds { pid, tid }
}

#[cfg(all(test, target_endian = "little"))]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const TASK: u64 = 43 << 32 | 42;

    #[test]
    fn a_switch_sample_has_its_task_totals_and_cgroup() {
        let words = [7, TASK, 5000, 2, 900, 800, 11, 12, 99];
        let totals = Some(GroupTotals {
            enabled: 900,
            running: 800,
            values: &[11, 12],
        });
        let task = TaskIds { pid: 42, tid: 43 };
        assert_eq!(
            decode(PERF_RECORD_SAMPLE, &words, true),
            Some(Record::Sample {
                task,
                totals,
                cgroup: Some(99)
            })
        );
        assert_eq!(time(PERF_RECORD_SAMPLE, &words), 5000);
        assert_eq!(decode(PERF_RECORD_SAMPLE, &words, false), None);
    }

    #[test]
    fn the_ids_among_a_groups_values_name_its_leader() {
        let mut words = vec![7, TASK, 5000, 2, 900, 800, 11, 31, 12, 32, 99];
        let read = group_read(PERF_RECORD_SAMPLE, &mut words, true).unwrap();
        assert_eq!((read.leader_id, &*read.values), (Some(31), &[11, 12][..]));
        assert_eq!(words, [7, TASK, 5000, 2, 900, 800, 11, 12, 99]);
        assert_eq!(
            group_read(PERF_RECORD_SAMPLE, &mut words, true)
                .unwrap()
                .leader_id,
            None
        );
    }

    #[test]
    fn a_name_does_not_take_in_the_trailer() {
        let words = [TASK, u64::from_ne_bytes(*b"sh\0\0\0\0\0\0"), TASK, 5000, 7];
        let Some(Record::Name(_, name)) = decode(PERF_RECORD_COMM, &words, false) else {
            panic!()
        };
        assert_eq!(&name, b"sh\0\0\0\0\0\0\0\0\0\0\0\0\0\0");
        assert_eq!(time(PERF_RECORD_COMM, &words), 5000);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_words_decode_or_are_passed_over(
            kind in 0..12u32,
            words in prop::collection::vec(prop_oneof![0..4u64, any::<u64>()], 0..12),
            with_cgroup: bool,
        ) {
            let mut words = words;
            group_read(kind, &mut words, with_cgroup);
            let at = time(kind, &words);
            prop_assert!(at == 0 || words.contains(&at));
            if let Some(Record::Sample { totals: Some(totals), .. }) = decode(kind, &words, with_cgroup) {
                prop_assert_eq!(totals.values.len() as u64, words[3]);
            }
        }
    }
}
