//! Parses rules, functions and statements.

mod expression;

use super::ast::{Ast, Expr, Function, Statement};
use super::code::{Builtin, Redirect};
use super::lexer::{self, Token};
use sys::common::Failure;

type Parsed<T> = Result<T, Failure>;

/// The parser and the compiler recurse over the tree, on a small stack. A chain such as `a + b + c` deepens the tree
/// by one for each operator, and nesting counts as `NESTING`, for the parser's many frames.
const DEEPEST: usize = 2000;
const NESTING: usize = 5;

struct Parser<'a> {
    source: &'a str,
    tokens: Vec<(Token, usize)>,
    at: usize,
    depth: usize,
    /// Here `>` and `|` redirect.
    in_print: bool,
}

pub fn parse(source: &str) -> Parsed<Ast> {
    let mut parser = Parser { source, tokens: lexer::tokens(source)?, at: 0, depth: 0, in_print: false };
    let mut ast = Ast::default();
    parser.skip_terminators();
    while *parser.peek() != Token::End {
        parser.item(&mut ast)?;
        parser.skip_terminators();
    }
    Ok(ast)
}

impl Parser<'_> {
    fn ahead(&self, count: usize) -> &Token {
        self.tokens.get(self.at + count).map_or(&Token::End, |(token, _)| token)
    }

    fn peek(&self) -> &Token {
        self.ahead(0)
    }

    /// The next token if it is a symbol, and otherwise the empty string.
    fn symbol(&self) -> &'static str {
        if let Token::Symbol(symbol) = self.peek() { symbol } else { "" }
    }

    fn eat(&mut self, symbol: &str) -> bool {
        let found = self.symbol() == symbol;
        self.at += usize::from(found);
        found
    }

    fn expect(&mut self, symbol: &str) -> Parsed<()> {
        if self.eat(symbol) { Ok(()) } else { Err(self.error(&format!("expected '{symbol}'"))) }
    }

    fn error(&self, message: &str) -> Failure {
        let offset = self.tokens.get(self.at).map_or(self.source.len(), |(_, offset)| *offset);
        lexer::syntax_error(self.source, offset, message)
    }

    fn deepen(&mut self, by: usize) -> Parsed<()> {
        self.depth += by;
        if self.depth > DEEPEST { Err(self.error("the program is nested too deeply")) } else { Ok(()) }
    }

    fn skip_lines(&mut self) {
        while self.eat("\n") {}
    }

    fn skip_terminators(&mut self) {
        while self.eat("\n") || self.eat(";") {}
    }

    fn at_statement_end(&self) -> bool {
        matches!(self.peek(), Token::End | Token::Symbol("\n" | ";" | "}"))
    }

    fn name(&mut self) -> Parsed<String> {
        match self.peek().clone() {
            Token::Name(name) | Token::Call(name) if Builtin::named(&name).is_none() => {
                self.at += 1;
                Ok(name)
            }
            _ => Err(self.error("expected a name that is not a keyword or a built-in function")),
        }
    }

    fn item(&mut self, ast: &mut Ast) -> Parsed<()> {
        let section = match self.symbol() {
            "BEGIN" => &mut ast.begin,
            "END" => &mut ast.end,
            "BEGINFILE" => &mut ast.begin_file,
            "ENDFILE" => &mut ast.end_file,
            "function" | "func" => return self.function().map(|function| ast.functions.push(function)),
            _ => return self.rule().map(|rule| ast.rules.push(rule)),
        };
        self.at += 1;
        section.push(self.block()?);
        Ok(())
    }

    fn function(&mut self) -> Parsed<Function> {
        self.at += 1;
        let name = self.name()?;
        self.expect("(")?;
        let mut parameters = Vec::new();
        while !self.eat(")") {
            if !parameters.is_empty() {
                self.expect(",")?;
            }
            parameters.push(self.name()?);
        }
        self.skip_lines();
        Ok(Function { name, parameters, body: self.block()? })
    }

    fn rule(&mut self) -> Parsed<Statement> {
        if self.symbol() == "{" {
            return self.block();
        }
        let first = self.expression()?;
        let last = if self.eat(",") { Some(self.expression()?) } else { None };
        let action = if self.at_statement_end() {
            Statement::Print { formatted: false, arguments: Vec::new(), redirect: None }
        } else {
            self.block()?
        };
        Ok(match last {
            Some(last) => Statement::Range(first, last, Box::new(action)),
            None => Statement::If(vec![(first, action)], None),
        })
    }

    fn block(&mut self) -> Parsed<Statement> {
        self.expect("{")?;
        let block = self.statements()?;
        self.expect("}")?;
        Ok(block)
    }

    fn statements(&mut self) -> Parsed<Statement> {
        let mut statements = Vec::new();
        self.skip_terminators();
        while !matches!(self.peek(), Token::End | Token::Symbol("}" | "case" | "default")) {
            statements.push(self.statement()?);
            self.skip_terminators();
        }
        Ok(Statement::Block(statements))
    }

    fn statement(&mut self) -> Parsed<Statement> {
        self.skip_lines();
        self.deepen(NESTING)?;
        let statement = match self.symbol() {
            "{" => self.block(),
            "if" => self.conditional(),
            "while" => self.while_loop(),
            "do" => self.do_loop(),
            "for" => self.for_loop(),
            "switch" => self.switch(),
            ";" => self.expect(";").map(|()| Statement::Block(Vec::new())),
            _ => self.simple().and_then(|statement| match self.at_statement_end() {
                true => Ok(statement),
                false => Err(self.error("expected the end of the statement")),
            }),
        };
        self.depth -= NESTING;
        statement
    }

    /// A keyword and then an expression in parentheses.
    fn condition(&mut self, keyword: &str) -> Parsed<Expr> {
        self.expect(keyword)?;
        self.expect("(")?;
        let condition = self.expression()?;
        self.expect(")")?;
        Ok(condition)
    }

    fn conditional(&mut self) -> Parsed<Statement> {
        let mut branches = Vec::new();
        loop {
            branches.push((self.condition("if")?, self.statement()?));
            let end = self.at;
            self.skip_terminators();
            if !self.eat("else") {
                self.at = end;
                return Ok(Statement::If(branches, None));
            }
            if self.symbol() != "if" {
                return Ok(Statement::If(branches, Some(Box::new(self.statement()?))));
            }
        }
    }

    fn while_loop(&mut self) -> Parsed<Statement> {
        let condition = Some(self.condition("while")?);
        Ok(Statement::Loop { test_first: true, condition, step: None, body: Box::new(self.statement()?) })
    }

    fn do_loop(&mut self) -> Parsed<Statement> {
        self.at += 1;
        let body = Box::new(self.statement()?);
        self.skip_terminators();
        Ok(Statement::Loop { test_first: false, condition: Some(self.condition("while")?), step: None, body })
    }

    fn for_loop(&mut self) -> Parsed<Statement> {
        self.at += 1;
        self.expect("(")?;
        if *self.ahead(1) == Token::Symbol("in") {
            let variable = self.name()?;
            self.at += 1;
            let array = self.variable()?;
            self.expect(")")?;
            return Ok(Statement::ForIn(variable, array, Box::new(self.statement()?)));
        }
        let start = if self.symbol() == ";" { Statement::Block(Vec::new()) } else { self.simple()? };
        self.expect(";")?;
        self.skip_lines();
        let condition = self.optional_expression()?;
        self.expect(";")?;
        self.skip_lines();
        let step = if self.symbol() == ")" { None } else { Some(Box::new(self.simple()?)) };
        self.expect(")")?;
        let body = Box::new(self.statement()?);
        Ok(Statement::Block(vec![start, Statement::Loop { test_first: true, condition, step, body }]))
    }

    fn switch(&mut self) -> Parsed<Statement> {
        let subject = self.condition("switch")?;
        self.skip_lines();
        self.expect("{")?;
        let mut cases = Vec::new();
        while !self.eat("}") {
            let label = if self.eat("default") { None } else { Some(self.expect("case").and_then(|()| self.unary())?) };
            self.expect(":")?;
            cases.push((label, self.statements()?));
        }
        Ok(Statement::Switch(subject, cases))
    }

    fn optional_expression(&mut self) -> Parsed<Option<Expr>> {
        if self.at_statement_end() { Ok(None) } else { self.expression().map(Some) }
    }

    fn simple(&mut self) -> Parsed<Statement> {
        let keyword = self.symbol();
        self.at += 1;
        Ok(match keyword {
            "break" => Statement::Break,
            "continue" => Statement::Continue,
            "next" => Statement::Next,
            "nextfile" => Statement::NextFile,
            "exit" => Statement::Exit(self.optional_expression()?),
            "return" => Statement::Return(self.optional_expression()?),
            "delete" if self.eat("(") => {
                Statement::Delete(self.variable().and_then(|array| self.expect(")").map(|()| array))?)
            }
            "delete" => Statement::Delete(self.variable()?),
            "print" | "printf" => self.print(keyword == "printf")?,
            _ => {
                self.at -= 1;
                Statement::Expression(self.expression()?)
            }
        })
    }

    fn redirect(&self) -> Option<Redirect> {
        match self.symbol() {
            ">" => Some(Redirect::File),
            ">>" => Some(Redirect::Append),
            "|" => Some(Redirect::Pipe),
            "|&" => Some(Redirect::Coprocess),
            _ => None,
        }
    }

    fn print(&mut self, formatted: bool) -> Parsed<Statement> {
        self.in_print = true;
        let mut arguments =
            if self.at_statement_end() || self.redirect().is_some() { Vec::new() } else { self.list()? };
        if let [Expr::Group(inner)] = &mut arguments[..] {
            arguments = std::mem::take(inner);
        }
        if formatted && arguments.is_empty() {
            return Err(self.error("printf needs a format"));
        }
        let mut redirect = None;
        if let Some(kind) = self.redirect() {
            self.at += 1;
            redirect = Some((kind, self.concatenation()?));
        }
        self.in_print = false;
        Ok(Statement::Print { formatted, arguments, redirect })
    }
}
