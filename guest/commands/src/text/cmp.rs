//! `cmp`: where two files first differ.

use super::{cat, lines};
use sys::common::{Failure, Input, Options, Outcome, Output, size};
use sys::process::Process;

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, "b|print-bytes i|ignore-initial= l|verbose n|bytes= s|quiet|silent")?;
    lines::at_most(&options, 4)?;
    let operand = |index: usize| options.operands.get(index).map(String::as_str);
    let names = [operand(0).ok_or_else(|| Failure::new("missing operand"))?, operand(1).unwrap_or("-")];
    let (list_all, quiet, show_bytes) = (options.has("l"), options.has("s"), options.has("b"));
    if list_all && quiet {
        return Err(Failure::new("-l and -s exclude each other"));
    }
    let amount =
        |text: &str| size::parse(text).ok_or_else(|| Failure::new(format!("invalid number of bytes: '{text}'")));
    let skip = options.value("i").unwrap_or("0");
    let (skip_first, skip_second) = skip.split_once(':').unwrap_or((skip, skip));
    let skips = [amount(operand(2).unwrap_or(skip_first))?, amount(operand(3).unwrap_or(skip_second))?];
    let limit = options.value("n").map_or(Ok(u64::MAX), amount)?;
    let [mut first, mut second] = match names.map(|name| Input::open(process, name)) {
        _ if names == ["-", "-"] => return Ok(0),
        [Ok(first), Ok(second)] => [first, second],
        [Err(failure), _] | [_, Err(failure)] => return if quiet { Ok(2) } else { Err(failure) },
    };
    lines::skip(&mut first, skips[0]).await?;
    lines::skip(&mut second, skips[1]).await?;
    let sizes = (0..2).filter_map(|side| Some(lines::file_size(process, names[side])?.saturating_sub(skips[side])));
    let width = sizes.fold(limit.min(i64::MAX as u64), u64::min).to_string().len();

    let (mut done, mut line, mut status) = (0u64, 1u64, 0);
    while done < limit {
        for input in [&mut first, &mut second] {
            if input.buffered().is_empty() {
                input.fill().await?;
            }
        }
        let count = (first.buffered().len().min(second.buffered().len()) as u64).min(limit - done) as usize;
        if count == 0 {
            let shorter = match (first.buffered().is_empty(), second.buffered().is_empty()) {
                (true, true) => break,
                _ if quiet => return Ok(1),
                (first_ended, _) => names[usize::from(!first_ended)],
            };
            return Err(Failure::Status(1, format!("EOF on {shorter} after byte {done}")));
        }
        let (ours, theirs) = (first.consume(count), second.consume(count));
        for at in (0..if ours == theirs { 0 } else { count }).filter(|at| ours[*at] != theirs[*at]) {
            let (place, a, b) = (done + at as u64 + 1, ours[at], theirs[at]);
            let report = if quiet {
                String::new()
            } else if !list_all {
                let bytes =
                    if show_bytes { format!(" is {a:3o} {} {b:3o} {}", shown(a), shown(b)) } else { String::new() };
                let line = line + lines::count(&ours[..at], b'\n') as u64;
                format!("{} {} differ: byte {place}, line {line}{bytes}\n", names[0], names[1])
            } else if show_bytes {
                format!("{place:width$} {a:3o} {:4} {b:3o} {}\n", shown(a), shown(b))
            } else {
                format!("{place:width$} {a:3o} {b:3o}\n")
            };
            out.push(report.as_bytes());
            if !list_all {
                // GNU cmp keeps what it has read, which of a small file is all.
                [first, second].iter_mut().for_each(Input::keep_buffered);
                return Ok(1);
            }
            status = 1;
        }
        (done, line) = (done + count as u64, line + lines::count(ours, b'\n') as u64);
        out.drain().await?;
    }
    Ok(status)
}

fn shown(byte: u8) -> String {
    let mut text = Vec::new();
    cat::push_visible(byte, &mut text);
    text.into_iter().map(char::from).collect()
}
