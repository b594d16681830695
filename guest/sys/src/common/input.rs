//! A file or standard input, read as bytes and never whole unless asked.

use super::{Failure, Output};
use crate::clock::{self, Work};
use crate::process::Process;
use crate::stream::{Access, Stream};
use crate::vfs::{Errno, Reader};

enum Source {
    Stream(Stream),
    File(Reader),
}

pub struct Input {
    name: String,
    source: Source,
    buffer: Vec<u8>,
    /// How much of `buffer` has been handed out.
    taken: usize,
}

impl Input {
    /// `-` is standard input, and a name such as `/dev/fd/3` opens what that descriptor is open on.
    pub fn open(process: &Process, operand: &str) -> Result<Self, Failure> {
        Self::try_open(process, operand).map_err(|errno| Failure::file(operand, errno))
    }

    pub fn try_open(process: &Process, operand: &str) -> Result<Self, Errno> {
        let source = match process.stream(if operand == "-" { "/dev/stdin" } else { operand }) {
            Some(stream) if operand == "-" => Source::Stream(stream?),
            Some(stream) => Source::Stream(stream?.reopened(Access::Read)?),
            None => Source::File(process.open(operand)?),
        };
        Ok(Self { name: operand.to_owned(), source, buffer: Vec::new(), taken: 0 })
    }

    /// As `try_open`, for a command such as awk, to which `/dev/stdin` is its standard input itself.
    pub fn try_share(process: &Process, operand: &str) -> Result<Self, Errno> {
        Self::try_open(process, if operand == "/dev/stdin" { "-" } else { operand })
    }

    /// Input that is already in memory, such as another command's output.
    pub fn from_bytes(name: &str, bytes: Vec<u8>) -> Self {
        Self { name: name.to_owned(), source: Source::File(Reader::from_bytes(Vec::new())), buffer: bytes, taken: 0 }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// What has been read and not yet consumed. With `consume` and `fill`, for a command that finds its own records.
    #[inline]
    pub fn buffered(&self) -> &[u8] {
        &self.buffer[self.taken..]
    }

    #[inline]
    pub fn consume(&mut self, count: usize) -> &[u8] {
        self.taken += count;
        &self.buffer[self.taken - count..self.taken]
    }

    /// Leaves nothing of what has been read to the next command.
    pub fn keep_buffered(&mut self) {
        self.taken = self.buffer.len();
    }

    /// Takes back the last bytes that were consumed.
    pub fn put_back(&mut self, bytes: &[u8]) {
        self.buffer.splice(..std::mem::take(&mut self.taken), bytes.iter().copied());
    }

    /// Whether it is a descriptor of a file, whose position a real command can set for the next one.
    pub fn is_shared_file(&self) -> bool {
        matches!(&self.source, Source::Stream(stream) if stream.stat().is_some())
    }

    /// Adds to `buffered`. False at the end of the input.
    pub async fn fill(&mut self) -> Result<bool, Failure> {
        clock::give_way(Work::Transfer).await;
        self.buffer.drain(..self.taken);
        self.taken = 0;
        let added = match &mut self.source {
            Source::Stream(stream) => stream.read(&mut self.buffer).await,
            Source::File(reader) => reader.read(&mut self.buffer),
        };
        added.map(|count| count > 0).map_err(|errno| Failure::file(&self.name, errno))
    }

    /// Some more bytes.
    pub async fn chunk(&mut self) -> Result<Option<&[u8]>, Failure> {
        if self.buffered().is_empty() {
            self.fill().await?;
        }
        Ok(self.rest())
    }

    /// As `chunk`, but no more than `most` bytes, so that the rest is left for the next command.
    pub async fn up_to(&mut self, most: u64) -> Result<Option<&[u8]>, Failure> {
        if self.buffered().is_empty() && !self.fill().await? {
            return Ok(None);
        }
        Ok(Some(self.consume(most.min(self.buffered().len() as u64) as usize)))
    }

    /// Writes all that is left, each piece as soon as it has come and without copying it.
    pub async fn pour(&mut self, out: &mut Output) -> Result<(), Failure> {
        out.flush().await?;
        while self.fill().await? || !self.buffer.is_empty() {
            std::mem::swap(&mut self.buffer, &mut out.buffer);
            out.flush().await?;
        }
        Ok(())
    }

    /// Some whole lines, with their delimiters; only the input's last line can lack one. Looping over a block is much
    /// faster than awaiting each line.
    pub async fn block(&mut self, delimiter: u8) -> Result<Option<&[u8]>, Failure> {
        self.through(|bytes| memchr::memrchr(delimiter, bytes)).await
    }

    /// The next line, with its delimiter if it has one.
    pub async fn line(&mut self, delimiter: u8) -> Result<Option<&[u8]>, Failure> {
        self.through(|bytes| memchr::memchr(delimiter, bytes)).await
    }

    async fn through(&mut self, find: impl Fn(&[u8]) -> Option<usize>) -> Result<Option<&[u8]>, Failure> {
        let mut searched = 0;
        loop {
            if let Some(at) = find(&self.buffered()[searched..]) {
                return Ok(Some(self.consume(searched + at + 1)));
            }
            searched = self.buffered().len();
            if !self.fill().await? {
                return Ok(self.rest());
            }
        }
    }

    fn rest(&mut self) -> Option<&[u8]> {
        let count = self.buffered().len();
        (count > 0).then(|| self.consume(count))
    }

    pub async fn read_all(&mut self) -> Result<Vec<u8>, Failure> {
        if let Source::File(reader) = &self.source {
            self.buffer.reserve_exact(reader.remaining());
        }
        while self.fill().await? {}
        Ok(std::mem::take(&mut self.buffer))
    }
}

/// What a command has not consumed is there for the next one, as in `{ head -1; sort; } < file`.
impl Drop for Input {
    fn drop(&mut self) {
        if let Source::Stream(stream) = &self.source {
            stream.give_back(self.buffer.get(self.taken..).unwrap_or_default());
        }
    }
}
