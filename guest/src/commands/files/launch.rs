//! Runs a command for `xargs` or `find`.

use crate::commands::common::{Failure, Output};
use crate::process::Process;
use crate::shell::{self, Captured};

/// The bytes of arguments at which GNU's tools start another command.
pub const COMMAND_SIZE: usize = 128 * 1024;

pub async fn run(process: &Process, words: &[String], folder: &str) -> Captured {
    let script: Vec<String> = words.iter().map(|word| shell::quote(word)).collect();
    Box::pin(shell::capture(&script.join(" "), &process.env, folder, Vec::new())).await
}

/// Passes on what it printed, and gives its status.
pub async fn deliver(process: &Process, done: Captured, out: &mut Output) -> Result<i32, Failure> {
    out.write(&done.stdout).await?;
    out.flush().await?;
    if !done.stderr.is_empty() {
        let _ = process.stderr.write(&done.stderr).await;
    }
    Ok(done.status)
}
