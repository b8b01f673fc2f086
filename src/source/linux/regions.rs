//! pmtop's side of marked regions: the table that a program's threads count into.

use std::{
    ffi::OsString,
    io, mem,
    os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd},
    ptr::NonNull,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use rustix::{
    fs::{MemfdFlags, Mode as Permissions, SealFlags},
    io::Errno,
};

use super::{
    accounting::{Accounts, ProcField},
    counters::observe_task_totals,
    group::{self, Attach, Reading},
    named_probe,
    setup::{Route, Setup, Terms},
    trials,
};
use crate::{
    machine::Machine,
    plan::{CounterId, software},
    problem::Problem,
    region::{
        table,
        table::{ATTR_WORDS, Counter, MAX_COUNTERS, MAX_WORDS, Region, Table, word},
    },
    registry::{Account, Counting, Encoding, Mode, Probe},
    source::{
        Bundle, CountedEvent, MarkedTotals, RegionMeter, RegionTotals, Totals,
        plausibility::ZeroCheck,
    },
    value::{Absence, Note, Value},
};

/// The figures that a thread can get from `getrusage`.
const IN_USAGE: [ProcField; 6] = [
    ProcField::UserTime,
    ProcField::SystemTime,
    ProcField::Faults,
    ProcField::MinorFaults,
    ProcField::MajorFaults,
    ProcField::Switches,
];

/// One of the table's counters. The program could change the table, so it is not asked.
#[derive(Clone, Copy)]
struct Slot {
    counter: CounterId,
    group: usize,
    /// For a package's counter.
    cpu: Option<u32>,
}

/// The table of regions, in a memfd that the launched program maps too.
pub(super) struct SharedTable {
    setup: Setup,
    slots: Vec<Slot>,
    file: OwnedFd,
    table: NonNull<Table>,
    probed_files: Vec<OwnedFd>,
}

impl SharedTable {
    pub fn open(machine: Arc<Machine>, bundles: &[Bundle]) -> io::Result<Self> {
        let setup = Setup::new(machine, bundles, Terms::OWN_TASKS);
        let slots = slots(&setup);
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
        rustix::fs::ftruncate(&file, size_of::<Table>() as u64)?;
        rustix::fs::fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
        let mut meter = Self {
            table: Table::map(file.as_fd())?,
            setup,
            slots,
            file,
            probed_files: Vec::new(),
        };
        meter.probed_files = meter.describe_counters()?;
        Ok(meter)
    }

    fn table(&self) -> &Table {
        // SAFETY: it is mapped until the drop, and any bytes are a valid table.
        unsafe { self.table.as_ref() }
    }

    fn describe_counters(&self) -> io::Result<Vec<OwnedFd>> {
        let mut probed_files = Vec::new();
        let (table, setup) = (self.table(), &self.setup);
        for (slot, counter) in self.slots.iter().zip(&table.counters) {
            probed_files.extend(describe(slot, &setup.plan.counters[slot.counter], counter)?);
        }
        // With cap_perfmon, pmtop's trials succeed where the program's own opens will not.
        let access = &setup.machine.access;
        let may_lack_counters =
            setup.blocked.is_some() || access.uid != 0 && access.paranoid.is_none_or(|at| at > 1);
        let wants_usage = setup.stand_ins(may_lack_counters).any_of(&IN_USAGE);
        table.wants_usage.store(wants_usage.into(), Relaxed);
        table.counter_count.store(self.slots.len() as u64, Relaxed);
        table.magic.store(table::MAGIC, Relaxed);
        Ok(probed_files)
    }

    fn totals(&self, region: &Region, finished: bool) -> Totals {
        let words = region.totals.each_ref().map(|total| total.load(Relaxed));
        let setup = &self.setup;
        let accounts = accounts(&words, self.table().wants_usage.load(Relaxed) != 0);
        let observed = observe_task_totals(setup, &self.readings(&words));
        let counted = setup.task_counts(Ok(&observed), &accounts);
        let unless_unfinished = |value: Value| match value {
            Value::Number(..) if !finished => Value::Absent(Absence::NotCounted),
            value => value,
        };
        let outcome = |(index, mut event): (usize, CountedEvent)| {
            let route = &setup.routes[index];
            let value = if let Some(problem) = self.refusal(route) {
                let value = setup.task_counts(Err(problem.absence()), &accounts)[index];
                event.problem = Some(problem.clone());
                value
                    .absence()
                    .map_or(value, |_| Value::Absent(problem.absence()))
            } else if route.event.is_per_package() {
                self.package_count(route, &words)
            } else if self.fell_back_to_user_mode(route) {
                event.problem = Some(Problem::UnprivilegedMarkedProgram);
                counted[index].noted(Note::UserOnly)
            } else {
                counted[index]
            };
            (event, unless_unfinished(value))
        };
        let events = setup.counted_events().into_iter().enumerate();
        let (events, counts): (_, Vec<_>) = events.map(outcome).unzip();
        // The markers take busy time from a counter.
        let was_closed = |counter: &Counter| counter.error.load(Relaxed) == libc::EBADF as u64;
        let busy_seconds = match self.table().counters.iter().any(was_closed) {
            true => Value::Absent(Absence::NotCounted),
            false => Value::exact(words[word::BUSY] as f64 / 1e9),
        };
        Totals {
            events,
            counts: counts.into(),
            busy_seconds: unless_unfinished(busy_seconds),
            seconds: words[word::WALL] as f64 / 1e9,
            cpus: setup.machine.cpus.len() as u32,
        }
    }

    /// The words as readings of the task's groups, in the plan's order.
    fn readings(&self, words: &[u64; MAX_WORDS]) -> Vec<Reading> {
        let reading = |members: &[CounterId]| {
            let mut reading = Reading::default();
            for (value, member) in reading.values.iter_mut().zip(members) {
                for (index, _) in self.slots_of(*member) {
                    let [count, enabled, running] = counter_words(words, index);
                    *value = count;
                    // A member that did not open has no times.
                    if enabled > reading.enabled {
                        (reading.enabled, reading.running) = (enabled, running);
                    }
                }
            }
            reading
        };
        let groups = self.setup.task_groups();
        groups.map(|group| reading(&group.members)).collect()
    }

    fn slots_of(&self, counter: CounterId) -> impl Iterator<Item = (usize, &Counter)> {
        let slots = self.slots.iter().zip(&self.table().counters).enumerate();
        slots.filter_map(move |(index, (slot, shared))| {
            (slot.counter == counter).then_some((index, shared))
        })
    }

    fn package_count(&self, route: &Route, words: &[u64; MAX_WORDS]) -> Value {
        let parts = route.parts.iter().flat_map(|(counter, scale)| {
            self.slots_of(*counter).map(move |(index, _)| {
                let [count, enabled, running] = counter_words(words, index);
                Value::scaled(count as f64 * scale, enabled, running)
            })
        });
        let sum = parts.reduce(|sum, part| sum.zip(part, |a, b| a + b));
        sum.unwrap_or(Value::Absent(route.absence()))
            .noted(Note::MachineWide)
    }

    fn fell_back_to_user_mode(&self, route: &Route) -> bool {
        route.parts.iter().any(|(counter, _)| {
            !software::is_clock(&self.setup.plan.counters[*counter])
                && (self.slots_of(*counter)).any(|(_, shared)| shared.user_only.load(Relaxed) != 0)
        })
    }

    /// Why the program could not count an event that pmtop itself can.
    fn refusal(&self, route: &Route) -> Option<Problem> {
        let only_outside = match &route.event.counting {
            Counting::Accounting(account) => {
                !matches!(account, Account::UserTime | Account::SystemTime)
            }
            Counting::Powercap(_) => true,
            _ => route.event.is_gauge(),
        };
        if route.event.encodings().iter().any(Encoding::is_stale) {
            return Some(Problem::StaleUprobe);
        }
        if only_outside {
            return Some(Problem::NotInRegion);
        }
        if route.parts.is_empty() && !route.event.encodings().is_empty() {
            return route.problem.clone();
        }
        route.parts.iter().find_map(|(counter, _)| {
            let mut errors = self
                .slots_of(*counter)
                .map(|(_, it)| it.error.load(Relaxed));
            let errno =
                Errno::from_raw_os_error(errors.find(|error| *error != 0)?.min(4095) as i32);
            let encoding = &self.setup.plan.counters[*counter];
            Some(match errno {
                Errno::ACCESS | Errno::PERM => Problem::UnprivilegedMarkedProgram,
                Errno::BADF => Problem::MarkedProgramClosedCounters,
                Errno::MFILE => Problem::MarkedProgramOutOfDescriptors,
                _ => trials::explain(&self.setup.machine, encoding, Attach::CallingThread, errno),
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
        let region_totals = |region: &Region| {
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
        };
        let mut regions: Vec<_> = used.into_iter().map(region_totals).collect();
        let mut all = self.totals(&table.marked, regions.iter().any(|it| it.calls > 0));
        let mut zeros = ZeroCheck::default();
        for totals in [&mut all]
            .into_iter()
            .chain(regions.iter_mut().map(|it| &mut it.totals))
        {
            zeros.check_totals(&self.setup.machine, totals);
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
        let _ = unsafe { rustix::mm::munmap(self.table.as_ptr().cast(), size_of::<Table>()) };
    }
}

/// A task's groups, then those of each package.
fn slots(setup: &Setup) -> Vec<Slot> {
    let packages = setup.plan.package_groups(&setup.machine);
    let packages = packages.map(|(group, cpu)| (group, Some(cpu.id)));
    let groups = setup
        .task_groups()
        .map(|group| (group, None))
        .chain(packages);
    let slots = groups.enumerate().flat_map(|(group, (plan, cpu))| {
        plan.members.iter().map(move |&counter| Slot {
            counter,
            group,
            cpu,
        })
    });
    slots.collect()
}

/// Gives the file of a uprobe, which must stay open.
fn describe(slot: &Slot, encoding: &Encoding, counter: &Counter) -> io::Result<Option<OwnedFd>> {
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
    let file = named_probe::pin(binary)?;
    let path = format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd());
    table::store_text(&counter.path, path.as_bytes());
    Ok(Some(file))
}

/// An enabled member of a group, in the 128 bytes that the table has for it.
fn attr_words(encoding: &Encoding) -> [u64; ATTR_WORDS] {
    let mut attr = group::attr(encoding);
    attr.set_disabled(0);
    attr.size = size_of::<[u64; ATTR_WORDS]>() as u32;
    // SAFETY: the attribute is at least that long, and is integers with no padding.
    unsafe { mem::transmute_copy(&attr) }
}

fn counter_words(words: &[u64; MAX_WORDS], index: usize) -> [u64; 3] {
    [0, 1, 2].map(|part| words[word::counter(index) + part])
}

fn accounts(words: &[u64; MAX_WORDS], has_usage: bool) -> Accounts {
    let mut accounts = Accounts::default();
    accounts[ProcField::Runtime] = Some(words[word::BUSY]);
    if has_usage {
        accounts[ProcField::UserTime] = Some(words[word::USER_TIME]);
        accounts[ProcField::SystemTime] = Some(words[word::SYSTEM_TIME]);
        accounts[ProcField::Switches] = Some(words[word::SWITCHES]);
        let faults = [word::MINOR_FAULTS, word::MAJOR_FAULTS].map(|at| words[at] & u64::MAX >> 1);
        accounts.set_faults(faults[0], faults[1]);
    }
    accounts
}
