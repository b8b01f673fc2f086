//! Recordings written and read back: whole, cut short, damaged, and from other releases.

mod storage;

use std::{
    fs::File,
    io::{self, Read, Seek, Write},
    os::fd::{AsFd, OwnedFd},
    sync::Arc,
    time::Duration,
};

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::{
    machine::Machine,
    problem::Problem,
    registry::{Availability, NameRegistry},
    source::*,
    value::{Absence, Note, Value},
};

fn registry() -> NameRegistry {
    let mut registry = NameRegistry::new(Arc::new(Machine::default()));
    let file = "[events]\nflt = 'faults'\n[metrics.inner]\nformula = 'flt / cs'\nunit = 'ratio'";
    assert_eq!(registry.load_text("mine".as_ref(), file), []);
    registry.define("outer", "2 * inner").unwrap();
    registry
}

/// Has one of everything that a tick can hold.
fn tick(second: u64, events: &[&str]) -> Tick {
    let time = std::time::UNIX_EPOCH + Duration::new(1_800_000_000 + second, 123_456_789);
    let kinds = [
        Value::exact(second as f64),
        Value::scaled(10.0, 7, 3).noted(Note::UserOnly),
        Value::Absent(Absence::PermissionDenied),
        Value::exact(0.1 + 0.2),
    ];
    let counts = |first| {
        kinds
            .iter()
            .cycle()
            .skip(first)
            .take(events.len())
            .copied()
            .collect()
    };
    let busy_seconds = Value::exact(0.3).noted(Note::FromProc);
    let process = Arc::new(Process {
        pid: 7,
        started: time,
        name: "\x1b[2J\n\"".into(),
        full_name: Some("whole".into()),
        user: None,
        cgroup: Some("/a".into()),
        invocation: Invocation {
            ppid: Some(1),
            command: None,
            label: Some("sh a.sh".into()),
        },
    });
    let thread = Arc::new(Thread {
        tid: 8,
        started: time,
        name: "w".into(),
        process: process.clone(),
        has_ended: true,
    });
    let owners = [
        Owner::Thread(thread),
        Owner::Process(process.clone()),
        Owner::Idle,
        Owner::Unattributed,
        Owner::ShortLived,
        Owner::EndedChildren(process),
    ];
    let problem = Problem::Recorded {
        absence: Absence::Unsupported,
        cause: "cause".into(),
        remedy: Some("remedy".into()),
    };
    let counted = |name: &&str| CountedEvent {
        event: registry().quantity(name).unwrap().inputs[0].event.clone(),
        idle_value: Value::ZERO,
        problem: Some(problem.clone()),
    };
    let task = |(at, owner)| TaskCounts {
        owner,
        cpu: (at > 0).then_some(1),
        busy_seconds,
        counts: counts(at),
    };
    Tick {
        time,
        seconds: 1.000_4,
        online_cpus: 2,
        events: events.iter().map(counted).collect(),
        cpus: vec![CpuCounts {
            cpu: Default::default(),
            busy_seconds,
            counts: counts(0),
        }],
        tasks: owners.into_iter().enumerate().map(task).collect(),
        total: Some(TotalCounts {
            busy_seconds,
            counts: counts(1),
        }),
        sockets: vec![SocketCounts {
            socket: 1,
            counts: counts(3),
        }],
        memory: None,
        profile: None,
        throttling: vec![
            Throttling {
                cgroup: "/a".into(),
                time: Some(Duration::from_nanos(5)),
                limit: None,
            },
            Throttling {
                cgroup: "/../b".into(),
                time: None,
                limit: None,
            },
        ],
        status: TickStatus {
            neighbours: None,
            system: None,
            collector: Some(crate::source::CollectorKind::Bpf),
            kernel_mode_counted: true,
            counters: Some(CounterUse {
                used: 5,
                available: 4,
            }),
            warnings: vec![problem],
            target_ended: true,
            unattributed: crate::source::UnattributedOwner::UnlistedTasks,
        },
    }
}

fn ticks() -> Vec<Tick> {
    let later = ["cs", "cpu-migrations", "faults"];
    vec![
        tick(1, &["faults"]),
        tick(2, &["faults"]),
        tick(3, &later),
        tick(4, &later),
    ]
}

/// The bytes of a file that `write` has been given.
fn written(write: impl FnOnce(File)) -> Vec<u8> {
    let (mut file, mut bytes) = (tempfile::tempfile().unwrap(), Vec::new());
    write(file.try_clone().unwrap());
    file.rewind().unwrap();
    file.read_to_end(&mut bytes).unwrap();
    bytes
}

fn recording() -> Vec<u8> {
    written(|file| write_ticks(file, Storage::default()))
}

fn write_ticks(file: File, storage: Storage) {
    let registry = registry();
    let columns = |name| Columns::new(&registry, &[registry.column(name).unwrap()], &[]);
    let header = Header::new(
        registry.machine().clone(),
        Watched::Machine,
        Duration::from_secs(1),
    );
    let mut writer = Writer::start(file, storage, header, columns("faults")).unwrap();
    for (at, tick) in ticks().iter().enumerate() {
        if at == 2 {
            writer.columns(columns("outer + 1")).unwrap();
        }
        writer.tick(tick).unwrap();
    }
}

/// A writer of a recording with no columns.
fn start(file: File, storage: Storage) -> Writer {
    let registry = registry();
    let header = Header::new(
        registry.machine().clone(),
        Watched::Machine,
        Duration::from_secs(1),
    );
    Writer::start(file, storage, header, Columns::new(&registry, &[], &[])).unwrap()
}

fn open(bytes: &[u8]) -> io::Result<Reader> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    file.rewind().unwrap();
    Reader::open(file, &mut |_| ())
}

fn rest(reader: &mut Reader) -> Vec<Tick> {
    let next = || match reader.next(None).unwrap() {
        Next::Tick(tick) => Some(tick),
        _ => None,
    };
    std::iter::from_fn(next).collect()
}

#[test]
fn ticks_come_back_as_they_were_from_any_position() {
    let mut reader = open(&recording()).unwrap();
    assert_eq!((reader.len(), reader.left_out()), (Some(4), None));
    for position in [0, 3, 1, 4, 2] {
        reader.seek(position).unwrap();
        assert_eq!(rest(&mut reader), ticks()[position..]);
    }
}

#[test]
fn definitions_travel_with_the_recording_also_those_added_later() {
    let reader = open(&recording()).unwrap();
    assert_eq!(reader.columns().shown, ["faults", "outer + 1"]);
    let (replayed, warnings) = reader.columns().registry(reader.header().machine.clone());
    assert_eq!(warnings, [""; 0]);
    for name in ["outer", "inner", "flt"] {
        let (then, now) = (
            registry().quantity(name).unwrap(),
            replayed.quantity(name).unwrap(),
        );
        assert_eq!(
            (then.formula, then.unit, then.kind),
            (now.formula, now.unit, now.kind)
        );
    }
    let has = |name| {
        reader
            .availability()
            .of(&replayed.quantity(name).unwrap().inputs[0].event)
    };
    assert!(has("context-switches").is_ok() && has("major-faults").is_err());
}

#[test]
fn every_complete_tick_opens_wherever_the_file_was_cut() {
    let (bytes, ticks) = (recording(), ticks());
    let lines = || bytes.split_inclusive(|byte| *byte == b'\n');
    let mut end: usize = lines().take(2).map(<[u8]>::len).sum();
    let mut complete = 0;
    for line in lines().skip(2) {
        for cut in [0, 1, line.len() / 2, line.len() - 1] {
            let mut reader = open(&bytes[..end + cut]).unwrap();
            assert_eq!(rest(&mut reader), ticks[..complete]);
            assert_eq!(reader.left_out().is_some(), cut > 0);
        }
        end += line.len();
        complete += usize::from(line.starts_with(b"{\"tick\""));
    }
}

#[test]
fn a_damaged_tick_is_named_and_the_others_still_read() {
    let text = String::from_utf8(recording()).unwrap();
    let text = text.replacen("{\"thread\":0}", "{\"thread\":9}", 1) + "\n{\"future\":1}\n";
    let mut reader = open(text.as_bytes()).unwrap();
    let error = reader.next(None).unwrap_err().to_string();
    assert!(
        error.starts_with("tick 1 is damaged: a task refers"),
        "{error}"
    );
    assert_eq!(rest(&mut reader), ticks()[1..]);
}

#[test]
fn other_files_and_later_formats_are_refused_by_name() {
    for (bytes, words) in [
        (&b""[..], "empty"),
        (b"PERFILE2", "not a recording"),
        (b"\x1f\x8b\x08", "compressed"),
        (b"\x28\xb5\x2f\xfd", "zstdcat"),
        (b"{\"pmtop-recording\":{\"format\":2}}\n", "format 2"),
    ] {
        let error = open(bytes).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

const RELEASED_COMMAND: &str = include_str!("../../../tests/fixtures/released/command.pmtop");
const RELEASED_MACHINE: &str = include_str!("../../../tests/fixtures/released/machine.pmtop");

#[test]
fn a_released_recording_is_written_again_byte_for_byte() {
    for released in [RELEASED_COMMAND, RELEASED_MACHINE] {
        let mut reader = open(released.as_bytes()).unwrap();
        let bytes = written(|file| {
            let (header, columns) = (reader.header().clone(), reader.columns().clone());
            let mut writer = Writer::start(file, Storage::default(), header, columns).unwrap();
            for tick in rest(&mut reader) {
                writer.tick(&tick).unwrap();
            }
        });
        let version = format!(r#""version":"{}""#, env!("CARGO_PKG_VERSION"));
        assert_eq!(
            String::from_utf8(bytes).unwrap(),
            released.replace(r#""version":"0.1.0""#, &version)
        );
    }
}

/// The ticks of a released recording in which a later release has written `new` for `old`.
#[track_caller]
fn edited(released: &str, old: &str, new: &str) -> Vec<Tick> {
    assert!(released.contains(old), "{old}");
    rest(&mut open(released.replace(old, new).as_bytes()).unwrap())
}

#[test]
fn unknown_descriptions_of_machines_and_events_leave_the_counts_as_they_are() {
    let command = [
        (
            r#"{"accounting":"run-wait"}"#,
            r#"{"accounting":"io-wait"}"#,
        ),
        (r#"{"accounting":"run-wait"}"#, r#"{"bpf":{"map":1}}"#),
        (r#"{"accounting":"run-wait"}"#, r#""magic""#),
        (r#"{"breakpoint":{"#, r#"{"kprobe":{"#),
        (r#""mode":"user""#, r#""mode":"guest""#),
        (r#""unit":"count""#, r#""unit":"bytes""#),
        (r#""unit":"count""#, r#""unit":{"per":"call"}"#),
        (r#""absence":"unsupported""#, r#""absence":"asleep""#),
    ];
    let machine = [
        (r#""kind":"package""#, r#""kind":"accelerator""#),
        (r#""type_id":"#, r#""type":"#),
        (r#""watched":"machine""#, r#""watched":"cluster""#),
        (r#""cpu_id":""#, r#""cpu_id":"rv64 "#),
        (r#""cpu_id":null"#, r#""cpu_id":"rv64""#),
        (r#""seconds":"#, r#""functions":[],"seconds":"#),
    ];
    for (released, edits) in [
        (RELEASED_COMMAND, &command[..]),
        (RELEASED_MACHINE, &machine),
    ] {
        let expected = rest(&mut open(released.as_bytes()).unwrap());
        for (old, new) in edits {
            let ticks = edited(released, old, new);
            assert_eq!(ticks.len(), expected.len(), "{new}");
            assert_eq!(ticks[0].tasks, expected[0].tasks, "{new}");
            for (now, before) in ticks[0].events.iter().zip(expected[0].events.iter()) {
                let is_missing = now.event.missing_reason().is_some();
                assert_eq!(is_missing, before.event.missing_reason().is_some(), "{new}");
            }
        }
    }
}

#[test]
fn the_counts_of_an_unknown_owner_are_unattributed() {
    for owner in [r#"{"function":0}"#, r#""interrupts""#] {
        let ticks = edited(RELEASED_COMMAND, r#"{"thread":0}"#, owner);
        assert_eq!(ticks[0].tasks[0].owner, Owner::Unattributed);
    }
}

#[test]
fn a_known_owner_with_wrong_contents_is_damage() {
    let text = RELEASED_COMMAND.replace(r#"{"thread":0}"#, r#"{"thread":"first"}"#);
    let error = open(text.as_bytes()).unwrap().next(None).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::InvalidData);
}

#[test]
fn a_number_with_an_unknown_note_is_suspect() {
    let ticks = edited(RELEASED_MACHINE, r#""from-proc""#, r#""guessed""#);
    assert_eq!(ticks[0].cpus[0].busy_seconds.remarks(), ["suspect"]);
}

#[test]
fn an_unknown_absence_stays_absent() {
    let ticks = edited(RELEASED_MACHINE, r#""unsupported""#, r#""asleep""#);
    assert_eq!(
        ticks[0].sockets[0].counts[0],
        Value::Absent(Absence::Unsupported)
    );
}

#[test]
fn an_interruption_within_a_line_of_a_pipe_loses_nothing() {
    let (bytes, (output, mut input)) = (recording(), io::pipe().unwrap());
    let (interrupt, mut waker) = io::pipe().unwrap();
    let (most, tail) = bytes.split_at(bytes.len() - 100);
    input.write_all(most).unwrap();
    let mut reader = Reader::open(File::from(OwnedFd::from(output)), &mut |_| ()).unwrap();
    for _ in 0..3 {
        assert!(matches!(
            reader.next(Some(interrupt.as_fd())),
            Ok(Next::Tick(_))
        ));
    }
    waker.write_all(b"!").unwrap();
    assert!(matches!(
        reader.next(Some(interrupt.as_fd())),
        Ok(Next::Interrupted)
    ));
    input.write_all(tail).unwrap();
    drop(input);
    assert_eq!(
        (rest(&mut reader), reader.len()),
        (ticks()[3..].to_vec(), None)
    );
}

#[test]
fn mangled_recordings_give_errors_or_consistent_ticks() {
    const PIECES: [&str; 12] = [
        "",
        "\n",
        "0",
        "-1",
        "9",
        "1e308",
        "18446744073709551615",
        "null",
        "[]",
        ",1",
        "\"",
        "}",
    ];
    let config = ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(11),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let sound = recording();
    let digits: Vec<_> = (0..sound.len())
        .filter(|at| sound[*at].is_ascii_digit())
        .collect();
    let place = prop_oneof![0..sound.len(), prop::sample::select(digits)];
    let edits = prop::collection::vec((place, 0..3usize, prop::sample::select(&PIECES[..])), 1..4);
    proptest!(config, |(edits in edits)| {
        let mut bytes = sound.clone();
        for (at, length, piece) in edits {
            let end = (at + length).min(bytes.len());
            bytes.splice(at.min(end)..end, piece.bytes());
        }
        let Ok(mut reader) = open(&bytes) else { return Ok(()) };
        reader.columns().registry(reader.header().machine.clone());
        for _ in 0..reader.len().unwrap() {
            if let Ok(Next::Tick(tick)) = reader.next(None) {
                prop_assert!(tick.tasks.iter().all(|task| task.counts.len() == tick.events.len()));
                prop_assert!(tick.cpus.iter().all(|cpu| cpu.counts.len() == tick.events.len()));
            }
        }
        prop_assert!(matches!(reader.next(None), Ok(Next::End)));
    });
}

#[test]
fn a_line_past_the_limit_costs_one_tick() {
    let text = String::from_utf8(recording()).unwrap();
    let padded = "{\"tick\":".to_owned() + &" ".repeat(lines::MAX_LINE_BYTES + (1 << 20));
    let mut reader = open(text.replacen("{\"tick\":", &padded, 1).as_bytes()).unwrap();
    let error = reader.next(None).unwrap_err().to_string();
    assert!(
        error.contains("tick 1") && error.contains("64 MiB"),
        "{error}"
    );
    assert_eq!(rest(&mut reader), ticks()[1..]);
    reader.seek(3).unwrap();
    assert_eq!(rest(&mut reader), ticks()[3..]);
}

#[test]
fn a_second_recording_is_never_played_as_part_of_the_first() {
    let bytes = recording();
    for (cut, complete) in [(0, 4), (10, 3)] {
        let mut reader = open(&[&bytes[..bytes.len() - cut], &bytes].concat()).unwrap();
        assert_eq!(reader.len(), Some(complete));
        reader.seek(complete).unwrap();
        let error = reader.next(None).unwrap_err().to_string();
        assert!(error.contains("second recording"), "{error}");
    }
}

#[test]
fn a_partial_count_is_stored_with_notes_that_the_first_release_knows() {
    let mut partial = tick(1, &["faults"]);
    partial.tasks[0].counts[0] = Value::exact(7.0).noted(Note::Partial);
    let bytes = written(|file| start(file, Storage::default()).tick(&partial).unwrap());
    let stored = r#"{"value":7.0,"notes":["suspect"],"all_notes":["partial"]}"#;
    assert!(String::from_utf8_lossy(&bytes).contains(stored));
    assert_eq!(rest(&mut open(&bytes).unwrap()), [partial]);
}
