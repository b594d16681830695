//! `head` and `tail`: each cuts its input at one point, and prints one side.

use super::lines::{self, Files};
use sys::common::{Failure, Input, Options, Outcome, Output, size};
use sys::process::Process;
use sys::vfs;

const OPTIONS: &str = "c|bytes= n|lines= q|quiet|silent v|verbose z|zero-terminated";

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Head,
    Tail,
}

struct Cut {
    side: Side,
    count: u64,
    from_end: bool,
    /// `None` if bytes are counted.
    line_end: Option<u8>,
}

pub async fn head(process: &Process, out: &mut Output) -> Outcome {
    run(process, Side::Head, out).await
}

pub async fn tail(process: &Process, out: &mut Output) -> Outcome {
    run(process, Side::Tail, out).await
}

async fn run(process: &Process, side: Side, out: &mut Output) -> Outcome {
    let options = Options::parse_words(&process.name, &modernised(&process.args, side), OPTIONS)?;
    let cut = Cut::new(&options, side)?;
    if side == Side::Tail && cut.from_end && cut.count == 0 {
        return Ok(0);
    }
    let show_names = options.last_of(&["q", "v"]).map_or(options.operands.len() > 1, |last| last == "v");
    let (mut files, mut gap) = (Files::new(process, &options), "");
    while let Some(mut input) = files.next(out).await? {
        if show_names {
            let name = if input.name() == "-" { "standard input" } else { input.name() };
            out.push(format!("{}==> {name} <==\n", std::mem::replace(&mut gap, "\n")).as_bytes());
        }
        if cut.from_end && side == Side::Tail && lines::file_size(process, input.name()).is_some() {
            out.write(&cut.end_of_file(process, input.name())?).await?;
        } else if cut.from_end {
            cut.near_end(&mut input, out).await?;
        } else {
            cut.near_start(&mut input, out).await?;
        }
    }
    Ok(files.status)
}

/// Rewrites a first word of the old kind: `-5`, `-5c`, and for `tail`, `+5`.
fn modernised(words: &[String], side: Side) -> Vec<String> {
    let mut words = words.to_vec();
    let Some(first) = words.first_mut() else { return words };
    let (sign, rest) = match first.split_at_checked(1) {
        Some(("-", rest)) => ("", rest),
        Some(("+", rest)) if side == Side::Tail => ("+", rest),
        _ => return words,
    };
    let (digits, letters) = rest.split_at(lines::span(rest.as_bytes(), |byte| byte.is_ascii_digit()));
    match letters {
        _ if digits.is_empty() => {}
        "" | "l" => *first = format!("-n{sign}{digits}"),
        "c" => *first = format!("-c{sign}{digits}"),
        "b" | "k" | "m" => *first = format!("-c{sign}{digits}{letters}"),
        "q" | "v" | "z" => *first = format!("-{letters}n{sign}{digits}"),
        _ => {}
    }
    words
}

impl Cut {
    fn new(options: &Options, side: Side) -> Result<Self, Failure> {
        let unit = options.last_of(&["c", "n"]).unwrap_or("n");
        let text = options.value(unit).unwrap_or("10");
        let count = size::parse(text.strip_prefix(['-', '+']).unwrap_or(text).trim_start()).ok_or_else(|| {
            Failure::new(format!("invalid number of {}: '{text}'", if unit == "c" { "bytes" } else { "lines" }))
        })?;
        let (count, from_end) = match side {
            Side::Head => (count, text.starts_with('-')),
            Side::Tail if text.starts_with('+') => (count.saturating_sub(1), false),
            Side::Tail => (count, true),
        };
        Ok(Self { side, count, from_end, line_end: (unit == "n").then(|| lines::delimiter(options)) })
    }

    /// `head` consumes no more than it prints, so the rest can be left for the next reader.
    async fn near_start(&self, input: &mut Input, out: &mut Output) -> Result<(), Failure> {
        let mut wanted = self.count;
        while wanted > 0 && input.fill().await? {
            let before = input.consume(self.take(input.buffered(), &mut wanted));
            if self.side == Side::Head {
                out.write(before).await?;
            }
        }
        while self.side == Side::Tail
            && let Some(chunk) = input.chunk().await?
        {
            out.write(chunk).await?;
        }
        Ok(())
    }

    /// How many of `chunk`'s bytes are among the next `wanted` lines or bytes. Counts them off.
    fn take(&self, chunk: &[u8], wanted: &mut u64) -> usize {
        let Some(line_end) = self.line_end else {
            let taken = (*wanted).min(chunk.len() as u64);
            *wanted -= taken;
            return taken as usize;
        };
        let last = memchr::memchr_iter(line_end, chunk).find(|_| {
            *wanted -= 1;
            *wanted == 0
        });
        last.map_or(chunk.len(), |at| at + 1)
    }

    /// Holds back only what may still turn out to be the end.
    async fn near_end(&self, input: &mut Input, out: &mut Output) -> Result<(), Failure> {
        let mut held = 0;
        loop {
            let more = input.fill().await?;
            // Waiting until it has doubled keeps the search for a long end linear.
            if more && input.buffered().len() / 2 < held {
                continue;
            }
            let before = input.consume(self.start_of_end(input.buffered()));
            if self.side == Side::Head {
                out.write(before).await?;
            }
            if !more {
                return if self.side == Side::Tail {
                    out.write(input.consume(input.buffered().len())).await
                } else {
                    Ok(())
                };
            }
            held = input.buffered().len();
        }
    }

    /// Reads ever more of the file's end, so that the rest of a large log is never touched.
    fn end_of_file(&self, process: &Process, name: &str) -> Result<Vec<u8>, Failure> {
        let failed = |errno| Failure::file(name, errno);
        let size = vfs::stat(&process.path(name)).map_err(failed)?.size;
        let (mut file, mut window) = (process.open(name).map_err(failed)?, 16 * 1024);
        loop {
            let mut text = Vec::new();
            file.seek(size.saturating_sub(window));
            while file.read(&mut text).map_err(failed)? > 0 {}
            let start = self.start_of_end(&text);
            if start > 0 || window >= size {
                text.drain(..start);
                return Ok(text);
            }
            window *= 4;
        }
    }

    fn start_of_end(&self, text: &[u8]) -> usize {
        let count = usize::try_from(self.count).unwrap_or(usize::MAX);
        match self.line_end {
            Some(line_end) if count > 0 => {
                memchr::memrchr_iter(line_end, lines::strip(text, line_end)).nth(count - 1).map_or(0, |at| at + 1)
            }
            _ => text.len().saturating_sub(count),
        }
    }
}
