//! Values as JSON text.

use super::number;
use super::value::{Text, Value};

const KEY_COLOR: usize = 7;

#[derive(Clone, Default)]
pub struct Style {
    /// One level's indentation. None puts everything on one line.
    pub indent: Option<String>,
    pub sort_keys: bool,
    pub ascii: bool,
    /// One for each rank of value, then one for keys.
    pub colors: Option<Vec<String>>,
}

pub fn compact(value: &Value) -> String {
    let mut out = Vec::new();
    Style::default().write(&mut out, value);
    super::read::repair(out)
}

/// An array or object that is partly written.
struct Open<'a> {
    container: &'a Value,
    sorted: Vec<(&'a Text, &'a Value)>,
    written: usize,
}

impl<'a> Open<'a> {
    fn next(&mut self) -> Option<(Option<&'a Text>, &'a Value)> {
        let at = self.written;
        self.written += 1;
        match self.container {
            Value::Object(object) => {
                self.sorted.get(at).copied().or_else(|| object.entry_at(at)).map(|(key, value)| (Some(key), value))
            }
            array => Some((None, array.items()?.get(at)?)),
        }
    }
}

impl Style {
    pub fn write(&self, out: &mut Vec<u8>, value: &Value) {
        let mut open: Vec<Open> = self.begin(out, value).into_iter().collect();
        while let Some(top) = open.last_mut() {
            let (rank, first, is_array) = (top.container.rank(), top.written == 0, top.container.items().is_some());
            let Some((key, child)) = top.next() else {
                open.pop();
                self.new_line(out, open.len());
                self.mark(out, rank, if is_array { b']' } else { b'}' });
                continue;
            };
            if !first {
                self.mark(out, rank, b',');
            }
            self.new_line(out, open.len());
            if let Some(key) = key {
                self.colored(out, KEY_COLOR, |out| self.string(out, key));
                self.mark(out, rank, b':');
                if self.indent.is_some() {
                    out.push(b' ');
                }
            }
            if let Some(child) = self.begin(out, child) {
                open.push(child);
            }
        }
    }

    /// Writes all of a value that has no children, and the opening bracket of one that has.
    fn begin<'a>(&self, out: &mut Vec<u8>, value: &'a Value) -> Option<Open<'a>> {
        self.colored(out, value.rank().into(), |out| match value {
            Value::Null => out.extend_from_slice(b"null"),
            Value::Bool(truth) => out.extend_from_slice(if *truth { b"true" } else { b"false" }),
            Value::Number(double) | Value::Short(double) => number::write_double(out, *double),
            Value::Literal(literal) => literal.write(out),
            Value::String(text) => self.string(out, text),
            Value::Array(items) => out.extend_from_slice(if items.is_empty() { b"[]" } else { b"[" }),
            Value::Object(object) => out.extend_from_slice(if object.len() == 0 { b"{}" } else { b"{" }),
        });
        let sorted = match value {
            Value::Array(items) if !items.is_empty() => Vec::new(),
            Value::Object(object) if object.len() > 0 && self.sort_keys => object.sorted(),
            Value::Object(object) if object.len() > 0 => Vec::new(),
            _ => return None,
        };
        Some(Open { container: value, sorted, written: 0 })
    }

    fn mark(&self, out: &mut Vec<u8>, rank: u8, mark: u8) {
        self.colored(out, rank.into(), |out| out.push(mark));
    }

    #[inline]
    fn colored(&self, out: &mut Vec<u8>, color: usize, write: impl FnOnce(&mut Vec<u8>)) {
        if let Some(colors) = &self.colors {
            out.extend_from_slice(colors[color].as_bytes());
        }
        write(out);
        if self.colors.is_some() {
            out.extend_from_slice(b"\x1b[0m");
        }
    }

    fn new_line(&self, out: &mut Vec<u8>, depth: usize) {
        if let Some(indent) = &self.indent {
            out.push(b'\n');
            out.resize(out.len() + depth * indent.len(), indent.bytes().next().unwrap_or(b' '));
        }
    }

    fn string(&self, out: &mut Vec<u8>, mut text: &str) {
        let last_plain = if self.ascii { 0x7e } else { 0xff };
        let needs_escape = |byte| byte < b' ' || byte > last_plain || matches!(byte, b'"' | b'\\' | 0x7f);
        out.push(b'"');
        while let Some(at) = text.bytes().position(needs_escape) {
            out.extend_from_slice(&text.as_bytes()[..at]);
            let mut rest = text[at..].chars();
            match rest.next().unwrap_or_default() {
                '"' => out.extend_from_slice(b"\\\""),
                '\\' => out.extend_from_slice(b"\\\\"),
                '\n' => out.extend_from_slice(b"\\n"),
                '\t' => out.extend_from_slice(b"\\t"),
                '\r' => out.extend_from_slice(b"\\r"),
                '\x08' => out.extend_from_slice(b"\\b"),
                '\x0c' => out.extend_from_slice(b"\\f"),
                other => {
                    for unit in other.encode_utf16(&mut [0; 2]) {
                        out.extend_from_slice(format!("\\u{unit:04x}").as_bytes());
                    }
                }
            }
            text = rest.as_str();
        }
        out.extend_from_slice(text.as_bytes());
        out.push(b'"');
    }
}
