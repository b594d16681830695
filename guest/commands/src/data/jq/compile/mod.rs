//! Turns a filter's text into a program, in one pass. This file resolves names; its siblings hold the grammar.

mod bindings;
mod expressions;
mod modules;
mod scanner;
mod terms;

pub use modules::Library;

use super::builtins;
use super::object::Object;
use super::program::{Depth, Id, Node, Operation, Program};
use super::value::Value;
use scanner::Scanner;
use std::mem::{replace, take};

/// The parser recurses once for each level of nesting.
const MAX_NESTING: usize = 500;

type Compiled<T = Id> = Result<T, String>;

enum Meaning {
    /// A variable, a label or a parameter: one binding at run time.
    Binding,
    /// A definition, which takes no room at run time.
    Function {
        index: usize,
        arity: usize,
    },
    Constant(Value),
}

struct Compiler<'a> {
    program: Program,
    scanner: Scanner,
    /// Innermost last. Variables start with `$`, labels with `*`.
    names: Vec<(String, Meaning)>,
    /// The definitions of `builtins.jq` that have been needed so far, as name, arity and index.
    builtins: Vec<(String, usize, usize)>,
    globals: &'a Object,
    library: Library<'a>,
    nesting: usize,
}

pub fn compile(source: &str, globals: &Object, library: Library) -> Compiled<Program> {
    let mut compiler = Compiler::new(Scanner::new(source, "<top-level>"), globals, library);
    compiler.directives(true)?;
    compiler.program.main = compiler.pipe()?;
    compiler.end().map(|()| compiler.program)
}

impl<'a> Compiler<'a> {
    fn new(scanner: Scanner, globals: &'a Object, library: Library<'a>) -> Self {
        let program = Program { nodes: vec![Node::Identity, Node::Empty], functions: Vec::new(), main: 0 };
        Self { program, scanner, names: Vec::new(), builtins: Vec::new(), globals, library, nesting: 0 }
    }

    fn end(&mut self) -> Compiled<()> {
        if self.scanner.peek().is_empty() { Ok(()) } else { Err(self.scanner.unexpected("")) }
    }

    fn add(&mut self, node: Node) -> Id {
        self.program.nodes.push(node);
        self.program.nodes.len() - 1
    }

    fn literal(&mut self, value: impl Into<Value>) -> Id {
        self.add(Node::Literal(value.into()))
    }

    fn apply(&mut self, operation: Operation, operands: &[Id]) -> Id {
        self.add(Node::Apply(operation, operands.into()))
    }

    fn index(&mut self, target: Id, key: Id) -> Id {
        self.add(Node::Index { target, key, optional: false })
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Compiled<T>) -> Compiled<T> {
        if self.nesting == MAX_NESTING {
            return Err(format!("the filter is nested more than {MAX_NESTING} deep"));
        }
        self.nesting += 1;
        let parsed = parse(self);
        self.nesting -= 1;
        parsed
    }

    /// Parses another text, which sees none of the present names. Also gives the names that it defined.
    fn elsewhere<T>(
        &mut self,
        scanner: Scanner,
        parse: fn(&mut Self) -> Compiled<T>,
    ) -> Compiled<(T, Vec<(String, Meaning)>)> {
        let (scanner, names) = (replace(&mut self.scanner, scanner), take(&mut self.names));
        let parsed = self.nested(parse)?;
        self.scanner = scanner;
        Ok((parsed, replace(&mut self.names, names)))
    }

    /// Gives the new name's place in `names`.
    fn bind(&mut self, name: &str) -> usize {
        self.names.push((name.to_owned(), Meaning::Binding));
        self.names.len() - 1
    }

    fn depth(&self, place: usize) -> Depth {
        self.names[place + 1..].iter().filter(|(_, meaning)| matches!(meaning, Meaning::Binding)).count()
    }

    fn find(&self, wanted: &str, wanted_arity: usize) -> Option<usize> {
        self.names.iter().rposition(|(name, meaning)| match meaning {
            Meaning::Function { arity, .. } => name == wanted && *arity == wanted_arity,
            _ => name == wanted && wanted_arity == 0,
        })
    }

    fn load(&mut self, place: usize) -> Id {
        self.add(match &self.names[place].1 {
            Meaning::Constant(value) => Node::Literal(value.clone()),
            _ => Node::Variable(self.depth(place)),
        })
    }

    /// `name` has just been read.
    fn variable(&mut self, name: &str) -> Compiled {
        if name == "$__loc__" {
            let (file, line) = (self.scanner.file.as_str().into(), self.scanner.line().into());
            Ok(self.literal(Value::object([("file", file), ("line", line)])))
        } else if let Some(place) = self.find(name, 0) {
            Ok(self.load(place))
        } else if let Some(value) = self.globals.field(&name[1..]) {
            Ok(self.literal(value.clone()))
        } else if name == "$ENV" {
            Ok(self.literal(builtins::environment(self.library.process)))
        } else {
            Err(self.scanner.error(self.scanner.at - name.len(), &format!("{name} is not defined")))
        }
    }

    /// None if nothing of that name and arity is defined.
    fn call(&mut self, name: &str, arguments: &[Id]) -> Compiled<Option<Id>> {
        let node = if let Some(place) = self.find(name, arguments.len()) {
            match self.names[place].1 {
                Meaning::Function { index, .. } => {
                    // A module's definitions see no bindings, so whatever lies under them here does no harm.
                    Node::Call { function: index, outer: Some(self.depth(place)), arguments: arguments.into() }
                }
                _ => Node::Parameter(self.depth(place)),
            }
        } else if let Some(node) = builtins::primitive(name, arguments) {
            node
        } else if let Some(function) = self.builtin(name, arguments.len())? {
            Node::Call { function, outer: None, arguments: arguments.into() }
        } else {
            return Ok(None);
        };
        Ok(Some(self.add(node)))
    }

    /// Compiles a definition from `builtins.jq` at its first use, so that a short filter starts at once.
    fn builtin(&mut self, name: &str, arity: usize) -> Compiled<Option<usize>> {
        if let Some(known) = self.builtins.iter().find(|known| known.0 == name && known.1 == arity) {
            return Ok(Some(known.2));
        }
        let Some(definition) = builtins::definitions().find(|found| (found.name, found.arity) == (name, arity)) else {
            return Ok(None);
        };
        let index = self.program.functions.len();
        self.builtins.push((name.to_owned(), arity, index));
        self.elsewhere(Scanner::new(definition.text, "<builtin>"), Self::definition)?;
        Ok(Some(index))
    }
}
