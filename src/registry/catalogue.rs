//! Every name that can be listed, searched and completed.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{
    Kind, Registry,
    definitions::{self, Definition},
    generic, listing,
    lookup::VENDOR_PREFIX,
    pmus,
    table::{Table, fold},
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry {
    pub name: String,
    pub kind: Kind,
    pub topic: Arc<str>,
    pub description: String,
    /// Other names for it.
    pub aliases: &'static [&'static str],
    folded_name: String,
    /// All of the above, folded, for searching.
    folded_text: String,
}

impl Entry {
    pub const TRACEPOINTS: &str = "tracepoints";
}

#[derive(Debug, Default)]
pub(super) struct Catalogue {
    /// Topic by topic.
    entries: Vec<Entry>,
    /// Indexes of entries, in the order of their folded names.
    by_name: Vec<usize>,
}

/// Collects entries. A name's first meaning hides its later ones, as in a lookup.
#[derive(Default)]
struct Collector {
    entries: Vec<Entry>,
    names: FxHashSet<String>,
}

impl Collector {
    fn add(&mut self, name: &str, kind: Kind, topic: &Arc<str>, description: &str) {
        self.add_with_aliases(name, kind, topic, description, &[]);
    }

    fn add_with_aliases(
        &mut self,
        name: &str,
        kind: Kind,
        topic: &Arc<str>,
        description: &str,
        aliases: &'static [&'static str],
    ) {
        if !self.names.insert(name.to_ascii_lowercase()) {
            return;
        }
        self.names
            .extend(aliases.iter().map(|alias| (*alias).to_owned()));
        self.entries.push(Entry {
            name: name.to_owned(),
            kind,
            topic: topic.clone(),
            description: description.to_owned(),
            aliases,
            folded_name: fold(name),
            folded_text: fold(&format!(
                "{name} {} {topic} {description}",
                aliases.join(" ")
            )),
        });
    }

    fn add_definition(&mut self, definition: &Definition) {
        let topic = definition.topic.as_deref().unwrap_or("yours");
        let description = match &definition.body {
            definitions::Body::Formula(text) if definition.description.is_empty() => {
                &definitions::one_line(text)
            }
            _ => &definition.description,
        };
        self.add(
            &definition.name,
            definition.kind,
            &topic.into(),
            description,
        );
    }

    fn add_events(&mut self, table: &Table) {
        for event in table.events.iter() {
            self.add(
                &event.name.to_ascii_lowercase(),
                Kind::Event,
                &event.topic,
                &event.description,
            );
        }
    }
}

impl Catalogue {
    fn new(registry: &Registry) -> Self {
        let mut all = Collector::default();
        let mut users: Vec<_> = registry.definitions.values().collect();
        users.sort_by_key(|definition| &definition.name);
        let (metrics, counts): (Vec<_>, Vec<_>) = definitions::built_in()
            .definitions
            .iter()
            .partition(|one| one.kind == Kind::Metric);
        users
            .into_iter()
            .chain(metrics)
            .for_each(|one| all.add_definition(one));
        for event in generic::ALL.iter() {
            let topic = event.topic().into();
            all.add_with_aliases(
                &event.name,
                Kind::Event,
                &topic,
                &event.description,
                event.aliases,
            );
        }
        counts.into_iter().for_each(|one| all.add_definition(one));
        all.add_events(registry.family());
        for pmu in &registry.machine.pmus {
            let stem = pmus::stem(&pmu.name);
            let topic = format!("{stem} PMU").into();
            for (alias, described) in &pmu.aliases {
                if pmu.name == "power" && generic::find(alias).is_some() {
                    continue;
                }
                let listed = registry.vendor().events.find(alias);
                let description = listed.first().map(|event| event.description.as_str());
                let description = description
                    .or(listing::well_known(alias))
                    .unwrap_or(&described.terms);
                all.add(
                    &listing::alias_name(pmu, alias),
                    Kind::Event,
                    &topic,
                    description,
                );
            }
        }
        all.add_events(registry.vendor());
        let hiding = all.names.clone();
        for metric in registry.vendor().metrics.iter() {
            let is_hidden = hiding.contains(&metric.name.to_ascii_lowercase());
            let prefix = if is_hidden { VENDOR_PREFIX } else { "" };
            all.add(
                &format!("{prefix}{}", metric.name),
                Kind::Metric,
                &metric.topic,
                &metric.description,
            );
        }
        let mut recorded: Vec<_> = registry.recorded.keys().collect();
        recorded.sort();
        for name in recorded {
            all.add(name, Kind::Event, &"recorded".into(), "");
        }
        let topic = Entry::TRACEPOINTS.into();
        let tracepoints = registry
            .tracepoints
            .as_ref()
            .and_then(|list| list.names().ok());
        for name in tracepoints.unwrap_or_default() {
            all.add(&name, Kind::Event, &topic, "");
        }
        Self::of(all.entries)
    }

    fn of(mut entries: Vec<Entry>) -> Self {
        let mut first_seen = rustc_hash::FxHashMap::default();
        for (index, entry) in entries.iter().enumerate() {
            first_seen.entry(entry.topic.clone()).or_insert(index);
        }
        entries.sort_by_cached_key(|entry| first_seen[&entry.topic]);
        let mut by_name: Vec<_> = (0..entries.len()).collect();
        by_name.sort_by_key(|index| &entries[*index].folded_name);
        Self { entries, by_name }
    }

    pub fn starting_with(&self, prefix: &str) -> impl Iterator<Item = &Entry> {
        let prefix = fold(prefix);
        let first = self
            .by_name
            .partition_point(|index| self.entries[*index].folded_name < prefix);
        let rest = self.by_name[first..]
            .iter()
            .map(|index| &self.entries[*index]);
        rest.take_while(move |entry| entry.folded_name.starts_with(&prefix))
    }
}

impl Registry {
    pub(super) fn catalogue(&self) -> &Catalogue {
        self.catalogue
            .get_or_init(|| Arc::new(Catalogue::new(self)))
    }

    /// Every name, topic by topic. The first call loads the vendor's tables and the tracepoints.
    pub fn entries(&self) -> &[Entry] {
        &self.catalogue().entries
    }

    /// Names that start with `prefix`, the exact one and the built-in ones first; then those
    /// that hold it.
    pub fn complete(&self, prefix: &str, most: usize) -> Vec<&Entry> {
        let folded = fold(prefix);
        let mut found: Vec<_> = self.catalogue().starting_with(prefix).collect();
        found.sort_by_key(|entry| (entry.folded_name != folded, std::ptr::from_ref(*entry)));
        // `instructions` goes before `instructions-per-cycle`, which is still a few keys away then.
        let stem = |entry: &&Entry| found[0].folded_name.starts_with(&entry.folded_name);
        if let Some(at) = found.iter().rposition(stem) {
            found[..=at].rotate_right(1);
        }
        let holds = |entry: &&Entry| {
            !entry.folded_name.starts_with(&folded)
                && (entry.folded_name.contains(&folded) || entry.aliases.contains(&prefix))
        };
        found.truncate(most);
        let room = most - found.len();
        found.extend(self.entries().iter().filter(holds).take(room));
        found
    }

    /// Entries with every word in their name, topic or description: matching names first.
    pub fn search(&self, words: &str) -> Vec<&Entry> {
        let words = fold(words.trim());
        let each: Vec<_> = words.split_whitespace().collect();
        let holds_all = |text: &str| each.iter().all(|word| text.contains(word));
        let mut found: Vec<_> = self
            .entries()
            .iter()
            .filter(|entry| holds_all(&entry.folded_text))
            .collect();
        found.sort_by_cached_key(|entry| {
            let is_exact = entry.folded_name == words || entry.aliases.contains(&words.as_str());
            (!is_exact, !holds_all(&entry.folded_name))
        });
        found
    }
}

/// Up to three of `names` that `typo` may be a slip for, the likeliest first.
pub(crate) fn closest<'a>(typo: &str, names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    // Separators are confused more often than mistyped, so they count as one.
    let squash = |name: &str| fold(name).replace('-', "_");
    let typo = squash(typo);
    let allowed = (typo.len() / 4).clamp(1, 3);
    let letters = |name: &str| name.bytes().fold(0u64, |set, byte| set | 1 << (byte % 64));
    let typed = letters(&typo);
    let mut scored: Vec<_> = names
        .filter(|name| typo.len() <= 128 && name.len().abs_diff(typo.len()) <= allowed)
        .filter_map(|name| {
            let squashed = squash(name);
            // Each edit changes the set of letters by two at most, which rules out most names cheaply.
            let may_be_close = (letters(&squashed) ^ typed).count_ones() as usize <= 2 * allowed;
            may_be_close.then(|| (strsim::osa_distance(&typo, &squashed), name))
        })
        .filter(|(distance, _)| *distance <= allowed)
        .collect();
    scored.sort_by_key(|(distance, _)| *distance);
    scored.dedup();
    let best = scored.first().map(|(distance, _)| *distance);
    let likeliest = scored
        .into_iter()
        .take_while(|(distance, _)| Some(*distance) == best);
    likeliest.take(3).map(|(_, name)| name).collect()
}
