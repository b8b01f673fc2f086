//! pmtop's side of marked regions: the table that a program's threads count into.

use std::{
    ffi::OsString,
    io, mem,
    os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd},
    ptr::NonNull,
    sync::atomic::Ordering::Relaxed,
};

use rustix::{
    fs::{MemfdFlags, Mode as Permissions, SealFlags},
    io::Errno,
};

use super::{
    host::Host,
    open::{EventMapping, OpenPlan, PlanOptions, errors, trials},
    perf::{Attach, CounterDeltas, GroupState, Reading, leader_attr, open_path},
    procfs::{ProcCounters, ProcField, ProcFields},
};
use crate::{
    plan::{CounterId, software},
    problem::Problem,
    region::{
        table,
        table::{ATTR_WORDS, MAX_COUNTERS, MAX_WORDS, Region, RegionTable, TableCounter, word},
    },
    registry::{Counting, Encoding, KernelStat, Mode, Probe},
    source::{EventSet, MarkedTotals, RegionMeter, RegionTotals, Totals, zero_check::ZeroCheck},
    value::{Absence, Note, Value},
};

/// The fields that a thread can get from `getrusage`.
const IN_RUSAGE: ProcFields = ProcFields::IN_STAT.union(ProcFields::SWITCHES);

/// What one of the table's counters is. pmtop keeps this itself, since the program can write to the
/// table.
#[derive(Clone, Copy)]
struct TableSlot {
    counter: CounterId,
    group: usize,
    /// The CPU on which a package's counter is opened.
    cpu: Option<u32>,
}

/// The table of regions, in a memfd that the launched program maps too.
pub(super) struct SharedTable {
    plan: OpenPlan,
    slots: Vec<TableSlot>,
    file: OwnedFd,
    table: NonNull<RegionTable>,
    probed_files: Vec<OwnedFd>,
}

impl SharedTable {
    pub fn open(host: &Host, event_sets: &[EventSet]) -> io::Result<Self> {
        let plan = OpenPlan::new(host, event_sets, PlanOptions::ON_TASKS);
        let slots = slots(&plan);
        if slots.len() > MAX_COUNTERS {
            let message = format!(
                "these events take {} counters, and a region has {MAX_COUNTERS}; choose fewer",
                slots.len()
            );
            return Err(io::Error::other(message));
        }
        let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
        let file = rustix::fs::memfd_create("pmtop-regions", flags)?;
        // Nobody else may reopen it through /proc, and the program may not pull it from under us.
        rustix::fs::fchmod(&file, Permissions::RUSR | Permissions::WUSR)?;
        rustix::fs::ftruncate(&file, size_of::<RegionTable>() as u64)?;
        rustix::fs::fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
        let mut meter = Self {
            table: RegionTable::map(file.as_fd())?,
            plan,
            slots,
            file,
            probed_files: Vec::new(),
        };
        meter.probed_files = meter.describe_counters()?;
        Ok(meter)
    }

    fn table(&self) -> &RegionTable {
        // SAFETY: it is mapped until the drop, and any bytes are a valid table.
        unsafe { self.table.as_ref() }
    }

    fn describe_counters(&self) -> io::Result<Vec<OwnedFd>> {
        let mut probed_files = Vec::new();
        let (table, plan) = (self.table(), &self.plan);
        for (slot, counter) in self.slots.iter().zip(&table.counters) {
            probed_files.extend(describe(
                slot,
                &plan.layout.counters[slot.counter],
                counter,
            )?);
        }
        // With cap_perfmon, pmtop's trials succeed where the program's own opens will not.
        let access = &plan.machine().access;
        let may_lack_counters =
            plan.blocked.is_some() || access.uid != 0 && access.paranoid.is_none_or(|at| at > 1);
        let wanted = if may_lack_counters {
            plan.resolver.fallback_fields()
        } else {
            plan.resolver.proc_fields()
        };
        let wants_usage = wanted.intersects(IN_RUSAGE);
        table.wants_usage.store(wants_usage.into(), Relaxed);
        table.counter_count.store(self.slots.len() as u64, Relaxed);
        table.magic.store(table::MAGIC, Relaxed);
        Ok(probed_files)
    }

    fn region_totals(&self, region: &Region) -> RegionTotals {
        let name = region.name.iter().map(|byte| byte.load(Relaxed));
        let name: Vec<u8> = name.take_while(|byte| *byte != 0).collect();
        let calls = region.calls.load(Relaxed);
        RegionTotals {
            name: String::from_utf8_lossy(&name).into_owned(),
            calls,
            unfinished: region.starts.load(Relaxed).saturating_sub(calls),
            stray_stops: region.stray_stops.load(Relaxed),
            totals: self.totals(region, calls > 0),
        }
    }

    /// A region's totals. Until it `has_finished` once, it has no numbers.
    fn totals(&self, region: &Region, has_finished: bool) -> Totals {
        let words = region.totals.each_ref().map(|total| total.load(Relaxed));
        let plan = &self.plan;
        let accounted = accounting(&words, self.table().wants_usage.load(Relaxed) != 0);
        let mut events = plan.counted_events();
        let mut counts = (plan.resolver).task_counts(Ok(&self.deltas(&words)), &accounted);
        for (index, mapping) in plan.resolver.mappings.iter().enumerate() {
            let count = &mut counts[index];
            if let Some(problem) = self.refusal(mapping) {
                let absence = problem.absence();
                *count = plan.resolver.task_counts(Err(absence), &accounted)[index];
                if count.absence().is_some() {
                    *count = Value::Absent(absence);
                }
                events[index].problem = Some(problem);
            } else if mapping.event.is_per_package() {
                *count = self.package_count(mapping, &words);
            } else if self.fell_back_to_user_mode(mapping) {
                *count = count.noted(Note::UserOnly);
                events[index].problem = Some(Problem::UnprivilegedMarkedProgram);
            }
        }
        let mut busy_seconds = Value::exact(words[word::BUSY] as f64 / 1e9);
        // The markers take busy time from a counter, which the program may have closed.
        if (self.table().counters.iter()).any(|it| it.error.load(Relaxed) == libc::EBADF as u64) {
            busy_seconds = Value::Absent(Absence::NotCounted);
        }
        if !has_finished {
            for value in counts.iter_mut().chain([&mut busy_seconds]) {
                if value.number().is_some() {
                    *value = Value::Absent(Absence::NotCounted);
                }
            }
        }
        Totals {
            events,
            counts,
            busy_seconds,
            seconds: words[word::WALL] as f64 / 1e9,
            cpus: plan.machine().cpus.len() as u32,
        }
    }

    /// A region's words as the counts of a task's groups, which started at zero.
    fn deltas(&self, words: &[u64; MAX_WORDS]) -> CounterDeltas {
        let (machine, layout) = (self.plan.machine(), &self.plan.layout);
        let mut groups = Vec::new();
        let mut readings = Vec::new();
        for group in self.plan.task_groups() {
            groups.push(GroupState::new(machine, layout, group));
            readings.push(self.reading(&group.members, words));
        }
        CounterDeltas::between(
            &groups,
            &readings,
            layout.counters.len(),
            machine.is_hybrid(),
        )
    }

    fn reading(&self, members: &[CounterId], words: &[u64; MAX_WORDS]) -> Reading {
        let mut reading = Reading::default();
        for (value, member) in reading.values.iter_mut().zip(members) {
            for (index, _) in self.slots_of(*member) {
                let [count, enabled, running] = counter_words(words, index);
                *value = count;
                // A member that did not open has no times.
                if enabled > reading.enabled {
                    reading.enabled = enabled;
                    reading.running = running;
                }
            }
        }
        reading
    }

    /// The table's entries for one of the plan's counters, with their indices.
    fn slots_of(&self, counter: CounterId) -> impl Iterator<Item = (usize, &TableCounter)> {
        let slots = self.slots.iter().zip(&self.table().counters).enumerate();
        slots.filter_map(move |(index, (slot, shared))| {
            (slot.counter == counter).then_some((index, shared))
        })
    }

    fn package_count(&self, mapping: &EventMapping, words: &[u64; MAX_WORDS]) -> Value {
        let parts = mapping.parts.iter().flat_map(|(counter, scale)| {
            self.slots_of(*counter).map(move |(index, _)| {
                let [count, enabled, running] = counter_words(words, index);
                Value::scaled(count as f64 * scale, enabled, running)
            })
        });
        let sum = parts.reduce(|sum, part| sum.zip(part, |a, b| a + b));
        sum.unwrap_or(Value::Absent(mapping.absence()))
            .noted(Note::MachineWide)
    }

    fn fell_back_to_user_mode(&self, mapping: &EventMapping) -> bool {
        mapping.parts.iter().any(|(counter, _)| {
            !software::is_clock(&self.plan.layout.counters[*counter])
                && (self.slots_of(*counter)).any(|(_, shared)| shared.user_only.load(Relaxed) != 0)
        })
    }

    /// Why the program could not count an event that pmtop itself can.
    fn refusal(&self, mapping: &EventMapping) -> Option<Problem> {
        let only_outside = match &mapping.event.counting {
            Counting::Accounting(account) => {
                !matches!(account, KernelStat::UserTime | KernelStat::SystemTime)
            }
            Counting::Powercap(_) => true,
            _ => mapping.event.is_gauge(),
        };
        if mapping.event.encodings().iter().any(Encoding::is_stale) {
            return Some(Problem::StaleUprobe);
        }
        if only_outside {
            return Some(Problem::NotInRegion);
        }
        if mapping.parts.is_empty() && !mapping.event.encodings().is_empty() {
            return mapping.problem.clone();
        }
        mapping.parts.iter().find_map(|(counter, _)| {
            let mut errors = self
                .slots_of(*counter)
                .map(|(_, it)| it.error.load(Relaxed));
            let errno =
                Errno::from_raw_os_error(errors.find(|error| *error != 0)?.min(4095) as i32);
            let encoding = &self.plan.layout.counters[*counter];
            Some(match errno {
                Errno::ACCESS | Errno::PERM => Problem::UnprivilegedMarkedProgram,
                Errno::BADF => Problem::MarkedProgramClosedCounters,
                Errno::MFILE => Problem::MarkedProgramOutOfDescriptors,
                _ => errors::explain(&self.plan.host, encoding, Attach::CallingThread, errno),
            })
        })
    }
}

impl RegionMeter for SharedTable {
    fn descriptor(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }

    fn variable(&self) -> io::Result<(OsString, OsString)> {
        let (file, pid) = (rustix::fs::fstat(&self.file)?, std::process::id());
        let number = self.file.as_raw_fd();
        let place = format!("{number}:{pid}:{}:{}", file.st_dev, file.st_ino);
        Ok((table::VARIABLE.into(), place.into()))
    }

    fn read(&self) -> MarkedTotals {
        let table = self.table();
        let used = table.regions.iter();
        let mut used: Vec<_> = used.filter(|it| it.hash.load(Relaxed) != 0).collect();
        used.sort_by_cached_key(|region| region.order.load(Relaxed));
        let mut regions: Vec<_> = used.into_iter().map(|it| self.region_totals(it)).collect();
        let mut all = self.totals(&table.marked, regions.iter().any(|it| it.calls > 0));
        let mut zeros = ZeroCheck::default();
        for totals in [&mut all]
            .into_iter()
            .chain(regions.iter_mut().map(|it| &mut it.totals))
        {
            zeros.check_totals(self.plan.machine(), totals);
        }
        MarkedTotals {
            all,
            regions,
            refused: table.refused.load(Relaxed),
        }
    }
}

impl Drop for SharedTable {
    fn drop(&mut self) {
        // SAFETY: it is our mapping, and no reference to it outlives `self`.
        let _ = unsafe { rustix::mm::munmap(self.table.as_ptr().cast(), size_of::<RegionTable>()) };
    }
}

/// The table's counters: those of a task's groups, and then those of each package.
fn slots(plan: &OpenPlan) -> Vec<TableSlot> {
    let packages = plan.layout.package_groups(plan.machine());
    let packages = packages.map(|(group, cpu)| (group, Some(cpu.id)));
    let groups = plan
        .task_groups()
        .map(|group| (group, None))
        .chain(packages);
    let slots = groups.enumerate().flat_map(|(index, (group, cpu))| {
        group.members.iter().map(move |&counter| TableSlot {
            counter,
            group: index,
            cpu,
        })
    });
    slots.collect()
}

/// Writes one counter's attributes into the table. Returns the file of a uprobe, which must stay open.
fn describe(
    slot: &TableSlot,
    encoding: &Encoding,
    counter: &TableCounter,
) -> io::Result<Option<OwnedFd>> {
    let attr = attr_words(encoding);
    for (place, word) in counter.attr.iter().zip(attr) {
        place.store(word, Relaxed);
    }
    counter.group.store(slot.group as u64, Relaxed);
    counter
        .cpu
        .store(slot.cpu.map_or(u64::MAX, u64::from), Relaxed);
    if encoding.mode == Mode::Both && !trials::happens_in_kernel(encoding) {
        let in_user_mode = attr_words(&Encoding {
            mode: Mode::User,
            ..encoding.clone()
        });
        let flags = in_user_mode[table::ATTR_FLAGS] & !attr[table::ATTR_FLAGS];
        counter.user_only_flags.store(flags, Relaxed);
    }
    let Some(Probe::Uprobe { binary, .. }) = &encoding.probe else {
        return Ok(None);
    };
    let file = open_path(binary)?;
    let path = format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd());
    table::store_text(&counter.path, path.as_bytes());
    Ok(Some(file))
}

/// The attributes of an enabled member of a group, in the 128 bytes that the table has for them.
fn attr_words(encoding: &Encoding) -> [u64; ATTR_WORDS] {
    let mut attr = leader_attr(encoding);
    attr.set_disabled(0);
    attr.size = size_of::<[u64; ATTR_WORDS]>() as u32;
    // SAFETY: the attribute is at least that long, and is integers with no padding.
    unsafe { mem::transmute_copy(&attr) }
}

/// A counter's value, `time_enabled` and `time_running`.
fn counter_words(words: &[u64; MAX_WORDS], index: usize) -> [u64; 3] {
    [0, 1, 2].map(|part| words[word::counter(index) + part])
}

fn accounting(words: &[u64; MAX_WORDS], has_usage: bool) -> ProcCounters {
    let mut accounted = ProcCounters::default();
    accounted[ProcField::Runtime] = Some(words[word::BUSY]);
    if has_usage {
        accounted[ProcField::UserTime] = Some(words[word::USER_TIME]);
        accounted[ProcField::SystemTime] = Some(words[word::SYSTEM_TIME]);
        accounted[ProcField::Switches] = Some(words[word::SWITCHES]);
        let faults = [word::MINOR_FAULTS, word::MAJOR_FAULTS].map(|at| words[at] & u64::MAX >> 1);
        accounted.set_faults(faults[0], faults[1]);
    }
    accounted
}
