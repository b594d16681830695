//! A QuickJS runtime and its event loop.

use super::realm::{Event, Operation, Realm};
use super::{TOOLS, library, natives};
use crate::executor::Task;
use crate::host;
use crate::process::Process;
use crate::session::Ending;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use rquickjs::{Context, Ctx, Function, Object, Persistent, Result, Runtime, TypedArray, Value, qjs};
use std::cell::Cell;
use std::rc::Rc;

/// QuickJS measures only the stack in linear memory. Each call also takes two or three times as much of the host's
/// stack, so this must stay under a third of what the host allows, or recursion cannot be caught.
const STACK: usize = 1200 * 1024;
/// A collection touches every page of the starting image, so a small run should never need one.
const FIRST_COLLECTION: usize = 8 << 20;

// Fields drop in this order, and QuickJS wants every value gone before its runtime.
pub struct Engine {
    /// What lib/run.js exports.
    hooks: Persistent<Object<'static>>,
    realm: Rc<Realm>,
    has_tools: Cell<bool>,
    context: Context,
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.realm.reset();
    }
}

fn or_crash<T>(result: Result<T>) -> T {
    result.unwrap_or_else(|error| host::stop("crash", &format!("JavaScript failed to start: {error}")))
}

impl Engine {
    pub fn new(realm: Realm) -> Self {
        let realm = Rc::new(realm);
        let runtime = or_crash(Runtime::new());
        runtime.set_max_stack_size(STACK);
        runtime.set_gc_threshold(FIRST_COLLECTION);
        let tracked = realm.clone();
        runtime.set_host_promise_rejection_tracker(Some(Box::new(move |ctx, promise, reason, handled| {
            // SAFETY: a promise is an object, and the address is only used as a key.
            let address = unsafe { qjs::JS_VALUE_GET_PTR(promise.as_raw()) }.addr();
            let mut rejections = tracked.rejections.borrow_mut();
            if handled {
                rejections.swap_remove(&address);
            } else {
                rejections.insert(address, (Persistent::save(&ctx, promise), Persistent::save(&ctx, reason)));
            }
        })));
        let context = or_crash(Context::full(&runtime));
        let hooks = context.with(|ctx| {
            let booted = natives::build(&ctx, &realm)
                .and_then(|native| library::compile(ctx.clone(), "boot".to_owned())?.call::<_, Object<'_>>((native,)));
            let hooks =
                booted.unwrap_or_else(|_| host::stop("crash", &format!("lib/boot.js failed: {:?}", ctx.catch())));
            Persistent::save(&ctx, hooks)
        });
        Self { hooks, realm, has_tools: Cell::new(false), context }
    }

    /// Loads what most scripts use, to make it part of the starting image.
    pub fn warm_up(&self) {
        Task::new(self.run("", None, "warm", None)).settle();
        self.context.runtime().run_gc();
    }

    pub async fn run(&self, source: &str, file: Option<&str>, mode: &str, process: Option<&Process>) -> Ending {
        let tools = TOOLS.with_borrow(|tools| tools.as_ref().filter(|_| !self.has_tools.replace(true)).cloned());
        self.turn(|_, hooks| hooks.get::<_, Function<'_>>("run")?.call((source, file, mode, tools)));
        let mut operations = FuturesUnordered::<Operation>::new();
        loop {
            if let Some(process) = process {
                self.flush(process).await;
            }
            if let Some(ending) = self.realm.ending.take() {
                self.realm.reset();
                return ending;
            }
            operations.extend(self.realm.started.borrow_mut().drain(..));
            if !self.realm.is_waiting() {
                self.turn(|_, hooks| hooks.get::<_, Function<'_>>("idle")?.call(()));
                // A script can break the hooks by tampering with built-ins. It must not spin the loop.
                if !self.realm.is_waiting() {
                    self.realm.ending.borrow_mut().get_or_insert_with(|| Ending { status: 1, ..Ending::default() });
                }
            } else if let Some(Ok((id, event))) = operations.next().await
                && let Some(waiter) = self.realm.finish(id)
            {
                self.turn(|ctx, _| deliver(ctx, &waiter.callback.restore(ctx)?, event));
            }
        }
    }

    /// Runs `act` and every job that follows from it. Jobs cannot be discarded, so those that are left when the script
    /// has ended run too, but can no longer do anything.
    fn turn(&self, act: impl for<'js> FnOnce(&Ctx<'js>, &Object<'js>) -> Result<()>) {
        self.context.with(|ctx| {
            let hooks = or_crash(self.hooks.clone().restore(&ctx));
            let report = |hook: &str, error: Value<'_>| {
                let error = or_crash(Persistent::save(&error.ctx().clone(), error).restore(&ctx));
                let reported = || hooks.get::<_, Function<'_>>(hook)?.call::<_, ()>((error,));
                if !self.realm.has_ended() && reported().is_err() {
                    ctx.catch();
                    self.realm.ending.borrow_mut().get_or_insert_with(|| Ending { status: 1, ..Ending::default() });
                }
            };
            if act(&ctx, &hooks).is_err() {
                report("uncaught", ctx.catch());
            }
            loop {
                while run_job(&ctx).unwrap_or_else(|error| {
                    report("uncaught", error);
                    true
                }) {}
                let unhandled = self.realm.rejections.take();
                if unhandled.is_empty() {
                    return;
                }
                for (_, reason) in unhandled.into_values() {
                    report("unhandled", or_crash(reason.restore(&ctx)));
                }
            }
        });
    }

    async fn flush(&self, process: &Process) {
        for (stream, bytes) in self.realm.output.take() {
            if (if stream == 1 { &process.stdout } else { &process.stderr }).write(&bytes).await.is_err() {
                self.realm.ending.replace(Some(Ending { status: 141, ..Ending::default() }));
                return;
            }
        }
    }
}

/// Whether there was a job to run, or what it threw.
fn run_job<'js>(ctx: &Ctx<'js>) -> std::result::Result<bool, Value<'js>> {
    let mut job_context = std::ptr::null_mut();
    // SAFETY: the runtime is locked, and has this one context.
    match unsafe { qjs::JS_ExecutePendingJob(qjs::JS_GetRuntime(ctx.as_raw().as_ptr()), &raw mut job_context) } {
        ..0 => Err(ctx.catch()),
        ran => Ok(ran > 0),
    }
}

fn deliver<'js>(ctx: &Ctx<'js>, callback: &Function<'js>, event: Event) -> Result<()> {
    match event {
        Event::Timer => callback.call(()),
        Event::Call(_, Ok(json)) => callback.call((ctx.json_parse(json)?,)),
        Event::Call(id, Err(refusal)) => callback.call((refusal.message, refusal.code, id)),
        Event::Shell(done) => callback.call((
            done.status,
            TypedArray::new(ctx.clone(), done.stdout)?,
            TypedArray::new(ctx.clone(), done.stderr)?,
        )),
    }
}
