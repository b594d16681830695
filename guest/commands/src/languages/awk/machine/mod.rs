//! Runs a compiled program. Calls live on the heap, and whatever may have to wait is left to `streams`.

mod arithmetic;
mod builtins;
mod files;
mod print;
mod sort;
mod streams;
mod strings;
mod time;
mod variables;

use super::array::Key;
use super::code::{Comparison, Function, Keep, Op, Place, Program, Wait, global};
use super::fields::{Record, Splitter};
use super::number::NumberFormat;
use super::reader::Terminator;
use super::text::{Characters, Text};
use super::value::{Regex, Value, compare_text, fatal};
use crate::languages::bytes::push;
use arithmetic::{calculate, holds};
use foldhash::fast::FixedState;
use std::cmp::Ordering;
use std::collections::HashMap;
use std::rc::Rc;
use sys::common::{Failure, Output};
use sys::process::Process;

type Run<T = ()> = Result<T, Failure>;

/// What the command line asks for.
#[derive(Clone, Copy)]
pub struct Settings {
    pub bytes: bool,
    pub csv: bool,
    pub in_place: bool,
    pub sandbox: bool,
}

/// What a call has to restore.
struct Frame {
    next: usize,
    base: usize,
    loops: usize,
    /// False for `BEGINFILE` and `ENDFILE`.
    has_result: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Begin,
    Records,
    End,
}

pub struct Machine<'a> {
    process: &'a Process,
    out: &'a mut Output,
    program: &'a Program,
    settings: Settings,

    /// The address of the next instruction.
    next: usize,
    stack: Vec<Value>,
    /// Where the current function's parameters start on the stack.
    base: usize,
    frames: Vec<Frame>,
    /// The subscripts that each running `for (key in array)` has yet to visit.
    loops: Vec<std::vec::IntoIter<Key>>,
    globals: Vec<Value>,
    phase: Phase,
    status: i32,

    record: Record,
    files: files::Files,
    streams: streams::Streams,

    // The meanings of the special variables.
    splitter: Splitter,
    /// Which of `FS`, `FPAT` and `FIELDWIDTHS` was assigned last.
    split_by: u32,
    terminator: Terminator,
    output_separator: Text,
    output_terminator: Text,
    convert_format: NumberFormat,
    output_format: NumberFormat,
    ignore_case: bool,

    regexes: HashMap<Text, Rc<Regex>, FixedState>,
    characters: Characters,
    random: builtins::Random,
    /// How many sorts are waiting for a comparison function.
    sorts: usize,
}

impl<'a> Machine<'a> {
    pub fn new(process: &'a Process, out: &'a mut Output, program: &'a Program, settings: Settings) -> Self {
        let splitter = if settings.csv { Splitter::Csv } else { Splitter::Blanks };
        Self {
            process,
            out,
            program,
            settings,
            next: 0,
            stack: Vec::new(),
            base: 0,
            frames: Vec::new(),
            loops: Vec::new(),
            globals: variables::initial(process, program, settings),
            phase: Phase::Begin,
            status: 0,
            record: Record::new(splitter.clone()),
            files: files::Files::default(),
            streams: streams::Streams::default(),
            splitter,
            split_by: global::FS,
            terminator: if settings.csv { Terminator::Csv } else { Terminator::Byte(b'\n') },
            output_separator: " ".into(),
            output_terminator: "\n".into(),
            convert_format: NumberFormat::new(b"%.6g"),
            output_format: NumberFormat::new(b"%.6g"),
            ignore_case: false,
            regexes: HashMap::default(),
            characters: Characters::new(settings.bytes),
            random: builtins::Random::new(1),
            sorts: 0,
        }
    }

    #[inline(always)]
    fn pop(&mut self) -> Value {
        self.stack.pop().unwrap_or_default()
    }

    #[inline(always)]
    fn pop_number(&mut self) -> f64 {
        match self.pop() {
            Value::Number(number) => number,
            other => other.number(),
        }
    }

    fn pop_text(&mut self) -> Text {
        self.pop().into_text(&self.convert_format)
    }

    #[inline]
    fn pop_key(&mut self) -> Key {
        Key::new(self.pop(), &self.convert_format)
    }

    fn text(&self, value: &Value) -> Text {
        value.clone().into_text(&self.convert_format)
    }

    /// Runs until something has to wait.
    fn execute(&mut self) -> Run<Wait> {
        let program = self.program;
        loop {
            let op = &program.ops[self.next];
            self.next += 1;
            if self.perform_on_numbers(op)? {
                continue;
            }
            let result = match *op {
                Op::Number(number) => Value::Number(number),
                Op::Constant(index) => program.constants[index as usize].clone(),
                Op::Unset => Value::Unset,
                Op::Load(Place::Global(index)) => self.globals[index as usize].scalar()?.clone(),
                Op::Load(Place::Local(index)) => self.stack[self.base + index as usize].scalar()?.clone(),
                Op::Load(place) => {
                    let target = self.target(place)?;
                    self.get(target)?
                }
                Op::LoadArray(Place::Global(index)) => Value::Array(self.globals[index as usize].array()?),
                Op::LoadArray(place) => Value::Array(self.load_any(place, true)?.array()?),
                Op::LoadAny(place) => self.load_any(place, false)?.settled(),
                Op::LoadArgument(place) => self.load_any(place, true)?,
                Op::Field(number) => self.field(number as usize)?,
                Op::FieldNumber(0) => Value::Number(self.field(0)?.number()),
                Op::FieldNumber(number) => Value::Number(self.record.field(number as usize)?.number()),
                Op::Arithmetic(operator) => {
                    let (right, left) = (self.pop_number(), self.pop_number());
                    Value::Number(calculate(operator, left, right)?)
                }
                Op::Compare(comparison) => self.compare(comparison).into(),
                Op::Not => (!self.pop().is_true()).into(),
                Op::Matches => {
                    let (regex, subject) = (self.pop(), self.pop_text());
                    self.regex(&regex)?.pattern(self.ignore_case)?.is_match(&subject)?.into()
                }
                Op::MatchesRecord(index) => {
                    let regex = self.regex(&program.constants[index as usize])?;
                    regex.pattern(self.ignore_case)?.is_match(self.whole_record())?.into()
                }
                Op::Concatenate(count) => Value::String(self.join(count, b"").into()),
                Op::Join(count) => Value::String(self.join(count, &self.global_text(global::SUBSEP)).into()),
                Op::In => self.pop().array()?.contains(&self.pop_key()).into(),
                Op::Builtin(builtin, count) => self.builtin(builtin, count as usize)?,
                Op::Substitute { place, all } => self.substitute(place, all)?.into(),
                _ => match self.perform(op)? {
                    Some(wait) => return Ok(wait),
                    None => continue,
                },
            };
            self.stack.push(result);
        }
    }

    /// The short cut for arithmetic whose operands are numbers already. False if it does not apply.
    #[inline(always)]
    fn perform_on_numbers(&mut self, op: &Op) -> Run<bool> {
        let used = match (*op, &mut self.stack[..]) {
            (Op::Arithmetic(operator), [.., Value::Number(left), Value::Number(right)]) => {
                *left = calculate(operator, *left, *right)?;
                1
            }
            (Op::JumpIfCompare(comparison, truth, to), [.., Value::Number(left), Value::Number(right)]) => {
                if holds(comparison, (*left).partial_cmp(right)) == truth {
                    self.next = to as usize;
                }
                2
            }
            (Op::Update(Place::Global(index), operator, Keep::Nothing), [.., Value::Number(operand)]) => {
                let Value::Number(variable) = &mut self.globals[index as usize] else { return Ok(false) };
                *variable = calculate(operator, *variable, *operand)?;
                1
            }
            _ => return Ok(false),
        };
        // Numbers own nothing, so the call that drops a value can be spared.
        (0..used).for_each(|_| std::mem::forget(self.stack.pop()));
        Ok(true)
    }

    /// The instructions that do not simply push a result.
    #[inline(always)]
    fn perform(&mut self, op: &Op) -> Run<Option<Wait>> {
        match *op {
            Op::Pop => drop(self.pop()),
            Op::Store(place, keep) => {
                let (target, value) = (self.target(place)?, self.pop());
                if keep == Keep::New {
                    self.stack.push(value.clone());
                }
                self.set(target, value)?;
            }
            Op::Update(place, operator, keep) => {
                let (old, new) = self.update(place, operator)?;
                if keep != Keep::Nothing {
                    self.stack.push(Value::Number(if keep == Keep::Old { old } else { new }));
                }
            }
            Op::Append(place, count) => self.append(place, count)?,
            Op::Delete => {
                let key = self.pop_key();
                self.pop().array()?.remove(&key);
            }
            Op::Clear => self.pop().array()?.clear(),
            Op::Jump(to) => self.next = to as usize,
            Op::JumpIf(truth, to) if self.pop().is_true() == truth => self.next = to as usize,
            Op::JumpIfCompare(comparison, truth, to) if self.compare(comparison) == truth => self.next = to as usize,
            Op::StartLoop => self.start_loop()?,
            Op::NextKey(to) => match self.loops.last_mut().and_then(Iterator::next) {
                Some(key) => self.stack.push(Value::String(key.text())),
                None => self.next = to as usize,
            },
            Op::EndLoop => drop(self.loops.pop()),
            Op::Call { function, arguments } => self.call(&self.program.functions[function as usize], arguments)?,
            Op::CallNamed { arguments } => {
                let name = self.pop_text();
                let missing = || fatal(&format!("'{}' is not a function that the program defines", name.lossy()));
                self.call(self.program.function(&name).ok_or_else(missing)?, arguments)?;
            }
            Op::Return => self.leave(),
            Op::Print { formatted, arguments } => {
                let mut buffer = std::mem::take(&mut self.out.buffer);
                let printed = self.print(formatted, arguments as usize, &mut buffer);
                self.out.buffer = buffer;
                return printed.map(|()| self.out.is_full().then_some(Wait::Drain));
            }
            Op::NextRecord if !self.next_buffered_record()? => return Ok(Some(Wait::NextRecord)),
            Op::Next | Op::NextFile if self.phase != Phase::Records => {
                return Err(fatal("next or nextfile is called from BEGIN or END"));
            }
            Op::Next => self.unwind(self.program.next_record)?,
            Op::NextFile => {
                self.files.skip_rest();
                self.unwind(self.program.next_record)?;
            }
            Op::Exit { with_status } => {
                if with_status {
                    self.status = self.pop_number() as i32 & 0xFF;
                }
                if std::mem::replace(&mut self.phase, Phase::End) == Phase::End {
                    return Ok(Some(Wait::Halt));
                }
                self.unwind(self.program.end)?;
            }
            Op::Wait(wait) => return Ok(Some(wait)),
            _ => {}
        }
        Ok(None)
    }

    fn call(&mut self, function: &Function, arguments: u32) -> Run {
        self.enter(function.start, arguments as usize, true)?;
        self.stack.resize(self.base + function.parameters, Value::Unset);
        Ok(())
    }

    fn enter(&mut self, start: usize, arguments: usize, has_result: bool) -> Run {
        if self.frames.try_reserve(1).is_err() || self.stack.try_reserve(64).is_err() {
            return Err(fatal("no memory for deeper recursion"));
        }
        self.frames.push(Frame { next: self.next, base: self.base, loops: self.loops.len(), has_result });
        (self.next, self.base) = (start, self.stack.len() - arguments);
        Ok(())
    }

    fn leave(&mut self) {
        let (result, Some(frame)) = (self.pop(), self.frames.pop()) else { return };
        self.stack.truncate(self.base);
        self.loops.truncate(frame.loops);
        (self.next, self.base) = (frame.next, frame.base);
        if frame.has_result {
            self.stack.push(result);
        }
    }

    /// Leaves every function and loop.
    fn unwind(&mut self, to: usize) -> Run {
        if self.sorts > 0 {
            return Err(fatal("a comparison function must return"));
        }
        self.stack.clear();
        self.frames.clear();
        self.loops.clear();
        (self.next, self.base) = (to, 0);
        Ok(())
    }

    /// Pops `count` values.
    fn join(&mut self, count: u32, separator: &[u8]) -> Vec<u8> {
        let start = self.stack.len() - count as usize;
        let mut joined = Vec::with_capacity(32);
        for (index, part) in self.stack[start..].iter().enumerate() {
            if index > 0 && !separator.is_empty() {
                push(&mut joined, separator);
            }
            part.write(&mut joined, &self.convert_format);
        }
        self.stack.truncate(start);
        joined
    }

    /// Pops two values.
    fn compare(&mut self, comparison: Comparison) -> bool {
        let (right, left) = (self.pop(), self.pop());
        holds(comparison, self.order(left, right))
    }

    fn order(&self, left: Value, right: Value) -> Option<Ordering> {
        if let Some(right) = right.numeric()
            && let Some(left) = left.numeric()
        {
            return left.partial_cmp(&right);
        }
        let format = &self.convert_format;
        Some(compare_text(&left.into_text(format), &right.into_text(format), self.ignore_case))
    }

    fn regex(&mut self, value: &Value) -> Run<Rc<Regex>> {
        /// A program that makes a new expression of each record must not keep them all.
        const MOST_KEPT: usize = 4096;
        if let Value::Regex(regex) = value {
            return Ok(regex.clone());
        }
        let mut source = self.text(value);
        if let Some(regex) = self.regexes.get(&source) {
            return Ok(regex.clone());
        }
        if self.regexes.len() == MOST_KEPT {
            self.regexes.clear();
        }
        source.compact();
        let regex = Regex::new(source.clone(), self.settings.bytes)?;
        self.regexes.insert(source, regex.clone());
        Ok(regex)
    }
}
