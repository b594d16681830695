//! A QuickJS runtime and its event loop.

use super::natives::Text;
use super::realm::{Event, Operation, Realm, Script, Waiter};
use super::{library, natives, outline, tools};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use rquickjs::function::IntoArgs;
use rquickjs::promise::PromiseState;
use rquickjs::{Context, Ctx, FromJs, Function, Object, Persistent, Promise, Result, Runtime, TypedArray, Value, qjs};
use std::cell::Cell;
use std::rc::Rc;
use sys::ending::Ending;
use sys::executor::Task;
use sys::host::{self, Request};
use sys::process::Process;
use sys::{calls, heap};

/// QuickJS measures only the stack in linear memory. Each call also takes about four times as much of the host's
/// stack, so this must stay under a fifth of what the host allows, or recursion cannot be caught.
const STACK: usize = 1200 * 1024;
/// A collection touches every page of the starting image, so a small run should never need one.
const FIRST_COLLECTION: usize = 8 << 20;
const TOO_LARGE: &str = "The value of the last expression is too large to keep: print or return what you need of it.\n";
const LARGEST_SMALL_BLOCK: qjs::size_t = 504;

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
            let address = address(&promise);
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
        self.turn(|ctx| self.hook(ctx, "warm", ()));
        Task::new(self.run(Script::default(), None)).settle();
        self.has_tools.set(false);
        self.context.runtime().run_gc();
    }

    /// QuickJS serves small blocks from arenas, one size each. Using up the gaps in those of the image leaves a single
    /// new arena for each size, so a first run writes to few pages. The block that is taken from it keeps it alive.
    pub fn close_arenas(&self) {
        for size in (8..=LARGEST_SMALL_BLOCK).step_by(8) {
            // SAFETY: the context is live, and the blocks are never used.
            while heap::is_in_image(unsafe { qjs::js_malloc(self.context.as_raw().as_ptr(), size) }.addr()) {}
        }
    }

    // A script that merely computes is run from here to its end: each call into lib/run.js costs time, and in a new
    // sandbox a page fault for each object that it touches.
    pub async fn run(&self, script: Script, process: Option<&Process>) -> Ending {
        self.realm.script.replace(script);
        self.turn(|ctx| self.begin(ctx));
        let mut operations = FuturesUnordered::<Operation>::new();
        loop {
            if let Some(process) = process {
                self.flush(process).await;
            }
            if self.realm.has_ended() {
                self.keep_last_expression();
            }
            if let Some(ending) = self.realm.ending.take() {
                self.realm.reset();
                return ending;
            }
            operations.extend(self.realm.started.borrow_mut().drain(..));
            if self.realm.is_waiting() {
                if let Some(Ok((id, event))) = operations.next().await
                    && let Some(waiter) = self.realm.finish(id)
                {
                    self.turn(|ctx| self.deliver(ctx, waiter, event));
                }
                continue;
            }
            let has_settled = self.realm.main.borrow().is_none();
            if has_settled && !self.realm.has_state.get() {
                self.realm.end(0, None);
                continue;
            }
            self.turn(|ctx| self.hook(ctx, "idle", (has_settled,)));
            // A script can break the hooks by tampering with built-ins. It must not spin the loop.
            if !self.realm.is_waiting() {
                self.realm.end(1, None);
            }
        }
    }

    fn hook<'js, T: FromJs<'js>>(&self, ctx: &Ctx<'js>, name: &str, args: impl IntoArgs<'js>) -> Result<T> {
        self.hooks.clone().restore(ctx)?.get::<_, Function<'js>>(name)?.call(args)
    }

    fn begin(&self, ctx: &Ctx<'_>) -> Result<()> {
        if self.realm.has_state.take() {
            self.hook::<()>(ctx, "forget", ())?;
        }
        if !self.has_tools.replace(true) {
            tools::define_globals(ctx, || self.hooks.clone().restore(ctx)?.get("settleTool"))?;
        }
        let (main, may_keep) = self.compile(ctx)?;
        let holder = may_keep.then(|| Object::new_proto(ctx.clone(), None)).transpose()?;
        self.realm.holder.replace(holder.clone().map(|holder| Persistent::save(ctx, holder)));
        let promise: Promise<'_> = holder.map_or_else(|| main.call(()), |holder| main.call((holder,)))?;
        self.realm.main.replace(Some(Persistent::save(ctx, promise)));
        if self.realm.has_state.get() { self.hook(ctx, "drainTicks", ()) } else { Ok(()) }
    }

    /// The script as a function, and whether that takes an object to leave its last expression in.
    fn compile<'js>(&self, ctx: &Ctx<'js>) -> Result<(Function<'js>, bool)> {
        let (script, is_main) = (self.realm.script.borrow(), !self.realm.is_child);
        if script.is_plain() {
            let keeping = is_main.then(|| outline::keeping_last_expression(&script.source)).flatten();
            let (parameter, body) = keeping.as_ref().map_or(("", &script.source), |body| (outline::HOLDER, body));
            match natives::evaluate(ctx, &["(async function (", parameter, ") {", body, "\n})"], script.name()) {
                Ok(main) => return Ok((main.get()?, keeping.is_some())),
                // It may be TypeScript. If not, the hook meets this error again.
                Err(_) => drop(ctx.catch()),
            }
        }
        Ok((self.hook(ctx, "compile", (script.prints,))?, is_main))
    }

    /// Once the script has ended, so that no getter or `toJSON` in the value can have an effect.
    fn keep_last_expression(&self) {
        let is_quiet = |ending: &Ending| ending.status == 0 && ending.error.is_none() && ending.value.is_none();
        let Some(holder) = self.realm.holder.take().filter(|_| self.realm.ending.borrow().iter().all(is_quiet)) else {
            return;
        };
        self.turn(|ctx| {
            let value: Value<'_> = holder.restore(ctx)?.get("value")?;
            let json: Value<'_> = if value.is_undefined() { value } else { self.hook(ctx, "lastValue", (value,))? };
            if json.is_null() {
                host::tell(Request::Stderr, TOO_LARGE.as_bytes());
            } else if json.is_string() {
                self.realm.ending.replace(Some(Ending { value: Some(json.get::<Text>()?.0), ..Ending::default() }));
            }
            Ok(())
        });
    }

    fn deliver<'js>(&self, ctx: &Ctx<'js>, waiter: Waiter, event: Event) -> Result<()> {
        let callback = waiter.callback.restore(ctx)?;
        match event {
            Event::Timer => callback.call(()),
            Event::Call(Ok(result)) => callback.call((self.read_result(ctx, result)?,)),
            Event::Call(Err((id, refusal, site))) => {
                let error = site.map_or_else(|| natives::error_without_stack(ctx), |site| site.restore(ctx))?;
                callback.call((self.hook::<Value<'js>>(ctx, "refuse", (error, refusal.message, refusal.code, id))?,))
            }
            Event::Shell(done) => callback.call((
                done.status,
                TypedArray::new(ctx.clone(), done.stdout)?,
                TypedArray::new(ctx.clone(), done.stderr)?,
            )),
        }
    }

    /// The engine reads an ordinary result by itself. lib/values.js reads one that holds bytes or large integers.
    fn read_result<'js>(&self, ctx: &Ctx<'js>, result: Vec<u8>) -> Result<Value<'js>> {
        let (json, marker) = calls::split_marker(&result);
        if marker.is_none() && !natives::has_long_integer(json) {
            return ctx.json_parse(result);
        }
        self.hook(ctx, "readResult", (natives::decode(ctx, json)?, marker))
    }

    /// The script's value or error, the first time that its promise is found in `state`.
    fn outcome<'js>(&self, ctx: &Ctx<'js>, state: PromiseState) -> Option<Value<'js>> {
        let main = self.realm.main.borrow().clone()?.restore(ctx).ok().filter(|main| main.state() == state)?;
        self.realm.main.take();
        self.realm.rejections.borrow_mut().shift_remove(&address(&main));
        // SAFETY: the value is a promise, and its result comes as a new reference.
        Some(unsafe { Value::from_raw(ctx.clone(), qjs::JS_PromiseResult(ctx.as_raw().as_ptr(), main.as_raw())) })
    }

    fn print_returned<'js>(&self, ctx: &Ctx<'js>, value: Value<'js>) -> Result<()> {
        if value.is_undefined() || self.realm.is_child || self.realm.has_ended() {
            return Ok(());
        }
        let json: Option<Text> = if value.is_number() || value.is_string() {
            ctx.json_stringify(&value)?.map(|json| json.get()).transpose()?
        } else {
            self.hook(ctx, "returned", (&value,))?
        };
        let Some(Text(json)) = json else { return Ok(()) };
        let mut text = if value.is_string() { value.get::<Text>()?.0 } else { json.clone() };
        if !text.ends_with('\n') {
            text.push('\n');
        }
        host::tell(Request::Stdout, text.as_bytes());
        self.realm.value.replace(Some(json));
        Ok(())
    }

    fn report<'js>(&self, ctx: &Ctx<'js>, error: Value<'js>, is_rejection: bool) {
        if !self.realm.has_ended() && self.hook::<()>(ctx, "report", (error, is_rejection)).is_err() {
            ctx.catch();
            self.realm.end(1, None);
        }
    }

    /// Runs `act` and every job that follows from it. Jobs cannot be discarded, so those that are left when the script
    /// has ended run too, but can no longer do anything.
    fn turn(&self, act: impl FnOnce(&Ctx<'_>) -> Result<()>) {
        self.context.with(|ctx| {
            let check = |done: Result<()>| done.unwrap_or_else(|_| self.report(&ctx, ctx.catch(), false));
            check(act(&ctx));
            loop {
                if let Some(error) = self.outcome(&ctx, PromiseState::Rejected) {
                    self.report(&ctx, error, false);
                } else if let Some(done) = run_job(&ctx) {
                    check(done);
                } else if let Some(value) = self.outcome(&ctx, PromiseState::Resolved) {
                    check(self.print_returned(&ctx, value));
                } else if self.realm.rejections.borrow().is_empty() {
                    return;
                } else {
                    for (_, reason) in self.realm.rejections.take().into_values() {
                        self.report(&ctx, or_crash(reason.restore(&ctx)), true);
                    }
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

/// Runs the next job, if there is one.
fn run_job(ctx: &Ctx<'_>) -> Option<Result<()>> {
    let mut job_context = std::ptr::null_mut();
    // SAFETY: the runtime is locked, and has this one context.
    match unsafe { qjs::JS_ExecutePendingJob(qjs::JS_GetRuntime(ctx.as_raw().as_ptr()), &raw mut job_context) } {
        ..0 => Some(Err(rquickjs::Error::Exception)),
        0 => None,
        1.. => Some(Ok(())),
    }
}

fn address(promise: &Value<'_>) -> usize {
    // SAFETY: a promise is an object, and the address is only used as a key.
    unsafe { qjs::JS_VALUE_GET_PTR(promise.as_raw()) }.addr()
}
