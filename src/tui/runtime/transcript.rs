//! What a launched command writes to the terminal: kept off the screen, and handed over at the end.

use std::{
    env,
    fs::{File, OpenOptions},
    io::{self, PipeReader, PipeWriter, Read, Write},
    os::unix::fs::OpenOptionsExt,
    path::PathBuf,
    process,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{SystemTime, UNIX_EPOCH},
};

use rustix::event::{PollFd, PollFlags, poll};

use super::threads::{self, Post};
use crate::{session::warn, text::printable, tui::app::Output};

/// More than this goes to a file, since it would only scroll out of sight.
const MOST_IN_MEMORY: usize = 1 << 20;
const MOST_ON_DISK: u64 = 1 << 30;
/// How much of the end the Output tab shows.
const TAIL: usize = 64 << 10;

pub(super) struct Transcript {
    /// For the command's streams.
    pub inlet: PipeWriter,
    outlet: Arc<PipeReader>,
    store: Arc<Mutex<Store>>,
}

#[derive(Default)]
struct Store {
    /// Everything, until there is a file; then the end.
    recent: Vec<u8>,
    bytes: u64,
    file: Option<(PathBuf, File)>,
    /// Why the file lacks the rest.
    failure: Option<io::Error>,
}

impl Transcript {
    pub fn start(post: &Post) -> io::Result<Self> {
        let (outlet, inlet) = io::pipe()?;
        rustix::io::ioctl_fionbio(&outlet, true)?;
        let transcript = Self {
            inlet,
            outlet: Arc::new(outlet),
            store: Arc::default(),
        };
        let (outlet, store) = (transcript.outlet.clone(), transcript.store.clone());
        threads::spawn("output", post, move |_| {
            while lock(&store).drain(&outlet) {
                let _ = poll(&mut [PollFd::new(&outlet, PollFlags::IN)], None);
            }
            Ok(())
        })?;
        Ok(transcript)
    }

    pub fn refresh(&self, output: &mut Output) {
        let store = lock(&self.store);
        if store.bytes != output.bytes {
            output.bytes = store.bytes;
            let text = String::from_utf8_lossy(store.tail());
            output.lines = text.lines().map(as_a_terminal_shows).collect();
        }
    }

    /// Prints it all, or else its end and the name of the file that has it.
    pub fn hand_over(self) {
        let mut store = lock(&self.store);
        store.drain(&self.outlet);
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

fn lock(store: &Mutex<Store>) -> MutexGuard<'_, Store> {
    store.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Store {
    /// Takes one pipeful, and says whether more can come.
    fn drain(&mut self, mut outlet: &PipeReader) -> bool {
        let mut chunk = [0; 64 << 10];
        match outlet.read(&mut chunk) {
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
                _ if self.bytes > MOST_ON_DISK => Err(io::Error::other("the limit is 1 GiB")),
                Some((_, file)) => file.write_all(chunk),
                None if self.recent.len() > MOST_IN_MEMORY => self.spill(),
                None => Ok(()),
            };
            self.failure = stored.err();
        }
        if self.recent.len() > MOST_IN_MEMORY {
            self.recent.drain(..self.recent.len() - TAIL);
        }
    }

    fn spill(&mut self) -> io::Result<()> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH);
        let unique = now.unwrap_or_default().subsec_nanos();
        let path = env::temp_dir().join(format!("pmtop-output-{}-{unique}.log", process::id()));
        // `create_new` follows no symlink.
        let mut options = OpenOptions::new();
        let file = options
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&path)?;
        self.file.insert((path, file)).1.write_all(&self.recent)
    }

    fn tail(&self) -> &[u8] {
        &self.recent[self.recent.len().saturating_sub(TAIL)..]
    }
}

/// Without colours, and with only the last state of a progress line.
fn as_a_terminal_shows(line: &str) -> String {
    let last = line.rsplit('\r').find(|state| !state.is_empty());
    let mut pieces = last.unwrap_or_default().split("\x1b[");
    let first = pieces.next().unwrap_or_default();
    let ends_sequence = |character: char| ('@'..='~').contains(&character);
    let rest = pieces.filter_map(|piece| Some(piece.split_once(ends_sequence)?.1));
    let text: String = std::iter::once(first).chain(rest).collect();
    text.replace('\t', "    ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_and_overwritten_progress_are_left_out() {
        let line = " 10%\r 99%\r\x1b[1;32mdone\x1b[0m\tok\r";
        assert_eq!(as_a_terminal_shows(line), "done    ok");
    }
}
