//! Bytes shown as numbers.

pub mod hexdump;
pub mod od;
mod rows;
pub mod xxd;

use sys::common::{Failure, size};

const LOWER: &[u8; 16] = b"0123456789abcdef";
const UPPER: &[u8; 16] = b"0123456789ABCDEF";

#[inline]
fn hex(byte: u8, digits: &[u8; 16]) -> [u8; 2] {
    [digits[usize::from(byte >> 4)], digits[usize::from(byte & 15)]]
}

/// Appends `value` with at least `width` digits.
#[inline]
fn push_digits(mut value: u64, radix: u64, width: usize, out: &mut Vec<u8>) {
    let start = out.len();
    while value > 0 || out.len() - start < width {
        out.push(LOWER[(value % radix) as usize]);
        value /= radix;
    }
    out[start..].reverse();
}

/// Appends `byte` as itself, as an escape of C, or else in octal.
fn push_escaped(byte: u8, out: &mut Vec<u8>) {
    match byte {
        0 => out.extend_from_slice(b"\\0"),
        7..=13 => out.extend_from_slice(&[b'\\', b"abtnvfr"[usize::from(byte - 7)]]),
        b' '..=b'~' => out.push(byte),
        _ => push_digits(byte.into(), 8, 3, out),
    }
}

fn push_printable(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend(bytes.iter().map(|&byte| if matches!(byte, b' '..=b'~') { byte } else { b'.' }));
}

/// A count as C writes it, or with a size suffix.
fn amount(text: &str) -> Result<u64, Failure> {
    let parsed = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => u64::from_str_radix(&text[2..], 16).ok(),
        [b'0', ..] => u64::from_str_radix(text, 8).ok(),
        _ => size::parse(text),
    };
    parsed.ok_or_else(|| Failure::new(format!("invalid number '{text}'")))
}
