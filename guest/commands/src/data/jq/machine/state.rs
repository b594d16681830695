//! What the machine keeps on its stacks.

use super::Event;
use crate::data::jq::list::List;
use crate::data::jq::operators::Operator;
use crate::data::jq::program::{Depth, Id};
use crate::data::jq::value::Value;
use std::cell::Cell;
use std::rc::Rc;

pub type Scope = List<Binding>;

#[derive(Clone)]
pub enum Binding {
    Value(Value),
    Closure(Id, Scope),
    State(Rc<Cell<Value>>),
}

/// Inside `path(f)`, each key followed so far with the value it led to, down to the root. Otherwise empty.
pub type Trail = List<(Value, Value)>;

/// What to do with an output. `fork` and `forks` are heights of the stack of forks.
#[derive(Clone)]
pub enum Frame {
    Pipe(Id, Scope),
    Key { target: Id, optional: bool, scope: Scope, input: Value },
    Index { key: Value, optional: bool },
    Each { optional: bool },
    Right { operator: Operator, left: Id, scope: Scope, input: Value },
    Left { operator: Operator, right: Value },
    Operand { node: Id, operands: Vec<Value>, scope: Scope, input: Value },
    Branch { yes: Id, no: Id, scope: Scope, input: Value },
    Bind { body: Id, scope: Scope, input: Value },
    Fold { body: Id, is_reduce: bool, scope: Scope, input: Value },
    Store { state: Depth, extract: Id, scope: Scope },
    Try { forks: usize, handler: Id, scope: Scope, trail: Trail },
    Label { forks: usize, label: Value },
    KeepTrue { fork: usize },
    Append { fork: usize },
    Modified { fork: usize },
    Cut { forks: usize },
    Resume(Trail),
    Path(Trail),
}

pub enum Choice {
    Run(Id, Scope, Value),
    /// Taken on an error only.
    Fallback(Id, Scope, Value),
    Each(Value, usize),
    Range {
        next: f64,
        end: f64,
        step: f64,
    },
    Collected(Vec<Value>),
    Reduced(Rc<Cell<Value>>),
    /// Taken if the update gave nothing.
    Modify(Box<Modification>),
    Spent,
}

pub struct Fork {
    pub choice: Choice,
    pub frames: List<Frame>,
    pub trail: Trail,
}

/// A `|=` under way.
pub struct Modification {
    pub root: Value,
    pub paths: Value,
    pub done: usize,
    pub deleted: Vec<Value>,
    pub update: Id,
    pub scope: Scope,
}

impl Modification {
    pub fn path(&self) -> Option<Value> {
        self.paths.items()?.get(self.done).cloned()
    }
}

pub enum Next {
    Run(Id, Scope, Value),
    Yield(Value),
    Backtrack,
    Pause(Event),
}
