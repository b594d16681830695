//! Compiles one line of statements, or one function.

use super::code::{Function, Instruction, Local, Name, Names, Operator, Place};
use super::numbers;
use super::tokens::Token;
use std::cmp::Ordering;

/// The parser recurses once for each level of nesting.
const MAX_NESTING: usize = 1000;

/// In bc, assignment binds tighter than comparison, and `!` looser.
const NOT: u8 = 3;
const ASSIGNMENT: u8 = 5;
const POWER: u8 = 8;

pub enum Item {
    Line(Vec<Instruction>),
    Function(Name, Function),
}

pub enum Stop {
    Incomplete,
    /// `quit` acts when it is read, even where it would never be run.
    Quit,
    Mistake(String),
}

type Parsed<T = ()> = Result<T, Stop>;

#[derive(Default)]
struct Loop {
    next_turn: usize,
    breaks: Vec<usize>,
}

struct Parser<'a> {
    tokens: &'a [Token],
    at: usize,
    names: &'a mut Names,
    code: Vec<Instruction>,
    loops: Vec<Loop>,
    in_function: bool,
    nesting: usize,
}

/// Also gives the number of tokens used, which after a mistake includes the rest of its line or its braces.
pub fn parse(tokens: &[Token], names: &mut Names) -> (Parsed<Item>, usize) {
    let mut parser =
        Parser { tokens, at: 0, names, code: Vec::new(), loops: Vec::new(), in_function: false, nesting: 0 };
    let item = if parser.eat("define") { parser.function() } else { parser.line() };
    let used = if item.is_ok() { parser.at } else { tokens.len() };
    (item, used)
}

fn binary(symbol: &str) -> Option<(u8, Operator)> {
    Some(match symbol {
        "==" => (4, Operator::Compare(Ordering::is_eq)),
        "!=" => (4, Operator::Compare(Ordering::is_ne)),
        "<" => (4, Operator::Compare(Ordering::is_lt)),
        "<=" => (4, Operator::Compare(Ordering::is_le)),
        ">" => (4, Operator::Compare(Ordering::is_gt)),
        ">=" => (4, Operator::Compare(Ordering::is_ge)),
        "+" => (6, Operator::Add),
        "-" => (6, Operator::Subtract),
        "*" => (7, Operator::Multiply),
        "/" => (7, Operator::Divide),
        "%" => (7, Operator::Remainder),
        "^" => (POWER, Operator::Power),
        _ => return None,
    })
}

impl Parser<'_> {
    fn symbol_at(&self, at: usize) -> &'static str {
        if let Some(Token::Symbol(symbol)) = self.tokens.get(at) { symbol } else { "" }
    }

    fn peek(&self) -> &'static str {
        self.symbol_at(self.at)
    }

    fn eat(&mut self, symbol: &str) -> bool {
        let found = self.peek() == symbol;
        self.at += usize::from(found);
        found
    }

    fn expect(&mut self, symbol: &str) -> Parsed {
        if self.eat(symbol) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn unexpected(&self) -> Stop {
        match self.tokens.get(self.at) {
            None => Stop::Incomplete,
            Some(Token::Illegal(byte)) => Stop::Mistake(format!("illegal character: {}", byte.escape_ascii())),
            Some(_) => Stop::Mistake("syntax error".into()),
        }
    }

    fn name(&mut self) -> Parsed<Name> {
        let Some(Token::Name(name)) = self.tokens.get(self.at) else { return Err(self.unexpected()) };
        self.at += 1;
        Ok(self.names.number(name))
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.nesting == MAX_NESTING {
            return Err(Stop::Mistake(format!("nested more than {MAX_NESTING} deep")));
        }
        self.nesting += 1;
        let parsed = parse(self);
        self.nesting -= 1;
        parsed
    }

    /// Gives the instruction's address.
    fn emit(&mut self, instruction: Instruction) -> usize {
        self.code.push(instruction);
        self.code.len() - 1
    }

    /// Makes an earlier jump lead here.
    fn land(&mut self, jump: usize) {
        let here = self.code.len();
        if let Instruction::Jump(target) | Instruction::JumpIfZero(target) = &mut self.code[jump] {
            *target = here;
        }
    }

    fn line(&mut self) -> Parsed<Item> {
        self.statements("\n")?;
        Ok(Item::Line(std::mem::take(&mut self.code)))
    }

    fn function(&mut self) -> Parsed<Item> {
        self.in_function = true;
        let (is_void, name) = (self.eat("void"), self.name()?);
        self.expect("(")?;
        let parameters = if self.peek() == ")" { Vec::new() } else { self.locals()? };
        self.expect(")")?;
        self.eat("\n");
        self.expect("{")?;
        while self.eat("\n") {}
        let autos = if self.eat("auto") { self.locals()? } else { Vec::new() };
        self.statements("}")?;
        self.code.extend([Instruction::Push(0), Instruction::Return]);
        let code = std::mem::take(&mut self.code);
        Ok(Item::Function(name, Function { name: self.names.text(name).to_owned(), is_void, parameters, autos, code }))
    }

    fn locals(&mut self) -> Parsed<Vec<Local>> {
        let mut locals = Vec::new();
        while locals.is_empty() || self.eat(",") {
            let (shared, name) = (self.eat("*"), self.name()?);
            if shared || self.peek() == "[" {
                self.expect("[")?;
                self.expect("]")?;
                locals.push(if shared { Local::SharedArray(name) } else { Local::Array(name) });
            } else {
                locals.push(Local::Number(name));
            }
        }
        Ok(locals)
    }

    fn statements(&mut self, end: &str) -> Parsed {
        while !self.eat(end) {
            if !self.eat(";") && !self.eat("\n") {
                self.nested(Self::statement)?;
                if ![end, ";", "\n"].contains(&self.peek()) {
                    return Err(self.unexpected());
                }
            }
        }
        Ok(())
    }

    fn body(&mut self) -> Parsed {
        self.eat("\n");
        self.nested(Self::statement)
    }

    fn statement(&mut self) -> Parsed {
        let keyword = self.peek();
        self.at += 1;
        match keyword {
            "{" => self.statements("}")?,
            "quit" => return Err(Stop::Quit),
            "halt" => self.code.push(Instruction::Halt),
            "if" => self.conditional()?,
            "while" => {
                let start = self.code.len();
                self.parenthesized()?;
                let exit = self.emit(Instruction::JumpIfZero(0));
                self.repeat(start, exit)?;
            }
            "for" => self.counted_loop()?,
            "break" | "continue" => {
                let outside = || Stop::Mistake(format!("{keyword} outside a loop"));
                let innermost = self.loops.last_mut().ok_or_else(outside)?;
                innermost.breaks.extend((keyword == "break").then_some(self.code.len()));
                self.code.push(Instruction::Jump(innermost.next_turn));
            }
            "return" => self.leave()?,
            "print" => self.print()?,
            _ => {
                self.at -= 1;
                if let Some(Token::String(text)) = self.tokens.get(self.at) {
                    self.at += 1;
                    self.code.push(Instruction::Text(text.clone()));
                } else {
                    let is_assignment = self.expression(0)?;
                    self.code.push(if is_assignment { Instruction::Discard } else { Instruction::Show });
                }
            }
        }
        Ok(())
    }

    fn conditional(&mut self) -> Parsed {
        self.parenthesized()?;
        let mut skip = self.emit(Instruction::JumpIfZero(0));
        self.body()?;
        if self.eat("else") {
            let past = self.emit(Instruction::Jump(0));
            self.land(std::mem::replace(&mut skip, past));
            self.body()?;
        }
        self.land(skip);
        Ok(())
    }

    fn counted_loop(&mut self) -> Parsed {
        self.expect("(")?;
        self.clause(";")?;
        self.emit(Instruction::Discard);
        let test = self.code.len();
        self.clause(";")?;
        let (exit, enter) = (self.emit(Instruction::JumpIfZero(0)), self.emit(Instruction::Jump(0)));
        self.clause(")")?;
        self.code.extend([Instruction::Discard, Instruction::Jump(test)]);
        self.land(enter);
        self.repeat(enter + 1, exit)
    }

    /// A missing clause of `for` counts as 1.
    fn clause(&mut self, end: &str) -> Parsed {
        if self.peek() == end {
            self.emit(Instruction::Push(1));
        } else {
            self.expression(0)?;
        }
        self.expect(end)
    }

    fn repeat(&mut self, next_turn: usize, exit: usize) -> Parsed {
        self.loops.push(Loop { next_turn, breaks: vec![exit] });
        self.body()?;
        self.emit(Instruction::Jump(next_turn));
        self.loops.pop().unwrap_or_default().breaks.into_iter().for_each(|jump| self.land(jump));
        Ok(())
    }

    fn leave(&mut self) -> Parsed {
        if !self.in_function {
            return Err(Stop::Mistake("return outside a function".into()));
        }
        if (self.peek(), self.symbol_at(self.at + 1)) == ("(", ")") {
            self.at += 2;
        }
        if matches!(self.peek(), ";" | "\n" | "}" | "else") {
            self.emit(Instruction::Push(0));
        } else {
            self.expression(0)?;
        }
        self.emit(Instruction::Return);
        Ok(())
    }

    fn print(&mut self) -> Parsed {
        loop {
            if let Some(Token::String(text)) = self.tokens.get(self.at) {
                self.at += 1;
                self.emit(Instruction::Text(unescape(text)));
            } else {
                self.expression(0)?;
                self.emit(Instruction::Print);
            }
            if !self.eat(",") {
                return Ok(());
            }
        }
    }

    fn parenthesized(&mut self) -> Parsed {
        self.expect("(")?;
        self.expression(0)?;
        self.expect(")")
    }

    /// Takes operators that bind at least as tightly as `lowest`. True for an assignment, which prints nothing.
    fn expression(&mut self, lowest: u8) -> Parsed<bool> {
        let mut is_assignment = self.nested(Self::operand)?;
        loop {
            match (self.peek(), binary(self.peek())) {
                ("||", _) if lowest <= 1 => self.either()?,
                ("&&", _) if lowest <= 2 => self.both()?,
                (_, Some((level, operator))) if level >= lowest => {
                    self.at += 1;
                    self.nested(|this| this.expression(if level == POWER { level } else { level + 1 }))?;
                    self.emit(Instruction::Binary(operator));
                }
                _ => return Ok(is_assignment),
            }
            is_assignment = false;
        }
    }

    fn either(&mut self) -> Parsed {
        self.at += 1;
        self.code.extend([Instruction::Not, Instruction::Duplicate]);
        let decided = self.emit(Instruction::JumpIfZero(0));
        self.emit(Instruction::Discard);
        self.expression(2)?;
        self.emit(Instruction::Not);
        self.land(decided);
        self.emit(Instruction::Not);
        Ok(())
    }

    fn both(&mut self) -> Parsed {
        self.at += 1;
        self.emit(Instruction::Duplicate);
        let decided = self.emit(Instruction::JumpIfZero(0));
        self.emit(Instruction::Discard);
        self.expression(NOT)?;
        self.land(decided);
        self.code.extend([Instruction::Not, Instruction::Not]);
        Ok(())
    }

    fn operand(&mut self) -> Parsed<bool> {
        let (symbol, is_call) = (self.peek(), self.symbol_at(self.at + 1) == "(");
        match (self.tokens.get(self.at), symbol) {
            (Some(Token::Number(digits)), _) => {
                self.at += 1;
                self.emit(Instruction::Constant(digits.clone(), numbers::parse(digits, 10)));
            }
            (Some(Token::Name(_)), _) if is_call => self.call()?,
            (_, "(") => self.parenthesized()?,
            (_, "-" | "!") => {
                self.at += 1;
                self.expression(if symbol == "-" { POWER + 1 } else { NOT + 1 })?;
                self.emit(if symbol == "-" { Instruction::Negate } else { Instruction::Not });
            }
            (_, "+") => {
                self.at += 1;
                self.expression(POWER + 1)?;
            }
            (_, "++" | "--") => {
                self.at += 1;
                let place = self.place()?;
                self.step(place, symbol);
            }
            (_, "length" | "sqrt" | "scale") if is_call => {
                self.at += 1;
                self.parenthesized()?;
                self.emit(match symbol {
                    "length" => Instruction::Length,
                    "sqrt" => Instruction::SquareRoot,
                    _ => Instruction::ScaleOf,
                });
            }
            (_, "read") => {
                ["read", "(", ")"].into_iter().try_for_each(|symbol| self.expect(symbol))?;
                self.emit(Instruction::Read);
            }
            _ => return self.place().and_then(|place| self.after_place(place)),
        }
        Ok(false)
    }

    fn place(&mut self) -> Parsed<Place> {
        let special =
            [("scale", Place::Scale), ("ibase", Place::InputBase), ("obase", Place::OutputBase), ("last", Place::Last)];
        if let Some((_, place)) = special.into_iter().find(|(keyword, _)| self.eat(keyword)) {
            return Ok(place);
        }
        let name = self.name()?;
        if !self.eat("[") {
            return Ok(Place::Variable(name));
        }
        self.expression(0)?;
        self.expect("]").map(|()| Place::Element(name))
    }

    fn after_place(&mut self, place: Place) -> Parsed<bool> {
        let symbol = self.peek();
        match symbol {
            "=" | "+=" | "-=" | "*=" | "/=" | "%=" | "^=" => {
                self.at += 1;
                let operator = binary(&symbol[..1]).map(|(_, operator)| operator);
                if operator.is_some() {
                    self.load_to_change(place);
                }
                self.expression(ASSIGNMENT)?;
                self.code.extend(operator.map(Instruction::Binary));
                self.emit(Instruction::Store(place));
                return Ok(true);
            }
            "++" | "--" => {
                self.at += 1;
                let added = self.step(place, symbol);
                self.code.extend([Instruction::Push(-added), Instruction::Binary(Operator::Add)]);
            }
            _ => self.code.push(Instruction::Load(place)),
        }
        Ok(false)
    }

    fn load_to_change(&mut self, place: Place) {
        self.code.extend(matches!(place, Place::Element(_)).then_some(Instruction::Duplicate));
        self.emit(Instruction::Load(place));
    }

    /// `++` or `--`. Gives what it adds.
    fn step(&mut self, place: Place, symbol: &str) -> i8 {
        let added = if symbol == "++" { 1 } else { -1 };
        self.load_to_change(place);
        self.code.extend([Instruction::Push(added), Instruction::Binary(Operator::Add), Instruction::Store(place)]);
        added
    }

    fn call(&mut self) -> Parsed {
        let (name, mut arguments) = (self.name()?, Vec::new());
        self.expect("(")?;
        while !self.eat(")") {
            if !arguments.is_empty() {
                self.expect(",")?;
            }
            if (self.symbol_at(self.at + 1), self.symbol_at(self.at + 2)) == ("[", "]") {
                arguments.push(Some(self.name()?));
                self.at += 2;
            } else {
                self.expression(0)?;
                arguments.push(None);
            }
        }
        self.emit(Instruction::Call(name, arguments));
        Ok(())
    }
}

/// The escapes of `print`. An unknown one prints nothing.
fn unescape(text: &[u8]) -> Vec<u8> {
    let (mut bytes, mut plain) = (text.iter(), Vec::new());
    while let Some(&byte) = bytes.next() {
        let known =
            |letter| b"abfnqrt\\".iter().position(|known| known == letter).map(|at| b"\x07\x08\x0c\n\"\r\t\\"[at]);
        plain.extend(if byte == b'\\' { bytes.next().and_then(known) } else { Some(byte) });
    }
    plain
}
