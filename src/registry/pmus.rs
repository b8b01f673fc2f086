//! Encodes an event for each PMU that counts it: every core type, or every uncore instance.

use super::{
    Counting, Encoding, Event, EventUnit, Mode, Registry,
    generic::{self, Code, Generic},
    listing::{Listing, in_sysfs},
    lookup::{Refusal, Scope, single},
    remedy,
    terms::{self, Term},
};
use crate::{
    machine::{CpuId, Pmu, PmuKind},
    problem::Problem,
};

/// The beginnings of PMUs' names that are no typing error where the PMU is absent.
const KNOWN_PMUS: [&str; 11] = [
    "cpu", "msr", "power", "uncore_", "cstate_", "amd_", "arm", "apple_", "imc", "cha", "upi",
];

/// The bits of an x86 event-select register that the kernel sets itself: USR, OS, INT and EN.
const SELECT_USER: u64 = 1 << 16;
const SELECT_KERNEL: u64 = 1 << 17;
const SELECT_CONTROL: u64 = SELECT_USER | SELECT_KERNEL | 1 << 20 | 1 << 22;

/// The name that a PMU's instances share: `uncore_imc` for `uncore_imc_3`. Arm's system PMUs are
/// numbered by address, in hexadecimal.
pub(super) fn stem(pmu: &str) -> &str {
    let is_number = |digits: &str| {
        digits.parse::<u32>().is_ok() || digits.len() > 3 && terms::hexadecimal(digits).is_some()
    };
    pmu.rsplit_once('_')
        .filter(|(_, digits)| is_number(digits))
        .map_or(pmu, |(stem, _)| stem)
}

impl Registry {
    pub(super) fn is_core_pmu(&self, name: &str) -> bool {
        name == "cpu" || self.machine.core_pmus().any(|pmu| pmu.name == name)
    }

    /// `cpu` is every core PMU; `imc` and `uncore_imc` are all of `uncore_imc_N`.
    pub(super) fn pmus_named(&self, name: &str) -> Vec<&Pmu> {
        if name == "cpu" {
            return self.machine.core_pmus().collect();
        }
        // A description has one PMU for all instances.
        let name = if self.is_described() && self.machine.pmu(name).is_none() {
            stem(name)
        } else {
            name
        };
        let is_meant = |full: &str| full == name || full.strip_prefix("uncore_") == Some(name);
        let pmus = self.machine.pmus.iter();
        match self.machine.pmu(name) {
            Some(pmu) => vec![pmu],
            None => pmus
                .filter(|pmu| is_meant(&pmu.name) || is_meant(stem(&pmu.name)))
                .collect(),
        }
    }

    pub(super) fn no_such_pmu(&self, name: &str) -> Problem {
        if name == "cpu" {
            return Problem::no_core_pmu(&self.machine);
        }
        let full_name = match stem(name) {
            short @ ("imc" | "cha" | "upi") => format!("uncore_{short}"),
            full => full.to_owned(),
        };
        Problem::NoSuchPmu {
            pmu: name.to_owned(),
            remedy: remedy::for_absent_pmu(&self.machine, &full_name),
        }
    }

    pub(super) fn plain_event(&self, name: &str, scope: &Scope) -> Result<Event, Refusal> {
        if let Some(generic) = generic::find(name) {
            return self.generic_event(generic, scope);
        }
        if let Some(code) = terms::raw_code(name) {
            return Ok(self.raw_event(code, scope));
        }
        let everywhere: Vec<_> = self.machine.pmus.iter().collect();
        let (name, listings) = self
            .find(name, &everywhere, true, scope)?
            .ok_or(Refusal::Unknown)?;
        self.listed_event(&name, listings, &[], scope)
    }

    /// `pmu/terms/`, or `event/terms/` as vendors' formulas write it.
    pub(super) fn pmu_event(&self, pmu: &str, text: &str, scope: &Scope) -> Result<Event, Refusal> {
        let mut terms: Vec<_> = terms::split(text).collect();
        // `cpu=cpu_atom` keeps an event to one core type, as such a scope does for its whole formula.
        terms.retain(|term| !(term.name == "cpu" && scope.must_stay_on_pmu));
        let as_written = format!("{pmu}/{text}/");
        let pmus = self.pmus_named(pmu);
        let is_field = |term: &Term<'_>| pmus.iter().any(|pmu| terms::is_field(pmu, term.name));
        let named = terms
            .iter()
            .position(|term| term.value.is_none() && !is_field(term));
        let name = named.map(|index| terms[index].name);
        let rest: Vec<_> = terms
            .iter()
            .filter(|term| Some(term.name) != name)
            .copied()
            .collect();
        let changes_nothing = rest.iter().all(|term| terms::is_ignored(term.name));

        if let Some(generic) = name.and_then(generic::find).filter(|_| changes_nothing) {
            let is_its_pmu = match generic.code {
                Code::Hardware(_) | Code::Cache(_) => self.is_core_pmu(pmu),
                Code::Software(_) | Code::Clock(_) => pmu == "software",
                Code::Energy => pmu == "power",
                Code::Account(_) => false,
            };
            if is_its_pmu {
                return self.generic_event(generic, scope);
            }
        }
        if pmus.is_empty() {
            let everywhere: Vec<_> = self.machine.pmus.iter().collect();
            if KNOWN_PMUS.iter().any(|known| pmu.starts_with(known)) && !pmu.contains('.') {
                return Ok(Event::missing(&as_written, self.no_such_pmu(pmu)));
            }
            return match self.find(pmu, &everywhere, true, scope)? {
                Some((name, listings)) if !terms.is_empty() => {
                    self.listed_event(&format!("{name}/{text}/"), listings, &terms, scope)
                }
                _ => Err(format!("there is no PMU or event named `{pmu}`").into()),
            };
        }
        if terms.is_empty() {
            return Err("name an event or give terms between the slashes"
                .to_owned()
                .into());
        }
        let Some(name) = name else {
            let listings = pmus.iter().map(|pmu| Listing::bare(pmu)).collect();
            return self.listed_event(&as_written, Ok(listings), &terms, scope);
        };
        if let Some(code) =
            terms::raw_code(name).filter(|_| self.is_core_pmu(pmu) && changes_nothing)
        {
            return Ok(self.raw_event(code, scope));
        }
        match self.find(name, &pmus, false, scope)? {
            Some((name, listings)) if changes_nothing && self.is_core_pmu(pmu) => {
                self.listed_event(&name, listings, &[], scope)
            }
            Some((_, listings)) => self.listed_event(&as_written, listings, &rest, scope),
            None => Err(format!("the {pmu} PMU has no event or term `{name}`").into()),
        }
    }

    fn listed_event(
        &self,
        key: &str,
        listings: Result<Vec<Listing<'_>>, Problem>,
        more: &[Term<'_>],
        scope: &Scope,
    ) -> Result<Event, Refusal> {
        let listings = match listings {
            Ok(listings) => listings,
            Err(problem) => return Ok(Event::missing(key, problem)),
        };
        let unit = match listings.first().and_then(|listing| listing.unit) {
            None | Some("") => EventUnit::Count,
            Some("Joules") => EventUnit::Joules,
            Some("ns") => EventUnit::Nanoseconds,
            Some(other) => EventUnit::Other(super::definitions::one_line(other)),
        };
        let encodings = listings.iter().map(|listing| listing.encode(more));
        Ok(Event {
            unit,
            ..self.scoped(key, encodings.collect::<Result<_, _>>()?, scope)
        })
    }

    fn generic_event(&self, generic: &Generic, scope: &Scope) -> Result<Event, Refusal> {
        let name = generic.name.as_str();
        let timed = |event| Event {
            unit: EventUnit::Nanoseconds,
            ..event
        };
        let (type_id, config) = match generic.code {
            Code::Hardware(config) => (Encoding::TYPE_HARDWARE, config),
            Code::Cache(config) => (Encoding::TYPE_CACHE, config),
            Code::Software(config) => return Ok(single(name, Encoding::software(config))),
            Code::Clock(config) => return Ok(timed(single(name, Encoding::software(config)))),
            Code::Energy => return self.energy_event(name, scope),
            Code::Account(account) => {
                let counting = Counting::Accounting(account);
                return Ok(Event {
                    key: name.into(),
                    unit: EventUnit::Nanoseconds,
                    counting,
                });
            }
        };
        let mut encodings = Vec::new();
        for pmu in self.machine.core_pmus() {
            encodings.push(Encoding {
                type_id,
                ..Encoding::generic(&self.machine, pmu, config)
            });
        }
        if encodings.is_empty() {
            encodings.push(Encoding::new("cpu", PmuKind::Core, type_id, config));
        }
        let encodings: Vec<_> = encodings
            .into_iter()
            .filter_map(|linux| self.overridden(name, linux))
            .collect();
        if encodings.is_empty() {
            let problem = Problem::Erratum;
            return Ok(Event::missing(name, problem));
        }
        Ok(self.scoped(name, encodings, scope))
    }

    /// A generic event as the CPU's file would have it counted, or as Linux does where the file is
    /// silent or the core lacks the file's choice. None if the file withdraws it.
    fn overridden(&self, name: &str, linux: Encoding) -> Option<Encoding> {
        // Only Arm's files have overrides, and reading the others would slow a short `stat`.
        let is_arm = matches!(self.machine.cpu_id, Some(CpuId::Arm { .. }));
        let Some(pmu) = self.machine.pmu(&linux.pmu).filter(|_| is_arm) else {
            return Some(linux);
        };
        let overrides = self.family().overrides.find(name);
        match overrides.iter().find(|entry| entry.pmu == pmu.name) {
            None => Some(linux),
            Some(entry) if entry.formula.is_empty() => None,
            Some(entry) => self.built_in_encoding(&entry.formula, pmu).or(Some(linux)),
        }
    }

    fn energy_event(&self, name: &str, scope: &Scope) -> Result<Event, Refusal> {
        let sources = [("power", name), ("power_core", name.trim_end_matches('s'))];
        for (pmu, alias) in sources {
            if let Some((_, listings)) = in_sysfs(alias, &self.pmus_named(pmu))? {
                return self.listed_event(name, listings, &[], scope);
            }
        }
        let counting = if self
            .machine
            .energy_zones
            .iter()
            .any(|zone| zone.event == name)
        {
            Counting::Powercap(name.to_owned())
        } else if self.machine.pmu("power").is_none() && self.machine.energy_zones.is_empty() {
            let remedy = remedy::for_absent_pmu(&self.machine, "power");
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

    /// On x86 the code may be a whole event-select value, whose USR and OS bits choose the mode.
    fn raw_event(&self, code: u64, scope: &Scope) -> Event {
        let is_x86 = matches!(self.machine.cpu_id, Some(CpuId::X86 { .. }));
        let control = if is_x86 { code & SELECT_CONTROL } else { 0 };
        let mode = match control & (SELECT_USER | SELECT_KERNEL) {
            SELECT_USER => Mode::User,
            SELECT_KERNEL => Mode::Kernel,
            _ => Mode::Both,
        };
        let config = code & !control;
        let encodings = self.on_cores(|pmu, type_id| Encoding {
            mode,
            ..Encoding::new(pmu, PmuKind::Core, type_id, config)
        });
        let shown = if mode == Mode::Both { config } else { code };
        self.scoped(&format!("r{shown:04x}"), encodings, scope)
    }

    /// With no core PMU the kernel still gets to answer, as the trial's errno tells more.
    fn on_cores(&self, encode: impl Fn(&str, u32) -> Encoding) -> Vec<Encoding> {
        let encodings: Vec<_> = self
            .machine
            .core_pmus()
            .map(|pmu| encode(&pmu.name, pmu.type_id))
            .collect();
        if encodings.is_empty() {
            vec![encode("cpu", Encoding::TYPE_RAW)]
        } else {
            encodings
        }
    }

    /// Keeps a core event to the scope's core type, under a key that says so.
    fn scoped(&self, key: &str, mut encodings: Vec<Encoding>, scope: &Scope) -> Event {
        let is_core = encodings
            .iter()
            .all(|encoding| encoding.kind == PmuKind::Core);
        let Some(pmu) = scope.pmu.as_ref().filter(|_| is_core) else {
            let counting = Counting::Perf {
                encodings,
                names_its_pmu: false,
            };
            return Event {
                key: key.into(),
                unit: EventUnit::Count,
                counting,
            };
        };
        encodings.retain(|encoding| encoding.pmu == *pmu);
        let key = match (scope.must_stay_on_pmu, key.starts_with(&format!("{pmu}/"))) {
            (true, _) => format!("{key}@{pmu}"),
            (false, true) => key.to_owned(),
            (false, false) => format!(
                "{pmu}/{}/",
                key.trim_start_matches("cpu/").trim_end_matches('/')
            ),
        };
        if encodings.is_empty() {
            return Event::missing(
                &key,
                Problem::NotInTableOfPmu {
                    pmu: pmu.to_string(),
                },
            );
        }
        let counting = Counting::Perf {
            encodings,
            names_its_pmu: !scope.must_stay_on_pmu,
        };
        Event {
            key: key.into(),
            unit: EventUnit::Count,
            counting,
        }
    }
}
