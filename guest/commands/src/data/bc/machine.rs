//! Runs bc's instructions. Calls are on the heap, and the machine pauses whenever its driver has to wait.

use super::code::{Function, Instruction, Local, Name, Names, Operator, Place};
use super::library::{self, Builtin};
use super::numbers;
use crate::data::decimal::Decimal;
use num_traits::ToPrimitive;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::mem::replace;
use std::rc::Rc;
use sys::common::Output;

const USUAL_LINE_LENGTH: usize = 70;
const MAX_INDEX: u32 = (1 << 24) - 1;

pub enum Pause {
    Done,
    Halt,
    Flush,
    /// Answer with `supply`.
    Read,
    Complaint(String),
}

type Array = Rc<RefCell<BTreeMap<u32, Decimal>>>;

#[derive(Default)]
enum Definition {
    #[default]
    Missing,
    Written(Rc<Function>),
    Builtin(usize, Builtin),
}

/// All that goes by one name.
#[derive(Default)]
struct Slot {
    number: Decimal,
    array: Array,
    function: Definition,
}

enum Content {
    Number(Name, Decimal),
    Array(Name, Array),
}

struct Call {
    function: Rc<Function>,
    next: usize,
    /// Scope is dynamic: a local hides the outer value of its name until the call ends.
    hidden: Vec<Content>,
    /// A function's constants are read in the base that held when it was called.
    input_base: u32,
}

#[derive(Default)]
pub struct Machine {
    pub names: Names,
    slots: Vec<Slot>,
    stack: Vec<Decimal>,
    calls: Vec<Call>,
    scale: u32,
    input_base: u32,
    output_base: u32,
    last: Decimal,
    just_left_void: bool,
    warning: Option<&'static str>,
    /// Zero for lines of any length.
    line_length: usize,
    column: usize,
}

impl Machine {
    pub fn new(with_library: bool, line_length: Option<usize>) -> Self {
        let line_length = line_length.filter(|length| !matches!(length, 1 | 2)).unwrap_or(USUAL_LINE_LENGTH);
        let mut machine = Self { input_base: 10, output_base: 10, line_length, ..Self::default() };
        if with_library {
            machine.scale = 20;
            for (name, arity, builtin) in library::FUNCTIONS {
                machine.names.number(name);
                machine.slots.push(Slot { function: Definition::Builtin(arity, builtin), ..Slot::default() });
            }
        }
        machine
    }

    pub fn define(&mut self, name: Name, function: Function) {
        self.slots.resize_with(self.names.count(), Slot::default);
        self.slots[name].function = Definition::Written(Rc::new(function));
    }

    pub fn start(&mut self, code: Vec<Instruction>) {
        self.slots.resize_with(self.names.count(), Slot::default);
        let function = Rc::new(Function { name: "(main)".into(), code, ..Function::default() });
        self.calls.push(Call { function, next: 0, hidden: Vec::new(), input_base: self.input_base });
    }

    pub fn supply(&mut self, text: &[u8]) {
        let number =
            numbers::parse(text.strip_prefix(b"-").or(text.strip_prefix(b"+")).unwrap_or(text), self.input_base);
        self.stack.push(if text.starts_with(b"-") { number.negated() } else { number });
    }

    pub fn resume(&mut self, out: &mut Output) -> Pause {
        while let Some(call) = self.calls.last_mut() {
            let (function, at) = (call.function.clone(), call.next);
            call.next += 1;
            let outcome = self.step(function.code.get(at).unwrap_or(&Instruction::Return), out);
            let complaint =
                |kind, text: &str| Pause::Complaint(format!("Runtime {kind} (func={}): {text}", function.name));
            match (outcome, self.warning.take()) {
                (Err(problem), _) => {
                    while self.leave() {}
                    self.stack.clear();
                    return complaint("error", &problem);
                }
                (_, Some(warning)) => return complaint("warning", warning),
                (Ok(Some(pause)), _) => return pause,
                (Ok(None), _) if out.is_full() => return Pause::Flush,
                (Ok(None), _) => {}
            }
        }
        Pause::Done
    }

    fn pop(&mut self) -> Decimal {
        self.stack.pop().unwrap_or_default()
    }

    fn step(&mut self, instruction: &Instruction, out: &mut Output) -> Result<Option<Pause>, String> {
        let is_void = std::mem::take(&mut self.just_left_void);
        let value = match instruction {
            Instruction::Show if is_void => return Ok(self.stack.pop().and(None)),
            _ if is_void && !matches!(instruction, Instruction::Discard) => {
                return Err("A void function has no value".into());
            }
            Instruction::Constant(digits, decimal) => {
                let base = if let [_, .., call] = &self.calls[..] { call.input_base } else { self.input_base };
                if base == 10 { decimal.clone() } else { numbers::parse(digits, base) }
            }
            Instruction::Push(small) => Decimal::whole(*small),
            Instruction::Load(place) => self.load(*place)?,
            Instruction::Store(place) => self.store(*place)?,
            Instruction::Duplicate => self.stack.last().cloned().unwrap_or_default(),
            Instruction::Binary(operator) => {
                let (right, left) = (self.pop(), self.pop());
                if matches!(operator, Operator::Power) && right.scale > 0 {
                    self.warning = Some("non-zero scale in exponent");
                }
                numbers::apply(*operator, left, right, self.scale)?
            }
            Instruction::Negate => self.pop().negated(),
            Instruction::Not => Decimal::whole(u8::from(self.pop().is_zero())),
            Instruction::Length => Decimal::whole(numbers::length(&self.pop())),
            Instruction::ScaleOf => Decimal::whole(self.pop().scale),
            Instruction::SquareRoot => numbers::square_root(&self.pop(), self.scale)?,
            Instruction::Read => return Ok(Some(Pause::Read)),
            Instruction::Halt => return Ok(Some(Pause::Halt)),
            Instruction::Call(name, arguments) => return self.call(*name, arguments).map(|()| None),
            _ => {
                self.act(instruction, out);
                return Ok(None);
            }
        };
        self.stack.push(value);
        Ok(None)
    }

    /// The instructions that give no value and cannot fail.
    fn act(&mut self, instruction: &Instruction, out: &mut Output) {
        match instruction {
            Instruction::Jump(target) | Instruction::JumpIfZero(target) => {
                let taken = matches!(instruction, Instruction::Jump(_)) || self.pop().is_zero();
                if let Some(call) = self.calls.last_mut().filter(|_| taken) {
                    call.next = *target;
                }
            }
            Instruction::Return => {
                self.just_left_void = self.calls.last().is_some_and(|call| call.function.is_void);
                self.leave();
            }
            Instruction::Show | Instruction::Print => {
                self.last = self.pop();
                self.write(numbers::text(&self.last, self.output_base).as_bytes(), out);
                if matches!(instruction, Instruction::Show) {
                    self.write(b"\n", out);
                }
            }
            Instruction::Text(text) => self.write(text, out),
            _ => _ = self.pop(),
        }
    }

    fn write(&mut self, text: &[u8], out: &mut Output) {
        for &byte in text {
            self.column = if byte == b'\n' { 0 } else { self.column + 1 };
            if self.line_length > 0 && self.column == self.line_length - 1 {
                out.push(b"\\\n");
                self.column = 1;
            }
            out.buffer.push(byte);
        }
    }

    fn index(&mut self, array: Name) -> Result<u32, String> {
        let index = self.pop().units_at(0).to_u32().filter(|index| *index <= MAX_INDEX);
        index.ok_or_else(|| format!("Array {} subscript out of bounds.", self.names.text(array)))
    }

    fn load(&mut self, place: Place) -> numbers::Computed {
        Ok(match place {
            Place::Variable(name) => self.slots[name].number.clone(),
            Place::Element(name) => {
                let index = self.index(name)?;
                self.slots[name].array.borrow().get(&index).cloned().unwrap_or_default()
            }
            Place::Scale => Decimal::whole(self.scale),
            Place::InputBase => Decimal::whole(self.input_base),
            Place::OutputBase => Decimal::whole(self.output_base),
            Place::Last => self.last.clone(),
        })
    }

    fn store(&mut self, place: Place) -> numbers::Computed {
        let value = self.pop();
        match place {
            Place::Variable(name) => self.slots[name].number = value.clone(),
            Place::Element(name) => {
                let index = self.index(name)?;
                self.slots[name].array.borrow_mut().insert(index, value.clone());
            }
            Place::Scale => {
                self.scale = self.setting(&value, 0, i32::MAX, "scale out of range, set to the nearest limit")
            }
            Place::InputBase => self.input_base = self.setting(&value, 2, 36, "ibase out of range, set to 2 or 36"),
            Place::OutputBase => {
                self.output_base = self.setting(&value, 2, i32::MAX, "obase out of range, set to the nearest limit")
            }
            Place::Last => self.last = value.clone(),
        }
        Ok(value)
    }

    fn setting(&mut self, value: &Decimal, least: i32, most: i32, warning: &'static str) -> u32 {
        let wanted = value.units_at(0).to_i32().filter(|wanted| (least..=most).contains(wanted));
        self.warning = wanted.is_none().then_some(warning);
        wanted.unwrap_or(if value.compare(&Decimal::whole(least)).is_lt() { least } else { most }) as u32
    }

    fn call(&mut self, name: Name, arguments: &[Option<Name>]) -> Result<(), String> {
        let count = arguments.iter().filter(|array| array.is_none()).count();
        let values = self.stack.split_off(self.stack.len().saturating_sub(count));
        let function = match &self.slots[name].function {
            Definition::Missing => return Err(format!("Function {} not defined.", self.names.text(name))),
            Definition::Builtin(arity, builtin) if *arity == count && count == arguments.len() => {
                return builtin(&values, self.scale).map(|value| self.stack.push(value));
            }
            Definition::Written(function) if function.parameters.len() == arguments.len() => function.clone(),
            _ => return Err("Parameter number mismatch".into()),
        };
        let (mut values, mut contents) = (values.into_iter(), Vec::new());
        for (parameter, argument) in function.parameters.iter().zip(arguments) {
            contents.push(match (*parameter, argument.map(|array| &self.slots[array].array)) {
                (Local::Number(name), None) => Content::Number(name, values.next().unwrap_or_default()),
                (Local::Array(name), Some(array)) => Content::Array(name, Rc::new(RefCell::clone(array))),
                (Local::SharedArray(name), Some(array)) => Content::Array(name, array.clone()),
                _ => return Err("Parameter type mismatch".into()),
            });
        }
        contents.extend(function.autos.iter().map(|local| match *local {
            Local::Number(name) => Content::Number(name, Decimal::default()),
            Local::Array(name) | Local::SharedArray(name) => Content::Array(name, Array::default()),
        }));
        let hidden = contents.into_iter().map(|content| self.exchange(content)).collect();
        self.calls.push(Call { function, next: 0, hidden, input_base: self.input_base });
        Ok(())
    }

    fn exchange(&mut self, content: Content) -> Content {
        match content {
            Content::Number(name, number) => Content::Number(name, replace(&mut self.slots[name].number, number)),
            Content::Array(name, array) => Content::Array(name, replace(&mut self.slots[name].array, array)),
        }
    }

    /// False if there was no call to end.
    fn leave(&mut self) -> bool {
        let Some(call) = self.calls.pop() else { return false };
        call.hidden.into_iter().rev().for_each(|content| _ = self.exchange(content));
        true
    }
}
