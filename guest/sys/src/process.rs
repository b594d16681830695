//! A running command: its arguments, environment, folder and descriptors, and how it starts another.

use crate::stream::{Descriptors, Stream};
use crate::vfs::{self, Errno, Reader};
use futures_util::future::LocalBoxFuture;
use std::cell::Cell;
use std::collections::BTreeMap;

pub type Env = BTreeMap<String, String>;

pub struct Process {
    pub name: String,
    /// Without the command's name.
    pub args: Vec<String>,
    /// Exported variables only.
    pub env: Env,
    pub cwd: String,
    pub stdout: Stream,
    pub stderr: Stream,
    pub descriptors: Descriptors,
}

impl Process {
    pub fn new(name: String, args: Vec<String>, env: Env, cwd: String, descriptors: Descriptors) -> Self {
        let [stdout, stderr] = [1, 2].map(|number| descriptors.get(number).cloned().unwrap_or_else(Stream::closed));
        Self { name, args, env, cwd, stdout, stderr, descriptors }
    }

    /// An operand as the absolute path that `vfs` wants.
    pub fn path(&self, operand: &str) -> String {
        vfs::join(&self.cwd, operand)
    }

    pub fn open(&self, operand: &str) -> Result<Reader, Errno> {
        vfs::open(&self.path(operand))
    }

    /// The stream that an operand such as `/dev/stderr` names, if it names one.
    pub fn stream(&self, operand: &str) -> Option<Result<Stream, Errno>> {
        self.descriptors.named(operand)
    }

    /// Finds the program by its name, runs it, and gives its status.
    pub async fn run(self) -> i32 {
        match LAUNCHER.get() {
            Some(launch) => launch(self).await,
            None => 127,
        }
    }
}

type Launcher = fn(Process) -> LocalBoxFuture<'static, i32>;

thread_local! {
    static LAUNCHER: Cell<Option<Launcher>> = const { Cell::new(None) };
}

/// Only the shell knows how to find a program, and it is built on top of this crate.
pub fn set_launcher(launcher: Launcher) {
    LAUNCHER.set(Some(launcher));
}

pub struct Captured {
    pub status: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// Runs a script in a child shell, as `bash -c` would.
pub async fn capture(script: &str, env: &Env, cwd: &str, stdin: Vec<u8>) -> Captured {
    capture_from(script, env, cwd, Stream::of_bytes(stdin)).await
}

pub async fn capture_from(script: &str, env: &Env, cwd: &str, stdin: Stream) -> Captured {
    let ((stdout, output), (stderr, errors)) = (Stream::collector(), Stream::collector());
    let descriptors = Descriptors::standard(stdin, output, errors);
    let args = ["-c", "--", script].map(String::from).to_vec();
    let status = Process::new("bash".to_owned(), args, env.clone(), cwd.to_owned(), descriptors).run().await;
    let (stdout, stderr) = (stdout.read_all().await.unwrap_or_default(), stderr.read_all().await.unwrap_or_default());
    Captured { status, stdout, stderr }
}

/// One word, quoted for the shell.
pub fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', "'\\''"))
}
