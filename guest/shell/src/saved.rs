//! The shell's lasting state, as specs/snapshot.md gives it.

use crate::HOME;
use crate::options::{Flag, Options};
use crate::state::{Defined, Shell};
use crate::syntax::{Kind, Parser, print};
use crate::text::{Bytes, Text, number};
use crate::variables::{ASSOCIATIVE, INDEXED, Table, Value, Variable, Variables, flags_of, letters_of};
use serde::{Deserialize, Serialize};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;
use sys::vfs::{self, Place, USUAL_UMASK};

/// What differs from a new shell.
#[derive(Default, Deserialize, PartialEq, Serialize)]
pub struct Saved {
    cwd: String,
    /// Nothing stands for a variable of a new shell that has been unset.
    variables: BTreeMap<String, Option<SavedVariable>>,
    functions: BTreeMap<String, String>,
    aliases: BTreeMap<String, String>,
    /// The attributes of those functions that have any.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    function_flags: BTreeMap<String, String>,
    /// The positional parameters, and what `pushd` has saved.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    arguments: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    folders: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    settings: BTreeMap<String, String>,
    /// Some value is not UTF-8, so in all of the texts but `cwd` and `place` each character stands for one byte.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    bytes: bool,
}

#[derive(Deserialize, PartialEq, Serialize)]
struct SavedVariable {
    flags: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    value: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    items: BTreeMap<String, String>,
}

/// What is saved beside variables, functions and aliases, in a form that is cheap to compare.
#[derive(PartialEq)]
pub struct Settings {
    cwd: Rc<str>,
    name: Text,
    arguments: Rc<Vec<Text>>,
    folders: Vec<Bytes>,
    options: Options,
    umask: u32,
    epoch: Option<i64>,
    random: Option<(u32, u32)>,
}

impl Settings {
    pub fn of(shell: &Shell) -> Self {
        Self {
            cwd: shell.cwd.clone(),
            name: shell.name.clone(),
            arguments: shell.arguments.clone(),
            folders: shell.folders.clone(),
            options: shell.options,
            umask: shell.umask,
            epoch: shell.has_own_epoch.then_some(shell.epoch),
            random: shell.random.get().filter(|_| shell.is_seeded),
        }
    }
}

fn is_same(old: &Variable, new: &Variable) -> bool {
    old.flags == new.flags
        && match (&old.value, &new.value) {
            (Value::Text(old), Value::Text(new)) => old == new,
            (Value::Indexed(old), Value::Indexed(new)) => old == new,
            (Value::Unset, Value::Unset) | (Value::Special(_), Value::Special(_)) => true,
            _ => false,
        }
}

/// The first release stored an alias as it had respelled it for its interpreter, with helper commands that are gone.
/// This puts plain bash in the place of each.
fn without_helpers(alias: &str) -> String {
    let mut text = alias.to_owned();
    for (helper, plain) in [
        ("__turn $? && :; ", ""),
        (" __read ", " "),
        ("</dev/data-follows ", "</dev/null "),
        ("<(__script ", "<(printf '%s\\n' "),
        ("${__none[@]}", ""),
    ] {
        text = text.replace(helper, plain);
    }
    for opening in ["<<<\"$(__stdin ", "<<<\"$(__copy <&"] {
        while let Some((before, rest)) = text.split_once(opening)
            && let Some((argument, after)) = rest.split_once(")\"")
        {
            let redirection = match argument.strip_suffix("|__copy") {
                Some(descriptor) => format!("<&{descriptor}"),
                None if argument.starts_with('/') => format!("<{argument}"),
                None => "<&0".to_owned(),
            };
            text = format!("{before}{redirection}{after}");
        }
    }
    text
}

impl Saved {
    pub fn of(shell: &Shell, initial: &Variables) -> Self {
        let is_text = Cell::new(true);
        let saved = Self::spelled(shell, initial, &|bytes| {
            String::from_utf8(bytes.to_vec()).inspect_err(|_| is_text.set(false)).unwrap_or_default()
        });
        if is_text.get() {
            return saved;
        }
        Self { bytes: true, ..Self::spelled(shell, initial, &|bytes| bytes.iter().copied().map(char::from).collect()) }
    }

    fn spelled(shell: &Shell, initial: &Variables, spell: &dyn Fn(&[u8]) -> String) -> Self {
        let mut saved = Self { cwd: shell.cwd.to_string(), ..Self::default() };
        for (name, _) in initial.iter().filter(|(name, _)| shell.variables.get(name).is_none()) {
            saved.variables.insert(spell(name), None);
        }
        for (name, variable) in shell.variables.iter() {
            if matches!(variable.value, Value::Special(_))
                || initial.get(name).is_some_and(|old| is_same(old, variable))
            {
                continue;
            }
            let (value, items) = match &variable.value {
                Value::Text(text) => (Some(spell(text)), BTreeMap::new()),
                other => (None, other.pairs().iter().map(|(key, item)| (spell(key), spell(item))).collect()),
            };
            saved
                .variables
                .insert(spell(name), Some(SavedVariable { flags: spell(&letters_of(variable.flags)), value, items }));
        }
        for (name, Defined { function, flags, .. }) in shell.functions.iter() {
            saved
                .functions
                .insert(spell(name), spell(&function.source.clone().unwrap_or_else(|| print::function(function))));
            saved.function_flags.extend((*flags != 0).then(|| (spell(name), spell(&letters_of(*flags)))));
        }
        saved.aliases = shell.aliases.iter().map(|(name, text)| (spell(name), spell(text))).collect();
        let Settings { name, arguments, folders, options, umask, epoch, random, .. } = Settings::of(shell);
        saved.arguments = arguments.iter().map(|argument| spell(argument)).collect();
        saved.folders = folders.iter().map(|folder| spell(folder)).collect();
        let mut keep = |key: &str, value: Option<String>| value.map(|value| saved.settings.insert(key.into(), value));
        keep("name", (*name != b"bash").then(|| spell(&name)));
        keep("place", Some(shell.place.path().to_string()).filter(|place| *place != *shell.cwd));
        keep("umask", (umask != USUAL_UMASK).then(|| format!("{umask:03o}")));
        keep("epoch", epoch.map(|epoch| epoch.to_string()));
        keep("random", random.map(|(state, last)| (i64::from(last) << 32 | i64::from(state)).to_string()));
        for flag in Flag::all(true).filter(|flag| options.has(*flag) != Options::initial().has(*flag)) {
            keep(flag.name(), Some(if options.has(flag) { "on" } else { "off" }.into()));
        }
        saved
    }

    /// Where the current folder really is.
    pub fn place(&self) -> &str {
        self.settings.get("place").unwrap_or(&self.cwd)
    }

    /// Runs nothing.
    pub fn apply(&self, shell: &mut Shell) {
        let read = |text: &str| -> Bytes {
            if self.bytes { text.chars().map(|code| code as u8).collect() } else { text.into() }
        };
        shell.cwd = self.cwd.as_str().into();
        // An earlier release saved no place, so this one may still hold links.
        let real = Some(self.place()).filter(|place| *place != HOME).and_then(|place| vfs::real_path(place).ok());
        shell.place = Place::new(real.as_deref().unwrap_or(self.place()));
        shell.arguments = Rc::new(self.arguments.iter().map(|argument| Text::new(read(argument))).collect());
        shell.folders = self.folders.iter().map(|folder| read(folder)).collect();
        for (key, value) in &self.settings {
            match (key.as_str(), number(value.as_bytes())) {
                ("name", _) => shell.name = Text::new(read(value)),
                ("umask", _) => shell.umask = u32::from_str_radix(value, 8).map_or(USUAL_UMASK, |mask| mask & 0o777),
                ("epoch", Some(epoch)) => (shell.epoch, shell.has_own_epoch) = (epoch, true),
                ("random", Some(both)) => {
                    (shell.random, shell.is_seeded) = (Some((both as u32, (both >> 32) as u32)).into(), true);
                }
                _ => Flag::named(key.as_bytes(), true)
                    .into_iter()
                    .for_each(|flag| shell.options.set(flag, value == "on")),
            }
        }
        shell.variables.own(b"PWD", 0).value = Value::text(self.cwd.as_bytes());
        shell.aliases =
            Rc::new(self.aliases.iter().map(|(name, text)| (read(name), read(&without_helpers(text)))).collect());
        for (name, text) in &self.functions {
            let flags = self.function_flags.get(name).map_or(0, |letters| flags_of(letters.as_bytes()));
            shell.define_from_text(&read(name), &read(text), flags);
        }
        for (name, saved) in &self.variables {
            let name = read(name);
            let Some(SavedVariable { flags, value, items }) = saved else {
                shell.variables.remove(&name);
                continue;
            };
            let variable = shell.variables.own(&name, 0);
            if matches!(variable.value, Value::Special(_)) {
                continue;
            }
            let items = items.iter().map(|(key, item)| (read(key), Text::new(read(item))));
            variable.flags = flags_of(flags.as_bytes());
            variable.value = match value {
                _ if variable.is(ASSOCIATIVE) => {
                    let mut table = Table::default();
                    items.for_each(|(key, item)| *table.slot(key) = item);
                    Value::Associative(Rc::new(table))
                }
                _ if variable.is(INDEXED) => {
                    let indexed =
                        items.filter_map(|(key, item)| Some((number(&key).filter(|index| *index >= 0)?, item)));
                    Value::Indexed(Rc::new(indexed.collect()))
                }
                Some(value) => Value::text(read(value)),
                None => Value::Unset,
            };
        }
    }
}

impl Shell {
    /// The text is only parsed, and is dropped unless it is one definition.
    pub fn define_from_text(&mut self, name: &[u8], text: &[u8], flags: u16) {
        for extglob in [false, true] {
            let mut parser = Parser::new(text.to_vec(), 1);
            parser.extglob = extglob;
            if let (Ok(Some(command)), Ok(None)) = (parser.next_line(), parser.next_line())
                && let Kind::Function(function) = &command.kind
                && function.name == name
            {
                let defined = Defined { function: function.clone(), origin: self.name.clone(), flags };
                Rc::make_mut(&mut self.functions).insert(name.to_vec(), defined);
                return;
            }
        }
    }
}
