//! Long recordings, plain and compressed: seeking, times, damage, and the limit on their size.

use super::*;

/// Enough for several gzip members.
const LENGTH: u64 = 3000;

fn storage(is_compressed: bool) -> Storage {
    Storage {
        is_compressed,
        is_own_file: true,
        limit: None,
    }
}

fn nth(at: u64) -> Tick {
    tick(
        at + 1,
        if at < 1700 {
            &["faults"]
        } else {
            &["cs", "faults"]
        },
    )
}

fn long(is_compressed: bool) -> Vec<u8> {
    written(|file| {
        let mut writer = start(file, storage(is_compressed));
        (0..LENGTH).for_each(|at| writer.tick(&nth(at)).unwrap());
    })
}

fn next(reader: &mut Reader) -> Tick {
    match reader.next(None).unwrap() {
        Next::Tick(tick) => tick,
        Next::Interrupted | Next::End => panic!("no tick"),
    }
}

#[test]
fn any_tick_is_found_by_its_number_or_its_time() {
    for is_compressed in [false, true] {
        let mut reader = open(&long(is_compressed)).unwrap();
        assert_eq!(
            (reader.len(), reader.left_out()),
            (Some(LENGTH as usize), None)
        );
        assert_eq!(reader.extent().unwrap().end, nth(LENGTH - 1).time);
        for at in (0..LENGTH).rev().step_by(271).chain([0, 1699, 1700]) {
            assert_eq!(reader.position_at(nth(at).time).unwrap(), at as usize);
            reader.seek(at as usize).unwrap();
            assert_eq!(next(&mut reader), nth(at));
        }
    }
}

#[test]
fn a_compressed_file_is_whole_after_every_tick_and_says_that_it_is_unfinished() {
    for is_compressed in [false, true] {
        let bytes = written(|file| {
            let mut writer = start(file, storage(is_compressed));
            (0..5).for_each(|at| writer.tick(&nth(at)).unwrap());
            // As after SIGKILL.
            std::mem::forget(writer);
        });
        let mut reader = open(&bytes).unwrap();
        assert_eq!(rest(&mut reader), Vec::from_iter((0..5).map(nth)));
        assert!(reader.left_out().unwrap().contains("up to 1 s"));
        if is_compressed {
            let text = io::read_to_string(flate2::read::MultiGzDecoder::new(&bytes[..])).unwrap();
            assert_eq!(rest(&mut open(text.as_bytes()).unwrap()).len(), 5);
        }
    }
}

#[test]
fn a_compressed_file_that_was_cut_keeps_the_ticks_before_the_cut() {
    let bytes = long(true);
    for tenths in [1, 5, 9] {
        let mut reader = open(&bytes[..bytes.len() * tenths / 10]).unwrap();
        let ticks = rest(&mut reader);
        let share = ticks.len() as f64 / LENGTH as f64;
        assert!((share - tenths as f64 / 10.0).abs() < 0.1, "{share}");
        assert!((0..).zip(&ticks).all(|(at, tick)| *tick == nth(at)));
        assert!(reader.left_out().unwrap().contains("cut short"));
    }
}

#[test]
fn damage_to_a_compressed_file_costs_one_member_and_gives_no_wrong_tick() {
    let mut bytes = long(true);
    let middle = bytes.len() / 2;
    bytes[middle] ^= 0x10;
    let (mut reader, mut lost) = (open(&bytes).unwrap(), 0);
    for at in 0..LENGTH {
        match reader.next(None) {
            Ok(Next::Tick(tick)) => assert_eq!(tick, nth(at)),
            Ok(Next::Interrupted | Next::End) => panic!("it ends at {at}"),
            Err(_) => lost += 1,
        }
    }
    assert!((1..LENGTH / 2).contains(&lost), "{lost}");
}

#[test]
fn a_write_that_fails_leaves_the_file_unfinished_wherever_its_member_stands() {
    for limit in (50_000..54_000).step_by(100) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("limited");
        // Dropping the oldest ticks fails, as it does on a full disk.
        let limited = Storage {
            limit: Some((folder.path().join("gone"), limit)),
            ..storage(true)
        };
        let mut writer = start(File::create(&path).unwrap(), limited);
        let stored = (0..LENGTH)
            .take_while(|at| writer.tick(&nth(*at)).is_ok())
            .count();
        drop(writer);
        let mut reader = open(&std::fs::read(&path).unwrap()).unwrap();
        assert_eq!(rest(&mut reader).len(), stored);
        assert!(reader.left_out().is_some(), "{limit}");
    }
}

#[test]
fn a_limit_keeps_the_newest_ticks_and_is_never_passed() {
    const LIMIT: u64 = 50_000;
    for is_compressed in [false, true] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("limited");
        let limited = Storage {
            limit: Some((path.clone(), LIMIT)),
            ..storage(is_compressed)
        };
        let mut writer = start(File::create(&path).unwrap(), limited);
        for at in 0..LENGTH {
            writer.tick(&nth(at)).unwrap();
            assert!(path.metadata().unwrap().len() <= LIMIT);
        }
        let (kept, dropped) = (writer.ticks(), writer.dropped_ticks());
        drop(writer);
        let bytes = std::fs::read(&path).unwrap();
        assert!(dropped > 0 && kept + dropped == LENGTH && bytes.len() as u64 > LIMIT / 2);
        let mut reader = open(&bytes).unwrap();
        assert_eq!(
            rest(&mut reader),
            Vec::from_iter((dropped..LENGTH).map(nth))
        );
        assert_eq!(reader.left_out(), None);
    }
}
