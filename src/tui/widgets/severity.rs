//! How much attention a value deserves.

use ratatui::style::Style;

use crate::{
    model::{Row, RowKey, Table, is_rate},
    registry::{Better, Quantity},
    tui::theme::Theme,
    value::Value,
};

/// The sign of an alarming value, for terminals and eyes that do without colour.
pub(crate) const ALARMING: char = '!';

/// Below this share of a CPU, a poor ratio costs nothing.
const MIN_BUSY_FOR_RATIOS: f64 = 0.05;

/// How a value stands to its threshold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ValueSeverity {
    Normal,
    /// On the way to the threshold.
    Raised,
    /// Past it.
    Alarming,
}

impl ValueSeverity {
    /// That of a row's value, by the quantity's `warn`.
    pub fn of(value: Value, quantity: &Quantity, row: &Row, table: &Table) -> Self {
        let (Some(mut number), Some(limit)) = (value.number(), quantity.warn) else {
            return Self::Normal;
        };
        if table.cumulative && is_rate(quantity) {
            number /= table.seconds;
        }
        let severity = Self::against(number, limit, quantity);
        if severity == Self::Normal {
            severity
        } else if quantity.is_ratio() {
            let busy = row.busy_seconds.number().unwrap_or(f64::INFINITY);
            let is_idle = busy < MIN_BUSY_FOR_RATIOS * table.seconds;
            if is_idle { Self::Normal } else { severity }
        } else if row.key == RowKey::TOTAL && grows_with_cpus(quantity) {
            Self::against(number / f64::from(row.cpus), limit, quantity)
        } else {
            severity
        }
    }

    fn against(number: f64, limit: f64, quantity: &Quantity) -> Self {
        match quantity.better {
            _ if quantity.is_alarming(number) => Self::Alarming,
            Some(Better::Higher) if number < 1.5 * limit => Self::Raised,
            Some(Better::Higher) => Self::Normal,
            Some(Better::Lower) | None => Self::above(number, limit),
        }
    }

    /// That of a number of which less is better.
    pub fn above(number: f64, limit: f64) -> Self {
        if number > limit {
            Self::Alarming
        } else if number > limit / 4.0 {
            Self::Raised
        } else {
            Self::Normal
        }
    }

    pub fn style(self, theme: &Theme, usual: Style) -> Style {
        match self {
            Self::Normal => usual,
            Self::Raised => theme.warning,
            Self::Alarming => theme.bad,
        }
    }

    /// A figure, behind the sign if it is alarming.
    pub fn signed(self, mut figure: String) -> String {
        if self == Self::Alarming {
            figure.insert(0, ALARMING);
        }
        figure
    }
}

/// Whether it is a cost that tasks add up, so that a larger machine has more of it when all is well.
fn grows_with_cpus(quantity: &Quantity) -> bool {
    let mut events = quantity.inputs.iter().map(|input| &input.event);
    quantity.better != Some(Better::Higher)
        && events.all(|it| !it.is_per_package() && !it.is_gauge())
}
