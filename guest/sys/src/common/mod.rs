//! The layer that every command shares: options, input, output and errors.

pub mod escape;
pub mod float;
pub mod format;
pub mod glob;
mod input;
mod options;
mod output;
pub mod pattern;
pub mod size;

pub use input::Input;
pub use options::Options;
pub use output::Output;

use crate::process::Process;
use crate::vfs::Errno;
use futures_util::future::LocalBoxFuture;
use std::fmt::Display;

/// A program that the shell can run.
pub struct Command {
    pub name: &'static str,
    /// The status for a wrong option or an unreadable file, which differs between the real commands.
    pub trouble: i32,
    pub run: for<'a> fn(&'a Process, &'a mut Output) -> LocalBoxFuture<'a, Outcome>,
}

impl Command {
    pub async fn execute(&self, process: &Process) -> i32 {
        crate::locale::note_command(process);
        let mut out = Output::stdout(process);
        let outcome = (self.run)(process, &mut out).await;
        let flushed = out.flush().await;
        match outcome.and_then(|status| flushed.map(|()| status)) {
            Ok(status) => status,
            Err(failure) => failure.report(process, self.trouble).await,
        }
    }
}

/// A command's exit status, or why it stopped early.
pub type Outcome = Result<i32, Failure>;

#[derive(Debug)]
pub enum Failure {
    /// Printed to stderr after the command's name. The status is the command's usual one for trouble.
    Message(String),
    /// The same, with a status of its own.
    Status(i32, String),
    /// Nobody reads the output any more: end quietly, as SIGPIPE would.
    BrokenPipe,
    /// `--help` or `--version`: print this and succeed.
    Help(String),
}

impl Failure {
    pub fn new(message: impl Display) -> Self {
        Self::Message(message.to_string())
    }

    /// `name: No such file or directory`, and the like.
    pub fn file(name: &str, errno: Errno) -> Self {
        Self::Message(format!("{name}: {errno}"))
    }

    /// Tells the user, and gives the exit status. A command that carries on with its next operand calls this itself.
    pub async fn report(self, process: &Process, trouble: i32) -> i32 {
        let (status, message) = match self {
            Self::Message(message) => (trouble, message),
            Self::Status(status, message) => (status, message),
            Self::BrokenPipe => return 141,
            Self::Help(text) => return process.stdout.write(text.as_bytes()).await.map_or(trouble, |()| 0),
        };
        warn(process, message).await;
        status
    }
}

/// Prints `command: message` to stderr.
pub async fn warn(process: &Process, message: impl Display) {
    // With stderr closed there is nobody left to tell; the status still says it.
    let _ = process.stderr.write(format!("{}: {message}\n", process.name).as_bytes()).await;
}
