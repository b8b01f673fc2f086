//! Turns the ledgers' pages into samples of tasks and CPUs.

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::{
    ledger::{Account, Charge, Page, Party},
    tasks::{TaskId, Tasks},
};
use crate::{
    machine::Cpu,
    plan::{CounterId, Role},
    problem::Problem,
    source::{
        CpuSample, Owner, TaskSample,
        linux::{
            accounting::{Accounts, ProcField},
            collector::{Harvest, Trouble},
            counters::{Observed, STARVED_AFTER, core_type_of},
            cpu_watch::cpu_sample,
            setup::Setup,
        },
    },
    value::{Absence, Note, Quality, Value},
};

/// What sampling adds to a switch, as `benches/monitors` measures it.
const SECONDS_PER_SWITCH: f64 = 1e-6;
const TOLERABLE_COST: f64 = 0.02;

/// All that is known of one CPU's tick.
pub(super) struct Sheet<'a> {
    pub cpu: Cpu,
    /// None if its counters have stopped.
    pub page: Option<Page>,
    pub streams: &'a [Vec<CounterId>],
    /// The streams were opened to share the counters with another program.
    pub sharing: bool,
    /// The groups that cannot be sampled.
    pub plain: Result<Observed, Absence>,
    pub accounts: Accounts,
}

/// A task's tick over all CPUs.
pub(super) struct Ran {
    busy: u64,
    cgroup: Option<u64>,
}

pub(super) fn harvest(
    setup: &Setup,
    sheets: &[Sheet<'_>],
    tasks: &mut Tasks,
) -> (Harvest, FxHashMap<TaskId, Ran>) {
    let mut ran: FxHashMap<TaskId, Ran> = FxHashMap::default();
    for (party, account) in sheets
        .iter()
        .flat_map(|sheet| &sheet.page)
        .flat_map(|page| &page.accounts)
    {
        if let Party::Task(id) = party {
            let ran = ran.entry(*id).or_insert(Ran {
                busy: 0,
                cgroup: None,
            });
            ran.busy += time(account);
            ran.cgroup = account.cgroup.or(ran.cgroup);
        }
    }
    let describe = |(id, ran): (&TaskId, &Ran)| {
        let thread = tasks.describe(*id, ran.cgroup)?;
        Some((
            *id,
            (
                thread,
                tasks.take_accounts(*id, Duration::from_nanos(ran.busy)),
            ),
        ))
    };
    let described: FxHashMap<TaskId, _> = ran.iter().filter_map(describe).collect();

    let mut harvest = Harvest::default();
    let (mut switches, mut cpu_seconds) = (0, 0.0);
    for sheet in sheets {
        let Some(page) = &sheet.page else {
            harvest.cpus.push(cpu_sample(
                setup,
                sheet.cpu,
                Err(Absence::NotCounted),
                &sheet.accounts,
            ));
            continue;
        };
        let total = sum(page.accounts.values(), sheet.streams);
        let mut sample =
            |owner: Owner, account: &Account, busy_seconds: Value, accounts: &Accounts| {
                let counts =
                    setup.task_counts(Ok(&observe(setup, sheet, page, account, false)), accounts);
                harvest.tasks.push(TaskSample {
                    owner,
                    cpu: Some(sheet.cpu.id),
                    busy_seconds,
                    counts,
                });
            };
        let mut named_time = 0;
        let (mut idle, mut unnamed) = (None, Vec::new());
        for (party, account) in page
            .accounts
            .iter()
            .filter(|(_, account)| time(account) > 0 || !account.charges[0].values.is_empty())
        {
            match party {
                _ if page.has_foreign_tids => unnamed.push(account),
                Party::Task(id) if described.contains_key(id) => {
                    let (thread, accounts) = &described[id];
                    let share = time(account) as f64 / ran[id].busy.max(1) as f64;
                    named_time += time(account);
                    sample(
                        Owner::Thread(thread.clone()),
                        account,
                        seconds(time(account)),
                        &accounts.share(share),
                    );
                }
                // Tasks outside the namespace are sampled as if they were the idle task.
                Party::Idle if !setup.machine.access.pid_namespace => idle = Some(account),
                _ => unnamed.push(account),
            }
        }
        if let Some(idle) = idle {
            sample(Owner::Idle, idle, Value::ZERO, &Accounts::ZERO);
        }
        let mut busy_seconds = seconds(named_time);
        if !unnamed.is_empty() {
            let account = sum(unnamed, sheet.streams);
            let unnamed_busy =
                unnamed_busy(time(&account), time(&total), named_time, &sheet.accounts);
            busy_seconds = busy_seconds.zip(unnamed_busy, |a, b| a + b);
            sample(
                Owner::Unattributed,
                &account,
                unnamed_busy,
                &Accounts::default(),
            );
        }
        let counts = setup.cpu_counts(
            Ok(&observe(setup, sheet, page, &total, true)),
            &sheet.accounts,
        );
        harvest.cpus.push(CpuSample {
            cpu: sheet.cpu,
            busy_seconds,
            counts,
        });
        harvest.trouble = harvest.trouble.max(trouble(&total, sheet.sharing));
        switches += total.charges[0].values[0];
        cpu_seconds += time(&total) as f64 / 1e9;
    }
    if setup.machine.access.pid_namespace {
        harvest.warnings.push(Problem::PidNamespace);
    }
    let mut pages = sheets.iter().flat_map(|sheet| &sheet.page);
    if pages.any(|page| page.has_foreign_tids) {
        harvest.warnings.insert(0, Problem::ForeignSampleIds);
    }
    harvest.warnings.extend(cost_warning(switches, cpu_seconds));
    (harvest, ran)
}

fn time(account: &Account) -> u64 {
    account.charges[0].enabled
}

fn seconds(nanoseconds: u64) -> Value {
    Value::exact(nanoseconds as f64 / 1e9)
}

fn sum<'a>(accounts: impl IntoIterator<Item = &'a Account>, streams: &[Vec<CounterId>]) -> Account {
    let zero = |members: &Vec<CounterId>| Charge {
        values: vec![0; members.len()],
        ..Charge::default()
    };
    let mut total = Account {
        charges: streams.iter().map(zero).collect(),
        cgroup: None,
    };
    for account in accounts {
        for (total, charge) in total.charges.iter_mut().zip(&account.charges) {
            total.enabled += charge.enabled;
            total.running += charge.running;
            total
                .values
                .iter_mut()
                .zip(&charge.values)
                .for_each(|(total, value)| *total = total.saturating_add(*value));
        }
    }
    total
}

/// Time with no known task may have been idle. A little is called busy; more is taken from the
/// kernel's own account of the CPU.
fn unnamed_busy(unnamed: u64, interval: u64, named: u64, accounts: &Accounts) -> Value {
    if unnamed <= interval / 200 {
        return seconds(unnamed);
    }
    accounts[ProcField::Runtime].map_or(Value::Absent(Absence::NotCounted), |busy| {
        seconds(busy.saturating_sub(named).min(unnamed)).noted(Note::FromProc)
    })
}

/// For a task, or with `whole_cpu` for the sum of all of a CPU's accounts.
fn observe(
    setup: &Setup,
    sheet: &Sheet<'_>,
    page: &Page,
    account: &Account,
    whole_cpu: bool,
) -> Observed {
    let mut observed = Observed {
        core_types: core_type_of(&setup.machine, sheet.cpu.id),
        ..Observed::nothing(setup)
    };
    for (stream, (members, charge)) in sheet.streams.iter().zip(&account.charges).enumerate() {
        // The other streams repeat stream 0's count of switches.
        for (member, counter) in members.iter().enumerate().skip(usize::from(stream > 0)) {
            let count = charge.values.get(member).map_or(0.0, |count| *count as f64);
            observed.values[*counter] = Some(match stream {
                _ if page.overflowed >> (stream % 64) & 1 == 1 => {
                    Value::Absent(Absence::Overflowed)
                }
                // A task is charged only for time in which stream 0 ran, and unattributed counts stay as found.
                0 if !whole_cpu => Value::exact(count),
                _ if stream > 0 && charge.running >= time(account) && charge.running > 0 => {
                    Value::new(count, Quality::estimated(1.0))
                }
                _ => Value::scaled(count, time(account), charge.running),
            });
        }
    }
    let apart = setup
        .plan
        .groups_on(&setup.machine, sheet.cpu.id)
        .filter(|group| group.role == Role::Apart);
    for counter in apart.flat_map(|group| &group.members) {
        observed.values[*counter] = match &sheet.plain {
            _ if !whole_cpu => Some(Value::Absent(Absence::Unsupported)),
            Ok(plain) => plain.values[*counter],
            Err(absence) => Some(Value::Absent(*absence)),
        };
    }
    observed
}

fn trouble(total: &Account, sharing: bool) -> Option<Trouble> {
    let starves = |charge: &Charge| {
        let has_several_events = charge.values.len() > 2;
        has_several_events
            && charge.running == 0
            && Duration::from_nanos(charge.enabled) > STARVED_AFTER
    };
    let was_displaced = |charge: &Charge| charge.running < charge.enabled - charge.enabled / 100;
    if total.charges[1..].iter().any(starves) {
        Some(Trouble::Starved)
    } else if !sharing && total.charges.iter().any(was_displaced) {
        Some(Trouble::Contended)
    } else {
        None
    }
}

fn cost_warning(switches: u64, cpu_seconds: f64) -> Option<Problem> {
    let cost = switches as f64 * SECONDS_PER_SWITCH / cpu_seconds;
    let percent = (cost * 100.0).round() as u32;
    (cost > TOLERABLE_COST).then_some(Problem::SamplingCost { percent })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cost_is_mentioned_above_two_percent_of_the_cpus() {
        assert_eq!(cost_warning(39_000, 2.0), None);
        assert_eq!(
            cost_warning(400_000, 2.0),
            Some(Problem::SamplingCost { percent: 20 })
        );
    }

    #[test]
    fn long_unnamed_time_is_not_all_called_busy() {
        let mut accounts = Accounts::default();
        accounts[ProcField::Runtime] = Some(400_000_000);
        let busy = unnamed_busy(700_000_000, 1_000_000_000, 300_000_000, &accounts);
        assert_eq!(busy, Value::exact(0.1).noted(Note::FromProc));
    }
}
