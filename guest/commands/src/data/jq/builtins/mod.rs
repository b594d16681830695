//! The builtins: those that the machine runs itself, those in Rust, and those in `builtins.jq`.

mod collections;
mod dates;
mod formats;
mod math;
mod regex;
mod strings;

pub use collections::sort;
pub use formats::format;

use super::compile::Library;
use super::object::Object;
use super::program::{Id, Node, Operation};
use super::value::{Fallible, Text, Value, fail};
use std::rc::Rc;
use sys::process::Process;

/// Takes the input and the values of the arguments.
pub type Native = fn(&mut Context, Value, &[Value]) -> Fallible;

/// Names and arities.
type Table = &'static [(&'static str, usize, Native)];

const TABLES: [Table; 6] = [GENERAL, collections::TABLE, strings::TABLE, regex::TABLE, math::TABLE, dates::TABLE];

const GENERAL: Table = &[
    ("not", 0, |_, input, _| Ok((!input.is_true()).into())),
    ("type", 0, |context, input, _| {
        Ok(context.kinds[usize::from(input.rank())].get_or_insert_with(|| input.kind().into()).clone())
    }),
    ("error", 0, |_, input, _| Err(input)),
    ("_refuse", 1, |_, input, complaint| input.refuse(&complaint[0].to_text())),
    ("format", 1, format),
    ("env", 0, |context, _, _| Ok(environment(context.library.process))),
    ("builtins", 0, |_, _, _| Ok(names())),
    ("input_filename", 0, |context, _, _| Ok(context.file.clone())),
    ("input_line_number", 0, |context, _, _| Ok(context.line.into())),
    ("get_search_list", 0, |context, _, _| Ok(context.library.folders.iter().map(String::as_str).collect())),
    ("get_prog_origin", 0, |context, _, _| Ok(context.library.process.cwd.as_str().into())),
    ("get_jq_origin", 0, |_, _, _| Ok(".".into())),
    ("modulemeta", 0, |context, input, _| {
        let name = input.text().ok_or("modulemeta input module name must be a string")?;
        context.library.describe(name).map_err(Value::from)
    }),
];

/// What builtins know beyond their input.
pub struct Context<'a> {
    pub file: Value,
    pub line: usize,
    library: Library<'a>,
    regexes: regex::Cache,
    /// What `type` gives for each rank, made once.
    kinds: [Option<Value>; 7],
}

impl<'a> Context<'a> {
    pub fn new(library: Library<'a>) -> Self {
        Self { file: Value::Null, line: 0, library, regexes: regex::Cache::default(), kinds: Default::default() }
    }
}

const IN_THE_MACHINE: [&str; 6] = ["empty/0", "now/0", "path/1", "first/1", "getpath/1", "range/3"];

/// A call to a builtin that is not written in jq.
pub fn primitive(name: &str, arguments: &[Id]) -> Option<Node> {
    let operation = match (name, arguments) {
        ("empty", []) => return Some(Node::Empty),
        ("path", [body]) => return Some(Node::Path(*body)),
        ("first", [body]) => return Some(Node::First(*body)),
        ("range", [_, _, _]) => return Some(Node::Apply(Operation::Range, arguments.into())),
        ("getpath", [_]) => Operation::GetPath,
        ("now", []) => Operation::Now,
        ("_input", []) => Operation::Input,
        ("_report", [_]) => Operation::Report,
        ("_halt", [_]) => Operation::Halt,
        _ => match math::UNARY.iter().find(|entry| entry.0 == name && arguments.is_empty()) {
            Some(entry) => Operation::Math(entry.1),
            None => Operation::Native(natives().find(|entry| entry.0 == name && entry.1 == arguments.len())?.2),
        },
    };
    Some(Node::Apply(operation, arguments.iter().rev().copied().collect()))
}

fn natives() -> impl Iterator<Item = &'static (&'static str, usize, Native)> {
    TABLES.into_iter().flatten()
}

pub struct Definition {
    pub name: &'static str,
    pub arity: usize,
    pub text: &'static str,
}

pub fn definitions() -> impl Iterator<Item = Definition> {
    const SOURCE: &str = include_str!("builtins.jq");
    let starts = || memchr::memmem::find_iter(SOURCE.as_bytes(), b"\ndef ");
    starts().zip(starts().skip(1).chain([SOURCE.len()])).filter_map(|(start, end)| {
        let text = &SOURCE[start + 1..end];
        let head = text.strip_prefix("def ")?.split_once(':')?.0;
        let (name, arity) = head.split_once('(').map_or((head, 0), |(name, rest)| (name, rest.split(';').count()));
        Some(Definition { name, arity, text })
    })
}

fn names() -> Value {
    let all = natives().map(|entry| (entry.0, entry.1));
    let all = all.chain(math::UNARY.iter().map(|entry| (entry.0, 0)));
    let all = all.chain(definitions().map(|definition| (definition.name, definition.arity)));
    let public = all.filter(|(name, _)| !name.starts_with('_')).map(|(name, arity)| format!("{name}/{arity}"));
    public.chain(IN_THE_MACHINE.map(String::from)).collect()
}

/// Sorted, so that a run can be repeated.
pub fn environment(process: &Process) -> Value {
    let all: Object = process.env.iter().map(|(name, value)| (Rc::new(name.clone()), value.as_str().into())).collect();
    all.sorted().into_iter().map(|(name, value)| (name.clone(), value.clone())).collect::<Object>().into()
}

pub fn number(value: &Value) -> Fallible<f64> {
    value.number().map_or_else(|| value.refuse("number required"), Ok)
}

pub fn object_key(key: Value) -> Fallible<Text> {
    match key {
        Value::String(text) => Ok(text),
        _ => fail(format!("Cannot use {} as object key", key.describe())),
    }
}
