//! Splits input into records.

use super::text::Text;
use super::value::Regex;
use std::ops::Range;
use std::rc::Rc;
use sys::common::{Failure, Input};

/// What `RS` means.
pub enum Terminator {
    Byte(u8),
    BlankLines,
    Regex {
        regex: Rc<Regex>,
        ignore_case: bool,
    },
    /// A line break outside quotes.
    Csv,
}

pub struct Reader {
    input: Input,
    /// Read, and not yet handed out.
    rest: Text,
    ended: bool,
}

impl Reader {
    pub fn new(input: Input) -> Self {
        Self { input, rest: Text::default(), ended: false }
    }

    /// A record and what ended it, if that takes no reading.
    #[inline]
    pub fn buffered(&mut self, terminator: &Terminator) -> Result<Option<(Text, Text)>, Failure> {
        let found = match terminator {
            Terminator::Byte(byte) => memchr::memchr(*byte, &self.rest).map(|at| at..at + 1),
            _ => self.find(terminator)?,
        };
        let end = match found {
            Some(end) => end,
            None if self.ended && !self.rest.is_empty() => self.rest.len()..self.rest.len(),
            None => return Ok(None),
        };
        let mut record = (self.rest.slice(0..end.start), self.rest.slice(end.clone()));
        self.rest.advance(end.end);
        if matches!(terminator, Terminator::Csv) && memchr::memchr(b'\r', &record.0).is_some() {
            record.0 = bstr::ByteSlice::replace(&*record.0, "\r\n", "\n").into();
        }
        Ok(Some(record))
    }

    pub async fn next(&mut self, terminator: &Terminator) -> Result<Option<(Text, Text)>, Failure> {
        loop {
            let record = self.buffered(terminator)?;
            if record.is_some() || self.ended {
                return Ok(record);
            }
            // At least doubles, or a huge record would be searched a quadratic number of times.
            while !self.ended && self.input.buffered().len() <= self.rest.len() {
                self.ended = !self.input.fill().await?;
            }
            let count = self.input.buffered().len();
            self.rest = [&self.rest, self.input.consume(count)].concat().into();
        }
    }

    fn find(&mut self, terminator: &Terminator) -> Result<Option<Range<usize>>, Failure> {
        let line_breaks = |text: &[u8]| text.iter().take_while(|byte| **byte == b'\n').count();
        let found = match terminator {
            Terminator::Byte(_) => None,
            Terminator::Csv => return Ok(csv_end(&self.rest)),
            Terminator::BlankLines => {
                self.rest.advance(line_breaks(&self.rest));
                let last = self.rest.strip_suffix(b"\n").map(<[u8]>::len);
                let start = memchr::memmem::find(&self.rest, b"\n\n").or(last);
                start.map(|start| start..start + line_breaks(&self.rest[start..]))
            }
            Terminator::Regex { regex, ignore_case } => {
                let mut matches = regex.pattern(*ignore_case)?.matches(&self.rest);
                loop {
                    match matches.next(None)? {
                        Some(found) if found.is_empty() => {}
                        found => break found,
                    }
                }
            }
        };
        // More input could lengthen a match near the end, also one that stops short of it, as `(ab)+` does in `aba`.
        const MARGIN: usize = 1024;
        Ok(found.filter(|found| self.ended || found.end + MARGIN < self.rest.len()))
    }
}

fn csv_end(text: &[u8]) -> Option<Range<usize>> {
    let mut quoted = false;
    let at = memchr::memchr2_iter(b'"', b'\n', text).find(|at| {
        quoted ^= text[*at] == b'"';
        !quoted && text[*at] == b'\n'
    })?;
    Some(at - usize::from(text[..at].ends_with(b"\r"))..at + 1)
}
