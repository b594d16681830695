//! The builtins, and how they read their options.

mod control;
mod declare;
mod folders;
mod jobs;
mod listings;
mod long_double;
mod names;
mod printf;
mod read;
mod settings;
mod test;

pub use printf::prints_time;

use crate::state::{Flow, Shell, Stop};
use crate::text::{Bytes, is_one_of, number, show};
use futures_util::future::LocalBoxFuture;

#[derive(Clone, Copy)]
pub enum Run {
    Now(fn(&mut Shell, &[Bytes]) -> Flow<i32>),
    Waiting(for<'a> fn(&'a mut Shell, &'a [Bytes]) -> LocalBoxFuture<'a, Flow<i32>>),
}

macro_rules! builtins {
    ($($name:literal => $($waits:ident)? ($run:expr),)*) => {
        pub const NAMES: &[&str] = &[$($name),*];

        pub fn find(name: &[u8]) -> Option<(&'static str, Run)> {
            match str::from_utf8(name).ok()? {
                $($name => Some(($name, builtins!(@run $($waits)? $run))),)*
                _ => None,
            }
        }
    };
    (@run waits $run:expr) => { Run::Waiting(|shell, words| Box::pin($run(shell, words))) };
    (@run $run:expr) => { Run::Now($run) };
}

// bash's own, less those for a terminal, and `times` and `ulimit`, which would invent their figures.
builtins! {
    "." => waits (control::source),
    ":" => (|_, _| Ok(0)),
    "[" => (test::bracket),
    "alias" => (names::alias),
    "break" => (control::leave_loop),
    "builtin" => waits (control::builtin),
    "caller" => (control::caller),
    "cd" => (folders::cd),
    "command" => waits (names::command),
    "compgen" => waits (names::compgen),
    "continue" => (control::leave_loop),
    "declare" => (declare::declare),
    "dirs" => (folders::dirs),
    "disown" => (jobs::disown),
    "echo" => (printf::echo),
    "eval" => waits (control::eval),
    "exec" => waits (control::exec),
    "exit" => (control::exit),
    "export" => (declare::export),
    "false" => (|_, _| Ok(1)),
    "getopts" => (settings::getopts),
    "hash" => (names::hash),
    "jobs" => (jobs::jobs),
    "kill" => (jobs::kill),
    "let" => (control::evaluate),
    "local" => (declare::declare),
    "mapfile" => waits (read::mapfile),
    "popd" => (folders::popd),
    "printf" => (printf::printf),
    "pushd" => (folders::pushd),
    "pwd" => (folders::pwd),
    "read" => waits (Shell::read),
    "readarray" => waits (read::mapfile),
    "readonly" => (declare::export),
    "return" => (control::leave_function),
    "set" => (settings::set),
    "shift" => (settings::shift),
    "shopt" => (settings::shopt),
    "source" => waits (control::source),
    "test" => (test::test),
    "trap" => (jobs::trap),
    "true" => (|_, _| Ok(0)),
    "type" => (names::kind),
    "typeset" => (declare::declare),
    "umask" => (settings::umask),
    "unalias" => (names::unalias),
    "unset" => (declare::unset),
    "wait" => waits (jobs::wait),
}

/// POSIX's special builtins, which `set -o posix` treats apart.
pub fn is_special(name: &[u8]) -> bool {
    is_one_of(name, ". : break continue eval exec exit export readonly return set shift source trap unset")
}

/// A builtin's options, which come before its operands.
struct Given<'a> {
    /// In order: each letter, whether it followed `+`, and its value.
    options: Vec<(u8, bool, &'a [u8])>,
    operands: &'a [Bytes],
}

impl<'a> Given<'a> {
    /// `spec` is as for `getopts`. If it starts with `+`, options may too.
    fn parse(shell: &Shell, mut words: &'a [Bytes], spec: &str) -> Flow<Self> {
        let (mut options, takes_plus) = (Vec::new(), spec.starts_with('+'));
        while let Some([sign, letters @ ..]) = words.first().map(|word| &word[..])
            && (*sign == b'-' || (*sign == b'+' && takes_plus))
            && !letters.is_empty()
        {
            words = &words[1..];
            let mut letters = letters;
            if letters == b"-" {
                break;
            } else if letters == b"-help" {
                let spell = |mark: char| match mark {
                    ':' => " VALUE".to_owned(),
                    '+' => String::new(),
                    letter => format!(" -{letter}"),
                };
                let listed: String = spec.chars().map(spell).collect();
                shell.print(format!("{} is as in bash 5.2. Its options are:{listed}\n", shell.builtin).as_bytes())?;
                return Err(Stop::Fail(2));
            }
            while let Some(&letter) = letters.split_off_first() {
                let option = || format!("{}{}", char::from(*sign), char::from(letter));
                let known = spec.bytes().position(|known| known == letter && letter.is_ascii_alphabetic());
                let at = known.ok_or_else(|| shell.misuse(format_args!("{}: invalid option", option())))?;
                let value = match spec.as_bytes().get(at + 1) {
                    Some(b':') if letters.is_empty() => {
                        let missing = || shell.misuse(format_args!("{}: option requires an argument", option()));
                        words.split_off_first().ok_or_else(missing)?
                    }
                    Some(b':') => std::mem::take(&mut letters),
                    _ => &b""[..],
                };
                options.push((letter, *sign == b'+', value));
            }
        }
        Ok(Self { options, operands: words })
    }

    fn has(&self, letter: u8) -> bool {
        self.value(letter).is_some()
    }

    fn value(&self, letter: u8) -> Option<&'a [u8]> {
        self.options.iter().rfind(|(given, is_plus, _)| *given == letter && !is_plus).map(|(.., value)| *value)
    }

    fn last_of(&self, letters: &[u8]) -> Option<u8> {
        self.options.iter().map(|(letter, ..)| *letter).rfind(|letter| letters.contains(letter))
    }

    /// An option's value, which must be a number and not negative.
    fn count(&self, shell: &Shell, letter: u8, most: u32) -> Flow<Option<usize>> {
        let read = |text| Some(u32::try_from(number(text)?).ok().filter(|count| *count <= most)? as usize);
        self.value(letter).map(|text| read(text).ok_or_else(|| shell.fail_on(text, "invalid number"))).transpose()
    }
}

/// The one number that `exit`, `shift` and their kin may have.
fn sole_number(shell: &Shell, words: &[Bytes]) -> Flow<Option<i64>> {
    let words = words.strip_prefix(&[b"--".to_vec()]).unwrap_or(words);
    let Some(word) = words.first() else { return Ok(None) };
    let found = number(word).ok_or_else(|| shell.misuse(format_args!("{}: numeric argument required", show(word))))?;
    if words.len() > 1 {
        shell.warn("too many arguments");
        return Err(if shell.started_with == Some(b'c') { Stop::Exit(1) } else { Stop::Abort });
    }
    Ok(Some(found))
}

/// Does something for each operand, and goes on after one that fails.
fn each(shell: &mut Shell, operands: &[Bytes], act: &mut dyn FnMut(&mut Shell, &[u8]) -> Flow) -> Flow<i32> {
    let mut status = 0;
    for operand in operands {
        match act(shell, operand) {
            Err(Stop::Fail(failed)) => status = failed,
            flow => flow?,
        }
    }
    Ok(status)
}

fn push_line(out: &mut Bytes, pieces: &[&[u8]]) {
    pieces.iter().for_each(|piece| out.extend_from_slice(piece));
    out.push(b'\n');
}
