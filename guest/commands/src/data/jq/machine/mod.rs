//! Runs a program by backtracking.
//!
//! What is left to do with an output is a stack of frames. Where further outputs come from is a stack of forks, each
//! of which remembers the frames of its time. Both are on the heap, so only memory bounds recursion, and the machine
//! can pause anywhere to let its driver wait. A fork is dropped as early as possible: while it lives, it shares values
//! that could otherwise be changed in place.

mod operations;
mod state;

use super::builtins::Context;
use super::list::List;
use super::paths;
use super::program::{Depth, EMPTY, IDENTITY, Id, Node, Program};
use super::value::{Fallible, Text, Value, fail};
use state::{Binding, Choice, Fork, Frame, Next, Scope, Trail};
use std::cell::Cell;
use std::mem::take;
use std::rc::Rc;

/// Why the machine paused.
pub enum Event {
    Output(Value),
    /// Answer with `supply`.
    Input,
    /// Answer with `supply`, in seconds.
    Clock,
    Report(Text),
    Halt(i32),
    Failed(Value),
    Done,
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
            Node::If(test, yes, no) => match self.peek(test, &scope, &input) {
                Some(truth) => Next::Run(if truth.is_true() { yes } else { no }, scope, input),
                None => self.aside(test, scope, input, |scope, input| Frame::Branch { yes, no, scope, input }),
            },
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

    /// The one output of a node so plain that it needs no frames. None leaves it, and any error, to the usual way.
    #[inline]
    fn peek(&self, id: Id, scope: &Scope, input: &Value) -> Option<Value> {
        match self.program.nodes[id] {
            Node::Binary(operator, left, right) => {
                let (right, left) = (self.part(right, scope, input)?, self.part(left, scope, input)?);
                operator(left, &right).ok()
            }
            _ => self.part(id, scope, input),
        }
    }

    /// `peek` for what computes nothing: `.`, a literal, a variable or a field of one of those.
    #[inline]
    fn part(&self, id: Id, scope: &Scope, input: &Value) -> Option<Value> {
        let atom = |id: Id| match &self.program.nodes[id] {
            Node::Identity => Some(input),
            Node::Literal(value) => Some(value),
            Node::Variable(depth) | Node::Parameter(depth) => match scope.skip(*depth).head() {
                Some(Binding::Value(value)) => Some(value),
                _ => None,
            },
            _ => None,
        };
        match self.program.nodes[id] {
            Node::Index { target, key, .. } => paths::index(atom(target)?, atom(key)?).ok(),
            _ => atom(id).cloned(),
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
}

fn variable(scope: &Scope, depth: Depth) -> Value {
    if let Some(Binding::Value(value)) = scope.skip(depth).head() { value.clone() } else { Value::Null }
}

fn replace_state(scope: &Scope, depth: Depth, value: Value) -> Value {
    if let Some(Binding::State(state)) = scope.skip(depth).head() { state.replace(value) } else { Value::Null }
}
