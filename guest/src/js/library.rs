//! The JavaScript in lib/. Each file is the body of a function of `(native, load)`, compiled when it is first loaded.

use rquickjs::context::EvalOptions;
use rquickjs::{Ctx, Exception, Function, Result};

macro_rules! modules {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("lib/", $name, ".js")))),*] };
}

const MODULES: &[(&str, &str)] = modules!["boot", "imports", "run", "tools", "console"];

pub fn compile(ctx: Ctx<'_>, name: String) -> Result<Function<'_>> {
    let Some((_, body)) = MODULES.iter().find(|(known, _)| *known == name) else {
        return Err(Exception::throw_reference(&ctx, &format!("no library module '{name}'")));
    };
    let mut options = EvalOptions::default();
    options.filename = Some(format!("node:{name}"));
    ctx.eval_with_options(format!("(function (native, load) {{{body}\n}})"), options)
}
