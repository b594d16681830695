//! `tac`: each file's lines, last first.

use super::lines::Files;
use std::ops::Range;
use sys::common::pattern::{Flags, Pattern, Syntax};
use sys::common::{Failure, Options, Outcome, Output};
use sys::process::Process;

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, "b|before r|regex s|separator=")?;
    let separator = options.value("s").map_or("\n", |text| if text.is_empty() { "\0" } else { text }).as_bytes();
    let flags = Flags { syntax: Syntax::Basic, ..Flags::default() };
    let pattern = options.has("r").then(|| Pattern::new(&as_basic(separator), flags)).transpose()?;
    let (mut files, before) = (Files::new(process, &options), options.has("b"));
    while let Some(mut input) = files.next(out).await? {
        let text = input.read_all().await?;
        let (mut unprinted, mut unsearched) = (text.len(), text.len());
        loop {
            let found = match (&pattern, separator) {
                (Some(pattern), _) => last_match(pattern, &text[..unsearched])?,
                (None, &[byte]) => memchr::memrchr(byte, &text[..unsearched]).map(|at| at..at + 1),
                (None, _) => memchr::memmem::rfind(&text[..unsearched], separator).map(|at| at..at + separator.len()),
            };
            let Some(found) = found else { break };
            let start = if before { found.start } else { found.end };
            out.push(&text[start..unprinted]);
            (unprinted, unsearched) = (start, found.start);
            if out.is_full() {
                out.flush().await?;
            }
        }
        out.write(&text[..unprinted]).await?;
    }
    Ok(files.status)
}

/// The real one reads Emacs's syntax: the basic one, but with `+` and `?` as operators unless they are escaped.
fn as_basic(source: &[u8]) -> Vec<u8> {
    let (mut basic, mut in_brackets) = (Vec::new(), false);
    for &byte in source {
        in_brackets = byte == b'[' || (in_brackets && byte != b']');
        if matches!(byte, b'+' | b'?') && !in_brackets && basic.pop_if(|last| *last == b'\\').is_none() {
            basic.push(b'\\');
        }
        basic.push(byte);
    }
    basic
}

/// The match that starts last.
fn last_match(pattern: &Pattern, text: &[u8]) -> Result<Option<Range<usize>>, Failure> {
    let mut window = 16;
    loop {
        let (mut from, mut last) = (text.len().saturating_sub(window), None);
        while from < text.len()
            && let Some(found) = pattern.find(text, from)?.filter(|found| found.start < text.len())
        {
            from = found.start + 1;
            last = Some(found);
        }
        if last.is_some() || window >= text.len() {
            return Ok(last);
        }
        window *= 2;
    }
}
