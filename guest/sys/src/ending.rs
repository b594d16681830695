//! How a run ends, in any language.

use serde::{Deserialize, Serialize};

#[derive(Default)]
pub struct Ending {
    pub status: i32,
    /// What JavaScript returned, as JSON.
    pub value: Option<String>,
    pub error: Option<Fault>,
}

#[derive(Default, Deserialize, Serialize)]
pub struct Fault {
    pub kind: String,
    pub message: String,
    pub line: Option<u32>,
    /// The call whose failure ended the script.
    pub call: Option<u32>,
}
