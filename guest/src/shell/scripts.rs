//! Catches each way in which text becomes a script, so that it is respelled first.

use super::rewrite::rewrite;
use super::{programs, quote};
use crate::vfs::{self, Errno};
use bashkit::hooks::{HookAction, ToolEvent};
use bashkit::{Builtin, BuiltinContext, ExecResult, async_trait};
use std::cell::RefCell;

/// Defines what `export -f` has put in the environment.
const IMPORT_FUNCTIONS: &str = "for __f in ${!BASH_FUNC_@}; do eval \"${!__f}\"; done; unset __f; ";

/// A respelled `< file` opens this first, to say that the file is data even if it is executable.
pub const DATA_FOLLOWS: &str = "/dev/data-follows";

/// bashkit does not say why it reads a file.
#[derive(Default, PartialEq)]
enum Next {
    /// An executable file is read to be run.
    #[default]
    Program,
    Data,
    /// `source` or `bash` has begun, and reads the script of this name.
    Script(String),
    /// One of bashkit's utilities is running, and reads only data.
    AlwaysData,
}

thread_local! {
    static NEXT: RefCell<Next> = RefCell::default();
}

pub fn before_command(mut call: ToolEvent) -> HookAction<ToolEvent> {
    NEXT.set(Next::Program);
    match call.name.as_str() {
        "eval" => call.args = vec![rewrite(&call.args.join(" "))],
        "alias" => {
            for word in &mut call.args {
                if let Some((name, text)) = word.split_once('=') {
                    *word = format!("{name}={}", rewrite(text));
                }
            }
        }
        "trap" => {
            let at = usize::from(call.args.first().is_some_and(|word| word == "--"));
            if let Some([action, _, ..]) = call.args.get_mut(at..) {
                *action = rewrite(action);
            }
        }
        "source" | "." => begin_script(call.args.first()),
        "bash" | "sh" => child_shell(&call.name, &mut call.args),
        _ => {}
    }
    HookAction::Continue(call)
}

/// `__script TEXT`: prints it respelled.
pub struct Respell;

#[async_trait]
impl Builtin for Respell {
    async fn execute(&self, context: BuiltinContext<'_>) -> bashkit::Result<ExecResult> {
        Ok(ExecResult::ok(rewrite(&context.args.concat()) + "\n"))
    }
}

fn begin_script(file: Option<&String>) {
    if let Some(name) = file.and_then(|file| file.rsplit('/').next()) {
        NEXT.set(Next::Script(format!("/{name}")));
    }
}

fn child_shell(name: &str, words: &mut Vec<String>) {
    let (mut count, mut letters) = (0, String::new());
    while let Some(word) = words.get(count).filter(|word| word.starts_with(['-', '+'])) {
        count += 1;
        match word.as_str() {
            "--help" | "--version" => return,
            "-" | "--" => break,
            long if long.starts_with("--") => {}
            short => {
                letters.push_str(short);
                count += short.matches(['o', 'O']).count();
            }
        }
    }
    if letters.contains('c') {
        if let Some(script) = words.get_mut(count) {
            *script = format!("{IMPORT_FUNCTIONS}{}", rewrite(script));
        }
    } else if count < words.len() && !letters.contains('s') {
        begin_script(words.get(count));
    } else {
        let arguments = words.split_off(count.min(words.len()));
        let options = words.iter().filter(|word| !["-", "--", "-s"].contains(&word.as_str()));
        let options: Vec<String> = options.map(|word| quote(word)).collect();
        let script = format!("{name} {} -c \"$(cat)\" {name} \"$@\"", options.join(" "));
        *words = ["-c".to_owned(), script, name.to_owned()].into_iter().chain(arguments).collect();
    }
}

/// Runs one of bashkit's own commands, to which no file is a script.
pub fn as_utility<T>(run: impl FnOnce() -> T) -> T {
    NEXT.set(Next::AlwaysData);
    let result = run();
    NEXT.set(Next::Program);
    result
}

/// A redirection from a missing file never gets to read it.
pub fn note_missing() {
    NEXT.with_borrow_mut(|next| {
        if *next == Next::Data {
            *next = Next::Program;
        }
    });
}

/// A file as bashkit should see it.
pub fn read(path: &str) -> Result<Vec<u8>, Errno> {
    if NEXT.with_borrow(|next| *next == Next::AlwaysData) {
        return vfs::read(path);
    } else if path == DATA_FOLLOWS {
        NEXT.set(Next::Data);
        return Ok(Vec::new());
    }
    let next = NEXT.take();
    let bytes = programs::at(path).map_or_else(|| vfs::read(path), |script| Ok(script.into_bytes()))?;
    let is_executable = || vfs::stat(path).is_ok_and(|stat| stat.mode & 0o111 != 0);
    Ok(match next {
        Next::Script(name) if path.ends_with(&name) => rewrite(&String::from_utf8_lossy(&bytes)).into_bytes(),
        Next::Program | Next::Script(_) if is_executable() => as_program(&String::from_utf8_lossy(&bytes)).into_bytes(),
        _ => bytes,
    })
}

/// bashkit takes a file for an unknown interpreter as a shell script, and ignores the options in `#!/bin/bash -e`.
fn as_program(text: &str) -> String {
    let Some(rest) = text.strip_prefix("#!") else { return rewrite(text) };
    let (line, body) = rest.split_once('\n').unwrap_or((rest, ""));
    let mut words = line.split_whitespace();
    let mut names = words.by_ref().map(|word| word.rsplit('/').next().unwrap_or(word));
    match names.find(|name| !["env", "-S"].contains(name)).unwrap_or("sh") {
        "bash" | "sh" => {
            let options: Vec<String> = words.map(quote).collect();
            let set = if options.is_empty() { String::new() } else { format!("set {}", options.join(" ")) };
            format!("{IMPORT_FUNCTIONS}{set}\n{}", rewrite(body))
        }
        name if programs::exists(name) => text.to_owned(),
        name => format!("{} \"$0\" \"$@\"", quote(name)),
    }
}
