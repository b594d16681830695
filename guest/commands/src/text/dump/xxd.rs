//! `xxd`: a hex dump, and the way back.

use super::{LOWER, UPPER, amount, hex, push_digits, push_printable};
use crate::text::lines;
use sys::common::{Failure, Input, Options, Outcome, Output};
use sys::process::Process;

struct Layout {
    /// `p` for plain, `i` for a C array, `b` for bits, or nothing.
    style: Option<&'static str>,
    columns: usize,
    group: usize,
    digits: &'static [u8; 16],
}

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let short = |word: &String| match word.as_str() {
        "-ps" | "-plain" | "-postscript" | "-revert" | "-include" | "-bits" | "-cols" | "-len" | "-seek" => {
            word[..2].to_owned()
        }
        _ => word.clone(),
    };
    let words: Vec<_> = process.args.iter().map(short).collect();
    let options = Options::parse_words(&process.name, &words, "b c= g= i l= p r s= u")?;
    lines::at_most(&options, 2)?;
    if options.has("r") && options.last_of(&["b", "i", "s"]).is_some() {
        return Err(Failure::new("-r cannot go with -b, -i or -s"));
    }
    let mut input = Input::open(process, options.files()[0])?;
    let target = options.operands.get(1).filter(|name| *name != "-");
    if options.has("r") && target.is_some_and(|name| process.open(name).is_ok_and(|file| file.remaining() > 0)) {
        return Err(Failure::new("patching an existing file is not supported; redirect the output to replace it"));
    }
    let mut file = target.map(|name| Output::create(process, name, false)).transpose()?;
    let out = file.as_mut().unwrap_or(out);
    let done = if options.has("r") {
        revert(&mut input, options.has("p"), out).await
    } else {
        dump(input, &options, out).await
    };
    out.flush().await.and(done).map(|()| 0)
}

async fn dump(mut input: Input, options: &Options, out: &mut Output) -> Result<(), Failure> {
    let layout = Layout::new(options)?;
    let seek = options.value("s").unwrap_or("0");
    let mut start = amount(seek.trim_start_matches(['+', '-']))?;
    if seek.starts_with('-') {
        while input.fill().await? {}
        start = (input.buffered().len() as u64)
            .checked_sub(start)
            .ok_or_else(|| Failure::new("cannot seek that far back"))?;
    }
    lines::skip(&mut input, start).await?;
    let array = (layout.style == Some("i") && input.name() != "-").then(|| c_name(input.name()));
    if let Some(name) = &array {
        out.push(format!("unsigned char {name}[] = {{\n").as_bytes());
    }
    let (limit, mut done) = (options.value("l").map_or(Ok(u64::MAX), amount)?, 0);
    loop {
        let wanted = (layout.columns as u64).min(limit - done) as usize;
        while input.buffered().len() < wanted && input.fill().await? {}
        let row = input.consume(wanted.min(input.buffered().len()));
        if row.is_empty() {
            break;
        }
        layout.row(row, start + done, done == 0, &mut out.buffer);
        done += row.len() as u64;
        out.drain().await?;
    }
    input.keep_buffered();
    if layout.style == Some("i") && done > 0 {
        out.push(b"\n");
    }
    if let Some(name) = &array {
        out.push(format!("}};\nunsigned int {name}_len = {done};\n").as_bytes());
    }
    Ok(())
}

fn c_name(file: &str) -> String {
    let start = if file.starts_with(|first: char| first.is_ascii_digit()) { "__" } else { "" };
    start.chars().chain(file.bytes().map(|byte| if byte.is_ascii_alphanumeric() { byte.into() } else { '_' })).collect()
}

impl Layout {
    fn new(options: &Options) -> Result<Self, Failure> {
        let style = options.last_of(&["p", "i", "b"]);
        let number =
            |key| options.value(key).map(|text| Ok(usize::try_from(amount(text)?).unwrap_or(usize::MAX))).transpose();
        let columns = match (number("c")?, style) {
            (Some(0), Some("p")) => usize::MAX,
            (Some(257..), None | Some("b")) => return Err(Failure::new("invalid number of columns (at most 256)")),
            (Some(columns @ 1..), _) => columns,
            (_, Some("p")) => 30,
            (_, Some("i")) => 12,
            (_, Some(_)) => 6,
            (_, None) => 16,
        };
        let group = number("g")?.unwrap_or(if style.is_some() { 1 } else { 2 });
        let group = if group == 0 { columns } else { group };
        Ok(Self { style, columns, group, digits: if options.has("u") { UPPER } else { LOWER } })
    }

    fn row(&self, row: &[u8], offset: u64, is_first: bool, out: &mut Vec<u8>) {
        match self.style {
            Some("p") => row.iter().for_each(|&byte| out.extend_from_slice(&hex(byte, self.digits))),
            Some("i") => {
                let mut before: &[u8] = if is_first { b"  " } else { b",\n  " };
                for &byte in row {
                    out.extend_from_slice(std::mem::replace(&mut before, b", "));
                    out.extend_from_slice(if self.digits == UPPER { b"0X" } else { b"0x" });
                    out.extend_from_slice(&hex(byte, self.digits));
                }
                return;
            }
            bits => {
                push_digits(offset, 16, 8, out);
                out.push(b':');
                let end = out.len()
                    + self.columns * if bits.is_some() { 8 } else { 2 }
                    + self.columns.div_ceil(self.group)
                    + 2;
                for group in row.chunks(self.group) {
                    out.push(b' ');
                    for &byte in group {
                        match bits {
                            Some(_) => out.extend((0..8).rev().map(|bit| b'0' + (byte >> bit & 1))),
                            None => out.extend_from_slice(&hex(byte, self.digits)),
                        }
                    }
                }
                out.resize(end, b' ');
                push_printable(row, out);
            }
        }
        out.push(b'\n');
    }
}

async fn revert(input: &mut Input, plain: bool, out: &mut Output) -> Result<(), Failure> {
    let (mut written, mut high) = (0u64, None);
    while let Some(line) = input.line(b'\n').await? {
        let mut digits = line;
        if !plain {
            let Some(colon) = memchr::memchr(b':', line) else { continue };
            let Ok(offset) = u64::from_str_radix(String::from_utf8_lossy(&line[..colon]).trim(), 16) else { continue };
            let gap = offset.checked_sub(written).ok_or_else(|| Failure::new("the offsets must not go backwards"))?;
            lines::pad(&mut out.buffer, 0, usize::try_from(gap).map_err(|_| Failure::new("an offset is too large"))?);
            // Two spaces part the numbers from the text.
            digits = line[colon + 1..].trim_ascii_start();
            digits = &digits[..memchr::memmem::find(digits, b"  ").unwrap_or(digits.len())];
            (written, high) = (offset, None);
        }
        for &byte in digits {
            match (char::from(byte).to_digit(16), high) {
                (Some(low), Some(first)) => {
                    out.buffer.push((first << 4 | low) as u8);
                    (written, high) = (written + 1, None);
                }
                (None, _) if byte.is_ascii_whitespace() => {}
                (digit, _) => high = digit,
            }
        }
        out.drain().await?;
    }
    Ok(())
}
