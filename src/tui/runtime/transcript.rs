//! What a launched command writes to the terminal: kept off the screen, and printed at the end.

use std::{
    fs::File,
    io::{self, PipeReader, PipeWriter, Read, Write},
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use rustix::event::{PollFd, PollFlags, poll};

use super::{event::EventSender, threads};
use crate::{session::warn, text::printable, tui::pages::OutputTail};

/// More than this goes to a file, since it would only scroll out of sight.
const MAX_IN_MEMORY: usize = 1 << 20;
const MAX_ON_DISK: u64 = 1 << 30;
/// How much of the end the Output tab shows.
const TAIL_BYTES: usize = 64 << 10;

/// A pipe for the command's output, and a thread that stores what comes through it.
pub(super) struct Transcript {
    /// The end that becomes the command's standard output and error.
    pub writer: PipeWriter,
    reader: Arc<PipeReader>,
    store: Arc<Mutex<OutputStore>>,
}

/// The output so far: in memory while it is short, and then in a temporary file.
#[derive(Default)]
struct OutputStore {
    /// All the output until there is a file, and then its end.
    recent: Vec<u8>,
    bytes: u64,
    file: Option<(PathBuf, File)>,
    /// Why the file lacks the rest.
    failure: Option<io::Error>,
}

impl Transcript {
    pub fn start(events: &EventSender) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&reader, true)?;
        let transcript = Self {
            writer,
            reader: Arc::new(reader),
            store: Arc::default(),
        };
        let (reader, store) = (transcript.reader.clone(), transcript.store.clone());
        threads::spawn("output", events, move |_| {
            while lock(&store).drain(&reader) {
                let _ = poll(&mut [PollFd::new(&reader, PollFlags::IN)], None);
            }
            Ok(())
        })?;
        Ok(transcript)
    }

    /// Brings the Output tab's lines up to date.
    pub fn refresh(&self, output: &mut OutputTail) {
        let store = lock(&self.store);
        if store.bytes != output.bytes {
            output.bytes = store.bytes;
            let text = String::from_utf8_lossy(store.tail());
            output.lines = text.lines().map(as_a_terminal_shows).collect();
        }
    }

    /// Prints it all, or else its end and the name of the file that has it.
    pub fn print(self) {
        let mut store = lock(&self.store);
        store.drain(&self.reader);
        let is_whole = store.bytes == store.recent.len() as u64;
        let text = if is_whole {
            &store.recent
        } else {
            store.tail()
        };
        let mut out = io::stdout().lock();
        if out.write_all(text).and_then(|()| out.flush()).is_err() && is_whole {
            store.failure = store.spill().err();
        }
        if let Some((path, _)) = &store.file {
            let path = path.to_string_lossy();
            warn(format!("the command's output is in {}", printable(&path)));
        }
        if let Some(error) = &store.failure {
            warn(format!("not all of the command's output was kept: {error}"));
        }
    }
}

fn lock(store: &Mutex<OutputStore>) -> MutexGuard<'_, OutputStore> {
    store.lock().unwrap_or_else(PoisonError::into_inner)
}

impl OutputStore {
    /// Reads what the pipe holds, and says whether more can come.
    fn drain(&mut self, mut reader: &PipeReader) -> bool {
        let mut chunk = [0; 64 << 10];
        match reader.read(&mut chunk) {
            Ok(0) => return false,
            Ok(length) => self.add(&chunk[..length]),
            Err(_) => {}
        }
        true
    }

    fn add(&mut self, chunk: &[u8]) {
        self.bytes += chunk.len() as u64;
        self.recent.extend(chunk);
        if self.failure.is_none() {
            let stored = match &mut self.file {
                _ if self.bytes > MAX_ON_DISK => Err(io::Error::other("the limit is 1 GiB")),
                Some((_, file)) => file.write_all(chunk),
                None if self.recent.len() > MAX_IN_MEMORY => self.spill(),
                None => Ok(()),
            };
            self.failure = stored.err();
        }
        if self.recent.len() > MAX_IN_MEMORY {
            self.recent.drain(..self.recent.len() - TAIL_BYTES);
        }
    }

    /// Moves on to a temporary file, which outlives pmtop.
    fn spill(&mut self) -> io::Result<()> {
        let file = tempfile::Builder::new()
            .prefix("pmtop-output-")
            .suffix(".log")
            .tempfile()?;
        let (file, path) = file.keep()?;
        self.file.insert((path, file)).1.write_all(&self.recent)
    }

    fn tail(&self) -> &[u8] {
        &self.recent[self.recent.len().saturating_sub(TAIL_BYTES)..]
    }
}

/// A line without its escape sequences, and with only the last state of a progress bar.
fn as_a_terminal_shows(line: &str) -> String {
    let last = line.rsplit('\r').find(|state| !state.is_empty());
    strip_ansi_escapes::strip_str(last.unwrap_or_default().replace('\t', "    "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overwritten_progress_is_left_out() {
        assert_eq!(as_a_terminal_shows(" 10%\r 99%\rdone\tok\r"), "done    ok");
    }

    #[test]
    fn escape_sequences_are_left_out() {
        let line = "\x1b[1;32mdone\x1b[0m \x1b]8;;file:///a.c\x07a.c\x1b]8;;\x07";
        assert_eq!(as_a_terminal_shows(line), "done a.c");
    }
}
