//! Callers from a copy of a stack: by `.eh_frame` where a file has one, and else by frame pointers.

use std::{fs::File, ops::Range, sync::Arc};

#[cfg(target_arch = "aarch64")]
use framehop::aarch64::{
    CacheAarch64 as CacheNative, UnwindRegsAarch64 as UnwindRegsNative,
    UnwinderAarch64 as UnwinderNative,
};
#[cfg(not(target_arch = "aarch64"))]
use framehop::x86_64::{
    CacheX86_64 as CacheNative, UnwindRegsX86_64 as UnwindRegsNative,
    UnwinderX86_64 as UnwinderNative,
};
use framehop::{
    ExplicitModuleSectionInfo, FrameAddress, MayAllocateDuringUnwind, Module, Unwinder,
};

use super::elf::{section, with_elf};

/// The registers that a sample must have, as perf numbers them. The last two are the stack pointer
/// and the program counter.
#[cfg(target_arch = "x86_64")]
pub(crate) const USER_REGISTERS: u64 = 0b111 << 6;
#[cfg(target_arch = "aarch64")]
pub(crate) const USER_REGISTERS: u64 = 0b1111 << 29;

/// framehop knows no other architecture, whose stacks therefore end with their first user frame.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(crate) const USER_REGISTERS: u64 = 0;

const MAX_FRAMES: usize = 127;

/// One file's tables for unwinding.
#[derive(Clone, Default)]
pub(crate) struct UnwindTables(ExplicitModuleSectionInfo<Arc<[u8]>>);

/// The unwinder of one address space, with the files that it has needed so far.
#[derive(Clone, Default)]
pub(crate) struct SpaceUnwinder(UnwinderNative<Arc<[u8]>, MayAllocateDuringUnwind>);

/// The rules that were used last, for all address spaces together.
#[derive(Default)]
pub(crate) struct UnwindCache(CacheNative<MayAllocateDuringUnwind>);

/// A walk from a sample's frame to its callers'.
pub(crate) struct StackWalk<'a> {
    address: FrameAddress,
    registers: UnwindRegsNative,
    /// The address of the first of `words`.
    top: u64,
    words: &'a [u64],
    frames: usize,
}

impl UnwindTables {
    pub fn read(file: &File) -> Option<Self> {
        with_elf(file, |elf| {
            let (eh_frame_svma, eh_frame) = section(elf, ".eh_frame").unzip();
            let (eh_frame_hdr_svma, eh_frame_hdr) = section(elf, ".eh_frame_hdr").unzip();
            Some(Self(ExplicitModuleSectionInfo {
                eh_frame_svma,
                eh_frame: eh_frame.map(Arc::from),
                eh_frame_hdr_svma,
                eh_frame_hdr: eh_frame_hdr.map(Arc::from),
                ..ExplicitModuleSectionInfo::default()
            }))
        })
    }
}

impl SpaceUnwinder {
    /// Adds a mapping, whose addresses exceed the file's own by `bias`.
    pub fn add(&mut self, addresses: Range<u64>, bias: u64, tables: &UnwindTables) {
        self.0.remove_module(addresses.start);
        (self.0).add_module(Module::new(
            String::new(),
            addresses,
            bias,
            tables.0.clone(),
        ));
    }
}

impl<'a> StackWalk<'a> {
    /// `registers` are those of `USER_REGISTERS`, and `words` the stack from its pointer on.
    pub fn new(registers: &[u64], words: &'a [u64]) -> Option<Self> {
        let &[.., top, counter] = registers else {
            return None;
        };
        #[cfg(not(target_arch = "aarch64"))]
        let registers = UnwindRegsNative::new(counter, top, registers[0]);
        #[cfg(target_arch = "aarch64")]
        let registers = {
            let mask = framehop::aarch64::PtrAuthMask(u64::MAX >> 16);
            UnwindRegsNative::new_with_ptr_auth_mask(mask, registers[1], top, registers[0])
        };
        Some(Self {
            address: FrameAddress::from_instruction_pointer(counter),
            registers,
            top,
            words,
            frames: 1,
        })
    }

    /// An address within the current frame's function.
    pub fn address(&self) -> u64 {
        self.address.address_for_lookup()
    }

    /// Goes on to the caller, and says whether there is one.
    pub fn step(&mut self, unwinder: &SpaceUnwinder, cache: &mut UnwindCache) -> bool {
        let mut read = |address: u64| {
            let index = address.checked_sub(self.top).ok_or(())? / 8;
            self.words.get(index as usize).copied().ok_or(())
        };
        let caller =
            (unwinder.0).unwind_frame(self.address, &mut self.registers, &mut cache.0, &mut read);
        let Some(caller) = caller
            .ok()
            .flatten()
            .and_then(FrameAddress::from_return_address)
        else {
            return false;
        };
        self.address = caller;
        self.frames += 1;
        self.frames <= MAX_FRAMES
    }
}
