//! A program as parsed.

use super::code::{Arithmetic, Builtin, Comparison, Redirect, Source};

#[derive(Default)]
pub struct Ast {
    pub begin: Vec<Statement>,
    pub begin_file: Vec<Statement>,
    pub rules: Vec<Statement>,
    pub end_file: Vec<Statement>,
    pub end: Vec<Statement>,
    pub functions: Vec<Function>,
}

pub struct Function {
    pub name: String,
    pub parameters: Vec<String>,
    pub body: Statement,
}

pub enum Statement {
    Block(Vec<Statement>),
    Expression(Expr),
    Print {
        formatted: bool,
        arguments: Vec<Expr>,
        redirect: Option<(Redirect, Expr)>,
    },
    /// The branches of an `else if` chain, and the last `else`.
    If(Vec<(Expr, Statement)>, Option<Box<Statement>>),
    /// A rule with two patterns.
    Range(Expr, Expr, Box<Statement>),
    Loop {
        test_first: bool,
        condition: Option<Expr>,
        step: Option<Box<Statement>>,
        body: Box<Statement>,
    },
    ForIn(String, Expr, Box<Statement>),
    /// `default` has no label.
    Switch(Expr, Vec<(Option<Expr>, Statement)>),
    Delete(Expr),
    Break,
    Continue,
    Next,
    NextFile,
    Exit(Option<Expr>),
    Return(Option<Expr>),
}

pub enum Expr {
    Number(f64),
    String(Vec<u8>),
    /// Matches `$0`, unless it stands where a regular expression is wanted.
    Regex(Vec<u8>),
    /// `@/…/`, which is a value.
    TypedRegex(Vec<u8>),
    Variable(String),
    Field(Box<Expr>),
    Element(Box<Expr>, Vec<Expr>),
    /// In parentheses. Several are allowed only before `in` and after `print`.
    Group(Vec<Expr>),
    Assign(Box<Expr>, Box<Expr>),
    /// `+=` and its like, and `++` before its operand.
    Update(Arithmetic, Box<Expr>, Box<Expr>),
    /// `++` or `--` after its operand.
    Step(Arithmetic, Box<Expr>),
    Arithmetic(Arithmetic, Box<Expr>, Box<Expr>),
    Compare(Comparison, Box<Expr>, Box<Expr>),
    Matches(Box<Expr>, Box<Expr>),
    In(Vec<Expr>, Box<Expr>),
    And(Box<Expr>, Box<Expr>),
    Or(Box<Expr>, Box<Expr>),
    Not(Box<Expr>),
    Conditional(Box<[Expr; 3]>),
    Concatenate(Vec<Expr>),
    Builtin(Builtin, Vec<Expr>),
    Call(String, Vec<Expr>),
    /// `@name(…)`, where the variable holds the function's name.
    IndirectCall(String, Vec<Expr>),
    Getline {
        source: Source,
        name: Option<Box<Expr>>,
        target: Option<Box<Expr>>,
    },
}

impl Expr {
    pub fn record() -> Self {
        Self::Field(Box::new(Self::Number(0.0)))
    }

    pub fn is_place(&self) -> bool {
        matches!(self, Self::Variable(_) | Self::Field(_) | Self::Element(..))
    }
}
