//! `test` and `[`.

use crate::execute::condition::compare_numbers;
use crate::state::{Flow, Shell};
use crate::syntax::{is_binary_test, is_unary_test};
use crate::text::{Bytes, number, show};

const MAX_DEPTH: u32 = 200;

pub fn bracket(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    match words {
        [words @ .., last] if last == b"]" => test(shell, words),
        _ => Err(shell.misuse("missing `]'")),
    }
}

pub fn test(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    by_count(shell, words).map(|holds| (!holds).into())
}

/// Up to four words are read by POSIX's rules, which go by how many there are.
fn by_count(shell: &mut Shell, words: &[Bytes]) -> Flow<bool> {
    match words {
        [] => Ok(false),
        [word] => Ok(!word.is_empty()),
        [left, operator, right] if is_binary_test(operator) => binary(shell, left, operator, right),
        [left, operator, right] if operator == b"-a" => Ok(!left.is_empty() && !right.is_empty()),
        [left, operator, right] if operator == b"-o" => Ok(!left.is_empty() || !right.is_empty()),
        [not, rest @ ..] if not == b"!" && rest.len() < 4 => Ok(!by_count(shell, rest)?),
        [operator, word] if is_unary_test(operator) => shell.unary_test(operator[1], word),
        [open, inner @ .., close] if open == b"(" && close == b")" && matches!(inner.len(), 1 | 2) => {
            by_count(shell, inner)
        }
        [word, _] => Err(shell.misuse(format_args!("{}: unary operator expected", show(word)))),
        [_, word, _] => Err(shell.misuse(format_args!("{}: binary operator expected", show(word)))),
        mut rest => {
            let holds = any(shell, &mut rest, 0)?;
            if rest.is_empty() { Ok(holds) } else { Err(shell.misuse("too many arguments")) }
        }
    }
}

fn binary(shell: &Shell, left: &[u8], operator: &[u8], right: &[u8]) -> Flow<bool> {
    let read =
        |word| number(word).ok_or_else(|| shell.misuse(format_args!("{}: integer expression expected", show(word))));
    match compare_numbers(operator) {
        Some(compare) => Ok(compare(&read(left)?, &read(right)?)),
        None => Ok(shell.binary_test(left, operator, right)),
    }
}

fn eat(words: &mut &[Bytes], word: &[u8]) -> bool {
    words.first().is_some_and(|first| first == word) && words.split_off_first().is_some()
}

fn any(shell: &mut Shell, words: &mut &[Bytes], depth: u32) -> Flow<bool> {
    let (mut earlier, mut holds) = (false, term(shell, words, depth)?);
    loop {
        if eat(words, b"-a") {
            holds &= term(shell, words, depth)?;
        } else if eat(words, b"-o") {
            (earlier, holds) = (earlier || holds, term(shell, words, depth)?);
        } else {
            return Ok(earlier || holds);
        }
    }
}

fn term(shell: &mut Shell, words: &mut &[Bytes], depth: u32) -> Flow<bool> {
    if depth > MAX_DEPTH {
        return Err(shell.misuse(format_args!("nested more than {MAX_DEPTH} deep")));
    } else if eat(words, b"!") {
        return Ok(!term(shell, words, depth + 1)?);
    } else if eat(words, b"(") {
        let holds = any(shell, words, depth + 1)?;
        return if eat(words, b")") { Ok(holds) } else { Err(shell.misuse("`)' expected")) };
    }
    let holds;
    (holds, *words) = match *words {
        [left, operator, right, rest @ ..] if is_binary_test(operator) => (binary(shell, left, operator, right)?, rest),
        [operator, word, rest @ ..] if is_unary_test(operator) => (shell.unary_test(operator[1], word)?, rest),
        [word, rest @ ..] => (!word.is_empty(), rest),
        [] => return Err(shell.misuse("argument expected")),
    };
    Ok(holds)
}
