//! `od`.

use super::rows::Rows;
use super::{amount, push_digits, push_escaped, push_printable};
use crate::text::lines::{self, Files};
use sys::common::format::Spec;
use sys::common::{Failure, Options, Outcome, Output};
use sys::process::Process;

const OPTIONS: &str = "A|address-radix= endian= j|skip-bytes= N|read-bytes= t|format= v|output-duplicates w|width=? \
    a b c d D e|F f h|x H|X i I|l|L o|B O s";
const CONTROL_NAMES: &[u8] =
    b"nulsohstxetxeotenqackbel bs ht nl vt ff cr so sidledc1dc2dc3dc4naksynetbcan emsubesc fs gs rs us sp";

/// One of the lines that each row is shown as.
struct Type {
    letter: u8,
    size: usize,
    /// The most characters that a value takes.
    width: usize,
    with_text: bool,
}

struct Layout {
    types: Vec<Type>,
    big_endian: bool,
    /// Bytes in a row, and the characters that the widest type needs for them.
    row_bytes: usize,
    row_width: usize,
}

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, OPTIONS)?;
    let layout = Layout::new(&options)?;
    let (radix, digits) = match options.value("A").unwrap_or("o").as_bytes() {
        [b'o', ..] => (8, 7),
        [b'd', ..] => (10, 7),
        [b'x', ..] => (16, 6),
        [b'n', ..] => (0, 0),
        _ => return Err(Failure::new("the radix of -A must be one of d, o, x and n")),
    };
    let rows = Rows {
        width: layout.row_bytes,
        skip: options.value("j").map_or(Ok(0), amount)?,
        limit: options.value("N").map_or(Ok(u64::MAX), amount)?,
        squeeze: !options.has("v"),
    };
    let print = |offset, row: &[u8], out: &mut Vec<u8>| {
        for (index, kind) in layout.types.iter().enumerate() {
            if index == 0 && digits > 0 {
                push_digits(offset, radix, digits, out);
            } else {
                lines::pad(out, b' ', digits);
            }
            layout.line(kind, row, out);
        }
    };
    let mut files = Files::new(process, &options);
    let end = rows.print(&mut files, &print, out).await?;
    if end < rows.skip {
        return Err(Failure::new("cannot skip past the end of the input"));
    }
    if digits > 0 && (end > 0 || files.status == 0) {
        push_digits(end, radix, digits, &mut out.buffer);
        out.push(b"\n");
    }
    Ok(files.status)
}

fn types(options: &Options) -> Result<Vec<Type>, Failure> {
    let mut types = Vec::new();
    for (name, value) in &options.given {
        let text = match *name {
            "t" => value.as_deref().unwrap_or_default(),
            "a" | "c" => name,
            "b" => "o1",
            "d" => "u2",
            "D" => "u4",
            "e" => "f8",
            "f" => "f4",
            "h" => "x2",
            "H" => "x4",
            "i" => "d4",
            "I" => "d8",
            "o" => "o2",
            "O" => "o4",
            "s" => "d2",
            _ => "",
        };
        let mut rest = text.as_bytes();
        while !rest.is_empty() {
            types.push(Type::take(&mut rest).ok_or_else(|| Failure::new(format!("unsupported type '{text}'")))?);
        }
    }
    if types.is_empty() {
        types.extend(Type::take(&mut &b"o2"[..]));
    }
    Ok(types)
}

impl Type {
    fn take(text: &mut &[u8]) -> Option<Self> {
        let letter = *text.split_off_first()?;
        let (size, length) = match (letter, text.first()) {
            (b'a' | b'c', _) => (1, 0),
            (b'f', Some(b'F')) => (4, 1),
            (b'f', Some(b'D')) => (8, 1),
            (b'f', Some(b'L')) => return None,
            (_, Some(b'1' | b'C')) => (1, 1),
            (_, Some(b'2' | b'S')) => (2, 1),
            (_, Some(b'4' | b'I')) => (4, 1),
            (_, Some(b'8' | b'L')) => (8, 1),
            (b'f', _) => (8, 0),
            _ => (4, 0),
        };
        let with_text = text.get(length) == Some(&b'z');
        *text = &text[length + usize::from(with_text)..];
        let largest = u64::MAX >> (64 - 8 * size);
        let width = match (letter, size) {
            (b'a' | b'c', _) => 3,
            (b'd', _) => (largest / 2).ilog10() as usize + 2,
            (b'u', _) => largest.ilog10() as usize + 1,
            (b'o', _) => usize::div_ceil(8 * size, 3),
            (b'x', _) => 2 * size,
            (b'f', 4) => 15,
            (b'f', 8) => 24,
            _ => return None,
        };
        Some(Self { letter, size, width, with_text })
    }

    fn spell(&self, value: u64, out: &mut Vec<u8>) {
        let unused_bits = 64 - 8 * self.size;
        match (self.letter, value as usize & 0x7f) {
            (b'a', control @ ..=0x20) => out.extend_from_slice(&CONTROL_NAMES[3 * control..][..3]),
            (b'a', 0x7f) => out.extend_from_slice(b"del"),
            (b'a', printable) => out.push(printable as u8),
            (b'c', _) => push_escaped(value as u8, out),
            (b'd', _) => {
                let signed = (value << unused_bits).cast_signed() >> unused_bits;
                out.extend_from_slice(itoa::Buffer::new().format(signed).as_bytes());
            }
            (b'u', _) => lines::push_number(out, value, 0),
            (b'o', _) => push_digits(value, 8, self.width, out),
            (b'x', _) => push_digits(value, 16, self.width, out),
            _ if self.size == 4 => {
                let value = f32::from_bits(value as u32);
                push_float(value.into(), &format!("{value:e}"), if value.is_normal() { 6 } else { 1 }, out);
            }
            _ => {
                let value = f64::from_bits(value);
                push_float(value, &format!("{value:e}"), if value.is_normal() { 15 } else { 1 }, out);
            }
        }
    }
}

/// As `%g` with the digits of `shortest`, or with `least` of them.
fn push_float(value: f64, shortest: &str, least: usize, out: &mut Vec<u8>) {
    let digits = shortest.bytes().take_while(|byte| *byte != b'e').filter(u8::is_ascii_digit).count();
    Spec { conversion: b'g', precision: Some(digits.max(least)), ..Spec::default() }.float(out, value);
}

impl Layout {
    fn new(options: &Options) -> Result<Self, Failure> {
        let types = types(options)?;
        let row_bytes = options.number::<u16>("w")?.map_or(if options.has("w") { 32 } else { 16 }, usize::from);
        if row_bytes == 0 || types.iter().any(|kind| !row_bytes.is_multiple_of(kind.size)) {
            return Err(Failure::new(format!("invalid width {row_bytes}: it must hold whole values of each type")));
        }
        let big_endian = match options.value("endian") {
            None | Some("little") => false,
            Some("big") => true,
            Some(other) => return Err(Failure::new(format!("invalid argument '{other}' for --endian"))),
        };
        let row_width = types.iter().map(|kind| (kind.width + 1) * (row_bytes / kind.size)).max().unwrap_or(0);
        Ok(Self { types, big_endian, row_bytes, row_width })
    }

    /// The values are spread over the row's width, so that the lines of all types align.
    fn line(&self, kind: &Type, row: &[u8], out: &mut Vec<u8>) {
        let (start, count) = (out.len(), self.row_bytes / kind.size);
        let mut spelled = Vec::with_capacity(kind.width);
        for (index, unit) in row.chunks(kind.size).enumerate() {
            let place = |at| if self.big_endian { kind.size - 1 - at } else { at };
            spelled.clear();
            kind.spell(
                unit.iter().enumerate().map(|(at, &byte)| u64::from(byte) << (8 * place(at))).sum(),
                &mut spelled,
            );
            let end = (self.row_width as u64 * (index as u64 + 1)).div_ceil(count as u64) as usize;
            out.resize(start + end - spelled.len(), b' ');
            out.extend_from_slice(&spelled);
        }
        if kind.with_text {
            out.resize(start + self.row_width + 2, b' ');
            out.push(b'>');
            push_printable(row, out);
            out.push(b'<');
        }
        out.push(b'\n');
    }
}
