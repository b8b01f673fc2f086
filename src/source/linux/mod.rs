//! Counting on the running Linux kernel.
#![allow(unsafe_code)]
