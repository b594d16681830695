//! Backslash escapes, and the ways in which bash quotes a value so that it can be read back.
//!
//! With `by_bytes`, as in the C locale, only ASCII has characters.

use crate::text::{Bytes, characters};
use sys::common::escape;

#[derive(Clone, Copy, PartialEq)]
pub enum Escapes {
    /// `$'...'`.
    Quotation,
    /// The format of `printf`.
    Format,
    /// `echo -e`.
    Echo,
    /// `printf %b`.
    Argument,
}

/// Also says whether `\c` has ended the output.
pub fn unescape(mut text: &[u8], dialect: Escapes, by_bytes: bool) -> (Bytes, bool) {
    let mut out = Vec::with_capacity(text.len());
    while let Some(at) = memchr::memchr(b'\\', text) {
        out.extend_from_slice(&text[..at]);
        text = &text[at + 1..];
        if matches!(dialect, Escapes::Echo | Escapes::Argument) && text.starts_with(b"c") {
            return (out, true);
        }
        text = &text[push_escape(&mut out, text, dialect, by_bytes)..];
    }
    out.extend_from_slice(text);
    (out, false)
}

/// Reads what follows a backslash, and says how long it was.
pub fn push_escape(out: &mut Bytes, text: &[u8], dialect: Escapes, by_bytes: bool) -> usize {
    let is_like_c = matches!(dialect, Escapes::Quotation | Escapes::Format);
    let after = |skip: usize, radix, most| escape::digits(&text[skip..], radix, most).map(|(n, size)| (n, skip + size));
    let found = match text {
        [b'e' | b'E', ..] => Some((0x1b, 1)),
        [quote @ (b'\'' | b'"' | b'?'), ..] if is_like_c => Some(((*quote).into(), 1)),
        [b'0', ..] if !is_like_c => after(0, 8, 4),
        [b'0'..=b'7', ..] if dialect != Escapes::Echo => after(0, 8, 3),
        [b'x', b'{', ..] if dialect == Escapes::Quotation => {
            let (value, length) = after(2, 16, usize::MAX).unwrap_or((0, 2));
            Some((value, length + usize::from(text.get(length) == Some(&b'}'))))
        }
        [b'x', ..] => after(1, 16, 2),
        [kind @ (b'u' | b'U'), ..] => {
            if let Some((code, length)) = after(1, 16, if *kind == b'u' { 4 } else { 8 }) {
                match code {
                    0x80..=0xffff if by_bytes => out.extend(format!("\\u{code:04X}").bytes()),
                    0x1_0000.. if by_bytes => out.extend(format!("\\U{code:08X}").bytes()),
                    _ => push_code_point(out, code),
                }
                return length;
            }
            None
        }
        [b'c', b'\\', b'\\', ..] if dialect == Escapes::Quotation => Some((0x1c, 3)),
        [b'c', b'?', ..] if dialect == Escapes::Quotation => Some((0x7f, 2)),
        [b'c', letter, ..] if dialect == Escapes::Quotation => Some(((letter & 0x1f).into(), 2)),
        [letter, ..] => escape::letter(*letter).map(|byte| (byte.into(), 1)),
        [] => None,
    };
    let (value, length) = found.unwrap_or((b'\\'.into(), 0));
    out.push(value as u8);
    length
}

/// As UTF-8 was first defined, since bash also writes codes that Unicode lacks.
fn push_code_point(out: &mut Bytes, code: u32) {
    match [0x80, 0x800, 0x1_0000, 0x20_0000, 0x400_0000, 0x8000_0000].iter().position(|end| code < *end) {
        Some(0) => out.push(code as u8),
        Some(more) => {
            out.push((0xff80u32 >> more) as u8 | (code >> (6 * more)) as u8);
            out.extend((0..more).rev().map(|place| 0x80 | ((code >> (6 * place)) as u8 & 0x3f)));
        }
        None => {}
    }
}

fn is_printable(character: &[u8]) -> bool {
    bstr::decode_utf8(character).0.is_some_and(|found| !sys::common::glob::is_control(found))
}

/// `$'...'`, if the text has a character that cannot be shown.
fn escaped(text: &[u8], by_bytes: bool) -> Option<Bytes> {
    if characters(text, by_bytes).all(is_printable) {
        return None;
    }
    let mut out = b"$'".to_vec();
    for character in characters(text, by_bytes) {
        match b"abfnrtv\\".iter().find(|letter| escape::letter(**letter) == Some(character[0])) {
            Some(letter) => out.extend([b'\\', *letter]),
            None if character == b"\x1b" => out.extend(b"\\E"),
            None if character == b"'" => out.extend(b"\\'"),
            None if is_printable(character) => out.extend(character),
            None => character.iter().for_each(|byte| out.extend(format!("\\{byte:03o}").bytes())),
        }
    }
    out.push(b'\'');
    Some(out)
}

/// For a message, in which a control character would not show.
pub fn visible(text: &[u8]) -> Bytes {
    escaped(text, false).unwrap_or_else(|| text.to_vec())
}

pub fn single(text: &[u8]) -> Bytes {
    if text == b"'" {
        return b"\\'".to_vec();
    }
    [b"'", &text.split(|byte| *byte == b'\'').collect::<Vec<_>>().join(&b"'\\''"[..])[..], b"'"].concat()
}

/// `${name@Q}`.
pub fn always(text: &[u8], by_bytes: bool) -> Bytes {
    escaped(text, by_bytes).unwrap_or_else(|| single(text))
}

/// Appends `text` with a backslash before each byte of `special`.
pub fn push_guarded(out: &mut Bytes, text: &[u8], special: &[u8]) {
    if special.is_empty() {
        return out.extend_from_slice(text);
    }
    for byte in text {
        if special.contains(byte) {
            out.push(b'\\');
        }
        out.push(*byte);
    }
}

/// `declare -p`.
pub fn double(text: &[u8], by_bytes: bool) -> Bytes {
    escaped(text, by_bytes).unwrap_or_else(|| {
        let mut out = b"\"".to_vec();
        push_guarded(&mut out, text, b"\"\\$`");
        out.push(b'"');
        out
    })
}

fn is_special_at(text: &[u8], at: usize) -> bool {
    match text[at] {
        b'~' => at == 0 || matches!(text[at - 1], b'=' | b':'),
        b'#' => at == 0,
        byte => b" \t\n'\"\\|&;()<>!{}*[?]^$`".contains(&byte),
    }
}

pub fn needs_quotes(text: &[u8], by_bytes: bool) -> bool {
    (0..text.len()).any(|at| is_special_at(text, at)) || !characters(text, by_bytes).all(is_printable)
}

/// `set`.
pub fn if_needed(text: &[u8], by_bytes: bool) -> Bytes {
    if needs_quotes(text, by_bytes) { always(text, by_bytes) } else { text.to_vec() }
}

/// `set -x`.
pub fn traced(text: &[u8]) -> Bytes {
    if text.is_empty() || (0..text.len()).any(|at| is_special_at(text, at)) {
        single(text)
    } else {
        if_needed(text, false)
    }
}

/// `printf %q`.
pub fn backslashed(text: &[u8], by_bytes: bool) -> Bytes {
    if text.is_empty() {
        return single(text);
    }
    let guard = |at: usize| (is_special_at(text, at) || text[at] == b',').then_some(b'\\');
    escaped(text, by_bytes)
        .unwrap_or_else(|| (0..text.len()).flat_map(|at| guard(at).into_iter().chain([text[at]])).collect())
}
