//! The parser's place in its text: blanks, operators, reserved words, aliases and here-documents.
//!
//! It reads one line's commands at a time, as bash does, since running them can change how the next line is read.

use super::words::{End, Mode};
use super::{Node, Part, Word};
use crate::text::{Bytes, ends_in_escape, show};
use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::rc::Rc;

/// The parser, the printer and the expansion of a word recurse on the native stack, which is small in a browser.
const MAX_DEPTH: u32 = 200;

pub const RESERVED: [&str; 22] = [
    "if", "then", "else", "elif", "fi", "case", "esac", "for", "select", "while", "until", "do", "done", "in",
    "function", "time", "{", "}", "!", "[[", "]]", "coproc",
];
/// The longer of two that start alike comes first.
const OPERATORS: [&str; 23] = [
    ";;&", ";;", ";&", ";", "&&", "&>>", "&>", "&", "||", "|&", "|", "(", ")", "<<<", "<<-", "<<", "<&", "<>", "<",
    ">>", ">&", ">|", ">",
];

pub type Aliases = Rc<BTreeMap<Bytes, Bytes>>;
pub(super) type Parsed<T> = Result<T, SyntaxError>;

pub struct SyntaxError {
    pub message: String,
    pub line: u32,
    /// The line's text, if a token in it is at fault.
    pub context: Option<String>,
    /// It is in an array's list, and then only its own line is lost.
    pub is_in_list: bool,
}

pub(super) struct Pending {
    pub delimiter: Bytes,
    pub is_quoted: bool,
    pub strips_tabs: bool,
    pub body: Rc<OnceCell<Word>>,
}

#[derive(Default)]
pub struct Parser {
    pub(super) text: Bytes,
    pub(super) at: usize,
    /// A position whose line is known, and that line.
    counted: (usize, u32),
    pub extglob: bool,
    pub posix: bool,
    /// The locale, which decides what `$'\u00e9'` gives.
    pub by_bytes: bool,
    /// Without one, the locale need not be looked up for each line.
    pub has_backslash: bool,
    pub aliases: Option<Aliases>,
    /// The aliases whose text is being read, and where each ends.
    active: Vec<(Bytes, usize)>,
    /// The end of an alias that ends in a blank, which makes the next word a candidate too.
    chained: Option<usize>,
    pub(super) documents: Vec<Pending>,
    pub(super) depth: u32,
    pub(super) substitutions: u32,
    /// The text is a here-document's.
    pub(super) is_document: bool,
    /// The text is a value, or a subscript in quotes or a here-document, where `$'` and `$"` open no quotation.
    pub is_value: bool,
    /// The innermost substitution stands in double quotes.
    pub(super) is_quoted: bool,
    /// A `$'...'` here protects nothing: bash puts its text in its place, and reads that as part of the word.
    pub(super) splices: bool,
    /// Each with its line.
    pub warnings: Vec<(u32, String)>,
}

pub(super) fn is_meta(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>')
}

impl Parser {
    pub fn new(text: Bytes, line: u32) -> Self {
        Self { has_backslash: text.contains(&b'\\'), text, counted: (0, line), ..Self::default() }
    }

    /// The commands of the next line that has any, or nothing at the end of the text.
    pub fn next_line(&mut self) -> Parsed<Option<Node>> {
        self.skip_to_command();
        if self.peek().is_none() {
            return Ok(None);
        }
        let list = self.list(true)?;
        match self.peek() {
            Some(b'\n') | None => self.newline(),
            _ => return Err(self.unexpected()),
        }
        Ok(Some(list))
    }

    /// Goes on where only this much of the text is left.
    pub fn skip_to_last(&mut self, count: usize) {
        self.at = self.at.max(self.text.len().saturating_sub(count));
    }

    pub(super) fn inner(&mut self, text: Bytes) -> Self {
        let (extglob, posix, aliases, depth) = (self.extglob, self.posix, self.aliases.clone(), self.depth);
        Self { extglob, posix, by_bytes: self.by_bytes, aliases, depth, ..Self::new(text, self.line()) }
    }

    pub(super) fn line(&mut self) -> u32 {
        let ((from, line), to) = (self.counted, self.at.min(self.text.len()));
        let breaks = memchr::memchr_iter(b'\n', &self.text[from.min(to)..from.max(to)]).count() as u32;
        self.counted = (to, if to < from { line.saturating_sub(breaks) } else { line.saturating_add(breaks) });
        self.counted.1
    }

    pub(super) fn error(&mut self, message: String) -> SyntaxError {
        SyntaxError { message, line: self.line(), context: None, is_in_list: false }
    }

    pub(super) fn unclosed(&mut self, closer: u8) -> SyntaxError {
        self.error(format!("unexpected EOF while looking for matching `{}'", char::from(closer)))
    }

    pub(super) fn unexpected(&mut self) -> SyntaxError {
        let token = match self.peek() {
            None => return self.error("syntax error: unexpected end of file".to_owned()),
            Some(b'\n') => "newline".into(),
            _ => self.operator().map_or_else(|| show(self.token()), Into::into),
        };
        let message = format!("syntax error near unexpected token `{token}'");
        let start = memchr::memrchr(b'\n', &self.text[..self.at]).map_or(0, |at| at + 1);
        let context = self.text[start..].split(|byte| *byte == b'\n').next().map(|line| show(line).into_owned());
        SyntaxError { context, ..self.error(message) }
    }

    /// Drops the rest of the line in which an error was found.
    pub fn abandon_line(&mut self) {
        self.at += memchr::memchr(b'\n', self.rest()).unwrap_or(self.rest().len());
        self.documents.clear();
    }

    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= MAX_DEPTH {
            return Err(self.error(format!("syntax error: nested more than {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    pub(super) fn peek(&self) -> Option<u8> {
        self.text.get(self.at).copied()
    }

    pub fn rest(&self) -> &[u8] {
        self.text.get(self.at..).unwrap_or_default()
    }

    pub(super) fn eat(&mut self, text: &str) -> bool {
        let found = self.rest().starts_with(text.as_bytes());
        self.at += if found { text.len() } else { 0 };
        found
    }

    /// Passes over blanks and a comment.
    pub(super) fn skip_blanks(&mut self) {
        loop {
            match self.rest() {
                [b' ' | b'\t', ..] => self.at += 1,
                [b'\\', b'\n', ..] => self.at += 2,
                rest @ [b'#', ..] => self.at += memchr::memchr(b'\n', rest).unwrap_or(rest.len()),
                _ => {
                    if !self.has_backslash || !self.join_token() {
                        return;
                    }
                }
            }
        }
    }

    /// Moves each backslash and line break that lies in the next word or operator to before it, where it is only a blank.
    /// That leaves the lines' numbers as they were. It stops at a single quote, in which the two are text.
    fn join_token(&mut self) -> bool {
        let (mut rest, mut kept, mut breaks) = (self.rest(), Vec::new(), Vec::new());
        let is_operator = rest.first().copied().is_some_and(is_meta);
        loop {
            let (length, into) = match rest {
                [b'\\', b'\n', ..] => (2, &mut breaks),
                [] | [b' ' | b'\t' | b'\n' | b'\'', ..] => break,
                [byte, ..] if is_meta(*byte) != is_operator || (is_operator && kept.len() == 3) => break,
                [b'\\', _, ..] => (2, &mut kept),
                _ => (1, &mut kept),
            };
            into.extend_from_slice(&rest[..length]);
            rest = &rest[length..];
        }
        let has_moved = !breaks.is_empty();
        if has_moved {
            breaks.append(&mut kept);
            self.text[self.at..][..breaks.len()].copy_from_slice(&breaks);
        }
        has_moved
    }

    pub(super) fn skip_lines(&mut self) {
        self.skip_blanks();
        while self.peek() == Some(b'\n') {
            self.newline();
            self.skip_blanks();
        }
    }

    pub(super) fn skip_to_command(&mut self) {
        self.skip_lines();
        while self.expand_alias() {
            self.skip_lines();
        }
    }

    pub(super) fn operator(&self) -> Option<&'static str> {
        match self.rest() {
            [b'<' | b'>', b'(', ..] => None,
            rest @ [first, ..] if is_meta(*first) => OPERATORS.into_iter().find(|o| rest.starts_with(o.as_bytes())),
            _ => None,
        }
    }

    pub(super) fn eat_operator(&mut self, operator: &str) -> bool {
        self.skip_blanks();
        self.operator() == Some(operator) && self.eat(operator)
    }

    /// The text up to the next blank or operator.
    pub(super) fn token(&self) -> &[u8] {
        let rest = self.rest();
        &rest[..rest.iter().position(|byte| is_meta(*byte)).unwrap_or(rest.len())]
    }

    pub(super) fn eat_word(&mut self, word: &str) -> bool {
        self.skip_blanks();
        self.token() == word.as_bytes() && self.eat(word)
    }

    pub(super) fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat_word(token) || self.eat_operator(token) { Ok(()) } else { Err(self.unexpected()) }
    }

    /// Puts an alias's text in place of its name, if one stands here.
    pub(super) fn expand_alias(&mut self) -> bool {
        let Some(aliases) = self.aliases.clone() else { return false };
        let (name, start) = (self.token().to_vec(), self.at);
        self.active.retain(|(_, end)| *end > start);
        let is_barred = self.active.iter().any(|(active, _)| *active == name)
            || (self.posix && RESERVED.iter().any(|word| word.as_bytes() == name));
        let Some(text) = aliases.get(&name).filter(|_| !is_barred) else { return false };
        self.line();
        self.text.splice(start..start + name.len(), text.iter().copied());
        let moved = |end: &mut usize| *end = (*end + text.len()).saturating_sub(name.len());
        self.active
            .iter_mut()
            .map(|(_, end)| end)
            .chain(self.chained.as_mut().filter(|end| **end > start))
            .for_each(moved);
        self.counted.1 = self.counted.1.saturating_sub(memchr::memchr_iter(b'\n', text).count() as u32);
        self.active.push((name, start + text.len()));
        if matches!(text.last(), Some(b' ' | b'\t')) {
            self.chained = Some(start + text.len());
        }
        true
    }

    /// Whether an alias's text ends there, which ends a word as a blank would.
    pub(super) fn ends_alias(&self, at: usize) -> bool {
        self.active.iter().any(|(_, end)| *end == at)
    }

    /// Whether this word follows an alias that ends in a blank.
    pub(super) fn follows_open_alias(&mut self) -> bool {
        let at = self.at;
        self.chained.take_if(|end| *end <= at).is_some()
    }

    /// Passes a line break, and reads the here-documents that its line began.
    pub(super) fn newline(&mut self) {
        self.eat("\n");
        for pending in std::mem::take(&mut self.documents) {
            let line = self.line();
            let raw = self.document(&pending);
            let parts = if pending.is_quoted {
                vec![Part::Quoted(raw.clone())]
            } else {
                let mut inner = self.inner(raw.clone());
                (inner.counted.1, inner.is_document) = (line, true);
                inner.parts(Mode::Document, End::Text).unwrap_or_else(|error| vec![Part::Bad(error.message)])
            };
            let _ = pending.body.set(Word { parts, raw, ..Word::default() });
        }
    }

    fn document(&mut self, pending: &Pending) -> Bytes {
        let (mut body, first_line) = (Vec::new(), self.last_line());
        while self.peek().is_some() {
            let is_delimiter =
                self.rest().strip_prefix(&pending.delimiter[..]).is_some_and(|rest| rest.starts_with(b"\n"));
            while pending.strips_tabs && !is_delimiter && self.eat("\t") {}
            let (start, line_start) = (self.at, body.len());
            loop {
                let rest = self.rest();
                let line = &rest[..memchr::memchr(b'\n', rest).unwrap_or(rest.len())];
                let continues = !pending.is_quoted && ends_in_escape(line) && line.len() < rest.len();
                body.extend_from_slice(&line[..line.len() - usize::from(continues)]);
                self.at += (line.len() + 1).min(rest.len());
                if !continues {
                    break;
                }
            }
            match body[line_start..].strip_prefix(&pending.delimiter[..]) {
                Some([]) => {}
                Some(rest) if self.substitutions > 0 && rest.contains(&b')') => {
                    self.warn_unended(pending, first_line);
                    self.at = start + pending.delimiter.len();
                }
                _ => {
                    body.push(b'\n');
                    continue;
                }
            }
            body.truncate(line_start);
            return body;
        }
        self.warn_unended(pending, first_line);
        body
    }

    /// The line of the last byte that has been read.
    fn last_line(&mut self) -> u32 {
        self.line().saturating_sub(self.text[..self.at].ends_with(b"\n").into())
    }

    fn warn_unended(&mut self, pending: &Pending, first_line: u32) {
        let (wanted, line) = (show(&pending.delimiter), self.last_line());
        let message =
            format!("warning: here-document at line {first_line} delimited by end-of-file (wanted `{wanted}')");
        self.warnings.push((line, message));
    }
}
