//! The forms that introduce names: definitions, patterns, `reduce` and `foreach`.
//!
//! A pattern becomes a list of steps. The whole value is bound first, and each step binds one more part of it.

use super::scanner::is_name;
use super::{Compiled, Compiler, Meaning};
use crate::data::jq::program::{EMPTY, IDENTITY, Id, Node};
use crate::data::jq::value::Value;

impl Compiler<'_> {
    pub(super) fn variable_name(&mut self) -> Compiled<String> {
        if self.scanner.peek().strip_prefix('$').is_some_and(is_name) {
            Ok(self.scanner.take())
        } else {
            Err(self.scanner.unexpected(", expecting a variable"))
        }
    }

    pub(super) fn name(&mut self) -> Compiled<String> {
        if is_name(self.scanner.peek()) {
            Ok(self.scanner.take())
        } else {
            Err(self.scanner.unexpected(", expecting a name"))
        }
    }

    pub(super) fn name_or_variable(&mut self) -> Compiled<String> {
        if self.scanner.peek().starts_with('$') { self.variable_name() } else { self.name() }
    }

    /// Leaves the function's name in scope.
    pub(super) fn definition(&mut self) -> Compiled<()> {
        self.scanner.expect("def")?;
        let (name, parameters) = (self.name()?, self.parenthesized(Self::name_or_variable)?);
        self.scanner.expect(":")?;
        let index = self.program.functions.len();
        self.program.functions.push(EMPTY);
        self.names.push((name, Meaning::Function { index, arity: parameters.len() }));
        let outer = self.names.len();
        for parameter in &parameters {
            self.bind(parameter.trim_start_matches('$'));
        }
        let mut steps = Vec::new();
        for (place, parameter) in (outer..).zip(&parameters).filter(|(_, parameter)| parameter.starts_with('$')) {
            steps.push(self.add(Node::Parameter(self.depth(place))));
            self.bind(parameter);
        }
        let body = self.enclosed(";")?;
        self.program.functions[index] = self.bind_all(&steps, body);
        self.names.truncate(outer);
        Ok(())
    }

    pub(super) fn bind_all(&mut self, steps: &[Id], body: Id) -> Id {
        steps.iter().rev().fold(body, |body, &source| self.add(Node::Bind { source, body, tracked: false }))
    }

    /// Leaves the variables in scope.
    pub(super) fn patterns(&mut self) -> Compiled<Vec<Id>> {
        let (whole, start, mut steps) = (self.names.len(), self.scanner.at, Vec::new());
        self.pattern(&mut steps)?;
        if self.scanner.peek() != "?//" {
            return Ok(steps);
        }
        self.names.truncate(whole);
        self.scanner.at = start;
        self.alternatives()
    }

    /// Each alternative yields an array of all the variables, with null for those it lacks.
    fn alternatives(&mut self) -> Compiled<Vec<Id>> {
        let whole = self.bind("");
        let (mut variables, mut alternatives) = (Vec::<String>::new(), Vec::new());
        while alternatives.is_empty() || self.scanner.eat("?//") {
            let mut steps = vec![self.load(whole)];
            self.pattern(&mut steps)?;
            for (name, _) in &self.names[whole + 1..] {
                if !name.is_empty() && !variables.contains(name) {
                    variables.push(name.clone());
                }
            }
            let mut values = Vec::new();
            for name in &variables {
                let place = self.find(name, 0).filter(|place| *place > whole);
                values.push(match place {
                    Some(place) => self.load(place),
                    None => self.literal(Value::Null),
                });
            }
            let values = self.join(values, Node::Comma);
            let array = self.add(Node::Collect(values));
            alternatives.push(self.bind_all(&steps, array));
            self.names.truncate(whole + 1);
        }
        let mut steps = vec![self.join(alternatives, Node::Fallback)];
        let array = self.bind("");
        for (at, name) in variables.iter().enumerate() {
            let key = self.literal(at);
            steps.push(self.part(array, key));
            self.bind(name);
        }
        Ok(steps)
    }

    /// The key sees the value that is being taken apart as its input.
    fn part(&mut self, whole: usize, key: Id) -> Id {
        let whole = self.load(whole);
        if self.constant(key).is_some() {
            return self.index(whole, key);
        }
        let index = self.index(IDENTITY, key);
        self.add(Node::Pipe(whole, index))
    }

    fn pattern(&mut self, steps: &mut Vec<Id>) -> Compiled<()> {
        let closer = match self.scanner.peek() {
            "[" => "]",
            "{" => "}",
            _ => return self.variable_name().map(|name| _ = self.bind(&name)),
        };
        self.scanner.take();
        let whole = self.bind("");
        for at in 0usize.. {
            if closer == "]" {
                let key = self.literal(at);
                steps.push(self.part(whole, key));
                self.nested(|this| this.pattern(steps))?;
            } else {
                self.nested(|this| this.entry_pattern(whole, steps))?;
            }
            if !self.scanner.eat(",") {
                break;
            }
        }
        self.scanner.expect(closer)
    }

    fn entry_pattern(&mut self, whole: usize, steps: &mut Vec<Id>) -> Compiled<()> {
        if self.scanner.peek().starts_with('$') {
            let name = self.variable_name()?;
            let key = self.literal(&name[1..]);
            steps.push(self.part(whole, key));
            let place = self.bind(&name);
            if self.scanner.peek() != ":" {
                return Ok(());
            }
            steps.push(self.load(place));
        } else {
            let key = self.key()?;
            steps.push(self.part(whole, key));
        }
        self.scanner.expect(":")?;
        self.pattern(steps)
    }

    pub(super) fn fold(&mut self, is_reduce: bool) -> Compiled {
        let state = self.bind("");
        let source = self.expression(0)?;
        self.scanner.expect("as")?;
        let steps = self.patterns()?;
        self.scanner.expect("(")?;
        let inner = self.names.split_off(state);
        let init = self.enclosed(";")?;
        self.names.extend(inner);
        let update = self.pipe()?;
        let extract = match is_reduce {
            true => EMPTY,
            false if self.scanner.eat(";") => self.pipe()?,
            false => IDENTITY,
        };
        self.scanner.expect(")")?;
        let step = self.add(Node::Step { state: self.depth(state), update, extract });
        let body = self.bind_all(&steps, step);
        let body = self.add(Node::Bind { source, body, tracked: true });
        self.names.truncate(state);
        Ok(self.add(Node::Fold { init, body, is_reduce }))
    }
}
