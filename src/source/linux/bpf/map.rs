//! A BPF map with typed keys and values.

use std::{
    marker::PhantomData,
    os::fd::{AsRawFd, OwnedFd, RawFd},
};

use aya_obj::generated::{bpf_attr, bpf_cmd};
use bytemuck::{Pod, bytes_of, bytes_of_mut};
use rustix::io::Errno;

use super::syscall;

/// The entries that one system call reads. Most ticks have few, and their buffer is cleared each time.
const BATCH_ENTRIES: usize = 64;

/// The size of a map.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MapSize {
    pub entries: usize,
    /// The bytes at the end of the value's type that the map leaves out. They read as zeros.
    pub unused_bytes: usize,
}

/// A map in the kernel. It must not be one with a value for each CPU.
#[derive(Debug)]
pub(crate) struct Map<K, V> {
    descriptor: OwnedFd,
    value_bytes: usize,
    types: PhantomData<(K, V)>,
}

impl MapSize {
    pub fn of(entries: usize) -> Self {
        Self {
            entries,
            unused_bytes: 0,
        }
    }
}

/// Creates a map, whose memory the kernel allocates at once.
pub(super) fn create(name: &str, definition: &aya_obj::Map) -> Result<OwnedFd, Errno> {
    let mut attr = syscall::blank();
    attr.__bindgen_anon_1.map_type = definition.map_type();
    attr.__bindgen_anon_1.key_size = definition.key_size();
    attr.__bindgen_anon_1.value_size = definition.value_size();
    attr.__bindgen_anon_1.max_entries = definition.max_entries();
    attr.__bindgen_anon_1.map_flags = definition.map_flags();
    attr.__bindgen_anon_1.map_name = syscall::listed_name(name);
    // SAFETY: there is no address among the attributes.
    unsafe { syscall::open(bpf_cmd::BPF_MAP_CREATE, &mut attr) }
}

impl<K: Pod, V: Pod> Map<K, V> {
    /// Fails unless the definition's keys and values have the sizes of these types.
    pub(super) fn create(
        name: &str,
        definition: &aya_obj::Map,
        size: MapSize,
    ) -> Result<Self, Errno> {
        let sizes = [definition.key_size(), definition.value_size()];
        if sizes.map(|it| it as usize) != [size_of::<K>(), size_of::<V>()] {
            return Err(Errno::INVAL);
        }
        let value_bytes = size_of::<V>() - size.unused_bytes;
        let mut definition = definition.clone();
        definition.set_value_size(value_bytes as u32);
        definition.set_max_entries(size.entries as u32);
        Ok(Self {
            descriptor: create(name, &definition)?,
            value_bytes,
            types: PhantomData,
        })
    }

    pub(super) fn descriptor(&self) -> RawFd {
        self.descriptor.as_raw_fd()
    }

    fn attr(&self) -> bpf_attr {
        let mut attr = syscall::blank();
        attr.__bindgen_anon_2.map_fd = self.descriptor() as u32;
        attr
    }

    pub fn set(&self, key: &K, value: &V) -> Result<(), Errno> {
        let mut attr = self.attr();
        attr.__bindgen_anon_2.key = bytes_of(key).as_ptr() as u64;
        attr.__bindgen_anon_2.__bindgen_anon_1.value = bytes_of(value).as_ptr() as u64;
        // SAFETY: the kernel reads a key and a value, which are no larger than their types.
        unsafe { syscall::call(bpf_cmd::BPF_MAP_UPDATE_ELEM, &mut attr).map(drop) }
    }

    /// Reads a value into the caller's place, since it can be large.
    pub fn get(&self, key: &K, value: &mut V) -> Result<(), Errno> {
        let mut attr = self.attr();
        attr.__bindgen_anon_2.key = bytes_of(key).as_ptr() as u64;
        attr.__bindgen_anon_2.__bindgen_anon_1.value = bytes_of_mut(value).as_mut_ptr() as u64;
        // SAFETY: the kernel reads a key and writes a value, which are no larger than their types.
        unsafe { syscall::call(bpf_cmd::BPF_MAP_LOOKUP_ELEM, &mut attr).map(drop) }
    }

    /// Forbids changes, so that the verifier can take the values for constants.
    pub(super) fn freeze(&self) -> Result<(), Errno> {
        // SAFETY: there is no address among the attributes.
        unsafe { syscall::call(bpf_cmd::BPF_MAP_FREEZE, &mut self.attr()).map(drop) }
    }

    /// Reads every entry, and deletes those for which `keep` is false.
    pub fn retain(&self, mut keep: impl FnMut(&K, &V) -> bool) -> Result<(), Errno> {
        let mut keys = vec![K::zeroed(); BATCH_ENTRIES];
        let mut values = vec![0; BATCH_ENTRIES * self.value_bytes];
        let mut value = V::zeroed();
        // A hash map's position is a bucket, and an array's a key.
        let mut position: u32 = 0;
        let mut attr = syscall::blank();
        loop {
            attr.batch.map_fd = self.descriptor() as u32;
            attr.batch.out_batch = &raw mut position as u64;
            attr.batch.keys = keys.as_mut_ptr() as u64;
            attr.batch.values = values.as_mut_ptr() as u64;
            attr.batch.count = BATCH_ENTRIES as u32;
            // SAFETY: the kernel writes a position, and at most `count` keys and values.
            let is_last = match unsafe { syscall::call(bpf_cmd::BPF_MAP_LOOKUP_BATCH, &mut attr) } {
                Ok(_) => false,
                Err(Errno::NOENT) => true,
                Err(errno) => return Err(errno),
            };
            // SAFETY: all fields of the union are integers.
            let count = unsafe { attr.batch.count } as usize;
            let mut unwanted = Vec::new();
            for (key, bytes) in keys[..count].iter().zip(values.chunks(self.value_bytes)) {
                bytes_of_mut(&mut value)[..self.value_bytes].copy_from_slice(bytes);
                if !keep(key, &value) {
                    unwanted.push(*key);
                }
            }
            self.delete(&unwanted)?;
            if is_last {
                return Ok(());
            }
            attr.batch.in_batch = &raw mut position as u64;
        }
    }

    fn delete(&self, keys: &[K]) -> Result<(), Errno> {
        if keys.is_empty() {
            return Ok(());
        }
        let mut attr = syscall::blank();
        attr.batch.map_fd = self.descriptor() as u32;
        attr.batch.keys = keys.as_ptr() as u64;
        attr.batch.count = keys.len() as u32;
        // SAFETY: the kernel reads `count` keys.
        unsafe { syscall::call(bpf_cmd::BPF_MAP_DELETE_BATCH, &mut attr).map(drop) }
    }
}
