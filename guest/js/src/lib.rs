//! JavaScript: one engine that lasts for the sandbox's life, and a new one for each `node` command.

mod engine;
mod library;
mod natives;
mod node;
mod outline;
mod realm;
mod tools;

use engine::Engine;
use realm::{Realm, Script};
use std::cell::RefCell;
use sys::common::Command;
use sys::ending::Ending;
use sys::host;
use sys::process::Process;
pub use tools::offer_tools;

thread_local! {
    static MAIN: RefCell<Option<Engine>> = const { RefCell::new(None) };
}

pub const NODE: Command = Command { name: "node", trouble: 9, run: |process, out| Box::pin(node::run(process, out)) };

struct Program {
    source: String,
    /// Its absolute path, if it came from a file.
    file: Option<String>,
    args: Vec<String>,
    /// `node -p`: the source is an expression to print.
    prints: bool,
    stdin: Option<Vec<u8>>,
}

pub fn initialise() {
    let engine = Engine::new(Realm::default());
    engine.warm_up();
    MAIN.set(Some(engine));
}

/// Follows `heap::seal_image`.
pub fn seal_image() {
    MAIN.with_borrow(|engine| engine.as_ref().map(Engine::close_arenas));
}

pub async fn run(source: String) -> Ending {
    let engine = MAIN.take().unwrap_or_else(|| host::stop("crash", "the JavaScript engine is in use"));
    let ending = engine.run(Script { source, ..Script::default() }, None).await;
    MAIN.set(Some(engine));
    ending
}

async fn run_child(program: Program, process: &Process) -> i32 {
    let argv = program.file.iter().cloned().chain(program.args).collect();
    let engine = Engine::new(Realm::child(process, argv, program.stdin));
    engine
        .run(Script { source: program.source, file: program.file, prints: program.prints }, Some(process))
        .await
        .status
}
