//! Prometheus's text format: counters that only rise, and each metric's latest value.

use std::{
    collections::{BTreeMap, HashMap},
    fmt::Write,
    sync::Arc,
};

use crate::{
    machine::Machine,
    model::{By, Grouping, Identity, Row, RowKey, Table, is_rate},
    registry::{Quantity, Unit},
    source::Tick,
    text::printable,
    value::Value,
};

/// A cgroup in which nothing has run for this long is forgotten.
const FORGET_AFTER_SECONDS: f64 = 600.0;
/// The label of all the cgroups past the limit. Real paths start with a slash.
const OTHER: &str = "other";

pub(crate) struct Exporter {
    machine: Arc<Machine>,
    grouping: Grouping,
    families: Vec<Family>,
    rows: BTreeMap<RowKey, Series>,
    most_rows: usize,
    seconds: f64,
}

/// What one name exposes.
struct Family {
    name: String,
    quantity: Quantity,
    /// To the base unit.
    scale: f64,
    is_counter: bool,
    /// Energy and uncore counts are given per socket, whatever the rows are.
    per_socket: bool,
}

struct Series {
    labels: String,
    /// For each family, the count so far.
    sums: Vec<Option<f64>>,
    /// For each family, the ticks that its count lacks.
    gaps: Vec<Gaps>,
    seen_at: f64,
}

#[derive(Clone, Copy, Default)]
struct Gaps {
    seconds: f64,
    /// When the latest ended. Several rows can add to one series in a tick.
    until: f64,
}

impl Exporter {
    /// Fails if two quantities would get the same name.
    pub fn new(
        machine: Arc<Machine>,
        grouping: Grouping,
        quantities: Vec<Quantity>,
        most_rows: usize,
    ) -> Result<Self, String> {
        let mut families: Vec<Family> = Vec::new();
        for family in quantities.into_iter().map(Family::new) {
            let is_same = |known: &Family| {
                let (a, b) = (&known.quantity, &family.quantity);
                a.formula == b.formula && a.bundle() == b.bundle()
            };
            match families.iter().find(|known| known.name == family.name) {
                None => families.push(family),
                Some(known) if is_same(known) => {}
                Some(known) => {
                    let (a, b) = (&known.quantity.name, &family.quantity.name);
                    let message = format!(
                        "{a} and {b} would both be pmtop_{}; give one another name with -m NAME=FORMULA",
                        family.name
                    );
                    return Err(printable(&message).into_owned());
                }
            }
        }
        Ok(Self {
            machine,
            grouping,
            families,
            rows: BTreeMap::new(),
            most_rows,
            seconds: 0.0,
        })
    }

    /// Adds a tick, and gives the whole page.
    pub fn page(&mut self, tick: &Tick) -> String {
        self.seconds += tick.seconds;
        let rows = Table::roll_up(tick, &self.grouping, &self.machine);
        let sockets = Grouping {
            strict: self.grouping.strict,
            ..Grouping::by(By::Socket)
        };
        let sockets = Table::roll_up(tick, &sockets, &self.machine);
        let now = self.seconds;
        (self.rows).retain(|key, series| {
            key.by() != Some(By::Cgroup) || now - series.seen_at < FORGET_AFTER_SECONDS
        });
        self.add(&rows, false);
        self.add(&sockets, true);

        let mut page = String::new();
        let mut notes = BTreeMap::<_, usize>::new();
        let mut coverage = BTreeMap::<_, f32>::new();
        let latest = |table: &Table| -> HashMap<_, _> {
            let keys = self.rows.keys().filter(|key| table.has_rows_like(key));
            keys.map(|key| (key, table.counts_of(key))).collect()
        };
        let latest = [latest(&rows), latest(&sockets)];
        for (at, family) in self.families.iter().enumerate() {
            let table = if family.per_socket { &sockets } else { &rows };
            let column = table.column(&family.quantity);
            let mut samples = Vec::new();
            for (key, series) in &self.rows {
                let Some(row) = latest[usize::from(family.per_socket)].get(key) else {
                    continue;
                };
                let is_other = *key == RowKey::Cgroup(OTHER.into());
                if is_other && !family.is_counter {
                    continue;
                }
                let value = column.value(row);
                for note in value.remarks() {
                    *notes.entry((&family.name, note)).or_default() += 1;
                }
                if let Some(share) = value.coverage() {
                    let least = coverage.entry(&family.name).or_insert(share);
                    *least = least.min(share);
                }
                let number = match value.number() {
                    Some(_) if family.is_counter => series.sums[at],
                    number => number,
                };
                samples.extend(number.map(|it| (series.labels.clone(), it * family.scale)));
            }
            let kind = if family.is_counter {
                "counter"
            } else {
                "gauge"
            };
            expose(&mut page, &family.name, kind, &family.help(), samples);
            if !family.is_counter {
                let total = column.value(&table.total).number();
                let total = total.map(|it| (String::new(), it * family.scale));
                let name = format!("overall_{}", family.name);
                expose(&mut page, &name, kind, &family.help(), total);
            }
        }
        let notes = notes.into_iter().map(|((name, note), series)| {
            (
                format!("name=\"pmtop_{name}\",note=\"{note}\""),
                series as f64,
            )
        });
        let help = "Series whose latest value was inexact, or absent and so left out";
        expose(&mut page, "noted_series", "gauge", help, notes);
        let coverage = (coverage.into_iter())
            .map(|(name, share)| (format!("name=\"pmtop_{name}\""), f64::from(share)));
        let help = "The least share of the latest tick for which an estimate was counted";
        expose(&mut page, "coverage_ratio", "gauge", help, coverage);
        let help = "The time that a counter lacks, since its value was absent";
        expose(
            &mut page,
            "missed_seconds_total",
            "counter",
            help,
            self.gaps(),
        );
        let measured = [(String::new(), self.seconds)];
        let help = "The time over which the counters were read";
        expose(
            &mut page,
            "measured_seconds_total",
            "counter",
            help,
            measured,
        );
        page
    }

    /// Of the counters that have both a count and gaps in it.
    fn gaps(&self) -> impl Iterator<Item = (String, f64)> {
        self.rows.values().flat_map(|series| {
            let counters = self.families.iter().zip(&series.sums).zip(&series.gaps);
            counters
                .filter(|((_, sum), gaps)| sum.is_some() && gaps.seconds > 0.0)
                .map(|((family, _), gaps)| {
                    let labels = format!("{},counter=\"pmtop_{}\"", series.labels, family.name);
                    (labels, gaps.seconds)
                })
        })
    }

    fn add(&mut self, table: &Table, per_socket: bool) {
        let families = self.families.iter().enumerate();
        let counters: Vec<_> = families
            .filter(|(_, family)| family.is_counter && family.per_socket == per_socket)
            .map(|(at, family)| (at, table.column(&family.quantity)))
            .collect();
        let is_cgroup = |key: &RowKey| matches!(key, RowKey::Cgroup(path) if &**path != OTHER);
        let mut cgroups = self.rows.keys().filter(|key| is_cgroup(key)).count();
        for row in &table.rows {
            let is_new = is_cgroup(&row.key) && !self.rows.contains_key(&row.key);
            let (key, labels) = if is_new && cgroups >= self.most_rows {
                (RowKey::Cgroup(OTHER.into()), None)
            } else {
                cgroups += usize::from(is_new);
                (row.key.clone(), Some(row))
            };
            let series = self.rows.entry(key).or_insert_with(|| Series {
                labels: labels.map_or_else(|| cgroup_labels(OTHER, OTHER), self::labels),
                sums: vec![None; self.families.len()],
                gaps: vec![Gaps::default(); self.families.len()],
                seen_at: 0.0,
            });
            series.seen_at = self.seconds;
            for (at, column) in &counters {
                let gaps = &mut series.gaps[*at];
                match column.count(row) {
                    Value::Number(count, _) => {
                        *series.sums[*at].get_or_insert(0.0) += count.max(0.0);
                    }
                    Value::Absent(_) if gaps.until < self.seconds => {
                        (gaps.seconds, gaps.until) = (gaps.seconds + table.seconds, self.seconds);
                    }
                    Value::Absent(_) => {}
                }
            }
        }
    }
}

impl Table {
    fn has_rows_like(&self, key: &RowKey) -> bool {
        key.by().map_or(!self.by.is_topology(), |by| by == self.by)
    }
}

impl Family {
    fn new(quantity: Quantity) -> Self {
        let is_busy_time = quantity.name == "busy_seconds";
        let is_counter = is_rate(&quantity) || is_busy_time;
        // Every spelling of an event gives the same series, unless the user named it.
        let event = quantity.event().filter(|_| quantity.formula.is_none());
        let mut words = words(event.map_or(&quantity.name, |event| &event.key));
        let (unit, scale) = match (&quantity.unit, quantity.unit.as_str()) {
            (Unit::Nanoseconds, _) => ("seconds", 1e-9),
            (Unit::Joules, _) => ("joules", 1.0),
            (Unit::Ratio, _) => ("ratio", 1.0),
            (Unit::Percent, _) => ("ratio", 0.01),
            (_, "W") => ("watts", 1.0),
            (_, "B" | "Bytes") => ("bytes", 1.0),
            (_, "MiB") => ("bytes", 1_048_576.0),
            (_, "B/s") => ("bytes_per_second", 1.0),
            (_, "MB/s") => ("bytes_per_second", 1e6),
            _ => ("", 1.0),
        };
        words.retain(|word| word != unit && (word != "percent" || quantity.unit != Unit::Percent));
        words.extend((!unit.is_empty()).then(|| unit.to_owned()));
        // These endings are kept for counters, summaries and histograms.
        let is_reserved = |word: &String| ["total", "count", "sum", "bucket"].contains(&&**word);
        match (is_counter, words.last()) {
            (true, _) => words.push("total".to_owned()),
            (false, last) if last.is_none_or(is_reserved) => words.push("value".to_owned()),
            _ => {}
        }
        Self {
            name: words.join("_"),
            scale,
            is_counter,
            per_socket: quantity.inputs.iter().any(|it| it.event.is_per_package()),
            quantity,
        }
    }

    fn help(&self) -> String {
        let Quantity {
            name, description, ..
        } = &self.quantity;
        let name = match self.scale {
            1.0 => name.clone(),
            scale => format!("{name} times {scale}"),
        };
        match (description.is_empty(), &self.quantity.formula) {
            (false, _) => format!("{name}: {description}"),
            (true, Some(formula)) => format!("{name}: {formula}"),
            (true, None) => name,
        }
    }
}

fn words(name: &str) -> Vec<String> {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric());
    (words
        .filter(|word| !word.is_empty())
        .map(str::to_ascii_lowercase))
    .collect()
}

fn labels(row: &Row) -> String {
    match &row.identity {
        Identity::Cpu(cpu) => format!(
            "cpu=\"{}\",core=\"{}\",socket=\"{}\",node=\"{}\"",
            cpu.id, cpu.core, cpu.socket, cpu.node
        ),
        Identity::Core { socket, core } => format!("core=\"{core}\",socket=\"{socket}\""),
        Identity::Socket(socket) => format!("socket=\"{socket}\""),
        Identity::Node(node) => format!("node=\"{node}\""),
        Identity::Cgroup(path) => cgroup_labels(path, &row.identity.name()),
        other => cgroup_labels(&other.name(), &other.name()),
    }
}

fn cgroup_labels(path: &str, name: &str) -> String {
    let quoted = |text| escape(text).replace('"', "\\\"");
    format!("cgroup=\"{}\",name=\"{}\"", quoted(path), quoted(name))
}

fn escape(text: &str) -> String {
    printable(text).replace('\\', "\\\\")
}

fn expose(
    page: &mut String,
    name: &str,
    kind: &str,
    help: &str,
    samples: impl IntoIterator<Item = (String, f64)>,
) {
    for (at, (labels, number)) in samples.into_iter().enumerate() {
        if at == 0 {
            let _ = writeln!(page, "# HELP pmtop_{name} {}", escape(help));
            let _ = writeln!(page, "# TYPE pmtop_{name} {kind}");
        }
        let _ = match &*labels {
            "" => writeln!(page, "pmtop_{name} {number}"),
            _ => writeln!(page, "pmtop_{name}{{{labels}}} {number}"),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{model::script::*, value::Absence};

    fn exporter(by: By, names: &[&str], most_rows: usize) -> Result<Exporter, String> {
        let quantities = names.iter().copied().map(quantity).collect();
        Exporter::new(Arc::new(machine()), Grouping::by(by), quantities, most_rows)
    }

    fn samples(page: &str) -> Vec<&str> {
        page.lines().filter(|line| !line.starts_with('#')).collect()
    }

    #[test]
    fn counters_add_up_in_base_units_and_an_absent_value_has_no_series() {
        let names = [
            "faults",
            "task-clock",
            "cs",
            "cpu-percent",
            "energy-pkg",
            "watts-pkg",
        ];
        let mut exporter = exporter(By::Node, &names, 9).unwrap();
        let mut tick = Tick::scripted(1, &["faults", "task-clock", "cs", "energy-pkg"])
            .with_cpu(4, 0.5, &[10.0, 1e9, 0.0, 0.0])
            .with_socket(1, &[0.0, 0.0, 0.0, 25.0]);
        tick.online_cpus = 1;
        tick.cpus[0].counts[2] = Value::Absent(Absence::PermissionDenied);
        exporter.page(&tick);
        assert_eq!(
            samples(&exporter.page(&tick)),
            [
                "pmtop_page_faults_total{node=\"1\"} 20",
                "pmtop_task_clock_seconds_total{node=\"1\"} 2",
                "pmtop_cpu_ratio{node=\"1\"} 0.5",
                "pmtop_overall_cpu_ratio 0.5",
                "pmtop_energy_pkg_joules_total{socket=\"1\"} 50",
                "pmtop_pkg_watts{socket=\"1\"} 25",
                "pmtop_overall_pkg_watts 25",
                "pmtop_noted_series{name=\"pmtop_context_switches_total\",note=\"permission-denied\"} 1",
                "pmtop_measured_seconds_total 2",
            ]
        );
    }

    #[test]
    fn cgroups_are_bounded_escaped_and_forgotten() {
        let mut exporter = exporter(By::Cgroup, &["cs"], 1).unwrap();
        let mut tick = Tick::scripted(1, &["cs"])
            .with_task(task_in(1, "/a\"\n\\"), 0, 0.1, &[1.0])
            .with_task(task_in(2, "/b"), 0, 0.1, &[2.0])
            .with_task(task_in(3, "/c"), 0, 0.1, &[4.0]);
        assert_eq!(
            samples(&exporter.page(&tick))[..2],
            [
                r#"pmtop_context_switches_total{cgroup="/a\"\\x0a\\",name="a\"\\x0a\\"} 1"#,
                r#"pmtop_context_switches_total{cgroup="other",name="other"} 6"#,
            ]
        );
        tick.tasks.drain(..2);
        tick.seconds = FORGET_AFTER_SECONDS;
        assert_eq!(
            samples(&exporter.page(&tick)),
            [
                r#"pmtop_context_switches_total{cgroup="/c",name="c"} 4"#,
                "pmtop_measured_seconds_total 601",
            ]
        );
    }

    #[test]
    fn a_counter_that_resumes_says_how_much_time_it_lacks() {
        let mut exporter = exporter(By::Cgroup, &["cs"], 1).unwrap();
        let counted = Tick::scripted(1, &["cs"]).with_task(task_in(1, "/a"), 0, 0.1, &[5.0]);
        let mut missed = counted.clone();
        missed.tasks[0].counts = [Value::Absent(Absence::NotCounted)].into_iter().collect();
        let pages = [&counted, &missed, &missed, &counted].map(|tick| exporter.page(tick));
        assert_eq!(
            samples(&pages[3]),
            [
                r#"pmtop_context_switches_total{cgroup="/a",name="a"} 10"#,
                r#"pmtop_missed_seconds_total{cgroup="/a",name="a",counter="pmtop_context_switches_total"} 2"#,
                "pmtop_measured_seconds_total 4",
            ]
        );
    }

    #[test]
    fn two_spellings_are_one_series_and_two_meanings_are_refused() {
        assert_eq!(
            exporter(By::Cpu, &["cs", "context-switches"], 1)
                .unwrap()
                .families
                .len(),
            1
        );
        assert!(exporter(By::Cpu, &["cs + 1", "cs - 1"], 1).is_err());
    }
}
