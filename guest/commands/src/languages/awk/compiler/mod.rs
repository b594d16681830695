//! Compiles a program's sections and statements.

mod expression;

use super::ast::{self, Ast, Expr, Statement};
use super::code::{Comparison, Function, Keep, Op, Place, Program, Wait, global};
use sys::common::Failure;

type Compiled<T = ()> = Result<T, Failure>;

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Begin,
    BeginFile,
    Rules,
    /// `END` or `ENDFILE`.
    End,
    Function(usize),
}

/// The jumps out of a loop or a `switch`, whose destinations are not known yet.
#[derive(Default)]
struct Exits {
    breaks: Vec<usize>,
    /// None for a `switch`.
    continues: Option<Vec<usize>>,
}

struct Compiler<'a> {
    ast: &'a Ast,
    program: Program,
    section: Section,
    exits: Vec<Exits>,
    bytes: bool,
}

fn error(message: impl std::fmt::Display) -> Failure {
    Failure::Status(1, format!("error: {message}"))
}

pub fn compile(ast: &Ast, bytes: bool) -> Compiled<Program> {
    let mut functions: Vec<Function> = Vec::new();
    for ast::Function { name, parameters, .. } in &ast.functions {
        if functions.iter().any(|function| function.name == *name) {
            return Err(error(format!("function '{name}' is defined twice")));
        }
        functions.push(Function { name: name.clone(), start: 0, parameters: parameters.len() });
    }
    let globals = global::NAMES.split(' ').map(str::to_owned).collect();
    let program = Program { functions, globals, ..Program::default() };
    let mut compiler = Compiler { ast, program, section: Section::Begin, exits: Vec::new(), bytes };
    compiler.sections().map(|()| compiler.program)
}

impl Compiler<'_> {
    fn sections(&mut self) -> Compiled {
        let ast = self.ast;
        self.section(Section::Begin, &ast.begin)?;
        self.program.next_record = self.here();
        if [&ast.rules, &ast.end, &ast.begin_file, &ast.end_file].iter().any(|section| !section.is_empty()) {
            self.emit(Op::NextRecord);
            self.section(Section::Rules, &ast.rules)?;
            self.emit(Op::Jump(self.program.next_record as u32));
        }
        self.program.end = self.section(Section::End, &ast.end)?;
        self.program.halt = self.emit(Op::Wait(Wait::Halt));
        self.program.begin_file = self.routine(Section::BeginFile, &ast.begin_file)?;
        self.program.end_file = self.routine(Section::End, &ast.end_file)?;
        for (index, function) in ast.functions.iter().enumerate() {
            self.program.functions[index].start = self.here();
            self.routine(Section::Function(index), std::slice::from_ref(&function.body))?;
        }
        Ok(())
    }

    /// Gives its start.
    fn section(&mut self, section: Section, statements: &[Statement]) -> Compiled<usize> {
        self.section = section;
        let start = self.here();
        statements.iter().try_for_each(|statement| self.statement(statement))?;
        Ok(start)
    }

    fn routine(&mut self, section: Section, statements: &[Statement]) -> Compiled<Option<usize>> {
        let start = self.section(section, statements)?;
        self.program.ops.extend([Op::Unset, Op::Return]);
        Ok((!statements.is_empty()).then_some(start))
    }

    fn here(&self) -> usize {
        self.program.ops.len()
    }

    /// Gives its address.
    fn emit(&mut self, op: Op) -> usize {
        self.program.ops.push(op);
        self.here() - 1
    }

    fn aim(&mut self, jumps: &[usize], destination: usize) {
        for jump in jumps {
            if let Op::Jump(to) | Op::JumpIf(_, to) | Op::JumpIfCompare(.., to) | Op::NextKey(to) =
                &mut self.program.ops[*jump]
            {
                *to = destination as u32;
            }
        }
    }

    /// Aims `jumps` at the next instruction.
    fn land(&mut self, jumps: &[usize]) {
        self.aim(jumps, self.here());
    }

    /// A global that the program cannot name.
    fn hidden_variable(&mut self) -> Place {
        Place::Global(self.program.globals.insert_full(format!("#{}", self.program.globals.len())).0 as u32)
    }

    fn statement(&mut self, statement: &Statement) -> Compiled {
        let in_function = matches!(self.section, Section::Function(_));
        let in_rule = in_function || self.section == Section::Rules;
        let op = match statement {
            Statement::Block(statements) => return statements.iter().try_for_each(|inner| self.statement(inner)),
            Statement::Expression(expression) => return self.effect(expression),
            Statement::If(branches, otherwise) => return self.conditional(branches, otherwise.as_deref()),
            Statement::Range(first, last, action) => return self.range(first, last, action),
            Statement::Loop { test_first, condition, step, body } => {
                return self.repeat(*test_first, condition.as_ref(), step.as_deref(), body);
            }
            Statement::ForIn(variable, array, body) => return self.for_in(variable, array, body),
            Statement::Switch(subject, cases) => return self.switch(subject, cases),
            Statement::Print { formatted, arguments, redirect } => {
                if arguments.is_empty() {
                    self.emit(Op::Field(0));
                }
                let (formatted, arguments) = (*formatted, self.values(arguments)?.max(1));
                match redirect {
                    Some((redirect, destination)) => {
                        self.value(destination)?;
                        Op::Wait(Wait::Print { formatted, arguments, redirect: *redirect })
                    }
                    None => Op::Print { formatted, arguments },
                }
            }
            Statement::Delete(element @ Expr::Element(..)) => self.place(element).map(|_| Op::Delete)?,
            Statement::Delete(array) => self.array(array).map(|()| Op::Clear)?,
            Statement::Break | Statement::Continue => {
                let jump = self.here();
                let jumps = match statement {
                    Statement::Break => self.exits.last_mut().map(|exits| &mut exits.breaks),
                    _ => self.exits.iter_mut().rev().find_map(|exits| exits.continues.as_mut()),
                };
                jumps.ok_or_else(|| error("break or continue outside a loop"))?.push(jump);
                Op::Jump(0)
            }
            Statement::Next if in_rule => Op::Next,
            Statement::NextFile if in_rule || self.section == Section::BeginFile => Op::NextFile,
            Statement::Next | Statement::NextFile => return Err(error("next or nextfile in a BEGIN or END action")),
            Statement::Exit(status) => Op::Exit { with_status: self.values(status.as_slice())? > 0 },
            Statement::Return(_) if !in_function => return Err(error("return outside a function")),
            Statement::Return(result) => {
                if self.values(result.as_slice())? == 0 {
                    self.emit(Op::Unset);
                }
                Op::Return
            }
        };
        self.emit(op);
        Ok(())
    }

    fn conditional(&mut self, branches: &[(Expr, Statement)], otherwise: Option<&Statement>) -> Compiled {
        let mut done = Vec::new();
        for (index, (condition, body)) in branches.iter().enumerate() {
            let skip = self.jump_if(condition, false)?;
            self.statement(body)?;
            if index + 1 < branches.len() || otherwise.is_some() {
                done.push(self.emit(Op::Jump(0)));
            }
            self.land(&skip);
        }
        otherwise.map_or(Ok(()), |body| self.statement(body))?;
        self.land(&done);
        Ok(())
    }

    fn range(&mut self, first: &Expr, last: &Expr, action: &Statement) -> Compiled {
        let inside = self.hidden_variable();
        self.emit(Op::Load(inside));
        let started = self.emit(Op::JumpIf(true, 0));
        let skip = self.jump_if(first, false)?;
        self.land(&[started]);
        self.value(last)?;
        self.program.ops.extend([Op::Not, Op::Store(inside, Keep::Nothing)]);
        self.statement(action)?;
        self.land(&skip);
        Ok(())
    }

    /// Lands the body's `continue`s after it, and gives its `break`s.
    fn loop_body(&mut self, body: &Statement) -> Compiled<Vec<usize>> {
        self.exits.push(Exits { breaks: Vec::new(), continues: Some(Vec::new()) });
        self.statement(body)?;
        let exits = self.exits.pop().unwrap_or_default();
        self.land(&exits.continues.unwrap_or_default());
        Ok(exits.breaks)
    }

    fn repeat(
        &mut self,
        test_first: bool,
        test: Option<&Expr>,
        step: Option<&Statement>,
        body: &Statement,
    ) -> Compiled {
        let enter = test_first.then(|| self.emit(Op::Jump(0)));
        let start = self.here();
        let breaks = self.loop_body(body)?;
        step.map_or(Ok(()), |step| self.statement(step))?;
        self.land(enter.as_slice());
        let again = self.jump_if(test.unwrap_or(&Expr::Number(1.0)), true)?;
        self.aim(&again, start);
        self.land(&breaks);
        Ok(())
    }

    fn for_in(&mut self, variable: &str, array: &Expr, body: &Statement) -> Compiled {
        self.array(array)?;
        self.emit(Op::StartLoop);
        let next = self.emit(Op::NextKey(0));
        let variable = self.variable(variable)?;
        self.emit(Op::Store(variable, Keep::Nothing));
        let breaks = self.loop_body(body)?;
        self.emit(Op::Jump(next as u32));
        self.land(&breaks);
        self.land(&[next]);
        self.emit(Op::EndLoop);
        Ok(())
    }

    fn switch(&mut self, subject: &Expr, cases: &[(Option<Expr>, Statement)]) -> Compiled {
        let kept = self.hidden_variable();
        self.value(subject)?;
        self.emit(Op::Store(kept, Keep::Nothing));
        let mut entries = Vec::new();
        for label in cases.iter().filter_map(|(label, _)| label.as_ref()) {
            self.emit(Op::Load(kept));
            self.regex(label)?;
            entries.push(match label {
                Expr::Number(_) | Expr::String(_) => self.emit(Op::JumpIfCompare(Comparison::Equal, true, 0)),
                Expr::Regex(_) | Expr::TypedRegex(_) => {
                    self.emit(Op::Matches);
                    self.emit(Op::JumpIf(true, 0))
                }
                _ => return Err(error("a case label must be a constant")),
            });
        }
        let mut unmatched = Some(self.emit(Op::Jump(0)));
        let mut entries = entries.into_iter();
        self.exits.push(Exits::default());
        for (label, body) in cases {
            self.land(if label.is_some() { entries.next() } else { unmatched.take() }.as_slice());
            self.statement(body)?;
        }
        let exits = self.exits.pop().unwrap_or_default();
        self.land(&exits.breaks);
        self.land(unmatched.as_slice());
        Ok(())
    }
}
