//! Pipes, commas and binary operators.

use super::{Compiled, Compiler};
use crate::data::jq::operators;
use crate::data::jq::program::{IDENTITY, Id, Node, Operation};

const ALTERNATIVE: u8 = 1;
const ASSIGNMENT: u8 = 2;
const COMPARISON: u8 = 5;

fn precedence(token: &str) -> Option<u8> {
    Some(match token {
        "//" => ALTERNATIVE,
        "=" | "|=" | "+=" | "-=" | "*=" | "/=" | "%=" | "//=" => ASSIGNMENT,
        "or" => 3,
        "and" => 4,
        "==" | "!=" | "<" | "<=" | ">" | ">=" => COMPARISON,
        "+" | "-" => 6,
        "*" | "/" | "%" => 7,
        _ => return None,
    })
}

impl Compiler<'_> {
    pub(super) fn pipe(&mut self) -> Compiled {
        self.nested(|this| this.chain("|", Node::Pipe, |this| this.chain(",", Node::Comma, Self::clause)))
    }

    /// What an object has after a colon, where a comma ends the value.
    pub(super) fn member(&mut self) -> Compiled {
        self.chain("|", Node::Pipe, |this| this.expression(0))
    }

    /// Leans to the right, so that running it needs only one frame or fork at a time.
    fn chain(&mut self, separator: &str, join: fn(Id, Id) -> Node, part: fn(&mut Self) -> Compiled) -> Compiled {
        let mut parts = vec![part(self)?];
        while self.scanner.eat(separator) {
            parts.push(part(self)?);
        }
        Ok(self.join(parts, join))
    }

    pub(super) fn join(&mut self, parts: Vec<Id>, join: fn(Id, Id) -> Node) -> Id {
        parts.into_iter().rev().reduce(|rest, part| self.add(join(part, rest))).unwrap_or(IDENTITY)
    }

    /// An expression, or something that introduces names for all the rest of the pipe.
    fn clause(&mut self) -> Compiled {
        let outer = self.names.len();
        let clause = if self.scanner.peek() == "def" {
            while self.scanner.peek() == "def" {
                self.definition()?;
            }
            self.pipe()?
        } else if self.scanner.eat("label") {
            let name = self.variable_name()?;
            self.scanner.expect("|")?;
            self.bind(&format!("*{name}"));
            let body = self.pipe()?;
            self.add(Node::Label(body))
        } else {
            let source = self.expression(0)?;
            if !self.scanner.eat("as") {
                return Ok(source);
            }
            let steps = self.patterns()?;
            self.scanner.expect("|")?;
            let body = self.pipe()?;
            let body = self.bind_all(&steps, body);
            self.add(Node::Bind { source, body, tracked: false })
        };
        self.names.truncate(outer);
        Ok(clause)
    }

    /// Takes operators that bind at least as tightly as `lowest`.
    pub(super) fn expression(&mut self, lowest: u8) -> Compiled {
        let mut left = self.term()?;
        while let Some(level) = precedence(self.scanner.peek()).filter(|level| *level >= lowest) {
            let symbol = self.scanner.take();
            let right = self.nested(|this| this.expression(if level == ALTERNATIVE { level } else { level + 1 }))?;
            if matches!(level, ASSIGNMENT | COMPARISON) && precedence(self.scanner.peek()) == Some(level) {
                return Err(self.scanner.unexpected(""));
            }
            left = if level == ASSIGNMENT {
                self.assignment(&symbol, left, right)
            } else {
                self.binary(&symbol, left, right)
            };
        }
        Ok(left)
    }

    fn binary(&mut self, symbol: &str, left: Id, right: Id) -> Id {
        let node = match operators::named(symbol) {
            _ if symbol == "//" => Node::Alternative(left, right),
            Some(operator) => Node::Binary(operator, left, right),
            None => {
                let (yes, no) = (self.literal(true), self.literal(false));
                let second = self.add(Node::If(right, yes, no));
                if symbol == "and" { Node::If(left, second, no) } else { Node::If(left, yes, second) }
            }
        };
        self.add(node)
    }

    fn assignment(&mut self, symbol: &str, target: Id, source: Id) -> Id {
        let path = self.add(Node::Path(target));
        let paths = self.add(Node::Collect(path));
        if symbol == "|=" {
            return self.apply(Operation::Modify(source), &[paths]);
        }
        let operator = operators::named(symbol.trim_end_matches('=')).unwrap_or(|_, new| Ok(new.clone()));
        self.apply(Operation::Assign(operator), &[source, paths])
    }
}
