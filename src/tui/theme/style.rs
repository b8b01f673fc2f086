//! A style as a theme file writes it: `bold white on #005faf`.

use ratatui::style::{Color, Modifier, Style};
use toml::Value;

const ATTRIBUTES: [(&str, Modifier); 5] = [
    ("bold", Modifier::BOLD),
    ("dim", Modifier::DIM),
    ("italic", Modifier::ITALIC),
    ("underline", Modifier::UNDERLINED),
    ("reverse", Modifier::REVERSED),
];

/// The style that a theme file gives a role: words, or a colour's number.
pub(super) fn from_toml(role: &str, value: &Value) -> Result<Style, String> {
    match value {
        Value::String(words) => parse(words),
        Value::Integer(index) => parse(&index.to_string()),
        _ => Err(format!("{role} takes a style, such as \"bold cyan\"")),
    }
}

fn parse(text: &str) -> Result<Style, String> {
    let text = text.to_lowercase();
    let mut style = Style::new();
    let mut words = text.split_whitespace();
    while let Some(word) = words.next() {
        if let Some((_, attribute)) = ATTRIBUTES.iter().find(|(name, _)| *name == word) {
            style = style.add_modifier(*attribute);
        } else if word == "on" {
            let word = words.next().ok_or("a colour must follow `on`")?;
            style.bg = Some(color(word)?);
        } else if style.fg.replace(color(word)?).is_some() {
            return Err(format!(
                "`{word}` is a second text colour; write `on {word}` for a background"
            ));
        }
    }
    Ok(style)
}

fn color(word: &str) -> Result<Color, String> {
    if word == "default" {
        return Ok(Color::Reset);
    }
    // ratatui knows #rrggbb, but not #rgb.
    let spelt_out = match word.strip_prefix('#') {
        Some(digits) if digits.len() == 3 => {
            let doubled = digits.chars().flat_map(|digit| [digit; 2]);
            std::iter::once('#').chain(doubled).collect()
        }
        _ => word.to_owned(),
    };
    spelt_out.parse().map_err(|_| {
        format!(
            "`{word}` is not a colour or an attribute; write a name such as red or bright-red, \
             a number up to 255, #rrggbb, or bold, dim, italic, underline or reverse"
        )
    })
}
