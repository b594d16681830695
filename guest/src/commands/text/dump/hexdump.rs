//! `hexdump`, with its built-in layouts.

use super::{LOWER, amount, hex, push_offset, push_printable};
use crate::commands::common::{Options, Outcome, Output};
use crate::commands::text::lines::{self, Files};
use crate::process::Process;

const OPTIONS: &str = "b|one-byte-octal c|one-byte-char C|canonical d|two-bytes-decimal o|two-bytes-octal x|two-bytes-hex \
    n|length= s|skip= v|no-squeezing";
const ROW: usize = 16;

struct Dump {
    /// The options that chose them. The empty one is the default.
    layouts: Vec<&'static str>,
    squeeze: bool,
    offset: u64,
    previous: Vec<u8>,
    is_repeating: bool,
}

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, OPTIONS)?;
    let mut layouts: Vec<_> =
        options.given.iter().map(|(name, _)| *name).filter(|name| "bcCdox".contains(name)).collect();
    if layouts.is_empty() {
        layouts.push("");
    }
    let end_width = if layouts.last() == Some(&"C") { 8 } else { 7 };
    let (skip, mut left) =
        (options.value("s").map_or(Ok(0), amount)?, options.value("n").map_or(Ok(u64::MAX), amount)?);
    let mut dump = Dump { layouts, squeeze: !options.has("v"), offset: 0, previous: Vec::new(), is_repeating: false };
    let (mut files, mut pending) = (Files::new(process, &options), Vec::new());
    while let Some(mut input) = files.next(out).await? {
        dump.offset += lines::skip(&mut input, skip.saturating_sub(dump.offset)).await?;
        while left > 0
            && let Some(chunk) = input.chunk().await?
        {
            let taken = left.min(chunk.len() as u64);
            left -= taken;
            pending.extend_from_slice(&chunk[..taken as usize]);
            pending.chunks_exact(ROW).for_each(|row| dump.row(row, &mut out.buffer));
            pending.drain(..pending.len() / ROW * ROW);
            out.drain().await?;
        }
    }
    if !pending.is_empty() {
        dump.row(&pending, &mut out.buffer);
    }
    if dump.offset > 0 {
        push_offset(dump.offset, end_width, &mut out.buffer);
        out.push(b"\n");
    }
    Ok(files.status)
}

impl Dump {
    fn row(&mut self, row: &[u8], out: &mut Vec<u8>) {
        let repeats = self.squeeze && row == self.previous;
        if !repeats {
            for layout in &self.layouts {
                push_offset(self.offset, if *layout == "C" { 8 } else { 7 }, out);
                if *layout == "C" {
                    canonical(row, out)
                } else {
                    numbers(layout, row, out)
                }
                out.push(b'\n');
            }
            row.clone_into(&mut self.previous);
        } else if !self.is_repeating {
            out.extend_from_slice(b"*\n");
        }
        self.is_repeating = repeats;
        self.offset += row.len() as u64;
    }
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
    let (size, radix, digits, cell): (usize, u32, u32, usize) = match layout {
        "b" | "c" => (1, 8, 3, 4),
        "d" => (2, 10, 5, 8),
        "o" => (2, 8, 6, 8),
        "x" => (2, 16, 4, 8),
        _ => (2, 16, 4, 5),
    };
    let end = out.len() + ROW / size * cell;
    for unit in row.chunks(size) {
        let escape = b"\0\x07\x08\t\n\x0b\x0c\r".iter().position(|control| *control == unit[0]);
        match (layout, unit[0], escape) {
            ("c", _, Some(at)) => out.extend_from_slice(&[b' ', b' ', b'\\', b"0abtnvfr"[at]]),
            ("c", printable @ b' '..=b'~', _) => out.extend_from_slice(&[b' ', b' ', b' ', printable]),
            _ => {
                let value = unit.iter().rfold(0, |value, &byte| value << 8 | u32::from(byte));
                lines::pad(out, b' ', cell - digits as usize);
                out.extend((0..digits).rev().map(|place| LOWER[(value / radix.pow(place) % radix) as usize]));
            }
        }
    }
    out.resize(end, b' ');
}
