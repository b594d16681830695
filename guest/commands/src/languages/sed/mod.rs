//! `sed`, as GNU's.

mod editor;
mod script;
mod streams;
mod substitute;

use editor::Editor;
use streams::{Lines, Writer};
use sys::common::pattern::{Flags, Syntax};
use sys::common::{Failure, Input, Options, Outcome, Output, warn};
use sys::locale::is_c_locale;
use sys::process::Process;
use sys::vfs::{self, Errno, Kind};

// `-b` matters only where text and binary files differ.
const OPTIONS: &str = "n|quiet|silent e|expression= f|file= E|r|regexp-extended i|in-place=? s|separate \
                       z|null-data|zero-terminated l|line-length= u|unbuffered b|binary follow-symlinks sandbox";
/// The status for a file that cannot be written.
const IO_ERROR: i32 = 4;

#[derive(Clone, Copy)]
struct Settings {
    quiet: bool,
    in_place: bool,
    unbuffered: bool,
    bytes: bool,
    line_end: u8,
    line_width: usize,
}

pub async fn run(process: &Process, _: &mut Output) -> Outcome {
    let mut options = Options::parse(process, OPTIONS)?;
    let source = source(process, &mut options).await?;
    let settings = Settings {
        quiet: options.has("n") || source.starts_with(b"#n\n"),
        in_place: options.has("i"),
        unbuffered: options.has("u"),
        bytes: is_c_locale(&process.env),
        line_end: if options.has("z") { 0 } else { b'\n' },
        line_width: options.number("l")?.unwrap_or(70),
    };
    let syntax = if options.has("E") { Syntax::Extended } else { Syntax::Basic };
    let flags = Flags { syntax, sed: true, bytes: settings.bytes, ..Flags::default() };
    let script = script::parse(&source, flags, settings.line_end, options.has("sandbox"))?;
    if settings.in_place && options.operands.is_empty() {
        return Err(Failure::Status(IO_ERROR, "no input files".to_owned()));
    }
    let mut editor = Editor::new(process, &script, settings).map_err(as_io_error)?;
    let outcome = edit_all(process, &options, settings, &mut editor).await;
    editor.flush().await.map_err(as_io_error).and(outcome)
}

fn as_io_error(failure: Failure) -> Failure {
    if let Failure::Message(message) = failure { Failure::Status(IO_ERROR, message) } else { failure }
}

async fn source(process: &Process, options: &mut Options) -> Result<Vec<u8>, Failure> {
    let mut parts = Vec::new();
    for (option, value) in &options.given {
        match (*option, value) {
            ("e", Some(text)) => parts.push(text.clone().into_bytes()),
            ("f", Some(file)) => parts.push(Input::open(process, file).map_err(as_io_error)?.read_all().await?),
            _ => {}
        }
    }
    match (parts.is_empty(), options.operands.is_empty()) {
        (false, _) => Ok(parts.join(&b'\n')),
        (true, false) => Ok(options.operands.remove(0).into_bytes()),
        (true, true) => Err(Failure::new("no script given; usage: sed [OPTION]... SCRIPT [FILE]...")),
    }
}

async fn edit_all(process: &Process, options: &Options, settings: Settings, editor: &mut Editor<'_>) -> Outcome {
    let files = options.files();
    let mut status = 0;
    for group in files.chunks(if settings.in_place || options.has("s") { 1 } else { files.len() }) {
        let mut lines = Lines::new(process, group, settings.line_end);
        if settings.in_place && vfs::stat(&process.path(group[0])).map(|stat| stat.kind) != Ok(Kind::File) {
            let exists = vfs::stat(&process.path(group[0])).is_ok();
            let reason = if exists { "not a regular file" } else { Errno::NoEntry.describe().1 };
            warn(process, format!("can't edit {}: {reason}", group[0])).await;
            status = if exists { IO_ERROR } else { 2 };
            continue;
        }
        let quit = editor.edit(&mut lines).await?;
        status = status.max(lines.status);
        if settings.in_place && lines.status == 0 {
            let edited = std::mem::replace(&mut editor.out, Writer::new(Output::stdout(process), settings.line_end));
            let replaced = replace(process, options, group[0], edited.output.buffer);
            replaced.map_err(|errno| as_io_error(Failure::file(group[0], errno)))?;
        }
        if let Some(wanted) = quit {
            return Ok(if status == 0 { wanted } else { status });
        }
    }
    Ok(status)
}

/// Gives a file its new content, after making the backup that `-i` asks for.
fn replace(process: &Process, options: &Options, name: &str, content: Vec<u8>) -> Result<(), Errno> {
    let mut path = process.path(name);
    if options.has("follow-symlinks") {
        path = vfs::real_path(&path)?;
    }
    if let Some(suffix) = options.value("i").filter(|suffix| !["", "*"].contains(suffix)) {
        let backup =
            if suffix.contains('*') { process.path(&suffix.replace('*', name)) } else { path.clone() + suffix };
        vfs::with_umask(0, || vfs::copy(&path, &backup))?;
    }
    if vfs::lstat(&path)?.kind == Kind::Link {
        return vfs::remove(&path).and_then(|()| vfs::write(&path, content));
    }
    vfs::supersede(&path, content)
}
