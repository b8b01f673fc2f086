//! Marks the code that `pmtop stat --region` counts.
//!
//! Without pmtop, and on systems other than Linux, the calls do nothing: each is a load and a
//! branch.
//!
//! ```
//! let numbers: Vec<u64> = (0..1000).collect();
//!
//! pmtop::region::start();
//! let sum: u64 = numbers.iter().sum();
//! pmtop::region::stop();
//!
//! let largest = {
//!     let _region = pmtop::region::enter("search");
//!     numbers.iter().max()
//! };
//! assert_eq!((sum, largest), (499_500, Some(&999)));
//! ```
//!
//! A region counts the thread that started it, which must also stop it. Calls under one name add
//! up over all threads and child processes. Regions may nest, overlap and recurse.
#![allow(unsafe_code)]

#[cfg(target_os = "linux")]
mod attach;
#[cfg(target_os = "linux")]
mod counters;
pub(crate) mod limits;
#[cfg(target_os = "linux")]
pub(crate) mod table;
#[cfg(target_os = "linux")]
mod thread;

use std::marker::PhantomData;

const DEFAULT_NAME: &str = "default";

/// Starts the region called `default` on this thread.
#[inline]
pub fn start() {
    start_named(DEFAULT_NAME);
}

/// Stops the region that [`start`] started.
#[inline]
pub fn stop() {
    stop_named(DEFAULT_NAME);
}

/// Starts a region on this thread. [`enter`] is the form that cannot be left unbalanced.
#[inline]
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub fn start_named(name: &str) {
    #[cfg(target_os = "linux")]
    if attach::may_be_counted() {
        thread::start(name);
    }
}

/// Stops the region of this name that this thread started last.
#[inline]
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub fn stop_named(name: &str) {
    #[cfg(target_os = "linux")]
    if attach::may_be_counted() {
        thread::stop(name);
    }
}

/// Starts a region that stops when the guard is dropped.
#[inline]
pub fn enter(name: &str) -> Guard<'_> {
    start_named(name);
    Guard {
        name,
        on_this_thread: PhantomData,
    }
}

/// An open region, which stops when this is dropped. It cannot move to another thread.
#[derive(Debug)]
#[must_use = "the region stops when its guard is dropped"]
pub struct Guard<'a> {
    name: &'a str,
    on_this_thread: PhantomData<*const ()>,
}

impl Drop for Guard<'_> {
    #[inline]
    fn drop(&mut self) {
        stop_named(self.name);
    }
}
