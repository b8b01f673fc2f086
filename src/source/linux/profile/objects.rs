//! The programs and libraries that samples have fallen in, each read once.

use std::{
    cell::{OnceCell, RefCell},
    fs::File,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
    time::SystemTime,
};

use rustc_hash::FxHashMap;

use super::files::{ProcessFiles, TimedReads, own_vdso};
use crate::{
    source::Function,
    symbols::{ElfSymbols, SourceLines, UnwindTables, demangled},
};

/// With more files than this, those that no live process has needed are dropped.
const MAX_OBJECTS: usize = 128;

/// A file's device, inode, size and time of change. A rebuilt one has another.
type FileIdentity = (u64, u64, u64, Option<SystemTime>);

/// One program or library.
pub(super) struct LoadedObject {
    /// The row for the code that no symbol covers.
    pub unnamed: Arc<Function>,
    /// None if the file could not be read.
    contents: Option<ObjectContents>,
    /// The functions that have been found, by their addresses.
    functions: RefCell<FxHashMap<u64, Arc<Function>>>,
    lines: OnceCell<Option<SourceLines>>,
    unwind_tables: OnceCell<Option<UnwindTables>>,
}

struct ObjectContents {
    file: Arc<File>,
    debug_file: Option<Arc<File>>,
    path: Option<PathBuf>,
    symbols: ElfSymbols,
}

/// The objects that have been read.
#[derive(Default)]
pub(super) struct ObjectCache {
    pub reads: TimedReads,
    by_identity: FxHashMap<FileIdentity, Rc<LoadedObject>>,
    vdso: OnceCell<Rc<LoadedObject>>,
}

impl std::fmt::Debug for LoadedObject {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.unnamed.object)
    }
}

impl LoadedObject {
    fn new(name: &str, contents: Option<ObjectContents>) -> Rc<Self> {
        Rc::new(Self {
            unnamed: Arc::new(Function::new(None, name)),
            contents,
            functions: RefCell::default(),
            lines: OnceCell::new(),
            unwind_tables: OnceCell::new(),
        })
    }

    pub fn is_readable(&self) -> bool {
        self.contents.is_some()
    }

    pub fn is_stripped(&self) -> bool {
        self.contents
            .as_ref()
            .is_some_and(|it| it.symbols.is_stripped)
    }

    /// The address that the file itself gives to one of its offsets.
    pub fn address_of(&self, offset: u64) -> Option<u64> {
        self.contents.as_ref()?.symbols.address_of(offset)
    }

    /// The function at such an address, if a symbol covers it.
    pub fn function(&self, address: u64) -> Option<Arc<Function>> {
        let contents = self.contents.as_ref()?;
        let (start, symbol) = contents.symbols.find(address)?;
        let mut functions = self.functions.borrow_mut();
        if let Some(known) = functions.get(&start) {
            return Some(known.clone());
        }
        let symbol = String::from_utf8_lossy(symbol);
        // A version, as in `memcpy@@GLIBC_2.14`.
        let symbol = symbol.split('@').next().unwrap_or_default();
        let mut function = Function {
            name: Some(demangled(symbol).into()),
            ..(*self.unnamed).clone()
        };
        // Overloads share a row, whose calls are those of them all.
        let namesakes = Vec::from_iter(functions.values_mut().filter(|it| ***it == function));
        if let Some(namesake) = namesakes.first() {
            function.uprobes.clone_from(&namesake.uprobes);
        }
        if let Some(path) = contents.path.as_deref().and_then(Path::to_str) {
            function.uprobes.push(format!("uprobe:{path}:{symbol}"));
        }
        let function = Arc::new(function);
        namesakes.into_iter().for_each(|it| *it = function.clone());
        functions.insert(start, function.clone());
        Some(function)
    }

    pub fn line(&self, address: u64, reads: &TimedReads) -> Option<String> {
        let contents = self.contents.as_ref()?;
        let lines = self.lines.get_or_init(|| {
            let file = contents
                .debug_file
                .as_ref()
                .unwrap_or(&contents.file)
                .clone();
            reads.run(move || SourceLines::read(&file))
        });
        lines.as_ref()?.find(address)
    }

    pub fn unwind_tables(&self, reads: &TimedReads) -> Option<&UnwindTables> {
        let file = self.contents.as_ref()?.file.clone();
        let read = || reads.run(move || UnwindTables::read(&file));
        self.unwind_tables.get_or_init(read).as_ref()
    }
}

impl ObjectCache {
    /// The object of a mapping with this path and inode, which was seen at this time.
    pub fn of_file(
        &mut self,
        process: ProcessFiles,
        (path, inode): (&Path, u64),
        addresses: std::ops::Range<u64>,
        seen_at: SystemTime,
    ) -> Rc<LoadedObject> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let (files, mapped) = (process.clone(), path.to_owned());
        let Some(opened) =
            (self.reads).run(move || files.mapped(&mapped, inode, &addresses, seen_at))
        else {
            return LoadedObject::new(&name, None);
        };
        let metadata = &opened.metadata;
        let identity = (
            metadata.dev(),
            metadata.ino(),
            metadata.len(),
            metadata.modified().ok(),
        );
        if let Some(known) = self.by_identity.get(&identity) {
            return known.clone();
        }
        if self.by_identity.len() >= MAX_OBJECTS {
            self.by_identity.retain(|_, it| Rc::strong_count(it) > 1);
        }
        let mapped = path.to_owned();
        let contents = self.reads.run(move || {
            let debug_file = process.debug_file(&opened.file, &mapped);
            Some(ObjectContents {
                symbols: ElfSymbols::read(&opened.file, debug_file.as_ref())?,
                file: opened.file.into(),
                debug_file: debug_file.map(Arc::new),
                path: opened.path,
            })
        });
        let object = LoadedObject::new(&name, contents);
        self.by_identity.insert(identity, object.clone());
        object
    }

    pub fn vdso(&self) -> Rc<LoadedObject> {
        let read = || {
            let file = own_vdso()?;
            Some(ObjectContents {
                symbols: ElfSymbols::read(&file, None)?,
                file: file.into(),
                debug_file: None,
                path: None,
            })
        };
        self.vdso
            .get_or_init(|| LoadedObject::new("[vdso]", read()))
            .clone()
    }
}
