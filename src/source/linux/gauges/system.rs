//! Reads the machine's load, memory, pressure and CPU modes, from files that stay open.

use crate::source::{
    CpuModes, Pressure, SystemState, Usage,
    linux::{
        procfs::{CpuAccounting, MachineCounters, ProcField, ProcFields},
        roots::{PolledFile, Roots, field, kibibytes},
    },
};

/// A reader of the `SystemState`.
#[derive(Debug)]
pub(super) struct SystemReader {
    loadavg: PolledFile,
    meminfo: PolledFile,
    pressure: [PolledFile; 3],
    accounting: CpuAccounting,
}

impl SystemReader {
    pub fn start(roots: &Roots) -> Self {
        let open = |name| PolledFile::open(roots.proc.join(name));
        Self {
            loadavg: open("loadavg"),
            meminfo: open("meminfo"),
            pressure: ["pressure/cpu", "pressure/io", "pressure/memory"].map(open),
            accounting: CpuAccounting::start(roots, ProcFields::empty()),
        }
    }

    /// `seconds` have passed since the last call. `accounted` is given in every call or in none.
    pub fn read(&mut self, seconds: f64, accounted: Option<MachineCounters>) -> SystemState {
        let accounted = accounted.unwrap_or_else(|| self.accounting.read_delta());
        let load = self.loadavg.read().split(' ').next();
        let load = load.and_then(|it| it.parse().ok());
        let meminfo = self.meminfo.read();
        SystemState {
            load,
            memory: usage(meminfo, "MemTotal", "MemAvailable"),
            swap: usage(meminfo, "SwapTotal", "SwapFree").filter(|it| it.size > 0),
            pressure: self.read_pressure(),
            cpus: modes(&accounted, seconds),
        }
    }

    fn read_pressure(&mut self) -> Option<Pressure> {
        let [cpu, io, memory] = self.pressure.each_mut().map(|file| {
            let (average, _) = file.read().strip_prefix("some avg10=")?.split_once(' ')?;
            average.parse().ok()
        });
        Some(Pressure {
            cpu: cpu?,
            io: io?,
            memory: memory?,
        })
    }
}

fn modes(change: &MachineCounters, seconds: f64) -> Vec<CpuModes> {
    let modes = change.cpus.iter().filter_map(|(&cpu, times)| {
        let parts = [
            times[ProcField::UserTime]?,
            times[ProcField::SystemTime]?,
            change.io_wait.get(&cpu).copied()?,
            times[ProcField::StealTime]?,
        ];
        // Each is rounded to the kernel's clock ticks, so together they can exceed the interval.
        let whole = (seconds * 1e9).max(parts.iter().sum::<u64>() as f64);
        let [user, kernel, io_wait, steal] = parts.map(|part| (part as f64 / whole) as f32);
        Some(CpuModes {
            cpu,
            user,
            kernel,
            io_wait,
            steal,
        })
    });
    modes.collect()
}

fn usage(meminfo: &str, size: &str, free: &str) -> Option<Usage> {
    let [size, free] = [size, free].map(|key| kibibytes(field(meminfo, key)?));
    Some(Usage {
        used: size?.saturating_sub(free?),
        size: size?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::linux::testing::machines::Tree;

    #[test]
    fn each_part_is_read_from_its_file_and_a_missing_one_is_none() {
        let tree = Tree::empty();
        tree.write("proc/loadavg", "41.20 3.00 1.00 5/900 77");
        tree.write(
            "proc/meminfo",
            "MemTotal:  1000 kB\nMemFree: 1 kB\nMemAvailable: 400 kB\nSwapTotal: 0 kB\nSwapFree: 0 kB",
        );
        tree.write("proc/stat", "cpu2 0 0 0 0 0 0 0 0 0 0");
        let mut reader = SystemReader::start(&tree.roots());
        tree.write("proc/stat", "cpu2 40 10 20 10 100 3 2 15 0 0");
        let modes = CpuModes {
            cpu: 2,
            user: 0.25,
            kernel: 0.125,
            io_wait: 0.5,
            steal: 0.075,
        };
        let expected = SystemState {
            load: Some(41.2),
            memory: Some(Usage {
                used: 600 << 10,
                size: 1000 << 10,
            }),
            swap: None,
            pressure: None,
            cpus: vec![modes],
        };
        assert_eq!(reader.read(2.0, None), expected);

        tree.write("proc/stat", "cpu2 64 10 22 10 100 3 2 15 0 0");
        let modes = reader.read(0.25, None).cpus[0];
        assert!((modes.user + modes.kernel - 1.0).abs() < 1e-6, "{modes:?}");

        for (file, percent) in [("cpu", "31.00"), ("io", "12.50"), ("memory", "0.00")] {
            let text = format!("some avg10={percent} avg60=9.00 total=1\nfull avg10=7.00 total=1");
            tree.write(&format!("proc/pressure/{file}"), &text);
        }
        let pressure = SystemReader::start(&tree.roots()).read(1.0, None).pressure;
        assert_eq!(pressure.map(|it| (it.cpu, it.io)), Some((31.0, 12.5)));
    }
}
