//! The CPUs: their model and their places.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::{BufRead, BufReader},
    path::PathBuf,
};

use crate::{
    machine::{Cpu, CpuId, CpuSet},
    source::linux::roots::{PolledFile, Roots, field, names, parsed, text},
};

/// What the first CPU says of itself.
pub(super) struct Processor {
    pub id: Option<CpuId>,
    pub model: Option<String>,
    pub hypervisor: Option<String>,
    pub tsc_hertz: Option<f64>,
}

fn cpu_file(roots: &Roots, name: &str) -> PathBuf {
    roots.sys.join("devices/system/cpu").join(name)
}

/// The list of the CPUs that are online, kept open to be read in each tick.
#[derive(Debug)]
pub(crate) struct OnlineCpus(PolledFile);

impl OnlineCpus {
    pub fn open(roots: &Roots) -> Self {
        Self(PolledFile::open(cpu_file(roots, "online")))
    }

    pub fn read(&mut self, roots: &Roots) -> CpuSet {
        match self.0.read().trim().parse::<CpuSet>() {
            Ok(online) if !online.is_empty() => online,
            _ => online_cpus(roots),
        }
    }
}

pub(crate) fn online_cpus(roots: &Roots) -> CpuSet {
    if let Some(online) = parsed(cpu_file(roots, "online")) {
        return online;
    }
    // A sandbox may have no sysfs.
    let stat = text(roots.proc.join("stat")).unwrap_or_default();
    (stat.lines())
        .filter_map(|line| line.split(' ').next()?.strip_prefix("cpu")?.parse().ok())
        .collect()
}

pub(super) fn isolated_cpus(roots: &Roots) -> CpuSet {
    let lists = ["isolated", "nohz_full"].map(|name| parsed::<CpuSet>(cpu_file(roots, name)));
    lists.iter().flatten().flat_map(CpuSet::iter).collect()
}

pub(super) fn cpus(roots: &Roots) -> Vec<Cpu> {
    let nodes = numa_nodes(roots);
    let mut cpus = Vec::new();
    for id in online_cpus(roots).iter() {
        let topology = cpu_file(roots, &format!("cpu{id}/topology"));
        let node = nodes.iter().find(|(_, cpus)| cpus.contains(id));
        cpus.push(Cpu {
            id,
            core: parsed(topology.join("core_id")).unwrap_or(id),
            socket: parsed(topology.join("physical_package_id")).unwrap_or(0),
            node: node.map_or(0, |(node, _)| *node),
        });
    }
    tell_cores_apart(roots, &mut cpus);
    cpus
}

/// Each node's number and CPUs.
fn numa_nodes(roots: &Roots) -> Vec<(u32, CpuSet)> {
    let folder = roots.sys.join("devices/system/node");
    let mut nodes = Vec::new();
    for name in names(&folder) {
        if let Some(Ok(number)) = name.strip_prefix("node").map(str::parse)
            && let Some(cpus) = parsed(folder.join(&name).join("cpulist"))
        {
            nodes.push((number, cpus));
        }
    }
    nodes
}

/// The lowest CPU on this one's core.
fn first_sibling(roots: &Roots, cpu: &Cpu) -> Option<u32> {
    let list = format!("cpu{}/topology/thread_siblings_list", cpu.id);
    parsed::<CpuSet>(cpu_file(roots, &list))?.iter().next()
}

/// `core_id` can repeat in a package of several dies or clusters. There a core gets the number of
/// its first CPU instead.
fn tell_cores_apart(roots: &Roots, cpus: &mut [Cpu]) {
    let mut owners = BTreeMap::new();
    let mut ambiguous = BTreeSet::new();
    for cpu in cpus.iter() {
        let owner = *owners.entry((cpu.socket, cpu.core)).or_insert(cpu.id);
        if owner != cpu.id && first_sibling(roots, cpu).is_some_and(|first| first > owner) {
            ambiguous.insert(cpu.socket);
        }
    }
    for cpu in cpus
        .iter_mut()
        .filter(|cpu| ambiguous.contains(&cpu.socket))
    {
        cpu.core = first_sibling(roots, cpu).unwrap_or(cpu.id);
    }
}

pub(super) fn cache_line_bytes(roots: &Roots) -> Option<u32> {
    parsed(cpu_file(roots, "cpu0/cache/index0/coherency_line_size")).or_else(|| {
        // Arm firmware often leaves the caches undescribed; the C library asks the CPU.
        #[cfg(target_env = "gnu")]
        if *roots == Roots::host() {
            // SAFETY: sysconf takes no pointer.
            let bytes = unsafe { libc::sysconf(libc::_SC_LEVEL1_DCACHE_LINESIZE) };
            return u32::try_from(bytes).ok().filter(|bytes| *bytes > 0);
        }
        None
    })
}

pub(super) fn midr(roots: &Roots, cpu: u32) -> Option<CpuId> {
    parsed(cpu_file(
        roots,
        &format!("cpu{cpu}/regs/identification/midr_el1"),
    ))
}

pub(super) fn processor(roots: &Roots, cpus: &[Cpu]) -> Processor {
    // Only the first CPU's paragraph: the kernel takes long to write the rest on a big machine.
    // The `procfs` crate would read it all, and panics on an empty file.
    let lines = File::open(roots.proc.join("cpuinfo"))
        .into_iter()
        .flat_map(|file| BufReader::with_capacity(1024, file).lines());
    let paragraph: Vec<String> = lines
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let info = paragraph.join("\n");
    let flagged = field(&info, "flags")
        .is_some_and(|flags| flags.split(' ').any(|flag| flag == "hypervisor"));
    Processor {
        id: x86_id(&info).or_else(|| midr(roots, cpus.first()?.id)),
        model: field(&info, "model name").map(str::to_owned),
        hypervisor: hypervisor(roots, flagged),
        // On x86 the kernel derives this figure from the counter, at two loops a tick.
        tsc_hertz: field(&info, "bogomips")
            .and_then(|figure| figure.parse::<f64>().ok())
            .map(|bogomips| bogomips / 2.0 * 1e6),
    }
}

fn x86_id(cpuinfo: &str) -> Option<CpuId> {
    let [family, model, stepping] =
        ["cpu family", "model", "stepping"].map(|key| field(cpuinfo, key)?.parse().ok());
    Some(CpuId::X86 {
        vendor: field(cpuinfo, "vendor_id")?.to_owned(),
        family: family?,
        model: model?,
        stepping,
    })
}

/// The hypervisor's name, if there is one. Arm has no `hypervisor` flag, so the firmware's names are asked as well.
fn hypervisor(roots: &Roots, flagged: bool) -> Option<String> {
    let firmware = [
        "hypervisor/type",
        "class/dmi/id/sys_vendor",
        "class/dmi/id/product_name",
        "firmware/devicetree/base/compatible",
    ];
    let said = firmware
        .map(|file| text(roots.sys.join(file)).unwrap_or_default())
        .join(" ")
        .to_lowercase();
    let known = [
        ("qemu", "QEMU"),
        ("dummy-virt", "QEMU"),
        ("kvm", "KVM"),
        ("vmware", "VMware"),
        ("virtualbox", "VirtualBox"),
        ("xen", "Xen"),
        ("virtual machine", "Hyper-V"),
        ("google compute engine", "Google Compute Engine"),
    ];
    match known.iter().find(|(sign, _)| said.contains(sign)) {
        Some((_, name)) => Some((*name).to_owned()),
        None if said.contains("amazon ec2") && !said.contains(".metal") => {
            Some("Amazon EC2".to_owned())
        }
        None => flagged.then(|| "unknown".to_owned()),
    }
}
