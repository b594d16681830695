//! Parses a sed script.

use super::substitute::{Replacement, Substitution};
use std::rc::Rc;
use sys::common::Failure;
use sys::common::pattern::{Flags, Pattern, char_length, escaped_byte};

type Parsed<T> = Result<T, Failure>;

/// None is `//`, the expression that was used last.
pub type Regex = Option<Rc<Pattern>>;

pub enum Address {
    Line(u64),
    Last,
    Matching(Regex),
    /// `first~step`.
    Step(u64, u64),
    /// `+count` and `~multiple`, which can only end a range.
    Following(u64),
    Multiple(u64),
}

pub enum Action {
    /// `{`: where to go on if the addresses do not match.
    Block(usize),
    /// `b`, `t` and `T`: whether a substitution must have been made, and where to go.
    Branch(Option<bool>, usize),
    Substitute(Substitution),
    Transliterate(Vec<(Vec<u8>, Vec<u8>)>),
    Append(Vec<u8>),
    Insert(Vec<u8>),
    Change(Vec<u8>),
    Execute(String),
    ReadFile(String),
    /// These two hold an index into `Script::read` and `Script::written`.
    ReadLine(usize),
    Write {
        file: usize,
        first_line: bool,
    },
    List(Option<usize>),
    Quit {
        status: i32,
        print: bool,
    },
    /// A command without arguments.
    Plain(u8),
}

pub struct Command {
    pub first: Option<Address>,
    pub last: Option<Address>,
    pub negated: bool,
    pub action: Action,
}

#[derive(Default)]
pub struct Script {
    pub commands: Vec<Command>,
    pub read: Vec<String>,
    pub written: Vec<String>,
}

struct Parser<'a> {
    source: &'a [u8],
    at: usize,
    flags: Flags,
    line_end: u8,
    sandbox: bool,
    script: Script,
    open_blocks: Vec<usize>,
    labels: Vec<(&'a [u8], usize)>,
    branches: Vec<(&'a [u8], usize)>,
}

pub fn parse(source: &[u8], flags: Flags, line_end: u8, sandbox: bool) -> Parsed<Script> {
    let (script, open_blocks, labels, branches) = Default::default();
    let mut parser = Parser { source, at: 0, flags, line_end, sandbox, script, open_blocks, labels, branches };
    loop {
        parser.take_while(|byte| byte.is_ascii_whitespace() || byte == b';');
        if parser.peek().is_none() {
            return parser.finish();
        }
        parser.command()?;
    }
}

fn index_of(names: &mut Vec<String>, name: String) -> usize {
    names.iter().position(|other| *other == name).unwrap_or_else(|| {
        names.push(name);
        names.len() - 1
    })
}

/// Resolves escapes such as `\t`. Before anything else a backslash is dropped.
fn unescape(mut rest: &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    while let Some(&byte) = rest.split_off_first() {
        if byte != b'\\' {
            text.push(byte);
        } else if let Some((byte, length)) = escaped_byte(rest, false).or(rest.first().map(|byte| (*byte, 1))) {
            text.push(byte);
            rest = &rest[length..];
        }
    }
    text
}

impl<'a> Parser<'a> {
    fn error(&self, message: &str) -> Failure {
        Failure::Status(1, format!("script, char {}: {message}", self.at))
    }

    fn peek(&self) -> Option<u8> {
        self.source.get(self.at).copied()
    }

    fn next(&mut self) -> Option<u8> {
        self.peek().inspect(|_| self.at += 1)
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    fn take_while(&mut self, wanted: fn(u8) -> bool) -> &'a [u8] {
        let start = self.at;
        self.at += self.source[start..].iter().take_while(|byte| wanted(**byte)).count();
        &self.source[start..self.at]
    }

    fn skip_blanks(&mut self) {
        self.take_while(|byte| matches!(byte, b' ' | b'\t' | b'\r'));
    }

    fn number(&mut self) -> Option<u64> {
        self.skip_blanks();
        let digits = self.take_while(|byte| byte.is_ascii_digit());
        let add = |value: u64, digit: &u8| value.saturating_mul(10).saturating_add((digit - b'0').into());
        (!digits.is_empty()).then(|| digits.iter().fold(0, add))
    }

    fn rest_of_line(&mut self) -> String {
        self.skip_blanks();
        String::from_utf8_lossy(self.take_while(|byte| byte != b'\n')).into_owned()
    }

    fn label(&mut self) -> &'a [u8] {
        self.skip_blanks();
        self.take_while(|byte| !byte.is_ascii_whitespace() && !b";}#".contains(&byte))
    }

    fn check_sandbox(&self) -> Parsed<()> {
        if self.sandbox { Err(self.error("e, r and w are disabled by --sandbox")) } else { Ok(()) }
    }

    fn file_name(&mut self) -> Parsed<String> {
        self.check_sandbox()?;
        Some(self.rest_of_line()).filter(|name| !name.is_empty()).ok_or_else(|| self.error("missing file name"))
    }

    fn written_file(&mut self) -> Parsed<usize> {
        self.file_name().map(|name| index_of(&mut self.script.written, name))
    }

    fn finish(mut self) -> Parsed<Script> {
        if !self.open_blocks.is_empty() {
            return Err(self.error("unmatched '{'"));
        }
        let end = self.script.commands.len();
        for (label, command) in self.branches {
            let found = self.labels.iter().rfind(|(name, _)| *name == label).map(|(_, index)| *index);
            let missing = || Failure::Status(4, format!("no label '{}' to jump to", String::from_utf8_lossy(label)));
            if let Action::Branch(_, to) = &mut self.script.commands[command].action {
                *to = if label.is_empty() { end } else { found.ok_or_else(missing)? };
            }
        }
        Ok(self.script)
    }

    fn command(&mut self) -> Parsed<()> {
        let first = self.address()?;
        self.skip_blanks();
        let last = if first.is_some() && self.eat(b',') { Some(self.range_end()?) } else { None };
        self.skip_blanks();
        let negated = self.eat(b'!');
        self.skip_blanks();
        let letter = self.next().ok_or_else(|| self.error("missing command"))?;
        match (&first, &last, letter) {
            (Some(_), _, b'#' | b':' | b'}') | (_, Some(_), b'q' | b'Q') => {
                return Err(self.error("too many addresses for this command"));
            }
            (Some(Address::Line(0)), Some(Address::Matching(_)), _) | (Some(Address::Line(0)), None, b'r') => {}
            (Some(Address::Line(0)), ..) => return Err(self.error("invalid use of line address 0")),
            _ => {}
        }
        if let Some(action) = self.action(letter)? {
            self.script.commands.push(Command { first, last, negated, action });
        }
        self.skip_blanks();
        let ended = b"{:btT".contains(&letter) || matches!(self.peek(), None | Some(b'\n' | b';' | b'}' | b'#'));
        if ended { Ok(()) } else { Err(self.error("extra characters after command")) }
    }

    fn action(&mut self, letter: u8) -> Parsed<Option<Action>> {
        let here = self.script.commands.len();
        Ok(Some(match letter {
            b'#' | b'v' => {
                self.take_while(if letter == b'#' { |byte| byte != b'\n' } else { |byte| !b"\n;".contains(&byte) });
                return Ok(None);
            }
            b':' => {
                let label = self.label();
                self.labels.push((label, here));
                return if label.is_empty() { Err(self.error("':' lacks a label")) } else { Ok(None) };
            }
            b'{' => {
                self.open_blocks.push(here);
                Action::Block(0)
            }
            b'}' => {
                let start = self.open_blocks.pop().ok_or_else(|| self.error("unexpected '}'"))?;
                self.script.commands[start].action = Action::Block(here);
                return Ok(None);
            }
            b'b' | b't' | b'T' => {
                let label = self.label();
                self.branches.push((label, here));
                Action::Branch((letter != b'b').then_some(letter == b't'), 0)
            }
            b's' => Action::Substitute(self.substitution()?),
            b'y' => self.transliteration()?,
            b'a' => Action::Append(self.text()?),
            b'i' => Action::Insert(self.text()?),
            b'c' => Action::Change(self.text()?),
            b'e' => Action::Execute(self.check_sandbox().map(|()| self.rest_of_line())?),
            b'r' => Action::ReadFile(self.file_name()?),
            b'R' => Action::ReadLine(self.file_name().map(|name| index_of(&mut self.script.read, name))?),
            b'w' | b'W' => Action::Write { file: self.written_file()?, first_line: letter == b'W' },
            b'l' => Action::List(self.number().map(|width| usize::try_from(width).unwrap_or(0))),
            b'q' | b'Q' => Action::Quit { status: (self.number().unwrap_or(0) % 256) as i32, print: letter == b'q' },
            _ if b"=dDFgGhHnNpPxz".contains(&letter) => Action::Plain(letter),
            _ => return Err(self.error(&format!("unknown command: '{}'", letter.escape_ascii()))),
        }))
    }

    fn address(&mut self) -> Parsed<Option<Address>> {
        if let Some(line) = self.number() {
            self.skip_blanks();
            let step = if self.eat(b'~') { self.number().unwrap_or(0) } else { 0 };
            return Ok(Some(if step > 0 { Address::Step(line, step) } else { Address::Line(line) }));
        }
        if self.eat(b'$') {
            return Ok(Some(Address::Last));
        }
        if self.peek() != Some(b'/') && !self.eat(b'\\') {
            return Ok(None);
        }
        let source = self.next().and_then(|delimiter| self.delimited(delimiter, true));
        let source = source.ok_or_else(|| self.error("unterminated address regex"))?;
        let mut flags = self.flags;
        loop {
            self.skip_blanks();
            if self.eat(b'I') {
                flags.ignore_case = true;
            } else if self.eat(b'M') {
                flags.line_end = Some(self.line_end);
            } else {
                return Ok(Some(Address::Matching(self.regex(&source, flags)?)));
            }
        }
    }

    fn range_end(&mut self) -> Parsed<Address> {
        self.skip_blanks();
        let address = if self.eat(b'+') {
            self.number().map(Address::Following)
        } else if self.eat(b'~') {
            self.number().map(Address::Multiple)
        } else {
            self.address()?
        };
        address.ok_or_else(|| self.error("unexpected ','"))
    }

    fn regex(&self, source: &[u8], flags: Flags) -> Parsed<Regex> {
        if source.is_empty() && (flags.ignore_case || flags.line_end.is_some()) {
            return Err(self.error("the empty expression takes no modifiers"));
        }
        match (!source.is_empty()).then(|| Pattern::new(source, flags)).transpose() {
            Err(Failure::Message(message)) => Err(self.error(&message)),
            other => other.map(|pattern| pattern.map(Rc::new)),
        }
    }

    /// The text up to `delimiter`, where an escaped delimiter loses its backslash.
    fn delimited(&mut self, delimiter: u8, regex: bool) -> Option<Vec<u8>> {
        let mut text = Vec::new();
        loop {
            match self.next().filter(|byte| *byte != b'\n' && delimiter.is_ascii())? {
                byte if byte == delimiter => return Some(text),
                b'\\' => match self.next()? {
                    byte if byte == b'\n' || byte == delimiter && (regex || byte != b'&') => text.push(byte),
                    byte => text.extend([b'\\', byte]),
                },
                b'[' if regex => {
                    let start = self.at - 1;
                    self.skip_bracket()?;
                    text.extend(&self.source[start..self.at]);
                }
                byte => text.push(byte),
            }
        }
    }

    /// A delimiter in brackets ends nothing.
    fn skip_bracket(&mut self) -> Option<()> {
        self.eat(b'^');
        self.eat(b']');
        loop {
            match (self.next().filter(|byte| *byte != b'\n')?, self.peek()) {
                (b']', _) => return Some(()),
                (b'[', Some(kind @ (b':' | b'.' | b'='))) => {
                    self.at += 3 + memchr::memmem::find(&self.source[self.at + 1..], &[kind, b']'])?;
                }
                _ => {}
            }
        }
    }

    /// The two parts of an `s` or `y` command.
    fn parts(&mut self, command: char) -> Parsed<(Vec<u8>, Vec<u8>)> {
        let parts = self.next().and_then(|end| self.delimited(end, command == 's').zip(self.delimited(end, false)));
        parts.ok_or_else(|| self.error(&format!("unterminated '{command}' command")))
    }

    fn substitution(&mut self) -> Parsed<Substitution> {
        let (source, replacement) = self.parts('s')?;
        let replacement = Replacement::new(&replacement, self.flags.bytes);
        let mut result = Substitution { replacement, ..Substitution::default() };
        let mut flags = self.flags;
        loop {
            if let Some(occurrence) = self.number() {
                result.skipped = occurrence.checked_sub(1).ok_or_else(|| self.error("'s' counts matches from 1"))?;
                continue;
            }
            if matches!(self.peek(), None | Some(b'\n' | b';' | b'}' | b'#')) {
                break;
            }
            match self.next() {
                Some(b'g') => result.global = true,
                Some(b'p') => result.print = true,
                Some(b'e') => result.execute = self.check_sandbox().map(|()| true)?,
                Some(b'i' | b'I') => flags.ignore_case = true,
                Some(b'm' | b'M') => flags.line_end = Some(self.line_end),
                Some(b'w') => result.file = Some(self.written_file()?),
                _ => return Err(self.error("unknown option to 's'")),
            }
        }
        result.regex = self.regex(&source, flags)?;
        let group = result.replacement.highest_group;
        if result.regex.as_ref().is_some_and(|regex| group > regex.group_count()) {
            return Err(self.error(&format!("invalid reference \\{group} in the replacement")));
        }
        Ok(result)
    }

    fn transliteration(&mut self) -> Parsed<Action> {
        let (from, to) = self.parts('y')?;
        let [from, to] = [from, to].map(|part| {
            let (mut text, mut characters) = (unescape(&part), Vec::new());
            while !text.is_empty() {
                let length = if self.flags.bytes { 1 } else { char_length(&text) };
                characters.push(text.drain(..length).collect::<Vec<u8>>());
            }
            characters
        });
        if from.len() != to.len() {
            return Err(self.error("the strings of 'y' differ in length"));
        }
        Ok(Action::Transliterate(from.into_iter().zip(to).collect()))
    }

    /// The text of `a`, `i` or `c`, with its line break.
    fn text(&mut self) -> Parsed<Vec<u8>> {
        self.skip_blanks();
        if self.peek().is_none() {
            return Err(self.error("expected \\ after 'a', 'c' or 'i'"));
        }
        if self.eat(b'\\') {
            self.eat(b'\n');
            // `$a\` adds nothing but a missing last line break.
            if self.peek().is_none() {
                return Ok(Vec::new());
            }
        }
        let start = self.at;
        while let Some(byte) = self.peek().filter(|byte| *byte != b'\n') {
            self.at = self.source.len().min(self.at + if byte == b'\\' { 2 } else { 1 });
        }
        Ok([&unescape(&self.source[start..self.at]), &b"\n"[..]].concat())
    }
}
