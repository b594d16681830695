//! JavaScript: one engine that lasts for the sandbox's life, and a new one for each `node` command.

mod engine;
mod library;
mod natives;
mod node;
mod realm;

use engine::Engine;
use realm::{Realm, Script};
use std::cell::RefCell;
use sys::common::Command;
use sys::ending::Ending;
use sys::host;
use sys::process::Process;

thread_local! {
    static MAIN: RefCell<Option<Engine>> = const { RefCell::new(None) };
    /// The host's list of tool names, as JSON. It is parsed only when JavaScript runs.
    static TOOLS: RefCell<Option<String>> = const { RefCell::new(None) };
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

pub fn offer_tools(json: &[u8]) {
    // The three keys take six quotes, so a seventh means that a tool is named. Without one there is nothing to install.
    let names_a_tool = memchr::memchr_iter(b'"', json).nth(6).is_some();
    TOOLS.set(names_a_tool.then(|| String::from_utf8_lossy(json).into_owned()));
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
