//! `tool NAME --key value`: one call through the host's gate.

use super::arguments;
use crate::commands::common::{Failure, Input, Outcome, Output};
use crate::process::Process;
use crate::session::Fault;
use crate::{calls, catalog};
use std::cell::RefCell;

/// `EX_NOPERM`, so that a script can tell a denial from a tool's own failure.
pub const DENIED: i32 = 77;

const USAGE: &str = "\
Usage: tool NAME [--key value | --key=value]...
       tool NAME --json '{\"key\": \"value\"}'
       echo '{\"key\": \"value\"}' | tool NAME
       tool NAME --help
Prints the result: text as it is, anything else as JSON. `tools` lists the names.
";

thread_local! {
    static LAST_DENIAL: RefCell<Option<Fault>> = const { RefCell::new(None) };
}

pub fn take_last_denial() -> Option<Fault> {
    LAST_DENIAL.take()
}

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let (name, words) = match process.args.split_first() {
        Some((name, _)) if name == "--help" || name == "-h" => return Err(Failure::Help(USAGE.to_owned())),
        Some(split) => split,
        None => return Err(Failure::new(format!("which tool?\n{}", USAGE.trim_end()))),
    };
    let entry = catalog::find(name);
    if matches!(words, [word] if word == "--help" || word == "-h") {
        return Err(entry.map_or_else(|| super::tools::unknown(name), |entry| Failure::Help(entry.help)));
    }
    let schema = entry.map(|entry| entry.schema).unwrap_or_default();
    // Otherwise stdin is left alone: it may be feeding a `while read` loop around this command.
    let takes_nothing = schema["properties"].as_object().is_some_and(serde_json::Map::is_empty);
    let wants_stdin = (words.is_empty() && !takes_nothing) || words == ["--json", "-"] || words == ["--json"];
    let json = if wants_stdin {
        let input = Input::open(process, "-")?.read_all().await?;
        if input.trim_ascii().is_empty() { b"{}".to_vec() } else { input }
    } else {
        arguments::to_json(words, &schema)?.into_bytes()
    };
    let call = calls::call(name, &json);
    let id = call.id;
    match call.await {
        Ok(result) => {
            let text = serde_json::from_slice::<String>(&result).map_or(result, String::into_bytes);
            out.write(&text).await?;
            if !text.ends_with(b"\n") {
                out.push(b"\n");
            }
            Ok(0)
        }
        Err(refusal) if refusal.denied => {
            let message = refusal.message.clone();
            LAST_DENIAL.set(Some(Fault { kind: "script".to_owned(), message, line: None, call: Some(id) }));
            Err(Failure::Status(DENIED, refusal.message))
        }
        Err(refusal) => Err(Failure::Status(1, refusal.message)),
    }
}
