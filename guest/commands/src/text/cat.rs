//! `cat`.

use super::lines::{self, Files};
use sys::common::{Failure, Options, Outcome, Output};
use sys::process::Process;
use sys::stream::{Access, Stream};
use sys::vfs::Handle;

// Output is never held back, so `-u` has nothing to change.
const OPTIONS: &str =
    "A|show-all b|number-nonblank e E|show-ends n|number s|squeeze-blank t T|show-tabs u v|show-nonprinting";

#[derive(Default)]
struct Marker {
    number_text: bool,
    number_empty: bool,
    squeeze: bool,
    ends: bool,
    tabs: bool,
    controls: bool,
    number: u64,
    /// A file's last line may go on in the next file.
    mid_line: bool,
    after_empty: bool,
}

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, OPTIONS)?;
    if options.given.iter().all(|(name, _)| *name == "u") {
        let mut files = Files::new(process, &options);
        while let Some(mut input) = files.next(out).await? {
            if is_own_output(process, input.name()) {
                files.status =
                    Failure::new(format!("{}: input file is output file", input.name())).report(process, 1).await;
                continue;
            }
            input.pour(out).await?;
        }
        return Ok(files.status);
    }
    let any = |names: &[&str]| options.last_of(names).is_some();
    let mut marker = Marker {
        number_text: any(&["n", "b"]),
        number_empty: options.has("n") && !options.has("b"),
        squeeze: options.has("s"),
        ends: any(&["A", "e", "E"]),
        tabs: any(&["A", "t", "T"]),
        controls: any(&["A", "e", "t", "v"]),
        ..Marker::default()
    };
    let mut mark =
        |block: &[u8], out: &mut Vec<u8>| lines::inclusive(block, b'\n').for_each(|line| marker.line(line, out));
    lines::filter(process, &options, out, &mut mark).await
}

/// Reading a file that it is appending to would never end.
fn is_own_output(process: &Process, name: &str) -> bool {
    let opened = || Handle::to_read(&process.path(name)).map(|handle| Stream::file(handle, true, false));
    let input = process.stream(if name == "-" { "/dev/stdin" } else { name }).unwrap_or_else(opened);
    let input = input.and_then(|input| if name == "-" { Ok(input) } else { input.reopened(Access::Read) });
    input.is_ok_and(|input| input.feeds_on(&process.stdout))
}

impl Marker {
    fn line(&mut self, line: &[u8], out: &mut Vec<u8>) {
        let is_empty = line == b"\n" && !self.mid_line;
        if std::mem::replace(&mut self.after_empty, is_empty) && is_empty && self.squeeze {
            return;
        }
        if !self.mid_line && if is_empty { self.number_empty } else { self.number_text } {
            self.number += 1;
            lines::push_number(out, self.number, 6);
            out.push(b'\t');
        }
        let (text, end): (_, &[u8]) = match line {
            [text @ .., b'\r', b'\n'] if self.ends => (text, b"^M$\n"),
            [text @ .., b'\n'] => (text, if self.ends { b"$\n" } else { b"\n" }),
            _ => (line, b""),
        };
        if self.tabs || self.controls {
            text.iter().for_each(|&byte| self.byte(byte, out));
        } else {
            out.extend_from_slice(text);
        }
        out.extend_from_slice(end);
        self.mid_line = end.is_empty();
    }

    fn byte(&self, byte: u8, out: &mut Vec<u8>) {
        let is_shown = if byte == b'\t' { self.tabs } else { self.controls };
        if is_shown { push_visible(byte, out) } else { out.push(byte) }
    }
}

/// Appends `byte` in the notation of `^M` and `M-x`.
pub fn push_visible(byte: u8, out: &mut Vec<u8>) {
    if !byte.is_ascii() {
        out.extend_from_slice(b"M-");
    }
    match byte & 0x7f {
        control if control.is_ascii_control() => out.extend_from_slice(&[b'^', control ^ 0x40]),
        printable => out.push(printable),
    }
}
