//! Text to tokens.

use super::{
    diagnostic::{Diagnostic, TextSpan, shortened},
    expr::{FormulaFunction, Operator},
    lookup::{Lookup, RunMeaning, pieces, similar},
    names::{closing_quote, continues_name, starts_name},
};

/// A word or symbol of a formula. Every `Name` is a known one.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Number(f64),
    Name(&'a str),
    /// A function's name, before its parenthesis.
    FormulaFunction(FormulaFunction),
    Operator(Operator),
    Open,
    Close,
    Comma,
    /// Where the text stops making sense. It is a token so that an earlier fault is told first.
    Fault(Diagnostic),
    End,
}

/// The symbols, longest first. Text pasted from a paper or a manual brings the typographic forms.
const SYMBOLS: [(&str, Token<'_>); 21] = [
    ("<=", Token::Operator(Operator::LessOrEqual)),
    (">=", Token::Operator(Operator::GreaterOrEqual)),
    ("==", Token::Operator(Operator::Equal)),
    ("!=", Token::Operator(Operator::NotEqual)),
    ("≤", Token::Operator(Operator::LessOrEqual)),
    ("≥", Token::Operator(Operator::GreaterOrEqual)),
    ("≠", Token::Operator(Operator::NotEqual)),
    ("<", Token::Operator(Operator::Less)),
    (">", Token::Operator(Operator::Greater)),
    ("+", Token::Operator(Operator::Add)),
    ("-", Token::Operator(Operator::Subtract)),
    ("−", Token::Operator(Operator::Subtract)),
    ("–", Token::Operator(Operator::Subtract)),
    ("*", Token::Operator(Operator::Multiply)),
    ("×", Token::Operator(Operator::Multiply)),
    ("·", Token::Operator(Operator::Multiply)),
    ("/", Token::Operator(Operator::Divide)),
    ("÷", Token::Operator(Operator::Divide)),
    ("(", Token::Open),
    (")", Token::Close),
    (",", Token::Comma),
];

/// The tokens of a text. The last is `End` or `Fault`.
pub(super) fn tokens(lookup: Lookup<'_>) -> Vec<(Token<'_>, TextSpan)> {
    let mut lexer = Lexer {
        lookup,
        at: 0,
        tokens: Vec::new(),
    };
    let last = match lexer.run() {
        Ok(()) => (Token::End, lexer.at..lexer.at),
        Err(fault) => (Token::Fault(fault.clone()), fault.span),
    };
    lexer.tokens.push(last);
    lexer.tokens
}

struct Lexer<'a> {
    lookup: Lookup<'a>,
    at: usize,
    tokens: Vec<(Token<'a>, TextSpan)>,
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.lookup.text[self.at..]
    }

    fn ahead(&self, length: usize) -> TextSpan {
        self.at..self.at + length
    }

    fn push(&mut self, token: Token<'a>, length: usize) {
        self.tokens.push((token, self.ahead(length)));
        self.at += length;
    }

    fn run(&mut self) -> Result<(), Diagnostic> {
        while let Some(next) = self.rest().chars().next() {
            let rest = self.rest();
            if next.is_whitespace() {
                self.at += next.len_utf8();
            } else if next.is_ascii_digit() || next == '.' {
                self.number()?;
            } else if starts_name(next) {
                self.word()?;
            } else if let Some(closing) = closing_quote(next) {
                self.quoted_name(next, closing)?;
            } else if let Some((symbol, token)) = SYMBOLS.iter().find(|(s, _)| rest.starts_with(s))
            {
                self.push(token.clone(), symbol.len());
            } else {
                return Err(self.stray(next));
            }
        }
        Ok(())
    }

    /// The fault of a character that starts no token.
    fn stray(&self, character: char) -> Diagnostic {
        let span = self.ahead(character.len_utf8());
        let message = match character {
            '=' | '!' if self.rest().len() == 1 => {
                return Diagnostic::hint(span, format!("to compare, write {character}="));
            }
            '=' => "to compare, write ==".into(),
            '"' => "names are quoted with ' or `".into(),
            '^' => "there is no power operator; write a power of ten as 1e9".into(),
            '%' => "% is no operator; multiply by 100 for a percentage, or use mod(a, b)".into(),
            '&' | '|' => {
                "to combine conditions, use min(a, b) for both and max(a, b) for either".into()
            }
            other if other.is_ascii_graphic() => format!("{other} has no meaning in a formula"),
            other => format!(
                "{other} (U+{:04X}) has no meaning in a formula",
                other as u32
            ),
        };
        Diagnostic::error(span, message)
    }

    /// A number, which may have a superscript exponent.
    fn number(&mut self) -> Result<(), Diagnostic> {
        let rest = self.rest();
        let digits = &rest[..number_length(rest)];
        let power: String = rest[digits.len()..].chars().map_while(lowered).collect();
        let raised = rest[digits.len()..].chars().take(power.len());
        let length = digits.len() + raised.map(char::len_utf8).sum::<usize>();
        let number = match (digits.parse::<f64>(), power.parse::<i32>()) {
            (Ok(number), _) if power.is_empty() => Some(number),
            // As text, so that 10⁻⁶ is the very number that 1e-6 is.
            (Ok(10.0), Ok(power)) => format!("1e{power}").parse().ok(),
            (Ok(base), Ok(power)) => Some(base.powi(power)),
            _ => None,
        };
        let (span, written) = (self.ahead(length), shortened(&rest[..length]));
        match number {
            Some(number) if number.is_finite() => self.push(Token::Number(number), length),
            Some(_) => return Err(Diagnostic::error(span, format!("{written} is too large"))),
            None if length == rest.len() && format!("{digits}0").parse::<f64>().is_ok() => {
                return Err(Diagnostic::hint(span, "the number is unfinished"));
            }
            None => {
                let message = format!("{written} is no number; write 2.5, 1e9, or * to multiply");
                return Err(Diagnostic::error(span, message));
            }
        }
        Ok(())
    }

    fn quoted_name(&mut self, opening: char, closing: char) -> Result<(), Diagnostic> {
        let rest = self.rest();
        let Some((name, _)) = rest[opening.len_utf8()..].split_once(closing) else {
            let message = format!("the name needs its closing {closing}");
            return Err(Diagnostic::hint(self.ahead(rest.len()), message));
        };
        let length = opening.len_utf8() + name.len() + closing.len_utf8();
        if name.is_empty() {
            return Err(Diagnostic::error(
                self.ahead(length),
                "the quotes hold no name",
            ));
        }
        if !self.lookup.knows(name) {
            return Err(self.lookup.unknown(name, self.ahead(length)));
        }
        self.push(Token::Name(name), length);
        Ok(())
    }

    /// A function's name, or a run of name characters and hyphens.
    fn word(&mut self) -> Result<(), Diagnostic> {
        let rest = self.rest();
        let mut run = &rest[..run_length(rest)];
        if rest[run.len()..].trim_start().starts_with('(') {
            match run.rsplit_once('-') {
                Some((before, last)) if FormulaFunction::named(last).is_some() => run = before,
                None if FormulaFunction::named(run).is_some() || !self.lookup.knows(run) => {
                    return self.function(run);
                }
                _ => {}
            }
        }
        match self.lookup.read(self.ahead(run.len()))? {
            RunMeaning::Name => self.push(Token::Name(run), run.len()),
            RunMeaning::Subtraction => {
                for (index, piece) in pieces(run).into_iter().enumerate() {
                    if index > 0 {
                        self.push(Token::Operator(Operator::Subtract), 1);
                    }
                    if piece.starts_with(starts_name) {
                        self.push(Token::Name(piece), piece.len());
                    } else {
                        self.number()?;
                    }
                }
            }
        }
        Ok(())
    }

    fn function(&mut self, name: &str) -> Result<(), Diagnostic> {
        let Some(function) = FormulaFunction::named(name) else {
            let known = FormulaFunction::NAMED.map(|(name, _)| name);
            let mut message = format!("unknown function {}", shortened(name));
            let suggestions = similar(name, known);
            if suggestions.is_empty() {
                message += "; there are ratio, sum, min, max, abs, mod, if and rate";
            }
            return Err(Diagnostic::error(self.ahead(name.len()), message).suggesting(suggestions));
        };
        self.push(Token::FormulaFunction(function), name.len());
        Ok(())
    }
}

/// The length of the number that starts `text`. It takes in letters too, so that `2x` and `1e` are
/// refused whole.
pub(super) fn number_length(text: &str) -> usize {
    let mut previous = ' ';
    text.find(|character: char| {
        let is_sign = matches!(character, '+' | '-') && matches!(previous, 'e' | 'E');
        previous = character;
        !(character.is_ascii_alphanumeric() || matches!(character, '.' | '_') || is_sign)
    })
    .unwrap_or(text.len())
}

/// The length of the name characters, and hyphens between them, that start `text`.
fn run_length(text: &str) -> usize {
    for (at, character) in text.char_indices() {
        let continues = match character {
            '-' => text[at + 1..].starts_with(continues_name),
            // The sign of a subtracted number's exponent, as in `cycles-1e+9`.
            '+' => text[..at].rsplit_once('-').is_some_and(|(_, last)| {
                last.ends_with(['e', 'E']) && format!("{last}0").parse::<f64>().is_ok()
            }),
            _ => continues_name(character),
        };
        if !continues {
            return at;
        }
    }
    text.len()
}

/// The ordinary form of a superscript digit or minus.
fn lowered(raised: char) -> Option<char> {
    let mut forms = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻".chars().zip("0123456789-".chars());
    forms.find_map(|(form, plain)| (form == raised).then_some(plain))
}
