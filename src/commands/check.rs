//! `pmtop check`: whether a formula is right, and what it needs.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use serde::Serialize;

use super::width::output_width;
use crate::{
    formula, plan,
    registry::{Context, NameRegistry, Quantity},
    report::{
        encoding, json,
        list::{self, ListItem},
    },
    session::{
        Catalog, Failure, Outcome,
        flags::{CpuidOptions, Format, define_metrics},
        warn,
    },
    text::printable,
    value::Value,
};

#[derive(Debug, clap::Args)]
pub(crate) struct CheckOptions {
    /// A formula, NAME = FORMULA, or the name of an event or metric
    #[arg(value_name = "FORMULA", allow_hyphen_values = true)]
    formula: String,

    /// Define a metric for the formula to use
    #[arg(short, long, value_name = "NAME=FORMULA")]
    metric: Vec<String>,

    /// How to print the answer
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    #[command(flatten)]
    cpu: CpuidOptions,
}

/// The answer with `--format json`.
#[derive(Serialize)]
struct CheckJson {
    #[serde(flatten)]
    item: ListItem,
    /// For a constant formula.
    value: Option<f64>,
}

pub(crate) fn run(options: &CheckOptions) -> Outcome {
    let (mut catalog, other_cpu) = options.cpu.open()?;
    let outcome = define_metrics(&options.metric, &mut catalog.registry)
        .and_then(|_| resolve(&catalog.registry, options.formula.trim()));
    catalog.registry.table_warnings().iter().for_each(warn);
    let quantity = outcome?;
    write(
        &mut io::stdout().lock(),
        &quantity,
        &catalog,
        other_cpu.as_deref(),
        options.format,
    )
    .map_err(Failure::writing)?;
    if let Err(problem) = quantity.availability(catalog.availability.as_ref()) {
        let place = if other_cpu.is_some() {
            "on that CPU"
        } else {
            "here"
        };
        warn(printable(&format!(
            "warning: it has no value {place}: {problem}"
        )));
    }
    Ok(ExitCode::SUCCESS)
}

fn resolve(registry: &NameRegistry, text: &str) -> Result<Quantity, Failure> {
    let outcome = match formula::split_definition(text) {
        (Some(name), start) if !name.contains('/') => registry
            .formula(Some(name), &text[start..])
            .map_err(|why| match formula::check_name(name) {
                Ok(()) => why.shifted(start),
                Err(_) => formula::Diagnostic {
                    span: 0..name.len(),
                    ..why
                },
            }),
        _ => registry.column(text),
    };
    outcome.map_err(|why| Failure::usage(why.render(text)))
}

fn constant(quantity: &Quantity) -> Option<Value> {
    let context = Context {
        seconds: 0.0,
        busy_seconds: Value::ZERO,
        cpus: 0.0,
        cache_line_bytes: None,
        calls: None,
    };
    quantity
        .is_constant()
        .then(|| quantity.evaluate(&|_| Value::ZERO, &context))
}

fn write(
    out: &mut impl Write,
    quantity: &Quantity,
    catalog: &Catalog,
    other_cpu: Option<&str>,
    format: Format,
) -> io::Result<()> {
    let item = || ListItem::new(quantity, catalog.availability.as_ref());
    match (format, constant(quantity)) {
        (Format::Json, value) => json::write_line(
            out,
            &CheckJson {
                item: item(),
                value: value.and_then(Value::number),
            },
        )?,
        (Format::Csv, _) => list::write_csv(out, &[item()])?,
        (Format::Table, Some(Value::Absent(absence))) => writeln!(out, "{}", absence.as_str())?,
        // Adding zero turns -0 into 0.
        (Format::Table, Some(Value::Number(number, _))) => match number.abs() {
            0.0 | 1e-9..1e21 => writeln!(out, "{}", number + 0.0)?,
            _ => writeln!(out, "{number:e}")?,
        },
        (Format::Table, None) => write_needs(out, quantity, catalog, other_cpu)?,
    }
    out.flush()
}

fn write_needs(
    out: &mut impl Write,
    quantity: &Quantity,
    catalog: &Catalog,
    other_cpu: Option<&str>,
) -> io::Result<()> {
    let width = output_width();
    let mut lines = Vec::new();
    lines.extend(other_cpu.iter().map(|cpu| format!("cpu: {cpu}")));
    lines.extend(
        quantity
            .formula
            .iter()
            .map(|formula| format!("formula: {formula}")),
    );
    lines.push(
        if quantity.inputs.is_empty() {
            "events: none"
        } else {
            "events:"
        }
        .to_owned(),
    );
    lines
        .iter()
        .try_for_each(|line| list::write_paragraph(out, line, width))?;
    let rows = quantity.inputs.iter().map(|input| {
        let mut parts = vec![encoding::summary(&input.event)];
        let problem = catalog.availability.of(&input.event).err();
        parts.extend(problem.map(|problem| format!("[{}]", problem.absence().as_str())));
        (input.name.clone(), parts)
    });
    list::write_rows(out, &rows.collect::<Vec<_>>(), width)?;
    let counters = plan::counter_use(catalog.registry.machine(), &[quantity.events()], 0);
    match counters.filter(|counters| counters.used > 0 && other_cpu.is_none()) {
        Some(counters) => writeln!(out, "counters: {} of {}", counters.used, counters.available),
        None => Ok(()),
    }
}
