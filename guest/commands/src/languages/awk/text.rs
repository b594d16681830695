//! awk's strings: slices of shared buffers, so that records, fields and substrings are never copied.

use std::cell::OnceCell;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, Range};
use std::rc::Rc;
use sys::common::pattern::char_length;

#[derive(Default)]
struct Buffer {
    bytes: Vec<u8>,
    ascii: OnceCell<bool>,
}

#[derive(Clone, Default)]
pub struct Text {
    buffer: Rc<Buffer>,
    start: usize,
    end: usize,
}

impl Text {
    #[inline]
    pub fn slice(&self, range: Range<usize>) -> Self {
        Self { buffer: self.buffer.clone(), start: self.start + range.start, end: self.start + range.end }
    }

    /// Drops the first `count` bytes.
    #[inline]
    pub fn advance(&mut self, count: usize) {
        self.start += count;
    }

    /// For a text that will be kept: a slice must not keep a whole block of input alive.
    pub fn compact(&mut self) {
        if self.len() < self.buffer.bytes.len() / 2 {
            *self = Self::from(&**self);
        }
    }

    /// In place when nothing else shares the buffer, which makes `s = s x` in a loop linear.
    pub fn append(&mut self, bytes: &[u8]) {
        match Rc::get_mut(&mut self.buffer) {
            Some(buffer) if self.start == 0 && self.end == buffer.bytes.len() => {
                buffer.bytes.extend_from_slice(bytes);
                if buffer.ascii.get().is_some() && !bytes.is_ascii() {
                    buffer.ascii = OnceCell::from(false);
                }
                self.end = buffer.bytes.len();
            }
            _ => *self = [self, bytes].concat().into(),
        }
    }

    pub fn is_ascii(&self) -> bool {
        *self.buffer.ascii.get_or_init(|| self.buffer.bytes.is_ascii()) || (**self).is_ascii()
    }

    fn is_same_slice(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.buffer, &other.buffer) && (self.start, self.end) == (other.start, other.end)
    }

    /// Where it starts in `whole`, if it is a slice of that.
    pub fn offset_in(&self, whole: &Self) -> Option<usize> {
        self.start.checked_sub(whole.start).filter(|_| Rc::ptr_eq(&self.buffer, &whole.buffer))
    }

    pub fn lossy(&self) -> String {
        String::from_utf8_lossy(self).into_owned()
    }
}

impl Deref for Text {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.buffer.bytes[self.start..self.end]
    }
}

impl From<Vec<u8>> for Text {
    fn from(bytes: Vec<u8>) -> Self {
        Self { start: 0, end: bytes.len(), buffer: Rc::new(Buffer { bytes, ascii: OnceCell::new() }) }
    }
}

impl From<&[u8]> for Text {
    fn from(bytes: &[u8]) -> Self {
        bytes.to_vec().into()
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

impl PartialEq for Text {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Text {}

impl Hash for Text {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(self);
    }
}

/// Counts in characters. It remembers the last text that was not ASCII, since scripts walk strings with `substr`.
#[derive(Default)]
pub struct Characters {
    /// Each byte is a character, as under `LC_ALL=C`.
    pub bytes: bool,
    text: Text,
    /// Where each character of `text` starts.
    starts: Vec<usize>,
}

impl Characters {
    pub fn new(bytes: bool) -> Self {
        Self { bytes, ..Self::default() }
    }

    /// None if characters and bytes are the same.
    fn starts(&mut self, text: &Text) -> Option<&[usize]> {
        if !self.text.is_same_slice(text) {
            if self.bytes || text.is_ascii() {
                return None;
            }
            self.text = text.clone();
            self.starts.clear();
            let mut at = 0;
            while at < text.len() {
                self.starts.push(at);
                at += char_length(&text[at..]);
            }
        }
        Some(&self.starts)
    }

    pub fn count(&mut self, text: &Text) -> usize {
        self.starts(text).map_or(text.len(), <[usize]>::len)
    }

    /// How many characters lie before a byte offset.
    pub fn before(&mut self, text: &Text, offset: usize) -> usize {
        self.starts(text).map_or(offset, |starts| starts.partition_point(|start| *start < offset))
    }

    pub fn substring(&mut self, text: &Text, skip: usize, count: usize) -> Text {
        let starts = self.starts(text);
        let offset = |index: usize| match starts {
            Some(starts) => starts.get(index).copied().unwrap_or(text.len()),
            None => index.min(text.len()),
        };
        text.slice(offset(skip)..offset(skip.saturating_add(count)))
    }
}
