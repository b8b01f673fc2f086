//! Finds the table, once for each process.

use std::{
    env,
    fs::{self, File},
    os::{
        fd::{AsFd, BorrowedFd},
        unix::{fs::MetadataExt, process::parent_id},
    },
    ptr,
    sync::atomic::{AtomicBool, AtomicPtr, Ordering},
};

use super::table::{MAGIC, RegionTable, VARIABLE};

static ALONE: AtomicBool = AtomicBool::new(false);
/// Not a `OnceLock`, which a fork could copy while another thread holds it.
static TABLE: AtomicPtr<RegionTable> = AtomicPtr::new(ptr::null_mut());

/// False once the process is known to run without pmtop.
#[inline]
pub(super) fn may_be_counted() -> bool {
    !ALONE.load(Ordering::Relaxed)
}

/// The table, if pmtop offers one. The call that finds it registers `in_forked_child` to run after
/// each fork.
pub(super) fn table(in_forked_child: extern "C" fn()) -> Option<&'static RegionTable> {
    // SAFETY: the pointer is null, or a table that stays mapped for good.
    if let Some(table) = unsafe { TABLE.load(Ordering::Acquire).as_ref() } {
        return Some(table);
    }
    let Some(table) = find() else {
        ALONE.store(true, Ordering::Relaxed);
        return None;
    };
    // SAFETY: the handler is a function that stays for as long as it is registered.
    unsafe { libc::pthread_atfork(None, None, Some(in_forked_child)) };
    // Of threads that race here, all use the first one's mapping.
    let ours = ptr::from_ref(table).cast_mut();
    let _ = TABLE.compare_exchange(ptr::null_mut(), ours, Ordering::AcqRel, Ordering::Acquire);
    self::table(in_forked_child)
}

fn find() -> Option<&'static RegionTable> {
    // SAFETY: it only reads the auxiliary vector.
    if unsafe { libc::getauxval(libc::AT_SECURE) } != 0 {
        // A setuid program must not open events of its caller's choosing.
        return None;
    }
    let place = env::var(VARIABLE).ok()?;
    let fields: Option<Vec<u64>> = place.split(':').map(|field| field.parse().ok()).collect();
    let [descriptor, pmtop, device, inode] = fields?[..] else {
        return None;
    };
    let expected = (device, inode, size_of::<RegionTable>() as u64);
    let number = i32::try_from(descriptor).ok()?;
    // SAFETY: the number is not negative, and is only asked what it is until that is known.
    let inherited = unsafe { BorrowedFd::borrow_raw(number) };
    let is_table = |stat: rustix::fs::Stat| {
        (stat.st_dev as _, stat.st_ino as _, stat.st_size as _) == expected
    };
    let mapped = if rustix::fs::fstat(inherited).is_ok_and(is_table) {
        RegionTable::map(inherited)
    } else {
        // Something between pmtop and this program closed it, as Python's subprocess does.
        let paths = [parent_id().into(), pmtop].map(|pid| format!("/proc/{pid}/fd/{descriptor}"));
        let path = paths.iter().find(|path| {
            fs::metadata(path).is_ok_and(|file| (file.dev(), file.ino(), file.len()) == expected)
        })?;
        let file = File::options().read(true).write(true).open(path).ok()?;
        RegionTable::map(file.as_fd())
    };
    // SAFETY: it is never unmapped, and any bytes are a valid table.
    let table = unsafe { mapped.ok()?.as_ref() };
    (table.magic.load(Ordering::Relaxed) == MAGIC).then_some(table)
}
