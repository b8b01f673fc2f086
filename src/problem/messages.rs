//! What each problem says.

use std::fmt;

use super::{
    DriverRemedy, Problem, Uncovered, privilege,
    wording::{Wording, cause, remedied},
};
use crate::text::printable;

const MOUNT_TRACEFS: &str = "`mount -t tracefs nodev /sys/kernel/tracing`";

impl Problem {
    pub fn cause(&self) -> String {
        self.wording().cause
    }

    /// The remedies, of which any one helps.
    pub fn remedies(&self) -> Vec<String> {
        self.wording().remedies
    }

    /// All remedies as one phrase.
    pub fn remedy(&self) -> Option<String> {
        let remedies = self.remedies();
        (!remedies.is_empty()).then(|| remedies.join(", or: "))
    }

    fn wording(&self) -> Wording {
        match self {
            Self::NeedsLinux => cause("counting needs Linux"),
            Self::NoPerfEvents => remedied(
                "this kernel, or the sandbox that stands in for it, has no perf events",
                "root would not help: it takes a kernel with CONFIG_PERF_EVENTS",
            ),
            Self::NoCorePmu { in_vm: true } => remedied(
                "no hardware counters in this virtual machine",
                "root would not help: turn on its virtual PMU (QEMU: -cpu host,pmu=on), or use a \
                 metal instance",
            ),
            Self::NoCorePmu { in_vm: false } => remedied(
                "the kernel found no hardware counters on this CPU",
                "root would not help: it takes a kernel that knows the CPU; see dmesg | grep -i pmu",
            ),
            Self::NoSuchPmu { pmu, remedy } => {
                cause(format!("this machine has no {pmu} PMU")).or_any(*remedy)
            }
            Self::NoEnergyCounters(remedy) => {
                cause("this machine has no energy counters").or_any(*remedy)
            }
            Self::NoRapl { in_vm } => remedied("no RAPL energy counters", rapl_remedy(*in_vm)),
            Self::NoEnergyDomain(name) => cause(format!(
                "this machine's energy counters do not include {name}"
            )),
            Self::NoPowercapZone => cause("this machine does not report that energy"),
            Self::NoUprobes => cause("this kernel has no uprobes"),
            Self::NoTracefs => cause("this kernel has no tracefs"),
            Self::TracefsFailed { path, error } => cause(format!("cannot read {path}: {error}")),
            Self::NoRunningKernel => cause("tracepoints are known only on the running kernel"),

            Self::NoSuchEvent(name) => cause(format!("this machine has no {name} event")),
            Self::NoKnownEvent(name) => remedied(
                format!("this CPU has no known event for {name}"),
                "define it under [events] in a metrics file",
            ),
            Self::EventOfOtherCpu { family } => cause(format!(
                "it is an event of {family}, and not known for this CPU"
            )),
            Self::EventOfOtherPmu { pmu } => cause(format!("it is an event of the {pmu} PMU")),
            Self::NotInTableOfPmu { pmu } => cause(format!("{pmu} does not have it")),
            Self::RefusedByPmu { pmu } => {
                cause(format!("this machine's {pmu} PMU does not have the event"))
            }
            Self::RefusedByKernel(errno) => cause(format!("the kernel refused the event: {errno}")),
            Self::NotImplemented => cause("this core does not implement the event"),
            Self::NotOnCoreType { pmu } => remedied(
                format!("the cores of {pmu} lack the event"),
                "write it as PMU/EVENT/ to count on the other cores alone",
            ),
            Self::UnmappedGenericEvent => cause("Linux maps it to no event of this CPU"),
            Self::Erratum => cause("an erratum of this CPU makes its count wrong"),
            Self::GenericDriver => remedied(
                "this kernel may put it on a counter that cannot count it",
                DriverRemedy::NewerKernel.to_string(),
            ),
            Self::NoMeanLatency => cause("the tables have no mean for this retire latency"),
            Self::EventHasNoModes { event, is_clock } => {
                cause(format!("{event} cannot tell user from kernel mode"))
                    .or_any(is_clock.then_some("use user-time or system-time"))
            }
            Self::PmuHasNoModes { pmu } => remedied(
                format!("the {pmu} PMU cannot tell user from kernel mode"),
                "drop the u or k modifier",
            ),
            Self::KernelModeUprobe => remedied(
                "a program's functions run in user mode",
                "drop the k modifier",
            ),
            Self::BadDefinition(why) => cause(why),

            Self::Denied { access, wanted } => privilege::denied(access, *wanted),
            Self::SyscallBlocked(access) => privilege::syscall_blocked(access),
            Self::ForeignTask { access, pid } => privilege::foreign_task(access, *pid),
            Self::PrivilegedExec => remedied(
                "the kernel stops counting a program that gains privileges, as sudo does",
                "put sudo before pmtop instead",
            ),
            Self::UnprivilegedMarkedProgram => remedied(
                "a marked program opens its own counters, without pmtop's privilege",
                "run it as root, or lower kernel.perf_event_paranoid (to 1 for kernel mode)",
            ),
            Self::PowercapNeedsRoot => {
                remedied("only root can read energy from powercap", "run with sudo")
            }
            Self::TracefsNotMounted { is_root: true } => remedied(
                "tracefs is not mounted",
                format!("mount it with {MOUNT_TRACEFS}, or in a container bind it from the host"),
            ),
            Self::TracefsNotMounted { is_root: false } => remedied(
                "tracefs is not mounted",
                format!("run pmtop as root, or have root run {MOUNT_TRACEFS} and let you read it"),
            ),
            Self::TracefsUnreadable { place } => remedied(
                format!("this user may not read {place}"),
                "run pmtop as root, or have root remount it with `-o remount,gid=GROUP,mode=750`",
            ),

            Self::OutOfDescriptors(what) => remedied(
                format!("the limit on open files leaves {what} uncovered"),
                "raise it (ulimit -n), or show fewer columns",
            ),
            Self::OutOfLockedMemory => remedied(
                "too little memory may be locked to sample tasks",
                "raise ulimit -l or kernel.perf_event_mlock_kb, or watch fewer CPUs with -C",
            ),
            Self::OutOfBreakpoints => remedied(
                "the CPU has no breakpoint register left",
                "watch fewer addresses at once",
            ),
            Self::CountersInUse { nmi_watchdog } => remedied(
                "another program is using the hardware counters",
                if *nmi_watchdog {
                    "stop it, or free one with: sudo sysctl kernel.nmi_watchdog=0"
                } else {
                    "stop it for exact counts"
                },
            ),
            Self::NotOneGroup => {
                remedied("the events cannot be opened as one group", "choose fewer")
            }

            Self::NoBpf(obstacle) => obstacle.wording(),
            Self::UntimedWait(Some(obstacle)) => {
                let mut wording = obstacle.wording();
                wording.cause = format!("only BPF can time this wait, and {}", wording.cause);
                wording
            }
            Self::UntimedWait(None) => remedied(
                "only the BPF collector times this wait, for the tasks in a table",
                "see it by process or thread with no --collector, as in pmtop -- COMMAND",
            ),
            Self::TaskMapFull => remedied(
                "more tasks ran than the BPF map holds; their counts are unattributed, and the rows partial",
                "watch one process with -p, or use --collector switches",
            ),
            Self::WaitMapFull => remedied(
                "more tasks wait than the BPF map holds, so the waits are partial",
                "start pmtop again, which sizes the map for the threads that there are",
            ),
            Self::ProcAskedFor => remedied(
                "tasks are read from /proc, and only this user's have counters",
                "leave out --collector proc",
            ),
            Self::CollectorReplaced { by, problem } => {
                let mut wording = problem.wording();
                wording.cause = format!("tasks are counted by {by}, since {}", wording.cause);
                wording
            }
            Self::SamplingRefused(errno) => cause(format!(
                "the kernel refuses to sample task switches: {errno}"
            )),
            Self::CannotBeSampled => remedied(
                "the event cannot be sampled for every task",
                "see it per CPU, or under -p",
            ),
            Self::LostSamples(count) => remedied(
                format!(
                    "{count} samples were lost; their counts are unattributed, and the rows partial"
                ),
                "watch fewer CPUs with -C, or one process with -p",
            ),
            Self::SamplingCost { percent } => remedied(
                format!("sampling this many task switches costs about {percent}% of the CPUs"),
                "the CPU table costs less, and -p touches one process only",
            ),
            Self::PidNamespace => remedied(
                "tasks outside this PID namespace cannot be seen or told from idle time",
                "run in the host's namespace (--pid=host, hostPID)",
            ),
            Self::CgroupNamespace => remedied(
                "paths that start with /.. lie outside this cgroup namespace, which hides their top",
                "run in the host's namespace (--cgroupns=host, or nsenter -t 1 -C)",
            ),
            Self::HiddenProcesses => remedied(
                "/proc is mounted with hidepid, and hides other users' processes",
                "run with sudo",
            )
            .or("join the group of its gid= option; for a service, set ProtectProc=default"),
            Self::ForeignProc => remedied(
                "/proc is missing or shows another PID namespace, so tasks' names and times are \
                 unknown",
                "mount this namespace's own, as unshare --mount-proc does",
            ),
            Self::ProcSubset => remedied(
                "/proc has no stat file, so the CPUs' own times are unknown",
                "mount it without subset=pid; for a service, set ProcSubset=all",
            ),
            Self::RewrittenProc => remedied(
                "/proc/stat is replaced, as by lxcfs, so CPUs' times and numbers may be the \
                 container's and not the machine's",
                "run on the host, or unmount /proc/stat in a mount namespace of your own",
            ),
            Self::UnseenDescendants { orphan: Some(pid) } => remedied(
                format!("process {pid} may be a descendant whose parent ended, and is not counted"),
                "watch it with -p or --follow; only counters can follow an orphan",
            ),
            Self::DroppedChildren => remedied(
                "a process ignores SIGCHLD, so the kernel drops the accounting of its children",
                "counters would have them; see pmtop doctor",
            ),
            Self::UnseenDescendants { orphan: None } => remedied(
                "/proc loses the last counts of a process that no watched parent waits for",
                "counters would have them; see pmtop doctor",
            ),
            Self::ForeignSampleIds => remedied(
                "another program samples context switches, and this kernel then numbers tasks as \
                 that program's PID namespace does",
                "stop it, or watch one process with -p",
            ),
            Self::IsolatedCpus(cpus) => remedied(
                format!("isolated CPUs {cpus} are left alone"),
                "name them with -C to count there",
            ),
            Self::ReadOnOtherCpus(cpus) => remedied(
                format!("it is read on CPU {cpus}, which is left alone"),
                "name that with -C",
            ),
            Self::GuestsExcluded => remedied(
                "hardware counts leave out what runs in virtual machines, to which KVM has given \
                 the PMU",
                "count inside them",
            ),
            Self::Suspended => cause("the machine was suspended during this tick"),
            Self::WaitingFor { name, is_polled } => {
                let waiting = format!("waiting for a process named {}", printable(name));
                if *is_polled {
                    remedied(
                        waiting,
                        "for one that lives less than a tick, use --filter instead",
                    )
                } else {
                    cause(waiting)
                }
            }
            Self::StaleUprobe => remedied(
                "the program changed after its function was looked up",
                "build it first, and then start pmtop",
            ),
            Self::OlderBuild { pid } => remedied(
                format!("process {pid} runs an older build of the probed file"),
                "restart it, and then pmtop",
            ),
            Self::NeverCounted(events) => {
                let events = if events.is_empty() {
                    "it".to_owned()
                } else {
                    events.join(", ")
                };
                remedied(
                    format!(
                        "{events} never left 0, which is also what a hypervisor's filter gives"
                    ),
                    "try a program that is sure to cause the event",
                )
            }
            Self::AccountingGone => {
                cause("the process or CPU was gone before its accounting could be read")
            }
            Self::NoAccountingTotal => {
                cause("the kernel keeps no total of it for what is counted here")
            }
            Self::UnwaitedDescendants => remedied(
                "the kernel's accounting lacks descendants that were not waited for",
                "task-clock includes them",
            ),
            Self::NoIoAccounting => {
                cause("this kernel was built without CONFIG_TASK_IO_ACCOUNTING")
            }
            Self::Profile(problem) => problem.wording(),
            Self::Unsampled { event, problem } => {
                let mut wording = problem.wording();
                wording.cause =
                    format!("functions have no {}: {}", printable(event), wording.cause);
                wording
            }
            Self::NotInRegion => cause("it cannot be read inside a region"),
            Self::MarkedProgramClosedCounters => {
                cause("the program closed the descriptors of its counters")
            }
            Self::MarkedProgramOutOfDescriptors => remedied(
                "the program ran out of descriptors for its threads' counters",
                "raise ulimit -n, or count fewer events",
            ),
            Self::TimingOnly => cause("the collector records time only"),
            Self::NotRecorded { recorded } if recorded.is_empty() => cause("not in the recording"),
            Self::NotRecorded { recorded } => remedied(
                "not in the recording",
                format!("it has {}", recorded.join(", ")),
            ),

            Self::CountersDoNotCount { outcome } => remedied(
                format!("the counters open but do not count: {outcome}"),
                "root would not help: the hypervisor or firmware must pass the PMU through",
            ),
            Self::NoFaultsCounted { outcome } => cause(outcome),
            Self::NoSamples => cause("waiting for samples failed"),

            Self::Needs { input, problem } => Wording {
                cause: format!("needs {input}: {}", problem.cause()),
                remedies: problem.remedies(),
            },
            Self::ColumnsLeftOut { columns, problem } => Wording {
                cause: format!("no {}: {}", columns.join(", "), problem.cause()),
                remedies: problem.remedies(),
            },
            Self::Recorded {
                cause: why, remedy, ..
            } => cause(why).or_any(remedy.as_ref()),
        }
    }
}

fn rapl_remedy(in_vm: bool) -> &'static str {
    if in_vm {
        "root would not help: hypervisors keep them from their guests"
    } else if cfg!(target_arch = "x86_64") {
        "load their driver: sudo modprobe rapl"
    } else {
        "root would not help: only x86 CPUs have them"
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.remedy() {
            Some(remedy) => write!(out, "{}; {remedy}", self.cause()),
            None => out.write_str(&self.cause()),
        }
    }
}

impl fmt::Display for DriverRemedy {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BareMetal => out
                .write_str("root would not help: virtual machines have none; use a metal instance"),
            Self::LinuxVersion(major, minor) => {
                write!(out, "it takes Linux {major}.{minor} or later")
            }
            Self::NewerKernel => out.write_str("it takes a kernel that knows this CPU"),
            Self::Modprobe { module, on_host } => {
                let place = if *on_host { " on the host" } else { "" };
                write!(out, "load its driver{place}: sudo modprobe {module}")
            }
        }
    }
}

impl fmt::Display for Uncovered {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Event => out.write_str("this event"),
            Self::Cpus => out.write_str("some CPUs"),
            Self::Threads { count, of: None } => write!(out, "{count} threads"),
            Self::Threads {
                count,
                of: Some(all),
            } => write!(out, "{count} of {all} threads"),
        }
    }
}
