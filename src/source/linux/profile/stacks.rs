//! Turns a sample's addresses into functions.

use std::{rc::Rc, sync::Arc};

use rustc_hash::FxHashMap;

use super::{
    files::ProcessFiles,
    kernel::KernelNamer,
    objects::{LoadedObject, ObjectCache},
    records::CodeSample,
    spaces::{AddressSpaces, CodeMapping, MappedCode},
};
use crate::{
    problem::MissingNames,
    source::{
        CallStack, Function, SampleDetail,
        linux::{procfs::Procfs, roots::Roots},
    },
    symbols::{StackWalk, UnwindCache},
};

const JIT: &str = "[jit]";

/// All that is needed to name the code of any process.
pub(super) struct StackNamer {
    pub spaces: AddressSpaces,
    /// The number of the current drain.
    pub drain: u64,
    /// For each object, why a sample in it has got no name.
    pub missing: FxHashMap<Arc<str>, MissingNames>,
    pub kernel: KernelNamer,
    roots: Roots,
    procfs: Procfs,
    objects: ObjectCache,
    unwind_cache: UnwindCache,
}

/// An address in a program or library.
struct ObjectAddress {
    object: Rc<LoadedObject>,
    /// As the file itself has it.
    address: Option<u64>,
}

impl StackNamer {
    pub fn new(roots: &Roots) -> Self {
        Self {
            spaces: AddressSpaces::default(),
            drain: 0,
            missing: FxHashMap::default(),
            roots: roots.clone(),
            procfs: Procfs::new(roots),
            objects: ObjectCache::default(),
            kernel: KernelNamer::new(roots.proc.join("kallsyms")),
            unwind_cache: UnwindCache::default(),
        }
    }

    /// With `from_caller`, the stack begins in the user code that has entered the kernel.
    pub fn stack(
        &mut self,
        sample: &CodeSample<'_>,
        detail: SampleDetail,
        from_caller: bool,
    ) -> CallStack {
        let mut stack = CallStack {
            frames: Vec::with_capacity(1),
            line: None,
            in_kernel: sample.in_kernel,
        };
        let user_address = sample.user_address();
        let has_kernel_frames = sample.in_kernel && !(from_caller && user_address.is_some());
        self.kernel.prepare(has_kernel_frames);
        if has_kernel_frames {
            if self.kernel.is_hidden() {
                self.missing
                    .insert(Function::KERNEL.into(), MissingNames::HiddenKernel);
            }
            stack.frames.push(self.kernel.function(sample.address));
            for address in sample.kernel_callers() {
                stack
                    .frames
                    .push(self.kernel.function(address.saturating_sub(1)));
            }
            if detail == SampleDetail::Function {
                return stack;
            }
        }
        let Some(address) = user_address else {
            return stack;
        };
        if detail == SampleDetail::Line && stack.frames.is_empty() {
            stack.line = self.line(sample.pid, address).map(Arc::from);
        }
        stack.frames.push(self.user_function(sample.pid, address));
        if detail > SampleDetail::Function {
            self.add_callers(sample, &mut stack.frames);
        }
        stack
    }

    fn add_callers(&mut self, sample: &CodeSample<'_>, frames: &mut Vec<Arc<Function>>) {
        let Some(mut walk) = StackWalk::new(sample.registers, sample.stack) else {
            return;
        };
        let pid = sample.pid;
        let mut mapping = self.spaces.find(&self.procfs, pid, walk.address());
        while let Some(current) = mapping {
            self.prepare_unwinder(pid, &current, walk.address());
            if !walk.step(&self.spaces.of(pid).unwinder, &mut self.unwind_cache) {
                return;
            }
            // An address in no code is a word that was taken for a frame pointer.
            mapping = self.spaces.find(&self.procfs, pid, walk.address());
            if mapping.is_some() {
                frames.push(self.user_function(pid, walk.address()));
            }
        }
    }

    fn prepare_unwinder(&mut self, pid: u32, mapping: &CodeMapping, address: u64) -> Option<()> {
        let start = mapping.addresses.start;
        if self.spaces.of(pid).unwindable.contains(&start) {
            return Some(());
        }
        let found = self.in_object(pid, mapping, address)?;
        let space = self.spaces.of(pid);
        space.unwindable.push(start);
        let tables = found.object.unwind_tables(&self.objects.reads)?;
        let bias = address.checked_sub(found.address?)?;
        space.unwinder.add(mapping.addresses.clone(), bias, tables);
        Some(())
    }

    fn user_function(&mut self, pid: u32, address: u64) -> Arc<Function> {
        let Some(mapping) = self.spaces.find(&self.procfs, pid, address) else {
            return Arc::new(Function::new(None, "[unknown]"));
        };
        if mapping.code == MappedCode::Uprobes {
            return Arc::new(Function::new(None, "[uprobes]"));
        }
        let Some(ObjectAddress { object, address }) = self.in_object(pid, &mapping, address) else {
            return self.compiled_function(pid, address);
        };
        if let Some(function) = address.and_then(|it| object.function(it)) {
            return function;
        }
        let name = object.unnamed.object.clone();
        if !object.is_readable() {
            self.missing.insert(name, MissingNames::Unreadable);
        } else if object.is_stripped() && mapping.code != MappedCode::Vdso {
            self.missing.insert(name, MissingNames::Stripped);
        }
        object.unnamed.clone()
    }

    /// The function at an address that no file backs.
    fn compiled_function(&mut self, pid: u32, address: u64) -> Arc<Function> {
        /// Compilers replace code, so the map is read again also while it has every address.
        const MAX_DRAINS_BETWEEN_READS: u64 = 4;
        let files = self.files_of(pid);
        let space = self.spaces.of(pid);
        let age = (space.perf_map_read_in).map_or(u64::MAX, |it| self.drain - it);
        let may_have_grown = !space.perf_map.is_empty() && space.perf_map.find(address).is_none();
        if age >= MAX_DRAINS_BETWEEN_READS || (age > 0 && may_have_grown) {
            space.perf_map_read_in = Some(self.drain);
            let mut map = std::mem::take(&mut space.perf_map);
            let updated = self.objects.reads.run(move || {
                files.perf_map().inspect(|file| map.update(file));
                Some(map)
            });
            space.perf_map = updated.unwrap_or_default();
        }
        let name = space.perf_map.find(address).cloned();
        if name.is_none() {
            self.missing.insert(JIT.into(), MissingNames::NoPerfMap);
        }
        Arc::new(Function {
            name,
            ..Function::new(None, JIT)
        })
    }

    fn line(&mut self, pid: u32, address: u64) -> Option<String> {
        let mapping = self.spaces.find(&self.procfs, pid, address)?;
        let found = self.in_object(pid, &mapping, address)?;
        found.object.line(found.address?, &self.objects.reads)
    }

    /// None for code that no file backs.
    fn in_object(
        &mut self,
        pid: u32,
        mapping: &CodeMapping,
        address: u64,
    ) -> Option<ObjectAddress> {
        let (object, offset) = match &mapping.code {
            MappedCode::Anonymous | MappedCode::Uprobes => return None,
            MappedCode::Vdso => (self.objects.vdso(), 0),
            MappedCode::File { path, inode } => {
                let object = mapping.object.get_or_init(|| {
                    let (files, addresses) = (self.files_of(pid), mapping.addresses.clone());
                    self.objects
                        .of_file(files, (path, *inode), addresses, mapping.seen_at)
                });
                (object.clone(), mapping.offset)
            }
        };
        let offset = offset.checked_add(address - mapping.addresses.start);
        let address = offset.and_then(|it| object.address_of(it));
        Some(ObjectAddress { object, address })
    }

    fn files_of(&self, pid: u32) -> ProcessFiles {
        ProcessFiles {
            folder: self.roots.proc.join(pid.to_string()),
        }
    }
}
