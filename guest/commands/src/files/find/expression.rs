//! Reads `find`'s expression.

use crate::files::facts::{self, OWNER, OWNER_ID, SECOND};
use crate::files::walk::Visit;
use crate::files::{cannot, chmod, paths};
use std::cmp::Ordering;
use sys::clock;
use sys::common::pattern::{Extent, Flags, Pattern, Syntax};
use sys::common::{Failure, glob};
use sys::process::Process;
use sys::vfs::{self, Kind};

const MAX_DEPTH: usize = 100;

type Test<'a> = Box<dyn Fn(&Visit) -> bool + 'a>;

pub enum Expression<'a> {
    All(Vec<Self>),
    Any(Vec<Self>),
    Not(Box<Self>),
    Test(Test<'a>),
    Regex(Box<Pattern>),
    Print(u8),
    Printf(&'a str),
    Delete,
    Prune,
    Quit,
    /// An index into `Search::commands`.
    Run(usize),
}

pub struct Command<'a> {
    pub words: &'a [String],
    /// It ends in `{} +`, which `words` leave out.
    pub gathers: bool,
    pub runs_in_folder: bool,
}

/// What an expression says about the search as a whole.
pub struct Search<'a> {
    pub shallowest: usize,
    pub deepest: usize,
    pub contents_first: bool,
    pub commands: Vec<Command<'a>>,
}

struct Parser<'a> {
    process: &'a Process,
    words: &'a [String],
    search: Search<'a>,
    has_action: bool,
    regex_type: &'a str,
}

pub fn parse<'a>(process: &'a Process, words: &'a [String]) -> Result<(Expression<'a>, Search<'a>), Failure> {
    let search = Search { shallowest: 0, deepest: usize::MAX, contents_first: false, commands: Vec::new() };
    let mut parser = Parser { process, words, search, has_action: false, regex_type: "emacs" };
    let mut all = if words.is_empty() { Vec::new() } else { vec![parser.any(0)?] };
    if let Some(word) = parser.words.first() {
        return Err(Failure::new(format!("unexpected '{word}'")));
    } else if !parser.has_action {
        all.push(Expression::Print(b'\n'));
    }
    Ok((Expression::All(all), parser.search))
}

fn test<'a>(test: impl Fn(&Visit) -> bool + 'a) -> Expression<'a> {
    Expression::Test(Box::new(test))
}

/// `+5`, `-5` or `5`: how a value must compare, and with what.
fn comparison(text: &str) -> (Ordering, &str) {
    match text.split_at_checked(1) {
        Some(("+", rest)) => (Ordering::Greater, rest),
        Some(("-", rest)) => (Ordering::Less, rest),
        _ => (Ordering::Equal, text),
    }
}

impl<'a> Parser<'a> {
    fn accept(&mut self, choices: &[&str]) -> bool {
        self.words.first().is_some_and(|word| choices.contains(&word.as_str()))
            && self.words.split_off_first().is_some()
    }

    fn any(&mut self, depth: usize) -> Result<Expression<'a>, Failure> {
        let mut alternatives = Vec::new();
        while alternatives.is_empty() || self.accept(&["-o", "-or"]) {
            let mut all = vec![self.term(depth)?];
            while self.words.first().is_some_and(|word| ![")", "-o", "-or"].contains(&word.as_str())) {
                self.accept(&["-a", "-and"]);
                all.push(self.term(depth)?);
            }
            alternatives.push(Expression::All(all));
        }
        Ok(Expression::Any(alternatives))
    }

    fn term(&mut self, depth: usize) -> Result<Expression<'a>, Failure> {
        if depth > MAX_DEPTH {
            return Err(Failure::new(format!("the expression nests deeper than {MAX_DEPTH}")));
        }
        let word = self.words.split_off_first().ok_or_else(|| Failure::new("the expression is incomplete"))?.as_str();
        self.has_action |= ["-print", "-print0", "-printf", "-delete", "-exec", "-execdir"].contains(&word);
        self.search.contents_first |= ["-depth", "-delete"].contains(&word);
        Ok(match word {
            "!" | "-not" => Expression::Not(Box::new(self.term(depth + 1)?)),
            "(" => {
                Some(self.any(depth + 1)?).filter(|_| self.accept(&[")"])).ok_or_else(|| Failure::new("missing ')'"))?
            }
            "-true" | "-depth" | "-noleaf" | "-readable" => test(|_| true),
            "-false" => test(|_| false),
            "-executable" => test(|visit| vfs::stat(&visit.path).is_ok_and(|stat| stat.mode & 0o100 != 0)),
            "-empty" => test(|visit| match visit.stat.kind {
                Kind::Dir => vfs::list(&visit.path).is_ok_and(|entries| entries.is_empty()),
                kind => kind == Kind::File && visit.stat.size == 0,
            }),
            "-print" => Expression::Print(b'\n'),
            "-print0" => Expression::Print(0),
            "-delete" => Expression::Delete,
            "-prune" => Expression::Prune,
            "-quit" => Expression::Quit,
            "-exec" | "-execdir" => self.command(word)?,
            _ if !word.starts_with('-') => {
                return Err(Failure::new(format!("paths must precede the expression: '{word}'")));
            }
            _ => self.with_argument(word)?,
        })
    }

    fn command(&mut self, action: &str) -> Result<Expression<'a>, Failure> {
        let end = self.words.windows(2).position(|pair| pair[1] == ";" || pair == ["{}", "+"]);
        let end = end.ok_or_else(|| Failure::new(format!("{action} must end in ';' or '{{}} +'")))? + 1;
        let gathers = self.words[end] == "+";
        let words = &self.words[..end - usize::from(gathers)];
        self.words = &self.words[end + 1..];
        self.search.commands.push(Command { words, gathers, runs_in_folder: action == "-execdir" });
        Ok(Expression::Run(self.search.commands.len() - 1))
    }

    fn with_argument(&mut self, word: &str) -> Result<Expression<'a>, Failure> {
        let unsupported = || Failure::new(format!("'{word}' is not supported, or lacks its argument"));
        let text = self.words.split_off_first().ok_or_else(unsupported)?.as_str();
        let invalid = || Failure::new(format!("invalid argument '{text}' to '{word}'"));
        let matches = if word.starts_with("-i") { glob::matches_ignoring_case } else { glob::matches };
        Ok(match word {
            "-name" | "-iname" => test(move |visit| matches(text, paths::base(&visit.name))),
            "-path" | "-ipath" | "-wholename" | "-iwholename" => test(move |visit| matches(text, &visit.name)),
            "-lname" | "-ilname" => test(move |visit| vfs::read_link(&visit.path).is_ok_and(|to| matches(text, &to))),
            "-regex" | "-iregex" => Expression::Regex(Box::new(self.regex(text, word == "-iregex")?)),
            "-type" | "-xtype" => {
                if !text.split(',').all(|letter| letter.len() == 1 && "bcdflps".contains(letter)) {
                    return Err(invalid());
                }
                let follows = word == "-xtype";
                test(move |visit| {
                    let stat = if follows { vfs::stat(&visit.path).unwrap_or(visit.stat) } else { visit.stat };
                    text.contains(facts::type_letter(stat.kind))
                })
            }
            "-size" => size(text).ok_or_else(invalid)?,
            "-mtime" | "-mmin" => age(text, word == "-mtime").ok_or_else(invalid)?,
            "-newer" | "-newermt" => {
                let time = match word {
                    "-newer" => vfs::lstat(&self.process.path(text)).map_err(cannot("stat", text))?.mtime,
                    _ => facts::parse_time(self.process, text)?,
                };
                test(move |visit| visit.stat.mtime > time)
            }
            "-perm" => {
                let bits = chmod::apply(text.strip_prefix(['-', '/']).unwrap_or(text), 0, false, 0)?;
                test(move |visit| match text.as_bytes()[0] {
                    b'-' => visit.stat.mode & bits == bits,
                    b'/' => visit.stat.mode & bits != 0 || bits == 0,
                    _ => visit.stat.mode == bits,
                })
            }
            "-user" | "-group" => test(move |_| text == OWNER || text == OWNER_ID),
            "-printf" => Expression::Printf(text),
            "-maxdepth" | "-mindepth" | "-regextype" => {
                match word {
                    "-maxdepth" => self.search.deepest = text.parse().map_err(|_| invalid())?,
                    "-mindepth" => self.search.shallowest = text.parse().map_err(|_| invalid())?,
                    _ => self.regex_type = text,
                }
                test(|_| true)
            }
            _ => return Err(unsupported()),
        })
    }

    fn regex(&self, text: &str, ignore_case: bool) -> Result<Pattern, Failure> {
        let (syntax, source) = match self.regex_type {
            "emacs" | "findutils-default" => (Syntax::Basic, emacs_as_basic(text)),
            "posix-basic" | "sed" | "grep" => (Syntax::Basic, text.to_owned()),
            "posix-extended" | "posix-egrep" | "egrep" => (Syntax::Extended, text.to_owned()),
            other => return Err(Failure::new(format!("unsupported -regextype '{other}'"))),
        };
        Pattern::new(source.as_bytes(), Flags { syntax, ignore_case, extent: Extent::Everything, ..Flags::default() })
    }
}

/// They differ in which of `+` and `\+`, and of `?` and `\?`, is the operator.
fn emacs_as_basic(text: &str) -> String {
    let (mut basic, mut chars, mut in_set) = (String::new(), text.chars(), false);
    while let Some(c) = chars.next() {
        match c {
            '+' | '?' if !in_set => basic.extend(['\\', c]),
            '\\' if !in_set => match chars.next() {
                Some(literal @ ('+' | '?')) => basic.push(literal),
                next => basic.extend(std::iter::once(c).chain(next)),
            },
            _ => basic.push(c),
        }
        in_set = c == '[' || (in_set && c != ']');
    }
    basic
}

/// Sizes are rounded up to the unit first.
fn size(text: &str) -> Option<Expression<'static>> {
    let (order, text) = comparison(text);
    let units = [('c', 1), ('w', 2), ('b', 512), ('k', 1 << 10), ('M', 1 << 20), ('G', 1 << 30)];
    let (digits, unit) =
        units.iter().find_map(|(letter, unit)| Some((text.strip_suffix(*letter)?, *unit))).unwrap_or((text, 512));
    let count: u64 = digits.parse().ok()?;
    Some(test(move |visit| visit.stat.size.div_ceil(unit).cmp(&count) == order))
}

/// An age in days is rounded down, and one in minutes up.
fn age(text: &str, in_days: bool) -> Option<Expression<'static>> {
    let (order, text) = comparison(text);
    let (count, now) = (text.parse::<f64>().ok()?, clock::now());
    let unit = (if in_days { 86_400 } else { 60 } * SECOND) as f64;
    let oldest = count + f64::from(u8::from(in_days));
    Some(test(move |visit| match (now.saturating_sub(visit.stat.mtime) as f64 / unit, order) {
        (age, Ordering::Less) => age < count,
        (age, Ordering::Equal) => (oldest - 1.0..oldest).contains(&age),
        (age, Ordering::Greater) => age > oldest,
    }))
}
