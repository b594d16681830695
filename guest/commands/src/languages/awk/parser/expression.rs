//! Parses expressions, by precedence climbing.

use super::{NESTING, Parsed, Parser};
use crate::languages::awk::ast::Expr;
use crate::languages::awk::code::{Arithmetic, Builtin, Comparison, Source};
use crate::languages::awk::lexer::Token;

/// From the loosest binding to the tightest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Conditional,
    Or,
    And,
    In,
    Match,
    Compare,
    Pipe,
    Concatenate,
    Sum,
    Product,
    Unary,
    Power,
}

fn arithmetic(symbol: &str) -> Option<Arithmetic> {
    Some(match symbol {
        "+" | "++" => Arithmetic::Add,
        "-" | "--" => Arithmetic::Subtract,
        "*" => Arithmetic::Multiply,
        "/" => Arithmetic::Divide,
        "%" => Arithmetic::Remainder,
        "^" | "**" => Arithmetic::Power,
        _ => return None,
    })
}

fn comparison(symbol: &str) -> Option<Comparison> {
    Some(match symbol {
        "<" => Comparison::Less,
        "<=" => Comparison::AtMost,
        "==" => Comparison::Equal,
        "!=" => Comparison::Unequal,
        ">=" => Comparison::AtLeast,
        ">" => Comparison::Greater,
        _ => return None,
    })
}

/// `-x` and `+x` are products, which also makes them numbers.
fn signed(sign: &str, operand: Expr) -> Expr {
    let factor = if sign == "-" { -1.0 } else { 1.0 };
    match operand {
        Expr::Number(number) => Expr::Number(factor * number),
        _ => Expr::Arithmetic(Arithmetic::Multiply, Box::new(operand), Box::new(Expr::Number(factor))),
    }
}

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        self.binary(Level::Conditional)
    }

    pub(super) fn concatenation(&mut self) -> Parsed<Expr> {
        self.binary(Level::Concatenate)
    }

    pub(super) fn list(&mut self) -> Parsed<Vec<Expr>> {
        let mut list = vec![self.expression()?];
        while self.eat(",") {
            list.push(self.expression()?);
        }
        Ok(list)
    }

    /// A list, after its opening bracket.
    fn enclosed(&mut self, closing: &str) -> Parsed<Vec<Expr>> {
        let in_print = std::mem::take(&mut self.in_print);
        let list = self.list()?;
        self.in_print = in_print;
        self.expect(closing).map(|()| list)
    }

    /// The level of the operator that comes next, and that of its right operand.
    fn operator(&self) -> Option<(Level, Level)> {
        let Token::Symbol(symbol) = self.peek() else {
            return (*self.peek() != Token::End).then_some((Level::Concatenate, Level::Sum));
        };
        Some(match *symbol {
            ">" | "|" | "|&" if self.in_print => return None,
            "?" => (Level::Conditional, Level::Conditional),
            "||" => (Level::Or, Level::And),
            "&&" => (Level::And, Level::In),
            "in" => (Level::In, Level::In),
            "~" | "!~" => (Level::Match, Level::Compare),
            "<" | "<=" | "==" | "!=" | ">=" | ">" => (Level::Compare, Level::Pipe),
            "|" | "|&" => (Level::Pipe, Level::Pipe),
            "$" | "(" | "!" | "++" | "--" | "@" => (Level::Concatenate, Level::Sum),
            "+" | "-" => (Level::Sum, Level::Product),
            "*" | "/" | "%" => (Level::Product, Level::Unary),
            "^" | "**" => (Level::Power, Level::Unary),
            _ => return None,
        })
    }

    fn binary(&mut self, loosest: Level) -> Parsed<Expr> {
        let depth = self.depth;
        self.deepen(NESTING)?;
        let mut left = self.unary()?;
        while let Some((level, right)) = self.operator().filter(|(level, _)| *level >= loosest) {
            self.deepen(1)?;
            left = match (level, left) {
                (Level::Concatenate, Expr::Concatenate(mut parts)) => {
                    parts.push(self.binary(right)?);
                    Expr::Concatenate(parts)
                }
                (Level::Concatenate, first) => Expr::Concatenate(vec![first, self.binary(right)?]),
                (_, left) => self.infix(left, right)?,
            };
        }
        self.depth = depth;
        Ok(left)
    }

    fn infix(&mut self, left: Expr, level: Level) -> Parsed<Expr> {
        let symbol = self.symbol();
        self.at += 1;
        match symbol {
            "?" => {
                let in_print = std::mem::take(&mut self.in_print);
                let then = self.expression()?;
                self.in_print = in_print;
                self.expect(":")?;
                return Ok(Expr::Conditional(Box::new([left, then, self.expression()?])));
            }
            "in" => {
                let subscripts = if let Expr::Group(list) = left { list } else { vec![left] };
                return Ok(Expr::In(subscripts, Box::new(self.variable()?)));
            }
            "|" | "|&" => {
                self.expect("getline")?;
                let source = if symbol == "|" { Source::Pipe } else { Source::Coprocess };
                return Ok(Expr::Getline { source, name: Some(Box::new(left)), target: self.getline_target()? });
            }
            _ => {}
        }
        let (left, right) = (Box::new(left), Box::new(self.binary(level)?));
        Ok(match (symbol, arithmetic(symbol), comparison(symbol)) {
            (_, Some(operator), _) => Expr::Arithmetic(operator, left, right),
            (_, _, Some(operator)) => Expr::Compare(operator, left, right),
            ("||", ..) => Expr::Or(left, right),
            ("&&", ..) => Expr::And(left, right),
            ("~", ..) => Expr::Matches(left, right),
            _ => Expr::Not(Box::new(Expr::Matches(left, right))),
        })
    }

    pub(super) fn unary(&mut self) -> Parsed<Expr> {
        if let symbol @ ("!" | "-" | "+") = self.symbol() {
            self.at += 1;
            let operand = self.binary(Level::Unary)?;
            return Ok(if symbol == "!" { Expr::Not(Box::new(operand)) } else { signed(symbol, operand) });
        }
        let operand = self.primary()?;
        if !operand.is_place() {
            return Ok(operand);
        }
        // An assignment binds to the place on its left whatever stands before that, as in `a && b = 1`.
        let symbol = self.symbol();
        if self.eat("=") {
            Ok(Expr::Assign(Box::new(operand), Box::new(self.expression()?)))
        } else if let Some(operator) = symbol.strip_suffix('=').and_then(arithmetic) {
            self.at += 1;
            Ok(Expr::Update(operator, Box::new(operand), Box::new(self.expression()?)))
        } else if let ("++" | "--", Some(operator)) = (symbol, arithmetic(symbol)) {
            self.at += 1;
            Ok(Expr::Step(operator, Box::new(operand)))
        } else {
            Ok(operand)
        }
    }

    /// A name with any subscripts.
    pub(super) fn variable(&mut self) -> Parsed<Expr> {
        let depth = self.depth;
        let mut variable = Expr::Variable(self.name()?);
        while self.eat("[") {
            self.deepen(1)?;
            variable = Expr::Element(Box::new(variable), self.enclosed("]")?);
        }
        self.depth = depth;
        Ok(variable)
    }

    fn primary(&mut self) -> Parsed<Expr> {
        let token = self.peek().clone();
        if let Token::Name(name) | Token::Call(name) = &token
            && let Some(builtin) = Builtin::named(name)
        {
            return self.builtin(name, builtin);
        }
        if let Token::Name(_) = token {
            return self.variable();
        }
        self.deepen(NESTING)?;
        self.at += 1;
        let primary = match token {
            Token::Number(number) => Expr::Number(number),
            Token::String(text) => Expr::String(text),
            Token::Regex(source) => Expr::Regex(source),
            Token::Call(name) => Expr::Call(name, self.arguments()?),
            Token::Symbol("(") => Expr::Group(self.enclosed(")")?),
            Token::Symbol("$") if matches!(self.symbol(), "!" | "-" | "+") => Expr::Field(Box::new(self.unary()?)),
            Token::Symbol("$") => Expr::Field(Box::new(self.primary()?)),
            Token::Symbol(symbol @ ("++" | "--")) => {
                let step = Expr::Number(if symbol == "++" { 1.0 } else { -1.0 });
                Expr::Update(Arithmetic::Add, Box::new(self.primary()?), Box::new(step))
            }
            Token::Symbol("getline") => {
                let target = self.getline_target()?;
                let name = if self.eat("<") { Some(Box::new(self.binary(Level::Sum)?)) } else { None };
                Expr::Getline { source: if name.is_some() { Source::File } else { Source::Main }, name, target }
            }
            Token::Symbol("@") => match self.peek() {
                Token::Call(_) => Expr::IndirectCall(self.name()?, self.arguments()?),
                Token::Regex(source) => {
                    let regex = Expr::TypedRegex(source.clone());
                    self.at += 1;
                    regex
                }
                _ => return Err(self.error("@include, @load and @namespace are not supported")),
            },
            _ => {
                self.at -= 1;
                return Err(self.error("expected an expression"));
            }
        };
        self.depth -= NESTING;
        Ok(primary)
    }

    fn getline_target(&mut self) -> Parsed<Option<Box<Expr>>> {
        match self.peek() {
            Token::Name(_) | Token::Symbol("$") => Ok(Some(Box::new(self.primary()?))),
            _ => Ok(None),
        }
    }

    fn arguments(&mut self) -> Parsed<Vec<Expr>> {
        self.expect("(")?;
        if self.eat(")") { Ok(Vec::new()) } else { self.enclosed(")") }
    }

    fn builtin(&mut self, name: &str, builtin: Builtin) -> Parsed<Expr> {
        self.at += 1;
        let bare = builtin == Builtin::Length && self.symbol() != "(";
        let arguments = if bare { Vec::new() } else { self.arguments()? };
        if !builtin.takes(arguments.len()) {
            return Err(self.error(&format!("{name} does not take {} arguments", arguments.len())));
        }
        Ok(Expr::Builtin(builtin, arguments))
    }
}
