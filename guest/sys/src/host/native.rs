//! A stand-in for the host, so that native tests can run commands. It has two empty folders, and gathers output.

use super::{Frame, Request};
use std::cell::RefCell;

thread_local! {
    static OUTPUT: RefCell<[Vec<u8>; 2]> = RefCell::default();
    static FRAMES: RefCell<Vec<(Frame, Vec<u8>)>> = RefCell::default();
}

/// What has been written to stdout and to stderr since the last call.
pub fn take_output() -> [Vec<u8>; 2] {
    OUTPUT.take()
}

pub fn take_frames() -> Vec<(Frame, Vec<u8>)> {
    FRAMES.take()
}

pub fn tell(kind: Request, payload: &[u8]) {
    if let Request::Stdout | Request::Stderr = kind {
        OUTPUT.with_borrow_mut(|output| output[kind as usize - 1].extend_from_slice(payload));
    }
}

pub fn ask<T>(kind: Request, payload: &[u8], read: impl FnOnce(&[u8]) -> T) -> T {
    let folder = |name| {
        serde_json::json!({
            "name": name, "kind": "dir", "mode": 0o755, "mtime": 0, "size": 0, "target": "", "stored": false,
            "locked": false
        })
    };
    let answer = match (kind, payload) {
        (Request::Stat, b"/tmp") => folder("tmp"),
        (Request::Stat, b"/workspace") => folder("workspace"),
        (Request::Stat, _) => serde_json::Value::Null,
        (Request::List, b"") => serde_json::json!([folder("tmp"), folder("workspace")]),
        _ => serde_json::json!([]),
    };
    read(answer.to_string().as_bytes())
}

pub fn ask_into(kind: Request, payload: &[u8], buffer: &mut Vec<u8>, _most: usize) {
    ask(kind, payload, |answer| buffer.extend_from_slice(answer));
}

pub fn stop(kind: &str, message: &str) -> ! {
    std::panic::resume_unwind(Box::new(format!("{kind}: {message}")))
}

pub fn frame(kind: Frame, _id: u32, parts: &[&[u8]]) {
    FRAMES.with_borrow_mut(|frames| frames.push((kind, parts.concat())));
}

pub fn frames_length() -> usize {
    FRAMES.with_borrow(Vec::len)
}

pub fn truncate_frames(length: usize) {
    FRAMES.with_borrow_mut(|frames| frames.truncate(length));
}
