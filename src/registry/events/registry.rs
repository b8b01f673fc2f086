//! Resolves the name of an event, in any syntax.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{
    breakpoint,
    encoder::EventEncoder,
    encoding::{Encoding, Mode, Probe, VirtualSide},
    error::NameError,
    event::{Counting, Event, EventUnit},
    list,
    modifiers::Modifiers,
    pmus,
    spellings::ForeignName,
    syntax::{EventSyntax, with_letters, with_mode},
    tables::CpuTables,
    tracepoints::Tracepoints,
    uprobe::{self, Builds},
    well_known,
};
use crate::{
    machine::{Machine, PmuKind},
    problem::Problem,
};

/// Everything that gives events their names on one machine.
#[derive(Clone)]
pub(crate) struct EventRegistry {
    pub tables: CpuTables,
    /// Events that were resolved elsewhere, such as in a recording, by name.
    pub recorded: FxHashMap<String, Arc<Event>>,
    /// None unless the machine is the running one.
    pub tracepoints: Option<Arc<dyn Tracepoints>>,
    pub builds: Builds,
}

impl EventRegistry {
    pub fn new(machine: Arc<Machine>) -> Self {
        Self {
            tables: CpuTables::new(machine),
            recorded: FxHashMap::default(),
            tracepoints: None,
            builds: Builds::default(),
        }
    }

    /// The recorded event that a name stands for under these modifiers.
    pub fn find_recorded(&self, name: &str, modifiers: &Modifiers) -> Option<&Arc<Event>> {
        if modifiers.pmu.is_some() || modifiers.side.is_some() {
            return None;
        }
        self.recorded.get(&with_mode(name, modifiers.mode))
    }

    /// The event of a name. One that is known, but that this machine lacks, is `Counting::Missing`.
    pub fn resolve(
        &self,
        syntax: EventSyntax<'_>,
        modifiers: &Modifiers,
    ) -> Result<Event, NameError> {
        let encoder = EventEncoder::new(&self.tables, modifiers);
        let event = match syntax {
            EventSyntax::Plain(name) => encoder.plain(name)?,
            EventSyntax::Terms { pmu, terms } => encoder.with_terms(pmu, terms)?,
            EventSyntax::Tracepoint { system, name } => self.tracepoint(system, name)?,
            EventSyntax::Breakpoint(place) => {
                Event::perf(&format!("mem:{place}"), vec![breakpoint::encode(place)?])
            }
            EventSyntax::Uprobe { binary, function } => self.uprobe(binary, function)?,
        };
        in_mode(on_side(event, modifiers.side), modifiers.mode)
    }

    /// The event of a name in the spelling of libpfm4, PAPI or LIKWID, if it is one.
    pub fn resolve_foreign(&self, syntax: EventSyntax<'_>, modifiers: &Modifiers) -> Option<Event> {
        let text = match syntax {
            EventSyntax::Plain(name) => name.to_owned(),
            EventSyntax::Tracepoint { system, name } => format!("{system}:{name}"),
            _ => return None,
        };
        let name = ForeignName::parse(&text, self.tables.machine.is_hybrid())?;
        let event = EventEncoder::new(&self.tables, modifiers).foreign(&name)?;
        // In `EVENT:u:k` the last letter has been read as perf's modifier.
        let mode = match (name.mode, modifiers.mode) {
            (None, mode) | (Some(mode), Mode::Both) => mode,
            (Some(first), last) if first == last => first,
            (Some(_), _) => Mode::Both,
        };
        in_mode(on_side(event, modifiers.side), mode).ok()
    }

    /// The tracepoints that a pattern matches, among the kernel's or else the recorded names.
    pub fn matching(&self, pattern: &str) -> Result<Vec<String>, Problem> {
        let mut names = match &self.tracepoints {
            Some(tracepoints) => tracepoints.names()?,
            None => self.recorded.keys().cloned().collect(),
        };
        names.sort();
        Ok(list::matching(pattern, &names))
    }

    fn uprobe(&self, binary: &str, function: &str) -> Result<Event, NameError> {
        let key = format!("uprobe:{binary}:{function}");
        let (path, offset) = uprobe::locate(self.builds.own(binary), function)?;
        let Some(pmu) = self.tables.machine.pmu("uprobe") else {
            return Ok(Event::missing(&key, Problem::NoUprobes));
        };
        let encoding = Encoding {
            config2: offset,
            probe: Some(Probe::uprobe(path)),
            ..Encoding::new(&pmu.name, PmuKind::Software, pmu.type_id, 0)
        };
        Ok(Event::perf(&key, vec![encoding]))
    }

    fn tracepoint(&self, system: &str, name: &str) -> Result<Event, NameError> {
        let key = format!("{system}:{name}");
        // The two words become a path in tracefs.
        let id = if !is_word(system, b"_-") || !is_word(name, b"_") {
            Ok(None)
        } else if let Some(tracepoints) = &self.tracepoints {
            tracepoints.id(system, name)
        } else {
            Err(Problem::NoRunningKernel)
        };
        match id {
            Ok(Some(id)) => {
                let encoding = Encoding::new(
                    "tracepoint",
                    PmuKind::Software,
                    Encoding::TYPE_TRACEPOINT,
                    id,
                );
                Ok(Event::perf(&key, vec![encoding]))
            }
            // Unless the kernel has the name, its hyphen may as well be a subtraction.
            _ if name.is_empty() || system.contains('-') => Err(NameError::Unknown),
            Ok(None) => Err(NameError::NoSuchTracepoint),
            Err(problem) => Ok(Event::missing(&key, problem)),
        }
    }

    /// What an event that is not generic counts, in a line. `name` has no PMU and no modifiers.
    pub fn description(&self, name: &str, event: &Event) -> String {
        let pmu = event
            .encodings()
            .first()
            .map(|encoding| encoding.pmu.as_str());
        match pmu {
            Some("tracepoint") => return "Hits of a kernel tracepoint".to_owned(),
            Some("breakpoint") => return "Accesses to an address".to_owned(),
            Some("uprobe") => return "Calls of a function".to_owned(),
            _ => {}
        }
        let mut entries = self.tables.family().events.find(name);
        if let Some(vendor) = self.tables.vendor_if_read() {
            entries.extend(vendor.table.events.find(name));
        }
        if let Some(entry) = entries.first() {
            entry.description.clone()
        } else if let Some(description) = well_known::description(name) {
            description.to_owned()
        } else if let Some(pmu) = pmu {
            format!("An event of the {} PMU", pmus::stem(pmu))
        } else {
            String::new()
        }
    }
}

/// Whether a text is letters, digits and the given punctuation, and is not empty.
fn is_word(text: &str, punctuation: &[u8]) -> bool {
    let mut bytes = text.bytes();
    !text.is_empty()
        && bytes.all(|byte| byte.is_ascii_alphanumeric() || punctuation.contains(&byte))
}

/// A core event restricted to guests or to the host. No other kind of event tells the two apart.
fn on_side(mut event: Event, side: Option<VirtualSide>) -> Event {
    if let (Some(side), Counting::Perf { encodings, .. }) = (side, &mut event.counting)
        && encodings.iter().all(|it| it.kind == PmuKind::Core)
    {
        encodings.iter_mut().for_each(|it| it.side = Some(side));
        let letter = if side == VirtualSide::Host { "H" } else { "G" };
        event.key = with_letters(&event.key, letter).into();
    }
    event
}

/// The event restricted to user or kernel mode, or missing if it cannot be.
fn in_mode(mut event: Event, mode: Mode) -> Result<Event, NameError> {
    if mode == Mode::Both {
        return Ok(event);
    }
    let is_clock = event.unit == EventUnit::Nanoseconds;
    let no_modes = Counting::Missing(Problem::EventHasNoModes {
        event: event.key.to_string(),
        is_clock,
    });
    let encodings = event.encodings();
    let is_uprobe = encodings
        .iter()
        .any(|encoding| matches!(encoding.probe, Some(Probe::Uprobe { .. })));
    match &mut event.counting {
        Counting::Missing(_) => {}
        Counting::Powercap(_) | Counting::Accounting(_) => event.counting = no_modes,
        // The kernel accepts `exclude_user` and `exclude_kernel` for clocks and uprobes, and then
        // ignores them.
        Counting::Perf { .. } if is_clock => event.counting = no_modes,
        Counting::Perf { .. } if is_uprobe && mode == Mode::Kernel => {
            event.counting = Counting::Missing(Problem::KernelModeUprobe);
        }
        Counting::Perf { encodings, .. } => {
            for encoding in encodings {
                if encoding.mode != Mode::Both && encoding.mode != mode {
                    return Err(NameError::ContradictoryMode);
                }
                encoding.mode = mode;
            }
        }
    }
    event.key = with_mode(&event.key, mode).into();
    Ok(event)
}
