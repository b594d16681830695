//! The guest: JavaScript, a shell and Python's operating system over one file system, stepped by a host.
//!
//! It is a pure function of the host's messages. It holds no key and decides nothing: a tool call is only a request.
//! specs/guest-protocol.md is its contract.

mod session;

use sys::{heap, host};

/// Runs once, at build time. What it leaves in memory is every sandbox's starting image.
#[unsafe(no_mangle)]
extern "C" fn initialise() {
    std::panic::set_hook(Box::new(|panic| match panic.payload_as_str() {
        // A collection refuses 2 GiB without asking the allocator, but that is running out of memory all the same.
        Some("capacity overflow") => host::stop("memory", ""),
        _ => host::stop("crash", &panic.to_string()),
    }));
    host::reserve(host::INBOX);
    shell::initialise(commands::all().chain([&js::NODE]).chain(python::COMMANDS));
    js::initialise();
    heap::seal_image();
    js::seal_image();
}

/// Reads the message in the inbox, runs until everything waits, and leaves the answer in the outbox.
#[unsafe(no_mangle)]
extern "C" fn step() {
    session::step(&host::take_message());
    host::publish();
}
