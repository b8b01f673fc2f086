//! perf's metric expressions, parsed into the same tree as pmtop's own formulas.

use super::{
    diagnostic::{Diagnostic, TextSpan, shortened},
    expr::{Expr, FormulaFunction, Operator},
    lexer::number_length,
    limits::{MAX_DEPTH, check_length, too_deep},
    program::Program,
};
use crate::value::{Absence, Value};

/// What perf's expressions ask about the machine.
pub(crate) trait PerfFacts {
    /// The value of `#name`, such as `smt_on` or `num_packages`; the name is in lower case.
    fn literal(&self, name: &str) -> Option<f64>;

    fn has_event(&self, event: &str) -> bool;

    /// How many PMU instances are summed into the event.
    fn source_count(&self, event: &str) -> f64;

    /// Whether this CPU is the one that `id`, a MIDR such as `0x410fd493`, names.
    fn is_cpu(&self, id: &str) -> bool;
}

/// The tree of a `MetricExpr`.
///
/// Names are not looked up, but come in pmtop's spelling: `cpu@EV\,cmask\=1@` is
/// `cpu/EV,cmask=1/`, and `duration_time` is `seconds`. The branch that a constant condition
/// does not take is dropped, and its events with it.
pub(crate) fn parse_perf(text: &str, facts: &dyn PerfFacts) -> Result<Expr, Diagnostic> {
    check_length(text)?;
    let mut parser = PerfParser {
        text,
        facts,
        at: 0,
        depth: 0,
    };
    let expr = parser.conditional()?;
    if !parser.rest().is_empty() {
        return Err(parser.expected("an operator"));
    }
    // A literal that this machine lacks does no harm in a dropped branch.
    if let Some((literal, span)) = expr.names().find(|(name, _)| name.starts_with('#')) {
        let message = format!("{} is not known for this machine", shortened(literal));
        return Err(Diagnostic::error(span, message));
    }
    Ok(expr)
}

/// The binary operators, loosest first.
const LEVELS: [&str; 6] = ["|", "^", "&", "<>", "+-", "*/%"];

/// A recursive-descent parser for perf's expressions, which works on the text with no lexer.
struct PerfParser<'a> {
    text: &'a str,
    facts: &'a dyn PerfFacts,
    at: usize,
    depth: usize,
}

impl<'a> PerfParser<'a> {
    /// Skips blanks, and gives what follows them.
    fn rest(&mut self) -> &'a str {
        let rest = self.text[self.at..].trim_start();
        self.at = self.text.len() - rest.len();
        rest
    }

    fn symbol(&mut self, symbols: &str) -> Option<char> {
        let symbol = self
            .rest()
            .chars()
            .next()
            .filter(|c| symbols.contains(*c))?;
        self.at += 1;
        Some(symbol)
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        let rest = self.rest();
        let found = &rest[..word_length(rest)] == keyword;
        if found {
            self.at += keyword.len();
        }
        found
    }

    fn expect(&mut self, symbol: &str) -> Result<(), Diagnostic> {
        match self.symbol(symbol) {
            Some(_) => Ok(()),
            None => Err(self.expected(symbol)),
        }
    }

    fn expected(&mut self, what: &str) -> Diagnostic {
        let length = self.rest().chars().next().map_or(0, char::len_utf8);
        Diagnostic::error(self.at..self.at + length, format!("expected {what} here"))
    }

    fn nested(
        &mut self,
        inner: impl FnOnce(&mut Self) -> Result<Expr, Diagnostic>,
    ) -> Result<Expr, Diagnostic> {
        if self.depth == MAX_DEPTH {
            return Err(too_deep(self.at..self.at));
        }
        self.depth += 1;
        let expr = inner(self);
        self.depth -= 1;
        expr
    }

    fn conditional(&mut self) -> Result<Expr, Diagnostic> {
        let then = self.binary(0)?;
        if !self.keyword("if") {
            return Ok(then);
        }
        let condition = self.binary(0)?;
        if !self.keyword("else") {
            return Err(self.expected("else"));
        }
        let otherwise = self.nested(Self::conditional)?;
        Ok(match constant(&condition) {
            Some(0.0) => otherwise,
            Some(_) => then,
            None => Expr::Call(FormulaFunction::If, vec![condition, then, otherwise]),
        })
    }

    fn binary(&mut self, level: usize) -> Result<Expr, Diagnostic> {
        let Some(symbols) = LEVELS.get(level) else {
            return self.operand();
        };
        let mut first = self.binary(level + 1)?;
        let mut rest = Vec::new();
        while let Some(symbol) = self.symbol(symbols) {
            // intel/perfmon writes `> =`.
            let or_equal = "<>".contains(symbol) && self.symbol("=").is_some();
            let next = self.binary(level + 1)?;
            if let Some(operator) = operator(symbol, or_equal) {
                rest.push((operator, next));
                continue;
            }
            first = rewritten(Expr::chain(first, std::mem::take(&mut rest)), symbol, next);
            // These operators deepen the tree without any nesting in the text.
            if height(&first) > MAX_DEPTH {
                return Err(too_deep(self.at..self.at));
            }
        }
        Ok(Expr::chain(first, rest))
    }

    fn operand(&mut self) -> Result<Expr, Diagnostic> {
        match self.symbol("-(") {
            Some('-') => Ok(Expr::Negate(Box::new(self.nested(Self::operand)?))),
            Some(_) => self.argument(")"),
            None => match self.number() {
                Some(number) => Ok(number),
                None => self.named(),
            },
        }
    }

    fn argument(&mut self, end: &str) -> Result<Expr, Diagnostic> {
        let argument = self.nested(Self::conditional)?;
        self.expect(end).map(|()| argument)
    }

    /// The number that comes next, if any. A name may start with a digit too, and is left alone.
    fn number(&mut self) -> Option<Expr> {
        let rest = self.rest();
        let digits = &rest[..number_length(rest)];
        if !digits.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
            return None;
        }
        let number = digits.parse().ok().filter(|n: &f64| n.is_finite())?;
        self.at += digits.len();
        Some(Expr::Number(number))
    }

    fn word(&mut self) -> Result<(String, TextSpan), Diagnostic> {
        let rest = self.rest();
        let word = &rest[..word_length(rest)];
        if ["", "if", "else"].contains(&word) {
            return Err(self.expected("a name or a number"));
        }
        let span = self.at..self.at + word.len();
        self.at = span.end;
        Ok((word.replace('@', "/").replace('\\', ""), span))
    }

    fn named(&mut self) -> Result<Expr, Diagnostic> {
        let (name, span) = self.word()?;
        if self.symbol("(").is_some() {
            return self.call(&name, span);
        }
        let literal = name.strip_prefix('#').map(str::to_ascii_lowercase);
        if let Some(number) = literal.and_then(|literal| self.facts.literal(&literal)) {
            return Ok(Expr::Number(number));
        }
        let name = match name.as_str() {
            "NaN" => return Ok(pair(Expr::Number(0.0), Operator::Divide, Expr::Number(0.0))),
            "duration_time" => "seconds".to_owned(),
            _ => name,
        };
        Ok(Expr::Name { name, span })
    }

    fn call(&mut self, name: &str, span: TextSpan) -> Result<Expr, Diagnostic> {
        let function = match name {
            "min" => FormulaFunction::Min,
            "max" => FormulaFunction::Max,
            "d_ratio" => FormulaFunction::Ratio,
            _ => return self.fact(name, span),
        };
        let arguments = vec![self.argument(",")?, self.argument(")")?];
        Ok(Expr::Call(function, arguments))
    }

    /// A call that asks about the machine, as the number that answers it.
    fn fact(&mut self, name: &str, span: TextSpan) -> Result<Expr, Diagnostic> {
        let ask: fn(&dyn PerfFacts, &str) -> f64 = match name {
            "has_event" => |facts, event| facts.has_event(event).into(),
            "source_count" => |facts, event| facts.source_count(event),
            "strcmp_cpuid_str" => |facts, id| facts.is_cpu(id).into(),
            _ => {
                let message = format!("unknown function {}", shortened(name));
                return Err(Diagnostic::error(span, message));
            }
        };
        let (subject, _) = self.word()?;
        self.expect(")")?;
        Ok(Expr::Number(ask(self.facts, &subject)))
    }
}

/// The length of the name that starts `text`. Between a pair of `@`, terms need no escapes: some
/// tables leave them out.
fn word_length(text: &str) -> usize {
    let (mut escaped, mut in_terms) = (false, false);
    text.find(|character: char| {
        let belongs = character.is_ascii_alphanumeric()
            || "_.:@?#\\".contains(character)
            || (escaped || in_terms) && "-,=".contains(character);
        escaped = character == '\\';
        in_terms ^= character == '@';
        !belongs
    })
    .unwrap_or(text.len())
}

fn operator(symbol: char, or_equal: bool) -> Option<Operator> {
    Some(match symbol {
        '+' => Operator::Add,
        '-' => Operator::Subtract,
        '*' => Operator::Multiply,
        '/' => Operator::Divide,
        '<' if or_equal => Operator::LessOrEqual,
        '<' => Operator::Less,
        '>' if or_equal => Operator::GreaterOrEqual,
        '>' => Operator::Greater,
        _ => return None,
    })
}

/// The operators that formulas lack, in terms of what they have.
fn rewritten(left: Expr, symbol: char, right: Expr) -> Expr {
    match symbol {
        '|' => Expr::Call(FormulaFunction::Max, vec![truth(left), truth(right)]),
        '&' => Expr::Call(FormulaFunction::Min, vec![truth(left), truth(right)]),
        '^' => pair(truth(left), Operator::NotEqual, truth(right)),
        _ => Expr::Call(FormulaFunction::Mod, vec![left, right]),
    }
}

/// 1 if an expression is not 0, and otherwise 0.
fn truth(expr: Expr) -> Expr {
    pair(expr, Operator::NotEqual, Expr::Number(0.0))
}

fn pair(left: Expr, operator: Operator, right: Expr) -> Expr {
    Expr::chain(left, vec![(operator, right)])
}

/// The value of an expression that has no names.
fn constant(expr: &Expr) -> Option<f64> {
    if expr.names().next().is_some() {
        return None;
    }
    Program::compile(expr)
        .evaluate(&|_| Value::Absent(Absence::Undefined))
        .number()
}

fn height(expr: &Expr) -> usize {
    1 + match expr {
        Expr::Number(_) | Expr::Name { .. } => 0,
        Expr::Negate(operand) => height(operand),
        Expr::Chain(first, rest) => {
            let heights = rest.iter().map(|(_, operand)| height(operand));
            heights.fold(height(first), usize::max)
        }
        Expr::Call(_, arguments) => arguments.iter().map(height).fold(0, usize::max),
    }
}
