//! What one engine's natives and its event loop share.

use crate::outline;
use futures_util::future::{AbortHandle, Abortable, LocalBoxFuture};
use rquickjs::{Function, Object, Persistent, Promise, Value};
use std::cell::{Cell, RefCell, RefMut};
use std::collections::BTreeMap;
use sys::calls::Refusal;
use sys::ending::{Ending, Fault};
use sys::process::{Captured, Env, Process};

/// What an operation ends with.
pub enum Event {
    Timer,
    /// The tool's result; or the call's id, its refusal, and an error that was made at the call.
    Call(Result<Vec<u8>, (u32, Refusal, Option<Held>)>),
    Shell(Captured),
}

pub type Operation = Abortable<LocalBoxFuture<'static, (u32, Event)>>;

pub struct Waiter {
    pub callback: Persistent<Function<'static>>,
    keeps_alive: bool,
    abort: AbortHandle,
}

type Held = Persistent<Value<'static>>;

#[derive(Default)]
pub struct Script {
    pub source: String,
    /// Its absolute path, if it came from a file.
    pub file: Option<String>,
    /// `node -p`: the source is an expression to print.
    pub prints: bool,
}

impl Script {
    pub fn name(&self) -> &str {
        self.file.as_deref().unwrap_or("script.js")
    }

    /// Whether it may be a function's body as it stands.
    pub fn is_plain(&self) -> bool {
        let Self { source, prints, .. } = self;
        let is_module = source.contains("import") || source.contains("export");
        !(*prints || is_module || source.starts_with(['#', '\u{feff}']) || outline::looks_typed(source))
    }
}

#[derive(Default)]
pub struct Realm {
    pub script: RefCell<Script>,
    /// The script's promise, until its outcome has been dealt with.
    pub main: RefCell<Option<Persistent<Promise<'static>>>>,
    /// What the script returned, as JSON.
    pub value: RefCell<Option<String>>,
    /// The object in which the script leaves its last expression, which counts only as long as nothing is printed.
    pub holder: RefCell<Option<Persistent<Object<'static>>>>,
    /// A module of lib/ holds something of this run, such as a listener, an exit code or a queued tick.
    pub has_state: Cell<bool>,
    /// Runs as a command of the shell, whose streams can only be written between turns of the event loop.
    pub is_child: bool,
    pub output: RefCell<Vec<(i32, Vec<u8>)>>,
    pub argv: Vec<String>,
    pub stdin: RefCell<Option<Vec<u8>>>,
    /// The environment and the folder, taken from the shell when first needed.
    surroundings: RefCell<Option<(Env, String)>>,
    pub ending: RefCell<Option<Ending>>,
    /// Begun since the event loop last looked.
    pub started: RefCell<Vec<Operation>>,
    waiters: RefCell<BTreeMap<u32, Waiter>>,
    alive: Cell<usize>,
    next_id: Cell<u32>,
    /// Rejected promises that have no handler yet, with their reasons, by the promise's address.
    pub rejections: RefCell<indexmap::IndexMap<usize, (Held, Held)>>,
}

impl Realm {
    pub fn child(process: &Process, argv: Vec<String>, stdin: Option<Vec<u8>>) -> Self {
        let surroundings = RefCell::new(Some((process.env.clone(), process.cwd.clone())));
        Self { is_child: true, argv, stdin: RefCell::new(stdin), surroundings, ..Self::default() }
    }

    pub fn surroundings(&self) -> RefMut<'_, (Env, String)> {
        RefMut::map(self.surroundings.borrow_mut(), |known| known.get_or_insert_with(shell::surroundings))
    }

    pub fn has_ended(&self) -> bool {
        self.ending.borrow().is_some()
    }

    /// The first ending stands.
    pub fn end(&self, status: i32, error: Option<Fault>) {
        self.ending.borrow_mut().get_or_insert_with(|| Ending { status, value: self.value.take(), error });
    }

    /// `callback` is called from the event loop when `work` is done.
    pub fn start(&self, callback: Function<'_>, work: impl Future<Output = Event> + 'static) -> u32 {
        let id = self.next_id.get().wrapping_add(1);
        self.next_id.set(id);
        let (abort, registration) = AbortHandle::new_pair();
        self.started.borrow_mut().push(Abortable::new(Box::pin(async move { (id, work.await) }), registration));
        let callback = Persistent::save(&callback.ctx().clone(), callback);
        self.waiters.borrow_mut().insert(id, Waiter { callback, keeps_alive: true, abort });
        self.alive.set(self.alive.get() + 1);
        id
    }

    /// Stops waiting for an operation, whether it is done or not.
    pub fn finish(&self, id: u32) -> Option<Waiter> {
        self.keep_alive(id, false);
        self.waiters.borrow_mut().remove(&id)
    }

    pub fn cancel(&self, id: u32) {
        if let Some(waiter) = self.finish(id) {
            waiter.abort.abort();
        }
    }

    pub fn keep_alive(&self, id: u32, keep: bool) {
        if let Some(waiter) = self.waiters.borrow_mut().get_mut(&id) {
            self.alive.set(self.alive.get() + usize::from(keep) - usize::from(waiter.keeps_alive));
            waiter.keeps_alive = keep;
        }
    }

    pub fn is_waiting(&self) -> bool {
        self.alive.get() > 0
    }

    /// Nothing that one run began may reach the next.
    pub fn reset(&self) {
        self.script.take();
        self.main.take();
        self.holder.take();
        self.started.take();
        self.waiters.take();
        self.rejections.take();
        self.surroundings.take();
        self.alive.set(0);
    }
}
