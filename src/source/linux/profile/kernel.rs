//! Names the kernel's addresses. Its symbols take a tenth of a second or more to read, and so are read
//! on a thread of their own, once they are needed.

use std::{
    fs::File,
    io::BufReader,
    path::PathBuf,
    sync::{
        Arc,
        mpsc::{self, Receiver},
    },
    thread,
    time::Duration,
};

use rustc_hash::FxHashMap;

use crate::{source::Function, symbols::KernelSymbols};

/// How long the first sample waits for the symbols, and how long where names are optional.
const READ_TIMEOUT: Duration = Duration::from_secs(2);
const BRIEF_TIMEOUT: Duration = Duration::from_millis(300);
/// Where names are optional, they are read once the kernel has this many samples, and one in so many.
const MIN_SAMPLES: u64 = 3;
const MAX_SAMPLES_FOR_ONE: u64 = 25;

/// The kernel's functions that samples have fallen in.
pub(super) struct KernelNamer {
    /// Samples need not wait long for names, and a few need none.
    pub are_names_optional: bool,
    kallsyms: PathBuf,
    symbols: KernelReading,
    /// By their first addresses. That of 0 has no name.
    functions: FxHashMap<u64, Arc<Function>>,
    samples: u64,
    in_kernel: u64,
}

enum KernelReading {
    NotBegun,
    Running(Receiver<KernelSymbols>),
    Done(KernelSymbols),
}

impl KernelNamer {
    pub fn new(kallsyms: PathBuf) -> Self {
        Self {
            are_names_optional: false,
            kallsyms,
            symbols: KernelReading::NotBegun,
            functions: FxHashMap::default(),
            samples: 0,
            in_kernel: 0,
        }
    }

    /// Takes note of a sample, and reads the symbols if it is time for that.
    pub fn prepare(&mut self, in_kernel: bool) {
        self.samples += 1;
        self.in_kernel += u64::from(in_kernel);
        let is_rare = self.in_kernel < MIN_SAMPLES.max(self.samples / MAX_SAMPLES_FOR_ONE);
        let mut timeout = Duration::ZERO;
        if matches!(self.symbols, KernelReading::NotBegun)
            && in_kernel
            && !(self.are_names_optional && is_rare)
        {
            let (sender, symbols) = mpsc::channel();
            let file = File::open(&self.kallsyms);
            let read = move || {
                sender.send(
                    file.map(|it| KernelSymbols::read(BufReader::new(it)))
                        .unwrap_or_default(),
                )
            };
            // Without a thread there are no names.
            let _ = thread::Builder::new().name("symbols".into()).spawn(read);
            self.symbols = KernelReading::Running(symbols);
            timeout = if self.are_names_optional {
                BRIEF_TIMEOUT
            } else {
                READ_TIMEOUT
            };
        }
        if let KernelReading::Running(symbols) = &self.symbols
            && let Ok(symbols) = symbols.recv_timeout(timeout)
        {
            self.symbols = KernelReading::Done(symbols);
        }
    }

    /// Whether the kernel hides its addresses from this user.
    pub fn is_hidden(&self) -> bool {
        matches!(&self.symbols, KernelReading::Done(symbols) if symbols.is_empty())
    }

    pub fn function(&mut self, address: u64) -> Arc<Function> {
        let found = match &self.symbols {
            KernelReading::Done(symbols) => symbols.find(address),
            KernelReading::NotBegun | KernelReading::Running(_) => None,
        };
        let function = self.functions.entry(found.map_or(0, |(start, ..)| start));
        let function = function.or_insert_with(|| {
            let (name, module) = found.map(|(_, name, module)| (name, module)).unzip();
            Arc::new(Function::new(
                name,
                module.flatten().unwrap_or(Function::KERNEL),
            ))
        });
        function.clone()
    }
}
