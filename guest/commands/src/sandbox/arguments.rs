//! Turns `--key value` words into a JSON object, by the tool's schema where there is one.
//!
//! Values are kept as JSON text, so that no number is rounded on its way to the host.

use base64::prelude::{BASE64_STANDARD, Engine};
use indexmap::IndexMap;
use serde_json::Value;
use serde_json::value::RawValue;
use sys::calls;
use sys::common::{Failure, Input};
use sys::process::Process;

/// References are followed only this far, since a schema may refer to itself.
const MAX_HOPS: u32 = 8;

pub async fn to_json(process: &Process, words: &[String], schema: &Value) -> Result<String, Failure> {
    let mut given: IndexMap<String, Vec<Option<&str>>> = IndexMap::new();
    let mut files: IndexMap<String, Vec<&str>> = IndexMap::new();
    let mut members = Vec::new();
    let mut words = words.iter().map(String::as_str).peekable();
    while let Some(word) = words.next() {
        let Some(option) = word.strip_prefix("--").filter(|option| !option.is_empty()) else {
            if word.trim_start().starts_with('{') {
                members.extend(object_members(word)?);
                continue;
            }
            return Err(Failure::new(format!("'{word}' has no name: write --key value, or --json '{{\"key\": …}}'")));
        };
        let (key, value) = match option.split_once('=') {
            Some((key, value)) => (key, Some(value)),
            None => (option, words.next_if(|next| !next.starts_with("--"))),
        };
        let declared = |key: &str| schema["properties"].get(key).is_some();
        if key == "json" && !declared(key) {
            members.extend(object_members(value.unwrap_or_default())?);
            continue;
        }
        let name = |key: &str| {
            let snake = key.replace('-', "_");
            if !declared(key) && declared(&snake) { snake } else { key.to_owned() }
        };
        match key.strip_suffix('@').filter(|_| !declared(key)) {
            Some(key) => {
                let path = value.ok_or_else(|| Failure::new(format!("--{key}@ needs a file")))?;
                files.entry(name(key)).or_default().push(path);
            }
            None => given.entry(name(key)).or_default().push(value),
        }
    }
    for (key, values) in given {
        let value = member(&values, &alternatives(&schema["properties"][&key], schema, 0), schema)
            .map_err(|problem| Failure::new(format!("--{key} {problem}")))?;
        members.push(format!("{}:{value}", Value::from(key)));
    }
    if files.is_empty() {
        return Ok(format!("{{{}}}", members.join(",")));
    }
    let marker = calls::new_marker();
    for (key, paths) in files {
        let mut contents = Vec::new();
        for path in paths {
            let bytes = Input::open(process, path)?.read_all().await?;
            contents.push(format!("\"{marker}b{}\"", BASE64_STANDARD.encode(bytes)));
        }
        let schemas = alternatives(&schema["properties"][&key], schema, 0);
        let is_list = contents.len() > 1 || (allows(&schemas, "array") && !allows(&schemas, "string"));
        let value = if is_list { format!("[{}]", contents.join(",")) } else { contents.concat() };
        members.push(format!("{}:{value}", Value::from(key)));
    }
    Ok(format!("{{{}}}\0{marker}", members.join(",")))
}

/// The text between an object's braces. A repeated key stays in, for the host to refuse.
fn object_members(json: &str) -> Result<Option<String>, Failure> {
    let checked =
        serde_json::from_str::<&RawValue>(json).map_err(|error| Failure::new(format!("bad JSON: {error}")))?;
    let inside = checked.get().strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
    let inside = inside.ok_or_else(|| Failure::new("--json takes one object, such as '{\"key\": \"value\"}'"))?.trim();
    Ok((!inside.is_empty()).then(|| inside.to_owned()))
}

/// The plain schemas that `schema` is a choice of.
fn alternatives<'a>(schema: &'a Value, root: &'a Value, hops: u32) -> Vec<&'a Value> {
    let target = schema["$ref"].as_str().and_then(|path| root.pointer(path.strip_prefix('#')?));
    let choices = ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
    let inner: Vec<_> = target.into_iter().chain(choices).collect();
    if inner.is_empty() || hops == MAX_HOPS {
        return vec![schema];
    }
    inner.into_iter().flat_map(|schema| alternatives(schema, root, hops + 1)).collect()
}

fn allows(schemas: &[&Value], kind: &str) -> bool {
    schemas.iter().any(|schema| match &schema["type"] {
        Value::Array(kinds) => kinds.iter().any(|listed| listed == kind),
        Value::Null => kind == "string" && schema["enum"].as_array().is_some_and(|e| e.iter().all(Value::is_string)),
        only => only == kind,
    })
}

fn member(values: &[Option<&str>], schemas: &[&Value], root: &Value) -> Result<String, &'static str> {
    let is_json_list = |text: &str| text.trim_start().starts_with('[') && is_json(text);
    match values {
        [None] if allows(schemas, "boolean") || schemas.iter().all(|s| s["type"].is_null()) => Ok("true".to_owned()),
        [Some(text)] if !allows(schemas, "array") || allows(schemas, "string") || is_json_list(text) => {
            Ok(convert(text, schemas))
        }
        [_, _, ..] if !allows(schemas, "array") => Err("is given more than once"),
        _ => {
            let items: Vec<_> = schemas.iter().flat_map(|schema| alternatives(&schema["items"], root, 0)).collect();
            let converted: Option<Vec<_>> = values.iter().map(|value| Some(convert((*value)?, &items))).collect();
            Ok(format!("[{}]", converted.ok_or("needs a value (write --key=VALUE if it starts with --)")?.join(",")))
        }
    }
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<&RawValue>(text).is_ok()
}

/// Text stays text if the schema allows only that, or if it is not JSON.
fn convert(text: &str, schemas: &[&Value]) -> String {
    let fits = match text.trim_start().bytes().next() {
        _ if !allows(schemas, "string") => true,
        Some(b'-' | b'0'..=b'9') => allows(schemas, "number") || allows(schemas, "integer"),
        Some(b't' | b'f') => allows(schemas, "boolean"),
        Some(b'[') => allows(schemas, "array"),
        Some(b'{') => allows(schemas, "object"),
        _ => false,
    };
    if fits && is_json(text) { text.to_owned() } else { Value::from(text).to_string() }
}
