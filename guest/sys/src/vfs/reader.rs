//! Reads a file piece by piece, as it was when it was opened.

use super::Errno;
use super::tree::Content;
use crate::host::{self, Request};
use crate::random;
use std::rc::Rc;

const OWN_PIECE: usize = 64 * 1024;
const HOST_PIECE: usize = 256 * 1024;

#[derive(Clone)]
pub(super) enum Source {
    File(Content),
    Zeros,
    Random,
}

pub struct Reader {
    source: Source,
    position: u64,
}

impl Reader {
    pub(super) fn new(source: Source) -> Self {
        Self { source, position: 0 }
    }

    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        Self::new(Source::File(Content::Own(Rc::new(bytes))))
    }

    pub fn seek(&mut self, position: u64) {
        self.position = position;
    }

    /// How much is left of a file; nothing for a device.
    pub fn remaining(&self) -> usize {
        let size = match &self.source {
            Source::File(content) => content.size(),
            Source::Zeros | Source::Random => 0,
        };
        usize::try_from(size.saturating_sub(self.position)).unwrap_or(usize::MAX).min(isize::MAX.unsigned_abs())
    }

    /// Appends some bytes to `buffer` and says how many: none at the end.
    pub fn read(&mut self, buffer: &mut Vec<u8>) -> Result<usize, Errno> {
        let start = buffer.len();
        match &self.source {
            Source::File(_) if self.remaining() == 0 => {}
            Source::File(Content::Own(bytes)) => {
                buffer.extend_from_slice(&bytes[self.position as usize..][..self.remaining().min(OWN_PIECE)]);
            }
            Source::File(Content::Host { origin, .. }) => {
                let count = self.remaining().min(HOST_PIECE);
                let request = [&self.position.to_le_bytes()[..], &count.to_le_bytes(), origin.as_bytes()].concat();
                host::ask_into(Request::Read, &request, buffer, count);
                // Bytes were promised, so the host could not read the file, or it has shrunk.
                if buffer.len() == start {
                    return Err(Errno::Io);
                }
            }
            Source::Zeros => buffer.resize(start + OWN_PIECE, 0),
            Source::Random => {
                buffer.resize(start + OWN_PIECE, 0);
                random::fill(&mut buffer[start..]);
            }
        }
        self.position += (buffer.len() - start) as u64;
        Ok(buffer.len() - start)
    }

    pub(super) fn read_to_end(mut self) -> Result<Vec<u8>, Errno> {
        let mut bytes = Vec::with_capacity(self.remaining());
        match self.source {
            Source::File(_) => while self.read(&mut bytes)? > 0 {},
            // It has no end, so whoever asks for all of it gets one piece.
            Source::Random => drop(self.read(&mut bytes)),
            Source::Zeros => return Err(Errno::Invalid),
        }
        Ok(bytes)
    }
}
