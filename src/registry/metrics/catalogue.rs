//! Every name that can be listed, searched and completed.

use std::{cmp::Reverse, sync::Arc};

use memchr::memmem;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    built_in::built_in,
    definition::{Body, Definition},
    unit::Kind,
};
use crate::{
    registry::{
        events::{
            generic, pmu_event::alias_name, pmus, registry::EventRegistry, table::EventTable,
            tables::CpuTables, well_known,
        },
        similar::fold,
    },
    text::one_line,
};

/// Reaches a vendor's metric whose name something earlier in the order of look-up has taken.
pub(super) const VENDOR_PREFIX: &str = "vendor.";

/// One name, as `pmtop list` and the Events tab show it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CatalogueEntry {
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

impl CatalogueEntry {
    /// The topic of the kernel's tracepoints.
    pub const TRACEPOINTS: &str = "tracepoints";
}

/// All entries of a registry, with an index by name.
#[derive(Debug)]
pub(crate) struct Catalogue {
    /// The entries, topic by topic.
    entries: Vec<CatalogueEntry>,
    /// Indexes of entries, in the order of their folded names.
    by_name: Vec<usize>,
}

/// Gathers entries in the order of look-up, in which a name's first meaning hides its later ones.
#[derive(Default)]
struct CatalogueBuilder {
    entries: Vec<CatalogueEntry>,
    /// The names that are taken, in lower case.
    taken: FxHashSet<String>,
}

impl Catalogue {
    pub fn new(events: &EventRegistry, users: &FxHashMap<String, Definition>) -> Self {
        let mut all = CatalogueBuilder::default();
        let mut users: Vec<_> = users.values().collect();
        users.sort_by_key(|definition| &definition.name);
        let (metrics, counts): (Vec<_>, Vec<_>) = built_in()
            .definitions
            .iter()
            .partition(|definition| definition.kind == Kind::Metric);
        all.add_definitions(&users);
        all.add_definitions(&metrics);
        all.add_generic_events();
        all.add_definitions(&counts);
        all.add_table_events(events.tables.family());
        all.add_sysfs_events(&events.tables);
        all.add_table_events(events.tables.vendor());
        all.add_vendor_metrics(events.tables.vendor());
        let mut recorded: Vec<_> = events.recorded.keys().cloned().collect();
        recorded.sort();
        all.add_undescribed_events(&recorded, "recorded");
        if let Some(tracepoints) = &events.tracepoints {
            all.add_undescribed_events(
                &tracepoints.names().unwrap_or_default(),
                CatalogueEntry::TRACEPOINTS,
            );
        }
        all.finish()
    }

    pub fn entries(&self) -> &[CatalogueEntry] {
        &self.entries
    }

    /// The entries whose names start with `prefix`, in alphabetical order.
    pub fn starting_with(&self, prefix: &str) -> impl Iterator<Item = &CatalogueEntry> {
        let prefix = fold(prefix);
        let first = self
            .by_name
            .partition_point(|index| self.entries[*index].folded_name < prefix);
        let rest = self.by_name[first..]
            .iter()
            .map(|index| &self.entries[*index]);
        rest.take_while(move |entry| entry.folded_name.starts_with(&prefix))
    }

    /// Names that start with `prefix`, the exact one and the built-in ones first; then those that
    /// hold it.
    pub fn complete(&self, prefix: &str, limit: usize) -> Vec<&CatalogueEntry> {
        let folded = fold(prefix);
        let mut found: Vec<_> = self.starting_with(prefix).collect();
        // An entry's address gives its place in `entries`.
        found.sort_by_key(|entry| (entry.folded_name != folded, std::ptr::from_ref(*entry)));
        // `instructions` goes before `instructions-per-cycle`, which is still a few keys away then.
        let stem = found
            .iter()
            .rposition(|entry| found[0].folded_name.starts_with(&entry.folded_name));
        if let Some(index) = stem {
            found[..=index].rotate_right(1);
        }
        found.truncate(limit);
        // `str::contains` is several times slower on names this short.
        let finder = memmem::Finder::new(&folded);
        let holding =
            self.entries
                .iter()
                .filter(|entry| match finder.find(entry.folded_name.as_bytes()) {
                    Some(start) => start > 0,
                    None => entry.aliases.contains(&prefix),
                });
        found.extend(holding.take(limit - found.len()));
        found
    }

    /// Entries with every word in their name, topic or description: whole words before parts of
    /// words, and matching names first.
    pub fn search(&self, query: &str) -> Vec<&CatalogueEntry> {
        let query = fold(query.trim());
        let words: Vec<_> = query.split_whitespace().collect();
        let mut found: Vec<_> = self.entries.iter().collect();
        found.retain(|entry| has_all(&entry.folded_text, &words));
        found.sort_by_cached_key(|entry| {
            let is_exact = entry.folded_name == query || entry.aliases.contains(&query.as_str());
            let (name, text) = (&entry.folded_name, &entry.folded_text);
            let is_better = [
                is_exact,
                has_all_whole(name, &words),
                has_all_whole(text, &words),
                has_all(name, &words),
            ];
            Reverse(is_better)
        });
        found
    }
}

fn has_all(text: &str, words: &[&str]) -> bool {
    words.iter().all(|word| text.contains(word))
}

/// Whether each word stands in the text with no letter or digit next to it.
fn has_all_whole(text: &str, words: &[&str]) -> bool {
    words.iter().all(|word| {
        text.match_indices(word).any(|(start, _)| {
            !text[..start].ends_with(char::is_alphanumeric)
                && !text[start + word.len()..].starts_with(char::is_alphanumeric)
        })
    })
}

impl CatalogueBuilder {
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
        if !self.taken.insert(name.to_ascii_lowercase()) {
            return;
        }
        self.taken
            .extend(aliases.iter().map(|alias| (*alias).to_owned()));
        let text = format!("{name} {} {topic} {description}", aliases.join(" "));
        self.entries.push(CatalogueEntry {
            name: name.to_owned(),
            kind,
            topic: topic.clone(),
            description: description.to_owned(),
            aliases,
            folded_name: fold(name),
            folded_text: fold(&text),
        });
    }

    fn add_definitions(&mut self, definitions: &[&Definition]) {
        for definition in definitions {
            let topic = definition.topic.as_deref().unwrap_or("yours").into();
            let description = match &definition.body {
                Body::Formula(text) if definition.description.is_empty() => &one_line(text),
                _ => &definition.description,
            };
            self.add(&definition.name, definition.kind, &topic, description);
        }
    }

    fn add_generic_events(&mut self) {
        for event in generic::ALL.iter() {
            let topic = event.topic().into();
            self.add_with_aliases(
                &event.name,
                Kind::Event,
                &topic,
                &event.description,
                event.aliases,
            );
        }
    }

    fn add_table_events(&mut self, table: &EventTable) {
        for event in table.events.iter() {
            let name = event.name.to_ascii_lowercase();
            self.add(&name, Kind::Event, &event.topic, &event.description);
        }
    }

    fn add_sysfs_events(&mut self, tables: &CpuTables) {
        for pmu in &tables.machine.pmus {
            let topic = format!("{} PMU", pmus::stem(&pmu.name)).into();
            for (name, alias) in &pmu.aliases {
                if pmu.name == "power" && generic::find(name).is_some() {
                    continue;
                }
                let description = match tables.vendor().events.find(name).first() {
                    Some(&event) => &event.description,
                    None => well_known::description(name).unwrap_or(&alias.terms),
                };
                self.add(&alias_name(pmu, name), Kind::Event, &topic, description);
            }
        }
    }

    fn add_vendor_metrics(&mut self, table: &EventTable) {
        // A metric that several core types define must not count as hidden by itself.
        let taken_by_others = self.taken.clone();
        for metric in table.metrics.iter() {
            let is_hidden = taken_by_others.contains(&metric.name.to_ascii_lowercase());
            let prefix = if is_hidden { VENDOR_PREFIX } else { "" };
            let name = format!("{prefix}{}", metric.name);
            self.add(&name, Kind::Metric, &metric.topic, &metric.description);
        }
    }

    fn add_undescribed_events(&mut self, names: &[String], topic: &str) {
        let topic = topic.into();
        for name in names {
            self.add(name, Kind::Event, &topic, "");
        }
    }

    /// Groups the entries by topic, in the order in which the topics first came.
    fn finish(self) -> Catalogue {
        let mut entries = self.entries;
        let mut first_seen = FxHashMap::default();
        for (index, entry) in entries.iter().enumerate() {
            first_seen.entry(entry.topic.clone()).or_insert(index);
        }
        entries.sort_by_cached_key(|entry| first_seen[&entry.topic]);
        let mut by_name: Vec<_> = (0..entries.len()).collect();
        by_name.sort_by_key(|index| &entries[*index].folded_name);
        Catalogue { entries, by_name }
    }
}
