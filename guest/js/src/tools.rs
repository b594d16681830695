//! The tools' globals. Each is an accessor until it is first used, and only then does lib/tools.js make the functions.
//!
//! This much is done without running JavaScript, which in a new sandbox costs a page fault for most things it touches.

use rquickjs::{Ctx, Error, Function, Result, Value, qjs};
use serde::Deserialize;
use std::cell::RefCell;
use std::ffi::c_int;
use sys::host;

thread_local! {
    /// The host's lists of names, as JSON. They are parsed only when JavaScript runs.
    static NAMES: RefCell<Option<Vec<u8>>> = const { RefCell::new(None) };
}

#[derive(Deserialize)]
struct Globals {
    /// The host chooses which first segments become globals, because it tells the model how to write each call.
    bare: Vec<String>,
}

pub fn offer_tools(json: &[u8]) {
    NAMES.set(Some(json.to_vec()));
}

pub fn names() -> String {
    NAMES.with_borrow(|json| String::from_utf8_lossy(json.as_deref().unwrap_or_default()).into_owned())
}

/// `settle` gives the function that is called with a global's name, and with its new value if it is assigned.
pub fn define_globals<'js>(ctx: &Ctx<'js>, settle: impl Fn() -> Result<Function<'js>>) -> Result<()> {
    let names = NAMES.with_borrow(|json| json.as_deref().map(|json| host::parse::<Globals>(json).bare));
    let (raw, globals) = (ctx.as_raw().as_ptr(), ctx.globals());
    let flags = (qjs::JS_PROP_CONFIGURABLE | qjs::JS_PROP_ENUMERABLE).cast_signed();
    for name in names.unwrap_or_default() {
        let (settle, name): (_, Value<'js>) = (settle()?, rquickjs::String::from_str(ctx.clone(), &name)?.into_value());
        let mut data = [settle.as_raw(), name.as_raw()];
        // SAFETY: the function takes references of its own to `data`, and the property takes over one to the function
        // for its getter and one for its setter.
        let defined = unsafe {
            let accessor = qjs::JS_NewCFunctionData(raw, Some(access), 0, 0, 2, data.as_mut_ptr());
            let (atom, setter) = (qjs::JS_ValueToAtom(raw, name.as_raw()), qjs::JS_DupValue(raw, accessor));
            let defined = qjs::JS_DefinePropertyGetSet(raw, globals.as_raw(), atom, accessor, setter, flags);
            qjs::JS_FreeAtom(raw, atom);
            defined
        };
        if defined < 0 {
            return Err(Error::Exception);
        }
    }
    Ok(())
}

unsafe extern "C" fn access(
    context: *mut qjs::JSContext,
    this: qjs::JSValue,
    count: c_int,
    values: *mut qjs::JSValue,
    _: c_int,
    data: *mut qjs::JSValue,
) -> qjs::JSValue {
    // SAFETY: `data` is the pair that `define_globals` gave, and `values` holds `count` values.
    unsafe {
        let mut arguments = [*data.add(1), if count > 0 { *values } else { qjs::JS_UNDEFINED }];
        qjs::JS_Call(context, *data, this, 1 + count.min(1), arguments.as_mut_ptr())
    }
}
