//! What the host says about the tools. It serves help and argument conversion, and grants nothing.

use crate::host::{self, Request};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Entry {
    /// With dots, as scripts write it.
    pub name: String,
    pub summary: String,
    /// The rest is only filled in when one tool is asked for.
    #[serde(default)]
    pub help: String,
    #[serde(default)]
    pub schema: serde_json::Value,
}

/// The tools that the chain allows.
pub fn all() -> Vec<Entry> {
    host::ask(Request::Catalog, b"", host::parse)
}

pub fn find(name: &str) -> Option<Entry> {
    if name.is_empty() { None } else { host::ask(Request::Catalog, name.as_bytes(), host::parse::<Vec<Entry>>).pop() }
}
