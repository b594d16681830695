//! Variables and their scopes. A name leads to its innermost variable, and each variable to the one that it hides.

mod assign;
mod lookup;
mod special;
mod table;

pub use assign::Item;
pub use lookup::{Key, Target, split_subscript};
pub use special::{HASH_BUCKETS, Special};
pub use table::Table;

use crate::options::Options;
use crate::quoting;
use crate::text::{Bytes, Text, digits};
use foldhash::fast::FixedState;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

/// The attributes, whose bits are in the order of `LETTERS`.
pub const INDEXED: u16 = 1;
pub const ASSOCIATIVE: u16 = 1 << 1;
pub const INTEGER: u16 = 1 << 2;
pub const REFERENCE: u16 = 1 << 3;
pub const READONLY: u16 = 1 << 4;
pub const TRACED: u16 = 1 << 5;
pub const EXPORTED: u16 = 1 << 6;
pub const CAPITAL: u16 = 1 << 7;
pub const LOWER: u16 = 1 << 8;
pub const UPPER: u16 = 1 << 9;
pub const ARRAY: u16 = INDEXED | ASSOCIATIVE;
pub const CASE: u16 = CAPITAL | LOWER | UPPER;
const LETTERS: &[u8] = b"aAinrtxclu";

pub fn flags_of(letters: &[u8]) -> u16 {
    (0..LETTERS.len()).filter(|bit| letters.contains(&LETTERS[*bit])).map(|bit| 1 << bit).sum()
}

pub fn letters_of(flags: u16) -> Bytes {
    (0..LETTERS.len()).filter(|bit| flags & (1 << bit) != 0).map(|bit| LETTERS[bit]).collect()
}

#[derive(Clone, Default)]
pub enum Value {
    /// Declared, but not given a value.
    #[default]
    Unset,
    Text(Text),
    Indexed(Rc<BTreeMap<i64, Text>>),
    Associative(Rc<Table>),
    /// Computed whenever it is read.
    Special(Special),
}

impl Value {
    pub fn text(text: impl Into<Bytes>) -> Self {
        Self::Text(Rc::new(text.into()))
    }

    pub fn list(items: impl IntoIterator<Item = Bytes>) -> Self {
        Self::Indexed(Rc::new((0..).zip(items.into_iter().map(Rc::new)).collect()))
    }

    /// An array stands for its item 0.
    pub fn scalar(&self) -> Option<Text> {
        match self {
            Self::Text(text) => Some(text),
            Self::Indexed(items) => items.get(&0),
            Self::Associative(table) => table.get(b"0"),
            Self::Unset | Self::Special(_) => None,
        }
        .cloned()
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Indexed(items) => items.len(),
            Self::Associative(table) => table.len(),
            other => other.scalar().iter().len(),
        }
    }

    /// The index after the last one.
    pub fn end(&self) -> i64 {
        match self {
            Self::Indexed(items) => items.last_key_value().map_or(0, |(last, _)| last.saturating_add(1)),
            other => other.len() as i64,
        }
    }

    pub fn items(&self) -> Vec<Text> {
        match self {
            Self::Indexed(items) => items.values().cloned().collect(),
            Self::Associative(table) => table.ordered().into_iter().map(|(_, value)| value.clone()).collect(),
            other => other.scalar().into_iter().collect(),
        }
    }

    pub fn pairs(&self) -> Vec<(Bytes, Text)> {
        match self {
            Self::Indexed(items) => items.iter().map(|(index, value)| (digits(*index), value.clone())).collect(),
            Self::Associative(table) => table.ordered().into_iter().map(|(k, v)| (k.clone(), v.clone())).collect(),
            other => other.scalar().into_iter().map(|value| (digits(0), value)).collect(),
        }
    }

    /// What follows `=` in an assignment that gives this value. `quote` is for one that is no array.
    pub fn spelled(&self, quote: fn(&[u8], bool) -> Bytes, by_bytes: bool) -> Option<Bytes> {
        if !matches!(self, Self::Indexed(_) | Self::Associative(_)) {
            return self.scalar().map(|text| quote(&text, by_bytes));
        }
        let spell = |(key, value): (Bytes, Text)| {
            [b"[", &spelled_key(key, by_bytes)[..], b"]=", &quoting::double(&value, by_bytes)].concat()
        };
        let items = self.pairs().into_iter().map(spell).collect::<Vec<_>>().join(&b' ');
        let end: &[u8] = if matches!(self, Self::Associative(_)) && !items.is_empty() { b" )" } else { b")" };
        Some([b"(", &items[..], end].concat())
    }
}

pub fn spelled_key(key: Bytes, by_bytes: bool) -> Bytes {
    if quoting::needs_quotes(&key, by_bytes) || key == b"@" { quoting::double(&key, by_bytes) } else { key }
}

#[derive(Clone, Default)]
pub struct Variable {
    pub value: Value,
    pub flags: u16,
    /// The scope that owns it. Zero is the global one.
    pub level: usize,
    hidden: Option<Rc<Variable>>,
}

impl Variable {
    #[inline]
    pub fn is(&self, flags: u16) -> bool {
        self.flags & flags != 0
    }
}

/// A function's own variables, or the assignments before a command.
#[derive(Clone, Default)]
pub struct Scope {
    names: Vec<Bytes>,
    is_function: bool,
    /// These assignments stand before the call of a function, whose own scope is the next.
    is_before_call: bool,
    /// What `local -` has saved.
    pub options: Option<Options>,
}

#[derive(Clone, Default)]
pub struct Variables {
    by_name: Rc<HashMap<Rc<[u8]>, Variable, FixedState>>,
    scopes: Vec<Rc<Scope>>,
}

impl Variables {
    #[inline]
    pub fn get(&self, name: &[u8]) -> Option<&Variable> {
        self.by_name.get(name)
    }

    /// The innermost one that belongs to this scope or to one around it.
    pub fn get_within(&self, name: &[u8], level: usize) -> Option<&Variable> {
        std::iter::successors(self.get(name), |variable| variable.hidden.as_deref()).find(|found| found.level <= level)
    }

    /// The one that belongs to exactly this scope, which is made if there is none.
    pub fn own(&mut self, name: &[u8], level: usize) -> &mut Variable {
        let is_new = self.get_within(name, level).is_none_or(|found| found.level != level);
        if is_new && level > 0 {
            Rc::make_mut(&mut self.scopes[level - 1]).names.push(name.to_vec());
        }
        let by_name = Rc::make_mut(&mut self.by_name);
        let key = by_name.get_key_value(name).map_or_else(|| name.into(), |(key, _)| key.clone());
        let fresh = || Variable { level, ..Variable::default() };
        let mut variable = by_name.entry(key).or_insert_with(fresh);
        while variable.level > level {
            variable = Rc::make_mut(variable.hidden.get_or_insert_with(|| Rc::new(fresh())));
        }
        if variable.level < level {
            variable.hidden = Some(Rc::new(std::mem::replace(variable, fresh())));
        }
        variable
    }

    pub fn innermost(&mut self, name: &[u8]) -> Option<&mut Variable> {
        Rc::make_mut(&mut self.by_name).get_mut(name)
    }

    pub fn define(&mut self, name: &str, value: Value, flags: u16) {
        let variable = self.own(name.as_bytes(), 0);
        (variable.value, variable.flags) = (value, flags);
    }

    /// Removes the innermost one, which shows any that it hid.
    pub fn remove(&mut self, name: &[u8]) {
        if let Some(variable) = self.innermost(name) {
            match variable.hidden.take() {
                Some(hidden) => *variable = Rc::unwrap_or_clone(hidden),
                None => drop(Rc::make_mut(&mut self.by_name).remove(name)),
            }
        }
    }

    pub fn level(&self) -> usize {
        self.scopes.len()
    }

    /// The scope of the running function, or else the global one.
    pub fn function_level(&self) -> usize {
        self.scopes.iter().rposition(|scope| scope.is_function).map_or(0, |index| index + 1)
    }

    /// Whether this scope holds the assignments before a command.
    pub fn is_temporary(&self, level: usize) -> bool {
        level > 0 && !self.scopes[level - 1].is_function
    }

    /// Whether it is an assignment before a command, or the local variable of a function that was called with one.
    pub fn is_handed_in(&self, variable: &Variable) -> bool {
        let is_before = |hidden: &Rc<Variable>| hidden.level + 1 == variable.level && self.is_before_call(hidden.level);
        self.is_temporary(variable.level) || variable.hidden.as_ref().is_some_and(is_before)
    }

    /// bash keeps a function's variables in one table with the assignments before its call, and mixes the two up when
    /// one is unset, exported or made read-only.
    pub fn note_mixing(&self, name: &[u8]) {
        let all = std::iter::successors(self.get(name), |variable| variable.hidden.as_deref());
        let mut levels = all.map(|variable| variable.level).filter(|level| *level > 0);
        if levels.clone().nth(1).is_some() && levels.any(|level| self.is_temporary(level)) {
            sys::notice::bash_fault(
                "a variable that is assigned before a command, and is also local or so assigned already",
            );
        }
    }

    pub fn function_scope(&mut self) -> Option<&mut Scope> {
        self.scopes.iter_mut().rfind(|scope| scope.is_function).map(Rc::make_mut)
    }

    pub fn push_function(&mut self) {
        self.scopes.push(Rc::new(Scope { is_function: true, ..Scope::default() }));
    }

    pub fn push_assignments(&mut self, is_before_call: bool) {
        self.scopes.push(Rc::new(Scope { is_before_call, ..Scope::default() }));
    }

    pub fn is_before_call(&self, level: usize) -> bool {
        level > 0 && self.scopes[level - 1].is_before_call
    }

    pub fn pop_scope(&mut self) -> Option<Options> {
        let level = self.level();
        let scope = self.scopes.pop()?;
        for name in &scope.names {
            if self.get(name).is_some_and(|variable| variable.level == level) {
                self.remove(name);
            }
        }
        scope.options
    }

    /// Makes an assignment that stood before a command last beyond it.
    pub fn keep(&mut self, name: &[u8]) {
        while let Some(kept) = self.get(name).filter(|variable| self.is_temporary(variable.level)).cloned() {
            self.remove(name);
            let outer = self.own(name, self.get(name).map_or(0, |outer| outer.level));
            (outer.value, outer.flags) = (kept.value, kept.flags | (outer.flags & !ARRAY));
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &Variable)> {
        self.by_name.iter().map(|(name, variable)| (&**name, variable))
    }

    pub fn sorted(&self) -> BTreeMap<&[u8], &Variable> {
        self.iter().collect()
    }

    /// Whether nothing has changed since `other` was cloned from this.
    pub fn is_same(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.by_name, &other.by_name)
    }
}
