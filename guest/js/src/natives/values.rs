//! What printing and cloning need to know of a value, and JavaScript cannot ask.

use rquickjs::convert::List;
use rquickjs::function::Func;
use rquickjs::promise::PromiseState;
use rquickjs::{Array, Ctx, Error, Exception, Object, Promise, Result, Value, qjs};

/// # Safety
/// `value` must be a reference of this context that the caller owns.
unsafe fn owned<'js>(ctx: &Ctx<'js>, value: qjs::JSValue) -> Result<Value<'js>> {
    unsafe { if qjs::JS_IsException(value) { Err(Error::Exception) } else { Ok(Value::from_raw(ctx.clone(), value)) } }
}

/// An error that gets its stack when it is first thrown.
pub fn error_without_stack<'js>(ctx: &Ctx<'js>) -> Result<Value<'js>> {
    let model = Exception::from_message(ctx.clone(), "")?;
    // SAFETY: the class is that of errors, whose objects need no more than this to be complete.
    unsafe { owned(ctx, qjs::JS_NewObjectClass(ctx.as_raw().as_ptr(), qjs::JS_GetClassID(model.as_raw()))) }
}

/// The engine's name for the kind of an object, such as "Map" or "Uint8Array".
fn class_of<'js>(ctx: Ctx<'js>, object: Object<'js>) -> Result<Value<'js>> {
    let raw = ctx.as_raw().as_ptr();
    // SAFETY: the object is live, and the atom is freed once it has been read.
    unsafe {
        if qjs::JS_IsProxy(object.as_raw()) {
            return rquickjs::String::from_str(ctx, "Proxy").map(rquickjs::String::into_value);
        }
        let atom = qjs::JS_GetClassName(qjs::JS_GetRuntime(raw), qjs::JS_GetClassID(object.as_raw()));
        let name = qjs::JS_AtomToString(raw, atom);
        qjs::JS_FreeAtom(raw, atom);
        owned(&ctx, name)
    }
}

/// The target and the handler, or nothing if the proxy is revoked.
fn proxy_parts<'js>(ctx: Ctx<'js>, proxy: Object<'js>) -> Option<Vec<Value<'js>>> {
    // SAFETY: both functions check that they were given a proxy, and return a new reference.
    let parts = [qjs::JS_GetProxyTarget, qjs::JS_GetProxyHandler]
        .map(|get| unsafe { owned(&ctx, get(ctx.as_raw().as_ptr(), proxy.as_raw())) });
    parts.into_iter().collect::<Result<_>>().inspect_err(|_| drop(ctx.catch())).ok()
}

fn promise_state<'js>(ctx: Ctx<'js>, promise: Promise<'js>) -> Result<List<(&'static str, Value<'js>)>> {
    let state = match promise.state() {
        PromiseState::Pending => "pending",
        PromiseState::Resolved => "fulfilled",
        PromiseState::Rejected => "rejected",
    };
    // SAFETY: the value is a promise, and its result comes as a new reference.
    Ok(List((state, unsafe { owned(&ctx, qjs::JS_PromiseResult(ctx.as_raw().as_ptr(), promise.as_raw())) }?)))
}

/// An array's own keys but its indices, without making a string of each of those.
fn named_keys<'js>(ctx: Ctx<'js>, array: Object<'js>) -> Result<Array<'js>> {
    let keys = Array::new(ctx.clone())?;
    let (raw, mut table, mut count) = (ctx.as_raw().as_ptr(), std::ptr::null_mut(), 0);
    let flags = (qjs::JS_GPN_STRING_MASK | qjs::JS_GPN_SYMBOL_MASK).cast_signed();
    // SAFETY: on success the table holds `count` entries, and it is freed after the last use.
    unsafe {
        if qjs::JS_GetOwnPropertyNames(raw, &raw mut table, &raw mut count, array.as_raw(), flags) < 0 {
            return Err(Error::Exception);
        }
        let filled = std::slice::from_raw_parts(table, count as usize)
            .iter()
            .filter(|entry| entry.atom & INDEX_ATOM == 0)
            .try_for_each(|entry| keys.set(keys.len(), owned(&ctx, qjs::JS_AtomToValue(raw, entry.atom))?));
        qjs::JS_FreePropertyEnum(raw, table, count);
        filled.map(|()| keys)
    }
}

/// The bit by which QuickJS marks an atom that is an array index.
const INDEX_ATOM: qjs::JSAtom = 1 << 31;

/// The bytes of the whole guest, and those that this engine has allocated.
fn memory_usage(ctx: Ctx<'_>) -> Vec<f64> {
    // SAFETY: the structure is plain numbers, which the call fills in.
    let usage = unsafe {
        let mut usage = std::mem::zeroed::<qjs::JSMemoryUsage>();
        qjs::JS_ComputeMemoryUsage(qjs::JS_GetRuntime(ctx.as_raw().as_ptr()), &raw mut usage);
        usage
    };
    vec![core::arch::wasm32::memory_size(0) as f64 * 65536.0, usage.malloc_size as f64]
}

pub fn install(native: &Object<'_>) -> Result<()> {
    native.set("classOf", Func::from(class_of))?;
    native.set("proxyParts", Func::from(proxy_parts))?;
    native.set("promiseState", Func::from(promise_state))?;
    native.set("namedKeys", Func::from(named_keys))?;
    native.set("memoryUsage", Func::from(memory_usage))
}
