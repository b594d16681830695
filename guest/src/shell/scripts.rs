//! Catches each way in which text becomes a script, so that it is respelled first.

use super::rewrite::rewrite;
use super::{programs, quote};
use crate::vfs;
use bashkit::hooks::{HookAction, ToolEvent};
use std::cell::RefCell;

/// Defines what `export -f` has put in the environment.
const IMPORT_FUNCTIONS: &str = "for __f in ${!BASH_FUNC_@}; do eval \"${!__f}\"; done; unset __f; ";

/// bashkit does not say why it reads a file, but what it did just before tells.
#[derive(Default, PartialEq)]
enum Before {
    #[default]
    Nothing,
    /// It walked a path, as it does for `<`.
    Walked(String),
    /// It only saw that this file is executable, as it does to run it.
    SawProgram(String),
    /// It began `source` or `bash`, which reads the script of this name next.
    BeganScript(String),
    /// It is running one of its own commands, which read only data.
    Utility,
}

thread_local! {
    static BEFORE: RefCell<Before> = RefCell::default();
}

pub fn before_command(mut call: ToolEvent) -> HookAction<ToolEvent> {
    BEFORE.set(Before::Nothing);
    match call.name.as_str() {
        "eval" => call.args = vec![rewrite(&call.args.join(" "))],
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

fn begin_script(file: Option<&String>) {
    if let Some(name) = file.and_then(|file| file.rsplit('/').next()) {
        BEFORE.set(Before::BeganScript(format!("/{name}")));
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
    BEFORE.set(Before::Utility);
    let result = run();
    BEFORE.set(Before::Nothing);
    result
}

fn note(next: impl FnOnce(&Before) -> Before) {
    BEFORE.with_borrow_mut(|before| {
        if !matches!(before, Before::BeganScript(_) | Before::Utility) {
            *before = next(before);
        }
    });
}

pub fn note_lstat(path: &str) {
    note(|_| Before::Walked(path.to_owned()));
}

pub fn note_stat(path: &str, is_program: bool) {
    note(|before| match before {
        _ if !is_program => Before::Nothing,
        Before::Walked(walked) if vfs::real_path(path).as_ref() == Ok(walked) => Before::Nothing,
        _ => Before::SawProgram(path.to_owned()),
    });
}

/// What bashkit should get for a file that it reads.
pub fn as_read(path: &str, bytes: Vec<u8>) -> Vec<u8> {
    if BEFORE.with_borrow(|before| *before == Before::Utility) {
        return bytes;
    }
    match (BEFORE.take(), str::from_utf8(&bytes)) {
        (Before::BeganScript(name), _) if path.ends_with(&name) => {
            rewrite(&String::from_utf8_lossy(&bytes)).into_bytes()
        }
        (Before::SawProgram(program), Ok(text)) if program == path => as_program(text).into_bytes(),
        _ => bytes,
    }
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
