//! Tokens to a tree.

use super::{
    diagnostic::{Diagnostic, TextSpan},
    expr::{Expr, FormulaFunction, Operator, Precedence},
    lexer::{Token, tokens},
    limits::{MAX_DEPTH, check_length, too_deep},
    lookup::{KnownNames, Lookup},
};

/// A formula's tree, or its first fault.
pub(crate) fn parse(text: &str, names: &dyn KnownNames) -> Result<Expr, Diagnostic> {
    FormulaParser::run(text, names, Some("baseline() is only for stat --fail-if"))
}

/// Like [`parse`], for a test of one run against another, where `baseline(x)` has a meaning.
pub(crate) fn parse_condition(text: &str, names: &dyn KnownNames) -> Result<Expr, Diagnostic> {
    FormulaParser::run(text, names, None)
}

/// A recursive-descent parser for pmtop's own formulas.
struct FormulaParser<'a> {
    tokens: Vec<(Token<'a>, TextSpan)>,
    at: usize,
    depth: usize,
    /// Why `baseline` may not be called here.
    no_baseline: Option<&'static str>,
}

impl<'a> FormulaParser<'a> {
    fn run(
        text: &'a str,
        names: &'a dyn KnownNames,
        no_baseline: Option<&'static str>,
    ) -> Result<Expr, Diagnostic> {
        check_length(text)?;
        let mut parser = Self {
            tokens: tokens(Lookup { text, names }),
            at: 0,
            depth: 0,
            no_baseline,
        };
        let expr = parser.chain(Precedence::Comparison)?;
        match parser.advance() {
            (Token::End, _) => Ok(expr),
            (Token::Close, span) => Err(Diagnostic::error(span, "this ) closes nothing")),
            other => Err(after_operand(other)),
        }
    }

    fn peek(&self) -> &Token<'a> {
        &self.tokens[self.at].0
    }

    /// The next token; the last one comes again and again.
    fn advance(&mut self) -> (Token<'a>, TextSpan) {
        let token = self.tokens[self.at].clone();
        self.at = (self.at + 1).min(self.tokens.len() - 1);
        token
    }

    fn chain(&mut self, precedence: Precedence) -> Result<Expr, Diagnostic> {
        let tighter = match precedence {
            Precedence::Comparison => Precedence::Sum,
            Precedence::Sum => Precedence::Product,
            Precedence::Product => Precedence::Operand,
            Precedence::Operand => return self.operand(),
        };
        let first = self.chain(tighter)?;
        let mut rest = Vec::new();
        while let Token::Operator(operator) = *self.peek()
            && operator.precedence() == precedence
        {
            self.advance();
            rest.push((operator, self.chain(tighter)?));
        }
        Ok(Expr::chain(first, rest))
    }

    fn operand(&mut self) -> Result<Expr, Diagnostic> {
        let (token, span) = self.advance();
        match token {
            Token::Number(number) => Ok(Expr::Number(number)),
            Token::Name(name) => Ok(Expr::Name {
                name: name.to_owned(),
                span,
            }),
            Token::Operator(Operator::Subtract) => {
                let operand = self.nested(span, Self::operand)?;
                Ok(Expr::Negate(Box::new(operand)))
            }
            Token::Open => self.nested(span, |parser| {
                let inner = parser.chain(Precedence::Comparison)?;
                parser.close().map(|_| inner)
            }),
            Token::FormulaFunction(function) => {
                self.nested(span.clone(), |parser| parser.call(function, span))
            }
            Token::Fault(fault) => Err(fault),
            Token::End => Err(Diagnostic::hint(span, "a name or a number is still needed")),
            _ => Err(Diagnostic::error(span, "expected a name or a number here")),
        }
    }

    fn nested(
        &mut self,
        span: TextSpan,
        inner: impl FnOnce(&mut Self) -> Result<Expr, Diagnostic>,
    ) -> Result<Expr, Diagnostic> {
        if self.depth == MAX_DEPTH {
            return Err(too_deep(span));
        }
        self.depth += 1;
        let expr = inner(self);
        self.depth -= 1;
        expr
    }

    fn call(&mut self, function: FormulaFunction, name: TextSpan) -> Result<Expr, Diagnostic> {
        let outside = self.no_baseline;
        if function == FormulaFunction::Baseline {
            if let Some(reason) = outside {
                return Err(Diagnostic::error(name, reason));
            }
            self.no_baseline = Some("a baseline has no baseline of its own");
        }
        // The lexer takes a word for a function only before a parenthesis.
        self.advance();
        let mut arguments = Vec::new();
        if *self.peek() != Token::Close {
            arguments.push(self.chain(Precedence::Comparison)?);
        }
        while *self.peek() == Token::Comma {
            self.advance();
            arguments.push(self.chain(Precedence::Comparison)?);
        }
        self.no_baseline = outside;
        let end = self.close()?.end;
        if !function.takes(arguments.len()) {
            let message = format!("wrong number of arguments: write {}", function.usage());
            return Err(Diagnostic::error(name.start..end, message));
        }
        Ok(Expr::Call(function, arguments))
    }

    fn close(&mut self) -> Result<TextSpan, Diagnostic> {
        match self.advance() {
            (Token::Close, span) => Ok(span),
            (Token::End, span) => Err(Diagnostic::hint(span, "a closing ) is still needed")),
            other => Err(after_operand(other)),
        }
    }
}

/// What is wrong with a token that follows a complete operand.
fn after_operand((token, span): (Token<'_>, TextSpan)) -> Diagnostic {
    match token {
        Token::Fault(fault) => fault,
        Token::Comma => Diagnostic::error(
            span,
            "a comma only parts a function's arguments; write numbers as 1000 or 0.5",
        ),
        _ => Diagnostic::error(span, "expected an operator, such as * or /, before this"),
    }
}
