//! The stream of inputs, across all the files.

use super::arguments::Arguments;
use super::read::{self, Reader};
use super::value::Value;
use sys::common::{Input, warn};
use sys::process::Process;

pub const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// A token this long is not searched again until twice as much has arrived.
const LONG_TOKEN: usize = 64 * 1024;

pub struct Inputs<'a> {
    process: &'a Process,
    arguments: &'a Arguments,
    opened: usize,
    current: Option<Input>,
    /// Whether all of the current file is in its buffer.
    at_end: bool,
    reader: Reader,
    finished: bool,
    pub name: Value,
    pub had_trouble: bool,
}

/// jq reads by lines, and cannot give back to a pipe what it has read ahead.
impl Drop for Inputs<'_> {
    fn drop(&mut self) {
        let length = match &self.current {
            Some(input) if input.is_shared_file() && self.arguments.raw_input => Some(0),
            Some(input) if input.is_shared_file() => memchr::memchr(b'\n', input.buffered()).map(|end| end + 1),
            _ => None,
        };
        self.consume(length.unwrap_or(self.buffered().len()));
    }
}

impl<'a> Inputs<'a> {
    pub fn new(process: &'a Process, arguments: &'a Arguments) -> Self {
        let mut reader = Reader::default();
        (reader.events, reader.sequence) = (arguments.stream, arguments.sequence);
        let (opened, current, at_end, finished, name, had_trouble) = Default::default();
        Self { process, arguments, opened, current, at_end, reader, finished, name, had_trouble }
    }

    /// The line breaks read so far. jq reads by lines, so that includes the one that ends the current line.
    pub fn line(&self) -> usize {
        let ahead = self.current.as_ref().filter(|_| !self.arguments.raw_input).map_or(&[][..], Input::buffered);
        self.reader.lines + usize::from(memchr::memchr(b'\n', &ahead[..ahead.len().min(4096)]).is_some())
    }

    /// An error is a message about broken JSON, and ends the stream.
    pub async fn next(&mut self) -> Result<Option<Value>, String> {
        if self.finished {
            return Ok(None);
        } else if !self.arguments.slurp {
            return if self.arguments.raw_input { Ok(self.raw_line().await) } else { self.json().await };
        }
        self.finished = true;
        if self.arguments.raw_input {
            let mut bytes = Vec::new();
            while self.read_line(&mut bytes).await {}
            return Ok(Some(read::repair(bytes).into()));
        }
        let mut values = Vec::new();
        while let Some(value) = self.json().await? {
            values.push(value);
        }
        Ok(Some(values.into()))
    }

    async fn open_next(&mut self) -> bool {
        while self.current.is_none() && self.opened < self.arguments.files.len().max(1) {
            let file = self.arguments.files.get(self.opened).map_or("-", String::as_str);
            self.opened += 1;
            match Input::try_open(self.process, file) {
                Ok(input) => self.current = Some(input),
                Err(errno) => self.complain(format!("Could not open {file}: {errno}")).await,
            }
            (self.name, self.at_end, self.reader.lines) = (if file == "-" { "<stdin>" } else { file }.into(), false, 0);
            if !self.arguments.raw_input {
                self.skip_byte_order_mark().await;
            }
        }
        self.current.is_some()
    }

    async fn skip_byte_order_mark(&mut self) {
        while !self.at_end
            && self.buffered().len() < BYTE_ORDER_MARK.len()
            && BYTE_ORDER_MARK.starts_with(self.buffered())
        {
            self.fill().await;
        }
        if self.buffered().starts_with(BYTE_ORDER_MARK) {
            self.consume(BYTE_ORDER_MARK.len());
        }
    }

    async fn complain(&mut self, message: String) {
        self.had_trouble = true;
        warn(self.process, format!("error: {message}")).await;
    }

    fn buffered(&self) -> &[u8] {
        self.current.as_ref().map_or(&[], Input::buffered)
    }

    fn consume(&mut self, count: usize) -> &[u8] {
        self.current.as_mut().map_or(&[], |input| input.consume(count))
    }

    async fn fill(&mut self) {
        let filled = match &mut self.current {
            Some(input) => input.fill().await,
            None => Ok(false),
        };
        self.at_end = !matches!(filled, Ok(true));
        if let Err(failure) = filled {
            self.had_trouble = true;
            failure.report(self.process, 2).await;
        }
    }

    /// Appends a line with its line break, if there is one. As in jq, a line can go on in the next file.
    async fn read_line(&mut self, line: &mut Vec<u8>) -> bool {
        while self.current.is_some() || self.open_next().await {
            let end = memchr::memchr(b'\n', self.buffered());
            line.extend_from_slice(self.consume(end.map_or(self.buffered().len(), |end| end + 1)));
            if end.is_some() {
                self.reader.lines += 1;
                return true;
            } else if self.at_end {
                self.current = None;
            } else {
                self.fill().await;
            }
        }
        false
    }

    async fn raw_line(&mut self) -> Option<Value> {
        let mut line = Vec::new();
        if self.read_line(&mut line).await {
            line.pop();
        } else if line.is_empty() {
            return None;
        }
        Some(read::repair(line).into())
    }

    async fn json(&mut self) -> Result<Option<Value>, String> {
        if self.arguments.sequence && self.opened == 0 && self.open_next().await {
            if self.buffered().first().is_some_and(|first| *first != read::RECORD_SEPARATOR) {
                warn(self.process, "ignoring parse error: text before the first record separator").await;
            }
            self.skip_record().await;
        }
        loop {
            match self.parse().await {
                Err(problem) if self.arguments.sequence => {
                    self.reader.abandon();
                    warn(self.process, format!("ignoring parse error: {problem}")).await;
                    if !problem.starts_with("Truncated") {
                        self.skip_record().await;
                    }
                }
                Err(problem) => {
                    self.finished = true;
                    let path = self.reader.abandon();
                    return if self.arguments.stream_errors {
                        Ok(Some(vec![problem.into(), path].into()))
                    } else {
                        Err(problem)
                    };
                }
                parsed => return parsed,
            }
        }
    }

    async fn skip_record(&mut self) {
        loop {
            let separator = memchr::memchr(read::RECORD_SEPARATOR, self.buffered());
            self.consume(separator.unwrap_or(self.buffered().len()));
            if separator.is_some() || self.at_end {
                return;
            }
            self.fill().await;
        }
    }

    async fn parse(&mut self) -> Result<Option<Value>, String> {
        while self.current.is_some() || self.open_next().await {
            let mut rest = self.current.as_ref().map_or(&[][..], Input::buffered);
            let parsed = self.reader.next(&mut rest, self.at_end);
            let unread = rest.len();
            self.consume(self.buffered().len() - unread);
            if !matches!(parsed, Ok(None)) {
                return parsed;
            } else if self.at_end {
                self.current = None;
                continue;
            }
            self.fill().await;
            while !self.at_end && unread > LONG_TOKEN && self.buffered().len() < 2 * unread {
                self.fill().await;
            }
        }
        self.reader.finish().map(|()| None)
    }
}
