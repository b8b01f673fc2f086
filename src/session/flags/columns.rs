//! The flags that choose columns.

use crate::{
    formula,
    formula::Diagnostic,
    problem::Problem,
    registry,
    registry::{Availability, ListedName, NameRegistry, Quantity},
    session::{Catalog, Failure, warn},
    text::printable,
};

/// The most tracepoints that one pattern may match. The entries of all system calls fit.
const MAX_MATCHES: usize = 512;

#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct ColumnOptions {
    /// Events and metrics to show, instead of the default view or on top of --view
    #[arg(short, long, alias = "event", value_name = "NAME,...")]
    pub events: Vec<String>,

    /// Define a metric and show it, as in 'mpki=1000 * cache-misses / instructions'
    #[arg(short, long, value_name = "NAME=FORMULA")]
    pub metric: Vec<String>,

    /// A named set of columns: triage, overview, cache, tlb, branch, topdown, flops, memory, contention,
    /// power, kernel, waits, or one of yours
    #[arg(long, value_name = "NAME")]
    pub view: Option<String>,
}

/// The columns that the flags ask for.
#[derive(Clone, Debug)]
pub(crate) struct ChosenColumns {
    /// Never empty, and no name twice.
    pub quantities: Vec<Quantity>,
    /// The view that they start with, unless `-e` replaced it.
    pub view: Option<String>,
    /// Why some of the view's columns, or of the vendors' tables, were left out.
    pub missing: Vec<Problem>,
    /// The names of `-e` in their order, with patterns expanded. One may occur twice.
    pub listed: Vec<ListedName>,
}

impl ColumnOptions {
    /// Whether the default view is shown.
    pub fn is_default(&self) -> bool {
        self.events.is_empty() && self.view.is_none()
    }

    /// The view's columns, then those of `-e`, then those of `-m`, which it also defines.
    pub fn resolve(
        &self,
        catalog: &mut Catalog,
        default_view: &str,
    ) -> Result<ChosenColumns, Failure> {
        let registry = &mut catalog.registry;
        let outcome = self.choose(registry, &*catalog.availability, default_view);
        // A broken table is likely to be why a name is unknown, so it is reported in either case.
        let warnings = registry.table_warnings().iter();
        match outcome {
            Ok(mut columns) => {
                columns
                    .missing
                    .extend(warnings.cloned().map(Problem::BadDefinition));
                Ok(columns)
            }
            Err(failure) => {
                warnings.for_each(warn);
                Err(failure)
            }
        }
    }

    fn choose(
        &self,
        registry: &mut NameRegistry,
        availability: &dyn Availability,
        default_view: &str,
    ) -> Result<ChosenColumns, Failure> {
        let groups = self.groups(registry)?;
        for listed in groups.iter().flatten() {
            if let Some(name) = registry::given_name(&listed.name)
                && formula::check_name(name).is_ok()
            {
                // A fault in the event is reported below.
                let _ = registry.define_event(name, &listed.name);
            }
        }
        let metrics = define_metrics(&self.metric, registry)?;
        let default_view = self.events.is_empty().then(|| default_view.to_owned());
        let view = self.view.clone().or(default_view);
        let selection = match &view {
            Some(name) => registry
                .select(name, availability)
                .ok_or_else(|| no_view(name, registry))?,
            None => registry::Selection::default(),
        };
        let mut quantities = selection.quantities;
        for group in &groups {
            quantities.extend(resolve_group(group, registry)?);
        }
        quantities.extend(metrics);
        if quantities.is_empty() {
            // A view of which nothing can be counted shows its columns, each saying why not.
            let view = registry
                .views()
                .iter()
                .filter(|known| Some(&known.name) == view.as_ref());
            let columns = view.flat_map(|view| &view.columns);
            quantities.extend(columns.filter_map(|column| registry.column(column).ok()));
        }
        if quantities.is_empty() {
            return Err(Failure::usage("-e needs a name; `pmtop list` shows them"));
        }
        let mut seen = std::collections::HashSet::new();
        quantities.retain(|quantity| seen.insert(quantity.name.clone()));
        Ok(ChosenColumns {
            quantities,
            view,
            missing: selection.missing,
            listed: groups.concat(),
        })
    }

    /// The groups of `-e`. Each match of a pattern is a group of its own, unless it is in braces.
    fn groups(&self, registry: &NameRegistry) -> Result<Vec<Vec<ListedName>>, Failure> {
        let mut groups = Vec::new();
        for list in &self.events {
            let split = registry::split_groups(list);
            for group in split.map_err(|why| Failure::usage(format!("-e: {why}")))? {
                let mut names = Vec::new();
                for listed in &group {
                    names.extend(expand(listed, registry)?);
                }
                match group.len() {
                    1 => groups.extend(names.into_iter().map(|name| vec![name])),
                    _ => groups.push(names),
                }
            }
        }
        Ok(groups)
    }
}

/// The tracepoints that a name matches if it is a pattern, and otherwise that name.
fn expand(listed: &ListedName, registry: &NameRegistry) -> Result<Vec<ListedName>, Failure> {
    let pattern = &listed.name;
    if !registry::is_pattern(pattern) {
        return Ok(vec![listed.clone()]);
    }
    let names = registry.matching(pattern);
    let names = names.map_err(|problem| Failure::usage(format!("{pattern}: {problem}")))?;
    match names.len() {
        0 => Err(Failure::usage(format!(
            "{pattern} matches no tracepoint; `pmtop list tracepoint` shows them"
        ))),
        1..=MAX_MATCHES => Ok(Vec::from_iter(names.into_iter().map(|name| ListedName {
            written: name.clone(),
            name,
        }))),
        count => Err(Failure::usage(format!(
            "{pattern} matches {count} tracepoints, and the limit is {MAX_MATCHES}; narrow it"
        ))),
    }
}

/// The columns of a group, whose events are then counted together where they fit.
fn resolve_group(group: &[ListedName], registry: &NameRegistry) -> Result<Vec<Quantity>, Failure> {
    let mut quantities = Vec::new();
    for ListedName { name, .. } in group {
        let quantity = registry.quantity(name);
        quantities.push(quantity.map_err(|why| bad_event(name, &why))?);
    }
    if quantities.len() > 1 {
        let mut events = Vec::new();
        for event in quantities.iter().flat_map(Quantity::events) {
            if !events.contains(&event) {
                events.push(event);
            }
        }
        for quantity in &mut quantities {
            quantity.grouped_with.clone_from(&events);
        }
    }
    Ok(quantities)
}

/// Defines each `NAME=FORMULA`. They may name each other in any order.
pub(crate) fn define_metrics(
    texts: &[String],
    registry: &mut NameRegistry,
) -> Result<Vec<Quantity>, Failure> {
    let mut parts: Vec<(Option<&str>, usize, &String)> = Vec::new();
    for text in texts {
        let (name, start) = formula::split_definition(text);
        if let Some(name) = name {
            let refusal = |why: String| Failure::usage(format!("-m: {}", printable(&why)));
            formula::check_name(name).map_err(|why| refusal(why.to_string()))?;
            if parts.iter().any(|(known, ..)| *known == Some(name)) {
                return Err(refusal(format!("{name} is defined twice")));
            }
            registry.declare(name, &text[start..]);
        }
        parts.push((name, start, text));
    }
    let check = |(name, start, text): (Option<&str>, usize, &String)| {
        let quantity = registry.formula(name, &text[start..]);
        quantity.map_err(|why| Failure::usage(why.shifted(start).render(text)))
    };
    parts.into_iter().map(check).collect()
}

fn bad_event(name: &str, why: &Diagnostic) -> Failure {
    let advice = if !why.is_unknown_name || !why.suggestions.is_empty() {
        ""
    } else if name.contains(['+', '*', '(', ' ']) {
        "; give a formula with -m NAME=FORMULA"
    } else if name.contains(['.', '_']) {
        "; a vendor's name needs `pmtop import` or --event-dir"
    } else {
        "; `pmtop list --all` shows the known names"
    };
    Failure::usage(format!("{why}{advice}"))
}

fn no_view(name: &str, registry: &NameRegistry) -> Failure {
    let names: Vec<_> = registry
        .views()
        .iter()
        .map(|view| view.name.as_str())
        .collect();
    let name = printable(name);
    Failure::usage(format!(
        "there is no view `{name}`; the views are {}",
        names.join(", ")
    ))
}
