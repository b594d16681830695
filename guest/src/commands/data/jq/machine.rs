//! Runs a program by backtracking.
//!
//! What is left to do with an output is a stack of frames. Where further outputs come from is a stack of forks, each
//! of which remembers the frames of its time. Both are on the heap, so only memory bounds recursion, and the machine
//! can pause anywhere to let its driver wait. A fork is dropped as early as possible: while it lives, it shares values
//! that could otherwise be changed in place.

use super::builtins::Context;
use super::list::List;
use super::object::Object;
use super::operators::Operator;
use super::paths;
use super::program::{Depth, EMPTY, IDENTITY, Id, Node, Operation, Program};
use super::value::{Fallible, Text, Value, fail};
use std::cell::Cell;
use std::mem::take;
use std::rc::Rc;

/// Why the machine paused.
pub enum Event {
    Output(Value),
    /// Answer with `supply`.
    Input,
    Report(Text),
    Halt(i32),
    Failed(Value),
    Done,
}

type Scope = List<Binding>;

#[derive(Clone)]
enum Binding {
    Value(Value),
    Closure(Id, Scope),
    State(Rc<Cell<Value>>),
}

/// Inside `path(f)`, each key followed so far with the value it led to, down to the root. Otherwise empty.
type Trail = List<(Value, Value)>;

/// What to do with an output. `fork` and `forks` are heights of the stack of forks.
#[derive(Clone)]
enum Frame {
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

enum Choice {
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

struct Fork {
    choice: Choice,
    frames: List<Frame>,
    trail: Trail,
}

/// A `|=` under way.
struct Modification {
    root: Value,
    paths: Value,
    done: usize,
    deleted: Vec<Value>,
    update: Id,
    scope: Scope,
}

impl Modification {
    fn path(&self) -> Option<Value> {
        self.paths.items()?.get(self.done).cloned()
    }
}

enum Next {
    Run(Id, Scope, Value),
    Yield(Value),
    Backtrack,
    Pause(Event),
}

pub struct Machine<'a> {
    pub context: Context<'a>,
    program: &'a Program,
    frames: List<Frame>,
    forks: Vec<Fork>,
    trail: Trail,
    labels: usize,
    next: Fallible<Next>,
}

impl<'a> Machine<'a> {
    pub fn new(program: &'a Program, context: Context<'a>) -> Self {
        let (frames, forks, trail) = Default::default();
        Self { context, program, frames, forks, trail, labels: 0, next: Ok(Next::Backtrack) }
    }

    pub fn start(&mut self, input: Value) {
        self.forks.clear();
        (self.frames, self.trail, self.labels) = Default::default();
        self.next = Ok(Next::Run(self.program.main, Scope::default(), input));
    }

    pub fn supply(&mut self, input: Fallible) {
        self.next = input.map(Next::Yield);
    }

    pub fn resume(&mut self) -> Event {
        let mut next = std::mem::replace(&mut self.next, Ok(Next::Backtrack));
        loop {
            next = match next {
                Ok(Next::Run(node, scope, input)) => self.run(node, scope, input),
                Ok(Next::Yield(value)) => self.deliver(value),
                Ok(Next::Backtrack) => self.backtrack(),
                Ok(Next::Pause(event)) => return event,
                Err(error) => Ok(self.catch(error)),
            };
        }
    }

    #[inline]
    fn run(&mut self, id: Id, scope: Scope, input: Value) -> Fallible<Next> {
        let forks = self.forks.len();
        Ok(match self.program.nodes[id] {
            Node::Identity => Next::Yield(input),
            Node::Empty => Next::Backtrack,
            Node::Literal(ref value) => Next::Yield(value.clone()),
            Node::Variable(depth) => Next::Yield(variable(&scope, depth)),
            Node::Pipe(first, then) => self.enter(Frame::Pipe(then, scope.clone()), first, scope, input),
            Node::Comma(first, second) => {
                self.fork(Choice::Run(second, scope.clone(), input.clone()));
                Next::Run(first, scope, input)
            }
            Node::Index { target, key, optional } => match self.peek(key, &scope, &input) {
                Some(key) if target == IDENTITY => self.index(&input, key, optional)?,
                Some(key) => self.enter(Frame::Index { key, optional }, target, scope, input),
                None => self.aside(key, scope, input, |scope, input| Frame::Key { target, optional, scope, input }),
            },
            Node::Each { target, optional } => self.enter(Frame::Each { optional }, target, scope, input),
            Node::Binary(operator, left, right) => match self.peek(right, &scope, &input) {
                Some(right) => self.left_operand(operator, left, right, scope, input)?,
                None => self.aside(right, scope, input, |scope, input| Frame::Right { operator, left, scope, input }),
            },
            Node::If(test, yes, no) => {
                self.aside(test, scope, input, |scope, input| Frame::Branch { yes, no, scope, input })
            }
            Node::Alternative(first, second) => {
                self.fork(Choice::Run(second, scope.clone(), input.clone()));
                self.enter(Frame::KeepTrue { fork: forks }, first, scope, input)
            }
            Node::Try { body, handler } => {
                let frame = Frame::Try { forks, handler, scope: scope.clone(), trail: self.trail.clone() };
                self.enter(frame, body, scope, input)
            }
            Node::Fallback(first, second) => {
                self.fork(Choice::Fallback(second, scope.clone(), input.clone()));
                Next::Run(first, scope, input)
            }
            Node::Collect(body) => {
                self.fork(Choice::Collected(Vec::new()));
                self.enter(Frame::Append { fork: forks }, body, scope, input)
            }
            Node::Apply(_, ref operands) => self.gather(id, Vec::with_capacity(operands.len()), scope, input)?,
            Node::Bind { source, body, tracked: true } => {
                self.enter(Frame::Bind { body, scope: scope.clone(), input: input.clone() }, source, scope, input)
            }
            Node::Bind { source, body, tracked: false } => match self.peek(source, &scope, &input) {
                Some(value) => Next::Run(body, scope.with(Binding::Value(value)), input),
                None => self.aside(source, scope, input, |scope, input| Frame::Bind { body, scope, input }),
            },
            Node::Fold { init, body, is_reduce } => {
                let frame = Frame::Fold { body, is_reduce, scope: scope.clone(), input: input.clone() };
                self.enter(frame, init, scope, input)
            }
            Node::Step { state, update, extract } => {
                let current = replace_state(&scope, state, Value::Null);
                self.enter(Frame::Store { state, extract, scope: scope.clone() }, update, scope, current)
            }
            Node::Label(body) => {
                let label = Value::object([("__jq", self.labels.into())]);
                self.labels = self.labels.wrapping_add(1);
                self.enter(Frame::Label { forks, label: label.clone() }, body, scope.with(Binding::Value(label)), input)
            }
            Node::Break(label) => return Err(variable(&scope, label)),
            Node::Call { function, outer, ref arguments } => {
                let outer = outer.map(|depth| scope.skip(depth).clone()).unwrap_or_default();
                let inner = arguments.iter().fold(outer, |inner, &argument| inner.with(self.close(argument, &scope)));
                Next::Run(self.program.functions[function], inner, input)
            }
            Node::Parameter(depth) => match scope.skip(depth).head() {
                Some(Binding::Closure(body, scope)) => Next::Run(*body, scope.clone(), input),
                _ => Next::Yield(variable(&scope, depth)),
            },
            Node::Path(body) => {
                let outer = std::mem::replace(&mut self.trail, Trail::default().with((Value::Null, input.clone())));
                self.enter(Frame::Path(outer), body, scope, input)
            }
            Node::First(body) => self.enter(Frame::Cut { forks }, body, scope, input),
        })
    }

    /// The one output of a node so plain that it needs no frames.
    fn peek(&self, id: Id, scope: &Scope, input: &Value) -> Option<Value> {
        let plain = |id: Id| match &self.program.nodes[id] {
            Node::Identity => Some(input),
            Node::Literal(value) => Some(value),
            Node::Variable(depth) | Node::Parameter(depth) => match scope.skip(*depth).head() {
                Some(Binding::Value(value)) => Some(value),
                _ => None,
            },
            _ => None,
        };
        match self.program.nodes[id] {
            Node::Index { target, key, .. } => paths::index(plain(target)?, plain(key)?).ok(),
            _ => plain(id).cloned(),
        }
    }

    /// An argument that is passed straight on is not wrapped again, so that a recursive loop holds no growing chain.
    fn close(&self, argument: Id, scope: &Scope) -> Binding {
        match self.program.nodes[argument] {
            Node::Parameter(depth) | Node::Variable(depth) => scope.skip(depth).head().cloned(),
            Node::Literal(ref value) => Some(Binding::Value(value.clone())),
            _ => None,
        }
        .unwrap_or_else(|| Binding::Closure(argument, scope.clone()))
    }

    #[inline]
    fn enter(&mut self, frame: Frame, node: Id, scope: Scope, input: Value) -> Next {
        self.frames.push(frame);
        Next::Run(node, scope, input)
    }

    /// Runs a condition or an operand, which is no part of the current path.
    #[inline]
    fn aside(&mut self, node: Id, scope: Scope, input: Value, frame: impl FnOnce(Scope, Value) -> Frame) -> Next {
        self.frames.push(frame(scope.clone(), input.clone()));
        self.leave_trail();
        Next::Run(node, scope, input)
    }

    fn leave_trail(&mut self) {
        if !self.trail.is_empty() {
            self.frames.push(Frame::Resume(take(&mut self.trail)));
        }
    }

    fn fork(&mut self, choice: Choice) {
        self.forks.push(Fork { choice, frames: self.frames.clone(), trail: self.trail.clone() });
    }

    #[inline]
    fn deliver(&mut self, value: Value) -> Fallible<Next> {
        let Some(frame) = self.frames.pop() else { return Ok(Next::Pause(Event::Output(value))) };
        Ok(match frame {
            Frame::Pipe(then, scope) => Next::Run(then, scope, value),
            Frame::Key { target, optional, scope, input } => {
                self.enter(Frame::Index { key: value, optional }, target, scope, input)
            }
            Frame::Index { key, optional } => self.index(&value, key, optional)?,
            Frame::Each { .. } if !self.is_on_trail(&value) => {
                return fail(format!("Invalid path expression near attempt to iterate through {}", value.excerpt()));
            }
            Frame::Each { optional: true } if !matches!(value, Value::Array(_) | Value::Object(_)) => Next::Backtrack,
            Frame::Each { .. } => self.each(value, 0)?,
            Frame::Right { operator, left, scope, input } => self.left_operand(operator, left, value, scope, input)?,
            Frame::Left { operator, right } => Next::Yield(operator(value, &right)?),
            Frame::Operand { node, mut operands, scope, input } => {
                operands.push(value);
                self.gather(node, operands, scope, input)?
            }
            Frame::Branch { yes, no, scope, input } => Next::Run(if value.is_true() { yes } else { no }, scope, input),
            Frame::Bind { body, scope, input } => Next::Run(body, scope.with(Binding::Value(value)), input),
            Frame::Fold { body, is_reduce, scope, input } => {
                let state = Rc::new(Cell::new(value));
                if is_reduce {
                    self.fork(Choice::Reduced(state.clone()));
                }
                Next::Run(body, scope.with(Binding::State(state)), input)
            }
            Frame::Store { state, extract, scope } => {
                replace_state(&scope, state, value.clone());
                if extract == EMPTY { Next::Backtrack } else { Next::Run(extract, scope, value) }
            }
            Frame::Try { .. } | Frame::Label { .. } => Next::Yield(value),
            Frame::KeepTrue { .. } if !value.is_true() => Next::Backtrack,
            Frame::KeepTrue { fork } => {
                if self.forks.len() == fork + 1 {
                    self.forks.pop();
                } else {
                    self.forks[fork].choice = Choice::Spent;
                }
                Next::Yield(value)
            }
            Frame::Append { fork } => {
                if let Choice::Collected(items) = &mut self.forks[fork].choice {
                    items.push(value);
                }
                Next::Backtrack
            }
            Frame::Modified { fork } => {
                self.forks.truncate(fork + 1);
                match self.forks.pop() {
                    Some(Fork { choice: Choice::Modify(mut job), trail, .. }) => {
                        self.trail = trail;
                        let path = job.path().unwrap_or_default();
                        paths::set(&mut job.root, paths::steps(&path)?, &value)?;
                        job.done += 1;
                        self.modify(job)?
                    }
                    _ => return fail("internal error: an update lost its place"),
                }
            }
            Frame::Cut { forks } => {
                self.forks.truncate(forks);
                Next::Yield(value)
            }
            Frame::Resume(trail) => {
                self.trail = trail;
                Next::Yield(value)
            }
            Frame::Path(_) if !self.is_on_trail(&value) => {
                return fail(format!("Invalid path expression with result {}", value.excerpt()));
            }
            Frame::Path(outer) => {
                let mut keys: Vec<_> = self.trail.iter().map(|(key, _)| key.clone()).collect();
                keys.pop();
                keys.reverse();
                self.trail = outer;
                Next::Yield(keys.into())
            }
        })
    }

    #[inline]
    fn backtrack(&mut self) -> Fallible<Next> {
        let Some(fork) = self.forks.pop() else { return Ok(Next::Pause(Event::Done)) };
        (self.frames, self.trail) = (fork.frames, fork.trail);
        Ok(match fork.choice {
            Choice::Run(node, scope, input) => Next::Run(node, scope, input),
            Choice::Each(container, at) => self.each(container, at)?,
            Choice::Range { next, end, step } => self.range(next.into(), end, step),
            Choice::Collected(items) => Next::Yield(items.into()),
            Choice::Reduced(state) => Next::Yield(state.take()),
            Choice::Modify(mut job) => {
                job.deleted.extend(job.path());
                job.done += 1;
                self.modify(job)?
            }
            Choice::Fallback(..) | Choice::Spent => Next::Backtrack,
        })
    }

    /// Only the frames that are still waiting can catch, so `try` never sees an error from further down its pipe.
    fn catch(&mut self, error: Value) -> Next {
        let (height, trail, next) = loop {
            match self.frames.pop() {
                Some(Frame::Try { forks, handler, scope, trail }) => {
                    break (forks, trail, Next::Run(handler, scope, error));
                }
                Some(Frame::Label { forks, label }) if label == error => {
                    break (forks, Trail::default(), Next::Backtrack);
                }
                Some(_) => {}
                None => break (0, Trail::default(), Next::Pause(Event::Failed(error))),
            }
        };
        self.trail = trail;
        while let Some(fork) = (self.forks.len() > height).then(|| self.forks.pop()).flatten() {
            if let Choice::Fallback(node, scope, input) = fork.choice {
                (self.frames, self.trail) = (fork.frames, fork.trail);
                return Next::Run(node, scope, input);
            }
        }
        next
    }

    fn is_on_trail(&self, value: &Value) -> bool {
        self.trail.head().is_none_or(|(_, reached)| reached.is(value))
    }

    fn follow(&mut self, key: Value, reached: &Value) {
        if !self.trail.is_empty() {
            self.trail.push((key, reached.clone()));
        }
    }

    fn index(&mut self, target: &Value, key: Value, optional: bool) -> Fallible<Next> {
        if !self.is_on_trail(target) {
            let (key, target) = (key.excerpt(), target.excerpt());
            return fail(format!("Invalid path expression near attempt to access element {key} of {target}"));
        }
        match paths::index(target, &key) {
            Err(_) if optional => Ok(Next::Backtrack),
            found => {
                let found = found?;
                self.follow(key, &found);
                Ok(Next::Yield(found))
            }
        }
    }

    fn each(&mut self, mut container: Value, at: usize) -> Fallible<Next> {
        let count = container.child_count()?;
        let (key, child) = match &mut container {
            // An array that nobody else holds gives its elements away, so that they too can be changed in place.
            Value::Array(items) if at < count => match Rc::get_mut(items) {
                Some(items) => (at.into(), take(&mut items[at])),
                None => (at.into(), items[at].clone()),
            },
            Value::Object(object) => match object.entry_at(at) {
                Some((key, child)) => (key.clone().into(), child.clone()),
                None => return Ok(Next::Backtrack),
            },
            _ => return Ok(Next::Backtrack),
        };
        if at + 1 < count {
            self.fork(Choice::Each(container, at + 1));
        }
        self.follow(key, &child);
        Ok(Next::Yield(child))
    }

    fn range(&mut self, current: Value, end: f64, step: f64) -> Next {
        match current.number() {
            Some(at) if (step > 0.0 && at < end) || (step < 0.0 && at > end) => {
                self.fork(Choice::Range { next: at + step, end, step });
                Next::Yield(current)
            }
            _ => Next::Backtrack,
        }
    }

    fn left_operand(
        &mut self,
        operator: Operator,
        left: Id,
        right: Value,
        scope: Scope,
        input: Value,
    ) -> Fallible<Next> {
        if let Some(left) = self.peek(left, &scope, &input) {
            drop(input);
            return operator(left, &right).map(Next::Yield);
        }
        self.frames.push(Frame::Left { operator, right });
        self.leave_trail();
        Ok(Next::Run(left, scope, input))
    }

    /// Runs the next operand of an `Apply`, or the operation once it has them all.
    fn gather(&mut self, node: Id, mut operands: Vec<Value>, scope: Scope, input: Value) -> Fallible<Next> {
        let Node::Apply(operation, ref wanted) = self.program.nodes[node] else { return Ok(Next::Backtrack) };
        while let Some(&operand) = wanted.get(operands.len()) {
            match self.peek(operand, &scope, &input) {
                Some(value) => operands.push(value),
                None => {
                    return Ok(self.aside(operand, scope, input, |scope, input| Frame::Operand {
                        node,
                        operands,
                        scope,
                        input,
                    }));
                }
            }
        }
        self.apply(operation, operands, scope, input)
    }

    fn apply(
        &mut self,
        operation: Operation,
        mut operands: Vec<Value>,
        scope: Scope,
        mut input: Value,
    ) -> Fallible<Next> {
        Ok(Next::Yield(match operation {
            Operation::Native(native) => {
                operands.reverse();
                native(&mut self.context, input, &operands)?
            }
            Operation::Math(function) => function(super::builtins::number(&input)?).into(),
            Operation::Object => {
                let mut object = Object::Small(Vec::with_capacity(operands.len() / 2));
                for pair in operands.chunks_exact_mut(2) {
                    object.insert(super::builtins::object_key(take(&mut pair[0]))?, take(&mut pair[1]));
                }
                object.into()
            }
            Operation::Concatenate => operands.iter().rev().filter_map(Value::text).collect::<String>().into(),
            Operation::Range => match [0, 1, 2].map(|at| operands[at].number()) {
                [Some(_), Some(end), Some(step)] => return Ok(self.range(take(&mut operands[0]), end, step)),
                _ => return fail("Range bounds must be numeric"),
            },
            Operation::GetPath => {
                let steps = paths::steps(&operands[0])?;
                let found = paths::get(&input, steps)?;
                if self.is_on_trail(&input) {
                    steps.iter().for_each(|key| self.follow(key.clone(), &found));
                }
                found
            }
            Operation::Assign(operator) => {
                for path in operands[1].children()? {
                    paths::change(&mut input, paths::steps(path)?, &mut |old| operator(old, &operands[0]))?;
                }
                input
            }
            Operation::Modify(update) => {
                let paths = take(&mut operands[0]);
                return self.modify(Box::new(Modification {
                    root: input,
                    paths,
                    done: 0,
                    deleted: Vec::new(),
                    update,
                    scope,
                }));
            }
            Operation::Input => return Ok(Next::Pause(Event::Input)),
            Operation::Report => {
                self.next = Ok(Next::Yield(input));
                return Ok(Next::Pause(Event::Report(operands[0].to_text())));
            }
            Operation::Halt => return Ok(Next::Pause(Event::Halt(super::builtins::number(&operands[0])? as i32))),
        }))
    }

    fn modify(&mut self, mut job: Box<Modification>) -> Fallible<Next> {
        let Some(path) = job.path() else { return paths::delete(job.root, job.deleted).map(Next::Yield) };
        let steps = paths::steps(&path)?;
        let old = paths::get(&job.root, steps)?;
        // With no other path to see the gap, a container is lifted out, and the update can change it in place.
        let is_container = matches!(old, Value::Array(_) | Value::Object(_));
        if is_container
            && job.paths.child_count()? == 1
            && steps.iter().all(|key| !matches!(key, Value::Array(_) | Value::Object(_)))
        {
            paths::set(&mut job.root, steps, &Value::Null)?;
        }
        let (update, scope, fork) = (job.update, job.scope.clone(), self.forks.len());
        self.fork(Choice::Modify(job));
        self.trail = Trail::default();
        Ok(self.enter(Frame::Modified { fork }, update, scope, old))
    }
}

fn variable(scope: &Scope, depth: Depth) -> Value {
    if let Some(Binding::Value(value)) = scope.skip(depth).head() { value.clone() } else { Value::Null }
}

fn replace_state(scope: &Scope, depth: Depth, value: Value) -> Value {
    if let Some(Binding::State(state)) = scope.skip(depth).head() { state.replace(value) } else { Value::Null }
}
