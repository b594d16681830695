//! What a variable can hold.

use super::array::Array;
use super::number::{self, NumberFormat};
use super::text::Text;
use crate::languages::bytes::{change_case, push};
use std::cell::OnceCell;
use std::cmp::Ordering;
use std::rc::Rc;
use sys::common::Failure;
use sys::common::pattern::{Flags, Pattern, Syntax};

#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Unset,
    Number(f64),
    String(Text),
    /// Text from outside the program, which compares as a number if it looks like one.
    Input(Text),
    Regex(Rc<Regex>),
    Array(Array),
}

impl Value {
    #[inline]
    pub fn number(&self) -> f64 {
        match self {
            Self::Number(number) => *number,
            Self::String(text) | Self::Input(text) => number::leading(text),
            _ => 0.0,
        }
    }

    /// The number that it counts as in a comparison, if any.
    #[inline]
    pub fn numeric(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Input(text) => number::whole(text),
            Self::Unset => Some(0.0),
            _ => None,
        }
    }

    #[inline]
    pub fn is_true(&self) -> bool {
        match self {
            Self::Number(number) => *number != 0.0,
            Self::Input(text) => number::whole(text).map_or(!text.is_empty(), |number| number != 0.0),
            Self::String(text) => !text.is_empty(),
            Self::Regex(regex) => !regex.source.is_empty(),
            Self::Unset | Self::Array(_) => false,
        }
    }

    #[inline]
    pub fn write(&self, out: &mut Vec<u8>, format: &NumberFormat) {
        match self {
            Self::String(text) | Self::Input(text) => push(out, text),
            Self::Number(number) => format.write(out, *number),
            Self::Regex(regex) => push(out, &regex.source),
            Self::Unset | Self::Array(_) => {}
        }
    }

    #[inline]
    pub fn into_text(self, format: &NumberFormat) -> Text {
        match self {
            Self::String(text) | Self::Input(text) => text,
            other => {
                let mut bytes = Vec::new();
                other.write(&mut bytes, format);
                bytes.into()
            }
        }
    }

    /// Fails for an array.
    #[inline]
    pub fn scalar(&self) -> Result<&Self, Failure> {
        match self {
            Self::Array(array) if array.is_tentative() => Ok(&Self::Unset),
            Self::Array(_) => Err(fatal("attempt to use an array as a scalar")),
            _ => Ok(self),
        }
    }

    /// Turns a tentative array back into the unset value that it stands for.
    pub fn settled(self) -> Self {
        if matches!(&self, Self::Array(array) if array.is_tentative()) { Self::Unset } else { self }
    }

    /// Makes an unset value an array, and fails for a scalar.
    #[inline]
    pub fn array(&mut self) -> Result<Array, Failure> {
        if let Self::Unset = self {
            *self = Self::Array(Array::default());
        }
        match self {
            Self::Array(array) => Ok(array.confirmed()),
            _ => Err(fatal("attempt to use a scalar as an array")),
        }
    }

    #[inline]
    pub fn compacted(mut self) -> Self {
        if let Self::String(text) | Self::Input(text) = &mut self {
            text.compact();
        }
        self
    }
}

impl From<usize> for Value {
    fn from(count: usize) -> Self {
        Self::Number(count as f64)
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Self::Number(u8::from(truth).into())
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

#[cold]
pub fn fatal(message: &str) -> Failure {
    Failure::new(format!("fatal: {message}"))
}

pub fn compare_text(left: &[u8], right: &[u8], ignore_case: bool) -> Ordering {
    if ignore_case { change_case(left, false, false).cmp(&change_case(right, false, false)) } else { left.cmp(right) }
}

pub struct Regex {
    pub source: Text,
    flags: Flags,
    exact: Pattern,
    /// For `IGNORECASE`.
    folded: OnceCell<Pattern>,
}

impl Regex {
    pub fn new(source: Text, bytes: bool) -> Result<Rc<Self>, Failure> {
        let flags = Flags { syntax: Syntax::Awk, bytes, ..Flags::default() };
        let exact = Pattern::new(&source, flags).map_err(|failure| match failure {
            Failure::Message(message) => Failure::new(format!("{message}: /{}/", source.lossy())),
            other => other,
        })?;
        Ok(Rc::new(Self { source, flags, exact, folded: OnceCell::new() }))
    }

    #[inline]
    pub fn pattern(&self, ignore_case: bool) -> Result<&Pattern, Failure> {
        if !ignore_case {
            return Ok(&self.exact);
        }
        if let Some(folded) = self.folded.get() {
            return Ok(folded);
        }
        let folded = Pattern::new(&self.source, Flags { ignore_case, ..self.flags })?;
        Ok(self.folded.get_or_init(|| folded))
    }
}
