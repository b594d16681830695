//! Bytes shown as numbers.

pub mod hexdump;
pub mod xxd;

use crate::commands::common::{Failure, size};

const LOWER: &[u8; 16] = b"0123456789abcdef";
const UPPER: &[u8; 16] = b"0123456789ABCDEF";

#[inline]
fn hex(byte: u8, digits: &[u8; 16]) -> [u8; 2] {
    [digits[usize::from(byte >> 4)], digits[usize::from(byte & 15)]]
}

/// Appends `offset` in hex, with zeros before it.
fn push_offset(offset: u64, width: usize, out: &mut Vec<u8>) {
    let digits = (offset.max(1).ilog2() as usize / 4 + 1).max(width);
    out.extend((0..digits).rev().map(|place| LOWER[(offset >> (4 * place)) as usize & 15]));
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
