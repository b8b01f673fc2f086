//! The machine's state in a `tick` line.

use serde::{Deserialize, Serialize};

use crate::source::{CpuModes, Pressure, SystemState, Usage};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct StoredSystem {
    load: Option<f32>,
    /// Bytes in use, and in all.
    memory: Option<(u64, u64)>,
    swap: Option<(u64, u64)>,
    /// For CPUs, I/O and memory.
    pressure: Option<[f32; 3]>,
    /// Each CPU's id, with its shares of user, kernel, I/O wait and steal time.
    cpus: Vec<(u32, [f32; 4])>,
}

impl From<&SystemState> for StoredSystem {
    fn from(state: &SystemState) -> Self {
        let of_cpu = |it: &CpuModes| (it.cpu, [it.user, it.kernel, it.io_wait, it.steal]);
        Self {
            load: state.load,
            memory: state.memory.map(|it| (it.used, it.size)),
            swap: state.swap.map(|it| (it.used, it.size)),
            pressure: state.pressure.map(|it| [it.cpu, it.io, it.memory]),
            cpus: state.cpus.iter().map(of_cpu).collect(),
        }
    }
}

impl From<StoredSystem> for SystemState {
    fn from(stored: StoredSystem) -> Self {
        let usage = |(used, size)| Usage { used, size };
        let of_cpu = |(cpu, [user, kernel, io_wait, steal]): (u32, [f32; 4])| CpuModes {
            cpu,
            user,
            kernel,
            io_wait,
            steal,
        };
        Self {
            load: stored.load,
            memory: stored.memory.map(usage),
            swap: stored.swap.map(usage),
            pressure: (stored.pressure).map(|[cpu, io, memory]| Pressure { cpu, io, memory }),
            cpus: stored.cpus.into_iter().map(of_cpu).collect(),
        }
    }
}
