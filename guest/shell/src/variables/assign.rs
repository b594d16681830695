//! Assigning and unsetting variables.

use super::{ARRAY, ASSOCIATIVE, CAPITAL, CASE, EXPORTED, INDEXED, INTEGER, LOWER, READONLY, REFERENCE, UPPER};
use super::{Key, Table, Target, Value, Variable, split_subscript};
use crate::options::{ALLEXPORT, DOTGLOB, LOCALVAR_UNSET, POSIX};
use crate::state::{Flow, Shell, Stop, unwind};
use crate::syntax::is_name;
use crate::text::{Bytes, Text, characters, digits, in_case, show};
use std::rc::Rc;
use sys::notice;

/// The size of the table that bash makes of a plain variable, which decides the order of its keys.
const CONVERTED_BUCKETS: u32 = 128;

/// One item of `name=(...)`, expanded.
#[derive(Clone)]
pub struct Item {
    pub key: Option<Bytes>,
    pub append: bool,
    pub value: Bytes,
}

impl Shell {
    pub fn set(&mut self, name: &[u8], value: impl Into<Bytes>) -> Flow {
        self.assign(&self.resolve(name), None, value.into(), false)
    }

    /// Assigns to `name` or `name[subscript]`, as a builtin's argument spells it.
    pub fn set_named(&mut self, text: &[u8], value: Bytes) -> Flow {
        let (name, subscript) = self.split_argument(text).ok_or_else(|| self.not_a_name(text))?;
        let target = self.resolve(name);
        let key = subscript.map(|subscript| self.argument_key(&target, subscript)).transpose()?;
        self.assign(&target, key, value, false)
    }

    pub fn not_a_name(&self, text: &[u8]) -> Stop {
        self.fail(format_args!("`{}': not a valid identifier", show(text)))
    }

    fn check_writable(&self, target: &Target<'_>) -> Flow<u16> {
        match self.flags(target) {
            _ if target.name.is_empty() => Err(Stop::Fail(1)),
            flags if flags & READONLY != 0 => Err(self.grave(self.fail_plainly(&target.name, "readonly variable"))),
            flags => Ok(flags),
        }
    }

    /// A variable that does not exist yet is made global.
    pub fn variable_mut(&mut self, target: &Target<'_>) -> &mut Variable {
        let level = self.variable(target).map_or(0, |variable| variable.level);
        self.variables.own(&target.name, level)
    }

    /// Makes it an array, unless it is one. A value that it has becomes item 0.
    pub fn make_array(&mut self, target: &Target<'_>, kind: u16) -> &mut Value {
        let special = self.variable(target).filter(|found| matches!(found.value, Value::Special(_)));
        let computed = special.map(|variable| self.value_of(variable));
        let variable = self.variable_mut(target);
        variable.flags = variable.flags & !REFERENCE | if variable.is(ARRAY) { 0 } else { kind };
        let old = computed.unwrap_or_else(|| std::mem::take(&mut variable.value));
        variable.value = match old {
            Value::Indexed(_) | Value::Associative(_) => old,
            _ if variable.is(ASSOCIATIVE) => {
                let mut table = if old.len() > 0 { Table::with_buckets(CONVERTED_BUCKETS) } else { Table::default() };
                old.scalar().into_iter().for_each(|text| *table.slot(digits(0)) = text);
                Value::Associative(Rc::new(table))
            }
            _ => Value::Indexed(Rc::new(old.scalar().map(|text| (0, text)).into_iter().collect())),
        };
        &mut variable.value
    }

    /// What the attributes `-i`, `-l`, `-u` and `-c` make of a value that is added to `old`.
    pub fn converted(&mut self, flags: u16, old: Option<Text>, value: Bytes) -> Flow<Bytes> {
        if flags & INTEGER != 0 {
            let old = old.map_or(Ok(0), |old| self.arithmetic(&old)).map_err(unwind)?;
            return Ok(digits(old.wrapping_add(self.arithmetic(&value).map_err(unwind)?)));
        }
        let (whole, by_bytes) = ([&old.unwrap_or_default()[..], &value].concat(), self.by_bytes());
        if flags & CASE == 0 {
            return Ok(whole);
        }
        let first = characters(&whole, by_bytes).next().filter(|_| flags & CAPITAL != 0).map_or(0, <[u8]>::len);
        let kind = if flags & (LOWER | CAPITAL) != 0 && flags & UPPER == 0 { b',' } else { b'^' };
        Ok([in_case(&whole[..first], b'^', by_bytes), in_case(&whole[first..], kind, by_bytes)].concat())
    }

    pub fn assign(&mut self, target: &Target<'_>, key: Option<Key>, mut value: Bytes, mut append: bool) -> Flow {
        // Most assignments give new text to a plain variable, which takes one look-up.
        if key.is_none()
            && !append
            && target.subscript.is_none()
            && !self.has(ALLEXPORT)
            && let Some(Variable { value: slot @ (Value::Text(_) | Value::Unset), flags: 0, level, .. }) =
                self.variables.innermost(&target.name)
            && *level <= target.within
        {
            *slot = Value::text(value);
            self.note_change(&target.name, true);
            return Ok(());
        }
        let flags = self.check_writable(target)?;
        if append || flags & INDEXED != 0 {
            self.note_override(&target.name);
        }
        let mut key = match (key, &target.subscript) {
            (Some(_), Some(subscript)) => {
                return Err(self.not_a_name(&[&target.name[..], b"[", subscript, b"]"].concat()));
            }
            (None, Some(subscript)) if matches!(&subscript[..], b"@" | b"*") => {
                return Err(self.fail_on(&target.name, "bad array subscript"));
            }
            (None, Some(_)) => self.own_key(target)?,
            (None, _) if flags & ASSOCIATIVE != 0 => Some(Key::Name(digits(0))),
            (None, _) if flags & INDEXED != 0 => Some(Key::Index(0)),
            (key, _) => key,
        };
        if key.as_ref().is_some_and(|key| self.is_bad_key(target, key)) {
            return Err(self.grave(self.fail_on(&target.name, "bad array subscript")));
        } else if let Some(Key::Index(index @ ..0)) = &mut key {
            *index += self.value(target).end();
        }
        if flags & REFERENCE != 0 && key.is_some() && matches!(self.value(target), Value::Unset) {
            return Err(self.not_a_name(b""));
        } else if flags & REFERENCE != 0 && key.is_none() && !append && split_subscript(&value).is_none() {
            return Err(self.not_a_name(&value));
        } else if flags & REFERENCE != 0
            && append
            && *target.name == [&self.item(target, None).unwrap_or_default()[..], &value].concat()
        {
            return Err(self.fail_on(&target.name, "nameref variable self references not allowed"));
        } else if flags & (INTEGER | CASE) != 0 && flags & REFERENCE == 0 {
            let old = if std::mem::take(&mut append) { self.item(target, key.as_ref()) } else { None };
            value = self.converted(flags, old, value)?;
        }
        if let Some(Value::Special(special)) = self.variable(target).map(|variable| &variable.value) {
            return self.set_special(*special, key, value);
        }
        let store = |slot: &mut Text| match Rc::get_mut(slot) {
            Some(own) if !append => *own = value,
            _ if append => Rc::make_mut(slot).extend(value),
            _ => *slot = Rc::new(value),
        };
        let Some(key) = key else {
            let exports = if self.has(ALLEXPORT) { EXPORTED } else { 0 };
            let variable = self.variable_mut(target);
            if let Value::Unset = variable.value {
                variable.value = Value::text("");
            }
            if let Value::Text(text) = &mut variable.value {
                store(text);
            }
            variable.flags |= exports;
            self.note_change(&target.name, true);
            return Ok(());
        };
        match (self.make_array(target, INDEXED), key) {
            (Value::Indexed(items), Key::Index(index)) => store(Rc::make_mut(items).entry(index).or_default()),
            (Value::Associative(table), Key::Name(name)) => store(Rc::make_mut(table).slot(name)),
            (Value::Associative(table), Key::Index(index)) => store(Rc::make_mut(table).slot(digits(index))),
            _ => {}
        }
        Ok(())
    }

    fn note_change(&mut self, name: &[u8], is_set: bool) {
        match name {
            b"OPTIND" if self.text("OPTIND").is_none_or(|index| matches!(&index[..], b"" | b"0" | b"1")) => {
                self.option_offset = 0
            }
            b"PATH" => self.hashed = Rc::default(),
            b"GLOBIGNORE" => self.options.set(DOTGLOB, self.text("GLOBIGNORE").is_some_and(|list| !list.is_empty())),
            b"BASH_COMPAT" | b"EXECIGNORE" | b"IGNOREEOF" if is_set => {
                notice::give(format_args!("{} has no effect here", show(name)));
            }
            b"GROUPS" if is_set => notice::lenient("an assignment to GROUPS, which is its own"),
            b"POSIXLY_CORRECT" => drop(self.options.request(POSIX, is_set)),
            _ => {}
        }
    }

    /// Makes the variable an array, and empties it unless `append`.
    pub fn begin_list(&mut self, target: &Target<'_>, append: bool) -> Flow {
        self.check_writable(target)?;
        self.note_override(&target.name);
        if self.is_last_word(&target.name) {
            return Ok(());
        } else if target.subscript.is_some() {
            return Err(self.fail_on(&target.name, "cannot assign list to array member"));
        } else if self.variable(target).is_some_and(|found| found.is(ARRAY) && matches!(found.value, Value::Special(_)))
        {
            return Ok(());
        } else if !append {
            self.variable_mut(target).value = Value::Unset;
        }
        self.make_array(target, INDEXED);
        self.note_change(&target.name, true);
        Ok(())
    }

    pub fn assign_list(&mut self, target: &Target<'_>, items: Vec<Item>, append: bool) -> Flow {
        self.begin_list(target, append)?;
        let is_associative = self.flags(target) & ASSOCIATIVE != 0;
        if is_associative && !append && items.iter().any(|item| item.append) {
            notice::bash_fault("`[key]+=` in a list that replaces an associative array");
        }
        let in_pairs = is_associative && items.first().is_some_and(|first| first.key.is_none());
        let (mut items, mut next) = (items.into_iter(), self.value(target).end());
        while let Some(Item { key, append, mut value }) = items.next() {
            let key = match key {
                _ if in_pairs => {
                    Key::Name(std::mem::replace(&mut value, items.next().map(|item| item.value).unwrap_or_default()))
                }
                Some(key) if key.is_empty() || (!is_associative && matches!(&key[..], b"@" | b"*")) => {
                    self.grave(self.fail_on(&[b"[", &key[..], b"]=", &value].concat(), "bad array subscript"));
                    continue;
                }
                Some(key) if is_associative => Key::Name(key),
                Some(index) => self.raw_key(target, &index)?,
                None if is_associative => {
                    self.grave(self.fail_on(&value, "must use subscript when assigning associative array"));
                    continue;
                }
                None => Key::Index(next),
            };
            if let Key::Index(index) = key {
                next = if index < 0 { index + self.value(target).end() } else { index }.saturating_add(1);
            }
            match self.assign(target, Some(key), value, append) {
                Err(Stop::Fail(_)) => {}
                other => other?,
            }
        }
        Ok(())
    }

    pub fn set_list(&mut self, name: &[u8], values: impl IntoIterator<Item = Bytes>) -> Flow {
        if !is_name(name) {
            return Err(self.not_a_name(name));
        }
        let target = self.resolve(name);
        if self.flags(&target) & ASSOCIATIVE != 0 {
            return Err(self.fail_on(name, "not an indexed array"));
        }
        self.assign_list(
            &target,
            values.into_iter().map(|value| Item { key: None, append: false, value }).collect(),
            false,
        )
    }

    pub fn unset(&mut self, target: &Target<'_>, key: Option<Key>) -> Flow {
        let found = self.variable(target).filter(|_| !self.is_last_word(&target.name));
        let Some(&Variable { flags, level, .. }) = found else { return Ok(()) };
        self.note_override(&target.name);
        if flags & READONLY != 0 {
            return Err(self.fail_on(&target.name, "cannot unset: readonly variable"));
        } else if key.as_ref().is_some_and(|key| self.is_bad_key(target, key)) {
            return Err(self.fail_on(&target.name, "bad array subscript"));
        }
        let end = if key.is_some() { self.value(target).end() } else { 0 };
        let is_local = level > 0 && !self.variables.is_temporary(level);
        let stays_local = is_local && (level == self.variables.function_level() || self.has(LOCALVAR_UNSET));
        let is_hidden = self.variables.get(&target.name).is_some_and(|innermost| innermost.level != level);
        let outer = self.variables.get_within(&target.name, level.saturating_sub(1));
        let handed = outer.map(|outer| outer.level).filter(|outer| self.variables.is_temporary(*outer));
        let kept = if handed.is_some() { EXPORTED } else { 0 };
        if stays_local && key.is_none() && handed == Some(level - 1) && self.variables.is_before_call(level - 1) {
            // In bash, the assignment before the function's call is this very variable.
            self.variables.own(&target.name, level - 1).value = Value::Unset;
        } else if !stays_local {
            self.variables.note_mixing(&target.name);
        }
        let variable = self.variable_mut(target);
        match (key, &mut variable.value) {
            (Some(Key::Index(index)), Value::Indexed(items)) => {
                Rc::make_mut(items).remove(&if index < 0 { index + end } else { index });
            }
            (Some(Key::Name(name)), Value::Associative(table)) => Rc::make_mut(table).remove(&name),
            (Some(_), _) if flags & ARRAY != 0 => {}
            (None | Some(Key::Index(0)), _) if stays_local || is_hidden => {
                (variable.value, variable.flags) = (Value::Unset, kept);
            }
            (None | Some(Key::Index(0)), _) => self.variables.remove(&target.name),
            _ => return Err(self.fail_on(&target.name, "not an array variable")),
        }
        self.note_change(&target.name, false);
        Ok(())
    }
}
