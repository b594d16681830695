//! Buffered output to a stream or a file.

use super::Failure;
use crate::process::Process;
use crate::stream::{Access, Stream};
use crate::vfs::{self, Errno};

const BUFFER: usize = 32 * 1024;

enum Target {
    Stream(Stream),
    File(String),
}

pub struct Output {
    /// A hot loop appends here, and calls `drain` now and then.
    pub buffer: Vec<u8>,
    target: Target,
}

impl Output {
    /// A command is handed this one, and whatever it leaves in it is flushed, also when it fails.
    pub fn stdout(process: &Process) -> Self {
        Self { buffer: Vec::new(), target: Target::Stream(process.stdout.clone()) }
    }

    /// Creates the file, or empties it unless `append`. The caller must `flush` it.
    pub fn create(process: &Process, operand: &str, append: bool) -> Result<Self, Failure> {
        let target = match process.stream(operand) {
            Some(stream) => {
                let opened =
                    stream.and_then(|open| open.reopened(if append { Access::Append } else { Access::Replace }));
                Target::Stream(opened.map_err(|errno| Failure::file(operand, errno))?)
            }
            None => {
                let path = process.path(operand);
                let opened = if append { vfs::append(&path, &[]) } else { vfs::write(&path, Vec::new()) };
                opened.map_err(|errno| Failure::file(operand, errno))?;
                Target::File(path)
            }
        };
        Ok(Self { buffer: Vec::new(), target })
    }

    /// As `create`, for a command such as awk, to which a name like `/dev/stderr` is that descriptor itself.
    pub fn share(process: &Process, operand: &str, append: bool) -> Result<Self, Failure> {
        match process.stream(operand) {
            Some(Ok(stream)) => Ok(Self { buffer: Vec::new(), target: Target::Stream(stream) }),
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
        self.target.write(bytes).await
    }

    /// Flushes if enough has gathered.
    pub async fn drain(&mut self) -> Result<(), Failure> {
        if self.is_full() { self.flush().await } else { Ok(()) }
    }

    pub async fn flush(&mut self) -> Result<(), Failure> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        let written = match &self.target {
            Target::Stream(stream) => stream.hand_over(&mut self.buffer).await.map_err(failure),
            file => file.write(&self.buffer).await,
        };
        self.buffer.clear();
        written
    }
}

impl Target {
    async fn write(&self, bytes: &[u8]) -> Result<(), Failure> {
        let written = match self {
            Self::Stream(stream) => stream.write(bytes).await,
            Self::File(path) => vfs::append(path, bytes),
        };
        written.map_err(failure)
    }
}

fn failure(errno: Errno) -> Failure {
    if errno == Errno::Pipe { Failure::BrokenPipe } else { Failure::file("write error", errno) }
}
