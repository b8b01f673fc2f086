//! The functions that a just-in-time compiler has listed in `/tmp/perf-PID.map`.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{Read, Seek, SeekFrom},
    sync::Arc,
};

use super::demangle::MAX_NAME_BYTES;

/// The most that is read at once and in all, and the most functions that are kept.
const MAX_READ_BYTES: u64 = 32 << 20;
const MAX_FILE_BYTES: u64 = 1 << 30;
const MAX_FUNCTIONS: usize = 500_000;

/// The lines of a map so far. A later one replaces those that it overlaps.
#[derive(Debug, Default)]
pub(crate) struct PerfMap {
    /// Each function's end and name, by its start.
    functions: BTreeMap<u64, (u64, Arc<str>)>,
    /// How much of the file has been taken in.
    offset: u64,
}

impl PerfMap {
    /// Takes in the lines that the file has gained.
    pub fn update(&mut self, mut file: &File) {
        if self.offset >= MAX_FILE_BYTES {
            return;
        }
        if file.metadata().is_ok_and(|it| it.len() < self.offset) {
            *self = Self::default();
        }
        let mut bytes = Vec::new();
        let read = (file.seek(SeekFrom::Start(self.offset)))
            .and_then(|_| file.take(MAX_READ_BYTES).read_to_end(&mut bytes));
        let end = memchr::memrchr2(b'\n', b'\r', &bytes);
        if end.is_none() && bytes.len() as u64 == MAX_READ_BYTES {
            self.offset = MAX_FILE_BYTES;
        } else if read.is_ok() {
            // A last line that has no end yet is taken in now, and again once it has grown.
            self.offset += end.map_or(0, |end| end as u64 + 1);
            for line in String::from_utf8_lossy(&bytes).split(['\n', '\r']) {
                self.add(line);
            }
        }
    }

    fn add(&mut self, line: &str) -> Option<()> {
        let hexadecimal = |word: &str| u64::from_str_radix(word.trim_start_matches("0x"), 16).ok();
        let (start, rest) = line
            .trim_start_matches('\u{feff}')
            .trim()
            .split_once([' ', '\t'])?;
        let (size, name) = rest.trim_start().split_once([' ', '\t'])?;
        let start = hexadecimal(start)?;
        let end = start.checked_add(hexadecimal(size)?)?;
        while let Some((&earlier, (its_end, _))) = self.functions.range(..end).next_back()
            && *its_end > start
        {
            self.functions.remove(&earlier);
        }
        if self.functions.len() < MAX_FUNCTIONS && end > start {
            let name = name.trim_start();
            let name = &name[..name.floor_char_boundary(MAX_NAME_BYTES)];
            self.functions.insert(start, (end, name.into()));
        }
        Some(())
    }

    pub fn is_empty(&self) -> bool {
        self.functions.is_empty()
    }

    pub fn find(&self, address: u64) -> Option<&Arc<str>> {
        let (_, (end, name)) = self.functions.range(..=address).next_back()?;
        (address < *end).then_some(name)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn later_lines_replace_earlier_ones_and_a_half_written_one_is_read_again() {
        let mut file = tempfile::tempfile().unwrap();
        let mut map = PerfMap::default();
        let mut after = |text: &str| {
            file.seek(SeekFrom::End(0)).unwrap();
            file.write_all(text.as_bytes()).unwrap();
            map.update(&file);
            [0x100, 0x180]
                .map(|address| map.find(address).map_or(String::new(), |it| it.to_string()))
        };
        assert_eq!(
            after("100 100 JS:~old a.js:1\r\nrubbish\r"),
            ["JS:~old a.js:1"; 2]
        );
        assert_eq!(after("0x180 0x10 ne"), ["", "ne"]);
        assert_eq!(after("w\nffffffffffffffff 2 wraps\n"), ["", "new"]);
    }
}
