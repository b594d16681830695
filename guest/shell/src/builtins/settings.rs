//! `set`, `shopt`, `umask`, and the builtins for positional parameters.

use super::{Given, each, listings, sole_number};
use crate::options::{Flag, SHIFT_VERBOSE, VERBOSE, XTRACE};
use crate::state::{Flow, Shell, Stop};
use crate::syntax::is_name;
use crate::text::{Bytes, Text, digits, number, show};
use std::rc::Rc;

const SET_USAGE: &str = "set: usage: set [-abefhkmnptuvxBCEHPT] [-o option-name] [--] [-] [arg ...]";

/// An option's state as a row of a table, or as the command that would set it so.
fn describe(shell: &Shell, flag: Flag, of_shopt: bool, as_command: bool) -> String {
    let (name, is_on) = (flag.name(), shell.has(flag));
    match (as_command, of_shopt) {
        (false, _) => format!("{name:15}\t{}\n", if is_on { "on" } else { "off" }),
        (true, true) => format!("shopt {} {name}\n", if is_on { "-s" } else { "-u" }),
        (true, false) => format!("set {}o {name}\n", if is_on { '-' } else { '+' }),
    }
}

pub fn set(shell: &mut Shell, mut words: &[Bytes]) -> Flow<i32> {
    if words.is_empty() {
        return listings::list_everything(shell);
    }
    let (mut options, mut replaces) = (shell.options, false);
    while let Some([sign @ (b'-' | b'+'), letters @ ..]) = words.first().map(|word| &word[..]) {
        words = &words[1..];
        if *sign == b'-' && matches!(letters, b"" | b"-") {
            replaces = letters == b"-";
            [XTRACE, VERBOSE].into_iter().filter(|_| letters.is_empty()).for_each(|flag| options.set(flag, false));
            break;
        }
        for letter in letters {
            let flag = match words.first().filter(|name| !matches!(name[..], [] | [b'-' | b'+', ..])) {
                Some(name) if *letter == b'o' => {
                    words = &words[1..];
                    Flag::named(name, false)
                        .ok_or_else(|| shell.misuse(format_args!("{}: invalid option name", show(name))))?
                }
                None if *letter == b'o' => {
                    shell.options = options;
                    let rows: String =
                        Flag::all(false).map(|flag| describe(shell, flag, false, *sign == b'+')).collect();
                    shell.print(rows.as_bytes())?;
                    continue;
                }
                _ => Flag::lettered(*letter).ok_or_else(|| {
                    shell.misuse(format_args!("{}: invalid option\n{SET_USAGE}", show(&[*sign, *letter])))
                })?,
            };
            options.request(flag, *sign == b'-').map_err(|message| shell.misuse(message))?;
        }
    }
    shell.options = options;
    if replaces || !words.is_empty() {
        shell.arguments = Rc::new(words.iter().cloned().map(Text::new).collect());
        shell.replacements = shell.replacements.wrapping_add((shell.variables.function_level() == 0).into());
    }
    Ok(0)
}

pub fn shopt(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    let given = Given::parse(shell, words, "opqsu")?;
    let (of_shopt, wanted) = (!given.has(b'o'), given.last_of(b"su").map(|letter| letter == b's'));
    let print = |shell: &Shell, flag| {
        let row = if given.has(b'q') { String::new() } else { describe(shell, flag, of_shopt, given.has(b'p')) };
        shell.print(row.as_bytes())
    };
    if given.has(b's') && given.has(b'u') {
        return Err(shell.fail("cannot set and unset shell options simultaneously"));
    } else if given.operands.is_empty() {
        let mut listed = Flag::all(of_shopt).filter(|flag| wanted.is_none_or(|on| on == shell.has(*flag)));
        return listed.try_fold(0, |_, flag| print(shell, flag));
    }
    each(shell, given.operands, &mut |shell, name| {
        let flag = Flag::named(name, of_shopt).ok_or_else(|| shell.fail_on(name, "invalid shell option name"))?;
        match wanted {
            Some(on) => shell.options.request(flag, on).map_err(|message| shell.fail(message)),
            None => print(shell, flag).and_then(|_| if shell.has(flag) { Ok(()) } else { Err(Stop::Fail(1)) }),
        }
    })
}

pub fn shift(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    let count = sole_number(shell, words)
        .map_err(|stop| if let Stop::Fail(_) = stop { Stop::Fail(1) } else { stop })?
        .unwrap_or(1);
    if !(0..=shell.arguments.len() as i64).contains(&count) {
        let is_told = count < 0 || shell.has(SHIFT_VERBOSE);
        return if is_told { Err(shell.fail_on(&digits(count), "shift count out of range")) } else { Ok(1) };
    }
    Rc::make_mut(&mut shell.arguments).drain(..count as usize);
    Ok(0)
}

/// The permissions that clauses such as `u=rwx,g-w` leave.
fn symbolic(mut allowed: u32, text: &[u8]) -> Option<u32> {
    let bits = |letters: &[u8], known: &[u8], values: &[u32]| {
        letters.iter().try_fold(0, |bits, letter| Some(bits | values[known.iter().position(|other| other == letter)?]))
    };
    for clause in text.split(|byte| *byte == b',') {
        let at = clause.iter().position(|byte| b"+-=".contains(byte))?;
        let whom = if at == 0 { 0o777 } else { bits(&clause[..at], b"ugoa", &[0o700, 0o70, 0o7, 0o777])? };
        let what = bits(&clause[at + 1..], b"rwx", &[0o444, 0o222, 0o111])? & whom;
        allowed = match clause[at] {
            b'+' => allowed | what,
            b'-' => allowed & !what,
            _ => allowed & !whom | what,
        };
    }
    Some(allowed)
}

pub fn umask(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    let given = Given::parse(shell, words, "pS")?;
    if let Some(text) = given.operands.first() {
        let octal = u32::from_str_radix(&show(text), 8).ok().filter(|mask| *mask <= 0o7777 && text[0].is_ascii_digit());
        let mask = octal.or_else(|| Some(!symbolic(!shell.umask, text)?));
        shell.umask = mask.ok_or_else(|| shell.fail_on(text, "invalid mode"))? & 0o777;
        if !given.has(b'S') {
            return Ok(0);
        }
    }
    let letters = |shift: u32| -> String {
        [(4, 'r'), (2, 'w'), (1, 'x')]
            .iter()
            .filter(|(bit, _)| (shell.umask >> shift) & bit == 0)
            .map(|(_, letter)| letter)
            .collect()
    };
    let (option, mask) = match given.has(b'S') {
        true => ("-S ", format!("u={},g={},o={}", letters(6), letters(3), letters(0))),
        false => ("", format!("{:04o}", shell.umask)),
    };
    shell.print(if given.has(b'p') { format!("umask {option}{mask}\n") } else { mask + "\n" }.as_bytes())
}

pub fn getopts(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    let [spec, name, own @ ..] = Given::parse(shell, words, "")?.operands else {
        return Err(shell.misuse("usage: getopts optstring name [arg ...]"));
    };
    let words =
        if own.is_empty() { shell.arguments.clone() } else { Rc::new(own.iter().cloned().map(Text::new).collect()) };
    let (is_silent, spec) = spec.strip_prefix(b":").map_or((false, &spec[..]), |rest| (true, rest));
    let index = shell.text("OPTIND").and_then(|text| usize::try_from(number(&text)?).ok()).unwrap_or(1);
    let (mut index, mut offset) = (index.clamp(1, words.len() + 1), shell.option_offset.max(1));
    let word = words.get(index - 1).map_or(&b""[..], |word| word);
    let complain = |problem: &str, letter: u8| {
        if shell.text("OPTERR").is_none_or(|text| number(&text) != Some(0)) {
            shell.write_error(format!("{}: {problem} -- {}\n", show(&shell.name), show(&[letter])).as_bytes());
        }
        (b'?', None)
    };
    let has_ended = !matches!(word, [b'-', _, ..]) || word == b"--";
    let (found, argument) = if has_ended {
        (index, offset) = (index + usize::from(word == b"--"), 0);
        (b'?', None)
    } else {
        let (letter, rest) = word.get(offset..).and_then(<[u8]>::split_first).unwrap_or((&word[1], &word[2..]));
        let place = spec.iter().position(|known| known == letter && *letter != b':');
        let takes_value = place.is_some_and(|at| spec.get(at + 1) == Some(&b':'));
        (index, offset) =
            if rest.is_empty() || takes_value { (index + 1, 0) } else { (index, word.len() - rest.len()) };
        match (place, words.get(index - 1)) {
            (None, _) if is_silent => (b'?', Some(vec![*letter])),
            (None, _) => complain("illegal option", *letter),
            _ if !takes_value => (*letter, None),
            _ if !rest.is_empty() => (*letter, Some(rest.to_vec())),
            (_, Some(next)) => {
                index += 1;
                (*letter, Some(next.to_vec()))
            }
            _ if is_silent => (b':', Some(vec![*letter])),
            _ => complain("option requires an argument", *letter),
        }
    };
    shell.set(b"OPTIND", digits(index))?;
    shell.option_offset = offset;
    match argument {
        // One that is read-only has said so, and the letter is given all the same.
        Some(argument) => drop(shell.set(b"OPTARG", argument)),
        None => shell.variables.remove(b"OPTARG"),
    }
    if !is_name(name) {
        return Err(shell.not_a_name(name));
    }
    shell
        .set(name, [found])
        .map(|()| has_ended.into())
        .map_err(|stop| if stop == Stop::Fail(1) { Stop::Fail(2) } else { stop })
}
