//! Reads and assigns variables, elements and fields.

use super::{Machine, Run, Settings, calculate};
use crate::languages::awk::array::{Array, Key};
use crate::languages::awk::code::{Arithmetic, Place, Program, global};
use crate::languages::awk::fields::Splitter;
use crate::languages::awk::lexer::unescape;
use crate::languages::awk::number::NumberFormat;
use crate::languages::awk::reader::Terminator;
use crate::languages::awk::text::Text;
use crate::languages::awk::value::{Value, fatal};
use sys::process::Process;

/// A `Place` together with its operands.
#[derive(Clone)]
pub enum Target {
    Global(u32),
    Stack(usize),
    Special(u32),
    Field(usize),
    Element(Array, Key),
}

pub fn initial(process: &Process, program: &Program, settings: Settings) -> Vec<Value> {
    let (environment, information) = (Array::default(), Array::default());
    for (name, value) in &process.env {
        environment.set(name.as_str(), Value::Input(value.as_str().into()));
    }
    information.set("FS", "FS".into());
    information.set("strftime", "%a %b %e %H:%M:%S %Z %Y".into());
    information.set("platform", "posix".into());
    // The gawk whose behaviour this follows, for scripts that test for a feature.
    information.set("version", "5.4.1".into());
    if settings.csv {
        information.set("CSV", true.into());
    }
    let mut globals = vec![Value::Unset; program.globals.len()];
    let mut set = |index: u32, value| globals[index as usize] = value;
    for (index, text) in [
        (global::FS, " "),
        (global::FPAT, "[^[:space:]]+"),
        (global::RS, "\n"),
        (global::OFS, " "),
        (global::ORS, "\n"),
        (global::CONVFMT, "%.6g"),
        (global::OFMT, "%.6g"),
        (global::SUBSEP, "\x1c"),
    ] {
        set(index, text.into());
    }
    for index in [global::NR, global::FNR, global::RSTART, global::RLENGTH, global::IGNORECASE, global::ARGIND] {
        set(index, Value::Number(0.0));
    }
    set(global::ENVIRON, Value::Array(environment));
    set(global::PROCINFO, Value::Array(information));
    globals
}

impl Machine<'_> {
    /// Pops the place's operands.
    #[inline(always)]
    pub(super) fn target(&mut self, place: Place) -> Run<Target> {
        Ok(match place {
            Place::Global(index) => Target::Global(index),
            Place::Local(index) => Target::Stack(self.base + index as usize),
            Place::Special(index) => Target::Special(index),
            Place::Field => match self.pop_number() {
                ..=-1.0 => return Err(fatal("attempt to access a field with a negative number")),
                number => Target::Field(number as usize),
            },
            Place::Element => {
                let key = self.pop_key();
                Target::Element(self.pop().array()?, key)
            }
        })
    }

    #[inline]
    pub(super) fn whole_record(&mut self) -> &Text {
        self.record.whole(&self.output_separator, &self.convert_format)
    }

    #[inline]
    pub(super) fn field(&mut self, number: usize) -> Run<Value> {
        Ok(if number == 0 { Value::Input(self.whole_record().clone()) } else { self.record.field(number)?.clone() })
    }

    pub(super) fn global(&mut self, index: u32) -> &mut Value {
        &mut self.globals[index as usize]
    }

    pub(super) fn global_text(&self, index: u32) -> Text {
        self.text(&self.globals[index as usize])
    }

    /// An element of one of awk's own arrays.
    pub(super) fn global_element(&mut self, index: u32, key: impl Into<Key>) -> Run<Option<Text>> {
        Ok(self.global(index).array()?.get(&key.into()).map(|value| self.text(&value)))
    }

    pub(super) fn get(&mut self, target: Target) -> Run<Value> {
        match target {
            Target::Special(global::NF) => self.record.count().map(Value::from),
            Target::Global(index) | Target::Special(index) => self.global(index).scalar().cloned(),
            Target::Stack(index) => self.stack[index].scalar().cloned(),
            Target::Field(number) => self.field(number),
            Target::Element(array, key) => array.with(key, |element| element.scalar().cloned()),
        }
    }

    pub(super) fn load_any(&mut self, place: Place, may_become_array: bool) -> Run<Value> {
        let load = |value: &mut Value| {
            if may_become_array && matches!(value, Value::Unset) {
                *value = Value::Array(Array::tentative());
            }
            Ok(value.clone())
        };
        match self.target(place)? {
            Target::Global(index) => load(self.global(index)),
            Target::Stack(index) => load(&mut self.stack[index]),
            Target::Element(array, key) => array.with(key, load),
            other => self.get(other),
        }
    }

    #[inline]
    pub(super) fn set(&mut self, target: Target, value: Value) -> Run {
        let assign = |slot: &mut Value, value| {
            slot.scalar()?;
            *slot = value;
            Ok(())
        };
        match target {
            Target::Global(index) => assign(self.global(index), value),
            Target::Stack(index) => assign(&mut self.stack[index], value),
            Target::Element(array, key) => array.with(key, |element| assign(element, value.compacted())),
            Target::Special(index) => self.set_special(index, value),
            Target::Field(0) => {
                self.record.set(value.into_text(&self.convert_format));
                Ok(())
            }
            Target::Field(number) => self.record.set_field(number, value),
        }
    }

    /// `+=` and its like. Gives the old value and the new.
    #[inline(always)]
    pub(super) fn update(&mut self, place: Place, operator: Arithmetic) -> Run<(f64, f64)> {
        let (target, operand) = (self.target(place)?, self.pop_number());
        let change = |slot: &mut Value| {
            let old = if let Value::Number(number) = slot { *number } else { slot.scalar()?.number() };
            let new = calculate(operator, old, operand)?;
            *slot = Value::Number(new);
            Ok((old, new))
        };
        match target {
            Target::Global(index) => change(self.global(index)),
            Target::Stack(index) => change(&mut self.stack[index]),
            Target::Element(array, key) => array.with(key, change),
            Target::Special(_) | Target::Field(_) => {
                let mut value = self.get(target.clone())?;
                let changed = change(&mut value)?;
                self.set(target, value).map(|()| changed)
            }
        }
    }

    /// Assigns the concatenation of a value and `count` more.
    pub(super) fn append(&mut self, place: Place, count: u32) -> Run {
        let (target, tail, mut text) = (self.target(place)?, self.join(count, b""), self.pop_text());
        if !matches!(target, Target::Special(_)) {
            // Leaves `text` as its buffer's only owner, so that it can grow in place.
            self.set(target.clone(), Value::Unset)?;
        }
        text.append(&tail);
        self.set(target, Value::String(text))
    }

    /// `name=value` from the command line. False if `word` is not of that form.
    pub fn assign_word(&mut self, word: &[u8]) -> Run<bool> {
        let length = word.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count();
        let (name @ [b'A'..=b'z', ..], [b'=', value @ ..]) = word.split_at(length) else { return Ok(false) };
        if let Some(index) = self.program.globals.get_index_of(&*String::from_utf8_lossy(name)) {
            let index = index as u32;
            let target = if index <= global::IGNORECASE { Target::Special(index) } else { Target::Global(index) };
            self.set(target, Value::Input(unescape(value).into()))?;
        }
        Ok(true)
    }

    fn set_special(&mut self, index: u32, value: Value) -> Run {
        if index == global::NF {
            let count = value.number();
            return if count < 0.0 {
                Err(fatal("NF is set below zero"))
            } else {
                self.record.set_count(count as usize)
            };
        }
        let text = self.text(&value);
        if matches!(index, global::OFS | global::CONVFMT) {
            // Fields that were assigned earlier are joined with the earlier value.
            self.whole_record();
        }
        *self.global(index) = value;
        match index {
            global::OFS => self.output_separator = text,
            global::ORS => self.output_terminator = text,
            global::CONVFMT => self.convert_format = NumberFormat::new(&text),
            global::OFMT => self.output_format = NumberFormat::new(&text),
            global::IGNORECASE => self.ignore_case = self.global(index).is_true(),
            global::RS => {}
            _ => {
                self.split_by = index;
                let name = self.program.globals[index as usize].as_str();
                self.global(global::PROCINFO).array()?.set("FS", name.into());
            }
        }
        let shapes_input = matches!(index, global::FS..=global::RS | global::IGNORECASE);
        if shapes_input && !self.settings.csv { self.reshape_input() } else { Ok(()) }
    }

    fn reshape_input(&mut self) -> Run {
        let ignore_case = self.ignore_case;
        let (terminator, separator) = (self.global(global::RS).clone(), self.global(self.split_by).clone());
        self.terminator = match *self.text(&terminator) {
            [] => Terminator::BlankLines,
            [byte] => Terminator::Byte(byte),
            _ => Terminator::Regex { regex: self.regex(&terminator)?, ignore_case },
        };
        self.splitter = match self.split_by {
            global::FPAT => Splitter::Content { regex: self.regex(&separator)?, ignore_case },
            global::FIELDWIDTHS => Splitter::widths(&self.text(&separator).lossy(), self.settings.bytes)?,
            _ => match self.separated_by(&separator)? {
                // In a paragraph, a line break also separates fields.
                Splitter::Byte(byte) if byte != b'\n' && matches!(self.terminator, Terminator::BlankLines) => {
                    let either = format!(r"\n|\x{byte:02x}");
                    Splitter::Separator { regex: self.regex(&either.as_str().into())?, ignore_case: false }
                }
                splitter => splitter,
            },
        };
        self.record.set_splitter(self.splitter.clone())
    }

    /// What a value means as `FS`, or as the third argument of `split`.
    pub(super) fn separated_by(&mut self, separator: &Value) -> Run<Splitter> {
        let is_regex = matches!(separator, Value::Regex(_));
        Ok(match *self.text(separator) {
            [] => Splitter::Characters { bytes: self.settings.bytes },
            [b' '] if !is_regex => Splitter::Blanks,
            [byte] if !is_regex => Splitter::Byte(byte),
            _ => Splitter::Separator { regex: self.regex(separator)?, ignore_case: self.ignore_case },
        })
    }
}
