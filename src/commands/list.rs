//! `pmtop list`: the events and metrics, and whether they work here.

use std::{
    io::{self, BufWriter, IsTerminal, Write},
    process::ExitCode,
};

use super::width::output_width;
use crate::{
    formula::KnownNames,
    registry::CatalogueEntry,
    report::{
        json,
        list::{self, ListItem, ListStyle},
    },
    session::{
        Catalog, Failure, Outcome,
        flags::{CpuidOptions, Format},
        warn,
    },
    text::printable,
};

/// Up to this many matches show their formulas and encodings without --verbose.
const MAX_ITEMS_WITH_DETAILS: usize = 12;

#[derive(Debug, clap::Args)]
pub(crate) struct ListOptions {
    /// Only entries with all of these words in their name, topic or description
    #[arg(value_name = "KEYWORD")]
    keywords: Vec<String>,

    /// Also what cannot be counted here, with the reason
    #[arg(short, long)]
    all: bool,

    /// Show each metric's formula and each event's encoding
    #[arg(short, long)]
    verbose: bool,

    /// How to print the list
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    #[command(flatten)]
    cpu: CpuidOptions,
}

pub(crate) fn run(options: &ListOptions) -> Outcome {
    let (catalog, other_cpu) = options.cpu.open()?;
    let Catalog {
        registry,
        availability,
        ..
    } = &catalog;
    let words = options.keywords.join(" ");
    let mut entries = registry.search(&words);
    registry.table_warnings().iter().for_each(warn);

    // Thousands of tracepoints would scroll everything else off the screen.
    let matches = entries.len();
    if words.is_empty() && options.format == Format::Table && io::stdout().is_terminal() {
        entries.retain(|entry| &*entry.topic != CatalogueEntry::TRACEPOINTS);
    }
    let tracepoints = matches - entries.len();

    let item = |entry| ListItem::of_entry(entry, registry, availability.as_ref());
    let mut items: Vec<_> = entries.into_iter().map(item).collect();
    if matches == 0 {
        match registry.quantity(&words) {
            Ok(quantity) => items.push(ListItem::new(&quantity, availability.as_ref())),
            Err(_) => warn(nothing_matches(&words, &registry.suggestions(&words))),
        }
    }
    let known = items.len();
    let first_reason = items
        .iter()
        .find_map(|item| Some((item.name.clone(), item.reason.clone()?)));
    items.retain(|item| item.available || options.all);

    let mut notes = Vec::new();
    if tracepoints > 0 {
        notes.push(format!(
            "{tracepoints} tracepoints are left out; `pmtop list tracepoints` shows them."
        ));
    }
    if options.all
        && words.is_empty()
        && let Some(problem) = registry.tracepoint_problem()
    {
        notes.push(format!("No tracepoints are listed: {problem}."));
    }
    match (known - items.len(), first_reason) {
        (1, Some((name, reason))) => notes.push(format!("{name} is unavailable: {reason}.")),
        (hidden @ 2.., _) => notes.push(format!(
            "Left out: {hidden} that cannot be counted; --all shows them, with the reason."
        )),
        _ => {}
    }
    write(options, other_cpu.as_deref(), &items, &notes).map_err(Failure::writing)?;
    Ok(ExitCode::SUCCESS)
}

fn write(
    options: &ListOptions,
    other_cpu: Option<&str>,
    items: &[ListItem],
    notes: &[String],
) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match options.format {
        Format::Json => json::write_line(&mut out, &items)?,
        Format::Csv => list::write_csv(&mut out, items)?,
        Format::Table => {
            let width = output_width();
            if let Some(cpu) = other_cpu {
                list::write_paragraph(&mut out, &format!("For {cpu}:"), width)?;
                writeln!(out)?;
            }
            let with_details =
                options.verbose || other_cpu.is_some() || items.len() <= MAX_ITEMS_WITH_DETAILS;
            list::write_table(
                &mut out,
                items,
                ListStyle {
                    width,
                    with_details,
                },
            )?;
            if !notes.is_empty() && !items.is_empty() {
                writeln!(out)?;
            }
            notes
                .iter()
                .try_for_each(|note| list::write_paragraph(&mut out, note, width))?;
        }
    }
    out.flush()
}

fn nothing_matches(words: &str, suggestions: &[String]) -> String {
    let advice = match suggestions {
        [] => "for vendors' events, see `pmtop import` and --event-dir".to_owned(),
        names => format!("did you mean {}?", names.join(" or ")),
    };
    printable(&format!("nothing matches `{words}`; {advice}")).into_owned()
}
