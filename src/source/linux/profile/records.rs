//! The records in the samplers' ring buffers.

use perf_event_open_sys::bindings::{
    PERF_CONTEXT_MAX, PERF_RECORD_COMM, PERF_RECORD_FORK, PERF_RECORD_LOST,
    PERF_RECORD_MISC_COMM_EXEC, PERF_RECORD_MISC_CPUMODE_MASK, PERF_RECORD_MISC_USER,
    PERF_RECORD_MMAP2, PERF_RECORD_SAMPLE, PERF_SAMPLE_REGS_ABI_64,
};

use crate::{
    source::linux::{
        perf::records::{halves, ids},
        procfs::TaskIds,
    },
    symbols::USER_REGISTERS,
};

/// A record that has been copied out of the ring buffer of one event on one CPU.
#[derive(Debug)]
pub(super) struct RawRecord {
    pub kind: u32,
    pub misc: u16,
    pub words: Vec<u64>,
    /// An index into the profile's events.
    pub event: usize,
    pub cpu: u32,
    pub has_stack: bool,
}

/// A record of a kind that samplers ask for.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum ProfileRecord<'a> {
    Sample(CodeSample<'a>),
    /// Code that a process has mapped.
    Mapped {
        pid: u32,
        start: u64,
        length: u64,
        offset: u64,
        inode: u64,
        path: Vec<u8>,
    },
    Exec(u32),
    /// For a new thread, both are its process.
    Fork {
        child: u32,
        parent: u32,
    },
    Lost(u64),
}

/// Where a task was when an event's period ran out.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct CodeSample<'a> {
    pub pid: u32,
    pub tid: u32,
    pub address: u64,
    pub in_kernel: bool,
    pub period: u64,
    /// The addresses of the kernel's frames, among marks of their context.
    chain: &'a [u64],
    /// Those of `USER_REGISTERS`. A kernel thread has none.
    pub registers: &'a [u64],
    /// The user stack, from its pointer on. It is empty for a 32-bit task.
    pub stack: &'a [u64],
}

impl CodeSample<'_> {
    pub fn task(&self) -> TaskIds {
        TaskIds {
            pid: self.pid,
            tid: self.tid,
        }
    }

    /// The addresses to which the kernel's frames return.
    pub fn kernel_callers(&self) -> impl Iterator<Item = u64> {
        let addresses = self.chain.iter().filter(|it| **it < PERF_CONTEXT_MAX);
        addresses.copied().skip(1)
    }

    /// Where the task was in user mode, or last left that.
    pub fn user_address(&self) -> Option<u64> {
        if self.in_kernel {
            self.registers.last().copied()
        } else {
            Some(self.address)
        }
    }
}

impl RawRecord {
    pub fn time(&self) -> u64 {
        match (self.kind, &self.words[..]) {
            (PERF_RECORD_SAMPLE, [_, _, time, ..]) | (_, [.., time]) => *time,
            _ => 0,
        }
    }

    /// Every record but a sample ends with a task and the time.
    pub fn decode(&self) -> Option<ProfileRecord<'_>> {
        Some(match (self.kind, &self.words[..]) {
            (PERF_RECORD_SAMPLE, _) => ProfileRecord::Sample(self.sample()?),
            (
                PERF_RECORD_MMAP2,
                &[
                    task,
                    start,
                    length,
                    offset,
                    _,
                    inode,
                    _,
                    _,
                    ref path @ ..,
                    _,
                    _,
                ],
            ) => {
                let bytes = path.iter().flat_map(|word| word.to_ne_bytes());
                ProfileRecord::Mapped {
                    pid: ids(task).pid,
                    start,
                    length,
                    offset,
                    inode,
                    path: bytes.take_while(|byte| *byte != 0).collect(),
                }
            }
            (PERF_RECORD_COMM, [task, ..])
                if u32::from(self.misc) & PERF_RECORD_MISC_COMM_EXEC != 0 =>
            {
                ProfileRecord::Exec(ids(*task).pid)
            }
            (PERF_RECORD_FORK, [pids, ..]) => {
                let [child, parent] = halves(*pids);
                ProfileRecord::Fork { child, parent }
            }
            (PERF_RECORD_LOST, [_event, lost, ..]) => ProfileRecord::Lost(*lost),
            _ => return None,
        })
    }

    fn sample(&self) -> Option<CodeSample<'_>> {
        let (&[address, task, _time, period], mut rest) = self.words.split_first_chunk()?;
        let [pid, tid] = halves(task);
        let mut sample = CodeSample {
            pid,
            tid,
            address,
            in_kernel: u32::from(self.misc) & PERF_RECORD_MISC_CPUMODE_MASK
                != PERF_RECORD_MISC_USER,
            period,
            ..CodeSample::default()
        };
        if self.has_stack {
            let length = *rest.split_off_first()?;
            sample.chain = rest.split_off(..usize::try_from(length).ok()?)?;
        }
        let abi = rest.split_off_first().copied().unwrap_or(0);
        if abi != 0 {
            sample.registers = rest.split_off(..USER_REGISTERS.count_ones() as usize)?;
        }
        // The stack comes between its size and the number of its bytes that could be copied.
        if let [_, stack @ .., copied] = rest
            && abi == u64::from(PERF_SAMPLE_REGS_ABI_64)
        {
            sample.stack = stack.get(..usize::try_from(copied / 8).ok()?)?;
        }
        Some(sample)
    }
}
