//! Machines and a kernel for tests.

pub(crate) mod fake_kernel;
pub(crate) mod machines;
