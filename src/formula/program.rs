//! Evaluation, and the only use of evalexpr.
//!
//! evalexpr knows nothing of absent values, divides integers as integers, and recurses without a
//! bound. So a formula is cut into a list of stages, each a small tree of arithmetic over the
//! variables `a` to `h`. Those trees are generated here: no text of the user's is in them.

use std::{array, mem};

use evalexpr::{EvalexprError, EvalexprResult, Node};
use rustc_hash::FxHashMap;

use super::{
    expr::{Expr, FormulaFunction, Operator, Precedence},
    reserved::ReservedWord,
};
use crate::value::{Absence, Note, Quality, Value};

const VARIABLES: [char; 8] = ['a', 'b', 'c', 'd', 'e', 'f', 'g', 'h'];
/// Stands for the next variable in a [`PendingStage`].
const BLANK: &str = "#";
/// Programs of up to this many stages keep their results on the stack.
const MAX_INLINE_STAGES: usize = 8;
const UNDEFINED: Value = Value::Absent(Absence::Undefined);

/// A formula, ready to be evaluated many times.
#[derive(Clone, Debug)]
pub(crate) struct Program {
    names: Vec<String>,
    stages: Vec<Stage>,
    result: StageOperand,
}

/// Where a stage gets a value from.
#[derive(Clone, Copy, Debug)]
enum StageOperand {
    Constant(Value),
    /// A name, by its index in the program's names.
    Input(usize),
    /// The same, inside `baseline()`.
    Baseline(usize),
    /// The result of an earlier stage.
    Stage(usize),
}

/// An operand of arithmetic.
#[derive(Clone, Copy, Debug)]
struct ArithmeticOperand {
    source: StageOperand,
    /// It is not subtracted, negated, divided by or compared, so a lower bound of it can give one
    /// of the result.
    keeps_bound: bool,
}

/// One step of a program.
#[derive(Clone, Debug)]
enum Stage {
    Arithmetic(Node, Vec<ArithmeticOperand>),
    FormulaFunction(fn(f64, f64) -> f64, [ArithmeticOperand; 2]),
    /// A condition and its two branches.
    Choice([StageOperand; 3]),
}

impl Program {
    pub fn compile(expr: &Expr) -> Self {
        let mut compiler = Compiler::default();
        let result = compiler.operand(expr);
        Self {
            names: compiler.names,
            stages: compiler.stages,
            result,
        }
    }

    /// The inputs, each once, reserved words among them.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The formula's value, given that of each of its [`names`](Self::names) by index.
    pub fn evaluate(&self, input: &dyn Fn(usize) -> Value) -> Value {
        self.evaluate_against(input, &|_| Value::Absent(Absence::NotCounted))
    }

    /// The same, where names inside `baseline(...)` take their values from `baseline`.
    pub fn evaluate_against(
        &self,
        input: &dyn Fn(usize) -> Value,
        baseline: &dyn Fn(usize) -> Value,
    ) -> Value {
        let (mut few, mut many) = ([UNDEFINED; MAX_INLINE_STAGES], Vec::new());
        let results = if self.stages.len() <= MAX_INLINE_STAGES {
            &mut few[..]
        } else {
            many.resize(self.stages.len(), UNDEFINED);
            &mut many[..]
        };
        for (index, stage) in self.stages.iter().enumerate() {
            results[index] = stage.evaluate(|operand| operand.value(input, baseline, results));
        }
        self.result.value(input, baseline, results)
    }
}

impl StageOperand {
    fn value(
        self,
        input: &dyn Fn(usize) -> Value,
        baseline: &dyn Fn(usize) -> Value,
        results: &[Value],
    ) -> Value {
        match self {
            Self::Constant(value) => value,
            Self::Input(index) => input(index),
            Self::Baseline(index) => baseline(index),
            Self::Stage(index) => results[index],
        }
    }
}

impl Stage {
    fn evaluate(&self, value: impl Fn(StageOperand) -> Value) -> Value {
        match self {
            Self::Arithmetic(tree, operands) => {
                evaluate_with_bound(operands, &value, |values| arithmetic(tree, values))
            }
            Self::FormulaFunction(function, operands) => {
                evaluate_with_bound(operands, &value, |values| {
                    values[0].zip(values[1], |a, b| function(a, b) + 0.0)
                })
            }
            Self::Choice([condition, then, otherwise]) => {
                let condition = value(*condition);
                let result = match condition.number() {
                    None => condition,
                    Some(0.0) => condition.zip(value(*otherwise), |_, taken| taken),
                    Some(_) => condition.zip(value(*then), |_, taken| taken),
                };
                if condition.has(Note::Partial) {
                    result.without_bound()
                } else {
                    result
                }
            }
        }
    }
}

/// A tree's value, with these values as its variables.
fn arithmetic(tree: &Node, values: &[Value]) -> Value {
    let mut variables = Variables(array::from_fn(|_| evalexpr::Value::Empty));
    let mut all = Value::Number(0.0, Quality::EXACT);
    for (variable, value) in variables.0.iter_mut().zip(values) {
        all = all.zip(*value, |_, number| {
            *variable = evalexpr::Value::Float(number);
            0.0
        });
    }
    all.map(|_| match tree.eval_with_context(&variables) {
        // Adding zero turns -0 into 0.
        Ok(evalexpr::Value::Float(number)) => number + 0.0,
        Ok(evalexpr::Value::Boolean(holds)) => f64::from(holds),
        _ => f64::NAN,
    })
}

/// Applies `operation` to the operands' values. The result is a lower bound only if it rises with
/// each operand that is one.
fn evaluate_with_bound(
    operands: &[ArithmeticOperand],
    value: impl Fn(StageOperand) -> Value,
    operation: impl Fn(&[Value]) -> Value,
) -> Value {
    let mut values = [UNDEFINED; VARIABLES.len()];
    for (slot, operand) in values.iter_mut().zip(operands) {
        *slot = value(operand.source);
    }
    let result = operation(&values[..operands.len()]);
    if !result.has(Note::Partial) {
        return result;
    }
    for (at, operand) in operands.iter().enumerate() {
        if !values[at].has(Note::Partial) {
            continue;
        }
        // Only the numbers tell whether it is multiplied by a negative one.
        let mut raised = values;
        raised[at] = values[at].map(|number| number + number.abs() + 1.0);
        if !operand.keeps_bound || operation(&raised[..operands.len()]).number() < result.number() {
            return result.without_bound();
        }
    }
    result
}

/// Arithmetic that is not yet a stage: text with a blank for each operand.
struct PendingStage {
    text: String,
    operands: Vec<ArithmeticOperand>,
}

impl PendingStage {
    fn drop_bounds(&mut self) {
        for operand in &mut self.operands {
            operand.keeps_bound = false;
        }
    }
}

impl From<StageOperand> for PendingStage {
    fn from(operand: StageOperand) -> Self {
        Self {
            text: BLANK.into(),
            operands: vec![ArithmeticOperand {
                source: operand,
                keeps_bound: true,
            }],
        }
    }
}

/// Turns a tree into the stages of a `Program`.
#[derive(Default)]
struct Compiler {
    names: Vec<String>,
    indices: FxHashMap<String, usize>,
    stages: Vec<Stage>,
    in_baseline: bool,
}

impl Compiler {
    fn operand(&mut self, expr: &Expr) -> StageOperand {
        let pending = self.pending(expr);
        self.seal(pending)
    }

    fn pending(&mut self, expr: &Expr) -> PendingStage {
        match expr {
            Expr::Number(number) => StageOperand::Constant(Value::exact(*number)).into(),
            Expr::Name { name, .. } => self.input(name).into(),
            Expr::Negate(operand) => PendingStage {
                text: format!("(-{BLANK})"),
                operands: vec![ArithmeticOperand {
                    source: self.operand(operand),
                    keeps_bound: false,
                }],
            },
            Expr::Chain(first, rest) => {
                self.chain(first, rest.iter().map(|(operator, next)| (*operator, next)))
            }
            Expr::Call(function, arguments) => self.call(*function, arguments),
        }
    }

    fn input(&mut self, name: &str) -> StageOperand {
        let index = *self.indices.entry(name.to_owned()).or_insert_with(|| {
            self.names.push(name.to_owned());
            self.names.len() - 1
        });
        if self.in_baseline {
            StageOperand::Baseline(index)
        } else {
            StageOperand::Input(index)
        }
    }

    fn chain<'a>(
        &mut self,
        first: &Expr,
        rest: impl Iterator<Item = (Operator, &'a Expr)>,
    ) -> PendingStage {
        let first = self.pending(first);
        rest.fold(first, |left, (operator, right)| {
            let right = self.pending(right);
            self.join(left, operator, right)
        })
    }

    /// Applies an operator. A divisor or a compared value is a stage of its own, since an infinity
    /// there would otherwise vanish into a finite result, as in `1 / (1 / 0)`.
    fn join(
        &mut self,
        mut left: PendingStage,
        operator: Operator,
        mut right: PendingStage,
    ) -> PendingStage {
        let compares = operator.precedence() == Precedence::Comparison;
        let is_full = left.operands.len() + right.operands.len() > VARIABLES.len();
        if compares || is_full {
            left = self.seal(left).into();
        }
        if compares || is_full || operator == Operator::Divide {
            right = self.seal(right).into();
        }
        if compares {
            left.drop_bounds();
        }
        if compares || matches!(operator, Operator::Subtract | Operator::Divide) {
            right.drop_bounds();
        }
        left.text = format!("({} {} {})", left.text, operator.symbol(), right.text);
        left.operands.append(&mut right.operands);
        if compares {
            // evalexpr cannot calculate with the boolean that it gives.
            left = self.seal(left).into();
        }
        left
    }

    fn call(&mut self, function: FormulaFunction, arguments: &[Expr]) -> PendingStage {
        match (function, arguments) {
            (FormulaFunction::Sum, [first, rest @ ..]) => {
                self.chain(first, rest.iter().map(|next| (Operator::Add, next)))
            }
            (FormulaFunction::Min, [first, rest @ ..]) => {
                self.fold(f64::min, [true; 2], first, rest)
            }
            (FormulaFunction::Max, [first, rest @ ..]) => {
                self.fold(f64::max, [true; 2], first, rest)
            }
            (FormulaFunction::Ratio, [a, b @ ..]) => {
                let ratio = |a, b| if b == 0.0 { 0.0 } else { a / b };
                self.fold(ratio, [true, false], a, b)
            }
            (FormulaFunction::Mod, [a, b @ ..]) => {
                self.fold(|a, b| a.trunc() % b.trunc(), [false; 2], a, b)
            }
            (FormulaFunction::Abs, [x]) => {
                self.fold(|x, _| x.abs(), [false; 2], x, &[Expr::Number(0.0)])
            }
            (FormulaFunction::If, [condition, then, otherwise]) => {
                let operands = [condition, then, otherwise].map(|expr| self.operand(expr));
                self.push(Stage::Choice(operands)).into()
            }
            (FormulaFunction::Rate, [x]) => {
                let (x, seconds) = (self.pending(x), self.input(ReservedWord::Seconds.name()));
                self.join(x, Operator::Divide, seconds.into())
            }
            (FormulaFunction::Baseline, [x]) => {
                let outside = mem::replace(&mut self.in_baseline, true);
                let pending = self.pending(x);
                self.in_baseline = outside;
                pending
            }
            // The parsers refuse any other number of arguments.
            _ => StageOperand::Constant(UNDEFINED).into(),
        }
    }

    /// `keeps_bounds` says of the function's two arguments whether it rises with them.
    fn fold(
        &mut self,
        function: fn(f64, f64) -> f64,
        keeps_bounds: [bool; 2],
        first: &Expr,
        rest: &[Expr],
    ) -> PendingStage {
        let mut left = self.operand(first);
        for next in rest {
            let sources = [left, self.operand(next)];
            let operands = array::from_fn(|at| ArithmeticOperand {
                source: sources[at],
                keeps_bound: keeps_bounds[at],
            });
            left = self.push(Stage::FormulaFunction(function, operands));
        }
        left.into()
    }

    fn push(&mut self, stage: Stage) -> StageOperand {
        self.stages.push(stage);
        StageOperand::Stage(self.stages.len() - 1)
    }

    /// Makes a stage of pending arithmetic, unless it is a lone operand already.
    fn seal(&mut self, PendingStage { mut text, operands }: PendingStage) -> StageOperand {
        if text == BLANK {
            return operands[0].source;
        }
        for variable in &VARIABLES[..operands.len()] {
            text = text.replacen(BLANK, variable.encode_utf8(&mut [0; 4]), 1);
        }
        match evalexpr::build_operator_tree(&text) {
            Ok(mut tree) => {
                drop_parentheses(&mut tree);
                self.push(Stage::Arithmetic(tree, operands))
            }
            Err(_) => StageOperand::Constant(UNDEFINED),
        }
    }
}

/// evalexpr keeps a node for each pair of parentheses, and allocates to evaluate it.
fn drop_parentheses(node: &mut Node) {
    while *node.operator() == evalexpr::Operator::RootNode
        && let Some(inner) = node.children_mut().pop()
    {
        *node = inner;
    }
    node.children_mut().iter_mut().for_each(drop_parentheses);
}

/// The values of `a` to `h`, as evalexpr's context.
struct Variables([evalexpr::Value; VARIABLES.len()]);

impl evalexpr::Context for Variables {
    fn get_value(&self, name: &str) -> Option<&evalexpr::Value> {
        let index = name.bytes().next()?.checked_sub(b'a')?;
        self.0.get(usize::from(index))
    }

    fn call_function(&self, name: &str, _: &evalexpr::Value) -> EvalexprResult<evalexpr::Value> {
        Err(EvalexprError::FunctionIdentifierNotFound(name.to_owned()))
    }

    fn are_builtin_functions_disabled(&self) -> bool {
        true
    }

    fn set_builtin_functions_disabled(&mut self, _: bool) -> EvalexprResult<()> {
        Err(EvalexprError::BuiltinFunctionsCannotBeEnabled)
    }
}
