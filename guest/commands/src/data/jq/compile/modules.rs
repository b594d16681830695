//! `module`, `import` and `include`.

use super::scanner::Scanner;
use super::{Compiled, Compiler, Meaning};
use crate::data::jq::builtins::Context;
use crate::data::jq::machine::{Event, Machine};
use crate::data::jq::object::Object;
use crate::data::jq::value::Value;
use crate::data::jq::{operators, read};
use sys::process::Process;
use sys::vfs;

/// Where modules are looked for.
#[derive(Clone, Copy)]
pub struct Library<'a> {
    pub process: &'a Process,
    pub folders: &'a [String],
}

impl Library<'_> {
    /// The file's path and text. `nearby` folders come first.
    fn read(self, name: &str, suffix: &str, nearby: &[String]) -> Compiled<(String, String)> {
        let last = name.rsplit('/').next().unwrap_or(name);
        for folder in nearby.iter().chain(self.folders) {
            let folder = match (folder.strip_prefix("~/"), self.process.env.get("HOME")) {
                (Some(rest), Some(home)) => vfs::join(home, rest),
                _ => self.process.path(folder),
            };
            for file in [format!("{name}{suffix}"), format!("{name}/{last}{suffix}")] {
                let path = vfs::join(&folder, &file);
                if let Ok(bytes) = vfs::read(&path) {
                    return Ok((path, read::repair(bytes)));
                }
            }
        }
        Err(format!("module not found: {name}"))
    }

    /// What `modulemeta` gives.
    pub fn describe(self, name: &str) -> Compiled<Value> {
        let (path, text) = self.read(name, ".jq", &[])?;
        let globals = Object::default();
        let mut compiler = Compiler::new(Scanner::new(&text, &path), &globals, self);
        let (metadata, dependencies) = compiler.directives(false)?;
        let imported = compiler.names.len();
        compiler.definitions()?;
        let definitions = compiler.names[imported..].iter().filter_map(|(name, meaning)| match meaning {
            Meaning::Function { arity, .. } => Some(format!("{name}/{arity}")),
            _ => None,
        });
        merged(metadata, &Value::object([("deps", dependencies.into()), ("defs", definitions.collect())]))
    }
}

fn merged(metadata: Value, more: &Value) -> Compiled<Value> {
    operators::add(metadata, more).map_err(|problem| problem.to_text().to_string())
}

impl Compiler<'_> {
    /// Brings the imports into scope. Gives the module's metadata and a description of each import.
    pub(super) fn directives(&mut self, is_main: bool) -> Compiled<(Value, Vec<Value>)> {
        let metadata = if self.scanner.eat("module") { self.metadata()? } else { Value::Null };
        let here = match self.scanner.file.rsplit_once('/') {
            Some((folder, _)) if !is_main => folder.to_owned(),
            _ => self.library.process.cwd.clone(),
        };
        let mut dependencies = Vec::new();
        while matches!(self.scanner.peek(), "import" | "include") {
            dependencies.push(self.import(&here)?);
        }
        Ok((metadata, dependencies))
    }

    fn import(&mut self, here: &str) -> Compiled<Value> {
        let is_include = self.scanner.take() == "include";
        let name = self.string()?;
        let name = self.constant(name).ok_or("Import path must be constant")?.to_text();
        let alias = if is_include {
            String::new()
        } else {
            self.scanner.expect("as").and_then(|()| self.name_or_variable())?
        };
        let mut metadata = if self.scanner.eat(";") { Value::Null } else { self.metadata()? };
        let nearby = match &metadata {
            Value::Object(fields) => fields.field("search"),
            _ => None,
        };
        let nearby: Vec<_> = match nearby {
            Some(Value::Array(folders)) => folders.iter().map(|folder| vfs::join(here, &folder.to_text())).collect(),
            Some(folder) => vec![vfs::join(here, &folder.to_text())],
            None => vec![self.library.process.cwd.clone()],
        };
        let (is_data, bare) = (alias.starts_with('$'), alias.trim_start_matches('$'));
        let (path, text) = self.library.read(&name, if is_data { ".json" } else { ".jq" }, &nearby)?;
        if is_data {
            let data = Value::from(read::all(text.as_bytes()).map_err(|problem| format!("{path}: {problem}"))?);
            self.names.push((format!("{alias}::{bare}"), Meaning::Constant(data.clone())));
            self.names.push((alias.clone(), Meaning::Constant(data)));
        } else {
            let (imported, mut names) = self.elsewhere(Scanner::new(&text, &path), |this| {
                this.directives(false)?;
                let imported = this.names.len();
                this.definitions().map(|()| imported)
            })?;
            let prefix = if is_include { String::new() } else { format!("{alias}::") };
            self.names.extend(names.drain(imported..).map(|(name, meaning)| (format!("{prefix}{name}"), meaning)));
        }
        if !is_include {
            metadata = merged(metadata, &Value::object([("as", bare.into())]))?;
        }
        merged(metadata, &Value::object([("is_data", is_data.into()), ("relpath", name.into())]))
    }

    fn definitions(&mut self) -> Compiled<()> {
        while self.scanner.peek() == "def" {
            self.definition()?;
        }
        self.end()
    }

    /// An object, and the semicolon after it.
    fn metadata(&mut self) -> Compiled<Value> {
        self.program.main = self.enclosed(";")?;
        let mut machine = Machine::new(&self.program, Context::new(self.library));
        machine.start(Value::Null);
        match machine.resume() {
            Event::Output(metadata @ Value::Object(_)) => Ok(metadata),
            _ => Err("Module metadata must be a constant object".into()),
        }
    }
}
