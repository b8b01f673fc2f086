//! Finds an event's name in the built-in table, in sysfs or in the vendor's table.

use super::{
    arm::arm_lacks,
    encoding::Encoding,
    error::NameError,
    family, kernel,
    modifiers::Modifiers,
    pmu_event::{PmuEvent, alias_name},
    pmus,
    table::EventTable,
    tables::CpuTables,
    well_known,
};
use crate::{
    machine::{Machine, Pmu, PmuKind},
    problem::Problem,
};

/// A name that was found.
pub(super) struct FoundEvent<'a> {
    /// Its canonical spelling.
    pub name: String,
    /// The event on each PMU that can count it, or why none can.
    pub on_pmus: Result<Vec<PmuEvent<'a>>, Problem>,
}

/// A search for one name among some PMUs.
pub(super) struct EventSearch<'a, 'n> {
    tables: &'a CpuTables,
    name: &'n str,
    pmus: Vec<&'a Pmu>,
    /// The user named no PMU, so an event that is on none of `pmus` is on none of the machine's.
    is_machine_wide: bool,
}

impl<'a, 'n> EventSearch<'a, 'n> {
    pub fn on_any_pmu(tables: &'a CpuTables, name: &'n str) -> Self {
        Self {
            is_machine_wide: true,
            ..Self::on_pmus(tables, name, tables.machine.pmus.iter().collect())
        }
    }

    pub fn on_pmus(tables: &'a CpuTables, name: &'n str, pmus: Vec<&'a Pmu>) -> Self {
        Self {
            tables,
            name,
            pmus,
            is_machine_wide: false,
        }
    }

    /// Asks the built-in table, sysfs, the vendor's table, and last what other machines have.
    pub fn run(&self, modifiers: &Modifiers) -> Result<Option<FoundEvent<'a>>, NameError> {
        let built_in = self.in_built_in_table(modifiers);
        if built_in.as_ref().is_some_and(|found| found.on_pmus.is_ok()) {
            return Ok(built_in);
        }
        if let Some(found) = self.in_sysfs()?.or(built_in) {
            return Ok(Some(found));
        }
        if let Some(found) = self.in_table(self.tables.vendor()) {
            return Ok(Some(found));
        }
        Ok(self.on_other_machines())
    }

    pub fn in_sysfs(&self) -> Result<Option<FoundEvent<'a>>, NameError> {
        let mut spellings = Vec::new();
        let mut events = Vec::new();
        for &pmu in &self.pmus {
            let mut aliases = pmu.aliases.iter();
            if let Some((name, alias)) =
                aliases.find(|(name, _)| name.eq_ignore_ascii_case(self.name))
            {
                spellings.push(alias_name(pmu, name));
                events.push(PmuEvent::from_sysfs(pmu, alias));
            }
        }
        spellings.sort();
        spellings.dedup();
        if spellings.len() > 1 {
            return Err(NameError::Ambiguous(spellings));
        }
        Ok(spellings.pop().map(|name| FoundEvent {
            name,
            on_pmus: Ok(events),
        }))
    }

    fn in_built_in_table(&self, modifiers: &Modifiers) -> Option<FoundEvent<'a>> {
        let mut found = self.in_table(self.tables.family())?;
        let others = self.on_other_core_types(modifiers);
        match &mut found.on_pmus {
            Ok(events) => events.extend(others),
            Err(_) if !others.is_empty() => found.on_pmus = Ok(others),
            Err(_) => {}
        }
        Some(found)
    }

    /// The vendor's entries for a built-in core event, on the core types whose files leave it out.
    fn on_other_core_types(&self, modifiers: &Modifiers) -> Vec<PmuEvent<'a>> {
        let built_in = self.tables.family().events.find(self.name);
        let mut others = self.pmus.clone();
        others.retain(|pmu| {
            pmu.kind == PmuKind::Core
                && modifiers.allow_pmu(&pmu.name)
                && built_in.iter().all(|event| event.pmu != pmu.name)
        });
        let machine = &self.tables.machine;
        let is_core_event = built_in
            .iter()
            .all(|event| pmus::is_core(machine, &event.pmu));
        // The vendor's table is slow to read.
        if others.is_empty() || !is_core_event {
            return Vec::new();
        }
        let found = Self::on_pmus(self.tables, self.name, others).in_table(self.tables.vendor());
        found
            .and_then(|found| found.on_pmus.ok())
            .unwrap_or_default()
    }

    fn in_table(&self, table: &'a EventTable) -> Option<FoundEvent<'a>> {
        let machine = &*self.tables.machine;
        let entries = table.events.find(self.name);
        let first = entries.first()?;
        let mut events = Vec::new();
        let mut rejection = None;
        for entry in &entries {
            for pmu in pmus::named(machine, &entry.pmu) {
                if !self.pmus.iter().any(|searched| searched.name == pmu.name) {
                    continue;
                }
                let event = PmuEvent::from_table(pmu, entry);
                match rejection_reason(machine, &event) {
                    None => events.push(event),
                    Some(problem) => rejection = Some(problem),
                }
            }
        }
        let on_pmus = if !events.is_empty() {
            Ok(events)
        } else if let Some(problem) = rejection {
            Err(problem)
        } else if self.is_machine_wide {
            Err(pmus::absent(machine, &first.pmu))
        } else {
            Err(Problem::EventOfOtherPmu {
                pmu: first.pmu.clone(),
            })
        };
        Some(FoundEvent {
            name: first.name.to_ascii_lowercase(),
            on_pmus,
        })
    }

    /// A name that other machines have is no typing error, and resolves as missing here.
    fn on_other_machines(&self) -> Option<FoundEvent<'a>> {
        let name = self.name;
        // A vendor's metric of the same name wins, and so is not reported as a missing event.
        let mut problem = if well_known::description(name).is_some()
            && self.tables.vendor().metrics.find(name).is_empty()
        {
            Problem::NoSuchEvent(name.to_owned())
        } else {
            Problem::EventOfOtherCpu {
                family: family::having(name)?.to_owned(),
            }
        };
        let machine = &self.tables.machine;
        if self.is_machine_wide && machine.core_pmus().next().is_none() {
            problem = Problem::no_core_pmu(machine);
        }
        Some(FoundEvent {
            name: name.to_ascii_lowercase(),
            on_pmus: Err(problem),
        })
    }
}

/// Why a table's event would not count truly on this machine.
fn rejection_reason(machine: &Machine, event: &PmuEvent<'_>) -> Option<Problem> {
    match event.encode(&[]) {
        Err(error) => Some(Problem::BadDefinition(error.to_string())),
        Ok(encoding) if arm_lacks(machine, &encoding) => Some(Problem::NotImplemented),
        Ok(_) if event.counters.is_some() && kernel::has_generic_driver(machine) => {
            Some(Problem::GenericDriver)
        }
        Ok(_) => None,
    }
}

/// The encoding of a built-in event on one PMU, if it can count there.
pub(super) fn built_in_encoding(tables: &CpuTables, name: &str, pmu: &Pmu) -> Option<Encoding> {
    let found = EventSearch::on_pmus(tables, name, vec![pmu]).in_table(tables.family())?;
    found.on_pmus.ok()?.first()?.encode(&[]).ok()
}
