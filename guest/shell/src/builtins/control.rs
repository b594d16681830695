//! The builtins that run other commands, or leave those that are running.

use super::{Given, sole_number};
use crate::execute::exits::Construct;
use crate::execute::traps::{DEBUG, RETURN};
use crate::options::{ERREXIT, EXECFAIL, EXTDEBUG, POSIX, SOURCEPATH};
use crate::state::{Flow, Frame, Shell, Stop};
use crate::text::{Bytes, Text, digits, number, show};
use std::rc::Rc;
use sys::vfs::Kind;

pub fn leave_loop(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    if shell.loops == 0 {
        if !shell.has(POSIX) {
            shell.warn("only meaningful in a `for', `while', or `until' loop");
        }
        return Ok(0);
    }
    let count =
        sole_number(shell, words).map_err(|stop| if let Stop::Fail(_) = stop { Stop::Exit(128) } else { stop })?;
    let count = count.unwrap_or(1).min(shell.loops.into());
    shell.set_status((count < 1).into());
    if count < 1 {
        shell.warn(format_args!("{count}: loop count out of range"));
        return Err(Stop::Break(shell.loops));
    }
    Err(if shell.builtin == "break" { Stop::Break(count as u32) } else { Stop::Continue(count as u32) })
}

fn wanted_status(shell: &Shell, words: &[Bytes], usual: i32) -> Flow<i32> {
    match sole_number(shell, words) {
        Err(Stop::Fail(status)) => Ok(status),
        found => Ok(found?.map_or(usual, |status| (status & 0xff) as i32)),
    }
}

pub fn leave_function(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    let status = wanted_status(shell, words, shell.traps.status.unwrap_or(shell.status))?;
    if !shell.frames.iter().any(|frame| frame.called_at > 0) {
        return Err(shell.misuse("can only `return' from a function or sourced script"));
    }
    shell.pipe_status = vec![status];
    Err(Stop::Return(status))
}

pub fn exit(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    Err(Stop::Exit(wanted_status(shell, words, shell.traps.exit_status.unwrap_or(shell.status))?))
}

pub fn evaluate(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    let words = words.strip_prefix(&[b"--".to_vec()]).unwrap_or(words);
    if words.is_empty() {
        return Err(shell.fail("expression expected"));
    }
    words.iter().try_fold(0, |_, word| Ok((shell.arithmetic(word)? == 0).into()))
}

pub async fn eval(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    let text = Given::parse(shell, words, "")?.operands.join(&b' ');
    shell.run_text(&text, shell.line).await
}

pub async fn builtin(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    let mut words = Given::parse(shell, words, "")?.operands;
    while words.first().is_some_and(|name| name == b"builtin") {
        words = &words[1..];
    }
    let Some((name, words)) = words.split_first() else { return Ok(0) };
    let (name, run) = super::find(name).ok_or_else(|| shell.fail_on(name, "not a shell builtin"))?;
    if matches!(name, "eval" | "source" | ".") && shell.testing > 0 && shell.has(ERREXIT) {
        sys::notice::bash_fault("`set -e` where the status of `builtin eval` or `builtin source` is tested");
    }
    shell.run_builtin(name, run, words).await
}

pub async fn source(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    let operands = Given::parse(shell, words, "")?.operands;
    let (name, arguments) = operands.split_first().ok_or_else(|| shell.misuse("filename argument required"))?;
    let is_file = |path: &Bytes| shell.stat(path).is_some_and(|stat| stat.kind == Kind::File);
    let searches = shell.has(SOURCEPATH) && !name.contains(&b'/');
    let on_path = |path: &Bytes| searches && is_file(path) && crate::programs::at(&show(path)).is_none();
    let name = shell.candidates(name).into_iter().find(on_path).unwrap_or_else(|| name.clone());
    let opened = shell.open(&name, "<").map_err(|errno| shell.grave(shell.fail_plainly(&name, errno)));
    let stream = shell.check_doom().and(opened)?;
    let mut text = shell.unless_killed(stream.read_all()).await?.map_err(|errno| shell.fail_on(&name, errno))?;
    text.retain(|byte| *byte != 0);
    let own = (!arguments.is_empty()).then(|| Rc::new(arguments.iter().cloned().map(Text::new).collect::<Vec<_>>()));
    let outer = own.clone().map(|own| std::mem::replace(&mut shell.arguments, own));
    let (origin, replacements) = (Text::new(name), shell.replacements);
    let arguments =
        if own.is_some() { own.filter(|_| shell.has(EXTDEBUG)) } else { Some(Rc::new(vec![origin.clone()])) };
    let frame = Frame { name: b"source".to_vec(), origin, called_at: shell.line, is_function: false, arguments };
    shell.frames.push(Rc::new(frame));
    let suspended = shell.suspend_trap(DEBUG);
    shell.open_construct(Construct::Source);
    let outcome = shell.run_text(&text, 1).await;
    shell.close_construct();
    shell.frames.pop();
    // What the file has set with `set --` stays, unless a function is running.
    if let Some(outer) = outer
        && std::mem::replace(&mut shell.replacements, replacements) == replacements
    {
        shell.arguments = outer;
    }
    let outcome = match outcome {
        Ok(status) | Err(Stop::Return(status)) if shell.traps.has(RETURN) => shell.run_return_trap(status).await,
        Err(Stop::Return(status)) => Ok(status),
        outcome => outcome,
    };
    shell.resume_trap(DEBUG, suspended);
    outcome
}

pub async fn exec(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    let given = Given::parse(shell, words, "cla:")?;
    let Some(name) = given.operands.first() else {
        shell.keeps_redirections = true;
        return Ok(0);
    };
    if shell.find_program(name).is_none_or(|path| shell.stat(&path).is_none()) {
        shell.fail_on(name, "not found");
        return if shell.has(EXECFAIL) { Ok(127) } else { Err(Stop::Exit(127)) };
    }
    let mut launch = shell.launch(given.operands, false);
    if let Some(path) = launch.path.as_mut().filter(|path| !path.starts_with(b"/")) {
        *path = [shell.cwd.trim_end_matches('/').as_bytes(), b"/", path.strip_prefix(b"./").unwrap_or(path)].concat();
    }
    if given.has(b'c') {
        launch.environment.clear();
    }
    let dash: &[u8] = if given.has(b'l') { b"-" } else { b"" };
    launch.title = given.last_of(b"al").map(|_| [dash, given.value(b'a').unwrap_or(name)].concat());
    launch.identity = shell.identity.clone();
    if let Some(level) = launch.environment.get_mut(&b"SHLVL"[..]).filter(|_| !shell.is_subshell()) {
        *level = Text::new(digits(number(level).unwrap_or(0).max(1) - 1));
    }
    shell.set_trap(crate::execute::traps::EXIT, None);
    Err(Stop::Exit(launch.run().await))
}

pub fn caller(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    let wanted = Given::parse(shell, words, "")?.operands.first();
    let depth =
        wanted.map(|word| number(word).ok_or_else(|| shell.misuse(format_args!("{}: invalid number", show(word)))));
    shell.note_frames_read();
    let mut frames = shell.frames.iter().rev().skip(depth.transpose()?.map_or(0, |depth| depth.max(0) as usize));
    let line = match (frames.next(), frames.next()) {
        (Some(inner), outer) if wanted.is_none() => {
            format!("{} {}\n", inner.called_at, outer.map_or("NULL".into(), |outer| show(shell.source_of(outer))))
        }
        (Some(inner), Some(outer)) => {
            format!("{} {} {}\n", inner.called_at, show(&outer.name), show(shell.source_of(outer)))
        }
        _ => return Ok(1),
    };
    shell.print(line.as_bytes())
}
