//! An interpreter's open files and pipes.
//!
//! The guest forgets every file between runs, but a script's globals may hold one open. So its descriptor keeps the
//! path and the position, and opens the file again when a later run uses it. If the file has changed meanwhile, the
//! position may mean nothing, so reading and writing fail.

use crate::interpreter::PIECE;
use crate::jobs::time_limit;
use crate::message::{Answer, Error, Message, bytes, number};
use crate::{locks, paths};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use sys::clock::{self, Work};
use sys::stream::{Descriptors, Stream};
use sys::vfs::{self, Errno, Handle, Kind, Stat};

// The flags of `open`, as WASI's C library has them.
const APPEND: i64 = 1;
const CREATE: i64 = 1 << 12;
const DIRECTORY: i64 = 2 << 12;
const EXCLUSIVE: i64 = 4 << 12;
const TRUNCATE: i64 = 8 << 12;
const NO_FOLLOW: i64 = 1 << 24;
const READ: i64 = 4 << 24;
const WRITE: i64 = 16 << 24;

const MAX_DESCRIPTORS: i64 = 1024;
/// Positions are added to lengths in 32 bits.
const MAX_POSITION: u64 = i32::MAX as u64;
/// Each write to the host's output passes through both modules. After this many in a run, the interpreter is told that
/// it may gather them until its next request.
const PROMPT_WRITES: u32 = 256;

struct Open {
    /// Nothing between runs.
    stream: RefCell<Option<Stream>>,
    /// Nothing for a pipe, or for what the shell has opened.
    path: Option<String>,
    flags: i64,
    position: Cell<u64>,
    /// The file's size and time as the last run that used it ended.
    stamp: Cell<Option<(u64, i64)>>,
    /// It appends, or its user takes locks and so looks for changes by itself.
    expects_changes: Cell<bool>,
    is_stale: Cell<bool>,
}

impl Open {
    fn new(stream: Stream, path: Option<String>, flags: i64) -> Rc<Self> {
        let (position, stamp, is_stale) = Default::default();
        let (stream, expects_changes) = (RefCell::new(Some(stream)), Cell::new(flags & APPEND != 0));
        Rc::new(Self { stream, path, flags, position, stamp, expects_changes, is_stale })
    }

    fn present_stamp(&self) -> Option<(u64, i64)> {
        vfs::stat(self.path.as_ref()?).ok().map(|stat| (stat.size, stat.mtime))
    }

    fn stream_for_data(&self) -> Result<Stream, Error> {
        let stream = self.stream()?;
        if self.is_stale.get() { Err(Error::STALE) } else { Ok(stream) }
    }

    fn stream(&self) -> Result<Stream, Error> {
        if let Some(stream) = &*self.stream.borrow() {
            return Ok(stream.clone());
        }
        let path = self.path.as_ref().filter(|path| vfs::stat(path).is_ok()).ok_or(Error::STALE)?;
        if !self.expects_changes.get() && self.present_stamp() != self.stamp.get() {
            self.is_stale.set(true);
        }
        let stream = open_file(path, self.flags & !TRUNCATE, 0, self.position.get())?;
        Ok(self.stream.borrow_mut().insert(stream).clone())
    }
}

fn open_file(path: &str, flags: i64, mode: u32, position: u64) -> Result<Stream, Errno> {
    let handle =
        if flags & WRITE == 0 { Handle::to_read(path)? } else { Handle::to_write(path, mode, flags & APPEND != 0)? };
    if flags & WRITE != 0 && flags & TRUNCATE != 0 {
        handle.truncate();
    }
    handle.seek(position);
    Ok(Stream::file(handle, flags & READ != 0, flags & WRITE != 0))
}

pub struct Table {
    owner: u32,
    open: BTreeMap<i64, Rc<Open>>,
    /// What `/dev/stdin` and `/dev/fd/63` stand for.
    inherited: Descriptors,
    host_writes: Cell<u32>,
}

impl Table {
    pub fn new(owner: u32) -> Self {
        Self { owner, open: BTreeMap::new(), inherited: Descriptors::default(), host_writes: Cell::new(0) }
    }

    pub fn begin_run(&mut self, descriptors: &Descriptors) {
        self.inherited = descriptors.clone();
        self.host_writes.set(0);
        for (fd, flags) in [(0, READ), (1, WRITE), (2, WRITE)] {
            let stream = descriptors.get(fd).cloned().unwrap_or_else(Stream::closed);
            self.open.insert(fd.into(), Open::new(stream, None, flags));
        }
    }

    pub fn end_run(&mut self) {
        self.inherited = Descriptors::default();
        for open in self.open.values() {
            if let Some(handle) = open.stream.take().as_ref().and_then(Stream::handle) {
                open.position.set(handle.position());
                open.stamp.set(open.present_stamp());
            }
        }
    }

    fn get(&self, fd: i64) -> Result<&Rc<Open>, Error> {
        Ok(self.open.get(&fd).ok_or(Errno::BadFile)?)
    }

    pub fn stream(&self, fd: i64) -> Result<Stream, Error> {
        self.get(fd)?.stream()
    }

    fn add(&mut self, open: Rc<Open>) -> Result<i64, Error> {
        let fd = (3..MAX_DESCRIPTORS).find(|fd| !self.open.contains_key(fd)).ok_or(Error::TOO_MANY_FILES)?;
        self.open.insert(fd, open);
        Ok(fd)
    }

    /// Answers the requests about descriptors that never wait.
    pub fn serve(&mut self, message: &Message<'_>, cwd: &str) -> Option<Answer> {
        let [fd, second, third] = message.numbers;
        Some(match message.name {
            b"open" => message.text().and_then(|path| self.open_path(&vfs::join(cwd, path), fd, second as u32)),
            b"close" => self.close(fd),
            b"dup" => self.duplicate(fd, second),
            b"pipe" => self.pipe(),
            b"flags" => self.get(fd).and_then(|open| number(open.flags)),
            b"seek" => self.seek(fd, second, third),
            b"resize" => self.resize(fd, second),
            b"fstat" => self.stat(fd),
            b"fchmod" => self.path(fd).and_then(|path| Ok(vfs::chmod(path, second as u32)?)).and_then(|()| number(0)),
            b"lock" => self.lock(fd, second != 0, message.data),
            _ => return None,
        })
    }

    fn path(&self, fd: i64) -> Result<&str, Error> {
        Ok(self.get(fd)?.path.as_deref().ok_or(Errno::Invalid)?)
    }

    fn lock(&self, fd: i64, sets: bool, data: &[u8]) -> Answer {
        self.get(fd)?.expects_changes.set(true);
        locks::serve(self.owner, self.path(fd)?, sets, data)
    }

    fn open_path(&mut self, path: &str, flags: i64, mode: u32) -> Answer {
        if let Some(stream) = self.inherited.named(path) {
            return number(self.add(Open::new(stream?, None, flags))?);
        }
        let is_new = flags & CREATE != 0 && flags & EXCLUSIVE != 0;
        match if is_new || flags & NO_FOLLOW != 0 { vfs::lstat(path) } else { vfs::stat(path) }.map(|stat| stat.kind) {
            Ok(_) if is_new => Err(Errno::Exists),
            Ok(Kind::Link) => Err(Errno::Loop),
            Ok(kind) if flags & DIRECTORY != 0 && kind != Kind::Dir => Err(Errno::NotDir),
            Err(Errno::NoEntry) if flags & CREATE != 0 => Handle::to_write(path, mode, false).map(drop),
            found => found.map(drop),
        }?;
        let stream = open_file(path, flags, mode, 0)?;
        let path = vfs::real_path(path).unwrap_or_else(|_| path.to_owned());
        number(self.add(Open::new(stream, Some(path), flags))?)
    }

    fn close(&mut self, fd: i64) -> Answer {
        if let Some(path) = &self.open.remove(&fd).ok_or(Errno::BadFile)?.path {
            locks::release(self.owner, Some(path));
        }
        number(0)
    }

    /// To the lowest free number, if `to` is negative.
    fn duplicate(&mut self, fd: i64, to: i64) -> Answer {
        let open = self.get(fd)?.clone();
        match to {
            ..0 => number(self.add(open)?),
            MAX_DESCRIPTORS.. => Err(Errno::BadFile.into()),
            _ => {
                self.open.insert(to, open);
                number(to)
            }
        }
    }

    fn pipe(&mut self) -> Answer {
        let (reading, writing) = Stream::pipe();
        let ends = [self.add(Open::new(reading, None, READ))?, self.add(Open::new(writing, None, WRITE))?];
        bytes(ends.map(|fd| (fd as i32).to_le_bytes()).concat())
    }

    fn seek(&self, fd: i64, offset: i64, whence: i64) -> Answer {
        let stream = self.stream(fd)?;
        let handle = stream.handle().ok_or(Error::NOT_SEEKABLE)?;
        let starts = [0, handle.position(), handle.size().unwrap_or(0)];
        let position = starts.get(whence as usize).and_then(|start| start.checked_add_signed(offset));
        let position = position.and_then(|position| i64::try_from(position).ok()).ok_or(Errno::Invalid)?;
        handle.seek(position.cast_unsigned());
        number(position)
    }

    fn resize(&self, fd: i64, size: i64) -> Answer {
        let (stream, may_write) = (self.get(fd)?.stream_for_data()?, self.get(fd)?.flags & WRITE != 0);
        let handle = stream.handle().filter(|_| may_write && size >= 0).ok_or(Errno::Invalid)?;
        if size.cast_unsigned() > MAX_POSITION {
            return Err(Error::TOO_LARGE);
        }
        handle.resize(size as usize)?;
        number(0)
    }

    fn stat(&self, fd: i64) -> Answer {
        let open = self.get(fd)?;
        let Some(own) = open.stream()?.stat() else { return bytes(paths::facts_of_pipe()) };
        let path = open.path.as_deref().unwrap_or_default();
        // The path may name another file by now, or none.
        let named = vfs::stat(path).ok().filter(|_| !path.is_empty());
        bytes(paths::facts(path, Stat { size: own.size, ..named.unwrap_or(own) }))
    }

    pub async fn read(&self, fd: i64, count: i64) -> Answer {
        clock::give_way(Work::Transfer).await;
        let (stream, count, mut data) = (self.get(fd)?.stream_for_data()?, (count as usize).min(PIECE), Vec::new());
        stream.ready().await;
        // A file's position is cut to 32 bits when it is held in memory.
        let is_past_end = stream.handle().is_some_and(|file| file.size().is_some_and(|size| file.position() > size));
        while !is_past_end && data.len() < count {
            let has_more = stream.scan(&mut |piece| {
                let taken = piece.len().min(count - data.len());
                data.extend_from_slice(&piece[..taken]);
                taken
            })?;
            if !has_more {
                break;
            }
        }
        bytes(data)
    }

    /// It waits before it writes and not after, so that a pipe which `poll` has found ready takes the bytes at once.
    pub async fn write(&self, fd: i64, data: &[u8]) -> Answer {
        clock::give_way(Work::Transfer).await;
        let stream = self.get(fd)?.stream_for_data()?;
        if stream.handle().is_some_and(|file| file.size().is_some() && file.position() > MAX_POSITION) {
            return Err(Error::TOO_LARGE);
        }
        stream.room().await;
        stream.write_now(data)?;
        self.host_writes.set(self.host_writes.get().saturating_add(stream.is_host().into()));
        number(stream.is_host() && self.host_writes.get() > PROMPT_WRITES)
    }

    /// `wanted` is C's array of `struct pollfd`, which comes back filled in.
    pub async fn poll(&self, wanted: &[u8], micros: i64) -> Answer {
        let (mut timer, mut entries) = (pin!(time_limit(micros)), wanted.as_chunks::<8>().0.to_vec());
        let count = poll_fn(|context| {
            let mut count = 0;
            for [a, b, c, d, events, _, low, high] in &mut entries {
                let ready = self.readiness(i32::from_le_bytes([*a, *b, *c, *d]), *events, context);
                [*low, *high] = ready.to_le_bytes();
                count += i64::from(ready != 0);
            }
            if count > 0 { Poll::Ready(count) } else { timer.as_mut().poll(context).map(|()| 0) }
        })
        .await;
        Ok((count, entries.concat()))
    }

    /// `POLLIN` is 1, `POLLOUT` 2 and `POLLNVAL` 0x4000.
    fn readiness(&self, fd: i32, events: u8, context: &mut Context<'_>) -> u16 {
        let Ok(stream) = self.stream(fd.into()) else { return if fd < 0 { 0 } else { 0x4000 } };
        let can_read = events & 1 != 0 && pin!(stream.ready()).poll(context).is_ready();
        let can_write = events & 2 != 0 && pin!(stream.room()).poll(context).is_ready();
        u16::from(can_read) | u16::from(can_write) << 1
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        locks::release(self.owner, None);
    }
}
