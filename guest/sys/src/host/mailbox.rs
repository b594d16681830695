//! The memory through which the host and the guest talk.

use super::{Frame, Request};
use std::cell::{Cell, RefCell};

/// The inbox's size in the starting image, so that ordinary messages need no call to `reserve`.
pub const INBOX: usize = 64 * 1024;

#[repr(C)]
struct Mailbox {
    request: Cell<u32>,
    out_at: Cell<*const u8>,
    out_length: Cell<usize>,
    in_at: Cell<*mut u8>,
    in_capacity: Cell<usize>,
    in_length: Cell<usize>,
}

thread_local! {
    static MAILBOX: Mailbox = const {
        Mailbox {
            request: Cell::new(0),
            out_at: Cell::new(std::ptr::null()),
            out_length: Cell::new(0),
            in_at: Cell::new(std::ptr::null_mut()),
            in_capacity: Cell::new(0),
            in_length: Cell::new(0),
        }
    };
    static INCOMING: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
    static OUTGOING: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

#[link(wasm_import_module = "amla")]
unsafe extern "C" {
    safe fn request();
}

#[unsafe(no_mangle)]
extern "C" fn mailbox() -> *const Mailbox {
    MAILBOX.with(std::ptr::from_ref)
}

/// Makes the inbox hold at least `size` bytes.
#[unsafe(no_mangle)]
pub extern "C" fn reserve(size: usize) {
    INCOMING.with_borrow_mut(|inbox| {
        *inbox = Vec::new();
        inbox.reserve_exact(size);
        MAILBOX.with(|mailbox| {
            mailbox.in_at.set(inbox.as_mut_ptr());
            mailbox.in_capacity.set(inbox.capacity());
        });
    });
}

fn with_inbox<T>(read: impl FnOnce(&[u8]) -> T) -> T {
    MAILBOX.with(|mailbox| {
        let length = mailbox.in_length.get().min(mailbox.in_capacity.get());
        // SAFETY: the host has written that many bytes to the inbox, which only the host's next turn replaces.
        read(unsafe { std::slice::from_raw_parts(mailbox.in_at.get(), length) })
    })
}

/// A copy, since the answer to a request overwrites the inbox. The previous step's answer is forgotten.
pub fn take_message() -> Vec<u8> {
    OUTGOING.with_borrow_mut(|outbox| {
        outbox.clear();
        outbox.shrink_to(INBOX);
    });
    let message = with_inbox(<[u8]>::to_vec);
    if message.len() > 16 * INBOX {
        reserve(INBOX);
    }
    message
}

fn point_at(bytes: &[u8]) {
    MAILBOX.with(|mailbox| {
        mailbox.out_at.set(bytes.as_ptr());
        mailbox.out_length.set(bytes.len());
    });
}

pub fn tell(kind: Request, payload: &[u8]) {
    point_at(payload);
    MAILBOX.with(|mailbox| mailbox.request.set(kind as u32));
    request();
}

/// `read` must not make a request itself.
pub fn ask<T>(kind: Request, payload: &[u8], read: impl FnOnce(&[u8]) -> T) -> T {
    tell(kind, payload);
    with_inbox(read)
}

/// As `ask`, for an answer of at most `most` bytes. The end of `buffer` is the inbox meanwhile, which saves a copy.
pub fn ask_into(kind: Request, payload: &[u8], buffer: &mut Vec<u8>, most: usize) {
    buffer.reserve(most);
    let end = buffer.spare_capacity_mut().as_mut_ptr().cast();
    MAILBOX.with(|mailbox| {
        let inbox = (mailbox.in_at.replace(end), mailbox.in_capacity.replace(most));
        tell(kind, payload);
        if mailbox.in_at.replace(inbox.0) != end || mailbox.in_length.get() > most {
            stop("crash", "the host sent more than was asked for");
        }
        mailbox.in_capacity.set(inbox.1);
        // SAFETY: the host has written that many bytes there, and they fit.
        unsafe { buffer.set_len(buffer.len() + mailbox.in_length.get()) }
    });
}

/// Has the host cut the run off. It allocates nothing, so it works when memory has run out.
pub fn stop(kind: &str, message: &str) -> ! {
    let (mut payload, mut length) = ([0; 512], 0);
    for (slot, byte) in payload.iter_mut().zip(kind.bytes().chain([0]).chain(message.bytes())) {
        *slot = byte;
        length += 1;
    }
    tell(Request::Stop, &payload[..length]);
    core::arch::wasm32::unreachable()
}

pub fn frame(kind: Frame, id: u32, parts: &[&[u8]]) {
    OUTGOING.with_borrow_mut(|outbox| {
        let length: usize = parts.iter().map(|part| part.len()).sum();
        outbox.push(kind as u8);
        outbox.extend_from_slice(&id.to_le_bytes());
        outbox.extend_from_slice(&length.to_le_bytes());
        for part in parts {
            outbox.extend_from_slice(part);
        }
    });
}

pub fn frames_length() -> usize {
    OUTGOING.with_borrow(Vec::len)
}

pub fn truncate_frames(length: usize) {
    OUTGOING.with_borrow_mut(|outbox| outbox.truncate(length));
}

pub fn publish() {
    OUTGOING.with_borrow(|outbox| point_at(outbox));
}
