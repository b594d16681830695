//! The current record, and the ways to split text into fields.

use super::number::NumberFormat;
use super::text::{Characters, Text};
use super::value::{Regex, Value, fatal};
use crate::languages::bytes::push;
use std::rc::Rc;
use sys::common::Failure;
use sys::common::pattern::char_length;

#[derive(Clone)]
pub enum Splitter {
    Blanks,
    Byte(u8),
    /// Each character is a field; or each byte.
    Characters {
        bytes: bool,
    },
    Separator {
        regex: Rc<Regex>,
        ignore_case: bool,
    },
    /// `FPAT`: the expression matches the fields themselves.
    Content {
        regex: Rc<Regex>,
        ignore_case: bool,
    },
    /// For each field, how many characters to skip and to take.
    Widths {
        widths: Rc<[(usize, usize)]>,
        bytes: bool,
    },
    Csv,
}

fn is_blank(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n')
}

impl Splitter {
    pub fn widths(list: &str, bytes: bool) -> Result<Self, Failure> {
        let width = |word: &str| {
            let (skip, take) = word.split_once(':').unwrap_or(("0", word));
            Some((skip.parse().ok()?, if take == "*" { usize::MAX } else { take.parse().ok()? }))
        };
        let widths = list.split_ascii_whitespace().map(width).collect::<Option<_>>();
        Ok(Self::Widths { widths: widths.ok_or_else(|| fatal(&format!("invalid FIELDWIDTHS: '{list}'")))?, bytes })
    }

    /// Adds fields from `text[from..]` until there are at least `wanted`, and says where to go on, if anywhere.
    #[inline]
    pub fn split(
        &self,
        text: &Text,
        from: usize,
        wanted: usize,
        fields: &mut Vec<Value>,
    ) -> Result<Option<usize>, Failure> {
        let (bytes, mut at) = (&**text, from);
        match self {
            _ if bytes.is_empty() => return Ok(None),
            Self::Blanks => {
                while fields.len() < wanted {
                    let Some(skipped) = bytes[at..].iter().position(|byte| !is_blank(byte)) else { return Ok(None) };
                    let start = at + skipped;
                    at = bytes[start..].iter().position(is_blank).map_or(bytes.len(), |length| start + length);
                    fields.push(Value::Input(text.slice(start..at)));
                }
            }
            Self::Byte(separator) => {
                while fields.len() < wanted {
                    let end = memchr::memchr(*separator, &bytes[at..]).map_or(bytes.len(), |length| at + length);
                    fields.push(Value::Input(text.slice(at..end)));
                    if end == bytes.len() {
                        return Ok(None);
                    }
                    at = end + 1;
                }
            }
            _ => return self.split_all(text, fields).map(|()| None),
        }
        Ok(Some(at))
    }

    fn split_all(&self, text: &Text, fields: &mut Vec<Value>) -> Result<(), Failure> {
        let mut add = |field: Text| fields.push(Value::Input(field));
        let mut at = 0;
        match self {
            Self::Blanks | Self::Byte(_) => {}
            Self::Characters { bytes } => {
                while at < text.len() {
                    let length = if *bytes { 1 } else { char_length(&text[at..]) };
                    add(text.slice(at..at + length));
                    at += length;
                }
            }
            Self::Separator { regex, ignore_case } => {
                let mut separators = regex.pattern(*ignore_case)?.matches(text);
                while let Some(separator) = separators.next(None)? {
                    if !separator.is_empty() {
                        add(text.slice(at..separator.start));
                        at = separator.end;
                    }
                }
                add(text.slice(at..text.len()));
            }
            Self::Content { regex, ignore_case } => {
                let mut contents = regex.pattern(*ignore_case)?.matches(text);
                while let Some(content) = contents.next(None)? {
                    add(text.slice(content));
                }
            }
            Self::Widths { widths, bytes } => {
                let mut characters = Characters::new(*bytes);
                let length = characters.count(text);
                for (skip, take) in widths.iter() {
                    if at >= length {
                        break;
                    }
                    at = at.saturating_add(*skip);
                    add(characters.substring(text, at, *take));
                    at = at.saturating_add(*take);
                }
            }
            Self::Csv => {
                while at <= text.len() {
                    let (field, length) = csv_field(&text.slice(at..text.len()));
                    add(field);
                    at += length + 1;
                }
            }
        }
        Ok(())
    }

    /// What lies around `fields`, which `split` made of `text`, numbered as gawk's `split` and `patsplit` do.
    pub fn separators(&self, text: &Text, fields: &[Value]) -> Vec<(usize, Text)> {
        let (mut gaps, mut at) = (Vec::new(), 0);
        for field in fields {
            if let Value::Input(field) = field
                && let Some(start) = field.offset_in(text)
            {
                gaps.push((gaps.len(), text.slice(at..start)));
                at = start + field.len();
            }
        }
        gaps.push((gaps.len(), text.slice(at..text.len())));
        let patterned = matches!(self, Self::Content { .. }) && !text.is_empty();
        gaps.retain(|(index, gap)| patterned || !gap.is_empty() || (1..fields.len()).contains(index));
        gaps
    }
}

/// The first field of a CSV record, and how many bytes it takes up.
fn csv_field(text: &Text) -> (Text, usize) {
    if text.first() != Some(&b'"') {
        let end = memchr::memchr(b',', text).unwrap_or(text.len());
        return (text.slice(0..end), end);
    }
    let (mut field, mut at) = (Vec::new(), 1);
    loop {
        match text[at..] {
            [] => return (field.into(), at),
            [b'"'] | [b'"', b',', ..] => return (field.into(), at + 1),
            [b'"', b'"', ..] => at += 1,
            _ => {}
        }
        field.push(text[at]);
        at += 1;
    }
}

/// Split only as far as the program looks, and joined again only when it looks at the whole.
pub struct Record {
    whole: Text,
    fields: Vec<Value>,
    /// Where splitting goes on.
    unsplit: Option<usize>,
    /// A field has changed since `whole` was made.
    stale: bool,
    splitter: Splitter,
    empty: Value,
}

impl Record {
    pub fn new(splitter: Splitter) -> Self {
        let whole = Text::default();
        Self { empty: Value::Input(whole.clone()), whole, fields: Vec::new(), unsplit: None, stale: false, splitter }
    }

    #[inline]
    pub fn set(&mut self, whole: Text) {
        self.whole = whole;
        self.fields.clear();
        (self.unsplit, self.stale) = (Some(0), false);
    }

    /// Takes effect from the next record.
    pub fn set_splitter(&mut self, splitter: Splitter) -> Result<(), Failure> {
        self.count()?;
        self.splitter = splitter;
        Ok(())
    }

    #[inline]
    pub fn whole(&mut self, separator: &[u8], format: &NumberFormat) -> &Text {
        if self.stale {
            self.join(separator, format);
        }
        &self.whole
    }

    fn join(&mut self, separator: &[u8], format: &NumberFormat) {
        let mut joined = Vec::with_capacity(self.whole.len() + 16);
        for (index, field) in self.fields.iter().enumerate() {
            if index > 0 {
                push(&mut joined, separator);
            }
            field.write(&mut joined, format);
        }
        (self.whole, self.stale) = (joined.into(), false);
    }

    fn split_to(&mut self, wanted: usize) -> Result<(), Failure> {
        if let Some(from) = self.unsplit {
            self.unsplit = self.splitter.split(&self.whole, from, wanted, &mut self.fields)?;
        }
        Ok(())
    }

    /// `number` is 1 or more.
    #[inline]
    pub fn field(&mut self, number: usize) -> Result<&Value, Failure> {
        if number > self.fields.len() {
            self.split_to(number)?;
        }
        Ok(self.fields.get(number - 1).unwrap_or(&self.empty))
    }

    pub fn count(&mut self) -> Result<usize, Failure> {
        self.split_to(usize::MAX).map(|()| self.fields.len())
    }

    pub fn set_count(&mut self, count: usize) -> Result<(), Failure> {
        let more = count.saturating_sub(self.count()?);
        self.fields.try_reserve(more).map_err(|_| fatal(&format!("no memory for {count} fields")))?;
        self.fields.resize(count, self.empty.clone());
        self.stale = true;
        Ok(())
    }

    pub fn set_field(&mut self, number: usize, value: Value) -> Result<(), Failure> {
        let count = self.count()?;
        self.set_count(count.max(number))?;
        self.fields[number - 1] = value;
        Ok(())
    }
}
