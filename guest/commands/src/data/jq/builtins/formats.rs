//! `@csv`, `@base64` and their like.

use super::Context;
use crate::data::jq::value::{Fallible, Value, fail};
use crate::data::jq::{read, write};
use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig, general_purpose::STANDARD};

type Escapes = &'static [(char, &'static str)];

const HTML: Escapes = &[('<', "&lt;"), ('>', "&gt;"), ('&', "&amp;"), ('\'', "&apos;"), ('"', "&quot;")];
const CSV: Escapes = &[('"', "\"\"")];
const TSV: Escapes = &[('\t', "\\t"), ('\n', "\\n"), ('\r', "\\r"), ('\\', "\\\\")];
const SHELL: Escapes = &[('\'', "'\\''")];

pub fn format(_: &mut Context, input: Value, name: &[Value]) -> Fallible {
    let Some(name) = name[0].text() else { return name[0].refuse("is not a valid format") };
    Ok(Value::from(match name {
        "text" => return Ok(input.to_text().into()),
        "json" => write::compact(&input),
        "csv" | "tsv" => row(&input, name)?,
        "sh" => words(&input)?,
        "html" => {
            let mut text = String::new();
            quote(&mut text, &input.to_text(), "", HTML);
            text
        }
        "uri" => encode_uri(&input.to_text()),
        "urid" => {
            decode_uri(&input.to_text()).map_or_else(|| as_string(&input).refuse("is not a valid uri encoding"), Ok)?
        }
        "base64" => STANDARD.encode(input.to_text().as_bytes()),
        "base64d" => decode_base64(&as_string(&input))?,
        _ => return fail(format!("{name} is not a valid format")),
    }))
}

fn as_string(value: &Value) -> Value {
    value.to_text().into()
}

fn quote(out: &mut String, text: &str, mark: &str, escapes: Escapes) {
    out.push_str(mark);
    for character in text.chars() {
        match escapes.iter().find(|escape| escape.0 == character) {
            Some(escape) => out.push_str(escape.1),
            None if character == '\0' => out.push_str("\\0"),
            None => out.push(character),
        }
    }
    out.push_str(mark);
}

fn row(input: &Value, name: &str) -> Fallible<String> {
    let Some(cells) = input.items() else { return input.refuse(&format!("cannot be {name}-formatted, only array")) };
    let (separator, mark, escapes) = if name == "csv" { (',', "\"", CSV) } else { ('\t', "", TSV) };
    let mut line = String::new();
    for (at, cell) in cells.iter().enumerate() {
        line.extend((at > 0).then_some(separator));
        match cell {
            Value::String(text) => quote(&mut line, text, mark, escapes),
            Value::Array(_) | Value::Object(_) => return cell.refuse("is not valid in a csv row"),
            _ if cell.is_null() || cell.is_nan() => {}
            _ => line.push_str(&write::compact(cell)),
        }
    }
    Ok(line)
}

fn words(input: &Value) -> Fallible<String> {
    let mut line = String::new();
    for (at, word) in input.items().unwrap_or(std::slice::from_ref(input)).iter().enumerate() {
        line.extend((at > 0).then_some(' '));
        match word {
            Value::String(text) => quote(&mut line, text, "'", SHELL),
            Value::Array(_) | Value::Object(_) => return word.refuse("can not be escaped for shell"),
            _ => line.push_str(&write::compact(word)),
        }
    }
    Ok(line)
}

fn encode_uri(text: &str) -> String {
    let mut encoded = String::new();
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) {
            encoded.push(byte.into());
        } else {
            encoded.push_str(&format!("%{byte:02X}"));
        }
    }
    encoded
}

fn decode_uri(text: &str) -> Option<String> {
    let (mut bytes, mut decoded) = (text.bytes(), Vec::new());
    while let Some(byte) = bytes.next() {
        let mut digit = || char::from(bytes.next()?).to_digit(16);
        decoded.push(if byte == b'%' { (digit()? * 16 + digit()?) as u8 } else { byte });
    }
    String::from_utf8(decoded).ok()
}

/// Like jq, it stops at the first `=` and does not need one.
fn decode_base64(input: &Value) -> Fallible<String> {
    let lenient = GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true);
    let unpadded = input.text().and_then(|text| text.split('=').next()).unwrap_or_default();
    match GeneralPurpose::new(&base64::alphabet::STANDARD, lenient).decode(unpadded) {
        Ok(bytes) => Ok(read::repair(bytes)),
        Err(base64::DecodeError::InvalidLength(_)) => input.refuse("trailing base64 byte found"),
        Err(_) => input.refuse("is not valid base64 data"),
    }
}
