//! The `native` object: all that lib/ can ask of Rust. Scripts never see it, but nothing depends on that.

mod codecs;
mod control;
mod files;
mod text;
mod urls;
mod values;
mod zones;

use super::realm::Realm;
use rquickjs::{Ctx, Error, Exception, Object, Result, qjs};
use std::rc::Rc;
pub use text::{Text, decode, evaluate, has_long_integer};
pub use values::error_without_stack;

pub fn build<'js>(ctx: &Ctx<'js>, realm: &Rc<Realm>) -> Result<Object<'js>> {
    let native = Object::new(ctx.clone())?;
    control::install(&native, realm)?;
    files::install(&native, realm)?;
    for install in [codecs::install, text::install, urls::install, values::install, zones::install] {
        install(&native)?;
    }
    Ok(native)
}

/// Unwinds the script with an error that it cannot catch.
fn unwind(ctx: &Ctx<'_>) -> Error {
    Exception::from_message(ctx.clone(), "the script has ended").map_or_else(
        |error| error,
        |exception| {
            // SAFETY: the value is a live error object of this context.
            unsafe { qjs::JS_SetUncatchableError(ctx.as_raw().as_ptr(), exception.as_raw()) };
            exception.throw()
        },
    )
}

/// Every native with an effect starts here, so that nothing happens after `process.exit` or an uncaught error.
fn running(ctx: &Ctx<'_>, realm: &Realm) -> Result<()> {
    if realm.has_ended() { Err(unwind(ctx)) } else { Ok(()) }
}

/// `define!(native, realm, "name", |ctx, a: A| body)` adds a native that has an effect.
macro_rules! define {
    ($native:ident, $realm:ident, $name:literal, |$ctx:ident $(, $arg:ident: $kind:ty)*| $body:expr) => {{
        let $realm = $realm.clone();
        $native.set(
            $name,
            rquickjs::function::Func::from(move |$ctx: Ctx<'js> $(, $arg: $kind)*| -> Result<_> {
                super::running(&$ctx, &$realm)?;
                $body
            }),
        )?;
    }};
}
use define;
