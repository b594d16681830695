//! Builtins for strings and conversions.

use super::Table;
use crate::data::jq::value::{Fallible, Value};
use crate::data::jq::{number, operators, read, write};

const STARTS: &str = "startswith() requires string inputs";
const ENDS: &str = "endswith() requires string inputs";
const EXPLODE: &str = "explode input must be a string";
const TRIM: &str = "trim input must be a string";

pub const TABLE: Table = &[
    ("tostring", 0, |_, input, _| Ok(input.to_text().into())),
    ("tojson", 0, |_, input, _| Ok(write::compact(&input).into())),
    ("fromjson", 0, |_, input, _| match input.text() {
        Some(text) => read::one(text).map_err(Value::from),
        None => input.refuse("only strings can be parsed"),
    }),
    ("tonumber", 0, |_, input, _| match input.text().and_then(|text| number::parse(text.as_bytes())) {
        Some(number) => Ok(number),
        None if input.number().is_some() => Ok(input),
        None => input.refuse("cannot be parsed as a number"),
    }),
    ("toboolean", 0, |_, input, _| match (&input, input.text()) {
        (Value::Bool(_), _) => Ok(input),
        (_, Some(word @ ("true" | "false"))) => Ok((word == "true").into()),
        _ => input.refuse("cannot be parsed as a boolean"),
    }),
    ("utf8bytelength", 0, |_, input, _| match input.text() {
        Some(text) => Ok(text.len().into()),
        None => input.refuse("only strings have UTF-8 byte length"),
    }),
    ("startswith", 1, |_, input, edge| both(&input, edge, STARTS).map(|(text, edge)| text.starts_with(edge).into())),
    ("endswith", 1, |_, input, edge| both(&input, edge, ENDS).map(|(text, edge)| text.ends_with(edge).into())),
    ("ltrimstr", 1, |_, input, edge| {
        both(&input, edge, STARTS).map(|(text, edge)| text.strip_prefix(edge).unwrap_or(text).into())
    }),
    ("rtrimstr", 1, |_, input, edge| {
        both(&input, edge, ENDS).map(|(text, edge)| text.strip_suffix(edge).unwrap_or(text).into())
    }),
    ("trim", 0, |_, input, _| Ok(input.text().ok_or(TRIM)?.trim().into())),
    ("ltrim", 0, |_, input, _| Ok(input.text().ok_or(TRIM)?.trim_start().into())),
    ("rtrim", 0, |_, input, _| Ok(input.text().ok_or(TRIM)?.trim_end().into())),
    ("ascii_downcase", 0, |_, input, _| Ok(input.text().ok_or(EXPLODE)?.to_ascii_lowercase().into())),
    ("ascii_upcase", 0, |_, input, _| Ok(input.text().ok_or(EXPLODE)?.to_ascii_uppercase().into())),
    ("explode", 0, |_, input, _| Ok(input.text().ok_or(EXPLODE)?.chars().map(|c| c as usize).collect())),
    ("implode", 0, |_, input, _| implode(&input)),
    ("split", 1, |_, input, separator| {
        let (text, separator) = both(&input, separator, "split input and separator must be strings")?;
        Ok(operators::split(text, separator))
    }),
    ("join", 1, |_, input, separator| join(&input, &separator[0])),
];

fn both<'a>(input: &'a Value, arguments: &'a [Value], complaint: &str) -> Fallible<(&'a str, &'a str)> {
    input.text().zip(arguments[0].text()).ok_or_else(|| complaint.into())
}

fn implode(input: &Value) -> Fallible {
    let character = |code: &Value| match code.number() {
        Some(number) if !number.is_nan() => {
            Ok(char::from_u32(number as i32 as u32).unwrap_or(char::REPLACEMENT_CHARACTER))
        }
        _ => code.refuse("can't be imploded, unicode codepoint needs to be numeric"),
    };
    let codes = input.items().ok_or("implode input must be an array")?;
    codes.iter().map(character).collect::<Fallible<String>>().map(Value::from)
}

fn join(input: &Value, separator: &Value) -> Fallible {
    let mut joined = Value::from("");
    for (at, item) in input.children()?.enumerate() {
        if at > 0 {
            joined = operators::add(joined, separator)?;
        }
        joined = match item {
            Value::Null | Value::Array(_) | Value::Object(_) => operators::add(joined, item)?,
            _ => operators::add(joined, &item.to_text().into())?,
        };
    }
    Ok(joined)
}
