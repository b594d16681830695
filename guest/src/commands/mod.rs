//! Our own commands: those where bashkit's is wrong, capped or slow, and those that reach the host.
//!
//! A command is a module with `pub async fn run(process: &Process, out: &mut Output) -> Outcome`.

pub mod common;

use crate::process::Process;
use common::{Outcome, Output};
use futures_util::future::LocalBoxFuture;

pub struct Command {
    pub name: &'static str,
    /// The status for a wrong option or an unreadable file, which differs between the real commands.
    trouble: i32,
    run: for<'a> fn(&'a Process, &'a mut Output) -> LocalBoxFuture<'a, Outcome>,
}

impl Command {
    pub async fn execute(&self, process: &Process) -> i32 {
        let mut out = Output::stdout(process);
        let outcome = (self.run)(process, &mut out).await;
        let flushed = out.flush().await;
        match outcome.and_then(|status| flushed.map(|()| status)) {
            Ok(status) => status,
            Err(failure) => failure.report(process, self.trouble).await,
        }
    }
}

macro_rules! commands {
    ($($name:literal => $run:path, $trouble:literal;)*) => {
        &[$(Command { name: $name, trouble: $trouble, run: |process, out| Box::pin($run(process, out)) }),*]
    };
}

mod data;
mod files;
mod languages;
mod sandbox;
mod text;

pub fn all() -> impl Iterator<Item = &'static Command> {
    [data::COMMANDS, files::COMMANDS, languages::COMMANDS, sandbox::COMMANDS, text::COMMANDS].into_iter().flatten()
}

pub use sandbox::sleep::seconds;
pub use sandbox::tool::{DENIED, take_last_denial};
