//! `bash` and `sh`: a new shell, which has of its parent only what is exported.

use super::Launch;
use crate::expand::Tilde;
use crate::options::{Flag, LOGIN_SHELL, Options, POSIX, PRIVILEGED};
use crate::state::{Flow, Frame, Shell, Stop};
use crate::syntax::{Parser, is_name};
use crate::text::{Bytes, Text, digits, is_one_of, number, show};
use crate::variables::{EXPORTED, INTEGER, READONLY, Value, Variables};
use futures_util::future::LocalBoxFuture;
use std::rc::Rc;
use sys::stream::Stream;
use sys::vfs::{self, Errno, Handle, Place};
use sys::{clock, notice, signals};

const USAGE: &str = "Usage: bash [-abefhknuvxBCEPT] [-o OPTION] [-O OPTION] [-c SCRIPT | -s | FILE] [ARGUMENT]...\n";
const VERSION: &str = "GNU bash, version 5.2.15(1)-release (amla's own interpreter of its language)\n";

pub fn start(launch: Launch) -> Box<Shell> {
    let Launch { words, title, environment, cwd, descriptors, umask, identity, spawner, parent, .. } = launch;
    let mut shell = Box::new(Shell {
        variables: Variables::initial(),
        options: Options::initial(),
        name: Text::new(title.unwrap_or_else(|| words[0].clone())),
        first_input: descriptors.get(0).map_or(0, Stream::address),
        root_id: identity.publish(),
        has_company: launch.has_company,
        calls: launch.calls + 1,
        nesting: launch.nesting,
        epoch: clock::now(),
        line: 1,
        last_word: environment.get(&b"_"[..]).map_or_else(|| words[0].clone(), |path| path.to_vec()),
        place: Place::new(&cwd),
        cwd,
        descriptors,
        umask,
        identity,
        spawner,
        ..Shell::default()
    });
    // `$PWD` may spell the folder with the links by which it was reached.
    let spelled = environment.get(&b"PWD"[..]).and_then(|text| str::from_utf8(text).ok());
    if let Some(spelled) = spelled.filter(|text| **text != *shell.cwd && text.starts_with('/') && !text.contains("/.."))
        && vfs::real_path(spelled).is_ok_and(|real| *real == *shell.cwd)
    {
        shell.cwd = spelled.into();
    }
    let ignored = shell.identity.ignored.get();
    for signal in (1..=signals::LAST).filter(|signal| ignored & signals::bit(*signal) != 0) {
        shell.set_trap(signal, Some(Text::default()));
    }
    shell.deaf_to = ignored;
    environment.into_iter().for_each(|(name, value)| import(&mut shell, &name, value));
    // A shell starts in the C locale, and stays there if its environment names no other.
    shell.started_by_bytes = true;
    shell.started_by_bytes = shell.would_count_bytes();
    let level = shell
        .variables
        .get(b"SHLVL")
        .filter(|found| found.is(EXPORTED))
        .and_then(|found| number(&found.value.scalar()?));
    shell.variables.define("SHLVL", Value::text(digits(level.unwrap_or(0).clamp(0, 998) + 1)), EXPORTED);
    shell.variables.define("PPID", Value::text(digits(parent)), INTEGER | READONLY);
    shell.variables.define("PWD", Value::text(shell.cwd.as_bytes()), EXPORTED);
    shell
}

fn import(shell: &mut Shell, name: &[u8], value: Text) {
    if let Some(name) = name.strip_prefix(b"BASH_FUNC_").and_then(|rest| rest.strip_suffix(b"%%")) {
        shell.define_from_text(name, &[name, b" ", &value].concat(), EXPORTED);
    } else if is_one_of(name, "SHELLOPTS BASHOPTS") {
        let flags = value.split(|byte| *byte == b':').filter_map(|option| Flag::named(option, name == b"BASHOPTS"));
        flags.for_each(|flag| drop(shell.options.request(flag, true)));
        shell.variables.own(name, 0).flags |= EXPORTED;
    } else if !is_name(name) {
        Rc::make_mut(&mut shell.foreign).insert(name.to_vec(), value);
    } else if !is_one_of(name, "IFS OPTIND OPTERR") {
        let variable = shell.variables.own(name, 0);
        if !variable.is(READONLY) && matches!(variable.value, Value::Unset | Value::Text(_)) {
            (variable.value, variable.flags) = (Value::Text(value), EXPORTED);
        }
    }
}

pub fn run(mut launch: Launch) -> LocalBoxFuture<'static, i32> {
    Box::pin(async move {
        if launch.calls >= crate::execute::MAX_CALLS {
            return launch.refuse(126, "functions and scripts are nested too deep");
        }
        let (words, mut shell) = (launch.words.split_off(1), start(launch));
        let flow = run_script(&mut shell, &words).await;
        shell.finish(flow).await
    })
}

/// Applies the options. Gives the operands, and whether a login shell is to read a profile.
fn configure<'a>(shell: &mut Shell, mut words: &'a [Bytes]) -> Flow<(&'a [Bytes], bool)> {
    let (mut has_profile, mut has_letters) = (true, false);
    shell.options.set(LOGIN_SHELL, shell.name.starts_with(b"-"));
    while let Some(word @ [sign @ (b'-' | b'+'), letters @ ..]) = words.first().map(|word| &word[..]) {
        words = &words[1..];
        let invalid = |shell: &Shell, option: &[u8]| shell.misuse(format_args!("{}: invalid option", show(option)));
        match letters {
            b"" | b"-" => break,
            [b'-', ..] if has_letters => {
                return Err(shell.misuse(format_args!("{}: a long option must come first", show(word))));
            }
            b"-help" => return Err(Stop::Exit(shell.print(USAGE.as_bytes())?)),
            b"-version" => return Err(Stop::Exit(shell.print(VERSION.as_bytes())?)),
            b"-posix" => drop(shell.options.request(POSIX, true)),
            b"-noprofile" => has_profile = false,
            b"-login" => shell.options.set(LOGIN_SHELL, true),
            b"-norc" | b"-noediting" => {}
            [b'-', ..] => return Err(invalid(shell, word)),
            _ => {
                has_letters = true;
                for letter in letters {
                    let flag = match letter {
                        b'l' => {
                            shell.options.set(LOGIN_SHELL, true);
                            continue;
                        }
                        b'c' | b's' => {
                            shell.started_with = shell.started_with.filter(|given| *given == b'c').or(Some(*letter));
                            continue;
                        }
                        b'o' | b'O' => {
                            let name = words.split_off_first().map_or(word, |name| name);
                            Flag::named(name, *letter == b'O').ok_or_else(|| invalid(shell, name))?
                        }
                        _ => Flag::lettered(*letter).ok_or_else(|| invalid(shell, &[*sign, *letter]))?,
                    };
                    shell.options.request(flag, *sign == b'-').map_err(|message| shell.misuse(message))?;
                }
            }
        }
    }
    Ok((words, has_profile))
}

async fn run_script(shell: &mut Shell, words: &[Bytes]) -> Flow {
    let ((mut operands, has_profile), mut input) = (configure(shell, words)?, None);
    let (mut has_changed, is_bash) = (None, !matches!(shell.name[..], [b's', b'h'] | [.., b'/' | b'-', b's', b'h']));
    shell.ignore_quit();
    let mut text = if shell.started_with == Some(b'c') {
        let text = operands.split_off_first().ok_or_else(|| shell.misuse("-c: option requires an argument"))?;
        operands.split_off_first().into_iter().for_each(|name| shell.name = Text::new(name.clone()));
        shell.script = Some(Text::new(text.clone()));
        text.clone()
    } else if shell.started_with.is_none()
        && let Some(name) = operands.split_off_first()
    {
        let is_file = |path: &Bytes| shell.stat(path).is_some() && super::at(&show(path)).is_none();
        let path =
            std::iter::once(name.clone()).chain(shell.candidates(name)).find(is_file).unwrap_or_else(|| name.clone());
        let text = async {
            let source = shell.open(&path, "<")?;
            has_changed = source.handle().and_then(Handle::watch);
            source.read_all().await
        };
        let mut text = shell.unless_killed(text).await?.map_err(|errno| {
            shell.fail_on(name, errno);
            Stop::Exit(if errno == Errno::NoEntry { 127 } else { 126 })
        })?;
        shell.name = Text::new(name.clone());
        shell.frames.push(Rc::new(Frame {
            name: b"main".to_vec(),
            origin: if path == *name { shell.name.clone() } else { Text::new(path) },
            called_at: 0,
            is_function: false,
            arguments: None,
        }));
        // In a file, even the last line can be continued.
        text.extend(text.ends_with(b"\\").then_some(b'\n'));
        text
    } else {
        shell.started_with = Some(b's');
        has_changed = shell.descriptors.get(0).and_then(Stream::handle).and_then(Handle::watch);
        take_input(shell, &mut input).await?
    };
    if text.split(|byte| *byte == b'\n').next().is_some_and(|line| line.contains(&0)) {
        shell.warn("cannot execute binary file");
        return Err(Stop::Exit(126));
    }
    text.retain(|byte| *byte != 0);
    shell.arguments = Rc::new(operands.iter().cloned().map(Text::new).collect());
    shell.first_arguments = shell.arguments.clone();
    // `set -e` minds nothing in those files.
    shell.testing += 1;
    start_up(shell, has_profile, is_bash).await?;
    shell.testing -= 1;
    loop {
        let flow = shell.run_lines(Parser::new(text, 1), input.as_ref()).await;
        if has_changed.as_ref().is_some_and(|has_changed| has_changed()) {
            notice::give(format_args!(
                "a script has changed while it ran, and bash would have gone on in the new text"
            ));
        }
        if let Some(error) = flow? {
            shell.report_syntax(&error, if shell.started_with == Some(b'c') { "-c: " } else { "" });
            return Ok(());
        } else if input.as_ref().zip(shell.descriptors.get(0)).is_none_or(|(old, new)| old.is_same(new)) {
            return Ok(());
        }
        // After `exec <file`, a script from the standard input goes on in that file.
        text = take_input(shell, &mut input).await?;
        text.retain(|byte| *byte != 0);
        if text.is_empty() {
            return Ok(());
        }
    }
}

/// Reads the script from the standard input, and leaves a copy there, which is `input`, for its commands to read from.
async fn take_input(shell: &mut Shell, input: &mut Option<Stream>) -> Flow<Bytes> {
    let stdin = shell.descriptors.get(0).cloned().unwrap_or_else(Stream::closed);
    let text = shell.unless_killed(stdin.read_all()).await?.unwrap_or_default();
    *input = Some(Stream::of_bytes(text.clone()));
    shell.descriptors.set(0, input.clone());
    // The shell goes through these lines as a `while read` loop would.
    shell.descriptors.begin_loop();
    Ok(text)
}

/// Reads a login shell's profile, and then the file that `$BASH_ENV` names.
async fn start_up(shell: &mut Shell, has_profile: bool, is_bash: bool) -> Flow {
    let home = shell.text("HOME").filter(|_| shell.has(LOGIN_SHELL));
    let at_home = |name: &str| {
        Some([&home.as_ref()?[..], b"/", name.as_bytes()].concat()).filter(|file| shell.stat(file).is_some())
    };
    if at_home(".bash_logout").is_some() {
        notice::give(format_args!("a login shell does not run .bash_logout here"));
    }
    if let Some(profile) =
        [".bash_profile", ".bash_login", ".profile"].into_iter().find_map(at_home).filter(|_| has_profile)
    {
        shell.run_command(&[b".".to_vec(), profile], false).await?;
    }
    let named = shell.text("BASH_ENV").filter(|_| is_bash && !shell.has(POSIX) && !shell.has(PRIVILEGED));
    if let Some(parts) = named.and_then(|text| shell.parser(&text).whole_document().ok())
        && let Ok(file) = shell.expand_text(&parts, Tilde::AtStart).await
        && shell.stat(&file).is_some()
    {
        shell.run_command(&[b".".to_vec(), file], false).await?;
    }
    Ok(())
}
