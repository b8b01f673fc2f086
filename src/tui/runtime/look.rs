//! The flags and the environment that decide how the screen looks.

use std::{env, path::PathBuf};

use crate::{
    files,
    report::text::takes_colour,
    session::Failure,
    text::printable,
    tui::theme::{ColorDepth, Theme},
};

const MAX_THEME_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Looks")]
pub(crate) struct LookOptions {
    /// default, dark, light, colorblind, monochrome, a file in ~/.config/pmtop/themes, or a path
    #[arg(long, value_name = "NAME|FILE")]
    theme: Option<String>,

    #[arg(from_global)]
    no_color: bool,

    /// Draw with ASCII characters only
    #[arg(long)]
    ascii: bool,
}

impl LookOptions {
    /// The chosen theme by its name, and then the others that a key steps through.
    pub(super) fn themes(&self) -> Result<Vec<(String, Theme)>, Failure> {
        let chosen = self.theme.as_deref().unwrap_or("default");
        let mut themes = vec![(chosen.to_owned(), load(chosen)?)];
        for name in Theme::built_in_names().filter(|name| *name != chosen) {
            themes.push((name.to_owned(), load(name)?));
        }
        if self.no_color || !takes_colour(&std::io::stdout()) {
            themes = vec![("monochrome".to_owned(), load("monochrome")?)];
        }
        let depth = ColorDepth::of_terminal(&variable("TERM"), &variable("COLORTERM"));
        let reduced = themes
            .into_iter()
            .map(|(name, theme)| (name, theme.reduced(depth)));
        Ok(reduced.collect())
    }

    /// Fails if the theme is wrong. Batch output has no use for one, but refuses it too.
    pub fn check(&self) -> Result<(), Failure> {
        if let Some(theme) = &self.theme {
            load(theme)?;
        }
        Ok(())
    }

    /// Whether to draw in ASCII: on request, or if the locale says that the terminal lacks UTF-8.
    pub fn is_ascii(&self) -> bool {
        let mut locales = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().map(variable);
        let locale = locales.find(|locale| !locale.is_empty());
        self.ascii || locale.is_some_and(|locale| !locale.to_lowercase().contains("utf"))
    }
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// A built-in theme, or else a file in the user's folder of themes, or else a file by its path.
fn load(choice: &str) -> Result<Theme, Failure> {
    if let Some(theme) = Theme::built_in(choice) {
        return Ok(theme);
    }
    let own = files::config_dir().map(|folder| folder.join(format!("themes/{choice}.toml")));
    let path = own.filter(|path| path.exists());
    let path = path.unwrap_or_else(|| PathBuf::from(choice));
    let text = files::read_text(&path, MAX_THEME_BYTES).map_err(|error| {
        if !error.is_missing() {
            return Failure::usage(error);
        }
        let names: Vec<_> = Theme::built_in_names().collect();
        Failure::usage(format!(
            "no theme or file is called `{}`; the built-in themes are {}",
            printable(choice),
            names.join(", ")
        ))
    })?;
    load("default")?
        .overlaid(&text)
        .map_err(|fault| Failure::usage(format!("{}:{fault}", printable(&path.to_string_lossy()))))
}
