//! sed's input and output, which both remember a last line that lacks its line break.

use crate::languages::bytes::push;
use sys::common::{Failure, Input, Output, warn};
use sys::process::Process;
use sys::vfs::Errno;

/// The pattern space or the hold space.
#[derive(Clone)]
pub struct Space {
    pub text: Vec<u8>,
    /// It was read with a line break, and is printed with one.
    pub terminated: bool,
}

impl Default for Space {
    fn default() -> Self {
        Self { text: Vec::new(), terminated: true }
    }
}

pub struct Writer {
    pub output: Output,
    line_end: u8,
    owes_line_end: bool,
}

impl Writer {
    pub fn new(output: Output, line_end: u8) -> Self {
        Self { output, line_end, owes_line_end: false }
    }

    #[inline]
    pub fn text(&mut self, text: &[u8]) {
        if std::mem::take(&mut self.owes_line_end) {
            self.output.buffer.push(self.line_end);
        }
        push(&mut self.output.buffer, text);
    }

    #[inline]
    pub fn line(&mut self, text: &[u8], terminated: bool) {
        self.text(text);
        if terminated {
            self.output.buffer.push(self.line_end);
        }
        self.owes_line_end = !terminated;
    }
}

/// The lines of some files, as one stream.
pub struct Lines<'a> {
    process: &'a Process,
    waiting: &'a [&'a str],
    input: Input,
    line_end: u8,
    /// The file of the line that was read last. Looking ahead may have opened another.
    pub name: &'a str,
    opened: &'a str,
    pub number: u64,
    /// 2 once a file could not be opened.
    pub status: i32,
}

impl<'a> Lines<'a> {
    pub fn new(process: &'a Process, files: &'a [&'a str], line_end: u8) -> Self {
        let input = Input::from_bytes("-", Vec::new());
        Self { process, waiting: files, input, line_end, name: "-", opened: "-", number: 0, status: 0 }
    }

    /// Whether there is sure to be another line, without reading.
    #[inline]
    pub fn has_buffered(&self) -> bool {
        !self.input.buffered().is_empty()
    }

    pub async fn has_more(&mut self) -> Result<bool, Failure> {
        while !self.has_buffered() && !self.input.fill().await? {
            let Some(name) = self.waiting.split_off_first() else { return Ok(false) };
            match Input::try_open(self.process, name) {
                Ok(input) => (self.input, self.opened) = (input, name),
                Err(errno) => {
                    warn(self.process, format!("can't read {name}: {errno}")).await;
                    self.status = if errno == Errno::IsDir { 4 } else { 2 };
                }
            }
        }
        Ok(true)
    }

    /// Adds the next line to `space`, if that takes no reading.
    #[inline]
    pub fn read_buffered(&mut self, space: &mut Space) -> bool {
        let Some(end) = memchr::memchr(self.line_end, self.input.buffered()) else { return false };
        space.text.extend_from_slice(&self.input.consume(end + 1)[..end]);
        (space.terminated, self.name) = (true, self.opened);
        self.number += 1;
        true
    }

    pub async fn read(&mut self, space: &mut Space) -> Result<bool, Failure> {
        if !self.has_more().await? {
            return Ok(false);
        }
        space.text.extend_from_slice(self.input.line(self.line_end).await?.unwrap_or_default());
        space.terminated = space.text.pop_if(|last| *last == self.line_end).is_some();
        self.name = self.opened;
        self.number += 1;
        Ok(true)
    }
}
