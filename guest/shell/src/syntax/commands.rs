//! The grammar of commands.

use super::parser::{Parsed, Parser, RESERVED};
use super::words::End;
use super::{Arm, Command, Function, Kind, Node, Part, Redirect, Subject, Word, mentions_clock, print};
use crate::text::{Bytes, is_one_of};
use std::rc::Rc;

const CLOSERS: &str = "then else elif fi do done esac }";
const OPENERS: &str = "if while until for select case { [[";
/// The commands whose arguments may be `name=(...)`.
const TAKE_LISTS: &str = "alias declare eval export let local readonly typeset";

fn node(kind: Kind, line: u32) -> Node {
    Rc::new(Command::new(kind, Vec::new(), line))
}

impl Parser {
    /// Commands up to something that closes them, or with `one_line` up to a line break. There may be none.
    pub(super) fn list(&mut self, one_line: bool) -> Parsed<Node> {
        let (mut items, line) = (Vec::new(), self.line());
        loop {
            self.skip_blanks();
            if one_line {
                while self.expand_alias() {
                    self.skip_blanks();
                }
            } else {
                self.skip_to_command();
            }
            let is_closed = matches!(self.operator(), Some(")" | ";;" | ";&" | ";;&"));
            if is_closed || matches!(self.peek(), None | Some(b'\n')) || is_one_of(self.token(), CLOSERS) {
                break;
            }
            let command = self.and_or()?;
            let in_background = self.eat_operator("&");
            items.push((command, in_background));
            if !(in_background || self.eat_operator(";") || (!one_line && self.peek() == Some(b'\n'))) {
                break;
            }
        }
        Ok(if let [(only, false)] = &items[..] { only.clone() } else { node(Kind::List(items), line) })
    }

    /// At least one command.
    fn body(&mut self) -> Parsed<Node> {
        let list = self.list(false)?;
        if matches!(&list.kind, Kind::List(items) if items.is_empty()) { Err(self.unexpected()) } else { Ok(list) }
    }

    fn body_until(&mut self, closer: &str) -> Parsed<Node> {
        let body = self.body()?;
        self.expect(closer).map(|()| body)
    }

    fn and_or(&mut self) -> Parsed<Node> {
        let (first, mut rest) = (self.pipeline()?, Vec::new());
        loop {
            let is_and = self.eat_operator("&&");
            if !is_and && !self.eat_operator("||") {
                let line = first.line;
                return Ok(if rest.is_empty() { first } else { node(Kind::AndOr(first, rest), line) });
            }
            self.skip_to_command();
            rest.push((is_and, self.pipeline()?));
        }
    }

    fn pipeline(&mut self) -> Parsed<Node> {
        let line = self.line();
        let operand = |parser: &mut Self| {
            parser.skip_blanks();
            while parser.expand_alias() {
                parser.skip_blanks();
            }
            match parser.peek() {
                None | Some(b'\n' | b';') if matches!(parser.operator(), None | Some(";")) => {
                    Ok(node(Kind::Simple { assignments: Vec::new(), words: Vec::new() }, line))
                }
                _ => parser.nested(Self::pipeline),
            }
        };
        if !(self.extglob && self.rest().starts_with(b"!(")) && self.eat_word("!") {
            return Ok(node(Kind::Not(operand(self)?), line));
        } else if self.eat_word("time") {
            let portable = self.eat_word("-p") | self.eat_word("--");
            return Ok(node(Kind::Time { portable, body: operand(self)? }, line));
        }
        let mut stages = Vec::new();
        loop {
            let mut stage = self.nested(Self::command)?;
            let joins_errors = self.eat_operator("|&");
            if joins_errors {
                let subject = Subject::Number(2);
                stage.redirects.push(Redirect { subject, operator: ">&", target: Word::of("1"), document: None });
            }
            if !joins_errors && !self.eat_operator("|") {
                if stages.is_empty() {
                    return Ok(Rc::new(stage));
                }
                stages.push(Rc::new(stage));
                return Ok(node(Kind::Pipeline(stages), line));
            }
            stages.push(Rc::new(stage));
            self.skip_to_command();
        }
    }

    fn starts_compound(&mut self) -> bool {
        self.skip_blanks();
        self.peek() == Some(b'(') || is_one_of(self.token(), OPENERS)
    }

    fn command(&mut self) -> Parsed<Command> {
        let start = self.at;
        let command = self.any_command()?;
        command.reads_clock.set(match command.kind {
            Kind::Simple { .. } | Kind::Arithmetic(_) | Kind::Test(_) | Kind::Case { .. } => {
                mentions_clock(self.text.get(start..self.at).unwrap_or_default())
            }
            Kind::For { .. } | Kind::Count { .. } => mentions_clock(&print::head(&command)),
            _ => false,
        });
        Ok(command)
    }

    fn any_command(&mut self) -> Parsed<Command> {
        let (start, line) = (self.at, self.line());
        let kind = if self.starts_compound() {
            self.compound()?
        } else if self.eat_word("function") {
            let name = self.required_word()?.raw;
            let before = self.at;
            if !(self.eat_operator("(") && self.eat_operator(")")) {
                self.at = before;
            }
            self.function(name, start)?
        } else if self.eat_word("coproc") {
            self.coprocess()?
        } else {
            let is_group = self.extglob && self.rest().starts_with(b"!(");
            let is_reserved = RESERVED.iter().any(|word| word.as_bytes() == self.token() && *word != "time");
            return if is_reserved && !is_group { Err(self.unexpected()) } else { self.simple() };
        };
        let line = if matches!(kind, Kind::Subshell(_) | Kind::Arithmetic(_) | Kind::Test(_) | Kind::Function(_)) {
            self.line()
        } else {
            line
        };
        let mut redirects = Vec::new();
        while let Some(redirect) = self.redirect()? {
            redirects.push(redirect);
        }
        Ok(Command::new(kind, redirects, line))
    }

    fn compound(&mut self) -> Parsed<Kind> {
        Ok(if let Some(text) = self.arithmetic_text() {
            Kind::Arithmetic(self.arithmetic(text))
        } else if self.eat("(") {
            Kind::Subshell(self.body_until(")")?)
        } else if self.eat("{") {
            Kind::Group(self.body_until("}")?)
        } else if self.eat("[[") {
            Kind::Test(self.test()?)
        } else if self.eat("if") {
            let mut branches = Vec::new();
            while branches.is_empty() || self.eat_word("elif") {
                branches.push((self.body_until("then")?, self.body()?));
            }
            let otherwise = if self.eat_word("else") { Some(self.body()?) } else { None };
            self.expect("fi")?;
            Kind::If { branches, otherwise }
        } else if self.eat("case") {
            self.case()?
        } else if self.eat("for") {
            self.for_loop(false)?
        } else if self.eat("select") {
            self.for_loop(true)?
        } else {
            let until = !self.eat("while") && self.eat("until");
            Kind::While { until, test: self.body_until("do")?, body: self.body_until("done")? }
        })
    }

    fn for_loop(&mut self, select: bool) -> Parsed<Kind> {
        self.skip_blanks();
        if !select && let Some(text) = self.arithmetic_text() {
            let mut inner = self.inner(text);
            let mut expression = |end| {
                while inner.eat(" ") || inner.eat("\t") {}
                let from = inner.at;
                let parts = inner.expression(end).ok()?;
                let raw = inner.text[from..inner.at].to_vec();
                let has_semicolon = parts.iter().any(|part| matches!(part, Part::Text(text) if text.contains(&b';')));
                (!has_semicolon && (end == End::Text || inner.eat(";"))).then(|| Word { parts, raw, ..Word::default() })
            };
            let [Some(start), Some(test), Some(step)] =
                [End::Byte(b';'), End::Byte(b';'), End::Text].map(&mut expression)
            else {
                return Err(self.error("syntax error: arithmetic expression required".to_owned()));
            };
            self.eat_operator(";");
            return Ok(Kind::Count { start, test, step, body: self.loop_body()? });
        }
        let (name, mut words) = (self.required_word()?.raw, Vec::new());
        let is_ended = self.eat_operator(";");
        self.skip_lines();
        if !is_ended && self.eat_word("in") {
            while let Some(word) = self.word(End::Word)? {
                words.push(word);
            }
            self.eat_operator(";");
        } else {
            let parts = vec![Part::Double(vec![Part::Variable(b"@".to_vec())])];
            words.push(Word { parts, ..Word::of("\"$@\"") });
        }
        Ok(Kind::For { select, name, words, body: self.loop_body()? })
    }

    fn loop_body(&mut self) -> Parsed<Node> {
        self.skip_to_command();
        if self.eat_word("{") {
            return self.body_until("}");
        }
        self.expect("do")?;
        self.body_until("done")
    }

    fn case(&mut self) -> Parsed<Kind> {
        let (subject, mut arms) = (self.required_word()?, Vec::new());
        self.skip_lines();
        self.expect("in")?;
        loop {
            self.skip_lines();
            if self.eat_word("esac") {
                return Ok(Kind::Case { subject, arms });
            }
            self.eat_operator("(");
            let mut patterns = vec![self.required_word()?];
            while self.eat_operator("|") {
                patterns.push(self.required_word()?);
            }
            self.expect(")")?;
            let body = self.list(false)?;
            let ending = [";;", ";&", ";;&"].into_iter().find(|ending| self.eat_operator(ending));
            if ending.is_none() && self.token() != b"esac" {
                return Err(self.unexpected());
            }
            arms.push(Arm { patterns, body, ending: ending.unwrap_or(";;") });
        }
    }

    fn function(&mut self, name: Bytes, start: usize) -> Parsed<Kind> {
        let had_documents = !self.documents.is_empty();
        self.skip_to_command();
        if !self.starts_compound() {
            return Err(self.unexpected());
        }
        let body = Rc::new(self.nested(Self::command)?);
        let stands_alone = !had_documents && self.documents.is_empty();
        let source = stands_alone.then(|| self.text[start..self.at].trim_ascii().to_vec());
        Ok(Kind::Function(Rc::new(Function { name, body, source })))
    }

    fn coprocess(&mut self) -> Parsed<Kind> {
        let mut name = b"COPROC".to_vec();
        if !self.starts_compound() {
            let (start, token) = (self.at, self.token().to_vec());
            self.at += token.len();
            if !token.is_empty() && self.starts_compound() { name = token } else { self.at = start }
        }
        Ok(Kind::Coprocess { name, body: Rc::new(self.nested(Self::command)?) })
    }

    fn simple(&mut self) -> Parsed<Command> {
        let (mut assignments, mut words, mut redirects) = (Vec::new(), Vec::<Word>::new(), Vec::new());
        let (start, mut line, mut takes_lists, mut follows_redirect) = (self.at, self.line(), false, false);
        loop {
            self.skip_blanks();
            let count = assignments.len() + words.len() + redirects.len();
            if (words.is_empty() && !follows_redirect) || self.follows_open_alias() {
                while self.expand_alias() {
                    self.skip_blanks();
                }
            }
            if let Some(redirect) = self.redirect()? {
                redirects.push(redirect);
                follows_redirect = !assignments.is_empty();
            } else if words.is_empty()
                && let Some(assignment) = self.assignment()?
            {
                assignments.push(assignment);
            } else if let Some(mut word) = self.word(End::Word)? {
                if takes_lists && word.is_assignment && word.raw.ends_with(b"=") {
                    self.list_after(&mut word)?;
                }
                takes_lists |= words.is_empty() && is_one_of(&word.raw, TAKE_LISTS);
                words.push(word);
            } else if count == 1
                && let [name] = &words[..]
                && self.eat_operator("(")
            {
                self.expect(")")?;
                return Ok(Command::new(self.function(name.raw.clone(), start)?, redirects, self.line()));
            } else if count == 0 {
                return Err(self.unexpected());
            } else {
                return Ok(Command::new(Kind::Simple { assignments, words }, redirects, line));
            }
            // bash notes the line once it knows that this is a simple command.
            if count == 0 || (count == 1 && assignments.is_empty()) {
                line = self.line();
            }
        }
    }
}
