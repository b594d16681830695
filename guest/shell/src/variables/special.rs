//! The variables that the shell sets or computes itself, and the environment.

use super::{ARRAY, ASSOCIATIVE, EXPORTED, INDEXED, INTEGER, Key, READONLY, Table, Value, Variable, Variables};
use crate::state::{Flow, Frame, Shell};
use crate::syntax::print;
use crate::text::{Bytes, Text, digits, number, show};
use std::collections::BTreeMap;
use std::rc::Rc;
use sys::{clock, notice, random};

const MICROS: i64 = 1_000_000;
/// bash lists its aliases and what it has hashed in the order of tables of these sizes.
const ALIAS_BUCKETS: u32 = 64;
pub const HASH_BUCKETS: u32 = 256;

#[derive(Clone, Copy, PartialEq)]
pub enum Special {
    Aliases,
    ArgumentCounts,
    Arguments,
    CallLines,
    Command,
    Folders,
    Functions,
    Hashed,
    LastWord,
    Line,
    Name,
    PipeStatus,
    ProcessId,
    Random,
    RealTime,
    Script,
    Seconds,
    SecureRandom,
    SetOptions,
    ShoptOptions,
    Sources,
    Subshells,
    Time,
}

impl Variables {
    /// What every shell starts with, before its environment is added.
    pub fn initial() -> Self {
        let mut variables = Self::default();
        for (name, special, flags) in [
            ("BASHOPTS", Special::ShoptOptions, READONLY),
            ("BASHPID", Special::ProcessId, INTEGER),
            ("BASH_ALIASES", Special::Aliases, ASSOCIATIVE),
            ("BASH_ARGC", Special::ArgumentCounts, INDEXED),
            ("BASH_ARGV", Special::Arguments, INDEXED),
            ("BASH_ARGV0", Special::Name, 0),
            ("BASH_CMDS", Special::Hashed, ASSOCIATIVE),
            ("BASH_COMMAND", Special::Command, 0),
            ("BASH_EXECUTION_STRING", Special::Script, 0),
            ("BASH_LINENO", Special::CallLines, INDEXED),
            ("BASH_SOURCE", Special::Sources, INDEXED),
            ("BASH_SUBSHELL", Special::Subshells, 0),
            ("DIRSTACK", Special::Folders, INDEXED),
            ("EPOCHREALTIME", Special::RealTime, 0),
            ("EPOCHSECONDS", Special::Time, 0),
            ("FUNCNAME", Special::Functions, INDEXED),
            ("LINENO", Special::Line, 0),
            ("PIPESTATUS", Special::PipeStatus, INDEXED),
            ("RANDOM", Special::Random, INTEGER),
            ("SECONDS", Special::Seconds, INTEGER),
            ("SHELLOPTS", Special::SetOptions, READONLY),
            ("SRANDOM", Special::SecureRandom, INTEGER),
            ("_", Special::LastWord, 0),
        ] {
            variables.define(name, Value::Special(special), flags);
        }
        for (name, value, flags) in [
            ("BASH", "/bin/bash", 0),
            ("BASH_LOADABLES_PATH", "", 0),
            ("BASH_VERSION", "5.2.15(1)-release", 0),
            ("COMP_WORDBREAKS", " \t\n\"'@><=;|&(:", 0),
            ("EUID", "1000", INTEGER | READONLY),
            ("HISTCMD", "0", INTEGER),
            ("HOSTNAME", "sandbox", 0),
            ("HOSTTYPE", "x86_64", 0),
            ("IFS", " \t\n", 0),
            ("MACHTYPE", "x86_64-pc-linux-gnu", 0),
            ("OPTERR", "1", 0),
            ("OPTIND", "1", INTEGER),
            ("OSTYPE", "linux-gnu", 0),
            ("PATH", "/usr/bin:/bin", 0),
            ("PPID", "0", INTEGER | READONLY),
            ("PS4", "+ ", 0),
            ("SHELL", "/bin/bash", 0),
            ("SHLVL", "1", 0),
            ("TERM", "dumb", 0),
            ("UID", "1000", INTEGER | READONLY),
        ] {
            variables.define(name, Value::text(value), flags);
        }
        let version = ["5", "2", "15", "1", "release", "x86_64-pc-linux-gnu"];
        variables.define("BASH_VERSINFO", Value::list(version.map(Bytes::from)), INDEXED | READONLY);
        variables.define("GROUPS", Value::list([digits(1000)]), INDEXED);
        variables.define("OLDPWD", Value::Unset, EXPORTED);
        variables
    }
}

fn table(entries: &mut dyn Iterator<Item = (&Bytes, &Bytes)>, buckets: u32) -> Value {
    let mut table = Table::with_buckets(buckets);
    entries.for_each(|(key, value)| *table.slot(key.clone()) = Rc::new(value.clone()));
    Value::Associative(Rc::new(table))
}

impl Shell {
    pub(super) fn special(&self, special: Special) -> Value {
        if matches!(special, Special::RealTime | Special::Seconds | Special::Time) {
            self.check_timed();
        } else if matches!(special, Special::CallLines | Special::Functions | Special::Sources) {
            self.note_frames_read();
        }
        self.computed(special)
    }

    fn shows_functions(&self) -> bool {
        self.variables.function_level() > 0 || self.exits.left_function
    }

    /// Whether a list of the variables' names has it.
    pub fn has_value(&self, variable: &Variable) -> bool {
        match variable.value {
            Value::Unset => false,
            Value::Special(Special::Functions) => self.shows_functions(),
            Value::Special(Special::PipeStatus) => !self.pipe_status.is_empty(),
            _ => true,
        }
    }

    fn computed(&self, special: Special) -> Value {
        let frames = |field: fn(&Frame) -> Bytes| Value::list(self.frames.iter().rev().map(|frame| field(frame)));
        Value::text(match special {
            Special::Aliases => return table(&mut self.aliases.iter(), ALIAS_BUCKETS),
            Special::Hashed => {
                return table(&mut self.hashed.iter().map(|(name, hashed)| (name, &hashed.path)), HASH_BUCKETS);
            }
            Special::ArgumentCounts | Special::Arguments => {
                let mut items = Vec::new();
                let calls = self.frames.iter().rev().filter_map(|frame| frame.arguments.as_ref());
                for arguments in calls.chain([&self.first_arguments]) {
                    match special {
                        Special::Arguments => arguments.iter().rev().for_each(|text| items.push(text.to_vec())),
                        _ => items.push(digits(arguments.len())),
                    }
                }
                return Value::list(items);
            }
            Special::Script => return self.script.clone().map_or(Value::Unset, Value::Text),
            Special::CallLines => return frames(|frame| digits(frame.called_at)),
            Special::Sources => {
                return Value::list(self.frames.iter().rev().map(|frame| self.source_of(frame).to_vec()));
            }
            Special::Functions if !self.shows_functions() => return Value::Unset,
            Special::Functions => return frames(|frame| frame.name.clone()),
            Special::Folders => return Value::list(self.folder_stack()),
            Special::PipeStatus => return Value::list(self.pipe_status.iter().copied().map(digits)),
            Special::Command => self.current.as_deref().map(print::head).unwrap_or_default(),
            Special::LastWord => self.last_word.clone(),
            Special::Line => digits(self.line),
            Special::Name => self.name.to_vec(),
            Special::ProcessId => digits(self.identity.publish()),
            Special::Random => digits(self.next_random()),
            Special::RealTime => {
                let now = clock::now();
                format!("{}.{:06}", now / MICROS, now % MICROS).into()
            }
            Special::Seconds => digits(clock::now().saturating_sub(self.epoch) / MICROS),
            Special::SecureRandom => digits(random::next_u64() as u32),
            Special::SetOptions => self.options.listed(false),
            Special::ShoptOptions => self.options.listed(true),
            Special::Subshells => digits(self.subshells),
            Special::Time => digits(clock::now() / MICROS),
        })
    }

    /// A variable cannot wait for the clock, so a command that reaches it by another name is known only afterwards.
    fn check_timed(&self) {
        if !self.is_timed && !matches!(self.builtin, "set" | "declare" | "typeset" | "export") {
            self.current.iter().for_each(|command| command.reads_clock.set(true));
            notice::give(format_args!("line {}: read by another name, the time leaves computing out", self.line));
        }
    }

    /// The minimal standard generator of Park and Miller, so that a seed gives the numbers that it gives in bash.
    fn next_random(&self) -> u32 {
        let (mut state, last) = self.random.get().unwrap_or_else(|| (random::next_u64() as u32, 0));
        loop {
            state = (u64::from(if state == 0 { 123_459_876 } else { state }) * 16807 % 0x7fff_ffff) as u32;
            let value = ((state >> 16) ^ state) & 0x7fff;
            if value != last {
                self.random.set(Some((state, value)));
                return value;
            }
        }
    }

    /// Whether it is `$_`, which every command sets anew, so that nothing can hide or replace it.
    pub fn is_last_word(&self, name: &[u8]) -> bool {
        matches!(self.variables.get(name), Some(Variable { value: Value::Special(Special::LastWord), .. }))
    }

    /// Before a script hides, unsets or assigns to a variable, which for these bash does not simply let it do.
    pub fn note_override(&self, name: &[u8]) {
        use Special::{ArgumentCounts, Arguments, CallLines, Functions, PipeStatus, Random, Sources};
        match self.variables.get(name).map(|variable| &variable.value) {
            Some(Value::Special(Random)) if self.is_seeded => {
                notice::bash_fault("hiding or adding to a seeded $RANDOM")
            }
            Some(Value::Special(ArgumentCounts | Arguments | CallLines | Functions | PipeStatus | Sources)) => {
                notice::lenient(&format!("a change to {}, which is its own", show(name)));
            }
            _ => {}
        }
    }

    /// As in bash, most of them ignore an assignment.
    pub(super) fn set_special(&mut self, special: Special, key: Option<Key>, value: Bytes) -> Flow {
        let amount = number(&value).unwrap_or(0);
        match (special, key) {
            (Special::Random, _) => (self.random, self.is_seeded) = (Some((amount as u32, 0)).into(), true),
            (Special::Seconds, _) => {
                (self.epoch, self.has_own_epoch) = (clock::now().saturating_sub(amount.saturating_mul(MICROS)), true);
            }
            (Special::Subshells, _) => self.subshells = amount.clamp(0, 1 << 20) as u32,
            (Special::LastWord, _) => self.last_word = value,
            (Special::Name, _) => self.name = Rc::new(value),
            (Special::Aliases, Some(Key::Name(name))) => return self.define_alias(&name, &value),
            (Special::Hashed, Some(Key::Name(name))) => self.remember(&name, value, 0),
            (Special::Folders, Some(Key::Index(index @ 1..))) => {
                if let Some(folder) = self.folders.get_mut((index - 1) as usize) {
                    *folder = value;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// What a program inherits: exported variables, and exported functions under bash's names for them.
    pub fn environment(&self) -> BTreeMap<Bytes, Text> {
        let mut environment = BTreeMap::clone(&self.foreign);
        for (name, mut variable) in self.variables.iter() {
            // A local variable that has no value yet, or is not exported, does not hide an exported one.
            while (matches!(variable.value, Value::Unset) || !variable.is(EXPORTED))
                && let Some(hidden) = &variable.hidden
            {
                variable = hidden;
            }
            if variable.is(EXPORTED) && !variable.is(ARRAY) {
                // bash does not read the clock anew for an exported `$SECONDS` either.
                let value = match variable.value {
                    Value::Special(special) => self.computed(special).scalar(),
                    ref value => value.scalar(),
                };
                environment.extend(value.map(|value| (name.to_vec(), value)));
            }
        }
        for (name, defined) in self.functions.iter().filter(|(_, defined)| defined.flags & EXPORTED != 0) {
            let text = print::function(&defined.function).split_off(name.len() + 1);
            environment.insert([b"BASH_FUNC_", &name[..], b"%%"].concat(), Rc::new(text));
        }
        environment
    }
}
