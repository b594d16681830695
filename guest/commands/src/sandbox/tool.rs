//! `tool NAME --key value`: one call through the host's gate.

use super::arguments;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use std::cell::RefCell;
use sys::common::{Failure, Input, Outcome, Output};
use sys::ending::Fault;
use sys::process::Process;
use sys::{calls, catalog};

/// `EX_NOPERM`, so that a script can tell a denial from a tool's own failure.
pub const DENIED: i32 = 77;

const USAGE: &str = "\
Usage: tool NAME [--key value | --key=value]...
       tool NAME --key@=FILE        (the file's bytes; - is standard input)
       tool NAME --json '{\"key\": \"value\"}'
       echo '{\"key\": \"value\"}' | tool NAME
       tool NAME --help
Prints the result: text and bytes as they are, anything else as JSON. `tools` lists the names.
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
    let json = if words.is_empty() {
        unnamed_arguments(process, &schema).await?
    } else if words == ["--json", "-"] || words == ["--json"] {
        read_json(Input::open(process, "-")?).await?
    } else {
        arguments::to_json(process, words, &schema).await?.into_bytes()
    };
    let call = calls::call(name, &json);
    let id = call.id;
    match call.await {
        Ok(result) => out.write(&printed(&result)).await.map(|()| 0),
        Err(refusal) if refusal.denied => {
            let message = refusal.message.clone();
            LAST_DENIAL.set(Some(Fault { kind: "script".to_owned(), message, line: None, call: Some(id) }));
            Err(Failure::Status(DENIED, refusal.message))
        }
        Err(refusal) => Err(Failure::Status(1, refusal.message)),
    }
}

/// The arguments of a call that has no words after its name. They are on standard input, unless the tool needs none
/// and that input is feeding a `while read` loop around this command.
async fn unnamed_arguments(process: &Process, schema: &Value) -> Result<Vec<u8>, Failure> {
    let is_open = schema["additionalProperties"].is_object() || schema["additionalProperties"] == true;
    if !is_open && schema["properties"].as_object().is_some_and(serde_json::Map::is_empty) {
        return Ok(b"{}".to_vec());
    }
    if process.descriptors.input_feeds_a_loop() && schema["required"].as_array().is_none_or(Vec::is_empty) {
        return Ok(b"{}".to_vec());
    }
    read_json(Input::open(process, "-")?).await
}

async fn read_json(mut input: Input) -> Result<Vec<u8>, Failure> {
    let json = input.read_all().await?;
    // The host would take what follows a NUL for a marker.
    if json.contains(&0) {
        return Err(Failure::new("bad JSON: the input holds a NUL byte; pass bytes as --key@=FILE"));
    }
    Ok(if json.trim_ascii().is_empty() { b"{}".to_vec() } else { json })
}

/// Bytes are printed exactly. Text and JSON end with a newline.
fn printed(result: &[u8]) -> Vec<u8> {
    let (json, marker) = calls::split_marker(result);
    let mut output = match (serde_json::from_slice::<String>(json), marker) {
        (Ok(text), Some(marker)) => return marked_bytes(text.strip_prefix(marker).unwrap_or_default()),
        (Ok(text), None) => text.into_bytes(),
        (Err(_), Some(marker)) => with_bytes_as_objects(&String::from_utf8_lossy(json), marker).into_bytes(),
        (Err(_), None) => json.to_vec(),
    };
    if !output.ends_with(b"\n") {
        output.push(b'\n');
    }
    output
}

/// What follows a marker: `t` and text, or `b` and base64.
fn marked_bytes(marked: &str) -> Vec<u8> {
    match marked.split_at_checked(1) {
        Some(("t", text)) => text.as_bytes().to_vec(),
        Some((_, digits)) => BASE64_STANDARD.decode(digits).unwrap_or_default(),
        None => Vec::new(),
    }
}

/// Shows bytes inside a result as `{"$bytes": "BASE64"}`.
fn with_bytes_as_objects(json: &str, marker: &str) -> String {
    let opening = format!("\"{marker}b");
    let mut pieces = json.split(&opening);
    let mut shown = pieces.next().unwrap_or_default().to_owned();
    for (digits, rest) in pieces.filter_map(|piece| piece.split_once('"')) {
        shown.extend(["{\"$bytes\":\"", digits, "\"}", rest]);
    }
    shown
}
