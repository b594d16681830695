//! Buffered output to a stream or a file.

use super::Failure;
use crate::clock::{self, Work};
use crate::process::Process;
use crate::stream::{Access, Stream};
use crate::vfs::{self, Errno, Handle};

const BUFFER: usize = 32 * 1024;

pub struct Output {
    /// A hot loop appends here, and calls `drain` now and then.
    pub buffer: Vec<u8>,
    target: Stream,
}

impl Output {
    /// A command is handed this one, and whatever it leaves in it is flushed, also when it fails.
    pub fn stdout(process: &Process) -> Self {
        Self { buffer: Vec::new(), target: process.stdout.clone() }
    }

    /// Creates the file, or empties it unless `append`. The caller must `flush` it.
    pub fn create(process: &Process, operand: &str, append: bool) -> Result<Self, Failure> {
        let opened = match process.stream(operand) {
            Some(stream) => {
                stream.and_then(|open| open.reopened(if append { Access::Append } else { Access::Replace }))
            }
            None => Handle::to_write(&process.path(operand), 0o666 & !vfs::umask(), append).map(|handle| {
                if !append {
                    handle.truncate();
                }
                Stream::file(handle, false, true)
            }),
        };
        Ok(Self { buffer: Vec::new(), target: opened.map_err(|errno| Failure::file(operand, errno))? })
    }

    /// As `create`, for a command such as awk, to which a name like `/dev/stderr` is that descriptor itself.
    pub fn share(process: &Process, operand: &str, append: bool) -> Result<Self, Failure> {
        match process.stream(operand) {
            Some(Ok(target)) => Ok(Self { buffer: Vec::new(), target }),
            _ => Self::create(process, operand, append),
        }
    }

    #[inline]
    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.buffer.len() >= BUFFER
    }

    pub async fn write(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        if bytes.len() < BUFFER {
            self.push(bytes);
            return self.drain().await;
        }
        self.flush().await?;
        clock::give_way(Work::Transfer).await;
        self.target.write(bytes).await.map_err(failure)
    }

    /// Flushes if enough has gathered.
    pub async fn drain(&mut self) -> Result<(), Failure> {
        if self.is_full() { self.flush().await } else { Ok(()) }
    }

    pub async fn flush(&mut self) -> Result<(), Failure> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        clock::give_way(Work::Transfer).await;
        self.target.hand_over(&mut self.buffer).await.map_err(failure)
    }
}

fn failure(errno: Errno) -> Failure {
    if errno == Errno::Pipe { Failure::BrokenPipe } else { Failure::file("write error", errno) }
}
