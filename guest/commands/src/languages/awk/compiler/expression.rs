//! Compiles expressions.

use super::{Compiled, Compiler, Section, error};
use crate::languages::awk::ast::Expr;
use crate::languages::awk::code::{Builtin, Keep, Op, Place, Wait, global};
use crate::languages::awk::value::{Regex, Value, fatal};
use sys::common::Failure;

/// The `n` of `$n`, where that is a plain number.
fn constant_field(expression: &Expr) -> Option<u32> {
    match expression {
        Expr::Field(index) => match **index {
            Expr::Number(number) if f64::from(number as u32) == number => Some(number as u32),
            _ => None,
        },
        _ => None,
    }
}

impl Compiler<'_> {
    pub(super) fn variable(&mut self, name: &str) -> Compiled<Place> {
        if let Section::Function(function) = self.section
            && let Some(index) = self.ast.functions[function].parameters.iter().position(|other| other == name)
        {
            return Ok(Place::Local(index as u32));
        }
        if self.program.function(name.as_bytes()).is_some() {
            return Err(error(format!("function '{name}' is used as a variable, or has a space before its '('")));
        }
        if name == "SYMTAB" || name == "FUNCTAB" {
            return Err(error(format!("{name} is not supported")));
        }
        let index = self.program.globals.insert_full(name.to_owned()).0 as u32;
        self.program.uses_terminator |= index == global::RT;
        Ok(if index <= global::IGNORECASE { Place::Special(index) } else { Place::Global(index) })
    }

    /// Pushes the operands that the place needs.
    pub(super) fn place(&mut self, expression: &Expr) -> Compiled<Place> {
        match expression {
            Expr::Variable(name) => self.variable(name),
            Expr::Field(index) => self.number(index).map(|()| Place::Field),
            Expr::Element(array, subscripts) => {
                self.array(array)?;
                self.subscript(subscripts).map(|()| Place::Element)
            }
            _ => Err(error("expected a variable, an element or a field")),
        }
    }

    fn subscript(&mut self, subscripts: &[Expr]) -> Compiled {
        if let count @ 2.. = self.values(subscripts)? {
            self.emit(Op::Join(count));
        }
        Ok(())
    }

    pub(super) fn array(&mut self, expression: &Expr) -> Compiled {
        let place = self.place(expression)?;
        self.emit(Op::LoadArray(place));
        Ok(())
    }

    /// An argument that may be a scalar or an array.
    fn any(&mut self, expression: &Expr, load: fn(Place) -> Op) -> Compiled {
        if !matches!(expression, Expr::Variable(_) | Expr::Element(..)) {
            return self.value(expression);
        }
        let place = self.place(expression)?;
        self.emit(load(place));
        Ok(())
    }

    fn constant(&mut self, value: Value) -> u32 {
        self.program.constants.push(value);
        self.program.constants.len() as u32 - 1
    }

    fn regex_constant(&mut self, source: &[u8]) -> Compiled<u32> {
        match Regex::new(source.into(), self.bytes) {
            Ok(regex) => Ok(self.constant(Value::Regex(regex))),
            Err(Failure::Message(message)) => Err(error(message)),
            Err(other) => Err(other),
        }
    }

    /// An operand where `/…/` is itself, and no match against `$0`.
    pub(super) fn regex(&mut self, expression: &Expr) -> Compiled {
        let Expr::Regex(source) = expression else { return self.value(expression) };
        let constant = self.regex_constant(source)?;
        self.emit(Op::Constant(constant));
        Ok(())
    }

    fn number(&mut self, expression: &Expr) -> Compiled {
        let Some(index) = constant_field(expression) else { return self.value(expression) };
        self.emit(Op::FieldNumber(index));
        Ok(())
    }

    /// Gives their count.
    pub(super) fn values(&mut self, expressions: &[Expr]) -> Compiled<u32> {
        expressions.iter().try_for_each(|expression| self.value(expression))?;
        Ok(expressions.len() as u32)
    }

    /// Gives the jumps that are taken when the condition's truth is `truth`.
    pub(super) fn jump_if(&mut self, condition: &Expr, truth: bool) -> Compiled<Vec<usize>> {
        match condition {
            Expr::Group(inner) if inner.len() == 1 => self.jump_if(&inner[0], truth),
            Expr::Not(inner) => self.jump_if(inner, !truth),
            Expr::And(left, right) | Expr::Or(left, right) => {
                let decisive = matches!(condition, Expr::Or(..));
                let decided = self.jump_if(left, decisive)?;
                let mut jumps = self.jump_if(right, truth)?;
                if decisive == truth {
                    jumps.extend(decided);
                } else {
                    self.land(&decided);
                }
                Ok(jumps)
            }
            Expr::Compare(comparison, left, right) => {
                self.value(left)?;
                self.value(right)?;
                Ok(vec![self.emit(Op::JumpIfCompare(*comparison, truth, 0))])
            }
            _ => self.value(condition).map(|()| vec![self.emit(Op::JumpIf(truth, 0))]),
        }
    }

    fn choice(&mut self, condition: &Expr, then: &Expr, otherwise: &Expr) -> Compiled {
        let skip = self.jump_if(condition, false)?;
        self.value(then)?;
        let done = self.emit(Op::Jump(0));
        self.land(&skip);
        self.value(otherwise)?;
        self.land(&[done]);
        Ok(())
    }

    /// An expression whose value is not wanted.
    pub(super) fn effect(&mut self, expression: &Expr) -> Compiled {
        if let Expr::Assign(target, value) = expression
            && let Expr::Concatenate(parts) = &**value
            && is_same_place(target, &parts[0])
        {
            let count = self.values(parts)?;
            let place = self.place(target)?;
            self.emit(Op::Append(place, count - 1));
            return Ok(());
        }
        self.value(expression)?;
        match (expression, self.program.ops.last_mut()) {
            (Expr::Assign(..) | Expr::Update(..) | Expr::Step(..), Some(Op::Store(_, keep) | Op::Update(.., keep))) => {
                *keep = Keep::Nothing;
            }
            _ => self.program.ops.push(Op::Pop),
        }
        Ok(())
    }

    pub(super) fn value(&mut self, expression: &Expr) -> Compiled {
        let op = match expression {
            Expr::Number(number) => Op::Number(*number),
            Expr::String(text) => Op::Constant(self.constant(Value::String(text[..].into()))),
            Expr::Regex(source) => Op::MatchesRecord(self.regex_constant(source)?),
            Expr::TypedRegex(source) => Op::Constant(self.regex_constant(source)?),
            Expr::Variable(_) | Expr::Field(_) | Expr::Element(..) => match constant_field(expression) {
                Some(index) => Op::Field(index),
                None => match self.place(expression)? {
                    Place::Special(index) if index != global::NF => Op::Load(Place::Global(index)),
                    place => Op::Load(place),
                },
            },
            Expr::Group(inner) if inner.len() == 1 => return self.value(&inner[0]),
            Expr::Group(_) => return Err(error("a list in parentheses must be followed by 'in'")),
            Expr::Assign(target, value) => {
                self.value(value)?;
                Op::Store(self.place(target)?, Keep::New)
            }
            Expr::Update(operator, target, value) => {
                self.number(value)?;
                Op::Update(self.place(target)?, *operator, Keep::New)
            }
            Expr::Step(operator, target) => {
                self.emit(Op::Number(1.0));
                Op::Update(self.place(target)?, *operator, Keep::Old)
            }
            Expr::Arithmetic(operator, left, right) => {
                self.number(left)?;
                self.number(right)?;
                Op::Arithmetic(*operator)
            }
            Expr::Compare(comparison, left, right) => {
                self.value(left)?;
                self.value(right)?;
                Op::Compare(*comparison)
            }
            Expr::Matches(subject, regex) => {
                self.value(subject)?;
                self.regex(regex)?;
                Op::Matches
            }
            Expr::In(subscripts, array) => {
                self.subscript(subscripts)?;
                self.array(array)?;
                Op::In
            }
            Expr::And(..) | Expr::Or(..) => return self.choice(expression, &Expr::Number(1.0), &Expr::Number(0.0)),
            Expr::Conditional(parts) => return self.choice(&parts[0], &parts[1], &parts[2]),
            Expr::Not(inner) => self.value(inner).map(|()| Op::Not)?,
            Expr::Concatenate(parts) => Op::Concatenate(self.values(parts)?),
            Expr::Builtin(builtin @ (Builtin::Sub | Builtin::Gsub), arguments) => {
                self.substitution(*builtin == Builtin::Gsub, arguments)?
            }
            Expr::Builtin(builtin, arguments) => self.builtin(*builtin, arguments)?,
            Expr::Call(name, arguments) => self.call(name, arguments)?,
            Expr::IndirectCall(variable, arguments) => {
                arguments.iter().try_for_each(|argument| self.any(argument, Op::LoadArgument))?;
                self.value(&Expr::Variable(variable.clone()))?;
                Op::CallNamed { arguments: arguments.len() as u32 }
            }
            Expr::Getline { source, name, target } => {
                name.as_deref().map_or(Ok(()), |name| self.value(name))?;
                Op::Wait(Wait::Getline(*source, self.place(target.as_deref().unwrap_or(&Expr::record()))?))
            }
        };
        self.emit(op);
        Ok(())
    }

    fn call(&mut self, name: &str, arguments: &[Expr]) -> Compiled<Op> {
        let function = self.program.functions.iter().position(|function| function.name == name);
        let function = function.ok_or_else(|| fatal(&format!("function '{name}' is not defined")))?;
        arguments.iter().try_for_each(|argument| self.any(argument, Op::LoadArgument))?;
        Ok(Op::Call { function: function as u32, arguments: arguments.len() as u32 })
    }

    fn substitution(&mut self, all: bool, arguments: &[Expr]) -> Compiled<Op> {
        self.regex(&arguments[0])?;
        self.value(&arguments[1])?;
        let place = match arguments.get(2) {
            Some(constant @ Expr::String(_)) => {
                let copy = self.hidden_variable();
                self.value(constant)?;
                self.emit(Op::Store(copy, Keep::Nothing));
                copy
            }
            target => self.place(target.unwrap_or(&Expr::record()))?,
        };
        Ok(Op::Substitute { place, all })
    }

    fn builtin(&mut self, builtin: Builtin, arguments: &[Expr]) -> Compiled<Op> {
        use Builtin::{Asort, Asorti, Close, Fflush, Gensub, Isarray, Length, Match, Patsplit, Split, System, Typeof};
        for (index, argument) in arguments.iter().enumerate() {
            match (builtin, index) {
                (Split | Patsplit, 1 | 3) | (Match, 2) | (Asort | Asorti, 0 | 1) => self.array(argument),
                (Split | Patsplit, 2) | (Match, 1) | (Gensub, 0) => self.regex(argument),
                (Length | Isarray | Typeof, _) => self.any(argument, Op::LoadAny),
                _ => self.value(argument),
            }?;
        }
        let count = arguments.len() as u32;
        Ok(match (builtin, count) {
            (Close | Fflush | System | Builtin::Systime, _) => Op::Wait(Wait::Builtin(builtin, count)),
            (Length, 0) | (Gensub, 3) => {
                self.emit(Op::Field(0));
                Op::Builtin(builtin, count + 1)
            }
            _ => Op::Builtin(builtin, count),
        })
    }
}

/// Only a hint for speed: `Op::Append` is right for any two places.
fn is_same_place(left: &Expr, right: &Expr) -> bool {
    match (left, right) {
        (Expr::Variable(left), Expr::Variable(right)) => left == right,
        (Expr::Element(left, _), Expr::Element(right, _)) => is_same_place(left, right),
        _ => false,
    }
}
