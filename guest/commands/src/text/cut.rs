//! `cut`: some bytes, characters or fields of each line.

use super::{chars, lines, ranges};
use std::ops::Range;
use sys::common::{Failure, Options, Outcome, Output};
use sys::locale::is_c_locale;
use sys::process::Process;

const OPTIONS: &str = "b|bytes= c|characters= f|fields= F= d|delimiter= complement n|no-partial O|output-delimiter= \
    s|only-delimited w whitespace-delimited=? z|zero-terminated";

struct Cut<'a> {
    ranges: Vec<Range<usize>>,
    joiner: &'a [u8],
    only_delimited: bool,
    line_end: u8,
}

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, OPTIONS)?;
    let mut lists = options.given.iter().filter(|(name, _)| ["b", "c", "f", "F"].contains(name));
    let (Some((unit, Some(list))), None) = (lists.next(), lists.next()) else {
        return Err(Failure::new("give exactly one list of bytes (-b), characters (-c) or fields (-f)"));
    };
    let unit = if *unit == "c" && is_c_locale(&process.env) { "b" } else { unit };
    let ranges = ranges::parse(list)?;
    let by_fields = matches!(unit, "f" | "F");
    let separator = separator(&options, by_fields)?;
    let usual_joiner = match unit {
        "F" => " ",
        "f" => separator.unwrap_or("\t"),
        _ => "",
    };
    let cut = Cut {
        ranges: if options.has("complement") { ranges::complement(&ranges) } else { ranges },
        joiner: options.value("O").map_or(usual_joiner, nul_if_empty).as_bytes(),
        only_delimited: options.has("s"),
        line_end: lines::delimiter(&options),
    };
    let (trim, whole_characters) = (options.value("whitespace-delimited").is_some(), options.has("n"));
    if by_fields && separator.is_some_and(|text| text.as_bytes() == [cut.line_end]) {
        return lines_as_fields(process, &options, &cut, out).await;
    }
    lines::filter(process, &options, out, &mut |block, out| {
        let each = lines::split(block, cut.line_end);
        match (unit, separator.map(str::as_bytes)) {
            ("b", _) if whole_characters => each.for_each(|line| cut.slices(line, out, &boundary)),
            ("b", _) => each.for_each(|line| cut.slices(line, out, &|line, count| count.min(line.len()))),
            ("c", _) => each.for_each(|line| cut.slices(line, out, &|line, count| chars::offset(line, count, false))),
            (_, Some(&[byte])) => each.for_each(|line| cut.fields(line, out, |rest| find_byte(byte, rest))),
            (_, Some(bytes)) => each.for_each(|line| {
                cut.fields(line, out, |rest| memchr::memmem::find(rest, bytes).map(|at| at..at + bytes.len()));
            }),
            (_, None) => each.for_each(|line| cut.fields(if trim { trimmed(line) } else { line }, out, find_blanks)),
        }
    })
    .await
}

/// With the line break as the separator, a whole file is one line.
async fn lines_as_fields(process: &Process, options: &Options, cut: &Cut<'_>, out: &mut Output) -> Outcome {
    let mut files = lines::Files::new(process, options);
    while let Some(mut input) = files.next(out).await? {
        let text = input.read_all().await?;
        let line = lines::strip(&text, cut.line_end);
        if line.contains(&cut.line_end) || (!text.is_empty() && line.len() == text.len()) {
            cut.fields(line, &mut out.buffer, |rest| find_byte(cut.line_end, rest));
        } else if cut.ranges.first().is_some_and(|range| range.start == 0) {
            out.push(&text);
        } else if !text.is_empty() && !cut.only_delimited {
            out.push(&[cut.line_end]);
        }
    }
    Ok(files.status)
}

/// `None` stands for any run of blanks.
fn separator(options: &Options, by_fields: bool) -> Result<Option<&str>, Failure> {
    let by_blanks = options.has("w") || options.has("whitespace-delimited");
    if !by_fields && (by_blanks || options.has("d") || options.has("s")) {
        return Err(Failure::new("-d, -s and -w make sense only with fields"));
    }
    if options.value("whitespace-delimited").is_some_and(|mode| mode != "trimmed") {
        return Err(Failure::new("--whitespace-delimited takes only 'trimmed'"));
    }
    match options.value("d").map(nul_if_empty) {
        Some(_) if by_blanks => Err(Failure::new("-d and -w exclude each other")),
        Some(text) if text.chars().count() > 1 => Err(Failure::new("the delimiter must be a single character")),
        None if !by_blanks && !options.has("F") => Ok(Some("\t")),
        given => Ok(given),
    }
}

fn nul_if_empty(text: &str) -> &str {
    if text.is_empty() { "\0" } else { text }
}

/// The end of the last character that lies within the first `count` bytes.
fn boundary(line: &[u8], count: usize) -> usize {
    let mut end = 0;
    for (_, bytes) in chars::split(line, false) {
        if end + bytes.len() > count {
            break;
        }
        end += bytes.len();
    }
    end
}

#[inline]
fn find_byte(byte: u8, text: &[u8]) -> Option<Range<usize>> {
    lines::find_near(byte, text).map(|at| at..at + 1)
}

fn find_blanks(text: &[u8]) -> Option<Range<usize>> {
    let is_blank = |byte| byte == b' ' || byte == b'\t';
    let start = text.iter().position(|&byte| is_blank(byte))?;
    Some(start..start + lines::span(&text[start..], is_blank))
}

fn trimmed(mut line: &[u8]) -> &[u8] {
    while let [b' ' | b'\t', rest @ ..] | [rest @ .., b' ' | b'\t'] = line {
        line = rest;
    }
    line
}

impl Cut<'_> {
    /// `offset` turns a position into a count of the line's bytes.
    fn slices(&self, line: &[u8], out: &mut Vec<u8>, offset: &dyn Fn(&[u8], usize) -> usize) {
        let mut joiner: &[u8] = &[];
        for range in &self.ranges {
            let slice = &line[offset(line, range.start)..offset(line, range.end)];
            if !slice.is_empty() {
                out.extend_from_slice(std::mem::replace(&mut joiner, self.joiner));
                out.extend_from_slice(slice);
            }
        }
        out.push(self.line_end);
    }

    /// `find` gives the next separator.
    #[inline]
    fn fields(&self, line: &[u8], out: &mut Vec<u8>, find: impl Fn(&[u8]) -> Option<Range<usize>>) {
        let (mut rest, mut separator) = (line, find(line));
        if separator.is_none() {
            if !self.only_delimited {
                out.extend_from_slice(line);
                out.push(self.line_end);
            }
            return;
        }
        let (mut index, mut is_first) = (0, true);
        'line: for range in &self.ranges {
            while index < range.end {
                if index > 0 {
                    let Some(passed) = separator else { break 'line };
                    rest = &rest[passed.end..];
                    separator = find(rest);
                }
                if index >= range.start {
                    if !std::mem::take(&mut is_first) {
                        out.extend_from_slice(self.joiner);
                    }
                    out.extend_from_slice(separator.as_ref().map_or(rest, |next| &rest[..next.start]));
                }
                index += 1;
            }
        }
        out.push(self.line_end);
    }
}
