//! How time was spent, as a stacked bar and in words. Each activity has a sign and a colour.

use ratatui::style::Style;

use crate::{
    model::{Activity, TimeSpent},
    report::marks,
    tui::{
        canvas::{Pen, width},
        theme::Theme,
    },
    value::Value,
};

fn look(activity: Activity, theme: &Theme) -> (char, Style) {
    match activity {
        Activity::User => ('▆', theme.user),
        Activity::Running => ('▆', theme.dim),
        Activity::Kernel => ('▄', theme.kernel),
        Activity::RunQueue | Activity::Steal => ('•', theme.queue),
        Activity::Throttled => ('×', theme.bad),
        Activity::Io => ('≡', theme.io),
        Activity::Futex => ('○', theme.futex),
        Activity::Parked => (' ', theme.futex),
    }
}

/// Draws a bar whose length stands for one task's whole time, or for all the parts if they are more.
/// `rest` fills what they leave.
pub(crate) fn bar(pen: &mut Pen, parts: &TimeSpent, cells: u16, rest: char) {
    let theme = pen.theme;
    let parts = parts
        .iter()
        .filter(|(activity, _)| *activity != Activity::Parked);
    let whole = parts
        .clone()
        .filter_map(|(_, share)| share.number())
        .sum::<f64>();
    let (mut so_far, mut drawn) = (0.0, 0);
    for (activity, share) in parts {
        so_far += share.number().unwrap_or(0.0).max(0.0) / whole.max(1.0);
        let end = ((so_far * f64::from(cells)).round() as u16).clamp(drawn, cells);
        let (sign, style) = look(*activity, theme);
        pen.repeat(sign, end - drawn, style);
        drawn = end;
    }
    pen.repeat(rest, cells - drawn, theme.border);
}

/// Writes each part's sign, name and percentage. Where they do not all fit in `cells`, the
/// smallest are left out.
pub(crate) fn legend(pen: &mut Pen, parts: &TimeSpent, cells: u16) {
    let mut shown = Vec::new();
    for (activity, share) in parts {
        let figure = match *share {
            Value::Absent(absence) => marks::absent(absence).to_owned(),
            Value::Number(share, _) if *activity == Activity::Throttled && share > 0.0 => {
                format!("{:.0}%~", share * 100.0)
            }
            Value::Number(share, _) => format!("{:.0}%", share * 100.0),
        };
        shown.push((*activity, share.number().unwrap_or(0.0), figure));
    }
    let length = |(activity, _, figure): &(Activity, f64, String)| {
        width(activity.name()) + width(figure) + 5
    };
    while shown.iter().map(length).sum::<u16>() > cells.saturating_add(2)
        && let Some(smallest) = (0..shown.len()).min_by(|a, b| shown[*a].1.total_cmp(&shown[*b].1))
    {
        shown.remove(smallest);
    }
    for (activity, share, figure) in shown {
        let theme = pen.theme;
        let (sign, style) = look(activity, theme);
        let of_figure = if share < 0.005 {
            theme.dim
        } else {
            Style::new()
        };
        pen.symbol(sign, style).skip(1).dim(activity.name()).skip(1);
        pen.text(&figure, of_figure).skip(2);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tui::canvas::tests::drawn;

    fn shown(user: f64, queued: Option<f64>, futex: f64) -> String {
        let parts = vec![
            (Activity::User, Value::exact(user)),
            (Activity::RunQueue, Value::exact(queued.unwrap_or(f64::NAN))),
            (Activity::Futex, Value::exact(futex)),
        ];
        let lines = drawn(40, 1, |canvas, area| {
            let mut pen = canvas.line(area, 0);
            bar(&mut pen, &parts, 10, '·');
            legend(pen.skip(1), &parts, 29);
        });
        lines.concat()
    }

    #[test]
    fn a_bar_is_one_task_s_time_or_all_of_several_tasks() {
        assert_eq!(
            shown(0.2, Some(0.3), 0.0),
            "▆▆•••····· ▆ user 20%  • run queue 30%"
        );
        assert_eq!(
            shown(1.0, None, 4.0),
            "▆▆○○○○○○○○ ▆ user 100%  ○ futex 400%"
        );
    }
}
