//! Keys as bytes that compare in the keys' order.
//!
//! No encoding is the start of another. So a line's keys can simply follow each other, and inverting the bytes of one
//! reverses its order.

use super::key::{Kind, Style};
use crate::text::lines;
use md5::{Digest, Md5};
use sys::common::float::{self, Magnitude};

const MONTHS: [&[u8; 3]; 12] =
    [b"JAN", b"FEB", b"MAR", b"APR", b"MAY", b"JUN", b"JUL", b"AUG", b"SEP", b"OCT", b"NOV", b"DEC"];
const ZERO: u8 = 0x80;

#[inline]
pub fn append(key: &[u8], style: Style, salt: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    let cleaned = (style.dictionary || style.printable || style.fold_case).then(|| clean(key, style));
    let key = cleaned.as_deref().unwrap_or(key);
    match style.kind {
        Kind::Text => text(key, out),
        Kind::Number => Decimal::read(key).append(out),
        Kind::General => general(key, out),
        Kind::Human => human(key, out),
        Kind::Month => month(key, out),
        Kind::Version => version(key, out),
        Kind::Random => {
            out.extend_from_slice(&Md5::new().chain_update(salt).chain_update(key).chain_update([0]).finalize())
        }
    }
    if style.reverse {
        invert(&mut out[start..]);
    }
}

fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

fn clean(key: &[u8], style: Style) -> Vec<u8> {
    let mut key = if style.fold_case { key.to_ascii_uppercase() } else { key.to_vec() };
    if style.dictionary {
        key.retain(|&byte| byte.is_ascii_alphanumeric() || lines::is_blank(byte));
    } else if style.printable {
        key.retain(|byte| (b' '..=b'~').contains(byte));
    }
    key
}

/// Ends with 0, so the bytes 0 and 1 are written as two.
fn text(mut key: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr2(0, 1, key) {
        out.extend_from_slice(&key[..at]);
        out.extend_from_slice(&[1, key[at]]);
        key = &key[at + 1..];
    }
    out.extend_from_slice(key);
    out.push(0);
}

fn without_blanks(key: &[u8]) -> &[u8] {
    &key[lines::span(key, lines::is_blank)..]
}

fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(lines::span(text, |byte| byte.is_ascii_digit()))
}

fn without_leading_zeros(digits: &[u8]) -> &[u8] {
    &digits[lines::span(digits, |byte| byte == b'0')..]
}

fn without_trailing_zeros(digits: &[u8]) -> &[u8] {
    &digits[..digits.iter().rposition(|&byte| byte != b'0').map_or(0, |at| at + 1)]
}

/// The number that a key starts with, exactly. Anything else is zero.
struct Decimal<'a> {
    negative: bool,
    whole: &'a [u8],
    fraction: &'a [u8],
    next: Option<u8>,
}

impl<'a> Decimal<'a> {
    #[inline]
    fn read(key: &'a [u8]) -> Self {
        let key = without_blanks(key);
        let unsigned = key.strip_prefix(b"-");
        let (whole, rest) = split_digits(unsigned.unwrap_or(key));
        let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), split_digits);
        Self {
            negative: unsigned.is_some(),
            whole: without_leading_zeros(whole),
            fraction: without_trailing_zeros(fraction),
            next: rest.first().copied(),
        }
    }

    fn is_zero(&self) -> bool {
        self.whole.is_empty() && self.fraction.is_empty()
    }

    #[inline]
    fn append(&self, out: &mut Vec<u8>) {
        if self.is_zero() {
            return out.push(ZERO);
        }
        let start = out.len();
        unsigned(self.whole, self.fraction, out);
        if self.negative {
            invert(&mut out[start..]);
        }
    }
}

/// The length of the whole part, then the digits. The first byte is above `ZERO`.
#[inline]
fn unsigned(whole: &[u8], fraction: &[u8], out: &mut Vec<u8>) {
    match u8::try_from(whole.len()) {
        Ok(length @ ..100) => out.push(ZERO + 1 + length),
        _ => {
            out.push(u8::MAX);
            out.extend_from_slice(&whole.len().to_be_bytes());
        }
    }
    // Two digits a byte, each raised by one, so that a half byte of 0 can end them.
    let mut high = 0;
    for digit in whole.iter().chain(fraction) {
        let half = digit - b'0' + 1;
        if high == 0 {
            high = half << 4;
        } else {
            out.push(std::mem::take(&mut high) | half);
        }
    }
    out.push(high);
}

/// The unit decides first, as in the real one: 2000K is less than 1M.
fn human(key: &[u8], out: &mut Vec<u8>) {
    let number = Decimal::read(key);
    let unit = number.next.filter(|_| !number.is_zero()).map(|unit| if unit == b'k' { b'K' } else { unit });
    let power = b"KMGTPEZYRQ".iter().position(|&known| Some(known) == unit).map_or(0, |at| at as u8 + 1);
    out.push(if number.negative { ZERO - power } else { ZERO + power });
    number.append(out);
}

/// What is no number comes first, then NaN, then the numbers.
fn general(key: &[u8], out: &mut Vec<u8>) {
    let Some((number, _)) = float::read(key) else { return out.push(0) };
    let start = out.len();
    match number.magnitude {
        Magnitude::Nan => return out.extend_from_slice(&[1, u8::from(number.negative)]),
        Magnitude::Finite { digits, .. } if digits.is_empty() => return out.push(ZERO),
        Magnitude::Finite { digits, exponent } => {
            out.push(ZERO + 1);
            let scale = exponent.saturating_add_unsigned(digits.len() as u32);
            out.extend_from_slice(&(scale ^ i32::MIN).to_be_bytes());
            unsigned(&[], &digits, out);
        }
        Magnitude::Infinite => out.push(ZERO + 2),
    }
    if number.negative {
        invert(&mut out[start..]);
    }
}

fn month(key: &[u8], out: &mut Vec<u8>) {
    let name = without_blanks(key).get(..3).unwrap_or_default();
    out.push(MONTHS.iter().position(|month| name.eq_ignore_ascii_case(*month)).map_or(0, |at| at as u8 + 1));
}

/// Hidden names come first, and extensions such as `.tar.gz` only break ties.
fn version(key: &[u8], out: &mut Vec<u8>) {
    out.push(match key {
        b"" => 0,
        b"." => 1,
        b".." => 2,
        [b'.', ..] => 3,
        _ => 4,
    });
    let mut stem = key;
    while let Some(dot) = stem.iter().rposition(|&byte| !byte.is_ascii_alphanumeric() && byte != b'~') {
        match stem[dot..] {
            [b'.', b'A'..=b'Z' | b'a'..=b'z' | b'~', ..] if dot > 0 => stem = &stem[..dot],
            _ => break,
        }
    }
    version_parts(stem, out);
    version_parts(key, out);
}

/// Text and numbers in turn. In text, `~` comes before the end, that before letters, and those before the rest.
fn version_parts(mut key: &[u8], out: &mut Vec<u8>) {
    const END: u8 = 2;
    loop {
        let (text, rest) = key.split_at(lines::span(key, |byte| !byte.is_ascii_digit()));
        for &byte in text {
            match byte {
                b'~' => out.push(END - 1),
                _ if byte.is_ascii_alphabetic() => out.push(byte),
                _ => out.extend_from_slice(&[u8::MAX, byte]),
            }
        }
        out.push(END);
        let (digits, rest) = split_digits(rest);
        unsigned(without_leading_zeros(digits), &[], out);
        if rest.is_empty() {
            return out.push(END);
        }
        key = rest;
    }
}
