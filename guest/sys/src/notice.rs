//! Warnings that the sandbox has done something which a real system would not have.
//!
//! They go straight to the run's stderr. A script that silences a command expects that command's own errors, not these.

use crate::host::{self, Request};
use std::cell::RefCell;
use std::fmt::Arguments;

/// A run gets no more than this many, so that they cannot crowd out its output.
const MOST: usize = 20;

thread_local! {
    static GIVEN: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

pub fn begin_run() {
    GIVEN.take();
}

/// For where bash departs from its own manual, and this shell does not.
#[cold]
pub fn bash_fault(place: &str) {
    give(format_args!("bash 5.2 has a fault with {place}, and may answer otherwise"));
}

/// For what bash refuses or ignores, and this shell does as it was meant.
#[cold]
pub fn lenient(what: &str) {
    give(format_args!("bash would not take {what}"));
}

/// Says each thing once in a run.
#[cold]
pub fn give(message: Arguments<'_>) {
    let line = format!("sandbox: warning: {message}\n");
    GIVEN.with_borrow_mut(|given| {
        if given.len() < MOST && !given.contains(&line) {
            host::tell(Request::Stderr, line.as_bytes());
            given.push(line);
        }
    });
}
