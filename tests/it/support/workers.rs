//! The program of `tests/workloads/workers.c`, which works only when told to.

use std::{
    io::{BufRead, BufReader, Write},
    path::PathBuf,
    process::{ChildStdout, Command, Stdio},
    sync::OnceLock,
};

use super::{Running, compile};

/// A process whose threads take page faults on command.
pub struct Workers {
    process: Running,
    answers: BufReader<ChildStdout>,
}

impl Workers {
    pub fn start(workers: usize) -> Self {
        static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
        let mut command = Command::new(PROGRAM.get_or_init(|| compile("workers")));
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        let mut started = Self {
            process: Running(child),
            answers,
        };
        (0..workers).for_each(|_| started.order("start"));
        started
    }

    pub fn pid(&self) -> u32 {
        self.process.pid()
    }

    /// Returns once the work is done.
    pub fn order(&mut self, line: &str) {
        writeln!(self.process.0.stdin.as_ref().unwrap(), "{line}").unwrap();
        let mut answer = String::new();
        self.answers.read_line(&mut answer).unwrap();
        assert_eq!(answer, "done\n");
    }
}
