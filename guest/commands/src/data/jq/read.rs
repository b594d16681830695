//! JSON text as values. The reader takes its input in pieces and keeps its open brackets on the heap.

use super::number;
use super::object::Object;
use super::value::{Text, Value};
use std::rc::Rc;

/// The same as jq's.
const MAX_DEPTH: usize = 10_000;
const RECENT_KEYS: usize = 256;
pub const RECORD_SEPARATOR: u8 = 0x1e;

/// An open bracket. Its members so far lie in the reader's `items` or `entries`, from `start` on.
struct Open {
    is_object: bool,
    start: usize,
    count: usize,
    /// The key whose value is being read.
    key: Option<Text>,
    last_key: Option<Text>,
}

type Parsed<T> = Result<T, &'static str>;

#[derive(Default)]
pub struct Reader {
    /// Give `[path, leaf]` events, for `--stream`.
    pub events: bool,
    /// Allow record separators, for `--seq`.
    pub sequence: bool,
    pub lines: usize,
    column: usize,
    open: Vec<Open>,
    items: Vec<Value>,
    entries: Vec<(Text, Value)>,
    /// A value that waits for its comma, colon or closing bracket.
    pending: Option<Value>,
    /// In `events` mode, whether the pending value was already reported piece by piece.
    reported: bool,
    ready: std::collections::VecDeque<Value>,
    /// Records repeat their keys, and sharing them saves most allocations.
    recent_keys: Vec<Option<Text>>,
}

/// Every value in `text`.
pub fn all(text: &[u8]) -> Result<Vec<Value>, String> {
    let (mut reader, mut values) = (Reader::default(), Vec::new());
    let mut rest = text.strip_prefix(super::inputs::BYTE_ORDER_MARK).unwrap_or(text);
    while let Some(value) = reader.next(&mut rest, true)? {
        values.push(value);
    }
    reader.finish().map(|()| values)
}

/// The only value in `text`.
pub fn one(text: &str) -> Result<Value, String> {
    let only = all(text.as_bytes()).and_then(|mut values| match values.pop() {
        Some(value) if values.is_empty() => Ok(value),
        Some(_) => Err("Unexpected extra JSON values".into()),
        None => Err("Expected JSON value".into()),
    });
    only.map_err(|message| format!("{message} (while parsing '{text}')"))
}

/// Text from bytes, with U+FFFD for each broken sequence. Like jq, it skips as much as the first byte announces.
pub fn repair(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| {
        let (mut text, mut rest) = (String::new(), error.as_bytes());
        while let Some(chunk) = rest.utf8_chunks().next() {
            text.push_str(chunk.valid());
            rest = &rest[chunk.valid().len()..];
            let announced = match rest.first() {
                None => break,
                Some(first @ 0xc2..=0xf4) => first.leading_ones() as usize,
                Some(_) => 1,
            };
            let continued = |tail: &[u8]| 1 + tail.iter().take_while(|byte| *byte & 0xc0 == 0x80).count();
            text.push(char::REPLACEMENT_CHARACTER);
            rest = &rest[rest.get(1..announced).map_or(rest.len(), continued)..];
        }
        text
    })
}

impl Reader {
    /// The next value, or None when `rest` holds no more. Unless `ended`, a token that may go on is left in `rest`.
    pub fn next(&mut self, rest: &mut &[u8], ended: bool) -> Result<Option<Value>, String> {
        while self.ready.is_empty() {
            let Some(&first) = rest.first() else { break };
            let length = match first {
                b'\n' => {
                    (self.lines, self.column, *rest) = (self.lines + 1, 0, &rest[1..]);
                    continue;
                }
                b' ' | b'\t' | b'\r' | b'[' | b'{' | b']' | b'}' | b':' | b',' => Some(1),
                RECORD_SEPARATOR if self.sequence => Some(1),
                b'"' => string_length(rest),
                _ => rest.iter().position(|&byte| ends_word(byte) || (self.sequence && byte == RECORD_SEPARATOR)),
            };
            if length.is_none() && !ended {
                break;
            }
            let (token, after) = rest.split_at(length.unwrap_or(rest.len()));
            *rest = after;
            self.column += token.len();
            let outcome = match first {
                b' ' | b'\t' | b'\r' => Ok(()),
                b'[' | b'{' => self.begin(first == b'{'),
                b']' => self.end_array(),
                b'}' => self.end_object(),
                b':' => self.colon(),
                b',' => self.comma(),
                b'"' if length.is_none() => {
                    self.skip(token);
                    return Err(self.locate("Unfinished string at EOF"));
                }
                b'"' => self.string(&token[1..token.len() - 1]).and_then(|text| self.value(text.into(), false)),
                RECORD_SEPARATOR if self.sequence => self.open.is_empty().then_some(()).ok_or("Truncated value"),
                _ => match word(token).and_then(|value| self.value(value, false)) {
                    Err(message) if after.is_empty() => return Err(self.locate(&format!("{message} at EOF"))),
                    // jq notices a bad word at the byte after it.
                    Err(message) => {
                        self.column += 1;
                        self.skip(&after[..1]);
                        Err(message)
                    }
                    done => done,
                },
            };
            outcome.map_err(|message| self.locate(message))?;
        }
        Ok(self.ready.pop_front())
    }

    /// Corrects the position for line breaks in `bytes`, which were counted as columns.
    fn skip(&mut self, bytes: &[u8]) {
        if let Some(last) = memchr::memrchr(b'\n', bytes) {
            self.lines += memchr::memchr_iter(b'\n', bytes).count();
            self.column = bytes.len() - last - 1;
        }
    }

    pub fn finish(&mut self) -> Result<(), String> {
        if self.open.is_empty() { Ok(()) } else { Err(self.locate("Unfinished JSON term at EOF")) }
    }

    /// Forgets a broken value, and gives the path at which it broke.
    pub fn abandon(&mut self) -> Value {
        let path = self.path();
        (self.open, self.items, self.entries, self.pending) = Default::default();
        path
    }

    fn locate(&self, message: &str) -> String {
        format!("{message} at line {}, column {}", self.lines + 1, self.column)
    }

    fn path(&self) -> Value {
        let step =
            |open: &Open| if open.is_object { open.key.clone().map(Value::from) } else { Some(open.count.into()) };
        self.open.iter().map(|open| step(open).unwrap_or_default()).collect()
    }

    fn value(&mut self, value: Value, reported: bool) -> Parsed<()> {
        if self.pending.is_some() {
            return Err("Expected separator between values");
        } else if !self.open.is_empty() {
            (self.pending, self.reported) = (Some(value), reported);
        } else if !self.events {
            self.ready.push_back(value);
        } else if !reported {
            self.ready.push_back(vec![self.path(), value].into());
        }
        Ok(())
    }

    fn begin(&mut self, is_object: bool) -> Parsed<()> {
        if self.pending.is_some() {
            return Err("Expected separator between values");
        } else if self.open.len() == MAX_DEPTH {
            return Err("Exceeds depth limit for parsing");
        }
        let start = if is_object { self.entries.len() } else { self.items.len() };
        self.open.push(Open { is_object, start, count: 0, key: None, last_key: None });
        Ok(())
    }

    fn colon(&mut self) -> Parsed<()> {
        match (self.pending.take(), self.open.last_mut()) {
            (None, _) => Err("Expected string key before ':'"),
            (Some(Value::String(text)), Some(Open { is_object: true, key: key @ None, .. })) => {
                *key = Some(text);
                Ok(())
            }
            (_, Some(Open { is_object: true, key: None, .. })) => Err("Object keys must be strings"),
            _ => Err("':' not as part of an object"),
        }
    }

    /// Moves the pending value into its container.
    fn comma(&mut self) -> Parsed<()> {
        let value = self.pending.take().ok_or("Expected value before ','")?;
        let path = (self.events && !self.reported).then(|| self.path());
        let open = self.open.last_mut().ok_or("',' not as part of an object or array")?;
        let key = open.key.take();
        if open.is_object && key.is_none() {
            return Err("Objects must consist of key:value pairs");
        }
        open.count += 1;
        match key {
            _ if self.events => {
                open.last_key = key;
                self.ready.extend(path.map(|path| vec![path, value].into()));
            }
            Some(key) => self.entries.push((key, value)),
            None => self.items.push(value),
        }
        Ok(())
    }

    fn end_array(&mut self) -> Parsed<()> {
        match self.open.last() {
            Some(Open { is_object: false, count: 1.., .. }) if self.pending.is_none() => {
                Err("Expected another array element")
            }
            Some(Open { is_object: false, .. }) => self.end(),
            _ => Err("Unmatched ']'"),
        }
    }

    fn end_object(&mut self) -> Parsed<()> {
        match (self.open.last(), &self.pending) {
            (Some(Open { is_object: true, key: None, count: 1.., .. }), None) => Err("Expected another key-value pair"),
            (Some(Open { is_object: true, key: None, .. }), None) | (Some(Open { is_object: true, .. }), Some(_)) => {
                self.end()
            }
            (Some(_), Some(_)) => Err("Objects must consist of key:value pairs"),
            _ => Err("Unmatched '}'"),
        }
    }

    fn end(&mut self) -> Parsed<()> {
        let has_members = self.pending.is_some();
        if has_members {
            self.comma()?;
        }
        let reported = has_members && self.events;
        if let Some(open) = self.open.last_mut().filter(|_| reported) {
            (open.key, open.count) = (open.last_key.take(), open.count - 1);
            self.ready.push_back(vec![self.path()].into());
        }
        let container = match self.open.pop() {
            Some(Open { is_object: true, start, .. }) => self.entries.drain(start..).collect::<Object>().into(),
            Some(Open { start, .. }) => self.items.drain(start..).collect::<Vec<_>>().into(),
            None => Value::Null,
        };
        self.value(container, reported)
    }

    fn string(&mut self, raw: &[u8]) -> Parsed<Text> {
        if raw.iter().fold(false, |found, &byte| found | (byte < b' ') | (byte == b'\\')) {
            return unescape(raw).map(Rc::new);
        } else if !matches!(self.open.last(), Some(Open { is_object: true, key: None, .. })) {
            return Ok(Rc::new(repair(raw.to_vec())));
        }
        if self.recent_keys.is_empty() {
            self.recent_keys.resize(RECENT_KEYS, None);
        }
        let hash = raw.iter().fold(0usize, |hash, &byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
        Ok(match &mut self.recent_keys[hash % RECENT_KEYS] {
            Some(key) if key.as_bytes() == raw => key.clone(),
            slot => slot.insert(Rc::new(repair(raw.to_vec()))).clone(),
        })
    }
}

fn ends_word(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | b'"' | b'[' | b'{' | b']' | b'}' | b':' | b',')
}

/// With both quotes.
fn string_length(bytes: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)?;
        if bytes[at] == b'"' {
            return Some(at + 1);
        }
        at += 2;
    }
}

fn word(token: &[u8]) -> Parsed<Value> {
    match token {
        b"null" => Ok(Value::Null),
        b"true" => Ok(true.into()),
        b"false" => Ok(false.into()),
        [b't' | b'f', ..] | [b'n', b'u', ..] => Err("Invalid literal"),
        [b'\'', ..] => Err("Invalid string literal; expected \", but got '"),
        _ => number::parse(token).ok_or("Invalid numeric literal"),
    }
}

fn unescape(mut raw: &[u8]) -> Parsed<String> {
    let mut bytes = Vec::with_capacity(raw.len());
    while let Some((&byte, rest)) = raw.split_first() {
        raw = rest;
        match byte {
            b'\\' => bytes.extend_from_slice(escape(&mut raw)?.encode_utf8(&mut [0; 4]).as_bytes()),
            ..b' ' => return Err("Invalid string: control characters from U+0000 through U+001F must be escaped"),
            _ => bytes.push(byte),
        }
    }
    Ok(repair(bytes))
}

/// Takes what follows a backslash.
pub fn escape(rest: &mut &[u8]) -> Parsed<char> {
    Ok(match rest.split_off_first() {
        Some(&byte @ (b'"' | b'\\' | b'/')) => byte.into(),
        Some(b'b') => '\x08',
        Some(b'f') => '\x0c',
        Some(b'n') => '\n',
        Some(b'r') => '\r',
        Some(b't') => '\t',
        Some(b'u') => {
            let mut code = code_unit(rest)?;
            if (0xd800..0xdc00).contains(&code) {
                let low = rest.split_off(..2).filter(|start| start == b"\\u").and_then(|_| code_unit(rest).ok());
                let low = low.filter(|low| (0xdc00..0xe000).contains(low));
                code = 0x10000
                    + ((code & 0x3ff) << 10)
                    + (low.ok_or("Invalid \\uXXXX\\uXXXX surrogate pair escape")? & 0x3ff);
            }
            char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)
        }
        _ => return Err("Invalid escape"),
    })
}

fn code_unit(rest: &mut &[u8]) -> Parsed<u32> {
    let digits = rest.split_off(..4).ok_or("Invalid \\uXXXX escape")?;
    let code = digits.iter().try_fold(0, |code, &digit| Some(code * 16 + char::from(digit).to_digit(16)?));
    code.ok_or("Invalid characters in \\uXXXX escape")
}
