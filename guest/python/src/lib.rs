//! Python: one interpreter that lasts for the sandbox's life, and a new one for each `python3` or `sqlite3` command.
//!
//! An interpreter is an instance of a second module, whose source is in `module/`. It has nothing of its own but its
//! memory. This crate is its operating system: the host relays each of its requests here, and the answer back.

mod descriptors;
mod interpreter;
mod jobs;
mod locks;
mod message;
mod paths;
mod zones;

use interpreter::Interpreter;
use std::cell::RefCell;
use sys::common::{Command, Outcome, Output};
use sys::ending::Ending;
use sys::host::Request;
use sys::process::{Env, Process};
use sys::stream::{Descriptors, Stream};

thread_local! {
    static MAIN: RefCell<Option<Interpreter>> = const { RefCell::new(None) };
    /// The host's list of tool names, as JSON.
    static TOOLS: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

const fn command(name: &'static str) -> Command {
    Command { name, trouble: 2, run: |process, out| Box::pin(run_command(process, out)) }
}

pub const COMMANDS: &[Command] = &[command("python"), command("python3"), command("sqlite3")];

pub fn offer_tools(json: &[u8]) {
    TOOLS.set(json.to_vec());
}

/// Runs a script in the interpreter whose globals last.
pub async fn run(script: String, (env, cwd): (Env, String)) -> Ending {
    let [stdout, stderr] = [Request::Stdout, Request::Stderr].map(Stream::host);
    let descriptors = Descriptors::standard(Stream::of_bytes(Vec::new()), stdout, stderr);
    let process = Process::new(String::new(), Vec::new(), env, cwd, descriptors);
    let mut interpreter = MAIN.take().unwrap_or_else(Interpreter::new);
    let ending = interpreter.run(&process, &script).await;
    MAIN.set(interpreter.is_alive().then_some(interpreter));
    ending
}

async fn run_command(process: &Process, _: &mut Output) -> Outcome {
    let ending = Interpreter::new().run(process, "").await;
    if let Some(fault) = ending.error {
        sys::common::warn(process, fault.message).await;
    }
    Ok(ending.status)
}
