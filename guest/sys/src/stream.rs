//! What a descriptor stands for: a file, an end of a pipe, or the host's output. Clones are copies of one descriptor.

use crate::host::{self, Request};
use crate::scheduler::Waiters;
use crate::vfs::{Errno, Handle, Kind, Stat};
use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::rc::{Rc, Weak};
use std::task::Poll;

/// As in Linux. A write is never split, so a pipe can hold more, but then its writer waits.
const PIPE_CAPACITY: usize = 64 * 1024;

#[derive(Default)]
struct Pipe {
    bytes: RefCell<Vec<u8>>,
    /// How many of `bytes` have been read.
    taken: Cell<usize>,
    capacity: usize,
    /// How many reads have found something.
    reads: Cell<u64>,
    /// One of its two ends has been closed.
    has_lost_end: Cell<bool>,
    /// How often it is open for both reading and writing, which stands in for either end.
    both_ways: Cell<u32>,
    readers: Waiters,
    writers: Waiters,
}

impl Pipe {
    fn is_broken(&self) -> bool {
        self.has_lost_end.get() && self.both_ways.get() == 0
    }

    fn held(&self) -> usize {
        self.bytes.borrow().len() - self.taken.get()
    }
}

enum Open {
    Host(Request),
    File { handle: Handle, reads: bool, writes: bool },
    Reading(Rc<Pipe>),
    Writing(Rc<Pipe>),
    Both(Rc<Pipe>),
    Closed,
}

impl Drop for Open {
    fn drop(&mut self) {
        let pipe = match self {
            Self::Reading(pipe) | Self::Writing(pipe) => {
                pipe.has_lost_end.set(true);
                pipe
            }
            Self::Both(pipe) => {
                pipe.both_ways.update(|count| count - 1);
                pipe
            }
            _ => return,
        };
        pipe.readers.wake();
        pipe.writers.wake();
    }
}

/// What a file is opened for, as by `<`, `>`, `>>` and `<>`.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Replace,
    Append,
    Update,
}

#[derive(Clone)]
pub struct Stream(Rc<Open>);

/// Tells whether any copy of a descriptor is still open, and keeps none so. The default has been closed.
#[derive(Clone, Default)]
pub struct Witness(Weak<Open>);

impl Witness {
    pub fn is_open(&self) -> bool {
        self.0.strong_count() > 0
    }
}

impl Stream {
    pub fn witness(&self) -> Witness {
        Witness(Rc::downgrade(&self.0))
    }

    pub fn host(stream: Request) -> Self {
        Self(Rc::new(Open::Host(stream)))
    }

    pub fn file(handle: Handle, reads: bool, writes: bool) -> Self {
        Self(Rc::new(Open::File { handle, reads, writes }))
    }

    /// Refuses both reading and writing.
    pub fn closed() -> Self {
        Self(Rc::new(Open::Closed))
    }

    /// The end to read and the end to write.
    pub fn pipe() -> (Self, Self) {
        Self::ends(Pipe { capacity: PIPE_CAPACITY, ..Pipe::default() })
    }

    /// A pipe that never makes its writer wait, for output that is wanted whole.
    pub fn collector() -> (Self, Self) {
        Self::ends(Pipe { capacity: usize::MAX, ..Pipe::default() })
    }

    pub fn of_bytes(bytes: Vec<u8>) -> Self {
        Self::ends(Pipe { bytes: RefCell::new(bytes), ..Pipe::default() }).0
    }

    fn ends(pipe: Pipe) -> (Self, Self) {
        let pipe = Rc::new(pipe);
        (Self(Rc::new(Open::Reading(pipe.clone()))), Self(Rc::new(Open::Writing(pipe))))
    }

    /// The same for all copies of a descriptor, for as long as one is open.
    pub fn address(&self) -> usize {
        Rc::as_ptr(&self.0).addr()
    }

    /// Whether this would read what is written to `output`, since both are one file and there is more to read.
    pub fn feeds_on(&self, output: &Self) -> bool {
        let (Open::File { handle, .. }, Open::File { handle: other, .. }) = (&*self.0, &*output.0) else {
            return false;
        };
        handle.is_same_file(other) && handle.size() > Some(handle.position())
    }

    /// Whether both lead to one file or pipe.
    pub fn is_same(&self, other: &Self) -> bool {
        match (&*self.0, &*other.0) {
            (Open::File { handle, .. }, Open::File { handle: other, .. }) => {
                handle.is_same_file(other) || handle.is_same_device(other)
            }
            _ => Rc::ptr_eq(&self.0, &other.0),
        }
    }

    pub fn is_host(&self) -> bool {
        matches!(&*self.0, Open::Host(_))
    }

    pub fn handle(&self) -> Option<&Handle> {
        if let Open::File { handle, .. } = &*self.0 { Some(handle) } else { None }
    }

    /// Nothing for a pipe.
    pub fn stat(&self) -> Option<Stat> {
        let Open::File { handle, .. } = &*self.0 else { return None };
        let (kind, size) = handle.size().map_or((Kind::Device, 0), |size| (Kind::File, size));
        Some(Stat { kind, size, mode: 0o644, mtime: 0 })
    }

    /// What opening a descriptor's name gives in Linux: a regular file has a position of its own, and anything else is shared.
    pub fn reopened(self, access: Access) -> Result<Self, Errno> {
        if let (Open::Reading(pipe) | Open::Writing(pipe), Access::Update) = (&*self.0, access) {
            pipe.both_ways.update(|count| count + 1);
            return Ok(Self(Rc::new(Open::Both(pipe.clone()))));
        }
        let Open::File { handle, writes, .. } = &*self.0 else { return Ok(self) };
        let Some(handle) = handle.reopened(access == Access::Append) else { return Ok(self) };
        // The file may lie in a read-only folder, which only its path could tell.
        if access != Access::Read && !writes {
            return Err(Errno::Access);
        } else if access == Access::Replace {
            handle.truncate();
        }
        Ok(Self::file(handle, matches!(access, Access::Read | Access::Update), access != Access::Read))
    }

    /// Writes without waiting for room. Whoever does so again and again must await `room` in between.
    pub fn write_now(&self, bytes: &[u8]) -> Result<(), Errno> {
        match &*self.0 {
            _ if bytes.is_empty() => {}
            Open::Host(stream) => host::tell(*stream, bytes),
            Open::File { handle, writes: true, .. } => handle.write(bytes)?,
            Open::Writing(pipe) | Open::Both(pipe) if pipe.is_broken() => return Err(Errno::Pipe),
            Open::Writing(pipe) | Open::Both(pipe) => {
                let mut held = pipe.bytes.borrow_mut();
                if pipe.taken.get() * 2 >= held.len() {
                    held.drain(..pipe.taken.take());
                }
                held.extend_from_slice(bytes);
                pipe.readers.wake();
            }
            _ => return Err(Errno::BadFile),
        }
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        matches!(&*self.0, Open::Writing(pipe) | Open::Both(pipe) if pipe.held() > pipe.capacity && !pipe.is_broken())
    }

    pub async fn room(&self) {
        poll_fn(|context| match &*self.0 {
            Open::Writing(pipe) | Open::Both(pipe) if self.is_full() => {
                pipe.writers.add(context);
                Poll::Pending
            }
            _ => Poll::Ready(()),
        })
        .await;
    }

    pub async fn write(&self, bytes: &[u8]) -> Result<(), Errno> {
        self.write_now(bytes)?;
        self.room().await;
        match &*self.0 {
            // More than the pipe holds was never read, so a real write would not have ended.
            Open::Writing(pipe) | Open::Both(pipe) if pipe.held() > pipe.capacity => Err(Errno::Pipe),
            _ => Ok(()),
        }
    }

    /// As `write`, and leaves `bytes` empty. An empty pipe takes the buffer itself, which saves a copy.
    pub async fn hand_over(&self, bytes: &mut Vec<u8>) -> Result<(), Errno> {
        if let Open::Writing(pipe) = &*self.0
            && pipe.held() == 0
            && !pipe.is_broken()
        {
            std::mem::swap(bytes, &mut pipe.bytes.borrow_mut());
            pipe.taken.set(0);
            pipe.readers.wake();
            bytes.clear();
        }
        let written = self.write(bytes).await;
        bytes.clear();
        written
    }

    /// A number that grows whenever something is read.
    fn progress(&self) -> u64 {
        match &*self.0 {
            Open::File { handle, .. } => handle.position(),
            Open::Reading(pipe) | Open::Both(pipe) => pipe.reads.get(),
            _ => 0,
        }
    }

    /// Whether a read would return at once.
    pub fn is_ready(&self) -> bool {
        !matches!(&*self.0, Open::Reading(pipe) | Open::Both(pipe) if pipe.held() == 0 && !pipe.is_broken())
    }

    pub async fn ready(&self) {
        poll_fn(|context| match &*self.0 {
            Open::Reading(pipe) | Open::Both(pipe) if !self.is_ready() => {
                pipe.readers.add(context);
                Poll::Pending
            }
            _ => Poll::Ready(()),
        })
        .await;
    }

    /// Once `ready`: shows `take` some of the next bytes, and consumes as many as it says. False at the end.
    pub fn scan(&self, take: &mut dyn FnMut(&[u8]) -> usize) -> Result<bool, Errno> {
        match &*self.0 {
            Open::File { handle, reads: true, .. } => handle.scan(take),
            Open::Reading(pipe) | Open::Both(pipe) if pipe.held() == 0 => Ok(false),
            Open::Reading(pipe) | Open::Both(pipe) => {
                pipe.reads.set(pipe.reads.get() + 1);
                pipe.taken.set(pipe.taken.get() + take(&pipe.bytes.borrow()[pipe.taken.get()..]));
                if pipe.held() <= pipe.capacity {
                    pipe.writers.wake();
                }
                Ok(true)
            }
            _ => Err(Errno::BadFile),
        }
    }

    /// Appends some bytes to `buffer` and says how many: none at the end of the input.
    pub async fn read(&self, buffer: &mut Vec<u8>) -> Result<usize, Errno> {
        self.ready().await;
        let start = buffer.len();
        match &*self.0 {
            // A reader that stops early must leave the writer of much more than that a broken pipe.
            Open::Reading(pipe) if pipe.held() / 2 > pipe.capacity.max(PIPE_CAPACITY) && !pipe.is_broken() => {
                self.scan(&mut |bytes| {
                    buffer.extend_from_slice(&bytes[..PIPE_CAPACITY]);
                    PIPE_CAPACITY
                })?;
            }
            Open::Reading(pipe) | Open::Both(pipe) if start == 0 && pipe.taken.get() == 0 => {
                std::mem::swap(buffer, &mut pipe.bytes.borrow_mut());
                pipe.reads.set(pipe.reads.get() + u64::from(!buffer.is_empty()));
                pipe.writers.wake();
            }
            Open::File { handle, reads: true, .. } => handle.read(buffer)?,
            _ => drop(self.scan(&mut |bytes| {
                buffer.extend_from_slice(bytes);
                bytes.len()
            })?),
        }
        Ok(buffer.len() - start)
    }

    pub async fn read_all(&self) -> Result<Vec<u8>, Errno> {
        let mut bytes = Vec::new();
        while self.read(&mut bytes).await? > 0 {}
        Ok(bytes)
    }

    /// Leaves the last bytes that were read to the next reader.
    pub fn give_back(&self, bytes: &[u8]) {
        match &*self.0 {
            _ if bytes.is_empty() => {}
            Open::File { handle, .. } => handle.step_back(bytes.len()),
            Open::Reading(pipe) | Open::Both(pipe) => {
                drop(pipe.bytes.borrow_mut().splice(..pipe.taken.take(), bytes.iter().copied()))
            }
            _ => {}
        }
    }
}

/// The standard input of a loop, and its `progress` when the loop began. It does not keep a pipe open.
#[derive(Clone, Default)]
pub struct LoopInput(Weak<Open>, u64);

/// A process's open descriptors, by number.
#[derive(Clone, Default)]
pub struct Descriptors {
    open: Vec<(i32, Stream)>,
    loop_input: LoopInput,
}

impl Descriptors {
    pub fn standard(input: Stream, output: Stream, errors: Stream) -> Self {
        Self { open: vec![(0, input), (1, output), (2, errors)], loop_input: LoopInput::default() }
    }

    pub fn get(&self, number: i32) -> Option<&Stream> {
        self.open.iter().find(|(open, _)| *open == number).map(|(_, stream)| stream)
    }

    /// Opens or closes a descriptor, and gives back what it was.
    pub fn set(&mut self, number: i32, stream: Option<Stream>) -> Option<Stream> {
        let old = self.open.iter().position(|(open, _)| *open == number).map(|at| self.open.swap_remove(at).1);
        self.open.extend(stream.map(|stream| (number, stream)));
        old
    }

    /// Notes that a loop begins, and gives what `end_loop` needs. Of loops that share an input, the outermost counts.
    pub fn begin_loop(&mut self) -> LoopInput {
        let outer = self.loop_input.clone();
        if let Some(input) = self.get(0).filter(|input| input.address() != outer.0.as_ptr().addr()) {
            self.loop_input = LoopInput(Rc::downgrade(&input.0), input.progress());
        }
        outer
    }

    pub fn end_loop(&mut self, outer: LoopInput) {
        self.loop_input = outer;
    }

    /// Whether a loop around this process has read from its standard input, as `while read` has.
    pub fn input_feeds_a_loop(&self) -> bool {
        let LoopInput(stream, start) = &self.loop_input;
        self.get(0).is_some_and(|input| input.address() == stream.as_ptr().addr() && input.progress() > *start)
    }

    /// The stream that a path such as `/dev/stderr` or `/dev/fd/63` stands for, if it is such a path.
    pub fn named(&self, path: &str) -> Option<Result<Stream, Errno>> {
        let number = match path {
            "/dev/stdin" => 0,
            "/dev/stdout" => 1,
            "/dev/stderr" => 2,
            _ => path.strip_prefix("/dev/fd/").or_else(|| path.strip_prefix("/proc/self/fd/"))?.parse().ok()?,
        };
        Some(self.get(number).cloned().ok_or(Errno::NoEntry))
    }
}
