//! A formula as a tree, and the tree written back as text.

use std::fmt;

use super::{diagnostic::TextSpan, names::quoted};

/// A parsed formula. Its names are not resolved yet.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Expr {
    Number(f64),
    /// An event, a metric or a reserved word. The span includes any quotes.
    Name {
        name: String,
        span: TextSpan,
    },
    Negate(Box<Expr>),
    /// Operators of one precedence, applied from the left. Flat, so that a long sum is not deep.
    Chain(Box<Expr>, Vec<(Operator, Expr)>),
    Call(FormulaFunction, Vec<Expr>),
}

/// A binary operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    NotEqual,
}

/// How tightly a form binds, loosest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Precedence {
    Comparison,
    Sum,
    Product,
    Operand,
}

impl Operator {
    pub(super) fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
            Self::Equal => "==",
            Self::NotEqual => "!=",
        }
    }

    pub(super) fn precedence(self) -> Precedence {
        match self {
            Self::Add | Self::Subtract => Precedence::Sum,
            Self::Multiply | Self::Divide => Precedence::Product,
            _ => Precedence::Comparison,
        }
    }
}

/// A function that formulas can call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FormulaFunction {
    Ratio,
    Sum,
    Min,
    Max,
    Abs,
    Mod,
    If,
    Rate,
    Baseline,
}

impl FormulaFunction {
    /// Each function by the name that calls it; the first name is the one written back.
    pub(super) const NAMED: [(&str, Self); 10] = [
        ("ratio", Self::Ratio),
        ("d_ratio", Self::Ratio),
        ("sum", Self::Sum),
        ("min", Self::Min),
        ("max", Self::Max),
        ("abs", Self::Abs),
        ("mod", Self::Mod),
        ("if", Self::If),
        ("rate", Self::Rate),
        ("baseline", Self::Baseline),
    ];

    pub(super) fn named(name: &str) -> Option<Self> {
        let (_, function) = Self::NAMED.iter().find(|(known, _)| *known == name)?;
        Some(*function)
    }

    fn name(self) -> &'static str {
        let named = Self::NAMED.iter().find(|(_, function)| *function == self);
        named.map_or("", |(name, _)| name)
    }

    /// Whether it can be called with so many arguments.
    pub(super) fn takes(self, arguments: usize) -> bool {
        match self {
            Self::Abs | Self::Rate | Self::Baseline => arguments == 1,
            Self::Ratio | Self::Mod => arguments == 2,
            Self::If => arguments == 3,
            Self::Sum | Self::Min | Self::Max => arguments >= 1,
        }
    }

    /// How to call it, for a message.
    pub(super) fn usage(self) -> String {
        let parameters = match self {
            Self::Abs | Self::Rate | Self::Baseline => "x",
            Self::Ratio | Self::Mod => "a, b",
            Self::If => "condition, a, b",
            Self::Sum | Self::Min | Self::Max => "a, b, ...",
        };
        format!("{}({parameters})", self.name())
    }
}

impl Expr {
    /// The expressions directly inside this one.
    pub fn operands_mut(&mut self) -> Vec<&mut Self> {
        match self {
            Self::Number(_) | Self::Name { .. } => Vec::new(),
            Self::Negate(operand) => vec![operand],
            Self::Chain(first, rest) => {
                let rest = rest.iter_mut().map(|(_, operand)| operand);
                std::iter::once(&mut **first).chain(rest).collect()
            }
            Self::Call(_, arguments) => arguments.iter_mut().collect(),
        }
    }

    /// A chain, or `first` alone if nothing follows it.
    pub(super) fn chain(first: Self, rest: Vec<(Operator, Self)>) -> Self {
        if rest.is_empty() {
            first
        } else {
            Self::Chain(Box::new(first), rest)
        }
    }

    /// Each name as often as it is written, in the order of the text.
    pub fn names(&self) -> impl Iterator<Item = (&str, TextSpan)> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            loop {
                match pending.pop()? {
                    Self::Number(_) => {}
                    Self::Name { name, span } => return Some((name.as_str(), span.clone())),
                    Self::Negate(operand) => pending.push(operand),
                    Self::Chain(first, rest) => {
                        pending.extend(rest.iter().rev().map(|(_, operand)| operand));
                        pending.push(first);
                    }
                    Self::Call(_, arguments) => pending.extend(arguments.iter().rev()),
                }
            }
        })
    }

    fn precedence(&self) -> Precedence {
        match self {
            Self::Chain(_, rest) if !rest.is_empty() => rest[0].0.precedence(),
            _ => Precedence::Operand,
        }
    }

    fn write_operand(&self, out: &mut fmt::Formatter<'_>, parenthesised: bool) -> fmt::Result {
        if parenthesised {
            write!(out, "({self})")
        } else {
            write!(out, "{self}")
        }
    }
}

/// Text that means the same whatever names are defined later: hyphenated names are quoted.
impl fmt::Display for Expr {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => {
                let (plain, scientific) = (number.to_string(), format!("{number:e}"));
                let long = plain.len() > scientific.len() + 2;
                out.write_str(if long { &scientific } else { &plain })
            }
            Self::Name { name, .. } => out.write_str(&quoted(name)),
            Self::Negate(operand) => {
                out.write_str("-")?;
                operand.write_operand(out, operand.precedence() < Precedence::Operand)
            }
            Self::Chain(first, rest) => {
                first.write_operand(out, first.precedence() <= self.precedence())?;
                rest.iter().try_for_each(|(operator, operand)| {
                    write!(out, " {} ", operator.symbol())?;
                    operand.write_operand(out, operand.precedence() <= self.precedence())
                })
            }
            Self::Call(function, arguments) => {
                write!(out, "{}(", function.name())?;
                for (index, argument) in arguments.iter().enumerate() {
                    write!(out, "{}{argument}", if index == 0 { "" } else { ", " })?;
                }
                out.write_str(")")
            }
        }
    }
}
