//! The style of each role on the screen, and the files that give them.

use std::collections::BTreeMap;

use ratatui::style::{Modifier, Style};
use toml::{Spanned, Value};

use super::{depth::ColorDepth, style};
use crate::{
    files::{line_and_column, toml_message},
    text::printable,
};

const BUILT_IN: [(&str, &str); 5] = [
    ("default", include_str!("../../../themes/default.toml")),
    ("dark", include_str!("../../../themes/dark.toml")),
    ("light", include_str!("../../../themes/light.toml")),
    (
        "colorblind",
        include_str!("../../../themes/colorblind.toml"),
    ),
    (
        "monochrome",
        include_str!("../../../themes/monochrome.toml"),
    ),
];

/// The one role that takes a list of styles.
const GRAPH: &str = "graph";

/// The style of each role on the screen. `docs/themes.md` says what each is used for.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Theme {
    pub text: Style,
    pub dim: Style,
    pub border: Style,
    pub title: Style,
    pub heading: Style,
    pub accent: Style,
    pub tab: Style,
    pub selected: Style,
    pub good: Style,
    pub bad: Style,
    pub warning: Style,
    pub error: Style,
    /// The ways in which time is spent.
    pub user: Style,
    pub kernel: Style,
    pub queue: Style,
    pub io: Style,
    pub futex: Style,
    /// The styles of bars, from low values to high.
    graph: Vec<Style>,
}

/// A fault in a theme file, with its place.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
pub(crate) struct BadTheme {
    line: usize,
    column: usize,
    message: String,
}

impl BadTheme {
    fn of_syntax(text: &str, error: &toml::de::Error) -> Self {
        let offset = error.span().map_or(0, |span| span.start);
        let (number, _) = line_and_column(text, offset);
        let line = text.lines().nth(number - 1).unwrap_or_default();
        Self::at(text, offset, &toml_message(error.message().trim(), line))
    }

    fn at(text: &str, offset: usize, message: &str) -> Self {
        let (line, column) = line_and_column(text, offset);
        let message = printable(message.trim()).into_owned();
        Self {
            line,
            column,
            message,
        }
    }
}

impl Theme {
    pub fn built_in_names() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(|(name, _)| *name)
    }

    pub fn built_in(name: &str) -> Option<Self> {
        let name = name.trim().to_lowercase().replace("colour", "color");
        let (_, text) = BUILT_IN.iter().find(|(known, _)| *known == name)?;
        Self::default().overlaid(text).ok()
    }

    /// This theme with the roles that a theme file names replaced.
    pub fn overlaid(mut self, text: &str) -> Result<Self, BadTheme> {
        let entries: BTreeMap<Spanned<String>, Value> =
            toml::from_str(text).map_err(|error| BadTheme::of_syntax(text, &error))?;
        for (role, value) in &entries {
            self.set(&role.get_ref().trim().to_lowercase(), value)
                .map_err(|message| BadTheme::at(text, role.span().start, &message))?;
        }
        Ok(self)
    }

    fn set(&mut self, role: &str, value: &Value) -> Result<(), String> {
        if role == GRAPH {
            let steps = match value {
                Value::Array(steps) => steps.as_slice(),
                single => std::slice::from_ref(single),
            };
            let styles = steps.iter().map(|step| style::from_toml(role, step));
            self.graph = styles.collect::<Result<_, _>>()?;
            return Ok(());
        }
        let mut roles = self.roles();
        if let Some((_, style)) = roles.iter_mut().find(|(name, _)| *name == role) {
            **style = style::from_toml(role, value)?;
            return Ok(());
        }
        let names = roles.map(|(name, _)| name).join(", ");
        Err(format!(
            "`{role}` is not a role; the roles are {names} and {GRAPH}"
        ))
    }

    fn roles(&mut self) -> [(&'static str, &mut Style); 17] {
        [
            ("text", &mut self.text),
            ("dim", &mut self.dim),
            ("border", &mut self.border),
            ("title", &mut self.title),
            ("heading", &mut self.heading),
            ("accent", &mut self.accent),
            ("tab", &mut self.tab),
            ("selected", &mut self.selected),
            ("good", &mut self.good),
            ("bad", &mut self.bad),
            ("warning", &mut self.warning),
            ("error", &mut self.error),
            ("user", &mut self.user),
            ("kernel", &mut self.kernel),
            ("queue", &mut self.queue),
            ("io", &mut self.io),
            ("futex", &mut self.futex),
        ]
    }

    /// This theme in the colours that a terminal has.
    pub fn reduced(mut self, depth: ColorDepth) -> Self {
        for (_, style) in self.roles() {
            depth.reduce(style);
        }
        for style in &mut self.graph {
            depth.reduce(style);
        }
        // A highlight that was only a tint would vanish, or swallow the dim text on it.
        let lost = [self.text.bg, self.dim.fg, self.text.fg];
        for highlight in [&mut self.selected, &mut self.tab] {
            let tint = depth == ColorDepth::Sixteen && highlight.fg.is_none();
            if highlight.bg.is_some() && (tint || lost.contains(&highlight.bg)) {
                *highlight = self.text.add_modifier(Modifier::REVERSED);
            }
        }
        self
    }

    /// The style of a bar that is `level`, 0..1, of its full height.
    pub fn graph(&self, level: f32) -> Style {
        let step = ((level * self.graph.len() as f32).ceil() as usize).saturating_sub(1);
        let style = self.graph.get(step).or(self.graph.last());
        style.copied().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use ratatui::style::Color;

    use super::*;

    fn theme(name: &str) -> Theme {
        Theme::built_in(name).unwrap()
    }

    #[test]
    fn every_theme_keeps_its_meanings_apart_at_every_depth() {
        for name in Theme::built_in_names() {
            for depth in [ColorDepth::Sixteen, ColorDepth::Indexed, ColorDepth::True] {
                let theme = theme(name).reduced(depth);
                let on_text = |style| theme.text.patch(style);
                let meanings = [theme.text, theme.dim, theme.good, theme.bad, theme.selected];
                for (index, style) in meanings.iter().enumerate() {
                    for other in &meanings[..index] {
                        assert_ne!(on_text(*style), on_text(*other), "{name} at {depth:?}");
                    }
                    let shown = on_text(*style);
                    assert!(shown.bg.is_none() || shown.fg != shown.bg, "{name}");
                }
            }
        }
    }

    #[test]
    fn a_file_replaces_only_the_roles_that_it_names() {
        let mine = theme("default")
            .overlaid("Good = ' Bold  BLUE '\r\ngraph = [21, '#f00']\n")
            .unwrap();
        assert_eq!(mine.good, Style::new().blue().bold());
        assert_eq!(mine.graph(0.0).fg, Some(Color::Indexed(21)));
        assert_eq!(mine.graph(1.0).fg, Some(Color::Rgb(255, 0, 0)));
        assert_eq!(mine.bad, theme("default").bad);
    }

    #[test]
    fn a_fault_is_named_with_its_line() {
        for (text, expected) in [
            ("dim = 'red'\ngod = 'red'", "2:1: `god` is not a role"),
            ("\n\n  bad = 'purpel'", "3:3: `purpel` is not a colour"),
            ("bad = true", "1:1: bad takes a style"),
            ("bad = red", "1:7: "),
            ("bad = \"\\u001b[2J\"", "1:1: `\\x1b[2j` is not"),
        ] {
            let message = theme("default").overlaid(text).unwrap_err().to_string();
            assert!(message.starts_with(expected), "{message}");
        }
    }

    #[test]
    fn a_no_break_space_is_named() {
        let fault = Theme::default().overlaid("\nbad =\u{a0}'red'").unwrap_err();
        assert!(fault.message.contains("no-break space"), "{fault}");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_style_is_taken_or_refused_on_its_line(
            words in "((on|bold|red|bright|#|#é1|[0-9a-f]{1,6}|[^'\\p{C}])[ -]?){0,5}",
        ) {
            if let Err(fault) = Theme::default().overlaid(&format!("\ntab = '{words}'")) {
                prop_assert_eq!(fault.line, 2);
            }
        }
    }
}
