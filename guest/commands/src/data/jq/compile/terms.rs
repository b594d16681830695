//! Terms: literals, paths, constructors, calls and the forms that start with a keyword.

use super::scanner::{is_name, is_number};
use super::{Compiled, Compiler};
use crate::data::jq::program::{EMPTY, IDENTITY, Id, Node, Operation};
use crate::data::jq::value::Value;
use crate::data::jq::{builtins, number, operators, read};

const KEYWORDS: [&str; 12] =
    ["and", "as", "catch", "def", "elif", "else", "end", "import", "include", "label", "or", "then"];

impl Compiler<'_> {
    pub(super) fn term(&mut self) -> Compiled {
        // In jq, `?` right after an index forgives that index alone.
        let (mut term, mut just_indexed) = (self.primary()?, false);
        loop {
            let token = self.scanner.peek();
            if token == "?" {
                self.scanner.at += 1;
                match &mut self.program.nodes[term] {
                    Node::Index { optional, .. } | Node::Each { optional, .. } if just_indexed => *optional = true,
                    _ => term = self.add(Node::Try { body: term, handler: EMPTY }),
                }
                just_indexed = false;
            } else if token == "[" || (token.starts_with('.') && token != ".." && !is_number(token)) {
                (term, just_indexed) = (self.suffix(term)?, true);
            } else {
                return Ok(term);
            }
        }
    }

    fn suffix(&mut self, target: Id) -> Compiled {
        let token = self.scanner.take();
        let key = if token.len() > 1 {
            self.literal(&token[1..])
        } else if token == "." && !self.scanner.eat("[") {
            self.string()?
        } else if self.scanner.eat("]") {
            return Ok(self.add(Node::Each { target, optional: false }));
        } else {
            let key = self.subscript()?;
            self.scanner.expect("]")?;
            key
        };
        Ok(self.index(target, key))
    }

    /// An index, or the bounds of a slice as the object that stands for them in a path.
    fn subscript(&mut self) -> Compiled {
        let start = if self.scanner.peek() == ":" { None } else { Some(self.pipe()?) };
        if let Some(key) = start.filter(|_| self.scanner.peek() != ":") {
            return Ok(key);
        }
        self.scanner.expect(":")?;
        let open = self.literal(Value::Null);
        let end = if start.is_some() && self.scanner.peek() == "]" { open } else { self.pipe()? };
        let operands = [self.literal("start"), start.unwrap_or(open), self.literal("end"), end];
        Ok(self.apply(Operation::Object, &operands))
    }

    fn primary(&mut self) -> Compiled {
        let token = self.scanner.take();
        let start = self.scanner.at - token.len();
        match token.as_str() {
            "(" => self.enclosed(")"),
            "[" if self.scanner.eat("]") => Ok(self.literal(Vec::new())),
            "[" => self.enclosed("]").map(|body| self.add(Node::Collect(body))),
            "{" => self.nested(Self::object),
            "-" => self.nested(Self::term).map(|operand| self.negation(operand)),
            ".." => self.resolve(start, "recurse", &[]),
            "." if self.scanner.peek() != "\"" => Ok(IDENTITY),
            "null" => Ok(self.literal(Value::Null)),
            "true" | "false" => Ok(self.literal(token == "true")),
            "if" => self.conditional(),
            "reduce" | "foreach" => self.nested(|this| this.fold(token == "reduce")),
            "try" => {
                let body = self.nested(Self::term)?;
                let handler = if self.scanner.eat("catch") { self.nested(Self::term)? } else { EMPTY };
                Ok(self.add(Node::Try { body, handler }))
            }
            "break" => {
                let name = self.variable_name()?;
                let undefined = || self.scanner.error(start, &format!("$*label-{} is not defined", &name[1..]));
                let place = self.find(&format!("*{name}"), 0).ok_or_else(undefined)?;
                Ok(self.add(Node::Break(self.depth(place))))
            }
            _ if is_number(&token) => Ok(self.literal(number::parse(token.as_bytes()).unwrap_or_default())),
            _ if is_name(&token) && !KEYWORDS.contains(&token.as_str()) => {
                let arguments = self.parenthesized(Self::pipe)?;
                self.resolve(start, &token, &arguments)
            }
            _ if token.len() > 1 && token.starts_with('$') => self.variable(&token),
            _ if token.len() > 1 && token.starts_with('@') && self.scanner.peek() != "\"" => {
                Ok(self.format(&token[1..]))
            }
            _ => {
                self.scanner.at = start;
                // A field is read as a suffix of the identity.
                if token.starts_with('.') { Ok(IDENTITY) } else { self.string() }
            }
        }
    }

    pub(super) fn enclosed(&mut self, closer: &str) -> Compiled {
        let body = self.pipe()?;
        self.scanner.expect(closer).map(|()| body)
    }

    /// `(a; b)`, or nothing.
    pub(super) fn parenthesized<T>(&mut self, part: fn(&mut Self) -> Compiled<T>) -> Compiled<Vec<T>> {
        let mut parts = Vec::new();
        while self.scanner.eat(if parts.is_empty() { "(" } else { ";" }) {
            parts.push(part(self)?);
        }
        if parts.is_empty() { Ok(parts) } else { self.scanner.expect(")").map(|()| parts) }
    }

    fn resolve(&mut self, start: usize, name: &str, arguments: &[Id]) -> Compiled {
        let call = self.call(name, arguments)?;
        call.ok_or_else(|| self.scanner.error(start, &format!("{name}/{} is not defined", arguments.len())))
    }

    fn negation(&mut self, operand: Id) -> Id {
        if let Some(Ok(negated)) = self.constant(operand).map(|value| operators::negate(&value)) {
            return self.literal(negated);
        }
        self.apply(Operation::Native(|_, _, operands| operators::negate(&operands[0])), &[operand])
    }

    pub(super) fn constant(&self, id: Id) -> Option<Value> {
        if let Node::Literal(value) = &self.program.nodes[id] { Some(value.clone()) } else { None }
    }

    fn conditional(&mut self) -> Compiled {
        let mut branches = Vec::new();
        while branches.is_empty() || self.scanner.eat("elif") {
            branches.push((self.enclosed("then")?, self.pipe()?));
        }
        let otherwise = if self.scanner.eat("else") { self.pipe()? } else { IDENTITY };
        self.scanner.expect("end")?;
        Ok(branches.into_iter().rev().fold(otherwise, |no, (test, yes)| self.add(Node::If(test, yes, no))))
    }

    fn object(&mut self) -> Compiled {
        let mut operands = Vec::new();
        while !self.scanner.eat("}") {
            operands.extend(self.entry()?);
            if self.scanner.peek() != "}" {
                self.scanner.expect(",")?;
            }
        }
        Ok(self.apply(Operation::Object, &operands))
    }

    fn entry(&mut self) -> Compiled<[Id; 2]> {
        let (start, first) = (self.scanner.at, self.scanner.peek().to_owned());
        let key = if first.starts_with('$') {
            self.variable_name().and_then(|name| self.variable(&name))?
        } else {
            self.key()?
        };
        if first == "(" || self.scanner.peek() == ":" {
            if let Some(Err(problem)) = self.constant(key).filter(|_| first == "(").map(builtins::object_key) {
                return Err(self.scanner.error(start, &problem.to_text()));
            }
            self.scanner.expect(":")?;
            Ok([key, self.member()?])
        } else if let Some(name) = first.strip_prefix('$') {
            Ok([self.literal(name), key])
        } else {
            Ok([key, self.index(IDENTITY, key)])
        }
    }

    /// A name, a string or `(f)`.
    pub(super) fn key(&mut self) -> Compiled {
        if is_name(self.scanner.peek()) {
            let name = self.scanner.take();
            Ok(self.literal(name))
        } else if self.scanner.eat("(") {
            self.enclosed(")")
        } else {
            self.string()
        }
    }

    fn format(&mut self, name: &str) -> Id {
        let name = self.literal(name);
        self.apply(Operation::Native(builtins::format), &[name])
    }

    /// A string, with its `@format` if it has one.
    pub(super) fn string(&mut self) -> Compiled {
        let format = if self.scanner.peek().starts_with('@') { self.scanner.take() } else { "@text".to_owned() };
        if !self.scanner.eat("\"") {
            return Err(self.scanner.unexpected(""));
        }
        let (mut pieces, mut text) = (Vec::new(), String::new());
        loop {
            let rest = self.scanner.rest();
            let plain =
                rest.find(['"', '\\']).ok_or_else(|| self.scanner.error(self.scanner.at, "unterminated string"))?;
            text.push_str(&rest[..plain]);
            let mut after = &rest.as_bytes()[plain + 1..];
            if rest[plain..].starts_with('"') {
                self.scanner.at += plain + 1;
                break;
            } else if after.starts_with(b"(") {
                self.scanner.at += plain + 2;
                pieces.push(self.literal(std::mem::take(&mut text)));
                let (inserted, format) = (self.enclosed(")")?, self.format(&format[1..]));
                pieces.push(self.add(Node::Pipe(inserted, format)));
            } else {
                text.push(
                    read::escape(&mut after).map_err(|problem| self.scanner.error(self.scanner.at + plain, problem))?,
                );
                self.scanner.at += rest.len() - after.len();
            }
        }
        let last = self.literal(text);
        if pieces.is_empty() {
            return Ok(last);
        }
        pieces.push(last);
        pieces.reverse();
        Ok(self.apply(Operation::Concatenate, &pieces))
    }
}
