//! Other machines, as `/sys` and `/proc` trees for tests.

use std::fs;

use tempfile::TempDir;

use crate::{
    machine::Machine,
    source::linux::{roots::Roots, sysfs},
};

/// A temporary folder with a `sys` and a `proc` in it.
pub(crate) struct Tree(TempDir);

type Files<'a> = &'a [(&'a str, &'a str)];

const INTEL_FORMATS: Files = &[
    ("format/event", "config:0-7"),
    ("format/umask", "config:8-15"),
    ("format/edge", "config:18"),
    ("format/inv", "config:23"),
    ("format/cmask", "config:24-31"),
    ("format/offcore_rsp", "config1:0-63"),
    ("events/instructions", "event=0xc0"),
    ("events/cpu-cycles", "event=0x3c"),
];
const TOPDOWN: Files = &[
    ("events/slots", "event=0x00,umask=0x4"),
    ("events/topdown-retiring", "event=0x00,umask=0x80"),
    ("events/topdown-bad-spec", "event=0x00,umask=0x81"),
    ("events/topdown-fe-bound", "event=0x00,umask=0x82"),
    ("events/topdown-be-bound", "event=0x00,umask=0x83"),
];
const ARM_EVENTS: Files = &[
    ("format/event", "config:0-15"),
    ("events/l1d_cache_refill", "event=0x0003"),
    ("events/inst_retired", "event=0x0008"),
    ("events/cpu_cycles", "event=0x0011"),
];

impl Tree {
    pub fn empty() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// CPUs in equal runs per socket, with a node per socket and two threads per core.
    fn with_cpus(cpus: u32, sockets: u32) -> Self {
        let tree = Self::empty();
        let per_socket = cpus / sockets;
        tree.write("sys/devices/system/cpu/online", &format!("0-{}", cpus - 1));
        for cpu in 0..cpus {
            let folder = format!("sys/devices/system/cpu/cpu{cpu}/topology");
            tree.write(
                &format!("{folder}/core_id"),
                &(cpu % per_socket / 2).to_string(),
            );
            tree.write(
                &format!("{folder}/physical_package_id"),
                &(cpu / per_socket).to_string(),
            );
        }
        for node in 0..sockets {
            let list = format!("{}-{}", node * per_socket, (node + 1) * per_socket - 1);
            tree.write(
                &format!("sys/devices/system/node/node{node}/cpulist"),
                &list,
            );
        }
        tree.pmu("software", 1, &[]);
        tree
    }

    pub fn x86(vendor: &str, family: u32, model: u32, cpus: u32, sockets: u32) -> Self {
        let tree = Self::with_cpus(cpus, sockets);
        let info = format!(
            "vendor_id\t: {vendor}\ncpu family\t: {family}\nmodel\t\t: {model}\nstepping\t: 6\n"
        );
        tree.write("proc/cpuinfo", &info);
        tree.pmu(
            "msr",
            9,
            &[&[
                ("format/event", "config:0-63"),
                ("events/tsc", "event=0x00"),
            ]],
        );
        tree
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{text}\n")).unwrap();
    }

    pub fn pmu(&self, name: &str, type_id: u32, files: &[Files<'_>]) {
        let folder = format!("sys/bus/event_source/devices/{name}");
        self.write(&format!("{folder}/type"), &type_id.to_string());
        for (file, text) in files.concat() {
            self.write(&format!("{folder}/{file}"), text);
        }
    }

    fn power(&self, readers: &str, domains: &[(&str, &str)]) {
        self.pmu(
            "power",
            20,
            &[&[("cpumask", readers), ("format/event", "config:0-7")]],
        );
        for (domain, terms) in domains {
            let event = format!("sys/bus/event_source/devices/power/events/energy-{domain}");
            self.write(&event, terms);
            self.write(&format!("{event}.scale"), "2.3283064365386962890625e-10");
            self.write(&format!("{event}.unit"), "Joules");
        }
    }

    fn midr(&self, cpus: std::ops::Range<u32>, midr: &str) {
        for cpu in cpus {
            self.write(
                &format!("sys/devices/system/cpu/cpu{cpu}/regs/identification/midr_el1"),
                midr,
            );
        }
    }

    /// Makes its `/proc`, which must exist, pass for that of this PID namespace.
    pub fn link_proc_self(&self) {
        let own = std::process::id().to_string();
        std::os::unix::fs::symlink(own, self.roots().proc.join("self")).unwrap();
    }

    pub fn roots(&self) -> Roots {
        Roots::under(self.0.path())
    }

    pub fn machine(&self) -> Machine {
        sysfs::describe(&self.roots())
    }
}

/// Ice Lake: eight CPUs in two sockets, each with two memory controllers.
pub(crate) fn intel_server() -> Tree {
    let tree = Tree::x86("GenuineIntel", 6, 0x6a, 8, 2);
    tree.pmu("cpu", 4, &[INTEL_FORMATS, TOPDOWN]);
    tree.power("0,4", &[("pkg", "event=0x02"), ("ram", "event=0x03")]);
    let controller: Files = &[
        ("cpumask", "0,4"),
        ("format/event", "config:0-7"),
        ("format/umask", "config:8-15"),
        ("events/cas_count_read", "event=0x04,umask=0x0f"),
        ("events/cas_count_read.scale", "6.103515625e-5"),
        ("events/cas_count_read.unit", "MiB"),
    ];
    tree.pmu("uncore_imc_0", 30, &[controller]);
    tree.pmu("uncore_imc_1", 31, &[controller]);
    tree.pmu("uncore_imc_free_running_0", 32, &[&controller[..3]]);
    tree
}

/// Alder Lake: performance cores on CPUs 0-7, efficient ones on 8-19.
pub(crate) fn hybrid_laptop() -> Tree {
    let tree = Tree::x86("GenuineIntel", 6, 0x9a, 20, 1);
    tree.pmu("cpu_core", 4, &[INTEL_FORMATS, TOPDOWN, &[("cpus", "0-7")]]);
    tree.pmu("cpu_atom", 10, &[INTEL_FORMATS, &[("cpus", "8-19")]]);
    tree.power("0", &[("cores", "event=0x01"), ("pkg", "event=0x02")]);
    tree
}

/// Zen 4: eight CPUs in one socket, with two L3 caches.
pub(crate) fn amd_server() -> Tree {
    let tree = Tree::x86("AuthenticAMD", 25, 0x11, 8, 1);
    let formats: Files = &[
        ("format/event", "config:0-7,32-35"),
        ("format/umask", "config:8-15"),
    ];
    tree.pmu("cpu", 4, &[formats, &INTEL_FORMATS[2..5]]);
    tree.pmu("amd_l3", 12, &[&INTEL_FORMATS[..2], &[("cpumask", "0,4")]]);
    tree.power("0", &[("pkg", "event=0x02")]);
    tree
}

/// Neoverse N1: four CPUs.
pub(crate) fn arm_server() -> Tree {
    let tree = Tree::with_cpus(4, 1);
    tree.midr(0..4, "0x00000000413fd0c1");
    tree.pmu("armv8_pmuv3_0", 8, &[ARM_EVENTS, &[("cpus", "0-3")]]);
    tree
}

/// Cortex-A55 on CPUs 0-3, Cortex-A76 on 4-5.
pub(crate) fn arm_big_little() -> Tree {
    let tree = Tree::with_cpus(6, 1);
    tree.midr(0..4, "0x00000000412fd050");
    tree.midr(4..6, "0x00000000414fd0b0");
    tree.pmu("armv8_cortex_a55", 8, &[ARM_EVENTS, &[("cpus", "0-3")]]);
    tree.pmu("armv8_cortex_a76", 9, &[ARM_EVENTS, &[("cpus", "4-5")]]);
    tree
}
