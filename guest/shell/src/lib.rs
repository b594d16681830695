//! An interpreter of bash 5.2's language.
//!
//! `syntax` parses a line, `expand` turns its words into fields, and `execute` runs it, as a builtin or as one of the
//! `programs`. A process is a copy of `state::Shell` with its own descriptors, and all of them share one thread.
//!
//! One shell lasts for the sandbox's life. This file runs scripts in it, and tells the host what they leave behind.

mod arithmetic;
mod builtins;
mod execute;
mod expand;
mod options;
mod programs;
mod quoting;
mod saved;
mod state;
mod syntax;
mod text;
mod variables;

use saved::{Saved, Settings};
use state::Shell;
use std::cell::RefCell;
use std::rc::Rc;
use syntax::Parser;
use sys::common::Command;
use sys::ending::{Ending, Fault};
use sys::host::{self, Frame, Request};
use sys::process::Env;
use sys::signals::Identity;
use sys::stream::{Descriptors, Stream};
use sys::vfs::{self, Place, USUAL_UMASK};
use sys::{clock, scheduler};
use text::{Text, show};
use variables::{EXPORTED, Value, Variables};

const HOME: &str = "/workspace";
const ENVIRONMENT: [(&str, &str); 7] = [
    ("HOME", HOME),
    ("LANG", "C.UTF-8"),
    ("PATH", "/usr/bin:/bin"),
    ("PWD", HOME),
    ("SHLVL", "1"),
    ("TMPDIR", "/tmp"),
    ("USER", "sandbox"),
];

struct Session {
    shell: Shell,
    /// The variables of a new shell, and the last state that the host has heard of.
    initial: Variables,
    saved: Saved,
}

thread_local! {
    static SESSION: RefCell<Option<Box<Session>>> = const { RefCell::new(None) };
}

fn take_session() -> Box<Session> {
    SESSION.take().unwrap_or_else(|| host::stop("crash", "the shell is in use"))
}

/// Makes a new shell, which can run these commands.
pub fn initialise(commands: impl Iterator<Item = &'static Command>) {
    programs::install(commands);
    let mut initial = Variables::initial();
    ENVIRONMENT.into_iter().for_each(|(name, value)| initial.define(name, Value::text(value), EXPORTED));
    let identity = Identity::default().child(false);
    let shell = Shell {
        variables: initial.clone(),
        options: options::Options::initial(),
        name: Text::new(b"bash".to_vec()),
        last_word: b"bash".to_vec(),
        cwd: HOME.into(),
        place: Place::new(HOME),
        umask: USUAL_UMASK,
        root_id: identity.publish(),
        identity,
        started_with: Some(b'c'),
        ..Shell::default()
    };
    SESSION.set(Some(Box::new(Session { saved: Saved::of(&shell, &initial), shell, initial })));
}

pub fn restore(json: &[u8]) {
    let mut session = take_session();
    session.saved = host::parse(json);
    session.saved.apply(&mut session.shell);
    SESSION.set(Some(session));
}

/// The exported variables and the folder that the last shell run left, where JavaScript starts too.
pub fn surroundings() -> (Env, String) {
    let session = take_session();
    let env = session.shell.environment().iter().map(|(name, value)| (show(name).into(), show(value).into())).collect();
    let cwd = session.shell.place.path().to_string();
    SESSION.set(Some(session));
    (env, cwd)
}

pub fn umask() -> u32 {
    SESSION.with_borrow(|session| session.as_ref().map_or(USUAL_UMASK, |session| session.shell.umask))
}

/// The run ends when the script and all of its background jobs have.
pub async fn run(script: String) -> Ending {
    let mut session = take_session();
    let shell = &mut session.shell;
    let before = (shell.variables.clone(), shell.functions.clone(), shell.aliases.clone(), Settings::of(shell));
    let start = shell.place.path();
    let ending = scheduler::run(|spawner| {
        shell.spawner = spawner;
        run_script(shell, script)
    })
    .await;
    let Session { shell, initial, saved } = &mut *session;
    // A later run's `$PWD` is to be a path that still leads to the folder.
    let end = shell.place.path();
    if end != shell.cwd && end != start && !vfs::real_path(&shell.cwd).is_ok_and(|real| *real == *end) {
        shell.cwd = end;
    }
    let is_unchanged = shell.variables.is_same(&before.0)
        && Rc::ptr_eq(&shell.functions, &before.1)
        && Rc::ptr_eq(&shell.aliases, &before.2)
        && Settings::of(shell) == before.3
        && *saved.place() == *shell.place.path();
    if let Some(state) = (!is_unchanged).then(|| Saved::of(shell, initial)).filter(|state| state != saved) {
        host::frame(Frame::Shell, 0, &[&serde_json::to_vec(&state).unwrap_or_default()]);
        *saved = state;
    }
    SESSION.set(Some(session));
    ending
}

async fn run_script(shell: &mut Shell, script: String) -> Ending {
    let input = Stream::of_bytes(Vec::new());
    shell.first_input = input.address();
    shell.identity.status.set(None);
    shell.ignore_quit();
    shell.descriptors = Descriptors::standard(input, Stream::host(Request::Stdout), Stream::host(Request::Stderr));
    if shell.epoch == 0 {
        shell.epoch = clock::now();
    }
    let (mut text, mut error) = (script.into_bytes(), None);
    text.retain(|byte| *byte != 0);
    (shell.script, shell.first_arguments) = (Some(Text::new(text.clone())), shell.arguments.clone());
    let flow = shell.run_lines(Parser::new(text, 1), None).await.map(|found| {
        error = found.map(|found| Fault {
            kind: "script".to_owned(),
            message: found.message,
            line: Some(found.line),
            call: None,
        });
    });
    let status = shell.finish(if error.is_some() { Err(state::Stop::Exit(2)) } else { flow }).await;
    // Files are forgotten between runs, and a coprocess must see the end of its input.
    shell.descriptors = Descriptors::default();
    shell.forget_run();
    // To the jobs that go on, `$$` has ended, and so no signal of theirs is left for the next run.
    shell.identity.end(status);
    Ending { status, error, value: None }
}
