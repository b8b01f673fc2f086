//! The CPUs: their model and their places.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::{BufRead, BufReader},
    path::PathBuf,
};

use crate::{
    machine::{Cpu, CpuId, CpuSet},
    source::linux::{
        Roots,
        roots::{field, names, parsed, text},
    },
};

pub(super) struct Processor {
    pub id: Option<CpuId>,
    pub model: Option<String>,
    pub hypervisor: Option<String>,
    pub tsc_hertz: Option<f64>,
}

fn cpu_file(roots: &Roots, name: &str) -> PathBuf {
    roots.sys.join("devices/system/cpu").join(name)
}

pub(in crate::source::linux) fn online_cpus(roots: &Roots) -> CpuSet {
    parsed(cpu_file(roots, "online")).unwrap_or_else(|| {
        // A sandbox may have no sysfs.
        let stat = text(roots.proc.join("stat")).unwrap_or_default();
        let number = |line: &str| line.split(' ').next()?.strip_prefix("cpu")?.parse().ok();
        stat.lines().filter_map(number).collect()
    })
}

pub(super) fn isolated_cpus(roots: &Roots) -> CpuSet {
    let lists = ["isolated", "nohz_full"].map(|name| parsed::<CpuSet>(cpu_file(roots, name)));
    lists.iter().flatten().flat_map(CpuSet::iter).collect()
}

pub(super) fn cpus(roots: &Roots) -> Vec<Cpu> {
    let folder = roots.sys.join("devices/system/node");
    let node = |name: &String| {
        let cpus: CpuSet = parsed(folder.join(name).join("cpulist"))?;
        Some((name.strip_prefix("node")?.parse::<u32>().ok()?, cpus))
    };
    let nodes: Vec<_> = names(&folder)
        .iter()
        .filter(|name| name.starts_with("node"))
        .filter_map(node)
        .collect();
    let place = |id: u32| Cpu {
        id,
        core: parsed(cpu_file(roots, &format!("cpu{id}/topology/core_id"))).unwrap_or(id),
        socket: parsed(cpu_file(
            roots,
            &format!("cpu{id}/topology/physical_package_id"),
        ))
        .unwrap_or(0),
        node: nodes
            .iter()
            .find(|(_, cpus)| cpus.contains(id))
            .map_or(0, |(node, _)| *node),
    };
    let mut cpus: Vec<Cpu> = online_cpus(roots).iter().map(place).collect();
    tell_cores_apart(roots, &mut cpus);
    cpus
}

/// `core_id` can repeat in a package of several dies or clusters. There a core gets the number of
/// its first CPU instead.
fn tell_cores_apart(roots: &Roots, cpus: &mut [Cpu]) {
    let first_sibling = |cpu: &Cpu| {
        let list = cpu_file(
            roots,
            &format!("cpu{}/topology/thread_siblings_list", cpu.id),
        );
        parsed::<CpuSet>(list)?.iter().next()
    };
    let mut owners = BTreeMap::new();
    let mut ambiguous = BTreeSet::new();
    for cpu in cpus.iter() {
        let owner = *owners.entry((cpu.socket, cpu.core)).or_insert(cpu.id);
        if owner != cpu.id && first_sibling(cpu).is_some_and(|first| first > owner) {
            ambiguous.insert(cpu.socket);
        }
    }
    for cpu in cpus
        .iter_mut()
        .filter(|cpu| ambiguous.contains(&cpu.socket))
    {
        cpu.core = first_sibling(cpu).unwrap_or(cpu.id);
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
    let lines = File::open(roots.proc.join("cpuinfo"))
        .into_iter()
        .flat_map(|file| BufReader::with_capacity(1024, file).lines());
    let paragraph: Vec<String> = lines
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let info = paragraph.join("\n");
    let number = |key: &str| field(&info, key)?.parse().ok();
    let x86 = || {
        Some(CpuId::X86 {
            vendor: field(&info, "vendor_id")?.to_owned(),
            family: number("cpu family")?,
            model: number("model")?,
            stepping: number("stepping"),
        })
    };
    let flagged = field(&info, "flags")
        .is_some_and(|flags| flags.split(' ').any(|flag| flag == "hypervisor"));
    Processor {
        id: x86().or_else(|| midr(roots, cpus.first()?.id)),
        model: field(&info, "model name").map(str::to_owned),
        hypervisor: hypervisor(roots, flagged),
        // On x86 the kernel derives this figure from the counter, at two loops a tick.
        tsc_hertz: field(&info, "bogomips")
            .and_then(|figure| figure.parse::<f64>().ok())
            .map(|bogomips| bogomips / 2.0 * 1e6),
    }
}

/// Arm has no `hypervisor` flag, so the firmware's names are asked as well.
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
