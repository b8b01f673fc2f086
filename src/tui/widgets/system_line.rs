//! The line under the title: the machine's load, memory and pressure.

use ratatui::{layout::Rect, style::Style};

use super::{activities, severity::ValueSeverity};
use crate::{
    model::{Activity, TimeSpent},
    report::number,
    source::{CpuModes, SystemState},
    tui::{
        canvas::{Canvas, Pen, padded},
        state::ScreenState,
    },
    value::Value,
};

/// The load for each CPU, the percentages of pressure, and the share of memory, that are alarming.
const MAX_LOAD: f64 = 4.0;
const MAX_CPU_PRESSURE: f64 = 80.0;
const MAX_PRESSURE: f64 = 40.0;
const MAX_MEMORY_SHARE: f64 = 0.95;
const RAISED_MEMORY_SHARE: f64 = 0.85;

pub(crate) fn draw(state: &ScreenState, canvas: &mut Canvas, area: Rect) {
    let Some(table) = state.counts() else {
        return;
    };
    let Some(system) = &table.status.system else {
        return;
    };
    let mut pen = canvas.line(padded(area), 0);
    if let Some(load) = system.load.map(f64::from) {
        let each = load / state.run.machine.cpus.len().max(1) as f64;
        let severity = ValueSeverity::above(each, MAX_LOAD);
        write(&mut pen, "load", format!("{load:.2}"), severity).skip(2);
    }
    if let Some(memory) = system.memory {
        let severity = match memory.used as f64 / memory.size as f64 {
            MAX_MEMORY_SHARE.. => ValueSeverity::Alarming,
            RAISED_MEMORY_SHARE.. => ValueSeverity::Raised,
            _ => ValueSeverity::Normal,
        };
        write(&mut pen, "memory", number::usage(memory), severity).skip(2);
    }
    if let Some(pressure) = system.pressure {
        pen.dim("pressure ");
        for (name, percent, limit) in [
            ("cpu", pressure.cpu, MAX_CPU_PRESSURE),
            ("io", pressure.io, MAX_PRESSURE),
            ("mem", pressure.memory, MAX_PRESSURE),
        ] {
            let severity = ValueSeverity::above(percent.into(), limit);
            write(&mut pen, name, format!("{percent:.0}%"), severity).skip(1);
        }
        pen.skip(1);
    }
    if let Some(swap) = system.swap {
        write(&mut pen, "swap", number::usage(swap), ValueSeverity::Normal).skip(2);
    }
    if !system.cpus.is_empty() {
        let room = pen.room();
        activities::legend(pen.skip(1), &mean_modes(system), room.saturating_sub(1));
    }
}

fn write<'a, 'b>(
    pen: &'a mut Pen<'b>,
    name: &str,
    figure: String,
    severity: ValueSeverity,
) -> &'a mut Pen<'b> {
    let style = severity.style(pen.theme, Style::new());
    pen.dim(name).skip(1).text(&severity.signed(figure), style)
}

/// The shares of all CPUs' time.
fn mean_modes(system: &SystemState) -> TimeSpent {
    let mean = |share: fn(&CpuModes) -> f32| {
        let sum: f32 = system.cpus.iter().map(share).sum();
        Value::exact(f64::from(sum) / system.cpus.len() as f64)
    };
    vec![
        (Activity::User, mean(|it| it.user)),
        (Activity::Kernel, mean(|it| it.kernel)),
        (Activity::Io, mean(|it| it.io_wait)),
        (Activity::Steal, mean(|it| it.steal)),
    ]
}
