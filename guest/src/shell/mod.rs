//! The shell: one that lasts for the sandbox's life, and children for commands and scripts that start their own.

mod absent;
mod build;
mod files;
mod input;
mod kept;
mod printing;
mod programs;
mod reading;
mod rewrite;
mod scripts;
mod state;
mod timeout;
mod waiting;

use crate::executor::Task;
use crate::host::{self, Frame, Request};
use crate::process::Env;
use crate::session::{Ending, Fault};
use crate::{commands, random};
use bashkit::{Bash, Error, ExecOptions, ShellState};
use input::Shared;
use rewrite::rewrite;
use state::Saved;
use std::cell::RefCell;
use std::future::ready;

pub use input::Stdin;

const HOME: &str = "/workspace";
const ENV: [(&str, &str); 5] =
    [("HOME", HOME), ("LANG", "C.UTF-8"), ("PATH", "/usr/bin:/bin"), ("TMPDIR", "/tmp"), ("USER", "sandbox")];

struct Session {
    bash: Bash,
    /// The state of a new shell, and the last that the host has heard of.
    new: ShellState,
    saved: Saved,
    /// `$RANDOM` and `$SECONDS` no longer start from the image's values.
    started: bool,
}

thread_local! {
    static SESSION: RefCell<Option<Box<Session>>> = const { RefCell::new(None) };
}

fn take_session() -> Box<Session> {
    SESSION.take().unwrap_or_else(|| host::stop("crash", "the shell is in use"))
}

pub fn initialise() {
    let env = ENV.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
    let mut bash = build::build(&env, HOME);
    // Whatever bashkit sets up at its first use is then part of the image.
    Task::new(bash.exec(":")).settle();
    let new = bash.shell_state();
    SESSION.set(Some(Box::new(Session { bash, saved: Saved::of(&new, &new), new, started: false })));
}

pub fn restore(json: &[u8]) {
    let mut session = take_session();
    session.saved = host::parse(json);
    session.bash.restore_shell_state(&session.saved.clone().apply(session.new.clone()));
    SESSION.set(Some(session));
}

/// The exported variables and the folder that the last shell run left, where JavaScript starts too.
pub fn surroundings() -> (Env, String) {
    let session = take_session();
    let view = session.bash.shell_state_view();
    SESSION.set(Some(session));
    (view.env, view.cwd.to_string_lossy().into_owned())
}

pub async fn run(script: String) -> Ending {
    let mut session = take_session();
    let is_inert = !session.saved.redefines_commands() && only_runs_programs(&script);
    if !is_inert && !std::mem::replace(&mut session.started, true) {
        let _ = session.bash.exec(&format!("RANDOM={} SECONDS=0", random::next_u64() as u32)).await;
    }
    commands::take_last_denial();
    let to = |stream| {
        move |bytes: Vec<u8>| {
            host::tell(stream, &bytes);
            ready(Ok(()))
        }
    };
    let script = rewrite(&script);
    let execution = session.bash.execute(&script).stdout_fn(to(Request::Stdout)).stderr_fn(to(Request::Stderr));
    let ending = match waiting::without_spinning(execution.into_future()).await {
        Ok(result) => {
            let denial = commands::take_last_denial().filter(|_| result.exit_code == commands::DENIED);
            Ending { status: result.exit_code, error: denial, value: None }
        }
        Err(error) => {
            let (status, fault) = explain(&error);
            Ending { status, error: Some(fault), value: None }
        }
    };
    input::end_run();
    let saved = (!is_inert).then(|| Saved::of(&session.bash.shell_state(), &session.new));
    if let Some(saved) = saved.filter(|saved| *saved != session.saved) {
        host::frame(Frame::Shell, 0, &[&serde_json::to_vec(&saved).unwrap_or_default()]);
        session.saved = saved;
    }
    SESSION.set(Some(session));
    ending
}

/// Such a script neither reads nor changes the shell's state, which saves seeding it and comparing it.
fn only_runs_programs(script: &str) -> bool {
    let mut names = script.split(['|', ';', '&', '\n']).filter_map(|command| command.split_whitespace().next());
    !script.contains(['$', '`', '(', '{', '[']) && names.all(|name| name == "echo" || programs::is_streaming(name))
}

fn explain(error: &Error) -> (i32, Fault) {
    let (status, kind, message, line) = match error {
        Error::Parse { message, line, .. } => (2, "script", message.clone(), u32::try_from(*line).ok()),
        Error::ResourceLimit(limit) => (1, "limit", limit.to_string(), None),
        _ => (1, "script", error.to_string(), None),
    };
    (status, Fault { kind: kind.to_owned(), message, line: line.filter(|line| *line > 0), call: None })
}

pub struct Captured {
    pub status: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// Runs a script in a child shell, as `bash -c` would.
pub async fn capture(script: &str, env: &Env, cwd: &str, stdin: Vec<u8>) -> Captured {
    let mut bash = Box::new(build::build(env, cwd));
    let script = format!("RANDOM={}; {}", random::next_u64() as u32, rewrite(script));
    let stdin = Shared::of_bytes(stdin).into_ticket("child");
    match Box::pin(bash.exec_with_options(&script, ExecOptions::new().stdin(stdin))).await {
        Ok(result) => Captured {
            status: result.exit_code,
            stdout: result.stdout.as_bytes().to_vec(),
            stderr: result.stderr.as_bytes().to_vec(),
        },
        Err(error) => {
            let (status, fault) = explain(&error);
            Captured { status, stdout: Vec::new(), stderr: format!("bash: {}\n", fault.message).into_bytes() }
        }
    }
}

/// One word, quoted for the shell.
pub fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', "'\\''"))
}
