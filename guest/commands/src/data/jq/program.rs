//! A compiled filter: a tree in which every name is already resolved.

use super::builtins::Native;
use super::operators::Operator;
use super::value::Value;

/// A node's place in the program.
pub type Id = usize;

/// How many bindings lie above the one meant.
pub type Depth = usize;

pub const IDENTITY: Id = 0;
pub const EMPTY: Id = 1;

pub enum Node {
    Identity,
    Empty,
    Literal(Value),
    Variable(Depth),
    Pipe(Id, Id),
    Comma(Id, Id),
    Index {
        target: Id,
        key: Id,
        optional: bool,
    },
    Each {
        target: Id,
        optional: bool,
    },
    Binary(Operator, Id, Id),
    If(Id, Id, Id),
    /// `a // b`
    Alternative(Id, Id),
    Try {
        body: Id,
        handler: Id,
    },
    /// `?//`: the first, and the second if anything that follows fails.
    Fallback(Id, Id),
    /// `[f]`
    Collect(Id),
    /// Runs once for each combination of the operands' outputs. The first operand varies slowest.
    Apply(Operation, Box<[Id]>),
    /// `source as $x | body`. If `tracked`, the source moves the current path, as that of `foreach` does.
    Bind {
        source: Id,
        body: Id,
        tracked: bool,
    },
    /// `reduce` or `foreach`: binds the state, then runs `body`, which ends in a `Step`.
    Fold {
        init: Id,
        body: Id,
        is_reduce: bool,
    },
    Step {
        state: Depth,
        update: Id,
        extract: Id,
    },
    Label(Id),
    Break(Depth),
    /// `outer` leads to the bindings at the definition. A builtin has none.
    Call {
        function: usize,
        outer: Option<Depth>,
        arguments: Box<[Id]>,
    },
    Parameter(Depth),
    Path(Id),
    First(Id),
}

#[derive(Clone, Copy)]
pub enum Operation {
    /// Its operands are its arguments, last first.
    Native(Native),
    Math(fn(f64) -> f64),
    /// Keys and values in turn.
    Object,
    /// The pieces of a string, last first.
    Concatenate,
    /// From, up to, by.
    Range,
    GetPath,
    /// `=` and `+=` with their like: the right side, then the array of paths.
    Assign(Operator),
    /// `|=`: the array of paths.
    Modify(Id),
    Input,
    Now,
    /// Writes its operand to stderr.
    Report,
    /// The status.
    Halt,
}

pub struct Program {
    pub nodes: Vec<Node>,
    /// The body of each function.
    pub functions: Vec<Id>,
    pub main: Id,
}
