//! Encodes an event for each PMU that counts it: every core type, or every uncore instance.

use super::{
    encoding::{Encoding, Mode},
    error::NameError,
    event::{Counting, Event, EventUnit},
    generic::{self, GenericCode, GenericEvent},
    modifiers::Modifiers,
    pmu_event::PmuEvent,
    pmus, remedy,
    search::{EventSearch, built_in_encoding},
    spellings::{self, ForeignName},
    tables::CpuTables,
    terms::{self, Term},
};
use crate::{
    machine::{CpuId, Machine, PmuKind},
    problem::Problem,
    text::one_line,
};

/// The bits of an x86 event-select register that the kernel sets itself: USR, OS, INT and EN.
const SELECT_USER: u64 = 1 << 16;
const SELECT_KERNEL: u64 = 1 << 17;
const SELECT_CONTROL: u64 = SELECT_USER | SELECT_KERNEL | 1 << 20 | 1 << 22;

/// Makes events from generic names, raw codes, named events and terms, under one set of modifiers.
pub(super) struct EventEncoder<'a> {
    tables: &'a CpuTables,
    machine: &'a Machine,
    modifiers: &'a Modifiers,
}

impl<'a> EventEncoder<'a> {
    pub fn new(tables: &'a CpuTables, modifiers: &'a Modifiers) -> Self {
        Self {
            tables,
            machine: &tables.machine,
            modifiers,
        }
    }

    /// The event of a name with no slashes.
    pub fn plain(&self, name: &str) -> Result<Event, NameError> {
        if let Some(generic) = generic::find(name) {
            return self.generic(generic);
        }
        if let Some(code) = terms::raw_code(name) {
            return Ok(self.raw(code));
        }
        match EventSearch::on_any_pmu(self.tables, name).run(self.modifiers)? {
            Some(found) => self.encode(&found.name, found.on_pmus, &[]),
            None => Err(NameError::Unknown),
        }
    }

    /// The event of `pmu/text/`, where the text is terms, an event's name, or both.
    pub fn with_terms(&self, pmu: &str, text: &str) -> Result<Event, NameError> {
        let mut terms: Vec<_> = terms::split(text).collect();
        if self.modifiers.must_stay_on_pmu {
            // `cpu=cpu_atom` keeps an event to one core type, which the modifiers do already.
            terms.retain(|term| term.name != "cpu");
        }
        let as_written = format!("{pmu}/{text}/");
        let pmus = pmus::named(self.machine, pmu);
        let is_core = pmus::is_core(self.machine, pmu);
        let name = terms::event_name(&terms, &pmus);
        let mut extra = terms.clone();
        extra.retain(|term| Some(term.name) != name);
        let is_name_alone = extra.iter().all(|term| terms::is_ignored(term.name));

        if is_name_alone
            && let Some(generic) = name.and_then(generic::find)
            && self.serves(pmu, generic)
        {
            return self.generic(generic);
        }
        if pmus.is_empty() && pmus::is_plausible(pmu) {
            return Ok(Event::missing(&as_written, pmus::absent(self.machine, pmu)));
        }
        if pmus.is_empty() {
            return self.event_with_terms(pmu, text, &terms);
        }
        if terms.is_empty() {
            return Err(NameError::NoTerms);
        }
        let Some(name) = name else {
            let events = pmus.into_iter().map(PmuEvent::bare).collect();
            return self.encode(&as_written, Ok(events), &terms);
        };
        if is_core
            && is_name_alone
            && let Some(code) = terms::raw_code(name)
        {
            return Ok(self.raw(code));
        }
        match EventSearch::on_pmus(self.tables, name, pmus).run(self.modifiers)? {
            Some(found) if is_core && is_name_alone => self.encode(&found.name, found.on_pmus, &[]),
            Some(found) => self.encode(&as_written, found.on_pmus, &extra),
            None => Err(NameError::NotOnPmu {
                pmu: pmu.to_owned(),
                name: name.to_owned(),
            }),
        }
    }

    /// The event of `event/terms/`, as vendors' formulas write it.
    fn event_with_terms(
        &self,
        name: &str,
        text: &str,
        terms: &[Term<'_>],
    ) -> Result<Event, NameError> {
        if !terms.is_empty()
            && terms.iter().all(|term| terms::is_ignored(term.name))
            && let Ok(event) = self.plain(name)
        {
            return Ok(event);
        }
        match EventSearch::on_any_pmu(self.tables, name).run(self.modifiers)? {
            Some(found) if !terms.is_empty() => {
                self.encode(&format!("{}/{text}/", found.name), found.on_pmus, terms)
            }
            _ => Err(NameError::NoSuchPmu(name.to_owned())),
        }
    }

    /// The event that another tool's name means. Several unit masks make one encoding.
    pub fn foreign(&self, name: &ForeignName) -> Option<Event> {
        const UNIT_MASK: u64 = 0xff00;
        let terms = name.terms.join(",");
        let mut parts = name.events.iter().map(|it| self.renamed(it, &terms));
        let mut event = parts.next()??;
        for part in parts {
            let part = part?;
            if part.missing_reason().is_some() {
                return Some(part);
            }
            let Counting::Perf { encodings, .. } = &mut event.counting else {
                break;
            };
            if encodings.len() != part.encodings().len() {
                return None;
            }
            for (sum, more) in encodings.iter_mut().zip(part.encodings()) {
                if (sum.config ^ more.config) & !UNIT_MASK != 0 || sum.config1 != more.config1 {
                    return None;
                }
                sum.config |= more.config;
            }
            event.key = format!("{}|{}", event.key, part.key).into();
        }
        Some(event)
    }

    /// The first of a name's spellings that this CPU has, or else that any has.
    fn renamed(&self, name: &str, terms: &str) -> Option<Event> {
        let mut missing = None;
        for candidate in spellings::candidates(name) {
            let event = match terms {
                "" => self.plain(&candidate),
                _ => self.event_with_terms(&candidate, terms, &Vec::from_iter(terms::split(terms))),
            };
            match event {
                Ok(event) if event.missing_reason().is_none() => return Some(event),
                Ok(event) => missing = missing.or(Some(event)),
                Err(_) => {}
            }
        }
        missing
    }

    /// Whether a generic event belongs to the PMU of this name.
    fn serves(&self, pmu: &str, generic: &GenericEvent) -> bool {
        match generic.code {
            GenericCode::Hardware(_) | GenericCode::Cache(_) => pmus::is_core(self.machine, pmu),
            GenericCode::Software(_) | GenericCode::Clock(_) => pmu == "software",
            GenericCode::Energy => pmu == "power",
            GenericCode::Accounting(_) => false,
        }
    }

    /// The sum of an event over its PMUs, with the `extra` terms on each.
    fn encode(
        &self,
        key: &str,
        on_pmus: Result<Vec<PmuEvent<'_>>, Problem>,
        extra: &[Term<'_>],
    ) -> Result<Event, NameError> {
        let events = match on_pmus {
            Ok(events) => events,
            Err(problem) => return Ok(Event::missing(key, problem)),
        };
        let unit = match events.first().and_then(|event| event.unit) {
            None | Some("") => EventUnit::Count,
            Some("Joules") => EventUnit::Joules,
            Some("ns") => EventUnit::Nanoseconds,
            Some(other) => EventUnit::Other(one_line(other)),
        };
        let mut encodings = Vec::new();
        for event in events {
            encodings.push(event.encode(extra)?);
        }
        Ok(self.on_allowed_cores(key, encodings).in_unit(unit))
    }

    fn generic(&self, generic: &GenericEvent) -> Result<Event, NameError> {
        let name = generic.name.as_str();
        Ok(match generic.code {
            GenericCode::Hardware(config) => self.hardware(name, Encoding::TYPE_HARDWARE, config),
            GenericCode::Cache(config) => self.hardware(name, Encoding::TYPE_CACHE, config),
            GenericCode::Software(config) => Event::perf(name, vec![Encoding::software(config)]),
            GenericCode::Clock(config) => {
                Event::perf(name, vec![Encoding::software(config)]).in_unit(EventUnit::Nanoseconds)
            }
            GenericCode::Energy => self.energy(name)?,
            GenericCode::Accounting(stat) => Event {
                key: name.into(),
                unit: stat.unit(),
                counting: Counting::Accounting(stat),
            },
        })
    }

    /// A generic hardware or cache event, on every core type.
    fn hardware(&self, name: &str, type_id: u32, config: u64) -> Event {
        let mut encodings = Vec::new();
        for pmu in self.machine.core_pmus() {
            let kernels_choice = Encoding {
                type_id,
                ..Encoding::generic(self.machine, pmu, config)
            };
            encodings.extend(self.overridden(name, kernels_choice));
        }
        if self.machine.core_pmus().next().is_none() {
            encodings.push(without_core_pmu(type_id, config));
        }
        if encodings.is_empty() {
            return Event::missing(name, Problem::Erratum);
        }
        self.on_allowed_cores(name, encodings)
    }

    /// A generic event as the CPU's file would have it counted. The kernel's choice stays where the
    /// file is silent, or the core lacks the file's choice. None if the file withdraws the event.
    fn overridden(&self, name: &str, kernels_choice: Encoding) -> Option<Encoding> {
        // Only Arm's files have overrides, and reading the others would slow a short `stat`.
        if !matches!(self.machine.cpu_id, Some(CpuId::Arm { .. })) {
            return Some(kernels_choice);
        }
        let overrides = self.tables.family().overrides.find(name);
        let Some(entry) = overrides
            .iter()
            .find(|entry| entry.pmu == kernels_choice.pmu)
        else {
            return Some(kernels_choice);
        };
        if entry.formula.is_empty() {
            return None;
        }
        let pmu = self.machine.pmu(&entry.pmu)?;
        built_in_encoding(self.tables, &entry.formula, pmu).or(Some(kernels_choice))
    }

    /// A RAPL domain, from a PMU if there is one, and otherwise from powercap.
    fn energy(&self, name: &str) -> Result<Event, NameError> {
        let machine = self.machine;
        // AMD's `power_core` PMU calls `energy-cores` `energy-core`.
        for (pmu, alias) in [("power", name), ("power_core", name.trim_end_matches('s'))] {
            let search = EventSearch::on_pmus(self.tables, alias, pmus::named(machine, pmu));
            if let Some(found) = search.in_sysfs()? {
                return self.encode(name, found.on_pmus, &[]);
            }
        }
        let counting = if machine.energy_zones.iter().any(|zone| zone.event == name) {
            Counting::Powercap(name.to_owned())
        } else if machine.pmu("power").is_none() && machine.energy_zones.is_empty() {
            let remedy = remedy::for_absent_pmu(machine, "power");
            Counting::Missing(Problem::NoEnergyCounters(remedy))
        } else {
            Counting::Missing(Problem::NoEnergyDomain(name.to_owned()))
        };
        Ok(Event {
            key: name.into(),
            unit: EventUnit::Joules,
            counting,
        })
    }

    /// A raw code on every core type. On x86 it may be a whole event-select value, whose USR and OS
    /// bits then choose the mode.
    fn raw(&self, code: u64) -> Event {
        let is_x86 = matches!(self.machine.cpu_id, Some(CpuId::X86 { .. }));
        let control = if is_x86 { code & SELECT_CONTROL } else { 0 };
        let mode = match control & (SELECT_USER | SELECT_KERNEL) {
            SELECT_USER => Mode::User,
            SELECT_KERNEL => Mode::Kernel,
            _ => Mode::Both,
        };
        let config = code & !control;
        let mut encodings = Vec::new();
        for pmu in self.machine.core_pmus() {
            encodings.push(Encoding::new(&pmu.name, PmuKind::Core, pmu.type_id, config));
        }
        if encodings.is_empty() {
            encodings.push(without_core_pmu(Encoding::TYPE_RAW, config));
        }
        for encoding in &mut encodings {
            encoding.mode = mode;
        }
        let shown = if mode == Mode::Both { config } else { code };
        self.on_allowed_cores(&format!("r{shown:04x}"), encodings)
    }

    /// The sum of these encodings. If the modifiers name a core type, a core event keeps only the
    /// encoding for that type, under a key that says so.
    fn on_allowed_cores(&self, key: &str, mut encodings: Vec<Encoding>) -> Event {
        let is_core = encodings
            .iter()
            .all(|encoding| encoding.kind == PmuKind::Core);
        let pmu = match &self.modifiers.pmu {
            Some(pmu) if is_core => pmu,
            _ => return Event::perf(key, encodings),
        };
        encodings.retain(|encoding| encoding.pmu == *pmu);
        let key = if self.modifiers.must_stay_on_pmu {
            format!("{key}@{pmu}")
        } else if key.starts_with(&format!("{pmu}/")) {
            key.to_owned()
        } else {
            let inner = key.trim_start_matches("cpu/").trim_end_matches('/');
            format!("{pmu}/{inner}/")
        };
        if encodings.is_empty() {
            return Event::missing(&key, Problem::NotInTableOfPmu { pmu: pmu.clone() });
        }
        Event {
            key: key.into(),
            unit: EventUnit::Count,
            counting: Counting::Perf {
                encodings,
                names_its_pmu: !self.modifiers.must_stay_on_pmu,
            },
        }
    }
}

/// A core event on a machine with no core PMU. It is still tried, since the errno tells more.
fn without_core_pmu(type_id: u32, config: u64) -> Encoding {
    Encoding::new("cpu", PmuKind::Core, type_id, config)
}
