//! `tr`: translates, deletes and squeezes bytes. Like the real one, it knows nothing of longer characters.

use super::lines;
use sys::common::{Failure, Input, Options, Outcome, Output, escape};
use sys::process::Process;

enum Piece {
    Bytes(Vec<u8>),
    /// `[:name:]`, and whether it is `upper` or `lower`.
    Class(Vec<u8>, bool),
    /// `[c*n]`. Without a count it fills the set up to the other one's length.
    Repeat(u8, Option<usize>),
}

/// A byte of a set. One that was escaped has no special meaning.
#[derive(Clone, Copy, PartialEq)]
enum Token {
    Plain(u8),
    Escaped(u8),
}

use Token::{Escaped, Plain};

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, "+c|C|complement d|delete s|squeeze-repeats t|truncate-set1")?;
    let (delete, squeeze) = (options.has("d"), options.has("s"));
    lines::at_most(&options, if delete && !squeeze { 1 } else { 2 })?;
    if options.operands.len() < if delete == squeeze { 2 } else { 1 } {
        return Err(Failure::new("missing operand"));
    }
    let first = parse(&options.operands[0])?;
    if first.iter().any(|piece| matches!(piece, Piece::Repeat(_, None))) {
        return Err(Failure::new("[c*] may not appear in the first set"));
    }
    let mut from = expand(&first, 0);
    if options.has("c") {
        from = (0..=u8::MAX).filter(|byte| !from.contains(byte)).collect();
    }
    let second = options.operands.get(1).map(|text| parse(text)).transpose()?;
    let to = second.as_ref().map(|pieces| expand(pieces, from.len()));
    let mut map: [u8; 256] = std::array::from_fn(|byte| byte as u8);
    if let (Some(second), Some(to), false) = (&second, &to, delete) {
        check_classes(&first, second, options.has("c"))?;
        if to.is_empty() && !from.is_empty() && !options.has("t") {
            return Err(Failure::new("the second set must not be empty; -d deletes"));
        }
        let padding = to.last().filter(|_| !options.has("t")).into_iter().cycle();
        from.iter().zip(to.iter().chain(padding)).for_each(|(from, to)| map[usize::from(*from)] = *to);
    }
    let deleted = members(if delete { &from } else { &[] });
    let squeezed = members(if squeeze { to.as_ref().unwrap_or(&from) } else { &[] });

    let (mut input, mut previous) = (Input::open(process, "-")?, None);
    while let Some(chunk) = input.chunk().await? {
        let start = out.buffer.len();
        out.buffer.extend(chunk.iter().map(|&byte| map[usize::from(byte)]));
        if delete {
            retain(&mut out.buffer, start, |byte| !deleted[usize::from(byte)]);
        }
        if squeeze {
            retain(&mut out.buffer, start, |byte| {
                (previous.replace(byte) != Some(byte)) | !squeezed[usize::from(byte)]
            });
        }
        out.drain().await?;
    }
    Ok(0)
}

/// Filters `buffer[start..]` without a branch that depends on the data.
fn retain(buffer: &mut Vec<u8>, start: usize, mut keep: impl FnMut(u8) -> bool) {
    let mut kept = start;
    for at in start..buffer.len() {
        let byte = buffer[at];
        buffer[kept] = byte;
        kept += usize::from(keep(byte));
    }
    buffer.truncate(kept);
}

fn members(set: &[u8]) -> [bool; 256] {
    let mut members = [false; 256];
    set.iter().for_each(|&byte| members[usize::from(byte)] = true);
    members
}

impl Token {
    fn byte(self) -> u8 {
        let (Plain(byte) | Escaped(byte)) = self;
        byte
    }
}

fn tokens(mut text: &[u8]) -> Vec<Token> {
    let mut tokens = Vec::new();
    loop {
        let (token, length) = match text {
            [] => return tokens,
            [b'\\', next, ..] => {
                // A third octal digit counts only if the value still fits a byte.
                match escape::digits(&text[1..], 8, if *next < b'4' { 3 } else { 2 }) {
                    Some((value, count)) => (Escaped(value as u8), 1 + count),
                    None => (Escaped(escape::letter(*next).unwrap_or(*next)), 2),
                }
            }
            [byte, ..] => (Plain(*byte), 1),
        };
        tokens.push(token);
        text = &text[length..];
    }
}

fn parse(text: &str) -> Result<Vec<Piece>, Failure> {
    let tokens = tokens(text.as_bytes());
    let (mut rest, mut pieces) = (&tokens[..], Vec::new());
    while let Some(first) = rest.first() {
        let (piece, length) = match (bracketed(rest)?, rest) {
            (Some(found), _) => found,
            (None, [_, Plain(b'-'), last, ..]) if last.byte() < first.byte() => {
                return Err(Failure::new(format!("a range in '{text}' runs backwards")));
            }
            (None, [_, Plain(b'-'), last, ..]) => (Piece::Bytes((first.byte()..=last.byte()).collect()), 3),
            (None, _) => (Piece::Bytes(vec![first.byte()]), 1),
        };
        pieces.push(piece);
        rest = &rest[length..];
    }
    Ok(pieces)
}

/// `[:class:]`, `[=c=]` or `[c*n]`, and its length.
fn bracketed(tokens: &[Token]) -> Result<Option<(Piece, usize)>, Failure> {
    let text = |tokens: &[Token]| tokens.iter().map(|token| char::from(token.byte())).collect::<String>();
    match tokens {
        [Plain(b'['), Plain(b'='), only, Plain(b'='), Plain(b']'), ..] => {
            Ok(Some((Piece::Bytes(vec![only.byte()]), 5)))
        }
        [Plain(b'['), repeated, Plain(b'*'), rest @ ..] => {
            let Some(length) = rest.iter().position(|token| *token == Plain(b']')) else { return Ok(None) };
            let digits = text(&rest[..length]);
            let count = match usize::from_str_radix(&digits, if digits.starts_with('0') { 8 } else { 10 }) {
                _ if digits.is_empty() => None,
                Ok(count) => Some(count).filter(|count| *count > 0),
                Err(_) => return Err(Failure::new(format!("invalid repeat count '{digits}'"))),
            };
            Ok(Some((Piece::Repeat(repeated.byte(), count), length + 4)))
        }
        [Plain(b'['), Plain(b':'), rest @ ..] => {
            let Some(length) = rest.windows(2).position(|end| end == [Plain(b':'), Plain(b']')]) else {
                return Ok(None);
            };
            Ok(Some((class(&text(&rest[..length]))?, length + 4)))
        }
        _ => Ok(None),
    }
}

fn class(name: &str) -> Result<Piece, Failure> {
    let test: fn(&u8) -> bool = match name {
        "alnum" => u8::is_ascii_alphanumeric,
        "alpha" => u8::is_ascii_alphabetic,
        "blank" => |byte| matches!(byte, b' ' | b'\t'),
        "cntrl" => u8::is_ascii_control,
        "digit" => u8::is_ascii_digit,
        "graph" => u8::is_ascii_graphic,
        "lower" => u8::is_ascii_lowercase,
        "print" => |byte| matches!(byte, b' '..=b'~'),
        "punct" => u8::is_ascii_punctuation,
        "space" => |byte| matches!(byte, b' ' | b'\t'..=b'\r'),
        "upper" => u8::is_ascii_uppercase,
        "xdigit" => u8::is_ascii_hexdigit,
        _ => return Err(Failure::new(format!("invalid character class '{name}'"))),
    };
    Ok(Piece::Class((0..=u8::MAX).filter(test).collect(), matches!(name, "lower" | "upper")))
}

impl Piece {
    fn len(&self) -> usize {
        match self {
            Self::Bytes(bytes) | Self::Class(bytes, _) => bytes.len(),
            Self::Repeat(_, count) => count.unwrap_or(0),
        }
    }
}

fn expand(pieces: &[Piece], other_length: usize) -> Vec<u8> {
    let fill = pieces.iter().fold(other_length, |left, piece| left.saturating_sub(piece.len()));
    let mut set = Vec::new();
    for piece in pieces {
        match piece {
            Piece::Bytes(bytes) | Piece::Class(bytes, _) => set.extend_from_slice(bytes),
            Piece::Repeat(byte, count) => lines::pad(&mut set, *byte, count.unwrap_or(fill)),
        }
    }
    set
}

/// A class can be translated to only if it is a case, and stands opposite a case.
fn check_classes(first: &[Piece], second: &[Piece], complement: bool) -> Result<(), Failure> {
    let start = |pieces: &[Piece], index: usize| pieces[..index].iter().map(Piece::len).sum::<usize>();
    for (index, piece) in second.iter().enumerate() {
        let Piece::Class(_, is_case) = piece else { continue };
        let at = start(second, index);
        let is_opposite = |other| matches!(first[other], Piece::Class(_, true)) && start(first, other) == at;
        if !is_case || !(complement || at > start(first, first.len()) || (0..first.len()).any(is_opposite)) {
            return Err(Failure::new(
                "a class in the second set must be [:upper:] or [:lower:], opposite one of those",
            ));
        }
    }
    Ok(())
}
