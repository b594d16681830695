//! What the machine does with values: indexing, iterating, gathering operands and updating.

use super::state::{Choice, Frame, Modification, Next, Scope, Trail};
use super::{Event, Machine};
use crate::data::jq::object::Object;
use crate::data::jq::operators::Operator;
use crate::data::jq::program::{Id, Node, Operation};
use crate::data::jq::value::{Fallible, Value, fail};
use crate::data::jq::{builtins, paths};
use std::mem::take;
use std::rc::Rc;

impl Machine<'_> {
    pub(super) fn is_on_trail(&self, value: &Value) -> bool {
        self.trail.head().is_none_or(|(_, reached)| reached.is(value))
    }

    fn follow(&mut self, key: Value, reached: &Value) {
        if !self.trail.is_empty() {
            self.trail.push((key, reached.clone()));
        }
    }

    pub(super) fn index(&mut self, target: &Value, key: Value, optional: bool) -> Fallible<Next> {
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

    pub(super) fn each(&mut self, mut container: Value, at: usize) -> Fallible<Next> {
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

    pub(super) fn range(&mut self, current: Value, end: f64, step: f64) -> Next {
        match current.number() {
            Some(at) if (step > 0.0 && at < end) || (step < 0.0 && at > end) => {
                self.fork(Choice::Range { next: at + step, end, step });
                Next::Yield(current)
            }
            _ => Next::Backtrack,
        }
    }

    pub(super) fn left_operand(
        &mut self,
        operator: Operator,
        left: Id,
        right: Value,
        scope: Scope,
        input: Value,
    ) -> Fallible<Next> {
        if let Some(left) = self.part(left, &scope, &input) {
            drop(input);
            return operator(left, &right).map(Next::Yield);
        }
        self.frames.push(Frame::Left { operator, right });
        self.leave_trail();
        Ok(Next::Run(left, scope, input))
    }

    /// Runs the next operand of an `Apply`, or the operation once it has them all.
    pub(super) fn gather(&mut self, node: Id, mut operands: Vec<Value>, scope: Scope, input: Value) -> Fallible<Next> {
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
            Operation::Math(function) => function(builtins::number(&input)?).into(),
            Operation::Object => {
                let mut object = Object::Small(Vec::with_capacity(operands.len() / 2));
                for pair in operands.chunks_exact_mut(2) {
                    object.insert(builtins::object_key(take(&mut pair[0]))?, take(&mut pair[1]));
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
            Operation::Now => return Ok(Next::Pause(Event::Clock)),
            Operation::Report => {
                self.next = Ok(Next::Yield(input));
                return Ok(Next::Pause(Event::Report(operands[0].to_text())));
            }
            Operation::Halt => return Ok(Next::Pause(Event::Halt(builtins::number(&operands[0])? as i32))),
        }))
    }

    pub(super) fn modify(&mut self, mut job: Box<Modification>) -> Fallible<Next> {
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
