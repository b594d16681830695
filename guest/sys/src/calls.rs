//! Tool calls that wait for the host.
//!
//! Arguments and results are JSON. If they hold something that JSON cannot, a NUL and a random marker follow, and each
//! such value is a string that begins with the marker. specs/guest-protocol.md has the details.

use crate::host::{self, Frame};
use crate::random;
use serde::Deserialize;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

#[derive(Deserialize)]
pub struct Refusal {
    pub code: String,
    pub message: String,
    /// The chain forbade the call, as opposed to the tool failing.
    pub denied: bool,
}

/// The tool's result, or why there is none.
pub type Reply = Result<Vec<u8>, Refusal>;

#[derive(Default)]
struct Slot {
    reply: Option<Reply>,
    waker: Option<Waker>,
}

thread_local! {
    static NEXT_ID: Cell<u32> = const { Cell::new(0) };
    static WAITING: RefCell<BTreeMap<u32, Slot>> = const { RefCell::new(BTreeMap::new()) };
}

pub fn begin_run() {
    NEXT_ID.set(0);
}

/// A marker for one call's arguments. It is random, so that no data can hold it.
pub fn new_marker() -> String {
    format!("{:016x}{:016x}", random::next_u64(), random::next_u64())
}

/// A result's JSON, and its marker if it has one.
pub fn split_marker(result: &[u8]) -> (&[u8], Option<&str>) {
    match memchr::memchr(0, result) {
        Some(at) => (&result[..at], str::from_utf8(&result[at + 1..]).ok()),
        None => (result, None),
    }
}

/// The call goes out with this step's answer, whether or not anything awaits it.
pub fn call(method: &str, json: &[u8]) -> Call {
    let id = NEXT_ID.replace(NEXT_ID.get() + 1);
    // A NUL ends the name. No tool's name holds one, so a name that does is sent as one that the host will refuse.
    host::frame(Frame::Call, id, &[method.replace('\0', "\u{fffd}").as_bytes(), &[0], json]);
    WAITING.with_borrow_mut(|waiting| waiting.insert(id, Slot::default()));
    Call { id }
}

/// Takes back every call that `act` makes, for code that cannot wait for an answer.
pub fn withdrawn_after<T>(act: impl FnOnce() -> T) -> T {
    let (next_id, frames) = (NEXT_ID.get(), host::frames_length());
    let outcome = act();
    NEXT_ID.set(next_id);
    host::truncate_frames(frames);
    outcome
}

pub fn are_waiting() -> bool {
    WAITING.with_borrow(|waiting| !waiting.is_empty())
}

pub fn deliver(id: u32, reply: Reply) {
    let waker = WAITING.with_borrow_mut(|waiting| {
        let slot = waiting.get_mut(&id)?;
        slot.reply = Some(reply);
        slot.waker.take()
    });
    if let Some(waker) = waker {
        waker.wake();
    }
}

pub struct Call {
    pub id: u32,
}

impl Future for Call {
    type Output = Reply;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Reply> {
        WAITING.with_borrow_mut(|waiting| {
            let slot = waiting.entry(self.id).or_default();
            slot.reply.take().map(Poll::Ready).unwrap_or_else(|| {
                slot.waker = Some(context.waker().clone());
                Poll::Pending
            })
        })
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        WAITING.with_borrow_mut(|waiting| waiting.remove(&self.id));
    }
}
