//! The syntax tree, the parser that makes it, and the printer that turns it back into text.

mod assignments;
mod commands;
mod conditions;
mod parameters;
mod parser;
pub mod print;
mod redirects;
mod subscripts;
mod words;

pub use conditions::{is_binary_test, is_unary_test};
pub use parser::{Aliases, Parser, RESERVED, SyntaxError};
pub use words::{is_name, name_length, subscript_end};

use crate::text::Bytes;
use std::cell::{Cell, OnceCell};
use std::rc::Rc;

pub type Node = Rc<Command>;

pub struct Command {
    pub kind: Kind,
    pub redirects: Vec<Redirect>,
    pub line: u32,
    /// Its own words may read the time, so the clock is refreshed before they are expanded.
    pub reads_clock: Cell<bool>,
}

impl Command {
    fn new(kind: Kind, redirects: Vec<Redirect>, line: u32) -> Self {
        Self { kind, redirects, line, reads_clock: Cell::new(false) }
    }

    /// `((word))` as a part of `whole`. It can be shown, but not run.
    pub fn arithmetic(word: &Word, whole: &Self) -> Node {
        let kind = Kind::Arithmetic(Word { raw: word.raw.clone(), ..Word::default() });
        Rc::new(Self { reads_clock: whole.reads_clock.clone(), ..Self::new(kind, Vec::new(), whole.line) })
    }
}

/// Whether the text names a variable that tells the time, or expands a prompt, which can.
pub fn mentions_clock(text: &[u8]) -> bool {
    ["SECONDS", "EPOCHREALTIME", "@P}"].iter().any(|sign| memchr::memmem::find(text, sign.as_bytes()).is_some())
}

pub enum Kind {
    Simple {
        assignments: Vec<Assignment>,
        words: Vec<Word>,
    },
    /// Each command, and whether `&` follows it.
    List(Vec<(Node, bool)>),
    /// Each further command, and whether `&&` rather than `||` comes before it.
    AndOr(Node, Vec<(bool, Node)>),
    Pipeline(Vec<Node>),
    Not(Node),
    Time {
        portable: bool,
        body: Node,
    },
    Group(Node),
    Subshell(Node),
    If {
        branches: Vec<(Node, Node)>,
        otherwise: Option<Node>,
    },
    While {
        until: bool,
        test: Node,
        body: Node,
    },
    For {
        select: bool,
        name: Bytes,
        words: Vec<Word>,
        body: Node,
    },
    Count {
        start: Word,
        test: Word,
        step: Word,
        body: Node,
    },
    Case {
        subject: Word,
        arms: Vec<Arm>,
    },
    Arithmetic(Word),
    Test(Condition),
    Function(Rc<Function>),
    Coprocess {
        name: Bytes,
        body: Node,
    },
}

pub struct Function {
    pub name: Bytes,
    pub body: Node,
    /// The definition as it was written, if that text stands on its own.
    pub source: Option<Bytes>,
}

pub struct Arm {
    pub patterns: Vec<Word>,
    pub body: Node,
    /// `;;`, `;&` or `;;&`.
    pub ending: &'static str,
}

/// What stands between `[[` and `]]`.
pub enum Condition {
    Unary(u8, Word),
    Binary(Word, Bytes, Word),
    Not(Box<Self>),
    Group(Box<Self>),
    All(Vec<Self>),
    Any(Vec<Self>),
}

pub struct Redirect {
    pub subject: Subject,
    pub operator: &'static str,
    pub target: Word,
    /// A here-document's body, which is read only after the rest of its line.
    pub document: Option<Rc<OnceCell<Word>>>,
}

/// The descriptor that a redirection changes.
pub enum Subject {
    Usual,
    Number(i32),
    /// `{name}>file`.
    Variable(Bytes),
}

pub struct Assignment {
    pub name: Bytes,
    pub subscript: Option<Word>,
    pub append: bool,
    pub value: Word,
}

/// One item of `name=(...)`.
pub struct Element {
    /// `[key]=` or, with true, `[key]+=`.
    pub key: Option<(Word, bool)>,
    pub value: Word,
}

#[derive(Default)]
pub struct Word {
    pub parts: Vec<Part>,
    /// As it was written.
    pub raw: Bytes,
    /// It may need brace expansion.
    pub has_braces: bool,
    /// It starts like `name=`.
    pub is_assignment: bool,
    /// The `(...)` that follows the parts in an array's assignment.
    pub list: Option<Vec<Element>>,
}

pub enum Part {
    /// Text that is as quoted as its surroundings are.
    Text(Bytes),
    Quoted(Bytes),
    Double(Vec<Part>),
    /// `$name` or `${name}`.
    Variable(Bytes),
    Parameter(Box<Parameter>),
    Command(Node),
    /// bash parses what stands in backquotes only when it runs it.
    Backquoted(Bytes),
    Arithmetic(Vec<Part>),
    /// An array's subscript in an arithmetic expression, or in an operand of `[[`.
    Subscript(Vec<Part>),
    Process {
        writes: bool,
        body: Node,
    },
    /// An error that bash reports only if it comes to expand this.
    Bad(String),
    /// Gives nothing but a warning: bash has a fault with this construct around it.
    Fault(&'static str),
}

pub struct Parameter {
    pub name: Bytes,
    pub subscript: Option<Word>,
    /// `${!name}`.
    pub indirect: bool,
    pub operator: Operator,
    /// See `Part::Fault`. This one strikes even if the operator's words are not expanded.
    pub fault: Option<&'static str>,
}

pub enum Operator {
    None,
    Length,
    /// `${!array[@]}`.
    Keys,
    /// `${!prefix@}` or `${!prefix*}`.
    Names {
        star: bool,
    },
    /// `-`, `=`, `?` or `+`.
    Default {
        kind: u8,
        colon: bool,
        word: Vec<Part>,
    },
    Remove {
        suffix: bool,
        longest: bool,
        pattern: Vec<Part>,
    },
    /// `kind` is `/` for every match, `#` or `%` for one at an end, and otherwise zero.
    Replace {
        kind: u8,
        pattern: Vec<Part>,
        with: Vec<Part>,
    },
    /// `^`, `,` or `~`.
    Case {
        kind: u8,
        all: bool,
        pattern: Vec<Part>,
    },
    Slice {
        offset: Vec<Part>,
        length: Option<Vec<Part>>,
    },
    Transform(u8),
}

impl Word {
    fn of(text: &str) -> Self {
        Self { parts: vec![Part::Text(text.into())], raw: text.into(), ..Self::default() }
    }

    /// Whether a `[` is written in it or in a default's word, outside any other expansion.
    pub fn has_bracket(&self) -> bool {
        fn holds(part: &Part) -> bool {
            match part {
                Part::Text(text) | Part::Quoted(text) => text.contains(&b'['),
                Part::Double(inner) => inner.iter().any(holds),
                Part::Parameter(inner) => {
                    matches!(&inner.operator, Operator::Default { word, .. } if word.iter().any(holds))
                }
                _ => false,
            }
        }
        self.parts.iter().any(holds)
    }

    /// Its text, if no expansion of any kind can change it.
    pub fn literal(&self) -> Option<&[u8]> {
        let is_active = |byte: &u8| matches!(byte, b'~' | b'*' | b'?' | b'[' | b'(' | b'{');
        self.plain().filter(|text| matches!(text, [b'[']) || !text.iter().any(is_active))
    }

    /// Its text, if nothing in it is quoted or expanded.
    pub fn plain(&self) -> Option<&[u8]> {
        if let [Part::Text(text)] = &self.parts[..] { Some(text) } else { None }
    }
}
