//! Standard input. What a command is handed is the input itself, or a ticket for one that several commands share.

use crate::vfs::{Errno, Reader};
use bashkit::CommandInput;
use futures_util::FutureExt;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

const TICKET: &str = "amla-shared-input-5f0c9e71-";
const PIECE: usize = 64 * 1024;
/// Nothing says when a shared input is done with. So each place in a script keeps its latest ones, up to this size.
const KEPT_BYTES: usize = 32 << 20;
const KEPT_AT_LEAST: usize = 2;
const OVERHEAD: usize = 4096;

#[derive(Default)]
struct Table {
    inputs: BTreeMap<u64, Rc<Shared>>,
    /// For each place: its inputs with their sizes, oldest first, and their total size.
    places: BTreeMap<String, (VecDeque<(u64, usize)>, usize)>,
}

thread_local! {
    static TABLE: RefCell<Table> = RefCell::default();
    static ISSUED: Cell<u64> = const { Cell::new(0) };
}

pub fn end_run() {
    TABLE.take();
}

enum Source {
    Ended,
    Pipe(CommandInput),
    Device(RefCell<Reader>),
}

pub struct Shared {
    source: Source,
    buffer: RefCell<Vec<u8>>,
    position: Cell<usize>,
    is_begun: Cell<bool>,
}

impl Shared {
    pub fn of_bytes(bytes: Vec<u8>) -> Self {
        Self { source: Source::Ended, buffer: RefCell::new(bytes), position: Cell::new(0), is_begun: Cell::new(false) }
    }

    pub fn of_device(reader: Reader) -> Self {
        Self { source: Source::Device(RefCell::new(reader)), ..Self::of_bytes(Vec::new()) }
    }

    /// Takes what has arrived, and waits for nothing.
    pub fn of_command(input: CommandInput) -> Self {
        let mut bytes = Vec::new();
        loop {
            match input.read_chunk().now_or_never() {
                Some(Ok(Some(chunk))) => bytes.extend_from_slice(&chunk),
                Some(Ok(None)) => return Self::of_bytes(bytes),
                _ => return Self { source: Source::Pipe(input), ..Self::of_bytes(bytes) },
            }
        }
    }

    pub fn into_ticket(self, place: &str) -> Vec<u8> {
        if self.buffer.borrow().starts_with(TICKET.as_bytes()) {
            return self.buffer.into_inner();
        }
        let (number, size) = (ISSUED.replace(ISSUED.get() + 1), self.buffer.borrow().capacity() + OVERHEAD);
        TABLE.with_borrow_mut(|Table { inputs, places }| {
            inputs.insert(number, Rc::new(self));
            let (kept, total) = places.entry(place.to_owned()).or_default();
            kept.push_back((number, size));
            *total += size;
            while *total > KEPT_BYTES
                && kept.len() > KEPT_AT_LEAST
                && let Some((oldest, size)) = kept.pop_front()
            {
                inputs.remove(&oldest);
                *total -= size;
            }
        });
        format!("{TICKET}{number}\n").into_bytes()
    }

    /// Nothing if `bytes` are no ticket.
    pub fn redeem(bytes: &[u8]) -> Option<Result<Rc<Self>, Errno>> {
        let number = str::from_utf8(bytes.strip_prefix(TICKET.as_bytes())?).ok()?.trim_end().parse().ok()?;
        Some(TABLE.with_borrow(|table| table.inputs.get(&number).cloned().ok_or(Errno::BadFile)))
    }

    /// False at the end of the input.
    async fn fill(&self) -> Result<bool, Errno> {
        let mut more = Vec::new();
        match &self.source {
            Source::Ended => return Ok(false),
            Source::Pipe(pipe) => more = pipe.read_chunk().await.map_err(|_| Errno::Io)?.unwrap_or_default(),
            Source::Device(reader) => drop(reader.borrow_mut().read(&mut more)?),
        }
        let mut buffer = self.buffer.borrow_mut();
        buffer.drain(..self.position.take());
        buffer.extend_from_slice(&more);
        Ok(!more.is_empty())
    }

    /// Appends to `out` as many bytes as `length` asks for once it has seen enough, or else all that there are.
    pub async fn take(&self, out: &mut Vec<u8>, length: &dyn Fn(&[u8]) -> Option<usize>) -> Result<usize, Errno> {
        let count = loop {
            let wanted = length(&self.buffer.borrow()[self.position.get()..]);
            if let Some(count) = wanted {
                break count;
            } else if !self.fill().await? {
                break self.buffer.borrow().len() - self.position.get();
            }
        };
        self.is_begun.set(true);
        let start = self.position.replace(self.position.get() + count);
        out.extend_from_slice(&self.buffer.borrow()[start..start + count]);
        Ok(count)
    }
}

/// Clones share one position.
#[derive(Clone)]
pub struct Stdin {
    own: CommandInput,
    /// Known after the first read.
    shared: Rc<OnceCell<Option<Rc<Shared>>>>,
    was_begun: Rc<Cell<bool>>,
}

impl Stdin {
    pub fn new(own: CommandInput) -> Self {
        Self { own, shared: Rc::default(), was_begun: Rc::default() }
    }

    /// Whether an earlier command has read from this input, as `read` has in a loop. Known after the first read.
    pub fn was_begun(&self) -> bool {
        self.was_begun.get()
    }

    /// Leaves bytes that were read and not used to the next command, if there can be one.
    pub fn give_back(&self, bytes: &[u8]) {
        if let Some(Some(shared)) = self.shared.get() {
            let end = shared.position.get();
            let start = end.saturating_sub(bytes.len());
            shared.buffer.borrow_mut().splice(start..end, bytes.iter().copied());
            shared.position.set(start);
        }
    }

    /// Appends some bytes to `buffer` and says how many: none at the end of the input.
    pub async fn read(&self, buffer: &mut Vec<u8>) -> Result<usize, Errno> {
        loop {
            if let Some(Some(shared)) = self.shared.get() {
                return shared.take(buffer, &|bytes| (!bytes.is_empty()).then(|| bytes.len().min(PIECE))).await;
            }
            let chunk = self.own.read_chunk().await.map_err(|_| Errno::Io)?.unwrap_or_default();
            if self.shared.get().is_none() {
                let shared = Shared::redeem(&chunk).transpose()?;
                self.was_begun.set(shared.as_ref().is_some_and(|shared| shared.is_begun.get()));
                if self.shared.get_or_init(|| shared).is_some() {
                    continue;
                }
            }
            buffer.extend_from_slice(&chunk);
            return Ok(chunk.len());
        }
    }
}
