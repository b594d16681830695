//! What a running command has of the shell: its arguments, environment, folder and streams.

use crate::executor;
use crate::vfs::{self, Errno, Reader};
use bashkit::{CommandContext, CommandOutput, FileSystem};
use futures_util::FutureExt;
use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

pub use crate::shell::Stdin;

pub type Env = HashMap<String, String>;

pub struct Process {
    pub name: String,
    /// Without the command's name.
    pub args: Vec<String>,
    /// Exported variables only.
    pub env: Env,
    pub cwd: String,
    pub stdin: Stdin,
    pub stdout: Sink,
    pub stderr: Sink,
    /// Only the shell's view of the file system knows the `/dev/fd/N` of a process substitution.
    shell_view: Arc<dyn FileSystem>,
}

impl Process {
    pub fn new(context: CommandContext<'_>) -> Self {
        Self {
            name: context.name.to_owned(),
            args: context.args.to_vec(),
            env: context.env.clone(),
            cwd: context.cwd.to_string_lossy().into_owned(),
            stdin: Stdin::new(context.stdin),
            stdout: Sink(Destination::Stream(context.stdout)),
            stderr: Sink(Destination::Stream(context.stderr)),
            shell_view: context.fs,
        }
    }

    /// An operand as the absolute path that `vfs` wants.
    pub fn path(&self, operand: &str) -> String {
        vfs::join(&self.cwd, operand)
    }

    pub fn open(&self, operand: &str) -> Result<Reader, Errno> {
        if operand.starts_with("/dev/fd/") {
            let bytes = self.shell_view.read_file(Path::new(operand)).now_or_never();
            return bytes.and_then(Result::ok).map(Reader::from_bytes).ok_or(Errno::NoEntry);
        }
        vfs::open(&self.path(operand))
    }

    /// The stream that an operand such as `/dev/stderr` names, if it names one.
    pub fn stream(&self, operand: &str) -> Option<Sink> {
        match operand {
            "/dev/stdout" | "/dev/fd/1" => Some(self.stdout.clone()),
            "/dev/stderr" | "/dev/fd/2" => Some(self.stderr.clone()),
            _ if operand.starts_with("/dev/fd/") => {
                Some(Sink(Destination::Substitution(self.shell_view.clone(), operand.to_owned())))
            }
            _ => None,
        }
    }
}

#[derive(Clone)]
pub struct Sink(Destination);

#[derive(Clone)]
enum Destination {
    Stream(CommandOutput),
    Substitution(Arc<dyn FileSystem>, String),
}

impl Sink {
    pub async fn write(&self, bytes: &[u8]) -> Result<(), Errno> {
        let written = match &self.0 {
            Destination::Stream(stream) => stream.write_all(bytes).await,
            Destination::Substitution(view, path) => view.append_file(Path::new(path), bytes).await,
        };
        // Let the reader have it now: if this command never waits again, the host must still get what it printed.
        executor::yield_now().await;
        written.map_err(|error| match error {
            bashkit::Error::Io(error) if error.kind() == ErrorKind::BrokenPipe => Errno::Pipe,
            _ => Errno::BadFile,
        })
    }
}
