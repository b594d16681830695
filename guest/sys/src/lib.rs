//! What every part of the guest stands on: the host, files, the clock, processes, and the layer that commands share.
//!
//! Only `host` and `heap` know that this is WebAssembly. Built for any other target, `host` is a stand-in for tests.

pub mod calls;
pub mod catalog;
pub mod clock;
pub mod common;
pub mod ending;
pub mod executor;
#[cfg(target_arch = "wasm32")]
pub mod heap;
pub mod host;
pub mod locale;
pub mod notice;
pub mod process;
pub mod random;
pub mod scheduler;
pub mod signals;
pub mod stream;
pub mod time;
pub mod vfs;
