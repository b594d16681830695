//! The only module that exchanges bytes with the host.

#[cfg(target_arch = "wasm32")]
mod mailbox;
#[cfg(not(target_arch = "wasm32"))]
mod native;

#[cfg(target_arch = "wasm32")]
pub use mailbox::*;
#[cfg(not(target_arch = "wasm32"))]
pub use native::*;

/// What the guest asks or tells in the middle of a step.
#[derive(Clone, Copy)]
pub enum Request {
    Stdout = 1,
    Stderr = 2,
    Stat = 3,
    List = 4,
    Read = 5,
    Catalog = 6,
    Change = 7,
    Content = 8,
    Stop = 9,
    Resume = 10,
    Discard = 11,
}

/// The frames of a step's answer.
#[derive(Clone, Copy)]
pub enum Frame {
    Call = 1,
    Wait = 2,
    Shell = 3,
    Value = 4,
    Error = 5,
    End = 6,
}

/// What the host says is trusted, so an answer that does not parse is a fault to report, not to work around.
pub fn parse<T: serde::de::DeserializeOwned>(json: &[u8]) -> T {
    serde_json::from_slice(json).unwrap_or_else(|error| stop("crash", &format!("unreadable host message: {error}")))
}
