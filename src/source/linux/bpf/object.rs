//! From a compiled object to maps and programs in the running kernel.

use std::{
    collections::{HashMap, HashSet},
    fs,
    os::fd::{AsRawFd, OwnedFd, RawFd},
    path::Path,
};

use aya_obj::{
    Object,
    btf::{Btf, BtfKind},
};
use bytemuck::Pod;
use object::Endianness;
use rustix::io::Errno;

use super::{
    btf::RawBtf,
    map::{self, Map, MapSize},
    program::{Hook, LoadedProgram},
    wakeup_ring::WakeupRing,
};
use crate::problem::BpfObstacle;

/// The map that holds an object's constants.
const CONSTANTS: &str = ".rodata";

/// An object whose accesses to the kernel's structures have the running kernel's offsets.
#[derive(Debug)]
pub(crate) struct RelocatedObject {
    object: Object,
    /// Each program's hook, with its id in the kernel's BTF.
    hooks: HashMap<&'static str, (Hook, u32)>,
}

/// Makes the maps for some of an object's programs, and then loads those.
pub(crate) struct Linker<'a> {
    relocated: &'a RelocatedObject,
    descriptors: HashMap<&'static str, RawFd>,
    /// The maps that only the programs use, which keep them once they are loaded.
    private: Vec<OwnedFd>,
}

impl RelocatedObject {
    /// `bytes` must be aligned as an ELF file's headers are. `btf` is the path of the kernel's BTF.
    pub fn new(
        bytes: &[u8],
        programs: &[(&'static str, Hook)],
        btf: &Path,
    ) -> Result<Self, BpfObstacle> {
        let btf = fs::read(btf).map_err(|_| BpfObstacle::NoBtf)?;
        let kernel = RawBtf::parse(&btf).ok_or(BpfObstacle::NoBtf)?;
        Self::relocate(bytes, programs, &kernel).ok_or(BpfObstacle::UnknownKernel)
    }

    fn relocate(
        bytes: &[u8],
        programs: &[(&'static str, Hook)],
        kernel: &RawBtf<'_>,
    ) -> Option<Self> {
        let mut object = Object::parse(bytes).ok()?;
        let own = object.btf.as_ref()?.to_bytes();
        let kinds = [BtfKind::Struct, BtfKind::Enum];
        let used = Vec::from_iter(RawBtf::parse(&own)?.named(&kinds).map(|(_, name)| name));
        let ids = kernel.named(&kinds).filter(|(_, name)| used.contains(name));
        let excerpt = kernel.excerpt(ids.map(|(id, _)| id).collect())?;
        let excerpt = Btf::parse(&excerpt, Endianness::default()).ok()?;
        object.relocate_btf(&excerpt).ok()?;
        (object.btf, object.btf_ext) = (None, None);

        let mut hooks = HashMap::new();
        for &(name, hook) in programs {
            let id_of = |kind, wanted: &str| {
                let kinds = [kind];
                let found = kernel
                    .named(&kinds)
                    .find(|(_, name)| *name == wanted.as_bytes());
                found.map(|(id, _)| id)
            };
            let id = match hook {
                Hook::Tracepoint(point) => id_of(BtfKind::Typedef, &format!("btf_trace_{point}"))?,
                Hook::TaskIterator => id_of(BtfKind::Func, "bpf_iter_task")?,
                Hook::Caller => 0,
            };
            hooks.insert(name, (hook, id));
        }
        Some(Self { object, hooks })
    }

    pub fn linker(&self) -> Linker<'_> {
        Linker {
            relocated: self,
            descriptors: HashMap::new(),
            private: Vec::new(),
        }
    }
}

impl Linker<'_> {
    fn definition(&self, name: &str) -> Result<&aya_obj::Map, Errno> {
        self.relocated.object.maps.get(name).ok_or(Errno::NOENT)
    }

    /// Creates a map. The caller keeps it until the programs are loaded.
    pub fn map<K: Pod, V: Pod>(
        &mut self,
        name: &'static str,
        size: MapSize,
    ) -> Result<Map<K, V>, Errno> {
        let map = Map::create(name, self.definition(name)?, size)?;
        self.share(name, &map);
        Ok(map)
    }

    /// Creates a ring buffer. The caller keeps it until the programs are loaded.
    pub fn wakeup_ring(&mut self, name: &'static str) -> Result<WakeupRing, Errno> {
        let ring = WakeupRing::create(name, self.definition(name)?)?;
        self.descriptors.insert(name, ring.descriptor().as_raw_fd());
        Ok(ring)
    }

    /// Lets the programs use a map that exists already.
    pub fn share<K: Pod, V: Pod>(&mut self, name: &'static str, map: &Map<K, V>) {
        self.descriptors.insert(name, map.descriptor());
    }

    /// Creates a map that only the programs use, just as the object defines it.
    pub fn private_map(&mut self, name: &'static str) -> Result<(), Errno> {
        let descriptor = map::create(name, self.definition(name)?)?;
        self.descriptors.insert(name, descriptor.as_raw_fd());
        self.private.push(descriptor);
        Ok(())
    }

    /// Sets the object's only constant. The caller keeps the map until the programs are loaded.
    pub fn constant<T: Pod>(&mut self, value: &T) -> Result<Map<u32, T>, Errno> {
        let map = self.map(CONSTANTS, MapSize::of(1))?;
        map.set(&0, value)?;
        map.freeze()?;
        Ok(map)
    }

    /// Loads a program, all of whose maps must have been made.
    pub fn load(&self, name: &str) -> Result<LoadedProgram, Errno> {
        let RelocatedObject { object, hooks } = self.relocated;
        let maps = object.maps.iter().map(|(name, definition)| {
            let descriptor = self.descriptors.get(name.as_str()).copied();
            (name.as_str(), descriptor.unwrap_or(-1), definition)
        });
        let mut linked = object.clone();
        let key = object
            .programs
            .get(name)
            .ok_or(Errno::NOENT)?
            .function_key();
        linked.functions.retain(|other, _| *other == key);
        (linked.relocate_maps(maps, &HashSet::new())).map_err(|_| Errno::NOENT)?;
        let instructions = &linked.functions.get(&key).ok_or(Errno::NOENT)?.instructions;
        let (hook, btf_id) = *hooks.get(name).ok_or(Errno::NOENT)?;
        LoadedProgram::load(name, instructions, &object.license, hook, btf_id)
    }
}
