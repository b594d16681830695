//! The JavaScript in lib/. Each file is the body of a function of `(native, load)`, compiled when it is first loaded.

use flate2::bufread::DeflateDecoder;
use rquickjs::context::EvalOptions;
use rquickjs::{Ctx, Exception, Function, Result};

macro_rules! modules {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("lib/", $name, ".js")))),*] };
}

const MODULES: &[(&str, &str)] = modules![
    "assert",
    "blob",
    "boot",
    "buffer",
    "builtins",
    "child_process",
    "clone",
    "console",
    "crypto",
    "date_parse",
    "encodings",
    "equal",
    "errors",
    "event_target",
    "events",
    "format",
    "fs",
    "fs_descriptors",
    "fs_global",
    "fs_promises",
    "fs_stats",
    "fs_streams",
    "fs_trees",
    "imports",
    "inspect",
    "intl",
    "intl_collator",
    "intl_date",
    "intl_number",
    "intl_options",
    "intl_words",
    "intl_zones",
    "layout",
    "lazy",
    "lifecycle",
    "network",
    "os",
    "parse_args",
    "path",
    "performance",
    "process",
    "querystring",
    "readline",
    "remaining",
    "require",
    "run",
    "stream",
    "stream_base",
    "stream_readable",
    "stream_writable",
    "string_decoder",
    "syscall",
    "table",
    "text",
    "ticks",
    "timers",
    "timers_promises",
    "tools",
    "types",
    "typescript",
    "url",
    "util",
    "values",
    "zlib",
];

/// The one module that is not ours. build.rs makes it.
const SUCRASE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/sucrase.deflate"));

pub fn compile(ctx: Ctx<'_>, name: String) -> Result<Function<'_>> {
    let unpacked;
    let body = match MODULES.iter().find(|(known, _)| *known == name) {
        Some((_, body)) => *body,
        None if name == "sucrase" => {
            unpacked = std::io::read_to_string(DeflateDecoder::new(SUCRASE))?;
            &unpacked
        }
        None => return Err(Exception::throw_reference(&ctx, &format!("no library module '{name}'"))),
    };
    let mut options = EvalOptions::default();
    options.filename = Some(format!("node:{name}"));
    ctx.eval_with_options(format!("(function (native, load) {{{body}\n}})"), options)
}
