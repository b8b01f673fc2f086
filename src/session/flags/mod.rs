//! The flags that several commands share, each defined once.

mod collector;
mod columns;
mod cpuid;
mod names;
mod output;
mod pace;
mod rows;
mod target;

pub(crate) use self::{
    collector::CollectorOptions,
    columns::{ColumnOptions, define_metrics},
    cpuid::CpuidOptions,
    names::{NameOptions, tables_folder, user_file},
    output::{Format, OutputOptions, ReportFormat, TickFormat},
    pace::{MAX_DELAY, MAX_RUNS, MIN_DELAY, PaceOptions, parse_milliseconds, parse_time},
    rows::{OrderOptions, RowOptions},
    target::{TargetOptions, TaskIdList, parse_cpus},
};
