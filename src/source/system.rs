//! The state of the machine as a whole, whatever is watched.

/// The machine's load, memory and pressure at the end of a tick. A part that the kernel does not
/// give is none.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct SystemState {
    /// The load average over a minute.
    pub load: Option<f32>,
    /// What is in use is what the kernel could not make available without swapping.
    pub memory: Option<Usage>,
    pub swap: Option<Usage>,
    pub pressure: Option<Pressure>,
    /// In the order of the CPUs' ids.
    pub cpus: Vec<CpuModes>,
}

/// How many bytes of a store are in use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Usage {
    pub used: u64,
    pub size: u64,
}

/// The percentages of the last ten seconds in which some task was stalled for each resource.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Pressure {
    pub cpu: f32,
    pub io: f32,
    pub memory: f32,
}

/// The shares of a tick, 0..1, that the kernel's accounting gives to one CPU's modes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct CpuModes {
    pub cpu: u32,
    pub user: f32,
    pub kernel: f32,
    /// Idle, while a task that last ran there waited for storage.
    pub io_wait: f32,
    pub steal: f32,
}
