//! The instructions that the parser writes and the machine runs, over a stack of numbers.

use crate::data::decimal::Decimal;

/// A variable, an array and a function can share a name, and so its number.
pub type Name = usize;

#[derive(Default)]
pub struct Names(indexmap::IndexSet<String, foldhash::fast::FixedState>);

impl Names {
    pub fn number(&mut self, name: &str) -> Name {
        self.0.insert_full(name.to_owned()).0
    }

    pub fn text(&self, name: Name) -> &str {
        &self.0[name]
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }
}

#[derive(Clone, Copy)]
pub enum Place {
    Variable(Name),
    /// Its index is on the stack.
    Element(Name),
    Scale,
    InputBase,
    OutputBase,
    Last,
}

#[derive(Clone, Copy)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
    Compare(fn(std::cmp::Ordering) -> bool),
}

pub enum Instruction {
    /// The digits, since their base is known only at run time, and their value in base ten.
    Constant(Vec<u8>, Decimal),
    Push(i8),
    Load(Place),
    /// Leaves the value on the stack.
    Store(Place),
    Duplicate,
    Discard,
    Binary(Operator),
    Negate,
    Not,
    Length,
    ScaleOf,
    SquareRoot,
    Read,
    Jump(usize),
    JumpIfZero(usize),
    /// An argument is the name of an array, or None for a number on the stack.
    Call(Name, Vec<Option<Name>>),
    Return,
    /// Prints a line, unless the value came from a void function.
    Show,
    Print,
    Text(Vec<u8>),
    Halt,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Local {
    Number(Name),
    Array(Name),
    /// `*name[]`
    SharedArray(Name),
}

#[derive(Default)]
pub struct Function {
    pub name: String,
    pub is_void: bool,
    pub parameters: Vec<Local>,
    pub autos: Vec<Local>,
    pub code: Vec<Instruction>,
}
