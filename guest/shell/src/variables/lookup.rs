//! Finds a variable or its item, through name references and subscripts, and reads it.

use super::{ASSOCIATIVE, REFERENCE, Value, Variable};
use crate::options::ASSOC_EXPAND_ONCE;
use crate::state::{Flow, Shell, unwind};
use crate::syntax::{name_length, subscript_end};
use crate::text::{Bytes, Text, show};
use std::borrow::Cow;
use sys::notice;

/// As in bash.
const MAX_REFERENCES: usize = 8;

#[derive(Clone)]
pub enum Key {
    Index(i64),
    Name(Bytes),
}

/// The variable that a name leads to.
pub struct Target<'a> {
    pub name: Cow<'a, [u8]>,
    /// A reference can name an item. This is not yet expanded.
    pub subscript: Option<Bytes>,
    /// The innermost scope in which to look.
    pub within: usize,
}

impl<'a> Target<'a> {
    pub fn new(name: &'a [u8]) -> Self {
        Self { name: name.into(), subscript: None, within: usize::MAX }
    }
}

/// The two halves of `name` or `name[subscript]`. Nothing if it is neither.
pub fn split_subscript(text: &[u8]) -> Option<(&[u8], Option<&[u8]>)> {
    match text.split_at(name_length(text)) {
        ([], _) => None,
        (name, []) => Some((name, None)),
        // A key with one quote in it does not balance, and is then taken as it is.
        (name, rest @ [b'[', inner @ .., b']']) if !inner.is_empty() => {
            subscript_end(rest).is_none_or(|end| end == rest.len()).then_some((name, Some(inner)))
        }
        _ => None,
    }
}

impl Shell {
    pub fn resolve<'a>(&self, name: &'a [u8]) -> Target<'a> {
        self.resolve_within(name, usize::MAX)
    }

    pub fn resolve_within<'a>(&self, name: &'a [u8], within: usize) -> Target<'a> {
        let mut target = Target { within, ..Target::new(name) };
        for _ in 0..=MAX_REFERENCES {
            let reference = self.variable(&target).filter(|variable| variable.is(REFERENCE));
            let Some(Value::Text(next)) = reference.map(|variable| &variable.value) else { return target };
            let Some((next, subscript)) = split_subscript(next) else { return target };
            if next == name && target.within > 0 && reference.is_some_and(|variable| variable.level > 0) {
                self.warn(format_args!("warning: {}: circular name reference", show(name)));
                target.within = 0;
            }
            target.name = next.to_vec().into();
            target.subscript = subscript.map(<[u8]>::to_vec).or(target.subscript);
        }
        self.warn(format_args!("warning: {}: circular name reference", show(name)));
        Target::new(b"")
    }

    #[inline]
    pub fn variable(&self, target: &Target<'_>) -> Option<&Variable> {
        self.variables.get_within(&target.name, target.within)
    }

    pub fn flags(&self, target: &Target<'_>) -> u16 {
        self.variable(target).map_or(0, |variable| variable.flags)
    }

    pub fn value_of(&self, variable: &Variable) -> Value {
        if let Value::Special(special) = variable.value { self.special(special) } else { variable.value.clone() }
    }

    pub fn value(&self, target: &Target<'_>) -> Value {
        self.variable(target).map_or(Value::Unset, |variable| self.value_of(variable))
    }

    /// For a variable that the shell itself consults.
    pub fn text(&self, name: &str) -> Option<Text> {
        match self.variables.get(name.as_bytes())? {
            variable if variable.is(REFERENCE) => self.value(&self.resolve(name.as_bytes())).scalar(),
            variable => self.value_of(variable).scalar(),
        }
    }

    /// `$name`.
    pub fn scalar(&mut self, name: &[u8]) -> Flow<Option<Text>> {
        match self.variables.get(name) {
            None => Ok(None),
            Some(variable) if !variable.is(REFERENCE) => Ok(self.value_of(variable).scalar()),
            Some(_) => {
                let target = self.resolve(name);
                let key = self.own_key(&target)?;
                Ok(self.item(&target, key.as_ref()))
            }
        }
    }

    /// What an expanded subscript means for this variable.
    pub fn key(&mut self, target: &Target<'_>, subscript: &[u8]) -> Flow<Key> {
        if self.flags(target) & ASSOCIATIVE != 0 {
            return Ok(Key::Name(subscript.to_vec()));
        }
        if matches!(subscript, b"@" | b"*") {
            return Err(self.fail_on(&[&target.name, &b"["[..], subscript, b"]"].concat(), "bad array subscript"));
        }
        self.arithmetic(subscript).map(Key::Index).map_err(unwind)
    }

    /// As `key`, for a subscript that comes from a value and is expanded only now.
    pub fn raw_key(&mut self, target: &Target<'_>, subscript: &[u8]) -> Flow<Key> {
        let subscript = self.expand_found_subscript(target, subscript)?;
        self.key(target, &subscript)
    }

    /// As `raw_key`, for a builtin's argument, which `assoc_expand_once` protects.
    pub fn argument_key(&mut self, target: &Target<'_>, subscript: &[u8]) -> Flow<Key> {
        if self.has(ASSOC_EXPAND_ONCE) && self.flags(target) & ASSOCIATIVE != 0 {
            return Ok(Key::Name(subscript.to_vec()));
        }
        self.raw_key(target, subscript)
    }

    pub fn own_key(&mut self, target: &Target<'_>) -> Flow<Option<Key>> {
        target.subscript.as_ref().map(|subscript| self.raw_key(target, subscript)).transpose()
    }

    /// Whether it is empty, or counts back past the first item.
    pub fn is_bad_key(&self, target: &Target<'_>, key: &Key) -> bool {
        match key {
            Key::Name(name) => name.is_empty(),
            Key::Index(index) => *index < 0 && *index < -self.value(target).end(),
        }
    }

    pub fn item(&self, target: &Target<'_>, key: Option<&Key>) -> Option<Text> {
        let value = match self.variable(target) {
            Some(Variable { value: Value::Text(text), .. }) if key.is_none() => return Some(text.clone()),
            found => found.map_or(Value::Unset, |variable| self.value_of(variable)),
        };
        match (key, &value) {
            (None, _) => return value.scalar(),
            (Some(Key::Name(name)), Value::Associative(table)) if !name.is_empty() => return table.get(name).cloned(),
            (Some(Key::Index(index)), Value::Indexed(items)) => {
                let index = if *index < 0 { index + value.end() } else { *index };
                if index >= 0 {
                    return items.get(&index).cloned();
                }
            }
            (Some(Key::Index(index @ 0..)), _) => return value.scalar().filter(|_| *index == 0),
            (Some(Key::Name(name)), _) if !name.is_empty() => return None,
            _ => {}
        }
        self.grave(self.fail_on(&target.name, "bad array subscript"));
        None
    }

    /// As `split_subscript`, for a builtin's argument. With `assoc_expand_once`, a key may hold any brackets.
    pub fn split_argument<'a>(&self, text: &'a [u8]) -> Option<(&'a [u8], Option<&'a [u8]>)> {
        match text.split_at(name_length(text)) {
            (name, [b'[', key @ .., b']'])
                if self.has(ASSOC_EXPAND_ONCE) && self.flags(&self.resolve(name)) & ASSOCIATIVE != 0 =>
            {
                if key.starts_with(b"]") {
                    notice::bash_fault("a key that starts with `]`, under assoc_expand_once");
                }
                Some((name, Some(key)))
            }
            _ => split_subscript(text),
        }
    }
}
