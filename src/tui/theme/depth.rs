//! How many colours a terminal has, and the nearest of them to any colour.

use ratatui::style::{Color, Style};

/// The levels of red, green and blue in the 6×6×6 cube of the 256 colours.
const CUBE: [u8; 6] = [0, 95, 135, 175, 215, 255];

/// How many colours a terminal can show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ColorDepth {
    Sixteen,
    /// The 256 colours of xterm.
    Indexed,
    True,
}

impl ColorDepth {
    /// The depth that follows from the environment's `TERM` and `COLORTERM`.
    pub fn of_terminal(term: &str, colorterm: &str) -> Self {
        if ["truecolor", "24bit"].contains(&colorterm) || term.ends_with("-direct") {
            Self::True
        } else if ["256color", "kitty", "alacritty", "foot", "ghostty"]
            .iter()
            .any(|sign| term.contains(sign))
        {
            Self::Indexed
        } else {
            Self::Sixteen
        }
    }

    /// Replaces a style's colours by the nearest that the terminal has.
    pub(super) fn reduce(self, style: &mut Style) {
        style.fg = style.fg.map(|color| self.nearest(color));
        style.bg = style.bg.map(|color| self.nearest(color));
    }

    fn nearest(self, color: Color) -> Color {
        match (self, color) {
            (Self::Indexed, Color::Rgb(red, green, blue)) => (16..=255)
                .min_by_key(|index| distance(channels(*index), [red, green, blue]))
                .map_or(color, Color::Indexed),
            (Self::Sixteen, Color::Rgb(red, green, blue)) => by_hue([red, green, blue]),
            (Self::Sixteen, Color::Indexed(index @ 16..)) => by_hue(channels(index)),
            _ => color,
        }
    }
}

/// The square of the distance between two colours.
fn distance(first: [u8; 3], second: [u8; 3]) -> u32 {
    let channels = first.into_iter().zip(second);
    channels.map(|(a, b)| u32::from(a.abs_diff(b)).pow(2)).sum()
}

/// The red, green and blue of one of the colours 16 to 255: a cube, and then a ramp of greys.
fn channels(index: u8) -> [u8; 3] {
    match index - 16 {
        step @ 216.. => [8 + 10 * (step - 216); 3],
        cell => [cell / 36, cell / 6 % 6, cell % 6].map(|level| CUBE[usize::from(level)]),
    }
}

/// The basic colour of the same hue. The nearest by distance would turn most soft colours grey, and
/// so lose their meaning.
fn by_hue([red, green, blue]: [u8; 3]) -> Color {
    let (least, most) = (red.min(green).min(blue), red.max(green).max(blue));
    if most - least < 48 {
        return match most {
            ..=63 => Color::Black,
            64..=199 => Color::DarkGray,
            200..=239 => Color::Gray,
            240.. => Color::White,
        };
    }
    let threshold = 0.59 * f32::from(most - least);
    match [red, green, blue].map(|channel| f32::from(channel - least) > threshold) {
        [true, true, _] => Color::Yellow,
        [true, _, true] => Color::Magenta,
        [_, true, true] => Color::Cyan,
        [true, _, _] => Color::Red,
        [_, true, _] => Color::Green,
        _ => Color::Blue,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_fall_to_the_nearest_that_the_terminal_has() {
        let orange = Color::Rgb(0xff, 0x87, 0x00);
        assert_eq!(ColorDepth::True.nearest(orange), orange);
        assert_eq!(ColorDepth::Indexed.nearest(orange), Color::Indexed(208));
        let pastel_green = Color::Rgb(0x7f, 0xd8, 0x8f);
        assert_eq!(ColorDepth::Sixteen.nearest(pastel_green), Color::Green);
        assert_eq!(ColorDepth::Sixteen.nearest(Color::Indexed(203)), Color::Red);
    }
}
