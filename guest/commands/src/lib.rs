//! The programs that the shell runs.
//!
//! A command is a module with `pub async fn run(process: &Process, out: &mut Output) -> Outcome`.

use sys::common::Command;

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

pub use sandbox::tool::{DENIED, take_last_denial};
