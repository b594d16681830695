//! Output, time, randomness, tool calls, child shells, and the end of a script.

use super::text::{Bytes, Text};
use super::{define, unwind};
use crate::realm::{Event, Realm};
use rquickjs::convert::List;
use rquickjs::function::Func;
use rquickjs::{Ctx, Exception, Function, Object, Persistent, Promise, Result, TypedArray};
use std::collections::BTreeMap;
use std::rc::Rc;
use sys::executor::Task;
use sys::host::{self, Request};
use sys::process::{Captured, Env, capture};
use sys::{calls, clock, random};

/// Noting where a call was made costs as much as the rest of it, so only a run's first calls do. The error of a later
/// one gets the place where it is awaited.
const CALLS_WITH_SITES: u32 = 32;

fn write(realm: &Realm, stream: i32, bytes: Vec<u8>) {
    if !realm.is_child {
        realm.holder.borrow_mut().take_if(|_| !bytes.is_empty());
        return host::tell(if stream == 1 { Request::Stdout } else { Request::Stderr }, &bytes);
    }
    let mut output = realm.output.borrow_mut();
    match output.last_mut() {
        Some((last, gathered)) if *last == stream => gathered.extend(bytes),
        _ => output.push((stream, bytes)),
    }
}

/// `options` may have `cwd`, `env` and `input`.
fn child_shell(realm: &Realm, script: Text, options: &Object<'_>) -> Result<impl Future<Output = Captured> + use<>> {
    let (cwd, env): (Option<Text>, Option<Env>) = (options.get("cwd")?, options.get("env")?);
    let input = options.get::<_, Option<Bytes>>("input")?.map(|bytes| bytes.0).unwrap_or_default();
    let (own_env, own_cwd) = realm.surroundings().clone();
    let cwd = cwd.map_or(own_cwd.clone(), |cwd| sys::vfs::join(&own_cwd, &cwd.0));
    let cwd = sys::vfs::real_path(&cwd).map_err(|errno| super::files::error(options.ctx(), errno))?;
    Ok(async move { capture(&script.0, &env.unwrap_or(own_env), &cwd, input).await })
}

pub fn install<'js>(native: &Object<'js>, realm: &Rc<Realm>) -> Result<()> {
    native.set("now", Func::from(|| clock::now() as f64))?;
    native.set("random", Func::from(|| (random::next_u64() >> 11) as f64 / (1u64 << 53) as f64))?;
    native.set("toolNames", Func::from(crate::tools::names))?;
    native.set("newMarker", Func::from(calls::new_marker))?;
    define!(native, realm, "randomBytes", |ctx, count: usize| {
        let mut bytes = vec![0; count];
        random::fill(&mut bytes);
        TypedArray::new(ctx, bytes)
    });
    define!(native, realm, "write", |ctx, stream: i32, bytes: Bytes| {
        write(&realm, stream, bytes.0);
        Ok(())
    });
    define!(native, realm, "argv", |ctx| Ok(realm.argv.clone()));
    define!(native, realm, "env", |ctx| Ok(realm.surroundings().0.clone().into_iter().collect::<BTreeMap<_, _>>()));
    define!(native, realm, "readStdin", |ctx| {
        // Whoever reads it second finds it at its end.
        match realm.stdin.replace(Some(Vec::new())) {
            None if realm.is_child => Err(Exception::throw_message(&ctx, "stdin must be read by the main script")),
            bytes => TypedArray::new(ctx, bytes.unwrap_or_default()),
        }
    });
    define!(native, realm, "timer", |ctx, millis: f64, callback: Function<'js>| {
        let timer = clock::sleep((millis * 1000.0) as u64);
        Ok(realm.start(callback, async move {
            timer.await;
            Event::Timer
        }))
    });
    define!(native, realm, "cancel", |ctx, id: u32| {
        realm.cancel(id);
        Ok(())
    });
    define!(native, realm, "keepAlive", |ctx, id: u32, keep: bool| {
        realm.keep_alive(id, keep);
        Ok(())
    });
    define!(native, realm, "isWaiting", |ctx| Ok(realm.is_waiting()));
    define!(native, realm, "call", |ctx, method: Text, json: Bytes| {
        let call = calls::call(&method.0, &json.0);
        let site = (call.id < CALLS_WITH_SITES).then(|| Exception::from_message(ctx.clone(), "")).transpose()?;
        let (id, site) = (call.id, site.map(|error| Persistent::save(&ctx, error.into_value())));
        let (promise, resolve, _) = Promise::new(&ctx)?;
        realm.start(resolve, async move { Event::Call(call.await.map_err(|refusal| (id, refusal, site))) });
        Ok(promise)
    });
    define!(native, realm, "shell", |ctx, script: Text, options: Object<'js>, callback: Function<'js>| {
        let child = child_shell(&realm, script, &options)?;
        Ok(realm.start(callback, async move { Event::Shell(child.await) }))
    });
    define!(native, realm, "shellSync", |ctx, script: Text, options: Object<'js>| {
        let child = child_shell(&realm, script, &options)?;
        let Some(done) = calls::withdrawn_after(|| clock::held(|| Task::new(child).settle())) else {
            return Err(Exception::throw_message(
                &ctx,
                "a command that calls a tool or sleeps needs `await shell(command)`",
            ));
        };
        Ok(List((done.status, TypedArray::new(ctx.clone(), done.stdout)?, TypedArray::new(ctx, done.stderr)?)))
    });
    define!(native, realm, "script", |ctx| {
        let script = realm.script.borrow();
        Ok(List((script.source.clone(), script.name().to_owned(), script.file.is_some())))
    });
    define!(native, realm, "end", |ctx, status: i32, fault: Option<Text>| {
        realm.end(status, fault.map(|json| serde_json::from_str(&json.0).unwrap_or_default()));
        Ok(())
    });
    let marked = realm.clone();
    native.set("markState", Func::from(move || marked.has_state.set(true)))?;
    native.set("isChild", realm.is_child)?;
    native.set("unwind", Func::from(|ctx: Ctx<'js>| Err::<(), _>(unwind(&ctx))))
}
