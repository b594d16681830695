//! `hexdump`, with its built-in layouts.

use super::rows::Rows;
use super::{LOWER, amount, hex, push_digits, push_escaped, push_printable};
use crate::text::lines::Files;
use sys::common::{Options, Outcome, Output};
use sys::process::Process;

const OPTIONS: &str = "b|one-byte-octal c|one-byte-char C|canonical d|two-bytes-decimal o|two-bytes-octal x|two-bytes-hex \
    n|length= s|skip= v|no-squeezing";
const ROW: usize = 16;

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, OPTIONS)?;
    let mut layouts: Vec<_> =
        options.given.iter().map(|(name, _)| *name).filter(|name| "bcCdox".contains(name)).collect();
    if layouts.is_empty() {
        layouts.push("");
    }
    let rows = Rows {
        width: ROW,
        skip: options.value("s").map_or(Ok(0), amount)?,
        limit: options.value("n").map_or(Ok(u64::MAX), amount)?,
        squeeze: !options.has("v"),
    };
    let push_offset =
        |offset, layout, out: &mut Vec<u8>| push_digits(offset, 16, if layout == "C" { 8 } else { 7 }, out);
    let print = |offset, row: &[u8], out: &mut Vec<u8>| {
        for &layout in &layouts {
            push_offset(offset, layout, out);
            if layout == "C" {
                canonical(row, out)
            } else {
                numbers(layout, row, out)
            }
            out.push(b'\n');
        }
    };
    let mut files = Files::new(process, &options);
    let end = rows.print(&mut files, &print, out).await?;
    if end > 0 {
        push_offset(end, layouts[layouts.len() - 1], &mut out.buffer);
        out.push(b"\n");
    }
    Ok(files.status)
}

fn canonical(row: &[u8], out: &mut Vec<u8>) {
    let end = out.len() + 3 * ROW + 4;
    for half in row.chunks(ROW / 2) {
        out.push(b' ');
        for [high, low] in half.iter().map(|&byte| hex(byte, LOWER)) {
            out.extend_from_slice(&[b' ', high, low]);
        }
    }
    out.resize(end, b' ');
    out.push(b'|');
    push_printable(row, out);
    out.push(b'|');
}

fn numbers(layout: &str, row: &[u8], out: &mut Vec<u8>) {
    let (size, radix, digits, cell): (usize, u64, usize, usize) = match layout {
        "b" | "c" => (1, 8, 3, 4),
        "d" => (2, 10, 5, 8),
        "o" => (2, 8, 6, 8),
        "x" => (2, 16, 4, 8),
        _ => (2, 16, 4, 5),
    };
    let end = out.len() + ROW / size * cell;
    for unit in row.chunks(size) {
        let start = out.len();
        if layout == "c" {
            push_escaped(unit[0], out);
        } else {
            push_digits(unit.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)), radix, digits, out);
        }
        let length = out.len() - start;
        out.resize(start + cell, b' ');
        out[start..].rotate_left(length);
    }
    out.resize(end, b' ');
}
